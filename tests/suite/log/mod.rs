//! The log and its views, through the API, on SQLite and on PostgreSQL.

mod following;
mod history;
mod pooler;
pub mod rebuild;
mod writing;

use flightdeck_adapters::store::{DatabaseUrl, Store};
use serde_json::{Value, json};

use crate::fixture::{Api, Database, Deck};

pub fn draft(title: &str) -> Value {
    json!({ "title": title, "objective": "An objective", "projectPath": "/nowhere/yet" })
}

async fn create(api: &Api, input: Value) -> Value {
    api.mutate("createFlight", input, "position flight { id shortId }")
        .await
}

pub fn position(of: &Value) -> i64 {
    of["position"].as_str().unwrap().parse().unwrap()
}

/// The server's database, behind its back.
pub async fn store(deck: &Deck, database: &Database) -> Store {
    let url = match database {
        Database::Sqlite => DatabaseUrl::sqlite(&deck.path("data/flightdeck.db")),
        Database::Postgres { url } => DatabaseUrl::parse(url).unwrap(),
    };
    Store::open(&url, "log_unused".into()).await.unwrap()
}

pub async fn sql(store: &Store, statement: String) {
    sqlx::query(sqlx::AssertSqlSafe(statement))
        .execute(&mut *store.read().await.unwrap())
        .await
        .unwrap();
}
