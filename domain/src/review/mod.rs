//! The Reviewer Gate: independent agents read one tree, and each gives a verdict on it.

mod report;

use serde::{Deserialize, Serialize};

pub use self::report::{Finding, Report, ReviewVerdict, Severity, TAG};
use crate::conversation::Conversation;
use crate::text::bounded;
use crate::worktree::Worktree;
use crate::{ConversationId, Problem, Text, TreeId};

const MOST_REVIEWERS: usize = 8;
const MOST_CRITERIA: usize = 40;
const LONGEST_CRITERION: usize = 1000;

/// Who must pass a result before it can be accepted, and against what.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gate {
    /// In the form that a launch takes.
    pub reviewers: Vec<Text>,
    pub criteria: Vec<Text>,
}

impl Gate {
    /// What is given replaces that part of `before`. `None` when nothing is given.
    pub fn changed(
        before: Option<&Self>,
        reviewers: &[String],
        criteria: &[String],
    ) -> Result<Option<Self>, Problem> {
        if reviewers.is_empty() && criteria.is_empty() {
            return Ok(None);
        }
        let read =
            |what: &str, given: &[String], kept: Option<&Vec<Text>>, most: usize, longest| {
                let hint = format!("give `--{what}` 1 to {most} times.");
                let refuse =
                    |why: String| Problem::invalid(format!("the Reviewer Gate {why}"), &hint);
                let given = given.iter().map(|it| {
                    bounded(it, longest).map_err(|why| refuse(format!("has a {what} that {why}")))
                });
                match given.collect::<Result<Vec<_>, _>>()? {
                    none if none.is_empty() => kept
                        .cloned()
                        .ok_or_else(|| refuse(format!("needs a {what}"))),
                    many if many.len() > most => {
                        Err(refuse(format!("was given a {what} {} times", many.len())))
                    }
                    some => Ok(some),
                }
            };
        Ok(Some(Self {
            reviewers: read(
                "reviewer",
                reviewers,
                before.map(|it| &it.reviewers),
                MOST_REVIEWERS,
                Text::INLINE_LIMIT,
            )?,
            criteria: read(
                "criterion",
                criteria,
                before.map(|it| &it.criteria),
                MOST_CRITERIA,
                LONGEST_CRITERION,
            )?,
        }))
    }
}

/// Why a person lets something through that is not proven.
pub fn override_reason(reason: &str) -> Result<Text, Problem> {
    let refuse = || {
        Problem::invalid(
            "an override takes a reason of 3 to 2,000 characters",
            "say why it is safe.",
        )
    };
    bounded(reason, 2000)
        .ok()
        .filter(|reason| reason.inline().chars().count() >= 3)
        .ok_or_else(refuse)
}

/// One reviewer's part in a round.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Seat {
    pub conversation: Option<ConversationId>,
    pub outcome: Option<Result<Report, Problem>>,
}

impl Seat {
    pub fn report(&self) -> Option<&Report> {
        self.outcome.as_ref()?.as_ref().ok()
    }

    pub fn state(&self) -> GateState {
        match (&self.outcome, &self.conversation) {
            (None, None) => GateState::Pending,
            (None, Some(_)) => GateState::Running,
            (Some(Err(_)), _) => GateState::Error,
            (Some(Ok(report)), _) => match report.effective_verdict() {
                ReviewVerdict::Pass => GateState::Passed,
                ReviewVerdict::ChangesRequested => GateState::ChangesRequested,
                ReviewVerdict::Blocked => GateState::Blocked,
            },
        }
    }
}

/// Every reviewer, on one tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Round {
    pub tree: TreeId,
    /// One for each of the gate's reviewers.
    pub seats: Vec<Seat>,
}

impl Round {
    pub fn is_over(&self) -> bool {
        self.seats.iter().all(|seat| seat.outcome.is_some())
    }

    /// A builder that has another message is about to change the tree. Under a policy the reviewers take turns, so that
    /// an attempt is never more than one agent.
    pub fn may_start_a_reviewer(
        &self,
        builder: &Conversation,
        worktree: &Worktree,
        is_under_a_policy: bool,
    ) -> bool {
        let must_wait = is_under_a_policy && self.state() == GateState::Running;
        !must_wait
            && !builder.wants_slot()
            && worktree.job.is_none()
            && !worktree.is_being_checked()
    }

    /// It passes only if every reviewer does.
    pub fn state(&self) -> GateState {
        use GateState::*;
        let any = |state: &GateState| self.seats.iter().any(|seat| seat.state() == *state);
        [Running, Pending, ChangesRequested, Blocked, Error, Passed]
            .into_iter()
            .find(any)
            .unwrap_or(Error)
    }
}

/// What a Reviewer Gate, or one reviewer, says of a tree.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, async_graphql::Enum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "snake_case")]
pub enum GateState {
    /// There is no gate.
    Off,
    /// The review has not begun.
    Pending,
    /// A reviewer is at work.
    Running,
    /// Every reviewer passed it.
    Passed,
    /// A reviewer found gaps that the builder can close.
    ChangesRequested,
    /// A reviewer lacked the evidence to decide.
    Blocked,
    /// A reviewer could not be started, failed, or gave no verdict that can be read.
    Error,
    /// A person let it through.
    Overridden,
    /// The tree has changed since the review.
    Stale,
}

impl GateState {
    pub fn clears(self) -> bool {
        matches!(self, Self::Off | Self::Passed | Self::Overridden)
    }

    /// It completes "the review …".
    pub fn describe(self) -> &'static str {
        match self {
            Self::Off => "is not required",
            Self::Pending => "has not begun",
            Self::Running => "is still running",
            Self::Passed => "passed",
            Self::ChangesRequested => "asks for changes",
            Self::Blocked => "is blocked for want of evidence",
            Self::Error => "failed, and gave no verdict",
            Self::Overridden => "was overridden",
            Self::Stale => "was of an earlier tree",
        }
    }
}
