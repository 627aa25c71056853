//! An attempt, and how to ask for one.

use chrono::{DateTime, Utc};
use cynic::QueryFragment;
use flightdeck_domain::{Code, Problem};
use serde::Serialize;

use super::PermissionRequest;
use super::enums::{AttemptAction, FailureCategory};
use super::evidence::{
    CheckRun, Checks, Collision, Comment, Evidence, Examination, LandingRun, Override, Review,
};
use crate::client::{Client, Id, Subscription, mutations, query, subscription};
use crate::failure::Refusal;
use crate::schema;
use crate::terminal::TerminalSafe;

#[derive(Clone, Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    pub id: String,
    pub short_id: String,
    pub flight_id: String,
    pub status: AttemptStatus,
    pub allowed_actions: Vec<AttemptAction>,
    pub settled: bool,
    pub agent: TerminalSafe,
    pub model: Option<TerminalSafe>,
    pub host_id: String,
    pub branch: TerminalSafe,
    pub base_branch: TerminalSafe,
    pub base_commit: String,
    pub worktree_path: Option<TerminalSafe>,
    pub ports: Option<Ports>,
    pub failure_category: Option<FailureCategory>,
    pub failure: Option<Refusal>,
    pub rejected: bool,
    pub rejection_reason: Option<TerminalSafe>,
    pub warning: Option<Refusal>,
    pub waits_for: Option<TerminalSafe>,
    pub input_tokens: String,
    pub output_tokens: String,
    pub cost_usd: Option<String>,
    pub unpriced_tokens: String,
    pub cost_is_estimate: bool,
    pub resumes_at: Option<DateTime<Utc>>,
    pub created_at: DateTime<Utc>,
    pub started_at: Option<DateTime<Utc>>,
    pub ended_at: Option<DateTime<Utc>>,
    pub replaces_id: Option<String>,
    pub pull_request: Option<super::PullBrief>,
    pub last_ended_turn: u32,
    pub snapshot_due: bool,
    pub activity: Option<TerminalSafe>,
    pub snapshot: Option<Snapshot>,
    pub accepted_tree: Option<String>,
    pub landing: Option<Landing>,
    pub permission_requests: Vec<PermissionRequest>,
    pub task_key: Option<TerminalSafe>,
    pub forked_from: Option<Fork>,
    pub standing: Option<TerminalSafe>,
    pub rank: Option<u32>,
    pub evidence: Vec<Evidence>,
    pub examination: Option<Examination>,
    pub failed_rival_tests: u32,
    pub checks: Checks,
    pub review: Review,
    #[cynic(rename = "override")]
    pub r#override: Option<Override>,
    pub unproven: Option<Refusal>,
    pub comments: Vec<Comment>,
    pub collisions: Vec<Collision>,
}

#[derive(Clone, Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Fork {
    pub attempt_id: String,
    pub turn: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, cynic::Enum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum AttemptStatus {
    Queued,
    Provisioning,
    Running,
    Interrupted,
    Reviewing,
    Completed,
    Failed,
    Cancelled,
}

#[derive(Clone, Serialize, QueryFragment)]
#[cynic(graphql_type = "PortRange")]
pub struct Ports {
    pub first: u16,
    pub last: u16,
}

#[derive(Clone, Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    pub commit: String,
    pub tree: String,
    pub head: String,
    pub base: String,
    pub files: u64,
    pub additions: u64,
    pub deletions: u64,
    pub ignored: Vec<TerminalSafe>,
    pub too_large: Vec<TerminalSafe>,
}

#[derive(Clone, Serialize, QueryFragment)]
pub struct Landing {
    pub state: LandingState,
    pub commit: Option<String>,
    pub problem: Option<Refusal>,
    pub conflicts: Vec<TerminalSafe>,
    pub checks: Option<LandingRun>,
}

#[derive(Clone, Copy, PartialEq, Eq, cynic::Enum)]
pub enum LandingState {
    Pending,
    Landed,
    Failed,
}

impl Landing {
    /// The checks that kept it from landing.
    pub fn failed_run(&self) -> Option<&CheckRun> {
        self.checks
            .as_ref()
            .map(|checks| &checks.run)
            .filter(|run| {
                self.state == LandingState::Failed && run.results.iter().any(|it| !it.passed())
            })
    }

    /// Whether it failed because of what the base has gained.
    pub fn needs_update(&self) -> bool {
        self.problem.as_ref().is_some_and(|problem| {
            problem.is(Code::MergeConflict) || problem.is(Code::ChecksFailed)
        })
    }
}

impl Attempt {
    pub fn landing_state(&self) -> Option<LandingState> {
        self.landing.as_ref().map(|landing| landing.state)
    }

    pub fn has_result(&self) -> bool {
        matches!(
            self.status,
            AttemptStatus::Reviewing | AttemptStatus::Completed
        )
    }

    /// The first item of its evidence that keeps it from being accepted.
    pub fn obstacle(&self) -> Option<&Evidence> {
        self.evidence.iter().find(|item| item.remedy.is_some())
    }

    pub fn is_being_landed(&self) -> bool {
        self.landing
            .as_ref()
            .is_some_and(|landing| landing.state == LandingState::Pending)
    }

    /// Whether it is in review, and its evidence is still being gathered.
    pub fn is_being_proven(&self) -> bool {
        self.status == AttemptStatus::Reviewing && !self.settled
    }

    /// A turn is not over until its evidence is in, unless another has begun.
    pub fn has_finished_turn(&self, turn: u32) -> bool {
        self.settled
            || (self.last_ended_turn >= turn && !self.snapshot_due && !self.is_being_proven())
    }

    /// Why the agent's last turn gave nothing to review, if it did not.
    pub fn setback(&self) -> Option<Refusal> {
        let id = &self.short_id;
        let (cause, hint) = match self.status {
            AttemptStatus::Failed => return self.failure.clone(),
            AttemptStatus::Interrupted => (
                "was interrupted",
                format!("`flightdeck resume {id}` takes it up again."),
            ),
            AttemptStatus::Cancelled => (
                "was cancelled",
                format!("`flightdeck restore {id} --to DIR` brings its work back."),
            ),
            _ => return None,
        };
        Some(Refusal::new(
            Code::AgentFailed,
            format!("{id} {cause}"),
            hint,
        ))
    }
}

query!(AttemptQuery { id: Id } => attempt(id: $id): Option<Attempt>);
subscription!(AttemptSubscription { id: Id } => attempt(id: $id): Attempt);
mutations! {
    #[derive(cynic::InputObject)]
    snapshot_attempt(SnapshotAttemptInput { attempt_id: String }) -> "AttemptPayload" { attempt: Attempt };
}

impl Client {
    pub async fn find_attempt(&self, id: &str) -> Result<Option<Attempt>, Refusal> {
        self.query(AttemptQuery { id: id.into() }).await
    }

    pub async fn attempt(&self, id: &str) -> Result<Attempt, Refusal> {
        if let Some(attempt) = self.find_attempt(id).await? {
            return Ok(attempt);
        }
        if let Ok(Some(super::Conversation {
            short_id: id,
            attempt_id: None,
            ..
        })) = self.find_conversation(id).await
        {
            let hint = format!(
                "`flightdeck land {id}` keeps its work, `flightdeck discard {id}` puts it away, and `flightdeck chat` \
                 starts afresh."
            );
            return Err(Refusal::new(
                Code::NotFound,
                format!("{id} is a conversation, not an attempt"),
                hint,
            ));
        }
        let Ok(Some(flight)) = self.find_flight(id).await else {
            let hint =
                "`flightdeck list` shows the Flights, and `flightdeck show FLIGHT` their attempts.";
            return Err(Problem::not_found("attempt", id.trim(), hint).into());
        };
        let attempts: Vec<_> = flight
            .attempts
            .iter()
            .map(|attempt| attempt.short_id.as_str())
            .collect();
        let hint = match &attempts[..] {
            [] => format!(
                "it has none yet: `flightdeck launch {} --agent NAME` starts one.",
                flight.short_id
            ),
            [only] => format!("its attempt is {only}."),
            all => format!("name one of its attempts: {}.", all.join(", ")),
        };
        Err(Refusal::new(
            Code::NotFound,
            format!("{} is a Flight, not an attempt", flight.short_id),
            hint,
        ))
    }

    pub async fn snapshot_attempt(&self, id: &str) -> Result<Attempt, Refusal> {
        self.mutate(SnapshotAttemptInput {
            attempt_id: id.into(),
        })
        .await
    }

    pub fn follow_attempt(&self, id: &str) -> Subscription<'_, Attempt> {
        self.subscribe(AttemptSubscription { id: id.into() }, |_, _| ())
    }
}
