//! The ways in which a command ends other than well.

use cynic::QueryFragment;
use flightdeck_domain::{Code, Problem};
use serde::Serialize;

use crate::schema;
use crate::terminal::TerminalSafe;

/// A [`Problem`] as the API gives it. The code stays a string, since a newer server may know more of them.
#[derive(Clone, Debug, PartialEq, Serialize, QueryFragment)]
#[cynic(graphql_type = "Problem")]
pub struct Refusal {
    pub code: String,
    pub message: TerminalSafe,
    pub hint: TerminalSafe,
}

impl Refusal {
    pub fn new(code: Code, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Problem::new(code, message, hint).into()
    }

    pub fn is(&self, code: Code) -> bool {
        self.code == <&str>::from(code)
    }
}

impl<E: Into<Problem>> From<E> for Refusal {
    fn from(error: E) -> Self {
        let Problem {
            code,
            message,
            hint,
            ..
        } = error.into();
        Self {
            code: code.to_string(),
            message: message.inline().into(),
            hint: hint.inline().into(),
        }
    }
}

#[derive(Debug)]
pub enum Failure {
    /// Nothing has been said about it yet.
    Refused(Refusal),
    /// The command has printed its result, and that result is a failure.
    Reported,
    /// Ctrl-C. Whatever was asked of the server goes on.
    Interrupted,
    /// Whoever was reading stdout has seen enough.
    PipeClosed,
}

impl<E: Into<Refusal>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Refused(error.into())
    }
}

pub type Outcome<T = ()> = Result<T, Failure>;

/// For `map_err`: says what could not be done with a file or a process on this machine.
pub fn cannot(action: impl std::fmt::Display) -> impl FnOnce(std::io::Error) -> Problem {
    move |error| {
        let hint = "check the path, its permissions and the free disk space, then try again.";
        Problem::new(Code::HostFailed, format!("cannot {action}: {error}"), hint)
    }
}
