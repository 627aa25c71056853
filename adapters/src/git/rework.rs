//! Changes a worktree's files in place: back to an earlier snapshot, or onto a newer base.
//!
//! Both start from a snapshot of the folder, and touch only the paths in which the goal differs from it. So what is
//! ignored, copied in or left by setup stays, and either can be repeated after a crash.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use flightdeck_domain::worktree::Rework;
use flightdeck_domain::{CommitId, Snapshot, TreeId, boxed};

use super::command::{text, under};
use super::error::Files;
use super::layout::{Checkout, scratch_name};
use super::nested::{key, unkey};
use super::objects::GITLINK;
use super::provided::Provision;
use super::scan::Excluded;
use super::{ChangeKind, GitError, Repo};

/// An update labels each side with a commit, which tells its markers from those that a file only quotes.
const MARKER: &str = "^(<{7,}|>{7,}) [0-9a-f]{40}";

/// What git keeps of an operation that is under way.
const OPERATIONS: [&str; 7] = [
    "index.lock",
    "MERGE_HEAD",
    "MERGE_MSG",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "rebase-merge",
    "rebase-apply",
];

impl Repo {
    /// A commit as the snapshot of a worktree that has not been touched.
    #[boxed]
    pub async fn untouched(&self, commit: &CommitId) -> Result<Snapshot, GitError> {
        let tree = self
            .git()
            .words("rev-parse --verify")
            .arg(format!("{commit}^{{tree}}"))
            .text()
            .await?
            .into();
        Ok(Snapshot::of_commit(commit.clone(), tree))
    }

    /// Refuses a rework that would overwrite files that `from` does not hold, such as ignored ones.
    #[boxed]
    pub async fn require_way_clear(
        &self,
        path: &Path,
        from: &Snapshot,
        rework: &Rework,
    ) -> Result<(), GitError> {
        let goal = match rework {
            Rework::Rewind { to, .. } => to.tree.clone(),
            Rework::Update { onto } => self.merge_onto(from, onto).await?.tree,
            Rework::Adopt { .. } => return Ok(()),
        };
        let changes = self.raw_changes(&from.tree.as_str().into(), &goal).await?;
        let saved: BTreeSet<_> = changes
            .iter()
            .filter(|it| it.kind == ChangeKind::Deleted)
            .map(|it| &it.path)
            .collect();
        let (repo, worktree) = self.open(path).await?;
        let mut unsaved = repo.in_the_way(&worktree, &changes).await?;
        unsaved.retain(|path| !saved.contains(path));
        Files::refuse(unsaved, GitError::UnsavedInTheWay)
    }

    #[boxed]
    pub async fn rewind(
        &self,
        path: &Path,
        branch: &str,
        from: &Snapshot,
        to: &Snapshot,
    ) -> Result<(), GitError> {
        let (repo, worktree) = self.open(path).await?;
        repo.move_files(&worktree, &from.tree, &to.tree).await?;
        repo.move_head(&worktree, branch, to.head.as_str(), to.head.as_str())
            .await?;
        repo.add_forced(&worktree, to.tree.as_str()).await?;
        self.note_merging(
            &worktree,
            &self.manifest(to).await.unwrap_or_default().merging,
        )
        .await?;
        repo.leave_out_the_rest(&worktree, &to.tree).await
    }

    /// Commits the work, and merges `onto` into it. Conflicts are left as `git merge` leaves them, and are returned.
    #[boxed]
    pub async fn update(
        &self,
        path: &Path,
        branch: &str,
        from: &Snapshot,
        onto: &CommitId,
    ) -> Result<Vec<String>, GitError> {
        if *onto == from.base {
            return Ok(Vec::new());
        }
        let (repo, worktree) = self.open(path).await?;
        let merge = self.merge_onto(from, onto).await?;
        let mut parents = vec![from.head.as_str()];
        if !self
            .git()
            .is_ancestor(from.base.as_str(), from.head.as_str())
            .await?
        {
            parents.push(from.base.as_str());
        }
        let mut head = self
            .git()
            .record(from.tree.as_str(), &parents, "The work so far\n")
            .await?;
        if merge.conflicts.is_empty() {
            head = self
                .git()
                .record(
                    merge.tree.as_str(),
                    &[&head, onto.as_str()],
                    "Merge the base\n",
                )
                .await?;
        }
        repo.move_files(&worktree, &from.tree, &merge.tree).await?;
        repo.move_head(&worktree, branch, &head, merge.tree.as_str())
            .await?;
        if !merge.conflicts.is_empty() {
            let git = repo.git().words("update-index -z");
            git.clone()
                .words("--force-remove --stdin")
                .records(&merge.conflicts)
                .run()
                .await?;
            git.arg("--index-info").records(&merge.stages).run().await?;
            self.note_merging(&worktree, &[onto.to_string()]).await?;
        }
        repo.leave_out_the_rest(&worktree, &merge.tree).await?;
        Ok(merge.conflict_names())
    }

    /// The changed files of a snapshot that hold the conflict markers of an update.
    #[boxed]
    pub async fn unresolved(
        &self,
        Snapshot { base, tree, .. }: &Snapshot,
    ) -> Result<Vec<String>, GitError> {
        let mut marked = Vec::new();
        for changes in self.raw_changes(base, tree).await?.chunks(500) {
            let search = self
                .git()
                .words("grep -z --files-with-matches --extended-regexp")
                .args([MARKER, tree.as_str()]);
            let found = text(
                &search
                    .paths(changes.iter().map(|change| &change.path))
                    .answer()
                    .await?
                    .0,
            );
            marked.extend(
                found
                    .split('\0')
                    .filter_map(|name| Some(name.split_once(':')?.1.to_owned())),
            );
        }
        Ok(marked)
    }

    /// What the goal no longer ignores stays in the folder, and out of the result, as what setup wrote does.
    async fn leave_out_the_rest(&self, worktree: &Checkout, goal: &TreeId) -> Result<(), GitError> {
        let mut provided = self.provided(worktree).await?;
        let known = Excluded::new(
            provided
                .files
                .keys()
                .map(|key| unkey(key))
                .chain(self.copies(worktree).await?),
        );
        let mut scratches = Vec::new();
        let prints = async {
            let (scan, nested) = self
                .scan_all(worktree, &Excluded::default(), &mut scratches)
                .await?;
            scan.git(self)
                .words("read-tree --reset")
                .arg(goal.as_str())
                .run()
                .await?;
            let rest = scan
                .git(self)
                .words("ls-files -z --others --exclude-standard")
                .listed()
                .await?;
            let rest = rest
                .iter()
                .map(|path| path.components().collect::<PathBuf>());
            self.fingerprints(
                &scan,
                &nested,
                &rest.filter(|path| !known.covers(path)).collect(),
            )
            .await
        };
        let prints = prints.await;
        self.host.remove_all(&scratches).await?;
        provided.files.extend(
            prints?
                .into_iter()
                .map(|(path, left)| (key(&path), Provision { left, work: None })),
        );
        self.note_provided(worktree, &provided).await
    }

    async fn move_files(
        &self,
        worktree: &Checkout,
        from: &TreeId,
        to: &TreeId,
    ) -> Result<(), GitError> {
        let changes = self.raw_changes(&from.as_str().into(), to).await?;
        let mut provided = self.provided(worktree).await?;
        for change in &changes {
            provided.files.remove(&key(&change.path));
        }
        self.note_provided(worktree, &provided).await?;
        let (gone, written): (Vec<_>, Vec<_>) = changes
            .into_iter()
            .partition(|it| it.kind == ChangeKind::Deleted);
        self.remove_files(
            &worktree.path,
            &Vec::from_iter(gone.into_iter().map(|change| change.path)),
        )
        .await?;
        let (links, files): (Vec<_>, Vec<_>) = written
            .into_iter()
            .partition(|change| change.new_mode == GITLINK);
        let index = worktree.git_dir.join(scratch_name());
        let git = self
            .git_in(worktree)
            .index(&index)
            .config("core.splitIndex=false")
            .config("core.sparseCheckout=false");
        let wrote = async {
            git.clone().arg("read-tree").arg(to.as_str()).run().await?;
            git.clone()
                .words("checkout-index --force -z --stdin")
                .records(files.iter().map(|it| &it.path))
                .run()
                .await
        };
        let wrote = wrote.await;
        self.host.remove(&index).await?;
        wrote?;
        // A submodule that stayed at its old commit would look like a change that takes it back.
        for link in links {
            let folder = worktree.path.join(&link.path);
            if self.exists(&folder.join(".git")).await? {
                self.git_at(&folder)
                    .words("checkout --quiet --detach")
                    .arg(&link.new_object)
                    .run()
                    .await?;
            }
        }
        Ok(())
    }

    async fn move_head(
        &self,
        worktree: &Checkout,
        branch: &str,
        head: &str,
        index: &str,
    ) -> Result<(), GitError> {
        self.host
            .remove_all(&under(&worktree.git_dir, OPERATIONS))
            .await?;
        let git = self.git_in(worktree);
        let name = format!("refs/heads/{branch}");
        git.clone().args(["update-ref", &name, head]).run().await?;
        git.clone()
            .args(["symbolic-ref", "HEAD", &name])
            .run()
            .await?;
        git.words("read-tree --reset").arg(index).run().await
    }
}
