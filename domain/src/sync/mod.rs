//! Source synchronisation: parts of a project's folder, kept the same as a folder on another host.

mod merge;

use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

pub use self::merge::{
    Base, Conflict, EXCLUDED, FileMerge, LARGEST_FILE, Listing, Side, Version, compare,
    require_presence,
};
use crate::project::Folder;
use crate::{Code, Entity, Explain, Problem, ProjectId, ShortId, SyncId, headline};

/// A sync as it was set up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SyncTerms {
    pub short_id: ShortId,
    pub project: ProjectId,
    pub away: Folder,
    /// Files and folders, from the top. None is everything.
    pub scopes: Vec<String>,
}

/// As they are stored. `.` is everything.
pub fn check_scopes(typed: &[String]) -> Result<Vec<String>, Problem> {
    let tidy = |scope: &String| {
        Vec::from_iter(scope.split('/').filter(|part| !matches!(*part, "" | "."))).join("/")
    };
    let is_odd = |it: &&String| {
        it.is_empty()
            || it.starts_with('/')
            || it.contains('\0')
            || it.split('/').any(|it| it == "..")
    };
    if let Some(odd) = typed.iter().find(is_odd) {
        let message = format!(
            "the scope `{}` is not inside the project",
            headline(odd, 200)
        );
        return Err(Problem::invalid(
            message,
            "give its path from the project's top, as in `src`.",
        ));
    }
    if !(1..=100).contains(&typed.len()) {
        return Err(Problem::invalid(
            "a sync takes 1 to 100 scopes",
            "name each, or `.` for the whole project.",
        ));
    }
    let scopes = Vec::from_iter(typed.iter().map(tidy));
    Ok(if scopes.iter().any(String::is_empty) {
        Vec::new()
    } else {
        scopes
    })
}

/// What a round has left.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SyncStatus {
    /// How many files the two sides agree on.
    pub files: u64,
    /// The first [`Self::LISTED`].
    pub conflicts: Vec<Conflict>,
    /// What is no plain file, is too large, or has something in its way. Also the first so many.
    pub left_out: Vec<String>,
    pub problem: Option<Problem>,
}

impl SyncStatus {
    pub const LISTED: usize = 200;
}

/// Two folders that are kept the same, and their conflicts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceSync {
    pub terms: SyncTerms,
    pub standing: SyncStatus,
    /// Each holds only while its conflict is between those two versions.
    pub choices: Vec<(Conflict, Side)>,
    /// How often a round has been asked for, and how many of those came before the last one began.
    pub requests: u32,
    pub covered: u32,
    /// The number of the latest request that was for a whole round, and no choice of a side.
    pub whole_request: u32,
    pub paused: bool,
    pub removed: bool,
}

pub enum SyncCommand {
    Request,
    Choose {
        path: String,
        keep: Side,
    },
    Record {
        covers: u32,
        to_home: u64,
        to_away: u64,
        standing: SyncStatus,
    },
    Pause(bool),
    Remove,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum SyncEvent {
    /// Two folders are to be kept the same.
    Started(SyncTerms),
    /// A round is wanted now.
    Requested {},
    /// A person chose one side of a conflict. The other stays in its store.
    Chosen { conflict: Conflict, keep: Side },
    /// A round changed this many files on each side, and left things so.
    RoundEnded {
        covers: u32,
        to_home: u64,
        to_away: u64,
        standing: SyncStatus,
    },
    /// It runs only when it is asked to, or by itself again.
    Paused { paused: bool },
    /// It is over. Both folders stay as they are.
    Removed {},
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SyncError {
    #[error("it has been removed")]
    Removed,
    #[error("that file is not in conflict")]
    NoConflict,
}

impl Explain for SyncError {
    fn code(&self) -> Code {
        Code::IllegalTransition
    }

    fn hint(&self) -> String {
        "`flightdeck sync list` shows each with its conflicts.".into()
    }
}

impl SourceSync {
    /// While it is paused, choosing a side changes only that file.
    pub fn may_change(&self, path: &str) -> bool {
        !self.paused
            || self.whole_request > self.covered
            || self
                .choices
                .iter()
                .any(|(conflict, _)| conflict.path == path)
    }

    pub fn is_settled(&self) -> bool {
        self.removed || self.covered == self.requests
    }
}

impl Entity for SourceSync {
    const KIND: &'static str = "sync";
    type Id = SyncId;
    type Opening = SyncTerms;
    type Command = SyncCommand;
    type Event = SyncEvent;
    type Error = SyncError;

    fn opened(terms: SyncTerms) -> SyncEvent {
        SyncEvent::Started(terms)
    }

    fn begin(event: SyncEvent) -> Option<Self> {
        let SyncEvent::Started(terms) = event else {
            return None;
        };
        let (standing, choices) = Default::default();
        Some(Self {
            terms,
            standing,
            choices,
            requests: 1,
            covered: 0,
            whole_request: 1,
            paused: false,
            removed: false,
        })
    }

    fn decide(&self, command: SyncCommand) -> Result<Vec<SyncEvent>, SyncError> {
        use {SyncCommand::*, SyncEvent::*};
        Ok(Vec::from_iter(match command {
            Remove => (!self.removed).then_some(Removed {}),
            _ if self.removed => return Err(SyncError::Removed),
            Request => Some(Requested {}),
            Choose { path, keep } => {
                let conflict = self
                    .standing
                    .conflicts
                    .iter()
                    .find(|it| it.path == path)
                    .ok_or(SyncError::NoConflict)?;
                Some(Chosen {
                    conflict: conflict.clone(),
                    keep,
                })
            }
            Record {
                covers,
                to_home,
                to_away,
                standing,
            } => {
                let is_news =
                    covers != self.covered || to_home + to_away > 0 || standing != self.standing;
                is_news.then_some(RoundEnded {
                    covers,
                    to_home,
                    to_away,
                    standing,
                })
            }
            Pause(paused) => (paused != self.paused).then_some(Paused { paused }),
        }))
    }

    fn evolve(&mut self, event: SyncEvent) {
        match event {
            SyncEvent::Started(_) => {}
            SyncEvent::Requested {} => {
                (self.requests, self.whole_request) = (self.requests + 1, self.requests + 1)
            }
            SyncEvent::Chosen { conflict, keep } => {
                self.choices
                    .retain(|(other, _)| other.path != conflict.path);
                self.choices.push((conflict, keep));
                self.requests += 1;
            }
            SyncEvent::RoundEnded {
                covers, standing, ..
            } => {
                self.choices
                    .retain(|(conflict, _)| standing.conflicts.contains(conflict));
                self.covered = covers;
                self.standing = standing;
            }
            SyncEvent::Paused { paused } => self.paused = paused,
            SyncEvent::Removed {} => self.removed = true,
        }
    }
}
