//! A Flight, and how to ask for one.

use chrono::{DateTime, Utc};
use flightdeck_domain::{Code, Problem};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Attempt, Integration, Supervision};
use crate::client::{Client, Subscription};
use crate::failure::Refusal;
use crate::terminal::TerminalSafe;

pub(super) const PARTS: &str = "Flight {
    id shortId title objective status group priority settled costUsd inputTokens outputTokens
    attemptsWithUnknownCost openPermissionRequests projectPath createdAt updatedAt position
    attempts { ...AttemptParts } checks judge hiddenTests isBeingRanked
    gate { reviewers criteria } plannerId stuck { suggestedAgent }
    supervision { ...SupervisionParts } issues { id ticket status }
    mirror { repository state } publishesTo pullRequest { ...PullBrief }
    integration { state branch baseBranch baseCommit headCommit checks { ...RunParts } landing { ...LandingParts } }
}";

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Flight {
    pub id: String,
    pub short_id: String,
    pub title: TerminalSafe,
    pub objective: TerminalSafe,
    pub status: FlightStatus,
    pub group: FlightGroup,
    pub priority: Priority,
    pub settled: bool,
    pub cost_usd: String,
    pub input_tokens: String,
    pub output_tokens: String,
    pub attempts_with_unknown_cost: usize,
    pub open_permission_requests: usize,
    pub project_path: TerminalSafe,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
    pub position: String,
    pub attempts: Vec<Attempt>,
    pub checks: Vec<TerminalSafe>,
    pub judge: Option<TerminalSafe>,
    pub hidden_tests: Option<TerminalSafe>,
    pub is_being_ranked: bool,
    pub gate: Option<Gate>,
    pub planner_id: Option<String>,
    pub stuck: Option<Stuck>,
    pub issues: Vec<super::LinkedIssue>,
    pub mirror: Option<super::MirrorBrief>,
    pub publishes_to: Option<String>,
    pub pull_request: Option<super::PullBrief>,
    pub supervision: Supervision,
    pub integration: Option<Integration>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Gate {
    pub reviewers: Vec<TerminalSafe>,
    pub criteria: Vec<TerminalSafe>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stuck {
    pub suggested_agent: Option<TerminalSafe>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "lowercase")]
pub enum FlightStatus {
    Draft,
    Planning,
    Ready,
    Active,
    Paused,
    Review,
    Done,
    Failed,
    Cancelled,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum FlightGroup {
    Attention,
    Active,
    Drafting,
    Recent,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "lowercase")]
pub enum Priority {
    Low,
    Medium,
    High,
    Critical,
}

impl Flight {
    pub fn not_found(id: &str) -> Refusal {
        Problem::not_found("Flight", id.trim(), "`flightdeck list` shows them.").into()
    }
}

impl Client {
    pub async fn find_flight(&self, id: &str) -> Result<Option<Flight>, Refusal> {
        self.query("query($id: ID!) { flight(id: $id) { ...FlightParts } }", json!({ "id": id })).await
    }

    pub async fn flight(&self, id: &str) -> Result<Flight, Refusal> {
        if let Some(flight) = self.find_flight(id).await? {
            return Ok(flight);
        }
        let attempt = self.find_attempt(id).await?.ok_or_else(|| Flight::not_found(id))?;
        let hint = match self.find_flight(&attempt.flight_id).await? {
            Some(flight) => format!("its Flight is {}.", flight.short_id),
            None => "its Flight has been deleted.".into(),
        };
        Err(Refusal::new(Code::NotFound, format!("{} is an attempt, not a Flight", attempt.short_id), hint))
    }

    /// Runs a mutation on a Flight whose payload is that Flight.
    pub async fn change_flight(&self, mutation: &str, id: &str, mut input: Value) -> Result<Flight, Refusal> {
        input["flightId"] = json!(self.flight(id).await?.id);
        self.mutate_for(mutation, input, "flight { ...FlightParts }").await
    }

    /// Likewise for one that takes this process's environment, and gives warnings, which are shown.
    pub async fn equip_flight(&self, mutation: &str, id: &str, mut input: Value) -> Result<Flight, Refusal> {
        #[derive(Deserialize)]
        struct Warned {
            flight: Flight,
            warnings: Vec<TerminalSafe>,
        }
        (input["flightId"], input["environment"]) = (json!(self.flight(id).await?.id), self.environment());
        let Warned { flight, warnings } = self.mutate(mutation, input, "flight { ...FlightParts } warnings").await?;
        warnings.iter().for_each(crate::terminal::warn);
        Ok(flight)
    }

    pub fn follow_flight(&self, id: &str) -> Subscription<'_, Flight> {
        self.subscribe("subscription($id: ID!) { flight(id: $id) { ...FlightParts } }", json!({ "id": id }), |_, _| ())
    }
}
