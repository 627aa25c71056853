//! Attempts: one agent's try at a Flight, which is a conversation in a worktree.
//!
//! The attempt's own stream holds only what a person decided. Its status follows from all three streams.

mod status;

use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

pub use self::status::{Action, AttemptError, AttemptStatus, Progress};
use crate::{AttemptId, ConversationId, Entity, FlightId, ShortId, Text, TreeId, WorktreeId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Launch {
    pub short_id: ShortId,
    pub flight: FlightId,
    pub conversation: ConversationId,
    pub worktree: WorktreeId,
    /// The attempt that this one takes over from.
    pub replaces: Option<AttemptId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    Accepted,
    Rejected,
    Cancelled,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub launch: Launch,
    pub verdict: Option<Verdict>,
    pub rejection_reason: Option<Text>,
}

/// `status` is an outside fact here, since it depends on the conversation and the worktree too.
pub struct AttemptCommand {
    pub status: AttemptStatus,
    pub decision: Decision,
}

pub enum Decision {
    Accept { tree: TreeId },
    Reject { reason: Option<Text> },
    Cancel,
    Resume,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(derive(EnumIter, EnumMessage, IntoStaticStr), strum(serialize_all = "snake_case"))]
pub enum AttemptEvent {
    /// An agent was given a Flight to try.
    Launched(Launch),
    /// This tree was accepted as the attempt's result.
    Accepted { tree: TreeId },
    /// The result was turned down.
    Rejected { reason: Option<Text> },
    /// The attempt was called off.
    Cancelled {},
    /// The attempt was taken up again, which undoes an acceptance or a rejection.
    Resumed {},
}

impl Entity for Attempt {
    const KIND: &'static str = "attempt";
    type Id = AttemptId;
    type Opening = Launch;
    type Command = AttemptCommand;
    type Event = AttemptEvent;
    type Error = AttemptError;

    fn opened(launch: Launch) -> AttemptEvent {
        AttemptEvent::Launched(launch)
    }

    fn begin(event: AttemptEvent) -> Option<Self> {
        let AttemptEvent::Launched(launch) = event else { return None };
        Some(Self { launch, verdict: None, rejection_reason: None })
    }

    fn decide(&self, AttemptCommand { status, decision }: AttemptCommand) -> Result<Vec<AttemptEvent>, AttemptError> {
        let (action, event) = match decision {
            Decision::Accept { tree } => (Action::Accept, AttemptEvent::Accepted { tree }),
            Decision::Reject { reason } => (Action::Reject, AttemptEvent::Rejected { reason }),
            Decision::Cancel => (Action::Cancel, AttemptEvent::Cancelled {}),
            Decision::Resume => (Action::Resume, AttemptEvent::Resumed {}),
        };
        self.allows(action, status)?;
        Ok(vec![event])
    }

    fn evolve(&mut self, event: AttemptEvent) {
        (self.verdict, self.rejection_reason) = match event {
            AttemptEvent::Launched(_) => return,
            AttemptEvent::Accepted { .. } => (Some(Verdict::Accepted), None),
            AttemptEvent::Rejected { reason } => (Some(Verdict::Rejected), reason),
            AttemptEvent::Cancelled {} => (Some(Verdict::Cancelled), None),
            AttemptEvent::Resumed {} => (None, None),
        };
    }
}
