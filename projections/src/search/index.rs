//! The inverted index: a row for each term of each document. Its key holds every column, so a search reads nothing else.
//!
//! Neither database's own full-text index is used, since they split, stem and rank differently.

use std::collections::BTreeMap;

use flightdeck_domain::search::Weights;
use flightdeck_migrations::is_sqlite;
use sqlx::{AnyConnection, Row as _};

use super::Document;
use crate::select::Statement;
use crate::{Shared, ViewError};

/// How many documents' terms are written, or read back, at a time.
const AT_ONCE: usize = 200;

pub(crate) async fn recreate(connection: &mut AnyConnection) -> Result<(), ViewError> {
    // Terms are compared by their bytes, so that those with one prefix lie together.
    let (collation, layout) = if is_sqlite(connection) {
        ("BINARY", "WITHOUT ROWID")
    } else {
        ("\"C\"", "")
    };
    let create = format!(
        "CREATE TABLE view_terms (term TEXT COLLATE {collation}, place BIGINT, document BIGINT, kind BIGINT, weight BIGINT, \
         PRIMARY KEY (term, place, document, kind, weight)) {layout}"
    );
    for sql in [
        "DROP TABLE IF EXISTS view_terms",
        &create,
        "CREATE INDEX view_terms_0 ON view_terms (document)",
    ] {
        Statement::new(sql).execute(connection).await?;
    }
    Ok(())
}

pub(crate) async fn clear(connection: &mut AnyConnection) -> Result<(), ViewError> {
    Statement::new("DELETE FROM view_terms")
        .execute(connection)
        .await
}

pub(super) async fn store(
    rows: &[Shared<Document>],
    connection: &mut AnyConnection,
) -> Result<(), ViewError> {
    for changed in rows.iter().filter(|row| row.updated != row.created) {
        let number = [changed.created.position.0.into()];
        Statement::new("DELETE FROM view_terms")
            .then("WHERE document = ?", number)
            .execute(connection)
            .await?;
    }
    // As one JSON array, so that any number of rows takes the same prepared statement.
    let items = if is_sqlite(connection) {
        "json_each(?)"
    } else {
        "json_array_elements(CAST(? AS json))"
    };
    let numbers =
        Vec::from_iter((1..=4).map(|index| format!("CAST(value->>{index} AS BIGINT)"))).join(", ");
    for rows in rows.chunks(AT_ONCE) {
        let mut terms = Vec::new();
        for row in rows.iter().filter(|row| !row.hidden) {
            let place = super::place(row.project.as_ref());
            let Weights(weights) = Weights::of(&row.title, &row.body);
            terms.extend(
                weights.into_iter().map(|(term, weight)| {
                    (term, place, row.created.position, row.kind.bit(), weight)
                }),
            );
        }
        terms.sort();
        Statement::new(format!(
            "INSERT INTO view_terms SELECT value->>0, {numbers} FROM"
        ))
        .then(items, [serde_json::to_string(&terms)?.as_str().into()])
        .execute(connection)
        .await?;
    }
    Ok(())
}

/// Gives `each` the rows of each document, as one line under one key.
pub(crate) async fn scan(
    connection: &mut AnyConnection,
    mut each: impl FnMut(String, String),
) -> Result<(), ViewError> {
    let mut after = Some(-1);
    while let Some(from) = after.take() {
        let page = Statement::new(
            "SELECT document, term || ' ' || place || ' ' || kind || ' ' || weight FROM view_terms WHERE document IN",
        )
        .then(
            "(SELECT DISTINCT document FROM view_terms WHERE document > ? ORDER BY document LIMIT ?)",
            [from.into(), (AT_ONCE as i64).into()],
        );
        let mut documents = BTreeMap::<i64, Vec<String>>::new();
        for row in page.fetch(connection).await? {
            documents
                .entry(row.try_get(0)?)
                .or_default()
                .push(row.try_get(1)?);
        }
        for (document, mut terms) in documents {
            terms.sort();
            each(
                format!("view_terms {}", after.insert(document)),
                terms.join(", "),
            );
        }
    }
    Ok(())
}
