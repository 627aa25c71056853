//! What worktrees and stages have in common: each is a small repository that borrows the user's objects.
//!
//! Beside the folder `<name>` lies `<name>.state`, with our records of it. A worktree's git folder is in there too, so
//! that its history outlives an agent's `rm -rf .git`. A stage has a plain `.git` folder, as hooks and checks expect.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use flightdeck_domain::boxed;

use super::command::joined;
use super::inheritance::{CopyKind, Inheritance};
use super::layout::{Checkout, READY};
use super::{GitError, Repo};

/// A file in the state folder. It names the user's checkout.
pub(super) const SOURCE: &str = "source";

pub(crate) fn state_of(path: &Path) -> PathBuf {
    joined(path, ".state").into()
}

/// For what is built or installed outside the tree.
pub(crate) fn tools_of(path: &Path) -> PathBuf {
    state_of(path).join("tools")
}

/// Where a new repository stands.
pub(super) struct Head<'a> {
    pub branch: &'a str,
    pub commit: &'a str,
    pub base_branch: &'a str,
}

impl Repo {
    /// Our finished worktree or stage at `path`, with its repository.
    pub(super) async fn open(&self, path: &Path) -> Result<(Self, Checkout), GitError> {
        let lost = || GitError::WorktreeLost(path.to_owned());
        let path = self.real_path(path).await?;
        let git_dir = self.finished_git_dir(&path).await?.ok_or_else(lost)?;
        Ok((
            self.borrower(&path, git_dir.clone()).await?,
            Checkout { path, git_dir },
        ))
    }

    pub(super) async fn finished_git_dir(&self, path: &Path) -> Result<Option<PathBuf>, GitError> {
        let state = state_of(path);
        match self
            .host
            .stat_all(&[path.into(), state.join(READY), state.join("git")])
            .await?[..]
        {
            [Some(_), Some(_), Some(_)] => Ok(Some(state.join("git"))),
            [Some(_), Some(_), None] => Ok(Some(path.join(".git"))),
            [Some(_), None, _] => Ok(Box::pin(self.upgrade(path))
                .await?
                .then(|| state.join("git"))),
            _ => Ok(None),
        }
    }

    /// Makes the repository of a folder, and no file in that.
    pub(super) async fn start_workdir(
        &self,
        checkout: &Checkout,
        head: &Head<'_>,
        copy_kind: CopyKind,
    ) -> Result<(Self, Inheritance), GitError> {
        let Checkout { path, git_dir } = checkout;
        // The state folder comes first, since it is what shows a half-made folder to be ours.
        self.host.create_folder(&tools_of(path)).await?;
        // The guard can only hide a folder that is there, and a rival's first snapshot may come later.
        self.host
            .create_folder(&self.common_dir().await?.join("refs/flightdeck"))
            .await?;
        let (inheritance, refs) = tokio::try_join!(
            self.inheritance(copy_kind),
            self.shared_refs(head.base_branch)
        )?;
        self.found(git_dir, head.branch).await?;
        let branch = git_dir.join("refs/heads").join(head.branch);
        let commit = format!("{}\n", head.commit);
        tokio::try_join!(
            self.bequeath(&inheritance, git_dir),
            self.give_refs(&refs, path, git_dir),
            self.lend_objects(checkout),
            async { Ok(self.host.write(&branch, commit.as_bytes()).await?) },
            async { Ok(self.host.create_folder(path).await?) },
        )?;
        Ok((self.borrower(path, git_dir.clone()).await?, inheritance))
    }

    /// Points a worktree or a stage at this repository, wherever that is now.
    pub(super) async fn lend_objects(&self, to: &Checkout) -> Result<(), GitError> {
        let objects = joined(self.common_dir().await?.join("objects"), "\n");
        self.host
            .write(
                &to.git_dir.join("objects/info/alternates"),
                objects.as_bytes(),
            )
            .await?;
        Ok(self
            .host
            .write(
                &state_of(&to.path).join(SOURCE),
                self.source.as_os_str().as_bytes(),
            )
            .await?)
    }

    /// Whether a worktree in `folder`, or one of format 1, borrows from this repository.
    #[boxed]
    pub async fn has_borrower_in(&self, folder: &Path) -> Result<bool, GitError> {
        let notes = Vec::from_iter(
            self.host
                .list(folder)
                .await?
                .iter()
                .map(|name| folder.join(name).join(SOURCE)),
        );
        let sources = self.host.read_all(&notes, 64 << 10).await?;
        let older = self
            .host
            .list(&self.root.join(super::FORMAT_1_FOLDER))
            .await?;
        Ok(sources
            .iter()
            .flatten()
            .any(|source| source == self.source.as_os_str().as_bytes())
            || older.iter().any(|name| name != Path::new(".gitignore")))
    }

    /// Writes a tree's files and the index, with every processor.
    pub(super) async fn check_out(&self, tree: &str) -> Result<(), GitError> {
        self.git()
            .config("checkout.workers=0")
            .words("read-tree --reset -u")
            .arg(tree)
            .run()
            .await
    }

    /// Has git pass over the folder `name` in the worktree or on the stage at `path`.
    pub(crate) async fn exclude(&self, path: &Path, name: &Path) -> Result<(), GitError> {
        let (repo, checkout) = self.open(path).await?;
        let pattern = format!("/{}/", glob::Pattern::escape(&name.to_string_lossy()));
        let append = r#"mkdir -p info && printf '\n%s\n' "$1" >>info/exclude"#;
        repo.shell(&checkout.git_dir, append, [pattern])
            .await
            .map(drop)
    }

    pub(super) async fn mark_ready(&self, path: &Path) -> Result<(), GitError> {
        Ok(self.host.write(&state_of(path).join(READY), b"").await?)
    }

    /// Has the folder of worktrees ignore itself, in case the user has put it in a checkout.
    pub(super) async fn hide_parent(&self, path: &Path) -> Result<(), GitError> {
        let parent = path.parent().unwrap_or(path);
        if parent == self.root {
            return Err(GitError::NotOurs(parent.into()));
        }
        if !self.root.starts_with(parent) {
            self.host
                .write_new(&parent.join(".gitignore"), b"*\n")
                .await?;
        }
        Ok(())
    }
}
