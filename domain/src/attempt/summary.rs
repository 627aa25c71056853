//! What a Flight needs to know of one attempt, for its status, its tasks and its supervision.

use serde::{Deserialize, Serialize};

use super::{Attempt, AttemptStatus, Progress};
use crate::conversation::{Conversation, Outcome, Turn};
use crate::worktree::{Landing, ProofKind, ProofMark, ProofState, Worktree};
use crate::{AttemptId, Code, CommitId, FailureCategory, ShortId, Usage};

/// What a Flight needs to know of one of its attempts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AttemptSummary {
    pub id: AttemptId,
    pub short_id: ShortId,
    pub task: Option<String>,
    pub replaces: Option<AttemptId>,
    pub status: AttemptStatus,
    pub settled: bool,
    /// Set when it failed by itself.
    pub failure: Option<FailureCategory>,
    /// Whether a person interrupted its last turn.
    pub was_stopped: bool,
    /// Whether it will go on by itself after a rate limit.
    pub will_resume: bool,
    pub turns: u32,
    pub open_prompts: usize,
    pub usage: Usage,
    /// Whether its result changes nothing.
    pub is_empty: bool,
    pub evidence: Vec<ProofMark>,
    /// Whether that has changed since it was last ranked.
    pub is_unranked: bool,
    pub delivery: LandingProgress,
}

/// How far a landing has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum LandingProgress {
    #[default]
    None,
    Pending,
    Landed(CommitId),
    Failed(Code),
}

impl From<&Landing> for LandingProgress {
    fn from(landing: &Landing) -> Self {
        match landing {
            Landing::None => Self::None,
            Landing::Pending(_) => Self::Pending,
            Landing::Landed(commit) => Self::Landed(commit.clone()),
            Landing::Failed(problem) => Self::Failed(problem.code),
        }
    }
}

impl AttemptSummary {
    pub fn of(
        id: AttemptId,
        attempt: &Attempt,
        conversation: &Conversation,
        worktree: &Worktree,
    ) -> Self {
        let Progress {
            status,
            failure,
            settled,
        } = Progress::of(attempt, conversation, worktree);
        Self {
            id,
            short_id: attempt.launch.short_id.clone(),
            task: attempt.launch.task.clone(),
            replaces: attempt.launch.replaces.clone(),
            status,
            settled,
            failure: failure.map(|failure| failure.category),
            was_stopped: matches!(
                conversation.turn,
                Turn::Ended {
                    outcome: Outcome::Stopped,
                    ..
                }
            ),
            will_resume: conversation.rate_limits.recourse_due,
            turns: conversation.last_turn,
            open_prompts: conversation.requests.prompts.len(),
            usage: conversation.usage(),
            is_empty: worktree
                .result()
                .is_some_and(|result| result.changes.files == 0),
            evidence: worktree.marks(),
            is_unranked: worktree.is_unranked(),
            delivery: (&worktree.landing).into(),
        }
    }

    /// Whether its builder or a reviewer is at work, or will be with no further decision.
    pub fn is_busy(&self) -> bool {
        !self.settled || self.will_resume
    }

    /// Whether it failed, or was rejected or cancelled, and nothing more will come of it by itself.
    pub fn is_given_up(&self) -> bool {
        matches!(
            self.status,
            AttemptStatus::Failed | AttemptStatus::Cancelled
        ) && !self.is_busy()
    }

    pub fn has_result(&self) -> bool {
        matches!(
            self.status,
            AttemptStatus::Reviewing | AttemptStatus::Completed
        )
    }

    /// The first item of its evidence that keeps it from being accepted.
    pub fn obstacle(&self) -> Option<ProofMark> {
        self.evidence
            .iter()
            .copied()
            .find(|mark| mark.remedy.is_some())
    }

    pub fn state_of(&self, kind: ProofKind) -> Option<ProofState> {
        self.evidence
            .iter()
            .find(|mark| mark.kind == kind)
            .map(|mark| mark.state)
    }

    pub fn has_landed(&self) -> bool {
        matches!(self.delivery, LandingProgress::Landed(_))
    }

    #[cfg(test)]
    pub(crate) fn sample(id: &str, task: Option<&str>, status: AttemptStatus) -> Self {
        Self {
            id: id.into(),
            short_id: id.into(),
            task: task.map(str::to_owned),
            replaces: None,
            status,
            settled: !status.is_live(),
            failure: None,
            was_stopped: false,
            will_resume: false,
            turns: 1,
            open_prompts: 0,
            usage: Usage::default(),
            is_empty: false,
            evidence: Vec::new(),
            is_unranked: false,
            delivery: LandingProgress::None,
        }
    }
}
