//! What can be done to an attempt. Each use case records an intent; the reconcilers carry it out.

mod attempt_request;
mod comment;
mod diff;
mod files;
mod proof;
mod query;
mod rework;
mod state;
mod turn;
mod verdict;

pub use self::comment::NewComment;
pub(crate) use self::diff::DiffCache;
pub use self::diff::{ChangeKind, Diff, FileChange};
pub use self::query::RemovalPreview;
pub use self::rework::TurnSnapshot;
pub(crate) use self::state::AttemptState;
pub use self::turn::QueuedTurn;
pub use self::verdict::Acceptance;
