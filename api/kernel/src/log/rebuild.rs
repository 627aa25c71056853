//! Makes views again from the log. It is one transaction, so readers see the old views until they see the new.

use flightdeck_adapters::store;
use flightdeck_adapters::store::{EventFilter, Store, StoreError, Transaction};
use flightdeck_domain::boxed;
use flightdeck_domain::token::Scope;
use flightdeck_projections::{Projection, Views, fingerprints};
use futures::FutureExt;
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use super::{Done, Log, PAGE};
use crate::metrics::Metrics;
use crate::{Caller, Result, internal};

const MOST_NAMED: usize = 20;

/// How the views that were live differ from those that the log gives.
#[derive(Default, Serialize, Deserialize)]
pub struct Rebuilt {
    pub differing: usize,
    /// The first of those rows, each as its table and its id.
    pub examples: Vec<String>,
}

/// Rebuilds the projections whose tables are missing or were built by another version.
#[boxed]
pub async fn stale(store: &Store, metrics: &Metrics) -> Result<()> {
    let mut transaction = store.begin().await?;
    let stale = flightdeck_projections::stale(transaction.connection()).await?;
    if stale.is_empty() {
        return Ok(transaction.roll_back().await?);
    }
    for projection in &stale {
        projection.recreate(transaction.connection()).await?;
    }
    refill(&mut transaction, &stale, metrics).await?;
    Ok(transaction.commit().await?)
}

/// For a server that may not rebuild them.
pub(super) async fn refuse_stale(store: &Store) -> Result<()> {
    match flightdeck_projections::stale(&mut *store.read().await?)
        .await?
        .is_empty()
    {
        true => Ok(()),
        false => Err(StoreError::TooOld.into()),
    }
}

/// Each key is written once for a page of events, and memory stays flat.
#[boxed]
pub async fn refill(
    transaction: &mut Transaction,
    projections: &[Projection],
    metrics: &Metrics,
) -> Result<()> {
    let head = transaction.head().position;
    tracing::info!(?projections, events = %head, "building views");
    let fill = async {
        for projection in projections {
            projection.clear(transaction.connection()).await?;
        }
        let mut views = Views::default();
        let mut filter = EventFilter::default();
        let mut decoded = Vec::new();
        loop {
            metrics
                .projection_lag
                .set(head.0 - filter.after.0 + decoded.len() as i64);
            let page = store::read_events(transaction.connection(), &filter, PAGE).await?;
            filter.after = page.last().map_or(filter.after, |last| last.position);
            // The next page is decoded while this one is folded.
            let next = spawn_blocking(move || {
                page.iter()
                    .map(|stored| Ok(stored.read()?))
                    .collect::<Result<Vec<_>>>()
            });
            for recorded in &decoded {
                views
                    .apply(Some(transaction.connection()), projections, recorded)
                    .await?;
            }
            views.save(transaction.connection()).await?;
            decoded = next.await.map_err(|error| internal(error.to_string()))??;
            if decoded.is_empty() {
                return Ok(());
            }
        }
    };
    let filled = fill.await;
    metrics.projection_lag.set(0);
    filled
}

async fn compare(
    transaction: &mut Transaction,
    projections: &[Projection],
    metrics: &Metrics,
) -> Result<Rebuilt> {
    let mut live = fingerprints(transaction.connection(), projections).await?;
    transaction.begin_trial().await?;
    refill(transaction, projections, metrics).await?;
    let rebuilt = fingerprints(transaction.connection(), projections).await?;
    transaction.end_trial().await?;
    let mut differing: Vec<_> = rebuilt
        .into_iter()
        .filter(|(key, row)| live.remove(key) != Some(*row))
        .map(|(key, _)| key)
        .collect();
    differing.extend(live.into_keys());
    Ok(Rebuilt {
        differing: differing.len(),
        examples: differing.into_iter().take(MOST_NAMED).collect(),
    })
}

/// With no `projections`, it is all. One that `only_checks` leaves the live views as they are. Commands wait in the
/// writer's queue meanwhile.
#[boxed]
pub async fn rebuild_views(
    log: &Log,
    caller: &Caller,
    mut projections: Vec<Projection>,
    only_checks: bool,
) -> Result<Done<Rebuilt>> {
    let origin = caller.origin(Scope::Admin, "rebuildViews", &())?;
    let metrics = log.metrics.clone();
    projections = Vec::from_iter(
        Projection::ALL
            .iter()
            .copied()
            .filter(|it| projections.is_empty() || projections.contains(it)),
    );
    if !only_checks {
        log.require_active()?;
    }
    // A check leaves nothing behind, so a copy that is only to be read can have one too.
    let rebuild = log.submit_upkeep(origin, move |unit| {
        async move {
            match unit.tables().await? {
                tables if only_checks => compare(tables, &projections, &metrics).await,
                tables => refill(tables, &projections, &metrics)
                    .await
                    .map(|()| Rebuilt::default()),
            }
        }
        .boxed()
    });
    rebuild.await
}

/// `None` unless one is under way.
pub fn rebuild_backlog(log: &Log) -> Option<i64> {
    Some(log.metrics.projection_lag.get()).filter(|left| *left > 0)
}
