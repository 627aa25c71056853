//! Asks an agent's program for its version and whether it is signed in. No model is called, so it costs nothing.

use std::time::Duration;

use flightdeck_adapters::host::{Environment, Exec, Output};
use flightdeck_domain::agent::Form;
use flightdeck_domain::headline;
use flightdeck_domain::token::Scope;

use super::AgentInfo;
use crate::{Actor, App, Result};

const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    Unverified,
    LoginRequired,
    MissingKey,
    NotInstalled,
    Broken,
}

pub struct Probe {
    pub readiness: Readiness,
    pub version: Option<String>,
}

impl App {
    /// It runs a program that the caller's PATH chose, so it takes the scope for running programs.
    pub async fn probe_agent(&self, actor: &Actor, info: &AgentInfo) -> Result<Probe> {
        actor.grant.require(Scope::Operate)?;
        self.require_active()?;
        let without_version = |readiness| Ok(Probe { readiness, version: None });
        let Some(place) = &info.place else { return without_version(Readiness::NotInstalled) };
        let Ok(environment) = info.own_environment().await else { return without_version(Readiness::MissingKey) };
        let Form::Cli(cli) = &info.agent.kind.form else { return without_version(Readiness::Ready) };

        let said = self.ask_program(place.inline(), &["--version"], &environment).await?;
        let Some(said) = said.filter(|said| said.code == Some(0)) else { return without_version(Readiness::Broken) };
        let readiness = match cli.login_check {
            None => Readiness::Unverified,
            Some(args) => {
                match self.ask_program(place.inline(), args, &environment).await?.and_then(|said| said.code) {
                    Some(0) => Readiness::Ready,
                    Some(1) => Readiness::LoginRequired,
                    _ => Readiness::Unverified,
                }
            }
        };
        let line = headline(&String::from_utf8_lossy(&said.stdout), 200);
        let number = line
            .split_whitespace()
            .map(|word| word.trim_start_matches('v'))
            .find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
        Ok(Probe { readiness, version: number.map(str::to_owned) })
    }

    /// `None` when it could not be run, or did not answer in time.
    async fn ask_program(&self, program: &str, args: &[&str], environment: &Environment) -> Result<Option<Output>> {
        let plain = Exec::new(program, "/", self.without_forge_secrets(environment).await?);
        let command = Exec { args: args.iter().map(Into::into).collect(), timeout: PATIENCE, ..plain };
        Ok(self.hosts.get(self.this_host())?.exec(command).await.ok())
    }
}
