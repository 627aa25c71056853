//! An issue, and how to ask for one.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::Priority;
use crate::terminal::TerminalSafe;

pub(super) const PARTS: &str = "Issue {
    id ticket projectId title description status column priority labels epic owner
    criteria { number text checked } steps { number text checked } blockedBy { id ticket status } blocks { id ticket status }
    flight { id shortId } source { repository number url } conversationId commentCount deleted revision createdAt updatedAt
}";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Issue {
    pub id: String,
    pub ticket: String,
    pub project_id: String,
    pub title: TerminalSafe,
    pub description: TerminalSafe,
    pub status: String,
    pub column: IssueColumn,
    pub priority: Priority,
    pub labels: Vec<TerminalSafe>,
    pub epic: Option<TerminalSafe>,
    pub owner: Option<TerminalSafe>,
    pub criteria: Vec<IssueItem>,
    pub steps: Vec<IssueItem>,
    pub blocked_by: Vec<LinkedIssue>,
    pub blocks: Vec<LinkedIssue>,
    pub flight: Option<FlightName>,
    pub source: Option<Source>,
    pub conversation_id: Option<String>,
    pub comment_count: u32,
    pub deleted: bool,
    pub revision: u32,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
}

#[derive(Serialize, Deserialize)]
pub struct Source {
    pub repository: TerminalSafe,
    pub number: u64,
    pub url: TerminalSafe,
}

#[derive(Serialize, Deserialize)]
pub struct IssueItem {
    pub number: u32,
    pub text: TerminalSafe,
    pub checked: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LinkedIssue {
    pub id: String,
    pub ticket: String,
    pub status: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FlightName {
    pub id: String,
    pub short_id: String,
}

#[derive(Serialize, Deserialize)]
pub struct IssueComment {
    pub at: DateTime<Utc>,
    pub author: TerminalSafe,
    pub body: TerminalSafe,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct IssueChange {
    pub position: String,
    pub at: DateTime<Utc>,
    pub actor: TerminalSafe,
    pub event_type: String,
    pub summary: TerminalSafe,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "title_case")]
pub enum IssueColumn {
    Backlog,
    UpNext,
    InProgress,
    NeedsAttention,
    InReview,
    Done,
}
