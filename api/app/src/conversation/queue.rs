//! The concurrency cap and its queue. A slot is counted and taken under the writer's lock, so the cap cannot be raced.

use std::collections::HashMap;

use flightdeck_domain::conversation::{Conversation, ConversationCommand};
use flightdeck_domain::host::Host;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::worktree::{Worktree, WorktreeCommand};
use flightdeck_domain::{Code, ConversationId, HostId};
use flightdeck_projections::conversation::{hosts_with_queues, running_turns, waiting};
use futures::FutureExt;

use crate::caller::Origin;
use crate::log::UnitOfWork;
use crate::reconcile::Reconciler;
use crate::{App, Result, Settings};

impl UnitOfWork {
    /// Starts the turns that this command has just queued, as far as slots are left after those who were waiting.
    pub(crate) async fn start_if_room(&mut self, settings: &Settings, own: &[ConversationId]) -> Result<()> {
        self.reserve(own).await?;
        let mut rooms = HashMap::new();
        for id in own {
            let host = self.need::<Conversation>(id).await?.terms.host;
            let room = match rooms.get(&host) {
                Some(room) => *room,
                None => {
                    self.free_slots(&host).await?.saturating_sub(waiting(self.connection().await?, &host).await?.len())
                }
            };
            rooms.insert(host, room.saturating_sub(1));
            if room > 0 {
                self.start_turn(settings, id).await?;
            }
        }
        Ok(())
    }

    async fn free_slots(&mut self, host: &HostId) -> Result<usize> {
        Ok(self
            .need::<Host>(host)
            .await?
            .capacity()
            .saturating_sub(running_turns(self.connection().await?, host).await?))
    }

    /// Does nothing while the worktree is not free, or no ports are. The message then stays in the queue.
    async fn start_turn(&mut self, settings: &Settings, id: &ConversationId) -> Result<()> {
        let conversation = self.need::<Conversation>(id).await?;
        if !conversation.wants_slot() {
            return Ok(());
        }
        // It fails rather than waits, since a cap may never have room, and whoever follows the turn would wait for ever.
        if let Some(outcome) = self.stopped_by_a_cap(id).await? {
            self.change::<Conversation>(id, ConversationCommand::StartTurn).await?;
            return self.converse(id, ConversationCommand::Halt(outcome)).await.map(drop);
        }
        if let Some(worktree) = conversation.terms.worktree() {
            if !self.need::<Worktree>(worktree).await?.can_be_claimed() {
                return Ok(());
            }
            match self.request_checkout(settings, worktree).await {
                Err(problem) if problem.code == Code::NoFreePorts => {
                    tracing::warn!(conversation = %id, "waits, because {problem}");
                    return Ok(());
                }
                requested => requested?,
            }
            self.change::<Worktree>(worktree, WorktreeCommand::Claim(id.clone())).await?;
        }
        self.change::<Conversation>(id, ConversationCommand::StartTurn).await
    }
}

/// Gives free slots to those who wait.
pub(crate) struct Queue;

impl Reconciler for Queue {
    const NAME: &'static str = "queue";
    type Item = HostId;

    fn wakes_on(event: &Envelope) -> bool {
        let name = event.type_name.as_str();
        name.starts_with("worktree.")
            || name.starts_with("budget.")
            || name.starts_with("host.")
            || matches!(name, "conversation.message_queued" | "conversation.turn_ended")
    }

    async fn pending(app: &App) -> Result<Vec<HostId>> {
        let (hosts, mut with_room) = (hosts_with_queues(&mut *app.log.read().await?).await?, Vec::new());
        for host in app.log.views::<Host>(&hosts).await? {
            if running_turns(&mut *app.log.read().await?, &host.id()).await? < host.capacity() {
                with_room.push(host.id());
            }
        }
        Ok(with_room)
    }

    async fn reconcile(app: &App, host: &HostId) -> Result<()> {
        let queue = waiting(&mut *app.log.read().await?, host).await?;
        for id in queue {
            let cause = app.log.row::<Conversation>(&id).await?.updated;
            let (inner, host) = (app.clone(), host.clone());
            let admit = app.log.submit(Origin::following(cause), move |decision| {
                async move {
                    let free = decision.free_slots(&host).await?;
                    if free > 0 {
                        decision.start_turn(&inner.settings, &id).await?;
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
