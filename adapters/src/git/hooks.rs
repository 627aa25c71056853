//! Finds the user's own hooks, and puts their version of them on the stage of a landing.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::command::{path, under};
use super::diff::RawChange;
use super::inheritance::CopyKind;
use super::layout::Checkout;
use super::{GitError, Repo};

const AT_COMMIT: [&str; 4] = [
    "pre-commit",
    "prepare-commit-msg",
    "commit-msg",
    "post-commit",
];

/// Hook managers install a stub, and read what it is to do from one of these.
const MANAGER_FILES: [&str; 9] = [
    ".lefthook",
    ".lefthook-local.yml",
    ".lefthook.yml",
    ".overcommit.yml",
    ".pre-commit-config.yaml",
    "lefthook-local.yml",
    "lefthook.toml",
    "lefthook.yml",
    "prek.toml",
];

/// The hooks of one of the user's checkouts.
pub(super) struct Hooks {
    checkout: PathBuf,
    /// With every link resolved.
    folder: PathBuf,
    /// The folder's path in the checkout, if it lies among the project's files.
    in_tree: Option<PathBuf>,
    /// Each hook that is a link to one of the project's files, with that file.
    linked: Vec<(PathBuf, PathBuf)>,
}

impl Hooks {
    /// husky generates the folder `_`, whose stubs run the scripts beside it.
    fn whole_folder(&self) -> Option<&Path> {
        let folder = self.in_tree.as_deref()?;
        let whole = if folder.file_name() == Some(OsStr::new("_")) {
            folder.parent()?
        } else {
            folder
        };
        Some(whole).filter(|whole| !whole.as_os_str().is_empty())
    }

    /// The project's files and folders that say what the hooks do.
    fn parts(&self) -> Vec<PathBuf> {
        let linked = self.linked.iter().map(|(_, file)| &**file);
        MANAGER_FILES
            .into_iter()
            .map(Path::new)
            .chain(self.whole_folder())
            .chain(linked)
            .map(Into::into)
            .collect()
    }

    pub fn are_changed_by(&self, changes: &[RawChange]) -> bool {
        self.parts()
            .iter()
            .any(|part| changes.iter().any(|change| change.path.starts_with(part)))
    }
}

impl Repo {
    pub(super) async fn hooks_of(&self, checkout: &Path) -> Result<Option<Hooks>, GitError> {
        // Hooks are switched off by a setting, which would be the answer.
        let asked = self.unguarded();
        let named = asked
            .git_at(checkout)
            .with_hooks()
            .words("rev-parse --git-path hooks")
            .bytes()
            .await?;
        let named = checkout.join(path(named.strip_suffix(b"\n").unwrap_or(&named)));
        let Some(folder) = self.host.canonicalize(&named).await? else {
            return Ok(None);
        };
        let common = self.common_dir().await?;
        let in_tree = |real: &Path| {
            Some(
                real.strip_prefix(checkout)
                    .ok()
                    .filter(|_| !real.starts_with(&common))?
                    .into(),
            )
        };
        let names = self.host.list(&folder).await?;
        let mut linked = Vec::new();
        for (name, target) in names
            .iter()
            .zip(self.host.read_links(&under(&folder, &names)).await?)
        {
            if target.is_some()
                && let Some(file) = self
                    .host
                    .canonicalize(&folder.join(name))
                    .await?
                    .as_deref()
                    .and_then(in_tree)
            {
                linked.push((name.clone(), file));
            }
        }
        Ok(Some(Hooks {
            checkout: checkout.into(),
            in_tree: in_tree(&folder),
            folder,
            linked,
        }))
    }

    /// The hooks that a commit on `branch` would run for the user, if there are any.
    pub(super) async fn commit_hooks(&self, branch: &str) -> Result<Option<Hooks>, GitError> {
        let checkout = self
            .checkout_of(branch)
            .await?
            .map_or_else(|| self.source.clone(), |checkout| checkout.path);
        let Some(hooks) = self.hooks_of(&checkout).await? else {
            return Ok(None);
        };
        let found = self.host.stat_all(&under(&hooks.folder, AT_COMMIT)).await?;
        Ok(found.iter().any(Option::is_some).then_some(hooks))
    }

    pub async fn has_commit_hooks(&self, branch: &str) -> Result<bool, GitError> {
        Ok(self.commit_hooks(branch).await?.is_some())
    }

    /// The pattern for the ignored files that the hooks in a worktree need, if the hooks are among the project's files.
    pub async fn hook_files(&self) -> Result<Option<String>, GitError> {
        let hooks = self.hooks_of(&self.source).await?;
        Ok(hooks
            .as_ref()
            .and_then(Hooks::whole_folder)
            .map(|folder| glob::Pattern::escape(&folder.to_string_lossy())))
    }

    /// Undoes what setup did to the stage's settings and hooks.
    pub(super) async fn reset_settings(&self, stage: &Checkout) -> Result<(), GitError> {
        self.bequeath(&self.inheritance(CopyKind::Worktree).await?, &stage.git_dir)
            .await
    }

    /// On a stage: lays the user's version of the hooks over the result's, unseen by the commit. Gives their folder.
    pub(super) async fn lay_hooks(
        &self,
        stage: &Checkout,
        hooks: &Hooks,
    ) -> Result<PathBuf, GitError> {
        let mut parts = hooks.parts();
        // The result may have made a folder on the way a link, and nothing must be written beyond that.
        for folder in parts
            .iter()
            .flat_map(|part| super::command::folders_of(part))
        {
            if self
                .host
                .read_links(&[stage.path.join(folder)])
                .await?
                .iter()
                .any(Option::is_some)
            {
                return Err(GitError::CommitFailed(format!(
                    "{} holds hooks, and has become a link",
                    folder.display()
                )));
            }
        }
        let tracked = self
            .git()
            .words("ls-files -z")
            .paths(&parts)
            .listed()
            .await?;
        self.git()
            .words("update-index --skip-worktree -z --stdin")
            .records(tracked)
            .run()
            .await?;
        self.host.remove_all(&under(&stage.path, &parts)).await?;
        parts.dedup();
        self.host.copy(&hooks.checkout, &stage.path, &parts).await?;
        if let Some(folder) = hooks
            .in_tree
            .as_ref()
            .filter(|_| hooks.whole_folder().is_some())
        {
            return Ok(stage.path.join(folder));
        }
        if hooks.folder != self.lender().common_dir().await?.join("hooks") {
            return Ok(hooks.folder.clone());
        }
        let links = Vec::from_iter(
            hooks
                .linked
                .iter()
                .map(|(name, file)| (stage.path.join(file), name.clone())),
        );
        self.make_links(&stage.git_dir.join("hooks"), &links)
            .await?;
        Ok(stage.git_dir.join("hooks"))
    }
}
