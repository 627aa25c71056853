//! Permission prompts, and the rule for which of them need a person.

use serde::{Deserialize, Serialize};

use crate::{PromptId, ShortId, Text};

/// When an agent must ask before it uses a tool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Permissions {
    /// Edits inside the worktree go ahead. Commands, and edits elsewhere, ask.
    #[default]
    Ask,
    /// Nothing asks.
    Auto,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Answer {
    Allow,
    /// Allow this use, and every later use of the same tool in this conversation.
    Always,
    Deny,
}

/// An agent's request to use a tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Prompt {
    pub id: PromptId,
    pub short_id: ShortId,
    /// The driver's own name for the request, which its answer must quote.
    pub request: String,
    pub tool: String,
    /// What the tool would do: the command, or the path.
    pub summary: Text,
    /// The tool's arguments, as JSON.
    pub input: Text,
}
