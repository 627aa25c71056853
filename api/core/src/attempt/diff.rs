//! An attempt's change: a summary first, and then patches in bounded parts.

use std::num::NonZeroUsize;
use std::sync::Arc;

pub use flightdeck_adapters::git::FileChange;
use flightdeck_adapters::git::{Patch, PatchWindow, Repo};
use flightdeck_adapters::texts::TextPart;
use flightdeck_domain::worktree::{Worktree, WorktreeError};
use flightdeck_domain::{CommitId, Problem, Snapshot, TreeId, boxed};
use flightdeck_kernel::Result;
use flightdeck_projections::Shared;
use lru::LruCache;
use tokio::sync::Mutex;

use crate::Core;
use crate::conversation::{conversation_rows, name_of};
use crate::worktree::{holder_of, masked};

/// git works out a whole patch to give any part of it, so whoever pages is served from this much of it.
const READ_AHEAD: usize = 16 << 20;

type Summary = Arc<[FileChange]>;

/// The last few summaries, so that paging through a large change works each out once. Git objects never change, so
/// an entry is never stale.
pub(crate) struct DiffCache {
    summaries: Mutex<LruCache<(CommitId, TreeId), Summary>>,
    /// By path too. Each is dropped when its last part has been read.
    windows: Mutex<LruCache<(CommitId, TreeId, String), PatchWindow>>,
}

impl Default for DiffCache {
    fn default() -> Self {
        Self {
            summaries: Mutex::new(LruCache::new(NonZeroUsize::MIN.saturating_add(63))),
            windows: Mutex::new(LruCache::new(NonZeroUsize::MIN.saturating_add(1))),
        }
    }
}

/// A snapshot's changes, which are read from git as they are asked for.
pub struct Diff {
    core: Core,
    repo: Repo,
    pub snapshot: Snapshot,
}

/// The change that was accepted, or else the one in the latest snapshot.
#[boxed]
pub async fn diff_of(core: &Core, worktree: &Shared<Worktree>) -> Result<Option<Diff>> {
    let Some(snapshot) = worktree.result() else {
        return Ok(None);
    };
    Ok(Some(Diff {
        core: core.clone(),
        repo: holder_of(core, worktree, snapshot).await?,
        snapshot: snapshot.clone(),
    }))
}

/// What would turn the result of `other`, an attempt or a conversation of the same project, into this one.
#[boxed]
pub async fn diff_against(
    core: &Core,
    worktree: &Shared<Worktree>,
    other: &str,
) -> Result<Option<Diff>> {
    let (Some(diff), rows) = (
        diff_of(core, worktree).await?,
        conversation_rows(&core.log, other).await?,
    ) else {
        return Ok(None);
    };
    let refusal = async |problem: Problem| {
        Err(problem.prevents(
            "compare with",
            name_of(&core.log, &rows.conversation).await?,
        ))
    };
    let Some((plan, theirs)) = rows
        .worktree
        .as_ref()
        .and_then(|row| Some((&row.plan, row.result()?)))
    else {
        return refusal(WorktreeError::NoSnapshot.into()).await;
    };
    if plan.project != worktree.plan.project {
        return refusal(Problem::invalid(
            "it is in another project",
            "name an attempt on the same repository.",
        ))
        .await;
    }
    let changes = diff
        .repo
        .diff_stat(&theirs.commit, &diff.snapshot.tree)
        .await?;
    Ok(Some(Diff {
        snapshot: Snapshot {
            base: theirs.commit.clone(),
            changes,
            ..diff.snapshot.clone()
        },
        ..diff
    }))
}

impl Diff {
    #[boxed]
    pub async fn files(&self) -> Result<Summary> {
        let key = (self.snapshot.base.clone(), self.snapshot.tree.clone());
        if let Some(summary) = self.core.diffs.summaries.lock().await.get(&key) {
            return Ok(summary.clone());
        }
        let summary: Summary = self.repo.diff_summary(&key.0, &key.1).await?.into();
        self.core
            .diffs
            .summaries
            .lock()
            .await
            .put(key, summary.clone());
        Ok(summary)
    }

    /// The first `limit` bytes of each file's patch.
    #[boxed]
    pub async fn patches(&self, files: &[FileChange], limit: usize) -> Result<Vec<TextPart>> {
        let patches = self
            .repo
            .patches(&self.snapshot.base, &self.snapshot.tree, files, limit)
            .await?;
        Ok(patches.into_iter().map(|patch| self.part(patch)).collect())
    }

    /// `None` when the change does not touch `path`.
    #[boxed]
    pub async fn patch(&self, path: &str, offset: u64, limit: usize) -> Result<Option<TextPart>> {
        let files = self.files().await?;
        let Some(file) = files
            .iter()
            .find(|file| masked(&self.core.log, file.path.to_string_lossy().into()) == path)
        else {
            return Ok(None);
        };
        let Snapshot { base, tree, .. } = &self.snapshot;
        if offset == 0 {
            return Ok(Some(
                self.part(
                    self.repo
                        .patch_part(base, tree, file, offset, limit)
                        .await?,
                ),
            ));
        }
        let key = (base.clone(), tree.clone(), path.to_owned());
        let held = self.core.diffs.windows.lock().await.pop(&key);
        let (patch, window) =
            match held.and_then(|window| Some((window.part(offset, limit)?, window))) {
                Some(found) => found,
                None => {
                    let window = self
                        .repo
                        .patch_window(base, tree, file, offset, limit.max(READ_AHEAD))
                        .await?;
                    (window.part(offset, limit).unwrap_or_default(), window)
                }
            };
        if patch.truncated {
            self.core.diffs.windows.lock().await.put(key, window);
        }
        Ok(Some(self.part(patch)))
    }
}

impl Diff {
    fn part(&self, patch: Patch) -> TextPart {
        TextPart {
            next_offset: patch.truncated.then_some(patch.next_offset),
            text: self.core.log.known.mask(patch.text),
        }
    }
}
