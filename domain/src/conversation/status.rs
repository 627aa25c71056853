//! Where a conversation stands. An attempt that nobody has decided on stands where its conversation does.

use super::{Conversation, Outcome, Turn};
use crate::Failure;
use crate::worktree::Worktree;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    Queued,
    Provisioning,
    Running,
    /// Its last turn ended well, and any work is in a snapshot.
    Idle,
    Interrupted,
    Failed(Failure),
}

impl Conversation {
    pub fn standing(&self, worktree: Option<&Worktree>) -> Standing {
        match self.plain_standing(worktree) {
            Standing::Failed(failure) if self.terms.purpose == Some(super::Purpose::Role) => {
                Standing::Failed(Failure { problem: crate::team::for_a_role(failure.problem.clone()), ..failure })
            }
            standing => standing,
        }
    }

    fn plain_standing(&self, worktree: Option<&Worktree>) -> Standing {
        let holds = |state: fn(&Worktree) -> bool| worktree.is_some_and(state);
        match (&self.turn, worktree.and_then(Worktree::fault)) {
            _ if holds(Worktree::is_being_prepared) => Standing::Provisioning,
            // A result is not up for review until it is safe in a snapshot.
            _ if holds(|worktree| {
                worktree.writer.is_some() || worktree.is_unsaved() || worktree.is_being_reworked()
            }) =>
            {
                Standing::Running
            }
            (Turn::Running { .. }, _) => Standing::Running,
            _ if !self.queue.is_empty() || self.last_turn == 0 => Standing::Queued,
            (_, Some(fault)) => Standing::Failed(fault.clone().into()),
            (Turn::Ended { outcome: Outcome::Completed, .. }, None) => Standing::Idle,
            (Turn::Ended { outcome: Outcome::Failed(failure), .. }, None) => Standing::Failed(failure.clone()),
            (Turn::Ended { .. } | Turn::None, None) => Standing::Interrupted,
        }
    }

    /// Whether no turn, snapshot, removal or landing is outstanding.
    pub fn is_settled(&self, worktree: Option<&Worktree>) -> bool {
        let is_live = matches!(self.standing(worktree), Standing::Queued | Standing::Provisioning | Standing::Running);
        !is_live && !self.is_stopping() && !worktree.is_some_and(Worktree::has_work)
    }
}
