//! What may be done to an issue.

use serde::Serialize;

use super::IssueEvent::{self, *};
use super::{Issue, IssueStatus, ItemKind, Link, Ticket};
use crate::flight::Priority;
use crate::text::bounded;
use crate::{Code, ConversationId, Explain, IssueId, Text};

const MOST_ITEMS: usize = 100;
const MOST_BLOCKERS: usize = 100;

const LONGEST_ITEM: usize = 1000;

/// The small changes, as they were typed. What is left out stays as it is.
#[derive(Clone, Debug, Default, Serialize)]
pub struct IssueChange {
    pub priority: Option<Priority>,
    /// A blank one takes it away, as for `owner`.
    pub epic: Option<String>,
    pub owner: Option<String>,
    pub add_labels: Vec<String>,
    pub remove_labels: Vec<String>,
    pub add_criteria: Vec<String>,
    pub add_steps: Vec<String>,
    pub check: Vec<u32>,
    pub uncheck: Vec<u32>,
    pub remove_items: Vec<u32>,
}

pub enum IssueCommand {
    Edit {
        title: Option<Text>,
        description: Option<Text>,
    },
    Move(IssueStatus),
    Change(Box<IssueChange>),
    AddBlocker(IssueId, Ticket),
    RemoveBlocker(IssueId, Ticket),
    Comment(Text),
    Link(Link),
    Unlink,
    StartConversation(ConversationId),
    Delete,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum IssueError {
    #[error("it is deleted")]
    Deleted,
    #[error("it is linked to a Flight already")]
    Linked,
    #[error("it has no criterion or step with the number {0}")]
    NoSuchItem(u32),
    #[error("an issue has at most {0} {1}")]
    TooMany(usize, &'static str),
    #[error("{0} {1}")]
    Malformed(&'static str, String),
}

impl Explain for IssueError {
    fn code(&self) -> Code {
        match self {
            Self::Deleted | Self::NoSuchItem(_) => Code::NotFound,
            Self::Linked => Code::IllegalTransition,
            Self::TooMany(..) | Self::Malformed(..) => Code::InvalidInput,
        }
    }

    fn hint(&self) -> String {
        match self {
            Self::Deleted => "`flightdeck issue show <id>` still gives its history.",
            Self::Linked => {
                "add attempts to that Flight with `flightdeck launch`, or run `flightdeck issue unlink <id>`."
            }
            Self::NoSuchItem(_) => "`flightdeck issue show <id>` gives their numbers. Nothing was changed.",
            Self::TooMany(..) => "take some away, or split the issue. Nothing was changed.",
            Self::Malformed(..) => "correct that, then try again. Nothing was changed.",
        }
        .into()
    }
}

fn name(what: &'static str, typed: &str) -> Result<Text, IssueError> {
    match bounded(typed, Issue::LONGEST_NAME) {
        Ok(name) if name.inline().contains(char::is_control) => {
            Err("holds a control character".into())
        }
        read => read,
    }
    .map_err(|why| IssueError::Malformed(what, why))
}

/// The new value, if `typed` changes it.
fn renamed(
    what: &'static str,
    typed: Option<String>,
    old: &Option<Text>,
) -> Result<Option<Option<Text>>, IssueError> {
    let Some(typed) = typed else { return Ok(None) };
    let new = if typed.trim().is_empty() {
        None
    } else {
        Some(name(what, &typed)?)
    };
    Ok(Some(new).filter(|new| new != old))
}

fn at_most(count: usize, most: usize, what: &'static str) -> Result<(), IssueError> {
    if count > most {
        Err(IssueError::TooMany(most, what))
    } else {
        Ok(())
    }
}

impl Issue {
    pub const MOST_LABELS: usize = 50;
    /// Of a label, an epic or an owner.
    pub const LONGEST_NAME: usize = 100;

    pub fn ensure_present(&self) -> Result<(), IssueError> {
        if self.deleted {
            Err(IssueError::Deleted)
        } else {
            Ok(())
        }
    }

    pub(super) fn carry_out(&self, command: IssueCommand) -> Result<Vec<IssueEvent>, IssueError> {
        self.ensure_present()?;
        let ticket = self.card.ticket;
        let status = self.card.status;
        let event = match command {
            IssueCommand::Change(change) => return self.change(*change),
            IssueCommand::Edit { title, description } => {
                let title = title.filter(|title| *title != self.card.title);
                let description =
                    description.filter(|description| *description != self.card.description);
                (title.is_some() || description.is_some()).then_some(Edited { title, description })
            }
            IssueCommand::Move(new) => (new != status).then_some(Moved { status: new }),
            IssueCommand::AddBlocker(issue, _) if self.blocked_by.contains(&issue) => None,
            IssueCommand::AddBlocker(issue, ticket) => {
                at_most(self.blocked_by.len() + 1, MOST_BLOCKERS, "blockers")?;
                Some(BlockerAdded { issue, ticket })
            }
            IssueCommand::RemoveBlocker(issue, ticket) => self
                .blocked_by
                .contains(&issue)
                .then_some(BlockerRemoved { issue, ticket }),
            IssueCommand::Comment(body) => Some(Commented { body }),
            IssueCommand::Link(Link { flight, launched }) => match self.flight() {
                Some(old) if *old == flight => None,
                Some(_) => return Err(IssueError::Linked),
                None => Some(Linked {
                    flight,
                    launched,
                    ticket,
                    status,
                }),
            },
            IssueCommand::Unlink => self.flight().map(|flight| Unlinked {
                flight: flight.clone(),
                ticket,
            }),
            IssueCommand::StartConversation(conversation) => {
                Some(ConversationStarted { conversation })
            }
            IssueCommand::Delete => Some(Deleted {}),
        };
        Ok(Vec::from_iter(event))
    }

    fn change(&self, change: IssueChange) -> Result<Vec<IssueEvent>, IssueError> {
        let labels = self.labels_after(&change)?;
        let items = self.change_items(&change)?;
        let fields = [
            change
                .priority
                .filter(|new| *new != self.card.priority)
                .map(|priority| Prioritised { priority }),
            (labels != self.labels).then_some(Labelled { labels }),
            renamed("the epic", change.epic, &self.epic)?.map(|epic| EpicSet { epic }),
            renamed("the owner", change.owner, &self.owner)?.map(|owner| OwnerSet { owner }),
        ];
        Ok(fields.into_iter().flatten().chain(items).collect())
    }

    /// Letter case does not tell labels apart, as on a forge.
    fn labels_after(&self, change: &IssueChange) -> Result<Vec<Text>, IssueError> {
        let is_same = |label: &Text, typed: &str| {
            label.inline().to_lowercase() == typed.trim().to_lowercase()
        };
        let mut labels = self.labels.clone();
        labels.retain(|label| {
            !change
                .remove_labels
                .iter()
                .any(|typed| is_same(label, typed))
        });
        for typed in &change.add_labels {
            if !labels.iter().any(|label| is_same(label, typed)) {
                labels.push(name("a label", typed)?);
            }
            at_most(labels.len(), Self::MOST_LABELS, "labels")?;
        }
        Ok(labels)
    }

    fn change_items(&self, change: &IssueChange) -> Result<Vec<IssueEvent>, IssueError> {
        let mut named = change
            .check
            .iter()
            .chain(&change.uncheck)
            .chain(&change.remove_items);
        if let Some(unknown) =
            named.find(|number| self.items.iter().all(|item| item.number != **number))
        {
            return Err(IssueError::NoSuchItem(*unknown));
        }
        let mut events = Vec::new();
        let mut kept = self.items.len();
        for item in &self.items {
            let number = item.number;
            let flips = if item.checked {
                &change.uncheck
            } else {
                &change.check
            };
            if change.remove_items.contains(&number) {
                events.push(ItemRemoved { number });
                kept -= 1;
            } else if flips.contains(&number) {
                events.push(ItemChecked {
                    number,
                    checked: !item.checked,
                });
            }
        }
        at_most(
            kept + change.add_criteria.len() + change.add_steps.len(),
            MOST_ITEMS,
            "criteria and steps",
        )?;
        let criteria = change
            .add_criteria
            .iter()
            .map(|text| (ItemKind::Criterion, text));
        let added = criteria.chain(change.add_steps.iter().map(|text| (ItemKind::Step, text)));
        for (number, (kind, text)) in (self.last_item + 1..).zip(added) {
            let text = bounded(text, LONGEST_ITEM)
                .map_err(|why| IssueError::Malformed("a criterion or a step", why))?;
            events.push(ItemAdded { number, kind, text });
        }
        Ok(events)
    }
}
