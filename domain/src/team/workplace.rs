//! Whether a role goes on in its worktree, or starts afresh from its base.

use crate::worktree::Worktree;
use crate::{CommitId, Snapshot};

/// What a role does with the worktree that it has, at its next call.
#[derive(Debug, PartialEq)]
pub enum Staying<'a> {
    Stays,
    Leaves,
    /// It stays unless the base holds this work already.
    UnlessLanded(&'a Snapshot),
}

impl<'a> Staying<'a> {
    /// Its own work stays until it has landed, and what it was handed until the base moves. With neither, it follows the
    /// base, which is `branch` at `tip`.
    pub fn of(worktree: &'a Worktree, branch: &str, tip: &CommitId) -> Self {
        let plan = &worktree.plan;
        let is_only_handed = |work: &Snapshot| {
            plan.seed
                .as_ref()
                .is_some_and(|seed| seed.is_plain_commit() && seed.tree == work.tree)
        };
        match &worktree.snapshot {
            None if plan.base == *tip => Self::Stays,
            None => Self::Leaves,
            Some(work) if work.base == *tip && plan.base_branch == branch => Self::Stays,
            Some(work) if is_only_handed(work) => Self::Leaves,
            Some(work) => Self::UnlessLanded(work),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stream::testing::after;
    use crate::worktree::samples;

    #[test]
    fn a_role_follows_a_base_that_has_moved_unless_it_has_work_of_its_own() {
        let mut worktree: Worktree = after(samples::saved());
        let work = worktree.snapshot.clone().unwrap();
        let branch = worktree.plan.base_branch.clone();
        let moved = "moved".into();
        assert_eq!(Staying::of(&worktree, &branch, &work.base), Staying::Stays);
        assert_eq!(
            Staying::of(&worktree, &branch, &moved),
            Staying::UnlessLanded(&work)
        );
        assert_eq!(
            Staying::of(&worktree, "other", &work.base),
            Staying::UnlessLanded(&work)
        );

        worktree.plan.seed = Some(Snapshot {
            head: work.commit.clone(),
            ..work
        });
        assert_eq!(Staying::of(&worktree, &branch, &moved), Staying::Leaves);
        worktree.snapshot = None;
        assert_eq!(Staying::of(&worktree, &branch, &moved), Staying::Leaves);
        assert_eq!(
            Staying::of(&worktree, &branch, &worktree.plan.base),
            Staying::Stays
        );
    }
}
