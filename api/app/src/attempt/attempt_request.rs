//! What the use cases on an attempt share: finding it, checking the caller, and naming it in a refusal.

use flightdeck_domain::attempt::{Action, Decision as Verdict};
use flightdeck_domain::conversation::ConversationCommand;
use flightdeck_domain::token::Scope;
use flightdeck_domain::{AttemptId, Code, Problem, Text};
use flightdeck_projections::attempt::AttemptRows;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::QueuedTurn;
use super::state::AttemptState;
use crate::caller::Origin;
use crate::log::{Done, UnitOfWork};
use crate::{App, Caller, Result};

/// How often a snapshot is taken again, when something else changed the worktree's record meanwhile.
const MOST_TRIES: u32 = 10;

/// One use case on one attempt.
pub(super) struct AttemptRequest<'a> {
    app: &'a App,
    pub origin: Origin,
    verb: &'static str,
    pub rows: AttemptRows,
}

impl AttemptRequest<'_> {
    pub fn refusal(&self, problem: Problem) -> Problem {
        problem.prevents(self.verb, &self.rows.launch().short_id)
    }

    /// Refuses early, before work outside the log. The writer checks again.
    pub fn allows(&self, action: Action) -> Result<()> {
        self.rows
            .attempt
            .attempt
            .allows(action, self.rows.progress().status)
            .map_err(|error| self.refusal(error.into()))
    }

    /// The first answer, if this is a repeat. Otherwise `action` must be allowed, and edits by hand are taken in.
    pub async fn begin<T: DeserializeOwned>(&mut self, action: Action) -> Result<Option<Done<T>>> {
        if let Some(done) = self.app.log.recall(&self.origin).await? {
            return Ok(Some(done));
        }
        for tries_left in (0..MOST_TRIES).rev() {
            self.allows(action)?;
            let refreshed = self.app.refresh_snapshot(&self.origin, &self.rows.worktree).await;
            self.rows = self.app.attempt_rows(&self.rows.attempt.id).await?;
            match refreshed {
                Err(problem) if problem.code == Code::Overtaken && tries_left > 0 => {}
                refreshed => return refreshed.map(|()| None).map_err(|problem| self.refusal(problem)),
            }
        }
        Ok(None)
    }

    /// Decides against the attempt as it stands under the writer's lock. Its Flight must not be deleted.
    pub async fn submit<T, F>(&self, decide: F) -> Result<Done<T>>
    where
        T: Serialize + DeserializeOwned + 'static,
        F: for<'a> FnOnce(&'a mut UnitOfWork, AttemptState) -> BoxFuture<'a, Result<T>> + Send + 'static,
    {
        let id = self.rows.id();
        let submitted = self.app.log.submit(self.origin.clone(), move |decision| {
            async move {
                let attempt = decision.attempt(&id).await?;
                decision.flight_of(&attempt).await?.ensure_present()?;
                decide(decision, attempt).await
            }
            .boxed()
        });
        submitted.await.map_err(|problem| self.refusal(problem))
    }

    pub async fn follow_up(&self, text: Text) -> Result<Done<QueuedTurn>> {
        let app = self.app.clone();
        let send = self.submit(move |decision, attempt| {
            async move {
                attempt.allows(Action::Send)?;
                let turn = decision.queue_turn(&app.settings, &attempt, ConversationCommand::Queue(text)).await?;
                Ok((attempt.id, turn))
            }
            .boxed()
        });
        send.await
    }

    pub async fn close(&self, verdict: Verdict) -> Result<Done<AttemptId>> {
        self.submit(|decision, it| async move { decision.close_attempt(&it, verdict).await.map(|()| it.id) }.boxed())
            .await
    }
}

impl App {
    pub(super) async fn attempt_request(
        &self,
        caller: &Caller,
        (mutation, verb): (&str, &'static str),
        attempt: &str,
        input: impl Serialize,
    ) -> Result<AttemptRequest<'_>> {
        let origin = caller.origin(Scope::Operate, mutation, &(attempt, input))?;
        Ok(AttemptRequest { app: self, origin, verb, rows: self.attempt_rows(attempt).await? })
    }
}
