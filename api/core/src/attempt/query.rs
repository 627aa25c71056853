//! Reads attempts, and what removing one would cost.

use std::path::Path;

use flightdeck_adapters::git::RemovalLoss;
use flightdeck_domain::{AttemptId, FlightId, boxed};
use flightdeck_kernel::Result;
use flightdeck_kernel::id::{full_id, not_found};
use flightdeck_kernel::log::Log;
use flightdeck_projections::attempt::AttemptRows;
use futures::{Stream, StreamExt};

use crate::Core;
use crate::worktree::{site_repo, snapshot_request};

/// What closing an attempt, or deleting its Flight, would do.
pub struct RemovalPreview {
    /// Whether its agent is still at work, or waits for a slot.
    pub stops_agent: bool,
    /// Whether it holds changes that are not on the base. `restore` can still bring them back, unless the survey
    /// finds that the worktree cannot be saved.
    pub unlanded_work: bool,
    pub survey: RemovalLoss,
}

/// Also finds the attempts of a deleted Flight, since their work can still be restored.
#[boxed]
pub async fn find_attempt(log: &Log, typed: &str) -> Result<Option<AttemptRows>> {
    let Some(id) = full_id::<AttemptId>(log, typed).await? else {
        return Ok(None);
    };
    Ok(AttemptRows::by_ids(&mut *log.read().await?, &[id])
        .await?
        .pop())
}

/// An attempt that must exist.
#[boxed]
pub async fn attempt_rows(log: &Log, typed: &str) -> Result<AttemptRows> {
    let hint = "`flightdeck show FLIGHT` lists a Flight's attempts, whose ids look like A-7K2Q.";
    find_attempt(log, typed)
        .await?
        .ok_or_else(|| not_found("attempt", typed, hint))
}

/// In launch order.
#[boxed]
pub async fn attempts_of(log: &Log, flights: &[FlightId]) -> Result<Vec<AttemptRows>> {
    Ok(AttemptRows::of_flights(&mut *log.read().await?, flights).await?)
}

/// The attempt now, and then its latest state after each change.
pub fn follow_attempt(
    log: &Log,
    rows: &AttemptRows,
) -> impl Stream<Item = Result<AttemptRows>> + Send + use<> {
    let streams = [&rows.attempt.id, &rows.conversation.id, &rows.worktree.id].map(String::clone);
    let log = log.clone();
    let id = rows.id();
    log.watch()
        .ticks(move |envelope| streams.contains(&envelope.stream))
        .then(move |()| {
            let log = log.clone();
            let id = id.clone();
            async move { attempt_rows(&log, id.as_str()).await }
        })
}

/// Looks at the worktree as it is now.
#[boxed]
pub async fn removal_preview(core: &Core, rows: &AttemptRows) -> Result<RemovalPreview> {
    let worktree = &rows.worktree;
    let mut survey = RemovalLoss::default();
    if let Some(path) = worktree
        .path()
        .map(Path::new)
        .filter(|_| !worktree.is_being_removed())
    {
        let repo = site_repo(core, worktree).await?;
        if repo.worktree_exists(path).await {
            survey = repo
                .survey(&snapshot_request(&core.settings, worktree)?)
                .await?;
        }
    }
    let stops_agent = rows.progress().status.is_live();
    // An agent at work may have committed since the last snapshot.
    let unsaved =
        !survey.uncommitted.is_empty() || (worktree.writer.is_some() && worktree.is_ready());
    let unlanded_work = worktree.has_unlanded_work() || unsaved;
    Ok(RemovalPreview {
        stops_agent,
        unlanded_work,
        survey,
    })
}
