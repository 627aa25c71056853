//! Saves work that is under way: a worktree in mid-turn, and a checkout in which an agent is about to work.

use std::path::Path;
use std::time::Duration;

use flightdeck_adapters::git::{Repo, project_root};
use flightdeck_domain::WorktreeId;
use flightdeck_domain::conversation::{Conversation, Home, Workplace};
use flightdeck_domain::log::Envelope;
use flightdeck_domain::worktree::Worktree;
use flightdeck_projections::{Shared, worktree};
use futures::FutureExt;

use super::carry_on;
use crate::caller::Origin;
use crate::reconcile::Reconciler;
use crate::{App, Result};

const BETWEEN_SNAPSHOTS: Duration = Duration::from_secs(30);

pub(crate) struct TurnSnapshots;

fn is_being_written(worktree: &Worktree) -> bool {
    worktree.writer.is_some() && worktree.is_ready()
}

impl Reconciler for TurnSnapshots {
    const NAME: &'static str = "turn snapshots";
    type Item = WorktreeId;

    fn wakes_on(_: &Envelope) -> bool {
        false
    }

    async fn pending(app: &App) -> Result<Vec<WorktreeId>> {
        let in_use = worktree::in_use(&mut *app.log.read().await?).await?;
        Ok(in_use.iter().filter(|row| is_being_written(row)).map(|row| row.id()).collect())
    }

    async fn reconcile(app: &App, id: &WorktreeId) -> Result<()> {
        let (mut watch, stream) = (app.log.watch(), id.to_string());
        if !is_being_written(&app.log.row::<Worktree>(id).await?.view) {
            return Ok(());
        }
        let turn_ends = watch.until(move |event| event.stream == stream && event.type_name == "worktree.released");
        if tokio::time::timeout(BETWEEN_SNAPSHOTS, turn_ends).await.is_ok() {
            return Ok(());
        }
        let seen = app.log.row::<Worktree>(id).await?;
        let save = async {
            let snapshot = app.take_snapshot(&seen).await?;
            let seen = seen.clone();
            let record = app.log.submit(Origin::following(seen.updated), move |decision| {
                async move { decision.record_fresh_snapshot(&seen, snapshot).await }.boxed()
            });
            record.await.map(drop)
        };
        if is_being_written(&seen) { carry_on(save.await, "it is saved when its turn ends") } else { Ok(()) }
    }
}

impl App {
    /// The repository of a conversation that has no worktree, and its folder.
    pub(crate) async fn own_folder<'a>(&self, row: &'a Shared<Conversation>) -> Result<Option<(Repo, &'a Path)>> {
        let Home::Own { workplace: Workplace::Folder(folder), .. } = &row.terms.home else { return Ok(None) };
        let root = project_root(&*self.hosts.get(&row.terms.host), folder.as_ref()).await;
        Ok(Some((self.repo_at(&row.terms.host, &root, &self.environment_store.get(&row.id).await?), folder.as_ref())))
    }

    /// Saves the checkout that a conversation is about to edit.
    pub(crate) async fn save_folder(&self, row: &Shared<Conversation>) -> Result<()> {
        if row.conduct_of_run().is_read_only() {
            return Ok(());
        }
        let save = async {
            let Some((repo, folder)) = self.own_folder(row).await? else { return Ok(()) };
            let limit = self.settings.limits.snapshot_limit_bytes;
            Ok(repo.save_before_turn(folder, &row.id(), row.last_ended_turn() + 1, limit).await?)
        };
        carry_on(save.await, "the checkout is not saved before this turn")
    }
}
