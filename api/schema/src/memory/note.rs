//! Project notes.

use std::sync::Arc;

use async_graphql::{ID, Object, SimpleObject};
use flightdeck_domain::memory::note::{self, Flaw as NoteFlaw, Links, Warning};
use flightdeck_memory::ProjectNotes;

use crate::page::connection;
use crate::scalar::Time;

/// A project's notes, and an index into them.
pub struct Note(pub Arc<ProjectNotes>, pub usize);

impl Note {
    fn note(&self) -> &note::Note {
        self.0.note(self.1)
    }

    fn own_links(&self) -> &Links {
        &self.0.links[self.1]
    }

    fn named(&self, indexes: &[usize]) -> Vec<NoteLink> {
        let notes = indexes.iter().map(|index| self.0.note(*index));
        notes
            .map(|it| NoteLink {
                id: (&it.id).into(),
                path: it.path.clone(),
                title: it.title.clone(),
            })
            .collect()
    }
}

/// A Markdown file in `.agents/memory` of a project's main checkout, as it is now.
#[Object]
impl Note {
    /// The one in its frontmatter, or else `md:` and its path.
    async fn id(&self) -> ID {
        (&self.note().id).into()
    }

    /// Within `.agents/memory`.
    async fn path(&self) -> &str {
        &self.note().path
    }

    /// SHA-256 of the file's bytes. An update names the one that it is a change to.
    async fn revision(&self) -> &str {
        &self.note().revision
    }

    /// The one in its frontmatter, or else its first heading, or else its file's name.
    async fn title(&self) -> &str {
        &self.note().title
    }

    /// Markdown, without the frontmatter.
    async fn body(&self) -> &str {
        &self.note().body
    }

    /// A file with no frontmatter has `unmanaged`.
    async fn tags(&self) -> &[String] {
        &self.note().tags
    }

    /// What its frontmatter says that it came from.
    async fn provenance_ids(&self) -> &[String] {
        &self.note().provenance
    }

    /// Whether it is left out of searches and briefs.
    async fn archived(&self) -> bool {
        self.note().archived
    }

    /// As its frontmatter says.
    async fn created_at(&self) -> Option<Time> {
        self.note().created.map(Time)
    }

    /// As its frontmatter says. An editor does not change that.
    async fn updated_at(&self) -> Option<Time> {
        self.note().updated.map(Time)
    }

    /// The notes that it links to.
    async fn links(&self) -> Vec<NoteLink> {
        self.named(&self.own_links().outbound)
    }

    /// The notes that link to it.
    async fn backlinks(&self) -> Vec<NoteLink> {
        self.named(&self.own_links().inbound)
    }

    /// Those of its links that name no note, or several.
    async fn broken_links(&self) -> &[String] {
        &self.own_links().broken
    }
}

/// The other end of a link.
#[derive(SimpleObject)]
struct NoteLink {
    /// The note's id.
    id: ID,
    /// Its path.
    path: String,
    /// Its title.
    title: String,
}

connection!(NoteConnection, NoteEdge, Note, Vec<NoteWarning>, {
    /// What is wrong with any file in the folder.
    async fn warnings(&self) -> &[NoteWarning] {
        &self.1
    }
});

/// Something that is wrong with one file of notes. It hides no other.
#[derive(SimpleObject)]
pub struct NoteWarning {
    /// Within `.agents/memory`. Empty for the folder itself.
    path: String,
    /// What sort of thing.
    flaw: NoteFlaw,
    /// It names the file and the cause.
    message: String,
}

impl NoteWarning {
    pub fn all(warnings: &[Warning]) -> Vec<Self> {
        warnings
            .iter()
            .map(|it| Self {
                path: it.path.clone(),
                flaw: it.flaw,
                message: it.to_string(),
            })
            .collect()
    }
}
