//! Internal to Flightdeck: the GraphQL and MCP server.

// `Mutation` merges its parts by nesting their types.
#![recursion_limit = "256"]

pub mod graphql;
mod http;
pub mod mcp;

pub use http::{Allowance, Options, check_allowed_host, serve};
