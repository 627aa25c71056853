//! Decides on an attempt's work: accept, reject, cancel and land.

use flightdeck_domain::attempt::{Action, Decision as Verdict};
use flightdeck_domain::review::override_reason;
use flightdeck_domain::worktree::{Worktree, WorktreeCommand};
use flightdeck_domain::{AttemptId, TreeId};
use futures::FutureExt;
use serde::Serialize;

use super::AttemptState;
use crate::log::{Done, UnitOfWork};
use crate::worktree::{LandingInput, LandingTerms};
use crate::{App, Caller, Result, Settings};

#[derive(Default, Serialize)]
pub struct Acceptance {
    /// With it, the acceptance is refused unless the worktree still holds the tree that the caller reviewed.
    pub expected_tree: Option<TreeId>,
    /// Why it is accepted even if it is not proven.
    pub override_reason: Option<String>,
}

impl App {
    /// Accepts what the worktree holds now, uncommitted work and edits by hand included. A task's result is then
    /// integrated.
    pub async fn accept(&self, caller: &Caller, attempt: &str, acceptance: Acceptance) -> Result<Done<AttemptId>> {
        let mut attempt_request =
            self.attempt_request(caller, ("acceptAttempt", "accept"), attempt, &acceptance).await?;
        let override_reason = acceptance.override_reason.as_deref().map(override_reason).transpose()?;
        if let Some(done) = attempt_request.begin(Action::Accept).await? {
            return Ok(done);
        }
        let seen = attempt_request.rows.worktree.clone();
        let found = seen.at_rest().map_err(|error| attempt_request.refusal(error.into()))?.tree.clone();
        let integration = match attempt_request.rows.launch().task {
            Some(_) => {
                let wish = LandingInput {
                    environment: self.environment_store.get(&seen.id).await?,
                    ..LandingInput::default()
                };
                Some(self.prepare_landing(&seen, &wish).await?)
            }
            None => None,
        };
        let (app, tree) = (self.clone(), acceptance.expected_tree.unwrap_or(found));
        let accept = attempt_request.submit(move |decision, attempt| {
            async move {
                attempt.allows(Action::Accept)?;
                decision
                    .change::<Worktree>(&seen.id(), WorktreeCommand::Accept { tree: tree.clone(), override_reason })
                    .await?;
                decision.close_attempt(&attempt, Verdict::Accept { tree }).await?;
                if let Some(terms) = integration {
                    decision.land_attempt(&app.settings, &attempt, terms).await?;
                }
                Ok(attempt.id)
            }
            .boxed()
        });
        accept.await
    }

    pub async fn reject(&self, caller: &Caller, attempt: &str, reason: Option<String>) -> Result<Done<AttemptId>> {
        let attempt_request =
            self.attempt_request(caller, ("rejectAttempt", "reject"), attempt, reason.clone()).await?;
        attempt_request.close(Verdict::Reject { reason: self.optional_message("reason", reason).await? }).await
    }

    /// For one that is being landed, it calls the landing off.
    pub async fn cancel(&self, caller: &Caller, attempt: &str) -> Result<Done<AttemptId>> {
        let attempt_request = self.attempt_request(caller, ("cancelAttempt", "cancel"), attempt, ()).await?;
        let cancel = attempt_request.submit(|decision, it| {
            async move {
                match it.worktree.pending_landing() {
                    Some(_) => {
                        decision
                            .change::<Worktree>(&it.attempt.launch.worktree, WorktreeCommand::CallOffLanding)
                            .await?
                    }
                    None => decision.close_attempt(&it, Verdict::Cancel).await?,
                }
                Ok(it.id)
            }
            .boxed()
        });
        cancel.await
    }

    /// The outcome is recorded on the attempt's worktree, also when the base refuses the landing.
    pub async fn land(&self, caller: &Caller, attempt: &str, wish: LandingInput) -> Result<Done<AttemptId>> {
        let attempt_request = self.attempt_request(caller, ("landAttempt", "land"), attempt, &wish).await?;
        let (app, terms) = (self.clone(), self.prepare_landing(&attempt_request.rows.worktree, &wish).await?);
        let land = attempt_request.submit(move |decision, attempt| {
            async move {
                attempt.allows(Action::Land)?;
                decision.land_attempt(&app.settings, &attempt, terms).await.map(|()| attempt.id)
            }
            .boxed()
        });
        land.await
    }
}

impl UnitOfWork {
    /// A task's base is the integration branch, so to land it is to integrate it.
    async fn land_attempt(
        &mut self,
        settings: &Settings,
        attempt: &AttemptState,
        mut terms: LandingTerms,
    ) -> Result<()> {
        let (flight, launch) = (self.flight_of(attempt).await?, &attempt.attempt.launch);
        let title = match &launch.task {
            Some(key) => {
                self.flight_view(&launch.flight).await?.board().task_to_integrate(key, &attempt.id)?.title.clone()
            }
            None => flight.charter.title,
        };
        terms.integrates = launch.task.is_some();
        self.request_landing(settings, &launch.worktree, terms, title).await
    }
}
