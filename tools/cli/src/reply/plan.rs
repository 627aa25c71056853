//! A Flight's plan, and its integration branch.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{CheckRun, Flight, Landing};
use crate::client::Client;
use crate::failure::Refusal;
use crate::terminal::Inert;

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
    pub key: Inert,
    pub title: Inert,
    pub description: Inert,
    pub validation_criteria: Vec<Inert>,
    pub state: String,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub key: Inert,
    pub milestone_key: Inert,
    pub title: Inert,
    pub description: Inert,
    pub r#type: String,
    pub role: String,
    pub depends_on: Vec<Inert>,
    pub owned_paths: Vec<Inert>,
    pub agent: Option<Inert>,
    pub state: String,
    pub labels: Vec<Inert>,
    pub closed: bool,
    pub attempt_ids: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Flaw {
    pub kind: String,
    pub task_key: Inert,
    pub related_task_key: Option<Inert>,
    pub message: Inert,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Integration {
    pub state: String,
    pub branch: Inert,
    pub base_branch: Inert,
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
