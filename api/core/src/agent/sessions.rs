//! Lists the sessions that agents' own CLIs keep, so that a conversation can go on with one.

use std::cmp::Reverse;
use std::path::Path;

use flightdeck_adapters::agent::{NativeSession, SessionStore};
use flightdeck_adapters::host::Environment;
use flightdeck_domain::agent::canonical_name;
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, Problem, Text, boxed};
use flightdeck_kernel::{Actor, Result};

use super::{find_agent, named_agent, named_agents};
use crate::Core;
use crate::project::check_path;

/// A CLI's own session, with the agent that can go on with it.
pub struct AgentSession {
    pub agent: String,
    pub session: NativeSession,
}

/// The newest first. It reads files that the caller's environment chose, so it takes more than the scope to read.
#[boxed]
pub async fn native_sessions(
    core: &Core,
    actor: &Actor,
    folder: &str,
    agent: Option<&str>,
    environment: &Environment,
) -> Result<Vec<AgentSession>> {
    actor.grant.require(Scope::Operate)?;
    check_path("project path", folder)?;
    let agents = match agent {
        Some(typed) => vec![named_agent(&core.log, &canonical_name(typed)).await?],
        None => named_agents(&core.log).await?,
    };
    let host = core.hosts.get(core.hosts.here());
    let mut found = Vec::new();
    for named in agents {
        let name = named.name.clone();
        let store = match SessionStore::of(&named.driver(Text::default())) {
            Some(store) => store,
            None if agent.is_none() => continue,
            None => {
                let hint =
                    "only those of Claude Code and Codex can be. Name one of them, or no agent.";
                return Err(Problem::new(
                    Code::Unsupported,
                    format!("`{name}`'s sessions cannot be listed"),
                    hint,
                ));
            }
        };
        let environment = match find_agent(&core.hosts, named, core.hosts.here(), environment)
            .await?
            .own_environment()
            .await
        {
            // One account's missing key should not hide the sessions of the others.
            Err(_) if agent.is_none() => continue,
            environment => environment?,
        };
        let sessions = store
            .sessions(&*host, &environment, Path::new(folder))
            .await?;
        found.extend(sessions.into_iter().map(|session| AgentSession {
            agent: name.clone(),
            session,
        }));
    }
    found.sort_by_key(|found| Reverse(found.session.started_at));
    Ok(found)
}
