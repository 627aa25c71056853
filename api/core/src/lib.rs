//! What it takes to run an attempt and land its result: projects, hosts, worktrees, conversations and Flights.
//!
//! A use case is a function. Its first argument is what it works with: the log or one other part, or else the
//! [`Core`].

pub mod agent;
pub mod attempt;
pub mod conversation;
pub mod cost;
mod features;
pub mod flight;
pub mod host;
pub mod issue;
pub mod mcp;
pub mod node;
mod parts;
pub mod plan;
pub mod profile;
pub mod project;
pub mod project_access;
pub mod rule;
mod settings;
pub mod slots;
pub mod text;
pub mod token;
pub mod worktree;

use flightdeck_kernel::reconcile::Reconcilers;

use self::conversation::{Queue, TurnRunner};
use self::cost::RateLimits;
pub use self::features::Features;
use self::host::{Absences, StrayRuns};
pub use self::parts::Core;
pub(crate) use self::parts::Parts;
pub use self::settings::{Limits, Settings};
use self::worktree::{Checks, Folders, Landings, Presence, TurnSnapshots};

/// In this header the command line names the run that it is part of, if it is part of one.
pub const RUN_HEADER: &str = "flightdeck-run";

pub fn start_reconcilers(all: &Reconcilers, core: &Core) {
    all.spawn(core, Checks);
    all.spawn(core, Folders);
    all.spawn(core, Landings);
    all.spawn(core, Presence);
    all.spawn(core, TurnSnapshots);
    all.spawn(core, Queue);
    all.spawn(core, TurnRunner);
    all.spawn(core, Absences);
    all.spawn(core, StrayRuns);
    all.spawn(core, RateLimits);
}
