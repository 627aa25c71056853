use serde_json::{Value, json};

use super::*;
use crate::attempt::{AttemptStatus, AttemptSummary, LandingProgress};

/// Each task is its key, what it depends on and what it owns.
fn written(tasks: &[(&str, &[&str], &[&str])]) -> Value {
    let task = |(key, needs, owns): &(&str, &[&str], &[&str])| json!({ "key": key, "title": "T", "description": "D", "type": "implementation", "dependsOn": needs, "ownedPaths": owns, "agent": "claude" });
    json!({ "milestones": [{ "key": "m", "title": "M", "description": "D", "tasks": Vec::from_iter(tasks.iter().map(task)) }] })
}

pub(crate) fn plan(tasks: &[(&str, &[&str], &[&str])]) -> Plan {
    Proposal::in_file(&written(tasks).to_string()).unwrap().plan
}

#[test]
fn a_graph_that_cannot_be_finished_is_refused_by_name() {
    let refusal = |tasks| plan(tasks).check().unwrap_err().to_string();
    let cycle = refusal(&[
        ("x", &["a"], &[]),
        ("a", &["ok", "b"], &[]),
        ("b", &["c"], &[]),
        ("c", &["a"], &[]),
        ("ok", &[], &[]),
    ]);
    assert!(cycle.ends_with("cycle: a -> b -> c -> a"), "{cycle}");
    assert_eq!(refusal(&[("a", &["a"], &[])]), "task `a` depends on itself");
    assert_eq!(
        refusal(&[("a", &["z"], &[])]),
        "task `a` depends on `z`, which the plan does not have"
    );
    assert_eq!(
        refusal(&[("a", &[], &[]), (" a ", &[], &[])]),
        "two tasks have the key `a`"
    );
}

#[test]
fn only_tasks_that_may_run_together_must_own_different_paths() {
    let plan = plan(&[
        ("a", &[], &["./src//api/"]),
        ("b", &["a"], &["docs"]),
        ("c", &["b"], &["src/api/x.rs"]),
        ("d", &[], &["src/apis", "SRC/api"]),
        ("e", &["a", "d"], &["src\\**"]),
        ("f", &[], &[" "]),
    ]);
    let flaws: Vec<_> = plan
        .flaws()
        .into_iter()
        .map(|flaw| (flaw.kind, flaw.task, flaw.related_task))
        .collect();
    let clash = (FlawKind::OwnershipConflict, "e".into(), Some("c".into()));
    assert_eq!(
        flaws,
        [clash, (FlawKind::MissingOwnedPaths, "f".into(), None)]
    );
}

#[test]
fn a_mistake_names_its_task_and_its_key() {
    for (key, value, named) in [
        ("type", json!("chore"), "in the task `a`, `type` is `chore`"),
        ("type", Value::Null, "`type` is missing"),
        ("title", json!("  "), "`title` is blank"),
        ("ownedPaths", json!(["../up"]), "not a path inside"),
        ("dependsOn", json!("b"), "milestones[0].tasks[0].dependsOn"),
    ] {
        let mut plan = written(&[("a", &[], &[])]);
        plan["milestones"][0]["tasks"][0][key] = value;
        let refusal = Proposal::in_file(&plan.to_string())
            .unwrap_err()
            .to_string();
        assert!(refusal.contains(named), "{refusal}");
    }
}

#[test]
fn a_planner_cannot_assign_and_its_newest_block_counts_even_if_it_is_broken() {
    let good = format!("```{TAG}\n{}\n```\n", written(&[("a", &[], &[])]));
    assert_eq!(
        Proposal::in_reply(&good).unwrap().unwrap().plan.tasks[0].agent,
        None
    );
    assert!(
        Proposal::in_reply(&format!("{good}```{TAG}\n{{}}\n```"))
            .unwrap()
            .is_err()
    );
}

#[test]
fn a_task_is_ready_once_all_that_it_needs_is_integrated() {
    let plan = plan(&[("a", &[], &[]), ("b", &["a"], &[])]);
    let mut attempts = [AttemptStatus::Failed, AttemptStatus::Completed]
        .map(|it| AttemptSummary::sample("1", Some("a"), it));
    assert_eq!(
        plan.states(&attempts[..1]),
        [TaskState::Failed, TaskState::Blocked]
    );
    assert_eq!(
        plan.states(&attempts),
        [TaskState::Integrating, TaskState::Blocked]
    );
    attempts[1].delivery = LandingProgress::Landed("c".into());
    assert_eq!(
        plan.states(&attempts),
        [TaskState::Integrated, TaskState::Ready]
    );
}

#[test]
fn a_plan_file_may_be_in_a_plain_json_fence_and_a_planners_reply_may_not() {
    let task = r#"{"key": "a", "title": "A", "description": "Do it", "type": "testing"}"#;
    let milestone =
        format!(r#"{{"key": "m", "title": "M", "description": "All", "tasks": [{task}]}}"#);
    let text = format!("The plan:\n\n```json\n{{\"milestones\": [{milestone}]}}\n```\n");
    assert_eq!(Proposal::in_file(&text).unwrap().plan.tasks[0].key, "a");
    assert!(Proposal::in_reply(&text).is_none());
}
