//! Mutations on the coordination inbox.

use async_graphql::{Context, ID, Object};
use flightdeck_app::App;
use flightdeck_domain::message::MessageKind;
use flightdeck_domain::{MessageId, message};
use flightdeck_kernel::Caller;
use flightdeck_kernel::log::Done;
use flightdeck_schema::message::{Artifact, Message, RecipientInput};
use flightdeck_schema::scalar::Position;
use flightdeck_schema::{Result, app};
use flightdeck_team::message::{
    NewMessage, acknowledge_message, archive_message, inbox_message, post, retry_message,
};

use crate::{caller, input, inputs_on, payload};

input! {
    /// A message to post.
    struct PostMessageInput {
        /// The Flight. An agent, and a reply, need not name it.
        flight_id: Option<ID>,
        /// Up to 50. The default is the sender of what it answers, or else `FLIGHT`.
        to: Option<Vec<RecipientInput>>,
        /// The default is `ANSWER` for a reply, and else `INSTRUCTION`.
        kind: Option<MessageKind>,
        /// 1 to 16,384 characters.
        body: String,
        /// Up to 8.
        artifacts: Option<Vec<Artifact>>,
        /// The message that it answers, and so acknowledges.
        reply_to_id: Option<ID>,
        /// A message with the same sender, recipient and key within five minutes is the first one again. With no key,
        /// one that says the same is.
        dedupe_key: Option<String>,
    }
}

inputs_on! {
    message_id: "The message.";

    /// A message to take note of.
    struct AcknowledgeMessageInput {
        /// Something to add.
        note: Option<String>,
    }
    /// A message to put away.
    struct ArchiveMessageInput {}
    /// A message whose delivery failed.
    struct RetryMessageInput {}
}

payload! {
    /// What was posted.
    struct PostMessagePayload {
        /// One for each recipient.
        messages: Vec<Message>,
    }
}

payload! {
    /// A message after a change.
    struct InboxPayload {
        /// The message.
        message: Message,
    }
}

impl InboxPayload {
    async fn of(app: &App, caller: &Caller, done: Done<MessageId>) -> Result<Self> {
        Ok(Self {
            message: Message(inbox_message(app.log(), &caller.actor, done.reply.as_str()).await?),
            position: Position(done.position),
        })
    }
}

#[derive(Default)]
pub struct MessageMutations;

#[Object]
impl MessageMutations {
    /// Puts a message in a Flight's inbox, and delivers it to the agents that can take it now. An agent may do this with
    /// its own token, in its own Flight.
    async fn post_message(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The message.")] input: PostMessageInput,
    ) -> Result<PostMessagePayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        let artifact = |it: &Artifact| {
            message::Artifact::new(&it.label, it.uri.as_deref(), it.mime_type.as_deref())
        };
        let new = NewMessage {
            flight: input.flight_id.map(|id| id.0),
            to: input
                .to
                .into_iter()
                .flatten()
                .map(RecipientInput::address)
                .collect::<Result<_>>()?,
            kind: input.kind,
            body: input.body,
            artifacts: input
                .artifacts
                .iter()
                .flatten()
                .map(artifact)
                .collect::<flightdeck_kernel::Result<_>>()?,
            reply_to: input.reply_to_id.map(|id| id.0),
            dedupe_key: input.dedupe_key,
        };
        let done = post(&app.core, &caller, new).await?;
        let mut messages = Vec::new();
        for id in &done.reply {
            messages.push(Message(
                inbox_message(app.log(), &caller.actor, id.as_str()).await?,
            ));
        }
        Ok(PostMessagePayload {
            messages,
            position: Position(done.position),
        })
    }

    /// Notes that the caller has seen a message. An agent may do this for those that it can read.
    async fn acknowledge_message(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The message.")] input: AcknowledgeMessageInput,
    ) -> Result<InboxPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        InboxPayload::of(
            app,
            &caller,
            acknowledge_message(&app.core, &caller, &input.message_id, input.note).await?,
        )
        .await
    }

    /// Puts a message away. If it was still queued, it is never delivered.
    async fn archive_message(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The message.")] input: ArchiveMessageInput,
    ) -> Result<InboxPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        InboxPayload::of(
            app,
            &caller,
            archive_message(app.log(), &caller, &input.message_id).await?,
        )
        .await
    }

    /// Queues a message again after its delivery failed.
    async fn retry_message(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The message.")] input: RetryMessageInput,
    ) -> Result<InboxPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        InboxPayload::of(
            app,
            &caller,
            retry_message(&app.core, &caller, &input.message_id).await?,
        )
        .await
    }
}
