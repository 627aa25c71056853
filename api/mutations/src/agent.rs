//! Mutations on agents' settings.

use async_graphql::{Context, ID, InputObject, MaybeUndefined, Object, SimpleObject};
use flightdeck_adapters::host::Environment;
use flightdeck_core::agent::{AgentChange, Tryout, configure_agent, remove_agent, try_agent};
use flightdeck_domain::agent::Variable;
use flightdeck_domain::{Problem, Text, agent};
use flightdeck_schema::agent::{Agent, OnRateLimit};
use flightdeck_schema::scalar::{BigInt, Position, Usd};
use flightdeck_schema::{Result, app};

use crate::{caller, input, payload};

input! {
    /// Settings for an agent. A field that is left out is kept, and null resets it.
    struct ConfigureAgentInput {
        /// The agent, or a new name.
        name: String,
        /// For a new name: the agent that it is another account of, `acp` for any ACP program, or `custom` for any
        /// OpenAI-compatible API.
        kind: Option<String>,
        /// An absolute path, or a name to find on PATH.
        program: MaybeUndefined<String>,
        /// The arguments that make an ACP agent's program speak the protocol.
        args: MaybeUndefined<Vec<String>>,
        /// The model for launches that name none.
        model: MaybeUndefined<String>,
        /// For an API. Anthropic's stops before `/v1`; the others' stop before `/chat/completions`.
        base_url: MaybeUndefined<String>,
        /// For an API, the reference to its key: `env:NAME` or `file:PATH`.
        #[graphql(secret)]
        key: MaybeUndefined<String>,
        /// For an API, the size of the model's context window in tokens.
        context_window: MaybeUndefined<BigInt>,
        /// Variables to set or take out. The others are kept.
        variables: Option<Vec<AgentVariableInput>>,
        /// Whether it is paid by subscription.
        subscription: Option<bool>,
        /// What happens when a turn fails on a rate limit. Giving a `fallback` implies `FALLBACK`.
        on_rate_limit: Option<OnRateLimit>,
        /// The agent that takes over, in the form that a launch takes.
        fallback: Option<String>,
    }
}

/// A variable for an agent. With neither a value nor a secret, it is taken out.
#[derive(InputObject)]
struct AgentVariableInput {
    /// Its name.
    name: String,
    /// A value that may be stored in the log.
    #[graphql(secret)]
    value: Option<String>,
    /// The reference to a value that may not: `env:NAME` or `file:PATH`.
    #[graphql(secret)]
    secret: Option<String>,
}

input! {
    /// An agent whose settings are to go.
    struct RemoveAgentInput {
        /// The agent.
        name: String,
    }
}

input! {
    /// An agent to try.
    struct TestAgentInput {
        /// In the form that a launch takes.
        agent: String,
        /// Laid over the server's, as for a launch.
        environment: Environment,
    }
}

/// A tool that an agent called.
#[derive(SimpleObject)]
struct TriedTool {
    /// As the agent names it.
    name: String,
    /// Whether a call succeeded.
    worked: bool,
}

payload! {
    /// How an agent did one tiny task.
    struct TestAgentPayload {
        /// The conversation that has its transcript.
        conversation_id: ID,
        /// Why the task was not done. Null if it was.
        problem: Option<flightdeck_schema::text::Problem>,
        /// The models that answered.
        models: Vec<String>,
        /// Which credential paid, in words.
        payer: String,
        /// The tools that it called.
        tools: Vec<TriedTool>,
        /// Null if it is unknown.
        cost_usd: Option<Usd>,
        /// Whether that is an estimate.
        cost_is_estimate: bool,
    }
}

payload! {
    /// An agent after a change.
    struct AgentPayload {
        /// The agent.
        agent: Agent,
    }
}

payload! {
    /// A removal of an agent's settings.
    struct RemoveAgentPayload {}
}

fn text(value: String) -> Result<Text> {
    if value.len() > Text::INLINE_LIMIT {
        return Err(Problem::invalid(
            "one of the agent's settings is over 16 KiB",
            "put it in a file or a script.",
        )
        .into());
    }
    Ok(Text::short(value))
}

fn update<T, U>(
    value: MaybeUndefined<T>,
    read: impl FnOnce(T) -> Result<U>,
) -> Result<Option<Option<U>>> {
    Ok(value.map_value(read).transpose()?.into())
}

impl AgentVariableInput {
    fn read(self) -> Result<(String, Option<Variable>)> {
        let variable = match (self.value, self.secret) {
            (None, None) => None,
            (Some(value), None) => Some(Variable::Value(text(value)?)),
            (None, Some(secret)) => Some(Variable::Secret(secret.parse()?)),
            _ => {
                return Err(Problem::invalid(
                    "a variable has both a value and a secret",
                    "give one of them.",
                )
                .into());
            }
        };
        Ok((self.name, variable))
    }
}

fn rate_limit_policy(
    policy: Option<OnRateLimit>,
    fallback: Option<String>,
) -> Result<Option<agent::OnRateLimit>> {
    Ok(Some(match (policy, fallback) {
        (None, None) => return Ok(None),
        (Some(OnRateLimit::Fail), None) => agent::OnRateLimit::Fail,
        (Some(OnRateLimit::Wait), None) => agent::OnRateLimit::Wait,
        (None | Some(OnRateLimit::Fallback), Some(agent)) => agent::OnRateLimit::Fallback {
            agent: text(agent)?,
        },
        _ => {
            return Err(Problem::invalid(
                "a fallback agent goes with `FALLBACK`, and only with that",
                "give both or neither.",
            )
            .into());
        }
    }))
}

#[derive(Default)]
pub struct AgentMutations;

#[Object]
impl AgentMutations {
    /// Changes an agent's settings, or makes an agent, for later launches. It needs the `ADMIN` scope.
    async fn configure_agent(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The agent and its settings.")] input: ConfigureAgentInput,
    ) -> Result<AgentPayload> {
        let change = AgentChange {
            name: input.name,
            kind: input.kind,
            program: input.program.into(),
            args: update(input.args, |args| args.into_iter().map(text).collect())?,
            model: input.model.into(),
            base_url: update(input.base_url, text)?,
            key: update(input.key, |key| Ok(key.parse()?))?,
            context_window: update(input.context_window, |tokens| Ok(tokens.0))?,
            variables: input
                .variables
                .into_iter()
                .flatten()
                .map(AgentVariableInput::read)
                .collect::<Result<_>>()?,
            subscription: input.subscription,
            on_rate_limit: rate_limit_policy(input.on_rate_limit, input.fallback)?,
        };
        let done = configure_agent(
            &app(context).core,
            &caller(context, input.idempotency_key)?,
            change,
        )
        .await?;
        Ok(AgentPayload {
            agent: done.reply.into(),
            position: Position(done.position),
        })
    }

    /// Has an agent do one tiny task in a scratch repository, which costs a few model calls. It returns when that ends.
    async fn test_agent(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The agent.")] input: TestAgentInput,
    ) -> Result<TestAgentPayload> {
        let caller = caller(context, input.idempotency_key)?;
        let environment = input.environment;
        let done = try_agent(&app(context).core, &caller, input.agent, environment).await?;
        let Tryout {
            conversation,
            payer,
            tools,
            problem,
        } = done.reply;
        Ok(TestAgentPayload {
            conversation_id: conversation.id(),
            problem: problem.map(Into::into),
            models: conversation.meter.usage_by_model.keys().cloned().collect(),
            payer,
            tools: tools
                .into_iter()
                .map(|(name, worked)| TriedTool { name, worked })
                .collect(),
            cost_usd: conversation.usage().cost.map(Usd),
            cost_is_estimate: conversation.cost_is_estimate(),
            position: Position(done.position),
        })
    }

    /// Removes one of the user's agents, or resets a built-in one. It needs the `ADMIN` scope.
    async fn remove_agent(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The agent.")] input: RemoveAgentInput,
    ) -> Result<RemoveAgentPayload> {
        let done = remove_agent(
            app(context).log(),
            &caller(context, input.idempotency_key)?,
            &input.name,
        )
        .await?;
        Ok(RemoveAgentPayload {
            position: Position(done.position),
        })
    }
}
