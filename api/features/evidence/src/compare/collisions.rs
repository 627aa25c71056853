//! Forecasts conflicts between the open attempts of different Flights or tasks, while there is still time to act.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::time::Duration;

use flightdeck_core::Core;
use flightdeck_core::attempt::{attempt_state, decide_on, diff_of};
use flightdeck_core::worktree::repo_of;
use flightdeck_domain::attempt::{AttemptChange, Collision};
use flightdeck_domain::flight::Flight;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::worktree::Worktree;
use flightdeck_domain::{ProjectId, TreeId};
use flightdeck_kernel::log::Log;
use flightdeck_kernel::reconcile::{Reconciler, is_transient};
use flightdeck_kernel::{Origin, Result};
use flightdeck_projections::attempt::AttemptRows;
use flightdeck_projections::worktree;
use futures::FutureExt;
use lru::LruCache;
use tokio::sync::Mutex;

use crate::Context;

/// The pairs grow with the square of this, so only a project's newest attempts are looked at.
const MOST_ATTEMPTS: usize = 32;
const MOST_NAMED: usize = 20;
/// Snapshots come in bursts, and one forecast serves them all.
const GATHER: Duration = Duration::from_millis(500);

pub(crate) struct Forecasts {
    conflicts: Mutex<LruCache<(TreeId, TreeId), Vec<String>>>,
}

impl Default for Forecasts {
    fn default() -> Self {
        let pairs = NonZeroUsize::MIN.saturating_add(MOST_ATTEMPTS * MOST_ATTEMPTS);
        Self {
            conflicts: Mutex::new(LruCache::new(pairs)),
        }
    }
}

/// The reconciler that warns of attempts which change the same files.
pub(crate) struct Collisions;

struct Side<'a> {
    rows: &'a AttemptRows,
    /// The branch that its work is to end up on.
    target: String,
    paths: BTreeSet<String>,
}

impl Side<'_> {
    /// Attempts at the same thing are meant to change the same files, and only one of them lands.
    fn is_rival_of(&self, other: &Self) -> bool {
        let ours = self.rows.launch();
        let theirs = other.rows.launch();
        (&ours.flight, &ours.task) != (&theirs.flight, &theirs.task) && self.target == other.target
    }
}

impl Reconciler for Collisions {
    const NAME: &'static str = "collisions";
    const EVERY: Duration = Duration::from_secs(30);

    type Context = Context;
    type Item = ProjectId;

    fn wakes_on(event: &Envelope) -> bool {
        matches!(
            &*event.type_name,
            "worktree.snapshot_taken" | "worktree.removal_requested" | "attempt.resumed"
        )
    }

    async fn pending(context: &Context) -> Result<Vec<ProjectId>> {
        Ok(worktree::projects_in_use(&mut *context.core.log.read().await?).await?)
    }

    async fn reconcile(context: &Context, project: &ProjectId) -> Result<()> {
        tokio::time::sleep(GATHER).await;
        let mut open = AttemptRows::sited(&mut *context.core.log.read().await?, project).await?;
        open.retain(|rows| rows.attempt.attempt.verdict.is_none());
        let (older, newest) = open.split_at(open.len().saturating_sub(MOST_ATTEMPTS));
        let mut sides = Vec::new();
        for rows in newest {
            sides.push(Side {
                rows,
                target: target_of(&context.core.log, rows).await?,
                paths: BTreeSet::new(),
            });
        }
        let has_rival: Vec<_> = sides
            .iter()
            .map(|side| sides.iter().any(|other| side.is_rival_of(other)))
            .collect();
        for (side, _) in sides
            .iter_mut()
            .zip(has_rival)
            .filter(|(_, has_rival)| *has_rival)
        {
            match look_at(&context.core, side.rows).await {
                Ok(paths) => side.paths = paths,
                Err(problem) if is_transient(&problem) => return Err(problem),
                Err(problem) => tracing::debug!(%problem, "left out of the forecast"),
            }
        }
        for side in &sides {
            let mut collisions = Vec::new();
            for other in sides.iter().filter(|other| side.is_rival_of(other)) {
                collisions.extend(collide(context, side, other).await?);
            }
            record(&context.core.log, side.rows, collisions).await?;
        }
        for rows in older {
            let mut still = rows.attempt.attempt.collisions.clone();
            still.retain(|collision| open.iter().any(|other| other.id() == collision.attempt));
            record(&context.core.log, rows, still).await?;
        }
        Ok(())
    }
}

async fn target_of(log: &Log, rows: &AttemptRows) -> Result<String> {
    if rows.launch().task.is_some()
        && let Some(integration) = &log
            .row::<Flight>(&rows.launch().flight)
            .await?
            .flight()
            .integration
    {
        return Ok(log
            .row::<Worktree>(integration)
            .await?
            .plan
            .base_branch
            .clone());
    }
    Ok(rows.worktree.plan.base_branch.clone())
}

/// The paths that its latest snapshot changes. A new snapshot calls for another forecast.
async fn look_at(core: &Core, rows: &AttemptRows) -> Result<BTreeSet<String>> {
    let Some(diff) = diff_of(core, &rows.worktree).await? else {
        return Ok(BTreeSet::new());
    };
    let files = diff.files().await?;
    let paths = files
        .iter()
        .flat_map(|file| file.old_path.iter().chain([&file.path]));
    Ok(paths
        .map(|path| path.to_string_lossy().into_owned())
        .collect())
}

async fn collide(
    context: &Context,
    side: &Side<'_>,
    other: &Side<'_>,
) -> Result<Option<Collision>> {
    let files: Vec<_> = side
        .paths
        .intersection(&other.paths)
        .take(MOST_NAMED)
        .cloned()
        .collect();
    let (Some(ours), Some(theirs), false) = (
        side.rows.worktree.result(),
        other.rows.worktree.result(),
        files.is_empty(),
    ) else {
        return Ok(None);
    };
    let key = (
        (&ours.tree).min(&theirs.tree).clone(),
        (&ours.tree).max(&theirs.tree).clone(),
    );
    let known = context.forecasts.conflicts.lock().await.get(&key).cloned();
    let mut conflicts = match known {
        Some(conflicts) => conflicts,
        None => {
            repo_of(&context.core, &side.rows.worktree)
                .await?
                .conflicts_between(ours, theirs)
                .await?
        }
    };
    context
        .forecasts
        .conflicts
        .lock()
        .await
        .put(key, conflicts.clone());
    // Any other is a conflict of one of them with what the base has gained.
    conflicts.retain(|path| side.paths.contains(path) && other.paths.contains(path));
    conflicts.truncate(MOST_NAMED);
    Ok(Some(Collision {
        attempt: other.rows.id(),
        short_id: other.rows.launch().short_id.clone(),
        files,
        conflicts,
    }))
}

async fn record(log: &Log, rows: &AttemptRows, collisions: Vec<Collision>) -> Result<()> {
    let id = rows.id();
    let known = &rows.attempt.attempt.collisions;
    if known.len() == collisions.len()
        && collisions.iter().all(|collision| known.contains(collision))
    {
        return Ok(());
    }
    let record = log.submit(Origin::following(rows.worktree.updated), move |unit| {
        async move {
            let attempt = attempt_state(unit, &id).await?;
            decide_on(unit, &attempt, AttemptChange::Forecast(collisions)).await
        }
        .boxed()
    });
    record.await.map(drop)
}
