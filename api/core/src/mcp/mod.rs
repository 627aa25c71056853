//! The MCP servers that a project's agents can be given: listing them, trusting them, and probing them.

mod grant;
mod probe;
mod trust;

use std::path::Path;

use flightdeck_adapters::host::Environment;
use flightdeck_adapters::mcp::{Definition, Definitions};
use flightdeck_domain::mcp::{McpStanding, McpTrust};
use flightdeck_domain::project::{Folder, Project};
use flightdeck_domain::{Code, Problem, ProjectId, boxed, closest, headline};
use flightdeck_kernel::Result;
use flightdeck_kernel::id::alias;
use flightdeck_kernel::log::Log;
use flightdeck_projections::lookup::folder_alias;

pub(crate) use self::grant::{grant_mcp, granted_mcp};
pub use self::probe::{McpProbe, McpTool, probe_mcp_servers};
pub use self::trust::{trust_mcp_server, untrust_mcp_server};
use crate::Core;
use crate::project::{project_folder, repo_at};

/// Every definition that applies to one project, as its files are now.
pub struct McpSurvey {
    /// From the lowest precedence to the highest.
    pub servers: Vec<McpListing>,
    pub warnings: Vec<String>,
}

/// An MCP server's definition, and whether agents get it.
pub struct McpListing {
    pub definition: Definition,
    pub standing: McpStanding,
}

impl McpSurvey {
    fn active(&self) -> impl Iterator<Item = &Definition> {
        self.servers
            .iter()
            .filter(|server| server.standing == McpStanding::Active)
            .map(|server| &server.definition)
    }

    /// A file that could not be read is the likeliest reason, so it is told too.
    fn lacks(&self, what: &str, name: &str) -> Problem {
        let names = self.servers.iter().map(|server| server.definition.name());
        let hint = match (
            self.warnings.first(),
            closest(name, names).filter(|close| *close != name),
        ) {
            (Some(warning), _) => format!("{warning}."),
            (None, Some(close)) => format!("did you mean `{close}`?"),
            (None, None) => "`flightdeck mcp list` shows them.".to_owned(),
        };
        Problem::new(
            Code::NotFound,
            format!("there is no {what} named `{}`", headline(name, 80)),
            hint,
        )
    }
}

/// The servers as a launch from `project_path` with `environment` would find them. None is started.
#[boxed]
pub async fn mcp_servers(
    core: &Core,
    project_path: &str,
    environment: &Environment,
) -> Result<McpSurvey> {
    survey_mcp(
        core,
        &project_folder(&core.hosts, core.hosts.here(), project_path).await?,
        environment,
    )
    .await
}

/// `caller` is laid over the host's environment, for its HOME.
async fn survey_mcp(core: &Core, project: &Folder, caller: &Environment) -> Result<McpSurvey> {
    let host = core.hosts.get(&project.host);
    let home = caller
        .get("HOME")
        .or(host.environment().get("HOME"))
        .map(Path::new);
    let root = Path::new(&project.path);
    let checkout = repo_at(&core.hosts, &project.host, root, caller)
        .main_checkout()
        .await
        .unwrap_or_else(|_| root.into());
    let Definitions { found, warnings } = Definitions::read(&*host, home, &checkout).await;
    let entries: Vec<_> = found.iter().map(|definition| &definition.entry).collect();
    let trust = if found.is_empty() {
        McpTrust::default()
    } else {
        mcp_trust(&core.log, project).await?
    };
    let standings = trust.standings(&entries);
    let servers = found
        .into_iter()
        .zip(standings)
        .map(|(definition, standing)| McpListing {
            definition,
            standing,
        });
    Ok(McpSurvey {
        servers: servers.collect(),
        warnings,
    })
}

async fn mcp_trust(log: &Log, folder: &Folder) -> Result<McpTrust> {
    let Some(id) = alias::<ProjectId>(log, &folder_alias(folder)).await? else {
        return Ok(McpTrust::default());
    };
    let project = log.row::<Project>(&id).await?;
    Ok(if project.is_at(folder) {
        project.mcp.clone()
    } else {
        McpTrust::default()
    })
}

impl McpListing {
    /// Why it may not run, if it may not.
    fn obstacle(&self) -> Option<Problem> {
        let name = self.definition.name();
        let file = self.definition.file.display();
        let review = format!("read it in {file}, then run `flightdeck mcp trust {name}`.");
        let (code, state, hint) = match self.standing {
            McpStanding::Active | McpStanding::Shadowed => return None,
            McpStanding::Disabled => (
                Code::IllegalTransition,
                "is disabled",
                format!("enable it in {file}."),
            ),
            McpStanding::Untrusted => (
                Code::McpUntrusted,
                "belongs to the repository, and is not trusted",
                review,
            ),
            McpStanding::Changed => (
                Code::McpUntrusted,
                "has changed since it was trusted",
                review,
            ),
        };
        Some(Problem::new(
            code,
            format!("the MCP server `{name}` {state}"),
            hint,
        ))
    }
}
