//! A memory: the record of one Flight, conversation, note or piece of feedback. A model's summary may follow it.

use std::convert::Infallible;

use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

use super::{FlightOutcome, FlightProgress, MemoryScope};
use crate::{ConversationId, Entity, FlightId, MemoryId, PatternId, ShortId, Text};

/// What a memory is of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(tag = "kind", rename_all = "SCREAMING_SNAKE_CASE")]
#[strum_discriminants(name(MemoryKind), derive(IntoStaticStr))]
pub enum Source {
    /// `weighed` are the patterns whose confidence this milepost moved.
    Flight {
        flight: FlightId,
        milepost: FlightProgress,
        weighed: Vec<PatternId>,
    },
    Conversation {
        conversation: ConversationId,
        turn: u32,
    },
    /// What a person or an agent asked to have remembered.
    Manual,
    /// A remark on Flightdeck's own tools.
    Feedback,
}

/// A memory as it was recorded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub short_id: ShortId,
    pub scope: MemoryScope,
    pub source: Source,
    /// The short id of its Flight or conversation, or else the name of the token that wrote it.
    pub origin: String,
    pub title: Text,
    /// The start of what the agents were asked.
    pub asked: Text,
    pub body: Text,
    /// Those that follow from the facts, with no model.
    pub lessons: Vec<Text>,
    pub tags: Vec<Text>,
}

/// What the curator has made of one memory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// The one in which the model wrote it, which has its cost.
    pub conversation: ConversationId,
    pub text: Text,
    pub lessons: Vec<Text>,
    pub tags: Vec<Text>,
}

/// The record of a Flight, a conversation or a remark.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    pub entry: Entry,
    pub summary: Option<Summary>,
    pub forgotten: bool,
}

impl Memory {
    pub fn kind(&self) -> MemoryKind {
        (&self.entry.source).into()
    }

    pub fn lessons(&self) -> impl Iterator<Item = &Text> {
        self.entry
            .lessons
            .iter()
            .chain(self.summary.iter().flat_map(|summary| &summary.lessons))
    }

    pub fn tags(&self) -> impl Iterator<Item = &Text> {
        self.entry
            .tags
            .iter()
            .chain(self.summary.iter().flat_map(|summary| &summary.tags))
    }

    /// A Flight that is still open will have more to tell, and a summary costs money.
    pub fn wants_summary(&self) -> bool {
        let is_over = match &self.entry.source {
            Source::Flight { milepost, .. } => {
                matches!(
                    milepost.outcome,
                    FlightOutcome::Succeeded | FlightOutcome::Failed
                )
            }
            Source::Conversation { .. } => true,
            Source::Manual | Source::Feedback => false,
        };
        is_over && self.summary.is_none() && !self.forgotten
    }
}

pub enum MemoryCommand {
    Revise(Entry),
    Summarise(Summary),
    Forget,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum MemoryEvent {
    /// A Flight, a conversation, a manual note or feedback was remembered, with no model.
    Recorded(Entry),
    /// Its Flight or conversation went on. This replaces what was recorded, and any summary.
    Revised(Entry),
    /// A model summed it up.
    Summarised(Summary),
    /// It is no longer listed, found or told to agents. The log still has it.
    Forgotten {},
}

impl Entity for Memory {
    const KIND: &'static str = "memory";
    type Id = MemoryId;
    type Opening = Entry;
    type Command = MemoryCommand;
    type Event = MemoryEvent;
    type Error = Infallible;

    fn opened(entry: Entry) -> MemoryEvent {
        MemoryEvent::Recorded(entry)
    }

    fn begin(event: MemoryEvent) -> Option<Self> {
        let MemoryEvent::Recorded(entry) = event else {
            return None;
        };
        Some(Self {
            entry,
            summary: None,
            forgotten: false,
        })
    }

    fn decide(&self, command: MemoryCommand) -> Result<Vec<MemoryEvent>, Infallible> {
        Ok(Vec::from_iter(match command {
            MemoryCommand::Revise(entry) => Some(MemoryEvent::Revised(entry)),
            MemoryCommand::Summarise(summary) => self
                .wants_summary()
                .then_some(MemoryEvent::Summarised(summary)),
            MemoryCommand::Forget => (!self.forgotten).then_some(MemoryEvent::Forgotten {}),
        }))
    }

    fn evolve(&mut self, event: MemoryEvent) {
        match event {
            MemoryEvent::Recorded(_) => {}
            MemoryEvent::Revised(entry) => (self.entry, self.summary) = (entry, None),
            MemoryEvent::Summarised(summary) => self.summary = Some(summary),
            MemoryEvent::Forgotten {} => self.forgotten = true,
        }
    }
}
