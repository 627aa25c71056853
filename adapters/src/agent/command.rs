//! The `cmd:` driver: any shell line, run once a turn, with the message on stdin and the reply on stdout.

use flightdeck_domain::Failure;

use super::{Driver, DriverState, Input, Invocation, Observation, Reading, exit};
use crate::host::Environment;
use crate::runner::{Exit, FLUSHES, RunInput};

pub(super) struct Command {
    pub line: String,
}

impl Driver for Command {
    fn invocation(&self) -> Invocation {
        // By its path, since the attempt's PATH is the caller's to choose.
        Invocation {
            program: "/bin/sh".into(),
            args: vec!["-c".into(), self.line.clone()],
            variables: Environment::default().with(FLUSHES, "1"),
        }
    }

    fn encode(&self, _: &mut DriverState, _: u64, input: &Input<'_>) -> RunInput {
        match input {
            Input::Message { text } => RunInput {
                bytes: text.as_bytes().to_vec(),
                last: true,
            },
            // A command never asks, and can be neither steered nor interrupted.
            _ => RunInput {
                bytes: Vec::new(),
                last: false,
            },
        }
    }

    fn read(&self, _: &mut DriverState, stdout: &[u8], at_end: bool) -> Reading {
        let (piece, consumed) = decode(stdout, at_end);
        Reading {
            consumed,
            observations: (consumed > 0)
                .then_some(Observation::Wrote(piece))
                .into_iter()
                .collect(),
            ..Reading::default()
        }
    }

    fn exited(&self, exit: &Exit, stderr: &str) -> Result<(), Failure> {
        match exit {
            Exit::Code(0) => Ok(()),
            _ => Err(exit::failure("the command", exit, stderr)),
        }
    }
}

/// A program's raw output as text, and how many bytes of it that is. Bytes that are not UTF-8 are replaced, and a
/// character that is cut short is left for the next read, unless `at_end` says that there will be none.
pub fn decode(bytes: &[u8], at_end: bool) -> (String, usize) {
    let consumed = if at_end {
        bytes.len()
    } else {
        bytes.len() - unfinished_character(bytes)
    };
    (
        String::from_utf8_lossy(&bytes[..consumed]).into_owned(),
        consumed,
    )
}

/// How many bytes at the end are the beginning of a character that more bytes could complete.
fn unfinished_character(bytes: &[u8]) -> usize {
    let is_cut_short = |length: &usize| {
        str::from_utf8(&bytes[bytes.len() - length..])
            .is_err_and(|error| error.error_len().is_none())
    };
    (1..=bytes.len().min(3)).find(is_cut_short).unwrap_or(0)
}
