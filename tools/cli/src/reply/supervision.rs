//! How far a Flight runs by itself.

use chrono::{DateTime, Utc};
use cynic::QueryFragment;
use serde::Serialize;

use super::enums::{PolicyActionKind, StopCause, SupervisionMode, SupervisionState, ToolPosture};
use crate::schema;
use crate::terminal::TerminalSafe;

#[derive(Clone, Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Supervision {
    pub mode: SupervisionMode,
    pub state: SupervisionState,
    pub paused_by_restart: bool,
    pub cost_left_usd: Option<String>,
    pub seconds_left: Option<i64>,
    pub busy_agents: u32,
    pub hard_stop: Option<HardStop>,
    pub policy: Option<Policy>,
    pub actions: Vec<Action>,
}

#[derive(Clone, Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct HardStop {
    pub cause: StopCause,
    pub hint: TerminalSafe,
    pub reason: TerminalSafe,
}

#[derive(Clone, Serialize, QueryFragment)]
#[cynic(graphql_type = "PolicyAction")]
#[serde(rename_all = "camelCase")]
pub struct Action {
    pub kind: PolicyActionKind,
    pub subject: TerminalSafe,
    pub attempt_id: Option<String>,
    pub reason: TerminalSafe,
    pub failed: bool,
    pub at: DateTime<Utc>,
    pub spent_usd: String,
}

#[derive(Clone, Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Policy {
    pub auto_recovery: bool,
    pub auto_review_remediation: bool,
    pub auto_run_task_graph: bool,
    pub allow_draft_pr_publishing: bool,
    pub tool_posture: ToolPosture,
    pub max_total_cost_usd: String,
    pub max_duration_minutes: u32,
    pub max_retries_per_task: u32,
    pub max_review_rounds: u32,
    pub max_concurrent_agents: u32,
    pub allowed_roots: Vec<TerminalSafe>,
    pub allowed_hosts: Vec<String>,
}
