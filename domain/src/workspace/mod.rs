//! Workspaces: a project, a host and a saved layout of panes. One runs nothing until it is opened.

mod terminal;

use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

pub use self::terminal::{
    Program, Terminal, TerminalCommand, TerminalEvent, TerminalTerms, as_typed,
};
use crate::project::Folder;
use crate::{
    Code, ConversationId, Entity, Explain, ProjectId, ShortId, TerminalId, Text, WorkspaceId,
};

const MOST_PANES: usize = 16;
const MOST_COLUMNS: u32 = 4;

/// A workspace as it was made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkspaceTerms {
    pub short_id: ShortId,
    pub name: Text,
    pub project: ProjectId,
    /// Where its terminals start, and what its files are inside of.
    pub folder: Folder,
}

/// What a pane shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Content {
    Terminal { program: Program },
    Conversation { conversation: ConversationId },
    File { path: String },
}

/// One numbered part of a workspace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pane {
    /// Never used again in its workspace.
    pub number: u32,
    pub content: Content,
    /// The latest that ran in it.
    pub terminal: Option<TerminalId>,
}

/// A layout of panes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workspace {
    pub terms: WorkspaceTerms,
    pub panes: Vec<Pane>,
    pub columns: u32,
    pub is_open: bool,
    pub removed: bool,
    last_number: u32,
}

pub enum WorkspaceCommand {
    AddPane(Content),
    Fill(Pane),
    RemovePane(u32),
    /// The panes that are named go to the front, in that order.
    Arrange {
        first: Vec<u32>,
        columns: Option<u32>,
    },
    Open(bool),
    Remove,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum WorkspaceEvent {
    /// A workspace was made. It is dormant.
    Created(WorkspaceTerms),
    /// The pane with this number was added, or shows something else now.
    PaneSet(Pane),
    /// A pane was taken away.
    PaneRemoved { number: u32 },
    /// Its panes have this order, in this many columns.
    Arranged { order: Vec<u32>, columns: u32 },
    /// It was opened, or is dormant again.
    Opened { open: bool },
    /// It was taken away.
    Removed {},
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum WorkspaceError {
    #[error("it has been removed")]
    Removed,
    #[error("it has no pane {0}")]
    NoPane(u32),
    #[error("a workspace has up to {MOST_PANES} panes, in 1 to {MOST_COLUMNS} columns")]
    TooMany,
}

impl Explain for WorkspaceError {
    fn code(&self) -> Code {
        match self {
            Self::Removed => Code::IllegalTransition,
            Self::NoPane(_) => Code::NotFound,
            Self::TooMany => Code::InvalidInput,
        }
    }

    fn hint(&self) -> String {
        "`flightdeck workspace list` shows each with its panes.".into()
    }
}

impl Workspace {
    pub fn pane(&self, number: u32) -> Result<&Pane, WorkspaceError> {
        self.panes
            .iter()
            .find(|pane| pane.number == number)
            .ok_or(WorkspaceError::NoPane(number))
    }
}

impl Entity for Workspace {
    const KIND: &'static str = "workspace";
    type Id = WorkspaceId;
    type Opening = WorkspaceTerms;
    type Command = WorkspaceCommand;
    type Event = WorkspaceEvent;
    type Error = WorkspaceError;

    fn opened(terms: WorkspaceTerms) -> WorkspaceEvent {
        WorkspaceEvent::Created(terms)
    }

    fn begin(event: WorkspaceEvent) -> Option<Self> {
        let WorkspaceEvent::Created(terms) = event else {
            return None;
        };
        Some(Self {
            terms,
            panes: Vec::new(),
            columns: 2,
            is_open: false,
            removed: false,
            last_number: 0,
        })
    }

    fn decide(&self, command: WorkspaceCommand) -> Result<Vec<WorkspaceEvent>, WorkspaceError> {
        use {WorkspaceCommand::*, WorkspaceEvent::*};
        Ok(Vec::from_iter(match command {
            Remove => (!self.removed).then_some(Removed {}),
            _ if self.removed => return Err(WorkspaceError::Removed),
            AddPane(_) if self.panes.len() >= MOST_PANES => return Err(WorkspaceError::TooMany),
            AddPane(content) => Some(PaneSet(Pane {
                number: self.last_number + 1,
                content,
                terminal: None,
            })),
            Fill(pane) => (*self.pane(pane.number)? != pane).then_some(PaneSet(pane)),
            RemovePane(number) => self.pane(number).map(|_| Some(PaneRemoved { number }))?,
            Arrange {
                columns: Some(columns),
                ..
            } if !(1..=MOST_COLUMNS).contains(&columns) => {
                return Err(WorkspaceError::TooMany);
            }
            Arrange { first, columns } => {
                first
                    .iter()
                    .try_for_each(|number| self.pane(*number).map(drop))?;
                let mut order = Vec::from_iter(self.panes.iter().map(|pane| pane.number));
                order.sort_by_key(|number| {
                    first
                        .iter()
                        .position(|it| it == number)
                        .unwrap_or(usize::MAX)
                });
                Some(Arranged {
                    order,
                    columns: columns.unwrap_or(self.columns),
                })
            }
            Open(open) => (open != self.is_open).then_some(Opened { open }),
        }))
    }

    fn evolve(&mut self, event: WorkspaceEvent) {
        match event {
            WorkspaceEvent::Created(_) => {}
            WorkspaceEvent::PaneSet(pane) => {
                match self.panes.iter_mut().find(|it| it.number == pane.number) {
                    Some(known) => *known = pane,
                    None => {
                        self.last_number = pane.number;
                        self.panes.push(pane);
                    }
                }
            }
            WorkspaceEvent::PaneRemoved { number } => {
                self.panes.retain(|pane| pane.number != number)
            }
            WorkspaceEvent::Arranged { order, columns } => {
                self.panes
                    .sort_by_key(|pane| order.iter().position(|it| *it == pane.number));
                self.columns = columns;
            }
            WorkspaceEvent::Opened { open } => self.is_open = open,
            WorkspaceEvent::Removed {} => (self.removed, self.is_open) = (true, false),
        }
    }
}
