//! Agent drivers. Each is a state machine over the bytes of a run, with no I/O of its own.
//!
//! Its state and offset commit together with the events that it produced, so a restart loses and repeats nothing.

mod claude;
mod command;
mod exit;
mod lines;
#[cfg(test)]
mod tests;

use flightdeck_domain::agent::DriverChoice;
use flightdeck_domain::conversation::Permissions;
use flightdeck_domain::{Failure, Usage};

pub use self::command::decode;
use crate::runner::{Exit, RunInput};

/// A driver that is offered this many bytes must consume some of them, so memory stays bounded.
pub const LONGEST_FRAME: usize = 16 * 1024 * 1024;

/// `runs` is what the agent runs: a command's whole shell line, which the choice may hold only the opening of, or the
/// path at which the host found the agent's program.
pub fn driver(choice: &DriverChoice, runs: &str) -> Box<dyn Driver> {
    match choice {
        DriverChoice::Command { .. } => Box::new(command::Command { line: runs.into() }),
        DriverChoice::ClaudeCode { .. } => Box::new(claude::ClaudeCode { program: runs.into() }),
    }
}

pub trait Driver: Send + Sync {
    fn invocation(&self, start: &Start<'_>) -> Invocation;

    /// The same input must always give the same bytes, since it may be encoded again after a restart.
    fn encode(&self, input: &Input<'_>) -> RunInput;

    /// Reads from the front of `stdout`, and leaves an unfinished frame unconsumed unless `at_end` says that no more
    /// will come. It stops after an [`Observation::TurnEnded`].
    fn read(&self, state: &mut DriverState, stdout: &[u8], at_end: bool) -> Reading;

    /// How the turn ended, when the process exited in the middle of it. `stderr` is the end of what it wrote there.
    fn exited(&self, exit: &Exit, stderr: &str) -> Result<(), Failure>;
}

/// What a driver remembers between reads. It starts as `null` and is stored as event data: no free text.
pub type DriverState = serde_json::Value;

pub struct Start<'a> {
    pub model: Option<&'a str>,
    pub permissions: Permissions,
    /// The agent's own session from an earlier run, to take up again.
    pub session: Option<&'a str>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Invocation {
    pub program: String,
    pub args: Vec<String>,
}

pub enum Input<'a> {
    /// The text that starts a turn.
    Message {
        text: &'a str,
    },
    /// `request` and `input` are those of the [`Observation::PermissionRequested`].
    Allow {
        request: &'a str,
        input: &'a str,
    },
    Deny {
        request: &'a str,
        reason: Option<&'a str>,
    },
}

#[derive(Debug, Default, PartialEq)]
pub struct Reading {
    pub consumed: usize,
    pub observations: Vec<Observation>,
}

/// What an agent did, in the one shape that all drivers share.
#[derive(Clone, Debug, PartialEq)]
pub enum Observation {
    /// A whole message.
    Said(String),
    /// A piece of a reply that is streamed as it is written. Pieces join with nothing between them.
    Wrote(String),
    Thought(String),
    /// `summary` is the command or the path, and `input` is the arguments as JSON.
    ToolCalled {
        call: String,
        tool: String,
        summary: String,
        input: String,
    },
    ToolReturned {
        call: String,
        output: String,
        failed: bool,
    },
    PermissionRequested {
        request: String,
        tool: String,
        summary: String,
        input: String,
    },
    PermissionWithdrawn {
        request: String,
    },
    /// Something worth telling that is not the agent's own speech: a retry, or a frame that was skipped.
    Notice(String),
    SessionOpened {
        session: String,
    },
    /// The session that the run was told to take up no longer exists. The turn then ends as failed.
    SessionLost,
    /// What was used since the last report, never a running total.
    Used {
        model: String,
        usage: Usage,
    },
    TurnEnded(Result<(), Failure>),
}
