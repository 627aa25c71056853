//! The root of all queries.

use std::sync::Arc;

use async_graphql::{Context, ID, MergedObject, Object};
use flightdeck_app::log::{EventFilter, Evidence};
use flightdeck_domain::token::{Grant, Scope};
use flightdeck_domain::{Problem, flight};
use flightdeck_projections::flight::FlightFilter;
use strum::VariantArray;

use super::agent::Agent;
use super::attempt::Attempt;
use super::attention::AttentionItem;
use super::catalogue::{self, Project, ProjectConnection, Server, TokenConnection, VariableInput, Viewer};
use super::conversation::{Conversation, ConversationConnection};
use super::enums::{FlightGroup, FlightStatus};
use super::event::{AsOf, Event, EventConnection, EventSearch};
use super::flight::{Flight, FlightConnection, FlightGroupCount};
use super::forge::Forge;
use super::issue::{Issue, IssueColumnCount, IssueConnection, IssueFilter, PastBoard};
use super::message::{Message, MessageConnection};
use super::native_session::NativeSession;
use super::page::Page;
use super::permission::PermissionRequest;
use super::profile::Profile;
use super::proof::{Checkpoint, LogExport, LogVerification};
use super::provenance::Provenance;
use super::scalar::{BigInt, Position, int};
use super::supervision::SupervisionDefault;
use super::webhook::Webhook;
use super::{Result, actor, app, app_for, cost, reader, require_sight};

/// Reads. An id may be a full one or a short one, in any letter case. An id that names nothing gives null.
#[derive(Default, MergedObject)]
pub struct Query(
    WorkQueries,
    super::memory::MemoryQueries,
    super::team::TeamQueries,
    super::host::HostQueries,
    super::workspace::WorkspaceQueries,
    super::sync::SyncQueries,
    super::garbage::GarbageQueries,
);

#[derive(Default)]
struct WorkQueries;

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

    /// What `SETTINGS_DEFAULT` stands for, and where `YOLO` starts from.
    async fn supervision_default(&self, context: &Context<'_>) -> Result<SupervisionDefault> {
        Ok(reader(context)?.supervision_default().await?.into())
    }

    /// The built-in profiles, then the user's.
    async fn profiles(&self, context: &Context<'_>) -> Result<Vec<Profile>> {
        Ok(reader(context)?.profiles().await?.into_iter().map(Profile).collect())
    }

    /// A profile.
    async fn profile(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Its name.")] name: String,
    ) -> Result<Option<Profile>> {
        Ok(reader(context)?.profile(&name).await?.map(Profile))
    }

    /// A project. Give exactly one argument.
    async fn project(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Its id.")] id: Option<ID>,
        #[graphql(desc = "Any absolute path inside it, on the server's machine.")] path: Option<String>,
    ) -> Result<Option<Project>> {
        let app = reader(context)?;
        let row = match (id, path) {
            (Some(id), None) => app.log().view(&id).await?,
            (None, Some(path)) => app.project_with_path(&path).await?,
            _ => return Err(Problem::invalid("`project` takes exactly one argument", "give an id or a path.").into()),
        };
        Ok(row.map(Project::from))
    }

    /// Oldest first.
    async fn projects(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "How many to give.")] first: Option<i32>,
        #[graphql(desc = "The cursor to go on from.")] after: Option<String>,
    ) -> Result<ProjectConnection> {
        let (app, page) = (reader(context)?, Page::new(first, after)?);
        let rows = app.projects(page.position(), page.limit()).await?;
        Ok(ProjectConnection(page.fill(rows.into_iter().map(|row| (row.created.position.0, row.into())))))
    }

    /// The agents that can be launched by name, and whether their programs can be found. Only `probe` runs one.
    async fn agents(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Laid over the server's, for its PATH.")] environment: Option<Vec<VariableInput>>,
    ) -> Result<Vec<Agent>> {
        Ok(reader(context)?.agents(&catalogue::environment(environment)).await?.into_iter().map(Agent::from).collect())
    }

    /// The sessions that Claude Code and Codex keep for a folder, the newest first. It needs the `OPERATE` scope.
    async fn native_sessions(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The folder in which they were begun.")] project_path: String,
        #[graphql(desc = "Only this agent's.")] agent: Option<String>,
        #[graphql(desc = "Laid over the server's, for its HOME.")] environment: Option<Vec<VariableInput>>,
    ) -> Result<Vec<NativeSession>> {
        let (actor, environment) = (actor(context)?, catalogue::environment(environment));
        let sessions = app(context).native_sessions(actor, &project_path, agent.as_deref(), &environment).await?;
        Ok(sessions.into_iter().map(NativeSession).collect())
    }

    /// The MCP servers that are defined for a project, and which of them a launch would get. None of them is started.
    async fn mcp_servers(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "An absolute path in its checkout, on the server's machine.")] project_path: String,
        #[graphql(desc = "Laid over the server's, for its HOME.")] environment: Option<Vec<VariableInput>>,
    ) -> Result<super::mcp::McpServers> {
        super::mcp::servers(context, &project_path, environment).await
    }

    /// The tokens of people and programs, oldest first. It needs the `ADMIN` scope.
    async fn tokens(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "How many to give.")] first: Option<i32>,
        #[graphql(desc = "The cursor to go on from.")] after: Option<String>,
    ) -> Result<TokenConnection> {
        let (app, page) = (app_for(context, Scope::Admin)?, Page::new(first, after)?);
        let rows = app.tokens(page.position(), page.limit()).await?;
        Ok(TokenConnection(page.fill(rows.into_iter().map(|row| (row.created.position.0, row.into())))))
    }

    /// The outbound webhooks, of which there are at most 100, oldest first. It needs the `ADMIN` scope.
    async fn webhooks(&self, context: &Context<'_>) -> Result<Vec<Webhook>> {
        Ok(app_for(context, Scope::Admin)?.webhooks().await?.into_iter().map(Webhook).collect())
    }

    /// One of them.
    async fn webhook(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Its name or its id.")] name: String,
    ) -> Result<Option<Webhook>> {
        Ok(app_for(context, Scope::Admin)?.webhook(&name).await?.map(Webhook))
    }

    /// The connections to forges, oldest first.
    async fn forges(&self, context: &Context<'_>) -> Result<Vec<Forge>> {
        Ok(reader(context)?.forges().await?.into_iter().map(Forge).collect())
    }

    /// One of them.
    async fn forge(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Its name or its id.")] name: String,
    ) -> Result<Option<Forge>> {
        Ok(reader(context)?.forge(&name).await?.map(Forge))
    }

    /// Who is asking.
    async fn viewer(&self, context: &Context<'_>) -> Result<Viewer> {
        let actor = actor(context)?;
        let conversation = match &actor.grant {
            Grant::Conversation(id) => app(context).conversation(id.as_str()).await?.map(Conversation::from),
            Grant::Scope(_) | Grant::SignIn(_) | Grant::Host(_) => None,
        };
        Ok(Viewer { name: actor.name.clone(), scope: catalogue::scope_of(&actor.grant), conversation })
    }

    /// Who is answering.
    async fn server(&self, context: &Context<'_>) -> Result<Server> {
        let (app, version) = (app(context), env!("CARGO_PKG_VERSION"));
        let head = app.head().await?;
        Ok(Server {
            version,
            log_id: head.log.into(),
            position: Position(head.position),
            host_id: app.this_host().into(),
            mode: app.mode().into(),
            events_left_to_rebuild: app.events_left_to_rebuild().map(|left| BigInt(left.unsigned_abs())),
        })
    }

    /// The log, oldest first. An event's cursor is its position.
    async fn events(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "How many to give.")] first: Option<i32>,
        #[graphql(desc = "The cursor to go on from.")] after: Option<String>,
        #[graphql(desc = "Only this Flight's events. It may be deleted.")] flight_id: Option<ID>,
        #[graphql(desc = "Which to give. The default is all.")] filter: Option<EventSearch>,
    ) -> Result<EventConnection> {
        let (app, page) = (reader(context)?, Page::new(first, after)?);
        let window = app.narrow_to_flight(page.window(None), flight_id.as_deref().map(String::as_str)).await?;
        let events = app.search_events(window, filter.unwrap_or_default().into(), page.limit()).await?;
        let events: Result<Vec<_>> =
            events.into_iter().map(|stored| Ok((stored.position.0, stored.try_into()?))).collect();
        Ok(EventConnection(page.fill(events?)))
    }

    /// What was spent, summed by one key, in the order of the keys.
    async fn costs(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "What to sum by.")] by: cost::CostGrouping,
        #[graphql(desc = "What to count. The default is everything.")] filter: Option<cost::CostFilter>,
        #[graphql(desc = "Count only what had been reported by then.")] as_of: Option<AsOf>,
    ) -> Result<Vec<cost::CostRow>> {
        cost::costs(reader(context)?, by, filter.unwrap_or_default(), as_of).await
    }

    /// The prices and caps that have been set.
    async fn budget(&self, context: &Context<'_>) -> Result<cost::Budget> {
        cost::budget(reader(context)?).await
    }

    /// Where a commit came from. Null when no landing or merge of Flightdeck's made it.
    async fn provenance(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Its name, or the first 7 digits or more of that.")] commit: String,
        #[graphql(desc = "The id in its `Flightdeck-` trailer, to go by if it was rebased or picked since.")]
        trailer: Option<ID>,
    ) -> Result<Option<Provenance>> {
        Ok(reader(context)?.provenance(&commit, trailer.as_deref().map(String::as_str)).await?.map(Into::into))
    }

    /// One event.
    async fn event(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Its position.")] position: Position,
    ) -> Result<Option<Event>> {
        reader(context)?.log().events(&EventFilter::at(position.0), 1).await?.pop().map(Event::try_from).transpose()
    }

    /// Checks every event, and every file that one names, against the hash chain and the server's own checkpoints.
    async fn verify_log(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Checkpoints that were kept elsewhere, to hold it to as well.")] checkpoints: Option<
            Vec<Checkpoint>,
        >,
        #[graphql(desc = "The key that must have signed every checkpoint and redaction. Separate several by commas.")]
        public_key: Option<String>,
    ) -> Result<LogVerification> {
        let evidence =
            Evidence { checkpoints: checkpoints.into_iter().flatten().map(Into::into).collect(), key: public_key };
        Ok(reader(context)?.verify_log(evidence).await?.into())
    }

    /// Signs the head of the log, as it is now. It verifies the whole log first, and refuses one that fails.
    async fn checkpoint(&self, context: &Context<'_>) -> Result<Checkpoint> {
        Ok(reader(context)?.checkpoint().await?.into())
    }

    /// The log as JSON Lines, with its long texts, in parts.
    async fn log_export(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The last event of the export, the same for every part: `server.position` at the start.")]
        through: Position,
        #[graphql(desc = "The `next` of the part before.")] after: Option<Position>,
    ) -> Result<LogExport> {
        Ok(reader(context)?.export(after.map(|after| after.0).unwrap_or_default(), through.0).await?.into())
    }
}
