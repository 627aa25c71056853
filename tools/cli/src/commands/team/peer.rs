//! `peer` and `models`: agents that are started with a prompt and led one message at a time.

use serde::Deserialize;
use serde_json::{Value, json};

use super::answers::{self, Ask};
use super::role::{self, OneRole, Settings};
use super::warned;
use crate::arguments::{Globals, text_or_stdin};
use crate::client::Client;
use crate::commands::printing::{here, report, report_list};
use crate::failure::Outcome;
use crate::reply::team::CallBrief;
use crate::terminal::{self, Table, TerminalSafe, indented, paint};
use crate::view::team as view;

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

impl Start {
    async fn run(self, globals: &Globals, client: &Client, is_one_off: bool) -> Outcome<Value> {
        let input = json!({ "prompt": text_or_stdin(self.prompt)?, "agent": self.agent, "name": self.name, "oneOff": is_one_off });
        warned(client, "startPeer", self.settings.added_to((globals, client), input, &[])?, ("calls", "...CallParts"))
            .await
    }
}

fn queued(call: &CallBrief) -> String {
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
            Self::Start(start) => report(globals, &start.run(globals, &client, false).await?[0], queued),
            Self::Run(start) => answers::print_one(globals, &client, &start.run(globals, &client, true).await?).await,
            Self::Ask(ask) => ask.run(globals).await,
            Self::Send(ask) => report(globals, &ask.send(globals, &client).await?[0], queued),
            Self::Updates { wait } => loop {
                let input = json!({ "project": here(globals)?, "waitSeconds": wait.then_some(30) });
                let updates: Vec<Value> =
                    client.mutate_for("takeUpdates", input, "updates { news call { ...CallParts } }").await?;
                if !wait || !updates.is_empty() {
                    return report_list(globals, updates, view::updates, "Nothing new.");
                }
            },
            Self::List => {
                let none = "No peers. `flightdeck peer start PROMPT --agent AGENT` starts one.";
                role::list(globals, &client, |role| role["kind"] != "MEMBER", none).await
            }
            Self::History { target, before, limit } => {
                history(
                    globals,
                    &client,
                    json!({ "project": here(globals)?, "name": target.name, "before": before, "last": limit }),
                )
                .await
            }
            Self::Interrupt(target) => {
                role::change(globals, &client, "interruptRole", json!({ "name": target.name })).await
            }
            Self::Stop { names, all } => {
                let input = json!({ "project": here(globals)?, "names": (!all).then_some(names), "all": all });
                report_list(
                    globals,
                    client.mutate_for("stopPeers", input, "roles { ...RoleParts }").await?,
                    view::roles,
                    "No peers.",
                )
            }
        }
    }
}

async fn history(globals: &Globals, client: &Client, variables: Value) -> Outcome {
    #[derive(Deserialize)]
    struct Entry {
        kind: String,
        tool: Option<TerminalSafe>,
        text: TerminalSafe,
    }
    #[derive(Deserialize)]
    struct Page {
        nodes: Vec<Entry>,
    }
    let query = "query($project: String, $name: String!, $before: String, $last: Int) { team(project: $project) { role(name: $name) {
        conversation { transcript(last: $last, before: $before) { nodes { position at kind tool text } pageInfo { hasPreviousPage startCursor } } }
    } } }";
    let page = client.query::<Value>(query, variables).await?.pointer("/role/conversation/transcript").cloned();
    let page =
        page.unwrap_or_else(|| json!({ "nodes": [], "pageInfo": { "hasPreviousPage": false, "startCursor": null } }));
    let entry = |it: &Entry| {
        let label = format!("{} {}", it.kind.to_lowercase().replace('_', " "), it.tool.clone().unwrap_or_default());
        format!("{}\n{}", paint::faint(label), indented(&it.text)).trim_end().to_owned()
    };
    report(globals, &page, |page: &Page| Vec::from_iter(page.nodes.iter().map(entry)).join("\n"))?;
    if let Some(cursor) =
        page["pageInfo"]["startCursor"].as_str().filter(|_| page["pageInfo"]["hasPreviousPage"] == true)
    {
        terminal::note(format!("`--before {}` shows what came earlier.", TerminalSafe::from(cursor)));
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
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Model {
            provider: String,
            id: String,
            aliases: Vec<String>,
            context_window: Option<String>,
        }
        let query = "query($agent: String, $all: Boolean) { models(agent: $agent, all: $all) { provider id name aliases contextWindow } }";
        let models = globals.connect().await?.query(query, json!({ "agent": self.agent, "all": self.all })).await?;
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
        report_list(globals, models, table, "None has an alias. `--all` lists any that the price table has.")
    }
}
