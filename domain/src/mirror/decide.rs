//! The rules of a mirror. What it knows already gives no event, so a poll that finds nothing new leaves no trace.

use super::MirrorEvent::{self, *};
use super::{
    Agreement, Conflict, Fields, Milestone, Mirror, Subject, Target, Trouble, TroubleKind,
};
use crate::plan::Tracking;
use crate::{Code, Explain, Problem};

pub enum MirrorCommand {
    Start(Target),
    Stop,
    /// With none named, it is all.
    Acknowledge(Vec<u32>),
    /// Gives up every issue that was deleted or transferred.
    Recreate,
    AgreeOnMilestone(Milestone),
    BeginWrite(Subject, Fields),
    /// `is_settled` says that nothing is left to send, so a write that was begun is no longer expected.
    Agree {
        task: Subject,
        issue: Agreement,
        is_settled: bool,
    },
    TrackOwnIssue(Tracking),
    NoteTrouble(Subject, Option<Trouble>),
    Retire(Subject),
    /// Its number is given here.
    NoteConflict(Conflict),
    NoteHealth(Option<Problem>),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum MirrorError {
    #[error("its mirror is stopped")]
    Stopped,
    #[error("it is mirrored to {0} already")]
    Elsewhere(String),
    #[error("its mirror has no conflict {0} that waits to be acknowledged")]
    NoSuchConflict(u32),
    #[error("none of its issues was deleted or transferred")]
    NothingGone,
}

impl Explain for MirrorError {
    fn code(&self) -> Code {
        match self {
            Self::NoSuchConflict(_) => Code::NotFound,
            _ => Code::IllegalTransition,
        }
    }

    fn hint(&self) -> String {
        match self {
            Self::Stopped => "run `flightdeck mirror start <id>`.",
            Self::Elsewhere(_) => "run `flightdeck mirror stop <id>` first.",
            Self::NoSuchConflict(_) | Self::NothingGone => {
                "`flightdeck mirror show <id>` shows how it stands."
            }
        }
        .into()
    }
}

impl Mirror {
    pub(super) fn handle(&self, command: MirrorCommand) -> Result<Vec<MirrorEvent>, MirrorError> {
        use MirrorCommand::*;
        let event = match command {
            Start(target) if self.stopped => Some(Started(target)),
            Start(target) if target == self.target => None,
            Start(_) => return Err(MirrorError::Elsewhere(self.target.repository.clone())),
            Stop => (!self.stopped).then_some(Stopped {}),
            Acknowledge(numbers) => self.acknowledge(numbers)?,
            _ if self.stopped => return Err(MirrorError::Stopped),
            Recreate => return self.recreate(),
            AgreeOnMilestone(milestone) => {
                (self.milestone.as_ref() != Some(&milestone)).then_some(MilestoneAgreed(milestone))
            }
            BeginWrite(task, fields) => {
                let is_known = self
                    .record(&task)
                    .is_some_and(|record| record.sent.as_ref() == Some(&fields));
                (!is_known).then_some(WriteBegun { task, fields })
            }
            Agree {
                task,
                issue,
                is_settled,
            } => self
                .is_news(&task, &issue, is_settled)
                .then_some(IssueAgreed { task, issue }),
            TrackOwnIssue(tracking) => (tracking != self.own).then_some(OwnIssueTracked(tracking)),
            NoteTrouble(task, trouble)
                if self.record(&task).and_then(|it| it.trouble.as_ref()) == trouble.as_ref() =>
            {
                None
            }
            NoteTrouble(task, Some(trouble)) => Some(IssueTroubled { task, trouble }),
            NoteTrouble(task, None) => Some(IssueRecovered { task }),
            Retire(task) => self
                .record(&task)
                .filter(|record| !record.retired)
                .map(|_| IssueRetired { task }),
            NoteConflict(conflict) => Some(ConflictFound(Conflict {
                number: self.last_conflict + 1,
                ..conflict
            })),
            // A forge that is down words it differently each time.
            NoteHealth(problem)
                if problem.as_ref().map(|it| it.code)
                    == self.problem.as_ref().map(|it| it.code) =>
            {
                None
            }
            NoteHealth(problem) => Some(problem.map_or(Recovered {}, |problem| Failed { problem })),
        };
        Ok(Vec::from_iter(event))
    }

    /// A later time alone is none: a comment moves it too.
    fn is_news(&self, task: &Subject, issue: &Agreement, is_settled: bool) -> bool {
        let Some((record, known)) = self.record(task).zip(self.agreed(task)) else {
            return true;
        };
        (known.number, &known.url, known.milestone) != (issue.number, &issue.url, issue.milestone)
            || !known.fields.differences(&issue.fields).is_empty()
            || (is_settled && record.sent.is_some())
            || record.retired
    }

    fn acknowledge(&self, mut numbers: Vec<u32>) -> Result<Option<MirrorEvent>, MirrorError> {
        let waiting: Vec<_> = self
            .conflicts
            .iter()
            .map(|conflict| conflict.number)
            .collect();
        if let Some(unknown) = numbers.iter().find(|number| !waiting.contains(number)) {
            return Err(MirrorError::NoSuchConflict(*unknown));
        }
        numbers = waiting
            .into_iter()
            .filter(|number| numbers.is_empty() || numbers.contains(number))
            .collect();
        Ok((!numbers.is_empty()).then_some(ConflictsAcknowledged { numbers }))
    }

    fn recreate(&self) -> Result<Vec<MirrorEvent>, MirrorError> {
        let gone = self
            .troubles()
            .filter(|(_, trouble)| trouble.kind != TroubleKind::Refused);
        let events = gone.filter_map(|(it, _)| {
            Some(IssueAbandoned {
                task: it.task.clone(),
                number: it.agreed.as_ref()?.number,
            })
        });
        Some(Vec::from_iter(events))
            .filter(|events| !events.is_empty())
            .ok_or(MirrorError::NothingGone)
    }
}
