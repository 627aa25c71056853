//! The Claude Code driver: the vendor's CLI, one process for many turns, speaking stream-json on stdin and stdout.

mod control;
mod frames;
mod inbox;
mod launch;
mod usage;

use flightdeck_domain::Failure;
use serde::Deserialize;
use serde_json::{Value, json};

use self::frames::Memory;
use super::{Driver, DriverState, Frame, Input, Invocation, Reading, Start, exit, lines};
use crate::runner::{Exit, RunInput};

/// The frame that stands for the instructions. They go by stdin, since an argument is public and limited in size.
const INSTRUCT: &str = "instruct";

pub(super) struct ClaudeCode {
    pub start: Start,
}

impl Driver for ClaudeCode {
    fn invocation(&self) -> Invocation {
        launch::invocation(&self.start)
    }

    fn opening(&self) -> Vec<Frame> {
        Vec::from_iter(self.start.instructions.is_some().then(|| INSTRUCT.into()))
    }

    fn encode(&self, state: &mut DriverState, number: u64, input: &Input<'_>) -> RunInput {
        let ask = |request: Value| json!({"type": "control_request", "request_id": number.to_string(), "request": request});
        let frame = match input {
            Input::Message { text } | Input::Steer { text } => {
                let mut memory = Memory::deserialize(&*state).unwrap_or_default();
                let uuid = memory.inbox.post(number);
                *state = json!(memory);
                json!({"type": "user", "uuid": uuid, "message": {"role": "user", "content": ([super::lead_for(text), text].concat())}})
            }
            // A steer that is still queued would otherwise start a turn of its own.
            Input::Interrupt => ask(json!({"subtype": "interrupt", "cancel_queued": true})),
            Input::Frame(frame) if **frame == INSTRUCT => {
                ask(json!({"subtype": "initialize", "appendSystemPrompt": self.start.instructions}))
            }
            Input::Frame(frame) => (*frame).clone(),
            Input::Allow { request, input } => control::allow(request, input, &[]),
            Input::Replies {
                request,
                input,
                replies,
            } => control::allow(request, input, replies),
            Input::Deny { request, reason } => control::deny(request, *reason),
        };
        RunInput {
            bytes: format!("{frame}\n").into_bytes(),
            last: false,
        }
    }

    fn read(&self, state: &mut DriverState, stdout: &[u8], at_end: bool) -> Reading {
        let mut memory = Memory::deserialize(&*state).unwrap_or_default();
        let mut skipping = memory.skipping;
        let reading = lines::read(stdout, at_end, &mut skipping, |frame| {
            memory.interpret(frame, &self.start.folder)
        });
        memory.skipping = skipping;
        *state = json!(memory);
        reading
    }

    fn exited(&self, exit: &Exit, stderr: &str) -> Result<(), Failure> {
        Err(exit::failure("Claude Code", exit, stderr))
    }
}
