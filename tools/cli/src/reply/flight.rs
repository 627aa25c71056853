//! A Flight, and how to ask for one.

use chrono::{DateTime, Utc};
use cynic::QueryFragment;
use flightdeck_domain::{Code, Problem};
use serde::Serialize;

use super::{Attempt, Integration, Supervision};
use crate::client::{Client, Id, Mutation, Subscription, query, subscription};
use crate::failure::Refusal;
use crate::schema;
use crate::terminal::TerminalSafe;

#[derive(Clone, Serialize, QueryFragment)]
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

#[derive(Clone, Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Gate {
    pub reviewers: Vec<TerminalSafe>,
    pub criteria: Vec<TerminalSafe>,
}

#[derive(Clone, Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Stuck {
    pub suggested_agent: Option<TerminalSafe>,
}

#[derive(Clone, Copy, PartialEq, Eq, cynic::Enum, clap::ValueEnum, strum::Display)]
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

#[derive(
    Clone, Copy, PartialEq, Eq, PartialOrd, Ord, cynic::Enum, clap::ValueEnum, strum::Display,
)]
pub enum FlightGroup {
    Attention,
    Active,
    Drafting,
    Recent,
}

#[derive(Clone, Copy, PartialEq, Eq, cynic::Enum, clap::ValueEnum, strum::Display)]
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

/// The reply to a mutation that hands a Flight this process's environment.
#[derive(QueryFragment)]
#[cynic(graphql_type = "WarnedFlightPayload")]
pub struct WarnedFlight {
    flight: Flight,
    warnings: Vec<TerminalSafe>,
}

query!(FlightQuery { id: Id } => flight(id: $id): Option<Flight>);
subscription!(FlightSubscription { id: Id } => flight(id: $id): Flight);

impl Client {
    pub async fn find_flight(&self, id: &str) -> Result<Option<Flight>, Refusal> {
        self.query(FlightQuery { id: id.into() }).await
    }

    pub async fn flight(&self, id: &str) -> Result<Flight, Refusal> {
        if let Some(flight) = self.find_flight(id).await? {
            return Ok(flight);
        }
        let attempt = self
            .find_attempt(id)
            .await?
            .ok_or_else(|| Flight::not_found(id))?;
        let hint = match self.find_flight(&attempt.flight_id).await? {
            Some(flight) => format!("its Flight is {}.", flight.short_id),
            None => "its Flight has been deleted.".into(),
        };
        Err(Refusal::new(
            Code::NotFound,
            format!("{} is an attempt, not a Flight", attempt.short_id),
            hint,
        ))
    }

    /// Runs a mutation, and shows its warnings.
    pub async fn equip_flight(
        &self,
        mutation: impl Into<Mutation<WarnedFlight>>,
    ) -> Result<Flight, Refusal> {
        let WarnedFlight { flight, warnings } = self.mutate(mutation).await?;
        warnings.iter().for_each(crate::terminal::warn);
        Ok(flight)
    }

    pub fn follow_flight(&self, id: &str) -> Subscription<'_, Flight> {
        self.subscribe(FlightSubscription { id: id.into() }, |_, _| ())
    }
}
