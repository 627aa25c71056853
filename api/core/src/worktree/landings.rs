//! Brings every requested landing to an outcome, one at a time for each base.
//!
//! The commit is built apart from the checkout and recorded, and only then does the base move to it. A crash before the
//! record builds again; one after it finds the commit on the base, or finishes the move.

use flightdeck_domain::ProjectId;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::worktree::Worktree;
use flightdeck_kernel::Result;
use flightdeck_kernel::reconcile::Reconciler;
use flightdeck_projections::{Shared, worktree};
use futures::FutureExt;

use super::away::at_home;
use super::lander::Lander;
use crate::Core;

pub const LANDING_SUFFIX: &str = ".landing";

/// The name of the stored environment of whoever asked for the landing.
pub(super) fn landing_environment(worktree: &Shared<Worktree>) -> String {
    format!("{}{LANDING_SUFFIX}", worktree.id)
}

/// The reconciler that takes each base's landings in turn.
pub(crate) struct Landings;

type Base = (ProjectId, String);

fn base_of(worktree: &Worktree) -> Base {
    (
        worktree.plan.project.clone(),
        worktree.plan.base_branch.clone(),
    )
}

/// One that is built goes first.
pub(super) fn place_in_queue(row: &Shared<Worktree>) -> impl Ord + use<> {
    (
        row.pending_landing()
            .is_none_or(|landing| landing.built.is_none()),
        row.updated.position,
    )
}

fn is_called_off(worktree: &Worktree) -> bool {
    worktree
        .pending_landing()
        .is_some_and(|landing| landing.is_called_off)
}

/// A landing waits for the attempt's own teardown, whose ports it takes over.
async fn due(core: &Core) -> Result<Vec<Shared<Worktree>>> {
    let mut due = worktree::landing(&mut *core.log.read().await?).await?;
    due.retain(|row| {
        is_called_off(row)
            || !row.is_being_removed()
            || (row.plan.away.is_some() && core.hosts.is_absent(&row.plan.host))
    });
    due.sort_by_key(place_in_queue);
    Ok(due)
}

/// A base, and whether it is about the landings there that were called off. Those wait for no other, unless they
/// are built, and so may be moving the base.
type Queue = (Base, bool);

fn queue_of(worktree: &Worktree) -> Queue {
    let is_unbuilt = worktree
        .pending_landing()
        .is_some_and(|landing| landing.built.is_none());
    (base_of(worktree), is_called_off(worktree) && is_unbuilt)
}

impl Reconciler for Landings {
    const NAME: &'static str = "landing";
    type Context = Core;
    type Item = Queue;

    fn wakes_on(event: &Envelope) -> bool {
        let name = event
            .type_name
            .strip_prefix("worktree.")
            .unwrap_or_default();
        matches!(
            name,
            "landing_requested"
                | "landing_called_off"
                | "landing_built"
                | "landing_overtaken"
                | "removed"
                | "snapshot_failed"
        )
    }

    async fn pending(core: &Core) -> Result<Vec<Queue>> {
        Ok(due(core).await?.iter().map(|row| queue_of(row)).collect())
    }

    async fn reconcile(core: &Core, queue: &Queue) -> Result<()> {
        while let mut watch = core.log.watch()
            && let Some(row) = due(core)
                .await?
                .into_iter()
                .find(|row| queue_of(row) == *queue)
        {
            let row = at_home(&row);
            let lander = Lander::new(core, &row).await?;
            if is_called_off(&row) {
                lander.call_off().boxed().await?;
                continue;
            }
            let id = row.id.clone();
            let called_off = watch.until(move |event| {
                event.stream == id && event.type_name == "worktree.landing_called_off"
            });
            lander.step(called_off).boxed().await?;
        }
        Ok(())
    }
}
