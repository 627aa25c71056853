//! An issue, and how to ask for one.

use chrono::{DateTime, Utc};
use cynic::QueryFragment;
use serde::Serialize;

use super::Priority;
use super::enums::IssueStatus;
use crate::schema;
use crate::terminal::TerminalSafe;

#[derive(Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Issue {
    pub id: String,
    pub ticket: String,
    pub project_id: String,
    pub title: TerminalSafe,
    pub description: TerminalSafe,
    pub status: IssueStatus,
    pub column: IssueColumn,
    pub priority: Priority,
    pub labels: Vec<TerminalSafe>,
    pub epic: Option<TerminalSafe>,
    pub owner: Option<TerminalSafe>,
    pub criteria: Vec<IssueItem>,
    pub steps: Vec<IssueItem>,
    pub blocked_by: Vec<RelatedIssue>,
    pub blocks: Vec<RelatedIssue>,
    pub flight: Option<FlightName>,
    pub source: Option<Source>,
    pub conversation_id: Option<String>,
    pub comment_count: u32,
    pub deleted: bool,
    pub revision: u32,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "IssueSource")]
pub struct Source {
    pub repository: TerminalSafe,
    pub number: u64,
    pub url: TerminalSafe,
}

#[derive(Serialize, QueryFragment)]
pub struct IssueItem {
    pub number: u32,
    pub text: TerminalSafe,
    pub checked: bool,
}

/// What an issue says of one that it blocks, or that blocks it.
#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "Issue")]
pub struct RelatedIssue {
    pub id: String,
    pub ticket: String,
    pub status: IssueStatus,
}

/// What a Flight says of one of its issues.
#[derive(Clone, Serialize, QueryFragment)]
pub struct LinkedIssue {
    pub id: String,
    pub ticket: String,
    pub status: IssueStatus,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "Flight")]
#[serde(rename_all = "camelCase")]
pub struct FlightName {
    pub id: String,
    pub short_id: String,
}

#[derive(Serialize, QueryFragment)]
pub struct IssueComment {
    pub at: DateTime<Utc>,
    pub author: TerminalSafe,
    pub body: TerminalSafe,
}

#[derive(Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct IssueChange {
    pub position: String,
    pub at: DateTime<Utc>,
    pub actor: TerminalSafe,
    pub event_type: String,
    pub summary: TerminalSafe,
}

#[derive(Clone, Copy, PartialEq, Eq, cynic::Enum, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "title_case")]
pub enum IssueColumn {
    Backlog,
    UpNext,
    InProgress,
    NeedsAttention,
    InReview,
    Done,
}
