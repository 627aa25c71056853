//! An attempt's change: a summary first, and then patches in bounded parts.

use std::num::NonZeroUsize;
use std::sync::Arc;

pub use flightdeck_adapters::git::{ChangeKind, FileChange};
use flightdeck_adapters::git::{Patch, Repo};
use flightdeck_adapters::texts::TextPart;
use flightdeck_domain::worktree::Worktree;
use flightdeck_domain::{CommitId, Snapshot, TreeId};
use flightdeck_projections::Shared;
use lru::LruCache;
use tokio::sync::Mutex;

use crate::{App, Result};

type Summary = Arc<[FileChange]>;

/// The last few summaries, so that paging through a large change works each out once. Git objects never change, so
/// an entry is never stale.
pub(crate) struct DiffCache(Mutex<LruCache<(CommitId, TreeId), Summary>>);

impl Default for DiffCache {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(NonZeroUsize::MIN.saturating_add(3))))
    }
}

pub struct Diff {
    app: App,
    repo: Repo,
    pub snapshot: Snapshot,
}

impl App {
    /// The change that was accepted, or else the one in the latest snapshot.
    pub async fn diff(&self, worktree: &Shared<Worktree>) -> Result<Option<Diff>> {
        let Some(snapshot) = worktree.accepted.as_ref().or(worktree.snapshot.as_ref()) else { return Ok(None) };
        Ok(Some(Diff { app: self.clone(), repo: self.repo_of(worktree).await?, snapshot: snapshot.clone() }))
    }
}

impl Diff {
    pub async fn files(&self) -> Result<Summary> {
        let key = (self.snapshot.base.clone(), self.snapshot.tree.clone());
        if let Some(summary) = self.app.diffs.0.lock().await.get(&key) {
            return Ok(summary.clone());
        }
        let summary: Summary = self.repo.diff_summary(&key.0, &key.1).await?.into();
        self.app.diffs.0.lock().await.put(key, summary.clone());
        Ok(summary)
    }

    /// The first `limit` bytes of each file's patch.
    pub async fn patches(&self, files: &[FileChange], limit: usize) -> Result<Vec<TextPart>> {
        let patches = self.repo.patches(&self.snapshot.base, &self.snapshot.tree, files, limit).await?;
        Ok(patches.into_iter().map(part).collect())
    }

    /// `None` when the change does not touch `path`.
    pub async fn patch(&self, path: &str, offset: u64, limit: usize) -> Result<Option<TextPart>> {
        let files = self.files().await?;
        let Some(file) = files.iter().find(|file| file.path.to_string_lossy() == path) else { return Ok(None) };
        Ok(Some(part(self.repo.patch_part(&self.snapshot.base, &self.snapshot.tree, file, offset, limit).await?)))
    }
}

fn part(patch: Patch) -> TextPart {
    TextPart { next_offset: patch.truncated.then_some(patch.next_offset), text: patch.text }
}
