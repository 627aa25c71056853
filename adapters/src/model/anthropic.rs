//! Anthropic's Messages protocol.

use flightdeck_domain::conversation::Effort;
use serde_json::{Value, json};

use super::{Decoder, Message, ModelError, Reply, Request, ToolCall, text};

pub(super) const VERSION: &str = "2023-06-01";
pub(super) const LAST_FRAME: &str = "message_stop";

pub(super) fn body(model: &str, effort: Option<Effort>, request: &Request<'_>) -> Value {
    let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
    for (role, blocks) in request
        .messages
        .iter()
        .map(blocks)
        .filter(|(_, blocks)| !blocks.is_empty())
    {
        match turns.last_mut() {
            Some((last, so_far)) if *last == role => so_far.extend(blocks),
            _ => turns.push((role, blocks)),
        }
    }
    // The newest mark writes the cache. The one before it reads what the last call wrote, however much came since.
    let cached = json!({"type": "ephemeral"});
    let ends = turns
        .iter_mut()
        .rev()
        .filter(|(role, _)| *role == "user")
        .filter_map(|(_, blocks)| blocks.last_mut());
    ends.take(2)
        .for_each(|block| block["cache_control"] = cached.clone());

    let (max_tokens, thinking) = allowance(model);
    let mut body = json!({
        "model": model,
        "stream": true,
        "max_tokens": max_tokens,
        "system": [{"type": "text", "text": request.system, "cache_control": cached}],
        "messages": turns.iter().map(|(role, content)| json!({"role": role, "content": content})).collect::<Value>(),
    });
    if !request.tools.is_empty() {
        let tools = request.tools.iter();
        body["tools"] = tools
            .map(|it| json!({"name": it.name, "description": it.description, "input_schema": it.schema}))
            .collect();
    }
    if let Some(thinking) = thinking {
        body["thinking"] = thinking;
    }
    match (effort, body["thinking"]["type"].as_str()) {
        (Some(Effort::Low), Some("enabled")) => body["thinking"]["budget_tokens"] = json!(2000),
        (Some(Effort::High), Some("enabled")) => body["thinking"]["budget_tokens"] = json!(24_000),
        (Some(effort), Some("adaptive")) => {
            body["output_config"] = json!({"effort": effort.to_string()})
        }
        _ => {}
    }
    body
}

/// How much a model may write, and how it is asked to think. Each generation refuses the others' ways.
fn allowance(model: &str) -> (u32, Option<Value>) {
    const WITH_BUDGET: [&str; 5] = ["-3-7", "-4-0", "-4-1", "-4-2025", "-4-5"];
    if !model.starts_with("claude-") {
        (8192, None)
    } else if WITH_BUDGET.iter().any(|version| model.contains(version)) {
        (
            32_000,
            Some(json!({"type": "enabled", "budget_tokens": 10_000})),
        )
    } else if model.starts_with("claude-3") {
        (4096, None)
    } else {
        let is_large = ["-opus-", "-fable-"]
            .iter()
            .any(|family| model.contains(family));
        // By default these hide their thinking, and with it what they say between tool calls.
        (
            if is_large { 128_000 } else { 64_000 },
            Some(json!({"type": "adaptive", "display": "summarized"})),
        )
    }
}

fn blocks(message: &Message) -> (&'static str, Vec<Value>) {
    let said =
        |text: &str| (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text}));
    match message {
        Message::User(text) => ("user", said(text).into_iter().collect()),
        Message::ToolResult {
            call,
            output,
            failed,
        } => (
            "user",
            vec![
                json!({"type": "tool_result", "tool_use_id": call, "content": output, "is_error": failed}),
            ],
        ),
        Message::Assistant {
            thinking,
            text,
            calls,
        } => {
            let calls = calls.iter().map(
                |call| json!({"type": "tool_use", "id": call.id, "name": call.tool, "input": call.input().unwrap_or_default()}),
            );
            let content: Vec<_> = said(text).into_iter().chain(calls).collect();
            // A message of nothing but thinking is refused.
            (
                "assistant",
                if content.is_empty() {
                    content
                } else {
                    [thinking.clone(), content].concat()
                },
            )
        }
    }
}

/// Blocks come one after another, so a delta belongs to the last one of its kind.
#[derive(Default)]
pub(super) struct Frames {
    stopped: bool,
    is_thinking: bool,
}

impl Decoder for Frames {
    fn take(&mut self, frame: &Value, reply: &mut Reply) -> Result<(), ModelError> {
        let block = &frame["content_block"];
        let delta = &frame["delta"];
        if matches!(
            text(&frame["type"]),
            "content_block_start" | "content_block_stop"
        ) {
            self.is_thinking = block["type"] == "thinking";
        }
        match text(&frame["type"]) {
            "message_start" => count(&frame["message"]["usage"], reply),
            "content_block_start" => match text(&block["type"]) {
                "text" => reply.text.push_str(text(&block["text"])),
                "thinking" | "redacted_thinking" => reply.thinking.push(block.clone()),
                "tool_use" => reply.calls.push(ToolCall {
                    id: text(&block["id"]).into(),
                    tool: text(&block["name"]).into(),
                    arguments: String::new(),
                }),
                _ => {}
            },
            "content_block_delta" => {
                add(delta, reply).ok_or_else(|| ModelError::broken("adds to no block"))?
            }
            "message_delta" => {
                count(&frame["usage"], reply);
                let reason = text(&delta["stop_reason"]);
                self.stopped |= !reason.is_empty();
                reply.refused |= reason == "refusal";
                reply.truncated |= matches!(reason, "max_tokens" | "model_context_window_exceeded");
            }
            // The protocol gains kinds of frame without notice, and asks clients to pass over them.
            _ => {}
        }
        Ok(())
    }

    fn is_thinking(&self) -> bool {
        self.is_thinking
    }

    fn is_whole(&self) -> bool {
        self.stopped
    }
}

fn add(delta: &Value, reply: &mut Reply) -> Option<()> {
    match text(&delta["type"]) {
        "text_delta" => reply.text.push_str(text(&delta["text"])),
        "input_json_delta" => reply
            .calls
            .last_mut()?
            .arguments
            .push_str(text(&delta["partial_json"])),
        "thinking_delta" | "signature_delta" => {
            reply.thought.push_str(text(&delta["thinking"]));
            let block = reply.thinking.last_mut()?;
            for field in ["thinking", "signature"] {
                block[field] = [text(&block[field]), text(&delta[field])].concat().into();
            }
        }
        _ => {}
    }
    Some(())
}

/// Each count is a running total, so a later one replaces an earlier.
fn count(counts: &Value, reply: &mut Reply) {
    if counts.is_object() {
        let usage = reply.usage.get_or_insert_default();
        for (name, total) in [
            ("input_tokens", &mut usage.uncached_input_tokens),
            ("cache_read_input_tokens", &mut usage.cache_read_tokens),
            ("cache_creation_input_tokens", &mut usage.cache_write_tokens),
            ("output_tokens", &mut usage.output_tokens),
        ] {
            *total = counts[name].as_u64().unwrap_or(*total);
        }
    }
}
