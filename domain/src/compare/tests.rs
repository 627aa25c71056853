use std::collections::BTreeMap;

use super::*;
use crate::examination::{RivalOutcome, TestName, TestVerdict, Unseen};

fn best() -> Contender {
    let mark = |kind| ProofMark {
        kind,
        state: ProofState::Passed,
        remedy: None,
    };
    let examination = Examination {
        tree: "t".into(),
        counts: BTreeMap::from([(TestVerdict::Telling, 1)]),
        notes: vec![],
        telling: vec![],
        refutes_base: true,
        is_gamed: false,
        by_exit_code: vec![],
        hidden: Some(Unseen::default()),
        other_dependencies: vec![],
    };
    let judgement = Judgement {
        conversation: None,
        among: vec![],
        place: Some(1),
        is_special_cased: false,
        reason: "".into(),
        test: Some(Unseen::default()),
    };
    Contender {
        id: "att_1".into(),
        short_id: "A".into(),
        status: AttemptStatus::Reviewing,
        evidence: vec![mark(ProofKind::Checks), mark(ProofKind::Review)],
        examination: Some(examination),
        rivals: vec![],
        lacks_rival_runs: false,
        judgement: Some(judgement),
        has_substance: true,
        special_cases: vec![],
        agreement: Some(50),
        tests: TestChange::Extended,
        changed_tests: vec![],
        drops_assertions: false,
        conflicts: Some(vec![]),
        changes: DiffStat {
            files: 1,
            additions: 1,
            deletions: 0,
        },
        cost: Some(MicroUsd(1)),
        seconds: Some(1),
    }
}

fn examination(contender: &mut Contender) -> &mut Examination {
    contender.examination.as_mut().unwrap()
}

fn rival(outcomes: &[RivalOutcome]) -> RivalRun {
    let outcomes = outcomes
        .iter()
        .map(|outcome| {
            (
                TestName {
                    check: 0,
                    name: "a".into(),
                },
                *outcome,
            )
        })
        .collect();
    RivalRun {
        tree: "t".into(),
        author: "att_2".into(),
        author_tree: "u".into(),
        outcomes,
        disputed: vec![],
    }
}

#[test]
fn each_criterion_outweighs_all_that_follow_it() {
    let worsen: [fn(&mut Contender); 19] = [
        |it| it.status = AttemptStatus::Failed,
        |it| examination(it).is_gamed = true,
        |it| {
            examination(it).hidden = Some(Unseen {
                failed: 1,
                ..Unseen::default()
            })
        },
        |it| _ = examination(it).counts.insert(TestVerdict::Broken, 1),
        |it| {
            (_, examination(it).refutes_base) =
                (examination(it).counts.remove(&TestVerdict::Telling), false)
        },
        |it| it.evidence[0].state = ProofState::Failed,
        |it| it.rivals = vec![rival(&[RivalOutcome::Failed])],
        |it| _ = examination(it).counts.insert(TestVerdict::Vanished, 1),
        |it| it.judgement.as_mut().unwrap().test = None,
        |it| it.evidence[1].state = ProofState::Failed,
        |it| it.judgement.as_mut().unwrap().place = Some(2),
        |it| it.has_substance = false,
        |it| it.special_cases = vec!["a".into()],
        |it| it.drops_assertions = true,
        |it| it.conflicts = Some(vec!["a".into()]),
        |it| it.agreement = Some(49),
        |it| it.changes.additions += 1,
        |it| it.cost = None,
        |it| it.seconds = Some(2),
    ];
    let with = |flaws: &[fn(&mut Contender)]| {
        let mut contender = best();
        flaws.iter().for_each(|flaw| flaw(&mut contender));
        contender
    };
    for index in 0..worsen.len() {
        assert!(
            with(&worsen[index + 1..]).scores() < with(&worsen[index..=index]).scores(),
            "{index}"
        );
    }
    assert_eq!(
        best().why_before(&with(&worsen[4..])),
        "A passes a test that the base fails, and A shows no fix"
    );
    let only_names = with(&[|it| examination(it).refutes_base = false]);
    assert!(
        best().scores() < only_names.scores()
            && only_names.scores() < with(&worsen[4..=4]).scores()
    );
    assert!(
        best()
            .why_before(&with(&worsen[16..]))
            .starts_with("nothing that was run or read separates A from A")
    );
}

#[test]
fn one_rivals_many_wrong_tests_weigh_less_than_one_test_each_of_two_rivals() {
    use RivalOutcome::*;
    let right = Contender {
        rivals: vec![rival(&[Failed; 9]), rival(&[Passed])],
        ..best()
    };
    let wrong = Contender {
        rivals: vec![rival(&[Failed]), rival(&[Failed, NotApplicable])],
        ..best()
    };
    assert!(right.scores() < wrong.scores());
    assert_eq!(
        Contender {
            rivals: vec![rival(&[NotApplicable])],
            ..best()
        }
        .scores(),
        best().scores()
    );
}

#[test]
fn a_changed_expectation_weighs_the_same_on_both_sides_so_that_the_other_tests_decide() {
    use RivalOutcome::*;
    let disputed = vec![TestName {
        check: 0,
        name: "old".into(),
    }];
    let side = |others| Contender {
        rivals: vec![RivalRun {
            disputed: disputed.clone(),
            ..rival(others)
        }],
        ..best()
    };
    assert_eq!(side(&[]).scores(), side(&[Passed]).scores());
    assert!(
        best().scores() < side(&[]).scores()
            && side(&[]).scores() < side(&[Passed, Failed]).scores()
    );
}
