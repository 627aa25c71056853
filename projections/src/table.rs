//! The rows of one view that are in memory: those that wait to be stored, and a bounded cache of the rest.

use std::any::Any;
use std::collections::HashMap;
use std::num::NonZeroUsize;

use futures::FutureExt;
use futures::future::BoxFuture;
use lru::LruCache;
use sqlx::AnyConnection;

use crate::select::Statement;
use crate::view::Cell;
use crate::{Saved, Shared, View, ViewError};

const CACHED_ROWS: NonZeroUsize = NonZeroUsize::new(1024).expect("not zero");
const LARGEST_UPSERT: usize = 64;

pub(crate) struct Table<V> {
    unsaved: HashMap<String, Shared<V>>,
    cache: LruCache<String, Shared<V>>,
}

impl<V: View> Table<V> {
    pub fn new() -> Self {
        Self {
            unsaved: HashMap::new(),
            cache: LruCache::new(CACHED_ROWS),
        }
    }

    pub fn get(&mut self, id: &str) -> Option<Shared<V>> {
        self.unsaved.get(id).or_else(|| self.cache.get(id)).cloned()
    }

    pub fn unsaved(&self, id: &str) -> Option<Shared<V>> {
        self.unsaved.get(id).cloned()
    }

    pub fn all_unsaved(&self) -> Vec<Shared<V>> {
        self.unsaved.values().cloned().collect()
    }

    pub fn remember(&mut self, row: Shared<V>) {
        self.cache.put(row.id.clone(), row);
    }

    /// Gives up the table's own handle on a row, so that the caller can change it without a copy.
    pub fn release(&mut self, id: &str) {
        self.unsaved.remove(id);
        self.cache.pop(id);
    }

    pub fn put(&mut self, row: Shared<V>) {
        self.unsaved.insert(row.id.clone(), row);
    }

    async fn store(&mut self, connection: &mut AnyConnection) -> Result<Vec<Saved>, ViewError> {
        let mut rows: Vec<_> = self.unsaved.drain().map(|(_, row)| row).collect();
        // So that new rows are added at the end of each index on it.
        rows.sort_by_key(|row| row.created.position);
        let mut rest = &rows[..];
        while !rest.is_empty() {
            let run;
            (run, rest) = rest.split_at(1 << rest.len().min(LARGEST_UPSERT).ilog2());
            upsert(run)?.execute(connection).await?;
        }
        V::store_beside(&rows, connection).await?;
        let saved = rows.iter().map(Saved::from).collect();
        rows.into_iter().for_each(|row| self.remember(row));
        Ok(saved)
    }
}

fn upsert<V: View>(rows: &[Shared<V>]) -> Result<Statement, ViewError> {
    let changing: Vec<_> = ["doc"]
        .into_iter()
        .chain(V::COLUMNS.iter().map(|(name, _)| *name))
        .collect();
    let mut cells = Vec::new();
    for row in rows {
        cells.extend([
            row.id.as_str().into(),
            row.created.position.0.into(),
            Cell::Text(serde_json::to_string(row)?),
        ]);
        cells.extend(V::cells(row));
    }
    let values =
        vec![format!("({})", vec!["?"; changing.len() + 2].join(", ")); rows.len()].join(", ");
    let updates: Vec<_> = changing
        .iter()
        .map(|name| format!("{name} = excluded.{name}"))
        .collect();
    Ok(Statement::new(format!(
        "INSERT INTO {} (id, created, {}) VALUES",
        V::TABLE,
        changing.join(", ")
    ))
    .then(&values, cells)
    .then(
        &format!("ON CONFLICT (id) DO UPDATE SET {}", updates.join(", ")),
        [],
    ))
}

/// A table, whatever its view.
pub(crate) trait AnyTable: Any + Send + Sync {
    fn has_unsaved(&self) -> bool;

    fn save<'a>(
        &'a mut self,
        connection: &'a mut AnyConnection,
    ) -> BoxFuture<'a, Result<Vec<Saved>, ViewError>>;
}

impl<V: View> AnyTable for Table<V> {
    fn has_unsaved(&self) -> bool {
        !self.unsaved.is_empty()
    }

    fn save<'a>(
        &'a mut self,
        connection: &'a mut AnyConnection,
    ) -> BoxFuture<'a, Result<Vec<Saved>, ViewError>> {
        self.store(connection).boxed()
    }
}
