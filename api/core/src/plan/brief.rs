//! What a planner is told, and what builders are told of its plan.

use flightdeck_adapters::texts::Texts;
use flightdeck_domain::flight::Flight;
use flightdeck_domain::plan::{Plan, Task};
use flightdeck_kernel::Result;

use crate::text::whole_text;

/// Its example is not a valid plan, so a planner that only repeats what it was told does not make one.
pub(super) const FORMAT: &str = r#"Whenever you give or change the plan, end your reply with all of it, in one block of this form:

```packetbench-flight-plan
{
  "milestones": [{
    "key": "short-name", "title": "One line", "description": "What is true once it is reached",
    "validationCriteria": ["What a reviewer should hold each of its tasks to"],
    "tasks": [{
      "key": "short-name", "title": "One line", "description": "All that an agent needs to do it alone",
      "type": "implementation | testing | review | validation | research | refactor | documentation",
      "role": "builder | scout | reviewer | coordinator",
      "dependsOn": ["keys of other tasks"], "ownedPaths": ["files/or/folders"]
    }]
  }]
}
```

Use 1 to 12 milestones and at most 60 tasks, with keys that are all different and no cycle. Tasks that do not depend on
each other run at the same time, so they must not own the same path. The project's checks run after every task, so each
must leave them passing."#;

const INBOX: &str = "Other agents work on the other tasks at the same time. To read what has been said, run \
    `\"$FLIGHTDECK_PROGRAM\" inbox list`. To tell or ask something, run \
    `\"$FLIGHTDECK_PROGRAM\" inbox post TEXT --to task:KEY`, or `--to user --kind blocker` if you cannot go on.";

fn outline(task: &Task) -> String {
    format!("- `{}`: {}", task.key, task.title.inline())
}

fn section(name: &str, lines: impl IntoIterator<Item = String>) -> Option<String> {
    let lines: Vec<_> = lines.into_iter().collect();
    (!lines.is_empty()).then(|| format!("## {name}\n\n{}", lines.join("\n")))
}

/// A draft may have only a title.
async fn goal_of(texts: &Texts, flight: &Flight) -> Result<String> {
    let objective = whole_text(texts, &flight.details.objective).await?;
    Ok(if objective.trim().is_empty() {
        flight.details.title.inline().to_owned()
    } else {
        objective
    })
}

pub(super) async fn brief_for_planner(
    texts: &Texts,
    flight: &Flight,
    note: Option<String>,
) -> Result<String> {
    let opening =
        "Read this repository, and plan how to reach the objective. Ask about whatever is unclear."
            .to_owned();
    let parts = [
        Some(opening),
        section("The objective", [goal_of(texts, flight).await?]),
        note,
        section("The plan", [FORMAT.into()]),
    ];
    Ok(Vec::from_iter(parts.into_iter().flatten()).join("\n\n"))
}

/// For attempts that each do the whole of a Flight.
pub(crate) async fn brief_for_all(texts: &Texts, flight: &Flight) -> Result<String> {
    let tasks = flight.plan.iter().flat_map(|plan| &plan.tasks);
    let plan = section(
        "The plan to follow",
        tasks.map(|task| format!("{}\n  {}", outline(task), task.description.inline())),
    );
    Ok(Vec::from_iter(
        [whole_text(texts, &flight.details.objective).await?]
            .into_iter()
            .chain(plan),
    )
    .join("\n\n"))
}

pub(super) async fn brief_for_task(
    texts: &Texts,
    flight: &Flight,
    plan: &Plan,
    task: &Task,
) -> Result<String> {
    let (done, others): (Vec<_>, Vec<_>) = plan
        .tasks
        .iter()
        .partition(|other| task.depends_on.contains(&other.key));
    let criteria = plan
        .milestone_of(task)
        .into_iter()
        .flat_map(|milestone| &milestone.criteria);
    let criteria = flight
        .standards
        .gate
        .iter()
        .flat_map(|gate| &gate.criteria)
        .chain(criteria);
    let parts = [
        Some(format!(
            "You are the {} of task `{}`: {}\n\n{}",
            task.role,
            task.key,
            task.title.inline(),
            task.description.inline()
        )),
        section(
            "Change only these paths",
            task.owned_paths.iter().map(|path| format!("- {path}")),
        ),
        section(
            "Your result will be held to",
            criteria.map(|criterion| format!("- {}", criterion.inline())),
        ),
        section(
            "Done already, and in your folder",
            done.into_iter().map(outline),
        ),
        section(
            "Not yours to do",
            others
                .into_iter()
                .filter(|other| other.key != task.key)
                .map(outline),
        ),
        section(
            "The objective of the whole Flight",
            [goal_of(texts, flight).await?],
        ),
        Some(INBOX.into()),
    ];
    Ok(Vec::from_iter(parts.into_iter().flatten()).join("\n\n"))
}
