//! OpenAI's Chat Completions protocol, with the additions that compatible endpoints make for thinking.

use flightdeck_domain::{MicroUsd, Usage};
use serde_json::{Map, Value, json};

use super::{Decoder, Message, Model, ModelError, Reply, Request, ToolCall, text};

/// Endpoints differ in which of these holds the thinking. It goes back in the field that it came in.
const THOUGHT_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];
/// OpenRouter's and MiniMax's signed form of it.
const DETAILS: &str = "reasoning_details";

/// Where the fields are kept that an endpoint has added to each call, as Gemini does its signature.
const CALL_EXTRAS: &str = "call_extras";
/// Without a limit, OpenRouter wants credit for the most that the model could write.
const OPENROUTER_OUTPUT: u64 = 32_000;

pub(super) fn body(
    Model {
        name: model,
        effort,
        provider,
        window,
        ..
    }: &Model,
    request: &Request<'_>,
) -> Value {
    let mut messages = vec![json!({"role": "system", "content": request.system})];
    messages.extend(request.messages.iter().map(message));
    // Others cache by themselves. Anthropic's models must be asked to, also through a gateway.
    if model.starts_with("anthropic/") {
        for index in [0, messages.len() - 1] {
            let content = &mut messages[index]["content"];
            *content =
                json!([{"type": "text", "text": content, "cache_control": {"type": "ephemeral"}}]);
        }
    }
    let mut body = json!({"model": model, "stream": true, "stream_options": {"include_usage": true}, "messages": messages});
    if let Some(effort) = effort {
        body["reasoning_effort"] = json!(effort.to_string());
    }
    match provider.as_str() {
        "openrouter" => {
            body["max_tokens"] =
                json!(window.map_or(OPENROUTER_OUTPUT, |it| OPENROUTER_OUTPUT.min(it / 4)))
        }
        // Otherwise its thinking comes as part of the answer.
        "minimax" => body["reasoning_split"] = json!(true),
        _ => {}
    }
    if !request.tools.is_empty() {
        let functions = request.tools.iter().map(
            |it| json!({"name": it.name, "description": it.description, "parameters": it.schema}),
        );
        body["tools"] = functions
            .map(|function| json!({"type": "function", "function": function}))
            .collect();
    }
    body
}

fn message(message: &Message) -> Value {
    match message {
        Message::User(text) => json!({"role": "user", "content": text}),
        Message::ToolResult { call, output, .. } => {
            json!({"role": "tool", "tool_call_id": call, "content": output})
        }
        Message::Assistant {
            thinking,
            text,
            calls,
        } => {
            let mut message = json!({"role": "assistant", "content": text});
            // What has a type was kept under another protocol, before a change of model.
            for (field, value) in thinking
                .iter()
                .filter(|it| it["type"].is_null())
                .filter_map(Value::as_object)
                .flatten()
            {
                message[field] = value.clone();
            }
            let extras = message
                .as_object_mut()
                .and_then(|fields| fields.remove(CALL_EXTRAS))
                .unwrap_or_default();
            if !calls.is_empty() {
                message["tool_calls"] = calls
                    .iter()
                    .zip(0..)
                    .map(|(call, at)| tool_call(call, &extras[at]))
                    .collect();
            }
            message
        }
    }
}

fn tool_call(call: &ToolCall, extras: &Value) -> Value {
    let mut whole = Value::Object(extras.as_object().cloned().unwrap_or_default());
    whole["id"] = json!(call.id);
    whole["type"] = json!("function");
    whole["function"] = json!({"name": call.tool, "arguments": call.sound_arguments()});
    whole
}

#[derive(Default)]
pub(super) struct Frames {
    finished: bool,
    thought_field: Option<&'static str>,
    details: Vec<Value>,
    /// The endpoint's `index` for each of the reply's calls.
    indexes: Vec<Value>,
    extras: Vec<Map<String, Value>>,
}

impl Decoder for Frames {
    fn take(&mut self, frame: &Value, reply: &mut Reply) -> Result<(), ModelError> {
        let choice = &frame["choices"][0];
        let delta = &choice["delta"];
        reply
            .text
            .extend([text(&delta["content"]), text(&delta["refusal"])]);
        if let Some(field) = THOUGHT_FIELDS
            .into_iter()
            .find(|field| !text(&delta[field]).is_empty())
        {
            self.thought_field = Some(field);
            reply.thought.push_str(text(&delta[field]));
        }
        for piece in delta[DETAILS].as_array().into_iter().flatten() {
            self.add_detail(piece);
            reply.thought.extend(
                piece["text"]
                    .as_str()
                    .filter(|_| self.thought_field.is_none()),
            );
        }
        delta["tool_calls"]
            .as_array()
            .into_iter()
            .flatten()
            .for_each(|piece| self.add_call(piece, &mut reply.calls));
        reply.usage = usage(&frame["usage"]).or(reply.usage);

        match text(&choice["finish_reason"]) {
            "" => {}
            "error" => return Err(ModelError::broken("ended in an error")),
            reason => self.finish(reason, reply),
        }
        Ok(())
    }

    /// Some local servers give no reason before they end a stream.
    fn close(&mut self, reply: &mut Reply) {
        if !self.finished && reply.size() > 0 {
            self.finish("stop", reply);
        }
    }

    fn is_whole(&self) -> bool {
        self.finished
    }
}

impl Frames {
    fn finish(&mut self, reason: &str, reply: &mut Reply) {
        self.finished = true;
        reply.truncated = reason == "length";
        reply.refused = reason == "content_filter";
        let plain = self
            .thought_field
            .map(|field| json!({field: reply.thought}));
        let signed = (!self.details.is_empty()).then(|| json!({DETAILS: self.details}));
        let extras = self
            .extras
            .iter()
            .any(|fields| !fields.is_empty())
            .then(|| json!({CALL_EXTRAS: self.extras}));
        reply.thinking = signed.or(plain).into_iter().chain(extras).collect();
    }

    /// Some endpoints give every call the same index, or none. A new id then tells them apart.
    fn add_call(&mut self, piece: &Value, calls: &mut Vec<ToolCall>) {
        let id = text(&piece["id"]);
        let function = &piece["function"];
        let known = self
            .indexes
            .iter()
            .rposition(|index| *index == piece["index"]);
        let at = known
            .filter(|at| id.is_empty() || calls[*at].id == id)
            .unwrap_or_else(|| {
                self.indexes.push(piece["index"].clone());
                self.extras.push(Map::new());
                calls.push(ToolCall {
                    id: id.into(),
                    ..ToolCall::default()
                });
                calls.len() - 1
            });
        let is_extra = |name: &str| !["index", "id", "type", "function"].contains(&name);
        let extras = piece
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, value)| is_extra(name) && !value.is_null());
        self.extras[at].extend(extras.map(|(name, value)| (name.clone(), value.clone())));
        if calls[at].tool.is_empty() {
            calls[at].tool = text(&function["name"]).into();
        }
        calls[at].arguments.push_str(text(&function["arguments"]));
    }

    fn add_detail(&mut self, piece: &Value) {
        let Some(fields) = piece.as_object() else {
            return;
        };
        let continues = |last: &&mut Value| {
            last["index"] == piece["index"]
                && last["type"] == piece["type"]
                && piece["data"].is_null()
        };
        let Some(last) = self.details.last_mut().filter(continues) else {
            return self.details.push(piece.clone());
        };
        for (field, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
            last[field] = match field.as_str() {
                "text" | "summary" | "signature" => {
                    [text(&last[field]), text(value)].concat().into()
                }
                _ => value.clone(),
            };
        }
    }
}

/// Here the prompt's count includes what was cached. Only gateways give a cost.
fn usage(counts: &Value) -> Option<Usage> {
    let cached = |name: &str| {
        counts["prompt_tokens_details"][name]
            .as_u64()
            .unwrap_or_default()
    };
    let read = cached("cached_tokens");
    let written = cached("cache_write_tokens");
    // With the user's own key for the provider, the cost is only the gateway's fee.
    let upstream = if counts["is_byok"] == true {
        counts["cost_details"]["upstream_inference_cost"].as_f64()
    } else {
        Some(0.0)
    };
    Some(Usage {
        uncached_input_tokens: counts["prompt_tokens"]
            .as_u64()?
            .saturating_sub(read)
            .saturating_sub(written),
        cache_read_tokens: read,
        cache_write_tokens: written,
        output_tokens: counts["completion_tokens"].as_u64().unwrap_or_default(),
        cost: counts["cost"]
            .as_f64()
            .zip(upstream)
            .and_then(|(fee, upstream)| MicroUsd::from_dollars(fee + upstream)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_closed_stream_needs_content_but_no_reason() {
        let mut frames = Frames::default();
        let mut reply = Reply::default();
        frames.close(&mut reply);
        assert!(!frames.is_whole());
        frames
            .take(
                &json!({"choices": [{"delta": {"content": "Hello"}}]}),
                &mut reply,
            )
            .unwrap();
        assert!(!frames.is_whole());
        frames.close(&mut reply);
        assert!(frames.is_whole());
    }
}
