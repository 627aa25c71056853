//! Reads Flights, now or as they were.

use std::future::ready;

use flightdeck_adapters::store::EventFilter;
use flightdeck_domain::flight::Flight;
use flightdeck_domain::mirror::Mirror;
use flightdeck_domain::pull::PullRequest;
use flightdeck_domain::worktree::Worktree;
use flightdeck_domain::{FlightId, Id, MirrorId, Position, boxed};
use flightdeck_kernel::Result;
use flightdeck_kernel::id::{full_id, not_found};
use flightdeck_kernel::log::{AsOf, Log};
use flightdeck_projections::attempt::AttemptRows;
use flightdeck_projections::flight::{FlightFilter, FlightView};
use flightdeck_projections::timeline::TimelineEntry;
use flightdeck_projections::{Shared, timeline};
use futures::{Stream, StreamExt, TryStreamExt};

use crate::attempt::attempts_of;

/// A Flight with its attempts, as of one position.
pub struct PastFlight {
    pub position: Position,
    pub flight: Shared<FlightView>,
    pub attempts: Vec<AttemptRows>,
    pub integration: Option<Shared<Worktree>>,
    pub mirror: Option<Shared<Mirror>>,
    pub pulls: Vec<Shared<PullRequest>>,
}

/// `None` for a Flight that never was, or that is deleted.
#[boxed]
pub async fn find_flight(log: &Log, typed: &str) -> Result<Option<Shared<FlightView>>> {
    Ok(any_flight(log, typed)
        .await?
        .filter(|row| !row.flight().deleted))
}

/// A Flight that must exist, though it may be deleted.
#[boxed]
pub async fn flight_row(log: &Log, typed: &str) -> Result<Shared<FlightView>> {
    any_flight(log, typed)
        .await?
        .ok_or_else(|| not_found("Flight", typed, "`flightdeck list` shows them."))
}

async fn any_flight(log: &Log, typed: &str) -> Result<Option<Shared<FlightView>>> {
    let Some(id) = full_id::<FlightId>(log, typed).await? else {
        return Ok(None);
    };
    log.view(id.as_str()).await
}

/// `None` before the Flight was created, and after it was deleted.
#[boxed]
pub async fn flight_as_of(log: &Log, typed: &str, as_of: AsOf) -> Result<Option<PastFlight>> {
    let position = log.locate(as_of).await?;
    let Some(id) = full_id::<FlightId>(log, typed).await? else {
        return Ok(None);
    };
    Ok(flight_at(log, &id, position)
        .await?
        .filter(|past| !past.flight.flight().deleted))
}

/// It may be deleted by then.
#[boxed]
pub async fn flight_at(log: &Log, id: &FlightId, position: Position) -> Result<Option<PastFlight>> {
    let filter = EventFilter {
        flight: Some(id.clone()),
        through: Some(position),
        ..EventFilter::default()
    };
    let views = log.replay(filter).await?;
    Ok(views.folded::<FlightView>(id.as_str()).map(|flight| {
        let attempts = flight
            .attempts
            .iter()
            .filter_map(|summary| AttemptRows::folded(&views, &summary.id))
            .collect();
        let integration = flight
            .flight()
            .integration
            .as_ref()
            .and_then(|id| views.folded(id.as_str()));
        let pulls = flight
            .pulls
            .iter()
            .filter_map(|pull| views.folded(pull.id.as_str()))
            .collect();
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

pub async fn list_flights(
    log: &Log,
    filter: &FlightFilter,
    before: Option<Position>,
    limit: usize,
) -> Result<Vec<Shared<FlightView>>> {
    Ok(filter.page(&mut *log.read().await?, before, limit).await?)
}

#[boxed]
pub async fn count_flights(log: &Log, filter: &FlightFilter) -> Result<i64> {
    Ok(filter.count(&mut *log.read().await?).await?)
}

/// `window` says which positions to take it from.
#[boxed]
pub async fn timeline_of(
    log: &Log,
    flight: &FlightId,
    window: EventFilter,
    limit: usize,
) -> Result<Vec<TimelineEntry>> {
    let mut filter = EventFilter {
        flight: Some(flight.clone()),
        types: timeline::EVENT_TYPES.to_vec(),
        ..window
    };
    let mut entries = Vec::new();
    // Not every event of these types gives an entry.
    while entries.len() < limit {
        let events = log.events(&filter, limit).await?;
        let attempts = attempts_of(log, std::slice::from_ref(flight)).await?;
        for stored in &events {
            entries.extend(TimelineEntry::of(stored.read()?, &attempts));
        }
        let Some(last) = events.get(limit - 1) else {
            break;
        };
        filter.after = last.position;
    }
    entries.truncate(limit);
    Ok(entries)
}

/// Narrows `filter` to a Flight, if one is named. It may be deleted, since its history remains.
#[boxed]
pub async fn narrow_to_flight(
    log: &Log,
    filter: EventFilter,
    typed: Option<&str>,
) -> Result<EventFilter> {
    let Some(typed) = typed else {
        return Ok(filter);
    };
    Ok(EventFilter {
        flight: Some(flight_row(log, typed).await?.id()),
        ..filter
    })
}

/// The Flight now, and then its latest state after each change, until it is deleted.
pub async fn follow_flight(
    log: &Log,
    typed: &str,
) -> Result<impl Stream<Item = Result<Shared<FlightView>>> + use<>> {
    let row = flight_row(log, typed).await?;
    row.flight().ensure_present()?;
    let log = log.clone();
    let id = row.id::<FlightId>();
    let changes = log
        .watch()
        .ticks(move |envelope| envelope.flight == row.flight);
    let states = changes.then(move |()| {
        let log = log.clone();
        let id = id.clone();
        async move { log.row::<Flight>(&id).await }
    });
    Ok(states.try_take_while(|row| ready(Ok(!row.flight().deleted))))
}
