//! `show` and `watch`, of a Flight, an attempt or a conversation.

use chrono::{DateTime, Utc};
use flightdeck_domain::Code;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{warn_about, warn_about_work};
use crate::arguments::Globals;
use crate::client::Client;
use crate::failure::{Outcome, Refusal};
use crate::reply::{Attempt, Flight, Work};
use crate::terminal::{Table, TerminalSafe, paint};
use crate::view;

#[derive(clap::Args)]
pub struct Subject {
    /// A Flight's id, such as F-3M9X, an attempt's or a conversation's
    #[arg(value_name = "FLIGHT")]
    id: String,
}

#[derive(clap::Args)]
pub struct Show {
    #[command(flatten)]
    subject: Subject,
    /// A Flight or an attempt as it was at a position, or at a time such as `2026-03-01 14:30` or `2h ago`
    #[arg(long, value_name = "WHEN", value_parser = crate::moment::as_of)]
    as_of: Option<Value>,
}

impl Show {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let (client, id) = (globals.connect().await?, &self.subject.id);
        let Some(as_of) = &self.as_of else {
            return match self.subject.find(&client).await? {
                Found::Work(work) => report_work(&work, globals),
                Found::Flight(flight) => report_flight(&client, &flight, &Value::Null, globals).await,
            };
        };
        let then = |field: &str, parts: &str| {
            format!("query($id: ID!, $at: AsOf) {{ {field}(id: $id, asOf: $at) {{ ...{parts} }} }}")
        };
        let variables = json!({ "id": id, "at": as_of });
        if let Some(attempt) =
            client.query::<Option<Attempt>>(&then("attempt", "AttemptParts"), variables.clone()).await?
        {
            return report_work(&attempt.into(), globals);
        }
        let hint = "it may have been made later, or deleted by then. `flightdeck replay FLIGHT` tells its history.";
        let absent = || Refusal::new(Code::NotFound, format!("there was no Flight or attempt `{id}` then"), hint);
        let flight: Option<Flight> = client.query(&then("flight", "FlightParts"), variables).await?;
        report_flight(&client, &flight.ok_or_else(absent)?, as_of, globals).await
    }
}

async fn report_flight(client: &Client, flight: &Flight, as_of: &Value, globals: &Globals) -> Outcome {
    let timeline = timeline(client, flight, as_of).await?;
    warn_about(&flight.attempts);
    let (plan, mut printed) = (client.plan_as_of(flight, as_of).await?, json!(flight));
    printed["plan"] = json!(plan);
    printed["timeline"] = json!(timeline);
    globals.report(&printed, || view::flight::page(flight, plan.as_ref(), in_words(&timeline)))
}

enum Found {
    Flight(Box<Flight>),
    Work(Work),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct TimelineEntry {
    position: String,
    at: DateTime<Utc>,
    actor: TerminalSafe,
    kind: String,
    attempt_id: Option<String>,
    summary: TerminalSafe,
}

impl Subject {
    async fn find(&self, client: &Client) -> Outcome<Found> {
        let absent = match client.find_flight(&self.id).await {
            Ok(Some(flight)) => return Ok(Found::Flight(flight.into())),
            Ok(None) => Flight::not_found(&self.id),
            // An agent's token reads no Flight, but it does read its own attempt.
            Err(refusal) if refusal.is(Code::Forbidden) => refusal,
            Err(refusal) => return Err(refusal.into()),
        };
        Ok(Found::Work(client.find_work(&self.id).await?.ok_or(absent)?))
    }

    pub async fn watch(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let follower = globals.follower(&client);
        match self.find(&client).await? {
            Found::Work(work) => report_work(&watch_work(work, &client, globals).await?, globals),
            Found::Flight(flight) => {
                let flight = follower.watch(*flight, |it| it.settled).await?;
                warn_about(&flight.attempts);
                globals.report(&flight, || view::flight::summary(&flight))
            }
        }
    }
}

/// Follows it until it settles. Of a conversation, that shows what the agent says from now on.
pub(super) async fn watch_work(work: Work, client: &Client, globals: &Globals) -> Outcome<Work> {
    #[derive(Deserialize)]
    struct Head {
        position: String,
    }
    let follower = globals.follower(client);
    Ok(match work {
        Work::Attempt(attempt) => follower.watch(*attempt, |it| it.settled).await?.into(),
        Work::Conversation(conversation) => {
            let head: Head = client.query("{ server { position } }", json!({})).await?;
            follower.listen(*conversation, head.position, None).await?.0.into()
        }
    })
}

fn report_work(work: &Work, globals: &Globals) -> Outcome {
    warn_about_work(work);
    globals.report(work, || match work {
        Work::Attempt(attempt) => view::attempt::page(attempt),
        Work::Conversation(conversation) => view::conversation::page(conversation),
    })
}

async fn timeline(client: &Client, flight: &Flight, as_of: &Value) -> Outcome<Vec<TimelineEntry>> {
    const QUERY: &str = "query($id: ID!, $first: Int, $after: String, $at: AsOf) { flight(id: $id, asOf: $at) {
        timeline(first: $first, after: $after) {
            nodes { position at actor kind attemptId summary } pageInfo { ...Paging }
        }
    } }";
    Ok(client.pages(QUERY, json!({ "id": flight.id, "at": as_of }), "/timeline").all().await?)
}

fn in_words(timeline: &[TimelineEntry]) -> String {
    let mut table = Table::without_header();
    for entry in timeline {
        let at = paint::faint(format!("  {}", view::local_time(entry.at)));
        table.row([at, paint::faint(entry.actor.on_one_line()), entry.summary.on_one_line()]);
    }
    format!("{}\n{}", paint::strong("Timeline"), table.fitted())
}
