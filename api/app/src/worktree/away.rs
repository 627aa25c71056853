//! A worktree on another host than its project's.
//!
//! It belongs to a replica of the repository there. What it needs is shipped to that, and each snapshot is shipped home
//! before it is recorded. So diffs, reviews and landings need only the home, and a host that is lost takes no result along.

use std::path::Path;
use std::sync::Arc;

use flightdeck_domain::worktree::Worktree;
use flightdeck_domain::{CommitId, Snapshot};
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
    /// Gives the replica the base branch as it is now, and `commits`.
    pub(super) async fn ship_out(&self, worktree: &Shared<Worktree>, commits: &[&CommitId]) -> Result<()> {
        let Some(away) = &worktree.plan.away else { return Ok(()) };
        let (home, replica) = (self.repo_of(worktree).await?, self.site_repo(worktree).await?);
        let _turn = self.hosts.turn_to_ship(&away.replica).await;
        replica.replicate(&home).await?;
        home.ship_ignores(&replica).await?;
        home.ship_branch(&replica, &worktree.plan.base_branch).await?;
        for commit in commits {
            home.ship(&replica, "shipped", commit.as_str()).await?;
        }
        Ok(())
    }

    /// Copies the recipe's files into the worktree, as they are now in the checkout that it was launched from.
    pub(super) async fn copy_files(&self, worktree: &Shared<Worktree>, to: &Path) -> Result<()> {
        let (site, patterns) = (self.site_repo(worktree).await?, &worktree.plan.recipe.copy);
        let source = self.source_of(&at_home(worktree)).await?;
        let Some(away) = worktree.plan.away.as_ref().filter(|_| !patterns.is_empty()) else {
            return Ok(site.copy_files(&source, to, patterns).await.map(drop)?);
        };
        let (machine, stage) = (self.hosts.get(&worktree.plan.host), Path::new(&away.replica).join(&worktree.id));
        machine.remove(&stage).await?;
        self.repo_of(worktree).await?.ship_copies(&source, patterns, &site, &stage).await?;
        site.copy_files(&stage, to, patterns).await?;
        Ok(machine.remove(&stage).await?)
    }

    pub(crate) async fn ship_home(&self, worktree: &Shared<Worktree>, commit: &CommitId) -> Result<()> {
        if worktree.plan.away.is_none()
            || worktree.snapshot.as_ref().is_some_and(|known: &Snapshot| known.commit == *commit)
        {
            return Ok(());
        }
        let (home, replica) = (self.repo_of(worktree).await?, self.site_repo(worktree).await?);
        Ok(replica.ship(&home, &format!("snapshots/{}", worktree.id), commit.as_str()).await?)
    }
}
