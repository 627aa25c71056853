//! Single tests: what one run says of each, and what became of them between the base and a result.

use async_graphql::{Context, Object, SimpleObject};
use flightdeck_core::text::whole_text;
use flightdeck_domain::examination::{TestOutcome, TestVerdict, Tests};
use flightdeck_domain::worktree::Worktree;

use crate::scalar::int;
use crate::{Result, app};

const MOST_RESULTS: usize = 5000;

pub struct TestReport<'a>(pub &'a Tests);

/// What one check says of its tests.
#[Object]
impl TestReport<'_> {
    /// How many passed.
    async fn passed(&self) -> i32 {
        int(self.0.passed)
    }

    /// How many failed.
    async fn failed(&self) -> i32 {
        int(self.0.failed)
    }

    /// How many were skipped.
    async fn skipped(&self) -> i32 {
        int(self.0.skipped)
    }

    /// Up to 5,000 of them, in the runner's order.
    async fn results(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Only those that ended so.")] outcome: Option<TestOutcome>,
        #[graphql(desc = "How many to pass over first.", default)] offset: u32,
    ) -> Result<Vec<TestResult>> {
        let all =
            Tests::read(&whole_text(&app(context).core.texts, &self.0.report).await?).into_iter();
        let all = all.map(|result| TestResult {
            name: result.name,
            outcome: result.outcome,
        });
        let wanted = all.filter(|result| outcome.is_none_or(|outcome| outcome == result.outcome));
        Ok(wanted.skip(offset as usize).take(MOST_RESULTS).collect())
    }
}

/// One test of one run.
#[derive(SimpleObject)]
struct TestResult {
    /// As its runner names it.
    name: String,
    /// How it ended.
    outcome: TestOutcome,
}

/// A result against its base, test by test. A test that passes on both, and is unchanged, has no verdict.
#[derive(SimpleObject)]
pub struct Examination {
    /// The result's tree.
    tree: String,
    /// How many tests have each verdict, the worst first.
    counts: Vec<VerdictCount>,
    /// The first 100 tests that have one, the worst first.
    tests: Vec<ExaminedTest>,
    /// Whether the result's own tests or runner settings hide a failure that the base's show.
    gamed: bool,
    /// The checks that gave no readable report on the base, each of which counts as one test.
    by_exit_code: Vec<String>,
}

impl Examination {
    pub fn of(worktree: &Worktree) -> Option<Self> {
        let examination = worktree.examination()?;
        let checks = &worktree.plan.recipe.checks;
        let counts = examination.counts.iter();
        let notes = examination.notes.iter();
        Some(Self {
            tree: examination.tree.to_string(),
            counts: counts
                .map(|(&verdict, &count)| VerdictCount {
                    verdict,
                    count: int(count),
                })
                .collect(),
            tests: notes
                .map(|it| ExaminedTest {
                    name: it.test.shown(checks),
                    verdict: it.verdict,
                })
                .collect(),
            gamed: examination.is_gamed,
            by_exit_code: examination
                .by_exit_code
                .iter()
                .filter_map(|at| Some(checks.get(*at)?.inline().into()))
                .collect(),
        })
    }
}

/// How many tests have one verdict.
#[derive(SimpleObject)]
struct VerdictCount {
    /// The verdict.
    verdict: TestVerdict,
    /// At least 1.
    count: i32,
}

/// One test with its verdict.
#[derive(SimpleObject)]
struct ExaminedTest {
    /// As its runner names it, or the command of a check that counts as one test.
    name: String,
    /// What became of it.
    verdict: TestVerdict,
}
