//! What happens to a worktree.

use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

use super::{PortRange, Recipe};
use crate::{AttemptId, CommitId, ConversationId, HostId, Problem, ProjectId, Snapshot, Text, TreeId};

/// What is fixed when a worktree is planned, which is before it has a folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// Its one writer.
    pub conversation: ConversationId,
    /// `None` when the conversation is on its own.
    pub attempt: Option<AttemptId>,
    pub project: ProjectId,
    pub host: HostId,
    /// The user's checkout, from which the recipe copies files.
    pub source: String,
    pub branch: String,
    pub base_branch: String,
    pub base: CommitId,
    /// From the base commit, so that an agent cannot change it.
    pub recipe: Recipe,
}

impl Plan {
    /// The id that its folder, its branch and its landing are named for.
    pub fn owner(&self) -> &str {
        self.attempt.as_ref().map_or(self.conversation.as_str(), AttemptId::as_str)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LandingRequest {
    pub message: Text,
    /// For the setup commands and hooks in the worktree where the commit is made.
    pub ports: PortRange,
    /// Whether the Flight's other attempts are closed, once this one has landed.
    pub reject_others: bool,
}

/// A commit that is ready to become the tip of the base.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Squash {
    /// Its parent: the tip of the base when it was built.
    pub onto: CommitId,
    pub commit: CommitId,
    /// Differs from the accepted tree when the base had moved, or a hook changed files.
    pub tree: TreeId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(derive(EnumIter, EnumMessage, IntoStaticStr), strum(serialize_all = "snake_case"))]
pub enum WorktreeEvent {
    /// A worktree was planned from a base commit.
    Planned(Box<Plan>),
    /// Its folder is to be made, from its latest snapshot if it has one.
    CheckoutRequested { path: String, ports: PortRange },
    /// The folder exists, and the recipe's files were copied into it.
    CheckedOut {},
    /// The setup commands ran, and an agent can work.
    Prepared { output: Option<Text> },
    /// The folder could not be made, or a setup command failed.
    PreparationFailed { problem: Problem, output: Option<Text> },
    /// A conversation became the one writer.
    Claimed { conversation: ConversationId },
    /// The writer's turn is over, so a snapshot is due.
    Released {},
    /// The files were saved.
    SnapshotTaken(Snapshot),
    /// The files could not be saved. A removal that waited for this is called off.
    SnapshotFailed { problem: Problem },
    /// The latest snapshot was written to a folder.
    Restored { commit: CommitId, path: String },
    /// The folder was removed by something else.
    Lost { problem: Problem },
    /// The latest snapshot, which has this tree, is the one to land.
    Accepted { tree: TreeId },
    /// The acceptance no longer holds.
    Reopened {},
    /// The folder is to be removed, after a last snapshot.
    RemovalRequested {},
    /// No process is left in the folder, and nothing in it is unsaved.
    RemovalCleared {},
    /// The teardown commands ran and the folder is gone. `problem` says why a command failed, if one did.
    Removed { problem: Option<Problem>, output: Option<Text> },
    /// The accepted snapshot is to become one commit on the base.
    LandingRequested(LandingRequest),
    /// That commit was made, with the user's hooks and signing. The base has not moved to it yet.
    LandingBuilt(Squash),
    /// The base moved first, so the commit is built again.
    LandingOvertaken {},
    /// The base holds the commit.
    Landed { commit: CommitId },
    /// The landing was refused or failed, and the base is as it was.
    LandingFailed { problem: Problem },
}
