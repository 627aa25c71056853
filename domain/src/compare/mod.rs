//! Ranks attempts by their evidence, and says why.
//!
//! The criteria are tried in order, and the first that tells two attempts apart decides. What was run comes before
//! what was read, and size comes last. So the reason for a place is always one plain fact.

mod criteria;
mod judgement;
mod reading;
mod table;
#[cfg(test)]
mod tests;
mod tests_touched;

use serde::{Deserialize, Serialize};

use self::criteria::CRITERIA;
pub use self::judgement::{JUDGE_TAG, JudgeReport, Judgement, Judging, label};
pub use self::reading::{Reading, agreements};
pub use self::table::{TestRow, test_table};
pub use self::tests_touched::{ASSERTS, DECLARES_A_TEST, SKIPS_A_TEST, TestChange, Touched};
use crate::attempt::AttemptStatus;
use crate::examination::{Examination, RivalRun};
use crate::worktree::{ProofKind, ProofMark, ProofState};
use crate::{AttemptId, DiffStat, MicroUsd, ShortId, Text, TreeId};

/// What kind of fact puts one attempt before another.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, async_graphql::Enum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[graphql(name = "RankingBasis")]
pub enum Basis {
    /// Something that was run.
    Run,
    /// Something that was read: a review, a judgement, or the diffs.
    Read,
    /// Nothing separates them but size, cost, time or the order of the launch.
    Nothing,
}

/// All that the ranking knows of one attempt.
#[derive(Clone, Debug)]
pub struct Contender {
    pub id: AttemptId,
    pub short_id: ShortId,
    pub status: AttemptStatus,
    pub evidence: Vec<ProofMark>,
    pub examination: Option<Examination>,
    /// What the present telling tests of its rivals say of it.
    pub rivals: Vec<RivalRun>,
    /// Whether a rival has telling tests that were not run on it.
    pub lacks_rival_runs: bool,
    pub judgement: Option<Judgement>,
    pub has_substance: bool,
    /// The inputs of tests that its code compares something with.
    pub special_cases: Vec<String>,
    /// How far its change resembles its rivals', in percent.
    pub agreement: Option<u8>,
    pub tests: TestChange,
    /// The files that `tests` is about, other than new ones.
    pub changed_tests: Vec<String>,
    pub drops_assertions: bool,
    /// With the tip of its base branch. `None` when that cannot be told.
    pub conflicts: Option<Vec<String>>,
    pub changes: DiffStat,
    pub cost: Option<MicroUsd>,
    pub seconds: Option<u64>,
}

/// One attempt's place, as it was recorded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Placing {
    pub tree: TreeId,
    /// Its evidence at the time, and how often its checks had been asked for.
    pub marks: Vec<ProofMark>,
    pub check_runs: u32,
    pub rank: usize,
    pub of: usize,
    /// For the first, why it is before the second. For any other, why the first is before it.
    pub reason: Text,
    pub basis: Basis,
    pub judgement: Option<Judgement>,
}

impl Placing {
    pub fn describe(&self) -> String {
        let is_unjudged = self
            .judgement
            .as_ref()
            .is_some_and(|judgement| judgement.place.is_none());
        let unjudged = if is_unjudged {
            "; the judge gave no judgement"
        } else {
            ""
        };
        format!(
            "ranked {} of {}: {}{unjudged}",
            self.rank,
            self.of,
            self.reason.inline()
        )
    }
}

impl Contender {
    fn lines(&self) -> u64 {
        self.changes.additions + self.changes.deletions
    }

    fn state_of(&self, kind: ProofKind) -> Option<ProofState> {
        self.evidence
            .iter()
            .find(|mark| mark.kind == kind)
            .map(|mark| mark.state)
    }

    pub fn has_result(&self) -> bool {
        matches!(
            self.status,
            AttemptStatus::Reviewing | AttemptStatus::Completed
        ) && self.changes.files > 0
    }

    /// Ties are for the caller to leave in launch order.
    pub fn scores(&self) -> Vec<u64> {
        CRITERIA
            .iter()
            .map(|criterion| (criterion.score)(self))
            .collect()
    }

    /// Whether its checks are in doubt, because it changed what they run.
    pub fn is_flagged(&self) -> bool {
        self.examination.as_ref().is_some_and(Examination::tampers)
            || self.state_of(ProofKind::Rules).is_some()
            || self.weakens_tests_unseen()
    }

    /// Whether its diff takes from the tests, where no report of each test can say if that matters.
    fn weakens_tests_unseen(&self) -> bool {
        let is_seen = self
            .examination
            .as_ref()
            .is_some_and(|it| it.by_exit_code.is_empty() || !it.telling.is_empty());
        self.tests == TestChange::Weakened && !is_seen
    }

    /// Whether all that was run for the two, short of a judge's test, leaves them level.
    pub fn is_level_in_runs_with(&self, other: &Self) -> bool {
        let unjudged = |it: &Self| Self {
            judgement: None,
            ..it.clone()
        };
        unjudged(self).basis_before(&unjudged(other)) != Basis::Run
    }

    pub fn basis_before(&self, next: &Self) -> Basis {
        CRITERIA
            .iter()
            .find(|it| (it.score)(self) != (it.score)(next))
            .map_or(Basis::Nothing, |it| it.basis)
    }

    /// Why it comes before `next`.
    pub fn why_before(&self, next: &Self) -> String {
        let own = &self.short_id;
        let other = &next.short_id;
        let level = format!("nothing that was run or read separates {own} from {other}");
        match CRITERIA
            .iter()
            .find(|it| (it.score)(self) != (it.score)(next))
        {
            Some(it) if it.basis == Basis::Nothing => {
                format!(
                    "{level}, but {own} {}, and {other} {}",
                    (it.say)(self),
                    (it.say)(next)
                )
            }
            Some(it) => format!("{own} {}, and {other} {}", (it.say)(self), (it.say)(next)),
            None => format!("{level}, and {own} was launched first"),
        }
    }

    /// Its own evidence, in words that complete "it …".
    pub fn facts(&self) -> String {
        let told = CRITERIA
            .iter()
            .filter(|criterion| (criterion.is_worth_telling)(self));
        let mut facts = Vec::from_iter(told.map(|criterion| (criterion.say)(self)));
        facts.truncate(if self.has_result() { facts.len() } else { 1 });
        let last = facts.pop().unwrap_or_default();
        if facts.is_empty() {
            last
        } else {
            format!("{} and {last}", facts.join(", "))
        }
    }

    pub fn summary(&self) -> String {
        format!("{} {}", self.short_id, self.facts())
    }
}
