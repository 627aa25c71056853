//! Roles: named agents of a project, each with a queue of calls.

use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

use super::{Draft, RoleSettings, Template};
use crate::{CallId, Code, Entity, Explain, MessageId, Position, ProjectId, RoleId};

const LONGEST_QUEUE: usize = 100;

/// How a role came to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, async_graphql::Enum)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum RoleKind {
    /// It was added to the team.
    Member,
    /// It was started with a prompt, and stays until it is stopped.
    Peer,
    /// The same, but it is stopped once it has answered.
    OneOff,
}

/// A role as it was added.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NewRole {
    pub project: ProjectId,
    pub name: String,
    pub kind: RoleKind,
    pub settings: RoleSettings,
}

/// The turn that a role is taking.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActiveCall {
    pub call: CallId,
    pub turn: u32,
    /// The turn's events come after this.
    pub after: Position,
    /// What its worktree held before, if it has had a snapshot.
    pub tree: Option<crate::TreeId>,
}

/// Roles that wait for a person's confirmation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    /// The one that asks the user.
    pub message: MessageId,
    pub roles: Vec<Draft>,
}

/// A member of a team, or a peer: its settings and its queue. Its conversation has the same id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Role {
    pub project: ProjectId,
    pub name: String,
    pub kind: RoleKind,
    pub settings: RoleSettings,
    pub enabled: bool,
    /// Each with whether it gives way to other work.
    queue: Vec<(CallId, bool)>,
    pub shift: Option<ActiveCall>,
    /// Whether its next call starts from the tip of the base.
    pub wants_reset: bool,
    pub proposal: Option<Proposal>,
    pub removed: bool,
    /// Whether its process, worktree and environment have gone since.
    pub cleared: bool,
}

impl Role {
    pub const MOST_IN_A_PROJECT: usize = 100;

    pub fn is_manager(&self) -> bool {
        self.settings.template == Some(Template::Manager)
    }

    pub fn queue(&self) -> impl Iterator<Item = &CallId> {
        self.queue.iter().map(|(call, _)| call)
    }

    pub fn next_call(&self) -> Option<&CallId> {
        self.queue()
            .next()
            .filter(|_| self.enabled && self.shift.is_none())
    }

    /// Whether a call would be taken into its queue.
    pub fn has_room(&self) -> bool {
        !self.removed && self.queue.len() < LONGEST_QUEUE
    }

    pub fn has_work(&self) -> bool {
        self.shift.is_some() || self.next_call().is_some() || (self.removed && !self.cleared)
    }

    fn enqueue(&self, call: CallId, gives_way: bool) -> Decided {
        if !self.has_room() {
            return Err(RoleError::QueueFull);
        }
        let after_last_of_its_kind = self
            .queue
            .iter()
            .rposition(|(_, other)| gives_way || !other)
            .map_or(0, |it| it + 1);
        Ok(vec![RoleEvent::Enqueued {
            call,
            index: after_last_of_its_kind,
            gives_way,
        }])
    }

    fn reorder(&self, first: Vec<CallId>) -> Decided {
        let mut order = Vec::new();
        for call in first.iter().chain(self.queue()) {
            if !self.queue().any(|queued| queued == call) {
                return Err(RoleError::NotQueued);
            }
            order.extend((!order.contains(call)).then(|| call.clone()));
        }
        Ok(Vec::from_iter(
            (!self.queue().eq(&order)).then_some(RoleEvent::Reordered { order }),
        ))
    }
}

pub enum RoleCommand {
    Change(Box<RoleSettings>),
    Enable(bool),
    Enqueue {
        call: CallId,
        gives_way: bool,
    },
    /// Moves these to the front, in this order.
    Reorder(Vec<CallId>),
    Dequeue(CallId),
    StartShift(ActiveCall),
    EndShift,
    Reset(bool),
    Propose(Proposal),
    SettleProposal {
        message: MessageId,
        confirmed: bool,
    },
    Remove,
    NoteCleared,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum RoleEvent {
    /// A role joined a project's team, or a peer was started.
    Added(Box<NewRole>),
    /// These are its settings, for the turns that start from now on.
    Changed(Box<RoleSettings>),
    /// It takes calls again, or takes none. Its queue is kept meanwhile.
    Enabled { enabled: bool },
    /// A call waits at this place in its queue. One that `givesWay` is overtaken by those that do not.
    Enqueued {
        call: CallId,
        index: usize,
        gives_way: bool,
    },
    /// Its queue has this order now.
    Reordered { order: Vec<CallId> },
    /// A call left its queue without a turn.
    Dequeued { call: CallId },
    /// The first call of its queue became a turn of its conversation.
    ShiftStarted(ActiveCall),
    /// That turn is over, and its outcome is with the call.
    ShiftEnded {},
    /// Its next call is to start from the tip of the base, or one has.
    ResetWanted { wanted: bool },
    /// A manager proposed these roles, in place of any earlier proposal.
    Proposed(Proposal),
    /// A person confirmed the proposal, or declined it.
    ProposalSettled { confirmed: bool },
    /// It left the team, and its name is free.
    Removed {},
    /// Its process and its worktree are gone. Its work is in a delivery.
    Cleared {},
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RoleError {
    #[error("it has been removed")]
    Removed,
    #[error("{LONGEST_QUEUE} calls are in its queue already")]
    QueueFull,
    #[error("one of those calls is not in its queue")]
    NotQueued,
    #[error("that is not the proposal which waits")]
    OtherProposal,
    #[error("its queue has changed")]
    OutOfStep,
}

impl Explain for RoleError {
    fn code(&self) -> Code {
        match self {
            Self::QueueFull => Code::RateLimited,
            Self::OutOfStep => Code::Overtaken,
            Self::Removed | Self::NotQueued | Self::OtherProposal => Code::IllegalTransition,
        }
    }

    fn hint(&self) -> String {
        match self {
            Self::Removed => "`flightdeck role add` makes another of that name.",
            Self::QueueFull => "wait for it to work through them, or cancel some.",
            Self::NotQueued | Self::OutOfStep => "`flightdeck role show NAME` lists its queue.",
            Self::OtherProposal => "`flightdeck role list` shows the one that does, if any.",
        }
        .into()
    }
}

type Decided = Result<Vec<RoleEvent>, RoleError>;

impl Entity for Role {
    const KIND: &'static str = "role";
    type Id = RoleId;
    type Opening = NewRole;
    type Command = RoleCommand;
    type Event = RoleEvent;
    type Error = RoleError;

    fn opened(appointment: NewRole) -> RoleEvent {
        RoleEvent::Added(Box::new(appointment))
    }

    fn begin(event: RoleEvent) -> Option<Self> {
        let RoleEvent::Added(appointment) = event else {
            return None;
        };
        let NewRole {
            project,
            name,
            kind,
            settings,
        } = *appointment;
        Some(Self {
            project,
            name,
            kind,
            settings,
            enabled: true,
            queue: Vec::new(),
            shift: None,
            wants_reset: false,
            proposal: None,
            removed: false,
            cleared: false,
        })
    }

    fn decide(&self, command: RoleCommand) -> Decided {
        use {RoleCommand::*, RoleEvent::*};
        let if_so = |is_so: bool, event| Ok(Vec::from_iter(is_so.then_some(event)));
        match command {
            Dequeue(call) => if_so(
                self.queue().any(|queued| *queued == call),
                Dequeued { call },
            ),
            EndShift => if_so(self.shift.is_some(), ShiftEnded {}),
            NoteCleared => if_so(self.removed && !self.cleared, Cleared {}),
            Remove => if_so(!self.removed, Removed {}),
            _ if self.removed => Err(RoleError::Removed),
            Change(settings) => if_so(*settings != self.settings, Changed(settings)),
            Enable(enabled) => if_so(enabled != self.enabled, Enabled { enabled }),
            Enqueue { call, gives_way } => self.enqueue(call, gives_way),
            Reorder(first) => self.reorder(first),
            StartShift(shift) if self.next_call() == Some(&shift.call) => {
                Ok(vec![ShiftStarted(shift)])
            }
            StartShift(_) => Err(RoleError::OutOfStep),
            Reset(wanted) => if_so(wanted != self.wants_reset, ResetWanted { wanted }),
            Propose(proposal) => Ok(vec![Proposed(proposal)]),
            SettleProposal { message, confirmed } => match &self.proposal {
                Some(proposal) if proposal.message == message => {
                    Ok(vec![ProposalSettled { confirmed }])
                }
                _ => Err(RoleError::OtherProposal),
            },
        }
    }

    fn evolve(&mut self, event: RoleEvent) {
        use RoleEvent::*;
        match event {
            Added(_) => {}
            Changed(settings) => self.settings = *settings,
            Enabled { enabled } => self.enabled = enabled,
            Enqueued {
                call,
                index,
                gives_way,
            } => self
                .queue
                .insert(index.min(self.queue.len()), (call, gives_way)),
            Reordered { order } => self
                .queue
                .sort_by_key(|(call, _)| order.iter().position(|it| it == call)),
            Dequeued { call } => self.queue.retain(|(queued, _)| *queued != call),
            ShiftStarted(shift) => {
                self.queue.retain(|(queued, _)| *queued != shift.call);
                self.shift = Some(shift);
            }
            ShiftEnded {} => self.shift = None,
            ResetWanted { wanted } => self.wants_reset = wanted,
            Proposed(proposal) => self.proposal = Some(proposal),
            ProposalSettled { .. } => self.proposal = None,
            Removed {} => (self.removed, self.proposal) = (true, None),
            Cleared {} => self.cleared = true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stream::testing::after;

    #[test]
    fn a_reminder_gives_way_to_later_work_unless_a_person_moves_it() {
        let settings = serde_json::json!({ "agent": { "$text": "claude" }, "host": "h", "repository": "p", "shared": false });
        let settings = serde_json::from_value(settings).unwrap();
        let appointment = NewRole {
            project: "p".into(),
            name: "dev".into(),
            kind: RoleKind::Member,
            settings,
        };
        let mut role: Role = after(vec![Role::opened(appointment)]);
        let mut queue_after = |command| {
            role.decide(command)?
                .into_iter()
                .for_each(|event| role.evolve(event));
            Ok(String::from_iter(role.queue().map(CallId::as_str)))
        };
        for (call, gives_way, queue) in [
            ("r", true, "r"),
            ("a", false, "ar"),
            ("s", true, "ars"),
            ("b", false, "abrs"),
        ] {
            assert_eq!(
                queue_after(RoleCommand::Enqueue {
                    call: call.into(),
                    gives_way
                }),
                Ok(queue.into())
            );
        }
        assert_eq!(
            queue_after(RoleCommand::Reorder(vec![
                "s".into(),
                "b".into(),
                "s".into()
            ])),
            Ok("sbar".into())
        );
        assert_eq!(
            queue_after(RoleCommand::Reorder(vec!["x".into()])),
            Err(RoleError::NotQueued)
        );
    }
}
