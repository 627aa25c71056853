//! Decides on an attempt's work: accept, reject, cancel and land.

use async_graphql::ID;
use flightdeck_domain::attempt::{Action, AttemptChange};
use flightdeck_domain::review::override_reason;
use flightdeck_domain::worktree::{Worktree, WorktreeCommand};
use flightdeck_domain::{AttemptId, boxed};
use flightdeck_kernel::log::{Done, UnitOfWork};
use flightdeck_kernel::{Caller, Result, input};
use futures::FutureExt;

use super::attempt_request::request_on;
use super::state::{AttemptState, close_attempt, flight_of};
use crate::flight::flight_view;
use crate::text::keep_optional_message;
use crate::worktree::{LandingInput, LandingTerms, prepare_landing, request_landing};
use crate::{Core, Settings};

input! {
    /// An attempt to accept.
    pub struct AcceptAttemptInput {
        /// The attempt.
        #[serde(skip)]
        pub attempt_id: ID,
        /// The tree that was reviewed. If the worktree holds another by now, the answer is `TREE_CHANGED`.
        pub expected_tree: Option<String>,
        /// Why it is accepted although its checks or its review have not passed, in 3 to 2,000 characters.
        pub override_reason: Option<String>,
    }
}

/// Accepts what the worktree holds now, uncommitted work and edits by hand included. A task's result is then
/// integrated.
#[boxed]
pub async fn accept_attempt(
    core: &Core,
    caller: &Caller,
    acceptance: AcceptAttemptInput,
) -> Result<Done<AttemptId>> {
    let attempt = acceptance.attempt_id.as_str();
    let mut attempt_request = request_on(
        core,
        caller,
        ("acceptAttempt", "accept"),
        attempt,
        &acceptance,
    )
    .await?;
    let override_reason = acceptance
        .override_reason
        .as_deref()
        .map(override_reason)
        .transpose()?;
    if let Some(done) = attempt_request.begin(Action::Accept).await? {
        return Ok(done);
    }
    let seen = attempt_request.rows.worktree.clone();
    let found = seen
        .at_rest()
        .map_err(|error| attempt_request.refusal(error.into()))?
        .tree
        .clone();
    let integration = match attempt_request.rows.launch().task {
        Some(_) => {
            let input = LandingInput {
                environment: core.environment_store.get(&seen.id).await?,
                ..LandingInput::default()
            };
            Some(prepare_landing(core, &seen, &input).await?)
        }
        None => None,
    };
    let settings = core.settings.clone();
    let tree = acceptance.expected_tree.map_or(found, Into::into);
    let accept = attempt_request.submit(move |unit, attempt| {
        async move {
            attempt.allows(Action::Accept)?;
            unit.change::<Worktree>(
                &seen.id(),
                WorktreeCommand::Accept {
                    tree: tree.clone(),
                    override_reason,
                },
            )
            .await?;
            close_attempt(unit, &attempt, AttemptChange::Accept { tree }).await?;
            if let Some(terms) = integration {
                request_attempt_landing(unit, &settings, &attempt, terms).await?;
            }
            Ok(attempt.id)
        }
        .boxed()
    });
    accept.await
}

#[boxed]
pub async fn reject_attempt(
    core: &Core,
    caller: &Caller,
    attempt: &str,
    reason: Option<String>,
) -> Result<Done<AttemptId>> {
    let attempt_request = request_on(
        core,
        caller,
        ("rejectAttempt", "reject"),
        attempt,
        reason.clone(),
    )
    .await?;
    attempt_request
        .close(AttemptChange::Reject {
            reason: keep_optional_message(&core.texts, "reason", reason).await?,
        })
        .await
}

/// For one that is being landed, it calls the landing off.
#[boxed]
pub async fn cancel_attempt(
    core: &Core,
    caller: &Caller,
    attempt: &str,
) -> Result<Done<AttemptId>> {
    let attempt_request =
        request_on(core, caller, ("cancelAttempt", "cancel"), attempt, ()).await?;
    let cancel = attempt_request.submit(|unit, it| {
        async move {
            match it.worktree.pending_landing() {
                Some(_) => {
                    unit.change::<Worktree>(
                        &it.attempt.launch.worktree,
                        WorktreeCommand::CallOffLanding,
                    )
                    .await?
                }
                None => close_attempt(unit, &it, AttemptChange::Cancel).await?,
            }
            Ok(it.id)
        }
        .boxed()
    });
    cancel.await
}

/// The outcome is recorded on the attempt's worktree, also when the base refuses the landing.
#[boxed]
pub async fn land_attempt(
    core: &Core,
    caller: &Caller,
    attempt: &str,
    input: LandingInput,
) -> Result<Done<AttemptId>> {
    let attempt_request =
        request_on(core, caller, ("landAttempt", "land"), attempt, &input).await?;
    let settings = core.settings.clone();
    let terms = prepare_landing(core, &attempt_request.rows.worktree, &input).await?;
    let land = attempt_request.submit(move |unit, attempt| {
        async move {
            attempt.allows(Action::Land)?;
            request_attempt_landing(unit, &settings, &attempt, terms)
                .await
                .map(|()| attempt.id)
        }
        .boxed()
    });
    land.await
}

/// A task's base is the integration branch, so to land it is to integrate it.
async fn request_attempt_landing(
    unit: &mut UnitOfWork,
    settings: &Settings,
    attempt: &AttemptState,
    mut terms: LandingTerms,
) -> Result<()> {
    let flight = flight_of(unit, attempt).await?;
    let launch = &attempt.attempt.launch;
    let title = match &launch.task {
        Some(key) => flight_view(unit, &launch.flight)
            .await?
            .board()
            .task_to_integrate(key, &attempt.id)?
            .title
            .clone(),
        None => flight.details.title,
    };
    terms.integrates = launch.task.is_some();
    request_landing(unit, settings, &launch.worktree, terms, title).await
}
