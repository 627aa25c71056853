//! What is sent to a model and what comes back, in terms that all protocols share.

use flightdeck_domain::Usage;
use serde_json::{Map, Value};

use super::Secret;

/// For estimates.
pub const BYTES_PER_TOKEN: u64 = 4;

/// One call to a model.
pub struct Request<'a> {
    pub system: &'a str,
    pub messages: &'a [Message],
    pub tools: &'a [ToolSpec],
}

impl Request<'_> {
    /// In tokens, roughly.
    pub fn estimate(&self) -> u64 {
        let tools = self
            .tools
            .iter()
            .map(|tool| tool.description.len() + tool.schema.to_string().len());
        let messages = self.messages.iter().map(|message| match message {
            Message::User(text) | Message::ToolResult { output: text, .. } => text.len(),
            Message::Assistant { text, calls, .. } => calls
                .iter()
                .fold(text.len(), |sum, it| sum + it.arguments.len()),
        });
        tools
            .chain(messages)
            .fold(self.system.len(), |sum, bytes| sum + bytes) as u64
            / BYTES_PER_TOKEN
    }
}

/// What an unfinished call has cost.
#[derive(Clone, Copy, Debug)]
pub struct UnfinishedUsage {
    pub reported: Option<Usage>,
    /// For the rest.
    pub guess: Usage,
}

/// A tool, as a model is told of it.
#[derive(Clone, Debug)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// The JSON Schema of its arguments.
    pub schema: Value,
}

impl ToolSpec {
    /// Anthropic and OpenAI refuse a whole request for one schema with alternatives at its top. So their properties are
    /// merged, and it is left to the tool to refuse a wrong mix.
    pub fn flat(mut schema: Value) -> Value {
        let Some(top) = schema.as_object_mut() else {
            return serde_json::json!({"type": "object"});
        };
        let ways = ["allOf", "anyOf", "oneOf"].map(|keyword| top.remove(keyword));
        schema["type"] = "object".into();
        for way in ways.iter().flatten().filter_map(Value::as_array).flatten() {
            let named = way["$ref"]
                .as_str()
                .and_then(|name| schema.pointer(name.strip_prefix('#')?));
            for (name, property) in named.unwrap_or(way)["properties"]
                .as_object()
                .cloned()
                .unwrap_or_default()
            {
                if !schema["properties"].is_object() {
                    schema["properties"] = Map::new().into();
                }
                let merged = &mut schema["properties"][name];
                *merged = match merged.take() {
                    other if other.is_null() || other == property => property,
                    other => serde_json::json!({"anyOf": [other, property]}),
                };
            }
        }
        schema
    }
}

/// One entry of the history that a model is sent.
#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    User(String),
    /// `thinking` is in the endpoint's own form.
    Assistant {
        thinking: Vec<Value>,
        text: String,
        calls: Vec<ToolCall>,
    },
    ToolResult {
        call: String,
        output: String,
        failed: bool,
    },
}

/// A model's request to run a tool.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolCall {
    pub id: String,
    pub tool: String,
    /// As the model wrote them, so perhaps not JSON.
    pub arguments: String,
}

impl ToolCall {
    /// Endpoints send nothing at all for a tool that takes no arguments.
    pub fn input(&self) -> Result<Map<String, Value>, serde_json::Error> {
        if self.arguments.trim().is_empty() {
            Ok(Map::new())
        } else {
            serde_json::from_str(&self.arguments)
        }
    }

    /// Broken arguments are not sent back, since some endpoints would refuse the whole request for them.
    pub(super) fn sound_arguments(&self) -> String {
        Value::Object(self.input().unwrap_or_default()).to_string()
    }
}

/// A model's answer, as far as it has come.
#[derive(Debug, Default)]
pub struct Reply {
    /// For people to read.
    pub thought: String,
    /// For the endpoint, which wants it back unchanged.
    pub thinking: Vec<Value>,
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// `None` when the endpoint gave no counts.
    pub usage: Option<Usage>,
    /// What it may have used beyond that.
    pub guess: Usage,
    /// The bytes that have come of a part which is not whole yet.
    pub(super) pending: usize,
    /// It reached the limit on output before it was finished.
    pub truncated: bool,
    /// The model or a filter declined to finish it.
    pub refused: bool,
}

impl Reply {
    pub(super) fn size(&self) -> usize {
        let calls: usize = self.calls.iter().map(|call| 1 + call.arguments.len()).sum();
        self.thought.len() + self.thinking.len() + self.text.len() + calls + self.pending
    }

    /// `asked` is the estimate of its request.
    pub(super) fn unfinished_usage(&self, asked: Usage) -> UnfinishedUsage {
        let written = (self.size() as u64 / BYTES_PER_TOKEN)
            .saturating_sub(self.usage.map_or(0, |it| it.output_tokens));
        let guess = Usage {
            output_tokens: written,
            ..if self.usage.is_some() {
                Usage::default()
            } else {
                asked
            }
        };
        UnfinishedUsage {
            reported: self.usage,
            guess,
        }
    }

    pub(super) fn without(mut self, key: &Secret) -> Self {
        // Thinking is signed, so it can be dropped but not changed.
        self.thinking.retain(|block| !key.is_in(&block.to_string()));
        let calls = self
            .calls
            .iter_mut()
            .flat_map(|call| [&mut call.id, &mut call.tool, &mut call.arguments]);
        for text in calls.chain([&mut self.thought, &mut self.text]) {
            *text = key.hide_in(text);
        }
        self
    }
}
