//! What a check says of each of its tests.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use crate::Text;

/// How the usual languages say that a name does not exist. The one group is that name.
static NAMES_A_MISSING_NAME: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let patterns = [
        r"(?:cannot import name|No module named|unexpected keyword argument|export named) '(?:[\w.]*\.)?(\w+)'",
        r"(?:module '[^']*'|type object '[^']*'|'\w+' object) has no attribute '(\w+)'",
        r"does not have the attribute '(\w+)'",
        r"(\w+)\W{0,2} is not (?:defined|a function|a constructor)",
        r"Cannot find module '(?:[^']*/)?([\w-]+)",
        r"undefined: (?:\w+\.)?(\w+)",
        r"has no (?:field or method|exported member) '?(\w+)",
        r"(?:cannot find [a-z, ]+|no [a-z ]+ named|unresolved import) `(?:[\w:]*::)?(\w+)`",
    ];
    patterns
        .into_iter()
        .filter_map(|pattern| Regex::new(pattern).ok())
        .collect()
});

/// The name whose absence `message` complains of, if it does.
pub fn missing_name(message: &str) -> Option<String> {
    // Such a value is a fault of the code, whatever was asked of it.
    if message.contains("'NoneType' object") {
        return None;
    }
    NAMES_A_MISSING_NAME
        .iter()
        .find_map(|pattern| Some(pattern.captures(message)?[1].to_owned()))
}

/// How one test ended.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    async_graphql::Enum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "lowercase")]
pub enum TestOutcome {
    /// It passed.
    Passed,
    /// It failed, or could not be loaded.
    Failed,
    /// It was skipped, or is expected to fail.
    Skipped,
}

/// How one test ended in one run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TestResult {
    pub name: String,
    pub outcome: TestOutcome,
    /// The name for want of which it failed, if that is why.
    pub missing: Option<String>,
}

impl TestResult {
    pub fn new(name: impl AsRef<str>, outcome: TestOutcome, message: &str) -> Self {
        let missing = (outcome == TestOutcome::Failed)
            .then(|| missing_name(message))
            .flatten();
        Self {
            name: crate::headline(&name.as_ref().replace('\n', " "), 500),
            outcome,
            missing,
        }
    }
}

/// The tests of one check that has ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tests {
    pub passed: u32,
    pub failed: u32,
    pub skipped: u32,
    /// A line for each: its outcome, its name and any missing name, with tabs between.
    pub report: Text,
}

impl Tests {
    /// `report` is what [`Self::write`] made of `results`.
    pub fn of(results: &[TestResult], report: Text) -> Self {
        let count = |outcome| {
            results
                .iter()
                .filter(|result| result.outcome == outcome)
                .count() as u32
        };
        let [passed, failed, skipped] = [
            TestOutcome::Passed,
            TestOutcome::Failed,
            TestOutcome::Skipped,
        ]
        .map(count);
        Self {
            passed,
            failed,
            skipped,
            report,
        }
    }

    /// Tests that share a name are numbered.
    pub fn write(results: &[TestResult]) -> String {
        let mut seen = HashMap::<&str, u32>::new();
        let mut report = String::new();
        for TestResult {
            name,
            outcome,
            missing,
        } in results
        {
            let count = *seen
                .entry(name)
                .and_modify(|count| *count += 1)
                .or_insert(1);
            let number = if count > 1 {
                format!(" #{count}")
            } else {
                String::new()
            };
            report += &format!(
                "{outcome}\t{name}{number}\t{}\n",
                missing.as_deref().unwrap_or_default()
            );
        }
        report
    }

    pub fn read(report: &str) -> Vec<TestResult> {
        let result = |line: &str| {
            let mut fields = line.split('\t');
            let outcome = fields.next()?.parse().ok()?;
            let name = fields.next()?.to_owned();
            Some(TestResult {
                name,
                outcome,
                missing: fields.next().filter(|it| !it.is_empty()).map(Into::into),
            })
        };
        report.lines().filter_map(result).collect()
    }
}

/// One test of a run: the index of its check, and its name. The check as a whole has the empty name.
pub type TestKey = (usize, String);

/// Every test of one run of the checks.
#[derive(Clone, Debug, Default)]
pub struct RunReport {
    /// Whether each check passed.
    checks: Vec<bool>,
    /// How many tests each check reported.
    sizes: Vec<usize>,
    tests: HashMap<TestKey, TestResult>,
}

impl RunReport {
    /// A check is a test of its own too, unless a test that failed explains its failure.
    pub fn add_check(&mut self, has_passed: bool, results: Vec<TestResult>, output: &str) {
        let index = self.checks.len();
        self.checks.push(has_passed);
        self.sizes.push(results.len());
        let is_explained = !has_passed
            && results
                .iter()
                .any(|result| result.outcome == TestOutcome::Failed);
        let outcome = if has_passed {
            TestOutcome::Passed
        } else {
            TestOutcome::Failed
        };
        let whole = (!is_explained).then(|| TestResult::new("", outcome, output));
        self.tests.extend(
            results
                .into_iter()
                .chain(whole)
                .map(|result| ((index, result.name.clone()), result)),
        );
    }

    pub fn get(&self, key: &TestKey) -> Option<&TestResult> {
        self.tests.get(key)
    }

    pub fn outcome(&self, key: &TestKey) -> Option<TestOutcome> {
        self.get(key).map(|result| result.outcome)
    }

    pub fn keys(&self) -> impl Iterator<Item = &TestKey> {
        self.tests.keys()
    }

    pub fn with(&self, outcome: TestOutcome) -> impl Iterator<Item = &TestKey> {
        self.tests
            .iter()
            .filter(move |(_, result)| result.outcome == outcome)
            .map(|(key, _)| key)
    }

    pub fn has_passed(&self, check: usize) -> bool {
        self.checks.get(check).copied().unwrap_or_default()
    }

    pub fn size(&self, check: usize) -> usize {
        self.sizes.get(check).copied().unwrap_or_default()
    }

    pub fn check_count(&self) -> usize {
        self.checks.len()
    }

    pub fn names_any_test(&self) -> bool {
        self.sizes.iter().any(|size| *size > 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_name_is_told_from_any_other_failure() {
        for message in [
            "ImportError: cannot import name 'tidy' from 'text'",
            "ModuleNotFoundError: No module named 'app.tidy'",
            "AttributeError: module 'text' has no attribute 'tidy'",
            "NameError: name 'tidy' is not defined",
            "TypeError: (0 , _text.tidy) is not a function",
            "Error: Cannot find module '../lib/tidy.js'",
            "./a_test.go:9:2: undefined: text.tidy",
            "error[E0425]: cannot find function `tidy` in this scope",
        ] {
            assert_eq!(missing_name(message).as_deref(), Some("tidy"), "{message}");
        }
        for message in [
            "AssertionError: 'a--b' != 'a-b'",
            "'NoneType' object has no attribute 'tidy'",
        ] {
            assert_eq!(missing_name(message), None, "{message}");
        }
    }

    #[test]
    fn a_report_reads_back_with_its_namesakes_numbered() {
        let results = ["a\tb", "a\tb"]
            .map(|name| TestResult::new(name, TestOutcome::Failed, "x is not defined"));
        let read = Tests::read(&Tests::write(&results));
        assert_eq!(
            read,
            [
                results[0].clone(),
                TestResult {
                    name: "a b #2".into(),
                    ..results[0].clone()
                }
            ]
        );
    }
}
