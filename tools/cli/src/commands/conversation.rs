//! `conversation list`, `interrupt`, `change` and `discard`.

use cynic::QueryFragment;
use serde::Serialize;

use super::{Either, warn_about_work};
use crate::arguments::Globals;
use crate::client::{Id, mutations, paged_query};
use crate::failure::Outcome;
use crate::reply::{self, Permissions};
use crate::terminal::TerminalSafe;
use crate::{schema, terminal, view};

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

#[derive(QueryFragment)]
#[cynic(graphql_type = "ChangeConversationPayload")]
struct Changed {
    conversation: reply::Conversation,
    warnings: Vec<TerminalSafe>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "ReportProgressPayload")]
#[serde(rename_all = "camelCase")]
struct Reported {
    conversation_id: String,
    position: String,
}

paged_query! {
    ConversationsQuery { flight: Option<Id> } =>
    conversations(first: $first, after: $after, flightId: $flight) on "ConversationConnection" {
        nodes: Vec<reply::Conversation>
    }
}
mutations! {
    #[derive(cynic::InputObject)]
    interrupt_conversation(InterruptConversationInput { conversation_id: String }),
    discard_conversation(DiscardConversationInput { conversation_id: String })
        -> "ConversationPayload" { conversation: reply::Conversation };
    change_conversation(ChangeConversationInput {
        conversation_id: String, model: Option<String>, permissions: Option<Permissions>,
    }) -> Changed;
    report_progress(ReportProgressInput { text: String }) -> Reported;
}

impl Conversation {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let Self::List { flight, limit } = self;
        let client = globals.connect().await?;
        let query = ConversationsQuery {
            flight: flight.map(Id::from),
            ..Default::default()
        };
        let found = client
            .pages(query)
            .up_to(limit.unwrap_or(usize::MAX))
            .await?;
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
    client
        .mutate(InterruptConversationInput {
            conversation_id: work.id().into(),
        })
        .await?;
    client
        .conversation_when(work.id(), |it| it.has_finished_turn(turn))
        .await?;
    let work = client.work(work.id()).await?;
    warn_about_work(&work);
    globals.report(&work, || view::summary(&work))
}

impl Change {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let (client, work) = self.target.find(globals).await?;
        let Settings { model, permissions } = self.settings;
        let input = ChangeConversationInput {
            conversation_id: work.id().into(),
            model,
            permissions,
        };
        let Changed {
            conversation: it,
            warnings,
        } = client.mutate(input).await?;
        warnings.iter().for_each(terminal::warn);
        globals.report(&it, || {
            let agent = it.agent.headline(200);
            format!(
                "From its next turn, {} runs {agent} with the permissions `{}`.",
                it.short_id, it.permissions
            )
        })
    }
}

impl Discard {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let it = client
            .mutate(DiscardConversationInput {
                conversation_id: self.id,
            })
            .await?;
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
    let reported = client.mutate(ReportProgressInput { text }).await?;
    globals.report(&reported, String::new)
}
