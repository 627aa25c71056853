//! Moves the base branch, and its checkout, to a built landing.
//!
//! `git merge --ff-only` cannot be recovered: when it is killed, nothing tells its lock and its half-written files
//! from the user's. So we do its steps ourselves, under an `index.lock` that names us and a journal that lets
//! [`Repo::settle`] finish or undo them. The branch's ref is the point of no return.

use std::path::{Path, PathBuf};
use std::time::Duration;

use flightdeck_domain::boxed;
use tokio::time::{Instant, sleep};

use super::command::under;
use super::diff::RawChange;
use super::journal::{Journal, Step};
use super::layout::Checkout;
use super::objects::GITLINK;
use super::{BuiltLanding, ChangeKind, GitError, Repo};
use crate::host::FileKind;

/// How often to start over when git is killed.
const TRIES: u32 = 3;
/// How long to wait for someone else's lock. Editors take one for a moment whenever they refresh.
const PATIENCE: Duration = Duration::from_secs(2);
const POST_MERGE_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// How a try at moving the base branch ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Published {
    Landed,
    /// The branch is no longer at the commit's parent. Nothing was changed.
    BaseMoved,
}

impl Repo {
    /// Fast-forwards the branch where it is checked out, or else swaps its ref. However it ends, the commit has
    /// landed once or not at all.
    #[boxed]
    pub async fn publish_landing(
        &self,
        base_branch: &str,
        built: &BuiltLanding,
    ) -> Result<Published, GitError> {
        let _turn = self.turn(base_branch).await;
        let mut tries = 0;
        let mut tried = Ok(());
        loop {
            self.settle_in_turn(base_branch).await?;
            let tip = self.require_branch(base_branch).await?;
            if tip != built.onto {
                if !self
                    .git()
                    .is_ancestor(built.commit.as_str(), tip.as_str())
                    .await?
                {
                    return Ok(Published::BaseMoved);
                }
                return Ok(Published::Landed);
            }
            match tried {
                Err(error) if tries >= TRIES || !matches!(error, GitError::Killed { .. }) => {
                    return Err(error);
                }
                Ok(()) if tries > 0 => return Ok(Published::BaseMoved),
                _ => tries += 1,
            }
            let checkout = self.checkout_of(base_branch).await?;
            tried = self.advance(base_branch, built, checkout.as_ref()).await;
        }
    }

    /// As after any fast-forward, this hook runs where the branch is checked out, and cannot change the outcome.
    pub async fn run_post_merge(&self, base_branch: &str, built: &BuiltLanding) {
        if let Ok(Some(checkout)) = self.checkout_of(base_branch).await
            && !self.changes_hooks(&checkout, built).await
        {
            let hook = self
                .git_at(&checkout.path)
                .with_hooks()
                .timeout(POST_MERGE_TIMEOUT);
            _ = hook
                .words("hook run --ignore-missing post-merge -- 0")
                .output()
                .await;
        }
    }

    /// Whether the hooks in the checkout are now the agent's version, which must not run with the right to write there.
    async fn changes_hooks(&self, checkout: &Checkout, built: &BuiltLanding) -> bool {
        match tokio::try_join!(
            self.hooks_of(&checkout.path),
            self.raw_changes(&built.onto, &built.tree)
        ) {
            Ok((hooks, changes)) => hooks.is_some_and(|hooks| hooks.are_changed_by(&changes)),
            Err(_) => true,
        }
    }

    /// Leaves the journal for [`Repo::settle`] to close, so that success, failure and a crash share one path.
    async fn advance(
        &self,
        branch: &str,
        built: &BuiltLanding,
        checkout: Option<&Checkout>,
    ) -> Result<(), GitError> {
        let changes = self.raw_changes(&built.onto, &built.tree).await?;
        let mut journal = self.open_journal(branch, built, checkout).await?;
        if let Some(checkout) = checkout {
            self.lock_index(checkout, &journal).await?;
            // The user may have committed or switched branches before we had the lock.
            let git = self.git_in(checkout);
            if git.clone().head_branch().await? != Some(format!("refs/heads/{branch}"))
                || git.resolve(["HEAD"]).await? != [Some(built.onto.to_string())]
            {
                return Ok(());
            }
        }
        self.check_base(branch, checkout, &changes).await?;
        if let Some(checkout) = checkout {
            self.write_files(checkout, &changes, &mut journal).await?;
        }

        for lock in self.ref_locks(&journal).await? {
            self.wait_for(&lock, || async { Ok(!self.exists(&lock).await?) })
                .await?;
        }
        self.note(&mut journal, Step::MovingBranch).await?;
        let git = checkout.map_or_else(|| self.git(), |checkout| self.git_at(&checkout.path));
        let swap = git.with_hooks().args([
            "update-ref",
            "-m",
            "flightdeck: land",
            &format!("refs/heads/{branch}"),
        ]);
        let moved = swap
            .args([built.commit.as_str(), built.onto.as_str()])
            .run()
            .await;
        if matches!(moved, Ok(()) | Err(GitError::Failed { .. })) {
            self.note(&mut journal, Step::BranchReleased).await?;
        }
        moved
    }

    async fn write_files(
        &self,
        checkout: &Checkout,
        changes: &[RawChange],
        journal: &mut Journal,
    ) -> Result<(), GitError> {
        let old = changes
            .iter()
            .filter(|change| change.kind != ChangeKind::Added && change.new_mode != GITLINK);
        let old: Vec<&PathBuf> = old.map(|change| &change.path).collect();
        let found = self.host.stat_all(&under(&checkout.path, &old)).await?;
        let files = old
            .into_iter()
            .zip(found)
            .filter(|(_, info)| info.is_some_and(|i| i.kind != FileKind::Folder));
        let files: Vec<_> = files.map(|(path, _)| path.clone()).collect();
        // Undoing from copies needs no filter, and a filter may be what kills git.
        self.host
            .copy(&checkout.path, &journal.backup(), &files)
            .await?;

        let git = self.on_copied_index(checkout, journal).await?;
        let merge = git
            .words("read-tree -m -u")
            .args([journal.onto.as_str(), journal.commit.as_str()]);
        merge.clone().arg("--dry-run").run().await?;
        self.note(journal, Step::WritingFiles).await?;
        merge.run().await
    }

    pub(super) async fn lock_index(
        &self,
        checkout: &Checkout,
        journal: &Journal,
    ) -> Result<(), GitError> {
        let lock = checkout.git_dir.join("index.lock");
        self.wait_for(&lock, || async {
            Ok(self.host.write_new(&lock, &journal.signature()).await?)
        })
        .await
    }

    /// Waits a little for `lock` to be `free`.
    pub(super) async fn wait_for<F>(
        &self,
        lock: &Path,
        free: impl Fn() -> F,
    ) -> Result<(), GitError>
    where
        F: Future<Output = Result<bool, GitError>>,
    {
        let deadline = Instant::now() + PATIENCE;
        while !free().await? {
            if Instant::now() > deadline {
                return Err(GitError::Locked(lock.to_owned()));
            }
            sleep(Duration::from_millis(20)).await;
        }
        Ok(())
    }
}
