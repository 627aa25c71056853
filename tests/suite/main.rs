//! Flightdeck against real things. It is one crate because each test crate costs a link.

#![allow(
    clippy::unwrap_used,
    reason = "a panic is how a test, or its fixture, fails"
)]

mod access;
mod accounts;
mod actions;
mod attempts;
mod attention;
mod audit;
mod builtin;
mod claude;
mod cli;
mod component;
mod conformance;
mod conversations;
mod costs;
mod crashes;
mod dashboard;
mod evolution;
mod faults;
mod fixture;
mod forge;
mod garbage;
mod git_cases;
mod hosts;
mod install;
mod issues;
mod keeping;
mod limits;
mod log;
mod mcp;
mod memory;
mod profiles;
mod projects;
mod proof;
mod ranking;
mod reference;
mod retries;
mod rules;
mod runner;
mod sandbox;
mod schema;
mod sealed;
mod spoken;
mod storm;
mod team;
mod transport;
mod use_cases;
mod webhooks;
