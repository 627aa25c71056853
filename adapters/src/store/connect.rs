//! Opens a database, sets it up for durability, and migrates it.

use std::fmt::{self, Write as _};
use std::path::Path;
use std::time::Duration;

use flightdeck_domain::{LogId, boxed};
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::migrate::{MigrateError, Migrator};
use sqlx::{AnyConnection, AnyPool, Connection, Executor};

use super::{Store, StoreError, pooler};

const SQLITE_SESSION: &str = "PRAGMA busy_timeout = 10000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; \
                              PRAGMA fullfsync = ON; PRAGMA secure_delete = ON";
/// A node that stalls while it holds the head row must not block the others for ever.
const POSTGRES_SESSION: &str = "SET lock_timeout = '30s'; SET idle_in_transaction_session_timeout = '20s'; \
                                SET client_min_messages = warning";
const SQLITE_READING: &str = "PRAGMA busy_timeout = 10000";
const READERS: u32 = 6;

/// Its `Display` and `Debug` hide any password.
#[derive(Clone, PartialEq, Eq)]
pub struct DatabaseUrl(String);

impl DatabaseUrl {
    pub fn parse(url: &str) -> Result<Self, StoreError> {
        match url.split_once(':') {
            Some(("postgres" | "postgresql", _)) => Ok(Self(url.to_owned())),
            // Each connection to a database in memory would get one of its own.
            Some(("sqlite", rest))
                if !rest.trim_matches('/').is_empty() && !rest.contains(":memory:") =>
            {
                Ok(Self(url.to_owned()))
            }
            _ => Err(StoreError::UnknownScheme),
        }
    }

    pub fn sqlite(file: &Path) -> Self {
        let mut url = String::from("sqlite://");
        for byte in file.as_os_str().as_encoded_bytes() {
            if byte.is_ascii_alphanumeric() || b"/-_.".contains(byte) {
                url.push(char::from(*byte));
            } else {
                let _ = write!(url, "%{byte:02X}");
            }
        }
        Self(url)
    }

    pub fn is_sqlite(&self) -> bool {
        self.0.starts_with("sqlite:")
    }

    fn options(&self, sqlite_mode: &str) -> Result<AnyConnectOptions, sqlx::Error> {
        if self.is_sqlite() && !self.0.contains("mode=") {
            let separator = if self.0.contains('?') { '&' } else { '?' };
            return format!("{}{separator}mode={sqlite_mode}", self.0).parse();
        }
        self.0.parse()
    }
}

impl fmt::Display for DatabaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let login = self.0.split_once("://").filter(|_| !self.is_sqlite());
        let login = login.and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?)));
        let shown = match login {
            Some((scheme, (login, place))) => match login.split_once(':') {
                Some((user, _)) => format!("{scheme}://{user}:***@{place}"),
                None => self.0.clone(),
            },
            None => self.0.clone(),
        };
        // A password may also be a parameter.
        f.write_str(shown.split('?').next().unwrap_or_default())
    }
}

impl fmt::Debug for DatabaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Store {
    /// Opens the database, making or migrating it as need be. `new_log` becomes its id if it has none yet.
    pub async fn open(url: &DatabaseUrl, new_log: LogId) -> Result<Self, StoreError> {
        sqlx::any::install_default_drivers();
        let unreachable = |source| StoreError::Unreachable {
            url: url.clone(),
            source,
        };
        let mut options = url.options("rwc").map_err(unreachable)?;
        let (session, migrator) = match url.is_sqlite() {
            true => (SQLITE_SESSION, &*flightdeck_migrations::SQLITE),
            false => (POSTGRES_SESSION, &*flightdeck_migrations::POSTGRES),
        };

        // A pool would retry a refused connection until its deadline, and then report only the deadline.
        let mut first = connect(&mut options).await.map_err(unreachable)?;
        if url.is_sqlite() {
            // SQLite gives its write-ahead log the same mode. A file of another user's is theirs to keep private.
            let file =
                sqlx::query_scalar("SELECT file FROM pragma_database_list WHERE name = 'main'");
            let file: String = file.fetch_one(&mut first).await.map_err(unreachable)?;
            let _ =
                std::fs::set_permissions(file, std::os::unix::fs::PermissionsExt::from_mode(0o600));
        } else {
            pooler::require_sessions(&mut first, &options).await?;
        }
        first.execute(session).await.map_err(unreachable)?;
        migrate(&mut first, migrator, &new_log).await?;
        first.close().await?;

        Ok(Self::pooled(url, options, session))
    }

    /// Opens a database as it is. One that would have to be made or migrated is refused.
    #[boxed]
    pub async fn open_as_it_is(url: &DatabaseUrl) -> Result<Self, StoreError> {
        sqlx::any::install_default_drivers();
        let unreachable = |source| StoreError::Unreachable {
            url: url.clone(),
            source,
        };
        let no_log = |error| match error {
            sqlx::Error::Database(cause) => StoreError::NoLog {
                url: url.clone(),
                cause: cause.to_string(),
            },
            other => unreachable(other),
        };
        // Not `ro`, which cannot open a database whose write-ahead log has been tidied away.
        let mut options = url.options("rw").map_err(unreachable)?;
        let (session, migrator) = match url.is_sqlite() {
            true => (SQLITE_READING, &*flightdeck_migrations::SQLITE),
            false => (POSTGRES_SESSION, &*flightdeck_migrations::POSTGRES),
        };
        let mut first = connect(&mut options).await.map_err(no_log)?;
        first.execute(session).await.map_err(unreachable)?;
        let applied = sqlx::query_scalar("SELECT version FROM _sqlx_migrations");
        let applied: Vec<i64> = applied.fetch_all(&mut first).await.map_err(no_log)?;
        first.close().await?;
        match applied
            .iter()
            .find(|version| !migrator.version_exists(**version))
        {
            Some(version) => Err(StoreError::TooNew(*version)),
            None if applied.len() < migrator.iter().len() => Err(StoreError::TooOld),
            None => Ok(Self::pooled(url, options, session)),
        }
    }

    fn pooled(url: &DatabaseUrl, options: AnyConnectOptions, session: &'static str) -> Self {
        let pool = |size| pool(options.clone(), size, session, !url.is_sqlite());
        Self {
            writer: pool(1),
            readers: pool(READERS),
        }
    }
}

/// It changes `options` to those that worked.
async fn connect(options: &mut AnyConnectOptions) -> Result<AnyConnection, sqlx::Error> {
    match AnyConnection::connect_with(options).await {
        Err(error) if error.to_string().contains(pooler::REFUSED) => {
            *options = pooler::relayed(options).await?;
            AnyConnection::connect_with(options).await
        }
        connected => connected,
    }
}

async fn migrate(
    connection: &mut AnyConnection,
    migrator: &Migrator,
    new_log: &LogId,
) -> Result<(), StoreError> {
    migrator
        .run(&mut *connection)
        .await
        .map_err(|error| match error {
            MigrateError::VersionMissing(version) => StoreError::TooNew(version),
            other => StoreError::Migration(other),
        })?;
    let begin = "INSERT INTO log_head (id, log_id, position, hash, at_micros) VALUES (1, $1, 0, $1, 0) \
                 ON CONFLICT DO NOTHING";
    sqlx::query(begin)
        .bind(new_log.as_str())
        .execute(connection)
        .await?;
    Ok(())
}

fn pool(options: AnyConnectOptions, size: u32, session: &'static str, may_drop: bool) -> AnyPool {
    AnyPoolOptions::new()
        .max_connections(size)
        // A command waits 20 seconds for its first answer, and should hear that the database is away.
        .acquire_timeout(Duration::from_secs(if may_drop { 15 } else { 30 }))
        .test_before_acquire(may_drop)
        .after_connect(move |connection, _| {
            Box::pin(async move { connection.execute(session).await.map(drop) })
        })
        .connect_lazy_with(options)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_never_shown() {
        for (url, shown) in [
            (
                "postgres://deck:s3@cr?et@db:5432/log",
                "postgres://deck:***@db:5432/log",
            ),
            ("postgresql://db/log?password=s3cret", "postgresql://db/log"),
            ("sqlite:///data/a:b@c.db", "sqlite:///data/a:b@c.db"),
        ] {
            assert_eq!(DatabaseUrl::parse(url).unwrap().to_string(), shown);
        }
    }

    #[test]
    fn only_a_database_that_lasts_is_taken() {
        for url in ["sqlite::memory:", "sqlite://", "mysql://db/log", "log.db"] {
            assert!(
                matches!(DatabaseUrl::parse(url), Err(StoreError::UnknownScheme)),
                "{url}"
            );
        }
    }

    #[tokio::test]
    async fn sqlite_needs_no_set_up_keeps_its_id_and_syncs_every_commit() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("a b?c#d%20 界.db");
        Store::open(&DatabaseUrl::sqlite(&file), "log_1".into())
            .await
            .unwrap()
            .close()
            .await;
        let store = Store::open(&DatabaseUrl::sqlite(&file), "log_2".into())
            .await
            .unwrap();
        assert!(file.exists());
        assert_eq!(store.head().await.unwrap().log.as_str(), "log_1");
        let mut transaction = store.begin().await.unwrap();
        let synchronous = sqlx::query_scalar::<_, i64>("PRAGMA synchronous")
            .fetch_one(transaction.connection())
            .await;
        assert_eq!(synchronous.unwrap(), 2, "2 is FULL");
    }

    #[tokio::test]
    async fn a_database_from_a_newer_version_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let url = DatabaseUrl::sqlite(&folder.path().join("log.db"));
        let store = Store::open(&url, "log_1".into()).await.unwrap();
        let later = "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time) \
                     VALUES (9999, 'later', TRUE, x'00', 0)";
        store.read().await.unwrap().execute(later).await.unwrap();
        assert!(matches!(
            Store::open(&url, "log_2".into()).await,
            Err(StoreError::TooNew(9999))
        ));
        assert!(matches!(
            Store::open_as_it_is(&url).await,
            Err(StoreError::TooNew(9999))
        ));
    }
}
