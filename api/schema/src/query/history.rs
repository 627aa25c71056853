//! Queries for the log itself: its events, what they add up to, and the proof of them.

use async_graphql::{Context, ID, Object};
use flightdeck_adapters::store::EventFilter;
use flightdeck_audit::provenance::provenance_of;
use flightdeck_audit::{TrustAnchors, checkpoint, export, verify_log};
use flightdeck_core::flight::narrow_to_flight;
use flightdeck_kernel::log::search_events;

use crate::event::{AsOf, Event, EventConnection, EventSearch};
use crate::page::Page;
use crate::proof::{Checkpoint, LogExport, LogVerification};
use crate::provenance::Provenance;
use crate::scalar::Position;
use crate::{Result, cost, reader};

#[derive(Default)]
pub struct HistoryQueries;

#[Object]
impl HistoryQueries {
    /// The log, oldest first. An event's cursor is its position.
    async fn events(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "How many to give.")] first: Option<i32>,
        #[graphql(desc = "The cursor to go on from.")] after: Option<String>,
        #[graphql(desc = "Only this Flight's events. It may be deleted.")] flight_id: Option<ID>,
        #[graphql(desc = "Which to give. The default is all.")] filter: Option<EventSearch>,
    ) -> Result<EventConnection> {
        let app = reader(context)?;
        let page = Page::new(first, after)?;
        let window = narrow_to_flight(
            app.log(),
            page.window(None),
            flight_id.as_deref().map(String::as_str),
        )
        .await?;
        let events = search_events(
            app.log(),
            window,
            filter.unwrap_or_default().into(),
            page.limit(),
        )
        .await?;
        let events: Result<Vec<_>> = events
            .into_iter()
            .map(|stored| Ok((stored.position.0, stored.try_into()?)))
            .collect();
        Ok(EventConnection(page.fill(events?)))
    }

    /// What was spent, summed by one key, in the order of the keys.
    async fn costs(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "What to sum by.")] by: flightdeck_projections::cost::Grouping,
        #[graphql(desc = "What to count. The default is everything.")] filter: Option<
            cost::CostFilter,
        >,
        #[graphql(desc = "Count only what had been reported by then.")] as_of: Option<AsOf>,
    ) -> Result<Vec<cost::CostRow>> {
        cost::costs(reader(context)?, by, filter.unwrap_or_default(), as_of).await
    }

    /// Where a commit came from. Null when no landing or merge of Flightdeck's made it.
    async fn provenance(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Its name, or the first 7 digits or more of that.")] commit: String,
        #[graphql(
            desc = "The id in its `Flightdeck-` trailer, to go by if it was rebased or picked since."
        )]
        trailer: Option<ID>,
    ) -> Result<Option<Provenance>> {
        Ok(provenance_of(
            reader(context)?.log(),
            &commit,
            trailer.as_deref().map(String::as_str),
        )
        .await?
        .map(Into::into))
    }

    /// One event.
    async fn event(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Its position.")] position: Position,
    ) -> Result<Option<Event>> {
        reader(context)?
            .log()
            .events(&EventFilter::at(position.0), 1)
            .await?
            .pop()
            .map(Event::try_from)
            .transpose()
    }

    /// Checks every event, and every file that one names, against the hash chain and the server's own checkpoints.
    async fn verify_log(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Checkpoints that were kept elsewhere, to hold it to as well.")]
        checkpoints: Option<Vec<Checkpoint>>,
        #[graphql(
            desc = "The key that must have signed every checkpoint and redaction. Separate several by commas."
        )]
        public_key: Option<String>,
    ) -> Result<LogVerification> {
        let evidence = TrustAnchors {
            spares_lost_texts: false,
            checkpoints: checkpoints.into_iter().flatten().map(Into::into).collect(),
            key: public_key,
        };
        Ok(verify_log(&reader(context)?.audit, evidence).await?.into())
    }

    /// Signs the head of the log, as it is now. It verifies the whole log first, and refuses one that fails.
    async fn checkpoint(&self, context: &Context<'_>) -> Result<Checkpoint> {
        Ok(checkpoint(&reader(context)?.audit).await?.into())
    }

    /// The log as JSON Lines, with its long texts, in parts.
    async fn log_export(
        &self,
        context: &Context<'_>,
        #[graphql(
            desc = "The last event of the export, the same for every part: `server.position` at the start."
        )]
        through: Position,
        #[graphql(desc = "The `next` of the part before.")] after: Option<Position>,
    ) -> Result<LogExport> {
        Ok(export(
            &reader(context)?.audit,
            after.map(|after| after.0).unwrap_or_default(),
            through.0,
        )
        .await?
        .into())
    }
}
