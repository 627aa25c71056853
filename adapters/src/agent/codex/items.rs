//! Codex's items, which are its messages and tool calls, in the shape that all drivers share.

use std::path::Path;

use flightdeck_domain::Text;
use flightdeck_domain::conversation::Question;
use serde_json::{Value, json};

use crate::agent::fields::{self, items, text};
use crate::agent::{Asked, Observation, Request, patch};

pub(super) const EDIT: &str = "apply_patch";

#[derive(Default)]
pub(super) struct ToolItem {
    pub tool: String,
    pub summary: String,
    pub input: Value,
}

pub(super) fn started(item: &Value) -> Option<Observation> {
    let ToolItem {
        tool,
        summary,
        input,
    } = call(item)?;
    Some(Observation::ToolCalled {
        call: text(&item["id"]).into(),
        tool,
        summary,
        input: input.to_string(),
    })
}

/// `speaks` is false for a sub-agent, whose reply comes back as a tool's output.
pub(super) fn completed(item: &Value, speaks: bool) -> Option<Observation> {
    let words = |words: String| Some(words).filter(|words| speaks && !words.trim().is_empty());
    let output = match text(&item["type"]) {
        "agentMessage" | "plan" => return words(text(&item["text"]).into()).map(Observation::Said),
        "reasoning" => {
            let parts = items(&item["summary"])
                .chain(items(&item["content"]))
                .map(text);
            return words(Vec::from_iter(parts).join("\n\n")).map(Observation::Thought);
        }
        "contextCompaction" => {
            return words("the agent compacted its context".into()).map(Observation::Notice);
        }
        "commandExecution" => item["aggregatedOutput"].as_str().map(Into::into),
        "mcpToolCall" => Some(
            item["error"]["message"]
                .as_str()
                .map_or_else(|| fields::content(&item["result"]["content"]), Into::into),
        ),
        "collabAgentToolCall" => Some(item["agentsStates"].to_string()),
        _ => call(item).map(|_| None)?,
    };
    let status = text(&item["status"]);
    Some(Observation::ToolReturned {
        call: text(&item["id"]).into(),
        output: output.unwrap_or_else(|| status.into()),
        failed: matches!(status, "failed" | "declined"),
    })
}

/// Codex does not wait for the reply, which it takes as a message.
pub(super) fn questions(item: &Value) -> Option<Request> {
    let question = |asked: &Value| Question {
        text: Text::short(text(&asked["title"])),
        options: items(&asked["options"])
            .map(|option| Text::short(text(option)))
            .collect(),
        multiple: false,
    };
    Some(Request {
        request: text(&item["id"]).into(),
        tool: "request_user_input".into(),
        summary: item["questions"][0]["title"].as_str()?.into(),
        input: json!({"questions": item["questions"]}).to_string(),
        asked: Asked::Questions(items(&item["questions"]).map(question).collect()),
    })
}

/// `input` is that of [`questions`].
pub(super) fn replies(input: &str, replies: &[String]) -> String {
    let input: Value = serde_json::from_str(input).unwrap_or_default();
    let each = replies
        .iter()
        .zip(0..)
        .map(|(reply, at)| format!("> {}\n{reply}", text(&input["questions"][at]["title"])));
    Vec::from_iter(each).join("\n\n")
}

/// `None` for an item that is no tool call.
pub(super) fn call(item: &Value) -> Option<ToolItem> {
    let by_field = |tool: &str, field: &str| ToolItem {
        tool: tool.into(),
        summary: text(&item[field]).into(),
        input: json!({field: item[field]}),
    };
    Some(match text(&item["type"]) {
        "commandExecution" => command(item),
        "fileChange" => ToolItem {
            summary: Vec::from_iter(paths(item)).join(", "),
            ..by_field(EDIT, "changes")
        },
        "mcpToolCall" => mcp_call(
            text(&item["server"]),
            text(&item["tool"]),
            &item["arguments"],
        ),
        "collabAgentToolCall" => by_field(text(&item["tool"]), "prompt"),
        "sleep" => ToolItem {
            summary: format!("{} ms", item["durationMs"]),
            ..by_field("sleep", "durationMs")
        },
        "webSearch" => by_field("web_search", "query"),
        "imageView" => by_field("view_image", "path"),
        _ => return None,
    })
}

/// From an item or a request. The summary is what the model wrote, without the shell that Codex wraps around it.
pub(super) fn command(source: &Value) -> ToolItem {
    let line = text(&source["command"]);
    let is_shell = |program: &str| {
        let name = program
            .strip_prefix("/bin/")
            .or(program.strip_prefix("/usr/bin/"));
        matches!(name, Some("bash" | "sh" | "zsh"))
    };
    let summary = match shlex::split(line).as_deref() {
        Some([program, flag, script]) if is_shell(program) && matches!(&**flag, "-c" | "-lc") => {
            script.clone()
        }
        _ => line.into(),
    };
    let mut input = json!({"command": line, "cwd": source["cwd"]});
    if let Some(reason) = source["reason"].as_str() {
        input["reason"] = reason.into();
    }
    ToolItem {
        tool: "exec_command".into(),
        summary,
        input,
    }
}

pub(super) fn mcp_call(server: &str, tool: &str, arguments: &Value) -> ToolItem {
    ToolItem {
        tool: format!("mcp__{server}__{tool}"),
        summary: arguments.to_string(),
        input: arguments.clone(),
    }
}

/// Every file that an edit touches, with the new name of one that it moves.
pub(super) fn paths(item: &Value) -> impl Iterator<Item = &str> {
    items(&item["changes"])
        .flat_map(|change| [&change["path"], &change["kind"]["move_path"]])
        .filter_map(Value::as_str)
}

/// Codex gives hunks for a changed file, and the bare content for one that is added or deleted.
pub(super) fn patch(item: &Value, folder: &Path) -> String {
    let of_file = |change: &Value| {
        let path = text(&change["path"]);
        let diff = text(&change["diff"]);
        let (moved_to, hunks) = match text(&change["kind"]["type"]) {
            "add" => (None, patch::hunks("", diff)),
            "delete" => (None, patch::hunks(diff, "")),
            _ => (
                change["kind"]["move_path"].as_str(),
                format!("{}\n", diff.trim_end_matches('\n')),
            ),
        };
        patch::heading(folder, path, moved_to.unwrap_or(path)) + &hunks
    };
    items(&item["changes"]).map(of_file).collect()
}
