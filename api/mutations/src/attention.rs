//! Mutations on what waits for a person.

use async_graphql::{Context, ID, Object};
use flightdeck_schema::attention::AttentionItem;
use flightdeck_schema::scalar::{Position, Time};
use flightdeck_schema::{Result, app};
use flightdeck_supervision::attention::{attention_item, defer_attention};

use crate::{caller, input, payload};

input! {
    /// An item that has been seen.
    struct AcknowledgeAttentionInput {
        /// The item, or the short id of its request, or of an attempt or a conversation that has just one item.
        id: ID,
    }
}

input! {
    /// An item for later.
    struct SnoozeAttentionInput {
        /// The item, or the short id of its request, or of an attempt or a conversation that has just one item.
        id: ID,
        /// When it comes back.
        until: Time,
    }
}

payload! {
    /// An item after a change.
    struct AttentionPayload {
        /// The item. Null if its cause has gone meanwhile.
        item: Option<AttentionItem>,
    }
}

async fn defer(
    context: &Context<'_>,
    key: Option<String>,
    id: &str,
    until: Option<Time>,
) -> Result<AttentionPayload> {
    let app = app(context);
    let done = defer_attention(
        app.log(),
        &caller(context, key)?,
        id,
        until.map(|time| time.0),
    )
    .await?;
    let item = attention_item(app.log(), &done.reply)
        .await?
        .map(AttentionItem);
    Ok(AttentionPayload {
        item,
        position: Position(done.position),
    })
}

#[derive(Default)]
pub struct AttentionMutations;

#[Object]
impl AttentionMutations {
    /// Takes an item off the list. It settles nothing: an agent that asks still waits for its answer.
    async fn acknowledge_attention(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The item.")] input: AcknowledgeAttentionInput,
    ) -> Result<AttentionPayload> {
        defer(context, input.idempotency_key, &input.id, None).await
    }

    /// Takes an item off the list until a time. This replaces an earlier snooze or acknowledgement.
    async fn snooze_attention(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The item and the time.")] input: SnoozeAttentionInput,
    ) -> Result<AttentionPayload> {
        defer(context, input.idempotency_key, &input.id, Some(input.until)).await
    }
}
