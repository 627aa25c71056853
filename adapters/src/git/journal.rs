//! The record of a publication in progress, and how one is brought to an end: finished if the branch has moved to
//! its commit, and otherwise undone.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use flightdeck_domain::{CommitId, TreeId};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::sync::OwnedMutexGuard;

use super::command::{Git, folders_of, joined, text, under};
use super::diff::RawChange;
use super::layout::{Checkout, scratch_name};
use super::objects::GITLINK;
use super::{BuiltLanding, ChangeKind, GitError, Repo};
use crate::host::FileKind;

const RECORD: &str = "journal.json";
/// A write that is cut short ends at a multiple of this.
const PAGE: u64 = 4096;
/// How much of a file is compared to tell that git had begun to write it.
const COMPARED: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
pub(super) struct Journal {
    #[serde(skip)]
    folder: PathBuf,
    /// Unique to one try, so that a git left over from another never writes the index of this one.
    name: String,
    branch: String,
    pub onto: CommitId,
    pub commit: CommitId,
    tree: TreeId,
    /// The git folder of the branch's checkout, relative to the shared one, so that it holds when the project moves.
    checkout: Option<PathBuf>,
    step: Step,
}

/// The last thing that was begun.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Step {
    Preparing,
    WritingFiles,
    /// git may hold the branch's locks.
    MovingBranch,
    BranchReleased,
}

impl Journal {
    /// What our `index.lock` holds. git's own holds an index, or nothing.
    pub fn signature(&self) -> Vec<u8> {
        format!("Flightdeck is landing {} ({})\n", self.commit, self.name).into_bytes()
    }

    pub fn backup(&self) -> PathBuf {
        self.folder.join("backup")
    }

    fn index(&self) -> PathBuf {
        self.folder.join(&self.name).join("index")
    }
}

impl Repo {
    /// Keeps other tasks from taking a publication in progress for an interrupted one.
    pub(super) async fn turn(&self, branch: &str) -> OwnedMutexGuard<()> {
        type Turns = BTreeMap<(PathBuf, String), Weak<tokio::sync::Mutex<()>>>;
        static TURNS: Mutex<Turns> = Mutex::new(BTreeMap::new());
        let turn = {
            let mut turns = TURNS.lock().unwrap_or_else(PoisonError::into_inner);
            turns.retain(|_, turn| turn.strong_count() > 0);
            let known = turns.entry((self.root.clone(), branch.to_owned())).or_default();
            let turn = known.upgrade().unwrap_or_default();
            *known = Arc::downgrade(&turn);
            turn
        };
        turn.lock_owned().await
    }

    async fn journal_folder(&self, branch: &str) -> Result<PathBuf, GitError> {
        Ok(self.common_dir().await?.join(format!("flightdeck-landing-{}", hex::encode(&Sha256::digest(branch)[..8]))))
    }

    pub(super) async fn open_journal(
        &self,
        branch: &str,
        built: &BuiltLanding,
        checkout: Option<&Checkout>,
    ) -> Result<Journal, GitError> {
        let (folder, common) = (self.journal_folder(branch).await?, self.common_dir().await?);
        self.host.remove(&folder).await?;
        let checkout =
            checkout.map(|checkout| checkout.git_dir.strip_prefix(&common).unwrap_or(&checkout.git_dir).into());
        let BuiltLanding { onto, commit, tree } = built.clone();
        let (name, step) = (scratch_name(), Step::Preparing);
        let mut journal = Journal { folder, name, branch: branch.into(), onto, commit, tree, checkout, step };
        self.note(&mut journal, step).await?;
        Ok(journal)
    }

    pub(super) async fn note(&self, journal: &mut Journal, step: Step) -> Result<(), GitError> {
        journal.step = step;
        let record = serde_json::to_vec(journal)
            .map_err(|error| GitError::Failed { command: "update-ref".into(), said: error.to_string() })?;
        Ok(self.host.write(&journal.folder.join(RECORD), &record).await?)
    }

    /// git on a fresh copy of the checkout's index, which takes the index's place if the landing goes through.
    pub(super) async fn on_copied_index(&self, checkout: &Checkout, journal: &Journal) -> Result<Git<'_>, GitError> {
        let folder = journal.folder.join(&journal.name);
        self.host.remove(&folder).await?;
        self.host.copy(&checkout.git_dir, &folder, &["index".into()]).await?;
        let git = self.git_in(checkout).index(&journal.index());
        git.clone().words("update-index -q --ignore-submodules --refresh").answer().await?;
        Ok(git)
    }

    /// The locks that git takes to move the branch. The first is the branch's own.
    pub(super) async fn ref_locks(&self, journal: &Journal) -> Result<Vec<PathBuf>, GitError> {
        let common = self.common_dir().await?;
        let git_dir = common.join(journal.checkout.as_deref().unwrap_or(Path::new("")));
        let mut locks = under(&common, [&format!("refs/heads/{}.lock", journal.branch), "reftable/tables.list.lock"]);
        locks.extend(under(&git_dir, ["HEAD.lock", "reftable/tables.list.lock"]));
        Ok(locks)
    }

    /// Ends any publication on `branch` that was interrupted.
    pub(super) async fn settle(&self, branch: &str) -> Result<(), GitError> {
        let _turn = self.turn(branch).await;
        self.settle_in_turn(branch).await
    }

    pub(super) async fn settle_in_turn(&self, branch: &str) -> Result<(), GitError> {
        let folder = self.journal_folder(branch).await?;
        let record = self.host.read(&folder.join(RECORD)).await?;
        let Some(journal) = record.and_then(|record| serde_json::from_slice(&record).ok()) else { return Ok(()) };
        let mut journal = Journal { folder, ..journal };
        if journal.step == Step::MovingBranch {
            self.break_ref_locks(&journal).await?;
            self.note(&mut journal, Step::BranchReleased).await?;
        }
        if let Some(git_dir) = &journal.checkout {
            let git_dir = self.common_dir().await?.join(git_dir);
            if let Some(checkout) = self.checkouts().await?.into_iter().find(|checkout| checkout.git_dir == git_dir) {
                self.settle_checkout(&checkout, &journal).await?;
            }
        }
        Ok(self.host.remove_all(&[journal.folder.join(RECORD), journal.folder]).await?)
    }

    /// None of these locks was there when our git started. One that stays, and names no other commit, is its.
    async fn break_ref_locks(&self, journal: &Journal) -> Result<(), GitError> {
        for lock in self.ref_locks(journal).await? {
            if self.wait_for(&lock, || async { Ok(!self.exists(&lock).await?) }).await.is_err() {
                let content = text(&self.host.read(&lock).await?.unwrap_or_default());
                if !journal.commit.as_str().starts_with(&content) {
                    return Ok(());
                }
                self.host.remove(&lock).await?;
            }
        }
        Ok(())
    }

    async fn settle_checkout(&self, checkout: &Checkout, journal: &Journal) -> Result<(), GitError> {
        let lock = checkout.git_dir.join("index.lock");
        // If we do not hold it, the user has removed it, and may have worked on since.
        let mut locked = self.host.read(&lock).await? == Some(journal.signature());
        if journal.step >= Step::WritingFiles && self.exists(&checkout.path).await? {
            let git = self.git_in(checkout);
            let head = git.clone().resolve(["HEAD"]).await?[0].take().unwrap_or_default();
            if head == journal.commit.as_str() || (locked && git.is_ancestor(journal.commit.as_str(), &head).await?) {
                if !locked {
                    self.lock_index(checkout, journal).await?;
                    locked = true;
                    let merge = self.on_copied_index(checkout, journal).await?.words("read-tree -m -i");
                    if merge.args([journal.onto.as_str(), journal.commit.as_str()]).run().await.is_err() {
                        // They have staged something else for the same files, and that stays.
                        self.host.remove(&journal.index()).await?;
                    }
                }
                if self.exists(&journal.index()).await? {
                    self.host.rename(&journal.index(), &checkout.git_dir.join("index")).await?;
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
        let changes = self.raw_changes(&journal.onto, &journal.tree).await?;
        let written = changes.iter().filter(|change| change.kind != ChangeKind::Deleted && change.new_mode != GITLINK);
        let written: Vec<&RawChange> = written.collect();
        let git = self.git_in(checkout).index(&journal.folder.join(scratch_name())).config("core.splitIndex=false");
        let entries: Vec<_> =
            written.iter().map(|file| joined(format!("{} {}\t", file.new_mode, file.new_object), &file.path)).collect();
        git.clone().words("update-index --add -z --index-info").records(entries).run().await?;
        let differing: HashSet<_> = git.words("ls-files -z --modified").listed().await?.into_iter().collect();

        let paths: Vec<_> = written.iter().map(|file| checkout.path.join(&file.path)).collect();
        let found = self.host.stat_all(&paths).await?;
        let mut ours = Vec::new();
        for ((file, path), info) in written.into_iter().zip(paths).zip(found) {
            let suspect = info.is_some_and(|info| info.kind == FileKind::File && info.bytes % PAGE == 0);
            if !differing.contains(&file.path) || (suspect && self.is_half_written(checkout, file).await?) {
                ours.push(path);
            }
        }
        self.host.remove_all(&ours).await?;

        let added = changes.iter().filter(|change| change.kind == ChangeKind::Added);
        let folders: BTreeSet<&Path> =
            added.flat_map(|change| folders_of(&change.path).chain([&*change.path])).collect();
        self.host.remove_empty_folders(&under(&checkout.path, folders.iter().rev())).await?;
        let backup = journal.backup();
        Ok(self.host.copy(&backup, &checkout.path, &self.host.list(&backup).await?).await?)
    }

    async fn is_half_written(&self, checkout: &Checkout, file: &RawChange) -> Result<bool, GitError> {
        let start = self.host.read_all(&[checkout.path.join(&file.path)], COMPARED as u64).await?.pop().flatten();
        let Some(start) = start.filter(|start| !start.is_empty()) else { return Ok(true) };
        let whole = self.git_in(checkout).words("cat-file --filters").arg(joined("--path=", &file.path));
        Ok(whole.arg(&file.new_object).window(0, COMPARED).await.is_ok_and(|(whole, _)| whole.starts_with(&start)))
    }
}
