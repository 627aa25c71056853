//! Says what a worktree's work waits for, and calls a landing off.

use std::path::Path;

use flightdeck_domain::token::Scope;
use flightdeck_domain::worktree::{Owner, Worktree, WorktreeCommand, WorktreeError};
use flightdeck_domain::{Problem, Text};
use flightdeck_projections::{Shared, worktree};
use futures::FutureExt;

use crate::log::Done;
use crate::reconcile::is_transient;
use crate::{App, Caller, Result};

const SLOW_LANDING: chrono::TimeDelta = chrono::TimeDelta::seconds(5);
const NO_ROOM: [&str; 3] = ["No space left on device", "Disk quota exceeded", "Out of diskspace"];

impl App {
    /// It completes "it waits for …". `None` when nothing holds it up.
    pub async fn waits_for(&self, row: &Shared<Worktree>) -> Result<Option<String>> {
        if let Some(problem) = &row.held {
            return Ok(Some(format!("this to be mended: {problem}")));
        }
        if row.has_work() && self.check_slots.is_waiting(&row.id) {
            let slots = self.settings.limits.max_running_checks;
            return Ok(Some(format!(
                "a slot for its checks, since {slots} are running, which is `max_running_checks`"
            )));
        }
        if row.pending_landing().is_none() {
            return Ok(None);
        }
        let mut queue = worktree::landing(&mut *self.log.read().await?).await?;
        queue.retain(|it| (&it.plan.project, &it.plan.base_branch) == (&row.plan.project, &row.plan.base_branch));
        let Some(first) =
            queue.iter().min_by_key(|it| super::landings::place_in_queue(it)).filter(|it| it.id != row.id)
        else {
            let is_slow = crate::clock::now() - row.updated.at > SLOW_LANDING;
            return Ok(
                is_slow.then(|| "the hooks and checks of its landing, which `flightdeck cancel` calls off".into())
            );
        };
        let name = match &first.plan.owner {
            Owner::Integration { flight } => {
                self.flight_row(flight.as_str()).await?.flight().charter.short_id.to_string()
            }
            owner => self.name_of(&self.conversation_rows(owner.id()).await?.conversation).await?.to_string(),
        };
        Ok(Some(format!("the landing of {name}, which `flightdeck cancel {name}` calls off")))
    }

    /// Says that the work is held up, and gives the error by which it is tried again.
    pub(super) async fn hold(&self, row: &Shared<Worktree>, problem: &Problem) -> Result<()> {
        let hint = Text::short("make room on the disk, or mend what is reported. It then goes on by itself.");
        self.record(row, vec![WorktreeCommand::RecordHold(Problem { hint, ..problem.clone() })]).await?;
        Err(problem.clone())
    }

    pub(super) async fn hold_if_out_of_room(&self, row: &Shared<Worktree>, problem: Option<&Problem>) -> Result<()> {
        let Some(problem) = problem.filter(|problem| !is_transient(problem)) else { return Ok(()) };
        let folder = row.site().map(|site| Path::new(&site.path));
        let is_out_of_room = NO_ROOM.iter().any(|words| problem.message.inline().contains(words))
            || self.site_repo(row).await?.is_out_of_room(folder.as_slice()).await;
        if is_out_of_room { self.hold(row, problem).await } else { Ok(()) }
    }

    /// `typed` is an attempt, a conversation or a cooperative Flight. What was accepted stays so.
    pub async fn call_off_landing(&self, caller: &Caller, typed: &str) -> Result<Done<()>> {
        let origin = caller.origin(Scope::Operate, "callOffLanding", &typed)?;
        let worktree = match self.flight(typed).await? {
            Some(flight) => flight.flight().integration.clone(),
            None => self.conversation_rows(typed).await?.worktree.map(|row| row.id()),
        };
        let call_off = self.log.submit(origin, move |decision| {
            async move {
                let worktree = worktree.ok_or(WorktreeError::NotBeingLanded)?;
                decision.change::<Worktree>(&worktree, WorktreeCommand::CallOffLanding).await
            }
            .boxed()
        });
        call_off.await.map_err(|problem| problem.prevents("call off the landing of", typed))
    }
}
