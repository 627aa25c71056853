//! `note`: the Markdown files in a project's `.agents/memory`.

use std::path::PathBuf;

use flightdeck_domain::Problem;
use serde_json::{Value, json};

use super::{found, here, report, report_list, with_warnings};
use crate::arguments::{Globals, text_in, text_or_stdin};
use crate::client::Client;
use crate::failure::Outcome;
use crate::reply::memory::NOTE;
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

impl Content {
    fn input(self, title: Option<String>) -> Result<Value, Problem> {
        let body = match self.file {
            Some(file) => Some(text_in(&file)?),
            None => self.text.map(text_or_stdin).transpose()?,
        };
        Ok(json!({ "title": title, "body": body, "tags": self.tags }))
    }
}

async fn read(client: &Client, project: &str, OneNote { note }: &OneNote) -> Outcome<Value> {
    let query = format!("query($project: String, $id: ID!) {{ note(project: $project, id: $id) {{ {NOTE} body }} }}");
    Ok(found(client.query(&query, json!({ "project": project, "id": note })).await?, "note", note, "note list --all")?)
}

impl Note {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let (client, project) = (globals.connect().await?, here(globals)?);
        let (target, mut input) = match self {
            Self::List { all } => {
                let query = format!(
                    "query($project: String, $all: Boolean, $first: Int, $after: String) {{
                        notes(project: $project, all: $all, first: $first, after: $after) {{
                            nodes {{ {NOTE} }} pageInfo {{ ...Paging }} warnings {{ message }}
                        }}
                    }}"
                );
                let notes =
                    with_warnings(&client, &query, json!({ "project": project, "all": all }), usize::MAX).await?;
                return report_list(
                    globals,
                    notes,
                    view::notes,
                    "No notes. `flightdeck note add TITLE TEXT` writes one.",
                );
            }
            Self::Show(target) => return report(globals, &read(&client, &project, &target).await?, view::note),
            Self::Add { title, content } => (None, content.input(Some(title))?),
            Self::Edit { target, content, title } => (Some(target), content.input(title)?),
            Self::Archive(target) => (Some(target), json!({ "archived": true })),
            Self::Restore(target) => (Some(target), json!({ "archived": false })),
        };
        if let Some(Revised { target, revision }) = &target {
            let now = read(&client, &project, target).await?;
            input["expectedRevision"] = revision.as_deref().map_or_else(|| now["revision"].clone(), Value::from);
            input["noteId"] = now["path"].clone();
        }
        input["project"] = json!(project);
        let mutation = if target.is_some() { "updateNote" } else { "createNote" };
        report(globals, &client.mutate_for(mutation, input, &format!("note {{ {NOTE} }}")).await?, view::note)
    }
}
