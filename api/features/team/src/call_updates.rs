//! Brings the outcome of a call to whoever asked, once: to a role as its next turn, and to a token when it asks.

use std::time::Duration;

use flightdeck_domain::log::Envelope;
use flightdeck_domain::team::{Call, CallCommand, CallState, CallUpdate, Role, RoleCommand};
use flightdeck_domain::{CallId, boxed};
use flightdeck_kernel::log::{Done, Log};
use flightdeck_kernel::reconcile::Reconciler;
use flightdeck_kernel::{Caller, Origin, Result, clock};
use flightdeck_projections::{Shared, team};
use futures::FutureExt;

use crate::Team;
use crate::calls::children_of;

/// Many clients give up on a request after a minute.
const LONGEST_WAIT: u32 = 50;
const MOST_AT_ONCE: usize = 100;

/// Marks calls as overdue, and queues those that have got the answers which they waited for.
pub(crate) struct CallWaits;

impl Reconciler for CallWaits {
    const NAME: &'static str = "calls";
    type Context = Log;
    type Item = CallId;

    fn wakes_on(event: &Envelope) -> bool {
        matches!(
            &*event.type_name,
            "call.paused" | "call.ended" | "call.overdue" | "call.relayed"
        )
    }

    async fn pending(log: &Log) -> Result<Vec<CallId>> {
        Ok(team::calls_to_look_at(&mut *log.read().await?, clock::now()).await?)
    }

    async fn reconcile(log: &Log, id: &CallId) -> Result<()> {
        let row = log.row::<Call>(id).await?;
        let id = id.clone();
        let look = log.submit(Origin::following(row.updated), move |unit| {
            async move {
                let call = unit.need::<Call>(&id).await?;
                if call
                    .deadline(row.created.at)
                    .is_some_and(|deadline| deadline <= clock::now())
                {
                    unit.change::<Call>(&id, CallCommand::NoteOverdue).await?;
                }
                if call.state == CallState::Waiting
                    && call.can_go_on(&children_of(unit, &call).await?)
                {
                    unit.change::<Call>(&id, CallCommand::Resume).await?;
                    unit.change::<Role>(
                        &call.request.role,
                        RoleCommand::Enqueue {
                            call: id,
                            gives_way: false,
                        },
                    )
                    .await?;
                }
                Ok(())
            }
            .boxed()
        });
        look.await.map(drop)
    }
}

/// Gives what the caller has not been told of its calls, and marks that as told.
///
/// It first waits up to `seconds`: until each of `calls` has ended or has news, or with none named until any has.
#[boxed]
pub async fn take_news(
    log: &Log,
    caller: &Caller,
    team: &Team,
    calls: &[CallId],
    seconds: u32,
) -> Result<Done<Vec<(CallId, CallUpdate)>>> {
    let origin = caller.origin_or_agent("takeUpdates", &(&team.project, calls))?;
    if let Some(done) = log.previous_reply(&origin).await? {
        return Ok(done);
    }
    let wait = async {
        let mut watch = log.watch();
        loop {
            let rows = to_be_told(log, caller, team, calls).await?;
            let is_due = |call: &Shared<Call>| !call.is_open() || call.news().is_some();
            if !rows.is_empty() && rows.iter().all(is_due) {
                return Ok::<_, flightdeck_domain::Problem>(());
            }
            watch
                .until(|event| event.type_name.starts_with("call."))
                .await;
        }
    };
    tokio::time::timeout(Duration::from_secs(seconds.min(LONGEST_WAIT).into()), wait)
        .await
        .unwrap_or(Ok(()))?;
    let mut rows = to_be_told(log, caller, team, calls).await?;
    rows.retain(|call| crate::calls::is_asker(&caller.actor, team.own.as_ref(), call));
    rows.sort_by_key(|call| call.created.position);
    let take = log.submit(origin, move |unit| {
        async move {
            let mut taken = Vec::new();
            for id in rows.iter().map(|row| row.id::<CallId>()) {
                while let Some(news) = unit.need::<Call>(&id).await?.news() {
                    unit.change::<Call>(&id, CallCommand::Relay(news)).await?;
                    taken.push((id.clone(), news));
                }
            }
            Ok(taken)
        }
        .boxed()
    });
    take.await
}

async fn to_be_told(
    log: &Log,
    caller: &Caller,
    team: &Team,
    calls: &[CallId],
) -> Result<Vec<Shared<Call>>> {
    match (calls, &team.project) {
        ([], Some(project)) => Ok(team::calls_with_news(
            &mut *log.read().await?,
            project,
            &caller.actor.name,
            MOST_AT_ONCE,
        )
        .await?),
        _ => log.views::<Call>(calls).await,
    }
}
