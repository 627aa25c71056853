//! Asks an agent's program for its version and whether it is signed in. No model is called, so it costs nothing.

use std::time::Duration;

use flightdeck_adapters::host::{Environment, Exec, Output};
use flightdeck_domain::agent::{AgentChoice, Cli, DriverChoice, Form};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{HostId, boxed, headline};
use flightdeck_kernel::{Actor, Result};

use super::{AgentInfo, find_agent, named_agent};
use crate::Core;
use crate::host::Hosts;

const PATIENCE: Duration = Duration::from_secs(30);

/// Whether an agent is ready to be launched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, async_graphql::Enum)]
pub enum Readiness {
    /// A CLI says that it is signed in, or an API has its key. Whether the provider takes it is not tried.
    Ready,
    /// It runs, and has no way to be asked about its login.
    Unverified,
    /// It says that it is not signed in.
    LoginRequired,
    /// Its key, or another of its secrets, is not where its reference says.
    MissingKey,
    /// Its program was not found.
    NotInstalled,
    /// Its program was found, and does not run.
    Broken,
}

/// Whether an agent could start now.
pub struct Probe {
    pub readiness: Readiness,
    pub version: Option<String>,
}

/// It runs a program that the caller's PATH chose, so it takes the scope for running programs.
#[boxed]
pub async fn probe_agent(core: &Core, actor: &Actor, info: &AgentInfo) -> Result<Probe> {
    actor.grant.require(Scope::Operate)?;
    core.log.require_active()?;
    let without_version = |readiness| {
        Ok(Probe {
            readiness,
            version: None,
        })
    };
    let Some(place) = &info.place else {
        return without_version(Readiness::NotInstalled);
    };
    let Ok(environment) = info.own_environment().await else {
        return without_version(Readiness::MissingKey);
    };
    let Form::Cli(_) = &info.agent.kind.form else {
        return without_version(Readiness::Ready);
    };

    let said = ask_program(
        core,
        &info.host,
        place.inline(),
        &["--version"],
        &environment,
    )
    .await?;
    let Some(said) = said.filter(|said| said.code == Some(0)) else {
        return without_version(Readiness::Broken);
    };
    let readiness = login_of(core, info, &environment).await?;
    let line = headline(&String::from_utf8_lossy(&said.stdout), 200);
    let number = line
        .split_whitespace()
        .map(|word| word.trim_start_matches('v'))
        .find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    Ok(Probe {
        readiness,
        version: number.map(str::to_owned),
    })
}

#[boxed]
pub async fn finds_signed_out(
    core: &Core,
    agent: &AgentChoice,
    host: &HostId,
    environment: &Environment,
) -> Result<bool> {
    if matches!(agent.driver, DriverChoice::Command { .. }) {
        return Ok(false);
    }
    let info = find_agent(
        &core.hosts,
        named_agent(&core.log, &agent.name).await?,
        host,
        environment,
    )
    .await?;
    Ok(login_of(core, &info, &info.own_environment().await?).await? == Readiness::LoginRequired)
}

async fn login_of(core: &Core, info: &AgentInfo, environment: &Environment) -> Result<Readiness> {
    let (
        Form::Cli(Cli {
            login_check: Some(args),
            ..
        }),
        Some(place),
    ) = (&info.agent.kind.form, &info.place)
    else {
        return Ok(Readiness::Unverified);
    };
    Ok(
        match ask_program(core, &info.host, place.inline(), args, environment)
            .await?
            .and_then(|said| said.code)
        {
            Some(0) => Readiness::Ready,
            Some(1)
                if !(info.agent.kind.name == "codex"
                    && codex_may_have_own_provider(&core.hosts, &info.host, environment)
                        .await?) =>
            {
                Readiness::LoginRequired
            }
            _ => Readiness::Unverified,
        },
    )
}

/// Codex then needs no login, and still says that it has none.
async fn codex_may_have_own_provider(
    hosts: &Hosts,
    host: &HostId,
    environment: &Environment,
) -> Result<bool> {
    if host != hosts.here() {
        return Ok(true);
    }
    let usual = || format!("{}/.codex", environment.get("HOME").unwrap_or_default());
    let home = environment
        .get("CODEX_HOME")
        .map_or_else(usual, str::to_owned);
    let config = hosts
        .get(hosts.here())
        .read(format!("{home}/config.toml").as_ref())
        .await?;
    Ok(String::from_utf8_lossy(&config.unwrap_or_default()).contains("model_providers"))
}

/// `None` when it could not be run, or did not answer in time.
async fn ask_program(
    core: &Core,
    host: &HostId,
    program: &str,
    args: &[&str],
    environment: &Environment,
) -> Result<Option<Output>> {
    let facts = core
        .log
        .row::<flightdeck_domain::host::Host>(host)
        .await?
        .facts
        .clone();
    let folder = facts
        .and_then(|mut facts| facts.roots.pop())
        .unwrap_or("/".into());
    let plain = Exec::new(
        program,
        folder,
        core.features()?.without_forge_secrets(environment).await?,
    );
    let command = Exec {
        args: args.iter().map(Into::into).collect(),
        timeout: PATIENCE,
        ..plain
    };
    Ok(core.hosts.get(host).exec(command).await.ok())
}
