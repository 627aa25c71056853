//! Mutations on workspaces.

use async_graphql::{Context, ID, Object};
use flightdeck_adapters::host::Environment;
use flightdeck_domain::{Problem, WorkspaceId, workspace};
use flightdeck_kernel::log::Done;
use flightdeck_schema::scalar::Position;
use flightdeck_schema::workspace::Workspace;
use flightdeck_schema::{Result, app};
use flightdeck_workspace::{
    LocationInput, NewPane, WorkspaceChange, change_workspace, create_workspace,
};

use crate::terminal::program;
use crate::{caller, input, inputs_on, payload};

input! {
    /// A workspace.
    struct CreateWorkspaceInput {
        /// One line.
        name: String,
        /// A folder in the project.
        project_path: String,
        /// Where its terminals run. The default is the project's own machine.
        host: Option<String>,
        /// Where they start. The default is the project's folder, a worker's first root, or an SSH user's home.
        folder: Option<String>,
        /// An attempt or a conversation, whose host and folder it takes in place of those.
        beside: Option<ID>,
    }
}

inputs_on! {
    workspace_id: "The workspace, by its id or its name.";

    /// A pane. With neither `conversationId` nor `path`, it is a terminal.
    struct AddPaneInput {
        /// One that `terminal_programs` allows. The default is a shell.
        program: Option<String>,
        /// That program's.
        args: Option<Vec<String>>,
        /// A conversation, or the attempt that has it.
        conversation_id: Option<ID>,
        /// A file in the workspace's folder.
        path: Option<String>,
        /// Laid over the server's, for a terminal on its machine. They are never logged.
        #[graphql(secret)]
        environment: Environment,
    }

    /// A pane to take away.
    struct RemovePaneInput {
        /// Its number.
        number: u32,
    }

    /// A layout.
    struct ArrangeWorkspaceInput {
        /// The numbers of the panes that go to the front, in order.
        first: Option<Vec<u32>>,
        /// 1 to 4.
        columns: Option<u32>,
    }

    /// A workspace to open.
    struct OpenWorkspaceInput {
        /// Laid over the server's, for terminals on its machine. They are never logged.
        #[graphql(secret)]
        environment: Environment,
    }

    /// A workspace to make dormant.
    struct CloseWorkspaceInput {}

    /// A workspace to take away.
    struct RemoveWorkspaceInput {}
}

payload! {
    /// A workspace after a change.
    struct WorkspacePayload {
        /// The workspace.
        workspace: Workspace,
    }
}

impl WorkspacePayload {
    async fn of(context: &Context<'_>, done: Done<WorkspaceId>) -> Result<Self> {
        let workspace = Workspace(
            app(context)
                .log()
                .row::<workspace::Workspace>(&done.reply)
                .await?,
        );
        Ok(Self {
            workspace,
            position: Position(done.position),
        })
    }
}

async fn change(
    context: &Context<'_>,
    (id, key): (ID, Option<String>),
    change: WorkspaceChange,
    environment: Environment,
) -> Result<WorkspacePayload> {
    WorkspacePayload::of(
        context,
        change_workspace(
            &app(context).core,
            &caller(context, key)?,
            &id,
            change,
            &environment,
        )
        .await?,
    )
    .await
}

#[derive(Default)]
pub struct WorkspaceMutations;

#[Object]
impl WorkspaceMutations {
    /// Makes a dormant workspace, with one pane for a shell.
    async fn create_workspace(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The workspace.")] input: CreateWorkspaceInput,
    ) -> Result<WorkspacePayload> {
        let at = LocationInput {
            host: input.host,
            folder: input.folder,
            beside: input.beside.map(|id| id.0),
        };
        let caller = caller(context, input.idempotency_key)?;
        WorkspacePayload::of(
            context,
            create_workspace(
                &app(context).core,
                &caller,
                &input.name,
                &input.project_path,
                at,
            )
            .await?,
        )
        .await
    }

    /// Adds a pane. In a workspace that is open, a terminal starts at once.
    async fn add_pane(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The pane.")] input: AddPaneInput,
    ) -> Result<WorkspacePayload> {
        let pane = match (input.program, input.conversation_id, input.path) {
            (name, None, None) => NewPane::Terminal(program(name, input.args)),
            (None, Some(id), None) => NewPane::Conversation(id.0),
            (None, None, Some(path)) => NewPane::File(path),
            _ => {
                return Err(Problem::invalid(
                    "a pane shows one thing",
                    "give a program, a conversation or a path.",
                )
                .into());
            }
        };
        change(
            context,
            (input.workspace_id, input.idempotency_key),
            WorkspaceChange::AddPane(pane),
            input.environment,
        )
        .await
    }

    /// Takes a pane away. Its terminal is killed and removed.
    async fn remove_pane(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The pane.")] input: RemovePaneInput,
    ) -> Result<WorkspacePayload> {
        change(
            context,
            (input.workspace_id, input.idempotency_key),
            WorkspaceChange::RemovePane(input.number),
            Environment::default(),
        )
        .await
    }

    /// Saves the order of its panes, and its columns.
    async fn arrange_workspace(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The layout.")] input: ArrangeWorkspaceInput,
    ) -> Result<WorkspacePayload> {
        let arrange = WorkspaceChange::Arrange {
            first: input.first.unwrap_or_default(),
            columns: input.columns,
        };
        change(
            context,
            (input.workspace_id, input.idempotency_key),
            arrange,
            Environment::default(),
        )
        .await
    }

    /// Starts a terminal in each pane that is for one and has none running.
    async fn open_workspace(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The workspace.")] input: OpenWorkspaceInput,
    ) -> Result<WorkspacePayload> {
        change(
            context,
            (input.workspace_id, input.idempotency_key),
            WorkspaceChange::Open,
            input.environment,
        )
        .await
    }

    /// Kills its terminals. Their transcripts stay until it is opened again.
    async fn close_workspace(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The workspace.")] input: CloseWorkspaceInput,
    ) -> Result<WorkspacePayload> {
        change(
            context,
            (input.workspace_id, input.idempotency_key),
            WorkspaceChange::Close,
            Environment::default(),
        )
        .await
    }

    /// Takes it away, with its terminals. No file is touched.
    async fn remove_workspace(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The workspace.")] input: RemoveWorkspaceInput,
    ) -> Result<WorkspacePayload> {
        change(
            context,
            (input.workspace_id, input.idempotency_key),
            WorkspaceChange::Remove,
            Environment::default(),
        )
        .await
    }
}
