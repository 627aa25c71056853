//! Read models. Each view is a pure fold over events, and SQL only stores its result.
//!
//! The same fold serves the writer's live views, a rebuild, and a Flight as of any position, so they cannot differ.
//! The transcript and the timeline have no tables: each of their entries is a function of one event.
//!
//! This crate is internal. Flightdeck's stable interfaces are its GraphQL API and its command line.

pub mod attempt;
pub mod attention;
pub mod catalogue;
pub mod conversation;
pub mod cost;
mod error;
pub mod flight;
mod fold;
pub mod forge;
pub mod issue;
pub mod lookup;
pub mod memory;
pub mod message;
pub mod profile;
pub mod rule;
mod schema;
pub mod search;
mod select;
mod table;
pub mod team;
pub mod timeline;
pub mod transcript;
pub mod trial;
mod view;
mod views;
pub mod workspace;
pub mod worktree;

pub use error::ViewError;
pub use schema::{Projection, dump, fingerprints, stale};
pub use select::by_ids;
pub use view::{EventStamp, Row, Saved, Shared, Streamed, View};
pub use views::Views;
