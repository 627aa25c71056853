//! A Flight's timeline: the events that a person would tell of, each in a line.

use chrono::{DateTime, Utc};
use flightdeck_domain::attempt::AttemptEvent;
use flightdeck_domain::conversation::{ConversationEvent, Outcome};
use flightdeck_domain::flight::FlightEvent;
use flightdeck_domain::log::Recorded;
use flightdeck_domain::worktree::WorktreeEvent;
use flightdeck_domain::{AttemptId, Event, Position, Text, headline};

use crate::attempt::AttemptRows;
use crate::transcript::{describe_answer, describe_end};

/// The types of the events that give an entry.
pub const EVENT_TYPES: &[&str] = &[
    "flight.created",
    "flight.edited",
    "flight.prioritised",
    "attempt.launched",
    "attempt.accepted",
    "attempt.rejected",
    "attempt.cancelled",
    "attempt.resumed",
    "conversation.message_queued",
    "conversation.turn_started",
    "conversation.turn_ended",
    "conversation.permission_requested",
    "conversation.permission_answered",
    "worktree.preparation_failed",
    "worktree.snapshot_failed",
    "worktree.lost",
    "worktree.removed",
    "worktree.restored",
    "worktree.landed",
    "worktree.landing_failed",
];

const QUOTED: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimelineKind {
    Created,
    Edited,
    Launched,
    Handoff,
    Message,
    TurnStarted,
    TurnEnded,
    PermissionRequested,
    PermissionAnswered,
    Accepted,
    Rejected,
    Cancelled,
    Resumed,
    WorktreeRemoved,
    Restored,
    Landed,
    Problem,
}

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
        };
        let rows = attempts.iter().find(owns);
        let (kind, summary) = match event {
            Event::Flight(event) => of_flight(event)?,
            Event::Attempt(event) => of_attempt(event, rows?, attempts),
            Event::Conversation(event) => of_conversation(event)?,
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
            summary: rows.map_or(summary.clone(), |rows| format!("{}: {summary}", rows.launch().short_id)),
        })
    }
}

fn quote(text: &Text) -> String {
    headline(text.inline(), QUOTED)
}

fn of_flight(event: FlightEvent) -> Option<(TimelineKind, String)> {
    Some(match event {
        FlightEvent::Created(charter) => (TimelineKind::Created, format!("created: {}", quote(&charter.title))),
        FlightEvent::Edited { title: Some(title), objective } => {
            let also = if objective.is_some() { "objective edited, and " } else { "" };
            (TimelineKind::Edited, format!("{also}retitled: {}", quote(&title)))
        }
        FlightEvent::Edited { .. } => (TimelineKind::Edited, "objective edited".into()),
        FlightEvent::Prioritised { priority } => (TimelineKind::Edited, format!("priority set to {priority}")),
        FlightEvent::Deleted {} => return None,
    })
}

fn of_attempt(event: AttemptEvent, rows: &AttemptRows, attempts: &[AttemptRows]) -> (TimelineKind, String) {
    match event {
        AttemptEvent::Launched(launch) => {
            let agent = rows.conversation.terms.agent.label();
            match attempts.iter().find(|other| Some(other.id()) == launch.replaces) {
                Some(old) => {
                    (TimelineKind::Handoff, format!("takes over from {}, with {agent}", old.launch().short_id))
                }
                None => (TimelineKind::Launched, format!("launched with {agent}")),
            }
        }
        AttemptEvent::Accepted { tree } => {
            (TimelineKind::Accepted, format!("accepted, with tree {:.12}", tree.as_str()))
        }
        AttemptEvent::Rejected { reason: Some(reason) } => {
            (TimelineKind::Rejected, format!("rejected: {}", quote(&reason)))
        }
        AttemptEvent::Rejected { reason: None } => (TimelineKind::Rejected, "rejected".into()),
        AttemptEvent::Cancelled {} => (TimelineKind::Cancelled, "cancelled".into()),
        AttemptEvent::Resumed {} => (TimelineKind::Resumed, "resumed".into()),
    }
}

fn of_conversation(event: ConversationEvent) -> Option<(TimelineKind, String)> {
    Some(match event {
        ConversationEvent::MessageQueued(message) => (TimelineKind::Message, format!("told: {}", quote(&message.text))),
        ConversationEvent::TurnStarted { turn } => (TimelineKind::TurnStarted, format!("turn {turn} started")),
        ConversationEvent::TurnEnded { turn, outcome } => {
            let went_wrong = matches!(outcome, Outcome::Failed(_) | Outcome::Interrupted);
            (if went_wrong { TimelineKind::Problem } else { TimelineKind::TurnEnded }, describe_end(turn, &outcome))
        }
        ConversationEvent::PermissionRequested(prompt) => {
            (TimelineKind::PermissionRequested, format!("asked to use {}: {}", prompt.tool, quote(&prompt.summary)))
        }
        ConversationEvent::PermissionAnswered { answer, reason, .. } => {
            (TimelineKind::PermissionAnswered, describe_answer(answer, reason.as_ref()))
        }
        _ => return None,
    })
}

fn of_worktree(event: WorktreeEvent, rows: &AttemptRows) -> Option<(TimelineKind, String)> {
    Some(match event {
        WorktreeEvent::PreparationFailed { problem, .. }
        | WorktreeEvent::SnapshotFailed { problem }
        | WorktreeEvent::Lost { problem } => (TimelineKind::Problem, problem.to_string()),
        WorktreeEvent::Removed { problem: Some(problem), .. } => {
            (TimelineKind::Problem, format!("worktree removed, but {problem}"))
        }
        WorktreeEvent::Removed { problem: None, .. } => (TimelineKind::WorktreeRemoved, "worktree removed".into()),
        WorktreeEvent::Restored { path, .. } => (TimelineKind::Restored, format!("restored to {path}")),
        WorktreeEvent::Landed { commit } => {
            (TimelineKind::Landed, format!("landed on {} as {:.12}", rows.worktree.plan.base_branch, commit.as_str()))
        }
        WorktreeEvent::LandingFailed { problem } => (TimelineKind::Problem, format!("not landed: {problem}")),
        _ => return None,
    })
}
