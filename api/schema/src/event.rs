//! The log itself, as the API shows it.

use async_graphql::{Context, ID, InputObject, Json, Object};
use flightdeck_core::text::text_part;
use flightdeck_domain::log::{Stored, Unfolded};
use flightdeck_kernel::log;
use serde_json::{Map, Value, json};

use crate::page::connection;
use crate::scalar::{BigInt, Position, Time, int};
use crate::text::{TextPart, span};
use crate::{Refusal, Result, app};

pub struct Event(Unfolded);

impl TryFrom<Stored> for Event {
    type Error = Refusal;

    fn try_from(stored: Stored) -> Result<Self> {
        Ok(Self(stored.unfolded()?))
    }
}

/// A fact in the log, as it was written. docs/events.md lists the types.
#[Object]
impl Event {
    /// Its place in the log.
    async fn position(&self) -> Position {
        Position(self.0.envelope.position)
    }

    /// Such as `flight.created`.
    #[graphql(name = "type")]
    async fn type_name(&self) -> &str {
        &self.0.envelope.type_name
    }

    /// The version of its type's shape.
    async fn type_version(&self) -> i32 {
        int(self.0.envelope.type_version)
    }

    /// The id of the Flight, attempt, conversation, worktree or other thing that it happened to.
    async fn stream_id(&self) -> ID {
        (&self.0.envelope.stream).into()
    }

    /// Its place in that stream, from 1.
    async fn stream_version(&self) -> BigInt {
        BigInt(self.0.envelope.stream_version.unsigned_abs())
    }

    /// The Flight that it belongs to, if any.
    async fn flight_id(&self) -> Option<ID> {
        self.0.envelope.flight.as_ref().map(ID::from)
    }

    /// When. Never earlier than the event before.
    async fn at(&self) -> Time {
        Time(self.0.envelope.at)
    }

    /// The name of the token that caused it, or `flightdeck`.
    async fn actor(&self) -> &str {
        &self.0.envelope.actor
    }

    /// The event that it follows from. The first event of a request has none.
    async fn causation(&self) -> Option<Position> {
        self.0.envelope.causation.map(Position)
    }

    /// That event itself.
    async fn cause(&self, context: &Context<'_>) -> Result<Option<Event>> {
        let Some(position) = self.0.envelope.causation else {
            return Ok(None);
        };
        app(context)
            .log()
            .events(&log::EventFilter::at(position), 1)
            .await?
            .pop()
            .map(Event::try_from)
            .transpose()
    }

    /// The first event of the request that set it off.
    async fn correlation(&self) -> Position {
        Position(self.0.envelope.correlation)
    }

    /// Its link in the hash chain.
    async fn hash(&self) -> &str {
        &self.0.hash
    }

    /// Ids, enums and numbers.
    async fn data(&self) -> Json<&Value> {
        Json(&self.0.data)
    }

    /// Free text, which may have been redacted. Each text is under its place in `data`, such as `problem/message`.
    /// One over 16 KiB shows only its opening here, and is listed in `files`.
    async fn content(&self) -> Json<Map<String, Value>> {
        Json(
            self.0
                .content
                .iter()
                .map(|(field, text)| (field.clone(), text.inline().into()))
                .collect(),
        )
    }

    /// For each text of `content` that is no longer as it was written, the position of the latest redaction of it.
    async fn redacted_by(&self) -> Json<Map<String, Value>> {
        Json(
            self.0
                .redacted_by
                .iter()
                .map(|(field, by)| (field.clone(), by.to_string().into()))
                .collect(),
        )
    }

    /// The `sha256` and the `bytes` of each text that is too long for the log.
    async fn files(&self) -> Json<Map<String, Value>> {
        Json(
            self.0
                .content
                .iter()
                .filter_map(|(field, text)| Some((field.clone(), json!(text.file()?))))
                .collect(),
        )
    }

    /// Any part of one of its texts. Null when it has none by that name.
    async fn text(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "A key of `content`.")] field: String,
        #[graphql(desc = "The byte to start at. The default is 0.")] offset: Option<BigInt>,
        #[graphql(desc = "How many bytes to give: 64 KiB by default, and 1 MiB at most.")]
        limit: Option<i32>,
    ) -> Result<Option<TextPart>> {
        let (offset, limit) = span(offset, limit)?;
        let Some(text) = self.0.content.get(&field) else {
            return Ok(None);
        };
        Ok(Some(
            text_part(&app(context).core.texts, text, offset, limit)
                .await?
                .into(),
        ))
    }
}

connection!(EventConnection, EventEdge, Event);

/// Give exactly one. Inclusive. Before creation or after deletion the answer is null; past the head is an error.
#[derive(InputObject)]
pub struct AsOf {
    /// Just after the event at this position.
    position: Option<Position>,
    /// Just after the last event at or before this time, which must not be in the future.
    time: Option<Time>,
}

impl TryFrom<AsOf> for log::AsOf {
    type Error = Refusal;

    fn try_from(as_of: AsOf) -> Result<Self> {
        match (as_of.position, as_of.time) {
            (Some(position), None) => Ok(Self::Position(position.0)),
            (None, Some(time)) => Ok(Self::Time(time.0)),
            _ => {
                let hint = "give either a position or a time.";
                Err(flightdeck_domain::Problem::invalid(
                    "`asOf` takes exactly one of its fields",
                    hint,
                )
                .into())
            }
        }
    }
}

/// Narrows a list of events. Each that is given must hold.
#[derive(Default, InputObject)]
#[graphql(name = "EventFilter")]
pub struct EventSearch {
    /// The full or short id of the thing that they happened to.
    stream_id: Option<ID>,
    /// Types such as `worktree.landed`, or kinds such as `issue.*`.
    types: Option<Vec<String>>,
    /// The name of the token that caused them, or `flightdeck`.
    actor: Option<String>,
    /// At or after this time.
    since: Option<Time>,
    /// At or before this time.
    until: Option<Time>,
    /// Those that follow directly from the event at this position.
    causation: Option<Position>,
    /// All that the request whose first event is at this position has set off.
    correlation: Option<Position>,
}

impl From<EventSearch> for log::Search {
    fn from(it: EventSearch) -> Self {
        Self {
            stream: it.stream_id.map(|id| id.0),
            types: it.types.unwrap_or_default(),
            actor: it.actor,
            since: it.since.map(|time| time.0),
            until: it.until.map(|time| time.0),
            causation: it.causation.map(|position| position.0),
            correlation: it.correlation.map(|position| position.0),
        }
    }
}
