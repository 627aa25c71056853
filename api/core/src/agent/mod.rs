//! Finds agents, and turns the name of one into what will run.

mod configure;
mod probe;
mod sessions;
mod tryout;

use flightdeck_adapters::credential;
use flightdeck_adapters::host::Environment;
use flightdeck_adapters::prices::Listed;
use flightdeck_adapters::remote::FencedTry;
use flightdeck_domain::agent::{
    Agent, AgentChoice, AgentSpec, KINDS, Kind, NamedAgent, Variable, canonical_name, unknown_agent,
};
use flightdeck_domain::conversation::Quota;
use flightdeck_domain::host::Host;
use flightdeck_domain::{Code, HostId, Position, Problem, Text, boxed};
use flightdeck_kernel::Result;
use flightdeck_kernel::id::not_found;
use flightdeck_kernel::log::Log;
use flightdeck_projections::{Shared, catalogue, conversation};

pub use self::configure::{AgentChange, configure_agent, remove_agent};
pub use self::probe::{Readiness, finds_signed_out, probe_agent};
pub use self::sessions::{AgentSession, native_sessions};
pub use self::tryout::{Tryout, try_agent};
use crate::Core;
use crate::cost::{resolve_model, with_prices};
use crate::host::{Hosts, trouble_with};

const MOST_AGENTS: usize = 10_000;

/// An agent, as a launch with one environment would find it.
pub struct AgentInfo {
    pub agent: NamedAgent,
    /// The path of its program, or its base URL. `None` when the program was not found.
    pub place: Option<Text>,
    host: HostId,
    /// The caller's over the server's, in which secrets are looked up.
    environment: Environment,
    /// As much of that as its host gets.
    inherited: Environment,
}

impl AgentInfo {
    /// The environment with the agent's own variables, which fails if one of its secrets is missing.
    async fn own_environment(&self) -> Result<Environment> {
        if let Some(key) = self.agent.key() {
            credential::resolve(&key, &self.environment).await?;
        }
        with_variables(
            self.inherited.clone(),
            &self.environment,
            &self.agent.settings.variables,
        )
        .await
    }
}

/// Lays `variables` over `environment`. Their references are looked up in `secrets`.
pub(crate) async fn with_variables(
    mut environment: Environment,
    secrets: &Environment,
    variables: impl IntoIterator<Item = (&String, &Variable)>,
) -> Result<Environment> {
    for (name, variable) in variables {
        environment = match variable {
            Variable::Value(value) => environment.with(name, value.inline()),
            Variable::Secret(secret) => {
                environment.with(name, credential::resolve(secret, secrets).await?)
            }
        };
    }
    Ok(environment)
}

/// Those that need no settings, and then the user's own. None of them is run.
#[boxed]
pub async fn agents(core: &Core, environment: &Environment) -> Result<Vec<AgentInfo>> {
    let mut found = Vec::new();
    for agent in named_agents(&core.log).await? {
        found.push(find_agent(&core.hosts, agent, core.hosts.here(), environment).await?);
    }
    Ok(found)
}

/// The last quota that any of the agent's conversations reported.
#[boxed]
pub async fn quota_of(log: &Log, agent: &str, host: &HostId) -> Result<Option<Quota>> {
    Ok(conversation::latest_quota(&mut *log.read().await?, agent, host).await?)
}

/// One whose program or key is missing is refused.
#[boxed]
pub async fn choose_agent(
    core: &Core,
    spec: &str,
    host: &HostId,
    environment: &Environment,
) -> Result<AgentChoice> {
    let (name, model) = match AgentSpec::parse(spec)? {
        AgentSpec::Command { line } => {
            return Ok(AgentChoice::command(
                core.texts.keep(line.to_owned()).await?,
            ));
        }
        AgentSpec::Named { name, model } => (name, model),
    };
    let info = find_agent(
        &core.hosts,
        named_agent(&core.log, &name).await?,
        host,
        environment,
    )
    .await?;
    let missing = || {
        info.agent
            .kind
            .missing(&name, info.agent.program().unwrap_or_default())
    };
    let place = info.place.clone().ok_or_else(missing)?;
    info.own_environment()
        .await
        .map_err(|problem| problem.prevents("start", format!("`{name}`")))?;
    let mut agent = info.agent.choose(place, model)?;
    if let Some(typed) = &agent.model {
        agent.model = Some(resolve_model(core, &agent, typed).await?);
    }
    Ok(agent)
}

/// The models that the price table lists for each of these agents' providers.
#[boxed]
pub async fn list_models(core: &Core, agent: Option<&str>) -> Result<Vec<(String, Listed)>> {
    let providers = match agent {
        Some(name) => vec![
            named_agent(&core.log, &canonical_name(name))
                .await?
                .provider()
                .to_owned(),
        ],
        None => vec!["anthropic".into(), "openai".into()],
    };
    with_prices(core, move |_, table| {
        providers
            .iter()
            .flat_map(|it| {
                table
                    .models(it)
                    .into_iter()
                    .map(|model| (it.clone(), model))
            })
            .collect()
    })
    .await
}

/// A cap under a mistyped name would hold nothing back.
pub(crate) async fn require_provider(log: &Log, name: &str) -> Result<()> {
    let agents = named_agents(log).await?;
    let known: std::collections::BTreeSet<_> = agents.iter().map(NamedAgent::provider).collect();
    let hint = format!(
        "agents are paid to: {}.",
        Vec::from_iter(known.clone()).join(", ")
    );
    if known.contains(name) {
        Ok(())
    } else {
        Err(not_found("provider", name, &hint))
    }
}

async fn named_agent(log: &Log, name: &str) -> Result<NamedAgent> {
    let all = named_agents(log).await?;
    let names: Vec<_> = all.iter().map(|agent| agent.name.as_str()).collect();
    all.iter()
        .find(|agent| agent.name == name)
        .cloned()
        .ok_or_else(|| unknown_agent(name, &names))
}

async fn named_agents(log: &Log) -> Result<Vec<NamedAgent>> {
    let rows =
        catalogue::page::<Agent>(&mut *log.read().await?, Position::START, MOST_AGENTS).await?;
    let settings_of = |name: &str| {
        rows.iter()
            .find(|row| row.name == name)
            .and_then(|row| row.settings.clone())
    };
    let usual = KINDS
        .iter()
        .filter(|kind| !kind.is_template() || settings_of(kind.name).is_some())
        .map(|kind| kind.name);
    let own = rows
        .iter()
        .filter(|row| row.settings.is_some() && Kind::named(&row.name).is_none());
    let names = usual.chain(own.map(|row| row.name.as_str()));
    names
        .map(|name| NamedAgent::new(name, settings_of(name).unwrap_or_default()))
        .collect()
}

async fn find_agent(
    hosts: &Hosts,
    agent: NamedAgent,
    id: &HostId,
    caller: &Environment,
) -> Result<AgentInfo> {
    let host = hosts.get(id);
    let environment = hosts.machine.environment_for(caller);
    let place = match agent.program() {
        Some(program) => {
            match FencedTry::aside(host.find_program(program, &environment))
                .await
                .map_err(Problem::from)
            {
                // Its attempt waits for the host, and fails alone if that stays away.
                Err(problem) if problem.code == Code::HostUnreachable => Some(program.into()),
                found => found?.map(|path| Text::short(path.to_string_lossy())),
            }
        }
        None => agent.base_url(|name| environment.get(name).map(str::to_owned)),
    };
    Ok(AgentInfo {
        agent,
        place,
        inherited: host.environment_for(caller),
        environment,
        host: id.clone(),
    })
}

/// Each agent whose program a host has, with its path and the quota that it last reported there.
#[boxed]
pub async fn agents_on(
    core: &Core,
    host: &Shared<Host>,
) -> Result<Vec<(String, String, Option<Quota>)>> {
    let machine = core.hosts.get(&host.id());
    let mut found = Vec::new();
    if core.log.require_active().is_err() || trouble_with(&core.hosts, host).await.is_some() {
        return Ok(found);
    }
    for agent in named_agents(&core.log).await? {
        let Some(program) = agent.program() else {
            continue;
        };
        if let Ok(Some(path)) = machine.find_program(program, machine.environment()).await {
            let quota = quota_of(&core.log, &agent.name, &host.id()).await?;
            found.push((agent.name, path.to_string_lossy().into(), quota));
        }
    }
    Ok(found)
}
