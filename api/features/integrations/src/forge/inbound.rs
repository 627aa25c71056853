//! Takes the deliveries of forges' webhooks. Each only says where to look, so their order and their content do not matter.

use flightdeck_adapters::forge::inbound::{self, HeaderMap};
use flightdeck_domain::forge::InboundDelivery;
use flightdeck_domain::{ForgeId, boxed};
use flightdeck_kernel::Result;
use flightdeck_kernel::log::Log;

use super::client::forge_secret;
use super::forge_row;
use crate::Context;

/// What became of a forge's delivery.
pub enum Receipt {
    Accepted,
    Repeated,
    Ignored(&'static str),
}

/// It returns once the delivery is stored. Nothing is stored of one whose signature does not hold.
#[boxed]
pub async fn receive_delivery(
    context: &Context,
    name: &str,
    headers: &HeaderMap,
    body: &[u8],
) -> Result<Receipt> {
    context.core.log.require_active()?;
    let row = forge_row(&context.core.log, name).await?;
    let reference = row
        .connection
        .webhook_secret
        .as_ref()
        .ok_or_else(inbound::bad_signature)?;
    let secret = forge_secret(&context.core, &row.id(), reference)
        .await
        .map_err(|problem| {
            // The sender has proven nothing, so it is not told where the secret is kept.
            tracing::warn!(%problem, forge = name, "a delivery cannot be checked");
            inbound::bad_signature()
        })?;
    let delivery = inbound::read(&secret, headers, body)?;
    let topic = delivery.topic(&row.connection.address.repository);
    let delivery = InboundDelivery {
        ignored: topic.err().map(str::to_owned),
        ..delivery
    };
    if !context
        .core
        .log
        .store()
        .keep_hint(&row.id(), &delivery)
        .await?
    {
        return Ok(Receipt::Repeated);
    }
    Ok(topic.map_or_else(Receipt::Ignored, |topic| {
        context.rounds.hint(row.id(), topic);
        Receipt::Accepted
    }))
}

/// Newest first, each with its number, among those whose number is below `before`.
pub async fn received(
    log: &Log,
    forge: &ForgeId,
    before: Option<i64>,
    limit: usize,
) -> Result<Vec<(i64, InboundDelivery)>> {
    Ok(log
        .store()
        .hints(forge, before.unwrap_or(i64::MAX), limit)
        .await?)
}
