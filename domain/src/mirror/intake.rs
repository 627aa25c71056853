//! What follows from one reading of an issue or of the milestone.
//!
//! The forge's changes and any conflicts are recorded before anything is sent back, and the reading becomes the new
//! base. So the losing value is in the log before it is overwritten, and whatever still differs is ours to send.

use chrono::{DateTime, Utc};

use super::{
    Agreement, Conflict, Field, Fields, Merge, Milestone, Mirror, MirrorCommand, Side, Subject,
    TroubleKind,
};
use crate::flight::{FlightCommand, FlightState};

/// The times that decide a conflict.
#[derive(Clone, Copy)]
pub struct Clock {
    pub edited_here: DateTime<Utc>,
    pub edited_there: DateTime<Utc>,
    pub now: DateTime<Utc>,
}

impl Clock {
    /// A forge tells the time in whole seconds, and a tie goes to us.
    fn newer(self) -> Side {
        if self.edited_there.timestamp() > self.edited_here.timestamp() {
            Side::Host
        } else {
            Side::Local
        }
    }

    fn conflict(
        self,
        (task, issue): (Subject, Option<u64>),
        field: Field,
        local: &Fields,
        host: &Fields,
    ) -> MirrorCommand {
        let local_value = local.show(field);
        let host_value = host.show(field);
        let winner = self.newer();
        MirrorCommand::NoteConflict(Conflict {
            number: 0,
            task,
            issue,
            field,
            winner,
            local_value,
            host_value,
            at: self.now,
        })
    }
}

/// The commands that one reading leads to.
#[derive(Default)]
pub struct Intake {
    pub flight: Option<FlightCommand>,
    pub mirror: Vec<MirrorCommand>,
}

impl Mirror {
    pub fn take_in_issue(
        &self,
        board: &FlightState<'_>,
        task: &Subject,
        mut issue: Agreement,
        clock: Clock,
    ) -> Intake {
        let record = self.record(task);
        let mut intake = Intake::default();
        let agreed = self.agreed(task);
        let sent = record.and_then(|record| record.sent.as_ref());
        if let Some(agreed) = agreed.filter(|agreed| issue.fence < agreed.fence) {
            issue = agreed.clone();
        }
        if record
            .and_then(|record| record.trouble.as_ref())
            .is_some_and(|it| it.kind != TroubleKind::Refused)
        {
            intake
                .mirror
                .push(MirrorCommand::NoteTrouble(task.clone(), None));
        }
        let mut is_settled = issue.fields.closed;
        if let Some(((_, tracking), local)) = self.source(board, task).zip(self.wanted(board, task))
        {
            let former = self
                .former
                .iter()
                .find(|it| it.task == *task)
                .and_then(|it| it.agreed.as_ref());
            let base = agreed.or(former.filter(|it| it.number == issue.number && sent.is_none()));
            let base = base
                .map(|agreed| &agreed.fields)
                .or(sent)
                .cloned()
                .unwrap_or_default();
            let Merge { fields, conflicts } =
                Merge::of(&base, sent, &local, &issue.fields, clock.newer());
            let subject = || (task.clone(), Some(issue.number));
            intake.mirror.extend(
                conflicts
                    .into_iter()
                    .map(|it| clock.conflict(subject(), it, &local, &issue.fields)),
            );

            let pulled = local.differences(&fields);
            let mut tracking = tracking.clone();
            tracking.set_closed(fields.closed, task.as_deref(), board.attempts);
            if pulled.contains(&Field::Labels) {
                tracking.labels = fields.labels.clone();
            }
            let title = pulled.contains(&Field::Title).then(|| fields.title.clone());
            intake.flight = Some(match task.clone() {
                Some(key) => FlightCommand::TrackTask {
                    key,
                    title,
                    tracking,
                },
                None => {
                    intake.mirror.push(MirrorCommand::TrackOwnIssue(tracking));
                    FlightCommand::Edit {
                        title,
                        objective: None,
                    }
                }
            });
            is_settled = fields.differences(&issue.fields).is_empty();
        }
        intake.mirror.push(MirrorCommand::Agree {
            task: task.clone(),
            issue,
            is_settled,
        });
        intake
    }

    pub fn take_in_milestone(
        &self,
        board: &FlightState<'_>,
        milestone: Milestone,
        clock: Clock,
    ) -> Intake {
        let titled = |title: &crate::Text| Fields::new(title.inline(), false, []);
        let base = self
            .milestone
            .as_ref()
            .map(|known| titled(&known.title))
            .unwrap_or_default();
        let local = titled(&board.flight.details.title);
        let host = titled(&milestone.title);
        let Merge { fields, conflicts } = Merge::of(&base, None, &local, &host, clock.newer());
        let conflicts = conflicts
            .iter()
            .map(|_| clock.conflict((None, None), Field::Milestone, &local, &host));
        Intake {
            mirror: conflicts
                .chain([MirrorCommand::AgreeOnMilestone(milestone)])
                .collect(),
            flight: (fields != local).then_some(FlightCommand::Edit {
                title: Some(fields.title),
                objective: None,
            }),
        }
    }
}
