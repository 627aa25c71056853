//! Flightdeck's aggregates, events and rules. Nothing here does I/O, reads a clock or draws a random number:
//! time, ids and outside facts arrive inside commands.
//!
//! This crate is internal. Flightdeck's stable interfaces are its GraphQL API and its command line.

pub mod agent;
pub mod attempt;
pub mod attention;
mod backoff;
pub mod block;
pub mod check;
pub mod compare;
pub mod conversation;
pub mod cost;
mod credential;
mod event;
pub mod examination;
mod failure;
pub mod flight;
pub mod forge;
mod git;
pub mod host;
mod id;
pub mod issue;
pub mod log;
#[cfg(test)]
mod mangled;
pub mod mcp;
pub mod memory;
pub mod message;
pub mod mirror;
pub mod plan;
mod problem;
pub mod profile;
pub mod project;
pub mod pull;
pub mod review;
pub mod rule;
pub mod saved;
pub mod search;
pub mod secret;
pub mod settings_file;
mod stream;
pub mod supervision;
pub mod sync;
pub mod team;
mod text;
pub mod token;
pub mod trial;
mod usage;
pub mod webhook;
pub mod workspace;
pub mod worktree;

/// Makes an `async fn` return a boxed future. One that another crate awaits has it, since its body would otherwise be
/// compiled again, and proven `Send` again, in each crate that does.
pub use async_recursion::async_recursion as boxed;
pub use backoff::Backoff;
pub use credential::Credential;
pub use event::{Event, EventType};
pub use failure::{Failure, FailureCategory};
pub use git::{CommitId, DiffStat, Ignored, Snapshot, TreeId};
pub use id::*;
pub use problem::{Code, Explain, Problem, closest, is_misspelling};
pub use secret::{is_worth_hiding, names_a_secret};
pub use stream::{Entity, Stream, StreamCommand, StreamError};
pub use text::{Text, TextFile, check_name, headline};
pub use usage::{MicroUsd, Usage};
