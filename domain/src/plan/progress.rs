//! Where tasks and milestones stand. It follows from their attempts, and is never an event.

use super::{Milestone, Plan, Task};
use crate::attempt::{AttemptStatus, AttemptSummary, Delivery};

/// In the order of progress: a task stands where its furthest attempt does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TaskState {
    Blocked,
    Ready,
    Failed,
    /// It was closed with no result of its own, or an attempt at the whole plan was accepted.
    Closed,
    Interrupted,
    Running,
    Review,
    /// It was accepted, and could not be integrated.
    Conflicted,
    Integrating,
    Integrated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MilestoneState {
    Pending,
    Active,
    Done,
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

    pub fn attempts<'a>(&'a self, all: &'a [AttemptSummary]) -> impl DoubleEndedIterator<Item = &'a AttemptSummary> {
        self.tracking.counted(all).iter().filter(|attempt| attempt.task.as_ref() == Some(&self.key))
    }
}

impl Plan {
    pub fn state_of(&self, task: &Task, attempts: &[AttemptSummary]) -> TaskState {
        let of_attempt = |attempt: &AttemptSummary| match (&attempt.delivery, attempt.status) {
            (Delivery::Landed(_), _) => TaskState::Integrated,
            (Delivery::Failed(_), _) => TaskState::Conflicted,
            (_, AttemptStatus::Completed) => TaskState::Integrating,
            (_, AttemptStatus::Reviewing) => TaskState::Review,
            (_, AttemptStatus::Interrupted) => TaskState::Interrupted,
            (_, AttemptStatus::Failed | AttemptStatus::Cancelled) => TaskState::Failed,
            (_, AttemptStatus::Queued | AttemptStatus::Provisioning | AttemptStatus::Running) => TaskState::Running,
        };
        let is_closed = |key: &String| self.tasks.iter().any(|it| it.key == *key && it.is_closed(attempts));
        let unstarted = if task.depends_on.iter().all(is_closed) { TaskState::Ready } else { TaskState::Blocked };
        let closed = task.is_closed(attempts).then_some(TaskState::Closed);
        task.attempts(attempts).map(of_attempt).chain(closed).max().unwrap_or(unstarted)
    }

    /// In the order of the tasks.
    pub fn states(&self, attempts: &[AttemptSummary]) -> Vec<TaskState> {
        self.tasks.iter().map(|task| self.state_of(task, attempts)).collect()
    }

    pub fn ready<'a>(&'a self, attempts: &'a [AttemptSummary]) -> impl Iterator<Item = &'a Task> {
        self.tasks.iter().filter(|task| self.state_of(task, attempts) == TaskState::Ready)
    }

    pub fn is_done(&self, attempts: &[AttemptSummary]) -> bool {
        self.states(attempts).into_iter().all(TaskState::is_done)
    }

    pub fn milestone_state(&self, milestone: &Milestone, attempts: &[AttemptSummary]) -> MilestoneState {
        let tasks = self.tasks.iter().filter(|task| task.milestone == milestone.key);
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
