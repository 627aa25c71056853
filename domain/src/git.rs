//! The git objects that events name. Results are always named by object, never by a branch that could move.

use serde::{Deserialize, Serialize};

use crate::id::string_type;

string_type! {
    /// A commit's full hexadecimal name.
    CommitId
}

string_type! {
    /// A tree's full hexadecimal name.
    TreeId
}

/// Everything in a worktree at one moment, kept alive by a ref under `refs/flightdeck/`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    /// Holds `tree`, and reaches the agent's own commits and whatever nested repositories held.
    pub commit: CommitId,
    /// The result: every file that is not ignored, less what was copied in or left by setup.
    pub tree: TreeId,
    /// What the worktree had checked out.
    pub head: CommitId,
    /// The commit of the base branch that the result builds on. Diffs and landings start here.
    pub base: CommitId,
    pub changes: DiffStat,
    /// The files that still hold the conflict markers of an update.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unresolved: Vec<String>,
    /// Whether the result changes `[checks]` or `[policy]` in `flightdeck.toml`.
    #[serde(
        default,
        rename = "changesRules",
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub changes_rules: bool,
    /// The first places, as `path:line`, where the result adds a secret.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<String>,
    #[serde(default, skip_serializing_if = "Ignored::is_empty")]
    pub ignored: Box<Ignored>,
}

/// What an agent wrote where git does not look. It is no part of the result. A folder's name ends with a slash.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ignored {
    /// The first of what the snapshot keeps.
    pub kept: Vec<String>,
    /// The first of what it does not, which goes with the worktree.
    pub too_large: Vec<String>,
}

impl Ignored {
    fn is_empty(&self) -> bool {
        self.kept.is_empty() && self.too_large.is_empty()
    }
}

impl Snapshot {
    /// The snapshot of a folder that holds `commit` and nothing else.
    pub fn of_commit(commit: CommitId, tree: TreeId) -> Self {
        let (changes, unresolved, changes_rules, secrets, ignored) = Default::default();
        Self {
            head: commit.clone(),
            base: commit.clone(),
            commit,
            tree,
            changes,
            unresolved,
            changes_rules,
            secrets,
            ignored,
        }
    }

    /// Whether it stands for a commit as it is, and was not taken of a folder.
    pub fn is_plain_commit(&self) -> bool {
        self.commit == self.head
    }
}

/// The size of a change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DiffStat {
    pub files: u64,
    pub additions: u64,
    pub deletions: u64,
}
