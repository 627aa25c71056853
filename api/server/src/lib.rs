//! Internal to Flightdeck: the GraphQL and MCP server.

mod error;
pub mod graphql;
mod http;
pub mod mcp;

pub use http::{Options, check_allowed_host, serve};
