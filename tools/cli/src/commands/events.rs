//! `log events` and `replay`: the log itself, and one Flight's part of it.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::OneFlight;
use crate::arguments::Globals;
use crate::client::Client;
use crate::failure::Outcome;
use crate::terminal::{self, Table, TerminalSafe, paint};
use crate::{moment, view};

#[derive(clap::Args, Default, Serialize)]
#[serde(rename_all = "camelCase")]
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

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    position: String,
    at: DateTime<Utc>,
    r#type: String,
    stream_id: String,
    flight_id: Option<String>,
    actor: TerminalSafe,
    causation: Option<String>,
    correlation: String,
    data: Value,
    content: serde_json::Map<String, Value>,
}

impl Event {
    fn row(&self, more: &str) -> [String; 6] {
        let text = self.content.iter().find(|(field, _)| *field != "driver").and_then(|(_, text)| text.as_str());
        let said = format!("{more}{}", TerminalSafe::from(text.unwrap_or_default()).headline(200));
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
    async fn fetch(&self, client: &Client) -> Outcome<Vec<Event>> {
        const QUERY: &str = "query($flight: ID, $filter: EventFilter, $first: Int, $after: String) {
            events(flightId: $flight, filter: $filter, first: $first, after: $after) {
                nodes { position at type streamId flightId actor causation correlation data content } pageInfo { ...Paging }
            }
        }";
        let variables = json!({ "flight": self.flight, "filter": self.filter, "after": self.after });
        Ok(client.pages(QUERY, variables, "").up_to(self.limit).await?)
    }

    pub async fn run(self, globals: &Globals) -> Outcome {
        let (events, mut table) = (self.fetch(&globals.connect().await?).await?, table());
        events.iter().for_each(|event| table.row(event.row("")));
        globals.report(&events, || table.fitted())?;
        if let Some(last) = events.last().filter(|_| events.len() == self.limit) {
            terminal::note(format!("There may be more: add `--after {}`.", last.position));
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
        const STATE: &str = "query($id: ID!, $at: Position) { flight(id: $id, asOf: { position: $at }) {
            shortId status attempts { shortId status }
        } }";
        let (client, flight) = (globals.connect().await?, self.target.flight);
        let all = Events { flight: Some(flight.clone()), filter: Filter::default(), after: None, limit: usize::MAX };
        let (mut table, mut steps, mut before) = (table(), Vec::new(), Vec::new());
        for event in all.fetch(&client).await? {
            // These are most of a Flight's events, and change no status.
            let is_minor =
                ["conversation.output_", "conversation.frame_", "token."].iter().any(|it| event.r#type.starts_with(it));
            let (mut step, mut changes) = (json!(event), String::new());
            if !is_minor {
                step["flight"] = client.query(STATE, json!({ "id": flight, "at": event.position })).await?;
                let all =
                    [&step["flight"]].into_iter().chain(step["flight"]["attempts"].as_array().into_iter().flatten());
                let now = Vec::from_iter(all.filter_map(|it| {
                    Some(format!("[{} {}] ", it["shortId"].as_str()?, view::state(it["status"].as_str()?)))
                }));
                changes = now.iter().filter(|status| !before.contains(*status)).cloned().collect();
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
