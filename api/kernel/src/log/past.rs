//! Finds moments in the log, and reads what was so at one.

use chrono::{DateTime, Utc};
use flightdeck_adapters::store;
use flightdeck_adapters::store::EventFilter;
use flightdeck_domain::log::{Recorded, Stored};
use flightdeck_domain::{Code, Position, Problem, boxed};
use flightdeck_projections::{Projection, Shared, Streamed, Views};
use futures::{Stream, TryStreamExt};

use super::{Log, PAGE};
use crate::{Result, clock, internal};

/// A moment of the log. It includes the events at it.
#[derive(Clone, Copy, Debug)]
pub enum AsOf {
    Position(Position),
    Time(DateTime<Utc>),
}

impl Log {
    /// Checks that `position` is in this log, which `log` must be if it is given. With no position, gives the head.
    #[boxed]
    pub async fn check_position(
        &self,
        position: Option<Position>,
        log: Option<&str>,
    ) -> Result<Position> {
        if log.is_some_and(|log| log != self.id.as_str()) {
            let message = format!(
                "that position belongs to another log; this one is {}",
                self.id
            );
            return Err(Problem::new(
                Code::WrongLog,
                message,
                "drop what was read so far, and start from position 0.",
            ));
        }
        // With no wait for the database, "now" is fixed before the caller can do anything else.
        let Some(position) = position else {
            return Ok(self.feed.head());
        };
        match self.head().await?.position {
            head if position > head => Err(Problem::new(
                Code::PositionPastHead,
                format!("position {position} is past the head of the log, which is {head}"),
                "use a position that this server gave out. If the log was replaced, start from position 0.",
            )),
            _ => Ok(position),
        }
    }

    /// A log that went back to an older backup keeps its id, and gives the same positions to other events.
    #[boxed]
    pub async fn check_hash(&self, position: Position, hash: &str) -> Result<()> {
        if self
            .events(&EventFilter::at(position), 1)
            .await?
            .pop()
            .is_some_and(|event| event.hash == hash)
        {
            return Ok(());
        }
        let message = format!(
            "event {position} does not have that hash, so it is of another history than this log's"
        );
        Err(Problem::new(
            Code::WrongLog,
            message,
            "drop what was read so far, and start from position 0.",
        ))
    }

    #[boxed]
    pub async fn locate(&self, as_of: AsOf) -> Result<Position> {
        match as_of {
            AsOf::Position(position) => self.check_position(Some(position), None).await,
            AsOf::Time(time) if time > clock::now().max(self.head().await?.at) => {
                let hint = "give a time that has passed, or leave `asOf` out for the present.";
                Err(Problem::new(
                    Code::PositionPastHead,
                    format!("{time} is in the future"),
                    hint,
                ))
            }
            AsOf::Time(time) => Ok(store::position_at(&mut *self.read().await?, time).await?),
        }
    }

    /// Folds the events that pass `filter` into views of their own, by the same code that keeps the live ones.
    #[boxed]
    pub async fn replay(&self, filter: EventFilter) -> Result<Views> {
        let mut views = Views::default();
        let mut pages = std::pin::pin!(self.pages(filter));
        while let Some(page) = pages.try_next().await? {
            for stored in page {
                views
                    .apply(
                        None,
                        &[Projection::Work, Projection::Catalogue],
                        &stored.read()?,
                    )
                    .await?;
            }
        }
        Ok(views)
    }

    /// An entity's row as it was at `position`, from its own stream.
    #[boxed]
    pub async fn row_as_of<E: Streamed>(
        &self,
        id: &E::Id,
        position: Position,
    ) -> Result<Option<Shared<E::View>>> {
        let filter = EventFilter {
            stream: Some(id.to_string()),
            through: Some(position),
            ..EventFilter::default()
        };
        Ok(self.replay(filter).await?.folded(id.as_ref()))
    }

    /// Like [`Self::row`], and as of a position if one is given.
    #[boxed]
    pub async fn row_through<E: Streamed>(
        &self,
        id: &E::Id,
        at: Option<Position>,
    ) -> Result<Shared<E::View>> {
        let Some(at) = at else {
            return self.row::<E>(id).await;
        };
        self.row_as_of::<E>(id, at)
            .await?
            .ok_or_else(|| internal(format!("{} {id} had no view at {at}", E::KIND)))
    }

    /// Every event of these types in one stream, as far as `through`.
    #[boxed]
    pub async fn history(
        &self,
        stream: &str,
        types: &[&'static str],
        through: Option<Position>,
    ) -> Result<Vec<Recorded>> {
        let filter = EventFilter {
            stream: Some(stream.into()),
            types: types.to_vec(),
            through,
            ..EventFilter::default()
        };
        let stored: Vec<_> = self.pages(filter).try_concat().await?;
        stored.iter().map(|stored| Ok(stored.read()?)).collect()
    }

    /// No connection is held between pages, so a slow reader pins nothing in the database.
    pub fn pages(&self, filter: EventFilter) -> impl Stream<Item = Result<Vec<Stored>>> {
        futures::stream::try_unfold(Some(filter), move |filter| async move {
            let Some(filter) = filter else {
                return Ok(None);
            };
            let page = self.events(&filter, PAGE).await?;
            let rest = page.get(PAGE - 1).map(|last| EventFilter {
                after: last.position,
                ..filter
            });
            Ok(Some((page, rest)))
        })
    }
}

#[boxed]
pub async fn was_redacted_after(log: &Log, after: Position) -> Result<bool> {
    Ok(!log
        .events(
            &EventFilter {
                after,
                types: vec!["log.redacted"],
                ..EventFilter::default()
            },
            1,
        )
        .await?
        .is_empty())
}
