//! The `cmd:` driver: any shell line, run once a turn, with the message on stdin and the reply on stdout.

use flightdeck_domain::Failure;

use super::{Driver, DriverState, Input, Invocation, Observation, Reading, Start, exit};
use crate::runner::{Exit, RunInput};

pub(super) struct Command {
    pub line: String,
}

impl Driver for Command {
    fn keeps_session(&self) -> bool {
        false
    }

    fn invocation(&self, _: &Start<'_>) -> Invocation {
        // By its path, since the attempt's PATH is the caller's to choose.
        Invocation { program: "/bin/sh".into(), args: vec!["-c".into(), self.line.clone()] }
    }

    fn encode(&self, input: &Input<'_>) -> RunInput {
        match input {
            Input::Message { text } => RunInput { bytes: text.as_bytes().to_vec(), last: true },
            // A command never asks, so there is nothing to answer.
            Input::Allow { .. } | Input::Deny { .. } => RunInput { bytes: Vec::new(), last: false },
        }
    }

    fn read(&self, _: &mut DriverState, stdout: &[u8], at_end: bool) -> Reading {
        let consumed = if at_end { stdout.len() } else { stdout.len() - unfinished_character(stdout) };
        let piece = (consumed > 0).then(|| Observation::Wrote(String::from_utf8_lossy(&stdout[..consumed]).into()));
        Reading { consumed, observations: piece.into_iter().collect() }
    }

    fn exited(&self, exit: &Exit, stderr: &str) -> Result<(), Failure> {
        match exit {
            Exit::Code(0) => Ok(()),
            _ => Err(exit::failure("the command", exit, stderr)),
        }
    }
}

/// How many bytes at the end are the beginning of a character that more bytes could complete.
fn unfinished_character(bytes: &[u8]) -> usize {
    let is_cut_short =
        |length: &usize| str::from_utf8(&bytes[bytes.len() - length..]).is_err_and(|error| error.error_len().is_none());
    (1..=bytes.len().min(3)).find(is_cut_short).unwrap_or(0)
}
