//! An agent as one conversation runs it, and what its driver can do.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Credential, Text, headline};

/// It is fixed at launch, so later settings do not rewrite history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentChoice {
    pub name: String,
    /// Whom it is paid to. Caps and prices go by this.
    pub provider: String,
    /// `None` leaves the choice to the agent.
    pub model: Option<String>,
    pub driver: DriverChoice,
    /// Laid over the caller's environment. This is what tells one account of a CLI from another.
    pub variables: BTreeMap<String, Variable>,
    /// Whether it is paid by subscription, which makes its costs estimates.
    pub subscription: bool,
    pub on_rate_limit: OnRateLimit,
}

/// The value of one of an agent's own variables, or where to get it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Variable {
    Value(Text),
    Secret(Credential),
}

/// What follows when an agent's turn meets a rate limit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "SCREAMING_SNAKE_CASE")]
pub enum OnRateLimit {
    #[default]
    Fail,
    /// Resume once the limit has reset.
    Wait,
    /// Hand the work to this agent, in the form that a launch takes.
    Fallback { agent: Text },
}

/// A `program` is the path at which it was found at launch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "SCREAMING_SNAKE_CASE")]
pub enum DriverChoice {
    /// Any program, under `sh -c`, once a turn.
    Command { line: Text },
    /// The Claude Code CLI over stream-json.
    ClaudeCode { program: String },
    /// `codex app-server`.
    Codex { program: String },
    /// Any program that speaks the Agent Client Protocol.
    Acp {
        program: String,
        args: Vec<Text>,
        dialect: AcpDialect,
    },
    /// Antigravity's CLI over its stream-json.
    Antigravity { program: String },
    /// Flightdeck's own loop, on a model's API.
    Api(Endpoint),
}

/// The protocol leaves much open, such as how an agent is made read-only and what its token counts cover.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum AcpDialect {
    OpenCode,
    Gemini,
    /// Only what the protocol itself promises.
    Plain,
}

/// The model API that the built-in loop calls.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Endpoint {
    pub protocol: Protocol,
    /// A text, because some gateways put a key in the URL.
    pub base_url: Text,
    /// `None` for an endpoint that takes no key.
    pub key: Option<Credential>,
    /// In tokens. `None` leaves it to the price table, or to a default.
    pub context_window: Option<u64>,
}

/// The wire format of a model's API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Protocol {
    AnthropicMessages,
    ChatCompletions,
}

impl AgentChoice {
    /// With no settings of its own.
    pub fn plain(name: &str, provider: &str, driver: DriverChoice) -> Self {
        Self {
            name: name.into(),
            provider: provider.into(),
            model: None,
            driver,
            variables: BTreeMap::new(),
            subscription: false,
            on_rate_limit: OnRateLimit::Fail,
        }
    }

    pub fn command(line: Text) -> Self {
        Self::plain("cmd", "cmd", DriverChoice::Command { line })
    }

    /// One line, in the form that `--agent` takes.
    pub fn label(&self) -> String {
        match (&self.driver, &self.model) {
            (DriverChoice::Command { line }, _) => {
                format!("{}:{}", self.name, headline(line.inline(), 200))
            }
            (_, Some(model)) => format!("{}:{model}", self.name),
            (_, None) => self.name.clone(),
        }
    }

    /// For a forge. A shell line may hold paths or keys, so it is left out.
    pub fn public_name(&self) -> String {
        if matches!(self.driver, DriverChoice::Command { .. }) {
            self.name.clone()
        } else {
            self.label()
        }
    }
}
