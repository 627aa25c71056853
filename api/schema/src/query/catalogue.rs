//! Queries for what is set up once and seldom changes.

use async_graphql::{Context, ID, Object};
use flightdeck_adapters::host::Environment;
use flightdeck_core::agent::{agents, native_sessions};
use flightdeck_core::conversation::find_conversation;
use flightdeck_core::flight::read_supervision_default;
use flightdeck_core::profile::{find_profile, profiles};
use flightdeck_core::project::{project_with_path, projects};
use flightdeck_core::token::tokens;
use flightdeck_domain::Problem;
use flightdeck_domain::token::{Grant, Scope};
use flightdeck_integrations::forge::{find_forge, list_forges};
use flightdeck_integrations::webhook::{list_webhooks, webhook};
use flightdeck_kernel::log::rebuild::rebuild_backlog;

use crate::agent::Agent;
use crate::catalogue::{Project, ProjectConnection, Server, TokenConnection, Viewer};
use crate::conversation::Conversation;
use crate::forge::Forge;
use crate::native_session::NativeSession;
use crate::page::Page;
use crate::profile::Profile;
use crate::scalar::{BigInt, Position};
use crate::supervision::SupervisionDefault;
use crate::webhook::Webhook;
use crate::{Result, actor, app, app_for, catalogue, cost, reader};

#[derive(Default)]
pub struct CatalogueQueries;

#[Object]
impl CatalogueQueries {
    /// What `SETTINGS_DEFAULT` stands for, and where `YOLO` starts from.
    async fn supervision_default(&self, context: &Context<'_>) -> Result<SupervisionDefault> {
        Ok(read_supervision_default(reader(context)?.log())
            .await?
            .into())
    }

    /// The built-in profiles, then the user's.
    async fn profiles(&self, context: &Context<'_>) -> Result<Vec<Profile>> {
        Ok(profiles(reader(context)?.log())
            .await?
            .into_iter()
            .map(Profile)
            .collect())
    }

    /// A profile.
    async fn profile(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Its name.")] name: String,
    ) -> Result<Option<Profile>> {
        Ok(find_profile(reader(context)?.log(), &name)
            .await?
            .map(Profile))
    }

    /// A project. Give exactly one argument.
    async fn project(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Its id.")] id: Option<ID>,
        #[graphql(desc = "Any absolute path inside it, on the server's machine.")] path: Option<
            String,
        >,
    ) -> Result<Option<Project>> {
        let app = reader(context)?;
        let row = match (id, path) {
            (Some(id), None) => app.log().view(&id).await?,
            (None, Some(path)) => project_with_path(&app.core, &path).await?,
            _ => {
                return Err(Problem::invalid(
                    "`project` takes exactly one argument",
                    "give an id or a path.",
                )
                .into());
            }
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
        let app = reader(context)?;
        let page = Page::new(first, after)?;
        let rows = projects(app.log(), page.position(), page.limit()).await?;
        Ok(ProjectConnection(
            page.fill(
                rows.into_iter()
                    .map(|row| (row.created.position.0, row.into())),
            ),
        ))
    }

    /// The agents that can be launched by name, and whether their programs can be found. Only `probe` runs one.
    async fn agents(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Laid over the server's, for its PATH.")] environment: Environment,
    ) -> Result<Vec<Agent>> {
        catalogue::learn_secrets(context, &environment);
        Ok(agents(&reader(context)?.core, &environment)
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
        #[graphql(desc = "Laid over the server's, for its HOME.")] environment: Environment,
    ) -> Result<Vec<NativeSession>> {
        let actor = actor(context)?;
        catalogue::learn_secrets(context, &environment);
        let sessions = native_sessions(
            &app(context).core,
            actor,
            &project_path,
            agent.as_deref(),
            &environment,
        )
        .await?;
        Ok(sessions.into_iter().map(NativeSession).collect())
    }

    /// The MCP servers that are defined for a project, and which of them a launch would get. None of them is started.
    async fn mcp_servers(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "An absolute path in its checkout, on the server's machine.")]
        project_path: String,
        #[graphql(desc = "Laid over the server's, for its HOME.")] environment: Environment,
    ) -> Result<crate::mcp::McpServers> {
        crate::mcp::servers(context, &project_path, environment).await
    }

    /// The tokens of people and programs, oldest first. It needs the `ADMIN` scope.
    async fn tokens(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "How many to give.")] first: Option<i32>,
        #[graphql(desc = "The cursor to go on from.")] after: Option<String>,
    ) -> Result<TokenConnection> {
        let app = app_for(context, Scope::Admin)?;
        let page = Page::new(first, after)?;
        let rows = tokens(app.log(), page.position(), page.limit()).await?;
        Ok(TokenConnection(
            page.fill(
                rows.into_iter()
                    .map(|row| (row.created.position.0, row.into())),
            ),
        ))
    }

    /// The outbound webhooks, of which there are at most 100, oldest first. It needs the `ADMIN` scope.
    async fn webhooks(&self, context: &Context<'_>) -> Result<Vec<Webhook>> {
        Ok(list_webhooks(app_for(context, Scope::Admin)?.log())
            .await?
            .into_iter()
            .map(Webhook)
            .collect())
    }

    /// One of them.
    async fn webhook(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Its name or its id.")] name: String,
    ) -> Result<Option<Webhook>> {
        Ok(webhook(app_for(context, Scope::Admin)?.log(), &name)
            .await?
            .map(Webhook))
    }

    /// The connections to forges, oldest first.
    async fn forges(&self, context: &Context<'_>) -> Result<Vec<Forge>> {
        Ok(list_forges(reader(context)?.log())
            .await?
            .into_iter()
            .map(Forge)
            .collect())
    }

    /// One of them.
    async fn forge(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Its name or its id.")] name: String,
    ) -> Result<Option<Forge>> {
        Ok(find_forge(reader(context)?.log(), &name).await?.map(Forge))
    }

    /// Who is asking.
    async fn viewer(&self, context: &Context<'_>) -> Result<Viewer> {
        let actor = actor(context)?;
        let conversation = match &actor.grant {
            Grant::Conversation(id) => find_conversation(app(context).log(), id.as_str())
                .await?
                .map(Conversation::from),
            Grant::Scope(_) | Grant::SignIn(_) | Grant::Host(_) => None,
        };
        Ok(Viewer {
            name: actor.name.clone(),
            scope: catalogue::scope_of(&actor.grant),
            conversation,
        })
    }

    /// Who is answering.
    async fn server(&self, context: &Context<'_>) -> Result<Server> {
        let app = app(context);
        let version = env!("CARGO_PKG_VERSION");
        let head = app.log().head().await?;
        Ok(Server {
            version,
            log_id: head.log.into(),
            position: Position(head.position),
            host_id: app.core.hosts.here().into(),
            mode: app.log().mode(),
            events_left_to_rebuild: rebuild_backlog(app.log())
                .map(|left| BigInt(left.unsigned_abs())),
        })
    }

    /// The prices and caps that have been set.
    async fn budget(&self, context: &Context<'_>) -> Result<cost::Budget> {
        cost::budget(reader(context)?).await
    }
}
