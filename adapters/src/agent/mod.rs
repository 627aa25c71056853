//! Agent drivers. Each is a state machine over the bytes of a run, with no I/O of its own.
//!
//! Its state and offset commit together with the events that it produced, so a restart loses and repeats nothing.

mod acp;
mod antigravity;
mod claude;
mod codex;
mod command;
mod exit;
mod fields;
mod footprint;
mod lines;
#[cfg(test)]
mod mangled;
mod native;
mod observation;
mod patch;
#[cfg(test)]
mod tests;
mod users;

use std::path::PathBuf;

use flightdeck_domain::Failure;
use flightdeck_domain::agent::DriverChoice;
use flightdeck_domain::conversation::AgentPolicy;

pub use self::command::decode;
pub use self::footprint::footprint;
pub use self::native::{NativeSession, SessionStore};
pub use self::observation::{Asked, Observation, Reading, Request};
pub use self::users::UsersSettings;
use crate::host::Environment;
use crate::mcp::{McpServer, OwnServer};
use crate::runner::{Exit, RunInput};

/// A driver that is offered this many bytes must consume some of them, so memory stays bounded.
pub const LONGEST_FRAME: usize = 16 * 1024 * 1024;

/// Starts the notice that tells which of the user's credentials pays.
pub const PAID_BY: &str = "This is paid by";

/// `None` for an agent that is no process of its own.
pub fn driver(choice: &DriverChoice, start: Start) -> Option<Box<dyn Driver>> {
    Some(match choice {
        DriverChoice::Command { .. } => Box::new(command::Command {
            line: start.program,
        }),
        DriverChoice::ClaudeCode { .. } => Box::new(claude::ClaudeCode { start }),
        DriverChoice::Codex { .. } => Box::new(codex::Codex { start }),
        DriverChoice::Acp { dialect, .. } => Box::new(acp::Acp {
            dialect: *dialect,
            start,
        }),
        DriverChoice::Antigravity { .. } => Box::new(antigravity::Antigravity { start }),
        DriverChoice::Api(_) => return None,
    })
}

/// A profile's instructions, to lead a message to an agent whose system prompt cannot be added to.
fn preamble(instructions: &str) -> String {
    format!("Follow these instructions throughout this conversation:\n\n{instructions}\n\n---\n\n")
}

/// A CLI takes a leading slash for a command of its own, and then calls no model. This goes before such a message.
fn lead_for(text: &str) -> &'static str {
    if text.trim_start().starts_with('/') {
        "Message:\n"
    } else {
        ""
    }
}

/// One agent's protocol: how its program starts, what its bytes mean, and what to send it.
pub trait Driver: Send + Sync {
    fn invocation(&self) -> Invocation;

    /// Settings that the program takes only from files, to be written before it starts. They stay, so they lie outside
    /// the repository and hold no secret.
    fn files(&self) -> Vec<(PathBuf, String)> {
        Vec::new()
    }

    /// The frames that a new process is sent first. Each comes back to be encoded as an [`Input::Frame`].
    fn opening(&self) -> Vec<Frame> {
        Vec::new()
    }

    /// Whether the process can take a turn's message. Until then it is sent only the driver's own frames.
    fn is_ready(&self, _state: &DriverState) -> bool {
        true
    }

    /// Inputs are encoded in order, each before any output that follows it is read. After a restart the last few may
    /// be encoded again, from the same state. `number` is unique in the run, so it can serve as a request's id.
    fn encode(&self, state: &mut DriverState, number: u64, input: &Input<'_>) -> RunInput;

    /// Reads from the front of `stdout`, and leaves an unfinished frame unconsumed unless `at_end` says that no more
    /// will come. It stops after an [`Observation::TurnEnded`].
    fn read(&self, state: &mut DriverState, stdout: &[u8], at_end: bool) -> Reading;

    /// What a call has used that was under way when the process ended.
    fn unreported(&self, _state: &mut DriverState) -> Vec<Observation> {
        Vec::new()
    }

    /// How the turn ended, when the process exited in the middle of it. `stderr` is the end of what it wrote there.
    fn exited(&self, exit: &Exit, stderr: &str) -> Result<(), Failure>;
}

/// What a driver remembers between reads. It starts as `null` and is stored as event data: no free text.
pub type DriverState = serde_json::Value;

/// A driver's note of something that it wants sent. It is stored as event data too, so it names what to send, and
/// [`Driver::encode`] fills in any text or secret from the [`Start`].
pub type Frame = serde_json::Value;

/// What one process is started with. It is the same when a later server attaches to the process.
#[derive(Clone, Default)]
pub struct Start {
    /// A command's whole shell line, or the path of the agent's program.
    pub program: String,
    /// The arguments that were configured for it.
    pub args: Vec<String>,
    pub folder: PathBuf,
    /// The whole environment, before the driver's own variables.
    pub environment: Environment,
    pub guard: Option<crate::guard::Guard>,
    pub model: Option<String>,
    pub conduct: AgentPolicy,
    /// The whole of `conduct.instructions`, then the ports and checks of its worktree, and the brief from memory.
    pub instructions: Option<String>,
    /// The agent's own session from an earlier run, to take up again.
    pub session: Option<String>,
    /// Work on a copy of `session`, and leave the original as it is.
    pub fork: bool,
    /// Where a commit in `folder` writes, outside it. A sandbox must leave these open.
    pub git_folders: Vec<PathBuf>,
    /// The user's servers.
    pub mcp: Vec<McpServer>,
    pub own_server: Option<OwnServer>,
    pub users: UsersSettings,
}

impl Start {
    /// Its folder and its guard, for a program that gets `environment`.
    pub fn place(&self, environment: Environment) -> crate::place::Place {
        crate::place::Place {
            path: self.folder.clone(),
            environment,
            guard: self.guard.clone(),
        }
    }

    /// The user's servers, and then Flightdeck's own.
    pub fn servers(&self) -> Vec<McpServer> {
        self.mcp
            .iter()
            .cloned()
            .chain(self.own_server.as_ref().map(OwnServer::over_http))
            .collect()
    }
}

/// The command line that starts an agent's process.
#[derive(Debug, PartialEq, Eq)]
pub struct Invocation {
    pub program: String,
    /// Every user of the machine can read these, so a secret goes in `variables`.
    pub args: Vec<String>,
    pub variables: Environment,
}

/// `request` and `input` are those of the [`Request`] that is answered.
pub enum Input<'a> {
    /// The text that starts a turn.
    Message {
        text: &'a str,
    },
    /// More text for the running turn. If the agent has just finished, it must go on with this, and
    /// [`Observation::TurnEnded`] must come only after it has.
    Steer {
        text: &'a str,
    },
    /// End the turn and its commands, and stay ready for the next.
    Interrupt,
    Allow {
        request: &'a str,
        input: &'a str,
    },
    Deny {
        request: &'a str,
        reason: Option<&'a str>,
    },
    /// One for each question.
    Replies {
        request: &'a str,
        input: &'a str,
        replies: &'a [String],
    },
    Frame(&'a Frame),
}
