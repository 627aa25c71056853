//! Forge connections, and what is kept up on them.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::failure::Refusal;
use crate::terminal::Inert;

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
    pub url: Inert,
    pub repository: Inert,
    pub token: Inert,
    pub webhook_secret: Option<Inert>,
    pub publishes: bool,
    pub relay_from: Vec<Inert>,
    pub removed: bool,
    pub rate_limited_until: Option<DateTime<Utc>>,
    pub rule: Option<Rule>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    pub label: Inert,
    pub users: Vec<Inert>,
    pub since: DateTime<Utc>,
    pub project_path: Inert,
    pub agents: Vec<Inert>,
    pub checks: Vec<Inert>,
    pub profile: Option<Inert>,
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
    pub user: Inert,
    pub issue_id: String,
    pub flight_id: Option<String>,
    pub problem: Option<Refusal>,
}

#[derive(Serialize, Deserialize)]
pub struct ForgeDelivery {
    pub id: Inert,
    pub at: DateTime<Utc>,
    pub event: Inert,
    pub action: Option<Inert>,
    pub number: Option<u64>,
    pub sender: Option<Inert>,
    pub ignored: Option<Inert>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Mirror {
    pub forge_id: String,
    pub repository: Inert,
    pub state: String,
    pub problem: Option<Refusal>,
    pub milestone: Option<Inert>,
    pub changed_at: DateTime<Utc>,
    pub checked_at: Option<DateTime<Utc>>,
    pub syncing: bool,
    pub issues: Vec<MirroredIssue>,
    pub conflicts: Vec<Conflict>,
}

/// What a Flight says of its mirror.
#[derive(Clone, Serialize, Deserialize)]
pub struct MirrorBrief {
    pub repository: Inert,
    pub state: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MirroredIssue {
    pub task_key: Option<Inert>,
    pub state: String,
    pub number: Option<u64>,
    pub url: Option<Inert>,
    pub title: Option<Inert>,
    pub closed: Option<bool>,
    pub labels: Vec<Inert>,
    pub problem: Option<Refusal>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Conflict {
    pub number: u32,
    pub task_key: Option<Inert>,
    pub issue_number: Option<u64>,
    pub field: String,
    pub winner: String,
    pub local_value: Inert,
    pub host_value: Inert,
    pub at: DateTime<Utc>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PullRequest {
    #[serde(flatten)]
    pub brief: PullBrief,
    pub forge_id: String,
    pub followed: bool,
    pub branch: Inert,
    pub base_branch: Inert,
    pub pushed_commit: Option<String>,
    pub pushed_tree: Option<String>,
    pub head_commit: Option<Inert>,
    pub checks: Vec<ForgeCheck>,
    pub comments: Vec<PullComment>,
    pub merge_commit: Option<Inert>,
    pub merged_by: Option<Inert>,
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
    pub url: Option<Inert>,
    pub state: String,
    pub draft: bool,
    pub review: String,
    pub ci: Option<String>,
    pub problem: Option<Refusal>,
}

#[derive(Serialize, Deserialize)]
pub struct ForgeCheck {
    pub name: Inert,
    pub state: String,
    pub url: Option<Inert>,
}

#[derive(Serialize, Deserialize)]
pub struct PullComment {
    pub id: String,
    pub author: Inert,
    pub path: Option<Inert>,
    pub line: Option<u32>,
    pub body: Inert,
}
