//! Makes worktrees, and adopts or remakes those that an earlier try left.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use flightdeck_domain::{CommitId, Snapshot, boxed};

use super::command::{joined, last_words};
use super::inheritance::CopyKind;
use super::layout::{Checkout, READY, checkout_at};
use super::nested::Manifest;
use super::workdir::{Head, state_of};
use super::{GitError, Repo};
use crate::host::FileKind;

/// A worktree to make.
#[derive(Clone, Debug)]
pub struct NewWorktree {
    /// In a folder that holds nothing but worktrees.
    pub path: PathBuf,
    pub branch: String,
    pub base_branch: String,
    pub base: CommitId,
    /// Go on from here, not from `base`.
    pub from: Option<Snapshot>,
    /// Whether the user's `post-checkout` hook runs.
    pub hooks: bool,
}

impl NewWorktree {
    fn start(&self) -> &CommitId {
        self.from
            .as_ref()
            .map_or(&self.base, |snapshot| &snapshot.head)
    }
}

impl Repo {
    /// Makes the worktree, with its submodules filled. One that was finished before is adopted as it is. Gives what a
    /// `post-checkout` hook that failed has said.
    #[boxed]
    pub async fn add_worktree(&self, new: &NewWorktree) -> Result<Option<String>, GitError> {
        let path = self.real_path(&new.path).await?;
        self.hide_parent(&path).await?;
        if !self.host.list(&path).await?.is_empty() {
            if let Some(git_dir) = self.finished_git_dir(&path).await? {
                return self
                    .relink(&Checkout { path, git_dir })
                    .await
                    .map(|()| None);
            }
            if !self.is_half_made(&path).await? {
                return Err(GitError::FolderTaken(new.path.clone()));
            }
        }
        self.rescue_commits(&path).await?;
        self.remove_worktree(&path).await?;
        let made = self.make_worktree(new, &path).await;
        if made.is_err() {
            self.remove_worktree(&path).await?;
        }
        made
    }

    /// A folder that was deleted by hand leaves its git folder, with what was committed since the last snapshot.
    pub(super) async fn rescue_commits(&self, path: &Path) -> Result<(), GitError> {
        if !self.exists(&state_of(path).join(READY)).await? {
            return Ok(());
        }
        self.host.create_folder(path).await?;
        let rescue = async {
            let (repo, _) = self.open(path).await?;
            let [Some(head)] = repo.git().resolve(["HEAD"]).await? else {
                return Ok(());
            };
            if self.git().resolve([&head]).await? == [None] {
                repo.ship(self, "replaced", &head).await?;
            }
            Ok::<_, GitError>(())
        };
        if let Err(error) = rescue.await {
            tracing::warn!(%error, "the commits of a deleted worktree are not kept");
        }
        Ok(())
    }

    async fn make_worktree(
        &self,
        new: &NewWorktree,
        path: &Path,
    ) -> Result<Option<String>, GitError> {
        let worktree = Checkout {
            path: path.into(),
            git_dir: state_of(path).join("git"),
        };
        let head = Head {
            branch: &new.branch,
            commit: new.start().as_str(),
            base_branch: &new.base_branch,
        };
        let (repo, inheritance) = self
            .start_workdir(&worktree, &head, CopyKind::Worktree)
            .await?;
        self.link(&worktree).await?;
        repo.check_out(head.commit).await?;
        let mut manifest = Manifest::default();
        if let Some(snapshot) = &new.from {
            manifest = self.manifest(snapshot).await?;
            repo.go_on_from(&worktree, snapshot, &manifest).await?;
        } else {
            repo.fill(&worktree, new.base.as_str(), &manifest).await?;
        }
        let mut complaint = None;
        let hooks = inheritance.setting("core.hookspath");
        if new.hooks && inheritance.may_have_hook("post-checkout") {
            // As for `git worktree add`, a relative folder of hooks is that of the checkout, which has it whole.
            let hooks = hooks
                .filter(|folder| !folder.starts_with('~'))
                .map(|folder| self.source.join(folder));
            let git = repo.git_at(path).with_hooks();
            let git = hooks.into_iter().fold(git, |git, folder| {
                git.config(joined("core.hooksPath=", folder))
            });
            let hook = git.words("hook run --ignore-missing post-checkout --");
            let ran = hook
                .args([&"0".repeat(head.commit.len()), head.commit, "1"])
                .output()
                .await?;
            complaint = (ran.code != Some(0)).then(|| last_words(&ran.stderr));
        }
        repo.begin_preparing_new(&worktree, new, &manifest).await?;
        self.mark_ready(path).await.map(|()| complaint)
    }

    /// Whether the folder is a checkout of ours that was cut short, and so holds nobody's work.
    #[boxed]
    pub async fn is_half_made(&self, path: &Path) -> Result<bool, GitError> {
        let path = self.real_path(path).await?;
        let is_ours =
            self.exists(&state_of(&path)).await? || self.registration(&path).await?.is_some();
        Ok(is_ours
            && self.finished_git_dir(&path).await?.is_none()
            && !self.exists(&state_of(&path).join(READY)).await?)
    }

    /// Whether another repository has taken the place of the worktree's `.git` file. Adopting the worktree removes
    /// that repository, so take a snapshot first.
    #[boxed]
    pub async fn is_replaced(&self, path: &Path) -> Result<bool, GitError> {
        Ok(self
            .host
            .stat(&path.join(".git"))
            .await?
            .is_some_and(|info| info.kind == FileKind::Folder))
    }

    pub(super) async fn just_added(&self, path: &Path) -> Result<Checkout, GitError> {
        checkout_at(&*self.host, path)
            .await?
            .ok_or_else(|| GitError::WorktreeLost(path.to_owned()))
    }

    /// Points the worktree at `path`, if there is one, at this repository in its new place.
    #[boxed]
    pub async fn lend_again(&self, path: &Path) -> Result<(), GitError> {
        let path = self.real_path(path).await?;
        let Some(git_dir) = self.finished_git_dir(&path).await? else {
            return Ok(());
        };
        self.lend_objects(&Checkout { path, git_dir }).await
    }

    /// Mends the links from a worktree to its git folder, and from that to the user's objects.
    async fn relink(&self, worktree: &Checkout) -> Result<(), GitError> {
        if self.is_replaced(&worktree.path).await? {
            self.host.remove(&worktree.path.join(".git")).await?;
        }
        self.link(worktree).await?;
        self.lend_objects(worktree).await
    }

    pub(super) async fn link(&self, worktree: &Checkout) -> Result<(), GitError> {
        let link = [b"gitdir: ", worktree.git_dir.as_os_str().as_bytes(), b"\n"].concat();
        Ok(self.host.write(&worktree.path.join(".git"), &link).await?)
    }
}
