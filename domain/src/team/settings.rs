//! What is set for a role, the templates that it can start from, and its name.

use serde::{Deserialize, Serialize};

use crate::conversation::{Effort, Permissions};
use crate::text::bounded;
use crate::{HostId, Problem, ProjectId, Text};

const LONGEST_NAME: usize = 32;
const RESERVED: [&str; 6] = ["all", "everyone", "here", "user", "owner", "flightdeck"];

/// What a peer is called after, by the start of a word in its first message.
const CALLINGS: [(&str, &[&str]); 9] = [
    ("reviewer", &["review", "audit"]),
    ("fixer", &["fix", "debug", "repair"]),
    (
        "researcher",
        &["research", "investigat", "explain", "understand"],
    ),
    ("tester", &["test", "verif"]),
    ("builder", &["build", "implement", "add", "create"]),
    ("writer", &["write", "document"]),
    ("planner", &["plan", "design"]),
    ("searcher", &["search", "find", "locate"]),
    ("cleaner", &["clean", "refactor", "tidy"]),
];

/// What a role can start from.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::VariantArray,
    async_graphql::Enum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[graphql(name = "RoleTemplate")]
pub enum Template {
    /// A project has at most one. It gets what is addressed to nobody, and can propose a team.
    Manager,
    /// It only reads, and answers with a plan.
    Planner,
    /// It changes the code.
    Developer,
    /// It only reads, and judges a delivery.
    Reviewer,
    /// It runs tests on a delivery.
    Tester,
}

impl Template {
    pub fn responsibility(self) -> &'static str {
        match self {
            Self::Manager => "Turns a goal into work for the others, and reports the outcome",
            Self::Planner => "Works out the scope, the steps and the acceptance criteria",
            Self::Developer => "Implements changes, and revises them after a review",
            Self::Reviewer => "Reviews one delivered commit, and changes nothing",
            Self::Tester => "Tests one delivered commit, and reports the evidence",
        }
    }

    pub fn instructions(self) -> &'static str {
        match self {
            Self::Manager => {
                "You lead. Give each piece of work to the role that is responsible for it, and keep a task record for \
                 it. Have a result reviewed and tested before you report it. If a role is missing, propose one."
            }
            Self::Planner => {
                "Read the code, and answer with a plan: its scope, its steps, and how to tell that it is done."
            }
            Self::Developer => {
                "Make the change and check it yourself. Answer with what you changed and what you ran."
            }
            Self::Reviewer => {
                "Judge the commit that you were handed by yourself. Name each defect with its file and line."
            }
            Self::Tester => {
                "Test the commit that you were handed. Answer with each command and its outcome. Fix nothing."
            }
        }
    }

    /// The profile of a role that names none.
    pub fn profile(self) -> Option<&'static str> {
        match self {
            Self::Planner => Some("scout"),
            Self::Reviewer => Some("reviewer"),
            Self::Manager | Self::Developer | Self::Tester => None,
        }
    }
}

/// Each turn reads these afresh.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RoleSettings {
    /// In the form that a launch takes.
    pub agent: Text,
    pub host: HostId,
    pub effort: Option<Effort>,
    pub profile: Option<String>,
    pub permissions: Option<Permissions>,
    pub template: Option<Template>,
    /// What the others are told that it is for.
    pub responsibility: Option<Text>,
    pub instructions: Option<Text>,
    /// The project of the repository that it works in.
    pub repository: ProjectId,
    /// `None` is the branch that is checked out.
    pub base_branch: Option<String>,
    /// Whether it works in the repository's own checkout, in place of a worktree.
    pub shared: bool,
}

impl RoleSettings {
    pub fn read_responsibility(typed: &str) -> Result<Text, Problem> {
        bounded(typed, 500).map_err(|why| {
            Problem::invalid(format!("the responsibility {why}"), "say it in one line.")
        })
    }

    pub fn responsibility(&self) -> &str {
        self.responsibility
            .as_ref()
            .map(Text::inline)
            .or(self.template.map(Template::responsibility))
            .unwrap_or_default()
    }
}

/// A role as a manager may propose it. How freely it acts is not for a manager to say.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    pub name: String,
    pub agent: Text,
    pub effort: Option<Effort>,
    pub template: Option<Template>,
    pub responsibility: Option<Text>,
}

pub(super) fn is_in_names(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '-')
}

pub fn check_role_name(typed: &str) -> Result<String, Problem> {
    let name = typed.trim().trim_start_matches('@');
    if RESERVED.iter().any(|reserved| same_name(reserved, name)) {
        return Err(Problem::invalid(
            format!("`{name}` is reserved"),
            "choose another name for the role.",
        ));
    }
    let is_plain =
        name.chars().all(is_in_names) && !name.starts_with('-') && !name.ends_with(['-', '_']);
    if !is_plain || !(1..=LONGEST_NAME).contains(&name.chars().count()) {
        let hint = "use 1 to 32 letters and digits, with `_` or `-` between them.";
        return Err(Problem::invalid(
            format!("`{}` is no name for a role", crate::headline(name, 80)),
            hint,
        ));
    }
    Ok(name.to_owned())
}

pub fn same_name(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}

/// A name for a peer, after the first word of `prompt` that says what it does.
pub fn suggest_name(prompt: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let calling = |word: &str| {
        CALLINGS
            .iter()
            .find(|(_, starts)| starts.iter().any(|start| word.starts_with(start)))
    };
    let lowered = crate::headline(prompt, 400).to_lowercase();
    let name = lowered
        .split(|letter: char| !letter.is_alphabetic())
        .find_map(calling)
        .map_or("peer", |(name, _)| name);
    let numbered = (2..).map(|number| format!("{name}-{number}"));
    [name.to_owned()]
        .into_iter()
        .chain(numbered)
        .find(|name| !is_taken(name))
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_can_be_mentioned_and_is_no_broadcast() {
        assert_eq!(
            ["@dev-2", " 审查 "].map(|it| check_role_name(it).unwrap()),
            ["dev-2", "审查"]
        );
        for name in ["", "Everyone", "a b", "a.b", "-v", "dev-", &"x".repeat(33)] {
            assert!(check_role_name(name).is_err(), "{name}");
        }
    }

    #[test]
    fn a_peer_is_named_after_what_it_is_first_asked() {
        let name = |prompt| suggest_name(prompt, |name| name == "tester");
        assert_eq!(
            ["Please review the fix", "Test it", "Hello"].map(name),
            ["reviewer", "tester-2", "peer"]
        );
    }
}
