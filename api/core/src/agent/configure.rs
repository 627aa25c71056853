//! Changes agents' settings. It takes an admin, since they decide which program runs with other callers' keys.

use std::collections::BTreeMap;

use flightdeck_adapters::host::Environment;
use flightdeck_domain::agent::{
    Agent, AgentCommand, AgentSettings, NamedAgent, OnRateLimit, Variable, canonical_name,
};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{AgentId, Credential, Id, Problem, Text, boxed};
use flightdeck_kernel::log::{Done, Log};
use flightdeck_kernel::{Caller, Result};
use futures::FutureExt;
use serde::Serialize;

use super::{AgentInfo, find_agent, named_agent};
use crate::Core;
use crate::project::check_path;

/// `None` keeps a setting, and `Some(None)` resets it.
type Update<T> = Option<Option<T>>;

/// A change to a named agent's settings.
#[derive(Debug)]
pub struct AgentChange {
    pub name: String,
    pub kind: Option<String>,
    pub program: Update<String>,
    pub args: Update<Vec<Text>>,
    pub model: Update<String>,
    pub base_url: Update<Text>,
    pub key: Update<Credential>,
    pub context_window: Update<u64>,
    /// A variable with `None` is taken out. Those that are not named are kept.
    pub variables: BTreeMap<String, Option<Variable>>,
    pub subscription: Option<bool>,
    pub on_rate_limit: Option<OnRateLimit>,
}

/// As its debug form, since JSON would not tell a setting that is kept from one that is reset.
impl Serialize for AgentChange {
    fn serialize<S: serde::Serializer>(
        &self,
        serializer: S,
    ) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{self:?}"))
    }
}

impl AgentChange {
    fn apply(self, old: AgentSettings) -> AgentSettings {
        let mut variables = old.variables;
        for (name, variable) in self.variables {
            variables.remove(&name);
            variables.extend(variable.map(|variable| (name, variable)));
        }
        AgentSettings {
            kind: self.kind.as_deref().map(canonical_name).or(old.kind),
            program: self.program.unwrap_or(old.program),
            args: self.args.unwrap_or(old.args),
            model: self.model.unwrap_or(old.model),
            base_url: self.base_url.unwrap_or(old.base_url),
            key: self.key.unwrap_or(old.key),
            context_window: self.context_window.unwrap_or(old.context_window),
            variables,
            subscription: self.subscription.unwrap_or(old.subscription),
            on_rate_limit: self.on_rate_limit.unwrap_or(old.on_rate_limit),
        }
    }
}

/// With a kind, it also makes an agent under a new name.
#[boxed]
pub async fn configure_agent(
    core: &Core,
    caller: &Caller,
    change: AgentChange,
) -> Result<Done<AgentInfo>> {
    let origin = caller.origin(Scope::Admin, "configureAgent", &change)?;
    let name = canonical_name(&change.name);
    change
        .program
        .iter()
        .flatten()
        .try_for_each(|program| check_program(program))?;
    let configure = core.log.submit(origin, move |unit| {
        async move {
            let id = AgentId::compose(&name);
            let before = unit.state::<Agent>(&id).await?;
            let old = before
                .clone()
                .and_then(|agent| agent.settings)
                .unwrap_or_default();
            let agent = NamedAgent::new(&name, change.apply(old))?;
            agent.check()?;
            match before {
                Some(_) => {
                    unit.change::<Agent>(&id, AgentCommand::Configure(Box::new(agent.settings)))
                        .await?
                }
                None => unit.open::<Agent>(&id, None, agent).await?,
            }
            Ok(name)
        }
        .boxed()
    });
    let done = configure.await?;
    let info = find_agent(
        &core.hosts,
        named_agent(&core.log, &done.reply).await?,
        core.hosts.here(),
        &Environment::default(),
    )
    .await?;
    Ok(done.with(info))
}

/// Conversations that already have the agent go on with it.
#[boxed]
pub async fn remove_agent(log: &Log, caller: &Caller, name: &str) -> Result<Done<()>> {
    let origin = caller.origin(Scope::Admin, "removeAgent", &name)?;
    if let Some(done) = log.previous_reply(&origin).await? {
        return Ok(done);
    }
    let id = AgentId::compose(&named_agent(log, &canonical_name(name)).await?.name);
    let remove = log.submit(origin, move |unit| {
        async move {
            match unit.state::<Agent>(&id).await? {
                Some(_) => unit.change::<Agent>(&id, AgentCommand::Remove).await,
                None => Ok(()),
            }
        }
        .boxed()
    });
    remove.await
}

fn check_program(program: &str) -> Result<()> {
    if program.contains('/') {
        return check_path("program", program);
    }
    if program.is_empty() || program.len() > 255 || program.contains(char::is_control) {
        return Err(Problem::invalid(
            "that is not the name of a program",
            "give a name on PATH, or an absolute path.",
        ));
    }
    Ok(())
}
