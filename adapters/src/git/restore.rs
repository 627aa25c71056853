//! Turns a snapshot back into files.

use std::path::Path;

use flightdeck_domain::{Snapshot, boxed};

use super::layout::{Checkout, scratch_name};
use super::nested::Manifest;
use super::{GitError, Repo};
use crate::host::FileKind;

/// In a restored folder, it holds a patch for each stash, other branch and commit that was left behind.
const SIDE_WORK: &str = "flightdeck-side-work";

impl Repo {
    /// The commits that a snapshot keeps beside its own, each with a name for a file.
    pub async fn kept_aside(&self, snapshot: &Snapshot) -> Result<Vec<(String, String)>, GitError> {
        let Manifest {
            stashes,
            branches,
            left_behind,
            ..
        } = self.manifest(snapshot).await?;
        let left_behind = left_behind
            .into_iter()
            .filter(|commit| !branches.values().any(|tip| tip == commit));
        let kinds = [
            ("commit", Vec::from_iter(left_behind)),
            ("branch", branches.into_values().collect()),
            ("stash", stashes),
        ];
        let numbered = |(kind, commits): (&'static str, Vec<String>)| {
            commits
                .into_iter()
                .zip(1..)
                .map(move |(commit, number)| (format!("{kind}-{number}"), commit))
        };
        Ok(kinds.into_iter().flat_map(numbered).collect())
    }

    async fn write_side_work(&self, snapshot: &Snapshot, to: &Checkout) -> Result<(), GitError> {
        for (name, commit) in self.kept_aside(snapshot).await? {
            let patch = match name.starts_with("stash") {
                true => self.git_in(to).words("stash show --include-untracked -p"),
                false => self
                    .git()
                    .words("log --reverse --no-show-signature --format=email -p")
                    .arg(format!("^{}", snapshot.head)),
            };
            let patch = patch
                .words("--binary --no-color --no-ext-diff --no-textconv")
                .arg(commit)
                .bytes()
                .await?;
            if !patch.is_empty() {
                self.host
                    .write(&to.path.join(SIDE_WORK).join(name + ".patch"), &patch)
                    .await?;
            }
        }
        Ok(())
    }

    /// Writes the snapshot's files, and its nested repositories with their commits, to a new or empty folder.
    /// The folder appears whole or not at all.
    #[boxed]
    pub async fn restore(&self, snapshot: &Snapshot, to: &Path) -> Result<(), GitError> {
        let to = self.real_path(to).await?;
        let there = self.host.stat(&to).await?;
        if there.is_some_and(|info| info.kind != FileKind::Folder)
            || !self.host.list(&to).await?.is_empty()
        {
            return Err(GitError::FolderTaken(to));
        }
        let name = scratch_name();
        let partial = Checkout {
            path: to.with_file_name(format!(".{name}")),
            git_dir: self.common_dir().await?,
        };
        let index = partial.git_dir.join(name);
        let written = async {
            let manifest = self.manifest(snapshot).await?;
            self.revive_large_files(snapshot).await?;
            self.host.create_folder(&partial.path).await?;
            let git = self
                .git_in(&partial)
                .index(&index)
                .config("core.splitIndex=false");
            let git = git
                .config("core.sparseCheckout=false")
                .words("read-tree --reset -u");
            git.arg(manifest.files_of(snapshot)).run().await?;
            self.fill(&partial, snapshot.tree.as_str(), &manifest)
                .await?;
            if let Some(kept) = &manifest.replacement {
                let own = self.revive_history(&partial.path, kept).await?;
                self.git_in(&own)
                    .arg("read-tree")
                    .arg(&kept.files)
                    .run()
                    .await?;
            }
            for tree in manifest.ignored.iter().chain(&manifest.late) {
                self.lay_extras(&partial, tree, true).await?;
            }
            if let Some(tree) = &manifest.staged {
                self.lay_extras(&partial, tree, false).await?;
            }
            self.write_side_work(snapshot, &partial).await?;
            Ok::<_, GitError>(self.host.rename(&partial.path, &to).await?)
        }
        .await;
        self.host.remove_all(&[index, partial.path]).await?;
        written
    }

    /// Brings a new worktree at the snapshot's head to the state that the snapshot holds.
    pub(super) async fn go_on_from(
        &self,
        worktree: &Checkout,
        snapshot: &Snapshot,
        manifest: &Manifest,
    ) -> Result<(), GitError> {
        self.lay_uncommitted(
            worktree,
            manifest.files_of(snapshot),
            Some(snapshot.head.as_str()),
        )
        .await?;
        self.fill(worktree, snapshot.tree.as_str(), manifest)
            .await?;
        self.restore_side_work(&manifest.branches, &manifest.stashes)
            .await?;
        self.note_merging(worktree, &manifest.merging).await
    }

    /// Without this, the next snapshot would count the base's commits as the agent's work.
    pub(super) async fn note_merging(
        &self,
        worktree: &Checkout,
        commits: &[String],
    ) -> Result<(), GitError> {
        if !commits.is_empty() {
            self.host
                .write(
                    &worktree.git_dir.join("MERGE_HEAD"),
                    (commits.join("\n") + "\n").as_bytes(),
                )
                .await?;
        }
        Ok(())
    }

    /// Makes the files those of `files`, and the index that of `head`.
    pub(super) async fn lay_uncommitted(
        &self,
        checkout: &Checkout,
        files: &str,
        head: Option<&str>,
    ) -> Result<(), GitError> {
        // Work outside a sparse checkout's patterns must be written too.
        let git = self.git_in(checkout).config("core.sparseCheckout=false");

        if let Some(head) = head {
            let changed = git
                .clone()
                .words("diff-tree -r -z --name-only --diff-filter=MTD")
                .args([head, files]);
            let changed = changed.listed().await?;
            git.clone()
                .words("read-tree --reset")
                .arg(head)
                .run()
                .await?;
            git.clone()
                .words("update-index --no-skip-worktree -z --stdin")
                .records(changed)
                .run()
                .await?;
        }
        git.clone()
            .words("read-tree --reset -u")
            .arg(files)
            .run()
            .await?;
        git.clone()
            .arg("read-tree")
            .args(head.map_or(vec!["--empty"], |head| vec!["--reset", head]))
            .run()
            .await?;
        self.add_forced(checkout, files).await
    }

    /// A file that was added by force would be ignored from now on, and missing from the next snapshot.
    pub(super) async fn add_forced(
        &self,
        checkout: &Checkout,
        files: &str,
    ) -> Result<(), GitError> {
        let git = self.git_in(checkout).config("core.sparseCheckout=false");
        let tracked = git
            .clone()
            .words("ls-files -z --cached --ignored --exclude-standard");
        let mut forced = tracked
            .clone()
            .arg(format!("--with-tree={files}"))
            .listed()
            .await?;
        let already = tracked.listed().await?;
        forced.retain(|path| !already.contains(path));
        git.words("update-index --add --replace -z --stdin")
            .records(forced)
            .run()
            .await
    }
}
