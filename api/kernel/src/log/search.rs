//! Finds events by what their envelopes say.

use chrono::{DateTime, TimeDelta, Utc};
use flightdeck_adapters::store::{EventFilter, position_at};
use flightdeck_domain::log::Stored;
use flightdeck_domain::{Event, Position, boxed};
use flightdeck_projections::lookup::Alias;
use futures::TryStreamExt;

use super::Log;
use crate::Result;
use crate::id::not_found;

/// What the events that are looked for must have.
pub struct Search {
    pub stream: Option<String>,
    pub types: Vec<String>,
    pub actor: Option<String>,
    pub since: Option<DateTime<Utc>>,
    pub until: Option<DateTime<Utc>>,
    pub causation: Option<Position>,
    pub correlation: Option<Position>,
}

/// A name that leads nowhere is refused, since an empty list would say that nothing has happened to it.
async fn stream_named(log: &Log, typed: &str) -> Result<String> {
    let whole = EventFilter {
        stream: Some(typed.into()),
        ..EventFilter::default()
    };
    if !log.events(&whole, 1).await?.is_empty() {
        return Ok(typed.into());
    }
    let alias = log
        .view::<Alias>(&typed.trim().to_ascii_uppercase())
        .await?;
    let hint = "give a full id, as in an event's `streamId`, or a short one such as `A-7K2Q`.";
    alias
        .map(|alias| alias.stream.clone())
        .ok_or_else(|| not_found("stream", typed, hint))
}

/// The first `limit` in `window`, oldest first. No index has an event's actor or its causes, so for those the rest
/// of the window is read until enough are found.
#[boxed]
pub async fn search_events(
    log: &Log,
    window: EventFilter,
    search: Search,
    limit: usize,
) -> Result<Vec<Stored>> {
    Event::check_patterns(&search.types)?;
    let stream = match search.stream {
        Some(typed) => Some(stream_named(log, &typed.replace('\0', " ")).await?),
        None => None,
    };
    let mut filter = EventFilter {
        stream,
        types: Event::types_matching(&search.types),
        ..window
    };
    // Time never goes back in the log, so a stretch of it is a stretch of positions.
    if let Some(before) = search
        .since
        .and_then(|since| since.checked_sub_signed(TimeDelta::microseconds(1)))
    {
        filter.after = filter
            .after
            .max(position_at(&mut *log.read().await?, before).await?);
    }
    if let Some(until) = search.until {
        filter.through = Some(position_at(&mut *log.read().await?, until).await?);
    }
    let Some(first) = search
        .causation
        .max(search.correlation)
        .or(search.actor.as_ref().map(|_| Position(1)))
    else {
        return log.events(&filter, limit).await;
    };
    filter.after = filter.after.max(Position(first.0 - 1));
    let mut pages = std::pin::pin!(log.pages(filter));
    let mut found = Vec::new();
    while found.len() < limit
        && let Some(page) = pages.try_next().await?
    {
        for stored in page {
            let it = stored.unfolded()?.envelope;
            let is_wanted = search
                .actor
                .as_ref()
                .is_none_or(|actor| actor.eq_ignore_ascii_case(&it.actor))
                && search
                    .causation
                    .is_none_or(|cause| it.causation == Some(cause))
                && search
                    .correlation
                    .is_none_or(|first| it.correlation == first);
            found.extend(is_wanted.then_some(stored));
        }
    }
    found.truncate(limit);
    Ok(found)
}
