//! The schema of the log and the dialect of each database. Each projection makes its own tables.
//!
//! A released migration is never edited, since its checksum is in users' databases. This crate is internal.

use sqlx::AnyConnection;
use sqlx::migrate::Migrator;

pub static SQLITE: Migrator = sqlx::migrate!("./sqlite");
pub static POSTGRES: Migrator = sqlx::migrate!("./postgres");

/// `sql` has a `?` for each value. PostgreSQL needs them numbered, and SQLite binds many far faster when they are not.
pub fn with_placeholders(sql: String, connection: &AnyConnection) -> String {
    if is_sqlite(connection) {
        return sql;
    }
    let mut pieces = sql.split('?');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.zip(1..).fold(first, |sql, (piece, number)| sql + "$" + &number.to_string() + piece)
}

pub fn is_sqlite(connection: &AnyConnection) -> bool {
    connection.backend_name() == "SQLite"
}
