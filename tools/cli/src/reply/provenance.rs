//! Where a landed commit came from.

use chrono::{DateTime, Utc};
use cynic::QueryFragment;
use serde::Serialize;

use super::{Attempt, CheckRun};
use crate::schema;
use crate::terminal::TerminalSafe;

#[derive(Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Provenance {
    pub commit: TerminalSafe,
    pub exact: bool,
    pub tree: Option<String>,
    pub base_branch: TerminalSafe,
    pub landed: Act,
    pub pull_request_url: Option<TerminalSafe>,
    pub checks: Option<CheckRun>,
    pub flight: Option<Origin>,
    pub redactions: Vec<String>,
    pub work: Vec<Contribution>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "Flight")]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    pub id: String,
    pub short_id: String,
    pub title: TerminalSafe,
    pub cost_usd: String,
}

#[derive(Serialize, QueryFragment)]
pub struct Contribution {
    pub attempt: Option<Attempt>,
    pub conversation: Author,
    pub prompts: Vec<Act>,
    pub approvals: Vec<Act>,
    pub overrides: Vec<Act>,
    pub accepted: Option<Act>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "Conversation")]
#[serde(rename_all = "camelCase")]
pub struct Author {
    pub id: String,
    pub agent: TerminalSafe,
    pub model: Option<TerminalSafe>,
    pub cost_usd: Option<String>,
}

#[derive(Serialize, QueryFragment)]
pub struct Act {
    pub position: String,
    pub at: DateTime<Utc>,
    pub actor: TerminalSafe,
    pub text: Option<TerminalSafe>,
}
