//! The `Profile` type.

use async_graphql::{Context, Enum, Object};
use flightdeck_domain::profile;

use super::enums::Permissions;
use super::{Result, app};

pub struct Profile(pub profile::Profile);

/// A named way for an agent to behave. A conversation copies it at its start, so a later change does not reach it.
#[Object]
impl Profile {
    /// In lower case. A launch may give it in any case.
    async fn name(&self) -> &str {
        &self.0.name
    }

    /// What it is for. The agent does not see this.
    async fn description(&self) -> &str {
        self.0.description.inline()
    }

    /// Whether it comes with Flightdeck, and so can be cloned but not changed.
    async fn built_in(&self) -> bool {
        profile::Profile::built_in_named(&self.0.name).is_some()
    }

    /// Added to the agent's system prompt.
    async fn instructions(&self, context: &Context<'_>) -> Result<Option<String>> {
        let Some(instructions) = &self.0.instructions else { return Ok(None) };
        Ok(Some(app(context).whole_text(instructions).await?))
    }

    /// The tools that the agent may use. Null is all of them.
    async fn tools(&self) -> Option<Vec<AgentTool>> {
        Some(self.0.tools.as_ref()?.iter().map(|tool| (*tool).into()).collect())
    }

    /// When the agent must ask, unless the launch says otherwise.
    async fn permissions(&self) -> Permissions {
        self.0.permissions.into()
    }

    /// Whether its agents get a brief from the project's memory.
    async fn memory(&self) -> bool {
        self.0.memory
    }

    /// A model that is used in place of the one that a launch chooses.
    async fn model(&self) -> Option<&str> {
        self.0.model.as_deref()
    }
}

/// A tool, as the built-in loop has it. Each driver maps its agent's own tools onto these.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "flightdeck_domain::conversation::Tool")]
pub enum AgentTool {
    /// Reads a file.
    ReadFile,
    /// Lists a folder.
    ListDirectory,
    /// Searches in files.
    Grep,
    /// Writes a whole file.
    WriteFile,
    /// Changes part of a file.
    EditFile,
    /// Runs a command.
    Bash,
    /// Reads a page from the web.
    WebFetch,
    /// Hands a task to a sub-agent.
    SpawnSubagent,
}
