//! What a forge says of a pull request: its state, its reviews, its checks, and people's comments.

use serde::{Deserialize, Serialize};

use crate::{CommitId, Text};

/// Where a pull request stands.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    async_graphql::Enum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "lowercase")]
#[graphql(name = "PullRequestState")]
pub enum PullState {
    /// It is not on the forge yet.
    #[default]
    Pending,
    /// It is open.
    Open,
    /// It was closed, and not merged.
    Closed,
    /// It was merged.
    Merged,
}

/// The last verdicts of a pull request's reviewers, taken together.
// In the order of weight: one request for changes outweighs any approvals.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    async_graphql::Enum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[graphql(name = "PullRequestReview")]
pub enum ReviewState {
    /// There are none.
    #[default]
    None,
    /// All approve.
    Approved,
    /// At least one asks for changes.
    ChangesRequested,
}

impl ReviewState {
    /// Of each reviewer's verdicts, which come oldest first, only the last counts.
    pub fn of<'a>(verdicts: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        std::collections::HashMap::<_, _>::from_iter(verdicts)
            .into_values()
            .max()
            .unwrap_or_default()
    }
}

/// How a forge's own check stands.
// In the order of weight.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    async_graphql::Enum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "lowercase")]
pub enum CiState {
    /// It passed, or was skipped.
    Passed,
    /// The token may not read it. For a pull request, all that can be read has passed.
    Unknown,
    /// It has not ended.
    Pending,
    /// It failed, or was cancelled.
    Failed,
}

/// A status or a check run that is not Flightdeck's own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostCheck {
    pub name: Text,
    pub state: CiState,
    pub url: Option<Text>,
}

/// What the forge last said of a pull request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PullStatus {
    pub state: PullState,
    pub draft: bool,
    /// Where its branch is on the forge.
    pub head: Option<CommitId>,
    /// The branch that it is to be merged into. People can change that.
    pub base: Option<String>,
    pub review: ReviewState,
    /// Of `head`, by name.
    pub checks: Vec<HostCheck>,
    pub merge_commit: Option<CommitId>,
    pub merged_by: Option<String>,
}

impl PullStatus {
    pub fn ci(&self) -> Option<CiState> {
        self.checks.iter().map(|check| check.state).max()
    }
}

/// A comment, a review's summary, or a comment on a line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Remark {
    /// The forge's id, behind a word for its sort.
    pub id: String,
    pub author: String,
    pub path: Option<Text>,
    pub line: Option<u32>,
    pub body: Text,
}

impl Remark {
    /// The one message that carries `remarks` to an agent.
    pub fn message(number: u64, remarks: &[Self]) -> String {
        let each = remarks.iter().map(
            |Self {
                 author,
                 path,
                 line,
                 body,
                 ..
             }| {
                let line = line.map(|line| format!(":{line}")).unwrap_or_default();
                let place = path
                    .as_ref()
                    .map(|path| format!(", on {}{line}", path.inline()))
                    .unwrap_or_default();
                format!(
                    "{author}{place}:\n> {}",
                    Vec::from_iter(body.inline().lines()).join("\n> ")
                )
            },
        );
        let opening = format!(
            "These comments were made on pull request #{number}, which holds your change. Deal with each, or say why you disagree."
        );
        Vec::from_iter([opening].into_iter().chain(each)).join("\n\n")
    }
}

#[cfg(test)]
mod tests {
    use super::ReviewState::{self, *};

    #[test]
    fn each_reviewers_last_verdict_counts() {
        assert_eq!(
            ReviewState::of([("a", ChangesRequested), ("a", Approved)]),
            Approved
        );
        assert_eq!(
            ReviewState::of([("a", ChangesRequested), ("b", Approved)]),
            ChangesRequested
        );
        assert_eq!(
            ReviewState::of([("a", ChangesRequested), ("a", None)]),
            None
        );
    }
}
