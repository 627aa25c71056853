//! `cost`: what was spent, as a table, as CSV or as JSON.

use cynic::{InputObject, QueryFragment};
use serde::Serialize;

use crate::arguments::Globals;
use crate::client::query;
use crate::failure::Outcome;
use crate::schema;
use crate::terminal::{self, Table, TerminalSafe, paint};
use crate::view::dollars;

const COLUMNS: &str = "key,name,inputTokens,outputTokens,unpricedTokens,costUsd,isEstimate";

#[derive(clap::Args)]
pub struct Cost {
    /// What to sum by
    #[arg(long, ignore_case = true, default_value = "day")]
    by: Grouping,
    /// The first day to count, in UTC, as in 2026-01-31
    #[arg(long, value_name = "DAY")]
    from: Option<String>,
    /// The last day to count
    #[arg(long, value_name = "DAY")]
    to: Option<String>,
    /// Count only this Flight
    #[arg(long)]
    flight: Option<String>,
    /// Print CSV
    #[arg(long)]
    csv: bool,
}

#[derive(Clone, Copy, clap::ValueEnum, cynic::Enum, strum::Display)]
#[cynic(graphql_type = "CostGrouping")]
#[strum(serialize_all = "UPPERCASE")]
enum Grouping {
    Attempt,
    Flight,
    Project,
    Agent,
    Provider,
    Model,
    Day,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "CostRow")]
#[serde(rename_all = "camelCase")]
struct Row {
    key: TerminalSafe,
    name: TerminalSafe,
    input_tokens: String,
    output_tokens: String,
    unpriced_tokens: String,
    cost_usd: Option<String>,
    is_estimate: bool,
}

#[derive(InputObject)]
struct CostFilter {
    from: Option<String>,
    to: Option<String>,
    flight_id: Option<String>,
}

query!(CostsQuery { by: Grouping, only: CostFilter } => costs(by: $by, filter: $only): Vec<Row>);

impl Cost {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let only = CostFilter {
            from: self.from,
            to: self.to,
            flight_id: self.flight,
        };
        let rows = globals
            .connect()
            .await?
            .query(CostsQuery { by: self.by, only })
            .await?;
        if rows.is_empty() && !self.csv && !globals.json {
            terminal::note("No agent has reported any usage.");
        }
        globals.report(&rows, || {
            if self.csv {
                csv(&rows)
            } else {
                table(&self.by.to_string(), &rows)
            }
        })
    }
}

fn table(by: &str, rows: &[Row]) -> String {
    let mut table = Table::new([by, "INPUT", "OUTPUT", "COST", "NOTE"]);
    for row in rows {
        let unpriced = (row.unpriced_tokens != "0")
            .then(|| format!("{} tokens have no price", row.unpriced_tokens));
        let notes: Vec<_> = row
            .is_estimate
            .then(|| "estimate".to_owned())
            .into_iter()
            .chain(unpriced)
            .collect();
        let cost = row
            .cost_usd
            .as_deref()
            .map_or_else(|| paint::faint("unknown"), dollars);
        table.row([
            row.name.headline(60),
            row.input_tokens.clone(),
            row.output_tokens.clone(),
            cost,
            notes.join(", "),
        ]);
    }
    table.whole()
}

fn csv(rows: &[Row]) -> String {
    let lines =
        rows.iter().map(|Row { key, name, input_tokens, output_tokens, unpriced_tokens, cost_usd, is_estimate }| {
            let key = cell(key);
let name = cell(name);
let cost = cost_usd.as_deref().unwrap_or_default();
            format!("\n{key},{name},{input_tokens},{output_tokens},{unpriced_tokens},{cost},{is_estimate}")
        });
    [COLUMNS.to_owned()].into_iter().chain(lines).collect()
}

/// A spreadsheet takes a cell that starts with one of these signs for a formula, even in quotes.
fn cell(text: &TerminalSafe) -> String {
    let text = text.on_one_line();
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) {
        "'"
    } else {
        ""
    };
    format!("\"{guard}{}\"", text.replace('"', "\"\""))
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_cell_can_be_a_formula_or_leave_its_column() {
        let cells = ["=1+1", " @x", "a\",b\n"].map(|text| super::cell(&text.into()));
        assert_eq!(cells, ["\"'=1+1\"", "\"' @x\"", "\"a\"\",b␊\""]);
    }
}
