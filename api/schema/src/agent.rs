//! The `Agent` type.

use async_graphql::{Context, Enum, Object, SimpleObject};
use flightdeck_core::agent::{AgentInfo, Readiness, probe_agent, quota_of};
use flightdeck_domain::agent::{Capability, NamedAgent, Variable};
use flightdeck_domain::{Text, agent};
use strum::IntoEnumIterator;

use crate::scalar::{BigInt, Time};
use crate::{Result, actor, app};

pub struct Agent(AgentInfo);

impl From<AgentInfo> for Agent {
    fn from(info: AgentInfo) -> Self {
        Self(info)
    }
}

impl Agent {
    fn agent(&self) -> &NamedAgent {
        &self.0.agent
    }
}

/// An agent that can be launched by name. Any other program runs as `cmd:SHELL LINE`.
#[Object]
impl Agent {
    /// What a launch takes.
    async fn name(&self) -> &str {
        &self.agent().name
    }

    /// Which driver and defaults it has, such as `claude`, `acp` or `custom`.
    async fn kind(&self) -> &str {
        self.agent().kind.name
    }

    /// Whom it is paid to, as prices and caps name them.
    async fn provider(&self) -> &str {
        self.agent().provider()
    }

    /// What its maker calls it.
    async fn title(&self) -> &str {
        self.agent().kind.title
    }

    /// A path, or a name to find on PATH. Null for an API.
    async fn program(&self) -> Option<&str> {
        self.agent().program()
    }

    /// The arguments that make an ACP agent's program speak the protocol.
    async fn args(&self) -> Vec<String> {
        self.agent()
            .args()
            .iter()
            .map(|arg| arg.inline().to_owned())
            .collect()
    }

    /// Where the program was found. Null when it was not, and for an API.
    async fn installed_at(&self) -> Option<&str> {
        self.agent()
            .program()
            .and(self.0.place.as_ref())
            .map(Text::inline)
    }

    /// For an API, where it is reached unless the caller's environment says otherwise.
    async fn base_url(&self) -> Option<String> {
        self.agent()
            .base_url(|_| None)
            .map(|url| url.inline().to_owned())
    }

    /// For an API, the reference to its key: `env:NAME` or `file:PATH`.
    async fn key(&self) -> Option<String> {
        self.agent().key().map(|key| key.to_string())
    }

    /// The model for launches that name none. Null leaves it to a CLI; with an API, a launch must then name one.
    async fn model(&self) -> Option<&str> {
        self.agent().model()
    }

    /// For an API, the size of the model's context window in tokens, if it was set.
    async fn context_window(&self) -> Option<BigInt> {
        self.agent().settings.context_window.map(BigInt)
    }

    /// What is laid over the caller's environment.
    async fn variables(&self) -> Vec<AgentVariable<'_>> {
        let variables =
            self.agent()
                .settings
                .variables
                .iter()
                .map(|(name, variable)| match variable {
                    Variable::Value(value) => AgentVariable {
                        name,
                        value: Some(value.inline()),
                        secret: None,
                    },
                    Variable::Secret(secret) => AgentVariable {
                        name,
                        value: None,
                        secret: Some(secret.to_string()),
                    },
                });
        variables.collect()
    }

    /// Whether it is paid by subscription, which makes its costs estimates.
    async fn subscription(&self) -> bool {
        self.agent().settings.subscription
    }

    /// What happens when a turn fails on a rate limit.
    async fn on_rate_limit(&self) -> OnRateLimit {
        match self.agent().settings.on_rate_limit {
            agent::OnRateLimit::Fail => OnRateLimit::Fail,
            agent::OnRateLimit::Wait => OnRateLimit::Wait,
            agent::OnRateLimit::Fallback { .. } => OnRateLimit::Fallback,
        }
    }

    /// The agent that takes over, under `FALLBACK`.
    async fn fallback(&self) -> Option<&str> {
        let agent::OnRateLimit::Fallback { agent } = &self.agent().settings.on_rate_limit else {
            return None;
        };
        Some(agent.inline())
    }

    /// What its driver can do.
    async fn capabilities(&self) -> Vec<Capability> {
        let driver = self.agent().driver(Text::default());
        agent::Capability::iter()
            .filter(|capability| driver.can(*capability))
            .collect()
    }

    /// The last word on its account's limit, from any of its conversations. Null if it has never given one.
    async fn quota(&self, context: &Context<'_>) -> Result<Option<Quota>> {
        let quota = quota_of(
            app(context).log(),
            &self.agent().name,
            app(context).core.hosts.here(),
        )
        .await?;
        Ok(quota.map(Into::into))
    }

    /// Runs its program to ask for its version and its login. No model is called. It needs the `OPERATE` scope.
    async fn probe(&self, context: &Context<'_>) -> Result<AgentProbe> {
        let probe = probe_agent(&app(context).core, actor(context)?, &self.0).await?;
        Ok(AgentProbe {
            readiness: probe.readiness,
            version: probe.version,
        })
    }
}

/// A variable that an agent is given.
#[derive(SimpleObject)]
struct AgentVariable<'a> {
    /// Its name.
    name: &'a str,
    /// Its value, unless it is a secret.
    value: Option<&'a str>,
    /// The reference to its value, if it is.
    secret: Option<String>,
}

/// How much of an account's limit is used.
#[derive(SimpleObject)]
pub struct Quota {
    /// From 0 to 100, where the agent says.
    used_percent: Option<i32>,
    /// When the limit resets, where the agent says.
    resets_at: Option<Time>,
}

impl From<flightdeck_domain::conversation::Quota> for Quota {
    fn from(quota: flightdeck_domain::conversation::Quota) -> Self {
        Self {
            used_percent: quota.used_percent.map(Into::into),
            resets_at: quota.resets_at.map(Time),
        }
    }
}

/// What asking an agent's program showed.
#[derive(SimpleObject)]
struct AgentProbe {
    /// Whether a launch is likely to work.
    readiness: Readiness,
    /// As the program gives it.
    version: Option<String>,
}

/// What happens when an agent's turn fails on a rate limit.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
pub enum OnRateLimit {
    /// It stays failed.
    Fail,
    /// It is resumed once the limit has reset.
    Wait,
    /// The attempt is reassigned to the fallback agent.
    Fallback,
}
