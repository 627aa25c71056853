//! The dashboard's files, as the build script made them from `web/`.
//!
//! This crate is internal. Flightdeck's stable interfaces are its GraphQL API and its command line.

/// Each file's path and content. Where the dashboard could not be built, `index.html` says how to get it.
pub static FILES: &[(&str, &[u8])] = &include!(concat!(env!("OUT_DIR"), "/files.rs"));
