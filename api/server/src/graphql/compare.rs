//! The ranking of a Flight's attempts, and collisions between Flights.

use async_graphql::{Enum, ID, SimpleObject};
use flightdeck_app::App;
use flightdeck_domain::{attempt, compare};
use flightdeck_projections::attempt::AttemptRows;

use super::Result;
use super::attempt::Attempt;
use super::flight::Past;
use super::scalar::int;

/// One attempt's place among its Flight's, and the evidence that is not on the attempt itself.
#[derive(SimpleObject)]
pub struct Standing {
    /// From 1.
    rank: i32,
    /// The attempt.
    attempt: Attempt,
    /// Its own evidence, in a sentence. The wording may change.
    summary: String,
    /// Why it comes before the next. Null for the last.
    reason: Option<String>,
    /// The worst that it does to any test.
    tests: TestChange,
    /// The first 100 existing files in which it does something to tests.
    changed_tests: Vec<String>,
    /// Whether its checks are in doubt, because it changed what they run.
    flagged: bool,
    /// The files in which it conflicts with the tip of its base. Null before its first snapshot, and in the past.
    conflicts: Option<Vec<String>>,
}

impl Standing {
    pub async fn all(app: &App, attempts: Vec<AttemptRows>, past: &Past) -> Result<Vec<Self>> {
        let ranked = app.rank(attempts, past.is_none() && app.require_active().is_ok()).await?;
        let standings = ranked.iter().enumerate().map(|(index, (rows, it))| Self {
            rank: int(index + 1),
            attempt: Attempt::new(rows.clone(), past.clone()),
            summary: it.summary(),
            reason: ranked.get(index + 1).map(|(_, next)| it.why_before(next)),
            tests: it.tests.into(),
            changed_tests: it.changed_tests.clone(),
            flagged: it.is_flagged(),
            conflicts: it.conflicts.clone(),
        });
        Ok(standings.collect())
    }
}

/// What a change does to the tests that judge it.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "compare::TestChange")]
enum TestChange {
    /// Nothing.
    Untouched,
    /// It only adds new test files.
    Added,
    /// It adds lines to a test file that was there.
    Extended,
    /// It changes or removes lines of one, or deletes tests or switches them off.
    Weakened,
}

/// A forecast: an open attempt of another Flight or task changes some of the same files.
#[derive(SimpleObject)]
pub struct Collision {
    /// The other attempt.
    attempt_id: ID,
    /// Its short id.
    short_id: String,
    /// The first 20 files that both change.
    files: Vec<String>,
    /// The first 20 in which git could not merge the two.
    conflicts: Vec<String>,
}

impl From<attempt::Collision> for Collision {
    fn from(attempt::Collision { attempt, short_id, files, conflicts }: attempt::Collision) -> Self {
        Self { attempt_id: attempt.into(), short_id: short_id.to_string(), files, conflicts }
    }
}
