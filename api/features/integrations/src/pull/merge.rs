//! What a merge on the forge means here. Only a merge of the very tree that is the result counts as its landing.

use flightdeck_core::attempt::{attempt_state, close_attempt};
use flightdeck_core::flight::flight_view;
use flightdeck_core::issue::{close_fixed, message_for};
use flightdeck_domain::attempt::{AttemptChange, AttemptStatus};
use flightdeck_domain::issue::Mention;
use flightdeck_domain::pull::{PullCommand, PullRequest};
use flightdeck_domain::worktree::{Worktree, WorktreeCommand};
use flightdeck_domain::{AttemptId, PullId, Text};
use flightdeck_kernel::Result;
use flightdeck_kernel::log::UnitOfWork;

/// It waits for an attempt that is at work, whose turn may or may not change the result.
pub(super) async fn take_in_merge(unit: &mut UnitOfWork, id: &PullId) -> Result<()> {
    let pull = unit.need::<PullRequest>(id).await?;
    let flight = flight_view(unit, &pull.request.flight).await?;
    let worktree = unit.need::<Worktree>(&pull.request.worktree).await?;
    let own = flight
        .attempts
        .iter()
        .find(|it| Some(&it.id) == pull.request.attempt.as_ref());
    if own.is_some_and(|attempt| !attempt.settled) {
        return Ok(());
    }
    unit.change::<PullRequest>(id, PullCommand::Withdraw)
        .await?;
    let Some(commit) = pull
        .standing
        .merge_commit
        .clone()
        .filter(|_| !flight.flight().deleted)
    else {
        return Ok(());
    };
    let is_result = match &pull.request.attempt {
        Some(attempt) => accept_merged(unit, attempt, &pull).await?,
        None => {
            let is_whole = flight
                .flight()
                .graph()
                .is_some_and(|plan| plan.is_done(&flight.attempts));
            is_whole && pull.has_merged(flight.integration_head(&worktree))
        }
    };
    if !is_result {
        return Ok(());
    }
    unit.change::<Worktree>(
        &pull.request.worktree,
        WorktreeCommand::RecordMerge(commit.clone()),
    )
    .await?;
    let message = message_for(
        unit,
        &pull.request.worktree,
        flight.flight().details.title.clone(),
    )
    .await?;
    close_fixed(
        unit,
        &worktree,
        Mention::fixed_by(message.inline()),
        &commit,
    )
    .await
}

/// Whoever merged it has accepted it. If it was not proven, that is recorded as their override.
async fn accept_merged(unit: &mut UnitOfWork, id: &AttemptId, pull: &PullRequest) -> Result<bool> {
    let attempt = attempt_state(unit, id).await?;
    let tree = attempt.worktree.result().map(|result| result.tree.clone());
    let Some(tree) = tree.filter(|tree| pull.has_merged_tree(tree)) else {
        return Ok(false);
    };
    match attempt.status() {
        AttemptStatus::Reviewing if attempt.worktree.at_rest().is_ok() => {
            let by = pull.standing.merged_by.as_deref().unwrap_or("somebody");
            let override_reason = pull
                .page
                .as_ref()
                .map(|page| Text::short(format!("{by} merged {}", page.url)));
            let accept = WorktreeCommand::Accept {
                tree: tree.clone(),
                override_reason,
            };
            unit.change::<Worktree>(&pull.request.worktree, accept)
                .await?;
            close_attempt(unit, &attempt, AttemptChange::Accept { tree })
                .await
                .map(|()| true)
        }
        status => Ok(status == AttemptStatus::Completed),
    }
}
