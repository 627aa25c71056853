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

#[derive(Clone, PartialEq, Eq)]
pub enum McpTransport {
    Stdio { command: String, args: Vec<String>, variables: Environment },
    Http { url: String, headers: Vec<(String, String)> },
}
