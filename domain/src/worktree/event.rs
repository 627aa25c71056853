//! What happens to a worktree.

use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

use super::{BaseCheck, PortRange, ProofMark, Recipe};
use crate::check::{CheckResult, CheckRun, CheckState, Staging};
use crate::compare::Placing;
use crate::examination::{Examination, HiddenTests, RivalRun};
use crate::review::{Gate, GateState, Report};
use crate::{
    AttemptId, CommitId, ConversationId, FlightId, HostId, Problem, ProjectId, Snapshot, Text,
    TreeId,
};

/// What is fixed when a worktree is planned, which is before it has a folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorktreePlan {
    pub owner: Owner,
    pub project: ProjectId,
    pub host: HostId,
    /// Set when `host` is not the project's home.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub away: Option<Away>,
    /// The user's checkout, from which the recipe copies files.
    pub source: String,
    pub branch: String,
    pub base_branch: String,
    pub base: CommitId,
    /// From the base commit, so that an agent cannot change it.
    pub recipe: Recipe,
    pub gate: Option<Gate>,
    /// Another worktree's snapshot to start from, in place of `base`.
    pub seed: Option<Snapshot>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hidden: Option<HiddenTests>,
}

/// Where a worktree's repository is, when the worktree is on another host than its project.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Away {
    /// The host of the user's checkout, which also has every snapshot.
    pub home: HostId,
    /// The root of the repository's replica on the worktree's own host.
    pub replica: String,
}

impl WorktreePlan {
    pub fn home(&self) -> &HostId {
        self.away.as_ref().map_or(&self.host, |away| &away.home)
    }

    pub fn at_home(self) -> Self {
        Self {
            host: self.home().clone(),
            away: None,
            ..self
        }
    }
}

/// What a worktree belongs to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Owner {
    Attempt {
        attempt: AttemptId,
        conversation: ConversationId,
    },
    /// A conversation on its own.
    Conversation { conversation: ConversationId },
    /// A cooperative Flight's integration branch. It has no folder and no writer: results reach it by landing on it.
    Integration { flight: FlightId },
}

impl Owner {
    /// The id that the folder, the branch and the landing are named for.
    pub fn id(&self) -> &str {
        match self {
            Self::Attempt { attempt, .. } => attempt.as_str(),
            Self::Conversation { conversation } => conversation.as_str(),
            Self::Integration { flight } => flight.as_str(),
        }
    }

    pub fn branch(&self) -> String {
        let folder = if matches!(self, Self::Integration { .. }) {
            "packetbench/flight"
        } else {
            "pkt"
        };
        format!("{folder}/{}", self.id())
    }

    pub fn attempt(&self) -> Option<&AttemptId> {
        if let Self::Attempt { attempt, .. } = self {
            Some(attempt)
        } else {
            None
        }
    }

    /// The one writer.
    pub fn conversation(&self) -> Option<&ConversationId> {
        match self {
            Self::Attempt { conversation, .. } | Self::Conversation { conversation } => {
                Some(conversation)
            }
            Self::Integration { .. } => None,
        }
    }
}

/// A person's decision to accept a tree that is not proven, and how its evidence stood.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Override {
    pub reason: Text,
    pub checks: CheckState,
    pub gate: GateState,
    /// Each item that stood in the way. Format 1 did not list them.
    #[serde(default, rename = "setAside", skip_serializing_if = "Vec::is_empty")]
    pub set_aside: Vec<ProofMark>,
}

/// A change that Flightdeck itself makes to the files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Rework {
    /// Back to the end of `turn`, when they were `to`. Turn 0 is the start.
    Rewind { turn: u32, to: Snapshot },
    /// Merge in this commit of the base branch.
    Update { onto: CommitId },
    /// Nothing changes: the seed, which this delivery holds, is a result to be proven as it is.
    Adopt { delivery: crate::ShortId },
}

/// A landing as it was asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LandingRequest {
    pub message: Text,
    /// For the setup commands, the hooks and the checks on its stage.
    pub ports: PortRange,
    /// Whether the Flight's other attempts are closed, once this one has landed.
    pub reject_others: bool,
    /// Why it is to land even if checks fail on the merged tree, or it adds a secret or a link to outside that.
    pub override_reason: Option<Text>,
    /// Whether the base is an integration branch. A task that changes nothing is then integrated all the same.
    pub integrates: bool,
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
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum WorktreeEvent {
    /// A worktree was planned from a base commit.
    Planned(Box<WorktreePlan>),
    /// Its folder is to be made, from its latest snapshot if it has one.
    CheckoutRequested { path: String, ports: PortRange },
    /// The folder exists, and the recipe's files were copied into it.
    CheckedOut {},
    /// The setup commands ran, and an agent can work.
    Prepared { output: Option<Text> },
    /// The folder could not be made, or a setup command failed.
    PreparationFailed {
        problem: Problem,
        output: Option<Text>,
    },
    /// A conversation became the one writer.
    Claimed { conversation: ConversationId },
    /// The writer's turn is over, so a snapshot is due. If the turn was `completed`, checks and review follow it.
    Released { turn: u32, completed: bool },
    /// The files were saved.
    SnapshotTaken(Snapshot),
    /// The files could not be saved. A removal that waited for this is called off.
    SnapshotFailed { problem: Problem },
    /// The latest snapshot was written to a folder.
    Restored { commit: CommitId, path: String },
    /// The folder was removed by something else.
    Lost { problem: Problem },
    /// An integration branch got more checks, for its landing and the tasks that are launched from now on.
    ChecksAdded { checks: Vec<Text> },
    /// An update brought in a base whose recipe differs, or a check was replaced. This is the recipe from now on.
    RecipeUpdated(Recipe),
    /// The `post-checkout` hook failed, or `post-merge` was ended. Neither stops anything.
    HookFailed { problem: Problem },
    /// The user's checkout or branches changed during a turn that had no guard. `changes` names the first of them.
    /// With none, the last such event gives way to the next.
    CheckoutChanged { changes: Vec<String> },
    /// The checks are to run on the latest snapshot, in place of any that are running.
    ChecksRequested {},
    /// They got a slot, and a stage with these `ports` is made for this tree. Only format 1 set `hadExtras`.
    ChecksStarted {
        tree: TreeId,
        #[serde(default)]
        had_extras: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        ports: Option<PortRange>,
    },
    /// One of them ended.
    CheckEnded(CheckResult),
    /// All have ended. `staging` says what their stage had. Only format 1 set `undone`.
    ChecksEnded {
        undone: Option<CommitId>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        staging: Option<Staging>,
    },
    /// Their stage was torn down and removed.
    StageRemoved {},
    /// The checks ran on the commit that it builds on.
    BaseChecked(BaseCheck),
    /// The result that was last checked was compared with its base, test by test.
    Examined(Examination),
    /// That comparison could not be made.
    ExaminationFailed { problem: Problem },
    /// A rival's telling tests ran on its code.
    RivalTested(RivalRun),
    /// It got a place among its rivals.
    Ranked(Placing),
    /// The checks, a rewind or an update could not be carried out.
    DutyFailed { problem: Problem },
    /// The worktree has these reviewers and criteria from now on. Earlier verdicts no longer count.
    GateSet(Gate),
    /// This tree is to be reviewed. A reviewer who has passed it already is not asked again.
    ReviewRequested { tree: TreeId },
    /// The reviewer in this seat, counted from 0, was started in a conversation of its own.
    ReviewerStarted {
        seat: usize,
        conversation: ConversationId,
    },
    /// It gave its verdict.
    ReviewerReported { seat: usize, report: Report },
    /// It could not be started, failed, or gave no verdict that can be read.
    ReviewerFailed { seat: usize, problem: Problem },
    /// The review under way is no longer wanted.
    ReviewCalledOff {},
    /// A reviewer's conversation was ended.
    ReviewerDismissed { conversation: ConversationId },
    /// A person let this tree through the Reviewer Gate.
    GateOverridden { tree: TreeId, reason: Text },
    /// The files are to be rewound, updated from the base, or taken from a delivery. That holds the writer's lock.
    ReworkRequested(Rework),
    /// The latest snapshot holds the files as they were before it.
    ReworkStarted {},
    /// It is done. An update leaves `conflicts` for the agent to resolve.
    Reworked { conflicts: Vec<String> },
    /// The latest snapshot, which has this tree, is the one to land.
    Accepted {
        tree: TreeId,
        r#override: Option<Override>,
    },
    /// The acceptance no longer holds.
    Reopened {},
    /// The folder is to be removed, after a last snapshot.
    RemovalRequested {},
    /// No process is left in the folder, and nothing in it is unsaved.
    RemovalCleared {},
    /// The teardown commands ran and the folder is gone. `problem` says why a command failed, if one did.
    Removed {
        problem: Option<Problem>,
        output: Option<Text>,
    },
    /// The accepted snapshot is to become one commit on the base.
    LandingRequested(LandingRequest),
    /// That is no longer wanted. The landing fails once whatever runs for it has ended, unless the base has moved.
    LandingCalledOff {},
    /// A person let this tree be pushed although it adds a secret.
    SecretsAllowed { tree: TreeId, reason: Text },
    /// Its snapshot or its landing cannot go on, as on a full disk, and is tried again by itself.
    Held { problem: Problem },
    /// The checks ran again, on the tree that would land.
    LandingChecked(CheckRun),
    /// That commit was made, with the user's hooks and signing. The base has not moved to it yet.
    LandingBuilt(Squash),
    /// The base moved first, so the commit is built again.
    LandingOvertaken {},
    /// The base holds the commit.
    Landed { commit: CommitId },
    /// Its pull request was merged as this commit. That counts as its landing, though only the forge's base holds it.
    Merged { commit: CommitId },
    /// The landing was refused or failed, and the base is as it was.
    LandingFailed {
        problem: Problem,
        conflicts: Vec<String>,
    },
}
