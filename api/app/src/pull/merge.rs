//! What a merge on the forge means here. Only a merge of the very tree that is the result counts as its landing.

use flightdeck_domain::attempt::{AttemptStatus, Decision as Verdict};
use flightdeck_domain::issue::Mention;
use flightdeck_domain::pull::{PullCommand, PullRequest};
use flightdeck_domain::worktree::{Worktree, WorktreeCommand};
use flightdeck_domain::{AttemptId, PullId, Text};

use crate::Result;
use crate::log::UnitOfWork;

impl UnitOfWork {
    /// It waits for an attempt that is at work, whose turn may or may not change the result.
    pub(super) async fn take_in_merge(&mut self, id: &PullId) -> Result<()> {
        let pull = self.need::<PullRequest>(id).await?;
        let (flight, worktree) =
            (self.flight_view(&pull.request.flight).await?, self.need::<Worktree>(&pull.request.worktree).await?);
        let own = flight.attempts.iter().find(|it| Some(&it.id) == pull.request.attempt.as_ref());
        if own.is_some_and(|attempt| !attempt.settled) {
            return Ok(());
        }
        self.change::<PullRequest>(id, PullCommand::Withdraw).await?;
        let Some(commit) = pull.standing.merge_commit.clone().filter(|_| !flight.flight().deleted) else {
            return Ok(());
        };
        let is_result = match &pull.request.attempt {
            Some(attempt) => self.accept_merged(attempt, &pull).await?,
            None => {
                let is_whole = flight.flight().graph().is_some_and(|plan| plan.is_done(&flight.attempts));
                is_whole && pull.has_merged(flight.integration_head(&worktree))
            }
        };
        if !is_result {
            return Ok(());
        }
        self.change::<Worktree>(&pull.request.worktree, WorktreeCommand::RecordMerge(commit.clone())).await?;
        let message = self.message_for(&pull.request.worktree, flight.flight().charter.title.clone()).await?;
        self.close_fixed(&worktree, Mention::fixed_by(message.inline()), &commit).await
    }

    /// Whoever merged it has accepted it. If it was not proven, that is recorded as their override.
    async fn accept_merged(&mut self, id: &AttemptId, pull: &PullRequest) -> Result<bool> {
        let attempt = self.attempt(id).await?;
        let tree = attempt.worktree.result().map(|result| result.tree.clone());
        let Some(tree) = tree.filter(|tree| pull.has_merged_tree(tree)) else { return Ok(false) };
        match attempt.status() {
            AttemptStatus::Reviewing if attempt.worktree.at_rest().is_ok() => {
                let by = pull.standing.merged_by.as_deref().unwrap_or("somebody");
                let override_reason = pull.page.as_ref().map(|page| Text::short(format!("{by} merged {}", page.url)));
                let accept = WorktreeCommand::Accept { tree: tree.clone(), override_reason };
                self.change::<Worktree>(&pull.request.worktree, accept).await?;
                self.close_attempt(&attempt, Verdict::Accept { tree }).await.map(|()| true)
            }
            status => Ok(status == AttemptStatus::Completed),
        }
    }
}
