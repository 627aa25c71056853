//! The log, its one writer, and the loop that runs reconcilers. It knows no feature.
//!
//! A use case checks its input, then records an intent through the [`log`]. A reconciler finds the intents that have
//! no outcome yet, acts, and records the outcome. So recovery after a crash is the normal path.

mod caller;
pub mod clock;
pub mod id;
mod input;
pub mod log;
pub mod metrics;
pub mod mutex;
pub mod reconcile;
pub mod step;

pub use self::caller::{Actor, Caller, Origin, Precondition, internal};
pub use self::input::or_default;

pub type Result<T> = std::result::Result<T, flightdeck_domain::Problem>;
