//! An attempt's three aggregates under the writer's lock, and the commands that touch all of them.

use flightdeck_domain::attempt::{
    Action, Attempt, AttemptChange, AttemptCommand, AttemptStatus, Progress,
};
use flightdeck_domain::conversation::Conversation;
use flightdeck_domain::flight::Flight;
use flightdeck_domain::worktree::{Owner, Worktree, WorktreeCommand};
use flightdeck_domain::{AttemptId, boxed};
use flightdeck_kernel::Result;
use flightdeck_kernel::log::UnitOfWork;

use crate::conversation::end_conversation;
use crate::flight::flight_view;

/// An attempt's three aggregates, as a command sees them.
pub struct AttemptState {
    pub id: AttemptId,
    pub attempt: Attempt,
    pub conversation: Conversation,
    pub worktree: Worktree,
}

impl AttemptState {
    pub fn status(&self) -> AttemptStatus {
        Progress::of(&self.attempt, &self.conversation, &self.worktree).status
    }

    pub fn allows(&self, action: Action) -> Result<()> {
        Ok(self.attempt.allows(action, self.status())?)
    }
}

#[boxed]
pub async fn attempt_state(unit: &mut UnitOfWork, id: &AttemptId) -> Result<AttemptState> {
    let attempt = unit.need::<Attempt>(id).await?;
    let conversation = unit.need(&attempt.launch.conversation).await?;
    let worktree = unit.need(&attempt.launch.worktree).await?;
    Ok(AttemptState {
        id: id.clone(),
        attempt,
        conversation,
        worktree,
    })
}

pub(crate) async fn flight_of(unit: &mut UnitOfWork, attempt: &AttemptState) -> Result<Flight> {
    unit.need(&attempt.attempt.launch.flight).await
}

#[boxed]
pub async fn decide_on(
    unit: &mut UnitOfWork,
    attempt: &AttemptState,
    decision: AttemptChange,
) -> Result<()> {
    unit.change::<Attempt>(
        &attempt.id,
        AttemptCommand {
            status: attempt.status(),
            decision,
        },
    )
    .await
}

/// Every way of closing an attempt ends its processes, and has its worktree saved and removed.
#[boxed]
pub async fn close_attempt(
    unit: &mut UnitOfWork,
    attempt: &AttemptState,
    decision: AttemptChange,
) -> Result<()> {
    decide_on(unit, attempt, decision).await?;
    end_conversation(unit, &attempt.attempt.launch.conversation).await
}

pub(crate) async fn request_removal(unit: &mut UnitOfWork, attempt: &AttemptState) -> Result<()> {
    unit.change::<Worktree>(
        &attempt.attempt.launch.worktree,
        WorktreeCommand::RequestRemoval,
    )
    .await
}

/// Closes the open attempts that a landing has made pointless. For a task, these are only its own.
pub(crate) async fn close_siblings(unit: &mut UnitOfWork, winner: &Owner) -> Result<()> {
    let (flight, task, name) = match winner {
        Owner::Conversation { .. } => return Ok(()),
        Owner::Integration { flight } => (
            flight.clone(),
            None,
            unit.need::<Flight>(flight).await?.details.short_id,
        ),
        Owner::Attempt { attempt, .. } => {
            let launch = unit.need::<Attempt>(attempt).await?.launch;
            (launch.flight, launch.task, launch.short_id)
        }
    };
    let row = flight_view(unit, &flight).await?;
    for summary in row
        .attempts
        .iter()
        .filter(|summary| task.is_none() || summary.task == task)
    {
        let sibling = attempt_state(unit, &summary.id).await?;
        if let Some(closing) = sibling.attempt.closing_when_outrun(sibling.status(), &name) {
            close_attempt(unit, &sibling, closing).await?;
        }
    }
    Ok(())
}
