//! What each frame of Claude Code's output means. Frames and fields that we do not know are passed over, since every
//! release adds some.

use std::path::Path;

use chrono::DateTime;
use flightdeck_domain::conversation::Quota;
use flightdeck_domain::{Failure, FailureCategory};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::control;
use super::inbox::Inbox;
use super::usage::{Gauge, Meter};
use crate::agent::fields::{self, items, text};
use crate::agent::lines::{FrameKind, Stream};
use crate::agent::{Observation, PAID_BY};

/// The driver's state. A newer server reads what an older one stored, so every field has a default.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Memory {
    pub skipping: bool,
    session: Option<String>,
    /// What the error code of this turn's last model call settled. The result does not repeat the code.
    category: Option<FailureCategory>,
    meter: Meter,
    gauge: Gauge,
    pub inbox: Inbox,
}

impl Memory {
    pub fn interpret(&mut self, frame: &Value, folder: &Path) -> FrameKind {
        let observations = match (text(&frame["type"]), text(&frame["subtype"])) {
            ("stream_event", _) if frame["parent_tool_use_id"].is_null() => {
                return self.stream(&frame["event"]);
            }
            ("system", "init") => self.init(frame),
            ("system", "api_retry") => vec![retry(frame)],
            ("system", "thinking_tokens") | ("stream_event", _) => return FrameKind::Pulse,
            ("system", "model_fallback" | "model_refusal_fallback") => {
                vec![Observation::of_rerouting(
                    &frame["original_model"],
                    &frame["fallback_model"],
                )]
            }
            ("system", "compact_boundary") => vec![Observation::Notice(
                "the agent compacted its context".into(),
            )],
            ("assistant", _) => self.assistant(frame),
            ("user", _) => items(&frame["message"]["content"])
                .filter_map(tool_result)
                .collect(),
            ("control_request", _) => control::request(frame, folder),
            ("control_cancel_request", _) => {
                vec![Observation::RequestWithdrawn {
                    request: text(&frame["request_id"]).into(),
                }]
            }
            ("command_lifecycle", _) => Vec::from_iter(
                self.inbox
                    .follow(frame)
                    .then_some(Observation::TurnEnded(Ok(()))),
            ),
            ("rate_limit_event", _) => vec![quota(&frame["rate_limit_info"])],
            ("result", _) => self.result(frame),
            _ => return FrameKind::Filler,
        };
        observations.into()
    }

    /// An event of the model's own stream.
    fn stream(&mut self, event: &Value) -> FrameKind {
        match (text(&event["type"]), event["delta"]["text"].as_str()) {
            ("content_block_delta", Some(piece)) => FrameKind::Piece(Stream::Preview, piece.into()),
            ("message_start", _) => {
                self.gauge.begin();
                Vec::from_iter(self.count(&event["message"]["usage"])).into()
            }
            ("message_delta", _) => Vec::from_iter(
                self.count(&event["usage"])
                    .into_iter()
                    .chain(self.gauge.fill()),
            )
            .into(),
            ("content_block_delta", None) => FrameKind::Pulse,
            _ => FrameKind::Filler,
        }
    }

    /// A cap cannot wait for the turn's result, nor for the end of a call: the CLI repeats one that is cut without a word.
    fn count(&mut self, usage: &Value) -> Option<Observation> {
        Some(Observation::UsedSoFar {
            model: self.meter.model.clone(),
            usage: self.gauge.update(usage)?,
        })
    }

    /// The frame comes again with every turn.
    fn init(&mut self, frame: &Value) -> Vec<Observation> {
        self.meter.model = text(&frame["model"]).into();
        let Some(session) = frame["session_id"].as_str() else {
            return Vec::new();
        };
        if self.session.replace(session.into()).as_deref() == Some(session) {
            return Vec::new();
        }
        let failed = items(&frame["mcp_servers"]).filter(|server| server["status"] == "failed");
        let notice = |server: &Value| {
            Observation::Notice(format!(
                "the MCP server `{}` did not start",
                text(&server["name"])
            ))
        };
        let key = frame["apiKeySource"]
            .as_str()
            .filter(|source| *source != "none");
        let payer = key.map(|source| {
            Observation::Notice(format!(
                "{PAID_BY} the API key from {source}, and no subscription"
            ))
        });
        [Observation::SessionOpened {
            session: session.into(),
        }]
        .into_iter()
        .chain(payer)
        .chain(failed.map(notice))
        .collect()
    }

    fn assistant(&mut self, frame: &Value) -> Vec<Observation> {
        let is_sub_agent = !frame["parent_tool_use_id"].is_null();
        if !is_sub_agent {
            self.category = category_of_code(text(&frame["error"]));
        }
        // An error is the CLI's wording, which the result repeats. A sub-agent's reply comes back as a tool's output.
        let speaks = !is_sub_agent && frame["error"].is_null();
        let words = |value: &Value| {
            Some(text(value).to_owned()).filter(|words| speaks && !words.trim().is_empty())
        };
        let observe = |block: &Value| match text(&block["type"]) {
            "text" => words(&block["text"]).map(Observation::Said),
            "thinking" => words(&block["thinking"]).map(Observation::Thought),
            "tool_use" => Some(Observation::ToolCalled {
                call: text(&block["id"]).into(),
                tool: text(&block["name"]).into(),
                summary: control::summary(text(&block["name"]), &block["input"]),
                input: block["input"].to_string(),
            }),
            _ => None,
        };
        let used = if is_sub_agent {
            self.meter.of_sub_agent(&frame["message"])
        } else {
            None
        };
        items(&frame["message"]["content"])
            .filter_map(observe)
            .chain(used)
            .collect()
    }

    fn result(&mut self, frame: &Value) -> Vec<Observation> {
        let mut used = Vec::from_iter(self.meter.read(frame));
        // What was counted in advance is taken off these in their order.
        used.sort_by_key(|(model, _)| *model != self.meter.model);
        let mut observations = Vec::from_iter(
            used.into_iter()
                .map(|(model, usage)| Observation::Used { model, usage }),
        );
        let by_code = self.category.take();
        observations.extend(
            self.gauge
                .resize(&frame["modelUsage"][&self.meter.model]["contextWindow"]),
        );
        // A failed model call has the subtype `success`.
        let succeeded = frame["is_error"] != true && frame["subtype"] == "success";
        let is_last = self.inbox.finish(frame, !succeeded);
        if succeeded {
            observations.extend(is_last.then_some(Observation::TurnEnded(Ok(()))));
            return observations;
        }
        let errors = items(&frame["errors"])
            .map(text)
            .collect::<Vec<_>>()
            .join("; ");
        if errors.contains("No conversation found") {
            observations.push(Observation::SessionLost);
        }
        let reasons = [
            text(&frame["result"]),
            &errors,
            text(&frame["terminal_reason"]),
            text(&frame["subtype"]),
        ];
        let reason = reasons
            .into_iter()
            .find(|reason| !reason.is_empty())
            .unwrap_or("it gave no reason");
        let overflowed = (frame["terminal_reason"] == "prompt_too_long")
            .then_some(FailureCategory::ContextOverflow);
        // A limit on spending comes under the status of a rate limit.
        let is_spent = reason
            .contains("spend")
            .then_some(FailureCategory::from_text(reason));
        let by_code = is_spent
            .filter(|it| *it == FailureCategory::Billing)
            .or(by_code);
        let category = category(&frame["api_error_status"], by_code.or(overflowed));
        observations.push(failed(
            category.unwrap_or_else(|| FailureCategory::from_text(reason)),
            reason,
        ));
        observations
    }
}

fn tool_result(block: &Value) -> Option<Observation> {
    (block["type"] == "tool_result").then(|| Observation::ToolReturned {
        call: text(&block["tool_use_id"]).into(),
        output: fields::content(&block["content"]),
        failed: block["is_error"] == true,
    })
}

/// Only a subscription has one.
fn quota(limit: &Value) -> Observation {
    let share = if limit["status"] == "rejected" {
        Some(1.0)
    } else {
        limit["utilization"].as_f64()
    };
    Observation::Quota(Quota {
        used_percent: share.map(|share| (share * 100.0).round().min(100.0) as u8),
        resets_at: limit["resetsAt"]
            .as_i64()
            .and_then(|seconds| DateTime::from_timestamp(seconds, 0)),
    })
}

/// The CLI retries for minutes, even when no retry can help.
fn retry(frame: &Value) -> Observation {
    let code = frame["error"].as_str().unwrap_or("unknown");
    let cause = frame["error_status"]
        .as_u64()
        .map_or(code.into(), |status| format!("HTTP {status}, {code}"));
    match category(&frame["error_status"], category_of_code(code)) {
        Some(hopeless @ (FailureCategory::Auth | FailureCategory::Billing)) => failed(
            hopeless,
            &format!("the model's endpoint refused the request ({cause})"),
        ),
        category => Observation::Retrying {
            category,
            notice: format!(
                "the model call failed ({cause}); retry {} of {}",
                frame["attempt"], frame["max_retries"]
            ),
        },
    }
}

fn category(status: &Value, by_code: Option<FailureCategory>) -> Option<FailureCategory> {
    let by_status = status
        .as_u64()
        .and_then(|status| FailureCategory::from_status(status.try_into().ok()?));
    // An empty account is reported under statuses that otherwise mean something else.
    by_code
        .filter(|category| *category == FailureCategory::Billing)
        .or(by_status)
        .or(by_code)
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
    Observation::TurnEnded(Err(Failure::of_agent(
        category,
        format!("Claude Code failed: {reason}"),
    )))
}
