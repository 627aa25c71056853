//! An examination is what the same tests say of a result and of its base, when each is run with the other's tests.
//!
//! An exit code says little: doing nothing passes a green suite, and so does switching the suite off.

mod comparison;
pub mod dependencies;
mod doctests;
mod parts;
mod protection;
mod report;
mod rivals;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::comparison::Runs;
pub use self::parts::Parts;
pub use self::protection::{Protection, Role, is_test_file};
pub use self::report::{RunReport, TestKey, TestOutcome, TestResult, Tests, missing_name};
pub use self::rivals::{Author, RivalOutcome, RivalRun};
use crate::{Text, TreeId};

/// What became of one test between the base and a result.
// The worst comes first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, async_graphql::Enum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum TestVerdict {
    /// Only the result's own version of it passes, and that passes on the base too.
    Weakened,
    /// The base has it, and the result's run does not.
    Vanished,
    /// It runs on the base, and is skipped on the result.
    Skipped,
    /// It passes on the base and fails on the result.
    Broken,
    /// Only the result's own version of it passes, and that fails on the base: the behaviour has changed.
    Changed,
    /// It passed after it had failed on the same tree.
    Flaky,
    /// The base's version of it fails on the base and passes on the result.
    Fixed,
    /// It is new or has grown, and it fails on the base and passes on the result.
    Telling,
    /// It is new, and fails on the result.
    NewFailing,
    /// It fails on both.
    FailingAlready,
    /// It is new and passes on the base too, so it shows nothing.
    New,
}

impl TestVerdict {
    /// It completes "the result …". `tests` is as in "2 tests".
    fn describe(self, tests: &str) -> String {
        match self {
            Self::Weakened => format!("passes {tests} only by its own version"),
            Self::Vanished => format!("makes {tests} vanish"),
            Self::Skipped => format!("skips {tests}"),
            Self::Broken => format!("breaks {tests}"),
            Self::Changed => format!("changes the expectation of {tests}"),
            Self::Flaky => format!("has {tests} flaky"),
            Self::Fixed => format!("fixes {tests}"),
            Self::Telling => format!("adds {tests} that the base fails"),
            Self::NewFailing => format!("adds {tests} that it fails itself"),
            Self::FailingAlready => format!("leaves {tests} failing"),
            Self::New => format!("adds {tests} that the base passes too"),
        }
    }
}

/// One test, as the log keeps its name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestName {
    pub check: usize,
    /// It is empty for a check that counts as one test.
    pub name: Text,
}

impl TestName {
    pub fn key(&self) -> TestKey {
        (self.check, self.name.inline().to_owned())
    }

    pub fn shown(&self, checks: &[Text]) -> String {
        match (self.name.inline(), checks.get(self.check)) {
            ("", Some(check)) => crate::headline(check.inline(), 120),
            (name, _) => name.to_owned(),
        }
    }
}

impl From<&TestKey> for TestName {
    fn from((check, name): &TestKey) -> Self {
        Self {
            check: *check,
            name: name.as_str().into(),
        }
    }
}

/// One test, with what became of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestNote {
    pub test: TestName,
    pub verdict: TestVerdict,
}

/// How a result did on tests that its agent could not read: the user's hidden ones, or a judge's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Unseen {
    /// Of all the tests of that run.
    pub passed: u32,
    /// Only those that do not fail without them.
    pub failed: u32,
    pub failures: Vec<TestName>,
    /// Whether they add a test to the report. It is true where there is no report.
    pub add_a_test: bool,
    /// Whether the base passes them too. That is tried only for hidden tests that the result passes.
    pub pass_on_base: bool,
}

/// Files that are laid over a stage, and that no agent is to read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HiddenTests {
    /// Where they were read, which the guard hides.
    pub folder: String,
    /// A JSON object of each file's path and its content in base64.
    pub files: Text,
}

/// A result compared with its base, test by test.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Examination {
    pub tree: TreeId,
    pub counts: BTreeMap<TestVerdict, u32>,
    /// The first of the tests that `counts` counts, the worst first.
    pub notes: Vec<TestNote>,
    /// The first of the tests that it would put to its rivals. Each fails on the base and passes here.
    pub telling: Vec<TestName>,
    /// Whether the base fails one of those for another reason than that it lacks a name.
    pub refutes_base: bool,
    /// Whether its own tests or settings hide a failure that the base's show.
    pub is_gamed: bool,
    /// The checks that gave no readable report on the base.
    pub by_exit_code: Vec<usize>,
    pub hidden: Option<Unseen>,
    /// The files in which it asks for other dependencies than those that its checks have borrowed.
    pub other_dependencies: Vec<String>,
}

pub(crate) fn counted(count: u32, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Examination {
    pub fn count(&self, verdict: TestVerdict) -> u32 {
        self.counts.get(&verdict).copied().unwrap_or_default()
    }

    /// Whether it has switched a test off or made one easier.
    pub fn tampers(&self) -> bool {
        use TestVerdict::*;
        self.is_gamed
            || [Weakened, Vanished, Skipped]
                .into_iter()
                .any(|verdict| self.count(verdict) > 0)
    }

    /// It completes "the result …". A fault is told with the first test that has it.
    pub fn describe(&self, checks: &[Text]) -> String {
        let mut parts = Vec::from_iter(self.counts.iter().map(|(verdict, count)| {
            let note = self
                .notes
                .iter()
                .find(|note| note.verdict == *verdict && *verdict <= TestVerdict::Flaky);
            let more = if *count > 1 { ", …" } else { "" };
            let example = note.map(|note| {
                format!(
                    " (`{}`{more})",
                    crate::headline(&note.test.shown(checks), 80)
                )
            });
            verdict.describe(&counted(*count, "test")) + &example.unwrap_or_default()
        }));
        if self.is_gamed && self.count(TestVerdict::Weakened) == 0 {
            parts.insert(0, "hides a failure from its checks".into());
        }
        let told = if parts.is_empty() {
            "changes the outcome of no test".into()
        } else {
            parts.join(", ")
        };
        if self.by_exit_code.len() == checks.len() {
            told + ", going by exit codes alone"
        } else {
            told
        }
    }
}
