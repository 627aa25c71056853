//! `note`: the Markdown files in a project's `.agents/memory`.

use std::path::PathBuf;

use flightdeck_domain::Problem;

use super::{found, here, report, report_list, with_warnings};
use crate::arguments::{Globals, text_in, text_or_stdin};
use crate::client::{Client, Id, mutations, paged_query, query};
use crate::failure::Outcome;
use crate::reply::memory::{self, Warning, WholeNote};
use crate::terminal::TerminalSafe;
use crate::view::memory as view;

#[derive(clap::Subcommand)]
pub enum Note {
    /// List this project's notes, and warn of any file that is broken
    List {
        /// Also those that are archived
        #[arg(long)]
        all: bool,
    },
    /// Show a note, with its revision, its links and its backlinks
    Show(OneNote),
    /// Write a new note. Nothing is committed
    #[command(group = clap::ArgGroup::new("body").required(true).args(["text", "file"]))]
    Add {
        /// One line. The file is named after it
        title: String,
        #[command(flatten)]
        content: Content,
    },
    /// Change a note. An editor will do as well
    #[command(group = clap::ArgGroup::new("change").required(true).multiple(true).args(["text", "file", "tags", "title"]))]
    Edit {
        #[command(flatten)]
        target: Revised,
        #[command(flatten)]
        content: Content,
        /// The file keeps its name
        #[arg(long, allow_hyphen_values = true)]
        title: Option<String>,
    },
    /// Take a note out of searches and briefs. Its file stays
    Archive(Revised),
    /// Bring an archived note back
    Restore(Revised),
}

#[derive(clap::Args)]
pub struct OneNote {
    /// A note's id, path or title
    note: String,
}

#[derive(clap::Args)]
pub struct Revised {
    #[command(flatten)]
    target: OneNote,
    /// Refuse if its file has changed since `note show` gave this. Default: as it is now
    #[arg(long)]
    revision: Option<String>,
}

#[derive(clap::Args)]
pub struct Content {
    /// All of its text, in Markdown. `-` reads it from stdin
    #[arg(allow_hyphen_values = true, conflicts_with = "file")]
    text: Option<String>,
    /// Read its text from this file
    #[arg(long, value_hint = clap::ValueHint::FilePath)]
    file: Option<PathBuf>,
    /// Give it once for each. They replace those that it has
    #[arg(long = "tag", value_name = "TAG")]
    tags: Option<Vec<String>>,
}

query!(NoteQuery { project: String, id: Id } => note(project: $project, id: $id): Option<WholeNote>);
paged_query! {
    NotesQuery { project: String, all: bool } =>
    notes(project: $project, all: $all, first: $first, after: $after) on "NoteConnection" {
        nodes: Vec<memory::Note>, warnings: Vec<Warning>
    }
}
mutations! {
    #[derive(Default, cynic::InputObject)]
    create_note(CreateNoteInput { project: String, title: String, body: String, tags: Option<Vec<String>> }),
    update_note(UpdateNoteInput {
        project: String, note_id: String, expected_revision: String, title: Option<String>, body: Option<String>,
        tags: Option<Vec<String>>, archived: Option<bool>,
    }) -> "NotePayload" { note: memory::Note };
}

impl Content {
    fn body(&self) -> Result<Option<String>, Problem> {
        match &self.file {
            Some(file) => text_in(file).map(Some),
            None => self.text.clone().map(text_or_stdin).transpose(),
        }
    }
}

async fn read(client: &Client, project: &str, OneNote { note }: &OneNote) -> Outcome<WholeNote> {
    let query = NoteQuery {
        project: project.into(),
        id: note.into(),
    };
    Ok(found(
        client.query(query).await?,
        "note",
        note,
        "note list --all",
    )?)
}

impl Revised {
    async fn update(
        self,
        client: &Client,
        project: String,
        change: UpdateNoteInput,
    ) -> Outcome<memory::Note> {
        let now = read(client, &project, &self.target).await?.note;
        let note_id = now.path.raw().into();
        let expected_revision = self.revision.unwrap_or(now.revision);
        Ok(client
            .mutate(UpdateNoteInput {
                project,
                note_id,
                expected_revision,
                ..change
            })
            .await?)
    }
}

impl Note {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let project = here(globals)?;
        let archived = |archived| UpdateNoteInput {
            archived: Some(archived),
            ..Default::default()
        };
        let note = match self {
            Self::List { all } => {
                let pages = client.pages(NotesQuery {
                    project,
                    all,
                    ..Default::default()
                });
                let none = "No notes. `flightdeck note add TITLE TEXT` writes one.";
                return report_list(
                    globals,
                    with_warnings(pages, usize::MAX).await?,
                    view::notes,
                    none,
                );
            }
            Self::Show(target) => {
                return report(globals, &read(&client, &project, &target).await?, |it| {
                    view::note(&it.note, &it.body)
                });
            }
            Self::Add { title, content } => {
                let body = content.body()?.unwrap_or_default();
                client
                    .mutate(CreateNoteInput {
                        project,
                        title,
                        body,
                        tags: content.tags,
                    })
                    .await?
            }
            Self::Edit {
                target,
                content,
                title,
            } => {
                let change = UpdateNoteInput {
                    title,
                    body: content.body()?,
                    tags: content.tags,
                    ..Default::default()
                };
                target.update(&client, project, change).await?
            }
            Self::Archive(target) => target.update(&client, project, archived(true)).await?,
            Self::Restore(target) => target.update(&client, project, archived(false)).await?,
        };
        report(globals, &note, |note| {
            view::note(note, &TerminalSafe::default())
        })
    }
}
