//! OpenAI's Responses protocol. Nothing is stored there, so each request carries the model's reasoning back, encrypted.

use flightdeck_domain::Usage;
use flightdeck_domain::conversation::Effort;
use serde_json::{Value, json};

use super::{Decoder, Message, ModelError, Reply, Request, ToolCall, text};

pub(super) const LAST_FRAMES: [&str; 2] = ["response.completed", "response.incomplete"];

/// From gpt-5 on, models take tools together with reasoning only here.
pub(super) fn serves(model: &str) -> bool {
    let generation = model
        .strip_prefix("gpt-")
        .and_then(|rest| rest.split(['.', '-']).next()?.parse::<u8>().ok());
    // Azure calls gpt-3.5 `gpt-35`.
    generation.is_some_and(|generation| (5..30).contains(&generation))
}

pub(super) fn body(model: &str, effort: Option<Effort>, request: &Request<'_>) -> Value {
    // A strict tool may have no optional argument, and strict is the default here.
    let tools = request.tools.iter().map(|it| {
        json!({"type": "function", "name": it.name, "description": it.description, "parameters": it.schema, "strict": false})
    });
    let mut body = json!({
        "model": model,
        "stream": true,
        "store": false,
        "instructions": request.system,
        "input": Value::from_iter(request.messages.iter().flat_map(items)),
        "tools": Value::from_iter(tools),
    });
    // The models for chat do not reason, and refuse to be asked to.
    if !model.contains("-chat") {
        body["include"] = json!(["reasoning.encrypted_content"]);
        body["reasoning"] = json!({"summary": "auto"});
        if let Some(effort) = effort {
            body["reasoning"]["effort"] = json!(effort.to_string());
        }
    }
    body
}

fn items(message: &Message) -> Vec<Value> {
    match message {
        Message::User(text) => vec![json!({"role": "user", "content": text})],
        Message::ToolResult { call, output, .. } => {
            vec![json!({"type": "function_call_output", "call_id": call, "output": output})]
        }
        // Reasoning that nothing follows is refused.
        Message::Assistant { text, calls, .. } if text.is_empty() && calls.is_empty() => Vec::new(),
        Message::Assistant {
            thinking,
            text,
            calls,
        } => {
            let reasoning = thinking
                .iter()
                .filter(|item| item["type"] == "reasoning")
                .cloned();
            let said = (!text.is_empty()).then(|| json!({"role": "assistant", "content": text}));
            let calls = calls.iter().map(|call| {
                json!({"type": "function_call", "call_id": call.id, "name": call.tool, "arguments": call.sound_arguments()})
            });
            reasoning.chain(said).chain(calls).collect()
        }
    }
}

/// Text is taken as it comes, and everything else from the frame that ends its item.
#[derive(Default)]
pub(super) struct Frames {
    ended: bool,
    is_reasoning: bool,
}

impl Decoder for Frames {
    fn take(&mut self, frame: &Value, reply: &mut Reply) -> Result<(), ModelError> {
        let item = &frame["item"];
        let response = &frame["response"];
        let delta = text(&frame["delta"]);
        reply.usage = usage(&response["usage"]).or(reply.usage);
        match text(&frame["type"]) {
            "response.output_item.added" => {
                self.is_reasoning = item["type"] == "reasoning";
                if item["type"] == "message" && !reply.text.is_empty() {
                    reply.text.push_str("\n\n");
                }
            }
            "response.output_text.delta" => reply.text.push_str(delta),
            "response.refusal.delta" => {
                reply.text.push_str(delta);
                reply.refused = true;
            }
            "response.reasoning_summary_text.delta" | "response.function_call_arguments.delta" => {
                reply.pending += delta.len()
            }
            "response.output_item.done" => {
                self.is_reasoning = false;
                reply.pending = 0;
                finish(item, reply);
            }
            kind if LAST_FRAMES.contains(&kind) => {
                self.ended = true;
                reply.truncated = response["incomplete_details"]["reason"] == "max_output_tokens";
                reply.refused |= response["incomplete_details"]["reason"] == "content_filter";
            }
            "response.failed" => {
                return Err(ModelError::reported(
                    None,
                    &json!({"error": response["error"]}).to_string(),
                ));
            }
            "error" => {
                return Err(ModelError::reported(
                    None,
                    &json!({"error": frame}).to_string(),
                ));
            }
            _ => {}
        }
        Ok(())
    }

    fn is_thinking(&self) -> bool {
        self.is_reasoning
    }

    fn is_whole(&self) -> bool {
        self.ended
    }
}

fn finish(item: &Value, reply: &mut Reply) {
    match text(&item["type"]) {
        "function_call" => reply.calls.push(ToolCall {
            id: text(&item["call_id"]).into(),
            tool: text(&item["name"]).into(),
            arguments: text(&item["arguments"]).into(),
        }),
        "reasoning" => {
            for part in item["summary"].as_array().into_iter().flatten() {
                reply.thought.extend([
                    if reply.thought.is_empty() { "" } else { "\n\n" },
                    text(&part["text"]),
                ]);
            }
            // With its id it would be looked for among the stored items.
            if let Some(content) = item["encrypted_content"].as_str() {
                reply
                    .thinking
                    .push(json!({"type": "reasoning", "summary": item["summary"], "encrypted_content": content}));
            }
        }
        _ => {}
    }
}

/// Here the input's count includes what was cached.
fn usage(counts: &Value) -> Option<Usage> {
    let cached = |name: &str| {
        counts["input_tokens_details"][name]
            .as_u64()
            .unwrap_or_default()
    };
    let read = cached("cached_tokens");
    let written = cached("cache_write_tokens");
    Some(Usage {
        uncached_input_tokens: counts["input_tokens"]
            .as_u64()?
            .saturating_sub(read)
            .saturating_sub(written),
        cache_read_tokens: read,
        cache_write_tokens: written,
        output_tokens: counts["output_tokens"].as_u64().unwrap_or_default(),
        cost: None,
    })
}
