//! Where tasks and milestones stand. It follows from their attempts, and is never an event.

use super::{Milestone, Plan, Task};
use crate::attempt::{AttemptStatus, Delivery, Tally};

/// In the order of progress: a task stands where its furthest attempt does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TaskState {
    Blocked,
    Ready,
    Failed,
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

impl Task {
    pub fn attempts<'a>(&'a self, all: &'a [Tally]) -> impl DoubleEndedIterator<Item = &'a Tally> {
        all.iter().filter(|attempt| attempt.task.as_ref() == Some(&self.key))
    }
}

impl Plan {
    pub fn state_of(&self, task: &Task, attempts: &[Tally]) -> TaskState {
        let of_attempt = |attempt: &Tally| match (&attempt.delivery, attempt.status) {
            (Delivery::Landed(_), _) => TaskState::Integrated,
            (Delivery::Failed(_), _) => TaskState::Conflicted,
            (_, AttemptStatus::Completed) => TaskState::Integrating,
            (_, AttemptStatus::Reviewing) => TaskState::Review,
            (_, AttemptStatus::Interrupted) => TaskState::Interrupted,
            (_, AttemptStatus::Failed | AttemptStatus::Cancelled) => TaskState::Failed,
            (_, AttemptStatus::Queued | AttemptStatus::Provisioning | AttemptStatus::Running) => TaskState::Running,
        };
        let is_integrated = |key: &String| attempts.iter().any(|it| it.task.as_ref() == Some(key) && it.has_landed());
        let unstarted = if task.depends_on.iter().all(is_integrated) { TaskState::Ready } else { TaskState::Blocked };
        task.attempts(attempts).map(of_attempt).max().unwrap_or(unstarted)
    }

    /// In the order of the tasks.
    pub fn states(&self, attempts: &[Tally]) -> Vec<TaskState> {
        self.tasks.iter().map(|task| self.state_of(task, attempts)).collect()
    }

    pub fn ready<'a>(&'a self, attempts: &'a [Tally]) -> impl Iterator<Item = &'a Task> {
        self.tasks.iter().filter(|task| self.state_of(task, attempts) == TaskState::Ready)
    }

    pub fn is_integrated(&self, attempts: &[Tally]) -> bool {
        self.tasks.iter().all(|task| task.attempts(attempts).any(Tally::has_landed))
    }

    pub fn milestone_state(&self, milestone: &Milestone, attempts: &[Tally]) -> MilestoneState {
        let tasks = self.tasks.iter().filter(|task| task.milestone == milestone.key);
        let states: Vec<_> = tasks.map(|task| self.state_of(task, attempts)).collect();
        if states.iter().all(|state| *state <= TaskState::Ready) {
            MilestoneState::Pending
        } else if states.iter().all(|state| *state == TaskState::Integrated) {
            MilestoneState::Done
        } else if states.contains(&TaskState::Failed) {
            MilestoneState::Failed
        } else {
            MilestoneState::Active
        }
    }
}
