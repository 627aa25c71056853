//! Conversations: their transcripts, their permission prompts, and the processes behind them.

mod pump;
mod queue;
mod report;
mod tap;

use flightdeck_domain::conversation::{Answer, Conversation, ConversationCommand, ConversationError, Owner, Prompt};
use flightdeck_domain::log::Stored;
use flightdeck_domain::token::Scope;
use flightdeck_domain::worktree::{Worktree, WorktreeCommand};
use flightdeck_domain::{AttemptId, Code, ConversationId, Position, Problem, PromptId, ShortId};
use flightdeck_projections::transcript::{self, Entry};
use futures::{FutureExt, Stream, StreamExt};

pub(crate) use self::pump::Pump;
pub(crate) use self::queue::Queue;
use crate::caller::internal;
use crate::id::{self, not_found};
use crate::log::{Decision, Done, EventFilter};
use crate::{App, Caller, Result};

impl Decision {
    /// Changes a conversation. If that ends its turn, its worktree is released, and so gets a snapshot.
    pub(crate) async fn converse(&mut self, id: &ConversationId, command: ConversationCommand) -> Result<()> {
        self.change::<Conversation>(id, command).await?;
        let conversation = self.need::<Conversation>(id).await?;
        if !conversation.is_running() {
            self.change::<Worktree>(&conversation.terms.worktree, WorktreeCommand::Release(id.clone())).await?;
        }
        Ok(())
    }
}

fn transcript_of(conversation: &ConversationId, window: EventFilter) -> EventFilter {
    EventFilter { stream: Some(conversation.to_string()), types: transcript::EVENT_TYPES.to_vec(), ..window }
}

fn entry(stored: &Stored) -> Result<Entry> {
    Entry::of(stored.read()?).ok_or_else(|| internal(format!("event {} gives no transcript entry", stored.position)))
}

impl App {
    /// `window` says which positions to take it from.
    pub async fn transcript(
        &self,
        conversation: &ConversationId,
        window: EventFilter,
        limit: usize,
    ) -> Result<Vec<Entry>> {
        self.log.events(&transcript_of(conversation, window), limit).await?.iter().map(entry).collect()
    }

    pub fn follow_transcript(
        &self,
        conversation: &ConversationId,
        after: Position,
    ) -> impl Stream<Item = Result<Entry>> + Send + use<> {
        let filter = transcript_of(conversation, EventFilter { after, ..EventFilter::default() });
        self.log.follow(filter).map(|stored| entry(&stored?))
    }

    pub(crate) async fn first_message(&self, conversation: &ConversationId) -> Result<String> {
        let first = self.transcript(conversation, EventFilter::default(), 1).await?.pop();
        self.whole_text(&first.map(|entry| entry.text).unwrap_or_default()).await
    }

    /// `typed` names the prompt, or an attempt that has just one open.
    pub async fn answer(
        &self,
        caller: &Caller,
        typed: &str,
        answer: Answer,
        reason: Option<String>,
    ) -> Result<Done<AttemptId>> {
        let origin = caller.origin(Scope::Operate, "answerPermission", &(typed, answer, &reason))?;
        if let Some(done) = self.log.recall(&origin).await? {
            return Ok(done);
        }
        let reason = self.optional_message("reason", reason).await?;
        let (conversation, prompt) = self.open_prompt(typed).await?;
        let command = ConversationCommand::Answer { prompt: prompt.id, answer, reason };
        let record = self.log.submit(origin, move |decision| {
            async move {
                decision.change::<Conversation>(&conversation, command).await?;
                let Owner::Attempt(attempt) = decision.need::<Conversation>(&conversation).await?.terms.owner;
                Ok(attempt)
            }
            .boxed()
        });
        record.await.map_err(|problem| problem.prevents("answer", &prompt.short_id))
    }

    async fn open_prompt(&self, typed: &str) -> Result<(ConversationId, Prompt)> {
        let name = id::full::<PromptId>(typed)
            .map_or_else(|| ShortId::typed::<PromptId>(typed).to_string(), |id| id.to_string());
        if let Some(id) = self.alias::<ConversationId>(&name).await? {
            let conversation = self.log.row::<Conversation>(&id).await?;
            let open =
                conversation.prompts.iter().find(|open| open.id.as_str() == name || open.short_id.as_str() == name);
            let closed = || Problem::from(ConversationError::PromptClosed).prevents("answer", &name);
            return Ok((id, open.ok_or_else(closed)?.clone()));
        }
        let hint = "`flightdeck show FLIGHT` lists the open requests, whose ids look like P-7K2Q.";
        let rows = self.attempt(typed).await?.ok_or_else(|| not_found("permission request", typed, hint))?;
        match &rows.conversation.prompts[..] {
            [only] => Ok((rows.conversation.id(), only.clone())),
            open => {
                let message = format!("{} has {} open permission requests", rows.launch().short_id, open.len());
                Err(Problem::new(Code::IllegalTransition, message, hint))
            }
        }
    }
}
