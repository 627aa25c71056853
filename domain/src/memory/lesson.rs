//! When a Flight is worth remembering, and what its facts teach with no model.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use super::gist;
use crate::attempt::{AttemptStatus, AttemptSummary, LandingProgress};
use crate::check::CheckResult;
use crate::flight::{FlightState, FlightStatus};
use crate::review::{Finding, Severity};
use crate::secret::guesses;
use crate::{Code, FailureCategory, Text};

/// In characters. A line of a brief holds no more.
pub const LONGEST_LESSON: usize = 260;
const MOST_OF_A_KIND: usize = 4;
/// Ends the reason for which Flightdeck itself rejects an attempt, which teaches nothing.
pub const OUTRUN: &str = " landed instead";
/// What marks a line of a check's output as one about a failure. The first kind says why, and the second only which.
static TELLING: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [
        r"(?i)error(?:\[\w+\]| \w+)?:|exception:|\bpanic|\bassert|\b(?:expected|received|actual|left|right):|^E  ",
        r"(?i)\b(?:errors?|fail(?:s|ed|ures?)?|not ok)\b",
    ]
    .map(|pattern| Regex::new(pattern).expect("the patterns are constant"))
});

/// How a Flight stood when it was remembered.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, async_graphql::Enum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "lowercase")]
pub enum FlightOutcome {
    /// It waits for a person, and something has gone wrong already.
    Open,
    /// A result was accepted.
    Succeeded,
    /// Every attempt is over, and one was rejected or failed at the work.
    Failed,
    /// Every attempt was called off, or failed for a reason that is not about the work.
    Cancelled,
}

impl FlightOutcome {
    /// What it does to the confidence of the patterns that its attempts were told, in percent.
    pub fn shift(self) -> i32 {
        match self {
            Self::Succeeded => 5,
            Self::Failed => -10,
            Self::Open | Self::Cancelled => 0,
        }
    }
}

/// How far a Flight had come. Its memory is revised when this changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FlightProgress {
    pub outcome: FlightOutcome,
    turns: u32,
    setbacks: u32,
}

/// It was rejected, or failed for another reason than a missing key, program or credit.
pub(super) fn failed_at_the_work(attempt: &AttemptSummary) -> bool {
    attempt.status == AttemptStatus::Failed
        && matches!(attempt.failure, None | Some(FailureCategory::Unknown))
}

fn setbacks(attempt: &AttemptSummary) -> u32 {
    let failures = attempt
        .evidence
        .iter()
        .map(|mark| mark.remedy == Some(crate::worktree::Remedy::Fix));
    let others = [
        attempt.delivery == LandingProgress::Failed(Code::ChecksFailed),
        failed_at_the_work(attempt),
    ];
    failures.chain(others).map(u32::from).sum()
}

impl FlightState<'_> {
    /// `None` while it is at work, or has nothing to tell yet.
    pub fn milepost(&self) -> Option<FlightProgress> {
        if self.attempts.is_empty()
            || self.attempts.iter().any(AttemptSummary::is_busy)
            || !self.is_settled()
        {
            return None;
        }
        let setbacks = self.attempts.iter().map(setbacks).sum();
        let outcome = match self.status() {
            FlightStatus::Done => FlightOutcome::Succeeded,
            _ if self.flight.deleted => return None,
            FlightStatus::Failed if setbacks > 0 => FlightOutcome::Failed,
            _ if self.attempts.iter().all(AttemptSummary::is_given_up) => FlightOutcome::Cancelled,
            _ if setbacks > 0 => FlightOutcome::Open,
            _ => return None,
        };
        Some(FlightProgress {
            outcome,
            turns: self.attempts.iter().map(|attempt| attempt.turns).sum(),
            setbacks,
        })
    }
}

/// Gathers a Flight's lessons, oldest first. A fault that was mended later is a lesson all the same.
#[derive(Default)]
pub struct Lessons {
    rejections: Vec<Text>,
    checks: Vec<Text>,
    findings: Vec<Text>,
}

fn keep(lessons: &mut Vec<Text>, lesson: &str) {
    let lesson = gist(lesson, LONGEST_LESSON);
    lessons.retain(|known| *known != lesson);
    lessons.insert(0, lesson);
    lessons.truncate(MOST_OF_A_KIND);
}

impl Lessons {
    pub fn rejected(&mut self, reason: &str) {
        if !reason.ends_with(OUTRUN) {
            keep(
                &mut self.rejections,
                &format!("A result was rejected: {reason}"),
            );
        }
    }

    /// `output` is the end of what the check printed.
    pub fn failed(&mut self, check: &CheckResult, output: &str) {
        let output = guesses::masked(output);
        let lines = Vec::from_iter(
            output
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty()),
        );
        let telling = TELLING.iter().find_map(|marks| {
            let marked = lines
                .iter()
                .enumerate()
                .filter(|(_, line)| marks.is_match(line) && !line.contains(" 0 fail"));
            // What follows such a line often goes on with it.
            let kept = std::collections::BTreeSet::from_iter(
                marked.flat_map(|(index, _)| [index, index + 1]),
            );
            (!kept.is_empty()).then(|| {
                Vec::from_iter(
                    kept.into_iter()
                        .filter_map(|index| lines.get(index).copied()),
                )
            })
        });
        let said = telling
            .unwrap_or_else(|| lines[lines.len().saturating_sub(3)..].to_vec())
            .join(" | ");
        // A long command would leave no room for what it said.
        let check = CheckResult {
            command: gist(check.command.inline(), 80),
            ..check.clone()
        };
        keep(
            &mut self.checks,
            format!("The check {}: {said}", check.describe()).trim_end_matches([':', ' ']),
        );
    }

    pub fn found(&mut self, finding: &Finding) {
        if finding.severity != Severity::Info {
            let place = finding
                .path
                .as_ref()
                .map(|path| format!(" in {}", path.inline()))
                .unwrap_or_default();
            let title = finding.title.inline().trim_end_matches('.');
            let details = finding.details.inline();
            keep(
                &mut self.findings,
                &format!("A reviewer found{place}: {title}. {details}"),
            );
        }
    }

    /// A person's reasons come first, and of each kind the newest.
    pub fn all(self) -> Vec<Text> {
        [self.rejections, self.checks, self.findings].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::CheckOutcome;

    #[test]
    fn a_lesson_quotes_the_telling_line_once_and_no_credential() {
        let check = CheckResult {
            is_setup: false,
            tests: None,
            command: "make test".into(),
            outcome: CheckOutcome::Failed,
            exit_code: Some(2),
            milliseconds: 1,
            output: Text::default(),
            edited: Vec::new(),
        };
        let output = format!(
            "{}Error: no table at pg://app:hunter22@db\n3 run\n",
            "compiling\n".repeat(30)
        );
        let mut lessons = Lessons::default();
        for output in ["", &output, &output] {
            lessons.failed(&check, output);
        }
        lessons.rejected("Too broad");
        lessons.rejected(&format!("A-1234{OUTRUN}"));
        let expected = [
            "A result was rejected: Too broad",
            "The check `make test` failed with exit code 2: Error: no table at pg://app:[credential]@db | 3 run",
            "The check `make test` failed with exit code 2",
        ];
        assert_eq!(lessons.all(), expected.map(Text::from));

        for (output, said) in [
            (
                "Compiling thiserror v1\ntest a ... FAILED\nthread 'a' panicked at a.rs:3:\nno cents",
                "thread 'a' panicked at a.rs:3: | no cents",
            ),
            (
                "plugins: rerunfailures-14\ntest_a.py .F\nE   assert 1 == 2",
                "E assert 1 == 2",
            ),
            ("ok 1 - failover\nnot ok 2 - totals", "not ok 2 - totals"),
        ] {
            let mut lessons = Lessons::default();
            lessons.failed(&check, output);
            assert_eq!(
                lessons.all()[0].inline().split_once("code 2: ").unwrap().1,
                said
            );
        }
    }
}
