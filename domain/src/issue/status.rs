//! An issue's status, and the board's columns.

use serde::{Deserialize, Serialize};

/// Where an issue stands.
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
    strum::IntoStaticStr,
    async_graphql::Enum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "snake_case")]
pub enum IssueStatus {
    /// Not planned yet.
    #[default]
    Backlog,
    /// To be taken up next.
    UpNext,
    /// To be done.
    Todo,
    /// Being worked on.
    InProgress,
    /// It waits for something else.
    Blocked,
    /// It waits for a person.
    NeedsHuman,
    /// Its result is being read.
    InReview,
    /// Its result is being tested.
    Qa,
    /// Finished.
    Done,
}

/// The board's columns, in order.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    strum::IntoStaticStr,
    strum::VariantArray,
    async_graphql::Enum,
)]
pub enum IssueColumn {
    /// Shows `BACKLOG`.
    Backlog,
    /// Shows `UP_NEXT` and `TODO`.
    UpNext,
    /// Shows `IN_PROGRESS`.
    InProgress,
    /// Shows `NEEDS_HUMAN` and `BLOCKED`.
    NeedsAttention,
    /// Shows `IN_REVIEW` and `QA`.
    InReview,
    /// Shows `DONE`.
    Done,
}

impl IssueStatus {
    pub fn column(self) -> IssueColumn {
        match self {
            Self::Backlog => IssueColumn::Backlog,
            Self::UpNext | Self::Todo => IssueColumn::UpNext,
            Self::InProgress => IssueColumn::InProgress,
            Self::Blocked | Self::NeedsHuman => IssueColumn::NeedsAttention,
            Self::InReview | Self::Qa => IssueColumn::InReview,
            Self::Done => IssueColumn::Done,
        }
    }

    /// An open pull request shows a card as in review until it is done, and leaves its status alone.
    pub fn shown_in(self, has_pull_request: bool) -> IssueColumn {
        if has_pull_request && self != Self::Done {
            IssueColumn::InReview
        } else {
            self.column()
        }
    }

    /// A card that is dropped where it was keeps its status.
    pub fn dropped_on(self, column: IssueColumn) -> Self {
        match column {
            _ if self.column() == column => self,
            IssueColumn::Backlog => Self::Backlog,
            IssueColumn::UpNext => Self::UpNext,
            IssueColumn::InProgress => Self::InProgress,
            IssueColumn::NeedsAttention => Self::NeedsHuman,
            IssueColumn::InReview => Self::InReview,
            IssueColumn::Done => Self::Done,
        }
    }
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;

    #[test]
    fn a_card_stays_in_the_column_that_it_is_dropped_on() {
        for &column in IssueColumn::VARIANTS {
            assert_eq!(IssueStatus::Qa.dropped_on(column).column(), column);
        }
        assert_eq!(
            IssueStatus::Qa.dropped_on(IssueColumn::InReview),
            IssueStatus::Qa
        );
        assert_eq!(
            IssueStatus::Qa.dropped_on(IssueColumn::NeedsAttention),
            IssueStatus::NeedsHuman
        );
    }
}
