//! `compare`: a Flight's attempts, the best first.

use cynic::QueryFragment;
use serde::Serialize;
use serde_json::json;

use super::OneFlight;
use crate::arguments::Globals;
use crate::client::{Client, Id, query};
use crate::failure::{Outcome, Refusal};
use crate::reply::enums::{CellOutcome, EvidenceKind, RankingBasis, TestChange};
use crate::reply::{Attempt, Flight};
use crate::terminal::{self, Table, TerminalSafe, paint};
use crate::{schema, view};

const SHOWN_ROWS: usize = 30;

#[derive(clap::Args)]
pub struct Compare {
    #[command(flatten)]
    target: OneFlight,
    /// Only the attempts of this task
    #[arg(long, value_name = "KEY")]
    task: Option<String>,
    /// Show what is known so far. Default: wait until the rivals have examined each other, if no agent is at work
    #[arg(long)]
    now: bool,
}

#[derive(Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub(super) struct Standing {
    rank: u32,
    pub attempt: Attempt,
    summary: TerminalSafe,
    reason: Option<TerminalSafe>,
    basis: Option<RankingBasis>,
    test_cells: Vec<TestCell>,
    hidden_failures: Vec<TerminalSafe>,
    agreement: Option<u8>,
    judgement: Option<Judgement>,
    tests: TestChange,
    changed_tests: Vec<TerminalSafe>,
    flagged: bool,
    conflicts: Option<Vec<TerminalSafe>>,
}

#[derive(Serialize, QueryFragment)]
struct TestCell {
    name: TerminalSafe,
    author: Option<String>,
    outcome: Option<CellOutcome>,
}

#[derive(Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
struct Judgement {
    conversation_id: Option<String>,
    place: Option<u32>,
    special_cased: bool,
    reason: TerminalSafe,
    passed_test: Option<bool>,
}

query! {
    RankingQuery { id: Id, task: Option<String> } =>
    flight(id: $id) on "Flight" { ranking(taskKey: $task): Option<Vec<Standing>> }
}

impl Compare {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let flight = client.flight(&self.target.flight).await?;
        // An edit by hand voids the evidence, and only a snapshot shows one.
        for attempt in flight
            .attempts
            .iter()
            .filter(|it| it.worktree_path.is_some() && it.settled)
        {
            match client.snapshot_attempt(&attempt.id).await {
                Err(refusal) if !refusal.is(flightdeck_domain::Code::Forbidden) => {
                    terminal::warn_of(&refusal)
                }
                _ => {}
            }
        }
        if flight.integration.is_some() && self.task.is_none() {
            terminal::note(
                "These attempts are at different tasks. `--task KEY` compares those of one.",
            );
        }
        if !self.now {
            globals.follower(&client).await_ranking(&flight.id).await?;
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

pub(super) async fn ranking(
    client: &Client,
    flight: &Flight,
    task: Option<String>,
) -> Result<Vec<Standing>, Refusal> {
    client
        .query(RankingQuery {
            id: Id::from(&flight.id),
            task,
        })
        .await?
        .ok_or_else(|| Flight::not_found(&flight.short_id))
}

pub(super) fn in_words(ranking: &[Standing]) -> String {
    let mut table = Table::new([
        "#", "ATTEMPT", "STATUS", "EVIDENCE", "AGREES", "MERGES", "CHANGES", "COST", "TIME",
        "AGENT",
    ]);
    for Standing {
        rank,
        attempt,
        agreement,
        conflicts,
        ..
    } in ranking
    {
        table.row([
            rank.to_string(),
            paint::strong(&attempt.short_id),
            view::attempt::state(attempt),
            view::evidence::in_brief(attempt),
            agreement.map_or("-".into(), |percent| format!("{percent}%")),
            conflicts.as_ref().map_or("-".into(), |files| {
                if files.is_empty() {
                    "cleanly".into()
                } else {
                    paint::bad("conflicts")
                }
            }),
            view::attempt::changes(attempt),
            view::attempt::cost(attempt.cost_usd.as_deref()),
            view::attempt::time_taken(attempt),
            attempt.agent.headline(60),
        ]);
    }
    let first = ranking.iter().take(1).map(|first| {
        let opening = if first.basis == Some(RankingBasis::Nothing) {
            "It is a tie:"
        } else {
            "It is first because"
        };
        let reason = first
            .reason
            .as_ref()
            .map(|reason| format!("\n{opening} {}.", reason.on_one_line()));
        format!(
            "{}.{}",
            first.summary.on_one_line(),
            reason.unwrap_or_default()
        )
    });
    let judgement = ranking.iter().find_map(|it| it.judgement.as_ref());
    let judgement =
        judgement.map(|it| format!("{} {}", paint::strong("judge:"), it.reason.on_one_line()));
    let remarks = Vec::from_iter(ranking.iter().flat_map(remarks).chain(judgement)).join("\n");
    view::sections(
        [table.fitted(), tests(ranking)]
            .into_iter()
            .chain(first)
            .chain([remarks]),
    )
}

fn remarks(
    Standing {
        attempt,
        flagged,
        changed_tests,
        hidden_failures,
        ..
    }: &Standing,
) -> Vec<String> {
    let few = |names: &[TerminalSafe]| view::listed(&names[..names.len().min(5)]);
    let flag = flagged.then(|| {
        let found = attempt.evidence.iter().find(|it| {
            it.remedy.is_some() && matches!(it.kind, EvidenceKind::Tests | EvidenceKind::Rules)
        });
        let changed = || format!("it changed the tests that judge it: {}", few(changed_tests));
        format!(
            "{} {}: {}",
            paint::bad("flagged:"),
            attempt.short_id,
            found.map_or_else(changed, |it| it.summary.on_one_line())
        )
    });
    let hidden = (!hidden_failures.is_empty()).then(|| {
        format!(
            "{} {} fails {}",
            paint::bad("hidden:"),
            attempt.short_id,
            few(hidden_failures)
        )
    });
    flag.into_iter().chain(hidden).collect()
}

/// A row for each test that tells anything, and a column for each attempt.
fn tests(ranking: &[Standing]) -> String {
    let Some(rows) = ranking
        .first()
        .map(|first| &first.test_cells)
        .filter(|rows| !rows.is_empty())
    else {
        return String::new();
    };
    let line = |cells: Vec<String>, author: &str, name: String| {
        format!("{}{author:<8}{name}", cells.concat())
    };
    let ids = ranking
        .iter()
        .map(|it| format!("{:<8}", it.attempt.short_id))
        .collect();
    let mut lines = vec![paint::faint(line(ids, "FROM", "TEST".into()))];
    for (index, row) in rows.iter().enumerate().take(SHOWN_ROWS) {
        let cell = |it: &Standing| match it
            .test_cells
            .get(index)
            .and_then(|cell| cell.outcome.as_ref())
        {
            Some(CellOutcome::Passed) => paint::good("pass    "),
            Some(CellOutcome::Failed) => paint::bad("FAIL    "),
            Some(_) => paint::faint("n/a     "),
            None => paint::faint("-       "),
        };
        lines.push(line(
            ranking.iter().map(cell).collect(),
            row.author.as_deref().unwrap_or("base"),
            row.name.headline(100),
        ));
    }
    lines.extend(
        (rows.len() > SHOWN_ROWS)
            .then(|| format!("and {} more, which `--json` lists", rows.len() - SHOWN_ROWS)),
    );
    lines.join("\n")
}
