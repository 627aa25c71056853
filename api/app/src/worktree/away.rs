//! A worktree on another host than its project's.
//!
//! It belongs to a replica of the repository there. What it needs is shipped to that, and each snapshot is shipped home
//! before it is recorded. So diffs, reviews and landings need only the home, and a host that is lost takes no result along.

use std::sync::Arc;

use flightdeck_domain::CommitId;
use flightdeck_domain::worktree::Worktree;
use flightdeck_projections::Shared;

use crate::{App, Result};

/// The worktree as its home has it, for whatever does not touch its folder.
pub(super) fn at_home(worktree: &Shared<Worktree>) -> Shared<Worktree> {
    let mut row = worktree.clone();
    if row.plan.away.is_some() {
        Arc::make_mut(&mut row).view.plan = worktree.plan.clone().at_home();
    }
    row
}

impl App {
    /// Gives the replica the user's settings, hooks and branches as they are now, and `commits`.
    pub(crate) async fn ship_out(&self, worktree: &Shared<Worktree>, commits: &[&CommitId]) -> Result<()> {
        let Some(away) = &worktree.plan.away else { return Ok(()) };
        let (home, replica) = self.home_and_site(worktree, &self.environment_store.get(&worktree.id).await?).await?;
        let _turn = self.hosts.turn_to_ship(&away.replica).await;
        Ok(home.replicate(&replica, &worktree.plan.base_branch, commits).await?)
    }

    pub(crate) async fn ship_home(&self, worktree: &Shared<Worktree>, commit: &CommitId) -> Result<()> {
        if worktree.plan.away.is_none() {
            return Ok(());
        }
        let home = self.repo_of(worktree).await?;
        let replica = self.site_repo(worktree).await?;
        replica.ship(&home, &format!("snapshots/{}", worktree.id), commit.as_str()).await?;
        Ok(replica.hand_in_large_files(&home).await?)
    }
}
