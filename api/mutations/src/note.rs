//! Mutations on project notes.

use async_graphql::{Context, ID, Object};
use flightdeck_domain::memory::note::NoteChange;
use flightdeck_kernel::log::Done;
use flightdeck_memory::{Written, create_note, update_note};
use flightdeck_schema::memory::Note;
use flightdeck_schema::scalar::Position;
use flightdeck_schema::{Result, app};

use crate::{caller, input, payload};

input! {
    /// A note to write.
    struct CreateNoteInput {
        /// The project's id, or a folder in it.
        project: String,
        /// One line of 1 to 200 bytes. The file is named after it.
        title: String,
        /// Markdown, with no credential. The file may have 256 KiB.
        body: String,
        /// Up to 32, of up to 160 bytes each.
        tags: Option<Vec<String>>,
    }
}

input! {
    /// A change to a note. A field that is left out is kept.
    struct UpdateNoteInput {
        /// The project's id, or a folder in it.
        project: String,
        /// The note's id, its path, its title or its file's name.
        note_id: ID,
        /// The revision that was read. If the file has changed since, the update is `OVERTAKEN`.
        expected_revision: String,
        /// The file keeps its name.
        title: Option<String>,
        /// All of its text.
        body: Option<String>,
        /// All of its tags.
        tags: Option<Vec<String>>,
        /// Whether it is left out of searches and briefs.
        archived: Option<bool>,
    }
}

payload! {
    /// A note after a write.
    struct NotePayload {
        /// The note.
        note: Note,
    }
}

impl From<Written> for NotePayload {
    fn from(
        Done {
            reply: (project_notes, index),
            position,
        }: Written,
    ) -> Self {
        Self {
            note: Note(project_notes, index),
            position: Position(position),
        }
    }
}

#[derive(Default)]
pub struct NoteMutations;

#[Object]
impl NoteMutations {
    /// Writes a file in `.agents/memory` of the project's main checkout, and makes that folder if need be. It commits nothing.
    async fn create_note(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The note.")] input: CreateNoteInput,
    ) -> Result<NotePayload> {
        let change = NoteChange {
            title: Some(input.title),
            body: Some(input.body),
            tags: input.tags,
            archived: None,
        };
        Ok(create_note(
            &app(context).memory,
            &caller(context, input.idempotency_key)?,
            &input.project,
            change,
        )
        .await?
        .into())
    }

    /// Edits, archives or restores a note. Its file becomes UTF-8, with all of the frontmatter's keys.
    async fn update_note(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The change.")] input: UpdateNoteInput,
    ) -> Result<NotePayload> {
        let caller = caller(context, input.idempotency_key)?;
        let change = NoteChange {
            title: input.title,
            body: input.body,
            tags: input.tags,
            archived: input.archived,
        };
        Ok(update_note(
            &app(context).memory,
            &caller,
            (&input.project, &input.note_id),
            &input.expected_revision,
            change,
        )
        .await?
        .into())
    }
}
