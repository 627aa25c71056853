//! The SQL of the `forge_deliveries` table.

use flightdeck_domain::forge::InboundDelivery;
use flightdeck_domain::{ForgeId, boxed};

use super::{Store, StoreError};

/// Of each forge's deliveries, the latest so many stay.
const KEPT: i64 = 5000;

impl Store {
    /// Newest first, each with its number, among those whose number is below `before`.
    pub async fn hints(
        &self,
        forge: &ForgeId,
        before: i64,
        limit: usize,
    ) -> Result<Vec<(i64, InboundDelivery)>, StoreError> {
        let sql = "SELECT number, doc FROM forge_deliveries WHERE forge = $1 AND number < $2 ORDER BY number DESC LIMIT $3";
        let query = sqlx::query_as(sql)
            .bind(forge.as_str())
            .bind(before)
            .bind(limit as i64);
        let rows: Vec<(i64, String)> = query.fetch_all(&self.readers).await?;
        let read = |doc: &str| {
            serde_json::from_str(doc).map_err(|error| sqlx::Error::Decode(error.into()))
        };
        rows.iter()
            .map(|(number, doc)| Ok((*number, read(doc)?)))
            .collect()
    }

    /// False if one with this id is there already.
    #[boxed]
    pub async fn keep_hint(
        &self,
        forge: &ForgeId,
        delivery: &InboundDelivery,
    ) -> Result<bool, StoreError> {
        let mut transaction = self.writer.begin().await?;
        let insert = "INSERT INTO forge_deliveries (forge, number, id, doc) \
                      VALUES ($1, (SELECT COALESCE(MAX(number), 0) + 1 FROM forge_deliveries WHERE forge = $1), $2, $3) \
                      ON CONFLICT (forge, id) DO NOTHING RETURNING number";
        let insert = sqlx::query_scalar(insert)
            .bind(forge.as_str())
            .bind(&delivery.id);
        let number: Option<i64> = insert
            .bind(serde_json::json!(delivery).to_string())
            .fetch_optional(&mut *transaction)
            .await?;
        let prune = sqlx::query("DELETE FROM forge_deliveries WHERE forge = $1 AND number <= $2");
        prune
            .bind(forge.as_str())
            .bind(number.unwrap_or_default() - KEPT)
            .execute(&mut *transaction)
            .await?;
        transaction.commit().await?;
        Ok(number.is_some())
    }
}
