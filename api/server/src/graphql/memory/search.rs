//! What a search finds.

use async_graphql::{Enum, ID, SimpleObject};
use flightdeck_app::memory::Hit;
use flightdeck_projections::search::Kind;

use super::note::NoteWarning;
use crate::graphql::page::connection;
use crate::graphql::scalar::Time;

/// One text that a search has found.
#[derive(SimpleObject)]
pub struct SearchHit {
    /// What it is.
    kind: SearchKind,
    /// The id of the memory, pattern, note, Flight, issue, conversation or message that it is, or is a part of.
    source_id: ID,
    /// What people know that by: a short id, a ticket or a note's path.
    name: String,
    /// Its own, or else the start of its text.
    title: String,
    /// One line of up to 300 characters, from near the first match.
    excerpt: String,
    /// Null when it is global, or a note in a folder that is no project yet.
    project_id: Option<ID>,
    /// When it was written. A note may not say.
    at: Option<Time>,
    /// Higher is better. It compares only with those of the same search.
    score: f64,
}

impl From<Hit> for SearchHit {
    fn from(Hit { kind, project, subject, name, title, excerpt, at, score }: Hit) -> Self {
        let (source_id, project_id, score) = (subject.into(), project.map(ID::from), score as f64 / 1e6);
        Self { kind: kind.into(), source_id, name, title, excerpt, project_id, at: at.map(Time), score }
    }
}

connection!(SearchHitConnection, SearchHitEdge, SearchHit, Vec<NoteWarning>, {
    /// What is wrong with any file among the notes that were searched.
    async fn warnings(&self) -> &[NoteWarning] {
        &self.1
    }
});

/// What a search can find. An agent's token finds none of the last three.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "Kind")]
pub enum SearchKind {
    /// The memory of a Flight or a conversation that has a lesson or a summary.
    Lesson,
    /// One that has neither.
    Memory,
    /// What a person or an agent asked to have remembered.
    Manual,
    /// A remark on Flightdeck's own tools.
    Feedback,
    /// A pattern, a project's or global.
    Pattern,
    /// A project note.
    Note,
    /// A Flight's title and objective.
    Flight,
    /// An issue's title and description, or one comment.
    Issue,
    /// A message to an agent, other than an attempt's first.
    Prompt,
    /// A message from an agent. What a `cmd:` agent prints is not one.
    Reply,
    /// A message in a Flight's inbox.
    Message,
}
