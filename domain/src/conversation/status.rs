//! Where a conversation stands. An attempt that nobody has decided on stands where its conversation does.

use super::{Conversation, Outcome, Turn};
use crate::Failure;
use crate::worktree::Worktree;

/// Where a conversation stands, its worktree included.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ConversationState {
    Queued,
    Provisioning,
    Running,
    /// Its last turn ended well, and any work is in a snapshot.
    Idle,
    Interrupted,
    Failed(Failure),
}

impl Conversation {
    pub fn standing(&self, worktree: Option<&Worktree>) -> ConversationState {
        match self.plain_standing(worktree) {
            ConversationState::Failed(failure)
                if self.terms.purpose == Some(super::Purpose::Role) =>
            {
                ConversationState::Failed(Failure {
                    problem: crate::team::for_a_role(failure.problem.clone()),
                    ..failure
                })
            }
            standing => standing,
        }
    }

    fn plain_standing(&self, worktree: Option<&Worktree>) -> ConversationState {
        let holds = |state: fn(&Worktree) -> bool| worktree.is_some_and(state);
        match (&self.turn, worktree.and_then(Worktree::fault)) {
            _ if holds(Worktree::is_being_prepared) => ConversationState::Provisioning,
            // A result is not up for review until it is safe in a snapshot.
            _ if holds(|worktree| {
                worktree.writer.is_some() || worktree.is_unsaved() || worktree.is_being_reworked()
            }) =>
            {
                ConversationState::Running
            }
            (Turn::Running { .. }, _) => ConversationState::Running,
            _ if !self.queue.is_empty() || self.last_turn == 0 => ConversationState::Queued,
            (_, Some(fault)) => ConversationState::Failed(fault.clone().into()),
            (
                Turn::Ended {
                    outcome: Outcome::Completed,
                    ..
                },
                None,
            ) => ConversationState::Idle,
            (
                Turn::Ended {
                    outcome: Outcome::Failed(failure),
                    ..
                },
                None,
            ) => ConversationState::Failed(failure.clone()),
            (Turn::Ended { .. } | Turn::None, None) => ConversationState::Interrupted,
        }
    }

    /// Whether no turn, snapshot, removal or landing is outstanding.
    pub fn is_settled(&self, worktree: Option<&Worktree>) -> bool {
        let is_live = matches!(
            self.standing(worktree),
            ConversationState::Queued
                | ConversationState::Provisioning
                | ConversationState::Running
        );
        !is_live && !self.is_stopping() && !worktree.is_some_and(Worktree::has_work)
    }
}
