//! The SQL of imports, backups and redactions, which go beyond appending.

use std::time::Duration;

use flightdeck_domain::log::Stored;
use flightdeck_domain::{LogId, boxed};
use sqlx::{AssertSqlSafe, Executor, Row as _};

use super::{Store, StoreError, Transaction};

/// The tables that are neither the log nor a view of it, and hold what others said.
const SIDE_TABLES: [(&str, &str); 2] = [
    ("webhook_deliveries", "webhook"),
    ("forge_deliveries", "forge"),
];
const PURGE_TRIES: usize = 20;

/// A webhook's id, the number of a try, and the try.
pub type DeliveryRow = (String, i64, String);

impl Store {
    pub async fn is_dormant(&self) -> Result<bool, StoreError> {
        Ok(sqlx::query_scalar::<_, i64>("SELECT dormant FROM log_head")
            .fetch_one(&self.readers)
            .await?
            != 0)
    }

    pub async fn all_deliveries(&self) -> Result<Vec<DeliveryRow>, StoreError> {
        Ok(
            sqlx::query_as("SELECT webhook, number, doc FROM webhook_deliveries")
                .fetch_all(&self.readers)
                .await?,
        )
    }

    /// Rewrites the rows for which `scrub` gives a new text.
    pub async fn scrub_side_tables(
        &self,
        scrub: impl Fn(&str) -> Option<String>,
    ) -> Result<(), StoreError> {
        for (table, owner) in SIDE_TABLES {
            let rows = sqlx::query_as(AssertSqlSafe(format!(
                "SELECT {owner}, number, doc FROM {table}"
            )));
            for (id, number, doc) in rows.fetch_all(&self.readers).await? as Vec<DeliveryRow> {
                let Some(doc) = scrub(&doc) else { continue };
                let update = sqlx::query(AssertSqlSafe(format!(
                    "UPDATE {table} SET doc = $1 WHERE {owner} = $2 AND number = $3"
                )));
                update
                    .bind(doc)
                    .bind(id)
                    .bind(number)
                    .execute(&self.writer)
                    .await?;
            }
        }
        Ok(())
    }

    /// Leaves nothing that was overwritten in SQLite's files. False if a reader kept its write-ahead log from being emptied.
    #[boxed]
    pub async fn purge(&self) -> Result<bool, StoreError> {
        let mut connection = self.writer.acquire().await?;
        if connection.backend_name() != "SQLite" {
            return connection
                .execute("VACUUM")
                .await
                .map(|_| true)
                .map_err(Into::into);
        }
        connection.execute("VACUUM").await?;
        for _ in 0..PURGE_TRIES {
            if connection
                .fetch_one("PRAGMA wal_checkpoint(TRUNCATE)")
                .await?
                .try_get::<i64, _>(0)?
                == 0
            {
                return Ok(true);
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(false)
    }
}

impl Transaction {
    /// Makes an empty log the copy of another, on which nothing acts.
    #[boxed]
    pub async fn become_copy_of(
        &mut self,
        log: &LogId,
        lacks_deliveries: bool,
    ) -> Result<(), StoreError> {
        sqlx::query(
            "UPDATE log_head SET log_id = $1, hash = $1, dormant = 1, lacks_deliveries = $2",
        )
        .bind(log.as_str())
        .bind(i64::from(lacks_deliveries))
        .execute(&mut *self.inner)
        .await?;
        self.inner.execute("DELETE FROM projections").await?;
        self.head.hash = log.to_string();
        self.head.log = log.clone();
        Ok(())
    }

    /// Gives whether the copy came without its webhooks' deliveries.
    #[boxed]
    pub async fn wake(&mut self) -> Result<bool, StoreError> {
        let lacks: i64 = sqlx::query_scalar("SELECT lacks_deliveries FROM log_head")
            .fetch_one(&mut *self.inner)
            .await?;
        self.inner
            .execute("UPDATE log_head SET dormant = 0, lacks_deliveries = 0")
            .await?;
        Ok(lacks != 0)
    }

    #[boxed]
    pub async fn put_delivery(
        &mut self,
        (webhook, number, doc): DeliveryRow,
    ) -> Result<(), StoreError> {
        let insert = sqlx::query(
            "INSERT INTO webhook_deliveries (webhook, number, doc) VALUES ($1, $2, $3)",
        );
        Ok(insert
            .bind(webhook)
            .bind(number)
            .bind(doc)
            .execute(&mut *self.inner)
            .await
            .map(drop)?)
    }

    pub async fn rewrite_content(&mut self, stored: &Stored) -> Result<(), StoreError> {
        let update = sqlx::query("UPDATE events SET content = $1 WHERE position = $2")
            .bind(&*stored.content);
        Ok(update
            .bind(stored.position.0)
            .execute(&mut *self.inner)
            .await
            .map(drop)?)
    }

    /// What is done from here on is taken back by [`Self::end_trial`].
    pub async fn begin_trial(&mut self) -> Result<(), StoreError> {
        Ok(self.inner.execute("SAVEPOINT trial").await.map(drop)?)
    }

    pub async fn end_trial(&mut self) -> Result<(), StoreError> {
        Ok(self
            .inner
            .execute("ROLLBACK TO SAVEPOINT trial")
            .await
            .map(drop)?)
    }
}
