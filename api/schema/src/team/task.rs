//! An issue, as far as a role may read it.

use async_graphql::{ID, Object, SimpleObject};
use flightdeck_domain::issue::{IssueStatus, ItemKind};
use flightdeck_projections::Shared;
use flightdeck_projections::issue::IssueView;

use crate::page::connection;
use crate::scalar::int;
use crate::text::plain;

pub struct TaskRecord(pub Shared<IssueView>);

/// An issue, as a team works with it. `issue` gives the rest, with its history.
#[Object]
impl TaskRecord {
    /// The issue's id.
    async fn id(&self) -> ID {
        self.0.id()
    }

    /// Such as `PKT-007`.
    async fn ticket(&self) -> String {
        self.0.issue.card.ticket.to_string()
    }

    /// One line.
    async fn title(&self) -> &str {
        self.0.issue.card.title.inline()
    }

    /// Its start, if it is over 16 KiB.
    async fn description(&self) -> &str {
        self.0.issue.card.description.inline()
    }

    /// Where it stands.
    async fn status(&self) -> IssueStatus {
        self.0.issue.card.status
    }

    /// A role's name, or any other.
    async fn owner(&self) -> Option<String> {
        self.0.issue.owner.as_ref().map(plain)
    }

    /// In order.
    async fn steps(&self) -> Vec<TaskStep> {
        let steps = self.0.issue.items_of(ItemKind::Step);
        steps
            .map(|step| TaskStep {
                number: int(step.number),
                text: plain(&step.text),
                checked: step.checked,
            })
            .collect()
    }
}

connection!(TaskRecordConnection, TaskRecordEdge, TaskRecord);

/// One step of a task.
#[derive(SimpleObject)]
struct TaskStep {
    /// It names the step for good.
    number: i32,
    /// What is to be done.
    text: String,
    /// Whether it has been.
    checked: bool,
}
