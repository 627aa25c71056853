//! Queries for what is set up once and seldom changes.

use async_graphql::{Context, ID, Object};
use flightdeck_domain::Problem;
use flightdeck_domain::token::{Grant, Scope};

use crate::graphql::agent::Agent;
use crate::graphql::catalogue::{self, Project, ProjectConnection, Server, TokenConnection, VariableInput, Viewer};
use crate::graphql::conversation::Conversation;
use crate::graphql::forge::Forge;
use crate::graphql::native_session::NativeSession;
use crate::graphql::page::Page;
use crate::graphql::profile::Profile;
use crate::graphql::scalar::{BigInt, Position};
use crate::graphql::supervision::SupervisionDefault;
use crate::graphql::webhook::Webhook;
use crate::graphql::{Result, actor, app, app_for, cost, reader};

#[derive(Default)]
pub struct CatalogueQueries;

#[Object]
impl CatalogueQueries {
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
        Ok(reader(context)?
            .agents(&catalogue::environment(context, environment))
            .await?
            .into_iter()
            .map(Agent::from)
            .collect())
    }

    /// The sessions that Claude Code and Codex keep for a folder, the newest first. It needs the `OPERATE` scope.
    async fn native_sessions(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The folder in which they were begun.")] project_path: String,
        #[graphql(desc = "Only this agent's.")] agent: Option<String>,
        #[graphql(desc = "Laid over the server's, for its HOME.")] environment: Option<Vec<VariableInput>>,
    ) -> Result<Vec<NativeSession>> {
        let (actor, environment) = (actor(context)?, catalogue::environment(context, environment));
        let sessions = app(context).native_sessions(actor, &project_path, agent.as_deref(), &environment).await?;
        Ok(sessions.into_iter().map(NativeSession).collect())
    }

    /// The MCP servers that are defined for a project, and which of them a launch would get. None of them is started.
    async fn mcp_servers(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "An absolute path in its checkout, on the server's machine.")] project_path: String,
        #[graphql(desc = "Laid over the server's, for its HOME.")] environment: Option<Vec<VariableInput>>,
    ) -> Result<crate::graphql::mcp::McpServers> {
        crate::graphql::mcp::servers(context, &project_path, environment).await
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

    /// The prices and caps that have been set.
    async fn budget(&self, context: &Context<'_>) -> Result<cost::Budget> {
        cost::budget(reader(context)?).await
    }
}
