//! A person's comments on lines of an attempt's result. They gather, and go to the agent together.

use serde::{Deserialize, Serialize};

use super::{Attempt, AttemptError, AttemptEvent};
use crate::text::bounded;
use crate::{Problem, Text, TreeId};

const MOST_COMMENTS: usize = 100;

/// A person's remark on one line of one tree, which waits to be sent to the agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comment {
    /// From 1, and never used twice in one attempt.
    pub number: u32,
    /// The result that it was made on.
    pub tree: TreeId,
    pub path: String,
    pub line: u32,
    /// Whether `line` counts in the base, as for a line that was deleted.
    pub in_base: bool,
    /// The line itself, so that the agent finds it even after it has moved.
    pub quote: Text,
    pub text: Text,
}

impl Comment {
    pub fn text(text: &str) -> Result<Text, Problem> {
        let refuse =
            |why| Problem::invalid(format!("the comment {why}"), "write 1 to 8,000 characters.");
        bounded(text, 8000).map_err(refuse)
    }
}

impl Attempt {
    pub(super) fn add_comment(&self, comment: Comment) -> Result<AttemptEvent, AttemptError> {
        if self.comments.len() >= MOST_COMMENTS {
            return Err(AttemptError::TooManyComments(MOST_COMMENTS));
        }
        Ok(AttemptEvent::CommentAdded(Comment {
            number: self.last_comment + 1,
            ..comment
        }))
    }

    pub(super) fn remove_comment(&self, number: u32) -> Result<AttemptEvent, AttemptError> {
        let is_waiting = self.comments.iter().any(|comment| comment.number == number);
        is_waiting
            .then_some(AttemptEvent::CommentRemoved { number })
            .ok_or(AttemptError::NoSuchComment(number))
    }
}
