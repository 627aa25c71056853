//! Removes a worktree or a stage.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use flightdeck_domain::boxed;

use super::command::{folders_of, under};
use super::layout::READY;
use super::workdir::state_of;
use super::{GitError, Repo};

impl Repo {
    /// Removes the folder and its state, or whatever is left of them. Files in a folder that has no state are left,
    /// since no snapshot could be taken of them.
    #[boxed]
    pub async fn remove_worktree(&self, path: &Path) -> Result<(), GitError> {
        let path = self.real_path(path).await?;
        if self.root.starts_with(&path) {
            return Err(GitError::NotOurs(path));
        }
        self.remove_registered(&path).await?;
        let state = state_of(&path);
        if self.exists(&state).await? || self.host.list(&path).await?.is_empty() {
            // In this order, whatever a crash leaves is never taken for a whole worktree, and can still be found.
            return Ok(self
                .host
                .remove_all(&[state.join(READY), path.join(".git"), path, state])
                .await?);
        }
        tracing::warn!(path = %path.display(), "left a folder that is no worktree of ours");
        Ok(())
    }

    /// The folders that this empties go too.
    pub(super) async fn remove_files(&self, top: &Path, names: &[PathBuf]) -> Result<(), GitError> {
        self.host.remove_all(&under(top, names)).await?;
        let folders: BTreeSet<_> = names.iter().flat_map(|name| folders_of(name)).collect();
        Ok(self
            .host
            .remove_empty_folders(&under(top, folders.into_iter().rev()))
            .await?)
    }
}
