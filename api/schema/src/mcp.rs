//! MCP servers. No field gives a value from a definition, since any of them may be a secret.

use async_graphql::{Context, Enum, SimpleObject};
use flightdeck_adapters::host::Environment;
use flightdeck_core::mcp;
use flightdeck_core::mcp::{McpListing, mcp_servers};
use flightdeck_domain::mcp::{McpScope, McpStanding as McpStatus};

use crate::scalar::int;
use crate::text::Problem;
use crate::{Result, reader};

/// How a server is reached.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
enum McpTransport {
    /// A program is started.
    Stdio,
    /// Streamable HTTP.
    Http,
}

/// What a probe found.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
enum McpHealth {
    /// It shook hands, and listed its tools.
    Connected,
    /// It did not. `problem` says why.
    Failed,
    /// It is not active, so it was not started.
    NotProbed,
}

/// A definition of an MCP server.
#[derive(SimpleObject)]
pub struct McpServer {
    /// Its key, with `_` for each character other than an ASCII letter, a digit or `-`.
    name: String,
    /// Whose it is.
    scope: McpScope,
    /// Whether a new conversation gets it.
    status: McpStatus,
    /// How it is reached.
    transport: McpTransport,
    /// The file that holds it.
    file: String,
    /// SHA-256 of what it runs or connects to, before variables are filled in. Trust is bound to it.
    digest: String,
    /// The names of the environment variables that it refers to.
    variables: Vec<String>,
}

impl From<McpListing> for McpServer {
    fn from(
        McpListing {
            definition,
            standing,
        }: McpListing,
    ) -> Self {
        Self {
            scope: definition.entry.scope,
            status: standing,
            transport: if definition.is_http() {
                McpTransport::Http
            } else {
                McpTransport::Stdio
            },
            file: definition.file.to_string_lossy().into_owned(),
            variables: definition.variables().into_iter().collect(),
            name: definition.entry.grant.name,
            digest: definition.entry.grant.digest,
        }
    }
}

/// The definitions that apply to a project.
#[derive(SimpleObject)]
pub struct McpServers {
    /// From the lowest precedence to the highest.
    servers: Vec<McpServer>,
    /// The files and entries that could not be read, and why.
    warnings: Vec<String>,
}

pub async fn servers(
    context: &Context<'_>,
    path: &str,
    environment: Environment,
) -> Result<McpServers> {
    crate::catalogue::learn_secrets(context, &environment);
    let survey = mcp_servers(&reader(context)?.core, path, &environment).await?;
    Ok(McpServers {
        servers: survey.servers.into_iter().map(Into::into).collect(),
        warnings: survey.warnings,
    })
}

/// A server that a conversation was given when it opened.
#[derive(SimpleObject)]
pub struct McpGrant {
    /// Its name.
    name: String,
    /// The digest of its definition then. A run gets it only while that is unchanged.
    digest: String,
}

pub fn grants(grants: &[flightdeck_domain::mcp::McpGrant]) -> Vec<McpGrant> {
    grants
        .iter()
        .map(|grant| McpGrant {
            name: grant.name.clone(),
            digest: grant.digest.clone(),
        })
        .collect()
}

/// A tool, as its server describes it.
#[derive(SimpleObject)]
struct McpTool {
    /// Its name.
    name: String,
    /// What it does.
    description: String,
    /// Whether the server claims that it changes nothing.
    read_only: bool,
}

/// One server's health.
#[derive(SimpleObject)]
pub struct McpProbe {
    /// The server.
    server: McpServer,
    /// What was found.
    health: McpHealth,
    /// Empty unless it connected.
    tools: Vec<McpTool>,
    /// Why it failed.
    problem: Option<Problem>,
    /// How long the probe took. Null when there was none.
    milliseconds: Option<i32>,
}

impl From<mcp::McpProbe> for McpProbe {
    fn from(mcp::McpProbe { server, outcome }: mcp::McpProbe) -> Self {
        let milliseconds = outcome.as_ref().map(|(_, took)| int(took.as_millis()));
        let (health, tools, problem) = match outcome {
            Some((Ok(tools), _)) => (McpHealth::Connected, tools, None),
            Some((Err(problem), _)) => (McpHealth::Failed, Vec::new(), Some(problem.into())),
            None => (McpHealth::NotProbed, Vec::new(), None),
        };
        let tool = |it: mcp::McpTool| McpTool {
            name: it.name,
            description: it.description,
            read_only: it.read_only,
        };
        Self {
            server: server.into(),
            health,
            tools: tools.into_iter().map(tool).collect(),
            problem,
            milliseconds,
        }
    }
}
