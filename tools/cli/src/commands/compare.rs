//! `compare`: a Flight's attempts, the best first.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::OneFlight;
use crate::arguments::Globals;
use crate::client::Client;
use crate::failure::{Outcome, Refusal};
use crate::reply::{Attempt, Flight};
use crate::terminal::{self, Inert, Table, paint};
use crate::view;

#[derive(clap::Args)]
pub struct Compare {
    #[command(flatten)]
    target: OneFlight,
    /// Only the attempts of this task
    #[arg(long, value_name = "KEY")]
    task: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Standing {
    rank: u32,
    pub attempt: Attempt,
    summary: Inert,
    reason: Option<Inert>,
    tests: String,
    changed_tests: Vec<Inert>,
    flagged: bool,
    conflicts: Option<Vec<Inert>>,
}

impl Compare {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let flight = client.flight(&self.target.flight).await?;
        // An edit by hand voids the evidence, and only a snapshot shows one.
        for attempt in flight.attempts.iter().filter(|it| it.worktree_path.is_some() && it.settled) {
            match client.change_attempt("snapshotAttempt", json!({ "attemptId": attempt.id })).await {
                Err(refusal) if !refusal.is(flightdeck_domain::Code::Forbidden) => terminal::warn_of(&refusal),
                _ => {}
            }
        }
        if flight.integration.is_some() && self.task.is_none() {
            terminal::note("These attempts are at different tasks. `--task KEY` compares those of one.");
        }
        let ranking = ranking(&client, &flight, self.task).await?;
        let flight = client.flight(&flight.id).await?;
        let mut printed = json!(flight);
        printed["ranking"] = json!(ranking);
        globals.report(&printed, || match ranking.first() {
            Some(first) => view::sections([
                view::flight::heading(&flight),
                in_words(&ranking),
                view::next_steps(view::attempt::steps(&first.attempt)),
            ]),
            None => view::flight::summary(&flight),
        })
    }
}

pub(super) async fn ranking(client: &Client, flight: &Flight, task: Option<String>) -> Result<Vec<Standing>, Refusal> {
    const QUERY: &str = "query($id: ID!, $task: String) { flight(id: $id) { ranking(taskKey: $task) {
        rank attempt { ...AttemptParts } summary reason tests changedTests flagged conflicts
    } } }";
    #[derive(Deserialize)]
    struct Ranked {
        ranking: Vec<Standing>,
    }
    let ranked: Option<Ranked> = client.query(QUERY, json!({ "id": flight.id, "task": task })).await?;
    Ok(ranked.ok_or_else(|| Flight::not_found(&flight.short_id))?.ranking)
}

pub(super) fn in_words(ranking: &[Standing]) -> String {
    let mut table = Table::new([
        "#", "ATTEMPT", "STATUS", "CHECKS", "REVIEW", "TESTS", "MERGES", "CHANGES", "COST", "TIME", "AGENT",
    ]);
    for Standing { rank, attempt, tests, flagged, conflicts, .. } in ranking {
        table.row([
            rank.to_string(),
            paint::strong(&attempt.short_id),
            view::attempt::state(attempt),
            view::state(&attempt.checks.state),
            view::state(&attempt.review.state),
            if *flagged { paint::bad(tests.to_lowercase()) } else { paint::faint(tests.to_lowercase()) },
            conflicts
                .as_ref()
                .map_or("-".into(), |files| if files.is_empty() { "cleanly".into() } else { paint::bad("conflicts") }),
            view::attempt::changes(attempt),
            view::attempt::cost(attempt.cost_usd.as_deref()),
            view::attempt::time_taken(attempt),
            attempt.agent.headline(60),
        ]);
    }
    let first = ranking.iter().take(1).map(|first| {
        let reason = first.reason.as_ref().map(|reason| format!("\nIt is first because {}.", reason.on_one_line()));
        format!("{}.{}", first.summary.on_one_line(), reason.unwrap_or_default())
    });
    let flags = ranking.iter().filter(|it| it.flagged).map(|it| {
        let files = view::listed(&it.changed_tests[..it.changed_tests.len().min(5)]);
        format!("{} {} changed the tests that judge it: {files}", paint::bad("flagged:"), it.attempt.short_id)
    });
    view::sections([table.fitted()].into_iter().chain(first).chain([flags.collect::<Vec<_>>().join("\n")]))
}
