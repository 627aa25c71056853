//! Agents: how one is named at launch, and what has been configured for it.

use serde::{Deserialize, Serialize};

use crate::Text;

/// An agent as one conversation runs it. It is fixed at launch, so later settings do not rewrite history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentChoice {
    pub name: String,
    /// `None` leaves the choice to the agent.
    pub model: Option<String>,
    pub driver: DriverChoice,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "SCREAMING_SNAKE_CASE")]
pub enum DriverChoice {
    /// Any program, under `sh -c`, once a turn.
    Command { line: Text },
    /// The Claude Code CLI over stream-json. `program` is a path, or a name to find on PATH.
    ClaudeCode { program: String },
}
