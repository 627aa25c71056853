//! `create`, `edit` and `list`.

use flightdeck_domain::conversation::check_message;
use flightdeck_domain::flight::title_from;
use serde_json::{Value, json};

use crate::arguments::{Globals, api_path, text_or_stdin};
use crate::client::Client;
use crate::failure::Outcome;
use crate::reply::{Flight, FlightGroup, FlightStatus, Priority};
use crate::{terminal, view};

#[derive(clap::Args)]
pub struct Create {
    /// What is to be done. `-` reads it from stdin
    #[arg(value_name = "OBJECTIVE", allow_hyphen_values = true)]
    text: String,
    /// The Flight's title. Default: the objective's first line
    #[arg(long, allow_hyphen_values = true)]
    title: Option<String>,
    /// A higher priority leaves the queue first
    #[arg(long, ignore_case = true)]
    priority: Option<Priority>,
}

#[derive(clap::Args)]
pub struct Edit {
    /// A Flight's id, such as F-3M9X
    flight: String,
    #[command(flatten)]
    changes: Changes,
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
struct Changes {
    /// The new title
    #[arg(long, allow_hyphen_values = true)]
    title: Option<String>,
    /// What attempts launched from now on are told. `-` reads it from stdin
    #[arg(long, allow_hyphen_values = true)]
    objective: Option<String>,
    /// It also moves attempts that are in the queue already
    #[arg(long, ignore_case = true)]
    priority: Option<Priority>,
}

#[derive(clap::Args)]
pub struct List {
    /// Only Flights with all of these words in their title, objective or id
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true)]
    search: Option<String>,
    /// Only Flights with this status
    #[arg(long, ignore_case = true)]
    status: Option<FlightStatus>,
    /// Only Flights in this group
    #[arg(long, ignore_case = true)]
    group: Option<FlightGroup>,
    /// Only the newest N. Default: all
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
}

impl Create {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let (objective, path) = (text_or_stdin(self.text)?, api_path(&globals.repo())?);
        // Otherwise the refusal would be of the empty title that comes from it.
        check_message("objective", &objective)?;
        let title = self.title.unwrap_or_else(|| title_from(&objective).inline().to_owned());
        let input = json!({ "title": title, "objective": objective, "projectPath": path, "priority": self.priority });
        let flight = change(&globals.connect().await?, "createFlight", input).await?;
        globals.report(&flight, || view::flight::summary(&flight))
    }
}

impl Edit {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let Changes { title, objective, priority } = self.changes;
        let objective = objective.map(text_or_stdin).transpose()?;
        let client = globals.connect().await?;
        let id = client.flight(&self.flight).await?.id;
        let input = json!({ "flightId": id, "title": title, "objective": objective, "priority": priority });
        let flight = change(&client, "editFlight", input).await?;
        globals.report(&flight, || view::flight::heading(&flight))
    }
}

async fn change(client: &Client, mutation: &str, input: Value) -> Outcome<Flight> {
    Ok(client.mutate_for(mutation, input, "flight { ...FlightParts }").await?)
}

impl List {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let flights = self.find(globals).await?;
        if flights.is_empty() && !globals.json {
            let is_filtered = self.search.is_some() || self.status.is_some() || self.group.is_some();
            terminal::note(match is_filtered || globals.repo.is_some() {
                true => "No Flight matches.",
                false => "No Flights yet. `flightdeck run PROMPT --agent claude` starts one.",
            });
            return Ok(());
        }
        globals.report(&flights, || view::flight::list(&flights))
    }

    async fn find(&self, globals: &Globals) -> Outcome<Vec<Flight>> {
        let client = globals.connect().await?;
        let mut filters = json!({ "status": self.status, "group": self.group, "search": self.search });
        if let Some(repo) = &globals.repo {
            let Some(project) = super::project::at(&client, repo).await? else { return Ok(Vec::new()) };
            filters["project"] = json!(project.id);
        }
        matching(&client, filters, self.limit.unwrap_or(usize::MAX)).await
    }
}

/// The newest `limit` Flights that pass `filters`.
pub(super) async fn matching(client: &Client, filters: Value, limit: usize) -> Outcome<Vec<Flight>> {
    const QUERY: &str = "query(
        $first: Int, $after: String, $status: FlightStatus, $group: FlightGroup, $project: ID, $search: String
    ) {
        flights(first: $first, after: $after, status: $status, group: $group, projectId: $project, search: $search) {
            nodes { ...FlightParts } pageInfo { ...Paging }
        }
    }";
    Ok(client.pages(QUERY, filters, "").up_to(limit).await?)
}
