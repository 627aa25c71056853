//! The SQL of the `events` table.

use std::fmt::Write as _;

use chrono::{DateTime, Utc};
use flightdeck_domain::log::{Envelope, Stored};
use flightdeck_domain::{FlightId, Position, boxed};
use sqlx::any::AnyArguments;
use sqlx::{AnyConnection, Arguments, AssertSqlSafe};

use super::StoreError;

const LARGEST_INSERT: usize = 64;

/// Which events to read. The default is all of them.
#[derive(Clone, Debug, Default)]
pub struct EventFilter {
    pub after: Position,
    /// Inclusive.
    pub through: Option<Position>,
    pub flight: Option<FlightId>,
    pub stream: Option<String>,
    /// Empty means any type.
    pub types: Vec<&'static str>,
    /// Reads from the end. It cannot be followed that way.
    pub newest_first: bool,
}

impl EventFilter {
    /// Only the event at `position`.
    pub fn at(position: Position) -> Self {
        Self {
            after: Position(position.0 - 1),
            through: Some(position),
            ..Self::default()
        }
    }

    /// The same test as the SQL, for events that are still in memory.
    pub fn passes(&self, envelope: &Envelope) -> bool {
        envelope.position > self.after
            && self
                .through
                .is_none_or(|through| envelope.position <= through)
            && (self.flight.is_none() || envelope.flight == self.flight)
            && self
                .stream
                .as_ref()
                .is_none_or(|stream| envelope.stream == *stream)
            && (self.types.is_empty() || self.types.contains(&envelope.type_name.as_str()))
    }

    fn to_sql(&self) -> Result<(String, AnyArguments), sqlx::Error> {
        let mut arguments = AnyArguments::default();
        let mut clause = String::from("position > $1 AND position <= $2");
        arguments.add(self.after.0).map_err(sqlx::Error::Encode)?;
        arguments
            .add(self.through.map_or(i64::MAX, |through| through.0))
            .map_err(sqlx::Error::Encode)?;
        for (column, value) in [
            ("flight", self.flight.as_ref().map(FlightId::as_str)),
            ("stream", self.stream.as_deref()),
        ] {
            if let Some(value) = value {
                arguments.add(value).map_err(sqlx::Error::Encode)?;
                let _ = write!(clause, " AND {column} = ${}", arguments.len());
            }
        }
        if self.stream.is_some() && self.after > Position::START {
            // A page goes on after an event of the same stream, whose version lets the index be entered there.
            let version = format!(
                "SELECT stream_version FROM events WHERE position = $1 AND stream = ${}",
                arguments.len()
            );
            let _ = write!(clause, " AND stream_version > COALESCE(({version}), 0)");
        }
        if !self.types.is_empty() {
            let _ = write!(clause, " AND type IN ('{}')", self.types.join("', '"));
        }
        Ok((clause, arguments))
    }

    /// The same order as by position, in the terms of the index that serves the filter.
    fn order(&self) -> String {
        let column = if self.stream.is_some() {
            "stream_version"
        } else {
            "position"
        };
        format!(
            "{column} {}",
            if self.newest_first { "DESC" } else { "ASC" }
        )
    }
}

/// The first `limit` events that pass `filter`, in its order.
#[boxed]
pub async fn read_events(
    connection: &mut AnyConnection,
    filter: &EventFilter,
    limit: usize,
) -> Result<Vec<Stored>, StoreError> {
    let (clause, mut arguments) = filter.to_sql()?;
    arguments.add(limit as i64).map_err(sqlx::Error::Encode)?;
    let order = filter.order();
    let limit = arguments.len();
    let sql = format!(
        "SELECT position, record, content, hash FROM events WHERE {clause} ORDER BY {order} LIMIT ${limit}"
    );
    let rows = sqlx::query_as_with(AssertSqlSafe(sql), arguments)
        .fetch_all(connection)
        .await?;
    Ok(rows
        .into_iter()
        .map(|(position, record, content, hash)| Stored {
            position: Position(position),
            record,
            content,
            hash,
        })
        .collect())
}

/// The last event at or before `time`, or the start of the log if there is none.
#[boxed]
pub async fn position_at(
    connection: &mut AnyConnection,
    time: DateTime<Utc>,
) -> Result<Position, StoreError> {
    let sql = "SELECT position FROM events WHERE at_micros <= $1 ORDER BY at_micros DESC, position DESC LIMIT 1";
    let position = sqlx::query_scalar(sql)
        .bind(time.timestamp_micros())
        .fetch_optional(connection)
        .await?;
    Ok(position.map_or(Position::START, Position))
}

/// The columns that repeat an envelope for look-ups. The chain does not cover them, so verification compares them.
#[derive(Debug, PartialEq, Eq)]
pub struct Indexed {
    stream: String,
    stream_version: i64,
    type_name: String,
    flight: String,
    at_micros: i64,
}

impl From<&Envelope> for Indexed {
    fn from(envelope: &Envelope) -> Self {
        Self {
            stream: envelope.stream.clone(),
            stream_version: envelope.stream_version,
            type_name: envelope.type_name.clone(),
            flight: envelope
                .flight
                .as_ref()
                .map(ToString::to_string)
                .unwrap_or_default(),
            at_micros: envelope.at.timestamp_micros(),
        }
    }
}

/// The look-up columns of the first `limit` events after `after`.
pub async fn read_indexed(
    connection: &mut AnyConnection,
    after: Position,
    limit: usize,
) -> Result<Vec<Indexed>, StoreError> {
    let sql = "SELECT stream, stream_version, type, flight, at_micros FROM events \
               WHERE position > $1 ORDER BY position LIMIT $2";
    let rows = sqlx::query_as(sql)
        .bind(after.0)
        .bind(limit as i64)
        .fetch_all(connection)
        .await?;
    let indexed = |(stream, stream_version, type_name, flight, at_micros)| Indexed {
        stream,
        stream_version,
        type_name,
        flight,
        at_micros,
    };
    Ok(rows.into_iter().map(indexed).collect())
}

/// Inserts in runs whose lengths are powers of two, so that few distinct statements need preparing.
pub(super) async fn insert(
    connection: &mut AnyConnection,
    mut events: &[(&Envelope, &Stored)],
) -> sqlx::Result<()> {
    while !events.is_empty() {
        let run;
        (run, events) = events.split_at(1 << events.len().min(LARGEST_INSERT).ilog2());
        let sql = format!(
            "INSERT INTO events (position, stream, stream_version, type, flight, at_micros, record, content, hash) \
             VALUES {}",
            vec!["(?, ?, ?, ?, ?, ?, ?, ?, ?)"; run.len()].join(", ")
        );
        let mut query = sqlx::query(AssertSqlSafe(flightdeck_migrations::with_placeholders(
            sql, connection,
        )));
        for (envelope, stored) in run {
            let Indexed {
                stream,
                stream_version,
                type_name,
                flight,
                at_micros,
            } = Indexed::from(*envelope);
            query = query
                .bind(stored.position.0)
                .bind(stream)
                .bind(stream_version)
                .bind(type_name)
                .bind(flight);
            query = query
                .bind(at_micros)
                .bind(&*stored.record)
                .bind(&*stored.content)
                .bind(&*stored.hash);
        }
        query.execute(&mut *connection).await?;
    }
    Ok(())
}
