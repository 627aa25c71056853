//! The MCP servers that a project's agents can be given: listing them, trusting them, and probing them.

mod grant;
mod probe;
mod trust;

use std::path::Path;

use flightdeck_adapters::host::Environment;
use flightdeck_adapters::mcp::{Definition, Definitions};
use flightdeck_domain::mcp::{McpStanding, McpTrust};
use flightdeck_domain::project::{Folder, Project};
use flightdeck_domain::{Code, Problem, ProjectId, closest, headline};
use flightdeck_projections::lookup::folder_alias;

pub use self::probe::{McpProbe, McpTool};
use crate::{App, Result};

/// Every definition that applies to one project, as its files are now.
pub struct McpSurvey {
    /// From the lowest precedence to the highest.
    pub servers: Vec<McpListing>,
    pub warnings: Vec<String>,
}

pub struct McpListing {
    pub definition: Definition,
    pub standing: McpStanding,
}

impl McpSurvey {
    fn active(&self) -> impl Iterator<Item = &Definition> {
        self.servers.iter().filter(|server| server.standing == McpStanding::Active).map(|server| &server.definition)
    }

    /// A file that could not be read is the likeliest reason, so it is told too.
    fn lacks(&self, what: &str, name: &str) -> Problem {
        let names = self.servers.iter().map(|server| server.definition.name());
        let hint = match (self.warnings.first(), closest(name, names).filter(|close| *close != name)) {
            (Some(warning), _) => format!("{warning}."),
            (None, Some(close)) => format!("did you mean `{close}`?"),
            (None, None) => "`flightdeck mcp list` shows them.".to_owned(),
        };
        Problem::new(Code::NotFound, format!("there is no {what} named `{}`", headline(name, 80)), hint)
    }
}

impl App {
    /// The servers as a launch from `project_path` with `environment` would find them. None is started.
    pub async fn mcp_servers(&self, project_path: &str, environment: &Environment) -> Result<McpSurvey> {
        self.survey_mcp(&self.project_folder(self.this_host(), project_path).await?, environment).await
    }

    /// `caller` is laid over the host's environment, for its HOME.
    async fn survey_mcp(&self, project: &Folder, caller: &Environment) -> Result<McpSurvey> {
        let host = self.hosts.get(&project.host);
        let home = caller.get("HOME").or(host.environment().get("HOME")).map(Path::new);
        let root = Path::new(&project.path);
        let checkout = self.repo_at(&project.host, root, caller).main_checkout().await.unwrap_or_else(|_| root.into());
        let Definitions { found, warnings } = Definitions::read(&*host, home, &checkout).await;
        let entries: Vec<_> = found.iter().map(|definition| &definition.entry).collect();
        let trust = if found.is_empty() { McpTrust::default() } else { self.mcp_trust(project).await? };
        let standings = trust.standings(&entries);
        let servers =
            found.into_iter().zip(standings).map(|(definition, standing)| McpListing { definition, standing });
        Ok(McpSurvey { servers: servers.collect(), warnings })
    }

    async fn mcp_trust(&self, folder: &Folder) -> Result<McpTrust> {
        let Some(id) = self.alias::<ProjectId>(&folder_alias(folder)).await? else { return Ok(McpTrust::default()) };
        let project = self.log.row::<Project>(&id).await?;
        Ok(if project.is_at(folder) { project.mcp.clone() } else { McpTrust::default() })
    }
}

impl McpListing {
    /// Why it may not run, if it may not.
    fn obstacle(&self) -> Option<Problem> {
        let (name, file) = (self.definition.name(), self.definition.file.display());
        let review = format!("read it in {file}, then run `flightdeck mcp trust {name}`.");
        let (code, state, hint) = match self.standing {
            McpStanding::Active | McpStanding::Shadowed => return None,
            McpStanding::Disabled => (Code::IllegalTransition, "is disabled", format!("enable it in {file}.")),
            McpStanding::Untrusted => (Code::McpUntrusted, "belongs to the repository, and is not trusted", review),
            McpStanding::Changed => (Code::McpUntrusted, "has changed since it was trusted", review),
        };
        Some(Problem::new(code, format!("the MCP server `{name}` {state}"), hint))
    }
}
