//! What a task has in common with an issue on a forge: labels, and being open or closed.

use serde::{Deserialize, Serialize};

use crate::Text;
use crate::attempt::{AttemptStatus, AttemptSummary};

/// A task's labels, and whether it is closed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tracking {
    pub labels: Vec<Text>,
    /// Whether somebody has said that it needs no work.
    pub closed: bool,
    /// How many attempts the Flight had when finished work was reopened. Those no longer count for it.
    pub since: usize,
}

impl Tracking {
    /// `all` are the Flight's, in launch order.
    pub fn counted<'a>(&self, all: &'a [AttemptSummary]) -> &'a [AttemptSummary] {
        all.get(self.since..).unwrap_or_default()
    }

    /// An attempt with no task does the whole plan.
    fn is_finished(&self, task: Option<&str>, attempts: &[AttemptSummary]) -> bool {
        self.counted(attempts)
            .iter()
            .any(|attempt| match &attempt.task {
                Some(key) => Some(key.as_str()) == task && attempt.has_landed(),
                None => attempt.status == AttemptStatus::Completed,
            })
    }

    pub fn is_closed(&self, task: Option<&str>, attempts: &[AttemptSummary]) -> bool {
        self.closed || self.is_finished(task, attempts)
    }

    pub fn set_closed(&mut self, closed: bool, task: Option<&str>, attempts: &[AttemptSummary]) {
        if closed != self.is_closed(task, attempts) {
            if self.is_finished(task, attempts) {
                self.since = attempts.len();
            }
            self.closed = closed;
        }
    }
}
