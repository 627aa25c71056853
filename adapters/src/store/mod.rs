//! The event store, on SQLite or PostgreSQL. One SQL text serves both.
//!
//! Positions come from a head row that each writer locks. A database sequence would not do: its numbers commit out
//! of order, so a reader that follows it skips rows for good.

mod connect;
mod deliveries;
mod events;
mod hints;
mod nodes;
mod pooler;
mod upkeep;

use chrono::{DateTime, Utc};
use flightdeck_domain::log::{Envelope, Stored};
use flightdeck_domain::{Code, Explain, LogId, Position, boxed};
pub use sqlx::AnyConnection;
use sqlx::pool::PoolConnection;
use sqlx::{Any, AnyPool};

pub use self::connect::DatabaseUrl;
pub use self::events::{EventFilter, Indexed, position_at, read_events, read_indexed};

pub use self::nodes::{Leadership, Node};
pub use self::upkeep::DeliveryRow;

/// For reading. Hold it briefly: there are few.
pub type Connection = PoolConnection<Any>;

/// The database's connections, for the writer and for readers.
#[derive(Clone)]
pub struct Store {
    /// One connection, so that a crowd of readers never keeps the writer waiting.
    writer: AnyPool,
    readers: AnyPool,
}

/// The end of the log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    pub log: LogId,
    pub position: Position,
    /// The last event's hash, or the log's id while it is empty.
    pub hash: String,
    pub at: DateTime<Utc>,
}

type HeadRow = (String, i64, String, i64);

impl From<HeadRow> for Head {
    fn from((log, position, hash, at): HeadRow) -> Self {
        let at = DateTime::from_timestamp_micros(at).unwrap_or_default();
        Self {
            log: log.into(),
            position: Position(position),
            hash,
            at,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the database URL is neither `sqlite:PATH` nor `postgres://USER@HOST/NAME`")]
    UnknownScheme,
    #[error("cannot open the database {url}: {source}")]
    Unreachable {
        url: DatabaseUrl,
        source: sqlx::Error,
    },
    #[error("the database was written by a newer Flightdeck (schema version {0})")]
    TooNew(i64),
    #[error(
        "the database was written by another version of Flightdeck, and a read-only server does not change it"
    )]
    TooOld,
    #[error("there is no log to read in {url}: {cause}")]
    NoLog { url: DatabaseUrl, cause: String },
    #[error(
        "the database is behind a pool in transaction mode, such as PgBouncer's, and Flightdeck needs sessions"
    )]
    TransactionPool,
    #[error("cannot migrate the database: {0}")]
    Migration(sqlx::migrate::MigrateError),
    #[error("the database failed: {0}")]
    Failed(#[from] sqlx::Error),
}

impl Explain for StoreError {
    fn code(&self) -> Code {
        match self {
            Self::UnknownScheme | Self::TransactionPool => Code::InvalidConfig,
            Self::TooNew(_) => Code::LogUnreadable,
            Self::TooOld => Code::ReadOnly,
            Self::NoLog { .. } => Code::NotFound,
            Self::Unreachable { .. } | Self::Migration(_) | Self::Failed(_) => {
                Code::StoreUnavailable
            }
        }
    }

    fn hint(&self) -> String {
        match self {
            Self::UnknownScheme => "correct `--database-url`, or leave it out to use SQLite in the data folder.",
            Self::TooNew(_) => "upgrade Flightdeck. The database was not changed.",
            Self::TooOld => "read it with the version that wrote it, or import an export of it into a new data folder.",
            Self::NoLog { .. } => "check `--data-dir` and `--database-url`. `flightdeck log import` fills a new one.",
            Self::TransactionPool => "set `pool_mode = session` for it, or give the URL of PostgreSQL itself.",
            Self::Unreachable { source, .. } if source.to_string().contains(pooler::REFUSED) => {
                "add `extra_float_digits` to PgBouncer's `ignore_startup_parameters`."
            }
            Self::Unreachable { .. } | Self::Migration(_) => "check the URL, and that the database is up and writable.",
            Self::Failed(_) => "check the database and its disk. Retry with the same idempotency key to be safe.",
        }
        .into()
    }
}

impl Store {
    #[boxed]
    pub async fn read(&self) -> Result<Connection, StoreError> {
        Ok(self.readers.acquire().await?)
    }

    #[boxed]
    pub async fn head(&self) -> Result<Head, StoreError> {
        let head =
            sqlx::query_as::<_, HeadRow>("SELECT log_id, position, hash, at_micros FROM log_head");
        Ok(head.fetch_one(&self.readers).await?.into())
    }

    /// Opens a transaction that holds the lock on the log.
    #[boxed]
    pub async fn begin(&self) -> Result<Transaction, StoreError> {
        let mut inner = self.writer.begin().await?;
        let lock = "UPDATE log_head SET position = position RETURNING log_id, position, hash, at_micros, epoch";
        let row = sqlx::query_as::<_, (String, i64, String, i64, i64)>(lock)
            .fetch_all(&mut *inner)
            .await?
            .pop();
        let (log, position, hash, at, epoch) = row.ok_or(sqlx::Error::RowNotFound)?;
        Ok(Transaction {
            inner,
            head: (log, position, hash, at).into(),
            epoch: epoch as u64,
        })
    }

    #[boxed]
    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}

/// Dropping it rolls it back.
pub struct Transaction {
    inner: sqlx::Transaction<'static, Any>,
    head: Head,
    /// The leader's. It cannot change while this is open.
    pub epoch: u64,
}

impl Transaction {
    pub fn head(&self) -> &Head {
        &self.head
    }

    pub fn connection(&mut self) -> &mut AnyConnection {
        &mut self.inner
    }

    /// Appends events that were sealed onto [`Self::head`], and moves the head.
    #[boxed]
    pub async fn append(&mut self, events: &[(&Envelope, &Stored)]) -> Result<(), StoreError> {
        let Some((envelope, stored)) = events.last() else {
            return Ok(());
        };
        events::insert(&mut self.inner, events).await?;
        sqlx::query("UPDATE log_head SET position = $1, hash = $2, at_micros = $3")
            .bind(stored.position.0)
            .bind(stored.hash.as_str())
            .bind(envelope.at.timestamp_micros())
            .execute(&mut *self.inner)
            .await?;
        self.head.position = stored.position;
        self.head.hash = stored.hash.clone();
        self.head.at = envelope.at;
        Ok(())
    }

    #[boxed]
    pub async fn commit(self) -> Result<(), StoreError> {
        Ok(self.inner.commit().await?)
    }

    #[boxed]
    pub async fn roll_back(self) -> Result<(), StoreError> {
        Ok(self.inner.rollback().await?)
    }
}
