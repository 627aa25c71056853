//! Reads issues, and their history from the log.

use std::future::ready;

use flightdeck_adapters::store::EventFilter;
use flightdeck_domain::flight::Flight;
use flightdeck_domain::issue::{IssueEvent, Ticket};
use flightdeck_domain::log::Envelope;
use flightdeck_domain::{Event, IssueId, Position, ProjectId, boxed};
use flightdeck_kernel::id::not_found;
use flightdeck_kernel::log::Log;
use flightdeck_kernel::{Result, id};
use flightdeck_projections::issue::{IssueFilter, IssueView};
use flightdeck_projections::{Shared, Views, issue};
use futures::{Stream, TryStreamExt};

/// Besides its own events, these can move a card into or out of review.
const MOVE_CARDS: [&str; 4] = [
    "pull_request.lost",
    "pull_request.observed",
    "pull_request.requested",
    "pull_request.withdrawn",
];

/// By its id or its ticket. It may be deleted.
#[boxed]
pub async fn find_issue(log: &Log, typed: &str) -> Result<Option<Shared<IssueView>>> {
    match (id::full::<IssueId>(typed), Ticket::typed(typed)) {
        (Some(id), _) => log.view(id.as_str()).await,
        (_, Some(ticket)) => Ok(issue::with_ticket(&mut *log.read().await?, ticket).await?),
        _ => Ok(None),
    }
}

/// Every card as it was. One card depends on others and on its Flight, so all their events are folded.
#[boxed]
pub async fn board_at(log: &Log, position: Position) -> Result<Views> {
    let mut types = issue_events();
    types.push("flight.created");
    log.replay(EventFilter {
        types,
        through: Some(position),
        ..EventFilter::default()
    })
    .await
}

#[boxed]
pub async fn issue_row(log: &Log, typed: &str) -> Result<Shared<IssueView>> {
    find_issue(log, typed)
        .await?
        .ok_or_else(|| not_found("issue", typed, "`flightdeck issue list` shows them."))
}

#[boxed]
pub async fn issues(
    log: &Log,
    filter: &IssueFilter,
    before: Option<Position>,
    limit: usize,
) -> Result<Vec<Shared<IssueView>>> {
    Ok(filter.page(&mut *log.read().await?, before, limit).await?)
}

#[boxed]
pub async fn count_issues(log: &Log, filter: &IssueFilter) -> Result<i64> {
    Ok(filter.count(&mut *log.read().await?).await?)
}

/// `window` says which of its events to give.
#[boxed]
pub async fn issue_history(
    log: &Log,
    id: &IssueId,
    window: EventFilter,
    limit: usize,
) -> Result<Vec<(Envelope, IssueEvent)>> {
    let mut history = Vec::new();
    for stored in log
        .events(
            &EventFilter {
                stream: Some(id.to_string()),
                ..window
            },
            limit,
        )
        .await?
    {
        let recorded = stored.read()?;
        if let Event::Issue(event) = recorded.event {
            history.push((recorded.envelope, event));
        }
    }
    Ok(history)
}

/// Each issue that changes after `after`, as it is by then. Of a burst of its events, only the last sends it.
pub fn follow_issues(
    log: &Log,
    project: Option<ProjectId>,
    after: Position,
) -> impl Stream<Item = Result<Shared<IssueView>>> + use<> {
    let log = log.clone();
    let events = log.follow(EventFilter {
        after,
        types: issue_events(),
        ..EventFilter::default()
    });
    let rows = events.and_then(move |stored| {
        let log = log.clone();
        async move {
            let Envelope {
                stream,
                flight,
                type_name,
                ..
            } = stored.read()?.envelope;
            let ids = match flight.filter(|_| MOVE_CARDS.contains(&&*type_name)) {
                Some(flight) => log
                    .row::<Flight>(&flight)
                    .await?
                    .issues
                    .iter()
                    .map(|it| it.id.clone())
                    .collect(),
                None => vec![IssueId::from(stream)],
            };
            let mut rows = log.views::<IssueView>(&ids).await?;
            rows.retain(|row| row.updated.position == stored.position);
            Ok(futures::stream::iter(rows.into_iter().map(Ok)))
        }
    });
    let rows = rows.try_flatten();
    rows.try_filter(move |row| {
        ready(
            project
                .as_ref()
                .is_none_or(|project| *project == row.issue.card.project),
        )
    })
}

fn issue_events() -> Vec<&'static str> {
    Event::type_names()
        .iter()
        .map(String::as_str)
        .filter(|name| name.starts_with("issue."))
        .chain(MOVE_CARDS)
        .collect()
}
