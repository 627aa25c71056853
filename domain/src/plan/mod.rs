//! A Flight's plan: milestones, and tasks that depend on each other.

mod graph;
mod progress;
mod reading;
mod tracking;

use serde::{Deserialize, Serialize};

pub use self::graph::{Flaw, FlawKind};
pub use self::progress::{MilestoneState, TaskState};
pub use self::reading::{Proposal, TAG, TaskChange};
pub use self::tracking::Tracking;
use crate::{Code, Problem, Text, closest, headline};

const MOST_TASKS: usize = 60;

/// A Flight's milestones and tasks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub milestones: Vec<Milestone>,
    pub tasks: Vec<Task>,
}

/// A stage of a plan, which groups tasks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Milestone {
    pub key: String,
    pub title: Text,
    pub description: Text,
    /// The reviewers of its tasks get these as well as the Flight's own.
    pub criteria: Vec<Text>,
}

/// One piece of a plan, which attempts are launched on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    /// Unique in the whole plan.
    pub key: String,
    pub milestone: String,
    pub title: Text,
    pub description: Text,
    pub kind: TaskKind,
    pub role: TaskRole,
    pub depends_on: Vec<String>,
    /// Files and folders, from the top of the repository. `.` is all of it.
    pub owned_paths: Vec<String>,
    /// In the form that a launch takes.
    pub agent: Option<Text>,
    #[serde(default)]
    pub tracking: Tracking,
}

/// What sort of work a task is.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::VariantArray,
    async_graphql::Enum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "lowercase")]
#[graphql(name = "TaskType")]
pub enum TaskKind {
    /// New behaviour, or a fix.
    Implementation,
    /// Writing tests.
    Testing,
    /// Reading others' work. It need own no paths.
    Review,
    /// Confirming that something holds. It need own no paths.
    Validation,
    /// Finding something out. It need own no paths.
    Research,
    /// A change of shape that keeps behaviour.
    Refactor,
    /// Writing documents.
    Documentation,
}

/// The part that a task's agent plays. It is told this, and messages can be addressed by it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::VariantArray,
    async_graphql::Enum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "lowercase")]
pub enum TaskRole {
    /// It keeps the others together.
    Coordinator,
    /// It changes files. This is the default.
    Builder,
    /// It reads others' work.
    Reviewer,
    /// It finds things out.
    Scout,
}

impl Task {
    pub fn owns(&self, path: &str) -> bool {
        self.owned_paths
            .iter()
            .any(|owned| graph::holds(owned, path))
    }

    /// Whether its point is to change files.
    fn writes(&self) -> bool {
        self.role == TaskRole::Builder
            && !matches!(
                self.kind,
                TaskKind::Review | TaskKind::Validation | TaskKind::Research
            )
    }
}

impl Plan {
    pub fn task(&self, key: &str) -> Result<&Task, Problem> {
        self.tasks
            .iter()
            .find(|task| task.key == key)
            .ok_or_else(|| {
                let guess = closest(key, self.tasks.iter().map(|task| task.key.as_str()));
                let guess = guess
                    .map(|key| format!("did you mean `{key}`? "))
                    .unwrap_or_default();
                let hint = format!("{guess}`flightdeck plan show <id>` lists the tasks.");
                Problem::new(
                    Code::NotFound,
                    format!("the plan has no task `{}`", headline(key, 80)),
                    hint,
                )
            })
    }

    pub fn milestone_of(&self, task: &Task) -> Option<&Milestone> {
        self.milestones
            .iter()
            .find(|milestone| milestone.key == task.milestone)
    }

    /// In place of the task with its key, or else last.
    pub(crate) fn set_task(&mut self, task: Task) {
        match self.tasks.iter_mut().find(|known| known.key == task.key) {
            Some(known) => *known = task,
            None => self.tasks.push(task),
        }
    }

    pub(crate) fn remove_task(&mut self, key: &str) {
        self.tasks.retain(|task| task.key != key);
    }
}

fn refusal(why: impl std::fmt::Display) -> Problem {
    Problem::new(
        Code::InvalidPlan,
        why.to_string(),
        "correct that, then try again. The Flight's plan is as it was.",
    )
}

#[cfg(test)]
pub(crate) mod tests;
