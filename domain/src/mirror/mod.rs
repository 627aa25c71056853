//! A Flight's mirror: each task is an issue on a forge, under a milestone named for the Flight.
//!
//! Its state is what the two sides last agreed on. What is still to be sent follows from that and from the Flight, so
//! no edit waits in a queue that could lose it.

mod decide;
mod event;
mod intake;
mod merge;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

pub use self::decide::{MirrorCommand, MirrorError};
pub use self::event::MirrorEvent;
pub use self::intake::{Clock, Intake};
pub use self::merge::{Field, Fields, Merge, Side, fitted};
use crate::flight::FlightState;
use crate::plan::Tracking;
use crate::{Entity, FlightId, ForgeId, HostId, MirrorId, Problem, Text};

/// A task's key. `None` is the Flight itself, which has an issue of its own while it has no plan.
pub type Subject = Option<String>;

/// The Flight and the repository that a mirror joins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub flight: FlightId,
    pub forge: ForgeId,
    pub repository: String,
    /// The one whose server keeps it up.
    pub host: HostId,
}

/// The forge's milestone that stands for the Flight.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Milestone {
    /// What the forge's API calls it by.
    pub id: u64,
    pub title: Text,
}

/// An issue as it was when it was last read or written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Agreement {
    pub number: u64,
    pub url: String,
    pub fields: Fields,
    /// Its time of change by the forge's clock. A reading that is older says nothing.
    pub fence: DateTime<Utc>,
    /// The mirror's milestone when the issue was last in it. An issue that is still there follows the mirror on.
    pub milestone: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum TroubleKind {
    Deleted,
    Transferred,
    Refused,
}

/// Why one issue cannot be mirrored until a person acts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trouble {
    pub kind: TroubleKind,
    pub problem: Problem,
}

/// What a mirror knows of one task and its issue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub task: Subject,
    pub agreed: Option<Agreement>,
    /// A write that may or may not have arrived.
    pub sent: Option<Fields>,
    pub trouble: Option<Trouble>,
    /// Whether its task has gone, and its issue was closed for that.
    pub retired: bool,
    /// The issues that were given up for a new one, and must not be adopted again.
    pub abandoned: Vec<u64>,
}

/// A field that both sides changed, and which side won.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Conflict {
    /// From 1, and never used twice in one mirror.
    pub number: u32,
    pub task: Subject,
    /// `None` for the milestone.
    pub issue: Option<u64>,
    pub field: Field,
    pub winner: Side,
    pub local_value: Text,
    pub host_value: Text,
    pub at: DateTime<Utc>,
}

/// What a Flight's tasks and their issues last agreed on, and the conflicts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mirror {
    pub target: Target,
    pub stopped: bool,
    pub milestone: Option<Milestone>,
    pub records: Vec<Record>,
    /// Those of an earlier connection. An issue that is adopted again is merged from what was agreed then.
    former: Vec<Record>,
    /// The labels and the state of the Flight's own issue, which the Flight has no place for.
    pub own: Tracking,
    /// Those that nobody has acknowledged.
    pub conflicts: Vec<Conflict>,
    last_conflict: u32,
    /// Why the forge cannot be used at all.
    pub problem: Option<Problem>,
}

/// How a mirror stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, async_graphql::Enum)]
pub enum MirrorState {
    /// Nothing is left to send.
    InSync,
    /// Something is.
    Pending,
    /// One of its issues has a problem. The others are kept up.
    Degraded,
    /// The forge cannot be used. It is tried again by itself.
    Failing,
    /// It was stopped.
    Stopped,
}

impl Mirror {
    pub fn record(&self, task: &Subject) -> Option<&Record> {
        self.records.iter().find(|record| record.task == *task)
    }

    pub fn agreed(&self, task: &Subject) -> Option<&Agreement> {
        self.record(task)?.agreed.as_ref()
    }

    /// All that has an issue or is to get one, in the order of the plan. Those whose task has gone come last.
    pub fn subjects(&self, board: &FlightState<'_>) -> Vec<Subject> {
        let mut subjects = match &board.flight.plan {
            Some(plan) => plan
                .tasks
                .iter()
                .map(|task| Some(task.key.clone()))
                .collect(),
            None => vec![None],
        };
        let dropped = self
            .records
            .iter()
            .filter(|record| !record.retired && !subjects.contains(&record.task));
        subjects.extend(Vec::from_iter(dropped.map(|record| record.task.clone())));
        subjects
    }

    /// Its title and its tracking. `None` once it has gone.
    pub fn source<'a>(
        &'a self,
        board: &FlightState<'a>,
        task: &Subject,
    ) -> Option<(&'a Text, &'a Tracking)> {
        match (&board.flight.plan, task) {
            (Some(plan), Some(key)) => plan
                .task(key)
                .ok()
                .map(|task| (&task.title, &task.tracking)),
            (None, None) => Some((&board.flight.details.title, &self.own)),
            _ => None,
        }
    }

    /// What its issue should say. That of a task that has gone is closed, and otherwise left as it is.
    pub fn wanted(&self, board: &FlightState<'_>, task: &Subject) -> Option<Fields> {
        let Some((title, tracking)) = self.source(board, task) else {
            return self.agreed(task).map(|agreed| Fields {
                closed: true,
                ..agreed.fields.clone()
            });
        };
        let closed = tracking.is_closed(task.as_deref(), board.attempts);
        Some(Fields::new(
            title.inline(),
            closed,
            tracking.labels.iter().map(Text::inline),
        ))
    }

    /// Whether the forge has yet to be told something about it.
    pub fn is_behind_on(&self, board: &FlightState<'_>, task: &Subject) -> bool {
        match (self.agreed(task), self.wanted(board, task)) {
            (Some(agreed), Some(wanted)) => !agreed.fields.differences(&wanted).is_empty(),
            (_, wanted) => wanted.is_some(),
        }
    }

    pub fn troubles(&self) -> impl Iterator<Item = (&Record, &Trouble)> {
        self.records
            .iter()
            .filter_map(|record| Some((record, record.trouble.as_ref()?)))
    }

    pub fn state(&self, board: &FlightState<'_>) -> MirrorState {
        let is_named = self
            .milestone
            .as_ref()
            .is_some_and(|it| it.title == fitted(board.flight.details.title.inline()));
        match () {
            () if self.stopped => MirrorState::Stopped,
            () if self.problem.is_some() => MirrorState::Failing,
            () if self.troubles().next().is_some() => MirrorState::Degraded,
            () if is_named
                && !self
                    .subjects(board)
                    .iter()
                    .any(|it| self.is_behind_on(board, it)) =>
            {
                MirrorState::InSync
            }
            () => MirrorState::Pending,
        }
    }

    fn record_mut(&mut self, task: Subject) -> &mut Record {
        let index = self
            .records
            .iter()
            .position(|record| record.task == task)
            .unwrap_or_else(|| {
                self.records.push(Record {
                    task,
                    ..Record::default()
                });
                self.records.len() - 1
            });
        &mut self.records[index]
    }
}

impl Entity for Mirror {
    const KIND: &'static str = "mirror";

    type Id = MirrorId;
    type Opening = Target;
    type Command = MirrorCommand;
    type Event = MirrorEvent;
    type Error = MirrorError;

    fn opened(target: Target) -> MirrorEvent {
        MirrorEvent::Started(target)
    }

    fn begin(event: MirrorEvent) -> Option<Self> {
        let MirrorEvent::Started(target) = event else {
            return None;
        };
        let (records, former, own, conflicts) = Default::default();
        Some(Self {
            target,
            stopped: false,
            milestone: None,
            records,
            former,
            own,
            conflicts,
            last_conflict: 0,
            problem: None,
        })
    }

    fn decide(&self, command: MirrorCommand) -> Result<Vec<MirrorEvent>, MirrorError> {
        self.handle(command)
    }

    fn evolve(&mut self, event: MirrorEvent) {
        use MirrorEvent::*;
        match event {
            Started(target) => {
                if target.forge != self.target.forge {
                    self.former.retain(|old| {
                        !self
                            .records
                            .iter()
                            .any(|it| it.task == old.task && it.agreed.is_some())
                    });
                    self.former
                        .extend(self.records.drain(..).filter(|it| it.agreed.is_some()));
                    self.milestone = None;
                }
                self.target = target;
                self.stopped = false;
            }
            Stopped {} => (self.stopped, self.problem) = (true, None),
            MilestoneAgreed(milestone) => self.milestone = Some(milestone),
            WriteBegun { task, fields } => {
                let record = self.record_mut(task);
                record.sent = Some(fields);
                record.retired = false;
            }
            IssueAgreed { task, issue } => {
                let record = self.record_mut(task);
                record.agreed = Some(issue);
                record.sent = None;
                record.retired = false;
            }
            OwnIssueTracked(tracking) => self.own = tracking,
            IssueTroubled { task, trouble } => self.record_mut(task).trouble = Some(trouble),
            IssueRecovered { task } => self.record_mut(task).trouble = None,
            IssueRetired { task } => {
                let record = self.record_mut(task);
                record.retired = true;
                record.trouble = None;
            }
            IssueAbandoned { task, number } => {
                let record = self.record_mut(task);
                record.agreed = None;
                record.sent = None;
                record.trouble = None;
                record.abandoned.push(number);
            }
            ConflictFound(conflict) => {
                self.last_conflict = conflict.number;
                self.conflicts.push(conflict);
            }
            ConflictsAcknowledged { numbers } => {
                self.conflicts.retain(|it| !numbers.contains(&it.number))
            }
            Failed { problem } => self.problem = Some(problem),
            Recovered {} => self.problem = None,
        }
    }
}
