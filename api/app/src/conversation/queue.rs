//! The concurrency cap and its queue. A slot is counted and taken under the writer's lock, so the cap cannot be raced.

use flightdeck_domain::conversation::{Conversation, ConversationCommand};
use flightdeck_domain::log::Envelope;
use flightdeck_domain::worktree::{Worktree, WorktreeCommand};
use flightdeck_domain::{Code, ConversationId, HostId};
use flightdeck_projections::conversation::{running_turns, waiting};
use futures::FutureExt;

use crate::caller::Origin;
use crate::log::Decision;
use crate::reconcile::Reconciler;
use crate::{App, Result, Settings};

impl Decision {
    /// Starts the turns that this command has just queued, as far as slots are left after those who were waiting.
    pub(crate) async fn start_if_room(
        &mut self,
        settings: &Settings,
        host: &HostId,
        own: &[ConversationId],
    ) -> Result<()> {
        self.reserve(own).await?;
        let ahead = waiting(self.connection().await?, host).await?.len();
        let room = self.free_slots(settings, host).await?.saturating_sub(ahead);
        for conversation in own.iter().take(room) {
            self.start_turn(settings, conversation).await?;
        }
        Ok(())
    }

    async fn free_slots(&mut self, settings: &Settings, host: &HostId) -> Result<usize> {
        Ok(settings.limits.max_running_turns.saturating_sub(running_turns(self.connection().await?, host).await?))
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
            || matches!(name, "conversation.message_queued" | "conversation.turn_ended")
    }

    async fn pending(app: &App) -> Result<Vec<HostId>> {
        let load = app.host_load(app.this_host()).await?;
        let can_start = load.waiting_turns > 0 && Some(load.running_turns) < load.max_running_turns;
        Ok(can_start.then(|| app.this_host().clone()).into_iter().collect())
    }

    async fn reconcile(app: &App, host: &HostId) -> Result<()> {
        let queue = waiting(&mut *app.log.read().await?, host).await?;
        for id in queue {
            let cause = app.log.row::<Conversation>(&id).await?.updated;
            let (inner, host) = (app.clone(), host.clone());
            let admit = app.log.submit(Origin::following(cause), move |decision| {
                async move {
                    let free = decision.free_slots(&inner.settings, &host).await?;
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
