//! Git, on any host: worktrees, snapshots, diffs and landings.
//!
//! Reconcilers call these operations and may have crashed in them before, so each looks before it acts and is safe
//! to repeat. Whatever only reads takes no lock in the user's repository.

mod checking;
mod command;
mod commit;
mod copy;
mod delivery;
mod diff;
mod error;
mod fill;
mod fingerprint;
mod integration;
mod journal;
mod launch;
mod layout;
mod merge;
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
mod removal;
mod restore;
mod rework;
mod scan;
mod shipping;
mod snapshot;
mod status;
mod submodule;
mod sync;
#[cfg(test)]
mod tests;
mod worktree;

use std::path::PathBuf;
use std::sync::Arc;

pub use self::commit::BuiltLanding;
pub use self::diff::{ChangeKind, FileChange};
pub use self::error::{Files, GitError};
pub use self::launch::LaunchPoint;
pub use self::layout::{git_folders, project_root};
pub use self::patch::{Patch, PatchWindow};
pub use self::plan::LandingPlan;
pub use self::publish::Published;
pub use self::push::PushTarget;
pub use self::snapshot::SnapshotRequest;
pub use self::status::Survey;
pub use self::sync::SyncSide;
pub use self::worktree::NewWorktree;
use crate::host::{Environment, Host};

/// One repository on one host.
#[derive(Clone)]
pub struct Repo {
    host: Arc<dyn Host>,
    root: PathBuf,
    environment: Environment,
}

impl Repo {
    /// `root` is what [`project_root`] gave. `environment` is the whole one that git and its hooks get.
    pub fn new(host: Arc<dyn Host>, root: PathBuf, environment: Environment) -> Self {
        Self { host, root, environment }
    }
}
