//! What a checkout holds that is not committed.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use flightdeck_domain::{Problem, boxed};

use super::command::{Git, path, records};
use super::error::shown;
use super::{GitError, Repo, SnapshotRequest};

/// How many paths a list for people holds.
pub(super) const LISTED: usize = 100;

/// What removing a worktree would take away. A folder that is wholly untracked or ignored is one entry.
#[derive(Clone, Debug, Default)]
pub struct RemovalLoss {
    /// The first 100 paths that a snapshot keeps and no commit holds.
    pub uncommitted: Vec<String>,
    pub uncommitted_count: u64,
    /// The first 100 ignored paths that the agent wrote, and that are too large to keep.
    pub ignored: Vec<String>,
    pub ignored_count: u64,
    /// Why no snapshot can be taken, in which case the worktree would be kept.
    pub unsavable: Option<Problem>,
}

#[derive(Default)]
pub(super) struct Status {
    pub uncommitted: Vec<PathBuf>,
    pub ignored: Vec<PathBuf>,
}

impl Git<'_> {
    pub async fn status(self, options: &'static str) -> Result<Status, GitError> {
        let listing = self
            .words("status --porcelain -z --no-renames")
            .words(options)
            .bytes()
            .await?;
        let mut status = Status::default();
        for (state, name) in records(&listing).filter_map(|record| record.split_at_checked(3)) {
            if state == b"!! " {
                &mut status.ignored
            } else {
                &mut status.uncommitted
            }
            .push(path(name));
        }
        Ok(status)
    }
}

impl Repo {
    /// `folder` is in one of the user's checkouts.
    pub async fn tracks_any_in(&self, folder: &Path) -> Result<bool, GitError> {
        Ok(!self
            .git_within(folder)
            .words("ls-files -z")
            .bytes()
            .await?
            .is_empty())
    }

    /// Stores nothing.
    #[boxed]
    pub async fn survey(&self, request: &SnapshotRequest) -> Result<RemovalLoss, GitError> {
        let (repo, worktree) = self.open(&request.path).await?;
        // git would look into a submodule with that one's own settings, which are the agent's.
        let options = "--untracked-files=normal --ignore-submodules=dirty";
        let mut ignored = Vec::new();
        let Status {
            mut uncommitted, ..
        } = repo.git().status(options).await?;
        let mut scratches = Vec::new();
        let work = async {
            let work = repo.work_in(&worktree, &mut scratches).await?;
            ignored = repo
                .choose_ignored(&work, None, request.size_limit)
                .await?
                .1
                .too_large;
            Ok(work)
        };
        let work = work.await;
        self.host.remove_all(&scratches).await?;
        let unsavable = match work {
            Ok(work) => {
                // An untracked folder is listed as long as anything in it is the agent's.
                let own = work.scan.changed.keys().chain(&work.scan.linked);
                let own: HashSet<&Path> = own.flat_map(|path| path.ancestors()).collect();
                let is_folder = |path: &Path| shown(path).ends_with('/');
                uncommitted.retain(|path| {
                    if is_folder(path) {
                        own.contains(&**path)
                    } else {
                        !work.leaves_out(path)
                    }
                });
                let edited = work
                    .nested
                    .iter()
                    .filter(|(_, (scan, _))| !scan.changed.is_empty());
                for (path, _) in edited {
                    if !uncommitted.iter().any(|listed| path.starts_with(listed)) {
                        uncommitted.push(path.clone());
                    }
                }
                repo.check_size(&work, request.size_limit).await.err()
            }
            Err(error) => Some(error),
        };
        let first = |paths: &[PathBuf]| paths.iter().take(LISTED).map(|path| shown(path)).collect();
        Ok(RemovalLoss {
            uncommitted: first(&uncommitted),
            uncommitted_count: uncommitted.len() as u64,
            ignored_count: ignored.len() as u64,
            ignored: ignored.into_iter().take(LISTED).collect(),
            unsavable: unsavable.map(Problem::from),
        })
    }
}
