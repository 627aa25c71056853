//! The Codex driver: `codex app-server`, one process for many turns, speaking JSON-RPC on stdin and stdout.

mod approval;
mod failure;
mod frames;
mod items;
#[cfg(test)]
mod tests;
mod thread;
mod usage;

use flightdeck_domain::Failure;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::frames::Memory;
use super::{
    Driver, DriverState, Frame, Input, Invocation, Observation, Reading, Start, exit, lines,
};
use crate::runner::{Exit, RunInput};

pub(super) struct Codex {
    pub start: Start,
}

/// What the driver sends of its own accord.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum PendingRpc {
    Initialize,
    OpenThread,
    Interrupt,
    EndCommands,
    /// A whole reply to one of Codex's requests.
    Reply(Value),
}

impl From<PendingRpc> for Observation {
    fn from(rpc: PendingRpc) -> Self {
        Self::Send(json!(rpc))
    }
}

impl Driver for Codex {
    fn invocation(&self) -> Invocation {
        let args = ["app-server".to_owned()]
            .into_iter()
            .chain(self.start.args.clone())
            .collect();
        Invocation {
            program: self.start.program.clone(),
            args,
            variables: Default::default(),
        }
    }

    fn opening(&self) -> Vec<Frame> {
        vec![json!(PendingRpc::Initialize)]
    }

    fn is_ready(&self, state: &DriverState) -> bool {
        Memory::deserialize(state).is_ok_and(|memory| memory.thread.is_some())
    }

    fn encode(&self, state: &mut DriverState, number: u64, input: &Input<'_>) -> RunInput {
        let mut memory = Memory::deserialize(&*state).unwrap_or_default();
        let frames = self.frames(&mut memory, number, input);
        *state = json!(memory);
        RunInput {
            bytes: frames
                .iter()
                .flat_map(|frame| format!("{frame}\n").into_bytes())
                .collect(),
            last: false,
        }
    }

    fn read(&self, state: &mut DriverState, stdout: &[u8], at_end: bool) -> Reading {
        let mut memory = Memory::deserialize(&*state).unwrap_or_default();
        let mut skipping = memory.skipping;
        let reading = lines::read(stdout, at_end, &mut skipping, |frame| {
            memory.interpret(frame, &self.start)
        });
        *state = json!(Memory { skipping, ..memory });
        reading
    }

    fn unreported(&self, state: &mut DriverState) -> Vec<Observation> {
        Vec::from_iter(
            Memory::deserialize(state.take())
                .unwrap_or_default()
                .abandoned(),
        )
    }

    fn exited(&self, exit: &Exit, stderr: &str) -> Result<(), Failure> {
        Err(exit::failure("Codex", exit, stderr))
    }
}

impl Codex {
    fn frames(&self, memory: &mut Memory, number: u64, input: &Input<'_>) -> Vec<Value> {
        // A response does not say what it answers, so the id does.
        let call = |method: &str, params| json!({"id": format!("{method} {number}"), "method": method, "params": params});
        let words = |text: &str| json!([{"type": "text", "text": text}]);
        let thread = memory.thread.clone();
        let turn = memory.turn.clone();
        let interrupt = turn.as_ref().map(|turn| {
            call(
                "turn/interrupt",
                json!({"threadId": thread, "turnId": turn}),
            )
        });
        let say = |text: &str| {
            call(
                "turn/start",
                json!({"threadId": thread, "input": words(text)}),
            )
        };
        let end_commands = || {
            call(
                "thread/backgroundTerminals/clean",
                json!({"threadId": thread}),
            )
        };
        match input {
            // `turn/start` joins a running turn too. `turn/steer` would fail when it came too late, and by then we
            // would no longer have the text.
            Input::Message { text } | Input::Steer { text } => {
                memory.expect_work();
                vec![say(text)]
            }
            Input::Interrupt => {
                memory.interrupting = true;
                memory.questions.clear();
                Vec::from_iter(interrupt.or_else(|| memory.close().pop().map(|_| end_commands())))
            }
            Input::Allow { request, .. } => Vec::from_iter(memory.approvals.decide(request, true)),
            Input::Deny { request, reason } if memory.questions.remove(*request) => {
                memory.expect_work();
                vec![say(format!(
                    "I will not answer that. {}",
                    reason.unwrap_or_default()
                )
                .trim_end())]
            }
            // A refusal has no place for a reason, so that goes ahead of it as a message.
            Input::Deny { request, reason } => {
                let explanation = reason.map(|reason| {
                    let input = words(&format!("That was denied: {reason}"));
                    call(
                        "turn/steer",
                        json!({"threadId": thread, "expectedTurnId": turn, "input": input}),
                    )
                });
                explanation
                    .into_iter()
                    .chain(memory.approvals.decide(request, false))
                    .collect()
            }
            Input::Replies {
                request,
                input,
                replies,
            } => {
                memory.questions.remove(*request);
                memory.expect_work();
                vec![say(&items::replies(input, replies))]
            }
            Input::Frame(frame) => match PendingRpc::deserialize(*frame) {
                Ok(PendingRpc::Initialize) => {
                    let client =
                        json!({"name": "flightdeck", "version": env!("CARGO_PKG_VERSION")});
                    vec![call(
                        "initialize",
                        json!({"clientInfo": client, "capabilities": {"experimentalApi": true}}),
                    )]
                }
                Ok(PendingRpc::OpenThread) => {
                    let (method, params) = thread::opening(&self.start);
                    vec![json!({"method": "initialized"}), call(method, params)]
                }
                Ok(PendingRpc::Interrupt) => Vec::from_iter(interrupt),
                Ok(PendingRpc::EndCommands) => vec![end_commands()],
                Ok(PendingRpc::Reply(reply)) => vec![reply],
                Err(_) => Vec::new(),
            },
        }
    }
}
