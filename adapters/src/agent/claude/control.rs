//! Claude Code's requests, and the replies to them. Every request gets one, since the CLI would wait for ever.

use std::path::Path;

use flightdeck_domain::Text;
use flightdeck_domain::conversation::Question;
use serde_json::{Map, Value, json};

use crate::agent::fields::{items, text};
use crate::agent::{Asked, Observation, Request, patch};

/// The arguments that best tell a person what a tool call does, in order of preference.
const TELLING_ARGUMENTS: [&str; 8] = [
    "command",
    "file_path",
    "notebook_path",
    "url",
    "pattern",
    "query",
    "path",
    "description",
];

pub(super) fn request(frame: &Value, folder: &Path) -> Vec<Observation> {
    let id = text(&frame["request_id"]);
    let request = &frame["request"];
    if request["subtype"] != "can_use_tool" {
        let refusal = json!({"subtype": "error", "request_id": id, "error": "Flightdeck cannot answer this request."});
        return vec![
            Observation::Notice(format!(
                "refused a request that Flightdeck cannot answer ({})",
                request["subtype"]
            )),
            Observation::Send(json!({"type": "control_response", "response": refusal})),
        ];
    }
    let tool = text(&request["tool_name"]);
    let input = &request["input"];
    let edit = |path: &str, old: &str, new: &str| {
        let [path, old, new] = [path, old, new].map(|field| text(&input[field]));
        Asked::Edit {
            patch: patch::heading(folder, path, path) + &patch::hunks(old, new),
            paths: Vec::new(),
        }
    };
    let asked = match tool {
        "Edit" => edit("file_path", "old_string", "new_string"),
        "Write" => edit("file_path", "", "content"),
        "NotebookEdit" => edit("notebook_path", "", "new_source"),
        "AskUserQuestion" => Asked::Questions(items(&input["questions"]).map(question).collect()),
        // What the user's own rule asks about, or is to leave their sandbox, is for them to see.
        "Bash"
            if request["decision_reason_type"] != "rule"
                && input["dangerouslyDisableSandbox"] != true =>
        {
            Asked::Command {
                line: text(&input["command"]).into(),
                folder: Default::default(),
            }
        }
        _ => Asked::Tool,
    };
    let summary = summary(tool, input);
    let input = input.to_string();
    vec![Observation::Requested(Request {
        request: id.into(),
        tool: tool.into(),
        summary,
        input,
        asked,
    })]
}

fn question(question: &Value) -> Question {
    let brief = |words: &Value| Text::short(text(words));
    Question {
        text: brief(&question["question"]),
        options: items(&question["options"])
            .map(|option| brief(&option["label"]))
            .collect(),
        multiple: question["multiSelect"] == true,
    }
}

/// A person approves a call by this, so arguments whose meaning we do not know are shown whole.
pub(super) fn summary(tool: &str, input: &Value) -> String {
    let telling = TELLING_ARGUMENTS
        .iter()
        .map(|name| &input[name])
        .chain([&input["questions"][0]["question"]]);
    let telling = telling
        .filter(|_| !tool.starts_with("mcp__"))
        .find_map(Value::as_str);
    telling.map_or_else(|| input.to_string(), Into::into)
}

/// `replies` are to the questions in `input`, if it has any.
pub(super) fn allow(request: &str, input: &str, replies: &[String]) -> Value {
    // An input that no longer parses, after a redaction, is left empty: the CLI then keeps its own copy.
    let mut input = Value::Object(serde_json::from_str::<Map<_, _>>(input).unwrap_or_default());
    if !replies.is_empty() {
        let questions = items(&input["questions"]).map(|question| text(&question["question"]));
        input["answers"] = Value::from_iter(questions.zip(replies.iter().cloned()));
    }
    answer(
        request,
        &json!({"behavior": "allow", "updatedInput": input}),
    )
}

pub(super) fn deny(request: &str, reason: Option<&str>) -> Value {
    answer(
        request,
        &json!({"behavior": "deny", "message": reason.unwrap_or("The user denied this.")}),
    )
}

fn answer(request: &str, response: &Value) -> Value {
    json!({"type": "control_response", "response": {"subtype": "success", "request_id": request, "response": response}})
}
