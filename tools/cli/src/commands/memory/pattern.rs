//! `pattern`: what holds beyond one Flight, in a project or in global memory.

use super::{MemoryFilter, Whose, here, report, report_list};
use crate::arguments::{Globals, text_or_stdin};
use crate::client::{Mutation, mutations, paged_query};
use crate::failure::Outcome;
use crate::reply::enums::PatternCategory;
use crate::reply::memory;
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
        category: Option<PatternCategory>,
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
        category: Option<PatternCategory>,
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

paged_query! {
    PatternsQuery { filter: MemoryFilter, all: bool } =>
    patterns(filter: $filter, all: $all, first: $first, after: $after) on "PatternConnection" {
        nodes: Vec<memory::Pattern>
    }
}
mutations! {
    #[derive(Default, cynic::InputObject)]
    add_pattern(AddPatternInput { project: Option<String>, text: String, category: Option<PatternCategory>, pinned: bool }),
    change_pattern(ChangePatternInput {
        pattern_id: String, text: Option<String>, category: Option<PatternCategory>, pinned: Option<bool>,
        retired: Option<bool>,
    }) -> "PatternPayload" { pattern: memory::Pattern };
}

impl Pattern {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let of = |target: OnePattern| ChangePatternInput {
            pattern_id: target.pattern,
            ..Default::default()
        };
        let mutation: Mutation<_> = match self {
            Self::List { whose, all } => {
                let query = PatternsQuery {
                    filter: whose.filter(globals, false)?,
                    all,
                    ..Default::default()
                };
                let none = "No patterns. `flightdeck pattern add TEXT` writes one.";
                return report_list(
                    globals,
                    client.pages(query).all().await?,
                    view::patterns,
                    none,
                );
            }
            Self::Add {
                text,
                category,
                pin,
                global,
            } => {
                let project = if global { None } else { Some(here(globals)?) };
                AddPatternInput {
                    project,
                    text: text_or_stdin(text)?,
                    category,
                    pinned: pin,
                }
                .into()
            }
            Self::Edit {
                target,
                text,
                category,
            } => ChangePatternInput {
                text: text.map(text_or_stdin).transpose()?,
                category,
                ..of(target)
            }
            .into(),
            Self::Pin(target) => ChangePatternInput {
                pinned: Some(true),
                ..of(target)
            }
            .into(),
            Self::Unpin(target) => ChangePatternInput {
                pinned: Some(false),
                ..of(target)
            }
            .into(),
            Self::Retire(target) => ChangePatternInput {
                retired: Some(true),
                ..of(target)
            }
            .into(),
            Self::Restore(target) => ChangePatternInput {
                retired: Some(false),
                ..of(target)
            }
            .into(),
        };
        let pattern = client.mutate(mutation).await?;
        report(globals, &pattern, |pattern| {
            view::patterns(std::slice::from_ref(pattern))
        })
    }
}
