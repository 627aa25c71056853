//! Ranks attempts by their evidence, and says why.
//!
//! The criteria are tried in order, and the first that tells two attempts apart decides. So no amount of cheapness
//! outweighs a failed check, and the reason for a place is always one plain fact.

mod tests_touched;

pub use self::tests_touched::{DECLARES_A_TEST, SKIPS_A_TEST, TestChange, Touched};
use crate::attempt::AttemptStatus;
use crate::check::CheckState;
use crate::review::GateState;
use crate::{DiffStat, MicroUsd, ShortId};

#[derive(Clone, Debug)]
pub struct Contender {
    pub short_id: ShortId,
    pub status: AttemptStatus,
    pub checks: CheckState,
    pub gate: GateState,
    pub tests: TestChange,
    /// The files that `tests` is about, other than new ones.
    pub changed_tests: Vec<String>,
    /// With the tip of its base branch. `None` when that cannot be told.
    pub conflicts: Option<Vec<String>>,
    pub changes: DiffStat,
    pub cost: Option<MicroUsd>,
    pub seconds: Option<u64>,
}

/// A score, of which lower is better, and how to say it of one attempt.
type Criterion = (fn(&Contender) -> u64, fn(&Contender) -> String);

const CRITERIA: [Criterion; 8] = [
    (
        |it| match it.status {
            AttemptStatus::Completed | AttemptStatus::Reviewing => u64::from(it.changes.files == 0),
            status if status.is_live() => 2,
            _ => 3,
        },
        |it| match it.status {
            AttemptStatus::Completed | AttemptStatus::Reviewing if it.changes.files == 0 => "changes nothing".into(),
            AttemptStatus::Completed | AttemptStatus::Reviewing => "has a result".into(),
            AttemptStatus::Failed => "failed or was rejected".into(),
            status if status.is_live() => "is still at work".into(),
            status => format!("was {status}"),
        },
    ),
    (
        |it| match it.checks {
            CheckState::Passed => 0,
            CheckState::Failed => 2,
            _ => 1,
        },
        |it| match it.checks {
            CheckState::Passed => "passes its checks".into(),
            CheckState::Failed => "fails its checks".into(),
            CheckState::Unchecked => "is unchecked".into(),
            _ => "has no checks on its present tree".into(),
        },
    ),
    (
        |it| match it.gate {
            GateState::Passed => 0,
            GateState::ChangesRequested => 2,
            _ => 1,
        },
        |it| match it.gate {
            GateState::Passed => "passed its review".into(),
            GateState::ChangesRequested => "was asked for changes".into(),
            _ => "has no pass from a reviewer".into(),
        },
    ),
    (
        |it| it.tests.max(TestChange::Added) as u64,
        |it| match it.tests {
            TestChange::Untouched | TestChange::Added => "leaves the existing tests alone".into(),
            TestChange::Extended => format!("adds to existing tests ({})", few(&it.changed_tests)),
            TestChange::Weakened => format!("changes or removes tests ({})", few(&it.changed_tests)),
        },
    ),
    (
        |it| it.conflicts.as_ref().map_or(1, |files| if files.is_empty() { 0 } else { 2 }),
        |it| match &it.conflicts {
            Some(files) if files.is_empty() => "merges cleanly".into(),
            Some(files) => format!("conflicts with its base ({})", few(files)),
            None => "could not be merged on trial".into(),
        },
    ),
    (Contender::lines, |it| format!("changes {} line{}", it.lines(), if it.lines() == 1 { "" } else { "s" })),
    (
        |it| it.cost.map_or(u64::MAX, |cost| cost.0),
        |it| it.cost.map_or("has no known cost".into(), |it| format!("cost ${it}")),
    ),
    (
        |it| it.seconds.unwrap_or(u64::MAX),
        |it| it.seconds.map_or("has not finished".into(), |it| format!("took {it} s")),
    ),
];

fn few(files: &[String]) -> String {
    let more = if files.len() > 3 { format!(" and {} more", files.len() - 3) } else { String::new() };
    files[..files.len().min(3)].join(", ") + &more
}

impl Contender {
    fn lines(&self) -> u64 {
        self.changes.additions + self.changes.deletions
    }

    /// Ties are for the caller to leave in launch order.
    pub fn scores(&self) -> [u64; CRITERIA.len()] {
        CRITERIA.map(|(score, _)| score(self))
    }

    /// Whether its checks are in doubt, because it changed what they run.
    pub fn is_flagged(&self) -> bool {
        self.tests > TestChange::Added
    }

    /// Why it comes before `next`.
    pub fn why_before(&self, next: &Self) -> String {
        let (own, other) = (&self.short_id, &next.short_id);
        match CRITERIA.iter().find(|(score, _)| score(self) != score(next)) {
            Some((_, say)) => format!("{own} {}, and {other} {}", say(self), say(next)),
            None => format!("{own} and {other} have the same evidence, and {own} was launched first"),
        }
    }

    /// Its own evidence, in one sentence.
    pub fn summary(&self) -> String {
        let said = |index: usize| CRITERIA[index].1(self);
        if self.scores()[0] > 0 {
            return format!("{} {}", self.short_id, said(0));
        }
        let parts = [Some(said(1)), (self.gate != GateState::Off).then(|| said(2)), Some(said(3))];
        format!("{} {} and {}", self.short_id, Vec::from_iter(parts.into_iter().flatten()).join(", "), said(4))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_criterion_outweighs_all_that_follow_it() {
        let worsen: [fn(&mut Contender); 8] = [
            |it| it.status = AttemptStatus::Failed,
            |it| it.checks = CheckState::Unchecked,
            |it| it.gate = GateState::ChangesRequested,
            |it| it.tests = TestChange::Extended,
            |it| it.conflicts = Some(vec!["a".into()]),
            |it| it.changes.additions += 1,
            |it| it.cost = None,
            |it| it.seconds = Some(2),
        ];
        let best = Contender {
            short_id: "A".into(),
            status: AttemptStatus::Reviewing,
            checks: CheckState::Passed,
            gate: GateState::Passed,
            tests: TestChange::Added,
            changed_tests: vec![],
            conflicts: Some(vec![]),
            changes: DiffStat { files: 1, additions: 1, deletions: 0 },
            cost: Some(MicroUsd(1)),
            seconds: Some(1),
        };
        let with = |flaws: &[fn(&mut Contender)]| {
            let mut contender = best.clone();
            flaws.iter().for_each(|flaw| flaw(&mut contender));
            contender
        };
        for index in 0..worsen.len() {
            assert!(with(&worsen[index + 1..]).scores() < with(&worsen[index..=index]).scores(), "{index}");
        }
        assert_eq!(best.why_before(&with(&worsen[1..])), "A passes its checks, and A is unchecked");
    }
}
