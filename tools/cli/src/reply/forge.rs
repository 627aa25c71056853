//! Forge connections, and what is kept up on them.

use chrono::{DateTime, Utc};
use cynic::QueryFragment;
use serde::{Deserialize, Serialize};

use super::Permissions;
use super::enums::{
    CiState, ForgeKind, MirrorField, MirrorSide, MirrorState, MirroredIssueState,
    PullRequestReview, PullRequestState,
};
use crate::failure::Refusal;
use crate::schema;
use crate::terminal::TerminalSafe;

#[derive(Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Forge {
    pub id: String,
    pub name: String,
    pub kind: ForgeKind,
    pub url: TerminalSafe,
    pub repository: TerminalSafe,
    pub token: TerminalSafe,
    pub webhook_secret: Option<TerminalSafe>,
    pub publishes: bool,
    pub relay_from: Vec<TerminalSafe>,
    pub removed: bool,
    pub rate_limited_until: Option<DateTime<Utc>>,
    pub rule: Option<Rule>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "ForgeRule")]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    pub label: TerminalSafe,
    pub users: Vec<TerminalSafe>,
    pub since: DateTime<Utc>,
    pub project_path: TerminalSafe,
    pub agents: Vec<TerminalSafe>,
    pub checks: Vec<TerminalSafe>,
    pub profile: Option<TerminalSafe>,
    pub permissions: Option<Permissions>,
    pub publishes: bool,
    pub checked_at: Option<DateTime<Utc>>,
    pub problem: Option<Refusal>,
}

#[derive(Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Trigger {
    pub at: DateTime<Utc>,
    pub number: u64,
    pub user: TerminalSafe,
    pub issue_id: String,
    pub flight_id: Option<String>,
    pub problem: Option<Refusal>,
}

#[derive(Serialize, QueryFragment)]
pub struct ForgeDelivery {
    pub id: TerminalSafe,
    pub at: DateTime<Utc>,
    pub event: TerminalSafe,
    pub action: Option<TerminalSafe>,
    pub number: Option<u64>,
    pub sender: Option<TerminalSafe>,
    pub ignored: Option<TerminalSafe>,
}

#[derive(Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Mirror {
    pub forge_id: String,
    pub repository: TerminalSafe,
    pub state: MirrorState,
    pub problem: Option<Refusal>,
    pub milestone: Option<TerminalSafe>,
    pub changed_at: DateTime<Utc>,
    pub checked_at: Option<DateTime<Utc>>,
    pub syncing: bool,
    pub issues: Vec<MirroredIssue>,
    pub conflicts: Vec<Conflict>,
}

/// What a Flight says of its mirror.
#[derive(Clone, Serialize, QueryFragment)]
#[cynic(graphql_type = "Mirror")]
pub struct MirrorBrief {
    pub repository: TerminalSafe,
    pub state: MirrorState,
}

#[derive(Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct MirroredIssue {
    pub task_key: Option<TerminalSafe>,
    pub state: MirroredIssueState,
    pub number: Option<u64>,
    pub url: Option<TerminalSafe>,
    pub title: Option<TerminalSafe>,
    pub closed: Option<bool>,
    pub labels: Vec<TerminalSafe>,
    pub problem: Option<Refusal>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "MirrorConflict")]
#[serde(rename_all = "camelCase")]
pub struct Conflict {
    pub number: u32,
    pub task_key: Option<TerminalSafe>,
    pub issue_number: Option<u64>,
    pub field: MirrorField,
    pub winner: MirrorSide,
    pub local_value: TerminalSafe,
    pub host_value: TerminalSafe,
    pub at: DateTime<Utc>,
}

#[derive(Serialize, Deserialize, QueryFragment)]
#[cynic(no_deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PullRequest {
    #[cynic(spread)]
    #[serde(flatten)]
    pub brief: PullBrief,
    pub forge_id: String,
    pub followed: bool,
    pub branch: TerminalSafe,
    pub base_branch: TerminalSafe,
    pub pushed_commit: Option<String>,
    pub pushed_tree: Option<String>,
    pub head_commit: Option<TerminalSafe>,
    pub checks: Vec<ForgeCheck>,
    pub comments: Vec<PullComment>,
    pub merge_commit: Option<TerminalSafe>,
    pub merged_by: Option<TerminalSafe>,
    pub checked_at: Option<DateTime<Utc>>,
    pub syncing: bool,
}

/// What an attempt or a Flight says of its pull request.
#[derive(Clone, Serialize, QueryFragment)]
#[cynic(graphql_type = "PullRequest")]
pub struct PullBrief {
    pub subject: String,
    pub number: Option<u64>,
    pub url: Option<TerminalSafe>,
    pub state: PullRequestState,
    pub draft: bool,
    pub review: PullRequestReview,
    pub ci: Option<CiState>,
    pub problem: Option<Refusal>,
}

#[derive(Serialize, QueryFragment)]
pub struct ForgeCheck {
    pub name: TerminalSafe,
    pub state: CiState,
    pub url: Option<TerminalSafe>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "PullRequestComment")]
pub struct PullComment {
    pub id: String,
    pub author: TerminalSafe,
    pub path: Option<TerminalSafe>,
    pub line: Option<u32>,
    pub body: TerminalSafe,
}
