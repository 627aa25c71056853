//! What one attempt's tests say of a rival's code.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Examination, RunReport, TestName, TestOutcome, TestVerdict};
use crate::{AttemptId, TreeId};

const MOST_OTHER_FAILURES: usize = 50;
/// What all of one author's tests weigh together.
const VOTE: u64 = 1000;

/// What a test says of an attempt's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, async_graphql::Enum)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[graphql(name = "CellOutcome")]
pub enum RivalOutcome {
    /// It passes.
    Passed,
    /// It fails, or has been switched off.
    Failed,
    /// It needs a name that only its author has, or could not be run.
    NotApplicable,
}

/// How one rival's telling tests did on a result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RivalRun {
    /// The result whose code was run.
    pub tree: TreeId,
    pub author: AttemptId,
    pub author_tree: TreeId,
    /// The author's telling tests, and those of its others that fail here.
    pub outcomes: Vec<(TestName, RivalOutcome)>,
    /// The base's tests that fail here because one of the two has changed their expectation. They are not in `outcomes`.
    pub disputed: Vec<TestName>,
}

/// An attempt whose tests are put to its rivals.
pub struct Author<'a> {
    pub id: AttemptId,
    pub examination: &'a Examination,
    /// Its tests on its own code.
    pub report: RunReport,
    /// The words that its code has gained.
    pub new_names: BTreeSet<String>,
}

impl Author<'_> {
    /// `report` is of its tests on the code of `rival`.
    pub fn examine(&self, rival: &Examination, report: &RunReport) -> RivalRun {
        let outcome = |test: TestName| {
            let outcome = match report.get(&test.key()) {
                Some(result) if result.outcome == TestOutcome::Passed => RivalOutcome::Passed,
                Some(result)
                    if result
                        .missing
                        .as_ref()
                        .is_some_and(|name| self.new_names.contains(name)) =>
                {
                    RivalOutcome::NotApplicable
                }
                Some(result) if result.outcome == TestOutcome::Failed => RivalOutcome::Failed,
                _ => RivalOutcome::NotApplicable,
            };
            (test, outcome)
        };
        let telling = &self.examination.telling;
        let failing = report
            .with(TestOutcome::Failed)
            .filter(|key| self.report.outcome(key) == Some(TestOutcome::Passed));
        let others = BTreeSet::from_iter(failing)
            .into_iter()
            .map(TestName::from)
            .filter(|test| !telling.contains(test));
        let notes = self.examination.notes.iter().chain(&rival.notes);
        let changed = Vec::from_iter(
            notes
                .filter(|note| note.verdict == TestVerdict::Changed)
                .map(|note| &note.test),
        );
        let (disputed, outcomes): (Vec<_>, _) = (telling
            .iter()
            .cloned()
            .chain(others.take(MOST_OTHER_FAILURES)))
        .map(outcome)
        .partition(|(test, outcome)| *outcome == RivalOutcome::Failed && changed.contains(&test));
        RivalRun {
            tree: rival.tree.clone(),
            author: self.id.clone(),
            author_tree: self.examination.tree.clone(),
            outcomes,
            disputed: disputed.into_iter().map(|(test, _)| test).collect(),
        }
    }
}

impl RivalRun {
    pub fn with(&self, outcome: RivalOutcome) -> impl Iterator<Item = &TestName> {
        let disputed = self
            .disputed
            .iter()
            .filter(move |_| outcome == RivalOutcome::Failed);
        self.outcomes
            .iter()
            .filter(move |(_, found)| *found == outcome)
            .map(|(test, _)| test)
            .chain(disputed)
    }

    /// The share of the tests that apply which failed, so that an author has one vote however many it wrote. A dispute
    /// is one vote more, which each of the two casts against the other.
    pub fn objection(&self) -> u64 {
        let failed = (self.with(RivalOutcome::Failed).count() - self.disputed.len()) as u64;
        let applying = failed + self.with(RivalOutcome::Passed).count() as u64;
        (failed * VOTE).div_ceil(applying.max(1)) + if self.disputed.is_empty() { 0 } else { VOTE }
    }
}
