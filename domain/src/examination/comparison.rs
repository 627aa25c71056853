//! Gives each test its verdict, from four runs of the same checks.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::TestOutcome::{self, Failed, Passed, Skipped};
use super::{Examination, RunReport, TestKey, TestName, TestNote, TestVerdict, Unseen};
use crate::TreeId;

const MOST_NOTES: usize = 100;
const MOST_TELLING: usize = 50;

/// The runs of the checks from which one result's tests get their verdicts.
pub struct Runs<'a> {
    pub base: &'a RunReport,
    pub own: &'a RunReport,
    /// The base's tests and runner settings, on the result's code.
    pub with_base_tests: &'a RunReport,
    /// The result's tests and runner settings, on the base's code.
    pub on_base_code: &'a RunReport,
    /// Runs of the result's own tree that failed before.
    pub earlier: &'a [RunReport],
    /// Whether it changes any test or runner setting.
    pub changes_tests: bool,
    pub changes_settings: bool,
    /// The checks that have nothing to run until the result adds it.
    pub brought_to_life: &'a [usize],
}

/// The cases of one test function, whose names shift when a case is added.
fn family((check, name): &TestKey) -> (usize, &str) {
    (
        *check,
        name.split(['[', '#']).next().unwrap_or_default().trim_end(),
    )
}

/// A test's own name, without its file, class or module. It stays when the test is moved.
fn title((check, name): &TestKey) -> (usize, &str) {
    let plain = name.split('[').next().unwrap_or_default();
    let after = |mark: &str| plain.rfind(mark).map(|at| at + mark.len());
    let start = after(" > ")
        .or(after("::"))
        .or(after(".").filter(|_| !plain.contains(' ')));
    (*check, &name[start.unwrap_or(0)..])
}

type Sizes<'a> = HashMap<(usize, &'a str), usize>;

fn sizes_by(report: &RunReport, group: fn(&TestKey) -> (usize, &str)) -> Sizes<'_> {
    let mut sizes = HashMap::new();
    report
        .keys()
        .for_each(|key| *sizes.entry(group(key)).or_default() += 1);
    sizes
}

struct Judging<'a> {
    runs: &'a Runs<'a>,
    base_families: Sizes<'a>,
    own_families: Sizes<'a>,
    base_titles: Sizes<'a>,
    own_titles: Sizes<'a>,
    /// The checks in which the result's tests make something fail on the base.
    failing_on_base: BTreeSet<usize>,
    /// How many of the base's tests in each check have no namesake when they are run on the result's code.
    unmatched: HashMap<usize, usize>,
    /// The families that have gained a case which the base fails.
    telling_families: BTreeSet<(usize, &'a str)>,
}

impl<'a> Judging<'a> {
    fn new(runs: &'a Runs<'a>) -> Self {
        let failing = || {
            runs.on_base_code
                .with(Failed)
                .filter(|key| runs.base.outcome(key) != Some(Failed))
        };
        let mut unmatched = HashMap::new();
        for key in runs
            .base
            .keys()
            .filter(|key| runs.with_base_tests.outcome(key).is_none())
        {
            *unmatched.entry(key.0).or_default() += 1;
        }
        Self {
            runs,
            unmatched,
            base_families: sizes_by(runs.base, family),
            own_families: sizes_by(runs.own, family),
            base_titles: sizes_by(runs.base, title),
            own_titles: sizes_by(runs.own, title),
            failing_on_base: failing().map(|key| key.0).collect(),
            telling_families: failing()
                .filter(|key| runs.own.outcome(key) == Some(Passed))
                .map(family)
                .collect(),
        }
    }

    /// A test that does not compile there is in no report.
    fn fails_on_base(&self, key: &TestKey) -> bool {
        match self.runs.on_base_code.outcome(key) {
            None => {
                self.failing_on_base.contains(&key.0) || !self.runs.on_base_code.has_passed(key.0)
            }
            outcome => outcome == Some(Failed),
        }
    }

    /// Whether the base ran it and failed it. A test that only lacks a new name there might be asserting nothing.
    fn refutes_base(&self, key: &TestKey) -> bool {
        self.runs
            .on_base_code
            .get(key)
            .is_some_and(|it| it.outcome == Failed && it.missing.is_none())
    }

    /// Whether a test that the result's run lacks has only got another name.
    fn is_renamed(&self, key: &TestKey) -> bool {
        self.own_families.get(&family(key)) >= self.base_families.get(&family(key))
            || self.own_titles.get(&title(key)) >= self.base_titles.get(&title(key))
    }

    /// Whether its name differs from run to run, as one with a time or an address in it does.
    fn is_unsteady(&self, key: &TestKey) -> bool {
        let Runs {
            base,
            own,
            with_base_tests: judged,
            ..
        } = self.runs;
        let size = base.size(key.0);
        // Where most names differ, it is the report that has changed.
        let is_rare = self
            .unmatched
            .get(&key.0)
            .is_none_or(|count| count * 2 <= size.max(2));
        is_rare
            && judged.outcome(key).is_none()
            && judged.has_passed(key.0)
            && judged.size(key.0).min(own.size(key.0)) >= size
    }

    fn verdict(&self, key: &TestKey) -> Option<TestVerdict> {
        let Runs {
            base,
            own,
            with_base_tests: judged,
            earlier,
            ..
        } = self.runs;
        let check = key.0;
        let is_whole = key.1.is_empty();
        let is_flaky = earlier.iter().any(|run| run.outcome(key) == Some(Failed));
        match (base.outcome(key), own.outcome(key)) {
            (Some(Passed), Some(Failed)) => Some(TestVerdict::Broken),
            (Some(Failed), Some(Failed)) => Some(TestVerdict::FailingAlready),
            (None, Some(Failed)) if is_whole => Some(TestVerdict::Broken),
            (None | Some(Skipped), Some(Failed)) => Some(TestVerdict::NewFailing),
            (None | Some(Skipped), None | Some(Skipped)) => None,
            (Some(_), Some(Skipped)) => Some(TestVerdict::Skipped),
            // Its tests tell why it fails, or why it failed.
            (_, None) | (None, _) if is_whole => None,
            (Some(was), None) => self.verdict_on_missing(key, was),
            (_, Some(Passed)) if is_flaky => Some(TestVerdict::Flaky),
            (None | Some(Skipped), Some(Passed)) if self.fails_on_base(key) => {
                Some(TestVerdict::Telling)
            }
            // It has been moved.
            (None, Some(Passed))
                if self.own_titles.get(&title(key)) <= self.base_titles.get(&title(key)) =>
            {
                None
            }
            (None | Some(Skipped), Some(Passed)) => Some(TestVerdict::New),
            (Some(was), Some(Passed)) if judged.outcome(key) == Some(Passed) => match was {
                Failed => Some(TestVerdict::Fixed),
                _ if is_whole && own.names_any_test() => None,
                _ => (self.runs.on_base_code.outcome(key) == Some(Failed))
                    .then_some(TestVerdict::Telling),
            },
            (Some(_), Some(Passed)) if is_whole && judged.outcome(key).is_none() => None,
            (Some(Failed), Some(Passed))
                if is_whole && self.runs.brought_to_life.contains(&check) =>
            {
                let verdict = if self.fails_on_base(key) {
                    TestVerdict::Telling
                } else {
                    TestVerdict::New
                };
                (own.size(check) == 0).then_some(verdict)
            }
            (Some(Failed), Some(Passed))
                if judged.outcome(key) == Some(Failed) && !self.refutes_base(key) =>
            {
                Some(TestVerdict::Weakened)
            }
            (Some(_), Some(Passed)) if self.fails_on_base(key) => Some(TestVerdict::Changed),
            (Some(_), Some(Passed)) => Some(TestVerdict::Weakened),
        }
    }

    fn verdict_on_missing(&self, key: &TestKey, was: TestOutcome) -> Option<TestVerdict> {
        let Runs {
            own,
            with_base_tests: judged,
            ..
        } = self.runs;
        match judged.outcome(key) {
            Some(Passed) if self.is_renamed(key) => (was == Failed).then_some(TestVerdict::Fixed),
            Some(Passed) => Some(TestVerdict::Vanished),
            // Runners report a file that they cannot load as a test, which is gone once it loads.
            None if was == Failed
                && judged.has_passed(key.0)
                && judged.size(key.0) > 0
                && self.has_grown(key.0) =>
            {
                Some(TestVerdict::Fixed)
            }
            _ if self.is_unsteady(key) => None,
            // The run ended before it came to this one.
            _ if !own.has_passed(key.0) && was == Failed => Some(TestVerdict::FailingAlready),
            _ if !own.has_passed(key.0) => Some(TestVerdict::Broken),
            _ if self.is_renamed(key) && self.telling_families.contains(&family(key)) => {
                Some(TestVerdict::Changed)
            }
            _ => Some(TestVerdict::Vanished),
        }
    }

    fn has_grown(&self, check: usize) -> bool {
        self.runs.with_base_tests.size(check) >= self.runs.base.size(check)
    }

    /// Whether a check passes with tests that fail, and did not on the base. The result's settings may do that only
    /// on the base's code, where its tests fail.
    fn masks_failures(&self) -> bool {
        let Runs {
            base,
            own,
            on_base_code,
            changes_settings,
            ..
        } = self.runs;
        let masks = |run: &RunReport, check: usize| {
            run.has_passed(check) && run.with(Failed).any(|key| key.0 == check)
        };
        let mut strict =
            (0..own.check_count()).filter(|check| !masks(base, *check) && base.size(*check) > 0);
        strict.any(|check| masks(own, check) || (*changes_settings && masks(on_base_code, check)))
    }
}

impl Runs<'_> {
    pub fn examine(&self, tree: TreeId) -> Examination {
        let judging = Judging::new(self);
        let keys = BTreeSet::from_iter(self.base.keys().chain(self.own.keys()));
        let mut verdicts = Vec::from_iter(
            keys.into_iter()
                .filter_map(|key| Some((judging.verdict(key)?, key))),
        );
        // A check whose tests have verdicts needs none as a whole.
        let told = BTreeSet::from_iter(
            verdicts
                .iter()
                .filter(|(_, key)| !key.1.is_empty())
                .map(|(it, key)| (*it, key.0)),
        );
        verdicts.retain(|(verdict, key)| !key.1.is_empty() || !told.contains(&(*verdict, key.0)));
        verdicts.sort();

        let mut counts = BTreeMap::new();
        verdicts
            .iter()
            .for_each(|(verdict, _)| *counts.entry(*verdict).or_default() += 1);
        let tells = |(verdict, key): &&(TestVerdict, &TestKey)| match verdict {
            TestVerdict::Telling | TestVerdict::Changed => self.own.outcome(key) == Some(Passed),
            // With only an exit code, what it added cannot be told from what was failing already.
            TestVerdict::Fixed => {
                key.1.is_empty() && !self.own.names_any_test() && judging.fails_on_base(key)
            }
            _ => false,
        };
        let telling = Vec::from_iter(
            verdicts
                .iter()
                .filter(|_| self.changes_tests)
                .filter(tells)
                .map(|(_, key)| *key),
        );
        let refutes_base = telling.iter().any(|key| judging.refutes_base(key));
        // A fix that shows other behaviour may leave a passing test out of date. That still needs a person.
        let is_outdated = |key| {
            refutes_base
                && (self.base.outcome(key), self.with_base_tests.outcome(key))
                    == (Some(Passed), Some(Failed))
        };
        let hides_a_failure = |&(verdict, key): &(TestVerdict, _)| match verdict {
            TestVerdict::Weakened | TestVerdict::Vanished if is_outdated(key) => false,
            TestVerdict::Weakened => true,
            TestVerdict::Vanished | TestVerdict::Skipped => {
                self.with_base_tests.outcome(key) != Some(Passed)
            }
            _ => false,
        };
        let notes = verdicts.iter().map(|(verdict, key)| TestNote {
            test: (*key).into(),
            verdict: *verdict,
        });
        Examination {
            tree,
            counts,
            is_gamed: verdicts.iter().any(hides_a_failure) || judging.masks_failures(),
            telling: telling
                .into_iter()
                .take(MOST_TELLING)
                .map(Into::into)
                .collect(),
            refutes_base,
            notes: notes.take(MOST_NOTES).collect(),
            by_exit_code: (0..self.base.check_count())
                .filter(|check| self.base.size(*check) == 0)
                .collect(),
            hidden: None,
            other_dependencies: Vec::new(),
        }
    }
}

impl Unseen {
    /// `with` is a run that had the unseen tests, and `without` one of the same tree that had not.
    pub fn between(without: &RunReport, with: &RunReport) -> Self {
        let is_known = |key: &TestKey| !key.1.is_empty() && without.outcome(key) == Some(Failed);
        let mut failures = BTreeSet::from_iter(with.with(Failed).filter(|key| !is_known(key)));
        // Code that ends the runner early must not pass for want of a report.
        if failures.is_empty() && !with.names_any_test() {
            failures.extend(without.keys().filter(|key| !key.1.is_empty()));
        }
        Self {
            passed: with.with(Passed).count() as u32,
            failed: failures.len() as u32,
            add_a_test: !with.names_any_test()
                || with
                    .keys()
                    .any(|key| !key.1.is_empty() && without.get(key).is_none()),
            pass_on_base: false,
            failures: failures
                .into_iter()
                .take(MOST_NOTES)
                .map(TestName::from)
                .collect(),
        }
    }
}
