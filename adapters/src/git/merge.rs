//! Merges trees without touching any folder: for landings, for updates, and to see what would conflict.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;

use flightdeck_domain::{CommitId, Snapshot, TreeId};

use super::command::{fields_and_path, path, records, text};
use super::error::shown;
use super::{GitError, Repo};

pub(super) struct Merge {
    /// A file in conflict has markers in it.
    pub tree: TreeId,
    pub conflicts: Vec<PathBuf>,
    /// Their sides, as `update-index --index-info` takes them.
    pub stages: Vec<OsString>,
}

impl Merge {
    pub fn conflict_names(&self) -> Vec<String> {
        self.conflicts.iter().map(|path| shown(path)).collect()
    }
}

impl Repo {
    pub async fn tip_of(&self, branch: &str) -> Result<CommitId, GitError> {
        self.require_branch(branch).await
    }

    /// The files in which the snapshot's change conflicts with what `onto` has gained since.
    pub async fn conflicts_with(
        &self,
        snapshot: &Snapshot,
        onto: &CommitId,
    ) -> Result<Vec<String>, GitError> {
        Ok(self.merge_onto(snapshot, onto).await?.conflict_names())
    }

    /// The files in which two results would conflict. Each may build on another commit of the base.
    pub async fn conflicts_between(
        &self,
        ours: &Snapshot,
        theirs: &Snapshot,
    ) -> Result<Vec<String>, GitError> {
        Ok(self
            .merge([ours, theirs].map(|side| (side.tree.to_string(), &side.base)))
            .await?
            .conflict_names())
    }

    pub(super) async fn merge_onto(
        &self,
        snapshot: &Snapshot,
        onto: &CommitId,
    ) -> Result<Merge, GitError> {
        if *onto == snapshot.base {
            return Ok(Merge {
                tree: snapshot.tree.clone(),
                conflicts: Vec::new(),
                stages: Vec::new(),
            });
        }
        self.merge([
            (snapshot.tree.to_string(), &snapshot.base),
            (format!("{onto}^{{tree}}"), &snapshot.base),
        ])
        .await
    }

    /// `merge-tree` takes a merge base only from git 2.40, so each side is a tree with its base as its one parent.
    async fn merge(&self, [ours, theirs]: [(String, &CommitId); 2]) -> Result<Merge, GitError> {
        let ours = self
            .git()
            .record(&ours.0, &[ours.1.as_str()], "The result\n")
            .await?;
        let theirs = self
            .git()
            .record(&theirs.0, &[theirs.1.as_str()], "The other side\n")
            .await?;
        let (listing, _) = self
            .git()
            .words("merge-tree --write-tree --no-messages -z")
            .args([ours, theirs])
            .answer()
            .await?;
        let mut records = records(&listing);
        let tree = text(records.next().unwrap_or_default()).into();
        let stages: Vec<_> = records.collect();
        let conflicts: BTreeSet<_> = stages
            .iter()
            .filter_map(|stage| Some(fields_and_path(stage)?.1))
            .collect();
        let stages = stages
            .into_iter()
            .map(|stage| path(stage).into_os_string())
            .collect();
        Ok(Merge {
            tree,
            conflicts: conflicts.into_iter().collect(),
            stages,
        })
    }
}
