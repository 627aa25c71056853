//! Flightdeck's use cases and reconcilers.
//!
//! A use case checks its input, then records an intent through the one [`log`] writer. A reconciler finds the intents
//! that have no outcome yet, acts, and records the outcome. So recovery after a crash is the normal path.
//!
//! This crate is internal. Flightdeck's stable interfaces are its GraphQL API and its command line.

pub mod agent;
mod app;
pub mod attempt;
pub mod attention;
mod caller;
pub mod clock;
pub mod compare;
pub mod conversation;
mod cost;
mod examination;
pub mod flight;
pub mod forge;
pub mod garbage;
pub mod host;
mod id;
pub mod issue;
pub mod log;
pub mod mcp;
pub mod memory;
pub mod message;
mod metrics;
pub mod mirror;
mod node;
pub mod plan;
pub mod profile;
pub mod project;
pub mod provenance;
pub mod pull;
mod reconcile;
pub mod review;
pub mod rule;
mod settings;
mod slots;
pub mod step;
pub mod supervision;
pub mod sync;
pub mod team;
pub mod token;
pub mod webhook;
pub mod workspace;
mod worktree;

pub use app::{App, Mode};
pub use caller::{Actor, Caller};
pub use flightdeck_adapters::host::Environment;
pub use flightdeck_adapters::texts::TextPart;
pub use settings::{Limits, Settings};
pub use worktree::LandingInput;

pub type Result<T> = std::result::Result<T, flightdeck_domain::Problem>;

/// In this header the command line names the run that it is part of, if it is part of one.
pub const RUN_HEADER: &str = "flightdeck-run";
