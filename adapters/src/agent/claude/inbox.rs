//! Follows the messages that Claude Code has been sent. One that comes during its last model call gets a result of
//! its own, and our turn is over only when none is left waiting.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::agent::fields::{items, text};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Inbox {
    /// By input number.
    waiting: BTreeSet<u64>,
    working: bool,
    /// Older CLIs do not say what becomes of a message.
    is_told: bool,
}

impl Inbox {
    /// The message's UUID. The CLI drops one that its session has seen, so the front is random. Only the end is read
    /// back, so encoding the input again does no harm.
    pub fn post(&mut self, number: u64) -> String {
        self.waiting.insert(number);
        let (a, b, c): (u32, u16, u16) = rand::random();
        format!("{a:08x}-{b:04x}-4{:03x}-8000-{number:012x}", c >> 4)
    }

    /// Takes a `command_lifecycle` frame. True when it ends the turn, as when an interrupt cancels the last message
    /// before it has started.
    pub fn follow(&mut self, frame: &Value) -> bool {
        self.is_told = true;
        match text(&frame["state"]) {
            "queued" => false,
            state => {
                self.working |= state == "started";
                self.remove(&frame["command_uuid"]) && !self.working && self.waiting.is_empty()
            }
        }
    }

    /// Takes a result. True when it ends the turn.
    pub fn finish(&mut self, result: &Value, failed: bool) -> bool {
        self.working = false;
        for uuid in items(&result["user_message_uuids"]) {
            self.remove(uuid);
        }
        if failed || !self.is_told {
            self.waiting.clear();
        }
        self.waiting.is_empty()
    }

    fn remove(&mut self, uuid: &Value) -> bool {
        let number = text(uuid)
            .rsplit('-')
            .next()
            .and_then(|end| u64::from_str_radix(end, 16).ok());
        number.is_some_and(|number| self.waiting.remove(&number))
    }
}
