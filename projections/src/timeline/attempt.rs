//! The entries that tell of one attempt.

use flightdeck_domain::attempt::AttemptEvent;
use flightdeck_domain::conversation::{ConversationEvent, Outcome};
use flightdeck_domain::worktree::{Rework, WorktreeEvent};

use super::{TimelineKind, quote};
use crate::attempt::AttemptRows;
use crate::transcript::{describe_answer, describe_end};

pub(super) fn of_attempt(
    event: AttemptEvent,
    rows: &AttemptRows,
    attempts: &[AttemptRows],
) -> Option<(TimelineKind, String)> {
    let named = |id| {
        attempts
            .iter()
            .find(|other| other.id() == id)
            .map(|other| &other.launch().short_id)
    };
    Some(match event {
        AttemptEvent::Launched(launch) => {
            let agent = rows.conversation.terms.agent.label();
            let task = launch
                .task
                .map(|key| format!(" on task `{key}`"))
                .unwrap_or_default();
            match (launch.replaces.and_then(named), launch.forked_from) {
                (Some(old), _) => (
                    TimelineKind::Handoff,
                    format!("takes over from {old}{task}, with {agent}"),
                ),
                (_, Some(fork)) => (
                    TimelineKind::Launched,
                    format!(
                        "forked from turn {} of {}, with {agent}",
                        fork.turn,
                        named(fork.attempt)?
                    ),
                ),
                _ => (
                    TimelineKind::Launched,
                    format!("launched{task} with {agent}"),
                ),
            }
        }
        AttemptEvent::Accepted { tree } => (
            TimelineKind::Accepted,
            format!("accepted, with tree {:.12}", tree.as_str()),
        ),
        AttemptEvent::Rejected {
            reason: Some(reason),
        } => (
            TimelineKind::Rejected,
            format!("rejected: {}", quote(&reason)),
        ),
        AttemptEvent::Rejected { reason: None } => (TimelineKind::Rejected, "rejected".into()),
        AttemptEvent::Cancelled {} => (TimelineKind::Cancelled, "cancelled".into()),
        AttemptEvent::Resumed {} => (TimelineKind::Resumed, "resumed".into()),
        AttemptEvent::CommentsSent {} => (TimelineKind::Message, "comments sent".into()),
        AttemptEvent::CollisionFound(it) => {
            let (how, files) = if it.conflicts.is_empty() {
                ("overlaps", it.files)
            } else {
                ("will conflict", it.conflicts)
            };
            (
                TimelineKind::CollisionWarning,
                format!("{how} with {} in {}", it.short_id, files.join(", ")),
            )
        }
        _ => return None,
    })
}

pub(super) fn of_conversation(event: ConversationEvent) -> Option<(TimelineKind, String)> {
    Some(match event {
        ConversationEvent::MessageQueued(message) => (
            TimelineKind::Message,
            format!("told: {}", quote(&message.text)),
        ),
        ConversationEvent::TurnStarted { turn } => {
            (TimelineKind::TurnStarted, format!("turn {turn} started"))
        }
        ConversationEvent::TurnEnded { turn, outcome } => {
            let went_wrong = matches!(outcome, Outcome::Failed(_) | Outcome::Interrupted);
            (
                if went_wrong {
                    TimelineKind::Problem
                } else {
                    TimelineKind::TurnEnded
                },
                describe_end(turn, &outcome),
            )
        }
        ConversationEvent::SilenceNoticed {} => {
            (TimelineKind::Escalation, "silent for a long time".into())
        }
        ConversationEvent::PermissionRequested(prompt) => (
            TimelineKind::PermissionRequested,
            format!("asked to use {}: {}", prompt.tool, quote(&prompt.summary)),
        ),
        ConversationEvent::PermissionAnswered { answer, reason, .. } => (
            TimelineKind::PermissionAnswered,
            describe_answer(answer, reason.as_ref()),
        ),
        _ => return None,
    })
}

pub(super) fn of_worktree(
    event: WorktreeEvent,
    rows: &AttemptRows,
) -> Option<(TimelineKind, String)> {
    Some(match event {
        WorktreeEvent::PreparationFailed { problem, .. }
        | WorktreeEvent::SnapshotFailed { problem }
        | WorktreeEvent::DutyFailed { problem }
        | WorktreeEvent::HookFailed { problem }
        | WorktreeEvent::ExaminationFailed { problem }
        | WorktreeEvent::BaseChecked(flightdeck_domain::worktree::BaseCheck {
            problem: Some(problem),
            ..
        })
        | WorktreeEvent::Lost { problem } => (TimelineKind::Problem, problem.to_string()),
        WorktreeEvent::CheckoutChanged { changes } if !changes.is_empty() => (
            TimelineKind::Problem,
            format!(
                "the checkout changed during a turn with no guard: {}",
                changes.join(", ")
            ),
        ),
        WorktreeEvent::Removed {
            problem: Some(problem),
            ..
        } => (
            TimelineKind::Problem,
            format!("worktree removed, but {problem}"),
        ),
        WorktreeEvent::Removed { problem: None, .. } => {
            (TimelineKind::WorktreeRemoved, "worktree removed".into())
        }
        WorktreeEvent::Restored { path, .. } => {
            (TimelineKind::Restored, format!("restored to {path}"))
        }
        WorktreeEvent::Landed { commit } => (
            TimelineKind::Landed,
            format!(
                "landed on {} as {:.12}",
                rows.worktree.plan.base_branch,
                commit.as_str()
            ),
        ),
        WorktreeEvent::Examined(examination) => (
            TimelineKind::Checked,
            examination.describe(&rows.worktree.plan.recipe.checks),
        ),
        WorktreeEvent::Ranked(placing) => (TimelineKind::Checked, placing.describe()),
        WorktreeEvent::CheckEnded(result) => (
            TimelineKind::Checked,
            format!("check {}", result.describe()),
        ),
        WorktreeEvent::ChecksEnded {
            undone: Some(commit),
            ..
        } => (
            TimelineKind::Checked,
            format!(
                "what was written during the checks was taken out, and is kept in {:.12}",
                commit.as_str()
            ),
        ),
        WorktreeEvent::GateSet(gate) => (
            TimelineKind::ReviewRequested,
            format!(
                "gate set: {}",
                Vec::from_iter(gate.reviewers.iter().map(quote)).join(", ")
            ),
        ),
        WorktreeEvent::ReviewRequested { tree } => (
            TimelineKind::ReviewRequested,
            format!("review of tree {:.12}", tree.as_str()),
        ),
        WorktreeEvent::ReviewerReported { seat, report } => {
            let verdict = report.effective_verdict();
            (
                TimelineKind::ReviewResolved,
                format!(
                    "reviewer {}: {verdict}: {}",
                    seat + 1,
                    quote(&report.summary)
                ),
            )
        }
        WorktreeEvent::ReviewerFailed { seat, problem } => (
            TimelineKind::ReviewResolved,
            format!("reviewer {} gave no verdict: {problem}", seat + 1),
        ),
        WorktreeEvent::GateOverridden { reason, .. } => (
            TimelineKind::Overridden,
            format!("review overridden: {}", quote(&reason)),
        ),
        WorktreeEvent::Accepted {
            r#override: Some(it),
            ..
        } => (
            TimelineKind::Overridden,
            format!(
                "overridden (checks {}, review {}): {}",
                it.checks,
                it.gate,
                quote(&it.reason)
            ),
        ),
        WorktreeEvent::ReworkRequested(Rework::Rewind { turn, .. }) => {
            (TimelineKind::Reworked, format!("rewound to turn {turn}"))
        }
        WorktreeEvent::ReworkRequested(Rework::Update { onto }) => (
            TimelineKind::Reworked,
            format!(
                "updated from {} at {:.12}",
                rows.worktree.plan.base_branch,
                onto.as_str()
            ),
        ),
        WorktreeEvent::ReworkRequested(Rework::Adopt { delivery }) => (
            TimelineKind::Reworked,
            format!("adopted from delivery {delivery}"),
        ),
        WorktreeEvent::Reworked { conflicts } if !conflicts.is_empty() => (
            TimelineKind::Reworked,
            format!("conflicts handed to the agent: {}", conflicts.join(", ")),
        ),
        event => return super::flight::of_integration(event),
    })
}
