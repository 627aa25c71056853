//! The tools of a conversation's MCP servers, under the names by which the model knows them.

use std::collections::BTreeMap;

use flightdeck_adapters::agent::{Observation, Start};
use flightdeck_adapters::mcp::{Client, McpError, McpServer, McpTool, OwnServer};
use flightdeck_adapters::model::ToolSpec;
use flightdeck_adapters::tools::{Told, ToolError, Workbench};
use futures::future::join_all;
use serde_json::{Map, Value};

/// The most that every protocol takes.
const LONGEST_NAME: usize = 64;

/// The built-in loop's MCP servers, and their tools.
#[derive(Default)]
pub(super) struct Servers {
    clients: Vec<Client>,
    /// Each with the index of its client. The order is fixed, so that the endpoint's cache stays good.
    tools: BTreeMap<String, (usize, McpTool)>,
    /// The index of the client of Flightdeck's own server.
    own: Option<usize>,
}

impl Servers {
    /// A server that cannot be reached is left out, with a notice.
    pub async fn connect(start: &Start, bench: &Workbench) -> (Self, Vec<Observation>) {
        let mut servers = Self::default();
        let mut notices = Vec::new();
        let wanted = start.servers();
        for (server, reached) in wanted
            .iter()
            .zip(join_all(wanted.iter().map(|server| reach(server, bench))).await)
        {
            match reached {
                Ok((client, tools)) => {
                    for tool in tools {
                        servers.tools.insert(
                            servers.name_for(&server.name, &tool.name),
                            (servers.clients.len(), tool),
                        );
                    }
                    servers.own = (server.name == OwnServer::NAME).then_some(servers.clients.len());
                    servers.clients.push(client);
                }
                Err(error) => {
                    notices.push(Observation::Notice(format!(
                        "The MCP server `{}` is left out: {error}",
                        server.name
                    )));
                }
            }
        }
        (servers, notices)
    }

    fn name_for(&self, server: &str, tool: &str) -> String {
        let plain = |c: char| {
            if c.is_ascii_alphanumeric() || c == '-' {
                c
            } else {
                '_'
            }
        };
        let name: String = format!("mcp__{server}__{tool}")
            .chars()
            .map(plain)
            .take(LONGEST_NAME)
            .collect();
        if self.has(&name) {
            format!("{name:.*}_{}", LONGEST_NAME - 8, self.tools.len())
        } else {
            name
        }
    }

    pub fn is_flightdecks(&self, name: &str) -> bool {
        self.tools
            .get(name)
            .is_some_and(|(client, _)| Some(*client) == self.own)
    }

    pub fn has(&self, name: &str) -> bool {
        self.tools.contains_key(name)
    }

    pub fn specs(&self) -> impl Iterator<Item = ToolSpec> {
        self.tools.iter().map(|(name, (_, tool))| ToolSpec {
            name: name.clone(),
            description: tool.description.clone(),
            schema: ToolSpec::flat(tool.input_schema.clone()),
        })
    }

    pub async fn call(&self, name: &str, input: Map<String, Value>) -> Told {
        let (client, tool) = self
            .tools
            .get(name)
            .ok_or_else(|| ToolError(format!("No server has `{name}`.")))?;
        match self.clients[*client].call(&tool.name, input.into()).await {
            Ok(reply) if reply.failed => Err(ToolError(reply.text)),
            Ok(reply) => Ok(reply.text),
            Err(error) => Err(ToolError(format!("The MCP server failed: {error}"))),
        }
    }
}

async fn reach(server: &McpServer, bench: &Workbench) -> Result<(Client, Vec<McpTool>), McpError> {
    let client = Client::connect(server, &bench.place).await?;
    let tools = client.tools().await?;
    Ok((client, tools))
}
