//! An attempt's `pkt/` branch in the user's repository, which shows its latest result.

use flightdeck_domain::{CommitId, boxed};

use super::objects::BOOKKEEPER;
use super::{GitError, Repo};

struct Tip {
    commit: String,
    /// Whether it is a commit of uncommitted work, which the snapshot that it came from holds.
    is_ours: bool,
    is_checked_out: bool,
}

impl Repo {
    async fn tip(&self, name: &str) -> Result<Option<Tip>, GitError> {
        let format = "--format=%(refname) %(objectname) %(committeremail:trim) %(worktreepath)";
        let listing = self
            .git()
            .args(["for-each-ref", format, name])
            .text()
            .await?;
        Ok(listing.lines().find_map(|line| {
            let mut fields = line.strip_prefix(name)?.strip_prefix(' ')?.splitn(3, ' ');
            let commit = fields.next()?.to_owned();
            let is_ours = fields.next() == Some(BOOKKEEPER);
            Some(Tip {
                commit,
                is_ours,
                is_checked_out: fields.next().is_some_and(|path| !path.is_empty()),
            })
        }))
    }

    /// Whether nothing would be lost with the branch `name`.
    async fn is_kept_elsewhere(&self, name: &str, tip: &Tip) -> Result<bool, GitError> {
        let holders = [
            "--count=2",
            &format!("--contains={}", tip.commit),
            "refs/flightdeck",
            "refs/heads",
        ];
        Ok(tip.is_ours
            || self
                .git()
                .refs(&holders)
                .await?
                .iter()
                .any(|(holder, _)| holder != name))
    }

    /// Moves the branch to `commit`, unless the user has it checked out. What they committed on it is kept.
    #[boxed]
    pub async fn move_branch(&self, branch: &str, commit: &CommitId) -> Result<(), GitError> {
        let name = format!("refs/heads/{branch}");
        let tip = self.tip(&name).await?;
        if let Some(tip) = &tip {
            if tip.commit == commit.as_str() || tip.is_checked_out {
                return Ok(());
            }
            if !self.is_kept_elsewhere(&name, tip).await? {
                self.keep("replaced", &tip.commit).await?;
            }
        }
        self.set_own_ref(&name, commit.as_str()).await
    }

    /// Deletes the branch, unless it is checked out or has commits that nothing else keeps.
    #[boxed]
    pub async fn drop_branch(&self, branch: &str) -> Result<(), GitError> {
        let name = format!("refs/heads/{branch}");
        if let Some(tip) = self.tip(&name).await?.filter(|tip| !tip.is_checked_out)
            && self.is_kept_elsewhere(&name, &tip).await?
        {
            let delete = self
                .git()
                .config("core.packedRefsTimeout=10000")
                .words("update-ref -d");
            delete.args([&name, &tip.commit]).run().await?;
        }
        Ok(())
    }
}
