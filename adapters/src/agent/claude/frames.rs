//! What each frame of Claude Code's output means. Frames and fields that we do not know are passed over, since every
//! release adds some.

use flightdeck_domain::{Failure, FailureCategory};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::usage::Meter;
use crate::agent::{Asked, Observation, Request};

/// The arguments that best tell a person what a tool call does, in order of preference.
const TELLING_ARGUMENTS: [&str; 8] =
    ["command", "file_path", "notebook_path", "url", "pattern", "query", "path", "description"];

/// The driver's state. A newer server reads what an older one stored, so every field has a default.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Memory {
    pub skipping: bool,
    session: Option<String>,
    /// What the error code of this turn's last model call settled. The result does not repeat the code.
    category: Option<FailureCategory>,
    meter: Meter,
}

impl Memory {
    pub fn interpret(&mut self, frame: &Value) -> Vec<Observation> {
        match (text(&frame["type"]), text(&frame["subtype"])) {
            ("system", "init") => self.init(frame).into_iter().collect(),
            ("system", "api_retry") => vec![retry(frame)],
            ("assistant", _) => self.assistant(frame),
            ("user", _) => items(&frame["message"]["content"]).filter_map(tool_result).collect(),
            ("control_request", _) => vec![control_request(frame)],
            ("control_cancel_request", _) => {
                vec![Observation::RequestWithdrawn { request: text(&frame["request_id"]).into() }]
            }
            ("result", _) => self.result(frame),
            _ => Vec::new(),
        }
    }

    /// The frame comes again with every turn.
    fn init(&mut self, frame: &Value) -> Option<Observation> {
        self.meter.set_model(text(&frame["model"]));
        let session = frame["session_id"].as_str()?;
        let known = self.session.replace(session.into());
        (known != self.session).then(|| Observation::SessionOpened { session: session.into() })
    }

    fn assistant(&mut self, frame: &Value) -> Vec<Observation> {
        let is_sub_agent = !frame["parent_tool_use_id"].is_null();
        if !is_sub_agent {
            self.category = category_of_code(text(&frame["error"]));
        }
        // An error is the CLI's wording, which the result repeats. A sub-agent's reply comes back as a tool's output.
        let speaks = !is_sub_agent && frame["error"].is_null();
        let words = |value: &Value| Some(text(value).to_owned()).filter(|words| speaks && !words.trim().is_empty());
        let observe = |block: &Value| match text(&block["type"]) {
            "text" => words(&block["text"]).map(Observation::Said),
            "thinking" => words(&block["thinking"]).map(Observation::Thought),
            "tool_use" => Some(Observation::ToolCalled {
                call: text(&block["id"]).into(),
                tool: text(&block["name"]).into(),
                summary: summary(&block["input"]),
                input: block["input"].to_string(),
            }),
            _ => None,
        };
        items(&frame["message"]["content"]).filter_map(observe).collect()
    }

    fn result(&mut self, frame: &Value) -> Vec<Observation> {
        let used = self.meter.read(frame).into_iter();
        let mut observations: Vec<_> = used.map(|(model, usage)| Observation::Used { model, usage }).collect();
        let by_code = self.category.take();
        // A failed model call has the subtype `success`.
        if frame["is_error"] != true && text(&frame["subtype"]) == "success" {
            observations.push(Observation::TurnEnded(Ok(())));
            return observations;
        }
        let errors = items(&frame["errors"]).map(text).collect::<Vec<_>>().join("; ");
        if errors.contains("No conversation found") {
            observations.push(Observation::SessionLost);
        }
        let reasons = [text(&frame["result"]), &errors, text(&frame["terminal_reason"]), text(&frame["subtype"])];
        let reason = reasons.into_iter().find(|reason| !reason.is_empty()).unwrap_or("it gave no reason");
        let overflowed = (frame["terminal_reason"] == "prompt_too_long").then_some(FailureCategory::ContextOverflow);
        let category = category(&frame["api_error_status"], by_code.or(overflowed));
        observations.push(failed(category.unwrap_or_else(|| FailureCategory::from_text(reason)), reason));
        observations
    }
}

fn tool_result(block: &Value) -> Option<Observation> {
    let describe =
        |part: &Value| part["text"].as_str().map_or_else(|| format!("[{}]", text(&part["type"])), Into::into);
    (block["type"] == "tool_result").then(|| Observation::ToolReturned {
        call: text(&block["tool_use_id"]).into(),
        output: match &block["content"] {
            Value::String(output) => output.clone(),
            parts => items(parts).map(describe).collect::<Vec<_>>().join("\n"),
        },
        failed: block["is_error"] == true,
    })
}

fn control_request(frame: &Value) -> Observation {
    let request = &frame["request"];
    match text(&request["subtype"]) {
        "can_use_tool" => Observation::Requested(Request {
            request: text(&frame["request_id"]).into(),
            tool: text(&request["tool_name"]).into(),
            summary: summary(&request["input"]),
            input: request["input"].to_string(),
            asked: Asked::Tool,
        }),
        // The CLI would wait for the answer for ever.
        other => {
            failed(FailureCategory::Unknown, &format!("it sent a request that Flightdeck cannot answer (`{other}`)"))
        }
    }
}

/// The CLI retries for minutes, even when no retry can help.
fn retry(frame: &Value) -> Observation {
    let code = frame["error"].as_str().unwrap_or("unknown");
    let cause = frame["error_status"].as_u64().map_or(code.into(), |status| format!("HTTP {status}, {code}"));
    match category(&frame["error_status"], category_of_code(code)) {
        Some(hopeless @ (FailureCategory::Auth | FailureCategory::Billing)) => {
            failed(hopeless, &format!("the model's endpoint refused the request ({cause})"))
        }
        _ => Observation::Notice(format!(
            "the model call failed ({cause}); retry {} of {}",
            frame["attempt"], frame["max_retries"]
        )),
    }
}

fn category(status: &Value, by_code: Option<FailureCategory>) -> Option<FailureCategory> {
    let by_status = status.as_u64().and_then(|status| FailureCategory::from_status(status.try_into().ok()?));
    // An empty account is reported under statuses that otherwise mean something else.
    by_code.filter(|category| *category == FailureCategory::Billing).or(by_status).or(by_code)
}

fn category_of_code(code: &str) -> Option<FailureCategory> {
    match code {
        "authentication_failed" => Some(FailureCategory::Auth),
        "billing_error" => Some(FailureCategory::Billing),
        "rate_limit" | "overloaded" => Some(FailureCategory::RateLimit),
        "server_error" => Some(FailureCategory::ServerError),
        _ => None,
    }
}

fn failed(category: FailureCategory, reason: &str) -> Observation {
    Observation::TurnEnded(Err(Failure::of_agent(category, format!("Claude Code failed: {reason}"))))
}

/// A person approves a call by this, so arguments that we do not know are shown whole.
fn summary(input: &Value) -> String {
    TELLING_ARGUMENTS.iter().find_map(|name| input[name].as_str()).map_or_else(|| input.to_string(), Into::into)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
