//! Flightdeck against real things. It is one crate because each test crate costs a link.

#![allow(clippy::unwrap_used, reason = "a panic is how a test, or its fixture, fails")]

mod claude_driver;
mod component;
mod runner;
