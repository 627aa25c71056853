//! The record of a publication in progress. It lies in the repository, so any server can bring it to an end.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use flightdeck_domain::{CommitId, TreeId};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::sync::OwnedMutexGuard;

use super::command::{Git, under};
use super::layout::{Checkout, scratch_name};
use super::{BuiltLanding, GitError, Repo};

const RECORD: &str = "journal.json";

#[derive(Serialize, Deserialize)]
pub(super) struct Journal {
    #[serde(skip)]
    pub folder: PathBuf,
    /// The checkout's folder, once that is known.
    #[serde(skip)]
    pub files: Option<PathBuf>,
    /// Unique to one try, so that a git left over from another never writes the index of this one.
    name: String,
    branch: String,
    pub onto: CommitId,
    pub commit: CommitId,
    pub tree: TreeId,
    /// The git folder of the branch's checkout, relative to the shared one, so that it holds when the project moves.
    pub checkout: Option<PathBuf>,
    pub step: Step,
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

    pub fn index(&self) -> PathBuf {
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
            let known = turns
                .entry((self.root.clone(), branch.to_owned()))
                .or_default();
            let turn = known.upgrade().unwrap_or_default();
            *known = Arc::downgrade(&turn);
            turn
        };
        turn.lock_owned().await
    }

    async fn journal_folder(&self, branch: &str) -> Result<PathBuf, GitError> {
        Ok(self.common_dir().await?.join(format!(
            "flightdeck-landing-{}",
            hex::encode(&Sha256::digest(branch)[..8])
        )))
    }

    pub(super) async fn open_journal(
        &self,
        branch: &str,
        built: &BuiltLanding,
        checkout: Option<&Checkout>,
    ) -> Result<Journal, GitError> {
        let folder = self.journal_folder(branch).await?;
        let common = self.common_dir().await?;
        self.host.remove(&folder).await?;
        let files = checkout.map(|checkout| checkout.path.clone());
        let checkout = checkout.map(|checkout| {
            checkout
                .git_dir
                .strip_prefix(&common)
                .unwrap_or(&checkout.git_dir)
                .into()
        });
        let BuiltLanding { onto, commit, tree } = built.clone();
        let name = scratch_name();
        let step = Step::Preparing;
        let mut journal = Journal {
            folder,
            files,
            name,
            branch: branch.into(),
            onto,
            commit,
            tree,
            checkout,
            step,
        };
        self.note(&mut journal, step).await?;
        Ok(journal)
    }

    pub(super) async fn note(&self, journal: &mut Journal, step: Step) -> Result<(), GitError> {
        journal.step = step;
        let record = serde_json::to_vec(journal).map_err(|error| GitError::Failed {
            command: "update-ref".into(),
            said: error.to_string(),
        })?;
        // All that the step relies on is on the disk before the record says that it has begun.
        let draft = journal.folder.join("draft.json");
        self.host.write(&draft, &record).await?;
        self.flush_journal(journal).await?;
        self.host
            .rename(&draft, &journal.folder.join(RECORD))
            .await?;
        if step == Step::WritingFiles {
            self.flush(&[]).await
        } else {
            Ok(())
        }
    }

    async fn flush_journal(&self, journal: &Journal) -> Result<(), GitError> {
        self.flush(journal.files.as_deref().as_slice()).await
    }

    /// Whether a publication on `branch` has begun, and has been neither finished nor undone.
    pub async fn is_unsettled(&self, branch: &str) -> bool {
        self.read_journal(branch)
            .await
            .is_ok_and(|journal| journal.is_some())
    }

    /// git on a fresh copy of the checkout's index, which takes the index's place if the landing goes through.
    pub(super) async fn on_copied_index(
        &self,
        checkout: &Checkout,
        journal: &Journal,
    ) -> Result<Git<'_>, GitError> {
        let folder = journal.folder.join(&journal.name);
        self.host.remove(&folder).await?;
        self.host
            .copy(&checkout.git_dir, &folder, &["index".into()])
            .await?;
        let git = self.git_in(checkout).index(&journal.index());
        git.clone()
            .words("update-index -q --ignore-submodules --refresh")
            .answer()
            .await?;
        Ok(git)
    }

    /// The locks that git takes to move the branch. The first is the branch's own.
    pub(super) async fn ref_locks(&self, journal: &Journal) -> Result<Vec<PathBuf>, GitError> {
        let common = self.common_dir().await?;
        let git_dir = common.join(journal.checkout.as_deref().unwrap_or(Path::new("")));
        let mut locks = under(
            &common,
            [
                &format!("refs/heads/{}.lock", journal.branch),
                "reftable/tables.list.lock",
            ],
        );
        locks.extend(under(&git_dir, ["HEAD.lock", "reftable/tables.list.lock"]));
        Ok(locks)
    }

    pub(super) async fn read_journal(&self, branch: &str) -> Result<Option<Journal>, GitError> {
        let folder = self.journal_folder(branch).await?;
        let record = self.host.read(&folder.join(RECORD)).await?;
        let journal = record.and_then(|record| serde_json::from_slice(&record).ok());
        Ok(journal.map(|journal| Journal { folder, ..journal }))
    }

    pub(super) async fn close_journal(&self, journal: Journal) -> Result<(), GitError> {
        self.flush_journal(&journal).await?;
        Ok(self
            .host
            .remove_all(&[journal.folder.join(RECORD), journal.folder])
            .await?)
    }
}
