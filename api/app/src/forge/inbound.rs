//! Takes the deliveries of forges' webhooks. Each only says where to look, so their order and their content do not matter.

pub use flightdeck_adapters::forge::inbound::LARGEST_BODY;
use flightdeck_adapters::forge::inbound::{self, HeaderMap};
use flightdeck_domain::ForgeId;
use flightdeck_domain::forge::Delivery;

use crate::{App, Result};

pub enum Receipt {
    Accepted,
    Repeated,
    Ignored(&'static str),
}

impl App {
    /// It returns once the delivery is stored. Nothing is stored of one whose signature does not hold.
    pub async fn receive(&self, name: &str, headers: &HeaderMap, body: &[u8]) -> Result<Receipt> {
        self.require_active()?;
        let row = self.forge_row(name).await?;
        let reference = row.connection.webhook_secret.as_ref().ok_or_else(inbound::bad_signature)?;
        let secret = self.forge_secret(&row.id(), reference).await.map_err(|problem| {
            // The sender has proven nothing, so it is not told where the secret is kept.
            tracing::warn!(%problem, forge = name, "a delivery cannot be checked");
            inbound::bad_signature()
        })?;
        let delivery = inbound::read(&secret, headers, body)?;
        let topic = delivery.topic(&row.connection.address.repository);
        let delivery = Delivery { ignored: topic.err().map(str::to_owned), ..delivery };
        if !self.log.store().keep_hint(&row.id(), &delivery).await? {
            return Ok(Receipt::Repeated);
        }
        Ok(topic.map_or_else(Receipt::Ignored, |topic| {
            self.rounds.hint(row.id(), topic);
            Receipt::Accepted
        }))
    }

    /// Newest first, each with its number, among those whose number is below `before`.
    pub async fn received(&self, forge: &ForgeId, before: Option<i64>, limit: usize) -> Result<Vec<(i64, Delivery)>> {
        Ok(self.log.store().hints(forge, before.unwrap_or(i64::MAX), limit).await?)
    }
}
