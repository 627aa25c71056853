//! Brings a publication to an end: finished if the branch has moved to its commit, and otherwise undone.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use super::command::{folders_of, joined, text, under};
use super::diff::RawChange;
use super::journal::{Journal, Step};
use super::layout::{Checkout, scratch_name};
use super::objects::GITLINK;
use super::{ChangeKind, GitError, Repo};
use crate::host::FileKind;

/// A write that is cut short ends at a multiple of this.
const BLOCK: u64 = 1024;
/// How much of a file is compared to tell that git had begun to write it.
const COMPARED: usize = 1 << 20;

impl Repo {
    /// Ends any publication on `branch` that was interrupted.
    pub(super) async fn settle(&self, branch: &str) -> Result<(), GitError> {
        let _turn = self.turn(branch).await;
        self.settle_in_turn(branch).await
    }

    pub(super) async fn settle_in_turn(&self, branch: &str) -> Result<(), GitError> {
        let Some(mut journal) = self.read_journal(branch).await? else {
            return Ok(());
        };
        if journal.step == Step::MovingBranch {
            self.break_ref_locks(&journal).await?;
            self.note(&mut journal, Step::BranchReleased).await?;
        }
        if let Some(git_dir) = &journal.checkout {
            let git_dir = self.common_dir().await?.join(git_dir);
            if let Some(checkout) = self
                .checkouts()
                .await?
                .into_iter()
                .find(|checkout| checkout.git_dir == git_dir)
            {
                self.settle_checkout(&checkout, &journal).await?;
                journal.files = Some(checkout.path);
            }
        }
        self.close_journal(journal).await
    }

    /// None of these locks was there when our git started. One that stays, and names no other commit, is its.
    async fn break_ref_locks(&self, journal: &Journal) -> Result<(), GitError> {
        for lock in self.ref_locks(journal).await? {
            if self
                .wait_for(&lock, || async { Ok(!self.exists(&lock).await?) })
                .await
                .is_err()
            {
                let content = text(&self.host.read(&lock).await?.unwrap_or_default());
                if !journal.commit.as_str().starts_with(&content) {
                    return Ok(());
                }
                self.host.remove(&lock).await?;
            }
        }
        Ok(())
    }

    async fn settle_checkout(
        &self,
        checkout: &Checkout,
        journal: &Journal,
    ) -> Result<(), GitError> {
        let lock = checkout.git_dir.join("index.lock");
        // If we do not hold it, the user has removed it, and may have worked on since.
        let mut locked = self.host.read(&lock).await? == Some(journal.signature());
        if journal.step >= Step::WritingFiles && self.exists(&checkout.path).await? {
            let git = self.git_in(checkout);
            let head = git.clone().resolve(["HEAD"]).await?[0]
                .take()
                .unwrap_or_default();
            if head == journal.commit.as_str()
                || (locked && git.is_ancestor(journal.commit.as_str(), &head).await?)
            {
                if !locked {
                    self.lock_index(checkout, journal).await?;
                    locked = true;
                    let merge = self
                        .on_copied_index(checkout, journal)
                        .await?
                        .words("read-tree -m -i");
                    if let Err(error) = merge
                        .args([journal.onto.as_str(), journal.commit.as_str()])
                        .run()
                        .await
                    {
                        if self.is_out_of_room(&[]).await {
                            self.host.remove(&lock).await?;
                            return Err(error);
                        }
                        // They have staged something else for the same files, and that stays.
                        self.host.remove(&journal.index()).await?;
                    }
                }
                if self.exists(&journal.index()).await? {
                    self.flush(&[]).await?;
                    self.host
                        .rename(&journal.index(), &checkout.git_dir.join("index"))
                        .await?;
                }
            } else if locked || head == journal.onto.as_str() {
                self.undo_files(checkout, journal).await?;
            }
        }
        if locked {
            self.host.remove(&lock).await?;
        }
        Ok(())
    }

    /// Takes back what git wrote, wholly or in part, and returns the old files. Any other content is the user's.
    async fn undo_files(&self, checkout: &Checkout, journal: &Journal) -> Result<(), GitError> {
        let mut changes = self.raw_changes(&journal.onto, &journal.tree).await?;
        // What lies beyond a symlink that git has yet to replace is some other file.
        let folders: BTreeSet<_> = changes
            .iter()
            .flat_map(|change| folders_of(&change.path))
            .map(Path::to_owned)
            .collect();
        let found = self.host.stat_all(&under(&checkout.path, &folders)).await?;
        let symlinks = folders
            .iter()
            .zip(found)
            .filter(|(_, info)| info.is_some_and(|info| info.kind == FileKind::Symlink));
        for (symlink, _) in symlinks {
            changes.retain(|change| change.path == *symlink || !change.path.starts_with(symlink));
        }

        let written = changes
            .iter()
            .filter(|change| change.kind != ChangeKind::Deleted && change.new_mode != GITLINK);
        let written: Vec<&RawChange> = written.collect();
        let git = self
            .git_in(checkout)
            .index(&journal.folder.join(scratch_name()))
            .config("core.splitIndex=false");
        let entries: Vec<_> = written
            .iter()
            .map(|file| {
                joined(
                    format!("{} {}\t", file.new_mode, file.new_object),
                    &file.path,
                )
            })
            .collect();
        git.clone()
            .words("update-index --add -z --index-info")
            .records(entries)
            .run()
            .await?;
        let differing: HashSet<_> = git
            .words("ls-files -z --modified")
            .listed()
            .await?
            .into_iter()
            .collect();

        let paths: Vec<_> = written
            .iter()
            .map(|file| checkout.path.join(&file.path))
            .collect();
        let found = self.host.stat_all(&paths).await?;
        let mut ours = Vec::new();
        for ((file, path), info) in written.into_iter().zip(paths).zip(found) {
            let suspect =
                info.is_some_and(|info| info.kind == FileKind::File && info.bytes % BLOCK == 0);
            if !differing.contains(&file.path)
                || (suspect && self.is_half_written(checkout, file).await?)
            {
                ours.push(path);
            }
        }
        self.host.remove_all(&ours).await?;

        let added = changes
            .iter()
            .filter(|change| change.kind == ChangeKind::Added);
        let folders: BTreeSet<&Path> = added
            .flat_map(|change| folders_of(&change.path).chain([&*change.path]))
            .collect();
        self.host
            .remove_empty_folders(&under(&checkout.path, folders.iter().rev()))
            .await?;
        let backup = journal.backup();
        Ok(self
            .host
            .copy(&backup, &checkout.path, &self.host.list(&backup).await?)
            .await?)
    }

    async fn is_half_written(
        &self,
        checkout: &Checkout,
        file: &RawChange,
    ) -> Result<bool, GitError> {
        let start = self
            .host
            .read_all(&[checkout.path.join(&file.path)], COMPARED as u64)
            .await?
            .pop()
            .flatten();
        let Some(start) = start.filter(|start| !start.is_empty()) else {
            return Ok(true);
        };
        let whole = self
            .git_in(checkout)
            .words("cat-file --filters")
            .arg(joined("--path=", &file.path));
        Ok(whole
            .arg(&file.new_object)
            .window(0, COMPARED)
            .await
            .is_ok_and(|(whole, _)| whole.starts_with(&start)))
    }
}
