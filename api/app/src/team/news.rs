//! Brings the outcome of a call to whoever asked, once: to a role as its next turn, and to a token when it asks.

use std::time::Duration;

use flightdeck_domain::CallId;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::team::{Call, CallCommand, CallState, News, Role, RoleCommand};
use flightdeck_projections::{Shared, team};
use futures::FutureExt;

use super::Team;
use crate::caller::Origin;
use crate::log::Done;
use crate::reconcile::Reconciler;
use crate::{App, Caller, Result, clock};

/// Many clients give up on a request after a minute.
const LONGEST_WAIT: u32 = 50;
const MOST_AT_ONCE: usize = 100;

/// Marks calls as overdue, and queues those that have got the answers which they waited for.
pub(crate) struct Waits;

impl Reconciler for Waits {
    const NAME: &'static str = "calls";
    type Item = CallId;

    fn wakes_on(event: &Envelope) -> bool {
        matches!(&*event.type_name, "call.paused" | "call.ended" | "call.overdue" | "call.relayed")
    }

    async fn pending(app: &App) -> Result<Vec<CallId>> {
        Ok(team::calls_to_look_at(&mut *app.log.read().await?, clock::now()).await?)
    }

    async fn reconcile(app: &App, id: &CallId) -> Result<()> {
        let (row, id) = (app.log.row::<Call>(id).await?, id.clone());
        let look = app.log.submit(Origin::following(row.updated), move |decision| {
            async move {
                let call = decision.need::<Call>(&id).await?;
                if call.deadline(row.created.at).is_some_and(|deadline| deadline <= clock::now()) {
                    decision.change::<Call>(&id, CallCommand::NoteOverdue).await?;
                }
                if call.state == CallState::Waiting && call.can_go_on(&decision.children_of(&call).await?) {
                    decision.change::<Call>(&id, CallCommand::Resume).await?;
                    decision
                        .change::<Role>(&call.request.role, RoleCommand::Enqueue { call: id, gives_way: false })
                        .await?;
                }
                Ok(())
            }
            .boxed()
        });
        look.await.map(drop)
    }
}

impl App {
    /// Gives what the caller has not been told of its calls, and marks that as told.
    ///
    /// It first waits up to `seconds`: until each of `calls` has ended or has news, or with none named until any has.
    pub async fn take_news(
        &self,
        caller: &Caller,
        team: &Team,
        calls: &[CallId],
        seconds: u32,
    ) -> Result<Done<Vec<(CallId, News)>>> {
        let origin = caller.origin_or_agent("takeUpdates", &(&team.project, calls))?;
        if let Some(done) = self.log.recall(&origin).await? {
            return Ok(done);
        }
        let wait = async {
            let mut watch = self.log.watch();
            loop {
                let rows = self.to_be_told(caller, team, calls).await?;
                let is_due = |call: &Shared<Call>| !call.is_open() || call.news().is_some();
                if !rows.is_empty() && rows.iter().all(is_due) {
                    return Ok::<_, flightdeck_domain::Problem>(());
                }
                watch.until(|event| event.type_name.starts_with("call.")).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(seconds.min(LONGEST_WAIT).into()), wait).await.unwrap_or(Ok(()))?;
        let mut rows = self.to_be_told(caller, team, calls).await?;
        rows.retain(|call| Self::is_asker(&caller.actor, team.own.as_ref(), call));
        rows.sort_by_key(|call| call.created.position);
        let take = self.log.submit(origin, move |decision| {
            async move {
                let mut taken = Vec::new();
                for id in rows.iter().map(|row| row.id::<CallId>()) {
                    while let Some(news) = decision.need::<Call>(&id).await?.news() {
                        decision.change::<Call>(&id, CallCommand::Relay(news)).await?;
                        taken.push((id.clone(), news));
                    }
                }
                Ok(taken)
            }
            .boxed()
        });
        take.await
    }

    async fn to_be_told(&self, caller: &Caller, team: &Team, calls: &[CallId]) -> Result<Vec<Shared<Call>>> {
        match (calls, &team.project) {
            ([], Some(project)) => {
                Ok(team::calls_with_news(&mut *self.log.read().await?, project, &caller.actor.name, MOST_AT_ONCE)
                    .await?)
            }
            _ => self.log.views::<Call>(calls).await,
        }
    }
}
