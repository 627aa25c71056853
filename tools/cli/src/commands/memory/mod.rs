//! `memory`: searching it, its records, and what agents are told of it. An agent's own token is enough for its project.

mod curator;
pub mod note;
pub mod pattern;
mod record;

use cynic::{InputObject, QueryFragment};
use serde::de::DeserializeOwned;

use super::printing::{found, here, report, report_list};
use crate::arguments::{Globals, text_or_stdin};
use crate::client::{Client, Id, Mutation, Pages, mutations, paged_query, query};
use crate::failure::Outcome;
use crate::reply::enums::{MemoryKind, SearchKind};
use crate::reply::memory::{self as reply, Hit, Line, Recall, Warning};
use crate::view::memory as view;
use crate::{schema, terminal};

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
        kinds: Vec<SearchKind>,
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
        kind: Option<MemoryKind>,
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

#[derive(Default, InputObject)]
struct MemoryFilter {
    project: Option<String>,
    global: Option<bool>,
}

impl Whose {
    /// `with_global` says whether a project's comes together with global memory.
    fn filter(&self, globals: &Globals, with_global: bool) -> Outcome<MemoryFilter> {
        Ok(match (self.global, self.everywhere) {
            (true, _) => MemoryFilter {
                project: None,
                global: Some(true),
            },
            (_, true) => MemoryFilter::default(),
            _ => MemoryFilter {
                project: Some(here(globals)?),
                global: (!with_global).then_some(false),
            },
        })
    }
}

/// A conversation, as far as it was told anything from memory.
#[derive(QueryFragment)]
#[cynic(graphql_type = "Conversation")]
struct Told {
    brief: Option<reply::Brief>,
}

paged_query! {
    SearchQuery { words: String, filter: MemoryFilter, kinds: Option<Vec<SearchKind>> } =>
    search_memory(words: $words, filter: $filter, kinds: $kinds, first: $first, after: $after)
        on "SearchHitConnection" { nodes: Vec<Hit>, warnings: Vec<Warning> }
}
paged_query! {
    MemoriesQuery { filter: MemoryFilter, kind: Option<MemoryKind> } =>
    memories(filter: $filter, kind: $kind, first: $first, after: $after) on "MemoryConnection" {
        nodes: Vec<reply::Memory>
    }
}
query!(MemoryQuery { id: Id } => memory(id: $id): Option<reply::Memory>);
query!(RecallQuery { project: String, prompt: String } => recall(project: $project, prompt: $prompt): Recall);
query!(ToldQuery { id: Id } => conversation(id: $id): Option<Told>);
query!(HitsQuery { id: Id } => flight(id: $id) on "Flight" { memory_hits: Option<Vec<Line>> });
mutations! {
    #[derive(cynic::InputObject)]
    remember(RememberInput { project: Option<String>, text: String, title: Option<String>, tags: Vec<String> }),
    forget_memory(ForgetMemoryInput { memory_id: String }),
    leave_feedback(LeaveFeedbackInput { text: String, tool: Option<String> })
        -> "MemoryPayload" { memory: reply::Memory };
}

/// Up to `limit` nodes of a connection that has `warnings` about notes, which go to stderr.
async fn with_warnings<T: DeserializeOwned>(
    mut pages: Pages<'_, T>,
    limit: usize,
) -> Outcome<Vec<T>> {
    let nodes = pages.up_to(limit).await?;
    pages
        .warnings
        .iter()
        .for_each(|warning| terminal::warn(warning.message.on_one_line()));
    Ok(nodes)
}

impl Memory {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let mutation: Mutation<_> = match self {
            Self::Search {
                words,
                whose,
                kinds,
                limit,
            } => {
                let filter = whose.filter(globals, true)?;
                let query = SearchQuery {
                    words: words.join(" "),
                    filter,
                    kinds: Some(kinds),
                    ..Default::default()
                };
                let hits = with_warnings(client.pages(query), limit.into()).await?;
                return report_list(globals, hits, view::hits, "Nothing is found.");
            }
            Self::List { whose, kind, limit } => {
                // Feedback from outside any project is global.
                let filter = whose.filter(globals, matches!(kind, Some(MemoryKind::Feedback)))?;
                let memories = client
                    .pages(MemoriesQuery {
                        filter,
                        kind,
                        ..Default::default()
                    })
                    .up_to(limit)
                    .await?;
                let none =
                    "Nothing is remembered here yet. A Flight is, once it ends or has a setback.";
                return report_list(globals, memories, view::memories, none);
            }
            Self::Show(OneMemory { id }) => {
                let memory = client.query(MemoryQuery { id: Id::from(&id) }).await?;
                return report(
                    globals,
                    &found(memory, "memory", &id, "memory list")?,
                    view::memory,
                );
            }
            Self::Brief { text } => {
                let query = RecallQuery {
                    prompt: text_or_stdin(text)?,
                    project: here(globals)?,
                };
                return report(globals, &client.query(query).await?, view::recall);
            }
            Self::Told(subject) => return told(globals, &client, &subject.id).await,
            Self::Hits(subject) => return hits(globals, &client, &subject.flight).await,
            Self::Record => return record::show(globals, &client).await,
            Self::Settings(settings) => return settings.run(globals, &client).await,
            Self::Study(waiting) => return curator::study(globals, &client, &waiting).await,
            Self::Add {
                text,
                title,
                tags,
                global,
            } => {
                let project = if global { None } else { Some(here(globals)?) };
                RememberInput {
                    project,
                    text: text_or_stdin(text)?,
                    title,
                    tags,
                }
                .into()
            }
            Self::Forget(OneMemory { id }) => ForgetMemoryInput { memory_id: id }.into(),
            Self::Feedback { text, tool } => LeaveFeedbackInput {
                text: text_or_stdin(text)?,
                tool,
            }
            .into(),
        };
        report(globals, &client.mutate(mutation).await?, view::memory)
    }
}

async fn told(globals: &Globals, client: &Client, id: &str) -> Outcome {
    let told = found(
        client.query(ToldQuery { id: id.into() }).await?,
        "attempt or conversation",
        id,
        "show FLIGHT",
    )?;
    report(globals, &told.brief, |brief| view::brief(brief.as_ref()))
}

async fn hits(globals: &Globals, client: &Client, id: &str) -> Outcome {
    let lines = found(
        client.query(HitsQuery { id: id.into() }).await?,
        "Flight",
        id,
        "list",
    )?;
    report_list(
        globals,
        lines,
        view::lines,
        "Its agents were told nothing from memory.",
    )
}
