//! What is sent to a model and what comes back, in terms that both protocols share.

use flightdeck_domain::Usage;
use serde_json::{Map, Value};

use super::Secret;

pub struct Request<'a> {
    pub system: &'a str,
    pub messages: &'a [Message],
    pub tools: &'a [ToolSpec],
}

#[derive(Clone, Debug)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// The JSON Schema of its arguments.
    pub schema: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    User(String),
    /// `thinking` is in the endpoint's own form.
    Assistant {
        thinking: Vec<Value>,
        text: String,
        calls: Vec<Call>,
    },
    ToolResult {
        call: String,
        output: String,
        failed: bool,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Call {
    pub id: String,
    pub tool: String,
    /// As the model wrote them, so perhaps not JSON.
    pub arguments: String,
}

impl Call {
    /// Endpoints send nothing at all for a tool that takes no arguments.
    pub fn input(&self) -> Result<Map<String, Value>, serde_json::Error> {
        if self.arguments.trim().is_empty() { Ok(Map::new()) } else { serde_json::from_str(&self.arguments) }
    }
}

#[derive(Debug, Default)]
pub struct Reply {
    /// For people to read.
    pub thought: String,
    /// For the endpoint, which wants it back unchanged.
    pub thinking: Vec<Value>,
    pub text: String,
    pub calls: Vec<Call>,
    /// `None` when the endpoint gave no counts.
    pub usage: Option<Usage>,
    /// It reached the limit on output before it was finished.
    pub truncated: bool,
    /// The model or a filter declined to finish it.
    pub refused: bool,
}

impl Reply {
    pub(super) fn size(&self) -> usize {
        let calls: usize = self.calls.iter().map(|call| 1 + call.arguments.len()).sum();
        self.thought.len() + self.thinking.len() + self.text.len() + calls
    }

    pub(super) fn without(mut self, key: &Secret) -> Self {
        // Thinking is signed, so it can be dropped but not changed.
        self.thinking.retain(|block| !key.is_in(&block.to_string()));
        let calls = self.calls.iter_mut().flat_map(|call| [&mut call.id, &mut call.tool, &mut call.arguments]);
        for text in calls.chain([&mut self.thought, &mut self.text]) {
            *text = key.hide_in(text);
        }
        self
    }
}
