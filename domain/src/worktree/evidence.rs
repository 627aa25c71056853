//! A worktree's checks and reviews. Each is about one tree, and says nothing once the worktree holds another.

use serde::{Deserialize, Serialize};

use super::WorktreeEvent::{self, *};
use super::decide::{Decided, in_step};
use super::{Override, PortRange, Worktree, WorktreeError};
use crate::check::{CheckResult, CheckRun, CheckState, Staging};
use crate::review::{Gate, GateState, Report, Round, Seat};
use crate::{ConversationId, Problem, Snapshot, Text, TreeId};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub checking: Option<Checking>,
    /// The ports of the stage of its checks, for as long as there may be such a folder.
    pub stage: Option<PortRange>,
    /// The latest run that ended.
    pub checked: Option<CheckRun>,
    /// The run on the tree that the latest landing would land, if it needed one.
    pub landing_checked: Option<CheckRun>,
    /// Counts the runs, to give their commands run ids of their own.
    pub check_runs: u32,
    pub gate: Option<Gate>,
    /// The latest review.
    pub round: Option<Round>,
    /// The reviewers whose conversations have not been ended, of this round or an earlier one.
    pub reviewers: Vec<ConversationId>,
    pub gate_override: Option<(TreeId, Text)>,
    /// Set while the worktree is accepted without proof.
    pub accept_override: Option<Override>,
    /// Whether the next snapshot is a result, which checks and review are to follow.
    is_due: bool,
}

/// Checks that were asked for and have not ended. They run on a stage, so the agent may go on meanwhile.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checking {
    pub snapshot: Snapshot,
    /// `None` while they wait for a slot.
    pub run: Option<CheckRun>,
}

pub enum EvidenceCommand {
    /// Runs the checks, and then the review unless the tree has one.
    Prove,
    RecordChecksStart(PortRange),
    RecordCheck(CheckResult),
    RecordChecksEnd(Staging),
    RecordStageRemoval,
    /// Reviews the tree, or retries its review. A gate replaces the one before.
    Review(Option<Gate>),
    StartReviewer {
        seat: usize,
        conversation: ConversationId,
    },
    RecordVerdict {
        seat: usize,
        outcome: Result<Report, Problem>,
    },
    Dismiss(ConversationId),
    CallOffReview,
    OverrideGate(Text),
}

impl Evidence {
    pub(super) fn under(gate: Option<Gate>) -> Self {
        Self { gate, ..Self::default() }
    }

    pub fn open_round(&self) -> Option<&Round> {
        self.round.as_ref().filter(|round| !round.is_over())
    }

    pub fn stage_has_work(&self) -> bool {
        self.checking.is_some() || self.stage.is_some()
    }

    fn is_checking(&self, tree: &TreeId) -> bool {
        self.checking.as_ref().is_some_and(|checking| checking.snapshot.tree == *tree)
    }

    pub fn review_has_work(&self) -> bool {
        self.open_round().is_some() || !self.reviewers.is_empty()
    }

    /// Whether this reviewer's verdict is still waited for.
    pub fn awaits(&self, reviewer: &ConversationId) -> bool {
        let mut seats = self.round.iter().flat_map(|round| &round.seats);
        seats.any(|seat| seat.outcome.is_none() && seat.conversation.as_ref() == Some(reviewer))
    }

    fn round_on(&self, tree: &TreeId) -> Option<&Round> {
        self.round.as_ref().filter(|round| round.tree == *tree)
    }

    /// A tree that has a verdict keeps it, so that nobody gets a pass by asking often enough.
    fn review_due(&self, tree: &TreeId) -> Option<WorktreeEvent> {
        let is_overridden = self.gate_override.as_ref().is_some_and(|(overridden, _)| overridden == tree);
        let is_due = self.gate.is_some() && self.round_on(tree).is_none() && !is_overridden;
        is_due.then(|| ReviewRequested { tree: tree.clone() })
    }

    fn change_seat(&mut self, seat: usize, change: impl FnOnce(&mut Seat)) {
        self.round.iter_mut().filter_map(|round| round.seats.get_mut(seat)).next().map(change);
    }

    fn drop_open_round(&mut self) {
        self.round.take_if(|round| !round.is_over());
    }
}

impl Worktree {
    pub(super) fn holds(&self, tree: &TreeId) -> bool {
        self.result().is_some_and(|result| result.tree == *tree)
    }

    /// The files of its result that still hold the markers of an update.
    pub fn unresolved(&self) -> &[String] {
        self.result().map_or(&[], |result| &result.unresolved)
    }

    /// The run that is under way, or else the latest that ended.
    pub fn check_run(&self) -> Option<&CheckRun> {
        self.evidence.checking.as_ref().map_or(self.evidence.checked.as_ref(), |checking| checking.run.as_ref())
    }

    pub fn check_state(&self) -> CheckState {
        match &self.evidence.checked {
            _ if self.plan.recipe.checks.is_empty() => CheckState::Unchecked,
            _ if self.is_being_checked() => CheckState::Running,
            None => CheckState::Pending,
            Some(run) if self.holds(&run.tree) => run.state(),
            Some(_) => CheckState::Stale,
        }
    }

    pub fn gate_state(&self) -> GateState {
        let Evidence { gate, round, gate_override, .. } = &self.evidence;
        match round {
            _ if gate.is_none() => GateState::Off,
            _ if gate_override.as_ref().is_some_and(|(tree, _)| self.holds(tree)) => GateState::Overridden,
            None => GateState::Pending,
            Some(round) if self.holds(&round.tree) => round.state(),
            Some(_) => GateState::Stale,
        }
    }

    fn has_passed(&self, tree: &TreeId, check: &Text) -> bool {
        self.evidence.checked.as_ref().is_some_and(|run| run.tree == *tree && run.has_passed(check))
    }

    /// Those of `checks` that must pass before `tree` lands. It is spared only those that this very tree has passed on
    /// a stage, or that a person set aside when they accepted it.
    pub fn checks_before_landing(&self, tree: &TreeId, checks: &[Text]) -> Vec<Text> {
        let is_overridden = self.evidence.accept_override.as_ref().is_some_and(|it| !it.checks.clears());
        let is_set_aside = |check| is_overridden && self.holds(tree) && self.plan.recipe.checks.contains(check);
        // A check may build what the next one needs, so either all run or none does.
        let is_settled = checks.iter().all(|check| self.has_passed(tree, check) || is_set_aside(check));
        if is_settled { Vec::new() } else { checks.to_vec() }
    }

    /// What follows the snapshot of a turn.
    pub(super) fn proof_due(&self, tree: &TreeId) -> Option<WorktreeEvent> {
        match &self.evidence {
            evidence if !evidence.is_due || evidence.is_checking(tree) => None,
            Evidence { checking: None, .. } if self.plan.recipe.checks.iter().all(|it| self.has_passed(tree, it)) => {
                self.evidence.review_due(tree)
            }
            _ => self.first_proof(tree),
        }
    }

    fn first_proof(&self, tree: &TreeId) -> Option<WorktreeEvent> {
        if self.plan.recipe.checks.is_empty() { self.evidence.review_due(tree) } else { Some(ChecksRequested {}) }
    }

    /// The tree of a folder that is ready, and that nobody is changing.
    fn tree_to_prove(&self) -> Result<&TreeId, WorktreeError> {
        let tree = &self.at_rest()?.tree;
        if self.is_ready() { Ok(tree) } else { Err(WorktreeError::NoFolder) }
    }

    pub(super) fn gather(&self, command: EvidenceCommand) -> Decided {
        use EvidenceCommand::*;
        let evidence = &self.evidence;
        let run = self.check_run().filter(|_| self.is_being_checked() && evidence.stage.is_some());
        let next_check = run.and_then(|run| run.next(&self.plan.recipe.checks));
        let seat_at = |seat: usize| evidence.open_round().and_then(|round| round.seats.get(seat));
        match command {
            Prove => match &self.unwritten()?.tree {
                tree if evidence.is_checking(tree) => Ok(vec![]),
                tree if self.is_ready() => Ok(self.first_proof(tree).into_iter().collect()),
                _ => Err(WorktreeError::NoFolder),
            },
            RecordChecksStart(ports) => {
                let tree = evidence.checking.as_ref().ok_or(WorktreeError::OutOfStep)?.snapshot.tree.clone();
                in_step(evidence.stage.is_none(), ChecksStarted { tree, had_extras: false, ports: Some(ports) })
            }
            RecordCheck(result) => in_step(next_check.is_some(), CheckEnded(result)),
            RecordChecksEnd(staging) => {
                let run = run.filter(|_| next_check.is_none()).ok_or(WorktreeError::OutOfStep)?;
                let is_result = self.unwritten().is_ok_and(|latest| latest.tree == run.tree);
                let review = evidence.review_due(&run.tree).filter(|_| evidence.is_due && is_result);
                Ok([ChecksEnded { undone: None, staging: Some(staging) }].into_iter().chain(review).collect())
            }
            RecordStageRemoval => in_step(evidence.stage.is_some() && run.is_none(), StageRemoved {}),
            Review(gate) => self.review(gate),
            StartReviewer { seat, conversation } => {
                in_step(seat_at(seat) == Some(&Seat::default()), ReviewerStarted { seat, conversation })
            }
            RecordVerdict { seat, outcome } => in_step(
                seat_at(seat).is_some_and(|seat| seat.outcome.is_none()),
                outcome.map_or_else(
                    |problem| ReviewerFailed { seat, problem },
                    |report| ReviewerReported { seat, report },
                ),
            ),
            Dismiss(conversation) => {
                in_step(evidence.reviewers.contains(&conversation), ReviewerDismissed { conversation })
            }
            CallOffReview => {
                let is_coming = (evidence.is_due && evidence.gate.is_some()) || self.is_being_reworked();
                Ok((is_coming || evidence.open_round().is_some()).then_some(ReviewCalledOff {}).into_iter().collect())
            }
            OverrideGate(reason) => match (self.tree_to_prove()?.clone(), self.gate_state()) {
                (_, GateState::Off) => Err(WorktreeError::NoGate),
                (_, GateState::Passed | GateState::Overridden) => Ok(vec![]),
                (tree, _) => Ok(vec![GateOverridden { tree, reason }]),
            },
        }
    }

    fn review(&self, gate: Option<Gate>) -> Decided {
        let requested = ReviewRequested { tree: self.tree_to_prove()?.clone() };
        match (gate.filter(|gate| self.evidence.gate.as_ref() != Some(gate)), self.gate_state()) {
            (Some(gate), _) => Ok(vec![GateSet(gate), requested]),
            (None, GateState::Off) => Err(WorktreeError::NoGate),
            (None, GateState::Passed) => Ok(vec![]),
            (None, GateState::Pending | GateState::Running) if self.evidence.open_round().is_some() => Ok(vec![]),
            (None, _) => Ok(vec![requested]),
        }
    }

    pub(super) fn note_evidence(&mut self, event: &WorktreeEvent) {
        let is_called_off = self.is_rework_called_off();
        let (evidence, is_attempt) = (&mut self.evidence, self.plan.owner.attempt().is_some());
        match event {
            Released { completed, .. } => evidence.is_due = *completed && is_attempt,
            Reworked { conflicts } => evidence.is_due = conflicts.is_empty() && !is_called_off,
            SnapshotTaken(snapshot) => {
                evidence.round.take_if(|round| !round.is_over() && round.tree != snapshot.tree);
            }
            ChecksRequested {} => {
                evidence.checking = self.snapshot.clone().map(|snapshot| Checking { snapshot, run: None });
                evidence.is_due = true;
                evidence.check_runs += 1;
            }
            // What ran before on this tree no longer counts, even if this run never ends.
            ChecksStarted { tree, had_extras, ports } => {
                (evidence.checked, evidence.stage) = (None, *ports);
                if let Some(checking) = &mut evidence.checking {
                    checking.run = Some(CheckRun { had_extras: *had_extras, ..CheckRun::on(tree.clone()) });
                    // Format 1 took another snapshot as they started.
                    if let Some(latest) = self.snapshot.as_ref().filter(|_| checking.snapshot.tree != *tree) {
                        checking.snapshot = latest.clone();
                    }
                }
            }
            CheckEnded(result) => {
                if let Some(Checking { run: Some(run), .. }) = &mut evidence.checking {
                    run.results.push(result.clone());
                }
            }
            ChecksEnded { undone, staging } => {
                if let Some(Checking { run: Some(run), .. }) = evidence.checking.take() {
                    evidence.checked = Some(CheckRun { undone: undone.clone(), staging: staging.clone(), ..run });
                }
            }
            StageRemoved {} => evidence.stage = None,
            RecipeUpdated(_) => evidence.checked = None,
            GateSet(gate) => (evidence.gate, evidence.round) = (Some(gate.clone()), None),
            ReviewRequested { tree } => {
                let kept = |seat: usize| {
                    let before = evidence.round_on(tree)?.seats.get(seat);
                    before.filter(|seat| seat.state() == GateState::Passed).cloned()
                };
                let reviewers = evidence.gate.as_ref().map_or(0, |gate| gate.reviewers.len());
                let seats = (0..reviewers).map(|seat| kept(seat).unwrap_or_default()).collect();
                evidence.round = Some(Round { tree: tree.clone(), seats });
                (evidence.gate_override, evidence.is_due) = (None, false);
            }
            ReviewerStarted { seat, conversation } => {
                evidence.change_seat(*seat, |seat| seat.conversation = Some(conversation.clone()));
                evidence.reviewers.push(conversation.clone());
            }
            ReviewerReported { seat, report } => {
                evidence.change_seat(*seat, |it| it.outcome = Some(Ok(report.clone())))
            }
            ReviewerFailed { seat, problem } => {
                evidence.change_seat(*seat, |it| it.outcome = Some(Err(problem.clone())))
            }
            ReviewerDismissed { conversation } => evidence.reviewers.retain(|reviewer| reviewer != conversation),
            GateOverridden { tree, reason } => {
                evidence.gate_override = Some((tree.clone(), reason.clone()));
                evidence.drop_open_round();
            }
            Claimed { .. } | ReworkRequested(_) | RemovalRequested {} | ReviewCalledOff {} => {
                evidence.is_due = false;
                evidence.drop_open_round();
            }
            Accepted { r#override, .. } => evidence.accept_override = r#override.clone(),
            Reopened {} => (evidence.accept_override, evidence.landing_checked) = (None, None),
            LandingRequested(_) | LandingOvertaken {} => evidence.landing_checked = None,
            LandingChecked(run) => evidence.landing_checked = Some(run.clone()),
            _ => {}
        }
    }
}
