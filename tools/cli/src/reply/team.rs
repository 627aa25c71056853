//! What the server says about a team, as far as it is shown in words.

use chrono::{DateTime, Utc};
use serde::Deserialize;

use super::PermissionRequest;
use crate::failure::Refusal;
use crate::terminal::TerminalSafe;

pub(super) const ROLE: &str = "Role {
    id name kind projectId agent hostId effort profile permissions template responsibility instructions repository baseBranch
    shared enabled removed settled availability { state problem { ...ProblemParts } } quota { usedPercent resetsAt } costUsd
    currentCall { ...CallBrief } queue { ...CallBrief } createdAt
}";
pub(super) const CALL: &str = "Call {
    ...CallBrief id settled parentId rootId turns overdue blockedBy problem { ...ProblemParts } permissionRequests { ...RequestParts }
    answer { shortId text delivery { shortId commit } } delivery { shortId commit } task { ticket } calls { ...CallBrief } startedAt
}";
pub(super) const CALL_BRIEF: &str =
    "Call { shortId kind state asker role { name } message { shortId text } createdAt }";
pub(super) const MESSAGE: &str = "ChatMessage {
    id shortId author authorKind text quote { shortId } attachments { ...FileParts } delivery { shortId commit }
    calls { shortId kind state role { name } } answers { shortId state } needsPerson position createdAt
}";
pub(super) const DELIVERY: &str = "Delivery {
    id shortId author summary repositoryId commit tree base baseBranch files additions deletions artifacts { ...FileParts }
    flightIds createdAt
}";
pub(super) const FILE: &str = "StoredFile { name bytes blob path }";
pub const REMINDER: &str =
    "id shortId text role { name } schedule { at everyMinutes time weekday zone } nextAt over times";
pub const TASK: &str = "id ticket title description status owner steps { number text checked }";

#[derive(Clone, serde::Serialize, Deserialize)]
pub struct Named {
    pub name: TerminalSafe,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Role {
    pub name: TerminalSafe,
    pub kind: String,
    pub agent: TerminalSafe,
    pub effort: Option<String>,
    pub template: Option<String>,
    pub responsibility: TerminalSafe,
    pub repository: Option<TerminalSafe>,
    pub shared: bool,
    pub availability: Availability,
    pub quota: Option<Quota>,
    pub cost_usd: Option<String>,
    pub current_call: Option<CallBrief>,
    pub queue: Vec<CallBrief>,
}

#[derive(Deserialize)]
pub struct Availability {
    pub state: String,
    pub problem: Option<Refusal>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Quota {
    pub used_percent: Option<u8>,
}

#[derive(Deserialize)]
pub struct ProposedRole {
    pub name: TerminalSafe,
    pub agent: TerminalSafe,
    pub template: Option<String>,
    pub responsibility: Option<TerminalSafe>,
}

#[derive(Deserialize)]
pub struct Said {
    pub text: TerminalSafe,
    pub delivery: Option<Fixed>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Fixed {
    pub short_id: String,
    pub commit: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CallBrief {
    pub short_id: String,
    pub kind: String,
    pub state: String,
    pub asker: TerminalSafe,
    pub role: Named,
    pub message: Said,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    #[serde(flatten)]
    pub brief: CallBrief,
    pub settled: bool,
    pub overdue: bool,
    pub blocked_by: Option<TerminalSafe>,
    pub problem: Option<Refusal>,
    pub permission_requests: Vec<PermissionRequest>,
    pub answer: Option<Said>,
    pub delivery: Option<Fixed>,
    pub calls: Vec<CallBrief>,
}

#[derive(Deserialize)]
pub struct Update {
    pub news: String,
    pub call: Call,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Short {
    pub short_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Made {
    pub short_id: String,
    pub state: String,
    pub role: Named,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    pub short_id: String,
    pub author: TerminalSafe,
    pub author_kind: String,
    pub text: TerminalSafe,
    pub quote: Option<Short>,
    pub attachments: Vec<File>,
    pub delivery: Option<Fixed>,
    pub calls: Vec<Made>,
    pub needs_person: bool,
    pub created_at: DateTime<Utc>,
}

#[derive(Deserialize)]
pub struct File {
    pub name: TerminalSafe,
    pub bytes: String,
    pub path: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Delivery {
    pub short_id: String,
    pub author: TerminalSafe,
    pub summary: TerminalSafe,
    pub commit: String,
    pub base: String,
    pub files: u64,
    pub additions: u64,
    pub deletions: u64,
    pub artifacts: Vec<File>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reminder {
    pub short_id: String,
    pub text: TerminalSafe,
    pub role: Option<Named>,
    pub schedule: Schedule,
    pub next_at: Option<DateTime<Utc>>,
    pub over: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Schedule {
    pub every_minutes: Option<u32>,
    pub time: Option<String>,
    pub weekday: Option<String>,
    pub zone: Option<TerminalSafe>,
}

#[derive(Deserialize)]
pub struct Task {
    pub ticket: String,
    pub title: TerminalSafe,
    pub status: String,
    pub owner: Option<TerminalSafe>,
    pub steps: Vec<Step>,
}

#[derive(Deserialize)]
pub struct Step {
    pub checked: bool,
}
