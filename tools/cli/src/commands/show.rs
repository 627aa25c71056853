//! `show` and `watch`, of a Flight, an attempt or a conversation.

use chrono::{DateTime, Utc};
use cynic::QueryFragment;
use flightdeck_domain::Code;
use serde::Serialize;
use serde_json::json;

use super::{warn_about, warn_about_work};
use crate::arguments::Globals;
use crate::client::{Client, Id, paged_query, query};
use crate::failure::{Outcome, Refusal};
use crate::moment::AsOf;
use crate::reply::enums::TimelineKind;
use crate::reply::{Attempt, Flight, Work};
use crate::terminal::{Table, TerminalSafe, paint};
use crate::{schema, view};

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
    as_of: Option<AsOf>,
}

query!(AttemptQuery { id: Id, at: AsOf } => attempt(id: $id, asOf: $at): Option<Attempt>);
query!(FlightQuery { id: Id, at: AsOf } => flight(id: $id, asOf: $at): Option<Flight>);
query!(HeadQuery {} => server on "Server" { position: String });
paged_query! {
    TimelineQuery { id: Id, at: Option<AsOf> } =>
    flight(id: $id, asOf: $at) on "Flight" {
        timeline(first: $first, after: $after) on "TimelineConnection" { nodes: Vec<TimelineEntry> }
    }
}

impl Show {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let id = &self.subject.id;
        let Some(as_of) = &self.as_of else {
            return match self.subject.find(&client).await? {
                Found::Work(work) => report_work(&work, globals),
                Found::Flight(flight) => report_flight(&client, &flight, None, globals).await,
            };
        };
        if let Some(attempt) = client
            .query(AttemptQuery {
                id: id.into(),
                at: as_of.clone(),
            })
            .await?
        {
            return report_work(&attempt.into(), globals);
        }
        let hint = "it may have been made later, or deleted by then. `flightdeck replay FLIGHT` tells its history.";
        let absent = || {
            Refusal::new(
                Code::NotFound,
                format!("there was no Flight or attempt `{id}` then"),
                hint,
            )
        };
        let flight = client
            .query(FlightQuery {
                id: id.into(),
                at: as_of.clone(),
            })
            .await?;
        report_flight(&client, &flight.ok_or_else(absent)?, Some(as_of), globals).await
    }
}

async fn report_flight(
    client: &Client,
    flight: &Flight,
    as_of: Option<&AsOf>,
    globals: &Globals,
) -> Outcome {
    let timeline = timeline(client, flight, as_of).await?;
    warn_about(&flight.attempts);
    let plan = client.plan_as_of(flight, as_of.cloned()).await?;
    let mut printed = json!(flight);
    printed["plan"] = json!(plan);
    printed["timeline"] = json!(timeline);
    globals.report(&printed, || {
        view::flight::page(flight, plan.as_ref(), in_words(&timeline))
    })
}

enum Found {
    Flight(Box<Flight>),
    Work(Work),
}

#[derive(Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
struct TimelineEntry {
    position: String,
    at: DateTime<Utc>,
    actor: TerminalSafe,
    kind: TimelineKind,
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
        Ok(Found::Work(
            client.find_work(&self.id).await?.ok_or(absent)?,
        ))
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
    let follower = globals.follower(client);
    Ok(match work {
        Work::Attempt(attempt) => follower.watch(*attempt, |it| it.settled).await?.into(),
        Work::Conversation(conversation) => {
            let head = client.query(HeadQuery {}).await?;
            follower.listen(*conversation, head, None).await?.0.into()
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

async fn timeline(
    client: &Client,
    flight: &Flight,
    as_of: Option<&AsOf>,
) -> Outcome<Vec<TimelineEntry>> {
    let query = TimelineQuery {
        id: Id::from(&flight.id),
        at: as_of.cloned(),
        ..Default::default()
    };
    Ok(client.pages(query).all().await?)
}

fn in_words(timeline: &[TimelineEntry]) -> String {
    let mut table = Table::without_header();
    for entry in timeline {
        let at = paint::faint(format!("  {}", view::local_time(entry.at)));
        table.row([
            at,
            paint::faint(entry.actor.on_one_line()),
            entry.summary.on_one_line(),
        ]);
    }
    format!("{}\n{}", paint::strong("Timeline"), table.fitted())
}
