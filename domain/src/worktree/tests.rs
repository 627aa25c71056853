use super::WorktreeCommand::*;
use super::WorktreeEvent::*;
use super::samples::*;
use super::*;
use crate::Code;
use crate::StreamError::Refused;
use crate::stream::testing::{after, when};

fn land() -> WorktreeCommand {
    RequestLanding(request())
}

#[test]
fn a_worktree_has_one_writer_and_is_saved_between_turns() {
    for history in [claimed(), released()] {
        when::<Worktree>(history, Claim("cnv_2".into()))
            .then_expect_error(Refused(WorktreeError::StillBeingWritten));
    }
    when::<Worktree>(saved(), Claim("cnv_2".into())).then_expect_events(vec![Claimed {
        conversation: "cnv_2".into(),
    }]);
}

#[test]
fn only_the_tree_that_the_worktree_holds_can_be_accepted() {
    let edited = [saved(), vec![SnapshotTaken(snapshot("b"))]].concat();
    when::<Worktree>(
        edited,
        Accept {
            tree: "a".into(),
            override_reason: None,
        },
    )
    .then_expect_error(Refused(WorktreeError::TreeChanged {
        expected: "a".into(),
        found: "b".into(),
    }));
}

#[test]
fn a_later_snapshot_does_not_change_what_was_accepted() {
    let worktree = after::<Worktree>([landing(), vec![SnapshotTaken(snapshot("b"))]].concat());
    assert_eq!(
        (worktree.accepted, worktree.snapshot),
        (Some(snapshot("a")), Some(snapshot("b")))
    );
}

#[test]
fn an_unchanged_snapshot_is_recorded_only_when_one_is_due() {
    when::<Worktree>(saved(), RecordSnapshot(Ok(snapshot("a")))).then_expect_events(vec![]);
    let due = [
        saved(),
        vec![
            Claimed {
                conversation: "cnv_1".into(),
            },
            release(),
        ],
    ]
    .concat();
    when::<Worktree>(due, RecordSnapshot(Ok(snapshot("a"))))
        .then_expect_events(vec![SnapshotTaken(snapshot("a"))]);
}

#[test]
fn a_folder_that_cannot_be_saved_is_kept() {
    let problem = Problem::new(Code::SnapshotTooLarge, "too large", "delete some");
    let history = [
        saved(),
        vec![
            RemovalRequested {},
            SnapshotFailed {
                problem: problem.clone(),
            },
        ],
    ]
    .concat();
    let worktree = after::<Worktree>(history.clone());
    assert_eq!(
        (
            worktree.path().is_some(),
            worktree.has_work(),
            worktree.warning
        ),
        (true, false, Some(problem))
    );
    when::<Worktree>(history, ClearForRemoval).then_expect_error(Refused(WorktreeError::OutOfStep));
}

#[test]
fn a_result_lands_once() {
    when::<Worktree>(saved(), land()).then_expect_error(Refused(WorktreeError::NotAccepted));
    when::<Worktree>(landing(), land()).then_expect_events(vec![]);
    let landed = [landing(), vec![Landed { commit: "c".into() }]].concat();
    assert!(!after::<Worktree>(landed.clone()).has_unlanded_work());
    when::<Worktree>(landed.clone(), land())
        .then_expect_error(Refused(WorktreeError::AlreadyLanded("c".into())));
    when::<Worktree>(landed, Reopen)
        .then_expect_error(Refused(WorktreeError::LandedForGood("c".into())));
}

#[test]
fn each_build_of_a_landing_has_a_number_of_its_own_and_leaves_the_round_alone() {
    let failed = LandingFailed {
        problem: Problem::new(Code::CommitFailed, "vetoed", "fix it"),
        conflicts: vec![],
    };
    let again = after::<Worktree>(
        [
            landing(),
            vec![LandingOvertaken {}, failed, LandingRequested(request())],
        ]
        .concat(),
    );
    assert_eq!(
        (again.builds, again.round),
        (3, after::<Worktree>(saved()).round)
    );
}

#[test]
fn a_landing_gives_way_to_a_base_that_keeps_moving() {
    let overtaken = |times| [landing(), vec![LandingOvertaken {}; times]].concat();
    when::<Worktree>(overtaken(3), RecordOvertaking).then_expect_events(vec![LandingOvertaken {}]);
    let events = when::<Worktree>(overtaken(4), RecordOvertaking)
        .inspect_result()
        .unwrap();
    assert!(
        matches!(&events[..], [LandingFailed { problem, .. }] if problem.code == Code::BaseMoved)
    );
}
