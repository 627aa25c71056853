//! The rules of a Flight.

use super::FlightEvent::{self, *};
use super::{Flight, Priority, Standards, Stuck};
use crate::attempt::AttemptSummary;
use crate::plan::{Plan, Task, TaskChange, Tracking};
use crate::supervision::SupervisionCommand;
use crate::{Code, ConversationId, Explain, ForgeId, Problem, ShortId, Text, WorktreeId, check};

/// The `attempts` of a command are an outside fact: all that the Flight has.
pub enum FlightCommand {
    Edit {
        title: Option<Text>,
        objective: Option<Text>,
    },
    Prioritise(Priority),
    /// Adds the checks, and replaces whatever else is given.
    Raise(Standards),
    ReplaceCheck {
        old: Text,
        new: Text,
    },
    StartJudge(crate::compare::Judging),
    DismissJudge,
    StartPlanning(ConversationId),
    RequestPlanRepair {
        turn: u32,
    },
    ApplyPlan {
        plan: Plan,
        attempts: Vec<AttemptSummary>,
    },
    ChangeTask {
        change: TaskChange,
        attempts: Vec<AttemptSummary>,
    },
    /// What a forge says of it, which no rule of ours may refuse.
    TrackTask {
        key: String,
        title: Option<Text>,
        tracking: Tracking,
    },
    RemoveTask {
        key: String,
        attempts: Vec<AttemptSummary>,
    },
    Cooperate {
        integration: WorktreeId,
        attempts: Vec<AttemptSummary>,
    },
    Supervise(SupervisionCommand),
    /// `None` is to publish nothing more by itself.
    Publish(Option<ForgeId>),
    NoteStuck(Stuck),
    Delete,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum FlightError {
    #[error("Flight {0} was deleted")]
    Deleted(ShortId),
    #[error("it has no plan")]
    NoPlan,
    #[error("it is not cooperative")]
    NotCooperative,
    #[error("it is cooperative, so its attempts belong to tasks")]
    Cooperative,
    #[error("it has attempts that race each other")]
    Racing,
    #[error("work on task `{0}` has begun")]
    TaskBegun(String),
    #[error("{0}")]
    Refused(Problem),
}

impl Explain for FlightError {
    fn code(&self) -> Code {
        match self {
            Self::Deleted(_) => Code::NotFound,
            Self::Refused(problem) => problem.code,
            _ => Code::IllegalTransition,
        }
    }

    fn hint(&self) -> String {
        match self {
            Self::Deleted(_) => "`flightdeck restore ATTEMPT --to DIR` still brings back the work of its attempts.",
            Self::NoPlan => {
                "run `flightdeck plan start <id> --agent NAME`, or `flightdeck plan apply <id> --file FILE`."
            }
            Self::NotCooperative => "run `flightdeck cooperate <id>` first.",
            Self::Cooperative => "`flightdeck task launch <id>` launches those that are ready.",
            Self::Racing => "apply the plan to a new Flight.",
            Self::TaskBegun(_) => "reject its attempt first, or add another task with `flightdeck task set <id> KEY`. The plan is as it was.",
            Self::Refused(problem) => problem.hint.inline(),
        }
        .into()
    }
}

type Decided = Result<Vec<FlightEvent>, FlightError>;

fn if_new(is_new: bool, event: FlightEvent) -> Decided {
    Ok(is_new.then_some(event).into_iter().collect())
}

impl Flight {
    pub(super) fn handle(&self, command: FlightCommand) -> Decided {
        use FlightCommand::*;
        match command {
            Edit { title, objective } => {
                let title = title.filter(|title| *title != self.details.title);
                let objective = objective.filter(|objective| *objective != self.details.objective);
                if_new(
                    title.is_some() || objective.is_some(),
                    Edited { title, objective },
                )
            }
            Prioritise(priority) => {
                if_new(priority != self.details.priority, Prioritised { priority })
            }
            Raise(more) => {
                let before = self.standards.clone();
                let standards = Standards {
                    checks: check::joined(&before.checks, &more.checks)
                        .map_err(FlightError::Refused)?,
                    gate: more.gate.or(before.gate),
                    hidden: more.hidden.or(before.hidden),
                    judge: more.judge.or(before.judge),
                };
                if_new(standards != self.standards, StandardsSet(standards))
            }
            ReplaceCheck { old, new } => {
                let checks = check::replaced(&self.standards.checks, &old, &new);
                if_new(
                    checks != self.standards.checks,
                    StandardsSet(Standards {
                        checks,
                        ..self.standards.clone()
                    }),
                )
            }
            StartJudge(judging) => Ok(vec![JudgeStarted(judging)]),
            DismissJudge => if_new(self.judging.is_some(), JudgeDismissed {}),
            StartPlanning(conversation) => Ok(vec![PlanningStarted { conversation }]),
            RequestPlanRepair { turn } => Ok(vec![PlanRepairRequested { turn }]),
            ApplyPlan { plan, attempts } => self.apply_plan(plan, &attempts),
            ChangeTask { change, attempts } => self.change_task(change, &attempts),
            TrackTask {
                key,
                title,
                tracking,
            } => {
                let old = self
                    .require_plan()?
                    .task(&key)
                    .map_err(FlightError::Refused)?;
                let task = Task {
                    title: title.unwrap_or(old.title.clone()),
                    tracking,
                    ..old.clone()
                };
                if_new(task != *old, TaskSet(task))
            }
            Publish(forge) => if_new(forge != self.publishing, PublishingSet { forge }),
            RemoveTask { key, attempts } => self.remove_task(key, &attempts),
            Cooperate {
                integration,
                attempts,
            } => self.cooperate(integration, &attempts),
            Supervise(command) => self
                .supervision
                .decide(command)
                .map_err(FlightError::Refused),
            NoteStuck(stuck) => Ok(vec![FoundStuck(stuck)]),
            Delete => Ok(vec![Deleted {}]),
        }
    }

    fn apply_plan(&self, mut plan: Plan, attempts: &[AttemptSummary]) -> Decided {
        plan.check().map_err(FlightError::Refused)?;
        // A task that stays keeps what people have said of it on a forge.
        for task in &mut plan.tasks {
            let Some(old) = self.plan.as_ref().and_then(|old| old.task(&task.key).ok()) else {
                continue;
            };
            let labels = if task.tracking.labels.is_empty() {
                &old.tracking.labels
            } else {
                &task.tracking.labels
            };
            task.tracking = Tracking {
                labels: labels.clone(),
                ..old.tracking.clone()
            };
        }
        match attempts.iter().find_map(|attempt| attempt.task.clone()) {
            Some(task) => Err(FlightError::TaskBegun(task)),
            None => if_new(self.plan.as_ref() != Some(&plan), PlanApplied(plan)),
        }
    }

    fn change_task(&self, change: TaskChange, attempts: &[AttemptSummary]) -> Decided {
        let mut plan = self.require_plan()?.clone();
        let closed = change.closed;
        let mut task = change.apply(&plan).map_err(FlightError::Refused)?;
        if let Some(closed) = closed {
            task.tracking.set_closed(closed, Some(&task.key), attempts);
        }
        let waits_for_more = plan.task(&task.key).is_ok_and(|old| {
            task.depends_on
                .iter()
                .any(|key| !old.depends_on.contains(key))
        });
        if waits_for_more
            && task
                .attempts(attempts)
                .any(|attempt| !attempt.is_given_up())
        {
            return Err(FlightError::TaskBegun(task.key));
        }
        plan.set_task(task.clone());
        plan.check().map_err(FlightError::Refused)?;
        if_new(self.plan != Some(plan), TaskSet(task))
    }

    fn remove_task(&self, key: String, attempts: &[AttemptSummary]) -> Decided {
        let mut plan = self.require_plan()?.clone();
        let task = plan.task(&key).map_err(FlightError::Refused)?;
        if task
            .attempts(attempts)
            .any(|attempt| !attempt.is_given_up())
        {
            return Err(FlightError::TaskBegun(key));
        }
        plan.remove_task(&key);
        plan.check().map_err(FlightError::Refused)?;
        Ok(vec![TaskRemoved { key }])
    }

    fn cooperate(&self, integration: WorktreeId, attempts: &[AttemptSummary]) -> Decided {
        self.require_plan()?;
        if self.integration.is_none() && !attempts.is_empty() {
            return Err(FlightError::Racing);
        }
        if_new(
            self.integration.is_none(),
            CooperationEnabled { integration },
        )
    }
}
