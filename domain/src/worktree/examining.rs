//! A worktree's part in examinations and in the ranking of its Flight.

use serde::{Deserialize, Serialize};

use super::WorktreeEvent::{self, *};
use super::decide::{Decided, in_step};
use super::{Phase, Recipe, Worktree};
use crate::check::{self, CheckRun, CheckState};
use crate::compare::Placing;
use crate::examination::{Examination, RivalRun};
use crate::{CommitId, Problem, Text, TreeId};

const MOST_EARLIER_FAILURES: usize = 4;

/// How the checks did on the commit that a result builds on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BaseCheck {
    pub commit: CommitId,
    pub passed: bool,
    /// Set when a check could not be run there at all.
    pub problem: Option<Problem>,
}

/// What is known of a result's tests, against its base and its rivals.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Examining {
    pub base: Option<BaseCheck>,
    /// Of the tree that was last checked.
    pub(super) outcome: Option<Result<Examination, Problem>>,
    rivals: Vec<RivalRun>,
    pub(super) placing: Option<Placing>,
    /// The latest runs that failed, before acceptance or at a landing.
    failures: Vec<CheckRun>,
    /// Whether somebody has asked for the checks of a tree that had them, so that no trial is to be reused.
    pub is_repeat: bool,
}

pub enum ExaminationCommand {
    RecordBase(BaseCheck),
    /// With the number of the run of the checks that it follows.
    Record(u32, Result<Examination, Problem>),
    RecordRival(RivalRun),
    Place(Placing),
    ReplaceCheck {
        old: Text,
        new: Text,
    },
}

impl Worktree {
    /// The commit that its result builds on.
    pub fn base(&self) -> &CommitId {
        self.result().map_or(&self.plan.base, |result| &result.base)
    }

    /// Whether its checks have run on the tree that it holds. A run of format 1 has no reports to compare.
    pub(super) fn is_examinable(&self) -> bool {
        let has_run = matches!(self.check_state(), CheckState::Passed | CheckState::Failed);
        has_run
            && self.plan.owner.attempt().is_some()
            && self.check_run().is_some_and(|run| run.staging.is_some())
    }

    pub fn examined(&self) -> Option<&Result<Examination, Problem>> {
        self.examining
            .outcome
            .as_ref()
            .filter(|_| self.is_examinable())
    }

    pub fn examination(&self) -> Option<&Examination> {
        self.examined()?.as_ref().ok()
    }

    pub fn is_examination_due(&self) -> bool {
        self.is_examinable() && self.examining.outcome.is_none() && self.is_ready()
    }

    /// The base is checked while the agent works.
    pub fn is_base_check_due(&self) -> bool {
        let is_at_work = self.writer.is_some() || self.is_unsaved() || self.is_being_checked();
        is_at_work
            && matches!(self.phase(), Some(Phase::Ready | Phase::Unsaved))
            && self.plan.owner.attempt().is_some()
            && !self.plan.recipe.checks.is_empty()
            && self
                .examining
                .base
                .as_ref()
                .is_none_or(|checked| checked.commit != *self.base())
    }

    /// What its rivals' tests have said of the tree that it holds.
    pub fn rival_runs(&self) -> impl Iterator<Item = &RivalRun> {
        self.examining
            .rivals
            .iter()
            .filter(|run| self.holds(&run.tree))
    }

    /// Its latest recorded place, if that was about the tree that it holds.
    pub fn placing(&self) -> Option<&Placing> {
        self.examining
            .placing
            .as_ref()
            .filter(|placing| self.holds(&placing.tree))
    }

    /// Whether its evidence has changed since it was last ranked.
    pub fn is_unranked(&self) -> bool {
        self.placing().is_none_or(|placing| {
            placing.marks != self.marks() || placing.check_runs != self.evidence.check_runs
        })
    }

    pub fn earlier_failures(&self, tree: &TreeId) -> impl Iterator<Item = &CheckRun> {
        self.examining
            .failures
            .iter()
            .filter(move |run| run.tree == *tree)
    }

    /// Whether a run that passed, before acceptance or at its landing, has failed on the same tree too.
    pub fn is_flaky(&self) -> bool {
        let mut runs = self
            .evidence
            .checked
            .iter()
            .chain(&self.evidence.landing_checked);
        runs.any(|run| {
            // A landing may have had more checks to run.
            let is_alike = |failed: &CheckRun| failed.results.len() <= run.results.len();
            run.state() == CheckState::Passed && self.earlier_failures(&run.tree).any(is_alike)
        })
    }

    pub(super) fn examine(&self, command: ExaminationCommand) -> Decided {
        match command {
            ExaminationCommand::RecordBase(base) if self.examining.base.as_ref() == Some(&base) => {
                Ok(vec![])
            }
            ExaminationCommand::RecordBase(base) => {
                in_step(base.commit == *self.base(), BaseChecked(base))
            }
            ExaminationCommand::Record(run, outcome) => in_step(
                self.is_examination_due() && run == self.evidence.check_runs,
                outcome.map_or_else(|problem| ExaminationFailed { problem }, Examined),
            ),
            ExaminationCommand::RecordRival(run) => {
                in_step(self.holds(&run.tree), RivalTested(run))
            }
            ExaminationCommand::Place(placing) if self.placing() == Some(&placing) => Ok(vec![]),
            ExaminationCommand::Place(placing) => {
                in_step(self.holds(&placing.tree), Ranked(placing))
            }
            ExaminationCommand::ReplaceCheck { old, new } => Ok(self.replace_check(&old, &new)),
        }
    }

    fn replace_check(&self, old: &Text, new: &Text) -> Vec<WorktreeEvent> {
        let recipe = Recipe {
            checks: check::replaced(&self.plan.recipe.checks, old, new),
            ..self.plan.recipe.clone()
        };
        if recipe == self.plan.recipe {
            return Vec::new();
        }
        let had_run =
            self.is_being_checked() || (self.evidence.checked.is_some() && self.is_ready());
        [RecipeUpdated(recipe)]
            .into_iter()
            .chain(had_run.then_some(ChecksRequested {}))
            .collect()
    }
}

impl Examining {
    pub(super) fn start_afresh(&mut self, is_repeat: bool) {
        self.outcome = None;
        self.is_repeat = is_repeat;
        self.rivals.clear();
    }

    /// It replaces any earlier run of the same author's tests.
    pub(super) fn note_rival(&mut self, run: RivalRun) {
        self.rivals.retain(|known| known.author != run.author);
        self.rivals.push(run);
    }

    pub(super) fn note_run(&mut self, run: Option<&CheckRun>) {
        let Some(mut failed) = run.filter(|run| run.state() == CheckState::Failed).cloned() else {
            return;
        };
        // The log has the output, and a view need not.
        failed
            .results
            .iter_mut()
            .for_each(|result| result.output = Text::default());
        self.failures.insert(0, failed);
        self.failures.truncate(MOST_EARLIER_FAILURES);
    }
}
