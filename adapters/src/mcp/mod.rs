//! MCP servers: where they are defined, and how to reach them.

mod client;
mod definition;
mod error;
mod files;
#[cfg(test)]
mod tests;

pub use self::client::{Client, McpReply, McpTool};
pub use self::definition::Definition;
use self::definition::plain_name;
pub use self::error::McpError;
pub use self::files::{Definitions, PROJECT_FILE};
use crate::host::Environment;

/// A server, with its secrets filled in. They must stay out of arguments, logs and the repository.
#[derive(Clone, PartialEq, Eq)]
pub struct McpServer {
    pub name: String,
    pub transport: McpTransport,
}

/// How an MCP server is started or reached.
#[derive(Clone, PartialEq, Eq)]
pub enum McpTransport {
    Stdio {
        command: String,
        args: Vec<String>,
        variables: Environment,
    },
    Http {
        url: String,
        headers: Vec<(String, String)>,
    },
}

/// Flightdeck's own server, as one run reaches it. Its token bounds its tools, so no call to one asks for permission.
#[derive(Clone)]
pub struct OwnServer {
    pub url: String,
    pub token: String,
    pub program: String,
}

impl OwnServer {
    pub const NAME: &'static str = "flightdeck";

    pub fn over_http(&self) -> McpServer {
        let url = format!("{}/mcp", self.url);
        let headers = vec![("Authorization".into(), format!("Bearer {}", self.token))];
        McpServer {
            name: Self::NAME.into(),
            transport: McpTransport::Http { url, headers },
        }
    }

    /// For an agent that takes no server over HTTP.
    pub fn over_stdio(&self) -> McpServer {
        let variables = Environment::default()
            .with("FLIGHTDECK_URL", &self.url)
            .with("FLIGHTDECK_TOKEN", &self.token);
        let transport = McpTransport::Stdio {
            command: self.program.clone(),
            args: vec!["mcp".into()],
            variables,
        };
        McpServer {
            name: Self::NAME.into(),
            transport,
        }
    }
}
