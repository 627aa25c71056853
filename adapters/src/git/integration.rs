//! A cooperative Flight's integration branch.

use flightdeck_domain::{CommitId, Snapshot, boxed};

use super::{GitError, Repo};

impl Repo {
    /// Makes the branch at `commit`, unless it exists.
    #[boxed]
    pub async fn ensure_branch(&self, branch: &str, commit: &CommitId) -> Result<(), GitError> {
        if self.branch_tip(branch).await?.is_some() {
            return Ok(());
        }
        let made = self
            .git()
            .args([
                "update-ref",
                &format!("refs/heads/{branch}"),
                commit.as_str(),
                "",
            ])
            .run()
            .await;
        // Another launch may have been a moment quicker.
        if self.branch_tip(branch).await?.is_some() {
            Ok(())
        } else {
            made
        }
    }

    #[boxed]
    pub async fn reaches(&self, tip: &CommitId, commit: &CommitId) -> Result<bool, GitError> {
        self.git().is_ancestor(commit.as_str(), tip.as_str()).await
    }

    /// The branch as a result to land on `base_branch`, and the commits that it has beyond that, newest first.
    #[boxed]
    pub async fn integrated(
        &self,
        branch: &str,
        base_branch: &str,
        base: &CommitId,
    ) -> Result<(Snapshot, Vec<CommitId>), GitError> {
        let tip = self.require_branch(branch).await?;
        let base_tip = self.require_branch(base_branch).await?;
        let base = self
            .newest_base(base, Some(base_tip.as_str()), &[tip.as_str()])
            .await?;
        let own = self
            .git()
            .args(["rev-list", tip.as_str(), &format!("^{base}"), "--"])
            .text()
            .await?;
        let snapshot = self.untouched(&tip).await?;
        let changes = self.diff_stat(&base, &snapshot.tree).await?;
        Ok((
            Snapshot {
                base,
                changes,
                ..snapshot
            },
            own.lines().map(CommitId::from).collect(),
        ))
    }
}
