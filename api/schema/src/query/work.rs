//! Queries for Flights, attempts, conversations and issues, and for what waits on a person.

use std::sync::Arc;

use async_graphql::{Context, ID, Object};
use flightdeck_adapters::store::EventFilter;
use flightdeck_core::attempt::find_attempt;
use flightdeck_core::conversation::{asking_conversations, conversations, find_conversation};
use flightdeck_core::flight::{
    count_flights, find_flight, flight_as_of, flight_at, list_flights, narrow_to_flight,
};
use flightdeck_core::issue::{board_at, count_issues, find_issue, issues};
use flightdeck_domain::flight;
use flightdeck_domain::flight::{FlightGroup, FlightStatus};
use flightdeck_projections::flight::FlightFilter;
use flightdeck_supervision::attention::attention;
use flightdeck_team::message::inbox;
use strum::VariantArray;

use crate::attempt::Attempt;
use crate::attention::AttentionItem;
use crate::conversation::{Conversation, ConversationConnection};
use crate::event::AsOf;
use crate::flight::{Flight, FlightConnection, FlightGroupCount};
use crate::issue::{Issue, IssueColumnCount, IssueConnection, IssueFilter, PastBoard};
use crate::message::{Message, MessageConnection};
use crate::page::Page;
use crate::permission::PermissionRequest;
use crate::scalar::int;
use crate::{Result, actor, app, reader, require_sight};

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
        #[graphql(desc = "The moment that it, and everything under it, answers for.")]
        as_of: Option<AsOf>,
    ) -> Result<Option<Flight>> {
        let app = reader(context)?;
        Ok(match as_of {
            Some(as_of) => flight_as_of(app.log(), &id, as_of.try_into()?)
                .await?
                .map(|past| Arc::new(past).into()),
            None => match find_flight(app.log(), &id).await? {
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
        #[graphql(desc = "Words that must all occur in the title, objective or id, in any case.")]
        search: Option<String>,
    ) -> Result<FlightConnection> {
        let app = reader(context)?;
        let page = Page::new(first, after)?;
        let filter = FlightFilter {
            status,
            group,
            ..flight_filter(project_id, search)
        };
        let rows = list_flights(
            app.log(),
            &filter,
            page.after.map(flightdeck_domain::Position),
            page.limit(),
        )
        .await?;
        Ok(FlightConnection(
            page.fill(
                rows.into_iter()
                    .map(|row| (row.created.position.0, row.into())),
            ),
            filter,
        ))
    }

    /// The sections of the sidebar, in order, each with its count.
    async fn flight_groups(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Count only this project's Flights.")] project_id: Option<ID>,
        #[graphql(desc = "As for `flights`.")] search: Option<String>,
    ) -> Result<Vec<FlightGroupCount>> {
        let app = reader(context)?;
        let filter = flight_filter(project_id, search);
        let mut counts = Vec::new();
        for &group in flight::FlightGroup::VARIANTS {
            let count = count_flights(
                app.log(),
                &FlightFilter {
                    group: Some(group),
                    ..filter.clone()
                },
            )
            .await?;
            counts.push(FlightGroupCount {
                group,
                count: int(count),
            });
        }
        Ok(counts)
    }

    /// An attempt. It is still there after its Flight was deleted, since its work can be restored.
    async fn attempt(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The attempt.")] id: ID,
        #[graphql(desc = "The moment that it, and everything under it, answers for.")]
        as_of: Option<AsOf>,
    ) -> Result<Option<Attempt>> {
        let rows = find_attempt(app(context).log(), &id).await?;
        require_sight(
            context,
            rows.as_ref().map(|rows| rows.conversation.id.as_str()),
        )?;
        let (Some(as_of), Some(now)) = (as_of, &rows) else {
            return Ok(rows.map(Attempt::from));
        };
        let position = app(context).log().locate(as_of.try_into()?).await?;
        let Some(past) = flight_at(app(context).log(), &now.launch().flight, position)
            .await?
            .map(Arc::new)
        else {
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
        let rows = find_conversation(app(context).log(), &id).await?;
        require_sight(
            context,
            rows.as_ref().map(|rows| rows.conversation.id.as_str()),
        )?;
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
        let app = reader(context)?;
        let page = Page::new(first, after)?;
        let flight = narrow_to_flight(
            app.log(),
            EventFilter::default(),
            flight_id.as_deref().map(String::as_str),
        )
        .await?
        .flight;
        let rows = conversations(
            app.log(),
            flight.as_ref(),
            page.after.map(flightdeck_domain::Position),
            page.limit(),
        )
        .await?;
        Ok(ConversationConnection(page.fill(rows.into_iter().map(
            |rows| (rows.conversation.created.position.0, rows.into()),
        ))))
    }

    /// Every permission request that waits for an answer.
    async fn permission_requests(&self, context: &Context<'_>) -> Result<Vec<PermissionRequest>> {
        Ok(asking_conversations(reader(context)?.log())
            .await?
            .iter()
            .flat_map(PermissionRequest::all_of)
            .collect())
    }

    /// All that waits for a person: agents' requests first, and then the oldest.
    async fn attention(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Also what is snoozed, or was lately acknowledged.")] all: Option<bool>,
    ) -> Result<Vec<AttentionItem>> {
        Ok(AttentionItem::list(
            attention(reader(context)?.log(), all.unwrap_or_default()).await?,
        ))
    }

    /// A Flight's coordination inbox, oldest first. An agent gets what it sent, and what was sent to it or to all.
    async fn inbox(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The Flight. An agent need not name its own.")] flight_id: Option<ID>,
        #[graphql(desc = "How many to give.")] first: Option<i32>,
        #[graphql(desc = "The cursor to go on from.")] after: Option<String>,
    ) -> Result<MessageConnection> {
        let flight = flight_id.as_deref().map(String::as_str);
        let page = Page::new(first, after)?;
        let rows = inbox(
            app(context).log(),
            actor(context)?,
            flight,
            page.position(),
            page.limit(),
        )
        .await?;
        Ok(MessageConnection(
            page.fill(
                rows.into_iter()
                    .map(|row| (row.created.position.0, Message(row))),
            ),
        ))
    }

    /// An issue. It is still there after it was deleted.
    async fn issue(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Its id or its ticket.")] id: ID,
        #[graphql(desc = "The moment that it, and everything under it, answers for.")]
        as_of: Option<AsOf>,
    ) -> Result<Option<Issue>> {
        let app = reader(context)?;
        let row = find_issue(reader(context)?.log(), &id).await?;
        let Some(as_of) = as_of else {
            return Ok(row.map(Issue::from));
        };
        let position = app.log().locate(as_of.try_into()?).await?;
        let board = Arc::new(PastBoard {
            position,
            views: board_at(app.log(), position).await?,
        });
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
        let app = reader(context)?;
        let page = Page::new(first, after)?;
        let filter = filter.unwrap_or_default().resolve(app).await?;
        let rows = issues(
            app.log(),
            &filter,
            page.after.map(flightdeck_domain::Position),
            page.limit(),
        )
        .await?;
        Ok(IssueConnection(
            page.fill(
                rows.into_iter()
                    .map(|row| (row.created.position.0, Issue::from(row))),
            ),
            filter,
        ))
    }

    /// The columns of the board, in order, each with its count.
    async fn issue_columns(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Which issues to count. Its `column` is not used.")] filter: Option<
            IssueFilter,
        >,
    ) -> Result<Vec<IssueColumnCount>> {
        let app = reader(context)?;
        let mut counts = Vec::new();
        let mut filter = filter.unwrap_or_default().resolve(app).await?;
        for &column in flightdeck_domain::issue::IssueColumn::VARIANTS {
            filter.column = Some(column);
            counts.push(IssueColumnCount {
                column,
                count: int(count_issues(app.log(), &filter).await?),
            });
        }
        Ok(counts)
    }
}
