//! A Flight's plan, and its integration branch.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{CheckRun, Flight, Landing};
use crate::client::Client;
use crate::failure::Refusal;
use crate::terminal::TerminalSafe;

pub(super) const PARTS: &str = "Plan {
    milestones { key title description validationCriteria state }
    tasks { key milestoneKey title description type role dependsOn ownedPaths agent state labels closed attemptIds }
    flaws { kind taskKey relatedTaskKey message }
}";

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub milestones: Vec<Milestone>,
    pub tasks: Vec<Task>,
    pub flaws: Vec<Flaw>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Milestone {
    pub key: TerminalSafe,
    pub title: TerminalSafe,
    pub description: TerminalSafe,
    pub validation_criteria: Vec<TerminalSafe>,
    pub state: String,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub key: TerminalSafe,
    pub milestone_key: TerminalSafe,
    pub title: TerminalSafe,
    pub description: TerminalSafe,
    pub r#type: String,
    pub role: String,
    pub depends_on: Vec<TerminalSafe>,
    pub owned_paths: Vec<TerminalSafe>,
    pub agent: Option<TerminalSafe>,
    pub state: String,
    pub labels: Vec<TerminalSafe>,
    pub closed: bool,
    pub attempt_ids: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Flaw {
    pub kind: String,
    pub task_key: TerminalSafe,
    pub related_task_key: Option<TerminalSafe>,
    pub message: TerminalSafe,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Integration {
    pub state: String,
    pub branch: TerminalSafe,
    pub base_branch: TerminalSafe,
    pub base_commit: String,
    pub head_commit: String,
    pub checks: Option<CheckRun>,
    pub landing: Option<Landing>,
}

impl Client {
    /// It is asked for by itself, since it is long and a Flight is sent again at each change.
    pub async fn plan_of(&self, flight: &Flight) -> Result<Option<Plan>, Refusal> {
        self.plan_as_of(flight, &Value::Null).await
    }

    pub async fn plan_as_of(&self, flight: &Flight, as_of: &Value) -> Result<Option<Plan>, Refusal> {
        #[derive(Deserialize)]
        struct Found {
            plan: Option<Plan>,
        }
        let query = "query($id: ID!, $at: AsOf) { flight(id: $id, asOf: $at) { plan { ...PlanParts } } }";
        Ok(self
            .query::<Option<Found>>(query, json!({ "id": flight.id, "at": as_of }))
            .await?
            .and_then(|found| found.plan))
    }
}
