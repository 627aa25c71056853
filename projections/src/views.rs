//! The working set that events are folded into.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use flightdeck_domain::boxed;
use flightdeck_domain::log::Recorded;
use futures::future::BoxFuture;
use sqlx::AnyConnection;

use crate::table::{AnyTable, Table};
use crate::{Projection, Row, Saved, Shared, View, ViewError, by_ids};

/// Rows in memory. Backed by a connection, it is the writer's cache; with none, it is a moment of the past.
#[derive(Default)]
pub struct Views {
    tables: BTreeMap<&'static str, Box<dyn AnyTable>>,
}

impl Views {
    /// Folds one event into `projections`. Rows that are not in memory come from `source`, if there is one.
    pub fn apply<'a>(
        &'a mut self,
        source: Option<&'a mut AnyConnection>,
        projections: &'a [Projection],
        recorded: &'a Recorded,
    ) -> BoxFuture<'a, Result<(), ViewError>> {
        // Boxed here, or the calling crate would compile every fold again, and not for speed.
        Box::pin(async move {
            let mut scope = Scope {
                views: self,
                source,
            };
            for projection in projections {
                crate::fold::fold(&mut scope, *projection, recorded).await?;
            }
            Ok(())
        })
    }

    #[boxed]
    pub async fn load<V: View>(
        &mut self,
        source: &mut AnyConnection,
        id: &str,
    ) -> Result<Option<Shared<V>>, ViewError> {
        Scope {
            views: self,
            source: Some(source),
        }
        .get(id)
        .await
    }

    /// A row of views that are never saved.
    pub fn folded<V: View>(&self, id: &str) -> Option<Shared<V>> {
        let table: &dyn Any = self.tables.get(V::TABLE)?.as_ref();
        table.downcast_ref::<Table<V>>()?.unsaved(id)
    }

    pub(crate) fn all_folded<V: View>(&mut self) -> Vec<Shared<V>> {
        self.table::<V>().all_unsaved()
    }

    /// Writes each row that has changed, once, however many events changed it.
    #[boxed]
    pub async fn save(&mut self, connection: &mut AnyConnection) -> Result<Vec<Saved>, ViewError> {
        let mut saved = Vec::new();
        for table in self.tables.values_mut().filter(|table| table.has_unsaved()) {
            saved.extend(table.save(connection).await?);
        }
        Ok(saved)
    }

    fn table<V: View>(&mut self) -> &mut Table<V> {
        let table: &mut dyn Any = self
            .tables
            .entry(V::TABLE)
            .or_insert_with(|| Box::new(Table::<V>::new()))
            .as_mut();
        table
            .downcast_mut()
            .expect("each view has a table name of its own")
    }
}

/// The views as a fold sees them.
pub(crate) struct Scope<'a> {
    views: &'a mut Views,
    source: Option<&'a mut AnyConnection>,
}

impl Scope<'_> {
    #[boxed]
    pub async fn get<V: View>(&mut self, id: &str) -> Result<Option<Shared<V>>, ViewError> {
        let table = self.views.table::<V>();
        if let Some(row) = table.get(id) {
            return Ok(Some(row));
        }
        let Some(connection) = self.source.as_deref_mut() else {
            return Ok(None);
        };
        let row = by_ids::<V>(connection, &[id]).await?.pop();
        row.iter().for_each(|row| table.remember(row.clone()));
        Ok(row)
    }

    pub fn put<V: View>(&mut self, row: Row<V>) {
        self.views.table().put(Arc::new(row));
    }

    pub fn change<V: View>(&mut self, mut row: Shared<V>, change: impl FnOnce(&mut Row<V>)) {
        let table = self.views.table();
        table.release(&row.id);
        change(Arc::make_mut(&mut row));
        table.put(row);
    }
}
