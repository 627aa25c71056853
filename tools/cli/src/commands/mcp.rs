//! `mcp list`, `mcp probe`, `mcp trust` and `mcp untrust`.

use cynic::QueryFragment;
use serde::Serialize;

use crate::arguments::{Globals, api_path};
use crate::client::{Client, VariableInput, mutations, query};
use crate::failure::{Failure, Outcome, Refusal};
use crate::reply::enums::{McpHealth, McpScope, McpStatus, McpTransport};
use crate::schema;
use crate::terminal::{self, Table, TerminalSafe, paint};
use crate::view::lowercase;

#[derive(clap::Subcommand)]
pub enum Mcp {
    /// Show your servers and the repository's, and which of them agents get. None is started
    List,
    /// Connect to each active server, and list its tools. Exits 1 if one fails
    Probe {
        /// Only this server, with each tool's description
        name: Option<String>,
    },
    /// Let a server in the repository's .mcp.json run, as it is defined now. Read the definition first
    Trust {
        /// The server's name
        name: String,
        /// Refuse unless the definition has this digest, which `mcp list --json` shows
        #[arg(long)]
        digest: Option<String>,
    },
    /// Withdraw trust from one of the repository's servers
    Untrust {
        /// The server's name
        name: String,
    },
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "McpServer")]
struct Server {
    name: TerminalSafe,
    scope: McpScope,
    status: McpStatus,
    transport: McpTransport,
    file: TerminalSafe,
    digest: String,
    variables: Vec<TerminalSafe>,
}

#[derive(QueryFragment)]
struct McpServers {
    servers: Vec<Server>,
    warnings: Vec<TerminalSafe>,
}

#[derive(QueryFragment)]
struct McpProbePayload {
    probes: Vec<Probe>,
    warnings: Vec<TerminalSafe>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "McpProbe")]
struct Probe {
    server: Server,
    health: McpHealth,
    tools: Vec<Tool>,
    problem: Option<Refusal>,
    milliseconds: Option<u32>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "McpTool")]
#[serde(rename_all = "camelCase")]
struct Tool {
    name: TerminalSafe,
    description: TerminalSafe,
    read_only: bool,
}

query! {
    ServersQuery { path: String, environment: Option<Vec<VariableInput>> } =>
    mcp_servers(projectPath: $path, environment: $environment): McpServers
}
mutations! {
    #[derive(cynic::InputObject)]
    trust_mcp_server(TrustMcpServerInput { project_path: String, name: String, digest: Option<String> }),
    untrust_mcp_server(UntrustMcpServerInput { project_path: String, name: String })
        -> "McpTrustPayload" { position: String };
    probe_mcp_servers(ProbeMcpServersInput {
        project_path: String, name: Option<String>, environment: Option<Vec<VariableInput>>,
    }) -> McpProbePayload;
}

impl Mcp {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let path = api_path(&globals.repo())?;
        let name = match self {
            Self::List => return list(globals, &servers(&client, &path).await?),
            Self::Probe { name } => return probe(globals, &client, &path, name).await,
            Self::Trust { name, digest } => {
                client
                    .mutate(TrustMcpServerInput {
                        project_path: path.clone(),
                        name: name.clone(),
                        digest,
                    })
                    .await?;
                name
            }
            Self::Untrust { name } => {
                client
                    .mutate(UntrustMcpServerInput {
                        project_path: path.clone(),
                        name: name.clone(),
                    })
                    .await?;
                name
            }
        };
        let mut named = servers(&client, &path).await?;
        named.retain(|server| server.name.raw() == name);
        globals.report(&named, || table(&named))
    }
}

async fn servers(client: &Client, path: &str) -> Outcome<Vec<Server>> {
    let listing = client
        .query(ServersQuery {
            path: path.into(),
            environment: client.environment(),
        })
        .await?;
    listing.warnings.iter().for_each(terminal::warn);
    Ok(listing.servers)
}

fn list(globals: &Globals, servers: &[Server]) -> Outcome {
    globals.report(&servers, || table(servers))?;
    if servers.is_empty() {
        terminal::note(
            "No MCP servers. Define them under `mcpServers`, in ~/.claude.json or in .mcp.json.",
        );
    } else if servers
        .iter()
        .any(|server| matches!(server.status, McpStatus::Untrusted | McpStatus::Changed))
    {
        terminal::note(
            "A repository's server runs once you have read it and run `flightdeck mcp trust NAME`.",
        );
    }
    Ok(())
}

fn painted_status(status: &McpStatus) -> String {
    let paint = match status {
        McpStatus::Active => paint::good,
        McpStatus::Untrusted | McpStatus::Changed => paint::waiting,
        _ => paint::faint,
    };
    paint(lowercase(status))
}

fn listed<'a>(names: impl IntoIterator<Item = &'a TerminalSafe>) -> String {
    let names: Vec<_> = names.into_iter().map(TerminalSafe::on_one_line).collect();
    if names.is_empty() {
        paint::faint("-")
    } else {
        names.join(",")
    }
}

fn table(servers: &[Server]) -> String {
    if servers.is_empty() {
        return String::new();
    }
    let mut table = Table::new([
        "SERVER",
        "SCOPE",
        "STATUS",
        "TRANSPORT",
        "VARIABLES",
        "FILE",
    ]);
    for server in servers {
        table.row([
            paint::strong(&server.name),
            lowercase(&server.scope),
            painted_status(&server.status),
            lowercase(&server.transport),
            listed(&server.variables),
            server.file.on_one_line(),
        ]);
    }
    table.whole()
}

async fn probe(globals: &Globals, client: &Client, path: &str, name: Option<String>) -> Outcome {
    let input = ProbeMcpServersInput {
        project_path: path.into(),
        name: name.clone(),
        environment: client.environment(),
    };
    let McpProbePayload { probes, warnings } = client.mutate(input).await?;
    warnings.iter().for_each(terminal::warn);
    if probes.is_empty() {
        return list(globals, &[]);
    }
    globals.report(&probes, || {
        health(&probes) + &name.map(|_| tools(&probes)).unwrap_or_default()
    })?;
    let mut outcome = Ok(());
    for Probe {
        server, problem, ..
    } in &probes
    {
        if let Some(problem) = problem {
            terminal::note(format!(
                "{} {}: {}",
                paint::bad("error:"),
                server.name,
                terminal::with_hint(problem)
            ));
            outcome = Err(Failure::Reported);
        }
    }
    outcome
}

fn health(probes: &[Probe]) -> String {
    let mut table = Table::new(["SERVER", "SCOPE", "HEALTH", "TIME", "TOOLS"]);
    for Probe {
        server,
        health,
        tools,
        milliseconds,
        ..
    } in probes
    {
        table.row([
            paint::strong(&server.name),
            lowercase(&server.scope),
            match health {
                McpHealth::NotProbed => painted_status(&server.status),
                McpHealth::Connected => paint::good(lowercase(health)),
                McpHealth::Failed => paint::bad(lowercase(health)),
                McpHealth::Unlisted(_) => paint::faint(lowercase(health)),
            },
            milliseconds.map_or_else(|| paint::faint("-"), |took| format!("{took}ms")),
            listed(tools.iter().map(|tool| &tool.name)),
        ]);
    }
    table.fitted()
}

fn tools(probes: &[Probe]) -> String {
    let mut tools = probes.iter().flat_map(|probe| &probe.tools).peekable();
    if tools.peek().is_none() {
        return String::new();
    }
    let mut table = Table::new(["TOOL", "READ-ONLY", "DESCRIPTION"]);
    for tool in tools {
        let read_only = if tool.read_only { "yes" } else { "no" };
        table.row([
            tool.name.on_one_line(),
            read_only.into(),
            tool.description.headline(200),
        ]);
    }
    format!("\n\n{}", table.fitted())
}
