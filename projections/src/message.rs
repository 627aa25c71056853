//! The coordination inbox. The project chat shares its table.

use chrono::{DateTime, Utc};
use flightdeck_domain::message::{Message, MessageState};
use flightdeck_domain::{FlightId, MessageId, Position};
use sqlx::AnyConnection;

use crate::select::{Select, Statement};
use crate::view::{Cell, NUMBER, TEXT, is_its_own_view};
use crate::{Row, Shared, View, ViewError};

is_its_own_view!(Message);

impl View for Message {
    const TABLE: &'static str = "view_messages";
    const COLUMNS: &'static [(&'static str, &'static str)] = &[
        ("flight", TEXT),
        ("state", TEXT),
        ("sender", TEXT),
        ("posted", NUMBER),
        // The project whose chat it is in, if any.
        ("chat", TEXT),
        ("invites_reply", NUMBER),
        ("search", TEXT),
    ];
    const INDEXES: &'static [&'static str] = &[
        "flight, created",
        "state",
        "flight, sender, posted",
        "chat, created",
        "chat, invites_reply, posted",
    ];

    fn cells(row: &Row<Self>) -> Vec<Cell> {
        let state = <&str>::from(row.state());
        let sender = row.posting.sender.name.as_str();
        let chat = row.posting.chat.as_ref();
        let search = chat.map(|chat| {
            let files = chat.attachments.iter().map(|file| file.name.as_str());
            Vec::from_iter([sender, row.posting.body.inline()].into_iter().chain(files))
                .join("\n")
                .to_lowercase()
        });
        vec![
            row.flight_cell(),
            state.into(),
            sender.into(),
            row.created.at.timestamp_micros().into(),
            chat.map_or("", |chat| chat.project.as_str()).into(),
            chat.is_some_and(|chat| chat.invites_reply).into(),
            search.as_deref().unwrap_or_default().into(),
        ]
    }
}

/// Oldest first.
pub async fn page(
    connection: &mut AnyConnection,
    flight: &FlightId,
    after: Position,
    limit: usize,
) -> Result<Vec<Shared<Message>>, ViewError> {
    let bounds = [
        flight.as_str().into(),
        after.0.into(),
        (limit as i64).into(),
    ];
    Select::rows(connection, |select| {
        select.then(
            "WHERE flight = ? AND created > ? ORDER BY created LIMIT ?",
            bounds,
        )
    })
    .await
}

/// Newest first.
pub async fn latest(
    connection: &mut AnyConnection,
    flight: &FlightId,
    limit: usize,
) -> Result<Vec<Shared<Message>>, ViewError> {
    let bounds = [flight.as_str().into(), (limit as i64).into()];
    Select::rows(connection, |select| {
        select.then("WHERE flight = ? ORDER BY created DESC LIMIT ?", bounds)
    })
    .await
}

pub async fn sent_since(
    connection: &mut AnyConnection,
    flight: &FlightId,
    sender: &str,
    since: DateTime<Utc>,
) -> Result<Vec<Shared<Message>>, ViewError> {
    let bounds = [
        flight.as_str().into(),
        sender.into(),
        since.timestamp_micros().into(),
    ];
    Select::rows(connection, |select| {
        select.then("WHERE flight = ? AND sender = ? AND posted > ?", bounds)
    })
    .await
}

fn queued(column: &str) -> Statement {
    let state = <&str>::from(MessageState::Queued);
    Statement::new(format!("SELECT {column} FROM view_messages"))
        .then("WHERE state = ?", [state.into()])
}

pub async fn flights_with_queued(
    connection: &mut AnyConnection,
) -> Result<Vec<FlightId>, ViewError> {
    queued("DISTINCT flight").ids(connection).await
}

/// Oldest first.
pub async fn queued_in(
    connection: &mut AnyConnection,
    flight: &FlightId,
) -> Result<Vec<MessageId>, ViewError> {
    queued("id")
        .then("AND flight = ? ORDER BY created", [flight.as_str().into()])
        .ids(connection)
        .await
}
