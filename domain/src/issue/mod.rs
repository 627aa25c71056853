//! Issues: the cards of a project's board. An issue owns its link to a Flight, and names what blocks it.
//!
//! Its comments are only in the log, so that its state stays small.

mod blockers;
mod decide;
mod status;
mod ticket;

use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

pub use self::blockers::Blockers;
pub use self::decide::{IssueChange, IssueCommand, IssueError};
pub use self::status::{IssueColumn, IssueStatus};
pub use self::ticket::{Mention, Ticket};
use crate::flight::Priority;
use crate::{ConversationId, Entity, FlightId, IssueId, ProjectId, Text};

/// The fields of an issue that its board shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Card {
    pub ticket: Ticket,
    pub project: ProjectId,
    pub title: Text,
    pub description: Text,
    pub status: IssueStatus,
    pub priority: Priority,
    #[serde(default)]
    pub source: Option<Source>,
}

impl Card {
    /// For a commit message. The second line closes the original, once the commit is pushed to its forge.
    pub fn closing_lines(&self) -> String {
        let original = self
            .source
            .as_ref()
            .map(|it| format!("\nFixes {}#{}", it.repository(), it.number));
        format!("\n\nFixes {}{}", self.ticket, original.unwrap_or_default())
    }

    /// It becomes the subject of a commit, and anybody may have written that of an import.
    pub fn title_for_work(&self) -> String {
        if self.source.is_some() {
            Mention::disarm(self.title.inline())
        } else {
            self.title.inline().to_owned()
        }
    }
}

impl Source {
    /// `OWNER/NAME`.
    pub fn repository(&self) -> &str {
        self.place.split_once('/').unwrap_or_default().1
    }
}

/// The issue on a forge that a card is a copy of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// The repository, as in `github.com/owner/name`.
    pub place: String,
    pub number: u64,
    pub url: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "lowercase")]
pub enum ItemKind {
    Criterion,
    Step,
}

/// An acceptance criterion or a step. The two share one count, so a number names one item for good.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub number: u32,
    pub kind: ItemKind,
    pub text: Text,
    pub checked: bool,
}

/// What a Flight knows of an issue that is linked to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LinkedIssue {
    pub id: IssueId,
    pub ticket: Ticket,
    pub status: IssueStatus,
}

/// An issue's tie to a Flight.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub flight: FlightId,
    /// Whether the Flight was launched from this issue, and so sets out to fix it.
    pub launched: bool,
}

/// A card on a project's board, with its checklists and its ties.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Issue {
    pub card: Card,
    pub labels: Vec<Text>,
    pub epic: Option<Text>,
    pub owner: Option<Text>,
    pub items: Vec<Item>,
    pub last_item: u32,
    pub blocked_by: Vec<IssueId>,
    pub link: Option<Link>,
    /// The latest that was started from it.
    pub conversation: Option<ConversationId>,
    pub comments: u32,
    pub deleted: bool,
}

/// While an issue is linked, its events carry that Flight's id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum IssueEvent {
    /// An issue was put on a project's board.
    Created(Card),
    /// Its title, its description or both were changed.
    Edited {
        title: Option<Text>,
        description: Option<Text>,
    },
    /// Its status was changed.
    Moved { status: IssueStatus },
    /// Its priority was changed.
    Prioritised { priority: Priority },
    /// These are now all of its labels.
    Labelled { labels: Vec<Text> },
    /// It was put under an epic, or taken out of one.
    EpicSet { epic: Option<Text> },
    /// It was given an owner, or lost one.
    OwnerSet { owner: Option<Text> },
    /// It gained an acceptance criterion or a step.
    ItemAdded {
        number: u32,
        kind: ItemKind,
        text: Text,
    },
    /// One was ticked off, or opened again.
    ItemChecked { number: u32, checked: bool },
    /// One was taken out.
    ItemRemoved { number: u32 },
    /// It waits for another issue.
    BlockerAdded { issue: IssueId, ticket: Ticket },
    /// It no longer does.
    BlockerRemoved { issue: IssueId, ticket: Ticket },
    /// Somebody remarked on it. The author is the event's actor.
    Commented { body: Text },
    /// It was linked to a Flight, which may have been `launched` from it.
    Linked {
        flight: FlightId,
        launched: bool,
        ticket: Ticket,
        status: IssueStatus,
    },
    /// That link was removed.
    Unlinked { flight: FlightId, ticket: Ticket },
    /// A conversation in a worktree was started from it.
    ConversationStarted { conversation: ConversationId },
    /// It was taken off the board. Its history remains.
    Deleted {},
}

impl Issue {
    pub fn flight(&self) -> Option<&FlightId> {
        self.link.as_ref().map(|link| &link.flight)
    }

    pub fn is_open(&self) -> bool {
        !self.deleted && self.card.status != IssueStatus::Done
    }

    pub fn items_of(&self, kind: ItemKind) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(move |item| item.kind == kind)
    }
}

impl Entity for Issue {
    const KIND: &'static str = "issue";

    type Id = IssueId;
    type Opening = Card;
    type Command = IssueCommand;
    type Event = IssueEvent;
    type Error = IssueError;

    fn opened(card: Card) -> IssueEvent {
        IssueEvent::Created(card)
    }

    fn begin(event: IssueEvent) -> Option<Self> {
        let IssueEvent::Created(card) = event else {
            return None;
        };
        Some(Self {
            card,
            labels: Vec::new(),
            epic: None,
            owner: None,
            items: Vec::new(),
            last_item: 0,
            blocked_by: Vec::new(),
            link: None,
            conversation: None,
            comments: 0,
            deleted: false,
        })
    }

    fn decide(&self, command: IssueCommand) -> Result<Vec<IssueEvent>, IssueError> {
        self.carry_out(command)
    }

    fn evolve(&mut self, event: IssueEvent) {
        use IssueEvent::*;
        match event {
            Created(_) => {}
            Edited { title, description } => {
                self.card.title = title.unwrap_or(std::mem::take(&mut self.card.title));
                self.card.description =
                    description.unwrap_or(std::mem::take(&mut self.card.description));
            }
            Moved { status } => self.card.status = status,
            Prioritised { priority } => self.card.priority = priority,
            Labelled { labels } => self.labels = labels,
            EpicSet { epic } => self.epic = epic,
            OwnerSet { owner } => self.owner = owner,
            ItemAdded { number, kind, text } => {
                self.items.push(Item {
                    number,
                    kind,
                    text,
                    checked: false,
                });
                self.last_item = number;
            }
            ItemChecked { number, checked } => {
                self.items
                    .iter_mut()
                    .filter(|item| item.number == number)
                    .for_each(|item| item.checked = checked);
            }
            ItemRemoved { number } => self.items.retain(|item| item.number != number),
            BlockerAdded { issue, .. } => self.blocked_by.push(issue),
            BlockerRemoved { issue, .. } => self.blocked_by.retain(|blocker| *blocker != issue),
            Commented { .. } => self.comments += 1,
            Linked {
                flight, launched, ..
            } => self.link = Some(Link { flight, launched }),
            Unlinked { .. } => self.link = None,
            ConversationStarted { conversation } => self.conversation = Some(conversation),
            Deleted {} => self.deleted = true,
        }
    }
}
