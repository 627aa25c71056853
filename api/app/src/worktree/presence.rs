//! Notices a worktree that something else removed. No event tells of that, so it has to look.

use std::time::Duration;

use flightdeck_domain::WorktreeId;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::worktree::{Worktree, WorktreeCommand};
use flightdeck_projections::{Shared, worktree};

use super::site_of;
use crate::reconcile::Reconciler;
use crate::{App, Result};

pub(crate) struct Presence;

impl Reconciler for Presence {
    const NAME: &'static str = "presence";
    const EVERY: Duration = Duration::from_secs(2);
    type Item = WorktreeId;

    fn wakes_on(_: &Envelope) -> bool {
        false
    }

    async fn pending(app: &App) -> Result<Vec<WorktreeId>> {
        let in_use = worktree::in_use(&mut *app.log.read().await?, app.this_host()).await?;
        let mut missing = Vec::new();
        for row in in_use {
            if is_missing(app, &row).await? {
                missing.push(row.id());
            }
        }
        Ok(missing)
    }

    async fn reconcile(app: &App, id: &WorktreeId) -> Result<()> {
        let row = app.log.row::<Worktree>(id).await?;
        if is_missing(app, &row).await? { app.record(&row, vec![WorktreeCommand::RecordLoss]).await } else { Ok(()) }
    }
}

async fn is_missing(app: &App, row: &Shared<Worktree>) -> Result<bool> {
    if !row.is_ready() {
        return Ok(false);
    }
    // The folder stands in for the project's root, which this question does not need and which may have gone too.
    let path = site_of(row)?.path.as_ref();
    Ok(!app.repo_at(&row.plan.host, path, &Default::default())?.worktree_exists(path).await)
}
