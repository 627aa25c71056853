//! Queries for Flights, attempts, conversations and issues, and for what waits on a person.

use std::sync::Arc;

use async_graphql::{Context, ID, Object};
use flightdeck_app::log::EventFilter;
use flightdeck_domain::flight;
use flightdeck_projections::flight::FlightFilter;
use strum::VariantArray;

use crate::graphql::attempt::Attempt;
use crate::graphql::attention::AttentionItem;
use crate::graphql::conversation::{Conversation, ConversationConnection};
use crate::graphql::enums::{FlightGroup, FlightStatus};
use crate::graphql::event::AsOf;
use crate::graphql::flight::{Flight, FlightConnection, FlightGroupCount};
use crate::graphql::issue::{Issue, IssueColumnCount, IssueConnection, IssueFilter, PastBoard};
use crate::graphql::message::{Message, MessageConnection};
use crate::graphql::page::Page;
use crate::graphql::permission::PermissionRequest;
use crate::graphql::scalar::int;
use crate::graphql::{Result, actor, app, reader, require_sight};

#[derive(Default)]
pub struct WorkQueries;

fn flight_filter(project: Option<ID>, search: Option<String>) -> FlightFilter {
    FlightFilter {
        project: project.map(|id| id.0.into()),
        search: search.unwrap_or_default(),
        ..FlightFilter::default()
    }
}

#[Object]
impl WorkQueries {
    /// A Flight, now or as it was. Null when it is deleted.
    async fn flight(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The Flight.")] id: ID,
        #[graphql(desc = "The moment that it, and everything under it, answers for.")] as_of: Option<AsOf>,
    ) -> Result<Option<Flight>> {
        let app = reader(context)?;
        Ok(match as_of {
            Some(as_of) => app.flight_as_of(&id, as_of.try_into()?).await?.map(|past| Arc::new(past).into()),
            None => match app.flight(&id).await? {
                Some(row) => Some(Flight::with_attempts(app, row).await?),
                None => None,
            },
        })
    }

    /// Newest first.
    #[allow(clippy::too_many_arguments, reason = "they are the field's arguments")]
    async fn flights(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "How many to give.")] first: Option<i32>,
        #[graphql(desc = "The cursor to go on from.")] after: Option<String>,
        #[graphql(desc = "Only those with this status.")] status: Option<FlightStatus>,
        #[graphql(desc = "Only those in this section of the sidebar.")] group: Option<FlightGroup>,
        #[graphql(desc = "Only those of this project.")] project_id: Option<ID>,
        #[graphql(desc = "Words that must all occur in the title, objective or id, in any case.")] search: Option<
            String,
        >,
    ) -> Result<FlightConnection> {
        let (app, page) = (reader(context)?, Page::new(first, after)?);
        let (status, group) = (status.map(Into::into), group.map(Into::into));
        let filter = FlightFilter { status, group, ..flight_filter(project_id, search) };
        let rows = app.flights(&filter, page.after.map(flightdeck_domain::Position), page.limit()).await?;
        Ok(FlightConnection(page.fill(rows.into_iter().map(|row| (row.created.position.0, row.into()))), filter))
    }

    /// The sections of the sidebar, in order, each with its count.
    async fn flight_groups(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Count only this project's Flights.")] project_id: Option<ID>,
        #[graphql(desc = "As for `flights`.")] search: Option<String>,
    ) -> Result<Vec<FlightGroupCount>> {
        let (app, filter) = (reader(context)?, flight_filter(project_id, search));
        let mut counts = Vec::new();
        for &group in flight::FlightGroup::VARIANTS {
            let count = app.count_flights(&FlightFilter { group: Some(group), ..filter.clone() }).await?;
            counts.push(FlightGroupCount { group: group.into(), count: int(count) });
        }
        Ok(counts)
    }

    /// An attempt. It is still there after its Flight was deleted, since its work can be restored.
    async fn attempt(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The attempt.")] id: ID,
        #[graphql(desc = "The moment that it, and everything under it, answers for.")] as_of: Option<AsOf>,
    ) -> Result<Option<Attempt>> {
        let rows = app(context).attempt(&id).await?;
        require_sight(context, rows.as_ref().map(|rows| rows.conversation.id.as_str()))?;
        let (Some(as_of), Some(now)) = (as_of, &rows) else { return Ok(rows.map(Attempt::from)) };
        let position = app(context).log().locate(as_of.try_into()?).await?;
        let Some(past) = app(context).flight_at(&now.launch().flight, position).await?.map(Arc::new) else {
            return Ok(None);
        };
        Ok(past
            .attempts
            .iter()
            .find(|then| then.id() == now.id())
            .map(|then| Attempt::new(then.clone(), Some(past.clone()))))
    }

    /// A conversation.
    async fn conversation(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The conversation, or the attempt that has it.")] id: ID,
    ) -> Result<Option<Conversation>> {
        let rows = app(context).conversation(&id).await?;
        require_sight(context, rows.as_ref().map(|rows| rows.conversation.id.as_str()))?;
        Ok(rows.map(Conversation::from))
    }

    /// The conversations that belong to no attempt, newest first.
    async fn conversations(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "How many to give.")] first: Option<i32>,
        #[graphql(desc = "The cursor to go on from.")] after: Option<String>,
        #[graphql(desc = "Only those that are linked to this Flight.")] flight_id: Option<ID>,
    ) -> Result<ConversationConnection> {
        let (app, page) = (reader(context)?, Page::new(first, after)?);
        let flight =
            app.narrow_to_flight(EventFilter::default(), flight_id.as_deref().map(String::as_str)).await?.flight;
        let rows =
            app.conversations(flight.as_ref(), page.after.map(flightdeck_domain::Position), page.limit()).await?;
        Ok(ConversationConnection(
            page.fill(rows.into_iter().map(|rows| (rows.conversation.created.position.0, rows.into()))),
        ))
    }

    /// Every permission request that waits for an answer.
    async fn permission_requests(&self, context: &Context<'_>) -> Result<Vec<PermissionRequest>> {
        Ok(reader(context)?.asking_conversations().await?.iter().flat_map(PermissionRequest::all_of).collect())
    }

    /// All that waits for a person: agents' requests first, and then the oldest.
    async fn attention(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Also what is snoozed, or was lately acknowledged.")] all: Option<bool>,
    ) -> Result<Vec<AttentionItem>> {
        Ok(AttentionItem::list(reader(context)?.attention(all.unwrap_or_default()).await?))
    }

    /// A Flight's coordination inbox, oldest first. An agent gets what it sent, and what was sent to it or to all.
    async fn inbox(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The Flight. An agent need not name its own.")] flight_id: Option<ID>,
        #[graphql(desc = "How many to give.")] first: Option<i32>,
        #[graphql(desc = "The cursor to go on from.")] after: Option<String>,
    ) -> Result<MessageConnection> {
        let (flight, page) = (flight_id.as_deref().map(String::as_str), Page::new(first, after)?);
        let rows = app(context).inbox(actor(context)?, flight, page.position(), page.limit()).await?;
        Ok(MessageConnection(page.fill(rows.into_iter().map(|row| (row.created.position.0, Message(row))))))
    }

    /// An issue. It is still there after it was deleted.
    async fn issue(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Its id or its ticket.")] id: ID,
        #[graphql(desc = "The moment that it, and everything under it, answers for.")] as_of: Option<AsOf>,
    ) -> Result<Option<Issue>> {
        let (app, row) = (reader(context)?, reader(context)?.issue(&id).await?);
        let Some(as_of) = as_of else { return Ok(row.map(Issue::from)) };
        let position = app.log().locate(as_of.try_into()?).await?;
        let board = Arc::new(PastBoard { position, views: app.board_at(position).await? });
        Ok(row.and_then(|row| Issue::on(&board, &row.id)))
    }

    /// Newest first.
    async fn issues(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "How many to give.")] first: Option<i32>,
        #[graphql(desc = "The cursor to go on from.")] after: Option<String>,
        #[graphql(desc = "Which to give. The default is all.")] filter: Option<IssueFilter>,
    ) -> Result<IssueConnection> {
        let (app, page) = (reader(context)?, Page::new(first, after)?);
        let filter = filter.unwrap_or_default().resolve(app).await?;
        let rows = app.issues(&filter, page.after.map(flightdeck_domain::Position), page.limit()).await?;
        Ok(IssueConnection(page.fill(rows.into_iter().map(|row| (row.created.position.0, Issue::from(row)))), filter))
    }

    /// The columns of the board, in order, each with its count.
    async fn issue_columns(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Which issues to count. Its `column` is not used.")] filter: Option<IssueFilter>,
    ) -> Result<Vec<IssueColumnCount>> {
        let (app, mut counts) = (reader(context)?, Vec::new());
        let mut filter = filter.unwrap_or_default().resolve(app).await?;
        for &column in flightdeck_domain::issue::IssueColumn::VARIANTS {
            filter.column = Some(column);
            counts.push(IssueColumnCount { column: column.into(), count: int(app.count_issues(&filter).await?) });
        }
        Ok(counts)
    }
}
