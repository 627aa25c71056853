//! Finds what a check did to the tree that it ran on, and takes that back.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use flightdeck_domain::{CommitId, TreeId};

use super::command::{folders_of, under};
use super::error::shown;
use super::layout::scratch_name;
use super::nested::{key, unkey};
use super::scan::{Excluded, Scan};
use super::snapshot::Nested;
use super::{GitError, Repo};
use crate::host::FileKind;

/// What is undone is mostly build output, so only this much of it is kept, the smallest files first.
const KEPT_BYTES: u64 = 16 << 20;

/// How a folder differs from a tree, less what was provided for it.
struct Disturbance {
    /// Its index holds the tree.
    scan: Scan,
    edited: Vec<PathBuf>,
    left: Vec<PathBuf>,
}

impl Repo {
    /// The files of `tree` that the folder no longer holds as they are there.
    pub async fn edited_since(&self, path: &Path, tree: &TreeId) -> Result<Vec<String>, GitError> {
        self.with_disturbance(path, tree, async |found| Ok(found.edited.iter().map(|path| shown(path)).collect())).await
    }

    /// Puts the files of `tree` back. With `sweep`, it also removes the new files that are not ignored. A person may
    /// have written any of these, so a commit under `refs/flightdeck/undone/<owner>/` keeps them.
    pub async fn undo_since(
        &self,
        path: &Path,
        tree: &TreeId,
        sweep: bool,
        owner: &str,
    ) -> Result<Option<CommitId>, GitError> {
        self.with_disturbance(path, tree, async |Disturbance { scan, edited, mut left }| {
            left.retain(|_| sweep);
            if edited.is_empty() && left.is_empty() {
                return Ok(None);
            }
            let undone = self.keep_undone(&scan, &[&edited[..], &left[..]].concat(), owner).await?;
            self.remove_files(&scan.checkout.path, &left).await?;
            scan.git(self).words("read-tree --reset").arg(tree.as_str()).run().await?;
            scan.git(self).words("checkout-index --force -z --stdin").records(&edited).run().await?;
            Ok(Some(undone))
        })
        .await
    }

    /// The files that are neither in `tree`, nor ignored, nor provided.
    pub(super) async fn beyond(&self, path: &Path, tree: &TreeId) -> Result<Vec<PathBuf>, GitError> {
        self.with_disturbance(path, tree, async |found| Ok(found.left)).await
    }

    pub async fn has_ignored_files(&self, path: &Path) -> Result<bool, GitError> {
        let ignored =
            self.git_in(&self.open(path).await?).words("ls-files --others --ignored --exclude-standard --directory");
        Ok(!ignored.window(0, 1).await?.0.is_empty())
    }

    /// Whether [`Repo::begin_preparing`] was the last of the two ends to be called.
    pub async fn is_being_prepared(&self, path: &Path) -> Result<bool, GitError> {
        Ok(self.provided(&self.open(path).await?).await?.before.is_some())
    }

    /// The folders that this empties go too.
    pub(super) async fn remove_files(&self, top: &Path, names: &[PathBuf]) -> Result<(), GitError> {
        self.host.remove_all(&under(top, names)).await?;
        let folders: BTreeSet<_> = names.iter().flat_map(|name| folders_of(name)).collect();
        Ok(self.host.remove_empty_folders(&under(top, folders.into_iter().rev())).await?)
    }

    async fn keep_undone(&self, scan: &Scan, paths: &[PathBuf], owner: &str) -> Result<CommitId, GitError> {
        let found = self.host.stat_all(&under(&scan.checkout.path, paths)).await?;
        let is_file = |kind| matches!(kind, FileKind::File | FileKind::Symlink);
        let files =
            paths.iter().zip(found).filter_map(|(path, info)| Some((info.filter(|it| is_file(it.kind))?.bytes, path)));
        let mut room = Some(KEPT_BYTES);
        let fits = |(bytes, path): (u64, &PathBuf)| {
            room = room?.checked_sub(bytes);
            room.map(|_| path.clone())
        };
        let kept: Vec<_> = files.collect::<BTreeSet<_>>().into_iter().map_while(fits).collect();
        scan.update(self, "--add --replace", &kept).await?;
        let tree = scan.git(self).arg("write-tree").text().await?;
        let commit = self.git().record(&tree, &[], "Undone after a check\n").await?;
        self.keep(&format!("undone/{owner}"), &commit).await?;
        Ok(commit.into())
    }

    async fn with_disturbance<T, F>(
        &self,
        path: &Path,
        tree: &TreeId,
        act: impl FnOnce(Disturbance) -> F,
    ) -> Result<T, GitError>
    where
        F: Future<Output = Result<T, GitError>>,
    {
        let checkout = self.open(path).await?;
        let scratch = checkout.git_dir.join(scratch_name());
        let acted = async {
            let scan = self.scan(checkout, scratch.clone(), Path::new(""), &Excluded::default()).await?;
            act(self.disturbance(scan, tree).await?).await
        };
        let acted = acted.await;
        self.host.remove(&scratch).await?;
        acted
    }

    async fn disturbance(&self, scan: Scan, tree: &TreeId) -> Result<Disturbance, GitError> {
        scan.git(self).words("read-tree --reset").arg(tree.as_str()).run().await?;
        let provided = self.provided(&scan.checkout).await?.files;
        let edited = scan.git(self).words("ls-files -z --modified").listed().await?;
        let mut edited: BTreeSet<_> = edited.into_iter().filter(|path| !scan.linked.contains(path)).collect();
        let by_setup = edited.iter().filter(|path| provided.contains_key(&key(path))).cloned().collect();
        for (path, print) in self.fingerprints(&scan, &Nested::new(), &by_setup).await? {
            if provided.get(&key(&path)).is_some_and(|provision| provision.left == print) {
                edited.remove(&path);
            }
        }
        let there_before =
            Excluded::new(provided.keys().map(|key| unkey(key)).chain(self.copies(&scan.checkout).await?));
        let left = scan.git(self).words("ls-files -z --others --exclude-standard").listed().await?;
        let left =
            left.iter().map(|path| path.components().collect::<PathBuf>()).filter(|path| !there_before.covers(path));
        Ok(Disturbance { left: left.collect(), edited: edited.into_iter().collect(), scan })
    }
}
