//! The `RemovalPreview` type.

use async_graphql::SimpleObject;
use flightdeck_app::App;
use flightdeck_core::attempt::removal_preview;

use crate::Result;
use crate::attempt::Attempt;
use crate::scalar::int;
use crate::text::Problem;

/// What removing an attempt's worktree would mean.
#[derive(SimpleObject)]
pub struct RemovalPreview {
    /// The attempt.
    attempt: Attempt,
    /// Whether its agent is still at work or queued, and would be stopped.
    will_be_cancelled: bool,
    /// The folder that would be removed. Null when there is none, or when it would be kept.
    worktree_path: Option<String>,
    /// Why no snapshot could be taken. The folder would then be kept as it is, with all the files listed here, and
    /// `restoreAttempt` would give only an earlier snapshot.
    kept_because: Option<Problem>,
    /// Whether it holds, or may hold, changes that are not on the base. `restoreAttempt` can still bring them back.
    unlanded_work: bool,
    /// The first 100 paths that are in no commit. The last snapshot keeps them.
    uncommitted_files: Vec<String>,
    /// How many such paths there are.
    uncommitted_count: i32,
    /// The first 100 ignored paths that the agent wrote, and that are too large to keep. They would be gone for good.
    ignored_files: Vec<String>,
    /// How many such paths there are.
    ignored_count: i32,
}

impl RemovalPreview {
    pub async fn of(app: &App, attempt: Attempt) -> Result<Self> {
        if attempt.past.is_some() {
            let message =
                "a preview looks at the worktree as it is now, so there is none for the past";
            return Err(
                flightdeck_domain::Problem::invalid(message, "ask for it without `asOf`.").into(),
            );
        }
        let preview = removal_preview(&app.core, &attempt.rows).await?;
        let kept_because = preview
            .survey
            .unsavable
            .as_ref()
            .map(|problem| attempt.problem(problem));
        Ok(Self {
            will_be_cancelled: preview.stops_agent,
            worktree_path: attempt
                .rows
                .worktree
                .path()
                .filter(|_| kept_because.is_none())
                .map(str::to_owned),
            kept_because,
            unlanded_work: preview.unlanded_work,
            uncommitted_files: preview.survey.uncommitted,
            uncommitted_count: int(preview.survey.uncommitted_count),
            ignored_files: preview.survey.ignored,
            ignored_count: int(preview.survey.ignored_count),
            attempt,
        })
    }
}
