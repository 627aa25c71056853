//! What the use cases on an attempt share: finding it, checking the caller, and naming it in a refusal.

use flightdeck_domain::attempt::{Action, Decision as Verdict};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{AttemptId, Problem};
use flightdeck_projections::attempt::AttemptRows;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::state::AttemptState;
use crate::caller::Origin;
use crate::log::{Decision, Done};
use crate::{App, Caller, Result};

/// One use case on one attempt.
pub(super) struct Errand<'a> {
    app: &'a App,
    pub origin: Origin,
    verb: &'static str,
    pub rows: AttemptRows,
}

impl Errand<'_> {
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

    /// Decides against the attempt as it stands under the writer's lock. Its Flight must not be deleted.
    pub async fn submit<T, F>(&self, decide: F) -> Result<Done<T>>
    where
        T: Serialize + DeserializeOwned + 'static,
        F: for<'a> FnOnce(&'a mut Decision, AttemptState) -> BoxFuture<'a, Result<T>> + Send + 'static,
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

    pub async fn close(&self, verdict: Verdict) -> Result<Done<AttemptId>> {
        self.submit(|decision, it| async move { decision.close_attempt(&it, verdict).await.map(|()| it.id) }.boxed())
            .await
    }
}

impl App {
    pub(super) async fn errand(
        &self,
        caller: &Caller,
        (mutation, verb): (&str, &'static str),
        attempt: &str,
        input: impl Serialize,
    ) -> Result<Errand<'_>> {
        let origin = caller.origin(Scope::Operate, mutation, &(attempt, input))?;
        Ok(Errand { app: self, origin, verb, rows: self.attempt_rows(attempt).await? })
    }
}
