//! MCP servers that agents may use.

use serde::{Deserialize, Serialize};

/// One server that a conversation was given. Its definition may hold secrets, so the log has only its digest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct McpGrant {
    pub name: String,
    pub digest: String,
}
