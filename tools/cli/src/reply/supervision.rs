//! How far a Flight runs by itself.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::terminal::TerminalSafe;

pub(super) const PARTS: &str = "Supervision {
    mode state pausedByRestart costLeftUsd secondsLeft busyAgents hardStop { cause reason hint } policy { ...PolicyParts }
    actions { kind subject attemptId reason failed at spentUsd }
}";

pub(super) const POLICY: &str = "Policy {
    autoRecovery autoReviewRemediation autoRunTaskGraph toolPosture maxTotalCostUsd maxDurationMinutes allowDraftPrPublishing
    maxRetriesPerTask maxReviewRounds maxConcurrentAgents allowedRoots allowedHosts
}";

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Supervision {
    pub mode: String,
    pub state: String,
    pub paused_by_restart: bool,
    pub cost_left_usd: Option<String>,
    pub seconds_left: Option<i64>,
    pub busy_agents: u32,
    pub hard_stop: Option<HardStop>,
    pub policy: Option<Policy>,
    pub actions: Vec<Action>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HardStop {
    pub cause: String,
    pub hint: TerminalSafe,
    pub reason: TerminalSafe,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Action {
    pub kind: String,
    pub subject: TerminalSafe,
    pub attempt_id: Option<String>,
    pub reason: TerminalSafe,
    pub failed: bool,
    pub at: DateTime<Utc>,
    pub spent_usd: String,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Policy {
    pub auto_recovery: bool,
    pub auto_review_remediation: bool,
    pub auto_run_task_graph: bool,
    pub allow_draft_pr_publishing: bool,
    pub tool_posture: String,
    pub max_total_cost_usd: String,
    pub max_duration_minutes: u32,
    pub max_retries_per_task: u32,
    pub max_review_rounds: u32,
    pub max_concurrent_agents: u32,
    pub allowed_roots: Vec<TerminalSafe>,
    pub allowed_hosts: Vec<String>,
}
