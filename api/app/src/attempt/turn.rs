//! Gives an attempt's agent another turn.

use flightdeck_adapters::host::Environment;
use flightdeck_domain::attempt::{Action, Decision as Verdict};
use flightdeck_domain::conversation::{Conversation, ConversationCommand, check_message};
use flightdeck_domain::worktree::{Worktree, WorktreeCommand};
use flightdeck_domain::{AttemptId, Text};
use futures::FutureExt;

use super::state::AttemptState;
use crate::log::{Done, UnitOfWork};
use crate::{App, Caller, Result, Settings};

/// The turn that a message was queued for, if one was.
pub type QueuedTurn = (AttemptId, Option<u32>);

impl App {
    /// A follow-up. While a turn runs it waits, and becomes the next turn.
    pub async fn send(&self, caller: &Caller, attempt: &str, text: String) -> Result<Done<QueuedTurn>> {
        let attempt_request = self.attempt_request(caller, ("sendMessage", "send to"), attempt, text.clone()).await?;
        self.environment_store.confide(&attempt_request.rows.worktree.id, &[&text]).await?;
        attempt_request.follow_up(self.message("message", text).await?).await
    }

    /// With no `text`, a turn that did not end well is asked again, and one that did goes back to review.
    pub async fn resume(
        &self,
        caller: &Caller,
        attempt: &str,
        text: Option<String>,
        environment: &Environment,
    ) -> Result<Done<QueuedTurn>> {
        let attempt_request = self.attempt_request(caller, ("resumeAttempt", "resume"), attempt, text.clone()).await?;
        if let Some(done) = self.log.recall(&attempt_request.origin).await? {
            return Ok(done);
        }
        attempt_request.allows(Action::Resume)?;
        self.environment_store.confide(&attempt_request.rows.worktree.id, text.as_deref().as_slice()).await?;
        let (app, text) = (self.clone(), self.optional_message("message", text).await?);
        self.environment_store.add(&attempt_request.rows.worktree.id, environment).await?;
        let resume = attempt_request.submit(move |decision, attempt| {
            async move {
                let worktree = &attempt.attempt.launch.worktree;
                decision.change::<Worktree>(worktree, WorktreeCommand::Reopen).await?;
                let turn = decision
                    .queue_turn(
                        &app.settings,
                        &attempt,
                        text.map_or(ConversationCommand::Repeat, ConversationCommand::Queue),
                    )
                    .await?;
                if turn.is_none() {
                    decision.request_checkout(&app.settings, worktree).await?;
                }
                decision.decide_on(&attempt, Verdict::Resume).await?;
                Ok((attempt.id, turn))
            }
            .boxed()
        });
        resume.await
    }

    pub(crate) async fn message(&self, what: &str, text: String) -> Result<Text> {
        check_message(what, &text)?;
        Ok(self.texts.keep(text).await?)
    }

    /// It is masked before it is cut, since the start of a credential would no longer be known for one.
    pub(crate) fn title_from(&self, prompt: &str) -> Text {
        flightdeck_domain::flight::title_from(&self.log.known.mask(prompt.to_owned()))
    }

    pub(crate) async fn optional_message(&self, what: &str, text: Option<String>) -> Result<Option<Text>> {
        futures::future::OptionFuture::from(text.map(|text| self.message(what, text))).await.transpose()
    }
}

impl UnitOfWork {
    /// Gives the number of the last turn that `command` queued, if it queued any.
    pub(crate) async fn queue_turn(
        &mut self,
        settings: &Settings,
        attempt: &AttemptState,
        command: ConversationCommand,
    ) -> Result<Option<u32>> {
        let conversation = &attempt.attempt.launch.conversation;
        self.change::<Conversation>(conversation, command).await?;
        self.start_if_room(settings, std::slice::from_ref(conversation)).await?;
        Ok(Some(self.need::<Conversation>(conversation).await?.last_turn)
            .filter(|turn| *turn > attempt.conversation.last_turn))
    }
}
