//! The `Profile` type.

use async_graphql::{Context, Object};
use flightdeck_core::text::whole_text;
use flightdeck_domain::conversation::{Permissions, Tool as AgentTool};
use flightdeck_domain::profile;

use crate::{Result, app};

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
        let Some(instructions) = &self.0.instructions else {
            return Ok(None);
        };
        Ok(Some(
            whole_text(&app(context).core.texts, instructions).await?,
        ))
    }

    /// The tools that the agent may use. Null is all of them.
    async fn tools(&self) -> Option<Vec<AgentTool>> {
        Some(self.0.tools.as_ref()?.iter().copied().collect())
    }

    /// When the agent must ask, unless the launch says otherwise.
    async fn permissions(&self) -> Permissions {
        self.0.permissions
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
