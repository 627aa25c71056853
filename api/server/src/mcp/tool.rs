//! What a tool is, how it is listed, and which arguments it takes.

use std::fmt::Write;

use flightdeck_domain::{Problem, closest, headline};
use rmcp::model;
use rmcp::model::ToolAnnotations;
use serde_json::{Map, Value, json};

use super::catalogue::TOOLS;
use super::resource::RESOURCES;

pub(super) struct Tool {
    pub name: &'static str,
    pub about: &'static str,
    pub audience: Audience,
    pub parameters: &'static [Parameter],
    /// Each parameter is the variable of its name. A mutation also takes `$idempotencyKey`.
    pub operation: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Audience {
    /// An agent too, within its own project.
    Everyone,
    /// The same, but for a reviewer.
    Memory,
    /// An agent only if it is in a Flight, and is no reviewer.
    Inbox,
    /// Only an agent that is in a Flight, and is no reviewer.
    Crew,
    Agents,
    /// An agent only if it is a role.
    Team,
    Roles,
    Manager,
    /// No agent.
    Outside,
}

pub(super) struct Parameter {
    pub name: &'static str,
    pub about: &'static str,
    pub shape: Shape,
    pub is_required: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Text,
    Texts,
    Number,
    Numbers,
    /// Those of a proposal. The API reads them.
    Roles,
    Flag,
    /// In any letter case.
    OneOf(&'static [&'static str]),
    /// An agent has only its own. It gives `$project` as it was typed, `$projectPath` and `$projectId`.
    Project,
    /// An agent's own is the default, and it can name no other project's.
    Flight,
    Issue,
    Recipient,
}

impl Parameter {
    fn schema(&self) -> Value {
        let mut schema = match self.shape {
            Shape::Texts => json!({ "type": "array", "items": { "type": "string" } }),
            Shape::Number => json!({ "type": "integer" }),
            Shape::Numbers => json!({ "type": "array", "items": { "type": "integer" } }),
            Shape::Roles => {
                json!({ "type": "array", "items": { "type": "object", "required": ["name", "agent"], "properties": {
                "name": { "type": "string" }, "agent": { "type": "string" }, "responsibility": { "type": "string" },
                "template": { "type": "string", "enum": ["PLANNER", "DEVELOPER", "REVIEWER", "TESTER"] },
                "effort": { "type": "string", "enum": ["LOW", "MEDIUM", "HIGH"] },
            } } })
            }
            Shape::Flag => json!({ "type": "boolean" }),
            Shape::OneOf(values) => json!({ "type": "string", "enum": values }),
            _ => json!({ "type": "string" }),
        };
        schema["description"] = self.about.into();
        schema
    }

    /// Models often send a number as a string, or one item for a list.
    fn read(&self, value: Value) -> Result<Value, String> {
        let wrong = |wanted: &str| format!("`{}` must be {wanted}", self.name);
        match (self.shape, value) {
            (Shape::Texts, text @ Value::String(_)) => Ok(json!([text])),
            (Shape::Texts, Value::Array(items)) if items.iter().all(Value::is_string) => {
                Ok(items.into())
            }
            (Shape::Texts, _) => Err(wrong("a list of strings")),
            (Shape::Number, value) => {
                let number = value
                    .as_u64()
                    .or_else(|| value.as_str()?.trim().parse().ok());
                number
                    .map(Value::from)
                    .ok_or_else(|| wrong("a whole number"))
            }
            (Shape::Numbers, value) => {
                let items = if let Value::Array(items) = value {
                    items
                } else {
                    vec![value]
                };
                items
                    .into_iter()
                    .map(|item| {
                        Self {
                            shape: Shape::Number,
                            ..*self
                        }
                        .read(item)
                    })
                    .collect()
            }
            (Shape::Roles, value) => Ok(value),
            (Shape::Flag, value) => {
                let flag = value
                    .as_bool()
                    .or_else(|| value.as_str()?.trim().parse().ok());
                flag.map(Value::from).ok_or_else(|| wrong("true or false"))
            }
            (Shape::OneOf(values), value) => {
                let known = values.iter().find(|known| {
                    value
                        .as_str()
                        .is_some_and(|it| it.trim().eq_ignore_ascii_case(known))
                });
                known
                    .map(|known| json!(known))
                    .ok_or_else(|| wrong(&format!("one of {}", values.join(", "))))
            }
            (_, text @ Value::String(_)) => Ok(text),
            (_, Value::Number(number)) => Ok(number.to_string().into()),
            _ => Err(wrong("a string")),
        }
    }
}

impl Tool {
    pub fn named(name: &str) -> Option<&'static Self> {
        TOOLS.iter().find(|tool| tool.name == name)
    }

    pub fn is_read_only(&self) -> bool {
        !self.operation.starts_with("mutation")
    }

    /// An agent is not asked for a project, since it has only one.
    pub fn listed(&self, is_for_an_agent: bool) -> model::Tool {
        let shown = || {
            self.parameters
                .iter()
                .filter(|it| !(is_for_an_agent && it.shape == Shape::Project))
        };
        let is_required = |it: &&Parameter| {
            it.is_required
                && it.shape != Shape::Project
                && !(is_for_an_agent && it.shape == Shape::Flight)
        };
        let schema = Map::from_iter([
            ("type".into(), json!("object")),
            (
                "properties".into(),
                shown().map(|it| (it.name, it.schema())).collect(),
            ),
            (
                "required".into(),
                shown().filter(is_required).map(|it| it.name).collect(),
            ),
        ]);
        let hints = ToolAnnotations::new()
            .read_only(self.is_read_only())
            .open_world(false);
        model::Tool::new(self.name, self.about, schema).with_annotations(
            hints.destructive(!self.is_read_only() && self.audience == Audience::Outside),
        )
    }

    /// A null, or an empty string for what is optional, is an argument that was left out.
    pub fn read(&self, arguments: Map<String, Value>) -> Result<Map<String, Value>, Problem> {
        let mut read = Map::new();
        for (name, value) in arguments.into_iter().filter(|(_, value)| !value.is_null()) {
            let Some(parameter) = self.parameters.iter().find(|it| it.name == name) else {
                let guess = closest(&name, self.parameters.iter().map(|it| it.name))
                    .map(|it| format!(", and may be `{it}`"));
                return Err(self.misused(format!(
                    "`{}` is no argument{}",
                    headline(&name, 80),
                    guess.unwrap_or_default()
                )));
            };
            if parameter.is_required || value != "" {
                read.insert(
                    name,
                    parameter.read(value).map_err(|why| self.misused(why))?,
                );
            }
        }
        Ok(read)
    }

    pub fn misused(&self, why: String) -> Problem {
        Problem::invalid(why, format!("`{}` takes {}.", self.name, self.signature()))
    }

    fn signature(&self) -> String {
        let each = self
            .parameters
            .iter()
            .map(|it| format!("`{}{}`", it.name, if it.is_required { "" } else { "?" }));
        Vec::from_iter(each).join(", ")
    }
}

/// The tables of tools and resources, for the manual.
pub fn reference() -> String {
    let mut page =
        String::from("| Tool | Takes | Outside | Agent | Does |\n|---|---|---|---|---|\n");
    for tool in TOOLS {
        let scope = if tool.is_read_only() {
            "`read`"
        } else {
            "`operate`"
        };
        let (outside, agent) = match tool.audience {
            Audience::Everyone => (scope, "yes"),
            Audience::Memory => (scope, "no reviewer"),
            Audience::Inbox => (scope, "in a Flight"),
            Audience::Crew => ("no", "in a Flight"),
            Audience::Agents => ("no", "yes"),
            Audience::Team => (scope, "a role"),
            Audience::Roles => ("no", "a role"),
            Audience::Manager => ("no", "the manager"),
            Audience::Outside => (scope, "no"),
        };
        let _ = writeln!(
            page,
            "| `{}` | {} | {outside} | {agent} | {} |",
            tool.name,
            tool.signature(),
            tool.about
        );
    }
    page += "\n| Resource | Is what this gives |\n|---|---|\n";
    for resource in RESOURCES {
        let _ = writeln!(
            page,
            "| `{}` | `{}` |",
            resource.uri(),
            resource.tool().name
        );
    }
    page
}
