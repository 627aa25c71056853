//! The SQL of the `webhook_deliveries` table.

use flightdeck_domain::webhook::WebhookTry;
use flightdeck_domain::{WebhookId, boxed};

use super::{Store, StoreError};

/// Of each webhook's deliveries, the latest so many stay.
const KEPT: i64 = 1000;

impl Store {
    /// Newest first, among those whose number is below `before`.
    pub async fn deliveries(
        &self,
        webhook: &WebhookId,
        before: i64,
        limit: usize,
    ) -> Result<Vec<WebhookTry>, StoreError> {
        let sql = "SELECT doc FROM webhook_deliveries WHERE webhook = $1 AND number < $2 ORDER BY number DESC LIMIT $3";
        let query = sqlx::query_scalar(sql)
            .bind(webhook.as_str())
            .bind(before)
            .bind(limit as i64);
        let docs: Vec<String> = query.fetch_all(&self.readers).await?;
        docs.iter()
            .map(|doc| {
                Ok(serde_json::from_str(doc).map_err(|error| sqlx::Error::Decode(error.into()))?)
            })
            .collect()
    }

    #[boxed]
    pub async fn keep_delivery(
        &self,
        webhook: &WebhookId,
        delivery: &WebhookTry,
    ) -> Result<(), StoreError> {
        let mut transaction = self.writer.begin().await?;
        // A try that was dropped as it was being kept may have got there first.
        let insert = "INSERT INTO webhook_deliveries (webhook, number, doc) VALUES ($1, $2, $3) \
                      ON CONFLICT (webhook, number) DO UPDATE SET doc = excluded.doc";
        let doc = serde_json::json!(delivery).to_string();
        sqlx::query(insert)
            .bind(webhook.as_str())
            .bind(delivery.number)
            .bind(doc)
            .execute(&mut *transaction)
            .await?;
        let prune =
            sqlx::query("DELETE FROM webhook_deliveries WHERE webhook = $1 AND number <= $2");
        prune
            .bind(webhook.as_str())
            .bind(delivery.number - KEPT)
            .execute(&mut *transaction)
            .await?;
        Ok(transaction.commit().await?)
    }
}
