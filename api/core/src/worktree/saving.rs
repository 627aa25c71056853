//! Saves work that is under way: a worktree in mid-turn, and a checkout in which an agent is about to work.

use std::path::Path;
use std::time::Duration;

use flightdeck_adapters::git::{Repo, project_root};
use flightdeck_domain::WorktreeId;
use flightdeck_domain::conversation::{Conversation, Home, Workplace};
use flightdeck_domain::log::Envelope;
use flightdeck_domain::worktree::Worktree;
use flightdeck_kernel::reconcile::Reconciler;
use flightdeck_kernel::{Origin, Result};
use flightdeck_projections::{Shared, worktree};
use futures::FutureExt;

use super::{carry_on, record_fresh_snapshot, take_snapshot};
use crate::Core;
use crate::project::repo_at;

const BETWEEN_SNAPSHOTS: Duration = Duration::from_secs(30);

/// The reconciler that takes snapshots in mid-turn.
pub(crate) struct TurnSnapshots;

fn is_being_written(worktree: &Worktree) -> bool {
    worktree.writer.is_some() && worktree.is_ready()
}

impl Reconciler for TurnSnapshots {
    const NAME: &'static str = "turn snapshots";
    type Context = Core;
    type Item = WorktreeId;

    fn wakes_on(_: &Envelope) -> bool {
        false
    }

    async fn pending(core: &Core) -> Result<Vec<WorktreeId>> {
        let in_use = worktree::in_use(&mut *core.log.read().await?).await?;
        Ok(in_use
            .iter()
            .filter(|row| is_being_written(row))
            .map(|row| row.id())
            .collect())
    }

    async fn reconcile(core: &Core, id: &WorktreeId) -> Result<()> {
        let mut watch = core.log.watch();
        let stream = id.to_string();
        if !is_being_written(&core.log.row::<Worktree>(id).await?.view) {
            return Ok(());
        }
        let turn_ends = watch
            .until(move |event| event.stream == stream && event.type_name == "worktree.released");
        if tokio::time::timeout(BETWEEN_SNAPSHOTS, turn_ends)
            .await
            .is_ok()
        {
            return Ok(());
        }
        let seen = core.log.row::<Worktree>(id).await?;
        let save = async {
            let snapshot = take_snapshot(core, &seen).await?;
            let seen = seen.clone();
            let record = core
                .log
                .submit(Origin::following(seen.updated), move |unit| {
                    async move { record_fresh_snapshot(unit, &seen, snapshot).await }.boxed()
                });
            record.await.map(drop)
        };
        if is_being_written(&seen) {
            carry_on(save.await, "it is saved when its turn ends")
        } else {
            Ok(())
        }
    }
}

/// The repository of a conversation that has no worktree, and its folder.
pub(crate) async fn own_folder<'a>(
    core: &Core,
    row: &'a Shared<Conversation>,
) -> Result<Option<(Repo, &'a Path)>> {
    let Home::Own {
        workplace: Workplace::Folder(folder),
        ..
    } = &row.terms.home
    else {
        return Ok(None);
    };
    let root = project_root(&*core.hosts.get(&row.terms.host), folder.as_ref()).await;
    Ok(Some((
        repo_at(
            &core.hosts,
            &row.terms.host,
            &root,
            &core.environment_store.get(&row.id).await?,
        ),
        folder.as_ref(),
    )))
}

/// Saves the checkout that a conversation is about to edit.
pub(crate) async fn save_folder(core: &Core, row: &Shared<Conversation>) -> Result<()> {
    if row.conduct_of_run().is_read_only() {
        return Ok(());
    }
    let save = async {
        let Some((repo, folder)) = own_folder(core, row).await? else {
            return Ok(());
        };
        let limit = core.settings.limits.snapshot_limit_bytes;
        Ok(repo
            .save_before_turn(folder, &row.id(), row.last_ended_turn() + 1, limit)
            .await?)
    };
    carry_on(save.await, "the checkout is not saved before this turn")
}
