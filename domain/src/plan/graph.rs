//! What can be wrong with a plan's tasks, taken together.

use std::collections::{BTreeSet, HashSet};

use super::{MOST_TASKS, Plan, Task, refusal};
use crate::{Code, Problem};

/// Something that keeps a sound plan from being carried out cooperatively.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flaw {
    pub kind: FlawKind,
    pub task: String,
    pub related_task: Option<String>,
    pub message: String,
}

/// What is wrong with a task's assignment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, async_graphql::Enum)]
#[graphql(name = "PlanFlawKind")]
pub enum FlawKind {
    /// It has no agent.
    MissingAssignment,
    /// It changes files, and owns no paths.
    MissingOwnedPaths,
    /// It and another own the same path, and neither comes after the other.
    OwnershipConflict,
}

/// Whether `path` is `owned`, or lies under it.
pub(super) fn holds(owned: &str, path: &str) -> bool {
    owned == "."
        || path
            .strip_prefix(owned)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn repeated<'a>(mut keys: impl Iterator<Item = &'a String>) -> Option<&'a String> {
    let mut seen = HashSet::new();
    keys.find(|key| !seen.insert(*key))
}

impl Plan {
    /// Refuses a plan whose tasks could never all be done. No Flight ever holds one.
    pub fn check(&self) -> Result<(), Problem> {
        if !(1..=MOST_TASKS).contains(&self.tasks.len()) {
            return Err(refusal(format!(
                "a plan has 1 to {MOST_TASKS} tasks, not {}",
                self.tasks.len()
            )));
        }
        if let Some(key) = repeated(self.milestones.iter().map(|milestone| &milestone.key)) {
            return Err(refusal(format!("two milestones have the key `{key}`")));
        }
        if let Some(key) = repeated(self.tasks.iter().map(|task| &task.key)) {
            return Err(refusal(format!("two tasks have the key `{key}`")));
        }
        for task @ Task {
            key,
            milestone,
            depends_on,
            ..
        } in &self.tasks
        {
            if self.milestone_of(task).is_none() {
                return Err(refusal(format!(
                    "task `{key}` is in the milestone `{milestone}`, which the plan does not have"
                )));
            }
            if let Some(missing) = depends_on.iter().find(|needed| self.task(needed).is_err()) {
                return Err(refusal(format!(
                    "task `{key}` depends on `{missing}`, which the plan does not have"
                )));
            }
        }
        match self.cycle() {
            Some(cycle) if cycle.len() == 2 => {
                Err(refusal(format!("task `{}` depends on itself", cycle[0])))
            }
            Some(cycle) => Err(refusal(format!(
                "the tasks depend on each other in a cycle: {}",
                cycle.join(" -> ")
            ))),
            None => Ok(()),
        }
    }

    /// A task that leads back to itself has a dependency that does too, so following those must close a loop.
    fn cycle(&self) -> Option<Vec<&str>> {
        let leads_to = |from: &str, to: &str| from == to || self.ancestors(from).contains(to);
        let first = self
            .tasks
            .iter()
            .find(|task| self.ancestors(&task.key).contains(&*task.key))?;
        let mut path = vec![first.key.as_str()];
        let mut at = first;
        loop {
            let next = at
                .depends_on
                .iter()
                .find(|needed| leads_to(needed, &first.key))?;
            let seen = path.iter().position(|key| key == next);
            path.push(next);
            match seen {
                Some(start) => return Some(path.split_off(start)),
                None => at = self.task(next).ok()?,
            }
        }
    }

    /// Every task that must come before this one.
    fn ancestors(&self, key: &str) -> BTreeSet<&str> {
        let needs = |key: &str| {
            self.tasks
                .iter()
                .find(|task| task.key == key)
                .into_iter()
                .flat_map(|it| &it.depends_on)
        };
        let mut found = BTreeSet::new();
        let mut waiting = Vec::from_iter(needs(key));
        while let Some(key) = waiting.pop() {
            if found.insert(key.as_str()) {
                waiting.extend(needs(key));
            }
        }
        found
    }

    /// Two tasks may own one path only if one of them comes after the other.
    pub fn flaws(&self) -> Vec<Flaw> {
        let before: Vec<_> = self
            .tasks
            .iter()
            .map(|task| self.ancestors(&task.key))
            .collect();
        let mut flaws = Vec::new();
        for (index, task) in self.tasks.iter().enumerate() {
            let mut note = |kind, related: Option<&Task>, what: String| {
                let message = format!("task `{}` {what}", task.key);
                let related_task = related.map(|it| it.key.clone());
                flaws.push(Flaw {
                    kind,
                    task: task.key.clone(),
                    related_task,
                    message,
                });
            };
            if task.agent.is_none() {
                note(FlawKind::MissingAssignment, None, "has no agent".into());
            }
            if task.owned_paths.is_empty() && task.writes() {
                note(FlawKind::MissingOwnedPaths, None, "owns no paths".into());
            }
            for (other, its_before) in self.tasks[..index].iter().zip(&before) {
                let is_ordered =
                    before[index].contains(&*other.key) || its_before.contains(&*task.key);
                let shared = task.owned_paths.iter().find(|path| other.owns(path));
                let shared =
                    shared.or_else(|| other.owned_paths.iter().find(|path| task.owns(path)));
                if let Some(path) = shared.filter(|_| !is_ordered) {
                    let what = format!(
                        "and task `{}` both own `{path}`, and neither depends on the other",
                        other.key
                    );
                    note(FlawKind::OwnershipConflict, Some(other), what);
                }
            }
        }
        flaws
    }

    pub fn require_launchable(&self) -> Result<(), Problem> {
        let flaws: Vec<_> = self.flaws().into_iter().map(|flaw| flaw.message).collect();
        let more = if flaws.len() > 5 {
            format!("; and {} more", flaws.len() - 5)
        } else {
            String::new()
        };
        let message = flaws[..flaws.len().min(5)].join("; ") + &more;
        let hint = "`flightdeck task assign <id> --agent NAME` and `flightdeck task set <id> KEY` put that right.";
        if flaws.is_empty() {
            Ok(())
        } else {
            Err(Problem::new(Code::InvalidPlan, message, hint))
        }
    }
}
