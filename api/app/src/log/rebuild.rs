//! Makes views again from the log. It is one transaction, so readers see the old views until they see the new.

use flightdeck_adapters::store::{self, EventFilter, Store, Transaction};
use flightdeck_domain::Position;
use flightdeck_domain::token::Scope;
use flightdeck_projections::{Projection, Views};
use futures::FutureExt;

use super::PAGE;
use crate::{App, Caller, Result};

/// Rebuilds the projections whose tables are missing or were built by another version.
pub(super) async fn stale(store: &Store) -> Result<()> {
    let mut transaction = store.begin().await?;
    let stale = flightdeck_projections::stale(transaction.connection()).await?;
    if stale.is_empty() {
        return Ok(transaction.roll_back().await?);
    }
    for projection in &stale {
        projection.recreate(transaction.connection()).await?;
    }
    refill(&mut transaction, &stale).await?;
    Ok(transaction.commit().await?)
}

/// Fills empty tables. Each key is written once for a page of events, and memory stays flat.
pub(super) async fn refill(transaction: &mut Transaction, projections: &[Projection]) -> Result<()> {
    tracing::info!(?projections, events = %transaction.head().position, "building views");
    let (mut views, mut filter) = (Views::default(), EventFilter::default());
    loop {
        let page = store::read_events(transaction.connection(), &filter, PAGE).await?;
        let Some(last) = page.last() else { return Ok(()) };
        filter.after = last.position;
        for stored in page {
            views.apply(Some(transaction.connection()), projections, &stored.read()?).await?;
        }
        views.save(transaction.connection()).await?;
    }
}

impl App {
    /// Returns the position that the views were rebuilt to. Commands wait in the writer's queue meanwhile.
    pub async fn rebuild_views(&self, caller: &Caller) -> Result<Position> {
        let origin = caller.origin(Scope::Admin, "rebuildViews", &())?;
        Ok(self.log.submit(origin, |decision| decision.rebuild_views().boxed()).await?.position)
    }
}
