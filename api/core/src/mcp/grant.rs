//! Freezes a conversation's servers when it opens, and finds them again for each run. The set can shrink, never grow.

use flightdeck_adapters::host::Environment;
use flightdeck_adapters::mcp::{McpError, McpServer, OwnServer};
use flightdeck_domain::agent::Capability;
use flightdeck_domain::conversation::{AgentPolicy, ConversationConfig};
use flightdeck_domain::project::{Folder, Project};
use flightdeck_domain::{Explain, Problem};
use flightdeck_kernel::Result;

use super::survey_mcp;
use crate::Core;
use crate::flight::ResolvedAgents;
use crate::project::{path_text, root_on};

/// Nothing holds a server's tools to a list, or keeps them from changing things.
fn admits_servers(conduct: &AgentPolicy) -> bool {
    !conduct.is_read_only() && conduct.tools.is_none()
}

fn left_out(problem: &Problem) -> String {
    format!(
        "{problem}, so it is left out: {}",
        problem.hint.inline().trim_end_matches('.')
    )
}

fn unusable(name: &str, error: &McpError) -> String {
    left_out(&Problem::new(
        error.code(),
        format!("the MCP server `{name}` cannot start, as {error}"),
        error.hint(),
    ))
}

/// A worktree gives these to its run, so a launch cannot see them yet.
fn comes_with_the_run(variable: &str) -> bool {
    variable == "PORT" || variable.starts_with("FLIGHTDECK_")
}

/// Gives the active servers to each seat that can use them, and warns of those that are held back.
pub(crate) async fn grant_mcp(
    core: &Core,
    project: &Folder,
    caller: &Environment,
    resolved: &mut ResolvedAgents,
) -> Result<()> {
    // What they name is on the project's machine.
    let seats = resolved
        .seats
        .iter_mut()
        .filter(|seat| seat.placement.host == project.host);
    let seats: Vec<_> = seats
        .filter(|seat| seat.agent.driver.can(Capability::Mcp) && admits_servers(&seat.conduct))
        .collect();
    if seats.is_empty() {
        return Ok(());
    }
    let survey = survey_mcp(core, project, caller).await?;
    for seat in seats {
        // A definition of Flightdeck's own name gives way to the server that every agent gets.
        let theirs = survey
            .active()
            .filter(|definition| definition.name() != OwnServer::NAME);
        seat.mcp = theirs
            .map(|definition| definition.entry.grant.clone())
            .collect();
    }
    let untrusted = survey
        .servers
        .iter()
        .filter(|server| server.standing.needs_trust());
    resolved.warnings.extend(
        untrusted
            .filter_map(|server| server.obstacle())
            .map(|problem| left_out(&problem)),
    );
    let environment = core.hosts.get(&project.host).environment_for(caller);
    for definition in survey.active() {
        match definition.expand(&environment) {
            Err(McpError::Unset(variable)) if comes_with_the_run(&variable) => {}
            Err(error) => resolved.warnings.push(unusable(definition.name(), &error)),
            Ok(_) => {}
        }
    }
    resolved.warnings.extend(survey.warnings);
    Ok(())
}

/// The granted servers that are still defined as they were and may still run, and a notice for each of the rest.
pub(crate) async fn granted_mcp(
    core: &Core,
    terms: &ConversationConfig,
    conduct: &AgentPolicy,
    environment: &Environment,
) -> Result<(Vec<McpServer>, Vec<String>)> {
    let mut servers = Vec::new();
    let mut notices = Vec::new();
    if terms.mcp.is_empty() || !admits_servers(conduct) {
        return Ok((servers, notices));
    }
    let project = core.log.row::<Project>(&terms.project).await?;
    let path = path_text(root_on(&project, &terms.host)?.to_owned())?;
    let survey = survey_mcp(
        core,
        &Folder {
            host: terms.host.clone(),
            path,
        },
        environment,
    )
    .await?;
    for grant in &terms.mcp {
        let mut listed = survey.servers.iter();
        let same = listed
            .find(|server| server.definition.entry.grant == *grant && server.standing.may_run());
        match same.map(|server| server.definition.expand(environment)) {
            Some(Ok(server)) => servers.push(server),
            Some(Err(error)) => notices.push(unusable(&grant.name, &error)),
            None => notices.push(format!(
                "the MCP server `{}` is left out: since this conversation began, it was edited, disabled or \
                     removed, or its trust was withdrawn",
                grant.name
            )),
        }
    }
    Ok((servers, notices))
}
