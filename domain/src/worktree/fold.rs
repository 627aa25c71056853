//! What each event does to a worktree's sub-states: its folder, its writer, its evidence and its landing.
//!
//! The one match has no catch-all arm, so a new event does not compile until it has a place here.

use super::WorktreeEvent::{self, *};
use super::{Examining, FolderState, Landing, Phase, Site, Worktree, WorktreeJob};

impl Worktree {
    pub(super) fn fold(&mut self, event: WorktreeEvent) {
        match event {
            Planned(_) | Restored { .. } => {}
            ChecksAdded { checks } => self.plan.recipe.checks.extend(checks),
            RecipeUpdated(recipe) => {
                self.plan.recipe = recipe;
                self.evidence.checked = None;
                self.examining = Examining::default();
            }

            // The folder.
            CheckoutRequested { path, ports } => {
                self.folder = FolderState::Sited(Site {
                    path,
                    ports,
                    phase: Phase::CheckingOut,
                });
                self.hook_failure = None;
                self.round += 1;
            }
            CheckedOut {} => {
                self.setups += 1;
                self.folder.enter(Phase::SettingUp);
            }
            HookFailed { problem } => self.hook_failure = Some(problem),
            Prepared { .. } => self.folder.enter(Phase::Ready),
            PreparationFailed { problem, .. } => {
                self.drop_own_work();
                self.folder.fail_preparation(problem);
            }
            SnapshotTaken(snapshot) => {
                self.evidence.note_tree(&snapshot.tree);
                self.snapshot = Some(snapshot);
                self.warning = None;
                self.held = None;
                self.folder.note_snapshot();
            }
            SnapshotFailed { problem } => {
                self.warning = Some(problem);
                self.held = None;
                self.folder.note_failed_snapshot();
            }
            Held { problem } => self.held = Some(problem),
            Lost { problem } => {
                self.drop_own_work();
                self.folder.enter(Phase::Lost(problem));
            }
            RemovalRequested {} => {
                self.evidence.call_off();
                self.drop_own_work();
                self.round += 1;
                self.folder.close();
            }
            RemovalCleared {} => self.folder.enter(Phase::Clearing),
            Removed { problem, .. } => {
                self.hook_failure = None;
                self.folder = FolderState::Absent;
                self.warning = problem;
                self.held = None;
                self.setups = 0;
            }

            // The one writer: a turn, or a job of Flightdeck's own.
            Claimed { conversation } => {
                self.evidence.call_off();
                self.writer = Some(conversation);
            }
            Released { completed, .. } => {
                self.evidence.is_due = completed && self.plan.owner.attempt().is_some();
                self.writer = None;
                self.folder.await_snapshot();
            }
            CheckoutChanged { changes } => self.checkout_changes = changes,
            ReworkRequested(rework) => {
                self.evidence.call_off();
                self.job = Some(WorktreeJob {
                    rework,
                    is_started: false,
                    is_called_off: false,
                });
            }
            ReworkStarted {} => self.job.iter_mut().for_each(|job| job.is_started = true),
            Reworked { conflicts } => {
                self.evidence.is_due = conflicts.is_empty() && !self.is_rework_called_off();
                self.has_had_conflicts |= !conflicts.is_empty();
                self.job = None;
                self.conflicts = conflicts;
                self.folder.await_snapshot();
            }
            DutyFailed { problem } => {
                self.drop_own_work();
                self.warning = Some(problem);
            }

            // The checks, and the examination that follows them.
            ChecksRequested {} => {
                let is_repeat = self
                    .evidence
                    .checked
                    .as_ref()
                    .is_some_and(|run| self.holds(&run.tree));
                self.examining.start_afresh(is_repeat);
                self.evidence.request_checks(self.snapshot.clone());
            }
            ChecksStarted {
                tree,
                had_extras,
                ports,
            } => {
                self.evidence
                    .start_checks(tree, had_extras, ports, self.snapshot.as_ref());
            }
            CheckEnded(result) => self.evidence.note_check(result),
            ChecksEnded { undone, staging } => {
                self.examining.note_run(
                    self.evidence
                        .checking
                        .as_ref()
                        .and_then(|checking| checking.run.as_ref()),
                );
                self.evidence.end_checks(undone, staging);
            }
            StageRemoved {} => self.evidence.stage = None,
            BaseChecked(base) => self.examining.base = Some(base),
            Examined(examination) => self.examining.outcome = Some(Ok(examination)),
            ExaminationFailed { problem } => self.examining.outcome = Some(Err(problem)),
            RivalTested(run) => self.examining.note_rival(run),
            Ranked(placing) => self.examining.placing = Some(placing),

            // The review.
            GateSet(gate) => {
                self.evidence.gate = Some(gate);
                self.evidence.round = None;
            }
            ReviewRequested { tree } => self.evidence.open_round_on(tree),
            ReviewerStarted { seat, conversation } => {
                self.evidence.seat_reviewer(seat, conversation)
            }
            ReviewerReported { seat, report } => self.evidence.note_verdict(seat, Ok(report)),
            ReviewerFailed { seat, problem } => self.evidence.note_verdict(seat, Err(problem)),
            ReviewerDismissed { conversation } => {
                self.evidence.reviewers.retain(|it| *it != conversation)
            }
            ReviewCalledOff {} => {
                self.evidence.call_off();
                self.job.iter_mut().for_each(|job| job.is_called_off = true);
            }
            GateOverridden { tree, reason } => self.evidence.override_gate(tree, reason),

            // Acceptance, and the landing.
            Accepted { r#override, .. } => {
                self.evidence.accept_override = r#override;
                self.accepted = self.snapshot.clone();
            }
            Reopened {} => {
                self.evidence.accept_override = None;
                self.evidence.landing_checked = None;
                self.accepted = None;
                self.landing = Landing::None;
            }
            SecretsAllowed { tree, .. } => self.secrets_allowed = Some(tree),
            LandingRequested(request) => {
                self.evidence.landing_checked = None;
                self.conflicts.clear();
                self.builds += 1;
                self.landing = Landing::requested(request);
            }
            LandingChecked(run) => {
                self.examining.note_run(Some(&run));
                self.evidence.landing_checked = Some(run);
            }
            LandingBuilt(squash) => self.landing.note_build(squash),
            LandingOvertaken {} => {
                self.evidence.landing_checked = None;
                self.builds += 1;
                self.landing.note_overtaking();
            }
            LandingCalledOff {} => self.landing.call_off(),
            Landed { commit } => {
                self.held = None;
                self.landing = Landing::Landed(commit);
            }
            Merged { commit } => self.landing = Landing::Landed(commit),
            LandingFailed { problem, conflicts } => {
                self.held = None;
                self.landing = Landing::Failed(problem);
                self.conflicts = conflicts;
            }
        }
    }

    /// Forgets the job and the checks that Flightdeck had under way.
    fn drop_own_work(&mut self) {
        self.job = None;
        self.evidence.checking = None;
    }
}
