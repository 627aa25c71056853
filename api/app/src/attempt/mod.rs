//! What can be done to an attempt. Each use case records an intent; the reconcilers carry it out.

mod diff;
mod errand;
mod files;
mod query;
mod state;
mod turn;
mod verdict;

pub(crate) use self::diff::DiffCache;
pub use self::diff::{ChangeKind, Diff, FileChange};
pub use self::query::RemovalPreview;
pub use self::turn::QueuedTurn;
pub use self::verdict::LandingWish;
