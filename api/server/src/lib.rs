//! Internal to Flightdeck: the GraphQL server.

mod error;
pub mod graphql;
mod http;

pub use http::{Options, check_allowed_host, serve};
