//! Rules: standing answers, which let commands go ahead and let the sandbox reach hosts.

mod command;
mod host;

use std::convert::Infallible;
use std::fmt;

use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

pub use self::command::Part;
pub use self::host::{check_host, host_matches, loopback_port};
use crate::conversation::{Prompt, Subject};
use crate::{Entity, Id, ProjectId, RuleId, Text};

/// What a rule lets through.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    tag = "kind",
    rename_all = "SCREAMING_SNAKE_CASE",
    rename_all_fields = "camelCase"
)]
pub enum Allowance {
    /// The commands that begin with these words, or with `is_exact` the one that has just these.
    Command { words: Vec<Text>, is_exact: bool },
    /// In the form that [`check_host`] gives.
    Host { name: Text },
}

impl Allowance {
    /// Whether `all` of them together answer a request. Each part of a shell line needs one.
    pub fn answer(all: &[Self], prompt: &Prompt) -> bool {
        match &prompt.subject {
            Subject::Command { parts } => parts
                .iter()
                .all(|part| all.iter().any(|it| it.covers(part))),
            Subject::Host => all.iter().any(|it| it.reaches(prompt.summary.inline())),
            _ => false,
        }
    }

    /// What "always" stands for in the answer to a request. It is empty where no rule can.
    pub fn suggested_by(prompt: &Prompt) -> Vec<Self> {
        match &prompt.subject {
            Subject::Command { parts } => parts
                .iter()
                .map(Part::suggestion)
                .collect::<Option<_>>()
                .unwrap_or_default(),
            Subject::Host => vec![Self::Host {
                name: prompt.summary.clone(),
            }],
            _ => Vec::new(),
        }
    }

    /// `address` is `HOST:PORT`.
    pub fn reaches(&self, address: &str) -> bool {
        matches!(self, Self::Host { name } if host_matches(name.inline(), address))
    }
}

impl fmt::Display for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host { name } => f.write_str(name.inline()),
            Self::Command { words, is_exact } => {
                let shown = words.iter().map(Text::inline).map(|word| {
                    match word.contains(char::is_whitespace) {
                        true => format!("{word:?}"),
                        false => word.to_owned(),
                    }
                });
                write!(
                    f,
                    "{}{}",
                    Vec::from_iter(shown).join(" "),
                    if *is_exact { "" } else { " …" }
                )
            }
        }
    }
}

/// What a rule allows, and where.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RuleTerms {
    pub project: ProjectId,
    /// The id of the one Flight, or of the conversation outside any, that it is for. `None` is the whole project.
    pub within: Option<String>,
    pub allows: Allowance,
}

impl RuleTerms {
    /// The same rule has the same id, so none is kept twice.
    pub fn id(&self) -> RuleId {
        RuleId::compose(&crate::log::digest(&[&serde_json::json!(self).to_string()])[..10])
    }
}

/// A standing answer to requests. Its id is a digest of its terms.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub terms: RuleTerms,
    pub removed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum RuleEvent {
    /// Some commands, or a host, are allowed from now on, in a project or in one of its Flights.
    Added(RuleTerms),
    /// They must be asked for again.
    Removed {},
}

impl Entity for Rule {
    const KIND: &'static str = "rule";
    type Id = RuleId;
    type Opening = RuleTerms;
    /// Each change is asked for in the words that record it.
    type Command = RuleEvent;
    type Event = RuleEvent;
    type Error = Infallible;

    fn opened(terms: RuleTerms) -> RuleEvent {
        RuleEvent::Added(terms)
    }

    fn begin(event: RuleEvent) -> Option<Self> {
        let RuleEvent::Added(terms) = event else {
            return None;
        };
        Some(Self {
            terms,
            removed: false,
        })
    }

    fn decide(&self, change: RuleEvent) -> Result<Vec<RuleEvent>, Infallible> {
        Ok(if self.removed == matches!(change, RuleEvent::Added(_)) {
            vec![change]
        } else {
            vec![]
        })
    }

    fn evolve(&mut self, event: RuleEvent) {
        self.removed = event == RuleEvent::Removed {};
    }
}
