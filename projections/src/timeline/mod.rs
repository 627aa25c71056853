//! A Flight's timeline: the events that a person would tell of, each in a line.

mod attempt;
mod flight;
mod forge;

use chrono::{DateTime, Utc};
use flightdeck_domain::log::Recorded;
use flightdeck_domain::worktree::WorktreeEvent;
use flightdeck_domain::{AttemptId, Event, Id, Position, PullId, Text, headline};

use self::attempt::{of_attempt, of_conversation, of_worktree};
use self::flight::{of_flight, of_integration, of_issue, of_message};
use self::forge::{of_mirror, of_pull_request, of_trigger};
use crate::attempt::AttemptRows;

/// The types of the events that give an entry.
pub const EVENT_TYPES: &[&str] = &[
    "flight.created",
    "flight.edited",
    "flight.prioritised",
    "flight.judge_started",
    "flight.planning_started",
    "flight.plan_applied",
    "flight.task_set",
    "flight.task_removed",
    "flight.cooperation_enabled",
    "flight.publishing_set",
    "flight.supervision_set",
    "flight.supervision_played",
    "flight.supervision_paused",
    "flight.supervision_stopped",
    "flight.supervision_completed",
    "flight.action_taken",
    "flight.found_stuck",
    "message.posted",
    "issue.linked",
    "issue.unlinked",
    "mirror.started",
    "mirror.stopped",
    "mirror.conflict_found",
    "mirror.issue_troubled",
    "mirror.failed",
    "mirror.recovered",
    "pull_request.opened",
    "pull_request.pushed",
    "pull_request.observed",
    "pull_request.remarked",
    "pull_request.failed",
    "trigger.launched",
    "attempt.launched",
    "attempt.accepted",
    "attempt.rejected",
    "attempt.cancelled",
    "attempt.resumed",
    "attempt.comments_sent",
    "attempt.collision_found",
    "conversation.silence_noticed",
    "conversation.message_queued",
    "conversation.turn_started",
    "conversation.turn_ended",
    "conversation.permission_requested",
    "conversation.permission_answered",
    "worktree.preparation_failed",
    "worktree.snapshot_failed",
    "worktree.lost",
    "worktree.check_ended",
    "worktree.checks_ended",
    "worktree.gate_set",
    "worktree.duty_failed",
    "worktree.base_checked",
    "worktree.examined",
    "worktree.examination_failed",
    "worktree.ranked",
    "worktree.hook_failed",
    "worktree.checkout_changed",
    "worktree.review_requested",
    "worktree.reviewer_reported",
    "worktree.reviewer_failed",
    "worktree.gate_overridden",
    "worktree.rework_requested",
    "worktree.reworked",
    "worktree.accepted",
    "worktree.landing_checked",
    "worktree.removed",
    "worktree.restored",
    "worktree.landed",
    "worktree.merged",
    "worktree.landing_failed",
];

const QUOTED: usize = 200;

/// What an entry of a timeline tells of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, async_graphql::Enum)]
pub enum TimelineKind {
    /// The Flight was created.
    Created,
    /// Its title, objective or priority changed.
    Edited,
    /// An attempt was launched.
    Launched,
    /// An attempt took over from another, a plan was applied, or a message was posted.
    Handoff,
    /// An agent was given a message.
    Message,
    /// A turn got a slot.
    TurnStarted,
    /// A turn ended well, or was stopped.
    TurnEnded,
    /// An agent asked to use a tool.
    PermissionRequested,
    /// Such a request was answered.
    PermissionAnswered,
    /// An attempt was accepted.
    Accepted,
    /// An attempt was rejected.
    Rejected,
    /// An attempt was cancelled.
    Cancelled,
    /// An attempt was resumed.
    Resumed,
    /// A worktree was removed.
    WorktreeRemoved,
    /// A snapshot was written to a folder.
    Restored,
    /// An attempt landed.
    Landed,
    /// A turn, setup, snapshot, teardown or landing failed.
    Problem,
    /// Planning started, or a task was changed.
    Planned,
    /// A check ended, or a landing's checks did.
    Checked,
    /// A tree was put up for review.
    ReviewRequested,
    /// A reviewer gave a verdict, or failed to.
    ReviewResolved,
    /// A person let something through that was not proven.
    Overridden,
    /// An attempt was rewound, or updated from its base.
    Reworked,
    /// An attempt changes files that another Flight or task changes too.
    CollisionWarning,
    /// A policy was set, played, paused or stopped, or acted.
    Supervision,
    /// A hard stop, a stuck Flight, a silent agent or a blocker.
    Escalation,
    /// An issue was linked to the Flight.
    Linked,
    /// That link was removed.
    Unlinked,
    /// Its mirror started, stopped, recovered, or found a conflict.
    Mirror,
    /// A pull request was pushed, opened, reviewed, commented on, closed or merged.
    PullRequest,
}

/// One item of a Flight's timeline.
#[derive(Clone, Debug, PartialEq)]
pub struct TimelineEntry {
    pub position: Position,
    pub at: DateTime<Utc>,
    pub actor: String,
    pub kind: TimelineKind,
    pub attempt: Option<AttemptId>,
    pub summary: String,
}

impl TimelineEntry {
    /// `attempts` are those of the event's Flight.
    pub fn of(Recorded { envelope, event }: Recorded, attempts: &[AttemptRows]) -> Option<Self> {
        let owns = |rows: &&AttemptRows| {
            [&rows.attempt.id, &rows.conversation.id, &rows.worktree.id].contains(&&envelope.stream)
                || PullId::of(&rows.launch().worktree).as_str() == envelope.stream
        };
        let rows = attempts.iter().find(owns);
        let (kind, summary) = match event {
            Event::Flight(event) => of_flight(event)?,
            Event::Message(event) => of_message(event)?,
            Event::Issue(event) => of_issue(event)?,
            Event::Mirror(event) => of_mirror(event)?,
            Event::PullRequest(event) => of_pull_request(event)?,
            Event::Trigger(event) => of_trigger(event)?,
            Event::Worktree(WorktreeEvent::Merged { commit }) => (
                TimelineKind::Landed,
                format!("merged on the forge as {:.12}", commit.as_str()),
            ),
            Event::Attempt(event) => of_attempt(event, rows?, attempts)?,
            Event::Conversation(event) => rows.and(of_conversation(event))?,
            Event::Worktree(event) if rows.is_none() => of_integration(event)?,
            Event::Worktree(event) => of_worktree(event, rows?)?,
            _ => return None,
        };
        let summary = headline(&summary, 2 * QUOTED);
        Some(Self {
            position: envelope.position,
            at: envelope.at,
            actor: envelope.actor,
            kind,
            attempt: rows.map(AttemptRows::id),
            summary: rows.map_or(summary.clone(), |rows| {
                format!("{}: {summary}", rows.launch().short_id)
            }),
        })
    }
}

fn quote(text: &Text) -> String {
    headline(text.inline(), QUOTED)
}
