//! What a worktree does around each turn of its agent, and what it tells the agent.

use std::path::Path;

use flightdeck_domain::worktree::{Worktree, WorktreeCommand};
use flightdeck_kernel::Result;
use flightdeck_projections::Shared;

use super::away::ship_out;
use super::place::site_repo;
use super::rescue::revive_commits;
use super::{carry_on, record_on_worktree, site_of};
use crate::Core;

/// The part of an agent's instructions that is about its worktree.
pub(crate) fn briefing(worktree: &Worktree) -> Option<String> {
    let ports = worktree.site()?.ports;
    let mut text = format!(
        "Other agents may be at work on this machine. Ports {} to {} are yours: a server that you start must use one of \
         them.",
        ports.first, ports.last
    );
    if !worktree.plan.recipe.checks.is_empty() {
        text += "\n\nYour result must pass these checks. They run from the top of a fresh checkout of it, which has \
                 none of the files that git ignores in your folder. Run them yourself before you finish.\n";
        text.extend(
            worktree
                .plan
                .recipe
                .checks
                .iter()
                .map(|check| format!("\n```sh\n{}\n```", check.inline())),
        );
    }
    Some(text)
}

/// Shows the worktree where the user's branches are now. With no guard, it notes how their checkout stands.
pub(crate) async fn before_turn(core: &Core, worktree: &Shared<Worktree>) -> Result<()> {
    let prepare = async {
        revive_commits(core, worktree).await?;
        let repo = site_repo(core, worktree).await?;
        let path = Path::new(&site_of(worktree)?.path);
        if worktree.plan.away.is_none() && repo.guard().is_err() {
            repo.note_checkout(path).await?;
        }
        // Before its first snapshot, it has only just been made.
        if worktree.snapshot.is_some() {
            ship_out(core, worktree, &[]).await?;
            repo.refresh_refs(path, &worktree.plan.base_branch).await?;
        }
        Ok(())
    };
    carry_on(prepare.await, "the turn starts all the same")
}

/// Records what a turn that had no guard has changed in the user's checkout.
pub(super) async fn after_turn(core: &Core, worktree: &Shared<Worktree>) -> Result<()> {
    let compare = async {
        let repo = site_repo(core, worktree).await?;
        let path = Path::new(&site_of(worktree)?.path);
        let Some(changes) = repo.checkout_changes(path).await? else {
            return Ok(());
        };
        if !changes.is_empty() {
            record_on_worktree(
                &core.log,
                worktree,
                vec![WorktreeCommand::RecordCheckoutChange(changes)],
            )
            .await?;
        }
        Ok(repo.forget_checkout(path).await?)
    };
    carry_on(compare.await, "the checkout could not be compared")
}
