//! `log events` and `replay`: the log itself, and one Flight's part of it.

use chrono::{DateTime, Utc};
use cynic::{InputObject, QueryFragment};
use serde::Serialize;
use serde_json::{Value, json};

use super::OneFlight;
use crate::arguments::Globals;
use crate::client::{Client, Id, paged_query, query};
use crate::failure::Outcome;
use crate::moment::AsOf;
use crate::reply::{AttemptStatus, FlightStatus};
use crate::terminal::{self, Table, TerminalSafe, paint};
use crate::{moment, schema, view};

#[derive(clap::Args, Default, InputObject)]
#[cynic(graphql_type = "EventFilter")]
pub struct Filter {
    /// Only those of the thing with this id
    #[arg(long = "stream", value_name = "ID")]
    stream_id: Option<String>,
    /// A type such as `worktree.landed`, or a kind such as `issue.*`. Give it once for each
    #[arg(long = "type", value_name = "TYPE")]
    types: Vec<String>,
    /// Only those that this token caused
    #[arg(long, value_name = "NAME")]
    actor: Option<String>,
    /// From this time on, such as `2026-03-01` or `2h ago`
    #[arg(long, value_name = "WHEN", value_parser = moment::since)]
    since: Option<DateTime<Utc>>,
    /// Up to this time
    #[arg(long, value_name = "WHEN", value_parser = moment::until)]
    until: Option<DateTime<Utc>>,
    /// Only those that follow directly from this event
    #[arg(long = "caused-by", value_name = "POSITION")]
    causation: Option<String>,
    /// All that the request which began with this event has set off
    #[arg(long, value_name = "POSITION")]
    correlation: Option<String>,
}

#[derive(clap::Args)]
pub struct Events {
    /// Only this Flight's
    #[arg(long)]
    flight: Option<String>,
    #[command(flatten)]
    filter: Filter,
    /// The position to start after
    #[arg(long, value_name = "POSITION")]
    after: Option<String>,
    /// How many
    #[arg(long, short = 'n', value_name = "N", default_value = "100")]
    limit: usize,
}

#[derive(Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
struct Event {
    position: String,
    at: DateTime<Utc>,
    #[cynic(rename = "type")]
    r#type: String,
    stream_id: String,
    flight_id: Option<String>,
    actor: TerminalSafe,
    causation: Option<String>,
    correlation: String,
    data: Value,
    content: serde_json::Map<String, Value>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "Flight")]
#[serde(rename_all = "camelCase")]
struct FlightState {
    short_id: String,
    status: FlightStatus,
    attempts: Vec<AttemptState>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "Attempt")]
#[serde(rename_all = "camelCase")]
struct AttemptState {
    short_id: String,
    status: AttemptStatus,
}

paged_query! {
    EventsQuery { flight: Option<Id>, filter: Filter } =>
    events(flightId: $flight, filter: $filter, first: $first, after: $after) on "EventConnection" { nodes: Vec<Event> }
}
query!(StateQuery { id: Id, at: AsOf } => flight(id: $id, asOf: $at): Option<FlightState>);

impl FlightState {
    /// Its own status, and then each attempt's.
    fn labels(&self) -> Vec<String> {
        let label =
            |id: &str, status: String| format!("[{id} {}] ", view::state(status.to_uppercase()));
        let attempts = self
            .attempts
            .iter()
            .map(|it| label(&it.short_id, it.status.to_string()));
        [label(&self.short_id, self.status.to_string())]
            .into_iter()
            .chain(attempts)
            .collect()
    }
}

impl Event {
    fn row(&self, more: &str) -> [String; 6] {
        let text = self
            .content
            .iter()
            .find(|(field, _)| *field != "driver")
            .and_then(|(_, text)| text.as_str());
        let said = format!(
            "{more}{}",
            TerminalSafe::from(text.unwrap_or_default()).headline(200)
        );
        let cause = self.causation.clone().unwrap_or("-".into());
        [
            self.position.clone(),
            view::local_time(self.at),
            self.actor.on_one_line(),
            paint::faint(cause),
            self.r#type.clone(),
            said,
        ]
    }
}

fn table() -> Table<6> {
    Table::new(["POSITION", "WHEN", "ACTOR", "CAUSE", "TYPE", "SAYS"])
}

impl Events {
    async fn fetch(self, client: &Client) -> Outcome<Vec<Event>> {
        let query = EventsQuery {
            flight: self.flight.map(Id::from),
            filter: self.filter,
            first: None,
            after: self.after,
        };
        Ok(client.pages(query).up_to(self.limit).await?)
    }

    pub async fn run(self, globals: &Globals) -> Outcome {
        let limit = self.limit;
        let events = self.fetch(&globals.connect().await?).await?;
        let mut table = table();
        events.iter().for_each(|event| table.row(event.row("")));
        globals.report(&events, || table.fitted())?;
        if let Some(last) = events.last().filter(|_| events.len() == limit) {
            terminal::note(format!(
                "There may be more: add `--after {}`.",
                last.position
            ));
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Replay {
    #[command(flatten)]
    target: OneFlight,
    /// Also the agents' output, and the bookkeeping of their runs
    #[arg(long)]
    all: bool,
}

impl Replay {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let flight = self.target.flight;
        let all = Events {
            flight: Some(flight.clone()),
            filter: Filter::default(),
            after: None,
            limit: usize::MAX,
        };
        let mut table = table();
        let mut steps = Vec::new();
        let mut before = Vec::new();
        for event in all.fetch(&client).await? {
            // These are most of a Flight's events, and change no status.
            let is_minor = ["conversation.output_", "conversation.frame_", "token."]
                .iter()
                .any(|it| event.r#type.starts_with(it));
            let mut step = json!(event);
            let mut changes = String::new();
            if !is_minor {
                let at = AsOf {
                    position: Some(event.position.clone()),
                    time: None,
                };
                let state = client
                    .query(StateQuery {
                        id: Id::from(&flight),
                        at,
                    })
                    .await?;
                step["flight"] = json!(state);
                let now = state.as_ref().map(FlightState::labels).unwrap_or_default();
                changes = now
                    .iter()
                    .filter(|status| !before.contains(*status))
                    .cloned()
                    .collect();
                before = now;
            }
            if self.all || !is_minor {
                table.row(event.row(&changes));
                steps.push(step);
            }
        }
        globals.report(&steps, || table.fitted())
    }
}
