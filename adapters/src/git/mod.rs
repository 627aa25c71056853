//! Git, on any host: worktrees, snapshots, diffs and landings.
//!
//! Reconcilers call these operations and may have crashed in them before, so each looks before it acts and is safe
//! to repeat. Whatever only reads takes no lock in the user's repository.

mod branch;
mod command;
mod commit;
mod confine;
mod copy;
mod delivery;
mod diff;
mod durability;
mod error;
mod extras;
mod fill;
mod fingerprint;
mod hooks;
mod in_place;
mod inheritance;
mod integration;
mod journal;
mod launch;
mod layout;
mod lfs;
mod links;
mod merge;
mod mixing;
mod nested;
mod objects;
mod patch;
mod plan;
mod preparation;
mod provided;
mod pruning;
mod publish;
mod push;
mod recovery;
mod refs;
mod removal;
mod rescue;
mod restore;
mod rework;
mod scan;
mod secrets;
mod shipping;
mod snapshot;
mod staging;
mod status;
mod submodule;
mod sync;
#[cfg(test)]
mod tests;
mod transfer;
mod trespass;
mod upgrade;
mod workdir;
mod worktree;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::commit::{BuiltLanding, LandingCommit};
pub use self::confine::View;
pub(crate) use self::copy::relative_link;
pub use self::diff::{ChangeKind, FileChange};
pub use self::error::{Files, GitError};
pub use self::launch::LaunchPoint;
pub(crate) use self::layout::tidy;
pub use self::layout::{folder_in_checkout, git_folders, project_root};
pub use self::patch::{Patch, PatchWindow};
pub use self::plan::LandingPlan;
pub use self::publish::Published;
pub use self::push::PushTarget;
pub use self::snapshot::SnapshotRequest;
pub use self::staging::StageContent;
pub use self::status::RemovalLoss;
pub use self::sync::SyncSide;
pub use self::upgrade::FORMAT_1_FOLDER;
pub(crate) use self::workdir::{state_of, tools_of};
pub use self::worktree::NewWorktree;
use crate::host::{Environment, Host, Surroundings};

/// One repository on one host: the user's, a replica of it, or that of a worktree or a stage.
#[derive(Clone)]
pub struct Repo {
    host: Arc<dyn Host>,
    root: PathBuf,
    environment: Environment,
    /// The checkout whose settings, hooks and files a worktree takes over.
    source: PathBuf,
    /// Without them, nothing is guarded.
    surroundings: Option<Surroundings>,
    /// Set when `root` cannot be relied on to lead to it.
    git_dir: Option<PathBuf>,
    /// Set for a worktree or a stage, whose settings an agent's code can change.
    confinement: Option<Arc<confine::Confinement>>,
}

impl Repo {
    /// `root` is what [`project_root`] gave. `environment` is the whole one that git and its hooks get.
    pub fn new(host: Arc<dyn Host>, root: PathBuf, environment: Environment) -> Self {
        Self {
            host,
            source: root.clone(),
            root,
            environment,
            surroundings: None,
            git_dir: None,
            confinement: None,
        }
    }

    pub fn launched_from(self, source: PathBuf) -> Self {
        Self { source, ..self }
    }

    pub fn within(self, surroundings: Surroundings) -> Self {
        Self {
            surroundings: Some(surroundings),
            ..self
        }
    }

    pub fn with_environment(self, environment: Environment) -> Self {
        Self {
            environment,
            ..self
        }
    }

    pub(crate) fn host(&self) -> &dyn Host {
        &*self.host
    }

    pub(crate) fn source(&self) -> &Path {
        &self.source
    }

    /// Each path by which a program here might come upon the user's checkout.
    pub(crate) fn sources(&self) -> impl Iterator<Item = &Path> {
        [self.source()].into_iter().chain(
            self.surroundings()
                .and_then(|host| host.home_checkout.as_deref()),
        )
    }

    pub(crate) fn surroundings(&self) -> Option<&Surroundings> {
        self.surroundings.as_ref()
    }

    /// Another repository on this host, known by its git folder alone.
    fn bare(&self, git_dir: &Path) -> Self {
        Self {
            root: git_dir.into(),
            source: git_dir.into(),
            git_dir: Some(git_dir.into()),
            ..self.clone()
        }
    }
}
