//! The concurrency cap and its queue. A slot is counted and taken under the writer's lock, so the cap cannot be raced.

use std::collections::HashMap;

use flightdeck_domain::conversation::{Conversation, ConversationCommand};
use flightdeck_domain::host::Host;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::worktree::{Worktree, WorktreeCommand};
use flightdeck_domain::{Code, ConversationId, HostId, boxed};
use flightdeck_kernel::log::UnitOfWork;
use flightdeck_kernel::reconcile::Reconciler;
use flightdeck_kernel::{Origin, Result};
use flightdeck_projections::conversation::{
    hosts_with_queues, running_turns, waiting, waiting_turns,
};
use futures::FutureExt;

use super::converse;
use crate::cost::{reserve, stopped_by_a_cap};
use crate::worktree::request_checkout;
use crate::{Core, Settings};

/// Starts the turns that this command has just queued, as far as slots are left after those who were waiting.
#[boxed]
pub async fn start_if_room(
    unit: &mut UnitOfWork,
    settings: &Settings,
    own: &[ConversationId],
) -> Result<()> {
    reserve(unit, own).await?;
    let mut rooms = HashMap::new();
    for id in own {
        let host = unit.need::<Conversation>(id).await?.terms.host;
        let room = match rooms.get(&host) {
            Some(room) => *room,
            None => free_slots(unit, &host)
                .await?
                .saturating_sub(waiting_turns(unit.connection().await?, &host).await?),
        };
        rooms.insert(host, room.saturating_sub(1));
        if room > 0 {
            start_turn(unit, settings, id).await?;
        }
    }
    Ok(())
}

async fn free_slots(unit: &mut UnitOfWork, host: &HostId) -> Result<usize> {
    Ok(unit
        .need::<Host>(host)
        .await?
        .capacity()
        .saturating_sub(running_turns(unit.connection().await?, host).await?))
}

/// Does nothing while the worktree is not free, or no ports are. The message then stays in the queue.
async fn start_turn(unit: &mut UnitOfWork, settings: &Settings, id: &ConversationId) -> Result<()> {
    let conversation = unit.need::<Conversation>(id).await?;
    if !conversation.wants_slot() {
        return Ok(());
    }
    // It fails rather than waits, since a cap may never have room, and whoever follows the turn would wait for ever.
    if let Some(outcome) = stopped_by_a_cap(unit, id).await? {
        unit.change::<Conversation>(id, ConversationCommand::StartTurn)
            .await?;
        return converse(unit, id, ConversationCommand::Halt(outcome))
            .await
            .map(drop);
    }
    if let Some(worktree) = conversation.terms.worktree() {
        if !unit.need::<Worktree>(worktree).await?.can_be_claimed() {
            return Ok(());
        }
        match request_checkout(unit, settings, worktree).await {
            Err(problem) if problem.code == Code::NoFreePorts => {
                tracing::warn!(conversation = %id, "waits, because {problem}");
                return Ok(());
            }
            requested => requested?,
        }
        unit.change::<Worktree>(worktree, WorktreeCommand::Claim(id.clone()))
            .await?;
    }
    unit.change::<Conversation>(id, ConversationCommand::StartTurn)
        .await
}

/// Gives free slots to those who wait.
pub(crate) struct Queue;

impl Reconciler for Queue {
    const NAME: &'static str = "queue";
    type Context = Core;
    type Item = HostId;

    fn wakes_on(event: &Envelope) -> bool {
        let name = event.type_name.as_str();
        name.starts_with("worktree.")
            || name.starts_with("budget.")
            || name.starts_with("host.")
            || matches!(
                name,
                "conversation.message_queued" | "conversation.turn_ended"
            )
    }

    async fn pending(core: &Core) -> Result<Vec<HostId>> {
        let hosts = hosts_with_queues(&mut *core.log.read().await?).await?;
        let mut with_room = Vec::new();
        for host in core.log.views::<Host>(&hosts).await? {
            if running_turns(&mut *core.log.read().await?, &host.id()).await? < host.capacity() {
                with_room.push(host.id());
            }
        }
        Ok(with_room)
    }

    async fn reconcile(core: &Core, host: &HostId) -> Result<()> {
        let queue = waiting(&mut *core.log.read().await?, host).await?;
        for id in queue {
            let cause = core.log.row::<Conversation>(&id).await?.updated;
            let settings = core.settings.clone();
            let host = host.clone();
            let admit = core.log.submit(Origin::following(cause), move |unit| {
                async move {
                    let free = free_slots(unit, &host).await?;
                    if free > 0 {
                        start_turn(unit, &settings, &id).await?;
                    }
                    Ok(free)
                }
                .boxed()
            });
            if admit.await?.reply == 0 {
                break;
            }
        }
        Ok(())
    }
}
