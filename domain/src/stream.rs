//! What all aggregates share: a stream is empty until its opening event, and then holds one entity.

use std::convert::Infallible;
use std::fmt::Debug;

use cqrs_es::event_sink::EventSink;
use cqrs_es::{Aggregate, DomainEvent};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Code, Event, Explain, Id};

/// The state of a stream that has been opened. There is no default state, so no rule has to allow for one.
pub trait Entity:
    Clone + Debug + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static
{
    /// The first part of each event's type: `flight` in `flight.created`.
    const KIND: &'static str;
    type Id: Id;
    /// The facts that open a stream.
    type Opening: Send;
    type Command: Send;
    type Event: DomainEvent + Into<Event>;
    type Error: Explain + Send;

    fn opened(opening: Self::Opening) -> Self::Event;

    /// The state after an opening event, and `None` for any other.
    fn begin(event: Self::Event) -> Option<Self>;

    /// A command that has nothing left to do gives no events.
    fn decide(&self, command: Self::Command) -> Result<Vec<Self::Event>, Self::Error>;

    /// Total: an event that does not fit the state changes nothing.
    fn evolve(&mut self, event: Self::Event);
}

/// An entity as a cqrs-es aggregate.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stream<E>(pub Option<E>);

impl<E> Default for Stream<E> {
    fn default() -> Self {
        Self(None)
    }
}

pub enum StreamCommand<E: Entity> {
    Open(E::Opening),
    Change(E::Command),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum StreamError<R> {
    #[error("there is no such {0}")]
    Missing(&'static str),
    #[error("that {0} exists already")]
    Exists(&'static str),
    #[error(transparent)]
    Refused(R),
}

impl<R: Explain> Explain for StreamError<R> {
    fn code(&self) -> Code {
        match self {
            Self::Missing(_) => Code::NotFound,
            Self::Exists(_) => Code::AlreadyExists,
            Self::Refused(refusal) => refusal.code(),
        }
    }

    fn hint(&self) -> String {
        match self {
            Self::Missing(_) | Self::Exists(_) => "check the id, then try again.".into(),
            Self::Refused(refusal) => refusal.hint(),
        }
    }
}

/// For entities that refuse nothing.
impl Explain for Infallible {
    fn code(&self) -> Code {
        match *self {}
    }

    fn hint(&self) -> String {
        match *self {}
    }
}

impl<E: Entity> Aggregate for Stream<E> {
    const TYPE: &'static str = E::KIND;
    type Command = StreamCommand<E>;
    type Event = E::Event;
    type Error = StreamError<E::Error>;
    type Services = ();

    async fn handle(
        &mut self,
        command: Self::Command,
        _: &(),
        sink: &EventSink<Self>,
    ) -> Result<(), Self::Error> {
        // The sink applies each event at once, so all are decided before the first is written.
        let events = match (&self.0, command) {
            (None, StreamCommand::Open(opening)) => vec![E::opened(opening)],
            (Some(entity), StreamCommand::Change(command)) => {
                entity.decide(command).map_err(StreamError::Refused)?
            }
            (None, StreamCommand::Change(_)) => return Err(StreamError::Missing(E::KIND)),
            (Some(_), StreamCommand::Open(_)) => return Err(StreamError::Exists(E::KIND)),
        };
        for event in events {
            sink.write(event, self).await;
        }
        Ok(())
    }

    fn apply(&mut self, event: Self::Event) {
        match &mut self.0 {
            Some(entity) => entity.evolve(event),
            None => self.0 = E::begin(event),
        }
    }
}

impl<E: Entity> Stream<E> {
    /// Carries out `command`, and returns the events that it gave.
    pub async fn execute(
        &mut self,
        command: StreamCommand<E>,
    ) -> Result<Vec<E::Event>, StreamError<E::Error>> {
        let sink = EventSink::default();
        self.handle(command, &(), &sink).await?;
        Ok(sink.collect().await)
    }

    pub fn fold(&mut self, event: E::Event) {
        self.apply(event);
    }
}

#[cfg(test)]
pub(crate) mod testing {
    use cqrs_es::test::{AggregateResultValidator, TestFramework};

    use super::*;

    /// Given `history`, when `command`.
    pub fn when<E: Entity>(
        history: Vec<E::Event>,
        command: E::Command,
    ) -> AggregateResultValidator<Stream<E>> {
        TestFramework::<Stream<E>>::with(())
            .given(history)
            .when(StreamCommand::Change(command))
    }

    pub fn after<E: Entity>(history: Vec<E::Event>) -> E {
        let mut stream = Stream::<E>::default();
        history.into_iter().for_each(|event| stream.fold(event));
        stream.0.unwrap()
    }
}
