//! A Flight's plan, and its integration branch.

use cynic::QueryFragment;
use serde::Serialize;

use super::enums::{IntegrationState, MilestoneState, PlanFlawKind, TaskRole, TaskState, TaskType};
use super::{CheckRun, Flight, Landing};
use crate::client::{Client, Id, query};
use crate::failure::Refusal;
use crate::moment::AsOf;
use crate::schema;
use crate::terminal::TerminalSafe;

#[derive(Clone, Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub milestones: Vec<Milestone>,
    pub tasks: Vec<Task>,
    pub flaws: Vec<Flaw>,
}

#[derive(Clone, Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Milestone {
    pub key: TerminalSafe,
    pub title: TerminalSafe,
    pub description: TerminalSafe,
    pub validation_criteria: Vec<TerminalSafe>,
    pub state: MilestoneState,
}

#[derive(Clone, Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub key: TerminalSafe,
    pub milestone_key: TerminalSafe,
    pub title: TerminalSafe,
    pub description: TerminalSafe,
    #[cynic(rename = "type")]
    pub r#type: TaskType,
    pub role: TaskRole,
    pub depends_on: Vec<TerminalSafe>,
    pub owned_paths: Vec<TerminalSafe>,
    pub agent: Option<TerminalSafe>,
    pub state: TaskState,
    pub labels: Vec<TerminalSafe>,
    pub closed: bool,
    pub attempt_ids: Vec<String>,
}

#[derive(Clone, Serialize, QueryFragment)]
#[cynic(graphql_type = "PlanFlaw")]
#[serde(rename_all = "camelCase")]
pub struct Flaw {
    pub kind: PlanFlawKind,
    pub task_key: TerminalSafe,
    pub related_task_key: Option<TerminalSafe>,
    pub message: TerminalSafe,
}

#[derive(Clone, Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Integration {
    pub state: IntegrationState,
    pub branch: TerminalSafe,
    pub base_branch: TerminalSafe,
    pub base_commit: String,
    pub head_commit: String,
    pub checks: Option<CheckRun>,
    pub landing: Option<Landing>,
}

query!(PlanQuery { id: Id, at: Option<AsOf> } => flight(id: $id, asOf: $at) on "Flight" { plan: Option<Plan> });

impl Client {
    /// It is asked for by itself, since it is long and a Flight is sent again at each change.
    pub async fn plan_of(&self, flight: &Flight) -> Result<Option<Plan>, Refusal> {
        self.plan_as_of(flight, None).await
    }

    pub async fn plan_as_of(
        &self,
        flight: &Flight,
        at: Option<AsOf>,
    ) -> Result<Option<Plan>, Refusal> {
        self.query(PlanQuery {
            id: Id::from(&flight.id),
            at,
        })
        .await
    }
}
