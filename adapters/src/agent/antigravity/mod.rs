//! The Antigravity driver: `agy` over its stream-json. It is written from documents, and has not met the real program.
//!
//! The stream has no way to ask. Under `Auto` nothing needs to; otherwise `agy` refuses whatever its own settings do
//! not allow, and the transcript says so.

use std::collections::BTreeSet;

use flightdeck_domain::conversation::ContextFill;
use flightdeck_domain::{Failure, FailureCategory, Usage, headline};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::lines::{self, FrameKind, Stream};
use super::{Driver, DriverState, Input, Invocation, Observation, Reading, Start, exit, preamble};
use crate::runner::{Exit, RunInput};

/// By itself it ends a turn after five minutes. Flightdeck has its own deadlines.
const PROTOCOL: [&str; 3] = [
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--print-timeout=720h",
];

/// The arguments that say best what a call is about.
const SUBJECTS: [&str; 7] = [
    "CommandLine",
    "TargetFile",
    "AbsolutePath",
    "DirectoryPath",
    "Query",
    "Pattern",
    "Url",
];

const CANNOT_ASK: &str = "Antigravity cannot ask for permission, so it refuses the commands and edits that its own \
    settings do not allow. Use the `auto` permission mode to allow them all.";

pub(super) struct Antigravity {
    pub start: Start,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Memory {
    skipping: bool,
    instructed: bool,
    model: Option<String>,
    /// The steps of the tool calls that have not returned.
    open_calls: BTreeSet<u64>,
    /// Whether a step of this turn has held speech, which the result then repeats.
    has_spoken: bool,
}

impl Driver for Antigravity {
    fn invocation(&self) -> Invocation {
        let start = &self.start;
        let mut args = Vec::from(PROTOCOL.map(String::from));
        args.push(
            if self.is_auto() {
                "--dangerously-skip-permissions"
            } else {
                "--mode=accept-edits"
            }
            .into(),
        );
        args.push(format!("--add-dir={}", start.folder.display()));
        args.extend(start.model.as_ref().map(|model| format!("--model={model}")));
        args.extend(
            start
                .session
                .as_ref()
                .map(|session| format!("--conversation={session}")),
        );
        let args = [start.args.clone(), args].concat();
        Invocation {
            program: start.program.clone(),
            args,
            variables: Default::default(),
        }
    }

    fn encode(&self, state: &mut DriverState, _: u64, input: &Input<'_>) -> RunInput {
        // It never asks, and can be neither steered nor interrupted.
        let Input::Message { text } = input else {
            return RunInput {
                bytes: Vec::new(),
                last: false,
            };
        };
        let mut memory = Memory::deserialize(&*state).unwrap_or_default();
        let is_first = !std::mem::replace(&mut memory.instructed, true);
        *state = json!(memory);
        let content = self
            .start
            .instructions
            .as_deref()
            .filter(|_| is_first)
            .map(preamble)
            .unwrap_or_default()
            + text;
        let frame = json!({"event": "user", "message": {"content": content}});
        RunInput {
            bytes: format!("{frame}\n").into_bytes(),
            last: false,
        }
    }

    fn read(&self, state: &mut DriverState, stdout: &[u8], at_end: bool) -> Reading {
        let mut memory = Memory::deserialize(&*state).unwrap_or_default();
        let mut skipping = memory.skipping;
        let reading = lines::read(stdout, at_end, &mut skipping, |frame| match frame["event"]
            .as_str()
        {
            Some("init") => self.begun(&mut memory, frame).into(),
            Some("step_update") => self.stepped(&mut memory, &frame["step_update"]),
            Some("result") => memory.ended(&frame["result"]).into(),
            _ => FrameKind::Filler,
        });
        memory.skipping = skipping;
        *state = json!(memory);
        reading
    }

    fn exited(&self, exit: &Exit, stderr: &str) -> Result<(), Failure> {
        Err(exit::failure("Antigravity", exit, stderr))
    }
}

impl Antigravity {
    fn is_auto(&self) -> bool {
        self.start.conduct.never_asks()
    }

    fn begun(&self, memory: &mut Memory, frame: &Value) -> Vec<Observation> {
        memory.model = frame["init"]["model"]
            .as_str()
            .map(|model| headline(model, 200));
        let session = frame["conversation_id"]
            .as_str()
            .filter(|session| !session.is_empty());
        let opened = session.map(|session| Observation::SessionOpened {
            session: session.into(),
        });
        opened
            .into_iter()
            .chain((!self.is_auto()).then(|| Observation::Notice(CANNOT_ASK.into())))
            .collect()
    }

    fn stepped(&self, memory: &mut Memory, step: &Value) -> FrameKind {
        let is_over = step["state"]
            .as_str()
            .is_some_and(|state| state != "ACTIVE");
        let used = if is_over {
            self.used(memory, &step["usage"])
        } else {
            Vec::new()
        };
        match step["step_type"].as_str() {
            Some("agent_response") => {
                let piece = step["text_delta"].as_str().unwrap_or_default().to_owned();
                memory.has_spoken |= !piece.trim().is_empty();
                if is_over {
                    FrameKind::LastPiece(Stream::Speech, piece, used)
                } else {
                    FrameKind::Piece(Stream::Speech, piece)
                }
            }
            Some("tool") => [memory.tool(step, is_over), used].concat().into(),
            _ if used.is_empty() => FrameKind::Filler,
            _ => used.into(),
        }
    }

    /// One model call's. The result's figures are running totals for the whole session, so they are not used.
    fn used(&self, memory: &Memory, usage: &Value) -> Vec<Observation> {
        let count = |name: &str| usage[name].as_u64().unwrap_or(0);
        let usage = Usage {
            uncached_input_tokens: count("input_tokens"),
            cache_read_tokens: count("cache_read_tokens"),
            output_tokens: count("output_tokens"),
            ..Usage::default()
        };
        if usage == Usage::default() {
            return Vec::new();
        }
        let model = self
            .start
            .model
            .as_deref()
            .or(memory.model.as_deref())
            .unwrap_or("unknown")
            .to_owned();
        let fill = ContextFill {
            used: usage.input_tokens(),
            size: None,
        };
        vec![
            Observation::Used { model, usage },
            Observation::Context(fill),
        ]
    }
}

impl Memory {
    fn tool(&mut self, step: &Value, is_over: bool) -> Vec<Observation> {
        let index = step["step_index"].as_u64().unwrap_or(0);
        let info = &step["tool_info"];
        let call = format!("step-{index}");
        let arguments = &info["parameters"];
        let called = self
            .open_calls
            .insert(index)
            .then(|| Observation::ToolCalled {
                call: call.clone(),
                tool: step["tool_name"]
                    .as_str()
                    .or(info["name"].as_str())
                    .unwrap_or("tool")
                    .into(),
                summary: SUBJECTS
                    .iter()
                    .find_map(|name| arguments[name].as_str())
                    .unwrap_or_default()
                    .into(),
                input: arguments.to_string(),
            });
        let returned = (is_over && self.open_calls.remove(&index)).then(|| {
            let error = info["error"]["message"].as_str();
            let output = error.or(info["output"].as_str()).unwrap_or_default().into();
            Observation::ToolReturned {
                call,
                output,
                failed: error.is_some() || step["state"] != "DONE",
            }
        });
        called.into_iter().chain(returned).collect()
    }

    fn ended(&mut self, result: &Value) -> Vec<Observation> {
        let text = |name: &str| result[name].as_str().filter(|text| !text.trim().is_empty());
        let has_spoken = std::mem::take(&mut self.has_spoken);
        self.open_calls.clear();
        if result["status"] == "SUCCESS" {
            let said = text("response")
                .filter(|_| !has_spoken)
                .map(|text| Observation::Said(text.into()));
            return said
                .into_iter()
                .chain([Observation::TurnEnded(Ok(()))])
                .collect();
        }
        let reason = headline(
            text("error")
                .or(text("status"))
                .unwrap_or("it gave no reason"),
            2000,
        );
        let failure = Failure::of_agent(
            FailureCategory::from_text(&reason),
            format!("Antigravity failed: {reason}"),
        );
        vec![Observation::TurnEnded(Err(failure))]
    }
}

#[cfg(test)]
mod tests;
