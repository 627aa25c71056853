//! Mutations that start a conversation.

use async_graphql::{Context, ID, Object};
use flightdeck_adapters::host::Environment;
use flightdeck_app::App;
use flightdeck_core::conversation::{NewConversation, start_conversation};
use flightdeck_core::flight::LaunchOptions;
use flightdeck_core::issue::start_issue_conversation;
use flightdeck_domain::ConversationId;
use flightdeck_domain::conversation::Permissions;
use flightdeck_kernel::log::Done;
use flightdeck_schema::conversation::Conversation;
use flightdeck_schema::scalar::Position;
use flightdeck_schema::{Result, app};

use crate::conversation::conversation;
use crate::{caller, input, payload};

input! {
    /// A conversation to start on its own.
    struct StartConversationInput {
        /// The first message.
        text: String,
        /// `NAME`, `NAME:MODEL` or `cmd:SHELL LINE`.
        agent: String,
        /// An absolute path on the host.
        project_path: String,
        /// Whether it gets a worktree, which can be landed or discarded. Otherwise the agent works in `projectPath`
        /// itself, and nothing is snapshotted.
        worktree: Option<bool>,
        /// With a worktree, the branch to start from and land on. The default is the one that is checked out.
        base_branch: Option<String>,
        /// The default is the start of the text.
        title: Option<String>,
        /// A Flight to link it to. Its events and its cost then count as that Flight's.
        flight_id: Option<ID>,
        /// A session that was begun in the agent's own CLI, to go on with.
        session_id: Option<String>,
        /// A host's name or id. The default, `local`, is the server's machine.
        host: Option<String>,
        /// How the agent behaves.
        profile: Option<String>,
        /// The default is the profile's.
        permissions: Option<Permissions>,
        /// Laid over the server's own.
        environment: Environment,
    }
}

input! {
    /// An issue to start a conversation from.
    struct StartIssueConversationInput {
        /// Its id or its ticket.
        issue_id: ID,
        /// `NAME`, `NAME:MODEL` or `cmd:SHELL LINE`.
        agent: String,
        /// Something to tell the agent besides the issue.
        note: Option<String>,
        /// The branch to start from and land on. The default is the one that is checked out in the project's folder.
        base_branch: Option<String>,
        /// A host's name or id. The default, `local`, is the server's machine.
        host: Option<String>,
        /// How the agent behaves.
        profile: Option<String>,
        /// The default is the profile's.
        permissions: Option<Permissions>,
        /// Laid over the server's own.
        environment: Environment,
    }
}

payload! {
    /// A new conversation.
    struct StartConversationPayload {
        /// The conversation.
        conversation: Conversation,
        /// What the caller should know.
        warnings: Vec<String>,
    }
}

impl StartConversationPayload {
    async fn of(
        app: &App,
        (Done { reply, position }, warnings): (Done<ConversationId>, Vec<String>),
    ) -> Result<Self> {
        Ok(Self {
            conversation: conversation(app, &reply).await?,
            warnings,
            position: Position(position),
        })
    }
}

#[derive(Default)]
pub struct StartConversationMutations;

#[Object]
impl StartConversationMutations {
    /// Starts a conversation that belongs to no attempt.
    async fn start_conversation(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The agent, the place and the first message.")]
        input: StartConversationInput,
    ) -> Result<StartConversationPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        let new = NewConversation {
            text: input.text,
            title: input.title,
            project_path: input.project_path,
            worktree: input.worktree.unwrap_or_default(),
            flight: input.flight_id.map(|id| id.0),
            session: input.session_id,
            launch_options: LaunchOptions {
                agents: vec![input.agent],
                base_branch: input.base_branch,
                host: input.host,
                profile: input.profile,
                permissions: input.permissions,
                environment: input.environment,
            },
        };
        StartConversationPayload::of(app, start_conversation(&app.core, &caller, new).await?).await
    }

    /// Starts a conversation in a worktree from an issue, and moves that to `IN_PROGRESS`.
    async fn start_issue_conversation(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The issue and the agent.")] input: StartIssueConversationInput,
    ) -> Result<StartConversationPayload> {
        let StartIssueConversationInput {
            issue_id,
            agent,
            note,
            base_branch,
            host,
            profile,
            ..
        } = input;
        let permissions = input.permissions;
        let environment = input.environment;
        let launch_options = LaunchOptions {
            agents: vec![agent],
            base_branch,
            host,
            profile,
            permissions,
            environment,
        };
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        StartConversationPayload::of(
            app,
            start_issue_conversation(&app.core, &caller, &issue_id, note, launch_options).await?,
        )
        .await
    }
}
