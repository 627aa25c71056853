//! `agent list`, `show`, `set`, `test` and `remove`.

use cynic::{InputObject, QueryFragment};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::arguments::{Globals, api_path};
use crate::client::{Client, Mutation, VariableInput, input_field, mutations, query};
use crate::failure::{Failure, Outcome, Refusal};
use crate::reply::enums::{Capability, OnRateLimit, Readiness};
use crate::reply::team::Quota;
use crate::schema;
use crate::terminal::{self, Table, TerminalSafe, paint};
use crate::view::words;

#[derive(clap::Subcommand)]
pub enum Agent {
    /// Show each agent, its model, and where it is installed or reached
    List {
        /// Also run each program that is found, to ask for its version and its login. No model is called
        #[arg(long)]
        probe: bool,
    },
    /// Show an agent's settings, what its driver can do, and the quota that it last reported
    Show {
        /// The agent, such as `claude`
        name: String,
    },
    /// Change an agent's settings, or make an agent with `--kind`
    Set {
        /// The agent, such as `claude`, or a new name
        name: String,
        #[command(flatten)]
        changes: Box<Changes>,
    },
    /// Have an agent do one tiny task, which costs a few model calls. Exits 1 if it fails
    Test {
        /// NAME or NAME:MODEL
        agent: String,
    },
    /// Remove an agent of your own, or reset a built-in one
    Remove {
        /// The agent
        name: String,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
pub struct Changes {
    /// For a new name: the agent that it is another account of, `acp`, or `custom` for an OpenAI-compatible API
    #[arg(long)]
    kind: Option<String>,
    /// A path, or a name to find on PATH
    #[arg(long, value_name = "PATH", value_hint = clap::ValueHint::ExecutablePath)]
    program: Option<String>,
    /// An argument that makes the program speak ACP. Repeat it for several
    #[arg(long = "arg", value_name = "ARG", allow_hyphen_values = true)]
    args: Option<Vec<String>>,
    /// The model for launches that name none
    #[arg(long)]
    model: Option<String>,
    /// Where an API is reached
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Where an API's key is: `env:NAME` or `file:PATH`
    #[arg(long, value_name = "REF")]
    key: Option<String>,
    /// The size of an API model's context window
    #[arg(long, value_name = "TOKENS")]
    context_window: Option<u64>,
    /// A variable for the agent, such as the folder of another login. It is stored in the log
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    env: Vec<(String, String)>,
    /// A variable whose value is looked up when the agent starts
    #[arg(long, value_name = "NAME=REF", value_parser = assignment)]
    secret: Vec<(String, String)>,
    /// A variable to take out
    #[arg(long, value_name = "NAME")]
    unset: Vec<String>,
    /// Whether it is paid by subscription, which makes its costs estimates
    #[arg(long, value_name = "BOOL")]
    subscription: Option<bool>,
    /// What happens when a turn fails on a rate limit
    #[arg(long, value_name = "POLICY", value_parser = ["fail", "wait"])]
    on_rate_limit: Option<String>,
    /// On a rate limit, hand the attempt to this agent
    #[arg(long, value_name = "AGENT", conflicts_with = "on_rate_limit")]
    fallback: Option<String>,
    /// Put a setting back to its default
    #[arg(long, value_name = "SETTING", value_parser = RESETTABLE.map(|(flag, _)| flag))]
    reset: Vec<String>,
}

const RESETTABLE: [(&str, &str); 6] = [
    ("program", input_field!(ConfigureAgentInput.program)),
    ("args", input_field!(ConfigureAgentInput.args)),
    ("model", input_field!(ConfigureAgentInput.model)),
    ("base-url", input_field!(ConfigureAgentInput.baseUrl)),
    ("key", input_field!(ConfigureAgentInput.key)),
    (
        "context-window",
        input_field!(ConfigureAgentInput.contextWindow),
    ),
];

fn assignment(typed: &str) -> Result<(String, String), &'static str> {
    typed
        .split_once('=')
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or("it has no `=`")
}

#[derive(InputObject)]
struct AgentVariableInput {
    name: String,
    value: Option<String>,
    secret: Option<String>,
}

query! {
    pub(super) AgentsQuery { environment: Option<Vec<VariableInput>>, probe: bool } =>
    agents(environment: $environment): Vec<Listed>
}
mutations! {
    #[derive(cynic::InputObject)]
    configure_agent(ConfigureAgentInput {
        name: String, kind: Option<String>, program: Option<String>, args: Option<Vec<String>>, model: Option<String>,
        base_url: Option<String>, key: Option<String>, context_window: Option<u64>, variables: Vec<AgentVariableInput>,
        subscription: Option<bool>, on_rate_limit: Option<OnRateLimit>, fallback: Option<String>,
    }) -> "AgentPayload" { position: String };
    test_agent(TestAgentInput { agent: String, environment: Option<Vec<VariableInput>> }) -> Tried;
    remove_agent(RemoveAgentInput { name: String }) -> "RemoveAgentPayload" { position: String };
}

impl Changes {
    fn into_mutation(self, name: &str) -> Outcome<Mutation<String>> {
        let program = self
            .program
            .map(|it| {
                if it.contains('/') {
                    api_path(it.as_ref())
                } else {
                    Ok(it)
                }
            })
            .transpose()?;
        let variable = |name, value, secret| AgentVariableInput {
            name,
            value,
            secret,
        };
        let variables = (self
            .env
            .into_iter()
            .map(|(name, value)| variable(name, Some(value), None)))
        .chain(
            self.secret
                .into_iter()
                .map(|(name, secret)| variable(name, None, Some(secret))),
        )
        .chain(
            self.unset
                .into_iter()
                .map(|name| variable(name, None, None)),
        );
        let input = ConfigureAgentInput {
            name: name.into(),
            kind: self.kind,
            program,
            args: self.args,
            model: self.model,
            base_url: self.base_url,
            key: self.key,
            context_window: self.context_window,
            variables: variables.collect(),
            subscription: self.subscription,
            on_rate_limit: self
                .on_rate_limit
                .map(|policy| policy.to_uppercase().into()),
            fallback: self.fallback,
        };
        let reset = RESETTABLE
            .into_iter()
            .filter(|(flag, _)| self.reset.iter().any(|it| it == flag));
        Ok(Mutation::from(input).resetting(reset.map(|(_, field)| field)))
    }
}

#[derive(Serialize, Deserialize, QueryFragment)]
#[cynic(graphql_type = "Agent", variables = "AgentsQuery", no_deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Listed {
    pub name: String,
    title: String,
    pub program: Option<TerminalSafe>,
    model: Option<TerminalSafe>,
    pub installed_at: Option<TerminalSafe>,
    base_url: Option<TerminalSafe>,
    #[directives(include(if: $probe))]
    #[serde(skip_serializing_if = "Option::is_none")]
    probe: Option<Probe>,
    #[cynic(spread)]
    #[serde(flatten)]
    rest: Details,
}

/// The fields of an agent that only `show` and `--json` print.
#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "Agent")]
#[serde(rename_all = "camelCase")]
struct Details {
    kind: TerminalSafe,
    args: Vec<TerminalSafe>,
    key: Option<TerminalSafe>,
    context_window: Option<String>,
    subscription: bool,
    on_rate_limit: OnRateLimit,
    fallback: Option<TerminalSafe>,
    variables: Vec<AgentVariable>,
    capabilities: Vec<Capability>,
    quota: Option<Quota>,
}

#[derive(Serialize, QueryFragment)]
struct AgentVariable {
    name: TerminalSafe,
    value: Option<TerminalSafe>,
    secret: Option<TerminalSafe>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "AgentProbe")]
struct Probe {
    readiness: Readiness,
    version: Option<TerminalSafe>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "TestAgentPayload")]
#[serde(rename_all = "camelCase")]
struct Tried {
    conversation_id: String,
    problem: Option<Refusal>,
    models: Vec<TerminalSafe>,
    payer: TerminalSafe,
    tools: Vec<TriedTool>,
    cost_usd: Option<String>,
    cost_is_estimate: bool,
}

#[derive(Serialize, QueryFragment)]
struct TriedTool {
    name: TerminalSafe,
    worked: bool,
}

impl Tried {
    fn in_words(&self) -> String {
        let listed = |items: Vec<String>| {
            if items.is_empty() {
                "none".into()
            } else {
                items.join(", ")
            }
        };
        let tool =
            |it: &TriedTool| it.name.on_one_line() + if it.worked { "" } else { " (failed)" };
        let cost = self
            .cost_usd
            .as_deref()
            .map_or("unknown".into(), crate::view::dollars);
        let lines = [
            (
                "Task",
                if self.problem.is_none() {
                    "done".into()
                } else {
                    paint::bad("not done")
                },
            ),
            (
                "Model",
                listed(self.models.iter().map(TerminalSafe::on_one_line).collect()),
            ),
            ("Paid by", self.payer.on_one_line()),
            ("Tools", listed(self.tools.iter().map(tool).collect())),
            (
                "Cost",
                cost + if self.cost_is_estimate {
                    " (an estimate)"
                } else {
                    ""
                },
            ),
        ];
        lines
            .map(|(name, value)| format!("{}  {value}", paint::faint(format!("{name:7}"))))
            .join("\n")
    }
}

impl Agent {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        match self {
            Self::List { probe } => {
                let agents = all(&client, probe).await?;
                globals.report(&agents, || table(&agents))
            }
            Self::Show { name } => {
                let agent = one(&client, &name).await?;
                globals.report(&agent, || details(&agent))
            }
            Self::Set { name, changes } => {
                client.mutate(changes.into_mutation(&name)?).await?;
                // The payload looks on the server's PATH, and a launch from here would look on ours.
                let agent = one(&client, &name).await?;
                if let (Some(program), None) = (&agent.program, &agent.installed_at) {
                    terminal::warn(format!(
                        "`{program}` was not found, so a launch would be refused"
                    ));
                }
                globals.report(&agent, || table(std::slice::from_ref(&agent)))
            }
            Self::Test { agent } => {
                let tried = client
                    .mutate(TestAgentInput {
                        agent,
                        environment: client.environment(),
                    })
                    .await?;
                globals.report(&tried, || tried.in_words())?;
                tried.problem.map_or(Ok(()), |problem| {
                    terminal::refuse(&problem);
                    Err(Failure::Reported)
                })
            }
            Self::Remove { name } => {
                let position = client
                    .mutate(RemoveAgentInput { name: name.clone() })
                    .await?;
                globals.report(&json!({ "position": position }), || {
                    format!("Removed the settings of {name}.")
                })
            }
        }
    }
}

pub(super) async fn all(client: &Client, probe: bool) -> Result<Vec<Listed>, Refusal> {
    client
        .query(AgentsQuery {
            environment: client.environment(),
            probe,
        })
        .await
}

async fn one(client: &Client, typed: &str) -> Outcome<Listed> {
    let mut agents = all(client, false).await?;
    let name = flightdeck_domain::agent::canonical_name(typed);
    let names: Vec<_> = agents.iter().map(|agent| agent.name.as_str()).collect();
    let index = names.iter().position(|known| *known == name);
    let index = index
        .ok_or_else(|| Refusal::from(flightdeck_domain::agent::unknown_agent(typed, &names)))?;
    Ok(agents.swap_remove(index))
}

fn table(agents: &[Listed]) -> String {
    let mut table = Table::new(["AGENT", "TITLE", "MODEL", "WHERE"]);
    for agent in agents {
        let place = agent
            .installed_at
            .as_ref()
            .or(agent.base_url.as_ref())
            .map(TerminalSafe::on_one_line);
        let missing = || {
            format!(
                "{} {}",
                agent
                    .program
                    .as_ref()
                    .map(TerminalSafe::on_one_line)
                    .unwrap_or_default(),
                paint::bad("(not found)")
            )
        };
        let probed = agent
            .probe
            .as_ref()
            .filter(|_| place.is_some())
            .map(|probe| {
                let version = probe
                    .version
                    .as_ref()
                    .map(|version| format!("{}, ", version.on_one_line()))
                    .unwrap_or_default();
                format!(" ({version}{})", words(&probe.readiness))
            });
        table.row([
            paint::strong(&agent.name),
            agent.title.clone(),
            agent
                .model
                .as_ref()
                .map_or_else(|| paint::faint("default"), TerminalSafe::on_one_line),
            place.unwrap_or_else(missing) + &probed.unwrap_or_default(),
        ]);
    }
    table.whole()
}

fn details(agent: &Listed) -> String {
    let is_set =
        |value: &Value| !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty());
    let rest = json!(agent.rest);
    let lines = rest
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| is_set(value));
    let lines = lines.map(|(field, value)| {
        format!(
            "\n{}  {}",
            paint::faint(format!("{field:13}")),
            in_words(value)
        )
    });
    format!(
        "{}\n{}",
        table(std::slice::from_ref(agent)),
        lines.collect::<String>()
    )
}

fn in_words(value: &Value) -> String {
    let join = |parts: Vec<&Value>, gap| {
        parts
            .into_iter()
            .filter(|it| !it.is_null())
            .map(in_words)
            .collect::<Vec<_>>()
            .join(gap)
    };
    match value {
        Value::String(text) => TerminalSafe::from(text.as_str()).on_one_line(),
        Value::Array(items) => join(items.iter().collect(), ", "),
        Value::Object(fields) => join(fields.values().collect(), " "),
        other => other.to_string(),
    }
}
