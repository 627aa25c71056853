//! `pattern`: what holds beyond one Flight, in a project or in global memory.

use serde::Serialize;
use serde_json::json;

use super::{Whose, here, report, report_list};
use crate::arguments::{Globals, text_or_stdin};
use crate::failure::Outcome;
use crate::reply::memory::PATTERN;
use crate::view::memory as view;

#[derive(clap::Subcommand)]
pub enum Pattern {
    /// List this project's patterns, newest first
    List {
        #[command(flatten)]
        whose: Whose,
        /// Also those that are retired
        #[arg(long)]
        all: bool,
    },
    /// Add one of your own. One that repeats another is merged into it
    Add {
        /// One sentence. `-` reads it from stdin
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// A pitfall is told only to related tasks. Default: convention, or in global memory other
        #[arg(long, ignore_case = true)]
        category: Option<Category>,
        /// Put it first in every brief
        #[arg(long, conflicts_with = "global")]
        pin: bool,
        /// Keep it in global memory, which is searched and never put in a brief
        #[arg(long)]
        global: bool,
    },
    /// Change a pattern's words or its category. No model replaces it after that
    #[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
    Edit {
        #[command(flatten)]
        target: OnePattern,
        /// What it is to say. `-` reads it from stdin
        #[arg(group = "change", allow_hyphen_values = true)]
        text: Option<String>,
        /// What sort of thing that is
        #[arg(long, group = "change", ignore_case = true)]
        category: Option<Category>,
    },
    /// Put a pattern first in every brief, whatever its confidence
    Pin(OnePattern),
    /// Let its confidence and the prompt decide again
    Unpin(OnePattern),
    /// Take a pattern out of searches and briefs. A model that repeats it does not bring it back
    Retire(OnePattern),
    /// Bring a retired pattern back
    Restore(OnePattern),
}

#[derive(clap::Args)]
pub struct OnePattern {
    /// A pattern's id, such as L-7K2Q
    pattern: String,
}

#[derive(Clone, Copy, clap::ValueEnum, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Category {
    Architecture,
    Convention,
    Preference,
    Pitfall,
    Decision,
    Environment,
    Procedure,
    Personal,
    Other,
}

impl Pattern {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let (target, mut input) = match self {
            Self::List { whose, all } => {
                let query = format!(
                    "query($filter: MemoryFilter, $all: Boolean, $first: Int, $after: String) {{
                        patterns(filter: $filter, all: $all, first: $first, after: $after) {{ nodes {{ {PATTERN} }} pageInfo {{ ...Paging }} }}
                    }}"
                );
                let patterns =
                    client.pages(&query, json!({ "filter": whose.filter(globals, false)?, "all": all }), "").all();
                return report_list(
                    globals,
                    patterns.await?,
                    view::patterns,
                    "No patterns. `flightdeck pattern add TEXT` writes one.",
                );
            }
            Self::Add { text, category, pin, global } => {
                let project = if global { None } else { Some(here(globals)?) };
                (None, json!({ "project": project, "text": text_or_stdin(text)?, "category": category, "pinned": pin }))
            }
            Self::Edit { target, text, category } => {
                (Some(target), json!({ "text": text.map(text_or_stdin).transpose()?, "category": category }))
            }
            Self::Pin(target) => (Some(target), json!({ "pinned": true })),
            Self::Unpin(target) => (Some(target), json!({ "pinned": false })),
            Self::Retire(target) => (Some(target), json!({ "retired": true })),
            Self::Restore(target) => (Some(target), json!({ "retired": false })),
        };
        let mutation = target.map_or("addPattern", |target| {
            input["patternId"] = json!(target.pattern);
            "changePattern"
        });
        let pattern = client.mutate_for(mutation, input, &format!("pattern {{ {PATTERN} }}")).await?;
        report(globals, &pattern, |pattern| view::patterns(std::slice::from_ref(pattern)))
    }
}
