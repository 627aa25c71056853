//! A worktree's checks and reviews. Each is about one tree, and says nothing once the worktree holds another.

use serde::{Deserialize, Serialize};

use super::WorktreeEvent::{self, *};
use super::decide::{Decided, in_step};
use super::{Duty, Override, Worktree, WorktreeError};
use crate::check::{CheckResult, CheckRun, CheckState};
use crate::review::{Gate, GateState, Report, Round, Seat};
use crate::{CommitId, ConversationId, Problem, Text, TreeId};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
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

pub enum EvidenceCommand {
    /// Runs the checks, and then the review unless the tree has one.
    Prove,
    RecordChecksStart {
        had_extras: bool,
    },
    RecordCheck(CheckResult),
    RecordChecksEnd {
        undone: Option<CommitId>,
    },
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
    fn holds(&self, tree: &TreeId) -> bool {
        self.result().is_some_and(|result| result.tree == *tree)
    }

    /// The files of its result that still hold the markers of an update.
    pub fn unresolved(&self) -> &[String] {
        self.result().map_or(&[], |result| &result.unresolved)
    }

    /// The run that is under way, or else the latest that ended.
    pub fn check_run(&self) -> Option<&CheckRun> {
        if let Some(Duty::Checks(run)) = &self.duty { run.as_ref() } else { self.evidence.checked.as_ref() }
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

    /// Only an attempt is checked before it is accepted. Other work is checked as it lands.
    pub fn require_proof(&self) -> Result<(), WorktreeError> {
        let unproven = |what: String, way| Err(WorktreeError::Unproven(what, way));
        match (self.check_state(), &self.evidence.checked, self.gate_state()) {
            _ if self.plan.owner.attempt().is_none() => Ok(()),
            _ if !self.unresolved().is_empty() => unproven(
                format!("conflict markers remain in {}", self.unresolved().join(", ")),
                "`flightdeck fix <id>` hands that to the agent",
            ),
            (CheckState::Failed, Some(run), _) => {
                unproven(format!("the check {}", run.describe()), "`flightdeck fix <id>` hands that to the agent")
            }
            (CheckState::Stale, ..) => {
                unproven("it has changed since its checks ran".into(), "run `flightdeck check <id>`")
            }
            (checks, ..) if !checks.clears() => {
                unproven("its checks have not run".into(), "run `flightdeck check <id>`")
            }
            (.., gate) if gate.clears() => Ok(()),
            (.., gate @ GateState::ChangesRequested) => unproven(
                format!("its review {}", gate.describe()),
                "`flightdeck fix <id>` hands the findings to the agent",
            ),
            (.., gate) => unproven(format!("its review {}", gate.describe()), "run `flightdeck review <id>`"),
        }
    }

    /// Only the very tree that passed by itself, or that a person accepted without a pass, lands without another run.
    pub fn must_check_before_landing(&self, tree: &TreeId) -> bool {
        let is_overridden = self.evidence.accept_override.as_ref().is_some_and(|it| !it.checks.clears());
        let has_passed =
            self.check_state() == CheckState::Passed && self.check_run().is_some_and(|run| !run.had_extras);
        let is_settled = self.holds(tree) && (has_passed || is_overridden);
        !self.plan.recipe.checks.is_empty() && !is_settled
    }

    /// What follows the snapshot of a turn.
    pub(super) fn proof_due(&self, tree: &TreeId) -> Option<WorktreeEvent> {
        self.evidence.is_due.then(|| self.first_proof(tree)).flatten()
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
        let (evidence, checks) = (&self.evidence, self.plan.recipe.checks.len());
        let run = self.check_run().filter(|_| self.is_being_checked());
        let seat_at = |seat: usize| evidence.open_round().and_then(|round| round.seats.get(seat));
        match command {
            Prove if self.is_being_checked() => Ok(vec![]),
            Prove => Ok(self.first_proof(self.tree_to_prove()?).into_iter().collect()),
            RecordChecksStart { had_extras } => {
                let tree = self.snapshot.as_ref().ok_or(WorktreeError::NoSnapshot)?.tree.clone();
                in_step(self.duty == Some(Duty::Checks(None)), ChecksStarted { tree, had_extras })
            }
            RecordCheck(result) => in_step(run.is_some_and(|run| run.results.len() < checks), CheckEnded(result)),
            RecordChecksEnd { undone } => {
                let run = run.filter(|run| run.results.len() == checks).ok_or(WorktreeError::OutOfStep)?;
                let review = evidence.review_due(&run.tree).filter(|_| evidence.is_due && self.holds(&run.tree));
                Ok([ChecksEnded { undone }].into_iter().chain(review).collect())
            }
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
                (self.duty, evidence.is_due) = (Some(Duty::Checks(None)), true);
                evidence.check_runs += 1;
            }
            // What ran before on this tree no longer counts, even if this run never ends.
            ChecksStarted { tree, had_extras } => {
                let run = CheckRun { had_extras: *had_extras, ..CheckRun::on(tree.clone()) };
                (self.duty, evidence.checked) = (Some(Duty::Checks(Some(run))), None);
            }
            CheckEnded(result) => {
                if let Some(Duty::Checks(Some(run))) = &mut self.duty {
                    run.results.push(result.clone());
                }
            }
            ChecksEnded { undone } => {
                if let Some(Duty::Checks(Some(run))) = self.duty.take() {
                    evidence.checked = Some(CheckRun { undone: undone.clone(), ..run });
                }
            }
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
