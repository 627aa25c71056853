//! `memory`: searching it, its records, and what agents are told of it. An agent's own token is enough for its project.

mod curator;
pub mod note;
pub mod pattern;
mod record;

use serde::Serialize;
use serde_json::{Value, json};

use super::printing::{found, here, report, report_list};
use crate::arguments::{Globals, text_or_stdin};
use crate::client::{Client, unreadable};
use crate::failure::Outcome;
use crate::reply::memory::{self as reply, BRIEF, HIT, LINE, MEMORY, Recall, Warning};
use crate::terminal;
use crate::view::memory as view;

#[derive(clap::Subcommand)]
pub enum Memory {
    /// Search memories, patterns, notes and history, in this project and in global memory. Best first
    Search {
        /// A text is found if it has any of them
        #[arg(required = true)]
        words: Vec<String>,
        #[command(flatten)]
        whose: Whose,
        /// Only this kind. Give it once for each
        #[arg(long = "kind", ignore_case = true)]
        kinds: Vec<HitKind>,
        /// How many hits to show
        #[arg(long, short = 'n', default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..=1000))]
        limit: u16,
    },
    /// List what is remembered of Flights and conversations, manual notes and feedback. Newest first
    List {
        #[command(flatten)]
        whose: Whose,
        /// Only this kind
        #[arg(long, ignore_case = true)]
        kind: Option<Kind>,
        /// How many to show
        #[arg(long, short = 'n', default_value_t = 50)]
        limit: usize,
    },
    /// Show one memory, with its lessons and its summary
    Show(OneMemory),
    /// Keep a manual note. It can be searched for, and is never put in a brief
    Add {
        /// What to remember. `-` reads it from stdin
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// Default: the start of the text
        #[arg(long, allow_hyphen_values = true)]
        title: Option<String>,
        /// A word to find it by. Give it once for each
        #[arg(long = "tag", value_name = "TAG")]
        tags: Vec<String>,
        /// Keep it for every project
        #[arg(long)]
        global: bool,
    },
    /// Take a memory out of lists, searches and briefs, for good. The log still has it
    Forget(OneMemory),
    /// Show the brief and the hint that a launch with this prompt would get
    Brief {
        /// The prompt. `-` reads it from stdin
        #[arg(value_name = "PROMPT", allow_hyphen_values = true)]
        text: String,
    },
    /// Show the brief that an attempt or a conversation was given, word for word
    Told(super::Either),
    /// List all that a Flight's agents were told from memory
    Hits(super::OneFlight),
    /// Show how each agent and model has done in this project
    Record,
    /// Show memory's settings, or change them
    Settings(curator::Settings),
    /// Have memory's agent do all that waits, and wait for it. Exits 1 if it fails
    Study(super::Waiting),
    /// Leave a remark on Flightdeck's tools, on this server. `memory list --kind feedback` shows them
    Feedback {
        /// What was tried, and what would have helped. `-` reads it from stdin
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// The tool or the command that it is about
        #[arg(long, value_name = "NAME")]
        tool: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct OneMemory {
    /// A memory's id, such as R-7K2Q, or that of its Flight or conversation
    id: String,
}

#[derive(clap::Args)]
pub struct Whose {
    /// Only global memory
    #[arg(long, conflicts_with = "everywhere")]
    global: bool,
    /// In every project
    #[arg(long)]
    everywhere: bool,
}

impl Whose {
    /// `with_global` says whether a project's comes together with global memory.
    fn filter(&self, globals: &Globals, with_global: bool) -> Outcome<Value> {
        Ok(match (self.global, self.everywhere) {
            (true, _) => json!({ "global": true }),
            (_, true) => json!({}),
            _ => json!({ "project": here(globals)?, "global": (!with_global).then_some(false) }),
        })
    }
}

#[derive(Clone, Copy, clap::ValueEnum, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Kind {
    Flight,
    Conversation,
    Manual,
    Feedback,
}

#[derive(Clone, Copy, clap::ValueEnum, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum HitKind {
    Lesson,
    Memory,
    Manual,
    Feedback,
    Pattern,
    Note,
    Flight,
    Issue,
    Prompt,
    Reply,
    Message,
}

/// Up to `limit` nodes of a connection that has `warnings` about notes, which go to stderr.
async fn with_warnings(client: &Client, query: &str, variables: Value, limit: usize) -> Outcome<Vec<Value>> {
    let (mut pages, mut nodes) = (client.pages(query, variables, ""), Vec::new());
    while nodes.len() < limit
        && let Some(page) = pages.next_of(limit - nodes.len()).await?
    {
        nodes.extend(page);
    }
    let warnings: Vec<Warning> = serde_json::from_value(pages.around["warnings"].take()).map_err(unreadable)?;
    warnings.iter().for_each(|warning| terminal::warn(warning.message.on_one_line()));
    Ok(nodes)
}

impl Memory {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let (mutation, input) = match self {
            Self::Search { words, whose, kinds, limit } => {
                let variables =
                    json!({ "words": words.join(" "), "filter": whose.filter(globals, true)?, "kinds": kinds });
                return search(globals, &client, variables, limit.into()).await;
            }
            Self::List { whose, kind, limit } => {
                // Feedback from outside any project is global.
                let filter = whose.filter(globals, matches!(kind, Some(Kind::Feedback)))?;
                return list(globals, &client, json!({ "filter": filter, "kind": kind }), limit).await;
            }
            Self::Show(OneMemory { id }) => {
                let query = format!("query($id: ID!) {{ memory(id: $id) {{ {MEMORY} }} }}");
                let memory = client.query(&query, json!({ "id": id })).await?;
                return report(globals, &found(memory, "memory", &id, "memory list")?, view::memory);
            }
            Self::Brief { text } => return preview(globals, &client, text_or_stdin(text)?).await,
            Self::Told(subject) => return told(globals, &client, &subject.id).await,
            Self::Hits(subject) => return hits(globals, &client, &subject.flight).await,
            Self::Record => return record::show(globals, &client).await,
            Self::Settings(settings) => return settings.run(globals, &client).await,
            Self::Study(waiting) => return curator::study(globals, &client, &waiting).await,
            Self::Add { text, title, tags, global } => {
                let project = if global { None } else { Some(here(globals)?) };
                ("remember", json!({ "project": project, "text": text_or_stdin(text)?, "title": title, "tags": tags }))
            }
            Self::Forget(OneMemory { id }) => ("forgetMemory", json!({ "memoryId": id })),
            Self::Feedback { text, tool } => ("leaveFeedback", json!({ "text": text_or_stdin(text)?, "tool": tool })),
        };
        report(globals, &client.mutate_for(mutation, input, &format!("memory {{ {MEMORY} }}")).await?, view::memory)
    }
}

async fn search(globals: &Globals, client: &Client, variables: Value, limit: usize) -> Outcome {
    let query = format!(
        "query($words: String!, $filter: MemoryFilter, $kinds: [SearchKind!], $first: Int, $after: String) {{
            searchMemory(words: $words, filter: $filter, kinds: $kinds, first: $first, after: $after) {{
                nodes {{ {HIT} }} pageInfo {{ ...Paging }} warnings {{ message }}
            }}
        }}"
    );
    report_list(globals, with_warnings(client, &query, variables, limit).await?, view::hits, "Nothing is found.")
}

async fn list(globals: &Globals, client: &Client, variables: Value, limit: usize) -> Outcome {
    let query = format!(
        "query($filter: MemoryFilter, $kind: MemoryKind, $first: Int, $after: String) {{
            memories(filter: $filter, kind: $kind, first: $first, after: $after) {{ nodes {{ {MEMORY} }} pageInfo {{ ...Paging }} }}
        }}"
    );
    let none = "Nothing is remembered here yet. A Flight is, once it ends or has a setback.";
    report_list(globals, client.pages(&query, variables, "").up_to(limit).await?, view::memories, none)
}

async fn preview(globals: &Globals, client: &Client, prompt: String) -> Outcome {
    let query = format!(
        "query($project: String!, $prompt: String!) {{ recall(project: $project, prompt: $prompt) {{
            brief {{ {BRIEF} lines {{ {LINE} }} }} familiar {{ line {{ {LINE} }} times }}
        }} }}"
    );
    let recall = client.query(&query, json!({ "project": here(globals)?, "prompt": prompt })).await?;
    report(globals, &recall, |recall: &Recall| view::recall(recall))
}

async fn told(globals: &Globals, client: &Client, id: &str) -> Outcome {
    let query = format!("query($id: ID!) {{ conversation(id: $id) {{ brief {{ {BRIEF} lines {{ {LINE} }} }} }} }}");
    let conversation =
        found(client.query(&query, json!({ "id": id })).await?, "attempt or conversation", id, "show FLIGHT")?;
    report(globals, &conversation["brief"], |brief: &Option<reply::Brief>| view::brief(brief.as_ref()))
}

async fn hits(globals: &Globals, client: &Client, id: &str) -> Outcome {
    let query = format!("query($id: ID!) {{ flight(id: $id) {{ memoryHits {{ {LINE} }} }} }}");
    let mut flight = found(client.query(&query, json!({ "id": id })).await?, "Flight", id, "list")?;
    let lines = serde_json::from_value(flight["memoryHits"].take()).map_err(unreadable)?;
    report_list(globals, lines, view::lines, "Its agents were told nothing from memory.")
}
