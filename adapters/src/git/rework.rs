//! Changes a worktree's files in place: back to an earlier snapshot, or onto a newer base.
//!
//! Both start from a snapshot of the folder, and touch only the paths in which the goal differs from it. So what is
//! ignored, copied in or left by setup stays, and either can be repeated after a crash. An ignored file that is in the
//! goal's way, or that the goal no longer ignores, is kept under `refs/flightdeck/undone/` and taken out.

use super::SnapshotRequest;
use flightdeck_domain::{CommitId, Snapshot, TreeId};

use super::command::under;
use super::layout::{Checkout, scratch_name};
use super::objects::GITLINK;
use super::{ChangeKind, GitError, Repo};

/// What git keeps of an operation that is under way.
const OPERATIONS: [&str; 7] =
    ["index.lock", "MERGE_HEAD", "MERGE_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"];

impl Repo {
    /// A commit as the snapshot of a worktree that has not been touched.
    pub async fn untouched(&self, commit: &CommitId) -> Result<Snapshot, GitError> {
        let tree = self.git().words("rev-parse --verify").arg(format!("{commit}^{{tree}}")).text().await?.into();
        Ok(Snapshot {
            commit: commit.clone(),
            tree,
            head: commit.clone(),
            base: commit.clone(),
            changes: Default::default(),
            unresolved: Vec::new(),
        })
    }

    pub async fn rewind(
        &self,
        SnapshotRequest { worktree: owner, path, branch, .. }: &SnapshotRequest,
        from: &Snapshot,
        to: &Snapshot,
    ) -> Result<(), GitError> {
        let worktree = self.open(path).await?;
        self.move_files(&worktree, &from.tree, &to.tree, owner.as_str()).await?;
        self.move_head(&worktree, branch, to.head.as_str(), to.head.as_str()).await?;
        self.add_forced(&worktree, to.tree.as_str()).await?;
        self.note_merging(&worktree, &self.manifest(to).await.unwrap_or_default().merging).await
    }

    /// Commits the work, and merges `onto` into it. Conflicts are left as `git merge` leaves them, and are returned.
    pub async fn update(
        &self,
        SnapshotRequest { worktree: owner, path, branch, .. }: &SnapshotRequest,
        from: &Snapshot,
        onto: &CommitId,
    ) -> Result<Vec<String>, GitError> {
        if *onto == from.base {
            return Ok(Vec::new());
        }
        let (worktree, merge) = (self.open(path).await?, self.merge_onto(from, onto).await?);
        let mut parents = vec![from.head.as_str()];
        if !self.git().is_ancestor(from.base.as_str(), from.head.as_str()).await? {
            parents.push(from.base.as_str());
        }
        let mut head = self.git().record(from.tree.as_str(), &parents, "The work so far\n").await?;
        if merge.conflicts.is_empty() {
            head = self.git().record(merge.tree.as_str(), &[&head, onto.as_str()], "Merge the base\n").await?;
        }
        self.move_files(&worktree, &from.tree, &merge.tree, owner.as_str()).await?;
        self.move_head(&worktree, branch, &head, merge.tree.as_str()).await?;
        if !merge.conflicts.is_empty() {
            let git = self.git_in(&worktree).words("update-index -z");
            git.clone().words("--force-remove --stdin").records(&merge.conflicts).run().await?;
            git.arg("--index-info").records(&merge.stages).run().await?;
            self.note_merging(&worktree, &[onto.to_string()]).await?;
        }
        Ok(merge.conflict_names())
    }

    async fn move_files(&self, worktree: &Checkout, from: &TreeId, to: &TreeId, owner: &str) -> Result<(), GitError> {
        let changes = self.raw_changes(&from.as_str().into(), to).await?;
        let added = Vec::from_iter(changes.iter().filter(|it| it.kind == ChangeKind::Added).map(|it| it.path.clone()));
        self.keep_outsiders(&worktree.path, from, &added, owner).await?;
        let (gone, written): (Vec<_>, Vec<_>) = changes.into_iter().partition(|it| it.kind == ChangeKind::Deleted);
        self.remove_files(&worktree.path, &Vec::from_iter(gone.into_iter().map(|change| change.path))).await?;
        let (links, files): (Vec<_>, Vec<_>) = written.into_iter().partition(|change| change.new_mode == GITLINK);
        let index = worktree.git_dir.join(scratch_name());
        let git =
            self.git_in(worktree).index(&index).config("core.splitIndex=false").config("core.sparseCheckout=false");
        let wrote = async {
            git.clone().arg("read-tree").arg(to.as_str()).run().await?;
            git.clone().words("checkout-index --force -z --stdin").records(files.iter().map(|it| &it.path)).run().await
        };
        let wrote = wrote.await;
        self.host.remove(&index).await?;
        wrote?;
        // A submodule that stayed at its old commit would look like a change that takes it back.
        for link in links {
            let folder = worktree.path.join(&link.path);
            if self.exists(&folder.join(".git")).await? {
                self.git_at(&folder).words("checkout --quiet --detach").arg(&link.new_object).run().await?;
            }
        }
        self.undo_since(&worktree.path, to, true, owner).await.map(drop)
    }

    async fn move_head(&self, worktree: &Checkout, branch: &str, head: &str, index: &str) -> Result<(), GitError> {
        self.host.remove_all(&under(&worktree.git_dir, OPERATIONS)).await?;
        let (git, name) = (self.git_in(worktree), format!("refs/heads/{branch}"));
        git.clone().args(["update-ref", &name, head]).run().await?;
        git.clone().args(["symbolic-ref", "HEAD", &name]).run().await?;
        git.words("read-tree --reset").arg(index).run().await
    }
}
