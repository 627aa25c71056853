use super::WorktreeEvent::*;
use super::samples::*;
use super::{EvidenceCommand, PortRange, Squash, Worktree, WorktreeCommand, WorktreeEvent};
use crate::check::{CheckOutcome, CheckResult, CheckRun, CheckState, Staging};
use crate::examination::{RunReport, Runs};
use crate::review::{Gate, GateState, Report, ReviewVerdict};
use crate::stream::testing::after;
use crate::{Code, Entity, Explain};

const STAGE_PORTS: PortRange = PortRange {
    first: 30,
    last: 39,
};

fn result(outcome: CheckOutcome) -> CheckResult {
    CheckResult {
        command: "test".into(),
        outcome,
        exit_code: None,
        milliseconds: 1,
        output: "".into(),
        edited: vec![],
        is_setup: false,
        tests: None,
    }
}

fn apply(worktree: &mut Worktree, command: WorktreeCommand) -> Vec<WorktreeEvent> {
    let events = worktree.decide(command).unwrap();
    events
        .iter()
        .for_each(|event| worktree.evolve(event.clone()));
    events
}

fn gather(worktree: &mut Worktree, command: EvidenceCommand) {
    apply(worktree, WorktreeCommand::Evidence(command));
}

/// Tree `a` after its one check, with two reviewers if it is `gated`.
fn checked(outcome: CheckOutcome, gated: bool) -> Worktree {
    let mut worktree = after::<Worktree>(released());
    worktree.plan.recipe.checks = vec!["test".into()];
    worktree.evidence.gate = gated.then(|| Gate {
        reviewers: vec!["a".into(), "b".into()],
        criteria: vec![],
    });
    apply(
        &mut worktree,
        WorktreeCommand::RecordSnapshot(Ok(snapshot("a"))),
    );
    assert!(worktree.is_being_checked() && worktree.can_be_claimed());
    gather(
        &mut worktree,
        EvidenceCommand::RecordChecksStart(STAGE_PORTS),
    );
    gather(&mut worktree, EvidenceCommand::RecordCheck(result(outcome)));
    gather(
        &mut worktree,
        EvidenceCommand::RecordChecksEnd(Staging::default()),
    );
    gather(&mut worktree, EvidenceCommand::RecordStageRemoval);
    assert_eq!(
        accept(&worktree, "a"),
        Err(Code::Unproven),
        "it has not been compared with its base"
    );
    let same = &RunReport::default();
    let runs = Runs {
        base: same,
        own: same,
        with_base_tests: same,
        on_base_code: same,
        earlier: &[],
        changes_tests: false,
        changes_settings: false,
        brought_to_life: &[],
    };
    worktree.evolve(Examined(runs.examine("a".into())));
    worktree
}

fn report(worktree: &mut Worktree, seat: usize, verdict: ReviewVerdict) {
    let report = Report {
        verdict,
        summary: "".into(),
        findings: vec![],
        evidence: vec![],
    };
    gather(
        worktree,
        EvidenceCommand::RecordVerdict {
            seat,
            outcome: Ok(report),
        },
    );
}

fn accept(worktree: &Worktree, tree: &str) -> Result<(), Code> {
    let command = WorktreeCommand::Accept {
        tree: tree.into(),
        override_reason: None,
    };
    worktree
        .decide(command)
        .map(drop)
        .map_err(|error| error.code())
}

#[test]
fn only_a_pass_clears_the_way() {
    use CheckOutcome::*;
    let accepted = [Passed, Failed, TimedOut, Void, Error]
        .map(|outcome| accept(&checked(outcome, false), "a").is_ok());
    assert_eq!(accepted, [true, false, false, false, false]);
    assert_eq!(
        after::<Worktree>(saved()).check_state(),
        CheckState::Unchecked
    );
}

#[test]
fn every_reviewer_must_pass_and_a_retry_asks_only_those_who_have_not() {
    let mut worktree = checked(CheckOutcome::Passed, true);
    report(&mut worktree, 0, ReviewVerdict::Pass);
    assert_eq!(accept(&worktree, "a"), Err(Code::Unproven));
    report(&mut worktree, 1, ReviewVerdict::Blocked);
    assert_eq!(
        (worktree.gate_state(), accept(&worktree, "a")),
        (GateState::Blocked, Err(Code::Unproven))
    );
    gather(&mut worktree, EvidenceCommand::Review(None));
    report(&mut worktree, 1, ReviewVerdict::Pass);
    assert_eq!(accept(&worktree, "a"), Ok(()));
}

#[test]
fn an_edit_voids_the_checks_the_verdicts_and_an_override() {
    let mut worktree = checked(CheckOutcome::Passed, true);
    gather(&mut worktree, EvidenceCommand::OverrideGate("Seen".into()));
    assert_eq!(accept(&worktree, "a"), Ok(()));
    worktree.evolve(SnapshotTaken(snapshot("b")));
    assert_eq!(
        (worktree.check_state(), accept(&worktree, "b")),
        (CheckState::Stale, Err(Code::Unproven))
    );
    assert!(!worktree.gate_state().clears());
}

#[test]
fn a_merged_tree_cannot_be_built_unchecked_even_after_an_override() {
    let mut worktree = checked(CheckOutcome::Failed, false);
    apply(
        &mut worktree,
        WorktreeCommand::Accept {
            tree: "a".into(),
            override_reason: Some("Flaky".into()),
        },
    );
    worktree.evolve(LandingRequested(request()));
    let build = |tree: &str, run| {
        worktree.decide(WorktreeCommand::RecordBuild(
            Squash {
                onto: "o".into(),
                commit: "c".into(),
                tree: tree.into(),
            },
            run,
        ))
    };
    let failed = |tree: &str| CheckRun {
        results: vec![result(CheckOutcome::Failed)],
        ..CheckRun::on(tree.into())
    };
    assert!(
        build("a", None).is_ok()
            && build("merged", None).is_err()
            && build("merged", Some(failed("a"))).is_err()
    );
    assert!(matches!(
        build("merged", Some(failed("merged"))).unwrap()[..],
        [LandingChecked(_), LandingFailed { .. }]
    ));
}

#[test]
fn a_tree_that_has_passed_lands_with_no_second_run_unless_the_base_has_gained_a_check() {
    let worktree = checked(CheckOutcome::Passed, false);
    let same = ["test".into()];
    let more = ["test".into(), "lint".into()];
    assert_eq!(worktree.checks_before_landing(&"a".into(), &same), []);
    assert_eq!(worktree.checks_before_landing(&"a".into(), &more), more);
    assert_eq!(
        worktree.checks_before_landing(&"merged".into(), &same),
        same
    );
}

#[test]
fn a_pass_in_the_agents_own_folder_does_not_spare_a_landing_its_checks() {
    let mut worktree = checked(CheckOutcome::Passed, false);
    worktree.evidence.checked.as_mut().unwrap().staging = None;
    assert_eq!(
        worktree
            .checks_before_landing(&"a".into(), &["test".into()])
            .len(),
        1
    );
}

#[test]
fn a_run_that_ends_after_the_agent_has_gone_on_says_nothing_of_the_new_tree() {
    let mut worktree = checked(CheckOutcome::Passed, false);
    gather(&mut worktree, EvidenceCommand::Prove);
    gather(
        &mut worktree,
        EvidenceCommand::RecordChecksStart(STAGE_PORTS),
    );
    worktree.evolve(SnapshotTaken(snapshot("b")));
    gather(
        &mut worktree,
        EvidenceCommand::RecordCheck(result(CheckOutcome::Passed)),
    );
    gather(
        &mut worktree,
        EvidenceCommand::RecordChecksEnd(Staging::default()),
    );
    assert_eq!(
        (worktree.check_state(), accept(&worktree, "b")),
        (CheckState::Stale, Err(Code::Unproven))
    );
}
