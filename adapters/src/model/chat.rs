//! OpenAI's Chat Completions protocol, with the additions that compatible endpoints make for thinking.

use flightdeck_domain::conversation::Effort;
use flightdeck_domain::{MicroUsd, Usage};
use serde_json::{Value, json};

use super::{Call, Decoder, Message, ModelError, Reply, Request, text};

/// Endpoints differ in which of these holds the thinking. It goes back in the field that it came in.
const THOUGHT_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];
/// OpenRouter's and MiniMax's signed form of it.
const DETAILS: &str = "reasoning_details";

pub(super) fn body(model: &str, effort: Option<Effort>, request: &Request<'_>) -> Value {
    let mut messages = vec![json!({"role": "system", "content": request.system})];
    messages.extend(request.messages.iter().map(message));
    // Others cache by themselves. Anthropic's models must be asked to, also through a gateway.
    if model.starts_with("anthropic/") {
        for index in [0, messages.len() - 1] {
            let content = &mut messages[index]["content"];
            *content = json!([{"type": "text", "text": content, "cache_control": {"type": "ephemeral"}}]);
        }
    }
    let mut body =
        json!({"model": model, "stream": true, "stream_options": {"include_usage": true}, "messages": messages});
    if let Some(effort) = effort {
        body["reasoning_effort"] = json!(effort.to_string());
    }
    if !request.tools.is_empty() {
        let functions = request
            .tools
            .iter()
            .map(|it| json!({"name": it.name, "description": it.description, "parameters": it.schema}));
        body["tools"] = functions.map(|function| json!({"type": "function", "function": function})).collect();
    }
    body
}

fn message(message: &Message) -> Value {
    match message {
        Message::User(text) => json!({"role": "user", "content": text}),
        Message::ToolResult { call, output, .. } => json!({"role": "tool", "tool_call_id": call, "content": output}),
        Message::Assistant { thinking, text, calls } => {
            let mut message = json!({"role": "assistant", "content": text});
            for (field, value) in thinking.iter().filter_map(Value::as_object).flatten() {
                message[field] = value.clone();
            }
            if !calls.is_empty() {
                message["tool_calls"] = calls.iter().map(tool_call).collect();
            }
            message
        }
    }
}

/// Broken arguments are not sent back, since some endpoints would refuse the whole request for them.
fn tool_call(call: &Call) -> Value {
    let arguments = Value::Object(call.input().unwrap_or_default()).to_string();
    json!({"id": call.id, "type": "function", "function": {"name": call.tool, "arguments": arguments}})
}

#[derive(Default)]
pub(super) struct Frames {
    finished: bool,
    thought_field: Option<&'static str>,
    details: Vec<Value>,
    /// The endpoint's `index` for each of the reply's calls.
    indexes: Vec<Value>,
}

impl Decoder for Frames {
    fn take(&mut self, frame: &Value, reply: &mut Reply) -> Result<(), ModelError> {
        let choice = &frame["choices"][0];
        let delta = &choice["delta"];
        reply.text.extend([text(&delta["content"]), text(&delta["refusal"])]);
        if let Some(field) = THOUGHT_FIELDS.into_iter().find(|field| !text(&delta[field]).is_empty()) {
            self.thought_field = Some(field);
            reply.thought.push_str(text(&delta[field]));
        }
        delta[DETAILS].as_array().into_iter().flatten().for_each(|piece| self.add_detail(piece));
        delta["tool_calls"].as_array().into_iter().flatten().for_each(|piece| self.add_call(piece, &mut reply.calls));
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
        (self.finished, reply.truncated, reply.refused) = (true, reason == "length", reason == "content_filter");
        let plain = self.thought_field.map(|field| json!({field: reply.thought}));
        let signed = (!self.details.is_empty()).then(|| json!({DETAILS: self.details}));
        reply.thinking = signed.or(plain).into_iter().collect();
    }

    /// Some endpoints give every call the same index, or none. A new id then tells them apart.
    fn add_call(&mut self, piece: &Value, calls: &mut Vec<Call>) {
        let (id, function) = (text(&piece["id"]), &piece["function"]);
        let known = self.indexes.iter().rposition(|index| *index == piece["index"]);
        let at = known.filter(|at| id.is_empty() || calls[*at].id == id).unwrap_or_else(|| {
            self.indexes.push(piece["index"].clone());
            calls.push(Call { id: id.into(), ..Call::default() });
            calls.len() - 1
        });
        if calls[at].tool.is_empty() {
            calls[at].tool = text(&function["name"]).into();
        }
        calls[at].arguments.push_str(text(&function["arguments"]));
    }

    fn add_detail(&mut self, piece: &Value) {
        let Some(fields) = piece.as_object() else { return };
        let continues = |last: &&mut Value| {
            last["index"] == piece["index"] && last["type"] == piece["type"] && piece["data"].is_null()
        };
        let Some(last) = self.details.last_mut().filter(continues) else { return self.details.push(piece.clone()) };
        for (field, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
            last[field] = match field.as_str() {
                "text" | "summary" | "signature" => [text(&last[field]), text(value)].concat().into(),
                _ => value.clone(),
            };
        }
    }
}

/// Here the prompt's count includes what was cached. Only gateways give a cost.
fn usage(counts: &Value) -> Option<Usage> {
    let cached = |name: &str| counts["prompt_tokens_details"][name].as_u64().unwrap_or_default();
    let (read, written) = (cached("cached_tokens"), cached("cache_write_tokens"));
    Some(Usage {
        uncached_input_tokens: counts["prompt_tokens"].as_u64()?.saturating_sub(read).saturating_sub(written),
        cache_read_tokens: read,
        cache_write_tokens: written,
        output_tokens: counts["completion_tokens"].as_u64().unwrap_or_default(),
        cost: counts["cost"].as_f64().and_then(MicroUsd::from_dollars),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_closed_stream_needs_content_but_no_reason() {
        let (mut frames, mut reply) = (Frames::default(), Reply::default());
        frames.close(&mut reply);
        assert!(!frames.is_whole());
        frames.take(&json!({"choices": [{"delta": {"content": "Hello"}}]}), &mut reply).unwrap();
        assert!(!frames.is_whole());
        frames.close(&mut reply);
        assert!(frames.is_whole());
    }
}
