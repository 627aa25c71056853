//! Reads a plan from what a planner said or from a file, and a task from what a person typed.

use serde::{Deserialize, Serialize};
use serde_json_lenient::Value;

use super::{Milestone, Plan, Task, TaskKind, TaskRole, Tracking, refusal};
use crate::agent::AgentSpec;
use crate::block::{self, word};
use crate::text::bounded;
use crate::{Problem, Text, headline, is_misspelling};

/// The tag of the fence that holds a plan.
pub const TAG: &str = "packetbench-flight-plan";
const MOST_MILESTONES: usize = 12;
const MOST_LISTED: usize = 200;

/// A plan whose parts are each well formed. [`Plan::check`] has not looked at the whole yet.
#[derive(Debug)]
pub struct Proposal {
    pub title: Option<Text>,
    pub objective: Option<String>,
    pub plan: Plan,
}

impl Proposal {
    /// A planner assigns nothing, since an agent may be any shell line, and the planner may only read.
    pub fn in_reply(reply: &str) -> Option<Result<Self, String>> {
        let mut newest = Self::newest_block(TAG, reply)?;
        newest
            .iter_mut()
            .flat_map(|proposal| &mut proposal.plan.tasks)
            .for_each(|task| task.agent = None);
        Some(newest)
    }

    /// An older block never stands in for the newest.
    fn newest_block(tag: &str, reply: &str) -> Option<Result<Self, String>> {
        let loose = block::read_all(tag, reply).pop()?;
        let written = block::read_all::<Written>(tag, reply).pop()?;
        Some(check_spelling(&loose.unwrap_or_default(), &KEYS).and_then(|()| written?.check()))
    }

    /// A file holds the JSON alone, or Markdown with a block, which may be tagged as plain JSON.
    pub fn in_file(text: &str) -> Result<Self, Problem> {
        let text = text.trim_start_matches('\u{feff}');
        let bare = || {
            check_spelling(&block::read_bare(text)?, &KEYS)?;
            block::read_bare::<Written>(text)?.check()
        };
        let read = if text.trim_start().starts_with('{') {
            bare()
        } else {
            Self::newest_block(TAG, text)
                .or_else(|| Self::newest_block("json", text))
                .unwrap_or_else(bare)
        };
        read.map_err(|why| refusal(format!("the plan cannot be read: {why}")))
    }
}

/// Those of a plan, a milestone and a task. The last of each row lists the things of the next.
const KEYS: [&[&str]; 3] = [
    &["title", "objective", "milestones"],
    &["key", "title", "description", "validationCriteria", "tasks"],
    &[
        "key",
        "title",
        "description",
        "type",
        "role",
        "dependsOn",
        "ownedPaths",
        "agent",
        "labels",
    ],
];

/// Unknown keys are ignored, but one that was meant as a known one would drop a dependency without a word.
fn check_spelling(written: &Value, keys: &[&[&str]]) -> Result<(), String> {
    let (Some(fields), [known, deeper @ ..]) = (written.as_object(), keys) else {
        return Ok(());
    };
    for meant in known.iter().filter(|name| !fields.contains_key(**name)) {
        if let Some(typed) = fields.keys().find(|typed| is_misspelling(typed, meant)) {
            return Err(format!(
                "`{}` is no key; did you mean `{meant}`?",
                headline(typed, 80)
            ));
        }
    }
    let listed = known.last().and_then(|name| fields.get(*name)?.as_array());
    listed
        .into_iter()
        .flatten()
        .try_for_each(|item| check_spelling(item, deeper))
}

#[derive(Deserialize)]
#[serde(expecting = "a JSON object")]
struct Written {
    title: Option<String>,
    objective: Option<String>,
    milestones: Vec<WrittenMilestone>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a JSON object")]
struct WrittenMilestone {
    key: String,
    title: String,
    description: String,
    validation_criteria: Option<Vec<String>>,
    tasks: Vec<TaskChange>,
}

/// A task, or a change to one. What is left out stays as it is.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a JSON object")]
pub struct TaskChange {
    pub key: String,
    pub milestone: Option<String>,
    pub title: Option<String>,
    pub description: Option<String>,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub role: Option<String>,
    pub depends_on: Option<Vec<String>>,
    pub owned_paths: Option<Vec<String>>,
    pub agent: Option<String>,
    pub labels: Option<Vec<String>>,
    /// No plan file can say this.
    #[serde(skip_deserializing)]
    pub closed: Option<bool>,
}

fn field<T>(name: &str, read: Result<T, String>) -> Result<T, String> {
    read.map_err(|why| format!("`{name}` {why}"))
}

/// Keys are stored as data, and typed on the command line.
fn key(typed: &str) -> Result<String, String> {
    let key = bounded(typed, 100)?.inline().to_owned();
    if key.contains(char::is_control) {
        Err("holds a control character".into())
    } else {
        Ok(key)
    }
}

/// GitHub takes no longer one.
fn label(typed: &str) -> Result<Text, String> {
    let label = bounded(typed, 50).map_err(|why| format!("has one that {why}"))?;
    if label.inline().contains(char::is_control) {
        Err("has a control character".into())
    } else {
        Ok(label)
    }
}

fn path(typed: &str) -> Result<String, String> {
    let tidy = typed.trim().replace('\\', "/");
    let mut parts: Vec<_> = tidy
        .split('/')
        .filter(|part| !matches!(*part, "" | "."))
        .collect();
    // Models write `src/**` for a folder.
    while parts.pop_if(|last| matches!(*last, "*" | "**")).is_some() {}
    let leads_out = tidy.starts_with('/') || parts.first() == Some(&"~") || parts.contains(&"..");
    if leads_out || tidy.len() > 4096 || tidy.contains(char::is_control) {
        return Err(format!(
            "has `{}`, which is not a path inside the repository",
            headline(typed, 80)
        ));
    }
    if parts.iter().any(|part| part.contains('*')) {
        return Err(format!(
            "has `{}`; name files and folders, with no wildcards",
            headline(typed, 80)
        ));
    }
    Ok(if parts.is_empty() {
        ".".into()
    } else {
        parts.join("/")
    })
}

/// Blank items and repeats are dropped.
fn list<T: PartialEq>(
    items: &[String],
    read: impl Fn(&str) -> Result<T, String>,
) -> Result<Vec<T>, String> {
    if items.len() > MOST_LISTED {
        return Err(format!("has over {MOST_LISTED} items"));
    }
    let mut all = Vec::new();
    for item in items.iter().filter(|item| !item.trim().is_empty()) {
        all.extend(Some(read(item)?).filter(|item| !all.contains(item)));
    }
    Ok(all)
}

fn filled(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.trim().is_empty())
}

impl Written {
    fn check(self) -> Result<Proposal, String> {
        if !(1..=MOST_MILESTONES).contains(&self.milestones.len()) {
            return Err(format!(
                "a plan has 1 to {MOST_MILESTONES} milestones, not {}",
                self.milestones.len()
            ));
        }
        let mut plan = Plan {
            milestones: Vec::new(),
            tasks: Vec::new(),
        };
        for written in self.milestones {
            let within = |why| format!("in the milestone `{}`, {why}", headline(&written.key, 80));
            let milestone = written.check().map_err(within)?;
            for task in &written.tasks {
                plan.tasks.push(Task {
                    milestone: milestone.key.clone(),
                    ..task.read(None)?
                });
            }
            plan.milestones.push(milestone);
        }
        let title = filled(&self.title)
            .map(|title| field("title", bounded(title, 1000)))
            .transpose()?;
        Ok(Proposal {
            title,
            objective: filled(&self.objective).map(|it| it.trim().to_owned()),
            plan,
        })
    }
}

impl WrittenMilestone {
    fn check(&self) -> Result<Milestone, String> {
        if self.tasks.is_empty() {
            return Err("`tasks` is empty".into());
        }
        let criteria = self.validation_criteria.as_deref().unwrap_or_default();
        Ok(Milestone {
            key: field("key", key(&self.key))?,
            title: field("title", bounded(&self.title, 300))?,
            description: field(
                "description",
                bounded(&self.description, Text::INLINE_LIMIT),
            )?,
            criteria: field(
                "validationCriteria",
                list(criteria, |item| bounded(item, 1000)),
            )?,
        })
    }
}

impl TaskChange {
    /// The task as it would be in `plan`. A new one joins the last milestone, unless it names another.
    pub fn apply(mut self, plan: &Plan) -> Result<Task, Problem> {
        let before = plan.task(self.key.trim());
        if let Err(unknown) = &before {
            self.title.as_ref().ok_or_else(|| unknown.clone())?;
            self.description = self.description.or(self.title.clone());
            self.kind
                .get_or_insert(TaskKind::Implementation.to_string());
            self.milestone = self
                .milestone
                .or(plan.milestones.last().map(|last| last.key.clone()));
        }
        self.read(before.ok()).map_err(refusal)
    }

    fn read(&self, before: Option<&Task>) -> Result<Task, String> {
        fn pick<G, T>(
            name: &str,
            given: Option<G>,
            kept: Option<T>,
            read: impl FnOnce(G) -> Result<T, String>,
        ) -> Result<T, String> {
            field(
                name,
                given
                    .map(read)
                    .or(kept.map(Ok))
                    .unwrap_or_else(|| Err("is missing".into())),
            )
        }
        let kept =
            |part: fn(&Task) -> &Vec<String>| Some(before.map(part).cloned().unwrap_or_default());
        let agent = |spec: &str| {
            AgentSpec::parse(spec).map_err(|problem| format!("is wrong: {problem}"))?;
            bounded(spec, Text::INLINE_LIMIT).map(Some)
        };
        let title = before.map(|it| it.title.clone());
        let description = before.map(|it| it.description.clone());
        let milestone = before.map(|it| it.milestone.clone()).unwrap_or_default();
        let tracking = before.map(|it| it.tracking.clone()).unwrap_or_default();
        let read = || {
            Ok(Task {
                key: field("key", key(&self.key))?,
                milestone: pick("milestone", filled(&self.milestone), Some(milestone), key)?,
                title: pick("title", self.title.as_deref(), title, |it| bounded(it, 300))?,
                description: pick(
                    "description",
                    self.description.as_deref(),
                    description,
                    |it| bounded(it, Text::INLINE_LIMIT),
                )?,
                kind: pick("type", self.kind.as_deref(), before.map(|it| it.kind), word)?,
                role: pick(
                    "role",
                    filled(&self.role),
                    Some(before.map_or(TaskRole::Builder, |it| it.role)),
                    word,
                )?,
                depends_on: pick(
                    "dependsOn",
                    self.depends_on.as_ref(),
                    kept(|it| &it.depends_on),
                    |it| list(it, key),
                )?,
                owned_paths: pick(
                    "ownedPaths",
                    self.owned_paths.as_ref(),
                    kept(|it| &it.owned_paths),
                    |it| list(it, path),
                )?,
                agent: pick(
                    "agent",
                    filled(&self.agent),
                    Some(before.and_then(|it| it.agent.clone())),
                    agent,
                )?,
                tracking: Tracking {
                    labels: pick(
                        "labels",
                        self.labels.as_ref(),
                        Some(tracking.labels),
                        |it| list(it, label),
                    )?,
                    ..tracking
                },
            })
        };
        read().map_err(|why: String| format!("in the task `{}`, {why}", headline(&self.key, 80)))
    }
}
