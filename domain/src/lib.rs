//! Flightdeck's aggregates, events and rules. Nothing here does I/O, reads a clock or draws a random number:
//! time, ids and outside facts arrive inside commands.
//!
//! This crate is internal. Flightdeck's stable interfaces are its GraphQL API and its command line.

pub mod agent;
pub mod conversation;
mod failure;
mod git;
mod id;
mod problem;
mod text;
mod usage;

pub use failure::{Failure, FailureCategory};
pub use git::{CommitId, DiffStat, Snapshot, TreeId};
pub use id::*;
pub use problem::{Code, Explain, Problem, closest};
pub use text::{Text, TextFile, headline};
pub use usage::{MicroUsd, Usage};
