//! Where attempts start from, and whether they can.

use std::path::{Path, PathBuf};

use flightdeck_domain::worktree::Recipe;
use flightdeck_domain::{CommitId, boxed};

use super::command::{last_words, path};
use super::error::shown;
use super::layout::source_of;
use super::status::LISTED;
use super::{GitError, Repo, project_root};
use crate::host::FileKind;

/// The branch and the commit that a launch's attempts start from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LaunchPoint {
    /// The top folder of the checkout that the launch was made from.
    pub checkout: PathBuf,
    pub branch: String,
    pub commit: CommitId,
    /// Whether `checkout` is the user's own, and has `branch` checked out.
    is_on_branch: bool,
}

impl Repo {
    /// The start for attempts launched in `folder`: the branch `base`, or else the one checked out there.
    /// Changes nothing.
    #[boxed]
    pub async fn launch_point(
        &self,
        folder: &Path,
        base: Option<&str>,
    ) -> Result<LaunchPoint, GitError> {
        let top = self.top_folder(folder).await?;
        let current = self.git_at(&top).head_branch().await?;
        // Neither a bare repository nor a worktree of ours has the user's files.
        let is_users =
            top != self.common_dir().await? && source_of(&*self.host, &top).await?.is_none();
        let mut checkout = source_of(&*self.host, &top).await?.unwrap_or(top);
        let current = current
            .as_deref()
            .and_then(|name| name.strip_prefix("refs/heads/"));
        let branch = base
            .or(current)
            .ok_or_else(|| GitError::DetachedHead(checkout.clone()))?;
        let Some(commit) = self.branch_tip(branch).await? else {
            let unborn = current == Some(branch)
                || self
                    .git()
                    .refs(&["--count=1", "refs/heads"])
                    .await?
                    .is_empty();
            return Err(if unborn {
                GitError::NoCommits(checkout)
            } else {
                GitError::UnknownBranch(branch.into())
            });
        };
        if checkout == self.common_dir().await? {
            checkout = self
                .checkout_of(branch)
                .await?
                .map_or(checkout, |found| found.path);
        }
        self.require_lfs(&commit).await?;
        Ok(LaunchPoint {
            is_on_branch: is_users && current == Some(branch),
            checkout,
            branch: branch.to_owned(),
            commit,
        })
    }

    async fn top_folder(&self, folder: &Path) -> Result<PathBuf, GitError> {
        let real = self
            .host
            .canonicalize(folder)
            .await?
            .ok_or_else(|| GitError::NoSuchFolder(folder.to_owned()))?;
        let refuse = |said| GitError::NotARepository {
            path: folder.to_owned(),
            said,
        };
        if self
            .host
            .stat(&real)
            .await?
            .is_none_or(|info| info.kind != FileKind::Folder)
        {
            return Err(refuse("it is not a folder".into()));
        }
        let found = self
            .git_within(&real)
            .words("rev-parse --show-toplevel")
            .output()
            .await?;
        match found.stdout.strip_suffix(b"\n") {
            Some(top) if found.code == Some(0) => Ok(path(top)),
            _ if project_root(&*self.host, &real).await == self.root && self.is_bare().await? => {
                Ok(self.root.clone())
            }
            _ => Err(refuse(last_words(&found.stderr))),
        }
    }

    async fn is_bare(&self) -> Result<bool, GitError> {
        Ok(self
            .git()
            .words("rev-parse --is-bare-repository")
            .output()
            .await?
            .stdout
            == b"true\n")
    }

    /// The checkout in which to read the project's uncommitted files. A bare repository has its default branch's.
    #[boxed]
    pub async fn main_checkout(&self) -> Result<PathBuf, GitError> {
        if self.root == self.common_dir().await?
            && let Ok(Some(head)) = self.git().head_branch().await
        {
            let of_head = self
                .checkout_of(head.trim_start_matches("refs/heads/"))
                .await?;
            return Ok(of_head
                .or(self.user_checkouts().await?.pop())
                .map_or(self.root.clone(), |found| found.path));
        }
        Ok(self.root.clone())
    }

    /// Modified and untracked paths where the branch is checked out, which attempts will not see. At most 100, and
    /// `flightdeck.toml` comes first if it is among them.
    #[boxed]
    pub async fn uncommitted(&self, point: &LaunchPoint) -> Result<Vec<String>, GitError> {
        let checkout = match point.is_on_branch {
            true => Some(point.checkout.clone()),
            false => self
                .checkout_of(&point.branch)
                .await?
                .map(|other| other.path),
        };
        let Some(checkout) = checkout else {
            return Ok(Vec::new());
        };
        let mut paths = self
            .git_at(&checkout)
            .status("--untracked-files=normal")
            .await?
            .uncommitted;
        paths.sort_by_key(|path| path != Path::new(Recipe::FILE));
        Ok(paths.iter().take(LISTED).map(|path| shown(path)).collect())
    }

    pub(super) async fn require_lfs(&self, commit: &CommitId) -> Result<(), GitError> {
        if self
            .host
            .find_program("git-lfs", &self.environment)
            .await?
            .is_some()
        {
            return Ok(());
        }
        let search = self
            .git()
            .words("grep --quiet --extended-regexp")
            .arg("^[^#].*[[:space:]]filter=lfs([[:space:]]|$)");
        let (_, used) = search
            .arg(commit.as_str())
            .words("-- :(glob)**/.gitattributes")
            .answer()
            .await?;
        // git also finds its commands in a folder of its own, off PATH.
        if used && self.git().words("lfs version").output().await?.code != Some(0) {
            return Err(GitError::LfsMissing);
        }
        Ok(())
    }
}
