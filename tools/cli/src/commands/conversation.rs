//! `conversation list`, `interrupt`, `change` and `discard`.

use serde_json::json;

use super::{Either, warn_about_work};
use crate::arguments::Globals;
use crate::failure::Outcome;
use crate::reply::{self, Permissions};
use crate::{terminal, view};

#[derive(clap::Subcommand)]
pub enum Conversation {
    /// List the conversations that belong to no attempt, newest first
    List {
        /// Only those that are linked to this Flight
        #[arg(long)]
        flight: Option<String>,
        /// Only the newest N. Default: all
        #[arg(long, short = 'n', value_name = "N")]
        limit: Option<usize>,
    },
}

#[derive(clap::Args)]
pub struct Change {
    #[command(flatten)]
    target: Either,
    #[command(flatten)]
    settings: Settings,
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
struct Settings {
    /// Another model of the same agent
    #[arg(long)]
    model: Option<String>,
    /// When the agent must ask
    #[arg(long, value_name = "MODE", ignore_case = true)]
    permissions: Option<Permissions>,
}

#[derive(clap::Args)]
pub struct Discard {
    /// A conversation's id, such as C-7K2Q
    #[arg(value_name = "CONVERSATION")]
    id: String,
}

impl Conversation {
    pub async fn run(self, globals: &Globals) -> Outcome {
        const QUERY: &str = "query($first: Int, $after: String, $flight: ID) {
            conversations(first: $first, after: $after, flightId: $flight) {
                nodes { ...ConversationParts } pageInfo { ...Paging }
            }
        }";
        let (Self::List { flight, limit }, client) = (self, globals.connect().await?);
        let pages = client.pages(QUERY, json!({ "flight": flight }), "");
        let found: Vec<reply::Conversation> = pages.up_to(limit.unwrap_or(usize::MAX)).await?;
        if found.is_empty() && !globals.json {
            terminal::note("No conversations. `flightdeck chat TEXT --agent claude` starts one.");
            return Ok(());
        }
        globals.report(&found, || view::conversation::table(&found))
    }
}

pub async fn interrupt(target: &Either, globals: &Globals) -> Outcome {
    let (client, work) = target.find(globals).await?;
    let turn = work.last_ended_turn() + 1;
    client.change_conversation("interruptConversation", json!({ "conversationId": work.id() })).await?;
    client.conversation_when(work.id(), |it| it.has_finished_turn(turn)).await?;
    let work = client.work(work.id()).await?;
    warn_about_work(&work);
    globals.report(&work, || view::summary(&work))
}

impl Change {
    pub async fn run(self, globals: &Globals) -> Outcome {
        #[derive(serde::Deserialize)]
        struct Changed {
            conversation: reply::Conversation,
            warnings: Vec<terminal::TerminalSafe>,
        }
        let (client, work) = self.target.find(globals).await?;
        let Settings { model, permissions } = self.settings;
        let input = json!({ "conversationId": work.id(), "model": model, "permissions": permissions });
        let selection = "conversation { ...ConversationParts } warnings";
        let Changed { conversation: it, warnings } = client.mutate("changeConversation", input, selection).await?;
        warnings.iter().for_each(terminal::warn);
        globals.report(&it, || {
            let agent = it.agent.headline(200);
            format!("From its next turn, {} runs {agent} with the permissions `{}`.", it.short_id, it.permissions)
        })
    }
}

impl Discard {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let it = client.change_conversation("discardConversation", json!({ "conversationId": self.id })).await?;
        let it = client.conversation_when(&it.id, |it| it.settled).await?;
        if let (Some(_), Some(cause)) = (&it.folder, &it.warning) {
            return Err(cause.clone().into());
        }
        warn_about_work(&it.clone().into());
        super::subject::warn_of_loss(it.snapshot.as_ref());
        globals.report(&it, || view::conversation::summary(&it))
    }
}

pub async fn progress(text: String, globals: &Globals) -> Outcome {
    let client = globals.connect().await?;
    let reported: serde_json::Value =
        client.mutate("reportProgress", json!({ "text": text }), "conversationId position").await?;
    globals.report(&reported, String::new)
}
