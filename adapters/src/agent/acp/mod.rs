//! The driver for the Agent Client Protocol, version 1: JSON-RPC on stdin and stdout, one process for many turns.

mod failure;
mod gemini;
mod opencode;
mod outgoing;
mod permission;
mod session;
#[cfg(test)]
mod tests;
mod tools;
mod turn;
mod usage;

use std::collections::BTreeMap;
use std::path::PathBuf;

use agent_client_protocol_schema::v1::CLIENT_METHOD_NAMES;
use flightdeck_domain::Failure;
use flightdeck_domain::agent::AcpDialect;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::outgoing::{Note, OwnRequest};
use super::lines::{self, FrameKind};
use super::{Driver, DriverState, Frame, Input, Invocation, Observation, Reading, Start, exit};
use crate::runner::{Exit, RunInput};

pub(super) struct Acp {
    pub dialect: AcpDialect,
    pub start: Start,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Memory {
    skipping: bool,
    /// Our requests that have had no response, by id.
    awaited: BTreeMap<u64, OwnRequest>,
    takes_http_servers: bool,
    session: String,
    model: Option<String>,
    ready: bool,
    /// Whether this process has been given the profile's instructions.
    instructed: bool,
    meter: usage::Meter,
    turn: turn::Turn,
}

impl Memory {
    fn of(state: &DriverState) -> Self {
        Self::deserialize(state).unwrap_or_default()
    }

    fn is_in_turn(&self) -> bool {
        self.awaited
            .values()
            .any(|call| *call == OwnRequest::Prompt)
    }
}

impl Driver for Acp {
    fn invocation(&self) -> Invocation {
        let start = &self.start;
        let (args, variables) = match self.dialect {
            AcpDialect::OpenCode => (Vec::new(), opencode::variables(start)),
            AcpDialect::Gemini => (gemini::args(start), gemini::variables(start)),
            AcpDialect::Plain => Default::default(),
        };
        Invocation {
            program: start.program.clone(),
            args: [start.args.clone(), args].concat(),
            variables,
        }
    }

    fn files(&self) -> Vec<(PathBuf, String)> {
        Vec::from_iter(gemini::policy(&self.start).filter(|_| self.dialect == AcpDialect::Gemini))
    }

    fn opening(&self) -> Vec<Frame> {
        vec![json!(Note::Call(OwnRequest::Initialize))]
    }

    fn is_ready(&self, state: &DriverState) -> bool {
        state["ready"] == true
    }

    fn encode(&self, state: &mut DriverState, number: u64, input: &Input<'_>) -> RunInput {
        let mut memory = Memory::of(state);
        let frames = self.frames_for(&mut memory, number, input);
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
        let mut memory = Memory::of(state);
        let mut skipping = memory.skipping;
        let reading = lines::read(stdout, at_end, &mut skipping, |frame| {
            self.interpret(&mut memory, frame)
        });
        memory.skipping = skipping;
        *state = json!(memory);
        reading
    }

    fn unreported(&self, state: &mut DriverState) -> Vec<Observation> {
        let memory = Memory::deserialize(state.take()).unwrap_or_default();
        Vec::from_iter(self.uncounted(&memory).filter(|_| memory.is_in_turn()))
    }

    fn exited(&self, exit: &Exit, stderr: &str) -> Result<(), Failure> {
        Err(exit::failure(self.name(), exit, stderr))
    }
}

impl Acp {
    fn name(&self) -> &'static str {
        match self.dialect {
            AcpDialect::OpenCode => "OpenCode",
            AcpDialect::Gemini => "Gemini CLI",
            AcpDialect::Plain => "the agent",
        }
    }

    /// The agent numbers its requests on its own, so only `method` tells a request from a response.
    fn interpret(&self, memory: &mut Memory, frame: &Value) -> FrameKind {
        let methods = CLIENT_METHOD_NAMES;
        let params = &frame["params"];
        match (frame["method"].as_str(), frame.get("id")) {
            (Some(method), None) if method == methods.session_update => {
                self.updated(memory, params)
            }
            (Some(method), Some(id)) if method == methods.session_request_permission => {
                self.asked(memory, id, params).into()
            }
            (Some(_), Some(id)) => vec![Note::Unserved { id: id.clone() }.send()].into(),
            (None, Some(id)) => match id.as_u64().and_then(|id| memory.awaited.remove(&id)) {
                Some(call) => {
                    let error = frame.get("error").filter(|error| !error.is_null());
                    self.responded(memory, call, error.map_or(Ok(&frame["result"]), Err))
                        .into()
                }
                None => FrameKind::Filler,
            },
            (_, None) => FrameKind::Filler,
        }
    }
}
