//! Project notes: Markdown files in the repository, in PacketBench's format. The files are the truth, and not the log.

mod links;
mod reading;
#[cfg(test)]
mod tests;

use std::convert::Infallible;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};
use yaml_serde::{Mapping, Value};

pub use self::links::{Links, Web};
pub use self::reading::{Flaw, Warning};
use crate::secret::guesses;
use crate::{Code, Entity, NotebookId, Problem};

/// From the root of the project's main checkout.
pub const FOLDER: &str = ".agents/memory";
pub const LARGEST: usize = 256 * 1024;
pub const MOST_NOTES: usize = 2000;
const LONGEST_TITLE: usize = 200;
const LONGEST_SLUG: usize = 60;
const MOST_TAGS: usize = 32;
const LONGEST_TAG: usize = 160;
/// Starts the id of a file that gives none, before its path.
const BY_PATH: &str = "md:";
/// The tag of a file with no frontmatter.
const UNMANAGED: &str = "unmanaged";

/// One Markdown file among a project's notes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Note {
    pub id: String,
    /// Within [`FOLDER`].
    pub path: String,
    /// SHA-256 of the file's bytes.
    pub revision: String,
    pub title: String,
    pub body: String,
    pub tags: Vec<String>,
    pub provenance: Vec<String>,
    pub archived: bool,
    pub created: Option<DateTime<Utc>>,
    pub updated: Option<DateTime<Utc>>,
    /// What its links name, as they were written.
    targets: Vec<String>,
    /// The keys of its frontmatter that mean nothing here. A write keeps them.
    foreign: Mapping,
    /// Its frontmatter as it was typed, one top-level key each.
    entries: Vec<String>,
}

/// What is left out stays as it is.
#[derive(Clone, Default, Serialize)]
pub struct NoteChange {
    pub title: Option<String>,
    pub body: Option<String>,
    pub tags: Option<Vec<String>>,
    pub archived: Option<bool>,
}

/// Trimmed, and each once whatever its letter case.
fn distinct(items: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    let items = items.into_iter().map(|item| item.trim().to_owned());
    items
        .filter(|item| !item.is_empty() && seen.insert(item.to_lowercase()))
        .collect()
}

impl Note {
    /// One that has no file yet. `id` is a UUID.
    pub fn blank(id: &str, title: &str) -> Self {
        let lowered = title.to_ascii_lowercase();
        let words = lowered
            .split(|letter: char| !letter.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty());
        let slug = Vec::from_iter(words).join("-");
        let slug = Some(slug[..slug.len().min(LONGEST_SLUG)].trim_end_matches('-'))
            .filter(|slug| !slug.is_empty());
        Self {
            id: id.into(),
            path: format!("{}-{id:.8}.md", slug.unwrap_or("note")),
            ..Self::default()
        }
    }

    /// For a file whose id another has too.
    pub fn known_by_path(self) -> Self {
        Self {
            id: format!("{BY_PATH}{}", self.path),
            ..self
        }
    }

    /// Whether the change would leave it as it is.
    pub fn has(&self, change: &NoteChange) -> bool {
        self.with(change.clone()) == *self
    }

    fn with(
        &self,
        NoteChange {
            title,
            body,
            tags,
            archived,
        }: NoteChange,
    ) -> Self {
        let body = body.map(|body| {
            body.replace("\r\n", "\n")
                .trim_start_matches(['\u{feff}', '\n'])
                .trim_end()
                .to_owned()
        });
        Self {
            title: title.map_or_else(|| self.title.clone(), |title| title.trim().to_owned()),
            body: body.unwrap_or_else(|| self.body.clone()),
            tags: tags.map_or_else(|| self.tags.clone(), distinct),
            archived: archived.unwrap_or(self.archived),
            ..self.clone()
        }
    }

    /// `now` is the revision that its file has.
    pub fn require_revision(&self, expected: &str, now: &str) -> Result<(), Problem> {
        if now.eq_ignore_ascii_case(expected.trim()) {
            return Ok(());
        }
        let message = format!(
            "{FOLDER}/{} has changed since that revision, and is now at {now}",
            self.path
        );
        Err(Problem::new(
            Code::Overtaken,
            message,
            "read it again, and make your change to that. Nothing was written.",
        ))
    }

    /// Its file after a change. One that has no id of its own gets `spare_id`.
    pub fn written(
        &self,
        change: NoteChange,
        spare_id: &str,
        now: DateTime<Utc>,
    ) -> Result<String, Problem> {
        // Only what is being written is checked, so that a note which holds a key can be archived or mended.
        guesses::refuse("title", change.title.as_deref().unwrap_or_default())?;
        guesses::refuse("note", change.body.as_deref().unwrap_or_default())?;
        guesses::refuse(
            "tags",
            &change.tags.as_deref().unwrap_or_default().join("\n"),
        )?;
        let mut note = self.with(change);
        if note.id.starts_with(BY_PATH) {
            note.id = spare_id.into();
            note.tags.retain(|tag| tag != UNMANAGED);
        }
        let known: [(&str, Value); 8] = [
            ("schemaVersion", 1.into()),
            ("id", note.id.as_str().into()),
            ("title", note.title.as_str().into()),
            (
                "createdAt",
                note.created.unwrap_or(now).timestamp_millis().into(),
            ),
            ("updatedAt", now.timestamp_millis().into()),
            ("archived", note.archived.into()),
            ("tags", note.tags.clone().into()),
            ("provenanceIds", note.provenance.clone().into()),
        ];
        let keys = Mapping::from_iter(
            known
                .into_iter()
                .map(|(key, value)| (key.into(), value))
                .chain(note.foreign.clone()),
        );
        // YAML would write `1.10` back as `1.1`, so what is unchanged stays as it was typed.
        let entry = |pair| {
            let one = Mapping::from_iter([pair]);
            let typed = note
                .entries
                .iter()
                .find(|it| yaml_serde::from_str::<Mapping>(it).is_ok_and(|it| it == one));
            typed.map_or_else(|| yaml_serde::to_string(&one), |typed| Ok(typed.clone()))
        };
        let refuse = |why: String, hint| {
            Problem::invalid(format!("the note cannot be written: {why}"), hint)
        };
        let keys = keys
            .into_iter()
            .map(entry)
            .collect::<Result<String, _>>()
            .map_err(|error| refuse(error.to_string(), "edit its file by hand."))?;
        let file = format!("---\n{keys}---\n{}\n", note.body);
        let faults = [
            (
                !(1..=LONGEST_TITLE).contains(&note.title.len())
                    || note.title.contains(char::is_control),
                "its title does not fit",
                "give one line of 1 to 200 bytes.",
            ),
            (
                note.tags.len() > MOST_TAGS || note.tags.iter().any(|tag| tag.len() > LONGEST_TAG),
                "its tags do not fit",
                "give up to 32, of up to 160 bytes each.",
            ),
            (
                note.body.contains('\0'),
                "it holds a NUL byte",
                "give it as text in UTF-8.",
            ),
            (
                file.len() > LARGEST,
                "it is over 256 KiB",
                "split it, and link the parts with [[Title]].",
            ),
        ];
        faults
            .into_iter()
            .find(|(is_so, ..)| *is_so)
            .map_or(Ok(file), |(_, why, hint)| Err(refuse(why.into(), hint)))
    }
}

/// The writes that were made through Flightdeck to one project's notes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notebook {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum NotebookEvent {
    /// A project note was made or changed through Flightdeck. Its text is in its file alone.
    Written {
        project: crate::ProjectId,
        path: crate::Text,
        revision: String,
    },
}

impl Entity for Notebook {
    const KIND: &'static str = "note";
    type Id = NotebookId;
    type Opening = NotebookEvent;
    type Command = NotebookEvent;
    type Event = NotebookEvent;
    type Error = Infallible;

    fn opened(written: NotebookEvent) -> NotebookEvent {
        written
    }

    fn begin(_: NotebookEvent) -> Option<Self> {
        Some(Self {})
    }

    fn decide(&self, written: NotebookEvent) -> Result<Vec<NotebookEvent>, Infallible> {
        Ok(vec![written])
    }

    fn evolve(&mut self, _: NotebookEvent) {}
}
