//! `check`: runs an attempt's checks, and shows what they printed.

use serde_json::{Value, json};

use super::{Target, verdict, warn_about};
use crate::arguments::{Globals, api_path};
use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::reply::{Attempt, CheckResult, Flight, Landing, TextPart};
use crate::terminal::{self, indented};
use crate::view;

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

async fn replace(globals: &Globals, id: &str, old: &str, new: &str) -> Outcome {
    let client = globals.connect().await?;
    let flight = match client.find_attempt(id).await? {
        Some(attempt) => attempt.flight_id,
        None => client.flight(id).await?.id,
    };
    let input = json!({ "flightId": flight, "old": old, "new": new, "checkFolder": api_path(&globals.repo())? });
    client.mutate::<Value>("replaceCheck", input, "position").await?;
    let follower = globals.follower(&client);
    let is_checked = |flight: &Flight| !flight.attempts.iter().any(Attempt::is_being_proven);
    follower.watch_quietly(client.flight(&flight).await?, is_checked).await?;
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
            attempt = verdict::carry_out(&globals.follower(&client), &attempt, "checkAttempt", json!({})).await?;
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
        let has_landing_failed = attempt.landing.as_ref().and_then(Landing::failed_run).is_some();
        if matches!(attempt.checks.state.as_str(), "PASSED" | "UNCHECKED") && !has_landing_failed {
            Ok(())
        } else {
            Err(Failure::Reported)
        }
    }
}

pub(super) async fn print_results(client: &Client, attempt: &Attempt, full: bool) -> Outcome {
    let (run, pointer) = match attempt.landing.as_ref().and_then(Landing::failed_run) {
        Some(run) => {
            terminal::print("On the tree that would land:")?;
            (Some(run), "/landing/checks")
        }
        None => (attempt.checks.run.as_ref(), "/checks/run"),
    };
    for (index, result) in run.iter().flat_map(|run| &run.results).enumerate() {
        terminal::print(view::evidence::check(result))?;
        if full || !result.passed() {
            print_output(client, attempt, (&format!("{pointer}/results/{index}/output"), result), full).await?;
        }
    }
    let stage = run.and_then(view::evidence::stage).map(|told| format!("They {told}."));
    let told = stage.into_iter().chain([view::evidence::examination(attempt)]);
    told.filter(|text| !text.is_empty()).try_for_each(terminal::print)
}

async fn print_output(
    client: &Client,
    attempt: &Attempt,
    (pointer, result): (&str, &CheckResult),
    full: bool,
) -> Outcome {
    const QUERY: &str = "query($id: ID!, $offset: BigInt, $limit: Int) {
        attempt(id: $id) { checks { run { ...Output } } landing { checks { ...Output } } }
    }
    fragment Output on CheckRun { results { output(offset: $offset, limit: $limit) { text nextOffset } } }";
    let end = result.output_bytes.parse::<u64>().unwrap_or_default().saturating_sub(SHOWN_BYTES);
    let mut offset = Some(if full { 0 } else { end }.to_string());
    while let Some(at) = offset {
        let reply: Value =
            client.query(QUERY, json!({ "id": attempt.id, "offset": at, "limit": TextPart::LARGEST / 4 })).await?;
        let part = TextPart::at(reply, pointer)?;
        match (full, part.text.raw().is_empty()) {
            (_, true) => {}
            (true, false) => terminal::print_part(&part.text.to_string())?,
            (false, false) => terminal::print(indented(&part.text))?,
        }
        offset = part.next_offset;
    }
    Ok(())
}
