//! Terminals. The log says what ran where, and how it ended. What was typed and shown is not in it.

use std::convert::Infallible;

use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

use crate::project::Folder;
use crate::{Code, Entity, HostId, Problem, ShortId, TerminalId, Text, headline};

/// What a terminal runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Program {
    /// `None` is the best shell that its host has.
    pub name: Option<String>,
    pub args: Vec<Text>,
}

impl Program {
    /// A name is compared whole, so no path can pass for one that is allowed.
    pub fn require_among(&self, allowed: &[String]) -> Result<(), Problem> {
        match &self.name {
            Some(name) if !allowed.contains(name) => Err(Problem::new(
                Code::Forbidden,
                format!("`{}` is not allowed in a terminal", headline(name, 80)),
                format!(
                    "use one of {}, or add it to the `terminal_programs` setting.",
                    allowed.join(", ")
                ),
            )),
            _ if self.args.len() > 100
                || self.args.iter().any(|arg| arg.inline().contains('\0')) =>
            {
                Err(Problem::invalid(
                    "a program takes up to 100 arguments, with no NUL byte",
                    "shorten them.",
                ))
            }
            _ => Ok(()),
        }
    }
}

/// Someone else's text, as one line that neither submits itself nor drives the terminal.
pub fn as_typed(text: &str) -> String {
    let words = text.split(|letter: char| letter.is_whitespace() || letter.is_control());
    Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ")
}

/// A terminal as it was opened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TerminalTerms {
    pub short_id: ShortId,
    pub folder: Folder,
    /// The host that has its run. That of an SSH host's terminal is a server.
    pub carrier: HostId,
    pub program: String,
    pub args: Vec<Text>,
}

/// One program in a pseudo-terminal. What it shows is its run's spool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terminal {
    pub terms: TerminalTerms,
    pub has_started: bool,
    pub is_stopping: bool,
    pub has_ended: bool,
    pub code: Option<i32>,
    pub removed: bool,
}

pub enum TerminalCommand {
    NoteStart,
    Stop,
    NoteEnd(Option<i32>),
    Remove,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum TerminalEvent {
    /// A program is to run in a terminal.
    Requested(TerminalTerms),
    /// It runs.
    Started {},
    /// It is to be ended, with all that it started.
    StopRequested {},
    /// It is over. With no exit code, it was killed or lost.
    Ended { code: Option<i32> },
    /// Its transcript is no longer kept.
    Removed {},
}

impl Entity for Terminal {
    const KIND: &'static str = "terminal";
    type Id = TerminalId;
    type Opening = TerminalTerms;
    type Command = TerminalCommand;
    type Event = TerminalEvent;
    type Error = Infallible;

    fn opened(terms: TerminalTerms) -> TerminalEvent {
        TerminalEvent::Requested(terms)
    }

    fn begin(event: TerminalEvent) -> Option<Self> {
        let TerminalEvent::Requested(terms) = event else {
            return None;
        };
        Some(Self {
            terms,
            has_started: false,
            is_stopping: false,
            has_ended: false,
            code: None,
            removed: false,
        })
    }

    fn decide(&self, command: TerminalCommand) -> Result<Vec<TerminalEvent>, Infallible> {
        use {TerminalCommand::*, TerminalEvent::*};
        let stop = (!self.is_stopping && !self.has_ended).then_some(StopRequested {});
        Ok(match command {
            NoteStart => Vec::from_iter((!self.has_started).then_some(Started {})),
            Stop => Vec::from_iter(stop),
            NoteEnd(code) => Vec::from_iter((!self.has_ended).then_some(Ended { code })),
            Remove => Vec::from_iter(
                stop.into_iter()
                    .chain((!self.removed).then_some(Removed {})),
            ),
        })
    }

    fn evolve(&mut self, event: TerminalEvent) {
        match event {
            TerminalEvent::Requested(_) => {}
            TerminalEvent::Started {} => self.has_started = true,
            TerminalEvent::StopRequested {} => self.is_stopping = true,
            TerminalEvent::Ended { code } => (self.has_ended, self.code) = (true, code),
            TerminalEvent::Removed {} => self.removed = true,
        }
    }
}
