//! `workspace`: saved layouts of panes, which the dashboard shows.

pub mod attach;
pub mod terminals;

use serde::Deserialize;
use serde_json::json;

use super::printing::{here, report, report_list};
use crate::arguments::Globals;
use crate::failure::Outcome;
use crate::terminal::{TerminalSafe, indented, paint};

const FIELDS: &str = "id shortId name projectId host { name } folder open columns \
                      panes { number kind program path conversation { shortId } terminal { id shortId state exitCode statusLine } }";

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

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Shown {
    short_id: String,
    name: TerminalSafe,
    host: crate::reply::team::Named,
    folder: TerminalSafe,
    open: bool,
    panes: Vec<Pane>,
}

#[derive(Deserialize)]
struct Pane {
    number: u32,
    program: Option<TerminalSafe>,
    path: Option<TerminalSafe>,
    conversation: Option<crate::reply::team::Short>,
    terminal: Option<terminals::Shown>,
}

fn workspace(it: &Shown) -> String {
    let pane = |pane: &Pane| {
        let what = match (&pane.terminal, &pane.conversation, &pane.path) {
            (Some(terminal), ..) => terminals::line(terminal),
            (_, Some(conversation), _) => format!("the conversation {}", conversation.short_id),
            (.., Some(path)) => format!("the file {}", path.on_one_line()),
            _ => {
                format!("a terminal for {}", pane.program.as_ref().map_or("a shell".into(), TerminalSafe::on_one_line))
            }
        };
        format!("{}  {what}", pane.number)
    };
    let (state, panes) = (if it.open { "open" } else { "dormant" }, Vec::from_iter(it.panes.iter().map(pane)));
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
        let (mutation, target, mut input) = match self {
            Self::List => {
                let all = client.query(&format!("{{ workspaces {{ {FIELDS} }} }}"), json!({})).await?;
                let each = |all: &[Shown]| Vec::from_iter(all.iter().map(workspace)).join("\n\n");
                return report_list(globals, all, each, "No workspaces. `flightdeck workspace create NAME` makes one.");
            }
            Self::Create { name, at } => (
                "createWorkspace",
                None,
                json!({ "name": name, "projectPath": here(globals)?, "host": at.host, "folder": at.folder, "beside": at.beside }),
            ),
            Self::Add { target, conversation, file, command } => (
                "addPane",
                Some(target),
                json!({
                    "conversationId": conversation, "path": file, "program": command.first(), "args": command.get(1..),
                    "environment": client.environment(),
                }),
            ),
            Self::Drop { target, pane } => ("removePane", Some(target), json!({ "number": pane })),
            Self::Arrange { target, panes, columns } => {
                ("arrangeWorkspace", Some(target), json!({ "first": panes, "columns": columns }))
            }
            Self::Open(target) => ("openWorkspace", Some(target), json!({ "environment": client.environment() })),
            Self::Close(target) => ("closeWorkspace", Some(target), json!({})),
            Self::Remove(One { workspace }) => {
                let removed: serde_json::Value = client
                    .mutate_for("removeWorkspace", json!({ "workspaceId": workspace }), "workspace { id shortId }")
                    .await?;
                return globals.report(&removed, || "Removed.".into());
            }
        };
        target.into_iter().for_each(|target| input["workspaceId"] = json!(target.workspace));
        report(globals, &client.mutate_for(mutation, input, &format!("workspace {{ {FIELDS} }}")).await?, workspace)
    }
}
