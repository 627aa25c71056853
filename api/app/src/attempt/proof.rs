//! Asks for an attempt's checks and its review, and hands what they found back to its agent.

use flightdeck_adapters::host::Environment;
use flightdeck_domain::attempt::Action;
use flightdeck_domain::review::override_reason;
use flightdeck_domain::worktree::{EvidenceCommand, Worktree, WorktreeCommand};
use flightdeck_domain::{AttemptId, Code, Problem};
use futures::FutureExt;

use super::QueuedTurn;
use super::attempt_request::AttemptRequest;
use crate::log::Done;
use crate::review::GateInput;
use crate::{App, Caller, Result};

impl AttemptRequest<'_> {
    async fn gather(mut self, command: EvidenceCommand) -> Result<Done<AttemptId>> {
        if let Some(done) = self.begin(Action::Examine).await? {
            return Ok(done);
        }
        let gather = self.submit(move |decision, attempt| {
            async move {
                attempt.allows(Action::Examine)?;
                let worktree = &attempt.attempt.launch.worktree;
                decision.change::<Worktree>(worktree, WorktreeCommand::Evidence(command)).await.map(|()| attempt.id)
            }
            .boxed()
        });
        gather.await
    }
}

impl App {
    /// Runs the checks on what the worktree holds now. A review follows, unless that tree has one.
    pub async fn run_checks(&self, caller: &Caller, attempt: &str) -> Result<Done<AttemptId>> {
        self.attempt_request(caller, ("checkAttempt", "check"), attempt, ()).await?.gather(EvidenceCommand::Prove).await
    }

    /// Starts or retries the review. What `wish` names replaces that part of the attempt's gate.
    pub async fn review(
        &self,
        caller: &Caller,
        attempt: &str,
        wish: GateInput,
        environment: &Environment,
    ) -> Result<Done<AttemptId>> {
        let attempt_request = self.attempt_request(caller, ("reviewAttempt", "review"), attempt, &wish).await?;
        let worktree = &attempt_request.rows.worktree;
        let whole = self.environment_store.get(&worktree.id).await?.under(environment);
        let gate = self.gate(&wish, worktree.evidence.gate.as_ref(), worktree.plan.home(), &whole).await?;
        self.environment_store.add(&worktree.id, environment).await?;
        attempt_request.gather(EvidenceCommand::Review(gate)).await
    }

    /// Lets the present tree through the Reviewer Gate. Its checks must still pass.
    pub async fn override_review(&self, caller: &Caller, attempt: &str, reason: &str) -> Result<Done<AttemptId>> {
        let attempt_request =
            self.attempt_request(caller, ("overrideReview", "override the review of"), attempt, reason).await?;
        attempt_request.gather(EvidenceCommand::OverrideGate(override_reason(reason)?)).await
    }

    /// One turn, with the evidence against it, and the rivals' tests that it fails.
    pub async fn send_findings(&self, caller: &Caller, attempt: &str) -> Result<Done<QueuedTurn>> {
        let mut attempt_request =
            self.attempt_request(caller, ("sendFindings", "send findings to"), attempt, ()).await?;
        if let Some(done) = attempt_request.begin(Action::Send).await? {
            return Ok(done);
        }
        let worktree = &attempt_request.rows.worktree;
        let findings = self.findings(worktree).await?.into_iter().chain(self.rivals_findings(worktree).await?);
        let Some(findings) = findings.reduce(|own, rivals| format!("{own}\n\n{rivals}")) else {
            let hint = "`flightdeck check <id>` and `flightdeck review <id>` look at what it holds now.";
            let message = "its present tree has no failed check and no finding";
            return Err(attempt_request.refusal(Problem::new(Code::IllegalTransition, message, hint)));
        };
        attempt_request.follow_up(self.texts.keep(findings).await?).await
    }
}
