//! Attempts: one agent's try at a Flight, which is a conversation in a worktree.
//!
//! The attempt's own stream holds what a person decided or remarked, and its collisions. Its status follows from all three streams.

mod action;
mod comment;
mod status;
mod summary;

use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

pub use self::action::Action;
pub use self::comment::Comment;
pub use self::status::{AttemptError, AttemptStatus, Progress};
pub use self::summary::{AttemptSummary, LandingProgress};
use crate::{AttemptId, ConversationId, Entity, FlightId, ShortId, Text, TreeId, WorktreeId};

/// An attempt as it was launched.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Launch {
    pub short_id: ShortId,
    pub flight: FlightId,
    pub conversation: ConversationId,
    pub worktree: WorktreeId,
    /// The attempt that this one takes over from.
    pub replaces: Option<AttemptId>,
    pub forked_from: Option<Fork>,
    /// The key of its task, in a cooperative Flight.
    pub task: Option<String>,
}

/// The attempt and the turn that another attempt starts from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fork {
    pub attempt: AttemptId,
    pub turn: u32,
}

/// Files that an open attempt of another Flight, or of another task, changes too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Collision {
    pub attempt: AttemptId,
    pub short_id: ShortId,
    pub files: Vec<String>,
    /// Those in which git could not merge the two.
    pub conflicts: Vec<String>,
}

/// How an attempt was closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    Accepted,
    Rejected,
    Cancelled,
}

/// One agent's try at a Flight. Its conversation and its worktree are streams of their own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub launch: Launch,
    pub verdict: Option<Verdict>,
    pub rejection_reason: Option<Text>,
    /// Those that have not been sent yet.
    pub comments: Vec<Comment>,
    last_comment: u32,
    pub collisions: Vec<Collision>,
}

/// `status` is an outside fact here, since it depends on the conversation and the worktree too.
pub struct AttemptCommand {
    pub status: AttemptStatus,
    pub decision: AttemptChange,
}

/// A change to an attempt's own stream.
pub enum AttemptChange {
    Accept {
        tree: TreeId,
    },
    Reject {
        reason: Option<Text>,
    },
    Cancel,
    Resume,
    /// Its number is given here.
    Comment(Comment),
    RemoveComment(u32),
    SendComments,
    /// All the collisions that it has now.
    Forecast(Vec<Collision>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum AttemptEvent {
    /// An agent was given a Flight to try.
    Launched(Launch),
    /// This tree was accepted as the attempt's result.
    Accepted { tree: TreeId },
    /// The result was turned down.
    Rejected { reason: Option<Text> },
    /// The attempt was called off.
    Cancelled {},
    /// The attempt was taken up again, which undoes an acceptance or a rejection.
    Resumed {},
    /// A person remarked on a line. The agent has not been told yet.
    CommentAdded(Comment),
    /// A comment was taken back before it was sent.
    CommentRemoved { number: u32 },
    /// The waiting comments went to the agent, as one message.
    CommentsSent {},
    /// It changes files that another open attempt changes too, or what they share has changed.
    CollisionFound(Collision),
    /// It no longer shares any with that attempt.
    CollisionCleared { attempt: AttemptId },
}

impl Attempt {
    fn forecast(&self, mut now: Vec<Collision>) -> Vec<AttemptEvent> {
        now.retain(|_| self.verdict.is_none());
        let gone = self
            .collisions
            .iter()
            .filter(|known| now.iter().all(|it| it.attempt != known.attempt));
        let cleared: Vec<_> = gone
            .map(|known| AttemptEvent::CollisionCleared {
                attempt: known.attempt.clone(),
            })
            .collect();
        let found = now
            .into_iter()
            .filter(|it| !self.collisions.contains(it))
            .map(AttemptEvent::CollisionFound);
        cleared.into_iter().chain(found).collect()
    }
}

impl Entity for Attempt {
    const KIND: &'static str = "attempt";
    type Id = AttemptId;
    type Opening = Launch;
    type Command = AttemptCommand;
    type Event = AttemptEvent;
    type Error = AttemptError;

    fn opened(launch: Launch) -> AttemptEvent {
        AttemptEvent::Launched(launch)
    }

    fn begin(event: AttemptEvent) -> Option<Self> {
        let AttemptEvent::Launched(launch) = event else {
            return None;
        };
        Some(Self {
            launch,
            verdict: None,
            rejection_reason: None,
            comments: Vec::new(),
            last_comment: 0,
            collisions: Vec::new(),
        })
    }

    fn decide(
        &self,
        AttemptCommand { status, decision }: AttemptCommand,
    ) -> Result<Vec<AttemptEvent>, AttemptError> {
        let (action, event) = match decision {
            AttemptChange::Accept { tree } => (Action::Accept, AttemptEvent::Accepted { tree }),
            AttemptChange::Reject { reason } => (Action::Reject, AttemptEvent::Rejected { reason }),
            AttemptChange::Cancel => (Action::Cancel, AttemptEvent::Cancelled {}),
            AttemptChange::Resume => (Action::Resume, AttemptEvent::Resumed {}),
            AttemptChange::Comment(comment) => (Action::Send, self.add_comment(comment)?),
            AttemptChange::RemoveComment(number) => return Ok(vec![self.remove_comment(number)?]),
            AttemptChange::SendComments if self.comments.is_empty() => {
                return Err(AttemptError::NoComments);
            }
            AttemptChange::SendComments => (Action::Send, AttemptEvent::CommentsSent {}),
            AttemptChange::Forecast(collisions) => return Ok(self.forecast(collisions)),
        };
        self.allows(action, status)?;
        Ok(vec![event])
    }

    fn evolve(&mut self, event: AttemptEvent) {
        (self.verdict, self.rejection_reason) = match event {
            AttemptEvent::Launched(_) => return,
            AttemptEvent::CommentAdded(comment) => {
                self.last_comment = comment.number;
                return self.comments.push(comment);
            }
            AttemptEvent::CommentRemoved { number } => {
                return self.comments.retain(|it| it.number != number);
            }
            AttemptEvent::CommentsSent {} => return self.comments.clear(),
            AttemptEvent::CollisionFound(collision) => {
                self.collisions
                    .retain(|known| known.attempt != collision.attempt);
                return self.collisions.push(collision);
            }
            AttemptEvent::CollisionCleared { attempt } => {
                return self.collisions.retain(|it| it.attempt != attempt);
            }
            AttemptEvent::Accepted { .. } => (Some(Verdict::Accepted), None),
            AttemptEvent::Rejected { reason } => (Some(Verdict::Rejected), reason),
            AttemptEvent::Cancelled {} => (Some(Verdict::Cancelled), None),
            AttemptEvent::Resumed {} => (None, None),
        };
        self.collisions.clear();
    }
}
