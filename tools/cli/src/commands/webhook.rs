//! `webhook`: the endpoints that events are posted to.

use chrono::{DateTime, Utc};
use cynic::QueryFragment;
use flightdeck_domain::Code;
use serde::Serialize;

use crate::arguments::Globals;
use crate::client::{Client, Mutation, mutations, paged_query, query};
use crate::failure::{Outcome, Refusal};
use crate::reply::enums::WebhookState;
use crate::terminal::{self, Table, TerminalSafe, paint};
use crate::{schema, view};

#[derive(clap::Subcommand)]
pub enum Webhook {
    /// Post events to a URL, signed, in order and at least once
    Add {
        /// A name for it
        name: String,
        /// Where to post them
        #[arg(long)]
        url: String,
        /// `env:NAME` or `file:PATH` on the server, which holds the `whsec_` secret
        #[arg(long, value_name = "REF")]
        secret: String,
        /// A type such as `worktree.landed`, or a kind such as `issue.*`. Give it once for each. Default: all
        #[arg(long = "type", value_name = "TYPE")]
        types: Vec<String>,
        /// Only this Flight's events
        #[arg(long)]
        flight: Option<String>,
        /// The position to start after. Default: now
        #[arg(long, value_name = "POSITION")]
        after: Option<u64>,
    },
    /// List the webhooks, and how far each has come
    List,
    /// Show a webhook's latest tries, newest first
    Log {
        #[command(flatten)]
        target: Named,
        /// How many
        #[arg(long, short = 'n', value_name = "N", default_value = "20")]
        limit: usize,
    },
    /// Send it nothing for now. It misses nothing
    Pause(Named),
    /// Go on from where it was, or try a failing one at once
    Resume(Named),
    /// Send it everything after a position
    Redeliver {
        #[command(flatten)]
        target: Named,
        /// 0 is the start of the log
        #[arg(long, value_name = "POSITION")]
        after: u64,
    },
    /// Send it nothing more
    Remove(Named),
}

#[derive(clap::Args)]
pub struct Named {
    /// The webhook's name
    #[arg(value_name = "NAME")]
    webhook: String,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "Webhook")]
#[serde(rename_all = "camelCase")]
struct Listed {
    id: String,
    name: String,
    url: TerminalSafe,
    secret: TerminalSafe,
    types: Vec<TerminalSafe>,
    flight_id: Option<String>,
    state: WebhookState,
    position: String,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "WebhookDelivery")]
#[serde(rename_all = "camelCase")]
struct Delivery {
    position: String,
    event_type: String,
    at: DateTime<Utc>,
    milliseconds: u64,
    status: Option<u16>,
    error: Option<TerminalSafe>,
    retry_at: Option<DateTime<Utc>>,
}

query!(WebhooksQuery {} => webhooks: Vec<Listed>);
query!(IdQuery { name: String } => webhook(name: $name) on "Webhook" { id: Option<String> });
paged_query! {
    DeliveriesQuery { name: String } =>
    webhook(name: $name) on "Webhook" {
        deliveries(first: $first, after: $after) on "WebhookDeliveryConnection" { nodes: Vec<Delivery> }
    }
}
mutations! {
    #[derive(cynic::InputObject)]
    register_webhook(RegisterWebhookInput {
        name: String, url: String, secret: String, types: Vec<String>, flight_id: Option<String>, after: Option<String>,
    }),
    pause_webhook(PauseWebhookInput { webhook: String }),
    resume_webhook(ResumeWebhookInput { webhook: String }),
    redeliver_webhook(RedeliverWebhookInput { webhook: String, after: String }),
    remove_webhook(RemoveWebhookInput { webhook: String }) -> "WebhookPayload" { webhook: Listed };
}

impl Webhook {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let mutation: Mutation<_> = match self {
            Self::List => return list(globals, &client).await,
            Self::Log { target, limit } => {
                return log(globals, &client, &target.webhook, limit).await;
            }
            Self::Add {
                name,
                url,
                secret,
                types,
                flight,
                after,
            } => {
                let after = after.map(|after| after.to_string());
                RegisterWebhookInput {
                    name,
                    url,
                    secret,
                    types,
                    flight_id: flight,
                    after,
                }
                .into()
            }
            Self::Pause(Named { webhook }) => PauseWebhookInput { webhook }.into(),
            Self::Resume(Named { webhook }) => ResumeWebhookInput { webhook }.into(),
            Self::Redeliver { target, after } => RedeliverWebhookInput {
                webhook: target.webhook,
                after: after.to_string(),
            }
            .into(),
            Self::Remove(Named { webhook }) => RemoveWebhookInput { webhook }.into(),
        };
        let webhook = client.mutate(mutation).await?;
        globals.report(&webhook, || table(std::slice::from_ref(&webhook)))
    }
}

fn table(webhooks: &[Listed]) -> String {
    let mut table = Table::new(["WEBHOOK", "STATE", "POSITION", "TYPES", "URL"]);
    for it in webhooks {
        let types = if it.types.is_empty() {
            "all".into()
        } else {
            view::listed(&it.types)
        };
        table.row([
            paint::strong(&it.name),
            view::state(&it.state),
            it.position.clone(),
            types,
            it.url.on_one_line(),
        ]);
    }
    table.fitted()
}

async fn list(globals: &Globals, client: &Client) -> Outcome {
    let all = client.query(WebhooksQuery {}).await?;
    if all.is_empty() && !globals.json {
        terminal::note("No webhooks. `flightdeck webhook add` makes one.");
        return Ok(());
    }
    globals.report(&all, || table(&all))
}

async fn log(globals: &Globals, client: &Client, name: &str, limit: usize) -> Outcome {
    client
        .query(IdQuery { name: name.into() })
        .await?
        .ok_or_else(|| {
            Refusal::new(
                Code::NotFound,
                format!("there is no webhook `{name}`"),
                "`flightdeck webhook list` shows them.",
            )
        })?;
    let tries = client
        .pages(DeliveriesQuery {
            name: name.into(),
            ..Default::default()
        })
        .up_to(limit)
        .await?;
    let mut table = Table::new(["WHEN", "POSITION", "TYPE", "TOOK", "OUTCOME"]);
    for it in &tries {
        let outcome = match (&it.error, it.retry_at) {
            (Some(error), Some(due)) => {
                format!(
                    "{}; next try due {}",
                    paint::bad(error.on_one_line()),
                    view::local_time(due)
                )
            }
            _ => paint::good("delivered"),
        };
        table.row([
            view::local_time(it.at),
            it.position.clone(),
            it.event_type.clone(),
            format!("{} ms", it.milliseconds),
            outcome,
        ]);
    }
    globals.report(&tries, || table.whole())
}
