//! Commits and files that are handed from one role to another. Refs that never move keep them alive.

use std::path::Path;

use flightdeck_domain::team::StoredFile;
use flightdeck_domain::{CommitId, Snapshot, boxed};

use super::{GitError, Repo};

impl Repo {
    /// The commit that is checked out if it holds all of the work, and otherwise one on top of it that does.
    #[boxed]
    pub async fn commit_of(&self, work: &Snapshot) -> Result<CommitId, GitError> {
        if self.tree_of(&work.head).await? == work.tree {
            return Ok(work.head.clone());
        }
        Ok(self
            .git()
            .record(
                work.tree.as_str(),
                &[work.head.as_str()],
                "The work so far\n",
            )
            .await?
            .into())
    }

    /// The commit that `name` stands for in the worktree at `path`. This repository has it afterwards.
    #[boxed]
    pub async fn commit_named_in(
        &self,
        path: &Path,
        name: &str,
    ) -> Result<Option<CommitId>, GitError> {
        let (repo, _) = self.open(path).await?;
        let Some(commit) = repo.commit_named(name).await? else {
            return Ok(None);
        };
        repo.ship(self, "deliveries", commit.as_str()).await?;
        repo.hand_in_large_files(self).await.map(|()| Some(commit))
    }

    #[boxed]
    pub async fn commit_named(&self, name: &str) -> Result<Option<CommitId>, GitError> {
        if name.contains(|letter: char| letter.is_whitespace() || letter.is_control()) {
            return Ok(None);
        }
        let [found] = self.git().resolve([&format!("{name}^{{commit}}")]).await?;
        Ok(found.map(Into::into))
    }

    /// Where `commit` left the branch. `None` if the two share no history.
    #[boxed]
    pub async fn fork_point(
        &self,
        commit: &CommitId,
        branch: &str,
    ) -> Result<Option<CommitId>, GitError> {
        let tip = self.tip_of(branch).await?;
        Ok(self
            .git()
            .args(["merge-base", tip.as_str(), commit.as_str()])
            .optional_text()
            .await?
            .map(Into::into))
    }

    /// Keeps `commit`, and gives it as a result that a worktree can start from.
    #[boxed]
    pub async fn deliver(&self, commit: &CommitId, base: CommitId) -> Result<Snapshot, GitError> {
        self.keep("deliveries", commit.as_str()).await?;
        let plain = self.untouched(commit).await?;
        Ok(Snapshot {
            changes: self.diff_stat(&base, &plain.tree).await?,
            base,
            ..plain
        })
    }

    /// Whether `tip` holds all that the work changed, as it does once that has landed.
    #[boxed]
    pub async fn is_spent(&self, work: &Snapshot, tip: &CommitId) -> Result<bool, GitError> {
        if work.changes.files == 0 {
            return Ok(true);
        }
        let merge = self.merge_onto(work, tip).await?;
        Ok(merge.conflicts.is_empty() && merge.tree == self.tree_of(tip).await?)
    }

    /// The list of the files that it changes and then its patch, as far as `limit` bytes.
    pub async fn outline(
        &self,
        result: &Snapshot,
        limit: usize,
    ) -> Result<(String, bool), GitError> {
        let diff = self
            .git()
            .words("diff-tree -r --stat --patch --find-renames --no-color");
        let (bytes, is_cut) = diff
            .args([result.base.as_str(), result.tree.as_str()])
            .window(0, limit)
            .await?;
        Ok((String::from_utf8_lossy(&bytes).into_owned(), is_cut))
    }

    #[boxed]
    pub async fn store_file(&self, name: String, content: Vec<u8>) -> Result<StoredFile, GitError> {
        let bytes = content.len() as u64;
        let blob = self
            .git()
            .words("hash-object -w --no-filters --stdin")
            .stdin(content)
            .text()
            .await?;
        self.keep("files", &blob)
            .await
            .map(|()| StoredFile { name, blob, bytes })
    }

    pub async fn read_stored(
        &self,
        file: &StoredFile,
        skip: u64,
        limit: usize,
    ) -> Result<Vec<u8>, GitError> {
        Ok(self
            .git()
            .words("cat-file blob")
            .arg(&file.blob)
            .window(skip, limit)
            .await?
            .0)
    }
}
