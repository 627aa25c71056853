//! What a search finds.

use async_graphql::{ID, SimpleObject};
use flightdeck_memory::Hit;
use flightdeck_projections::search::Kind as SearchKind;

use super::note::NoteWarning;
use crate::page::connection;
use crate::scalar::Time;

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
    fn from(
        Hit {
            kind,
            project,
            subject,
            name,
            title,
            excerpt,
            at,
            score,
        }: Hit,
    ) -> Self {
        let source_id = subject.into();
        let project_id = project.map(ID::from);
        let score = score as f64 / 1e6;
        Self {
            kind,
            source_id,
            name,
            title,
            excerpt,
            project_id,
            at: at.map(Time),
            score,
        }
    }
}

connection!(
    SearchHitConnection,
    SearchHitEdge,
    SearchHit,
    Vec<NoteWarning>,
    {
        /// What is wrong with any file among the notes that were searched.
        async fn warnings(&self) -> &[NoteWarning] {
            &self.1
        }
    }
);
