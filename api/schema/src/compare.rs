//! The ranking of a Flight's attempts, and collisions between Flights.

use async_graphql::{ID, SimpleObject};
use flightdeck_app::App;
use flightdeck_domain::compare::{Basis as RankingBasis, TestChange};
use flightdeck_domain::examination::RivalOutcome as CellOutcome;
use flightdeck_domain::{ShortId, attempt, compare};
use flightdeck_evidence::compare::rank_attempts;
use flightdeck_projections::attempt::AttemptRows;

use crate::Result;
use crate::attempt::Attempt;
use crate::flight::Past;
use crate::scalar::int;
use crate::text::plain;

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
    /// What kind of fact that is. Null for the last.
    basis: Option<RankingBasis>,
    /// Its column of the table of tests. Every standing has the same tests, in the same order.
    test_cells: Vec<TestCell>,
    /// The first 100 hidden tests that it fails.
    hidden_failures: Vec<String>,
    /// How far its change resembles its rivals', in percent. Null with no rival that changes code.
    agreement: Option<i32>,
    /// Null unless a judge was asked about it.
    judgement: Option<Judgement>,
    /// The worst that its diff does to any test.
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
        let ranked = rank_attempts(
            &app.core,
            attempts,
            past.is_none() && app.log().require_active().is_ok(),
        )
        .await?;
        let table = compare::test_table(&Vec::from_iter(
            ranked.iter().map(|(_, contender)| contender),
        ));
        let checks_of = |id: Option<&ShortId>| {
            let author = ranked
                .iter()
                .find(|(_, it)| id.is_none_or(|id| *id == it.short_id));
            author.map_or(&[][..], |(rows, _)| &rows.worktree.plan.recipe.checks)
        };
        let cell = |row: &compare::TestRow, index: usize| TestCell {
            name: row.test.shown(checks_of(row.author.as_ref())),
            author: row.author.as_ref().map(ToString::to_string),
            outcome: row.cells[index],
        };
        let standings = ranked.iter().enumerate().map(|(index, (rows, it))| Self {
            rank: int(index + 1),
            attempt: Attempt::new(rows.clone(), past.clone()),
            summary: it.summary(),
            reason: ranked.get(index + 1).map(|(_, next)| it.why_before(next)),
            basis: ranked.get(index + 1).map(|(_, next)| it.basis_before(next)),
            test_cells: table.iter().map(|row| cell(row, index)).collect(),
            hidden_failures: (it
                .examination
                .iter()
                .flat_map(|it| &it.hidden)
                .flat_map(|hidden| &hidden.failures))
            .map(|test| test.shown(&rows.worktree.plan.recipe.checks))
            .collect(),
            agreement: it.agreement.map(Into::into),
            judgement: it.judgement.as_ref().map(Into::into),
            tests: it.tests,
            changed_tests: it.changed_tests.clone(),
            flagged: it.is_flagged(),
            conflicts: it.conflicts.clone(),
        });
        Ok(standings.collect())
    }
}

/// One test on one attempt's code: one of the base's that some result fixes or harms, or an attempt's telling test.
#[derive(SimpleObject)]
struct TestCell {
    /// As its runner names it.
    name: String,
    /// The short id of the attempt that wrote it. Null for one of the base's.
    author: Option<String>,
    /// Null until it has been run there.
    outcome: Option<CellOutcome>,
}

/// What a Flight's judge made of one result.
#[derive(SimpleObject)]
struct Judgement {
    /// The judge's conversation. Null if it could not be started.
    conversation_id: Option<ID>,
    /// From 1. Null if it gave no judgement.
    place: Option<i32>,
    /// Whether it found that the result recognises the tests' inputs, and does not solve the problem.
    special_cased: bool,
    /// Why it chose as it did, or why it gave no judgement.
    reason: String,
    /// Whether the result passes the judge's test. Null unless there was one that told results apart.
    passed_test: Option<bool>,
}

impl From<&compare::Judgement> for Judgement {
    fn from(it: &compare::Judgement) -> Self {
        Self {
            conversation_id: it.conversation.as_ref().map(Into::into),
            place: it.place.map(int),
            special_cased: it.is_special_cased,
            reason: plain(&it.reason),
            passed_test: it.test.as_ref().map(|test| test.failed == 0),
        }
    }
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
    fn from(
        attempt::Collision {
            attempt,
            short_id,
            files,
            conflicts,
        }: attempt::Collision,
    ) -> Self {
        Self {
            attempt_id: attempt.into(),
            short_id: short_id.to_string(),
            files,
            conflicts,
        }
    }
}
