//! Reads Flights, now or as they were.

use std::future::ready;

use flightdeck_domain::flight::Flight;
use flightdeck_domain::mirror::Mirror;
use flightdeck_domain::pull::PullRequest;
use flightdeck_domain::worktree::Worktree;
use flightdeck_domain::{FlightId, Id, MirrorId, Position};
use flightdeck_projections::Shared;
use flightdeck_projections::attempt::AttemptRows;
use flightdeck_projections::flight::{FlightFilter, FlightView};
use flightdeck_projections::timeline::{self, TimelineEntry};
use futures::{Stream, StreamExt, TryStreamExt};

use crate::id::not_found;
use crate::log::{AsOf, EventFilter};
use crate::{App, Result};

/// A Flight with its attempts, as of one position.
pub struct PastFlight {
    pub position: Position,
    pub flight: Shared<FlightView>,
    pub attempts: Vec<AttemptRows>,
    pub integration: Option<Shared<Worktree>>,
    pub mirror: Option<Shared<Mirror>>,
    pub pulls: Vec<Shared<PullRequest>>,
}

impl App {
    /// `None` for a Flight that never was, or that is deleted.
    pub async fn flight(&self, typed: &str) -> Result<Option<Shared<FlightView>>> {
        Ok(self.any_flight(typed).await?.filter(|row| !row.flight().deleted))
    }

    /// A Flight that must exist, though it may be deleted.
    pub async fn flight_row(&self, typed: &str) -> Result<Shared<FlightView>> {
        self.any_flight(typed).await?.ok_or_else(|| not_found("Flight", typed, "`flightdeck list` shows them."))
    }

    async fn any_flight(&self, typed: &str) -> Result<Option<Shared<FlightView>>> {
        let Some(id) = self.full_id::<FlightId>(typed).await? else { return Ok(None) };
        self.log.view(id.as_str()).await
    }

    /// `None` before the Flight was created, and after it was deleted.
    pub async fn flight_as_of(&self, typed: &str, as_of: AsOf) -> Result<Option<PastFlight>> {
        let position = self.log.locate(as_of).await?;
        let Some(id) = self.full_id::<FlightId>(typed).await? else { return Ok(None) };
        Ok(self.flight_at(&id, position).await?.filter(|past| !past.flight.flight().deleted))
    }

    /// It may be deleted by then.
    pub async fn flight_at(&self, id: &FlightId, position: Position) -> Result<Option<PastFlight>> {
        let filter = EventFilter { flight: Some(id.clone()), through: Some(position), ..EventFilter::default() };
        let views = self.log.replay(filter).await?;
        Ok(views.folded::<FlightView>(id.as_str()).map(|flight| {
            let attempts = flight.attempts.iter().filter_map(|tally| AttemptRows::folded(&views, &tally.id)).collect();
            let integration = flight.flight().integration.as_ref().and_then(|id| views.folded(id.as_str()));
            let pulls = flight.pulls.iter().filter_map(|pull| views.folded(pull.id.as_str())).collect();
            PastFlight {
                position,
                flight,
                attempts,
                integration,
                mirror: views.folded(MirrorId::of(id).as_str()),
                pulls,
            }
        }))
    }

    pub async fn flights(
        &self,
        filter: &FlightFilter,
        before: Option<Position>,
        limit: usize,
    ) -> Result<Vec<Shared<FlightView>>> {
        Ok(filter.page(&mut *self.log.read().await?, before, limit).await?)
    }

    pub async fn count_flights(&self, filter: &FlightFilter) -> Result<i64> {
        Ok(filter.count(&mut *self.log.read().await?).await?)
    }

    /// `window` says which positions to take it from.
    pub async fn timeline(&self, flight: &FlightId, window: EventFilter, limit: usize) -> Result<Vec<TimelineEntry>> {
        let mut filter = EventFilter { flight: Some(flight.clone()), types: timeline::EVENT_TYPES.to_vec(), ..window };
        let mut entries = Vec::new();
        // Not every event of these types gives an entry.
        while entries.len() < limit {
            let events = self.log.events(&filter, limit).await?;
            let attempts = self.attempts_of(std::slice::from_ref(flight)).await?;
            for stored in &events {
                entries.extend(TimelineEntry::of(stored.read()?, &attempts));
            }
            let Some(last) = events.get(limit - 1) else { break };
            filter.after = last.position;
        }
        entries.truncate(limit);
        Ok(entries)
    }

    /// Narrows `filter` to a Flight, if one is named. It may be deleted, since its history remains.
    pub async fn narrow_to_flight(&self, filter: EventFilter, typed: Option<&str>) -> Result<EventFilter> {
        let Some(typed) = typed else { return Ok(filter) };
        Ok(EventFilter { flight: Some(self.flight_row(typed).await?.id()), ..filter })
    }

    /// The Flight now, and then its latest state after each change, until it is deleted.
    pub async fn follow_flight(&self, typed: &str) -> Result<impl Stream<Item = Result<Shared<FlightView>>> + use<>> {
        let row = self.flight_row(typed).await?;
        row.flight().ensure_present()?;
        let (app, id) = (self.clone(), row.id::<FlightId>());
        let changes = self.log.watch().ticks(move |envelope| envelope.flight == row.flight);
        let states = changes.then(move |()| {
            let (app, id) = (app.clone(), id.clone());
            async move { app.log.row::<Flight>(&id).await }
        });
        Ok(states.try_take_while(|row| ready(Ok(!row.flight().deleted))))
    }
}
