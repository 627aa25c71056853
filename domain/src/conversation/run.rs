//! A conversation's side of one agent process: how far its output has been read, and what is still to be sent.
//!
//! Inputs get their numbers here, from the order of events. So after a restart the same number means the same input,
//! and the runner can drop a repeat.

use serde::{Deserialize, Serialize};

use super::{Answer, Permissions, Prompt};
use crate::{RunId, Text, TokenId};

/// One process of a conversation's agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub id: RunId,
    pub token: TokenId,
    pub settings: RunSettings,
    /// The session that it was started on.
    pub session: Option<String>,
    pub cursor: Cursor,
    pub stopping: bool,
    /// The inputs that come after `cursor.inputs_sent`.
    outbox: Vec<Input>,
}

/// What a process is started with and keeps. A change takes a new process, which takes up the session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunSettings {
    pub model: Option<String>,
    pub permissions: Permissions,
}

/// How much of a run's output has been recorded, and the driver's state at that point.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cursor {
    pub stdout_offset: u64,
    pub stderr_offset: u64,
    pub inputs_sent: u64,
    /// The driver's own state at `stdout_offset`.
    #[serde(with = "crate::text::json_as_text")]
    pub driver: serde_json::Value,
}

/// Something that a run is to be told.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Input {
    Message(Text),
    /// The first message of a session that goes on from an earlier one.
    Recapped {
        recap: Text,
        text: Text,
    },
    Steer(Text),
    Interrupt,
    Answer {
        prompt: Box<Prompt>,
        answer: Answer,
        reason: Option<Text>,
    },
    /// One reply for each of the prompt's questions.
    Replies {
        prompt: Box<Prompt>,
        replies: Vec<Text>,
    },
    /// Something that the driver itself wants sent, such as a step of a handshake.
    Frame(serde_json::Value),
}

impl Run {
    pub(super) fn new(
        id: RunId,
        token: TokenId,
        settings: RunSettings,
        session: Option<String>,
    ) -> Self {
        Self {
            id,
            token,
            settings,
            session,
            cursor: Cursor::default(),
            stopping: false,
            outbox: Vec::new(),
        }
    }

    /// The inputs that are not yet known to have been sent, with their numbers.
    pub fn unsent(&self) -> impl Iterator<Item = (u64, &Input)> {
        (self.cursor.inputs_sent + 1..).zip(&self.outbox)
    }

    pub(super) fn advance(&mut self, cursor: Cursor) {
        let sent = cursor.inputs_sent.saturating_sub(self.cursor.inputs_sent) as usize;
        self.outbox.drain(..sent.min(self.outbox.len()));
        self.cursor = cursor;
    }

    pub(super) fn enqueue(&mut self, input: Input) {
        self.outbox.push(input);
    }
}
