//! An attempt's three aggregates under the writer's lock, and the commands that touch all of them.

use flightdeck_domain::AttemptId;
use flightdeck_domain::attempt::{Action, Attempt, AttemptCommand, AttemptStatus, Decision as Verdict, Progress};
use flightdeck_domain::conversation::Conversation;
use flightdeck_domain::flight::Flight;
use flightdeck_domain::memory::lesson::OUTRUN;
use flightdeck_domain::worktree::{Owner, Worktree, WorktreeCommand};

use crate::Result;
use crate::log::UnitOfWork;

pub(crate) struct AttemptState {
    pub id: AttemptId,
    pub attempt: Attempt,
    pub conversation: Conversation,
    pub worktree: Worktree,
}

impl AttemptState {
    pub fn status(&self) -> AttemptStatus {
        Progress::of(&self.attempt, &self.conversation, &self.worktree).status
    }

    pub fn allows(&self, action: Action) -> Result<()> {
        Ok(self.attempt.allows(action, self.status())?)
    }
}

impl UnitOfWork {
    pub(crate) async fn attempt(&mut self, id: &AttemptId) -> Result<AttemptState> {
        let attempt = self.need::<Attempt>(id).await?;
        let conversation = self.need(&attempt.launch.conversation).await?;
        let worktree = self.need(&attempt.launch.worktree).await?;
        Ok(AttemptState { id: id.clone(), attempt, conversation, worktree })
    }

    pub(crate) async fn flight_of(&mut self, attempt: &AttemptState) -> Result<Flight> {
        self.need(&attempt.attempt.launch.flight).await
    }

    pub(crate) async fn decide_on(&mut self, attempt: &AttemptState, decision: Verdict) -> Result<()> {
        self.change::<Attempt>(&attempt.id, AttemptCommand { status: attempt.status(), decision }).await
    }

    /// Every way of closing an attempt ends its processes, and has its worktree saved and removed.
    pub(crate) async fn close_attempt(&mut self, attempt: &AttemptState, decision: Verdict) -> Result<()> {
        self.decide_on(attempt, decision).await?;
        self.wind_up(&attempt.attempt.launch.conversation).await
    }

    pub(crate) async fn request_removal(&mut self, attempt: &AttemptState) -> Result<()> {
        self.change::<Worktree>(&attempt.attempt.launch.worktree, WorktreeCommand::RequestRemoval).await
    }

    /// Closes the open attempts that a landing has made pointless: those still at work are cancelled, and the rest
    /// rejected. For a task, these are only its own.
    pub(crate) async fn close_siblings(&mut self, winner: &Owner) -> Result<()> {
        let (flight, task, name) = match winner {
            Owner::Conversation { .. } => return Ok(()),
            Owner::Integration { flight } => {
                (flight.clone(), None, self.need::<Flight>(flight).await?.charter.short_id)
            }
            Owner::Attempt { attempt, .. } => {
                let launch = self.need::<Attempt>(attempt).await?.launch;
                (launch.flight, launch.task, launch.short_id)
            }
        };
        let row = self.flight_view(&flight).await?;
        for tally in row.attempts.iter().filter(|tally| task.is_none() || tally.task == task) {
            let sibling = self.attempt(&tally.id).await?;
            let verdict = match sibling.attempt.verdict {
                Some(_) => continue,
                None if sibling.status().is_live() => Verdict::Cancel,
                None => Verdict::Reject { reason: Some(format!("{name}{OUTRUN}").as_str().into()) },
            };
            self.close_attempt(&sibling, verdict).await?;
        }
        Ok(())
    }
}
