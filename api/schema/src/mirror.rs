//! A Flight's mirror, its issues and its conflicts.

use async_graphql::{Context, Enum, ID, Object, SimpleObject};
use flightdeck_domain::mirror;
use flightdeck_domain::mirror::{
    Field as MirrorField, MirrorState, Side as MirrorSide, Subject, TroubleKind,
};
use flightdeck_integrations::forge::{RoundStatus, pulse_of};
use flightdeck_projections::Shared;
use flightdeck_projections::flight::FlightView;

use crate::app;
use crate::scalar::{Time, int};
use crate::text::{Problem, plain, plain_list};

pub struct Mirror {
    pub row: Shared<mirror::Mirror>,
    pub flight: Shared<FlightView>,
    pub is_past: bool,
}

impl Mirror {
    fn pulse(&self, context: &Context<'_>) -> RoundStatus {
        if self.is_past {
            RoundStatus::default()
        } else {
            pulse_of(&app(context).integrations, &self.row.id)
        }
    }

    fn told(&self, problem: &flightdeck_domain::Problem) -> Problem {
        Problem::about(problem, &self.flight.flight().details.short_id)
    }

    fn issue(&self, task: Subject) -> MirroredIssue {
        let agreed = self.row.agreed(&task);
        let trouble = self.row.record(&task).and_then(|it| it.trouble.as_ref());
        MirroredIssue {
            state: match trouble.map(|trouble| trouble.kind) {
                Some(TroubleKind::Deleted) => MirroredIssueState::Deleted,
                Some(TroubleKind::Transferred) => MirroredIssueState::Transferred,
                Some(TroubleKind::Refused) => MirroredIssueState::Refused,
                None if self.row.is_behind_on(&self.flight.board(), &task) => {
                    MirroredIssueState::Pending
                }
                None => MirroredIssueState::InSync,
            },
            number: agreed.map(|it| int(it.number)),
            url: agreed.map(|it| it.url.clone()),
            title: agreed.map(|it| plain(&it.fields.title)),
            closed: agreed.map(|it| it.fields.closed),
            labels: agreed
                .map(|it| plain_list(&it.fields.labels))
                .unwrap_or_default(),
            problem: trouble.map(|trouble| self.told(&trouble.problem)),
            task_key: task,
        }
    }
}

/// Keeps each task of a Flight the same as an issue on a forge, under a milestone named for the Flight.
#[Object]
impl Mirror {
    /// The connection.
    async fn forge_id(&self) -> ID {
        (&self.row.target.forge).into()
    }

    /// `OWNER/NAME`.
    async fn repository(&self) -> &str {
        &self.row.target.repository
    }

    /// How it stands. Conflicts do not change this, since each is settled when it is found.
    async fn state(&self) -> MirrorState {
        self.row.state(&self.flight.board())
    }

    /// Why it is `FAILING`.
    async fn problem(&self) -> Option<Problem> {
        self.row.problem.as_ref().map(|problem| self.told(problem))
    }

    /// The name of its milestone on the forge.
    async fn milestone(&self) -> Option<String> {
        self.row
            .milestone
            .as_ref()
            .map(|milestone| plain(&milestone.title))
    }

    /// In the order of the plan. A Flight with no plan has one, for itself.
    async fn issues(&self) -> Vec<MirroredIssue> {
        self.row
            .subjects(&self.flight.board())
            .into_iter()
            .map(|task| self.issue(task))
            .collect()
    }

    /// Those that nobody has acknowledged, oldest first.
    async fn conflicts(&self) -> Vec<MirrorConflict> {
        let conflict = |it: &mirror::Conflict| MirrorConflict {
            number: int(it.number),
            task_key: it.task.clone(),
            issue_number: it.issue.map(int),
            field: it.field,
            winner: it.winner,
            local_value: plain(&it.local_value),
            host_value: plain(&it.host_value),
            at: Time(it.at),
        };
        self.row.conflicts.iter().map(conflict).collect()
    }

    /// When anything about it last changed.
    async fn changed_at(&self) -> Time {
        Time(self.row.updated.at)
    }

    /// When this server last finished a round. That is no event, so it is null in the past and after a restart.
    async fn checked_at(&self, context: &Context<'_>) -> Option<Time> {
        self.pulse(context).checked_at.map(Time)
    }

    /// Whether a round is under way, or has been asked for. That is no event either.
    async fn syncing(&self, context: &Context<'_>) -> bool {
        self.pulse(context).is_syncing()
    }
}

/// One task's issue, as it was when it was last read or written.
#[derive(SimpleObject)]
struct MirroredIssue {
    /// Null for the issue of a Flight with no plan.
    task_key: Option<String>,
    /// How it stands.
    state: MirroredIssueState,
    /// Null until it is made.
    number: Option<i32>,
    /// Its page.
    url: Option<String>,
    /// Its title.
    title: Option<String>,
    /// Whether it is closed.
    closed: Option<bool>,
    /// Its labels.
    labels: Vec<String>,
    /// What is wrong with it.
    problem: Option<Problem>,
}

/// A field that both sides changed, each in its own way. The newer value has won, and the other is kept here.
#[derive(SimpleObject)]
struct MirrorConflict {
    /// Never used twice in one mirror.
    number: i32,
    /// The task.
    task_key: Option<String>,
    /// Null for the milestone.
    issue_number: Option<i32>,
    /// The field.
    field: MirrorField,
    /// The side whose value both now hold.
    winner: MirrorSide,
    /// What it was here.
    local_value: String,
    /// What it was on the forge.
    host_value: String,
    /// When it was found.
    at: Time,
}

/// How one mirrored issue stands.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
enum MirroredIssueState {
    /// Nothing is left to send.
    InSync,
    /// It is still to be made or changed.
    Pending,
    /// It was deleted, or is hidden from the token.
    Deleted,
    /// It was moved to another repository.
    Transferred,
    /// The forge does not take a change to it.
    Refused,
}
