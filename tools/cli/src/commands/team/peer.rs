//! `peer` and `models`: agents that are started with a prompt and led one message at a time.

use cynic::QueryFragment;
use serde::Serialize;

use super::answers::{self, Ask};
use super::content::{call_roles, one_call};
use super::role::{self, OneRole, RolePayload};
use super::settings::Settings;
use crate::arguments::{Globals, text_or_stdin};
use crate::client::{Client, Timestamp, mutations, query};
use crate::commands::printing::{here, report, report_list};
use crate::failure::Outcome;
use crate::reply::enums::{RoleKind, TranscriptEntryKind};
use crate::reply::team::{Call, Role, Update};
use crate::schema;
use crate::terminal::{self, Table, TerminalSafe, indented, paint};
use crate::view::{team as view, words};

#[derive(clap::Subcommand)]
pub enum Peer {
    /// Start a peer on a prompt, and return at once
    Start(Start),
    /// Run an agent on one prompt, print its reply, and stop it
    Run(Start),
    /// Queue a message for a peer, and print its reply
    Ask(Ask),
    /// Queue a message for a peer, and return at once
    Send(Ask),
    /// Print, once each, which of this token's calls have ended, are blocked or are overdue
    Updates {
        /// First wait until there is one
        #[arg(long, short)]
        wait: bool,
    },
    /// List the project's peers
    List,
    /// Show the end of a peer's or a role's transcript
    History {
        #[command(flatten)]
        target: OneRole,
        /// Show what comes before this cursor
        #[arg(long, value_name = "CURSOR")]
        before: Option<String>,
        /// How many entries to show, up to 100
        #[arg(long, short = 'n', default_value_t = 20)]
        limit: u32,
    },
    /// End a peer's or a role's running turn. It goes on with its queue
    Interrupt(OneRole),
    /// Stop peers for good. The work of each stays in a delivery
    Stop {
        /// Their names
        #[arg(required_unless_present = "all", conflicts_with = "all")]
        names: Vec<String>,
        /// Every peer of the project. The team's members stay
        #[arg(long)]
        all: bool,
    },
}

#[derive(clap::Args)]
pub struct Start {
    /// What it is to do. `-` reads it from stdin
    #[arg(allow_hyphen_values = true)]
    prompt: String,
    /// `NAME`, `NAME:MODEL` or `cmd:SHELL LINE`
    #[arg(long, short)]
    agent: String,
    /// Default: one after the prompt, such as reviewer or fixer-2
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    settings: Settings,
}

/// The end of a transcript, or what comes before a cursor.
#[derive(Default, Serialize, QueryFragment)]
#[cynic(graphql_type = "TranscriptConnection")]
#[serde(rename_all = "camelCase")]
struct History {
    nodes: Vec<Entry>,
    page_info: Earlier,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "TranscriptEntry")]
struct Entry {
    position: String,
    at: Timestamp,
    kind: TranscriptEntryKind,
    tool: Option<TerminalSafe>,
    text: TerminalSafe,
}

#[derive(Default, Serialize, QueryFragment)]
#[cynic(graphql_type = "PageInfo")]
#[serde(rename_all = "camelCase")]
struct Earlier {
    has_previous_page: bool,
    start_cursor: Option<TerminalSafe>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "ModelInfo")]
#[serde(rename_all = "camelCase")]
struct Model {
    provider: String,
    id: String,
    name: Option<TerminalSafe>,
    aliases: Vec<String>,
    context_window: Option<String>,
}

query! {
    HistoryQuery { project: String, name: String, before: Option<String>, last: Option<u32> } =>
    team(project: $project) on "Team" {
        role(name: $name) on "Role" {
            conversation on "Conversation" { transcript(last: $last, before: $before): Option<History> }
        }
    }
}
query!(ModelsQuery { agent: Option<String>, all: bool } => models(agent: $agent, all: $all): Vec<Model>);
mutations! {
    #[derive(cynic::InputObject)]
    take_updates(TakeUpdatesInput { project: String, wait_seconds: Option<u32> })
        -> "UpdatesPayload" { updates: Vec<Update> };
    interrupt_role(InterruptRoleInput { project: String, name: String }) -> RolePayload;
    stop_peers(StopPeersInput { project: String, names: Option<Vec<String>>, all: bool })
        -> "RolesPayload" { roles: Vec<Role> };
}

impl Start {
    async fn run(self, globals: &Globals, client: &Client, is_one_off: bool) -> Outcome<Call> {
        let prompt = text_or_stdin(self.prompt)?;
        let mutation = self.settings.start_peer(
            (globals, client),
            prompt,
            self.agent,
            self.name,
            is_one_off,
        )?;
        one_call(call_roles(client, mutation).await?)
    }
}

fn queued(Call { brief: call, .. }: &Call) -> String {
    format!(
        "@{} was given the call {}. `flightdeck peer updates --wait` tells what comes of it.",
        paint::strong(&call.role.name),
        call.short_id
    )
}

impl Peer {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        match self {
            Self::Start(start) => {
                report(globals, &start.run(globals, &client, false).await?, queued)
            }
            Self::Run(start) => {
                answers::print_one(globals, &client, &start.run(globals, &client, true).await?)
                    .await
            }
            Self::Ask(ask) => ask.run(globals).await,
            Self::Send(ask) => report(globals, &ask.send(globals, &client).await?, queued),
            Self::Updates { wait } => loop {
                let input = TakeUpdatesInput {
                    project: here(globals)?,
                    wait_seconds: wait.then_some(30),
                };
                let updates = client.mutate(input).await?;
                if !wait || !updates.is_empty() {
                    return report_list(globals, updates, view::updates, "Nothing new.");
                }
            },
            Self::List => {
                let none = "No peers. `flightdeck peer start PROMPT --agent AGENT` starts one.";
                role::list(globals, &client, |role| role.kind != RoleKind::Member, none).await
            }
            Self::History {
                target,
                before,
                limit,
            } => {
                let query = HistoryQuery {
                    project: here(globals)?,
                    name: target.name,
                    before,
                    last: Some(limit),
                };
                history(globals, client.query(query).await?.unwrap_or_default())
            }
            Self::Interrupt(target) => {
                role::change(
                    globals,
                    &client,
                    InterruptRoleInput {
                        project: here(globals)?,
                        name: target.name,
                    }
                    .into(),
                )
                .await
            }
            Self::Stop { names, all } => {
                let input = StopPeersInput {
                    project: here(globals)?,
                    names: (!all).then_some(names),
                    all,
                };
                report_list(
                    globals,
                    client.mutate(input).await?,
                    view::roles,
                    "No peers.",
                )
            }
        }
    }
}

fn history(globals: &Globals, page: History) -> Outcome {
    let entry = |it: &Entry| {
        let label = format!(
            "{} {}",
            words(&it.kind),
            it.tool.clone().unwrap_or_default()
        );
        format!("{}\n{}", paint::faint(label), indented(&it.text))
            .trim_end()
            .to_owned()
    };
    report(globals, &page, |page| {
        Vec::from_iter(page.nodes.iter().map(entry)).join("\n")
    })?;
    if let Some(cursor) = page
        .page_info
        .start_cursor
        .filter(|_| page.page_info.has_previous_page)
    {
        terminal::note(format!("`--before {cursor}` shows what came earlier."));
    }
    Ok(())
}

#[derive(clap::Args)]
pub struct Models {
    /// Those of this agent's provider. Default: Anthropic's and OpenAI's
    agent: Option<String>,
    /// Also those that have no alias
    #[arg(long)]
    all: bool,
}

impl Models {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let models = globals
            .connect()
            .await?
            .query(ModelsQuery {
                agent: self.agent,
                all: self.all,
            })
            .await?;
        let table = |models: &[Model]| {
            let mut table = Table::new(["PROVIDER", "MODEL", "ALIAS", "CONTEXT"]);
            for it in models {
                table.row([
                    it.provider.clone(),
                    it.id.clone(),
                    it.aliases.join(", "),
                    it.context_window.clone().unwrap_or_default(),
                ]);
            }
            table.whole()
        };
        report_list(
            globals,
            models,
            table,
            "None has an alias. `--all` lists any that the price table has.",
        )
    }
}
