//! Memories and patterns.

mod brief;
mod curator;
mod note;
mod query;
mod record;
mod search;

use async_graphql::{Enum, ID, Object, SimpleObject};
use flightdeck_domain::memory;
use flightdeck_domain::memory::{Category as PatternCategory, FlightOutcome, Source};
use flightdeck_projections::Shared;

pub use self::brief::{Brief, BriefLine};
pub use self::curator::MemorySettings;
pub use self::note::Note;
pub use self::query::MemoryQueries;
use crate::page::connection;
use crate::scalar::{Time, int};
use crate::text::{plain, plain_list};

/// What a memory or a pattern is filed under.
#[derive(SimpleObject)]
struct MemoryScope {
    /// `global`, a project's id, or `ssh:HOST:PROJECT`.
    key: String,
    /// Null when it is global.
    project_id: Option<ID>,
}

impl From<&memory::MemoryScope> for MemoryScope {
    fn from(scope: &memory::MemoryScope) -> Self {
        Self {
            key: scope.key(),
            project_id: scope.project().map(ID::from),
        }
    }
}

pub struct Memory(pub Shared<memory::Memory>);

/// The record of one Flight, conversation, manual note or piece of feedback.
#[Object]
impl Memory {
    /// The full id.
    async fn id(&self) -> ID {
        self.0.id()
    }

    /// Such as `R-7K2Q`.
    async fn short_id(&self) -> &str {
        self.0.entry.short_id.as_str()
    }

    /// What it is of.
    async fn kind(&self) -> MemoryKind {
        self.0.kind().into()
    }

    /// What it is filed under.
    async fn scope(&self) -> MemoryScope {
        (&self.0.entry.scope).into()
    }

    /// The short id of its Flight or conversation, or else the name of the token that wrote it.
    async fn origin(&self) -> &str {
        &self.0.entry.origin
    }

    /// How its Flight stood.
    async fn outcome(&self) -> Option<FlightOutcome> {
        if let Source::Flight { milepost, .. } = self.0.entry.source {
            Some(milepost.outcome)
        } else {
            None
        }
    }

    /// One line.
    async fn title(&self) -> &str {
        self.0.entry.title.inline()
    }

    /// The start of what the agents were asked. Empty for a manual note and for feedback.
    async fn asked(&self) -> &str {
        self.0.entry.asked.inline()
    }

    /// What became of each attempt, the start of a conversation's last reply, or what was written.
    async fn body(&self) -> &str {
        self.0.entry.body.inline()
    }

    /// Those from failed checks, findings and rejections, and then a model's.
    async fn lessons(&self) -> Vec<String> {
        self.0.lessons().map(plain).collect()
    }

    /// For feedback, the tool that it is about.
    async fn tags(&self) -> Vec<String> {
        self.0.tags().map(plain).collect()
    }

    /// Null until a model has written one.
    async fn summary(&self) -> Option<MemorySummary> {
        let summary = self.0.summary.as_ref()?;
        let conversation_id = (&summary.conversation).into();
        Some(MemorySummary {
            text: plain(&summary.text),
            lessons: plain_list(&summary.lessons),
            conversation_id,
        })
    }

    /// Whether it is no longer listed, found or told to agents.
    async fn forgotten(&self) -> bool {
        self.0.forgotten
    }

    /// When it was first recorded.
    async fn created_at(&self) -> Time {
        Time(self.0.created.at)
    }

    /// The time of its last event.
    async fn updated_at(&self) -> Time {
        Time(self.0.updated.at)
    }
}

/// What a model made of a memory.
#[derive(SimpleObject)]
struct MemorySummary {
    /// A few sentences.
    text: String,
    /// Those of the memory's lessons that are the model's.
    lessons: Vec<String>,
    /// The conversation in which it was written, which has its cost.
    conversation_id: ID,
}

pub struct Pattern(pub Shared<memory::Pattern>);

/// A short thing that holds beyond one Flight. A project's are told to its agents. Global ones are only searched for.
#[Object]
impl Pattern {
    /// The full id.
    async fn id(&self) -> ID {
        self.0.id()
    }

    /// Such as `L-7K2Q`.
    async fn short_id(&self) -> &str {
        self.0.learning.short_id.as_str()
    }

    /// What it is filed under.
    async fn scope(&self) -> MemoryScope {
        (&self.0.learning.scope).into()
    }

    /// What it says.
    async fn text(&self) -> &str {
        self.0.learning.text.inline()
    }

    /// What sort of thing that is.
    async fn category(&self) -> PatternCategory {
        self.0.learning.category
    }

    /// From 0.1 to 1.
    async fn confidence(&self) -> f64 {
        f64::from(self.0.learning.confidence) / 100.0
    }

    /// Whether it is told to no agent: its confidence is under 0.6, and no person wrote, edited or pinned it.
    async fn doubted(&self) -> bool {
        self.0.is_doubted()
    }

    /// Whether it comes first in every brief of its scope.
    async fn pinned(&self) -> bool {
        self.0.pinned
    }

    /// Whether it is no longer found or told to agents.
    async fn retired(&self) -> bool {
        self.0.retired
    }

    /// The pattern that a model put in its place.
    async fn replaced_by_id(&self) -> Option<ID> {
        self.0.replaced_by.as_ref().map(ID::from)
    }

    /// How many times it was learned.
    async fn times(&self) -> i32 {
        int(self.0.times)
    }

    /// The conversation in which a model first wrote it. Null when a person did.
    async fn conversation_id(&self) -> Option<ID> {
        self.0.learning.conversation.as_ref().map(ID::from)
    }

    /// When it was first learned.
    async fn created_at(&self) -> Time {
        Time(self.0.created.at)
    }

    /// The time of its last event.
    async fn updated_at(&self) -> Time {
        Time(self.0.updated.at)
    }
}

connection!(MemoryConnection, MemoryEdge, Memory);
connection!(PatternConnection, PatternEdge, Pattern);

/// What a memory is of.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "memory::MemoryKind")]
enum MemoryKind {
    /// A Flight that has ended, or has had a setback.
    Flight,
    /// A conversation on its own.
    Conversation,
    /// What a person or an agent asked to have remembered.
    Manual,
    /// A remark on Flightdeck's own tools.
    Feedback,
}
