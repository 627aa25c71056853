//! How an agent is to behave in one conversation, and whether its driver can hold it to that.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::agent::{AgentChoice, Capability};
use crate::{Code, Problem, Text};

/// When an agent must ask before it uses a tool.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, async_graphql::Enum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Permissions {
    /// Edits and commands that only read go ahead inside the worktree. All else asks, unless a rule allows it.
    #[default]
    Ask,
    /// Nothing asks.
    Auto,
    /// Nothing asks, and the sandbox keeps the agent from all but its worktree, caches and some hosts.
    Sandbox,
    /// Each edit waits for approval too.
    Manual,
    /// The agent may only read. Whatever would change something is refused.
    Plan,
}

/// How hard a model is asked to think.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, async_graphql::Enum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "lowercase")]
pub enum Effort {
    /// Quick and cheap.
    Low,
    /// Between the two.
    Medium,
    /// Slow and thorough.
    High,
}

/// A tool, as the built-in loop has it. Each driver maps its agent's own tools onto these.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumIter,
    strum::EnumString,
    async_graphql::Enum,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[graphql(name = "AgentTool")]
pub enum Tool {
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

impl Tool {
    pub fn can_change_things(self) -> bool {
        matches!(self, Self::WriteFile | Self::EditFile | Self::Bash)
    }
}

/// A profile's settings as they were at the start, so that editing it later widens nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentPolicy {
    pub profile: Option<String>,
    pub permissions: Permissions,
    /// Added to the agent's system prompt.
    pub instructions: Option<Text>,
    /// `None` is all of them.
    pub tools: Option<BTreeSet<Tool>>,
    /// `None` leaves it to the agent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<Effort>,
}

impl AgentPolicy {
    pub fn is_read_only(&self) -> bool {
        let only_reads =
            |tools: &BTreeSet<Tool>| !tools.iter().any(|tool| tool.can_change_things());
        self.permissions == Permissions::Plan || self.tools.as_ref().is_some_and(only_reads)
    }

    /// Whether it may change things without asking.
    pub fn never_asks(&self) -> bool {
        matches!(self.permissions, Permissions::Auto | Permissions::Sandbox) && !self.is_read_only()
    }

    pub fn allows(&self, tool: Tool) -> bool {
        self.tools
            .as_ref()
            .is_none_or(|tools| tools.contains(&tool))
            && !(self.is_read_only() && tool.can_change_things())
    }

    /// An agent that cannot be held to this is refused, rather than trusted to behave.
    pub fn check(&self, agent: &AgentChoice) -> Result<(), Problem> {
        let read_only = self.is_read_only();
        let needs = [
            (read_only, Capability::ReadOnly, "be kept read-only"),
            (
                self.tools.is_some() && !read_only,
                Capability::LimitTools,
                "be held to a list of tools",
            ),
            (
                self.permissions == Permissions::Manual,
                Capability::ApproveEdits,
                "be made to ask before each edit",
            ),
            (
                self.instructions.is_some(),
                Capability::Instructions,
                "be given instructions",
            ),
            (
                self.effort.is_some(),
                Capability::Effort,
                "be given a reasoning effort",
            ),
        ];
        match needs
            .into_iter()
            .find(|(needed, capability, _)| *needed && !agent.driver.can(*capability))
        {
            None => Ok(()),
            Some((_, _, what)) => Err(Problem::new(
                Code::Unsupported,
                format!("`{}` cannot {what}", agent.name),
                "choose another agent, profile or permission mode. `flightdeck agent list` shows what each can do.",
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::DriverChoice;

    #[test]
    fn a_driver_that_cannot_enforce_a_conduct_is_refused() {
        let listing = |tools: &[Tool]| AgentPolicy {
            tools: Some(tools.iter().copied().collect()),
            ..AgentPolicy::default()
        };
        let agents = [
            AgentChoice::command("true".into()),
            AgentChoice::plain(
                "codex",
                "openai",
                DriverChoice::Codex {
                    program: "codex".into(),
                },
            ),
            AgentChoice::plain(
                "claude",
                "anthropic",
                DriverChoice::ClaudeCode {
                    program: "claude".into(),
                },
            ),
        ];
        for (conduct, expected) in [
            (AgentPolicy::default(), [true, true, true]),
            (
                AgentPolicy {
                    permissions: Permissions::Plan,
                    ..AgentPolicy::default()
                },
                [false, true, true],
            ),
            (listing(&[Tool::ReadFile, Tool::Grep]), [false, true, true]),
            (
                listing(&[Tool::ReadFile, Tool::EditFile]),
                [false, false, true],
            ),
        ] {
            assert_eq!(
                agents.each_ref().map(|agent| conduct.check(agent).is_ok()),
                expected,
                "{conduct:?}"
            );
        }
    }
}
