//! A turn: the updates that arrive while a prompt is out, and the response that ends it.

use std::collections::BTreeMap;

use agent_client_protocol_schema::v1::{ContentBlock, ContentChunk, SessionUpdate, StopReason};
use flightdeck_domain::agent::AcpDialect;
use flightdeck_domain::conversation::ContextFill;
use flightdeck_domain::{Failure, FailureCategory};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::outgoing::OwnRequest;
use super::permission::Ticket;
use super::tools::OpenCall;
use super::{Acp, Memory, failure};
use crate::agent::Observation;
use crate::agent::lines::{FrameKind, Stream};

/// OpenCode answers an overflow with a summary and another try, without end, and the summaries are all that shows.
/// Otherwise it goes on from a message only to compact once, which makes three in a row.
const MOST_MESSAGES_IN_A_ROW: u32 = 3;

const FORGETS: &str = "Gemini CLI reports no tokens for an interrupted turn. If it was waiting for its model it also \
    forgets the turn, so repeat whatever it still needs to know.";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Turn {
    pub cancelled: bool,
    /// By their ids.
    pub calls: BTreeMap<String, OpenCall>,
    /// The requests for permission that wait for a person, by [`Request::request`](crate::agent::Request).
    pub tickets: BTreeMap<String, Ticket>,
    /// Whether the model has called a tool in it.
    pub has_called: bool,
    message: Option<String>,
    /// The messages since the last tool call or prompt.
    messages_in_a_row: u32,
}

impl Turn {
    pub fn note_progress(&mut self) {
        self.messages_in_a_row = 0;
    }

    /// `None` if the request is no longer open.
    pub fn settle(&mut self, request: &str) -> Option<Ticket> {
        self.tickets.remove(request)
    }

    /// The requests that were open.
    pub fn cancel(&mut self) -> Vec<Ticket> {
        self.cancelled = true;
        std::mem::take(&mut self.tickets).into_values().collect()
    }
}

impl Acp {
    pub(super) fn updated(&self, memory: &mut Memory, params: &Value) -> FrameKind {
        let update = SessionUpdate::deserialize(&params["update"]).ok();
        let is_in_turn = memory.is_in_turn();
        match update.filter(|_| params["sessionId"] == *memory.session) {
            Some(SessionUpdate::UsageUpdate(update)) => {
                memory.meter.note(update.cost.as_ref(), memory.ready);
                // After a failed call, OpenCode reports an empty context.
                let fill = ContextFill {
                    used: update.used,
                    size: Some(update.size).filter(|size| *size > 0),
                };
                Vec::from_iter((fill.used > 0).then_some(Observation::Context(fill))).into()
            }
            // Such as the history that loading a session replays.
            _ if !is_in_turn => FrameKind::Filler,
            Some(SessionUpdate::AgentMessageChunk(chunk)) => self.spoke(memory, chunk),
            Some(SessionUpdate::AgentThoughtChunk(ContentChunk {
                content: ContentBlock::Text(thought),
                ..
            })) => {
                match failure::retry_in(&thought.text)
                    .filter(|_| self.dialect == AcpDialect::Gemini)
                {
                    Some(retrying) => vec![retrying].into(),
                    None => FrameKind::Piece(Stream::Thought, thought.text),
                }
            }
            Some(SessionUpdate::ToolCall(call)) => self
                .tool_updated(&mut memory.turn, &call.into(), true)
                .into(),
            Some(SessionUpdate::ToolCallUpdate(update)) => {
                self.tool_updated(&mut memory.turn, &update, false).into()
            }
            Some(SessionUpdate::Plan(_)) => Vec::from_iter(Observation::of_plan(
                &params["update"]["entries"],
                "content",
            ))
            .into(),
            _ => FrameKind::Filler,
        }
    }

    /// The pieces of the open message are read again and again, which changes nothing after the first time.
    fn spoke(&self, memory: &mut Memory, chunk: ContentChunk) -> FrameKind {
        let ContentBlock::Text(piece) = chunk.content else {
            return FrameKind::Filler;
        };
        let message = chunk.message_id.map(|id| id.to_string());
        if message.is_none() || message == memory.turn.message {
            return FrameKind::Piece(Stream::Speech, piece.text);
        }
        memory.turn.message = message;
        memory.turn.messages_in_a_row += 1;
        if self.dialect == AcpDialect::OpenCode
            && memory.turn.messages_in_a_row > MOST_MESSAGES_IN_A_ROW
        {
            let message =
                "OpenCode compacted its context again and again, and it still did not fit";
            return end(
                memory,
                Err(Failure::of_agent(FailureCategory::ContextOverflow, message)),
            )
            .into();
        }
        FrameKind::FirstPiece(Stream::Speech, piece.text)
    }

    pub(super) fn prompt_returned(
        &self,
        memory: &mut Memory,
        reply: Result<&Value, &Value>,
    ) -> Vec<Observation> {
        // A steer is a prompt too. All of a turn's prompts return with the same figures, so only the last one counts.
        if reply.is_ok() && memory.is_in_turn() {
            return Vec::new();
        }
        let model = memory
            .model
            .as_deref()
            .or(self.start.model.as_deref())
            .unwrap_or("unknown");
        let mut used = memory
            .meter
            .read(self.dialect, model, reply.unwrap_or(&Value::Null));
        // A turn that was refused at its first call has cost nothing.
        if used.is_empty() && (memory.turn.cancelled || memory.turn.has_called) {
            used.extend(self.uncounted(memory));
        }
        let outcome = match reply {
            _ if memory.turn.cancelled => Ok(()),
            Ok(result) => self.stopped(StopReason::deserialize(&result["stopReason"]).ok()),
            Err(error) => Err(failure::of_error(&format!("{} failed", self.name()), error)),
        };
        let is_forgetful = self.dialect == AcpDialect::Gemini && memory.turn.cancelled;
        // The instructions may have led the message that is forgotten.
        memory.instructed &= !is_forgetful;
        let warning = Vec::from_iter(is_forgetful.then(|| Observation::Notice(FORGETS.into())));
        [used, warning, end(memory, outcome)].concat()
    }

    pub(super) fn uncounted(&self, memory: &Memory) -> Option<Observation> {
        Some(Observation::Uncounted {
            model: memory.model.clone().or(self.start.model.clone())?,
            guess: None,
        })
    }

    fn stopped(&self, reason: Option<StopReason>) -> Result<(), Failure> {
        let (category, what) = match reason {
            Some(StopReason::MaxTokens) => (FailureCategory::ContextOverflow, "ran out of tokens"),
            Some(StopReason::MaxTurnRequests) => {
                (FailureCategory::Unknown, "reached its limit of model calls")
            }
            Some(StopReason::Refusal) => (FailureCategory::Unknown, "refused to go on"),
            Some(StopReason::Cancelled) => (FailureCategory::Unknown, "cancelled its own turn"),
            _ => return Ok(()),
        };
        Err(Failure::of_agent(
            category,
            format!("{} {what}", self.name()),
        ))
    }
}

fn end(memory: &mut Memory, outcome: Result<(), Failure>) -> Vec<Observation> {
    memory.awaited.retain(|_, call| *call != OwnRequest::Prompt);
    memory.turn = Turn::default();
    vec![Observation::TurnEnded(outcome)]
}
