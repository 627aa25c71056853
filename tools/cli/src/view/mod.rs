//! Flights, attempts and conversations, put into words for a person.

pub mod attempt;
pub mod conversation;
pub mod evidence;
pub mod flight;
pub mod forge;
pub mod issue;
pub mod memory;
pub mod patch;
pub mod permission;
pub mod plan;
pub mod provenance;
pub mod supervision;
pub mod team;

use chrono::{DateTime, Local, TimeDelta, Utc};

use crate::reply::Work;
use crate::terminal::{Table, TerminalSafe, paint};

/// A command worth running next, and what it does.
pub type Step = (String, &'static str);

pub fn next_steps(steps: Vec<Step>) -> String {
    let mut table = Table::without_header();
    for (command, effect) in &steps {
        table.row([format!("  flightdeck {command}"), paint::faint(effect)]);
    }
    if steps.is_empty() {
        String::new()
    } else {
        format!("{}\n{}", paint::strong("Next"), table.whole())
    }
}

/// How it stands after a command has acted on it.
pub fn summary(work: &Work) -> String {
    match work {
        Work::Attempt(it) => attempt::summary(it),
        Work::Conversation(it) => conversation::summary(it),
    }
}

/// Joins the parts that have anything in them, with a blank line between.
pub fn sections(parts: impl IntoIterator<Item = String>) -> String {
    parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}

/// One of the API's enum values in lower case, as in `timed_out`.
pub fn lowercase(value: impl AsRef<str>) -> String {
    value.as_ref().to_lowercase()
}

/// One of the API's enum values as words, as in `timed out`.
pub fn words(value: impl AsRef<str>) -> String {
    lowercase(value).replace('_', " ")
}

/// One of the API's enum values, in the colour of what it means.
pub fn state(value: impl AsRef<str>) -> String {
    painted(value.as_ref())
}

/// A word has one colour, whichever enums have it.
fn painted(value: &str) -> String {
    let word = words(value);
    match value {
        "PASSED" | "FIXED" | "TELLING" | "INTEGRATED" | "READY" | "LANDED" | "DONE"
        | "COMPLETED" | "DELIVERED" | "IN_SYNC" | "MERGED" | "APPROVED" | "SUCCEEDED" => {
            paint::good(word)
        }
        "FAILED" | "BROKEN" | "WEAKENED" | "VANISHED" | "FAILING" | "ERROR"
        | "CHANGES_REQUESTED" | "CONFLICTED" | "TIMED_OUT" | "VOID" => paint::bad(word),
        "RUNNING" | "INTEGRATING" | "LANDING" | "ACTIVE" | "BUSY" | "WAITING" => paint::busy(word),
        "STALE" | "FLAKY" | "NEEDS_PERSON" | "CHANGED" | "OVERRIDDEN" | "NEEDS_ATTENTION"
        | "PAUSED" | "INTERRUPTED" | "REVIEW" | "WARNING" | "DEGRADED" | "DELETED"
        | "TRANSFERRED" | "REFUSED" | "BLOCKED" | "OVERDUE" | "SIGNED_OUT" | "OUT_OF_QUOTA"
        | "UNUSABLE" => paint::waiting(word),
        _ => paint::faint(word),
    }
}

pub fn listed(items: &[TerminalSafe]) -> String {
    items
        .iter()
        .map(TerminalSafe::on_one_line)
        .collect::<Vec<_>>()
        .join(", ")
}

/// Cents, or four decimals for what is less than a cent.
pub fn dollars(usd: &str) -> String {
    match usd.parse::<f64>() {
        Ok(amount) if amount > 0.0 && amount < 0.01 => format!("${amount:.4}"),
        Ok(amount) => format!("${amount:.2}"),
        Err(_) => "?".into(),
    }
}

pub fn duration(span: TimeDelta) -> String {
    match span.num_seconds().max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds @ ..86_400 => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
        seconds => format!("{}d", seconds / 86_400),
    }
}

pub fn local_time(at: DateTime<Utc>) -> String {
    at.with_timezone(&Local)
        .format("%Y-%m-%d %H:%M:%S")
        .to_string()
}

/// "+12 -3".
pub fn line_counts(additions: u64, deletions: u64) -> String {
    format!(
        "{} {}",
        paint::good(format!("+{additions}")),
        paint::bad(format!("-{deletions}"))
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_cost_is_not_rounded_to_nothing() {
        assert_eq!(
            ["0.000000", "0.001230", "12.346000"].map(dollars),
            ["$0.00", "$0.0012", "$12.35"]
        );
    }

    #[test]
    fn a_duration_keeps_its_two_largest_units() {
        let shown =
            [-1, 59, 61, 3660, 200_000].map(|seconds| duration(TimeDelta::seconds(seconds)));
        assert_eq!(shown, ["0s", "59s", "1m01s", "1h01m", "2d"]);
    }
}
