//! Calls: one request to one role, and the turns that it takes to answer.

use std::collections::BTreeSet;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

use super::Chain;
use crate::{
    CallId, Code, DeliveryId, Entity, Explain, IssueId, MessageId, Position, Problem, ProjectId,
    RoleId, ShortId, Text, WorktreeId,
};

/// How much longer than its timeout a call may take to start.
const GRACE: TimeDelta = TimeDelta::minutes(10);

/// What sort of request a call is.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, async_graphql::Enum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "lowercase")]
pub enum CallKind {
    /// The user's post in the chat. Its answer is only posted there.
    Post,
    /// For an opinion. An empty answer is a failure.
    Consult,
    /// For a piece of work.
    Direct,
    /// For work on one fixed commit, which the role's folder then holds exactly.
    Handoff,
    /// The work and its task are the other role's from now on, and no answer comes back.
    Transfer,
    /// A reminder's.
    Reminder,
    /// A task that was neither closed nor passed on goes back to its owner.
    Return,
}

impl CallKind {
    /// Whether its answer is brought to whoever asked, beyond being in the chat.
    pub fn returns(self) -> bool {
        matches!(self, Self::Consult | Self::Direct | Self::Handoff)
    }

    pub fn gives_way(self) -> bool {
        matches!(self, Self::Reminder | Self::Return)
    }
}

/// A call as it was made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub short_id: ShortId,
    pub project: ProjectId,
    pub role: RoleId,
    pub kind: CallKind,
    /// The name of a role or a token.
    pub asker: String,
    /// The call that its asker was working on, if that is a role.
    pub parent: Option<CallId>,
    /// The one in the chat that holds its text.
    pub message: MessageId,
    pub delivery: Option<DeliveryId>,
    pub task: Option<IssueId>,
    pub chain: Chain,
    pub timeout_seconds: u32,
}

impl Request {
    pub fn timeout(typed: Option<u32>) -> Result<u32, Problem> {
        let refusal = || {
            Problem::invalid(
                "a timeout is 60 to 86,400 seconds",
                "leave it out for half an hour.",
            )
        };
        Some(typed.unwrap_or(1800))
            .filter(|seconds| (60..=86_400).contains(seconds))
            .ok_or_else(refusal)
    }
}

/// Where a call stands.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr, async_graphql::Enum,
)]
pub enum CallState {
    /// It is in its role's queue.
    Queued,
    /// It is its role's present turn, which may still wait for a slot or a worktree.
    Running,
    /// It waits for answers to calls of its own. Its role is free meanwhile.
    Waiting,
    /// It was answered, if only with a no.
    Succeeded,
    /// Its turn failed, or could not start.
    Failed,
    /// It was cancelled, or its turn was interrupted.
    Cancelled,
}

/// What has happened to a call.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, async_graphql::Enum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[graphql(name = "CallNews")]
pub enum CallUpdate {
    /// It was answered, failed or was cancelled.
    Ended,
    /// It needs a person.
    Blocked,
    /// It has outlasted its timeout.
    Overdue,
}

/// What keeps a call from going on until a person acts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Block {
    /// The id of the request, or of the message, that waits for a person.
    pub by: String,
    pub why: Text,
}

/// The calls that a call waits for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    /// With none, it waits for all of its calls.
    pub calls: Vec<CallId>,
    /// What it wants to be reminded of.
    pub note: Option<Text>,
}

/// How a call ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Ending {
    Succeeded { answer: MessageId },
    Failed { answer: MessageId, problem: Problem },
    Cancelled,
}

/// One request to a role: its turns, the calls that it made, and what its asker has been told.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub request: Request,
    pub state: CallState,
    pub ending: Option<Ending>,
    /// When its first turn got a slot.
    pub started: Option<DateTime<Utc>>,
    /// The events of its turns come after this.
    pub after: Option<Position>,
    pub turns: Vec<u32>,
    /// Where its last turn worked.
    pub worktree: Option<WorktreeId>,
    pub children: Vec<CallId>,
    pub wait: Wait,
    pub block: Option<Block>,
    pub is_overdue: bool,
    told: BTreeSet<CallUpdate>,
    /// On a root: whether a person has been told that its chain met a bound.
    pub escalated: bool,
}

impl Call {
    pub fn is_open(&self) -> bool {
        self.ending.is_none()
    }

    pub fn answer(&self) -> Option<&MessageId> {
        match &self.ending {
            Some(Ending::Succeeded { answer } | Ending::Failed { answer, .. }) => Some(answer),
            _ => None,
        }
    }

    /// What its asker has yet to be told. A role is not told of a block, since only a person can lift that.
    pub fn news(&self) -> Option<CallUpdate> {
        let so = match self.is_open() {
            false => vec![Some(CallUpdate::Ended)],
            true => vec![
                (self.block.is_some() && self.request.parent.is_none())
                    .then_some(CallUpdate::Blocked),
                self.is_overdue.then_some(CallUpdate::Overdue),
            ],
        };
        so.into_iter()
            .flatten()
            .find(|news| self.request.kind.returns() && !self.told.contains(news))
    }

    /// Whether its asker has yet to get its answer.
    pub fn is_outstanding(&self) -> bool {
        self.request.kind.returns() && !self.told.contains(&CallUpdate::Ended)
    }

    /// When it becomes overdue. Its time runs from its first turn, so a queue costs it none.
    pub fn deadline(&self, made: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let from = self.started.unwrap_or(made + GRACE);
        let counts = self.request.kind.returns() && self.is_open() && !self.is_overdue;
        counts.then(|| from + TimeDelta::seconds(self.request.timeout_seconds.into()))
    }

    /// Whether a call that waits can go on. `children` are its own, in order.
    pub fn can_go_on(&self, children: &[Call]) -> bool {
        let outstanding = || {
            self.children
                .iter()
                .zip(children)
                .filter(|(_, child)| child.is_outstanding())
        };
        let names_any = outstanding().any(|(id, _)| self.wait.calls.contains(id));
        let awaited = || outstanding().filter(|(id, _)| !names_any || self.wait.calls.contains(id));
        awaited().all(|(_, child)| !child.is_open())
            || awaited().any(|(_, child)| child.news() == Some(CallUpdate::Overdue))
    }
}

pub enum CallCommand {
    StartTurn {
        turn: u32,
        after: Position,
        worktree: Option<WorktreeId>,
    },
    NoteStart(DateTime<Utc>),
    Branch(CallId),
    TakeTask(IssueId),
    Await(Wait),
    Pause,
    Resume,
    Block(Option<Block>),
    NoteOverdue,
    Relay(CallUpdate),
    Escalate,
    End(Ending),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum CallEvent {
    /// A role was asked for something.
    Made(Box<Request>),
    /// It is this turn of its role's conversation.
    Assigned {
        turn: u32,
        after: Position,
        worktree: Option<WorktreeId>,
    },
    /// Its first turn got a slot, and its timeout runs from here.
    Started { at: DateTime<Utc> },
    /// Its role made a further call for it.
    Branched { call: CallId },
    /// Its role made a task record for it.
    TaskTaken { task: IssueId },
    /// Its role said which answers it wants before it goes on.
    Awaiting(Wait),
    /// Its turn ended with answers outstanding.
    Paused {},
    /// Those have come, or one is overdue, so it is queued for another turn.
    Resumed {},
    /// It needs a person, or with null no longer does.
    Blocked { block: Option<Block> },
    /// It has outlasted its timeout. That cancels nothing.
    Overdue {},
    /// Whoever asked has been told this.
    Relayed { news: CallUpdate },
    /// A call that followed from it met a bound, and a person has been told.
    Escalated {},
    /// It was answered, failed or was cancelled.
    Ended(Ending),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    #[error("it has ended")]
    Ended,
    #[error("one of those calls was not made in this work")]
    NotItsOwn,
    #[error("the call has moved on")]
    OutOfStep,
}

impl Explain for CallError {
    fn code(&self) -> Code {
        match self {
            Self::Ended => Code::IllegalTransition,
            Self::NotItsOwn => Code::InvalidInput,
            Self::OutOfStep => Code::Overtaken,
        }
    }

    fn hint(&self) -> String {
        "`flightdeck team calls` shows where each call stands.".into()
    }
}

impl Entity for Call {
    const KIND: &'static str = "call";
    type Id = CallId;
    type Opening = Request;
    type Command = CallCommand;
    type Event = CallEvent;
    type Error = CallError;

    fn opened(request: Request) -> CallEvent {
        CallEvent::Made(Box::new(request))
    }

    fn begin(event: CallEvent) -> Option<Self> {
        let CallEvent::Made(request) = event else {
            return None;
        };
        Some(Self {
            request: *request,
            state: CallState::Queued,
            ending: None,
            started: None,
            turns: Vec::new(),
            worktree: None,
            after: None,
            children: Vec::new(),
            wait: Wait::default(),
            block: None,
            is_overdue: false,
            told: BTreeSet::new(),
            escalated: false,
        })
    }

    fn decide(&self, command: CallCommand) -> Result<Vec<CallEvent>, CallError> {
        use {CallCommand as Do, CallEvent::*};
        let if_so = |is_so: bool, event| Ok(Vec::from_iter(is_so.then_some(event)));
        let only_in = |state, event| {
            if self.state == state {
                Ok(vec![event])
            } else {
                Err(CallError::OutOfStep)
            }
        };
        match command {
            Do::Relay(news) if self.news() == Some(news) => Ok(vec![Relayed { news }]),
            Do::Relay(_) => Err(CallError::OutOfStep),
            Do::Escalate => if_so(!self.escalated, Escalated {}),
            _ if !self.is_open() => Err(CallError::Ended),
            Do::StartTurn {
                turn,
                after,
                worktree,
            } => only_in(
                CallState::Queued,
                Assigned {
                    turn,
                    after,
                    worktree,
                },
            ),
            Do::NoteStart(at) => if_so(self.started.is_none(), Started { at }),
            Do::Branch(call) => Ok(vec![Branched { call }]),
            Do::TakeTask(task) => if_so(self.request.task.is_none(), TaskTaken { task }),
            Do::Await(wait) if wait.calls.iter().all(|call| self.children.contains(call)) => {
                Ok(vec![Awaiting(wait)])
            }
            Do::Await(_) => Err(CallError::NotItsOwn),
            Do::Pause => only_in(CallState::Running, Paused {}),
            Do::Resume => only_in(CallState::Waiting, Resumed {}),
            Do::Block(block) => if_so(block != self.block, Blocked { block }),
            Do::NoteOverdue => if_so(!self.is_overdue, Overdue {}),
            Do::End(ending) => Ok(vec![Ended(ending)]),
        }
    }

    fn evolve(&mut self, event: CallEvent) {
        use CallEvent::*;
        match event {
            Made(_) => {}
            Assigned {
                turn,
                after,
                worktree,
            } => {
                self.state = CallState::Running;
                self.worktree = worktree;
                self.wait = Wait::default();
                self.after.get_or_insert(after);
                self.turns.push(turn);
            }
            // If it was overdue for not starting, it now has its own time.
            Started { at } => {
                self.started = Some(at);
                self.is_overdue = false;
                self.told.remove(&CallUpdate::Overdue);
            }
            Branched { call } => self.children.push(call),
            TaskTaken { task } => self.request.task = Some(task),
            Awaiting(wait) => self.wait = wait,
            Paused {} => self.state = CallState::Waiting,
            Resumed {} => self.state = CallState::Queued,
            Blocked { block } => {
                self.block = block;
                self.told.remove(&CallUpdate::Blocked);
            }
            Overdue {} => self.is_overdue = true,
            Relayed { news } => _ = self.told.insert(news),
            Escalated {} => self.escalated = true,
            Ended(ending) => {
                self.state = match ending {
                    Ending::Succeeded { .. } => CallState::Succeeded,
                    Ending::Failed { .. } => CallState::Failed,
                    Ending::Cancelled => CallState::Cancelled,
                };
                self.ending = Some(ending);
            }
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::stream::testing::after;

    pub fn call(kind: CallKind) -> Call {
        after(vec![Call::opened(Request {
            short_id: "K-1".into(),
            project: "prj_1".into(),
            role: "rol_0".into(),
            kind,
            asker: "owner".into(),
            parent: None,
            message: "msg_1".into(),
            delivery: None,
            task: None,
            chain: Chain::starting_at("cal_1".into()),
            timeout_seconds: 60,
        })])
    }

    fn with(events: &[CallEvent]) -> Call {
        let mut call = call(CallKind::Consult);
        events.iter().for_each(|event| call.evolve(event.clone()));
        call
    }

    #[test]
    fn time_runs_from_the_start_and_a_call_that_never_starts_has_a_grace() {
        let deadline = |call: Call| call.deadline(DateTime::UNIX_EPOCH).map(|at| at.timestamp());
        let started = CallEvent::Started {
            at: DateTime::from_timestamp(5000, 0).unwrap(),
        };
        assert_eq!(deadline(with(&[])), Some(660));
        assert_eq!(
            deadline(with(&[CallEvent::Overdue {}, started.clone()])),
            Some(5060)
        );
        assert_eq!(deadline(with(&[started, CallEvent::Overdue {}])), None);
    }

    #[test]
    fn a_caller_goes_on_when_what_it_awaits_has_ended_or_one_is_newly_overdue() {
        let open = with(&[]);
        let ended = with(&[CallEvent::Ended(Ending::Cancelled)]);
        let late = with(&[CallEvent::Overdue {}]);
        let known_late = with(&[
            CallEvent::Overdue {},
            CallEvent::Relayed {
                news: CallUpdate::Overdue,
            },
        ]);
        let mut caller = with(&["a", "b"].map(|call| CallEvent::Branched { call: call.into() }));
        let goes_on =
            |caller: &Call, other: &Call| caller.can_go_on(&[ended.clone(), other.clone()]);
        assert_eq!(
            [&open, &ended, &late, &known_late].map(|it| goes_on(&caller, it)),
            [false, true, true, false]
        );
        caller.evolve(CallEvent::Awaiting(Wait {
            calls: vec!["a".into()],
            note: None,
        }));
        assert!(goes_on(&caller, &open));
    }
}
