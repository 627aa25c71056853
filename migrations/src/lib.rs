//! The schema of the log and the dialect of each database. Each projection makes its own tables.
//!
//! A released migration is never edited, since its checksum is in users' databases. This crate is internal.

use std::sync::LazyLock;

use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::{AnyConnection, SqlSafeStr};

/// `sqlx::migrate!` would have cargo build sqlx, SQLite, TLS and tokio a second time, for the macro.
macro_rules! migrator {
    ($folder:literal) => {
        migrator!($folder: "0001_log" "0002_webhook_deliveries" "0003_forge_deliveries" "0004_dormant" "0005_lacks_deliveries" "0006_nodes")
    };
    ($folder:literal: $($name:literal)*) => {
        LazyLock::new(|| numbered(&[$(($name, include_str!(concat!("../", $folder, "/", $name, ".sql")))),*]))
    };
}

pub static SQLITE: LazyLock<Migrator> = migrator!("sqlite");
pub static POSTGRES: LazyLock<Migrator> = migrator!("postgres");

fn numbered(files: &[(&'static str, &'static str)]) -> Migrator {
    let migration = |((name, sql), version): (&(&'static str, &'static str), i64)| {
        Migration::new(
            version,
            (*name).into(),
            MigrationType::Simple,
            sql.into_sql_str(),
            false,
        )
    };
    Migrator::with_migrations(files.iter().zip(1..).map(migration).collect())
}

/// `sql` has a `?` for each value. PostgreSQL needs them numbered, and SQLite binds many far faster when they are not.
pub fn with_placeholders(sql: String, connection: &AnyConnection) -> String {
    if is_sqlite(connection) {
        return sql;
    }
    let mut pieces = sql.split('?');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.zip(1..).fold(first, |sql, (piece, number)| {
        sql + "$" + &number.to_string() + piece
    })
}

pub fn is_sqlite(connection: &AnyConnection) -> bool {
    connection.backend_name() == "SQLite"
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_file_is_a_migration() {
        for (folder, migrator) in [("sqlite", &super::SQLITE), ("postgres", &super::POSTGRES)] {
            let files =
                std::fs::read_dir(format!("{}/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap();
            assert_eq!(files.count(), migrator.iter().len());
        }
    }
}
