//! Flightdeck against real things. It is one crate because each test crate costs a link.

#![allow(clippy::unwrap_used, reason = "a panic is how a test, or its fixture, fails")]

mod claude_driver;
mod cli;
mod component;
mod fixture;
mod reference;
mod runner;
mod transport;
