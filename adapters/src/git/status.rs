//! What a checkout holds that is not committed.

use std::path::{Path, PathBuf};

use super::command::{Git, path, records};
use super::error::shown;
use super::{GitError, Repo};

/// How many paths a list for people holds.
pub(super) const LISTED: usize = 100;

/// What removing a worktree would take away. A folder that is wholly untracked or ignored is one entry.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Survey {
    /// The first 100 paths that a snapshot keeps and no commit holds.
    pub uncommitted: Vec<String>,
    pub uncommitted_count: u64,
    /// The first 100 ignored paths. No snapshot keeps these.
    pub ignored: Vec<String>,
    pub ignored_count: u64,
}

#[derive(Default)]
pub(super) struct Status {
    pub uncommitted: Vec<PathBuf>,
    pub ignored: Vec<PathBuf>,
}

impl Git<'_> {
    pub async fn status(self, options: &'static str) -> Result<Status, GitError> {
        let listing = self.words("status --porcelain -z --no-renames").words(options).bytes().await?;
        let mut status = Status::default();
        for (state, name) in records(&listing).filter_map(|record| record.split_at_checked(3)) {
            if state == b"!! " { &mut status.ignored } else { &mut status.uncommitted }.push(path(name));
        }
        Ok(status)
    }
}

impl Repo {
    pub async fn survey(&self, path: &Path) -> Result<Survey, GitError> {
        let worktree = self.open(path).await?;
        let options = "--untracked-files=normal --ignored=matching --ignore-submodules=none";
        let Status { uncommitted, ignored } = self.git_in(&worktree).status(options).await?;
        let first = |paths: &[PathBuf]| paths.iter().take(LISTED).map(|path| shown(path)).collect();
        Ok(Survey {
            uncommitted: first(&uncommitted),
            uncommitted_count: uncommitted.len() as u64,
            ignored: first(&ignored),
            ignored_count: ignored.len() as u64,
        })
    }
}
