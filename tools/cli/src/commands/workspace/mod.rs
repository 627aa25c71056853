//! `workspace`: saved layouts of panes, which the dashboard shows.

pub mod attach;
pub mod terminals;

use cynic::QueryFragment;
use serde::Serialize;

use super::printing::{here, report, report_list};
use crate::arguments::Globals;
use crate::client::{Mutation, VariableInput, mutations, query};
use crate::failure::Outcome;
use crate::reply::HostName;
use crate::reply::enums::{PaneKind, TerminalState};
use crate::schema;
use crate::terminal::{TerminalSafe, indented, paint};

#[derive(clap::Subcommand)]
pub enum Workspace {
    /// List the workspaces, with their panes
    List,
    /// Make a dormant one, with a pane for a shell
    Create {
        /// One line
        name: String,
        #[command(flatten)]
        at: Whereabouts,
    },
    /// Add a pane: a terminal, unless it is for a conversation or a file
    Add {
        #[command(flatten)]
        target: One,
        /// A conversation or an attempt to show
        #[arg(long, value_name = "ID", conflicts_with_all = ["file", "command"])]
        conversation: Option<String>,
        /// A file to show, from the workspace's folder
        #[arg(long, value_name = "PATH", conflicts_with = "command")]
        file: Option<String>,
        /// The terminal's program and its arguments. Default: a shell
        #[arg(last = true)]
        command: Vec<String>,
    },
    /// Take a pane away, and kill its terminal
    Drop {
        #[command(flatten)]
        target: One,
        /// The pane's number
        pane: u32,
    },
    /// Save the order of its panes, and how many stand side by side
    Arrange {
        #[command(flatten)]
        target: One,
        /// The numbers of the panes that go to the front
        panes: Vec<u32>,
        /// 1 to 4
        #[arg(long, value_name = "N")]
        columns: Option<u32>,
    },
    /// Start its terminals
    Open(One),
    /// Kill its terminals, and leave it dormant
    Close(One),
    /// Take it away, with its terminals
    Remove(One),
}

#[derive(clap::Args)]
pub struct One {
    /// Its name, or an id such as W-7K2Q
    workspace: String,
}

#[derive(clap::Args)]
pub struct Whereabouts {
    /// The machine. Default: this one
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// The folder there. Default: this one, a worker's first root, or an SSH user's home
    #[arg(long, value_name = "DIR")]
    folder: Option<String>,
    /// An attempt or a conversation, whose host and worktree it takes
    #[arg(long, value_name = "ID", conflicts_with_all = ["host", "folder"])]
    beside: Option<String>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "Workspace")]
#[serde(rename_all = "camelCase")]
struct Shown {
    id: String,
    short_id: String,
    name: TerminalSafe,
    project_id: String,
    host: HostName,
    folder: TerminalSafe,
    open: bool,
    columns: u32,
    panes: Vec<Pane>,
}

#[derive(Serialize, QueryFragment)]
struct Pane {
    number: u32,
    kind: PaneKind,
    program: Option<TerminalSafe>,
    path: Option<TerminalSafe>,
    conversation: Option<PaneConversation>,
    terminal: Option<PaneTerminal>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "Conversation")]
#[serde(rename_all = "camelCase")]
struct PaneConversation {
    short_id: String,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "Terminal")]
#[serde(rename_all = "camelCase")]
struct PaneTerminal {
    id: String,
    short_id: String,
    state: TerminalState,
    exit_code: Option<i32>,
    status_line: TerminalSafe,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "Workspace")]
#[serde(rename_all = "camelCase")]
struct Removed {
    id: String,
    short_id: String,
}

query!(WorkspacesQuery {} => workspaces: Vec<Shown>);
mutations! {
    #[derive(cynic::InputObject)]
    create_workspace(CreateWorkspaceInput {
        name: String, project_path: String, host: Option<String>, folder: Option<String>, beside: Option<String>,
    }),
    add_pane(AddPaneInput {
        workspace_id: String, conversation_id: Option<String>, path: Option<String>, program: Option<String>,
        args: Option<Vec<String>>, environment: Option<Vec<VariableInput>>,
    }),
    remove_pane(RemovePaneInput { workspace_id: String, number: u32 }),
    arrange_workspace(ArrangeWorkspaceInput { workspace_id: String, first: Vec<u32>, columns: Option<u32> }),
    open_workspace(OpenWorkspaceInput { workspace_id: String, environment: Option<Vec<VariableInput>> }),
    close_workspace(CloseWorkspaceInput { workspace_id: String }) -> "WorkspacePayload" { workspace: Shown };
    remove_workspace(RemoveWorkspaceInput { workspace_id: String }) -> "WorkspacePayload" { workspace: Removed };
}

fn workspace(it: &Shown) -> String {
    let pane = |pane: &Pane| {
        let what = match (&pane.terminal, &pane.conversation, &pane.path) {
            (Some(terminal), ..) => terminals::line(&terminal.short_id, &terminal.status_line),
            (_, Some(conversation), _) => format!("the conversation {}", conversation.short_id),
            (.., Some(path)) => format!("the file {}", path.on_one_line()),
            _ => {
                format!(
                    "a terminal for {}",
                    pane.program
                        .as_ref()
                        .map_or("a shell".into(), TerminalSafe::on_one_line)
                )
            }
        };
        format!("{}  {what}", pane.number)
    };
    let state = if it.open { "open" } else { "dormant" };
    let panes = Vec::from_iter(it.panes.iter().map(pane));
    format!(
        "{}  {}  {state}  {}:{}\n{}",
        paint::strong(&it.short_id),
        it.name,
        it.host.name,
        it.folder.on_one_line(),
        indented(panes.join("\n"))
    )
}

impl Workspace {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let mutation: Mutation<_> = match self {
            Self::List => {
                let all = client.query(WorkspacesQuery {}).await?;
                let each = |all: &[Shown]| Vec::from_iter(all.iter().map(workspace)).join("\n\n");
                return report_list(
                    globals,
                    all,
                    each,
                    "No workspaces. `flightdeck workspace create NAME` makes one.",
                );
            }
            Self::Create {
                name,
                at:
                    Whereabouts {
                        host,
                        folder,
                        beside,
                    },
            } => CreateWorkspaceInput {
                name,
                project_path: here(globals)?,
                host,
                folder,
                beside,
            }
            .into(),
            Self::Add {
                target,
                conversation,
                file,
                command,
            } => AddPaneInput {
                workspace_id: target.workspace,
                conversation_id: conversation,
                path: file,
                program: command.first().cloned(),
                args: command.get(1..).map(Vec::from),
                environment: client.environment(),
            }
            .into(),
            Self::Drop { target, pane } => RemovePaneInput {
                workspace_id: target.workspace,
                number: pane,
            }
            .into(),
            Self::Arrange {
                target,
                panes,
                columns,
            } => ArrangeWorkspaceInput {
                workspace_id: target.workspace,
                first: panes,
                columns,
            }
            .into(),
            Self::Open(target) => OpenWorkspaceInput {
                workspace_id: target.workspace,
                environment: client.environment(),
            }
            .into(),
            Self::Close(target) => CloseWorkspaceInput {
                workspace_id: target.workspace,
            }
            .into(),
            Self::Remove(target) => {
                let removed = client
                    .mutate(RemoveWorkspaceInput {
                        workspace_id: target.workspace,
                    })
                    .await?;
                return globals.report(&removed, || "Removed.".into());
            }
        };
        report(globals, &client.mutate(mutation).await?, workspace)
    }
}
