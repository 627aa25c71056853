//! A plan as a table, and its integration branch.

use super::{Step, evidence, listed, sections, state};
use crate::reply::{Flight, Integration, Plan};
use crate::terminal::{Table, paint, with_hint};

pub fn table(flight: &Flight, plan: &Plan) -> String {
    let mut table = Table::new([
        "MILESTONE",
        "TASK",
        "STATE",
        "ATTEMPT",
        "AFTER",
        "OWNS",
        "AGENT",
        "TITLE",
    ]);
    let or_dash = |text: String| if text.is_empty() { "-".into() } else { text };
    for task in plan.milestones.iter().flat_map(|milestone| {
        plan.tasks
            .iter()
            .filter(|task| task.milestone_key == milestone.key)
    }) {
        let attempt = flight
            .attempts
            .iter()
            .find(|attempt| Some(&attempt.id) == task.attempt_ids.last());
        table.row([
            paint::faint(task.milestone_key.on_one_line()),
            paint::strong(task.key.on_one_line()),
            state(&task.state),
            attempt.map_or("-".into(), |attempt| attempt.short_id.clone()),
            or_dash(listed(&task.depends_on)),
            or_dash(console::truncate_str(&listed(&task.owned_paths), 40, "…").into_owned()),
            task.agent
                .as_ref()
                .map_or("-".into(), |agent| agent.headline(24)),
            task.title.headline(200),
        ]);
    }
    let flaws = plan.flaws.iter().map(|flaw| {
        format!(
            "{} {}",
            paint::waiting("to do:"),
            flaw.message.on_one_line()
        )
    });
    sections([table.fitted(), flaws.collect::<Vec<_>>().join("\n")])
}

pub fn integration(it: &Integration) -> String {
    let head = format!(
        "{}  {}  {} at {:.12}, for {}",
        paint::strong("Integration"),
        state(&it.state),
        it.branch,
        it.head_commit,
        it.base_branch
    );
    let run = it
        .landing
        .as_ref()
        .and_then(|landing| Some(&landing.checks.as_ref()?.run))
        .or(it.checks.as_ref());
    let checks = run
        .iter()
        .flat_map(|run| &run.results)
        .map(|result| format!("  {}", evidence::check(result)));
    let problem = it
        .landing
        .iter()
        .filter_map(|landing| landing.problem.as_ref());
    let problem =
        problem.map(|problem| format!("{} {}", paint::bad("did not land:"), with_hint(problem)));
    [head]
        .into_iter()
        .chain(checks)
        .chain(problem)
        .collect::<Vec<_>>()
        .join("\n")
}

/// What moves a plan on.
pub fn steps(flight: &Flight, plan: &Plan) -> Vec<Step> {
    let id = &flight.short_id;
    match &flight.integration {
        _ if plan.tasks.iter().any(|task| task.agent.is_none()) && flight.attempts.is_empty() => {
            vec![
                (
                    format!("task assign {id} --agent NAME"),
                    "give the tasks an agent, to carry them out one by one",
                ),
                (
                    format!("launch {id} --agent NAME"),
                    "or have an agent do the whole plan",
                ),
            ]
        }
        _ if !plan.flaws.is_empty() => vec![(
            format!("task set {id} KEY --owns PATH --after KEY"),
            "put a task right",
        )],
        None if flight.attempts.is_empty() => {
            vec![(format!("cooperate {id}"), "carry it out task by task")]
        }
        _ => super::flight::steps(flight),
    }
}
