//! A worktree's checks and reviews. Each is about one tree, and says nothing once the worktree holds another.

use serde::{Deserialize, Serialize};

use super::WorktreeEvent::{self, *};
use super::decide::{Decided, in_step};
use super::{Override, PortRange, Worktree, WorktreeError};
use crate::check::{CheckResult, CheckRun, CheckState, Staging};
use crate::review::{Gate, GateState, Report, Round, Seat};
use crate::{CommitId, ConversationId, Problem, Snapshot, Text, TreeId};

/// A worktree's checks and its review, each with the tree that it is about.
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
    pub(super) is_due: bool,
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
        Self {
            gate,
            ..Self::default()
        }
    }

    pub fn open_round(&self) -> Option<&Round> {
        self.round.as_ref().filter(|round| !round.is_over())
    }

    pub fn stage_has_work(&self) -> bool {
        self.checking.is_some() || self.stage.is_some()
    }

    fn is_checking(&self, tree: &TreeId) -> bool {
        self.checking
            .as_ref()
            .is_some_and(|checking| checking.snapshot.tree == *tree)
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
        let is_overridden = self
            .gate_override
            .as_ref()
            .is_some_and(|(overridden, _)| overridden == tree);
        let is_due = self.gate.is_some() && self.round_on(tree).is_none() && !is_overridden;
        is_due.then(|| ReviewRequested { tree: tree.clone() })
    }

    fn change_seat(&mut self, seat: usize, change: impl FnOnce(&mut Seat)) {
        self.round
            .iter_mut()
            .filter_map(|round| round.seats.get_mut(seat))
            .next()
            .map(change);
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
        self.evidence
            .checking
            .as_ref()
            .map_or(self.evidence.checked.as_ref(), |checking| {
                checking.run.as_ref()
            })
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
        let Evidence {
            gate,
            round,
            gate_override,
            ..
        } = &self.evidence;
        match round {
            _ if gate.is_none() => GateState::Off,
            _ if gate_override
                .as_ref()
                .is_some_and(|(tree, _)| self.holds(tree)) =>
            {
                GateState::Overridden
            }
            None => GateState::Pending,
            Some(round) if self.holds(&round.tree) => round.state(),
            Some(_) => GateState::Stale,
        }
    }

    fn has_passed(&self, tree: &TreeId, check: &Text) -> bool {
        self.evidence
            .checked
            .as_ref()
            .is_some_and(|run| run.tree == *tree && run.has_passed(check))
    }

    /// Those of `checks` that must pass before `tree` lands. It is spared only those that this very tree has passed on
    /// a stage, or that a person set aside when they accepted it.
    pub fn checks_before_landing(&self, tree: &TreeId, checks: &[Text]) -> Vec<Text> {
        let is_overridden = self
            .evidence
            .accept_override
            .as_ref()
            .is_some_and(|it| !it.checks.clears());
        let is_set_aside =
            |check| is_overridden && self.holds(tree) && self.plan.recipe.checks.contains(check);
        // A check may build what the next one needs, so either all run or none does.
        let is_settled = checks
            .iter()
            .all(|check| self.has_passed(tree, check) || is_set_aside(check));
        if is_settled {
            Vec::new()
        } else {
            checks.to_vec()
        }
    }

    /// What follows the snapshot of a turn.
    pub(super) fn proof_due(&self, tree: &TreeId) -> Option<WorktreeEvent> {
        match &self.evidence {
            evidence if !evidence.is_due || evidence.is_checking(tree) => None,
            Evidence { checking: None, .. }
                if self
                    .plan
                    .recipe
                    .checks
                    .iter()
                    .all(|it| self.has_passed(tree, it)) =>
            {
                self.evidence.review_due(tree)
            }
            _ => self.first_proof(tree),
        }
    }

    fn first_proof(&self, tree: &TreeId) -> Option<WorktreeEvent> {
        if self.plan.recipe.checks.is_empty() {
            self.evidence.review_due(tree)
        } else {
            Some(ChecksRequested {})
        }
    }

    /// The tree of a folder that is ready, and that nobody is changing.
    pub(crate) fn tree_to_prove(&self) -> Result<&TreeId, WorktreeError> {
        let tree = &self.at_rest()?.tree;
        if self.is_ready() {
            Ok(tree)
        } else {
            Err(WorktreeError::NoFolder)
        }
    }

    pub(super) fn gather(&self, command: EvidenceCommand) -> Decided {
        use EvidenceCommand::*;
        let evidence = &self.evidence;
        let run = self
            .check_run()
            .filter(|_| self.is_being_checked() && evidence.stage.is_some());
        let next_check = run.and_then(|run| run.next(&self.plan.recipe.checks));
        let seat_at = |seat: usize| {
            evidence
                .open_round()
                .and_then(|round| round.seats.get(seat))
        };
        match command {
            Prove => match &self.unwritten()?.tree {
                tree if evidence.is_checking(tree) => Ok(vec![]),
                tree if self.is_ready() => Ok(self.first_proof(tree).into_iter().collect()),
                _ => Err(WorktreeError::NoFolder),
            },
            RecordChecksStart(ports) => {
                let tree = evidence
                    .checking
                    .as_ref()
                    .ok_or(WorktreeError::OutOfStep)?
                    .snapshot
                    .tree
                    .clone();
                in_step(
                    evidence.stage.is_none(),
                    ChecksStarted {
                        tree,
                        had_extras: false,
                        ports: Some(ports),
                    },
                )
            }
            RecordCheck(result) => in_step(next_check.is_some(), CheckEnded(result)),
            RecordChecksEnd(staging) => {
                let run = run
                    .filter(|_| next_check.is_none())
                    .ok_or(WorktreeError::OutOfStep)?;
                let is_result = self.unwritten().is_ok_and(|latest| latest.tree == run.tree);
                let review = evidence
                    .review_due(&run.tree)
                    .filter(|_| evidence.is_due && is_result);
                Ok([ChecksEnded {
                    undone: None,
                    staging: Some(staging),
                }]
                .into_iter()
                .chain(review)
                .collect())
            }
            RecordStageRemoval => {
                in_step(evidence.stage.is_some() && run.is_none(), StageRemoved {})
            }
            Review(gate) => self.review(gate),
            StartReviewer { seat, conversation } => in_step(
                seat_at(seat) == Some(&Seat::default()),
                ReviewerStarted { seat, conversation },
            ),
            RecordVerdict { seat, outcome } => in_step(
                seat_at(seat).is_some_and(|seat| seat.outcome.is_none()),
                outcome.map_or_else(
                    |problem| ReviewerFailed { seat, problem },
                    |report| ReviewerReported { seat, report },
                ),
            ),
            Dismiss(conversation) => in_step(
                evidence.reviewers.contains(&conversation),
                ReviewerDismissed { conversation },
            ),
            CallOffReview => {
                let is_coming =
                    (evidence.is_due && evidence.gate.is_some()) || self.is_being_reworked();
                Ok((is_coming || evidence.open_round().is_some())
                    .then_some(ReviewCalledOff {})
                    .into_iter()
                    .collect())
            }
            OverrideGate(reason) => match (self.tree_to_prove()?.clone(), self.gate_state()) {
                (_, GateState::Off) => Err(WorktreeError::NoGate),
                (_, GateState::Passed | GateState::Overridden) => Ok(vec![]),
                (tree, _) => Ok(vec![GateOverridden { tree, reason }]),
            },
        }
    }

    fn review(&self, gate: Option<Gate>) -> Decided {
        let requested = ReviewRequested {
            tree: self.tree_to_prove()?.clone(),
        };
        match (
            gate.filter(|gate| self.evidence.gate.as_ref() != Some(gate)),
            self.gate_state(),
        ) {
            (Some(gate), _) => Ok(vec![GateSet(gate), requested]),
            (None, GateState::Off) => Err(WorktreeError::NoGate),
            (None, GateState::Passed) => Ok(vec![]),
            (None, GateState::Pending | GateState::Running)
                if self.evidence.open_round().is_some() =>
            {
                Ok(vec![])
            }
            (None, _) => Ok(vec![requested]),
        }
    }
}

/// The transitions, which `fold` calls.
impl Evidence {
    /// A review of any other tree is no longer wanted.
    pub(super) fn note_tree(&mut self, tree: &TreeId) {
        self.round
            .take_if(|round| !round.is_over() && round.tree != *tree);
    }

    /// The files are about to change or go, so nothing more is to be proven of them.
    pub(super) fn call_off(&mut self) {
        self.is_due = false;
        self.drop_open_round();
    }

    pub(super) fn request_checks(&mut self, snapshot: Option<Snapshot>) {
        self.checking = snapshot.map(|snapshot| Checking {
            snapshot,
            run: None,
        });
        self.is_due = true;
        self.check_runs += 1;
    }

    /// What ran before on this tree no longer counts, even if this run never ends.
    pub(super) fn start_checks(
        &mut self,
        tree: TreeId,
        had_extras: bool,
        ports: Option<PortRange>,
        latest: Option<&Snapshot>,
    ) {
        self.checked = None;
        self.stage = ports;
        let Some(checking) = &mut self.checking else {
            return;
        };
        // Format 1 took another snapshot as they started.
        if let Some(latest) = latest.filter(|_| checking.snapshot.tree != tree) {
            checking.snapshot = latest.clone();
        }
        checking.run = Some(CheckRun {
            had_extras,
            ..CheckRun::on(tree)
        });
    }

    pub(super) fn note_check(&mut self, result: CheckResult) {
        if let Some(Checking { run: Some(run), .. }) = &mut self.checking {
            run.results.push(result);
        }
    }

    pub(super) fn end_checks(&mut self, undone: Option<CommitId>, staging: Option<Staging>) {
        if let Some(Checking { run: Some(run), .. }) = self.checking.take() {
            self.checked = Some(CheckRun {
                undone,
                staging,
                ..run
            });
        }
    }

    /// A reviewer who has passed this tree keeps that verdict.
    pub(super) fn open_round_on(&mut self, tree: TreeId) {
        let kept = |seat: usize| {
            let before = self.round_on(&tree)?.seats.get(seat);
            before
                .filter(|seat| seat.state() == GateState::Passed)
                .cloned()
        };
        let reviewers = self.gate.as_ref().map_or(0, |gate| gate.reviewers.len());
        let seats = (0..reviewers)
            .map(|seat| kept(seat).unwrap_or_default())
            .collect();
        self.round = Some(Round { tree, seats });
        self.gate_override = None;
        self.is_due = false;
    }

    pub(super) fn seat_reviewer(&mut self, seat: usize, conversation: ConversationId) {
        self.change_seat(seat, |seat| seat.conversation = Some(conversation.clone()));
        self.reviewers.push(conversation);
    }

    pub(super) fn note_verdict(&mut self, seat: usize, outcome: Result<Report, Problem>) {
        self.change_seat(seat, |seat| seat.outcome = Some(outcome));
    }

    pub(super) fn override_gate(&mut self, tree: TreeId, reason: Text) {
        self.gate_override = Some((tree, reason));
        self.drop_open_round();
    }
}
