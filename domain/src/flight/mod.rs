//! Flights: an objective, and the attempts at it.

mod decide;
mod event;
mod state;
mod status;

use serde::{Deserialize, Serialize};

pub use self::decide::{FlightCommand, FlightError};
pub use self::event::{FlightEvent, Stuck};
pub use self::state::{FlightState, IntegrationState};
pub use self::status::{FlightGroup, FlightStatus, StatusSources};
use crate::compare::Judging;
use crate::examination::HiddenTests;
use crate::plan::Plan;
use crate::review::Gate;
use crate::supervision::Supervision;
use crate::{
    ConversationId, Entity, FlightId, ForgeId, Problem, ProjectId, ShortId, Text, WorktreeId,
    headline,
};

const LONGEST_TITLE: usize = 1000;
const DERIVED_TITLE: usize = 60;

/// Checks a title that a person gave, and trims it.
pub fn title(title: &str) -> Result<Text, Problem> {
    match title.trim() {
        "" => Err(Problem::invalid("the title is empty", "give it one.")),
        title if title.chars().count() > LONGEST_TITLE => Err(Problem::invalid(
            format!("the title is over {LONGEST_TITLE} characters"),
            "shorten it, and put the detail in the objective.",
        )),
        title => Ok(title.into()),
    }
}

/// The title of a Flight that was given none.
pub fn title_from(objective: &str) -> Text {
    Text::short(headline(objective, DERIVED_TITLE))
}

/// How urgent a Flight is. When turns must queue, those of a higher priority start first.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    async_graphql::Enum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "lowercase")]
pub enum Priority {
    /// P3.
    Low,
    /// P2, the default.
    #[default]
    Medium,
    /// P1.
    High,
    /// P0.
    Critical,
}

/// What a Flight is about, and where.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FlightDetails {
    pub short_id: ShortId,
    pub project: ProjectId,
    /// Where the Flight was made: the project's root, a subfolder or a linked worktree. Its branch is the base.
    pub folder: String,
    pub title: Text,
    pub objective: Text,
    pub priority: Priority,
}

/// What every attempt that is launched from now on must pass.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Standards {
    /// Besides those in the repository's `flightdeck.toml`.
    pub checks: Vec<Text>,
    pub gate: Option<Gate>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hidden: Option<HiddenTests>,
    /// The agent that decides between results when runs do not, in the form that a launch takes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub judge: Option<Text>,
}

/// The conversation that works out a Flight's plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Planner {
    pub conversation: ConversationId,
    /// The turn that last asked it to repair its block.
    pub repair_turn: Option<u32>,
}

/// An objective, with its plan, its standards and its supervision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flight {
    pub details: FlightDetails,
    pub deleted: bool,
    pub standards: Standards,
    pub planner: Option<Planner>,
    pub judging: Option<Judging>,
    pub plan: Option<Plan>,
    /// Set in a cooperative Flight.
    pub integration: Option<WorktreeId>,
    pub supervision: Supervision,
    /// Where each result gets a draft pull request, with nobody's say.
    pub publishing: Option<ForgeId>,
    /// The latest time that it was found stuck.
    pub stuck: Option<Stuck>,
}

impl Flight {
    /// Nothing can be done to a deleted Flight, or to its attempts.
    pub fn ensure_present(&self) -> Result<(), FlightError> {
        if self.deleted {
            Err(FlightError::Deleted(self.details.short_id.clone()))
        } else {
            Ok(())
        }
    }

    /// A policy goes on while nobody watches, so it must allow what leaves this machine.
    pub fn require_leave_to_publish(&self) -> Result<(), Problem> {
        let is_allowed = self
            .supervision
            .policy()
            .is_none_or(|policy| policy.allow_draft_pr_publishing);
        if is_allowed || self.publishing.is_none() {
            return Ok(());
        }
        let hint = "allow that with `--draft-prs on`, or turn publishing off: `--no-pr`, or `flightdeck pr auto FLIGHT off`.";
        Err(Problem::new(
            crate::Code::PolicyRefused,
            "the Flight publishes pull requests, which its policy does not allow",
            hint,
        ))
    }

    pub fn require_plan(&self) -> Result<&Plan, FlightError> {
        self.plan.as_ref().ok_or(FlightError::NoPlan)
    }

    /// The plan, if the Flight carries it out task by task.
    pub fn graph(&self) -> Option<&Plan> {
        self.plan.as_ref().filter(|_| self.integration.is_some())
    }

    pub fn require_graph(&self) -> Result<(&Plan, &WorktreeId), FlightError> {
        Ok((
            self.require_plan()?,
            self.integration
                .as_ref()
                .ok_or(FlightError::NotCooperative)?,
        ))
    }
}

impl Entity for Flight {
    const KIND: &'static str = "flight";

    type Id = FlightId;
    type Opening = FlightDetails;
    type Command = FlightCommand;
    type Event = FlightEvent;
    type Error = FlightError;

    fn opened(details: FlightDetails) -> FlightEvent {
        FlightEvent::Created(details)
    }

    fn begin(event: FlightEvent) -> Option<Self> {
        let FlightEvent::Created(details) = event else {
            return None;
        };
        let (standards, supervision) = Default::default();
        Some(Self {
            details,
            deleted: false,
            standards,
            planner: None,
            judging: None,
            plan: None,
            integration: None,
            supervision,
            publishing: None,
            stuck: None,
        })
    }

    fn decide(&self, command: FlightCommand) -> Result<Vec<FlightEvent>, FlightError> {
        self.ensure_present()?;
        self.handle(command)
    }

    fn evolve(&mut self, event: FlightEvent) {
        use FlightEvent::*;
        self.supervision.evolve(&event);
        match event {
            Edited { title, objective } => {
                if let Some(title) = title {
                    self.details.title = title;
                }
                if let Some(objective) = objective {
                    self.details.objective = objective;
                }
            }
            Prioritised { priority } => self.details.priority = priority,
            StandardsSet(standards) => self.standards = standards,
            JudgeStarted(judging) => self.judging = Some(judging),
            JudgeDismissed {} => self.judging = None,
            PlanningStarted { conversation } => {
                self.planner = Some(Planner {
                    conversation,
                    repair_turn: None,
                })
            }
            PlanRepairRequested { turn } => self
                .planner
                .iter_mut()
                .for_each(|it| it.repair_turn = Some(turn)),
            PlanApplied(plan) => self.plan = Some(plan),
            TaskSet(task) => self
                .plan
                .iter_mut()
                .for_each(|plan| plan.set_task(task.clone())),
            TaskRemoved { key } => self.plan.iter_mut().for_each(|plan| plan.remove_task(&key)),
            CooperationEnabled { integration } => self.integration = Some(integration),
            PublishingSet { forge } => self.publishing = forge,
            FoundStuck(stuck) => self.stuck = Some(stuck),
            Deleted {} => self.deleted = true,
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::StreamError;
    use crate::stream::testing::when;

    fn created() -> FlightEvent {
        FlightEvent::Created(FlightDetails {
            short_id: "F-0001".into(),
            project: "prj_1".into(),
            folder: "/repo".into(),
            title: "Title".into(),
            objective: "Objective".into(),
            priority: Priority::Medium,
        })
    }

    #[test]
    fn an_edit_records_only_what_changed() {
        let edit = |objective: &str| FlightCommand::Edit {
            title: Some("Title".into()),
            objective: Some(objective.into()),
        };
        when::<Flight>(vec![created()], edit("Objective")).then_expect_events(vec![]);
        when::<Flight>(vec![created()], edit("New")).then_expect_events(vec![
            FlightEvent::Edited {
                title: None,
                objective: Some("New".into()),
            },
        ]);
    }

    #[test]
    fn a_deleted_flight_cannot_be_changed() {
        when::<Flight>(
            vec![created(), FlightEvent::Deleted {}],
            FlightCommand::Prioritise(Priority::High),
        )
        .then_expect_error(StreamError::Refused(FlightError::Deleted("F-0001".into())));
    }
}
