//! Makes worktrees, and adopts or remakes those that an earlier try left.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use flightdeck_domain::{CommitId, Snapshot};

use super::layout::{Checkout, READY, checkout_at};
use super::nested::Manifest;
use super::{GitError, Repo};
use crate::host::FileKind;

#[derive(Clone, Debug)]
pub struct NewWorktree {
    /// Inside the repository or outside it, in a folder that holds nothing but worktrees.
    pub path: PathBuf,
    pub branch: String,
    pub base: CommitId,
    /// Go on from here, not from `base`.
    pub from: Option<Snapshot>,
    /// Whether the user's `post-checkout` hook runs.
    pub hooks: bool,
}

impl NewWorktree {
    fn start(&self) -> &CommitId {
        self.from.as_ref().map_or(&self.base, |snapshot| &snapshot.head)
    }
}

impl Repo {
    /// Makes the worktree, with its submodules filled. One that was finished before is adopted as it is.
    pub async fn add_worktree(&self, new: &NewWorktree) -> Result<(), GitError> {
        self.hide_parent(&new.path).await?;
        if self.host.list(&new.path).await?.is_empty() {
            // Nearly always nothing is left from an earlier try, and git itself says so if something is.
            if self.check_out(new, "-b").await.is_ok() {
                return Ok(());
            }
        } else {
            let found = self.registration(&new.path).await?.ok_or_else(|| GitError::FolderTaken(new.path.clone()))?;
            if self.exists(&found.git_dir.join(READY)).await? {
                return self.relink(&found).await;
            }
        }
        let remade = self.remake(new).await;
        if remade.is_err() {
            self.remove_folder(&new.path).await?;
            // A branch that holds work of its own is not at the start, so this leaves it alone.
            let name = format!("refs/heads/{}", new.branch);
            self.git().words("update-ref -d").args([&name, new.start().as_str()]).output().await?;
        }
        remade
    }

    async fn remake(&self, new: &NewWorktree) -> Result<(), GitError> {
        self.remove_folder(&new.path).await?;
        if let Some(tip) = self.branch_tip(&new.branch).await?.filter(|tip| tip != new.start()) {
            self.keep("replaced", tip.as_str()).await?;
        }
        // The branch has no worktree now, so a lock on it is from a git of ours that was killed.
        self.host.remove(&self.common_dir().await?.join(format!("refs/heads/{}.lock", new.branch))).await?;
        self.check_out(new, "-B").await
    }

    async fn check_out(&self, new: &NewWorktree, branching: &'static str) -> Result<(), GitError> {
        let git = if new.hooks { self.git().with_hooks() } else { self.git() };
        let add = git.words("worktree add --quiet --no-track").args([branching, &new.branch, "--"]);
        add.arg(&new.path).arg(new.start().as_str()).run().await?;
        let worktree = self.just_added(&new.path).await?;
        let mut manifest = Manifest::default();
        if let Some(snapshot) = &new.from {
            manifest = self.manifest(snapshot).await?;
            self.go_on_from(&worktree, snapshot, &manifest).await?;
        } else {
            self.fill(&worktree, new.base.as_str(), &manifest).await?;
        }
        self.begin_preparing_new(&worktree, new, &manifest).await?;
        self.mark_ready(&worktree).await
    }

    /// Whether the folder is a checkout of ours that was cut short, and so holds nobody's work.
    pub async fn is_half_made(&self, path: &Path) -> Result<bool, GitError> {
        let Some(found) = self.registration(path).await? else { return Ok(false) };
        Ok(!self.exists(&found.git_dir.join(READY)).await?)
    }

    /// Whether another repository has taken the place of the worktree's `.git` file. Adopting the worktree removes
    /// that repository, so take a snapshot first.
    pub async fn is_replaced(&self, path: &Path) -> Result<bool, GitError> {
        Ok(self.host.stat(&path.join(".git")).await?.is_some_and(|info| info.kind == FileKind::Folder))
    }

    pub(super) async fn just_added(&self, path: &Path) -> Result<Checkout, GitError> {
        checkout_at(&*self.host, path).await?.ok_or_else(|| GitError::WorktreeLost(path.to_owned()))
    }

    pub(super) async fn mark_ready(&self, worktree: &Checkout) -> Result<(), GitError> {
        Ok(self.host.write(&worktree.git_dir.join(READY), b"").await?)
    }

    /// Makes the folder of worktrees ignore itself, so the user's `git status` and `.gitignore` stay as they are.
    pub(super) async fn hide_parent(&self, path: &Path) -> Result<(), GitError> {
        let parent = self.real_path(path.parent().unwrap_or(path)).await?;
        if parent == self.root {
            return Err(GitError::NotOurs(parent));
        }
        if !self.root.starts_with(&parent) {
            self.host.write_new(&parent.join(".gitignore"), b"*\n").await?;
        }
        Ok(())
    }

    /// Mends the two links between a worktree and its record. `git worktree repair` would rewrite the user's too.
    pub(super) async fn relink(&self, worktree: &Checkout) -> Result<(), GitError> {
        let link = worktree.path.join(".git");
        if checkout_at(&*self.host, &worktree.path).await?.as_ref() != Some(worktree) {
            if self.is_replaced(&worktree.path).await? {
                self.host.remove(&link).await?;
            }
            self.host.write(&link, &[b"gitdir: ", worktree.git_dir.as_os_str().as_bytes(), b"\n"].concat()).await?;
        }
        Ok(self.host.write(&worktree.git_dir.join("gitdir"), &[link.as_os_str().as_bytes(), b"\n"].concat()).await?)
    }
}
