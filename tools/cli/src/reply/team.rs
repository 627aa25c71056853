//! What the server says about a team.

use cynic::QueryFragment;
use serde::{Deserialize, Serialize};

use super::enums::{
    AuthorKind, Availability, CallKind, CallNews, CallState, Effort, IssueStatus, RoleKind,
    RoleTemplate, Weekday,
};
use super::{PermissionRequest, Permissions};
use crate::client::Timestamp;
use crate::failure::Refusal;
use crate::schema;
use crate::terminal::TerminalSafe;

#[derive(Clone, Serialize, QueryFragment)]
#[cynic(graphql_type = "Role")]
pub struct Named {
    pub name: TerminalSafe,
}

#[derive(Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Role {
    pub id: String,
    pub name: TerminalSafe,
    pub kind: RoleKind,
    pub project_id: String,
    pub agent: TerminalSafe,
    pub host_id: String,
    pub effort: Option<Effort>,
    pub profile: Option<TerminalSafe>,
    pub permissions: Option<Permissions>,
    pub template: Option<RoleTemplate>,
    pub responsibility: TerminalSafe,
    pub instructions: Option<TerminalSafe>,
    pub repository: Option<TerminalSafe>,
    pub base_branch: Option<TerminalSafe>,
    pub shared: bool,
    pub enabled: bool,
    pub removed: bool,
    pub settled: bool,
    pub availability: RoleAvailability,
    pub quota: Option<Quota>,
    pub cost_usd: Option<String>,
    pub current_call: Option<CallBrief>,
    pub queue: Vec<CallBrief>,
    pub created_at: Timestamp,
}

#[derive(Serialize, QueryFragment)]
pub struct RoleAvailability {
    pub state: Availability,
    pub problem: Option<Refusal>,
}

#[derive(Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Quota {
    pub used_percent: Option<u8>,
    pub resets_at: Option<Timestamp>,
}

#[derive(QueryFragment)]
pub struct ProposedRole {
    pub name: TerminalSafe,
    pub agent: TerminalSafe,
    pub template: Option<RoleTemplate>,
    pub responsibility: Option<TerminalSafe>,
}

/// The message that made a call.
#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "ChatMessage")]
#[serde(rename_all = "camelCase")]
pub struct Asked {
    pub short_id: String,
    pub text: TerminalSafe,
}

/// The message that answered a call.
#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "ChatMessage")]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    pub short_id: String,
    pub text: TerminalSafe,
    pub delivery: Option<Fixed>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "Delivery")]
#[serde(rename_all = "camelCase")]
pub struct Fixed {
    pub short_id: String,
    pub commit: String,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "Call")]
#[serde(rename_all = "camelCase")]
pub struct CallBrief {
    pub short_id: String,
    pub kind: CallKind,
    pub state: CallState,
    pub asker: TerminalSafe,
    pub role: Named,
    pub message: Asked,
    pub created_at: Timestamp,
}

#[derive(Serialize, Deserialize, QueryFragment)]
#[cynic(no_deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    #[cynic(spread)]
    #[serde(flatten)]
    pub brief: CallBrief,
    pub id: String,
    pub settled: bool,
    pub parent_id: Option<String>,
    pub root_id: String,
    pub turns: Vec<u32>,
    pub overdue: bool,
    pub blocked_by: Option<TerminalSafe>,
    pub problem: Option<Refusal>,
    pub permission_requests: Vec<PermissionRequest>,
    pub answer: Option<Answer>,
    pub delivery: Option<Fixed>,
    pub task: Option<Ticket>,
    pub calls: Vec<CallBrief>,
    pub started_at: Option<Timestamp>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "TaskRecord")]
pub struct Ticket {
    pub ticket: String,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "CallUpdate")]
pub struct Update {
    pub news: CallNews,
    pub call: Call,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "ChatMessage")]
#[serde(rename_all = "camelCase")]
pub struct Quoted {
    pub short_id: String,
}

/// A call that a message made.
#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "Call")]
#[serde(rename_all = "camelCase")]
pub struct Made {
    pub short_id: String,
    pub kind: CallKind,
    pub state: CallState,
    pub role: Named,
}

/// The call that a message answers.
#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "Call")]
#[serde(rename_all = "camelCase")]
pub struct Answered {
    pub short_id: String,
    pub state: CallState,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "ChatMessage")]
#[serde(rename_all = "camelCase")]
pub struct Message {
    pub id: String,
    pub short_id: String,
    pub author: TerminalSafe,
    pub author_kind: AuthorKind,
    pub text: TerminalSafe,
    pub quote: Option<Quoted>,
    pub attachments: Vec<File>,
    pub delivery: Option<Fixed>,
    pub calls: Vec<Made>,
    pub answers: Option<Answered>,
    pub needs_person: bool,
    pub position: String,
    pub created_at: Timestamp,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "StoredFile")]
pub struct File {
    pub name: TerminalSafe,
    pub bytes: String,
    pub blob: String,
    pub path: String,
}

#[derive(Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Delivery {
    pub id: String,
    pub short_id: String,
    pub author: TerminalSafe,
    pub summary: TerminalSafe,
    pub repository_id: String,
    pub commit: String,
    pub tree: String,
    pub base: String,
    pub base_branch: TerminalSafe,
    pub files: u64,
    pub additions: u64,
    pub deletions: u64,
    pub artifacts: Vec<File>,
    pub flight_ids: Vec<String>,
    pub created_at: Timestamp,
}

#[derive(Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Reminder {
    pub id: String,
    pub short_id: String,
    pub text: TerminalSafe,
    pub role: Option<Named>,
    pub schedule: Schedule,
    pub next_at: Option<Timestamp>,
    pub over: bool,
    pub times: u32,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "ReminderSchedule")]
#[serde(rename_all = "camelCase")]
pub struct Schedule {
    pub at: Option<Timestamp>,
    pub every_minutes: Option<u32>,
    pub time: Option<String>,
    pub weekday: Option<Weekday>,
    pub zone: Option<TerminalSafe>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "TaskRecord")]
pub struct Task {
    pub id: String,
    pub ticket: String,
    pub title: TerminalSafe,
    pub description: TerminalSafe,
    pub status: IssueStatus,
    pub owner: Option<TerminalSafe>,
    pub steps: Vec<Step>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "TaskStep")]
pub struct Step {
    pub number: u32,
    pub text: TerminalSafe,
    pub checked: bool,
}
