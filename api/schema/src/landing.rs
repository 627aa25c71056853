//! The `Landing` type.

use async_graphql::{Enum, SimpleObject};
use flightdeck_domain::{ShortId, worktree};

use crate::check::CheckRun;
use crate::text::Problem;

/// How a landing went.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
enum LandingState {
    /// It is under way, or waits for another on the same base.
    Pending,
    /// The base holds the commit.
    Landed,
    /// It was refused or failed, and the base is as it was. It can be asked for again.
    Failed,
}

/// The making of one commit on the base from an accepted result.
#[derive(SimpleObject)]
pub struct Landing {
    /// How it went.
    state: LandingState,
    /// The commit, once it has landed.
    commit: Option<String>,
    /// Why it failed.
    problem: Option<Problem>,
    /// The files that conflict with the base, when that is why it failed.
    conflicts: Vec<String>,
    /// The checks on the tree that would land. Null when they did not have to run again.
    checks: Option<CheckRun>,
}

impl Landing {
    pub fn of(worktree: &worktree::Worktree, name: &ShortId) -> Option<Self> {
        let (state, commit, problem) = match &worktree.landing {
            worktree::Landing::None => return None,
            worktree::Landing::Pending(_) => (LandingState::Pending, None, None),
            worktree::Landing::Landed(commit) => {
                (LandingState::Landed, Some(commit.to_string()), None)
            }
            worktree::Landing::Failed(problem) => (
                LandingState::Failed,
                None,
                Some(Problem::about(problem, name)),
            ),
        };
        let conflicts = if state == LandingState::Failed {
            worktree.conflicts.clone()
        } else {
            Vec::new()
        };
        Some(Self {
            state,
            commit,
            problem,
            conflicts,
            checks: worktree.evidence.landing_checked.clone().map(CheckRun),
        })
    }
}
