//! An attempt's status, and what may be done in each.

use serde::{Deserialize, Serialize};

use super::{Action, Attempt, Verdict};
use crate::agent::OnRateLimit;
use crate::conversation::{Conversation, ConversationState};
use crate::worktree::Worktree;
use crate::{Code, Explain, Failure};

/// Where an attempt stands.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, async_graphql::Enum,
)]
#[strum(serialize_all = "lowercase")]
pub enum AttemptStatus {
    /// It waits for a slot on its host.
    Queued,
    /// Its worktree is being made and set up.
    Provisioning,
    /// Its agent is working, or that work is being saved.
    Running,
    /// Its turn was interrupted, or its agent's process vanished. It can be resumed.
    Interrupted,
    /// Its last turn ended well, and the result is in a snapshot.
    Reviewing,
    /// It was accepted.
    Completed,
    /// It failed, or was rejected.
    Failed,
    /// It was called off.
    Cancelled,
}

impl AttemptStatus {
    /// Whether the attempt moves on without a person.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Queued | Self::Provisioning | Self::Running)
    }
}

/// Where an attempt stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub status: AttemptStatus,
    /// Set when the attempt failed by itself. A rejected one has none.
    pub failure: Option<Failure>,
    /// Whether all that was asked for has happened: no turn, snapshot, hand-over, removal or landing is outstanding.
    pub settled: bool,
}

impl Progress {
    pub fn of(attempt: &Attempt, conversation: &Conversation, worktree: &Worktree) -> Self {
        let (status, failure) = match attempt.verdict {
            Some(Verdict::Accepted) => (AttemptStatus::Completed, None),
            Some(Verdict::Rejected) => (AttemptStatus::Failed, None),
            Some(Verdict::Cancelled) => (AttemptStatus::Cancelled, None),
            None => undecided(conversation, worktree),
        };
        let is_handing_over = attempt.verdict.is_none()
            && conversation.rate_limits.recourse_due
            && matches!(
                conversation.terms.agent.on_rate_limit,
                OnRateLimit::Fallback { .. }
            );
        Self {
            status,
            failure,
            settled: conversation.is_settled(Some(worktree)) && !is_handing_over,
        }
    }
}

fn undecided(conversation: &Conversation, worktree: &Worktree) -> (AttemptStatus, Option<Failure>) {
    match conversation.standing(Some(worktree)) {
        ConversationState::Queued => (AttemptStatus::Queued, None),
        ConversationState::Provisioning => (AttemptStatus::Provisioning, None),
        ConversationState::Running => (AttemptStatus::Running, None),
        ConversationState::Idle => (AttemptStatus::Reviewing, None),
        ConversationState::Interrupted => (AttemptStatus::Interrupted, None),
        ConversationState::Failed(failure) => (AttemptStatus::Failed, Some(failure)),
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum AttemptError {
    #[error("it {}", match .0 {
        Verdict::Accepted => "has been accepted",
        Verdict::Rejected => "was rejected",
        Verdict::Cancelled => "was cancelled",
    })]
    Decided(Verdict),
    #[error("it {}", match .0 {
        AttemptStatus::Reviewing => "is in review, and has not been accepted".to_owned(),
        AttemptStatus::Failed => "failed".to_owned(),
        AttemptStatus::Interrupted => "was interrupted".to_owned(),
        live => format!("is still {live}"),
    })]
    NotNow(AttemptStatus),
    #[error("it has no comments that wait to be sent")]
    NoComments,
    #[error("it has no comment {0} that waits to be sent")]
    NoSuchComment(u32),
    #[error("{0} comments are waiting already")]
    TooManyComments(usize),
}

impl Explain for AttemptError {
    fn code(&self) -> Code {
        if matches!(self, Self::NoSuchComment(_)) {
            Code::NotFound
        } else {
            Code::IllegalTransition
        }
    }

    fn remedy(&self) -> Option<Action> {
        match self {
            Self::Decided(Verdict::Rejected)
            | Self::NotNow(AttemptStatus::Failed | AttemptStatus::Interrupted) => {
                Some(Action::Resume)
            }
            Self::Decided(Verdict::Cancelled) => Some(Action::Reassign),
            Self::NotNow(AttemptStatus::Reviewing) => Some(Action::Accept),
            _ => None,
        }
    }

    fn hint(&self) -> String {
        match self {
            Self::Decided(Verdict::Accepted) => "until it has landed, `flightdeck land <id>` lands it and `flightdeck resume <id>` reopens it.",
            Self::Decided(Verdict::Rejected) => "`flightdeck resume <id>` reopens it.",
            Self::Decided(Verdict::Cancelled) => {
                "`flightdeck restore <id> --to DIR` brings its work back; `flightdeck reassign <id> --agent NAME` starts afresh."
            }
            Self::NotNow(AttemptStatus::Reviewing) => {
                "run `flightdeck accept <id>`, or ask for changes with `flightdeck send <id> TEXT`."
            }
            Self::NotNow(AttemptStatus::Failed | AttemptStatus::Interrupted) => {
                "`flightdeck resume <id> [TEXT]` takes it up again."
            }
            Self::NoComments => "`flightdeck comment add <id> FILE:LINE TEXT` makes one.",
            Self::NoSuchComment(_) => "`flightdeck comment list <id>` shows them.",
            Self::TooManyComments(_) => "`flightdeck comment send <id>` sends them.",
            Self::NotNow(_) => "wait for its turn to end, or stop it with `flightdeck cancel <id>`.",
        }
        .into()
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::AttemptStatus::*;
    use super::*;
    use crate::attempt::{AttemptEvent, Launch};
    use crate::conversation::{self, ConversationEvent, Outcome};
    use crate::stream::testing::after;
    use crate::worktree::{self, WorktreeEvent};
    use crate::{FailureCategory, Problem};

    pub fn attempt(verdict: Option<AttemptEvent>) -> Attempt {
        let launch = Launch {
            short_id: "A-0001".into(),
            flight: "flt_1".into(),
            conversation: "cnv_1".into(),
            worktree: "wkt_1".into(),
            replaces: None,
            forked_from: None,
            task: None,
        };
        after(
            [AttemptEvent::Launched(launch)]
                .into_iter()
                .chain(verdict)
                .collect(),
        )
    }

    fn progress(conversation: Vec<ConversationEvent>, worktree: Vec<WorktreeEvent>) -> Progress {
        Progress::of(&attempt(None), &after(conversation), &after(worktree))
    }

    #[test]
    fn an_attempt_reaches_review_only_once_its_result_is_in_a_snapshot() {
        use conversation::samples as talk;
        use worktree::samples as tree;
        assert_eq!(progress(talk::queued(), tree::opened()).status, Queued);
        assert_eq!(
            progress(talk::running(), tree::requested()).status,
            Provisioning
        );
        assert_eq!(progress(talk::running(), tree::claimed()).status, Running);
        assert_eq!(
            progress(talk::ended(Outcome::Completed), tree::released()).status,
            Running
        );
        let reviewing = progress(talk::ended(Outcome::Completed), tree::saved());
        assert_eq!((reviewing.status, reviewing.settled), (Reviewing, true));
        assert_eq!(
            progress(talk::ended(Outcome::Interrupted), tree::saved()).status,
            Interrupted
        );
    }

    #[test]
    fn a_lost_worktree_fails_an_attempt_in_review() {
        let problem = Problem::new(Code::WorktreeLost, "gone", "resume");
        let lost = [
            worktree::samples::saved(),
            vec![WorktreeEvent::Lost {
                problem: problem.clone(),
            }],
        ]
        .concat();
        let progress = progress(conversation::samples::ended(Outcome::Completed), lost);
        assert_eq!(progress.status, Failed);
        assert_eq!(
            progress.failure,
            Some(Failure {
                category: FailureCategory::Unknown,
                problem
            })
        );
    }
}
