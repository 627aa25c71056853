//! What happens to a Flight.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

use super::{FlightDetails, Priority, Standards};
use crate::plan::{Plan, Task};
use crate::supervision::{ActionRecord, HardStop, SupervisionPolicy};
use crate::{AttemptId, ConversationId, ForgeId, Text, WorktreeId};

/// Every attempt has failed or was cancelled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stuck {
    /// How many turns they had been given in all, which tells one such time from the next.
    pub turns: u32,
    /// One that is ready to run, and that none of them used.
    pub suggested_agent: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum FlightEvent {
    /// A Flight was recorded.
    Created(FlightDetails),
    /// Its title, its objective or both were changed. Attempts that were already launched keep their prompt.
    Edited {
        title: Option<Text>,
        objective: Option<Text>,
    },
    /// Its priority was changed.
    Prioritised { priority: Priority },
    /// The attempts that are launched from now on get these checks and this Reviewer Gate.
    StandardsSet(Standards),
    /// Runs did not tell its best results apart, so its judge was started in a conversation of its own.
    JudgeStarted(crate::compare::Judging),
    /// The judge's conversation was ended.
    JudgeDismissed {},
    /// A read-only conversation is working out its plan.
    PlanningStarted { conversation: ConversationId },
    /// The planner's block could not be read, and this turn asks for it again.
    PlanRepairRequested { turn: u32 },
    /// It has these milestones and tasks, in place of any before.
    PlanApplied(Plan),
    /// A task was added, edited, assigned, closed or reopened.
    TaskSet(Task),
    /// A task was taken out of the plan.
    TaskRemoved { key: String },
    /// Its tasks are carried out one by one, and meet on this worktree's branch.
    CooperationEnabled { integration: WorktreeId },
    /// Its results are published as draft pull requests on this forge, or no longer.
    PublishingSet { forge: Option<ForgeId> },
    /// It is supervised under this policy. What has been used of each bound still counts.
    SupervisionSet {
        mandate: SupervisionPolicy,
        at: DateTime<Utc>,
    },
    /// The policy is at work.
    SupervisionPlayed { at: DateTime<Utc> },
    /// The policy starts nothing until it is played again. Agents that are at work go on.
    SupervisionPaused { at: DateTime<Utc>, by_restart: bool },
    /// A person or a hard stop ended the policy's work, and the turns of the `halted` attempts.
    SupervisionStopped {
        at: DateTime<Utc>,
        hard_stop: Option<HardStop>,
        halted: Vec<AttemptId>,
    },
    /// The policy has done all that it may do.
    SupervisionCompleted { at: DateTime<Utc> },
    /// The policy acted, for this reason. Unless the action `failed`, its own events follow in the same command.
    ActionTaken(ActionRecord),
    /// No attempt is left that could succeed. This is advice, and changes nothing.
    FoundStuck(Stuck),
    /// It was deleted. Its events and snapshots remain.
    Deleted {},
}
