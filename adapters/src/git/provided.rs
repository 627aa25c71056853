//! Tells the agent's work from what was provided for it: copied files, and whatever setup and hooks wrote.
//!
//! The record lies in the worktree's git folder. It holds hashes only, so no secret enters the repository through it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use flightdeck_domain::CommitId;
use serde::{Deserialize, Serialize};

use super::command::{joined, under};
use super::fingerprint::ABSENT;
use super::layout::Checkout;
use super::nested::unkey;
use super::scan::{Excluded, Scan};
use super::snapshot::Nested;
use super::{GitError, Repo};

/// It is last written when preparing ends, so whatever has changed since is the agent's doing.
pub(super) const RECORD: &str = "flightdeck-provided";

/// Paths are spelt by [`super::nested::key`].
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Provided {
    pub files: BTreeMap<String, Provision>,
    /// The copied files that are not ignored. A snapshot keeps an edit to one, apart from the result.
    pub editable_copies: BTreeSet<String>,
    /// Set while the worktree is being prepared.
    pub before: Option<Before>,
    /// The tree of the agent's ignored files, until they have been laid over what preparing makes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ignored: Option<String>,
}

/// A path that preparing the worktree changed.
#[derive(Serialize, Deserialize)]
pub(super) struct Provision {
    /// Its fingerprint afterwards. While it still has that, the agent has not touched it.
    pub left: String,
    /// Its tree entry beforehand, if that was the agent's own work and not the base's.
    pub work: Option<String>,
}

/// The agent's work so far, from which preparing starts.
#[derive(Serialize, Deserialize)]
pub(super) struct Before {
    pub base: CommitId,
    pub tree: String,
    /// Work that `tree` does not hold, and which therefore stays the agent's whatever happens to it.
    pub exempt: BTreeSet<String>,
}

/// A worktree's uncommitted state, less what was provided and is untouched.
pub(super) struct Work {
    pub scan: Scan,
    pub nested: Nested,
    /// Each with its [`Provision::work`].
    untouched: BTreeMap<PathBuf, Option<String>>,
    ignored_copies: Excluded,
    pub editable_copies: Vec<PathBuf>,
}

impl Work {
    pub fn leaves_out(&self, path: &Path) -> bool {
        self.untouched.contains_key(path) || self.ignored_copies.covers(path)
    }
}

impl Repo {
    pub(super) async fn provided(&self, worktree: &Checkout) -> Result<Provided, GitError> {
        let record = self
            .host
            .read_all(&under(&worktree.git_dir, [RECORD]), u64::MAX)
            .await?
            .pop()
            .flatten();
        record.map_or_else(
            || Ok(Provided::default()),
            |record| serde_json::from_slice(&record).map_err(unusable),
        )
    }

    pub(super) async fn note_provided(
        &self,
        worktree: &Checkout,
        provided: &Provided,
    ) -> Result<(), GitError> {
        Ok(self
            .host
            .write(
                &worktree.git_dir.join(RECORD),
                &serde_json::to_vec(provided).map_err(unusable)?,
            )
            .await?)
    }

    /// Writes no objects. The caller removes `scratches`.
    pub(super) async fn work_in(
        &self,
        worktree: &Checkout,
        scratches: &mut Vec<PathBuf>,
    ) -> Result<Work, GitError> {
        let provided = self.provided(worktree).await?;
        let editable_copies: Vec<_> = provided
            .editable_copies
            .iter()
            .map(|key| unkey(key))
            .collect();
        let mut ignored = self.copies(worktree).await?;
        for path in &editable_copies {
            ignored.remove(path);
        }
        let ignored_copies = Excluded::new(ignored);
        let (mut scan, mut nested) = self.scan_all(worktree, &ignored_copies, scratches).await?;

        let files: BTreeMap<_, _> = provided
            .files
            .into_iter()
            .map(|(key, file)| (unkey(&key), file))
            .collect();
        let paths: BTreeSet<_> = files.keys().cloned().collect();
        let now = self.fingerprints(&scan, &nested, &paths).await?;
        let untouched = files
            .into_iter()
            .filter(|(path, file)| now.get(path) == Some(&file.left));
        let untouched: BTreeMap<_, _> = untouched.map(|(path, file)| (path, file.work)).collect();
        for path in untouched.keys() {
            scan.changed.remove(path);
            if scan.linked.remove(path) {
                nested.retain(|inner, _| !inner.starts_with(path));
            }
        }
        Ok(Work {
            scan,
            nested,
            untouched,
            ignored_copies,
            editable_copies,
        })
    }

    /// Writes the tree of all the agent's work, its edits to copied files included.
    pub(super) async fn write_work(
        &self,
        work: &Work,
        base: &CommitId,
        gitlinks: &[(PathBuf, String)],
    ) -> Result<String, GitError> {
        let mut dropped = self.not_in(base, &work.scan.excluded).await?;
        if !work.untouched.is_empty() {
            let in_base = self.entries_of(base.as_str()).await?;
            let mut entries = Vec::new();
            for (path, earlier) in &work.untouched {
                match earlier
                    .as_ref()
                    .or(in_base.get(path))
                    .filter(|entry| *entry != ABSENT)
                {
                    Some(entry) => entries.push(joined(format!("{entry}\t"), path)),
                    None => dropped.push(path.clone()),
                }
            }
            work.scan
                .git(self)
                .words("update-index --add --replace -z --index-info")
                .records(entries)
                .run()
                .await?;
        }
        work.scan.write_tree(self, &dropped, gitlinks).await
    }

    /// Those of `paths` that `commit` lacks. To drop one that it has would land a deletion that nobody made.
    pub(super) async fn not_in(
        &self,
        commit: &CommitId,
        paths: &[PathBuf],
    ) -> Result<Vec<PathBuf>, GitError> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let held = self.entries_of(commit.as_str()).await?;
        Ok(paths
            .iter()
            .filter(|path| !held.contains_key(*path))
            .cloned()
            .collect())
    }

    /// `<mode> <object>` for each file of a tree, which is also that file's fingerprint.
    pub(super) async fn entries_of(
        &self,
        tree: &str,
    ) -> Result<HashMap<PathBuf, String>, GitError> {
        let entries = self
            .git()
            .words("ls-tree -r -z")
            .arg(tree)
            .entries()
            .await?;
        Ok(entries
            .into_iter()
            .map(|entry| (entry.path, format!("{} {}", entry.mode, entry.object)))
            .collect())
    }
}

fn unusable(error: serde_json::Error) -> GitError {
    GitError::Failed {
        command: "worktree".into(),
        said: format!("its {RECORD} file is unusable: {error}"),
    }
}
