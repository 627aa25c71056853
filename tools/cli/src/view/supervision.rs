//! A policy's bounds, what is left of them, and what it did last.

use chrono::TimeDelta;

use super::{dollars, duration, listed, local_time, sections, state, words};
use crate::reply::enums::ToolPosture;
use crate::reply::{Policy, Supervision};
use crate::terminal::{Table, paint};

/// Nothing for a Flight that is assisted.
pub fn line(it: &Supervision) -> String {
    let (Some(policy), Some(cost), Some(seconds)) =
        (&it.policy, &it.cost_left_usd, it.seconds_left)
    else {
        return String::new();
    };
    let time = duration(TimeDelta::seconds(seconds));
    let agents = format!(
        "{} of {} agents",
        it.busy_agents, policy.max_concurrent_agents
    );
    let why = match &it.hard_stop {
        Some(stop) => format!(
            "\n{} {}\n{}",
            paint::bad("hard stop:"),
            stop.reason.on_one_line(),
            stop.hint
        ),
        None if it.paused_by_restart => {
            "\nThe server restarted, so it starts nothing until you say so.".into()
        }
        None => String::new(),
    };
    format!(
        "{}  {}  {} and {time} left, {agents} at work{why}",
        paint::strong("Supervision"),
        state(&it.state),
        dollars(cost)
    )
}

pub fn policy(it: &Policy) -> String {
    let switches = [
        (it.auto_recovery, "recovery"),
        (it.auto_review_remediation, "remediation"),
        (it.auto_run_task_graph, "task graph"),
        (it.allow_draft_pr_publishing, "draft pull requests"),
        (
            it.tool_posture == ToolPosture::AllowInProject,
            "unattended tools",
        ),
    ];
    let on: Vec<_> = switches
        .into_iter()
        .filter_map(|(is_on, name)| is_on.then_some(name))
        .collect();
    let mut table = Table::without_header();
    for (label, value) in [
        (
            "Does",
            if on.is_empty() {
                "limits only".into()
            } else {
                on.join(", ")
            },
        ),
        ("Cost", dollars(&it.max_total_cost_usd)),
        ("Minutes", it.max_duration_minutes.to_string()),
        ("Retries", it.max_retries_per_task.to_string()),
        ("Rounds", it.max_review_rounds.to_string()),
        ("Agents", it.max_concurrent_agents.to_string()),
        ("Roots", listed(&it.allowed_roots)),
        ("Hosts", it.allowed_hosts.join(", ")),
    ] {
        table.row([paint::faint(label), value]);
    }
    table.whole()
}

pub fn page(it: &Supervision) -> String {
    let Some(bounds) = &it.policy else {
        return "Assisted: Flightdeck checks, reviews and advises. You launch, retry and accept."
            .into();
    };
    let mut actions = Table::without_header();
    for action in &it.actions {
        let kind = words(&action.kind);
        actions.row([
            paint::faint(local_time(action.at)),
            if action.failed {
                paint::bad(kind)
            } else {
                kind
            },
            action.reason.on_one_line(),
        ]);
    }
    sections([
        line(it),
        policy(bounds),
        if it.actions.is_empty() {
            String::new()
        } else {
            actions.fitted()
        },
    ])
}
