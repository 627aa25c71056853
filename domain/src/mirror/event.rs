//! What happens to a mirror.

use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

use super::{Agreement, Conflict, Fields, Milestone, Subject, Target, Trouble};
use crate::Problem;
use crate::plan::Tracking;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum MirrorEvent {
    /// A Flight's tasks are to be issues on a forge. With the same connection as before, it goes on from where it stopped.
    Started(Target),
    /// Nothing more is sent or fetched. The issues stay.
    Stopped {},
    /// This is the Flight's milestone, and its name on the forge.
    MilestoneAgreed(Milestone),
    /// These values are about to be sent to a task's issue, which may have to be made. With no `task`, it is the Flight's own.
    WriteBegun { task: Subject, fields: Fields },
    /// This is the task's issue, and what it says. The next merge starts from here.
    IssueAgreed { task: Subject, issue: Agreement },
    /// The Flight's own issue was labelled, closed or reopened on the forge.
    OwnIssueTracked(Tracking),
    /// The issue was deleted or transferred, or the forge does not take a change to it.
    IssueTroubled { task: Subject, trouble: Trouble },
    /// That is over.
    IssueRecovered { task: Subject },
    /// The task has gone, and its issue is no longer looked at.
    IssueRetired { task: Subject },
    /// A person gave up an issue that had gone, so the task gets a new one.
    IssueAbandoned { task: Subject, number: u64 },
    /// Both sides changed one field. The newer side won, and both values are kept here.
    ConflictFound(Conflict),
    /// A person has seen these conflicts.
    ConflictsAcknowledged { numbers: Vec<u32> },
    /// The forge cannot be used. It is tried again by itself.
    Failed { problem: Problem },
    /// It can be used again.
    Recovered {},
}
