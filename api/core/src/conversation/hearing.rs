//! Hears what an agent has answered to a question of Flightdeck's own: a reviewer, a judge or memory's curator.

use flightdeck_domain::conversation::{Conversation, ConversationCommand, ConversationState};
use flightdeck_domain::{ConversationId, ShortId, boxed};
use flightdeck_kernel::{Origin, Result};
use flightdeck_projections::Shared;
use futures::FutureExt;

use super::query::{conversation_rows, name_of};
use super::recap::{Exchange, exchanges_of, reply_in, request_for_repair};
use super::{converse, start_if_room};
use crate::Core;

/// How a question to an agent stands.
pub enum Hearing {
    /// The agent is at work, or will be again after a rate limit.
    Waiting,
    /// Why the conversation with this name gives no answer.
    Failed(ShortId, String),
    Answered(AgentReply),
}

/// An agent's latest reply, which may yet prove unreadable.
pub struct AgentReply {
    pub text: String,
    /// The name of its conversation.
    pub name: ShortId,
    /// Whether it follows a request for repair.
    pub is_repair: bool,
    conversation: Shared<Conversation>,
    first: Exchange,
}

#[boxed]
pub async fn hear_answer(core: &Core, id: &ConversationId) -> Result<Hearing> {
    let rows = conversation_rows(&core.log, id.as_str()).await?;
    let conversation = rows.conversation;
    let name = name_of(&core.log, &conversation).await?;
    match conversation.standing(rows.worktree.as_ref().map(|worktree| &worktree.view)) {
        ConversationState::Idle => {}
        ConversationState::Failed(_) if conversation.rate_limits.recourse_due => {
            return Ok(Hearing::Waiting);
        }
        ConversationState::Failed(failure) => {
            return Ok(Hearing::Failed(name, failure.problem.to_string()));
        }
        ConversationState::Interrupted => {
            return Ok(Hearing::Failed(name, "its agent was interrupted".into()));
        }
        ConversationState::Queued
        | ConversationState::Provisioning
        | ConversationState::Running => {
            return Ok(Hearing::Waiting);
        }
    }
    let mut turns = exchanges_of(&core.log, id).await?.turns;
    let (Some(first), Some(last)) = (turns.first(), turns.last()) else {
        return Ok(Hearing::Waiting);
    };
    let text = reply_in(&core.texts, last).await?;
    // A turn that was asked again after a rate limit has the first one's message, and is no repair.
    let is_repair = last.asked.first() != first.asked.first();
    Ok(Hearing::Answered(AgentReply {
        text,
        name,
        is_repair,
        conversation,
        first: turns.swap_remove(0),
    }))
}

impl AgentReply {
    /// Gives the agent another turn with `request`, unless it has been given one meanwhile.
    #[boxed]
    pub async fn ask_for_repair(self, core: &Core, request: &str) -> Result<()> {
        let seen = self.conversation;
        let text = request_for_repair(&core.texts, &seen, &self.first, &self.text, request).await?;
        let settings = core.settings.clone();
        let repair = core
            .log
            .submit(Origin::following(seen.updated), move |unit| {
                async move {
                    if unit.need::<Conversation>(&seen.id()).await?.last_turn != seen.last_turn {
                        return Ok(());
                    }
                    converse(unit, &seen.id(), ConversationCommand::Queue(text)).await?;
                    start_if_room(unit, &settings, &[seen.id()]).await
                }
                .boxed()
            });
        repair.await.map(drop)
    }
}
