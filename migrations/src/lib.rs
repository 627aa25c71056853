//! The schema of the log, for each database. Read models are not here: each projection makes its own tables.
//!
//! A released migration is never edited, since its checksum is in users' databases. This crate is internal.

use sqlx::migrate::Migrator;

pub static SQLITE: Migrator = sqlx::migrate!("./sqlite");
pub static POSTGRES: Migrator = sqlx::migrate!("./postgres");
