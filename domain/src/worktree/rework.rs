//! The rules for rewinding a worktree, and for updating it from its base.

use super::WorktreeEvent::*;
use super::decide::{Decided, in_step};
use super::{Rework, Worktree, WorktreeError, WorktreeJob};

pub enum ReworkCommand {
    Request(Rework),
    RecordStart,
    RecordEnd { conflicts: Vec<String> },
}

impl Worktree {
    pub(super) fn rework(&self, command: ReworkCommand) -> Decided {
        let is = |started| matches!(self.job, Some(WorktreeJob { is_started, .. }) if is_started == started);
        match command {
            ReworkCommand::Request(_) if self.needs_checkout() || self.is_being_removed() => {
                Err(WorktreeError::NoFolder)
            }
            // Merging again would nest one set of markers in another.
            ReworkCommand::Request(Rework::Update { .. }) if !self.unresolved().is_empty() => {
                Err(WorktreeError::Unresolved(self.unresolved().join(", ")))
            }
            // One that is asked for while the folder is made again waits for that.
            ReworkCommand::Request(rework) => self.at_rest().map(|_| vec![ReworkRequested(rework)]),
            ReworkCommand::RecordStart => in_step(is(false), ReworkStarted {}),
            ReworkCommand::RecordEnd { conflicts } => in_step(is(true), Reworked { conflicts }),
        }
    }
}
