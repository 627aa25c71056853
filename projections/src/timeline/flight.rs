//! The entries that tell of a Flight as a whole.

use flightdeck_domain::flight::FlightEvent;
use flightdeck_domain::issue::IssueEvent;
use flightdeck_domain::message::{MessageEvent, MessageKind};
use flightdeck_domain::worktree::WorktreeEvent;

use super::TimelineKind::{self, *};
use super::quote;

pub(super) fn of_flight(event: FlightEvent) -> Option<(TimelineKind, String)> {
    Some(match event {
        FlightEvent::Created(details) => (Created, format!("created: {}", quote(&details.title))),
        FlightEvent::Edited {
            title: Some(title),
            objective,
        } => {
            let also = if objective.is_some() {
                "objective edited, and "
            } else {
                ""
            };
            (Edited, format!("{also}retitled: {}", quote(&title)))
        }
        FlightEvent::Edited { .. } => (Edited, "objective edited".into()),
        FlightEvent::Prioritised { priority } => (Edited, format!("priority set to {priority}")),
        FlightEvent::JudgeStarted(_) => (TimelineKind::Checked, "the judge was asked".into()),
        FlightEvent::JudgeDismissed {} => return None,
        FlightEvent::PlanningStarted { .. } => (Planned, "planning started".into()),
        FlightEvent::PlanApplied(plan) => {
            let keys: Vec<_> = plan.tasks.iter().map(|task| task.key.as_str()).collect();
            (Handoff, format!("plan applied: {}", keys.join(", ")))
        }
        FlightEvent::TaskSet(task) => {
            let how = if task.tracking.closed {
                "closed"
            } else {
                "set"
            };
            (
                Planned,
                format!("task `{}` {how}: {}", task.key, quote(&task.title)),
            )
        }
        FlightEvent::TaskRemoved { key } => (Planned, format!("task `{key}` removed")),
        FlightEvent::CooperationEnabled { .. } => (Planned, "made cooperative".into()),
        FlightEvent::SupervisionSet { mandate, .. } => (
            Supervision,
            match mandate.policy {
                Some(it) => {
                    format!(
                        "supervised, within ${} and {} minutes",
                        it.max_total_cost, it.max_duration_minutes
                    )
                }
                None => "assisted".into(),
            },
        ),
        FlightEvent::PublishingSet { forge: Some(_) } => {
            (PullRequest, "results get draft pull requests".into())
        }
        FlightEvent::PublishingSet { .. } => {
            (PullRequest, "results no longer get pull requests".into())
        }
        FlightEvent::SupervisionPlayed { .. } => (Supervision, "supervision runs".into()),
        FlightEvent::SupervisionPaused { by_restart, .. } => (
            Supervision,
            format!(
                "supervision paused{}",
                if by_restart { " by a restart" } else { "" }
            ),
        ),
        FlightEvent::SupervisionStopped {
            hard_stop: Some(stop),
            ..
        } => (Escalation, format!("hard stop: {}", stop.reason.inline())),
        FlightEvent::SupervisionStopped { .. } => (Supervision, "supervision stopped".into()),
        FlightEvent::SupervisionCompleted { .. } => (Supervision, "supervision completed".into()),
        FlightEvent::ActionTaken(record) => {
            let failed = if record.failed { " (failed)" } else { "" };
            (
                Supervision,
                format!(
                    "{}{failed}, because {}",
                    record.action.kind,
                    quote(&record.action.reason)
                ),
            )
        }
        FlightEvent::FoundStuck(stuck) => {
            let untried = stuck
                .suggested_agent
                .map(|agent| format!("; `{agent}` has not been tried"))
                .unwrap_or_default();
            (
                Escalation,
                format!("stuck: every attempt has failed or was cancelled{untried}"),
            )
        }
        FlightEvent::StandardsSet(_)
        | FlightEvent::PlanRepairRequested { .. }
        | FlightEvent::Deleted {} => {
            return None;
        }
    })
}

pub(super) fn of_issue(event: IssueEvent) -> Option<(TimelineKind, String)> {
    Some(match event {
        IssueEvent::Linked {
            ticket,
            launched: true,
            ..
        } => (Linked, format!("launched from {ticket}")),
        IssueEvent::Linked { ticket, .. } => (Linked, format!("{ticket} linked")),
        IssueEvent::Unlinked { ticket, .. } => (Unlinked, format!("{ticket} unlinked")),
        _ => return None,
    })
}

pub(super) fn of_message(event: MessageEvent) -> Option<(TimelineKind, String)> {
    let MessageEvent::Posted(it) = event else {
        return None;
    };
    let kind = if it.kind == MessageKind::Blocker {
        Escalation
    } else {
        Handoff
    };
    Some((
        kind,
        format!(
            "{}: {} from {}: {}",
            it.short_id,
            it.kind,
            it.sender.name,
            quote(&it.body)
        ),
    ))
}

/// For a worktree that is no attempt's: the integration branch, or that of a linked conversation.
pub(super) fn of_integration(event: WorktreeEvent) -> Option<(TimelineKind, String)> {
    Some(match event {
        WorktreeEvent::LandingChecked(run) => (
            Checked,
            format!("on the tree that would land, {}", run.describe()),
        ),
        WorktreeEvent::Landed { commit } => (Landed, format!("landed as {:.12}", commit.as_str())),
        WorktreeEvent::LandingFailed { problem, .. } => (Problem, format!("not landed: {problem}")),
        _ => return None,
    })
}
