//! A worktree on another host than its project's.
//!
//! It belongs to a replica of the repository there. What it needs is shipped to that, and each snapshot is shipped home
//! before it is recorded. So diffs, reviews and landings need only the home, and a host that is lost takes no result along.

use std::sync::Arc;

use flightdeck_domain::worktree::Worktree;
use flightdeck_domain::{CommitId, boxed};
use flightdeck_kernel::Result;
use flightdeck_projections::Shared;

use super::place::{home_and_site, repo_of, site_repo};
use crate::Core;

/// The worktree as its home has it, for whatever does not touch its folder.
pub(super) fn at_home(worktree: &Shared<Worktree>) -> Shared<Worktree> {
    let mut row = worktree.clone();
    if row.plan.away.is_some() {
        Arc::make_mut(&mut row).view.plan = worktree.plan.clone().at_home();
    }
    row
}

/// Gives the replica the user's settings, hooks and branches as they are now, and `commits`.
#[boxed]
pub async fn ship_out(
    core: &Core,
    worktree: &Shared<Worktree>,
    commits: &[&CommitId],
) -> Result<()> {
    let Some(away) = &worktree.plan.away else {
        return Ok(());
    };
    let (home, replica) = home_and_site(
        core,
        worktree,
        &core.environment_store.get(&worktree.id).await?,
    )
    .await?;
    let _turn = core.hosts.turn_to_ship(&away.replica).await;
    Ok(home
        .replicate(&replica, &worktree.plan.base_branch, commits)
        .await?)
}

#[boxed]
pub async fn ship_home(core: &Core, worktree: &Shared<Worktree>, commit: &CommitId) -> Result<()> {
    if worktree.plan.away.is_none() {
        return Ok(());
    }
    let home = repo_of(core, worktree).await?;
    let replica = site_repo(core, worktree).await?;
    replica
        .ship(
            &home,
            &format!("snapshots/{}", worktree.id),
            commit.as_str(),
        )
        .await?;
    Ok(replica.hand_in_large_files(&home).await?)
}
