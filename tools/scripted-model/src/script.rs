//! What the model will do, and what it has been asked, in terms that every wire format shares.

use std::collections::VecDeque;

use serde_json::Value;
use tokio::sync::watch;

/// Tokens. The three input counts do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

/// The answer to one request.
#[derive(Clone, Debug)]
pub struct Step {
    pub(crate) reply: Reply,
    pub(crate) usage: Usage,
    hold: Option<Hold>,
}

#[derive(Clone, Debug)]
pub(crate) enum Reply {
    Text(String),
    ToolCall { tool: String, input: Value },
    Error { status: u16, message: String },
}

impl Step {
    const USUAL_USAGE: Usage = Usage { input: 100, cache_read: 0, cache_write: 0, output: 10 };

    /// Says `text` and ends the turn. Like a tool call, it uses 100 tokens in and 10 out unless told otherwise.
    pub fn text(text: impl Into<String>) -> Self {
        Self { reply: Reply::Text(text.into()), usage: Self::USUAL_USAGE, hold: None }
    }

    pub fn tool(tool: impl Into<String>, input: Value) -> Self {
        Self { reply: Reply::ToolCall { tool: tool.into(), input }, usage: Self::USUAL_USAGE, hold: None }
    }

    /// An HTTP error. It reports no usage.
    pub fn error(status: u16, message: impl Into<String>) -> Self {
        Self { reply: Reply::Error { status, message: message.into() }, usage: Usage::default(), hold: None }
    }

    pub fn using(self, usage: Usage) -> Self {
        Self { usage, ..self }
    }

    /// The request is recorded at once, but answered only after [`Hold::release`].
    pub fn held_by(self, hold: &Hold) -> Self {
        Self { hold: Some(hold.clone()), ..self }
    }
}

/// Keeps steps from being answered, so that a test can act while an agent waits for its model.
#[derive(Clone, Debug, Default)]
pub struct Hold(watch::Sender<bool>);

impl Hold {
    pub fn release(&self) {
        self.0.send_replace(true);
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub model: String,
    pub key: Option<String>,
    /// The names of the tools that were offered.
    pub tools: Vec<String>,
    /// All of it, in the wire's own format.
    pub body: Value,
}

impl Request {
    /// Whether `text` is part of any string in the request: a message, a tool's output or the system prompt.
    pub fn mentions(&self, text: &str) -> bool {
        fn holds(value: &Value, text: &str) -> bool {
            match value {
                Value::String(string) => string.contains(text),
                Value::Array(items) => items.iter().any(|item| holds(item, text)),
                Value::Object(fields) => fields.values().any(|field| holds(field, text)),
                _ => false,
            }
        }
        holds(&self.body, text)
    }
}

#[derive(Default)]
pub(crate) struct Record {
    steps: VecDeque<Step>,
    pub requests: Vec<Request>,
    pub reported: Usage,
}

#[derive(Default)]
pub(crate) struct Script(watch::Sender<Record>);

impl Script {
    pub fn extend(&self, steps: impl IntoIterator<Item = Step>) {
        self.0.send_modify(|record| record.steps.extend(steps));
    }

    pub fn record(&self) -> watch::Receiver<Record> {
        self.0.subscribe()
    }

    /// The step that answers `request`, and the request's number, from which a wire format makes its ids.
    pub async fn answer(&self, request: Request) -> (usize, Step) {
        // Agents make side calls, for a title say, when they please. Those offer no tools, and are free.
        if request.tools.is_empty() {
            return (0, Step::text("Scripted").using(Usage::default()));
        }
        let (mut number, mut next) = (0, None);
        self.0.send_modify(|record| {
            record.requests.push(request);
            (number, next) = (record.requests.len(), record.steps.pop_front());
        });
        let step = next.unwrap_or_else(|| Step::error(400, "the script has no step left"));
        if let Some(Hold(released)) = &step.hold {
            // It cannot fail, since the step keeps a sender.
            let _ = released.subscribe().wait_for(|released| *released).await;
        }
        if !matches!(step.reply, Reply::Error { .. }) {
            self.0.send_modify(|Record { reported, .. }| {
                reported.input += step.usage.input;
                reported.cache_read += step.usage.cache_read;
                reported.cache_write += step.usage.cache_write;
                reported.output += step.usage.output;
            });
        }
        (number, step)
    }
}
