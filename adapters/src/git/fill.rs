//! Fills the repositories inside a checkout: submodules, and whatever a snapshot kept.

use std::path::{Path, PathBuf};

use super::layout::Checkout;
use super::nested::{Kept, Manifest, key, unkey};
use super::objects::GITLINK;
use super::{GitError, Repo};

/// A checkout whose inner repositories are yet to be filled.
struct Level {
    checkout: Checkout,
    tree: String,
    /// Where it lies in the outermost checkout.
    prefix: PathBuf,
    /// The user's own copies of it.
    sources: Vec<Checkout>,
}

impl Repo {
    /// Fills every repository inside `checkout`, at any depth. Its own files are already those of `tree`.
    pub(super) async fn fill(
        &self,
        checkout: &Checkout,
        tree: &str,
        manifest: &Manifest,
    ) -> Result<(), GitError> {
        if !manifest.has_nested && !self.exists(&checkout.path.join(".gitmodules")).await? {
            return Ok(());
        }
        let sources = self.lender().user_checkouts().await?;
        let mut levels = vec![Level {
            checkout: checkout.clone(),
            tree: tree.into(),
            prefix: PathBuf::new(),
            sources,
        }];
        // Repositories that were made over tracked folders have no gitlink, so they come last, outermost first.
        let mut kept = manifest.nested.iter();
        loop {
            if let Some(level) = levels.pop() {
                levels.extend(self.fill_level(&level, manifest).await?);
            } else if let Some((key, kept)) = kept.next() {
                let prefix = unkey(key);
                let folder = checkout.path.join(&prefix);
                if !self.exists(&folder.join(".git")).await? {
                    let checkout = self.revive(&folder, kept).await?;
                    levels.push(Level {
                        checkout,
                        tree: kept.files.clone(),
                        prefix,
                        sources: Vec::new(),
                    });
                }
            } else {
                return Ok(());
            }
        }
    }

    async fn fill_level(&self, level: &Level, manifest: &Manifest) -> Result<Vec<Level>, GitError> {
        let git = self.git_in(&level.checkout);
        let entries = git
            .clone()
            .words("ls-tree -r -d -z")
            .arg(&level.tree)
            .entries()
            .await?;
        let declared = git.declared_submodules(&level.tree).await?;
        let mut inner = Vec::new();
        for link in entries.into_iter().filter(|entry| entry.mode == GITLINK) {
            let folder = level.checkout.path.join(&link.path);
            let prefix = level.prefix.join(&link.path);
            let kept = manifest.nested.get(&key(&prefix));
            let declared = declared.get(&link.path);
            // A sparse checkout makes no folder for a submodule that it leaves out.
            if self.exists(&folder.join(".git")).await?
                || (kept.is_none() && !self.exists(&folder).await?)
            {
                continue;
            }
            let sources = self
                .submodule_sources(&level.sources, &link.path, declared)
                .await?;
            if let Some(pin) = kept.map_or(Some(&link.object), |kept| kept.history.borrowed.first())
            {
                // An agent's worktree of the project, inside its own, borrows from the project.
                let project = Checkout {
                    path: self.lender().root.clone(),
                    git_dir: self.lender().common_dir().await?,
                };
                if let Some(source) = self
                    .source_with(&[&sources[..], &[project]].concat(), pin)
                    .await?
                {
                    self.clone_source(source, &folder, pin).await?;
                } else if let Err(error) = self
                    .clone_upstream(&level.checkout, declared, &folder, pin)
                    .await
                {
                    if kept.is_some() {
                        return Err(error);
                    }
                    // The user does without it too, so it may be private or optional.
                    tracing::warn!(submodule = %prefix.display(), %error, "left a submodule empty");
                    self.host.remove(&folder.join(".git")).await?;
                    continue;
                }
            }
            let checkout = match kept {
                Some(kept) => self.revive(&folder, kept).await?,
                None => self.pin(&folder, &link.object).await?,
            };
            inner.push(Level {
                checkout,
                tree: link.object,
                prefix,
                sources,
            });
        }
        Ok(inner)
    }

    async fn pin(&self, folder: &Path, commit: &str) -> Result<Checkout, GitError> {
        self.git_at(folder)
            .words("checkout --quiet --force --detach")
            .arg(commit)
            .run()
            .await?;
        self.just_added(folder).await
    }

    /// Makes `folder` the repository that `kept` describes.
    async fn revive(&self, folder: &Path, kept: &Kept) -> Result<Checkout, GitError> {
        let checkout = self.revive_history(folder, kept).await?;
        self.lay_uncommitted(&checkout, &kept.files, kept.history.head.as_deref())
            .await?;
        Ok(checkout)
    }

    /// Leaves the files in `folder` as they are.
    pub(super) async fn revive_history(
        &self,
        folder: &Path,
        kept: &Kept,
    ) -> Result<Checkout, GitError> {
        if !self.exists(&folder.join(".git")).await? {
            let format = if kept.files.len() == 64 {
                "--object-format=sha256"
            } else {
                "--object-format=sha1"
            };
            self.git_at(&self.root)
                .words("init --quiet")
                .args([format, "--"])
                .arg(folder)
                .run()
                .await?;
        }
        let checkout = self.just_added(folder).await?;
        self.unpack(&checkout, kept).await?;
        Ok(checkout)
    }
}
