//! Asks for an attempt's checks and its review, and hands what they found back to its agent.

use flightdeck_adapters::host::Environment;
use flightdeck_domain::attempt::Action;
use flightdeck_domain::review::override_reason;
use flightdeck_domain::worktree::{EvidenceCommand, Worktree, WorktreeCommand};
use flightdeck_domain::{AttemptId, Code, Problem, boxed};
use flightdeck_kernel::log::Done;
use flightdeck_kernel::{Caller, Result};
use futures::FutureExt;

use super::attempt_request::{AttemptRequest, request_on};
use super::findings::{own_findings, rivals_findings};
use super::turn::QueuedTurn;
use crate::Core;
use crate::flight::{GateInput, changed_gate};

impl AttemptRequest<'_> {
    async fn gather(mut self, action: Action, command: EvidenceCommand) -> Result<Done<AttemptId>> {
        if let Some(done) = self.begin(action).await? {
            return Ok(done);
        }
        let gather = self.submit(move |unit, attempt| {
            async move {
                attempt.allows(action)?;
                let worktree = &attempt.attempt.launch.worktree;
                unit.change::<Worktree>(worktree, WorktreeCommand::Evidence(command))
                    .await
                    .map(|()| attempt.id)
            }
            .boxed()
        });
        gather.await
    }
}

/// Runs the checks on what the worktree holds now. A review follows, unless that tree has one.
#[boxed]
pub async fn run_checks(core: &Core, caller: &Caller, attempt: &str) -> Result<Done<AttemptId>> {
    request_on(core, caller, ("checkAttempt", "check"), attempt, ())
        .await?
        .gather(Action::Check, EvidenceCommand::Prove)
        .await
}

/// Starts or retries the review. What `input` names replaces that part of the attempt's gate.
#[boxed]
pub async fn review_attempt(
    core: &Core,
    caller: &Caller,
    attempt: &str,
    input: GateInput,
    environment: &Environment,
) -> Result<Done<AttemptId>> {
    let attempt_request =
        request_on(core, caller, ("reviewAttempt", "review"), attempt, &input).await?;
    let worktree = &attempt_request.rows.worktree;
    let whole = core
        .environment_store
        .get(&worktree.id)
        .await?
        .under(environment);
    let gate = changed_gate(
        core,
        &input,
        worktree.evidence.gate.as_ref(),
        worktree.plan.home(),
        &whole,
    )
    .await?;
    core.environment_store
        .add(&worktree.id, environment)
        .await?;
    attempt_request
        .gather(Action::Review, EvidenceCommand::Review(gate))
        .await
}

/// Lets the present tree through the Reviewer Gate. Its checks must still pass.
#[boxed]
pub async fn override_review(
    core: &Core,
    caller: &Caller,
    attempt: &str,
    reason: &str,
) -> Result<Done<AttemptId>> {
    let attempt_request = request_on(
        core,
        caller,
        ("overrideReview", "override the review of"),
        attempt,
        reason,
    )
    .await?;
    attempt_request
        .gather(
            Action::Review,
            EvidenceCommand::OverrideGate(override_reason(reason)?),
        )
        .await
}

/// One turn, with the evidence against it, and the rivals' tests that it fails.
#[boxed]
pub async fn send_findings(
    core: &Core,
    caller: &Caller,
    attempt: &str,
) -> Result<Done<QueuedTurn>> {
    let mut attempt_request = request_on(
        core,
        caller,
        ("sendFindings", "send findings to"),
        attempt,
        (),
    )
    .await?;
    if let Some(done) = attempt_request.begin(Action::Send).await? {
        return Ok(done);
    }
    let worktree = &attempt_request.rows.worktree;
    let findings = own_findings(&core.texts, worktree)
        .await?
        .into_iter()
        .chain(rivals_findings(core, worktree).await?);
    let Some(findings) = findings.reduce(|own, rivals| format!("{own}\n\n{rivals}")) else {
        let hint =
            "`flightdeck check <id>` and `flightdeck review <id>` look at what it holds now.";
        let message = "its present tree has no failed check and no finding";
        return Err(attempt_request.refusal(Problem::new(Code::IllegalTransition, message, hint)));
    };
    attempt_request
        .follow_up(core.texts.keep(findings).await?)
        .await
}
