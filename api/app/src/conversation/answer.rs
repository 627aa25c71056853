//! Answers what an agent has asked.

use flightdeck_domain::conversation::{Answer, Conversation, ConversationCommand, ConversationError, Prompt};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, ConversationId, Problem, PromptId, ShortId};
use futures::FutureExt;
use serde::Serialize;

use crate::id::{self, not_found};
use crate::log::Done;
use crate::{App, Caller, Result};

#[derive(Serialize)]
pub enum Response {
    Permission {
        answer: Answer,
        reason: Option<String>,
    },
    /// One for each question.
    Replies(Vec<String>),
}

impl App {
    /// `typed` names the prompt, or an attempt or a conversation that has just one open.
    pub async fn answer(&self, caller: &Caller, typed: &str, response: Response) -> Result<Done<ConversationId>> {
        let origin = caller.origin(Scope::Operate, "answer", &(typed, &response))?;
        if let Some(done) = self.log.recall(&origin).await? {
            return Ok(done);
        }
        let (conversation, Prompt { id: prompt, short_id, .. }) = self.open_prompt(typed).await?;
        let command = match response {
            Response::Permission { answer, reason } => {
                ConversationCommand::Answer { prompt, answer, reason: self.optional_message("reason", reason).await? }
            }
            Response::Replies(replies) => {
                let replies = replies.into_iter().map(|reply| self.message("reply", reply));
                ConversationCommand::Reply { prompt, replies: futures::future::try_join_all(replies).await? }
            }
        };
        let record = self.log.submit(origin, move |decision| {
            async move { decision.converse(&conversation, command).await.map(|()| conversation) }.boxed()
        });
        record.await.map_err(|problem| problem.prevents("answer", &short_id))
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
        let hint = "`flightdeck attention` lists the open requests, whose ids look like P-7K2Q.";
        let row = self.conversation(typed).await?.ok_or_else(|| not_found("request", typed, hint))?.conversation;
        match &row.prompts[..] {
            [only] => Ok((row.id(), only.clone())),
            open => {
                let message = format!("{} has {} open requests", self.name_of(&row).await?, open.len());
                Err(Problem::new(Code::IllegalTransition, message, hint))
            }
        }
    }
}
