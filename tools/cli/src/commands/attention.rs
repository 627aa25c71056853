//! `attention`, `ack` and `snooze`.

use chrono::{DateTime, Datelike, TimeDelta, Utc};
use cynic::QueryFragment;
use serde::Serialize;

use crate::arguments::Globals;
use crate::client::{Mutation, mutations, query, subscription};
use crate::failure::Outcome;
use crate::reply::PermissionRequest;
use crate::reply::enums::{AttentionKind, AttentionState};
use crate::terminal::{self, TerminalSafe, paint};
use crate::{schema, view};

#[derive(clap::Args)]
pub struct Attention {
    /// Also what is snoozed, or was lately acknowledged
    #[arg(long)]
    all: bool,
    /// Go on printing each item as it comes and goes. With `--json`, print the whole list on a line at each change
    #[arg(long, short)]
    follow: bool,
}

#[derive(clap::Args)]
pub struct Ack {
    /// An item's id, such as N-412, or that of its request, attempt or conversation
    id: String,
}

#[derive(clap::Args)]
pub struct Snooze {
    #[command(flatten)]
    item: Ack,
    /// How long, such as 30m, 2h or 1d
    #[arg(long = "for", value_name = "TIME", value_parser = from_now)]
    until: DateTime<Utc>,
}

fn from_now(typed: &str) -> Result<DateTime<Utc>, String> {
    let span = humantime::parse_duration(typed)
        .map_err(|error| format!("{error}. Give it as 30m, 2h or 1d"))?;
    let until = TimeDelta::from_std(span)
        .ok()
        .and_then(|span| Utc::now().checked_add_signed(span));
    until
        .filter(|until| until.year() <= 9999)
        .ok_or_else(|| "that is too long. `flightdeck ack` is for good".into())
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "AttentionItem")]
#[serde(rename_all = "camelCase")]
struct Item {
    id: String,
    kind: AttentionKind,
    state: AttentionState,
    snoozed_until: Option<DateTime<Utc>>,
    since: DateTime<Utc>,
    subject: String,
    summary: TerminalSafe,
    next_step: TerminalSafe,
    request: Option<PermissionRequest>,
}

query!(AttentionQuery { all: bool } => attention(all: $all): Vec<Item>);
subscription!(AttentionSubscription { all: bool } => attention(all: $all): Vec<Item>);
mutations! {
    #[derive(cynic::InputObject)]
    acknowledge_attention(AcknowledgeAttentionInput { id: String }),
    snooze_attention(SnoozeAttentionInput { id: String, until: DateTime<Utc> })
        -> "AttentionPayload" { item: Option<Item> };
}

impl Item {
    fn in_words(&self) -> String {
        let kind = paint::waiting(view::words(&self.kind));
        let when = match self.snoozed_until {
            Some(until) => format!("snoozed until {}", view::local_time(until)),
            None if self.state == AttentionState::Acknowledged => "acknowledged".into(),
            None => format!("{} ago", view::duration(Utc::now() - self.since)),
        };
        let id = paint::strong(&self.id);
        let subject = &self.subject;
        let when = paint::faint(when);
        let next_step = paint::faint(terminal::indented(&self.next_step));
        format!(
            "{id}  {subject}  {kind}  {when}  {}\n{next_step}",
            self.summary.on_one_line()
        )
    }
}

impl Attention {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        if !self.follow {
            let items = client.query(AttentionQuery { all: self.all }).await?;
            if items.is_empty() && !globals.json {
                terminal::note("Nothing waits for you.");
            }
            return globals.report(&items, || {
                items
                    .iter()
                    .map(Item::in_words)
                    .collect::<Vec<_>>()
                    .join("\n")
            });
        }
        let mut lists = client.subscribe(AttentionSubscription { all: self.all }, |_, _| ());
        let mut before = Vec::new();
        loop {
            let now = lists.next().await?;
            if globals.json {
                terminal::print_json_line(&now)?
            } else {
                print_changes(&before, &now)?
            }
            before = now;
        }
    }
}

fn print_changes(before: &[Item], now: &[Item]) -> Outcome {
    for gone in before
        .iter()
        .filter(|old| now.iter().all(|item| item.id != old.id))
    {
        terminal::print(paint::faint(format!(
            "{}  {}  no longer listed",
            gone.id, gone.subject
        )))?;
    }
    let is_new = |item: &&Item| {
        !before
            .iter()
            .any(|old| old.id == item.id && old.state == item.state)
    };
    now.iter()
        .filter(is_new)
        .try_for_each(|item| terminal::print(item.in_words()))
}

impl Ack {
    pub async fn run(self, globals: &Globals) -> Outcome {
        put_aside(globals, AcknowledgeAttentionInput { id: self.id }.into()).await
    }
}

impl Snooze {
    pub async fn run(self, globals: &Globals) -> Outcome {
        put_aside(
            globals,
            SnoozeAttentionInput {
                id: self.item.id,
                until: self.until,
            }
            .into(),
        )
        .await
    }
}

async fn put_aside(globals: &Globals, mutation: Mutation<Option<Item>>) -> Outcome {
    let item = globals.connect().await?.mutate(mutation).await?;
    if let Some(asking) = item.as_ref().filter(|item| item.request.is_some()) {
        terminal::warn(format!("{} still waits for its answer", asking.subject));
    }
    globals.report(&item, || {
        item.as_ref()
            .map_or_else(|| "It no longer waits.".into(), Item::in_words)
    })
}
