//! What the model will do, and what it has been asked, in terms that every wire format shares.

use std::collections::VecDeque;

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use tokio::sync::watch;

use crate::strictness::Refusal;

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
    /// Tool calls that follow the reply, in the same message.
    further_calls: Vec<(String, Value)>,
    pub(crate) thinking: Option<String>,
    retry_after: Option<u64>,
    fault: Option<Fault>,
}

/// A way for a reply to go wrong after it has begun.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The stream stops before the frame that says why the reply ended.
    Cut,
    /// The second frame is not JSON.
    Garbled,
    /// The second frame is of a kind that no client knows. The rest is sound.
    Novel,
    /// The arguments of each tool call lack their end.
    BrokenArguments,
}

#[derive(Clone, Debug)]
pub(crate) enum Reply {
    Text(String),
    ToolCall { tool: String, input: Value },
    Error { status: u16, message: String },
}

impl Step {
    const USUAL_USAGE: Usage = Usage {
        input: 100,
        cache_read: 0,
        cache_write: 0,
        output: 10,
    };

    fn of(reply: Reply, usage: Usage) -> Self {
        Self {
            reply,
            usage,
            hold: None,
            further_calls: Vec::new(),
            thinking: None,
            retry_after: None,
            fault: None,
        }
    }

    /// Says `text` and ends the turn. Like a tool call, it uses 100 tokens in and 10 out unless told otherwise.
    pub fn text(text: impl Into<String>) -> Self {
        Self::of(Reply::Text(text.into()), Self::USUAL_USAGE)
    }

    pub fn tool(tool: impl Into<String>, input: Value) -> Self {
        Self::of(
            Reply::ToolCall {
                tool: tool.into(),
                input,
            },
            Self::USUAL_USAGE,
        )
    }

    /// An HTTP error. It reports no usage.
    pub fn error(status: u16, message: impl Into<String>) -> Self {
        Self::of(
            Reply::Error {
                status,
                message: message.into(),
            },
            Usage::default(),
        )
    }

    pub fn using(self, usage: Usage) -> Self {
        Self { usage, ..self }
    }

    /// The request is recorded at once, but answered only after [`Hold::release`].
    pub fn held_by(self, hold: &Hold) -> Self {
        Self {
            hold: Some(hold.clone()),
            ..self
        }
    }

    /// Calls one more tool in the same reply.
    pub fn and_tool(mut self, tool: impl Into<String>, input: Value) -> Self {
        self.further_calls.push((tool.into(), input));
        self
    }

    /// Thinks first.
    pub fn thinking(self, thought: impl Into<String>) -> Self {
        Self {
            thinking: Some(thought.into()),
            ..self
        }
    }

    /// Gives an error a `retry-after` header.
    pub fn retry_after(self, seconds: u64) -> Self {
        Self {
            retry_after: Some(seconds),
            ..self
        }
    }

    pub fn with_fault(self, fault: Fault) -> Self {
        Self {
            fault: Some(fault),
            ..self
        }
    }

    /// Each call's tool, and its arguments as they go on the wire.
    pub(crate) fn calls(&self) -> Vec<(&str, String)> {
        let first = match &self.reply {
            Reply::ToolCall { tool, input } => Some((tool, input)),
            _ => None,
        };
        let calls = first
            .into_iter()
            .chain(self.further_calls.iter().map(|(tool, input)| (tool, input)));
        let spell = |input: &Value| {
            let mut arguments = input.to_string();
            if self.fault == Some(Fault::BrokenArguments) {
                arguments.pop();
            }
            arguments
        };
        calls
            .map(|(tool, input)| (tool.as_str(), spell(input)))
            .collect()
    }

    /// The event stream made of the frames of the `content` and those of the `ending`, with the step's fault.
    pub(crate) fn stream(&self, mut content: Vec<String>, ending: Vec<String>) -> Response {
        match self.fault {
            Some(Fault::Garbled) => content.insert(1, "data: {\"type\": <html>\n\n".into()),
            Some(Fault::Novel) => {
                content.insert(1, "event: novelty\ndata: {\"type\":\"novelty\"}\n\n".into())
            }
            _ => {}
        }
        if self.fault != Some(Fault::Cut) {
            content.extend(ending);
        }
        (
            [(header::CONTENT_TYPE, "text/event-stream")],
            content.concat(),
        )
            .into_response()
    }

    pub(crate) fn refusal(&self, status: u16, body: Value) -> Response {
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let wait = self
            .retry_after
            .map(|seconds| [(header::RETRY_AFTER, seconds.to_string())]);
        (status, wait, Json(body)).into_response()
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
    pub upgrade: Option<StatusCode>,
}

#[derive(Default)]
pub(crate) struct Script(watch::Sender<Record>);

impl Script {
    pub fn extend(&self, steps: impl IntoIterator<Item = Step>) {
        self.0.send_modify(|record| record.steps.extend(steps));
    }

    pub fn answer_upgrades(&self, status: StatusCode) {
        self.0.send_modify(|record| record.upgrade = Some(status));
    }

    pub fn record(&self) -> watch::Receiver<Record> {
        self.0.subscribe()
    }

    /// The step that answers `request`, and the request's number, from which a wire format makes its ids.
    pub async fn answer(&self, request: Request, verdict: Result<(), Refusal>) -> (usize, Step) {
        if let Err((status, message)) = verdict {
            return (0, Step::error(status, message));
        }
        // Agents make side calls, for a title say, when they please. Those offer no tools, and are free.
        if request.tools.is_empty() {
            return (0, Step::text("Scripted").using(Usage::default()));
        }
        let mut number = 0;
        let mut next = None;
        self.0.send_modify(|record| {
            record.requests.push(request);
            number = record.requests.len();
            next = record.steps.pop_front();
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
