//! `memory record`.

use cynic::QueryFragment;
use serde::Serialize;

use super::{here, report_list};
use crate::arguments::Globals;
use crate::client::{Client, query};
use crate::failure::Outcome;
use crate::terminal::{Table, TerminalSafe, paint};
use crate::{schema, view};

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "TrackRecord")]
#[serde(rename_all = "camelCase")]
struct Record {
    agent: TerminalSafe,
    model: Option<TerminalSafe>,
    attempts: u32,
    decided: u32,
    accepted: u32,
    accepted_share: Option<f64>,
    landed: u32,
    cost_per_landed_usd: Option<String>,
    priced_attempts: u32,
    priced_landings: u32,
    median_seconds: Option<i64>,
    timed_attempts: u32,
}

query!(RecordsQuery { project: String } => track_record(project: $project): Vec<Record>);

pub async fn show(globals: &Globals, client: &Client) -> Outcome {
    let records = client
        .query(RecordsQuery {
            project: here(globals)?,
        })
        .await?;
    report_list(
        globals,
        records,
        table,
        "No attempt has been made in this project.",
    )
}

fn table(records: &[Record]) -> String {
    let mut table = Table::new([
        "AGENT",
        "MODEL",
        "ATTEMPTS",
        "ACCEPTED",
        "LANDED",
        "COST PER LANDED",
        "MEDIAN TIME",
    ]);
    let with = |figure: Option<String>, sample: String| {
        figure.map_or_else(
            || paint::faint("-"),
            |it| format!("{it} {}", paint::faint(sample)),
        )
    };
    for it in records {
        table.row([
            paint::strong(it.agent.headline(40)),
            it.model
                .as_ref()
                .map_or_else(|| paint::faint("-"), TerminalSafe::on_one_line),
            it.attempts.to_string(),
            with(
                it.accepted_share
                    .map(|share| format!("{:.0}%", share * 100.0)),
                format!("({} of {})", it.accepted, it.decided),
            ),
            it.landed.to_string(),
            with(
                it.cost_per_landed_usd.as_deref().map(view::dollars),
                format!("(n={})", it.priced_landings),
            ),
            with(
                it.median_seconds
                    .map(chrono::TimeDelta::seconds)
                    .map(view::duration),
                format!("(n={})", it.timed_attempts),
            ),
        ]);
    }
    table.whole()
}
