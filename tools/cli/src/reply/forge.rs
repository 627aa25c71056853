//! Forge connections, and what is kept up on them.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::failure::Refusal;
use crate::terminal::TerminalSafe;

pub(super) const FORGE: &str = "Forge {
    id name kind url repository token webhookSecret publishes relayFrom removed rateLimitedUntil
    rule { label users since projectPath agents checks profile permissions publishes checkedAt problem { ...ProblemParts } }
}";

pub(super) const MIRROR: &str = "Mirror {
    forgeId repository state problem { ...ProblemParts } milestone changedAt checkedAt syncing
    issues { taskKey state number url title closed labels problem { ...ProblemParts } }
    conflicts { number taskKey issueNumber field winner localValue hostValue at }
}";

pub(super) const PULL: &str = "PullRequest {
    subject forgeId number url state draft followed branch baseBranch pushedCommit pushedTree headCommit review ci
    checks { name state url } comments { id author path line body } mergeCommit mergedBy problem { ...ProblemParts }
    checkedAt syncing
}";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Forge {
    pub id: String,
    pub name: String,
    pub kind: String,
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

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    pub label: TerminalSafe,
    pub users: Vec<TerminalSafe>,
    pub since: DateTime<Utc>,
    pub project_path: TerminalSafe,
    pub agents: Vec<TerminalSafe>,
    pub checks: Vec<TerminalSafe>,
    pub profile: Option<TerminalSafe>,
    pub permissions: Option<String>,
    pub publishes: bool,
    pub checked_at: Option<DateTime<Utc>>,
    pub problem: Option<Refusal>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Trigger {
    pub at: DateTime<Utc>,
    pub number: u64,
    pub user: TerminalSafe,
    pub issue_id: String,
    pub flight_id: Option<String>,
    pub problem: Option<Refusal>,
}

#[derive(Serialize, Deserialize)]
pub struct ForgeDelivery {
    pub id: TerminalSafe,
    pub at: DateTime<Utc>,
    pub event: TerminalSafe,
    pub action: Option<TerminalSafe>,
    pub number: Option<u64>,
    pub sender: Option<TerminalSafe>,
    pub ignored: Option<TerminalSafe>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Mirror {
    pub forge_id: String,
    pub repository: TerminalSafe,
    pub state: String,
    pub problem: Option<Refusal>,
    pub milestone: Option<TerminalSafe>,
    pub changed_at: DateTime<Utc>,
    pub checked_at: Option<DateTime<Utc>>,
    pub syncing: bool,
    pub issues: Vec<MirroredIssue>,
    pub conflicts: Vec<Conflict>,
}

/// What a Flight says of its mirror.
#[derive(Clone, Serialize, Deserialize)]
pub struct MirrorBrief {
    pub repository: TerminalSafe,
    pub state: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MirroredIssue {
    pub task_key: Option<TerminalSafe>,
    pub state: String,
    pub number: Option<u64>,
    pub url: Option<TerminalSafe>,
    pub title: Option<TerminalSafe>,
    pub closed: Option<bool>,
    pub labels: Vec<TerminalSafe>,
    pub problem: Option<Refusal>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Conflict {
    pub number: u32,
    pub task_key: Option<TerminalSafe>,
    pub issue_number: Option<u64>,
    pub field: String,
    pub winner: String,
    pub local_value: TerminalSafe,
    pub host_value: TerminalSafe,
    pub at: DateTime<Utc>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PullRequest {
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

pub(super) const PULL_BRIEF: &str =
    "PullRequest { subject number url state draft review ci problem { ...ProblemParts } }";

/// What an attempt or a Flight says of its pull request.
#[derive(Clone, Serialize, Deserialize)]
pub struct PullBrief {
    pub subject: String,
    pub number: Option<u64>,
    pub url: Option<TerminalSafe>,
    pub state: String,
    pub draft: bool,
    pub review: String,
    pub ci: Option<String>,
    pub problem: Option<Refusal>,
}

#[derive(Serialize, Deserialize)]
pub struct ForgeCheck {
    pub name: TerminalSafe,
    pub state: String,
    pub url: Option<TerminalSafe>,
}

#[derive(Serialize, Deserialize)]
pub struct PullComment {
    pub id: String,
    pub author: TerminalSafe,
    pub path: Option<TerminalSafe>,
    pub line: Option<u32>,
    pub body: TerminalSafe,
}
