//! Decides on an attempt's work: accept, reject, cancel and land.

use flightdeck_adapters::host::Environment;
use flightdeck_domain::attempt::{Action, Decision as Verdict};
use flightdeck_domain::worktree::{LandingRequest, Worktree, WorktreeCommand, WorktreeError};
use flightdeck_domain::{AttemptId, Problem, Text, TreeId};
use flightdeck_projections::Shared;
use futures::FutureExt;
use serde::Serialize;

use super::errand::Errand;
use crate::log::Done;
use crate::worktree::landing_environment;
use crate::{App, Caller, Result};

/// How often `accept` takes its snapshot again, when something else changed the worktree's record meanwhile.
const MOST_RETRIES: u32 = 10;

#[derive(Serialize)]
pub struct LandingWish {
    /// `None` is the Flight's title.
    pub message: Option<String>,
    pub reject_others: bool,
    /// For the setup commands, the hooks and signing.
    #[serde(skip)]
    pub environment: Environment,
}

impl App {
    /// Accepts what the worktree holds now, uncommitted work and edits by hand included. With `expected`, it is
    /// refused unless that is the tree that the caller reviewed.
    pub async fn accept(&self, caller: &Caller, attempt: &str, expected: Option<TreeId>) -> Result<Done<AttemptId>> {
        let mut tries = 0;
        loop {
            let errand = self.errand(caller, ("acceptAttempt", "accept"), attempt, expected.clone()).await?;
            let overtaken = errand.refusal(WorktreeError::OutOfStep.into());
            match self.accept_as_found(errand, expected.clone()).await {
                Err(problem) if problem == overtaken && tries < MOST_RETRIES => tries += 1,
                outcome => return outcome,
            }
        }
    }

    async fn accept_as_found(&self, errand: Errand<'_>, expected: Option<TreeId>) -> Result<Done<AttemptId>> {
        if let Some(done) = self.log.recall(&errand.origin).await? {
            return Ok(done);
        }
        errand.allows(Action::Accept)?;
        let seen = errand.rows.worktree.clone();
        let snapshot = self.take_snapshot(&seen).await.map_err(|problem| errand.refusal(problem))?;
        let accept = errand.submit(move |decision, attempt| {
            async move {
                attempt.allows(Action::Accept)?;
                let tree = expected.unwrap_or_else(|| snapshot.tree.clone());
                decision.record_fresh_snapshot(&seen, snapshot).await?;
                decision.change::<Worktree>(&seen.id(), WorktreeCommand::Accept { tree: tree.clone() }).await?;
                decision.close_attempt(&attempt, Verdict::Accept { tree }).await.map(|()| attempt.id)
            }
            .boxed()
        });
        accept.await
    }

    pub async fn reject(&self, caller: &Caller, attempt: &str, reason: Option<String>) -> Result<Done<AttemptId>> {
        let errand = self.errand(caller, ("rejectAttempt", "reject"), attempt, reason.clone()).await?;
        errand.close(Verdict::Reject { reason: self.optional_message("reason", reason).await? }).await
    }

    pub async fn cancel(&self, caller: &Caller, attempt: &str) -> Result<Done<AttemptId>> {
        self.errand(caller, ("cancelAttempt", "cancel"), attempt, ()).await?.close(Verdict::Cancel).await
    }

    /// The outcome is recorded on the attempt's worktree, also when the base refuses the landing.
    pub async fn land(&self, caller: &Caller, attempt: &str, wish: LandingWish) -> Result<Done<AttemptId>> {
        let errand = self.errand(caller, ("landAttempt", "land"), attempt, &wish).await?;
        let message = self.prepare_landing(&errand.rows.worktree, &wish).await?;
        let app = self.clone();
        let land = errand.submit(move |decision, attempt| {
            async move {
                attempt.allows(Action::Land)?;
                let message = message.unwrap_or(decision.flight_of(&attempt).await?.charter.title);
                let ports = decision.ports_for(&app.settings, &attempt.worktree).await?;
                let request = LandingRequest { message, ports, reject_others: wish.reject_others };
                let command = WorktreeCommand::RequestLanding(request);
                decision.change::<Worktree>(&attempt.attempt.launch.worktree, command).await.map(|()| attempt.id)
            }
            .boxed()
        });
        land.await
    }

    /// Checks the commit message, if there is one, and keeps the caller's environment for the hooks.
    pub(crate) async fn prepare_landing(
        &self,
        worktree: &Shared<Worktree>,
        wish: &LandingWish,
    ) -> Result<Option<Text>> {
        if wish.message.as_ref().is_some_and(|message| message.contains('\0')) {
            return Err(Problem::invalid("the commit message holds a NUL byte", "git cannot store one; take it out."));
        }
        let message = self.optional_message("commit message", wish.message.clone()).await?;
        self.vault.add(&landing_environment(worktree), &wish.environment).await?;
        Ok(message)
    }
}
