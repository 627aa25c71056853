//! Says what a worktree's work waits for, and calls a landing off.

use std::path::Path;

use flightdeck_domain::token::Scope;
use flightdeck_domain::worktree::{Owner, Worktree, WorktreeCommand, WorktreeError};
use flightdeck_domain::{Problem, Text, boxed};
use flightdeck_kernel::log::{Done, Log};
use flightdeck_kernel::reconcile::is_transient;
use flightdeck_kernel::{Caller, Result};
use flightdeck_projections::{Shared, worktree};
use futures::FutureExt;

use super::landings::place_in_queue;
use super::place::site_repo;
use super::record_on_worktree;
use crate::Core;
use crate::conversation::{conversation_rows, name_of};
use crate::flight::{find_flight, flight_row};

const SLOW_LANDING: chrono::TimeDelta = chrono::TimeDelta::seconds(5);
const NO_ROOM: [&str; 3] = [
    "No space left on device",
    "Disk quota exceeded",
    "Out of diskspace",
];

/// It completes "it waits for …". `None` when nothing holds it up.
#[boxed]
pub async fn waits_for(core: &Core, row: &Shared<Worktree>) -> Result<Option<String>> {
    if let Some(problem) = &row.held {
        return Ok(Some(format!("this to be mended: {problem}")));
    }
    if row.has_work() && core.check_slots.is_waiting(&row.id) {
        let slots = core.settings.limits.max_running_checks;
        return Ok(Some(format!(
            "a slot for its checks, since {slots} are running, which is `max_running_checks`"
        )));
    }
    let Some(landing) = row.pending_landing().filter(|it| !it.is_called_off) else {
        return Ok(None);
    };
    let mut queue = worktree::landing(&mut *core.log.read().await?).await?;
    queue.retain(|it| {
        (&it.plan.project, &it.plan.base_branch) == (&row.plan.project, &row.plan.base_branch)
    });
    let Some(first) = queue
        .iter()
        .min_by_key(|it| place_in_queue(it))
        .filter(|it| it.id != row.id)
    else {
        let is_slow = flightdeck_kernel::clock::now() - row.updated.at > SLOW_LANDING;
        let what = match landing.built {
            Some(_) => "the `post-merge` hook of the branch that it has moved",
            None => "the hooks and checks of its landing",
        };
        return Ok(is_slow.then(|| format!("{what}, which `flightdeck cancel` calls off")));
    };
    let name = match &first.plan.owner {
        Owner::Integration { flight } => flight_row(&core.log, flight.as_str())
            .await?
            .flight()
            .details
            .short_id
            .to_string(),
        owner => name_of(
            &core.log,
            &conversation_rows(&core.log, owner.id()).await?.conversation,
        )
        .await?
        .to_string(),
    };
    Ok(Some(format!(
        "the landing of {name}, which `flightdeck cancel {name}` calls off"
    )))
}

/// Says that the work is held up, and gives the error by which it is tried again.
pub(super) async fn hold(log: &Log, row: &Shared<Worktree>, problem: &Problem) -> Result<()> {
    let hint =
        Text::short("make room on the disk, or mend what is reported. It then goes on by itself.");
    record_on_worktree(
        log,
        row,
        vec![WorktreeCommand::RecordHold(Problem {
            hint,
            ..problem.clone()
        })],
    )
    .await?;
    Err(problem.clone())
}

pub(super) async fn hold_if_out_of_room(
    core: &Core,
    row: &Shared<Worktree>,
    problem: Option<&Problem>,
) -> Result<()> {
    let Some(problem) = problem.filter(|problem| !is_transient(problem)) else {
        return Ok(());
    };
    let folder = row.site().map(|site| Path::new(&site.path));
    let is_out_of_room = NO_ROOM
        .iter()
        .any(|words| problem.message.inline().contains(words))
        || site_repo(core, row)
            .await?
            .is_out_of_room(folder.as_slice())
            .await;
    if is_out_of_room {
        hold(&core.log, row, problem).await
    } else {
        Ok(())
    }
}

/// `typed` is an attempt, a conversation or a cooperative Flight. What was accepted stays so.
#[boxed]
pub async fn call_off_landing(log: &Log, caller: &Caller, typed: &str) -> Result<Done<()>> {
    let origin = caller.origin(Scope::Operate, "callOffLanding", &typed)?;
    let worktree = match find_flight(log, typed).await? {
        Some(flight) => flight.flight().integration.clone(),
        None => conversation_rows(log, typed)
            .await?
            .worktree
            .map(|row| row.id()),
    };
    let call_off = log.submit(origin, move |unit| {
        async move {
            let worktree = worktree.ok_or(WorktreeError::NotBeingLanded)?;
            unit.change::<Worktree>(&worktree, WorktreeCommand::CallOffLanding)
                .await
        }
        .boxed()
    });
    call_off
        .await
        .map_err(|problem| problem.prevents("call off the landing of", typed))
}
