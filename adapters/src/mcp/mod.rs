//! MCP servers: where they are defined, and how to reach them.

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
