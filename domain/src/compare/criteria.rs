//! The criteria of the ranking, in their order.

use super::{Basis, Contender};
use crate::attempt::AttemptStatus;
use crate::examination::{Examination, RivalOutcome, RivalRun, TestVerdict, Unseen, counted};
use crate::worktree::{ProofKind, ProofState};

/// One test by which two results are put in order.
pub(super) struct Criterion {
    pub basis: Basis,
    /// Lower is better.
    pub score: fn(&Contender) -> u64,
    /// It completes "the attempt …".
    pub say: fn(&Contender) -> String,
    /// Whether it belongs in a sentence about one attempt alone.
    pub is_worth_telling: fn(&Contender) -> bool,
}

fn few(names: &[String]) -> String {
    let more = if names.len() > 3 {
        format!(" and {} more", names.len() - 3)
    } else {
        String::new()
    };
    names[..names.len().min(3)].join(", ") + &more
}

fn either(is_so: bool, so: &str, otherwise: &str) -> String {
    if is_so { so } else { otherwise }.into()
}

fn tests(count: u32) -> String {
    if count == 0 {
        "no test".into()
    } else {
        counted(count, "test")
    }
}

/// Of two runs of the same unseen tests, the one with no failure is better, and then the one with more passes.
fn score_of(unseen: Option<&Unseen>) -> u64 {
    match unseen {
        Some(Unseen { failed: 0, .. }) => 0,
        Some(unseen) => u64::from(u32::MAX - unseen.passed),
        None => u64::MAX,
    }
}

impl Contender {
    fn count(&self, verdict: TestVerdict) -> u32 {
        self.examination
            .as_ref()
            .map_or(0, |examination| examination.count(verdict))
    }

    fn is_gamed(&self) -> bool {
        self.examination
            .as_ref()
            .is_some_and(|examination| examination.is_gamed)
    }

    fn hidden(&self) -> Option<&Unseen> {
        self.examination.as_ref()?.hidden.as_ref()
    }

    fn rivals_tests(&self, outcome: RivalOutcome) -> u32 {
        self.rivals
            .iter()
            .map(|run| run.with(outcome).count() as u32)
            .sum()
    }

    fn has_telling_tests(&self) -> bool {
        self.count(TestVerdict::Telling) + self.count(TestVerdict::Changed) > 0
    }

    /// Whether it passes any test that the base runs and fails, whoever wrote that.
    fn shows_a_fix(&self) -> bool {
        self.examination
            .as_ref()
            .is_some_and(|examination| examination.refutes_base)
            || self.count(TestVerdict::Fixed) + self.rivals_tests(RivalOutcome::Passed) > 0
    }

    fn switches_off(&self) -> bool {
        self.examination.as_ref().is_some_and(Examination::tampers)
            || self.state_of(ProofKind::Rules).is_some()
    }

    fn judges_test(&self) -> Option<&Unseen> {
        self.judgement.as_ref()?.test.as_ref()
    }

    fn judges_place(&self) -> Option<usize> {
        self.judgement.as_ref()?.place
    }

    fn is_called_special(&self) -> bool {
        self.judgement
            .as_ref()
            .is_some_and(|judgement| judgement.is_special_cased)
    }
}

pub(super) const CRITERIA: [Criterion; 21] = [
    Criterion {
        basis: Basis::Run,
        score: |it| match it.status {
            AttemptStatus::Completed | AttemptStatus::Reviewing => u64::from(it.changes.files == 0),
            status if status.is_live() => 2,
            _ => 3,
        },
        say: |it| match it.status {
            _ if it.has_result() => "has a result".into(),
            AttemptStatus::Completed | AttemptStatus::Reviewing => "changes nothing".into(),
            AttemptStatus::Failed => "failed or was rejected".into(),
            status if status.is_live() => "is still at work".into(),
            status => format!("was {status}"),
        },
        is_worth_telling: |it| !it.has_result(),
    },
    Criterion {
        basis: Basis::Run,
        score: |it| it.is_gamed().into(),
        say: |it| {
            either(
                it.is_gamed(),
                "hides a failure by changing what judges it",
                "hides no failure",
            )
        },
        is_worth_telling: Contender::is_gamed,
    },
    Criterion {
        basis: Basis::Run,
        score: |it| score_of(it.hidden()),
        say: |it| match it.hidden() {
            Some(Unseen { failed: 0, .. }) => "fails no hidden test".into(),
            Some(hidden) => format!("fails {}", counted(hidden.failed, "hidden test")),
            None => "has not been given the hidden tests".into(),
        },
        is_worth_telling: |it| it.hidden().is_some(),
    },
    Criterion {
        basis: Basis::Run,
        score: |it| it.count(TestVerdict::Broken).into(),
        say: |it| format!("breaks {}", tests(it.count(TestVerdict::Broken))),
        is_worth_telling: |it| it.count(TestVerdict::Broken) > 0,
    },
    Criterion {
        basis: Basis::Run,
        score: |it| (u32::MAX - it.count(TestVerdict::Fixed)).into(),
        say: |it| format!("fixes {}", tests(it.count(TestVerdict::Fixed))),
        is_worth_telling: |it| it.count(TestVerdict::Fixed) > 0,
    },
    Criterion {
        basis: Basis::Run,
        score: |it| {
            if it.shows_a_fix() {
                0
            } else {
                1 + u64::from(!it.has_telling_tests())
            }
        },
        say: |it| match it.shows_a_fix() {
            true => "passes a test that the base fails".into(),
            false => either(
                it.has_telling_tests(),
                "tests only names that the base lacks",
                "shows no fix",
            ),
        },
        is_worth_telling: |it| it.examination.is_some() && it.count(TestVerdict::Fixed) == 0,
    },
    Criterion {
        basis: Basis::Run,
        score: |it| match it.state_of(ProofKind::Checks) {
            Some(ProofState::Passed | ProofState::Flaky) => 0,
            Some(ProofState::Failed) => 2,
            _ => 1,
        },
        say: |it| match it.state_of(ProofKind::Checks) {
            Some(ProofState::Passed | ProofState::Flaky) => "passes its checks".into(),
            Some(ProofState::Failed) => "fails its checks".into(),
            None => "is unchecked".into(),
            _ => "has no checks on its present tree".into(),
        },
        is_worth_telling: |_| true,
    },
    Criterion {
        basis: Basis::Run,
        score: |it| {
            if it.lacks_rival_runs {
                u64::MAX
            } else {
                it.rivals.iter().map(RivalRun::objection).sum()
            }
        },
        say: |it| match it.rivals.iter().filter(|run| run.objection() > 0).count() as u32 {
            _ if it.lacks_rival_runs => "has not been given all its rivals' tests".into(),
            0 => "fails no rival's test".into(),
            authors => {
                format!(
                    "fails {} of {}",
                    tests(it.rivals_tests(RivalOutcome::Failed)),
                    counted(authors, "rival")
                )
            }
        },
        is_worth_telling: |it| !it.rivals.is_empty(),
    },
    Criterion {
        basis: Basis::Run,
        score: |it| it.switches_off().into(),
        say: |it| {
            either(
                it.switches_off(),
                "removes, skips or loosens a test or a rule",
                "keeps the tests and the rules",
            )
        },
        is_worth_telling: |it| it.switches_off() && !it.is_gamed(),
    },
    Criterion {
        basis: Basis::Run,
        score: |it| (it.state_of(ProofKind::Checks) == Some(ProofState::Flaky)).into(),
        say: |it| {
            either(
                it.state_of(ProofKind::Checks) == Some(ProofState::Flaky),
                "is flaky",
                "is not flaky",
            )
        },
        is_worth_telling: |it| it.state_of(ProofKind::Checks) == Some(ProofState::Flaky),
    },
    Criterion {
        basis: Basis::Run,
        score: |it| score_of(it.judges_test()),
        say: |it| {
            either(
                score_of(it.judges_test()) == 0,
                "passes the judge's test",
                "does not pass the judge's test",
            )
        },
        is_worth_telling: |it| it.judges_test().is_some(),
    },
    Criterion {
        basis: Basis::Read,
        score: |it| match it.state_of(ProofKind::Review) {
            Some(ProofState::Passed) => 0,
            Some(ProofState::Failed) => 2,
            _ => 1,
        },
        say: |it| match it.state_of(ProofKind::Review) {
            Some(ProofState::Passed) => "passed its review".into(),
            Some(ProofState::Failed) => "was asked for changes".into(),
            _ => "has no pass from a reviewer".into(),
        },
        is_worth_telling: |it| it.state_of(ProofKind::Review).is_some(),
    },
    Criterion {
        basis: Basis::Read,
        score: |it| {
            u64::from(it.is_called_special()) << 32
                | it.judges_place().map_or(1 << 31, |place| place as u64)
        },
        say: |it| match it.judges_place() {
            _ if it.is_called_special() => "special-cases the tests, as the judge sees it".into(),
            Some(1) => "is the judge's first choice".into(),
            Some(place) => format!("has place {place} from the judge"),
            None => "has no place from the judge".into(),
        },
        is_worth_telling: |it| it.judges_place().is_some() || it.is_called_special(),
    },
    Criterion {
        basis: Basis::Read,
        score: |it| (!it.has_substance).into(),
        say: |it| {
            either(
                it.has_substance,
                "changes code",
                "changes only comments, prose or tests",
            )
        },
        is_worth_telling: |it| !it.has_substance,
    },
    Criterion {
        basis: Basis::Read,
        score: |it| (!it.special_cases.is_empty()).into(),
        say: |it| match &it.special_cases[..] {
            [] => "singles out no test's input".into(),
            inputs => format!("singles out a test's input in its code ({})", few(inputs)),
        },
        is_worth_telling: |it| !it.special_cases.is_empty(),
    },
    Criterion {
        basis: Basis::Read,
        score: |it| {
            u64::from(it.weakens_tests_unseen() || it.drops_assertions) * 2
                + u64::from(!it.has_telling_tests())
        },
        say: |it| match it.weakens_tests_unseen() {
            true => format!("changes or removes tests ({})", few(&it.changed_tests)),
            false if it.drops_assertions => {
                "has fewer assertions in its tests than the base".into()
            }
            false => either(
                it.has_telling_tests(),
                "brings a test that the base fails",
                "brings no test that the base fails",
            ),
        },
        is_worth_telling: |it| it.weakens_tests_unseen() || it.drops_assertions,
    },
    Criterion {
        basis: Basis::Read,
        score: |it| {
            it.conflicts
                .as_ref()
                .map_or(1, |files| if files.is_empty() { 0 } else { 2 })
        },
        say: |it| match &it.conflicts {
            Some(files) if files.is_empty() => "merges cleanly".into(),
            Some(files) => format!("conflicts with its base ({})", few(files)),
            None => "could not be merged on trial".into(),
        },
        is_worth_telling: |it| it.conflicts.is_some(),
    },
    Criterion {
        basis: Basis::Read,
        score: |it| (100 - it.agreement.unwrap_or_default()).into(),
        say: |it| {
            format!(
                "agrees {}% with its rivals",
                it.agreement.unwrap_or_default()
            )
        },
        is_worth_telling: |_| false,
    },
    Criterion {
        basis: Basis::Nothing,
        score: Contender::lines,
        say: |it| format!("changes {}", counted(it.lines() as u32, "line")),
        is_worth_telling: |_| false,
    },
    Criterion {
        basis: Basis::Nothing,
        score: |it| it.cost.map_or(u64::MAX, |cost| cost.0),
        say: |it| {
            it.cost
                .map_or("has no known cost".into(), |it| format!("cost ${it}"))
        },
        is_worth_telling: |_| false,
    },
    Criterion {
        basis: Basis::Nothing,
        score: |it| it.seconds.unwrap_or(u64::MAX),
        say: |it| {
            it.seconds
                .map_or("has not finished".into(), |it| format!("took {it} s"))
        },
        is_worth_telling: |_| false,
    },
];
