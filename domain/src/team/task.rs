//! What a role may do to a task record, which is an issue, and when one goes back to its owner.

use serde::Serialize;

use super::{Role, same_name};
use crate::issue::{Issue, IssueStatus, ItemKind};
use crate::{Code, Problem};

/// What is left out stays as it is.
#[derive(Clone, Default, Serialize)]
pub struct TaskInput {
    pub title: Option<String>,
    pub description: Option<String>,
    pub owner: Option<String>,
    pub status: Option<IssueStatus>,
    pub add_steps: Vec<String>,
    pub check: Vec<u32>,
    pub comment: Option<String>,
}

impl Role {
    /// A task is for its owner, the manager or the user to close or give away.
    pub fn require_say_over(&self, task: &Issue) -> Result<(), Problem> {
        match &task.owner {
            Some(owner) if !same_name(owner.inline(), &self.name) && !self.is_manager() => {
                let message = format!("{} belongs to {}", task.card.ticket, owner.inline());
                Err(Problem::new(
                    Code::Forbidden,
                    message,
                    "ask its owner, or comment on it.",
                ))
            }
            None if !self.is_manager() => {
                let message = format!("{} has not been given to any role", task.card.ticket);
                Err(Problem::new(
                    Code::Forbidden,
                    message,
                    "ask the manager or the user for it, or comment on it.",
                ))
            }
            _ => Ok(()),
        }
    }
}

impl TaskInput {
    /// Whether it takes more than working on the task does.
    pub fn needs_say(&self) -> bool {
        self.title.is_some()
            || self.description.is_some()
            || self.owner.is_some()
            || self.status.is_some()
    }

    /// `task` is as this input has left it.
    pub fn check_outcome(&self, task: &Issue) -> Result<(), Problem> {
        match task.items_of(ItemKind::Step).find(|step| !step.checked) {
            Some(step) if self.status == Some(IssueStatus::Done) => {
                let hint =
                    "check it off in the same change, if it has been done. Nothing was changed.";
                Err(Problem::new(
                    Code::IllegalTransition,
                    format!("step {} is still open", step.number),
                    hint,
                ))
            }
            _ => Ok(()),
        }
    }
}

/// Whether a task that no call is about any more has been neither closed nor left with a person or a Flight.
pub fn is_left_hanging(task: &Issue) -> bool {
    use IssueStatus::*;
    !task.deleted
        && task.link.is_none()
        && matches!(task.card.status, Backlog | UpNext | Todo | InProgress)
}
