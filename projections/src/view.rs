//! What a view is: a document under a key, with a few columns to find it by.

use std::any::Any;
use std::ops::Deref;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use flightdeck_domain::log::Envelope;
use flightdeck_domain::{Entity, FlightId, Position};
use futures::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;

use crate::ViewError;

/// What is kept as the rows of one table.
pub trait View: Clone + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static {
    const TABLE: &'static str;
    /// The columns beside `id`, `created` (a position) and `doc`, each with its SQL type.
    const COLUMNS: &'static [(&'static str, &'static str)] = &[];
    /// The column lists to index. One that goes on with ` WHERE ` costs the other rows nothing, and serves the queries
    /// that spell its condition the same way.
    const INDEXES: &'static [&'static str] = &[];

    /// A value for each of [`Self::COLUMNS`].
    fn cells(_row: &Row<Self>) -> Vec<Cell> {
        Vec::new()
    }

    /// Writes what other tables hold of rows that have just been stored.
    fn store_beside<'a>(
        _: &'a [Shared<Self>],
        _: &'a mut AnyConnection,
    ) -> BoxFuture<'a, Result<(), ViewError>> {
        Box::pin(std::future::ready(Ok(())))
    }
}

/// An entity and the view that holds its state, under the id of its stream.
/// The writer decides against that view, so it never replays a stream.
pub trait Streamed: Entity {
    type View: View + From<Self>;

    fn of(view: &Self::View) -> &Self;

    fn of_mut(view: &mut Self::View) -> &mut Self;
}

/// For entities whose view is their state and nothing more.
macro_rules! is_its_own_view {
    ($($entity:ty),*) => {$(
        impl $crate::Streamed for $entity {
            type View = Self;

            fn of(view: &Self) -> &Self {
                view
            }

            fn of_mut(view: &mut Self) -> &mut Self {
                view
            }
        }
    )*};
}
pub(crate) use is_its_own_view;

/// A view with its id, its version, and its first and latest events.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row<V> {
    pub id: String,
    pub flight: Option<FlightId>,
    /// The number of events in the row's own stream.
    pub version: i64,
    pub created: EventStamp,
    pub updated: EventStamp,
    pub view: V,
}

pub type Shared<V> = Arc<Row<V>>;

/// A row of any view.
pub struct Saved {
    pub table: &'static str,
    pub id: String,
    pub row: Arc<dyn Any + Send + Sync>,
}

impl<V: View> From<&Shared<V>> for Saved {
    fn from(row: &Shared<V>) -> Self {
        Self {
            table: V::TABLE,
            id: row.id.clone(),
            row: row.clone(),
        }
    }
}

impl<V> Row<V> {
    pub(crate) fn new(id: String, envelope: &Envelope, view: V) -> Self {
        let mark = EventStamp::from(envelope);
        Self {
            id,
            flight: envelope.flight.clone(),
            version: envelope.stream_version,
            created: mark,
            updated: mark,
            view,
        }
    }

    pub fn id<I: From<String>>(&self) -> I {
        self.id.clone().into()
    }

    pub(crate) fn flight_cell(&self) -> Cell {
        self.flight.as_ref().map_or("", FlightId::as_str).into()
    }
}

impl<V> Deref for Row<V> {
    type Target = V;

    fn deref(&self) -> &V {
        &self.view
    }
}

/// An event, as far as a row remembers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EventStamp {
    pub position: Position,
    pub correlation: Position,
    pub at: DateTime<Utc>,
}

impl From<&Envelope> for EventStamp {
    fn from(envelope: &Envelope) -> Self {
        Self {
            position: envelope.position,
            correlation: envelope.correlation,
            at: envelope.at,
        }
    }
}

/// A value bound to SQL. Only these two types behave alike on both databases.
#[derive(Clone, Debug)]
pub enum Cell {
    Number(i64),
    Text(String),
}

pub(crate) const NUMBER: &str = "BIGINT";
pub(crate) const TEXT: &str = "TEXT";

impl From<i64> for Cell {
    fn from(number: i64) -> Self {
        Self::Number(number)
    }
}

impl From<bool> for Cell {
    fn from(flag: bool) -> Self {
        Self::Number(flag.into())
    }
}

/// PostgreSQL refuses a NUL in text, and one refused statement would abort the writer's whole batch.
impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.replace('\0', "\u{fffd}"))
    }
}
