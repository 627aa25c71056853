//! A conversation, and how to ask for one.

use chrono::{DateTime, Utc};
use cynic::QueryFragment;
use flightdeck_domain::Code;
use serde::Serialize;

use super::attempt::{Landing, LandingState, Snapshot};
use super::enums::{FailureCategory, TurnOutcome};
use super::request::PermissionRequest;
use crate::client::{Client, Id, Subscription, query, subscription};
use crate::failure::Refusal;
use crate::schema;
use crate::terminal::TerminalSafe;

#[derive(Clone, Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct Conversation {
    pub id: String,
    pub short_id: String,
    pub title: Option<TerminalSafe>,
    pub attempt_id: Option<String>,
    pub flight_id: Option<String>,
    pub aside_of_id: Option<String>,
    pub role: Option<super::team::Named>,
    pub status: ConversationStatus,
    pub settled: bool,
    pub agent: TerminalSafe,
    pub model: Option<TerminalSafe>,
    pub profile: Option<TerminalSafe>,
    pub permissions: Permissions,
    pub session_id: Option<TerminalSafe>,
    pub folder: Option<TerminalSafe>,
    pub base_branch: Option<TerminalSafe>,
    pub failure_category: Option<FailureCategory>,
    pub failure: Option<Refusal>,
    pub warning: Option<Refusal>,
    pub input_tokens: String,
    pub output_tokens: String,
    pub tokens_are_partial: bool,
    pub cost_usd: Option<String>,
    pub context_window: Option<ContextWindow>,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
    pub waiting_messages: u32,
    pub last_ended_turn: u32,
    pub snapshot_due: bool,
    pub activity: Option<TerminalSafe>,
    pub snapshot: Option<Snapshot>,
    pub landing: Option<Landing>,
    pub permission_requests: Vec<PermissionRequest>,
}

#[derive(Clone, Copy, PartialEq, Eq, cynic::Enum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum ConversationStatus {
    Queued,
    Provisioning,
    Running,
    Idle,
    Interrupted,
    Failed,
}

#[derive(Clone, Copy, cynic::Enum, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Permissions {
    /// Edits and commands that only read go ahead in its folder, and other commands ask
    Ask,
    /// Nothing asks
    Auto,
    /// Nothing asks, and it can reach only its folder, caches and allowed hosts
    Sandbox,
    /// Each edit asks too
    Manual,
    /// It may only read
    Plan,
}

#[derive(Clone, Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct ContextWindow {
    pub used_tokens: String,
    pub size_tokens: Option<String>,
}

impl Conversation {
    pub fn landing_state(&self) -> Option<LandingState> {
        self.landing.as_ref().map(|landing| landing.state)
    }

    pub fn has_worktree(&self) -> bool {
        self.base_branch.is_some()
    }

    pub fn has_finished_turn(&self, turn: u32) -> bool {
        self.settled || (self.last_ended_turn >= turn && !self.snapshot_due)
    }
}

#[derive(QueryFragment)]
struct TurnResult {
    outcome: TurnOutcome,
    problem: Option<Refusal>,
}

query!(ConversationQuery { id: Id } => conversation(id: $id): Option<Conversation>);
query! {
    TurnQuery { id: Id, turn: u32 } =>
    conversation(id: $id) on "Conversation" { turn(number: $turn): Option<TurnResult> }
}
subscription!(ConversationSubscription { id: Id } => conversation(id: $id): Conversation);

impl Client {
    /// `id` may also name the attempt that has it.
    pub async fn find_conversation(&self, id: &str) -> Result<Option<Conversation>, Refusal> {
        self.query(ConversationQuery { id: id.into() }).await
    }

    pub fn follow_conversation(&self, id: &str) -> Subscription<'_, Conversation> {
        self.subscribe(ConversationSubscription { id: id.into() }, |_, _| ())
    }

    /// Waits in silence, for what should take a moment.
    pub async fn conversation_when(
        &self,
        id: &str,
        holds: impl Fn(&Conversation) -> bool,
    ) -> Result<Conversation, Refusal> {
        let mut changes = self.follow_conversation(id);
        loop {
            let conversation = changes.next().await?;
            if holds(&conversation) {
                return Ok(conversation);
            }
        }
    }

    /// Why one turn did not end well, whatever has happened since. `id` is the short id that a person would use.
    pub async fn setback_of_turn(&self, id: &str, turn: u32) -> Result<Option<Refusal>, Refusal> {
        let message = match self
            .query(TurnQuery {
                id: id.into(),
                turn,
            })
            .await?
        {
            Some(TurnResult {
                problem: Some(problem),
                ..
            }) => return Ok(Some(problem)),
            Some(TurnResult {
                outcome: TurnOutcome::Completed,
                ..
            }) => return Ok(None),
            Some(_) => format!("turn {turn} of {id} was interrupted"),
            None => format!("{id} stopped before the message had its turn"),
        };
        Ok(Some(Refusal::new(
            Code::AgentFailed,
            message,
            format!("`flightdeck resume {id}` takes it up again."),
        )))
    }
}
