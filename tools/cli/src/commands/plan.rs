//! `plan` and `cooperate`.

use std::path::PathBuf;

use cynic::QueryFragment;
use flightdeck_domain::{Code, Problem};
use serde_json::json;

use super::OneFlight;
use super::review::Gate;
use crate::arguments::{Globals, api_path, text_in, text_or_stdin};
use crate::client::{Client, VariableInput, mutations};
use crate::failure::{Failure, Outcome, Refusal};
use crate::reply::{Flight, WarnedFlight};
use crate::{schema, terminal, view};

#[derive(clap::Subcommand)]
pub enum Plan {
    /// Have a read-only agent work out a plan, and print its reply. Refine it with `send`
    Start {
        #[command(flatten)]
        target: OneFlight,
        /// Something to tell it besides the objective. `-` reads it from stdin
        #[arg(allow_hyphen_values = true)]
        text: Option<String>,
        /// `NAME`, `NAME:MODEL` or `cmd:SHELL LINE`
        #[arg(long, short)]
        agent: String,
        /// The branch that it reads. Default: the one that is checked out
        #[arg(long, value_name = "BRANCH")]
        base: Option<String>,
    },
    /// Make the planner's newest block, or a file, the Flight's milestones and tasks
    Apply {
        #[command(flatten)]
        target: OneFlight,
        /// JSON, or Markdown with a `packetbench-flight-plan` block. `-` reads it from stdin
        #[arg(long, short, value_hint = clap::ValueHint::FilePath)]
        file: Option<PathBuf>,
    },
    /// Show the tasks, and where each stands
    Show(OneFlight),
}

#[derive(clap::Args)]
pub struct Cooperate {
    #[command(flatten)]
    target: OneFlight,
    /// The branch to start from and land on. Default: the one that is checked out
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// A shell line that each task and the whole must pass, besides those of flightdeck.toml. Give it once for each
    #[arg(long = "check", value_name = "CMD")]
    checks: Vec<String>,
    #[command(flatten)]
    gate: Gate,
}

#[derive(QueryFragment)]
#[cynic(graphql_type = "ApplyPlanPayload")]
struct Applied {
    flight: Flight,
    repair_turn: Option<u32>,
    position: String,
}

mutations! {
    #[derive(cynic::InputObject)]
    start_planning(StartPlanningInput {
        flight_id: String, agent: String, text: Option<String>, base_branch: Option<String>,
        environment: Option<Vec<VariableInput>>,
    }),
    enable_cooperation(EnableCooperationInput {
        flight_id: String, base_branch: Option<String>, checks: Vec<String>, check_folder: String,
        reviewers: Vec<String>, criteria: Vec<String>, environment: Option<Vec<VariableInput>>,
    }) -> WarnedFlight;
    apply_plan(ApplyPlanInput { flight_id: String, text: Option<String>, environment: Option<Vec<VariableInput>> })
        -> Applied;
}

impl Plan {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        match self {
            Self::Start {
                target,
                text,
                agent,
                base,
            } => {
                let text = text.map(text_or_stdin).transpose()?;
                let flight_id = client.flight(&target.flight).await?.id;
                let input = StartPlanningInput {
                    flight_id,
                    agent,
                    text,
                    base_branch: base,
                    environment: client.environment(),
                };
                let flight = client.equip_flight(input).await?;
                let planner = hear_planner(globals, &client, &flight, "0".into(), 1).await?;
                let flight = client.flight(&flight.id).await?;
                let steps = vec![
                    (format!("send {planner} TEXT"), "refine it"),
                    (
                        format!("plan apply {}", flight.short_id),
                        "make it the Flight's plan",
                    ),
                ];
                globals.report(&flight, || format!("\n{}", view::next_steps(steps)))
            }
            Self::Apply { target, file } => {
                apply(globals, &client, client.flight(&target.flight).await?, file).await
            }
            Self::Show(target) => {
                report(globals, &client, client.flight(&target.flight).await?).await
            }
        }
    }
}

/// Shows one of the planner's turns, and gives its short id.
async fn hear_planner(
    globals: &Globals,
    client: &Client,
    flight: &Flight,
    after: String,
    turn: u32,
) -> Outcome<String> {
    let planner = client
        .find_conversation(flight.planner_id.as_deref().unwrap_or_default())
        .await?;
    let planner = planner.ok_or_else(|| {
        Refusal::new(
            Code::Internal,
            "the Flight has no planner",
            "look at the server's log.",
        )
    })?;
    let name = globals
        .follower(client)
        .listen(planner, after, Some(turn))
        .await?
        .0
        .short_id;
    client
        .setback_of_turn(&name, turn)
        .await?
        .map_or(Ok(name), |setback| Err(Failure::Refused(setback)))
}

async fn apply(
    globals: &Globals,
    client: &Client,
    flight: Flight,
    file: Option<PathBuf>,
) -> Outcome {
    let text = file.as_deref().map(text_in).transpose()?;
    loop {
        let input = ApplyPlanInput {
            flight_id: flight.id.clone(),
            text: text.clone(),
            environment: client.environment(),
        };
        let applied = client.mutate(input).await?;
        let Some(turn) = applied.repair_turn else {
            return report(globals, client, applied.flight).await;
        };
        terminal::note("The plan cannot be read, so the planner is asked to repair it.");
        hear_planner(globals, client, &applied.flight, applied.position, turn).await?;
    }
}

/// Prints the Flight with its plan.
pub(super) async fn report(globals: &Globals, client: &Client, flight: Flight) -> Outcome {
    let Some(plan) = client.plan_of(&flight).await? else {
        return Err(
            Problem::from(flightdeck_domain::flight::FlightError::NoPlan)
                .prevents("show the plan of", &flight.short_id)
                .into(),
        );
    };
    let mut printed = json!(flight);
    printed["plan"] = json!(plan);
    globals.report(&printed, || {
        let integration = flight
            .integration
            .as_ref()
            .map(view::plan::integration)
            .unwrap_or_default();
        let steps = view::next_steps(view::plan::steps(&flight, &plan));
        view::sections([
            view::flight::heading(&flight),
            view::plan::table(&flight, &plan),
            integration,
            steps,
        ])
    })
}

impl Cooperate {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let input = EnableCooperationInput {
            check_folder: api_path(&globals.repo())?,
            flight_id: client.flight(&self.target.flight).await?.id,
            base_branch: self.base,
            checks: self.checks,
            reviewers: self.gate.reviewers,
            criteria: self.gate.criteria,
            environment: client.environment(),
        };
        report(globals, &client, client.equip_flight(input).await?).await
    }
}
