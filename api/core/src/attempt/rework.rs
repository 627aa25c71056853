//! Rewinds an attempt to an earlier turn, and updates one from its base.

use flightdeck_adapters::host::Environment;
use flightdeck_domain::attempt::{Action, AttemptChange};
use flightdeck_domain::worktree::{
    Rework, ReworkCommand, Worktree, WorktreeCommand, WorktreeEvent,
};
use flightdeck_domain::{AttemptId, Code, Event, Position, Problem, Snapshot, boxed};
use flightdeck_kernel::log::{Done, Log};
use flightdeck_kernel::{Caller, Result};
use flightdeck_projections::Shared;
use futures::FutureExt;

use super::attempt_request::{AttemptRequest, request_on};
use super::state::decide_on;
use crate::Core;
use crate::worktree::{repo_of, request_checkout};

/// The files as one turn left them.
pub struct TurnSnapshot {
    pub turn: u32,
    pub snapshot: Snapshot,
}

/// A turn whose snapshot failed has none.
#[boxed]
pub async fn turn_snapshots(
    log: &Log,
    worktree: &Shared<Worktree>,
    through: Option<Position>,
) -> Result<Vec<TurnSnapshot>> {
    let types = [
        "worktree.released",
        "worktree.snapshot_taken",
        "worktree.snapshot_failed",
    ];
    let mut found = Vec::new();
    let mut due = None;
    for recorded in log.history(&worktree.id, &types, through).await? {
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
pub(crate) async fn snapshot_of_turn(
    core: &Core,
    worktree: &Shared<Worktree>,
    turn: u32,
) -> Result<Snapshot> {
    match (turn, &worktree.plan.seed) {
        (0, Some(seed)) => return Ok(seed.clone()),
        (0, None) => {
            return Ok(repo_of(core, worktree)
                .await?
                .untouched(&worktree.plan.base)
                .await?);
        }
        _ => {}
    }
    let all = turn_snapshots(&core.log, worktree, None).await?;
    let hint = "`flightdeck turns <id>` lists them, and 0 is the start.";
    let missing = || {
        Problem::new(
            Code::NoSnapshot,
            format!("it has no snapshot of turn {turn}"),
            hint,
        )
    };
    all.into_iter()
        .find(|it| it.turn == turn)
        .map(|it| it.snapshot)
        .ok_or_else(missing)
}

/// The files and the agent's memory go back. The later turns stay on record, and can be returned to.
#[boxed]
pub async fn rewind(
    core: &Core,
    caller: &Caller,
    attempt: &str,
    turn: u32,
) -> Result<Done<AttemptId>> {
    let attempt_request =
        request_on(core, caller, ("rewindAttempt", "rewind"), attempt, turn).await?;
    let to = snapshot_of_turn(core, &attempt_request.rows.worktree, turn)
        .await
        .map_err(|problem| attempt_request.refusal(problem))?;
    request_rework(
        core,
        attempt_request,
        Action::Rewind,
        Rework::Rewind { turn, to },
    )
    .await
}

/// Merges the tip of the base in. An attempt that was accepted and has not landed is reopened for that.
#[boxed]
pub async fn update_attempt(
    core: &Core,
    caller: &Caller,
    attempt: &str,
    environment: &Environment,
) -> Result<Done<AttemptId>> {
    let attempt_request =
        request_on(core, caller, ("updateAttempt", "update"), attempt, ()).await?;
    let worktree = &attempt_request.rows.worktree;
    let onto = repo_of(core, worktree)
        .await?
        .tip_of(&worktree.plan.base_branch)
        .await;
    let onto = onto.map_err(|error| attempt_request.refusal(error.into()))?;
    core.environment_store
        .add(&worktree.id, environment)
        .await?;
    request_rework(
        core,
        attempt_request,
        Action::Update,
        Rework::Update { onto },
    )
    .await
}

async fn request_rework(
    core: &Core,
    attempt_request: AttemptRequest<'_>,
    action: Action,
    rework: Rework,
) -> Result<Done<AttemptId>> {
    let settings = core.settings.clone();
    let request = attempt_request.submit(move |unit, attempt| {
        async move {
            attempt.allows(action)?;
            let worktree = &attempt.attempt.launch.worktree;
            if attempt.attempt.verdict.is_some() {
                unit.change::<Worktree>(worktree, WorktreeCommand::Reopen)
                    .await?;
                decide_on(unit, &attempt, AttemptChange::Resume).await?;
            }
            request_checkout(unit, &settings, worktree).await?;
            let request = WorktreeCommand::Rework(ReworkCommand::Request(rework));
            unit.change::<Worktree>(worktree, request)
                .await
                .map(|()| attempt.id)
        }
        .boxed()
    });
    request.await
}
