//! Where tasks and milestones stand. It follows from their attempts, and is never an event.

use super::{Milestone, Plan, Task};
use crate::attempt::{AttemptStatus, AttemptSummary, LandingProgress};

/// Where a task stands.
// In the order of progress: a task stands where its furthest attempt does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, async_graphql::Enum)]
pub enum TaskState {
    /// A task that it depends on is not integrated yet.
    Blocked,
    /// It can be launched.
    Ready,
    /// Its attempts failed, or were rejected or cancelled.
    Failed,
    /// It was closed with no result of its own, or an attempt at the whole plan was accepted.
    Closed,
    /// Its attempt was interrupted.
    Interrupted,
    /// An attempt is live.
    Running,
    /// An attempt is in review.
    Review,
    /// An attempt was accepted, and could not be integrated. Its `landing` says why.
    Conflicted,
    /// An attempt was accepted, and is being integrated.
    Integrating,
    /// Its result is on the integration branch.
    Integrated,
}

/// Where a milestone stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, async_graphql::Enum)]
pub enum MilestoneState {
    /// None of its tasks has been launched.
    Pending,
    /// Some have.
    Active,
    /// All are integrated or closed.
    Done,
    /// One has failed.
    Failed,
}

impl TaskState {
    /// Whether nothing waits for it any more.
    pub fn is_done(self) -> bool {
        matches!(self, Self::Closed | Self::Integrated)
    }
}

impl Task {
    pub fn is_closed(&self, attempts: &[AttemptSummary]) -> bool {
        self.tracking.is_closed(Some(&self.key), attempts)
    }

    pub fn attempts<'a>(
        &'a self,
        all: &'a [AttemptSummary],
    ) -> impl DoubleEndedIterator<Item = &'a AttemptSummary> {
        self.tracking
            .counted(all)
            .iter()
            .filter(|attempt| attempt.task.as_ref() == Some(&self.key))
    }
}

impl Plan {
    pub fn state_of(&self, task: &Task, attempts: &[AttemptSummary]) -> TaskState {
        let of_attempt = |attempt: &AttemptSummary| match (&attempt.delivery, attempt.status) {
            (LandingProgress::Landed(_), _) => TaskState::Integrated,
            (LandingProgress::Failed(_), _) => TaskState::Conflicted,
            (_, AttemptStatus::Completed) => TaskState::Integrating,
            (_, AttemptStatus::Reviewing) => TaskState::Review,
            (_, AttemptStatus::Interrupted) => TaskState::Interrupted,
            (_, AttemptStatus::Failed | AttemptStatus::Cancelled) => TaskState::Failed,
            (_, AttemptStatus::Queued | AttemptStatus::Provisioning | AttemptStatus::Running) => {
                TaskState::Running
            }
        };
        let is_closed = |key: &String| {
            self.tasks
                .iter()
                .any(|it| it.key == *key && it.is_closed(attempts))
        };
        let unstarted = if task.depends_on.iter().all(is_closed) {
            TaskState::Ready
        } else {
            TaskState::Blocked
        };
        let closed = task.is_closed(attempts).then_some(TaskState::Closed);
        task.attempts(attempts)
            .map(of_attempt)
            .chain(closed)
            .max()
            .unwrap_or(unstarted)
    }

    /// In the order of the tasks.
    pub fn states(&self, attempts: &[AttemptSummary]) -> Vec<TaskState> {
        self.tasks
            .iter()
            .map(|task| self.state_of(task, attempts))
            .collect()
    }

    pub fn ready<'a>(&'a self, attempts: &'a [AttemptSummary]) -> impl Iterator<Item = &'a Task> {
        self.tasks
            .iter()
            .filter(|task| self.state_of(task, attempts) == TaskState::Ready)
    }

    pub fn is_done(&self, attempts: &[AttemptSummary]) -> bool {
        self.states(attempts).into_iter().all(TaskState::is_done)
    }

    pub fn milestone_state(
        &self,
        milestone: &Milestone,
        attempts: &[AttemptSummary],
    ) -> MilestoneState {
        let tasks = self
            .tasks
            .iter()
            .filter(|task| task.milestone == milestone.key);
        let states: Vec<_> = tasks.map(|task| self.state_of(task, attempts)).collect();
        if states.iter().all(|state| *state <= TaskState::Ready) {
            MilestoneState::Pending
        } else if states.iter().all(|state| state.is_done()) {
            MilestoneState::Done
        } else if states.contains(&TaskState::Failed) {
            MilestoneState::Failed
        } else {
            MilestoneState::Active
        }
    }
}
