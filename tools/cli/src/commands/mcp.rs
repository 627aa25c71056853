//! `mcp list`, `mcp probe`, `mcp trust` and `mcp untrust`.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::arguments::{Globals, api_path};
use crate::client::Client;
use crate::failure::{Failure, Outcome, Refusal};
use crate::terminal::{self, Table, TerminalSafe, paint};

const FIELDS: &str = "name scope status transport file digest variables";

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

#[derive(Serialize, Deserialize)]
struct Server {
    name: TerminalSafe,
    scope: String,
    status: String,
    transport: String,
    file: TerminalSafe,
    digest: String,
    variables: Vec<TerminalSafe>,
}

#[derive(Deserialize)]
struct Listing<T> {
    all: Vec<T>,
    warnings: Vec<TerminalSafe>,
}

#[derive(Serialize, Deserialize)]
struct Probe {
    server: Server,
    health: String,
    tools: Vec<Tool>,
    problem: Option<Refusal>,
    milliseconds: Option<u32>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tool {
    name: TerminalSafe,
    description: TerminalSafe,
    read_only: bool,
}

impl<T> Listing<T> {
    fn after_warning(self) -> Vec<T> {
        self.warnings.iter().for_each(terminal::warn);
        self.all
    }
}

impl Mcp {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let (client, path) = (globals.connect().await?, api_path(&globals.repo())?);
        let (mutation, input) = match self {
            Self::List => return list(globals, &servers(&client, &path).await?),
            Self::Probe { name } => return probe(globals, &client, &path, name).await,
            Self::Trust { name, digest } => {
                ("trustMcpServer", json!({ "projectPath": path, "name": name, "digest": digest }))
            }
            Self::Untrust { name } => ("untrustMcpServer", json!({ "projectPath": path, "name": name })),
        };
        client.mutate::<Value>(mutation, input.clone(), "position").await?;
        let mut named = servers(&client, &path).await?;
        named.retain(|server| server.name.raw() == input["name"]);
        globals.report(&named, || table(&named))
    }
}

async fn servers(client: &Client, path: &str) -> Outcome<Vec<Server>> {
    let query = format!(
        "query($path: String!, $environment: [VariableInput!]) {{
            mcpServers(projectPath: $path, environment: $environment) {{ all: servers {{ {FIELDS} }} warnings }}
        }}"
    );
    let listing: Listing<_> =
        client.query(&query, json!({ "path": path, "environment": client.environment() })).await?;
    Ok(listing.after_warning())
}

fn list(globals: &Globals, servers: &[Server]) -> Outcome {
    globals.report(&servers, || table(servers))?;
    if servers.is_empty() {
        terminal::note("No MCP servers. Define them under `mcpServers`, in ~/.claude.json or in .mcp.json.");
    } else if servers.iter().any(|server| matches!(&*server.status, "UNTRUSTED" | "CHANGED")) {
        terminal::note("A repository's server runs once you have read it and run `flightdeck mcp trust NAME`.");
    }
    Ok(())
}

fn painted(state: &str) -> String {
    let paint = match state {
        "ACTIVE" | "CONNECTED" => paint::good,
        "UNTRUSTED" | "CHANGED" => paint::waiting,
        "FAILED" => paint::bad,
        _ => paint::faint,
    };
    paint(state.to_lowercase())
}

fn listed<'a>(names: impl IntoIterator<Item = &'a TerminalSafe>) -> String {
    let names: Vec<_> = names.into_iter().map(TerminalSafe::on_one_line).collect();
    if names.is_empty() { paint::faint("-") } else { names.join(",") }
}

fn table(servers: &[Server]) -> String {
    if servers.is_empty() {
        return String::new();
    }
    let mut table = Table::new(["SERVER", "SCOPE", "STATUS", "TRANSPORT", "VARIABLES", "FILE"]);
    for server in servers {
        table.row([
            paint::strong(&server.name),
            server.scope.to_lowercase(),
            painted(&server.status),
            server.transport.to_lowercase(),
            listed(&server.variables),
            server.file.on_one_line(),
        ]);
    }
    table.whole()
}

async fn probe(globals: &Globals, client: &Client, path: &str, name: Option<String>) -> Outcome {
    let input = json!({ "projectPath": path, "name": name, "environment": client.environment() });
    let selection = format!(
        "warnings all: probes {{
            server {{ {FIELDS} }} health tools {{ name description readOnly }} problem {{ code message hint }} milliseconds
        }}"
    );
    let probes = client.mutate::<Listing<Probe>>("probeMcpServers", input, &selection).await?.after_warning();
    if probes.is_empty() {
        return list(globals, &[]);
    }
    globals.report(&probes, || health(&probes) + &name.map(|_| tools(&probes)).unwrap_or_default())?;
    let mut outcome = Ok(());
    for Probe { server, problem, .. } in &probes {
        if let Some(problem) = problem {
            terminal::note(format!("{} {}: {}", paint::bad("error:"), server.name, terminal::with_hint(problem)));
            outcome = Err(Failure::Reported);
        }
    }
    outcome
}

fn health(probes: &[Probe]) -> String {
    let mut table = Table::new(["SERVER", "SCOPE", "HEALTH", "TIME", "TOOLS"]);
    for Probe { server, health, tools, milliseconds, .. } in probes {
        table.row([
            paint::strong(&server.name),
            server.scope.to_lowercase(),
            painted(if health == "NOT_PROBED" { &server.status } else { health }),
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
        table.row([tool.name.on_one_line(), read_only.into(), tool.description.headline(200)]);
    }
    format!("\n\n{}", table.fitted())
}
