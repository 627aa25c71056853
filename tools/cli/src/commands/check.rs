//! `check`: runs an attempt's checks, and shows what they printed.

use cynic::QueryFragment;
use cynic::queries::VariableMatch;

use super::{Target, verdict, warn_about};
use crate::arguments::{Globals, api_path};
use crate::client::{BigInt, Client, Id, missing, mutations, query};
use crate::failure::{Failure, Outcome};
use crate::reply::enums::CheckState;
use crate::reply::{Attempt, CheckResult, Flight, Landing, TextPart};
use crate::terminal::{self, indented};
use crate::{schema, view};

const SHOWN_BYTES: u64 = 4096;

#[derive(clap::Args)]
pub struct Check {
    #[command(flatten)]
    target: Target,
    /// Show the latest results, and run nothing
    #[arg(long)]
    last: bool,
    /// Print all that each check printed. Default: the end of what a failed one did
    #[arg(long)]
    full: bool,
    /// Put NEW in the place of the `--check` OLD, for the whole Flight. The id may then be the Flight's
    #[arg(long, num_args = 2, value_names = ["OLD", "NEW"], conflicts_with_all = ["last", "full"])]
    replace: Vec<String>,
}

/// A part of what one check printed.
#[derive(QueryFragment)]
#[cynic(graphql_type = "CheckResult", variables = "OutputQuery")]
struct Printed {
    #[arguments(offset: $offset, limit: $limit)]
    output: TextPart,
}

query! {
    OutputQuery { id: Id, offset: Option<BigInt>, limit: Option<u32> } =>
    attempt(id: $id) on "Attempt" { checks on "Checks" { run on "CheckRun" { results: Option<Vec<Printed>> } } }
}
query! {
    LandingOutputQuery { id: Id, offset: Option<BigInt>, limit: Option<u32> } =>
    attempt(id: $id) on "Attempt" { landing on "Landing" { checks on "CheckRun" { results: Option<Vec<Printed>> } } }
}
// The two have the same variables, so `Printed` serves both.
impl VariableMatch<OutputQueryFields> for LandingOutputQueryFields {}

mutations! {
    #[derive(cynic::InputObject)]
    check_attempt(CheckAttemptInput { attempt_id: String }) -> "AttemptPayload" { attempt: Attempt };
    replace_check(ReplaceCheckInput { flight_id: String, old: String, new: String, check_folder: String })
        -> "FlightPayload" { position: String };
}

async fn replace(globals: &Globals, id: &str, old: &str, new: &str) -> Outcome {
    let client = globals.connect().await?;
    let flight = match client.find_attempt(id).await? {
        Some(attempt) => attempt.flight_id,
        None => client.flight(id).await?.id,
    };
    let check_folder = api_path(&globals.repo())?;
    client
        .mutate(ReplaceCheckInput {
            flight_id: flight.clone(),
            old: old.into(),
            new: new.into(),
            check_folder,
        })
        .await?;
    let follower = globals.follower(&client);
    let is_checked = |flight: &Flight| !flight.attempts.iter().any(Attempt::is_being_proven);
    follower
        .watch_quietly(client.flight(&flight).await?, is_checked)
        .await?;
    let flight = follower.await_ranking(&flight).await?;
    warn_about(&flight.attempts);
    globals.report(&flight, || view::flight::summary(&flight))
}

impl Check {
    pub async fn run(self, globals: &Globals) -> Outcome {
        if let [old, new] = &self.replace[..] {
            return replace(globals, &self.target.attempt, old, new).await;
        }
        let (client, mut attempt) = self.target.find(globals).await?;
        if !self.last {
            attempt = verdict::carry_out(
                &globals.follower(&client),
                CheckAttemptInput {
                    attempt_id: attempt.id,
                },
            )
            .await?;
        }
        warn_about([&attempt]);
        if !globals.json {
            print_results(&client, &attempt, self.full).await?;
        }
        if attempt.checks.commands.is_empty() {
            terminal::note(
                "It has no checks. Launch with `--check COMMAND`, or commit them under [checks] in flightdeck.toml.",
            );
        }
        globals.report(&attempt, || view::attempt::summary(&attempt))?;
        let has_landing_failed = attempt
            .landing
            .as_ref()
            .and_then(Landing::failed_run)
            .is_some();
        if matches!(
            attempt.checks.state,
            CheckState::Passed | CheckState::Unchecked
        ) && !has_landing_failed
        {
            Ok(())
        } else {
            Err(Failure::Reported)
        }
    }
}

pub(super) async fn print_results(client: &Client, attempt: &Attempt, full: bool) -> Outcome {
    let failed_landing = attempt.landing.as_ref().and_then(Landing::failed_run);
    if failed_landing.is_some() {
        terminal::print("On the tree that would land:")?;
    }
    let run = failed_landing.or(attempt.checks.run.as_ref());
    for (index, result) in run.iter().flat_map(|run| &run.results).enumerate() {
        terminal::print(view::evidence::check(result))?;
        if full || !result.passed() {
            print_output(client, attempt, (index, result), full).await?;
        }
    }
    let stage = run
        .and_then(view::evidence::stage)
        .map(|told| format!("They {told}."));
    let told = stage
        .into_iter()
        .chain([view::evidence::examination(attempt)]);
    told.filter(|text| !text.is_empty())
        .try_for_each(terminal::print)
}

async fn print_output(
    client: &Client,
    attempt: &Attempt,
    (index, result): (usize, &CheckResult),
    full: bool,
) -> Outcome {
    let end = result
        .output_bytes
        .parse::<u64>()
        .unwrap_or_default()
        .saturating_sub(SHOWN_BYTES);
    let mut offset = Some(if full { 0 } else { end }.to_string());
    while let Some(at) = offset {
        let id = Id::from(&attempt.id);
        let limit = Some(TextPart::LARGEST / 4);
        let results = match attempt.landing.as_ref().and_then(Landing::failed_run) {
            Some(_) => {
                client
                    .query(LandingOutputQuery {
                        id,
                        offset: Some(BigInt(at)),
                        limit,
                    })
                    .await?
            }
            None => {
                client
                    .query(OutputQuery {
                        id,
                        offset: Some(BigInt(at)),
                        limit,
                    })
                    .await?
            }
        };
        let part = results
            .into_iter()
            .flatten()
            .nth(index)
            .ok_or_else(|| missing("output"))?
            .output;
        match (full, part.text.raw().is_empty()) {
            (_, true) => {}
            (true, false) => terminal::print_part(&part.text.to_string())?,
            (false, false) => terminal::print(indented(&part.text))?,
        }
        offset = part.next_offset;
    }
    Ok(())
}
