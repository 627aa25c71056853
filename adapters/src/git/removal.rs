//! Removes one worktree of ours. `git worktree prune` is never used: it would drop the user's own records too.

use std::path::Path;

use super::layout::READY;
use super::{GitError, Repo};

impl Repo {
    /// Removes the worktree and git's record of it, or whatever is left of them. Unless `keep_branch` is set, the
    /// branch goes too, but only if a ref under `refs/flightdeck/` or another branch reaches its commits.
    ///
    /// Files in a folder that git has no record of are left, since no snapshot could be taken of them.
    pub async fn remove_worktree(&self, path: &Path, branch: &str, keep_branch: bool) -> Result<(), GitError> {
        self.remove_folder(path).await?;
        if keep_branch {
            return Ok(());
        }
        let Some(tip) = self.branch_tip(branch).await? else { return Ok(()) };
        let (name, contains) = (format!("refs/heads/{branch}"), format!("--contains={tip}"));
        let holders = self.git().refs(&["--count=2", &contains, "refs/flightdeck", "refs/heads"]).await?;
        if holders.iter().any(|(holder, _)| *holder != name) && self.checkout_of(branch).await?.is_none() {
            let delete = self.git().config("core.packedRefsTimeout=10000").words("update-ref -d");
            delete.args([&name, tip.as_str()]).run().await?;
        }
        Ok(())
    }

    /// Removes the worktree that [`Repo::stage_landing`] made, or whatever is left of it.
    pub async fn remove_stage(&self, path: &Path) -> Result<(), GitError> {
        self.remove_folder(path).await?;
        Ok(self.host.remove(path).await?)
    }

    pub(super) async fn remove_folder(&self, path: &Path) -> Result<(), GitError> {
        if self.root.starts_with(self.real_path(path).await?) {
            return Err(GitError::NotOurs(path.to_owned()));
        }
        // In this order, whatever a crash leaves is never taken for a whole worktree, and can still be found.
        let parts = match self.registration(path).await? {
            Some(found) => {
                let record = found.git_dir;
                vec![record.join(READY), path.join(".git"), path.to_owned(), record.join("gitdir"), record]
            }
            None if self.host.list(path).await?.is_empty() => vec![path.to_owned()],
            None => {
                tracing::warn!(path = %path.display(), "left a folder that git has no record of");
                Vec::new()
            }
        };
        Ok(self.host.remove_all(&parts).await?)
    }
}
