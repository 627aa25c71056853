//! Agents' settings, and finding their programs.

use flightdeck_adapters::host::Environment;
use flightdeck_domain::agent::{self, Agent, AgentChoice, AgentCommand, AgentSpec, KNOWN_AGENTS, KnownAgent};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{HostId, Problem};
use futures::FutureExt;
use serde::Serialize;

use crate::log::Done;
use crate::{App, Caller, Result};

/// A known agent, with its settings filled in.
pub struct AgentInfo {
    pub known: &'static KnownAgent,
    pub program: String,
    pub model: Option<String>,
    /// Where the program was found. It is never run to find out.
    pub installed_at: Option<String>,
}

/// For each setting, `None` keeps it and `Some(None)` resets it.
#[derive(Serialize)]
pub struct AgentChange {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<Option<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<Option<String>>,
}

impl App {
    /// The agents as a launch on this machine with `environment` would find them.
    pub async fn agents(&self, environment: &Environment) -> Result<Vec<AgentInfo>> {
        let described = KNOWN_AGENTS.iter().map(|known| self.describe_agent(known, self.this_host(), environment));
        futures::future::try_join_all(described).await
    }

    /// It takes an admin, since it decides which program runs with other callers' keys.
    pub async fn configure_agent(&self, caller: &Caller, change: AgentChange) -> Result<Done<AgentInfo>> {
        let origin = caller.origin(Scope::Admin, "configureAgent", &change)?;
        let known = KnownAgent::named(&change.name)?;
        change.model.iter().flatten().try_for_each(|model| agent::check_model(model).map(drop))?;
        change.program.iter().flatten().try_for_each(|program| check_program(program))?;
        let configure = self.log.submit(origin, move |decision| {
            async move {
                let before = decision.state::<Agent>(&known.id()).await?;
                let Agent { program, model } = before.clone().unwrap_or_default();
                let after = Agent { program: change.program.unwrap_or(program), model: change.model.unwrap_or(model) };
                match before {
                    Some(_) => decision.change::<Agent>(&known.id(), AgentCommand::Configure(after)).await,
                    None => decision.open::<Agent>(&known.id(), None, after).await,
                }
            }
            .boxed()
        });
        Ok(configure.await?.with(self.describe_agent(known, self.this_host(), &Environment::default()).await?))
    }

    /// Turns what a person typed into the agent that will run. One whose program is missing is refused.
    pub(crate) async fn choose_agent(
        &self,
        spec: &str,
        host: &HostId,
        environment: &Environment,
    ) -> Result<AgentChoice> {
        match AgentSpec::parse(spec)? {
            AgentSpec::Command { line } => Ok(AgentChoice::command(self.texts.keep(line.to_owned()).await?)),
            AgentSpec::Known { agent, model } => {
                let info = self.describe_agent(agent, host, environment).await?;
                let program = info.installed_at.ok_or_else(|| agent.missing(&info.program))?;
                Ok(agent.choose(program, model.map(str::to_owned).or(info.model)))
            }
        }
    }

    async fn describe_agent(
        &self,
        known: &'static KnownAgent,
        host: &HostId,
        caller: &Environment,
    ) -> Result<AgentInfo> {
        let settings =
            self.log.view::<Agent>(known.id().as_str()).await?.map(|row| row.view.clone()).unwrap_or_default();
        let program = settings.program.unwrap_or_else(|| known.program.to_owned());
        let host = self.hosts.get(host)?;
        let found = host.find_program(&program, &host.environment().clone().under(caller)).await?;
        let installed_at = found.map(|path| path.to_string_lossy().into_owned());
        Ok(AgentInfo { known, program, model: settings.model, installed_at })
    }
}

fn check_program(program: &str) -> Result<()> {
    if program.contains('/') {
        return crate::project::check_path("program", program);
    }
    if program.is_empty() || program.len() > 255 || program.contains(char::is_control) {
        return Err(Problem::invalid("that is not the name of a program", "give a name on PATH, or an absolute path."));
    }
    Ok(())
}
