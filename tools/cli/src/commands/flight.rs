//! `create`, `edit` and `list`.

use flightdeck_domain::conversation::check_message;
use flightdeck_domain::flight::title_from;

use crate::arguments::{Globals, api_path, text_or_stdin};
use crate::client::{Client, Id, mutations, paged_query};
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

paged_query! {
    FlightsQuery {
        status: Option<FlightStatus>, group: Option<FlightGroup>, project: Option<Id>, search: Option<String>
    } =>
    flights(first: $first, after: $after, status: $status, group: $group, projectId: $project, search: $search)
        on "FlightConnection" { nodes: Vec<Flight> }
}
mutations! {
    #[derive(cynic::InputObject)]
    create_flight(CreateFlightInput {
        title: String, objective: String, project_path: String, priority: Option<Priority>,
    }),
    edit_flight(EditFlightInput {
        flight_id: String, title: Option<String>, objective: Option<String>, priority: Option<Priority>,
    }) -> "FlightPayload" { flight: Flight };
}

impl Create {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let objective = text_or_stdin(self.text)?;
        let path = api_path(&globals.repo())?;
        // Otherwise the refusal would be of the empty title that comes from it.
        check_message("objective", &objective)?;
        let title = self
            .title
            .unwrap_or_else(|| title_from(&objective).inline().to_owned());
        let input = CreateFlightInput {
            title,
            objective,
            project_path: path,
            priority: self.priority,
        };
        let flight = globals.connect().await?.mutate(input).await?;
        globals.report(&flight, || view::flight::summary(&flight))
    }
}

impl Edit {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let Changes {
            title,
            objective,
            priority,
        } = self.changes;
        let objective = objective.map(text_or_stdin).transpose()?;
        let client = globals.connect().await?;
        let flight_id = client.flight(&self.flight).await?.id;
        let flight = client
            .mutate(EditFlightInput {
                flight_id,
                title,
                objective,
                priority,
            })
            .await?;
        globals.report(&flight, || view::flight::heading(&flight))
    }
}

impl List {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let flights = self.find(globals).await?;
        if flights.is_empty() && !globals.json {
            let is_filtered =
                self.search.is_some() || self.status.is_some() || self.group.is_some();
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
        let mut query = FlightsQuery {
            status: self.status,
            group: self.group,
            search: self.search.clone(),
            ..Default::default()
        };
        if let Some(repo) = &globals.repo {
            let Some(project) = super::project::at(&client, repo).await? else {
                return Ok(Vec::new());
            };
            query.project = Some(project.id.into());
        }
        Ok(client
            .pages(query)
            .up_to(self.limit.unwrap_or(usize::MAX))
            .await?)
    }
}

pub(super) async fn all(client: &Client) -> Outcome<Vec<Flight>> {
    Ok(client.pages(FlightsQuery::default()).all().await?)
}
