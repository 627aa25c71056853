//! What the use cases on an attempt share: finding it, checking the caller, and naming it in a refusal.

use flightdeck_domain::attempt::{Action, AttemptChange};
use flightdeck_domain::conversation::ConversationCommand;
use flightdeck_domain::token::Scope;
use flightdeck_domain::{AttemptId, Code, Problem, Text, boxed};
use flightdeck_kernel::log::{Done, UnitOfWork};
use flightdeck_kernel::{Caller, Origin, Result};
use flightdeck_projections::attempt::AttemptRows;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::query::attempt_rows;
use super::state::{AttemptState, attempt_state, close_attempt, flight_of};
use super::turn::{QueuedTurn, queue_turn};
use crate::Core;
use crate::worktree::refresh_snapshot;

/// How often a snapshot is taken again, when something else changed the worktree's record meanwhile.
const MOST_TRIES: u32 = 10;

/// One use case on one attempt.
pub(super) struct AttemptRequest<'a> {
    core: &'a Core,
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
    #[boxed]
    pub async fn begin<T: DeserializeOwned>(&mut self, action: Action) -> Result<Option<Done<T>>> {
        if let Some(done) = self.core.log.previous_reply(&self.origin).await? {
            return Ok(Some(done));
        }
        for tries_left in (0..MOST_TRIES).rev() {
            self.allows(action)?;
            let refreshed = refresh_snapshot(self.core, &self.origin, &self.rows.worktree).await;
            self.rows = attempt_rows(&self.core.log, &self.rows.attempt.id).await?;
            match refreshed {
                Err(problem) if problem.code == Code::Overtaken && tries_left > 0 => {}
                refreshed => {
                    return refreshed
                        .map(|()| None)
                        .map_err(|problem| self.refusal(problem));
                }
            }
        }
        Ok(None)
    }

    /// Decides against the attempt as it stands under the writer's lock. Its Flight must not be deleted.
    pub async fn submit<T, F>(&self, decide: F) -> Result<Done<T>>
    where
        T: Serialize + DeserializeOwned + 'static,
        F: for<'a> FnOnce(&'a mut UnitOfWork, AttemptState) -> BoxFuture<'a, Result<T>>
            + Send
            + 'static,
    {
        let id = self.rows.id();
        let submitted = self.core.log.submit(self.origin.clone(), move |unit| {
            async move {
                let attempt = attempt_state(unit, &id).await?;
                flight_of(unit, &attempt).await?.ensure_present()?;
                decide(unit, attempt).await
            }
            .boxed()
        });
        submitted.await.map_err(|problem| self.refusal(problem))
    }

    #[boxed]
    pub async fn follow_up(&self, text: Text) -> Result<Done<QueuedTurn>> {
        let settings = self.core.settings.clone();
        let send = self.submit(move |unit, attempt| {
            async move {
                attempt.allows(Action::Send)?;
                let turn =
                    queue_turn(unit, &settings, &attempt, ConversationCommand::Queue(text)).await?;
                Ok((attempt.id, turn))
            }
            .boxed()
        });
        send.await
    }

    #[boxed]
    pub async fn close(&self, verdict: AttemptChange) -> Result<Done<AttemptId>> {
        self.submit(|unit, it| {
            async move { close_attempt(unit, &it, verdict).await.map(|()| it.id) }.boxed()
        })
        .await
    }
}

pub(super) async fn request_on<'a>(
    core: &'a Core,
    caller: &Caller,
    (mutation, verb): (&str, &'static str),
    attempt: &str,
    input: impl Serialize,
) -> Result<AttemptRequest<'a>> {
    let origin = caller.origin(Scope::Operate, mutation, &(attempt, input))?;
    Ok(AttemptRequest {
        core,
        origin,
        verb,
        rows: attempt_rows(&core.log, attempt).await?,
    })
}
