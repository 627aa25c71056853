//! Gives and withdraws trust in a repository's own servers.

use flightdeck_adapters::host::Environment;
use flightdeck_adapters::mcp::PROJECT_FILE;
use flightdeck_domain::mcp::McpScope;
use flightdeck_domain::project::{Project, ProjectCommand};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, Problem, ProjectId, boxed};
use flightdeck_kernel::log::Done;
use flightdeck_kernel::{Caller, Result};
use futures::FutureExt;

use super::{McpSurvey, mcp_trust, survey_mcp};
use crate::Core;
use crate::project::{project_at, project_folder};

fn no_such(survey: &McpSurvey, name: &str) -> Problem {
    survey.lacks(&format!("server in the repository's {PROJECT_FILE}"), name)
}

/// With `digest`, it is refused unless the definition is still the one that the caller looked at.
#[boxed]
pub async fn trust_mcp_server(
    core: &Core,
    caller: &Caller,
    project_path: &str,
    name: &str,
    digest: Option<&str>,
) -> Result<Done<ProjectId>> {
    let origin = caller.origin(
        Scope::Operate,
        "trustMcpServer",
        &(project_path, name, digest),
    )?;
    if let Some(done) = core.log.previous_reply(&origin).await? {
        return Ok(done);
    }
    let folder = project_folder(&core.hosts, core.hosts.here(), project_path).await?;
    let survey = survey_mcp(core, &folder, &Environment::default()).await?;
    let grant = survey
        .projects_own(name)
        .ok_or_else(|| no_such(&survey, name))?
        .clone();
    if digest.is_some_and(|digest| digest != grant.digest) {
        let message = format!("the MCP server `{name}` no longer has that digest");
        return Err(Problem::new(
            Code::McpUntrusted,
            message,
            format!("read {PROJECT_FILE} again, then trust it."),
        ));
    }
    let trust = core.log.submit(origin, move |unit| {
        async move {
            let id = project_at(unit, folder).await?;
            unit.change::<Project>(&id, ProjectCommand::TrustMcp(grant))
                .await
                .map(|()| id)
        }
        .boxed()
    });
    trust.await
}

/// It works also once the definition is gone, so that putting it back does not bring the trust back.
#[boxed]
pub async fn untrust_mcp_server(
    core: &Core,
    caller: &Caller,
    project_path: &str,
    name: &str,
) -> Result<Done<ProjectId>> {
    let origin = caller.origin(Scope::Operate, "untrustMcpServer", &(project_path, name))?;
    if let Some(done) = core.log.previous_reply(&origin).await? {
        return Ok(done);
    }
    let folder = project_folder(&core.hosts, core.hosts.here(), project_path).await?;
    let survey = survey_mcp(core, &folder, &Environment::default()).await?;
    if survey.projects_own(name).is_none() && !mcp_trust(&core.log, &folder).await?.knows(name) {
        return Err(no_such(&survey, name));
    }
    let name = name.to_owned();
    let untrust = core.log.submit(origin, move |unit| {
        async move {
            let id = project_at(unit, folder).await?;
            unit.change::<Project>(&id, ProjectCommand::UntrustMcp(name))
                .await
                .map(|()| id)
        }
        .boxed()
    });
    untrust.await
}

impl McpSurvey {
    fn projects_own(&self, name: &str) -> Option<&flightdeck_domain::mcp::McpGrant> {
        let mut entries = self.servers.iter().map(|server| &server.definition.entry);
        entries
            .find(|entry| entry.scope == McpScope::Project && entry.grant.name == name)
            .map(|entry| &entry.grant)
    }
}
