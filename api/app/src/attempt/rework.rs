//! Rewinds an attempt to an earlier turn, and updates one from its base.

use flightdeck_adapters::host::Environment;
use flightdeck_domain::attempt::{Action, Decision as Verdict};
use flightdeck_domain::worktree::{Rework, ReworkCommand, Worktree, WorktreeCommand, WorktreeEvent};
use flightdeck_domain::{AttemptId, Code, Event, Position, Problem, Snapshot};
use flightdeck_projections::Shared;
use futures::FutureExt;

use super::attempt_request::AttemptRequest;
use crate::log::Done;
use crate::{App, Caller, Result};

/// The files as one turn left them.
pub struct TurnSnapshot {
    pub turn: u32,
    pub snapshot: Snapshot,
}

impl App {
    /// A turn whose snapshot failed has none.
    pub async fn turn_snapshots(
        &self,
        worktree: &Shared<Worktree>,
        through: Option<Position>,
    ) -> Result<Vec<TurnSnapshot>> {
        let types = ["worktree.released", "worktree.snapshot_taken", "worktree.snapshot_failed"];
        let (mut found, mut due) = (Vec::new(), None);
        for recorded in self.log.history(&worktree.id, &types, through).await? {
            match (recorded.event, due.take()) {
                (Event::Worktree(WorktreeEvent::Released { turn, .. }), _) => due = Some(turn),
                (Event::Worktree(WorktreeEvent::SnapshotTaken(snapshot)), Some(turn)) => {
                    found.push(TurnSnapshot { turn, snapshot })
                }
                _ => {}
            }
        }
        Ok(found)
    }

    /// Turn 0 is the start.
    pub(crate) async fn snapshot_of_turn(&self, worktree: &Shared<Worktree>, turn: u32) -> Result<Snapshot> {
        match (turn, &worktree.plan.seed) {
            (0, Some(seed)) => return Ok(seed.clone()),
            (0, None) => return Ok(self.repo_of(worktree).await?.untouched(&worktree.plan.base).await?),
            _ => {}
        }
        let all = self.turn_snapshots(worktree, None).await?;
        let hint = "`flightdeck turns <id>` lists them, and 0 is the start.";
        let missing = || Problem::new(Code::NoSnapshot, format!("it has no snapshot of turn {turn}"), hint);
        all.into_iter().find(|it| it.turn == turn).map(|it| it.snapshot).ok_or_else(missing)
    }

    /// The files and the agent's memory go back. The later turns stay on record, and can be returned to.
    pub async fn rewind(&self, caller: &Caller, attempt: &str, turn: u32) -> Result<Done<AttemptId>> {
        let attempt_request = self.attempt_request(caller, ("rewindAttempt", "rewind"), attempt, turn).await?;
        let to = self
            .snapshot_of_turn(&attempt_request.rows.worktree, turn)
            .await
            .map_err(|problem| attempt_request.refusal(problem))?;
        self.request_rework(attempt_request, Action::Examine, Rework::Rewind { turn, to }).await
    }

    /// Merges the tip of the base in. An attempt that was accepted and has not landed is reopened for that.
    pub async fn update(&self, caller: &Caller, attempt: &str, environment: &Environment) -> Result<Done<AttemptId>> {
        let attempt_request = self.attempt_request(caller, ("updateAttempt", "update"), attempt, ()).await?;
        let worktree = &attempt_request.rows.worktree;
        let onto = self.repo_of(worktree).await?.tip_of(&worktree.plan.base_branch).await;
        let onto = onto.map_err(|error| attempt_request.refusal(error.into()))?;
        self.environment_store.add(&worktree.id, environment).await?;
        self.request_rework(attempt_request, Action::Update, Rework::Update { onto }).await
    }

    async fn request_rework(
        &self,
        attempt_request: AttemptRequest<'_>,
        action: Action,
        rework: Rework,
    ) -> Result<Done<AttemptId>> {
        let app = self.clone();
        let request = attempt_request.submit(move |decision, attempt| {
            async move {
                attempt.allows(action)?;
                let worktree = &attempt.attempt.launch.worktree;
                if attempt.attempt.verdict.is_some() {
                    decision.change::<Worktree>(worktree, WorktreeCommand::Reopen).await?;
                    decision.decide_on(&attempt, Verdict::Resume).await?;
                }
                decision.request_checkout(&app.settings, worktree).await?;
                let request = WorktreeCommand::Rework(ReworkCommand::Request(rework));
                decision.change::<Worktree>(worktree, request).await.map(|()| attempt.id)
            }
            .boxed()
        });
        request.await
    }
}
