//! What a command sees while the writer decides it: every earlier command's effects, and its own.
//!
//! Its events are staged on copies of the aggregates, so a refusal leaves no trace in the batch.

use std::any::Any;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chrono::TimeDelta;
use flightdeck_adapters::store::{AnyConnection, Head, Transaction};
use flightdeck_domain::log::{
    Envelope, Idempotency, LogAudit, LogAuditEvent, Recorded, RequestDigest, Stored,
};
use flightdeck_domain::secret::Masker;
use flightdeck_domain::{
    Code, Event, FlightId, Problem, ShortId, Shortened, Stream, StreamCommand, StreamError, boxed,
};
use flightdeck_projections::lookup::{Alias, Reply};
use flightdeck_projections::{Projection, Saved, Shared, Streamed, View, Views};
use serde_json::Value;

use super::Done;
use super::feed::Appended;
use super::rows::Rows;
use crate::{Origin, Result, internal};

/// A clock that is trimmed by less is not followed back. One that goes back further was wrong before.
const LARGEST_STEP_BACK: TimeDelta = TimeDelta::minutes(1);

/// One transaction of the writer, in which commands read state and stage events.
pub struct UnitOfWork {
    transaction: Transaction,
    views: Views,
    /// The end of the log, counting `batch`.
    head: Head,
    batch: Vec<Appended>,
    staged: Staged,
    /// Whether the transaction holds anything to commit.
    has_written: bool,
    /// The rows that it has changed. `None` once it may have changed any.
    saved: Option<Vec<Saved>>,
    known: Arc<Masker>,
}

#[derive(Default)]
struct Staged {
    streams: HashMap<String, Tip<Box<dyn Any + Send + Sync>>>,
    events: Vec<(String, Tip<Event>)>,
    short_ids: HashSet<ShortId>,
}

/// Something at a version of a stream.
struct Tip<T> {
    version: i64,
    flight: Option<FlightId>,
    value: T,
}

impl UnitOfWork {
    pub(super) fn epoch(&self) -> u64 {
        self.transaction.epoch
    }

    /// The entity as it stands now.
    #[boxed]
    pub async fn state<E: Streamed>(&mut self, id: &E::Id) -> Result<Option<E>> {
        Ok(self.tip::<E>(id).await?.value.0)
    }

    #[boxed]
    pub async fn need<E: Streamed>(&mut self, id: &E::Id) -> Result<E> {
        self.state(id)
            .await?
            .ok_or_else(|| StreamError::<E::Error>::Missing(E::KIND).into())
    }

    #[boxed]
    pub async fn flight_of_stream<E: Streamed>(&mut self, id: &E::Id) -> Result<Option<FlightId>> {
        Ok(self.tip::<E>(id).await?.flight)
    }

    /// Whether nothing has happened to an entity since `seen` was read.
    #[boxed]
    pub async fn is_current<E: Streamed>(&mut self, seen: &Shared<E::View>) -> Result<bool> {
        Ok(self.tip::<E>(&seen.id()).await?.version == seen.version)
    }

    #[boxed]
    pub async fn open<E: Streamed>(
        &mut self,
        id: &E::Id,
        flight: Option<&FlightId>,
        opening: E::Opening,
    ) -> Result<()> {
        // A fresh id needs no look-up. Were it not fresh, the unique index on stream versions would refuse the batch.
        let empty = Tip {
            version: 0,
            flight: flight.cloned(),
            value: Stream::default(),
        };
        self.execute::<E>(id, empty, StreamCommand::Open(opening))
            .await
    }

    #[boxed]
    pub async fn change<E: Streamed>(&mut self, id: &E::Id, command: E::Command) -> Result<()> {
        let tip = self.tip::<E>(id).await?;
        self.execute(id, tip, StreamCommand::Change(command)).await
    }

    /// For a stream that comes and goes between Flights: these events belong to `flight`.
    #[boxed]
    pub async fn change_within<E: Streamed>(
        &mut self,
        id: &E::Id,
        flight: Option<FlightId>,
        command: E::Command,
    ) -> Result<()> {
        let tip = Tip {
            flight,
            ..self.tip::<E>(id).await?
        };
        self.execute(id, tip, StreamCommand::Change(command)).await
    }

    /// The entities of one kind that this command has touched.
    pub fn touched<E: Streamed>(&self) -> impl Iterator<Item = &E> {
        self.staged
            .streams
            .values()
            .filter_map(|tip| tip.value.downcast_ref::<Stream<E>>()?.0.as_ref())
    }

    /// A view, without this command's own events.
    #[boxed]
    pub async fn view<V: View>(&mut self, id: &str) -> Result<Option<Shared<V>>> {
        Ok(self.views.load(self.transaction.connection(), id).await?)
    }

    /// For queries across streams. They see every earlier command, but not this one's own events.
    #[boxed]
    pub async fn connection<'a>(&'a mut self) -> Result<&'a mut AnyConnection> {
        self.save_views().await?;
        Ok(self.transaction.connection())
    }

    async fn save_views(&mut self) -> Result<()> {
        let saved = self.views.save(self.transaction.connection()).await?;
        if let Some(all) = &mut self.saved {
            all.extend(saved);
        }
        Ok(())
    }

    /// The shortest form of `id` that has never been given out.
    #[boxed]
    pub async fn short_id<I: Shortened>(&mut self, id: &I) -> Result<ShortId> {
        for candidate in ShortId::candidates(id) {
            if self.view::<Alias>(candidate.as_str()).await?.is_none()
                && self.staged.short_ids.insert(candidate.clone())
            {
                return Ok(candidate);
            }
        }
        Err(internal(format!("every short form of {id} is taken")))
    }

    async fn tip<E: Streamed>(&mut self, id: &E::Id) -> Result<Tip<Stream<E>>> {
        if let Some(tip) = self.staged.streams.get(id.as_ref()) {
            let value = tip
                .value
                .downcast_ref::<Stream<E>>()
                .cloned()
                .unwrap_or_default();
            return Ok(Tip {
                version: tip.version,
                flight: tip.flight.clone(),
                value,
            });
        }
        Ok(match self.view::<E::View>(id.as_ref()).await? {
            Some(row) => Tip {
                version: row.version,
                flight: row.flight.clone(),
                value: Stream(Some(E::of(&row).clone())),
            },
            None => Tip {
                version: 0,
                flight: None,
                value: Stream::default(),
            },
        })
    }

    async fn execute<E: Streamed>(
        &mut self,
        id: &E::Id,
        tip: Tip<Stream<E>>,
        command: StreamCommand<E>,
    ) -> Result<()> {
        let Tip {
            mut version,
            flight,
            value: mut stream,
        } = tip;
        for event in stream.execute(command).await? {
            version += 1;
            self.staged.events.push((
                id.to_string(),
                Tip {
                    version,
                    flight: flight.clone(),
                    value: event.into(),
                },
            ));
        }
        self.staged.streams.insert(
            id.to_string(),
            Tip {
                version,
                flight,
                value: Box::new(stream),
            },
        );
        Ok(())
    }
}

/// The writer's side.
impl UnitOfWork {
    pub(super) fn new(transaction: Transaction, views: Views, known: Arc<Masker>) -> Self {
        let head = transaction.head().clone();
        let saved = Some(Vec::new());
        Self {
            head,
            transaction,
            views,
            batch: Vec::new(),
            staged: Staged::default(),
            has_written: false,
            saved,
            known,
        }
    }

    /// Starts a command afresh, and gives the first answer to it if it is a repeat.
    pub(super) async fn begin(&mut self, origin: &Origin) -> Result<Option<Done<Value>>> {
        self.staged = Staged::default();
        let Some(request) = &origin.request else {
            return Ok(None);
        };
        self.view::<Reply>(&request.key)
            .await?
            .map(|reply| repeat(request, &reply))
            .transpose()
    }

    /// The type of this command's first event.
    pub(super) fn first_staged(&self) -> Option<String> {
        self.staged
            .events
            .first()
            .map(|(_, tip)| tip.value.type_name())
    }

    /// Seals the staged events onto the batch, and folds them into the views.
    pub(super) async fn keep(&mut self, origin: Origin, reply: Value) -> Result<Done<Value>> {
        let events = std::mem::take(&mut self.staged).events;
        let now = crate::clock::now();
        let at = if self.head.at - now > LARGEST_STEP_BACK {
            now
        } else {
            now.max(self.head.at)
        };
        let first = self.head.position.next();
        let last = events.len().saturating_sub(1);
        for (
            index,
            (
                stream,
                Tip {
                    version,
                    flight,
                    value: event,
                },
            ),
        ) in events.into_iter().enumerate()
        {
            let type_name = event.type_name();
            let request = origin.request.clone().filter(|_| index == last);
            let envelope = Envelope {
                position: self.head.position.next(),
                stream,
                stream_version: version,
                type_version: Recorded::current_version(&type_name),
                type_name,
                at,
                actor: origin.actor.clone(),
                causation: origin
                    .cause
                    .map(|cause| cause.position)
                    .or((index > 0).then_some(first)),
                correlation: origin.cause.map_or(first, |cause| cause.correlation),
                flight,
                idempotency: request.map(|request| Idempotency {
                    request,
                    reply: reply.clone(),
                }),
            };
            self.append(Recorded { envelope, event }).await?;
        }
        Ok(Done {
            reply,
            position: self.head.position,
        })
    }

    async fn append(&mut self, mut recorded: Recorded) -> Result<()> {
        let mut stored: Stored = recorded.seal(&self.head.hash, rand::random)?;
        if self.known.finds(&stored.content) {
            recorded = recorded.masked(&self.known)?;
            stored = recorded.seal(&self.head.hash, rand::random)?;
        }
        self.views
            .apply(
                Some(self.transaction.connection()),
                Projection::ALL,
                &recorded,
            )
            .await?;
        let envelope = recorded.envelope;
        tracing::debug!(position = %envelope.position, stream = envelope.stream, "{}", envelope.type_name);
        self.head.position = stored.position;
        self.head.hash = stored.hash.clone();
        self.head.at = envelope.at;
        self.batch.push(Appended { envelope, stored });
        Ok(())
    }

    /// Inserts the events of the batch that are not in the database yet.
    async fn insert_events(&mut self) -> Result<()> {
        let inserted = self.transaction.head().position;
        let new = self
            .batch
            .iter()
            .filter(|appended| appended.stored.position > inserted);
        let new: Vec<_> = new
            .map(|appended| (&appended.envelope, &appended.stored))
            .collect();
        self.has_written |= !new.is_empty();
        Ok(self.transaction.append(&new).await?)
    }

    /// For work on the tables themselves, which then hold all of the batch so far. The cache is dropped.
    #[boxed]
    pub async fn tables<'a>(&'a mut self) -> Result<&'a mut Transaction> {
        self.insert_events().await?;
        self.save_views().await?;
        self.views = Views::default();
        self.has_written = true;
        self.saved = None;
        Ok(&mut self.transaction)
    }

    #[boxed]
    pub async fn record_log_audit(&mut self, event: LogAuditEvent) -> Result<()> {
        let id = self.head.log.clone();
        match self.state::<LogAudit>(&id).await? {
            Some(_) => self.change::<LogAudit>(&id, event).await,
            None => self.open::<LogAudit>(&id, None, event).await,
        }
    }

    /// Commits the batch's events and views as one.
    pub(super) async fn commit(mut self, rows: &Rows) -> Result<(Views, Head, Vec<Appended>)> {
        self.insert_events().await?;
        self.save_views().await?;
        rows.withdraw(self.saved.as_deref());
        if self.has_written {
            self.transaction.commit().await?
        } else {
            self.transaction.roll_back().await?
        }
        rows.publish(self.saved.unwrap_or_default());
        Ok((self.views, self.head, self.batch))
    }
}

/// Answers a request whose key has been used before.
pub(super) fn repeat(request: &RequestDigest, first: &Shared<Reply>) -> Result<Done<Value>> {
    if first.input != request.input {
        let message = format!(
            "this idempotency key was used with other input, at position {}",
            first.created.position
        );
        return Err(Problem::new(
            Code::IdempotencyConflict,
            message,
            "use a new key for a new request.",
        ));
    }
    Ok(Done {
        reply: first.reply.clone(),
        position: first.created.position,
    })
}
