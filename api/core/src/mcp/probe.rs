//! Finds out whether servers work: a handshake, then their lists of tools. Nothing is recorded.

use std::path::Path;
use std::time::{Duration, Instant};

use flightdeck_adapters::host::Environment;
pub use flightdeck_adapters::mcp::McpTool;
use flightdeck_adapters::mcp::{Client, Definition, McpError};
use flightdeck_adapters::place::Place;
use flightdeck_domain::boxed;
use flightdeck_domain::mcp::McpStanding;
use flightdeck_domain::token::Scope;
use flightdeck_kernel::{Caller, Result};
use futures::StreamExt;

use super::{McpListing, McpSurvey, survey_mcp};
use crate::Core;
use crate::project::project_folder;

const AT_ONCE: usize = 8;

/// An MCP server, with its tools or its failure if it was tried.
pub struct McpProbe {
    pub server: McpListing,
    /// `None` when it was not started.
    pub outcome: Option<(Result<Vec<McpTool>>, Duration)>,
}

/// Probes the active server called `name`, or all of them. Also gives the warnings about the files.
#[boxed]
pub async fn probe_mcp_servers(
    core: &Core,
    caller: &Caller,
    project_path: &str,
    name: Option<&str>,
    environment: &Environment,
) -> Result<(Vec<McpProbe>, Vec<String>)> {
    caller.actor.grant.require(Scope::Operate)?;
    let folder = project_folder(&core.hosts, core.hosts.here(), project_path).await?;
    let mut survey = survey_mcp(core, &folder, environment).await?;
    if let Some(name) = name {
        survey.narrow_to(name)?;
    }
    let environment = core.hosts.get(&folder.host).environment_for(environment);
    // As in a run, it gets a forge's token only if its definition names it.
    let inherited = core.features()?.without_forge_secrets(&environment).await?;
    let probes: Vec<_> = survey
        .servers
        .into_iter()
        .map(|server| probe(server, Path::new(&folder.path), [&environment, &inherited]))
        .collect();
    Ok((
        futures::stream::iter(probes)
            .buffered(AT_ONCE)
            .collect()
            .await,
        survey.warnings,
    ))
}

impl McpSurvey {
    fn narrow_to(&mut self, name: &str) -> Result<()> {
        if !self.active().any(|definition| definition.name() == name) {
            let named = self
                .servers
                .iter()
                .rfind(|server| server.definition.name() == name);
            return Err(named
                .and_then(McpListing::obstacle)
                .unwrap_or_else(|| self.lacks("MCP server", name)));
        }
        self.servers
            .retain(|server| server.definition.name() == name);
        Ok(())
    }
}

async fn probe(server: McpListing, root: &Path, environments: [&Environment; 2]) -> McpProbe {
    if server.standing != McpStanding::Active {
        return McpProbe {
            server,
            outcome: None,
        };
    }
    let began = Instant::now();
    let tools = tools_of(&server.definition, root, environments)
        .await
        .map_err(Into::into);
    McpProbe {
        server,
        outcome: Some((tools, began.elapsed())),
    }
}

async fn tools_of(
    definition: &Definition,
    root: &Path,
    [environment, inherited]: [&Environment; 2],
) -> std::result::Result<Vec<McpTool>, McpError> {
    let place = Place {
        path: root.into(),
        environment: inherited.clone(),
        guard: None,
    };
    Client::connect(&definition.expand(environment)?, &place)
        .await?
        .tools()
        .await
}
