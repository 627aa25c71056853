//! Mutations on conversations.

use async_graphql::{Context, ID, Object};
use flightdeck_adapters::host::Environment;
use flightdeck_app::App;
use flightdeck_core::attempt::{attempt_rows, restore, snapshot};
use flightdeck_core::conversation::{
    SettingsChange, ask_aside, change_conversation, conversation_rows, discard_conversation,
    interrupt, land_conversation, report_progress, resume_conversation, say,
};
use flightdeck_core::worktree::LandingInput;
use flightdeck_domain::ConversationId;
use flightdeck_domain::conversation::Permissions;
use flightdeck_kernel::log::Done;
use flightdeck_schema::attempt::Attempt;
use flightdeck_schema::conversation::Conversation;
use flightdeck_schema::scalar::{Position, int};
use flightdeck_schema::{Result, app};

use crate::{caller, input, inputs_on, payload};

inputs_on! {
    conversation_id: "The conversation, or the attempt that has it.";

    /// A message.
    struct SendToConversationInput {
        /// What the agent is told, in up to 1 MiB.
        text: String,
        /// Whether it should join the running turn. With a driver that cannot do that, it is queued.
        steer: Option<bool>,
        /// Laid over what the conversation had, for the agent's next process.
        environment: Environment,
    }

    /// A conversation to take up again.
    struct ResumeConversationInput {
        /// What the agent is told. Without it, a turn that did not end well is asked again.
        text: Option<String>,
        /// Laid over what the conversation had, as for a corrected key.
        environment: Environment,
    }

    /// A conversation whose worktree is to be saved.
    struct SnapshotConversationInput {}

    /// A turn to interrupt.
    struct InterruptConversationInput {}

    /// New settings. What is left out stays as it is.
    struct ChangeConversationInput {
        /// Another model of the same agent.
        model: Option<String>,
        /// Another permission mode, as when a plan has been agreed.
        permissions: Option<Permissions>,
    }

    /// A side question.
    struct AskAsideInput {
        /// The question.
        text: String,
        /// Laid over what the conversation had.
        environment: Environment,
    }

    /// A conversation whose worktree is to land.
    struct LandConversationInput {
        /// The commit message. The default is its title. A `Flightdeck-Conversation` trailer is added.
        message: Option<String>,
        /// Why it is to land even if checks fail on the tree that would land, in 3 to 2,000 characters.
        override_reason: Option<String>,
        /// Laid over the server's own, for the setup commands, the commit hooks and signing.
        environment: Environment,
    }

    /// A conversation to put away.
    struct DiscardConversationInput {}

    /// A conversation whose work is to be restored.
    struct RestoreConversationInput {
        /// An absolute path on its host, where there is nothing yet, or an empty folder.
        path: String,
    }
}

payload! {
    /// A conversation after a change.
    struct ConversationPayload {
        /// The conversation.
        conversation: Conversation,
        /// The attempt that it belongs to, if any.
        attempt: Option<Attempt>,
    }
}

payload! {
    /// A conversation with new settings.
    struct ChangeConversationPayload {
        /// The conversation.
        conversation: Conversation,
        /// The attempt that it belongs to, if any.
        attempt: Option<Attempt>,
        /// What the caller should know, such as that the new model has no price.
        warnings: Vec<String>,
    }
}

payload! {
    /// A message that was taken.
    struct MessagePayload {
        /// The conversation.
        conversation: Conversation,
        /// The number of the turn that has the message.
        turn: i32,
        /// Whether it joined the turn that was running.
        steered: bool,
    }
}

payload! {
    /// A conversation that was taken up again.
    struct ResumeConversationPayload {
        /// The conversation.
        conversation: Conversation,
        /// The number of its new turn. Null when only its worktree is brought back.
        turn: Option<i32>,
    }
}

pub(crate) async fn conversation(app: &App, id: &ConversationId) -> Result<Conversation> {
    Ok(conversation_rows(app.log(), id.as_str()).await?.into())
}

impl ConversationPayload {
    pub(crate) async fn of(app: &App, done: Done<ConversationId>) -> Result<Self> {
        let conversation = conversation(app, &done.reply).await?;
        let attempt = match conversation.rows.conversation.terms.attempt() {
            Some(attempt) => Some(attempt_rows(app.log(), attempt.as_str()).await?.into()),
            None => None,
        };
        Ok(Self {
            conversation,
            attempt,
            position: Position(done.position),
        })
    }
}

input! {
    /// How an agent's work goes.
    struct ReportProgressInput {
        /// One line of up to 500 characters.
        text: String,
    }
}

payload! {
    /// Where a report went.
    struct ReportProgressPayload {
        /// The agent's conversation.
        conversation_id: ID,
    }
}

#[derive(Default)]
pub struct ConversationMutations;

#[Object]
impl ConversationMutations {
    /// Gives the agent a message: as its next turn, or in the middle of this one. For a conversation on its own, this
    /// also takes it up again after a failure, an interruption or a discard.
    async fn send_to_conversation(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The conversation and the text.")] input: SendToConversationInput,
    ) -> Result<MessagePayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        let steer = input.steer.unwrap_or_default();
        let environment = input.environment;
        let Done {
            reply: (id, turn, steered),
            position,
        } = say(
            &app.core,
            &caller,
            &input.conversation_id,
            input.text,
            steer,
            &environment,
        )
        .await?;
        Ok(MessagePayload {
            conversation: conversation(app, &id).await?,
            turn: int(turn),
            steered,
            position: Position(position),
        })
    }

    /// Takes up a conversation on its own after a failure, an interruption, a discard or a landing that failed.
    async fn resume_conversation(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The conversation.")] input: ResumeConversationInput,
    ) -> Result<ResumeConversationPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        let Done {
            reply: (id, turn),
            position,
        } = resume_conversation(
            &app.core,
            &caller,
            &input.conversation_id,
            input.text,
            &input.environment,
        )
        .await?;
        let conversation = conversation(app, &id).await?;
        Ok(ResumeConversationPayload {
            conversation,
            turn: turn.map(int),
            position: Position(position),
        })
    }

    /// Saves a conversation's worktree now, so that its diff shows edits by hand. Without one, it does nothing.
    async fn snapshot_conversation(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The conversation.")] input: SnapshotConversationInput,
    ) -> Result<ConversationPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        ConversationPayload::of(
            app,
            snapshot(&app.core, &caller, &input.conversation_id).await?,
        )
        .await
    }

    /// Ends the running turn and its commands. The work so far is saved, and the session and any waiting messages remain.
    async fn interrupt_conversation(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The conversation.")] input: InterruptConversationInput,
    ) -> Result<ConversationPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        ConversationPayload::of(
            app,
            interrupt(app.log(), &caller, &input.conversation_id).await?,
        )
        .await
    }

    /// Changes the model or the permission mode, from the next turn on.
    async fn change_conversation(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The conversation and its new settings.")] input: ChangeConversationInput,
    ) -> Result<ChangeConversationPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        let change = SettingsChange {
            model: input.model,
            permissions: input.permissions,
        };
        let (done, warnings) =
            change_conversation(&app.core, &caller, &input.conversation_id, change).await?;
        let ConversationPayload {
            conversation,
            attempt,
            position,
        } = ConversationPayload::of(app, done).await?;
        Ok(ChangeConversationPayload {
            conversation,
            attempt,
            warnings,
            position,
        })
    }

    /// Puts a question to a read-only copy of a conversation, which is itself left as it was. The payload is the copy.
    async fn ask_aside(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The conversation and the question.")] input: AskAsideInput,
    ) -> Result<ConversationPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        let asked = ask_aside(
            &app.core,
            &caller,
            &input.conversation_id,
            input.text,
            &input.environment,
        )
        .await?;
        ConversationPayload::of(app, asked).await
    }

    /// Asks for what the worktree of a conversation on its own holds now to become one commit on its base.
    /// `Conversation.landing` tells how that went.
    async fn land_conversation(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The conversation.")] input: LandConversationInput,
    ) -> Result<ConversationPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        let asked = LandingInput {
            message: input.message,
            reject_others: false,
            override_reason: input.override_reason,
            environment: input.environment,
        };
        ConversationPayload::of(
            app,
            land_conversation(&app.core, &caller, &input.conversation_id, asked).await?,
        )
        .await
    }

    /// Ends the processes of a conversation on its own, and has its worktree saved and removed.
    async fn discard_conversation(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The conversation.")] input: DiscardConversationInput,
    ) -> Result<ConversationPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        ConversationPayload::of(
            app,
            discard_conversation(&app.core, &caller, &input.conversation_id).await?,
        )
        .await
    }

    /// Writes the latest snapshot of a conversation's worktree to a new folder.
    async fn restore_conversation(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The conversation and the folder.")] input: RestoreConversationInput,
    ) -> Result<ConversationPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        ConversationPayload::of(
            app,
            restore(&app.core, &caller, &input.conversation_id, input.path).await?,
        )
        .await
    }

    /// Puts a line in an agent's transcript, and makes it its `activity`. Only that agent's own token may do this.
    async fn report_progress(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The report.")] input: ReportProgressInput,
    ) -> Result<ReportProgressPayload> {
        let done = report_progress(
            app(context).log(),
            &caller(context, input.idempotency_key)?,
            &input.text,
        )
        .await?;
        Ok(ReportProgressPayload {
            conversation_id: done.reply.into(),
            position: Position(done.position),
        })
    }
}
