//! Everything outside Flightdeck: the database, git, hosts and their processes, and agents.
//!
//! This crate is internal. Flightdeck's stable interfaces are its GraphQL API and its command line.

pub mod agent;
pub mod checkpoint;
pub mod credential;
pub mod data_folder;
pub mod environment_store;
pub mod forge;
pub mod git;
pub mod guard;
pub mod hidden;
pub mod host;
pub mod http;
pub mod mcp;
pub mod model;
pub mod notes;
pub mod place;
pub mod prices;
pub mod remote;
pub mod reports;
pub mod runner;
pub mod scrub;
pub mod secrets;
pub mod shell;
pub mod ssh;
pub mod stage;
pub mod store;
pub mod terminal;
pub mod texts;
pub mod tools;
pub mod webhook;
