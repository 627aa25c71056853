//! What can be done to an attempt. Each use case records an intent; the reconcilers carry it out.

mod attempt_request;
mod comment;
mod diff;
mod files;
mod findings;
mod proof;
mod query;
mod rework;
mod state;
mod turn;
mod verdict;

pub use self::comment::{AddCommentInput, add_comment, remove_comment, send_comments};
pub(crate) use self::diff::DiffCache;
pub use self::diff::{Diff, diff_against, diff_of};
pub use self::files::{remove_worktree, restore, snapshot};
pub use self::findings::{end_of_output, fenced, patch, tell_of_check};
pub use self::proof::{override_review, review_attempt, run_checks, send_findings};
pub use self::query::{attempt_rows, attempts_of, find_attempt, follow_attempt, removal_preview};
pub(crate) use self::rework::snapshot_of_turn;
pub use self::rework::{rewind, turn_snapshots, update_attempt};
pub use self::state::{attempt_state, close_attempt, decide_on};
pub(crate) use self::state::{close_siblings, request_removal};
pub use self::turn::{QueuedTurn, queue_turn, resume_attempt, send_message};
pub use self::verdict::{
    AcceptAttemptInput, accept_attempt, cancel_attempt, land_attempt, reject_attempt,
};
