//! Mutations on issues.

use async_graphql::{Context, ID, Object};
use flightdeck_app::App;
use flightdeck_core::issue::{
    IssueEdit, comment_on_issue, create_issue, delete_issue, edit_issue, issue_row, link_issue,
    move_issue, unlink_issue,
};
use flightdeck_domain::IssueId;
use flightdeck_domain::flight::Priority;
use flightdeck_domain::issue::{IssueChange, IssueColumn, IssueStatus};
use flightdeck_kernel::log::Done;
use flightdeck_schema::issue::Issue;
use flightdeck_schema::scalar::Position;
use flightdeck_schema::{Result, app};

use crate::{caller, input, inputs_on, payload};

input! {
    /// An issue to put on the board.
    struct CreateIssueInput {
        /// An absolute path in the repository, on the server's machine.
        project_path: String,
        /// Up to 1,000 characters.
        title: String,
        /// Up to 1 MiB.
        description: Option<String>,
        /// The default is `BACKLOG`.
        status: Option<IssueStatus>,
        /// The default is `MEDIUM`.
        priority: Option<Priority>,
        /// Up to 50.
        labels: Option<Vec<String>>,
        /// Any name.
        epic: Option<String>,
        /// Any name.
        owner: Option<String>,
        /// What must hold when it is done.
        criteria: Option<Vec<String>>,
        /// How to get there.
        steps: Option<Vec<String>>,
        /// The issues that it waits for.
        blocked_by: Option<Vec<ID>>,
    }
}

inputs_on! {
    issue_id: "Its id or its ticket.";

    /// Changes to an issue. What is left out stays as it is, and all of them are made or none.
    struct EditIssueInput {
        /// If the issue is at another revision, the edit is refused with `OVERTAKEN`.
        revision: Option<i32>,
        /// A new title.
        title: Option<String>,
        /// A new description.
        description: Option<String>,
        /// A new status.
        status: Option<IssueStatus>,
        /// A new priority.
        priority: Option<Priority>,
        /// A new epic. An empty one takes it away.
        epic: Option<String>,
        /// A new owner. An empty one takes it away.
        owner: Option<String>,
        /// Labels to add.
        add_labels: Option<Vec<String>>,
        /// Labels to take away.
        remove_labels: Option<Vec<String>>,
        /// Acceptance criteria to add.
        add_criteria: Option<Vec<String>>,
        /// Steps to add.
        add_steps: Option<Vec<String>>,
        /// The numbers of criteria and steps to tick off.
        check: Option<Vec<u32>>,
        /// Those to open again.
        uncheck: Option<Vec<u32>>,
        /// Those to take out.
        remove_items: Option<Vec<u32>>,
        /// Issues of the same project to wait for. A cycle is refused.
        add_blockers: Option<Vec<ID>>,
        /// Issues to wait for no longer.
        remove_blockers: Option<Vec<ID>>,
    }
    /// A card that is dropped on a column.
    struct MoveIssueInput {
        /// The column.
        column: IssueColumn,
    }
    /// A remark on an issue.
    struct CommentOnIssueInput {
        /// Up to 1 MiB.
        body: String,
    }
    /// An issue to link.
    struct LinkIssueInput {
        /// A Flight of the same project.
        flight_id: ID,
    }
    /// An issue to unlink.
    struct UnlinkIssueInput {}
    /// An issue to delete.
    struct DeleteIssueInput {}
}

payload! {
    /// An issue after a change.
    struct IssuePayload {
        /// The issue.
        issue: Issue,
    }
}

impl IssuePayload {
    async fn of(app: &App, done: Done<IssueId>) -> Result<Self> {
        Ok(Self {
            issue: Issue::from(issue_row(app.log(), done.reply.as_str()).await?),
            position: Position(done.position),
        })
    }
}

fn ids(ids: Option<Vec<ID>>) -> Vec<String> {
    ids.into_iter().flatten().map(|id| id.0).collect()
}

#[derive(Default)]
pub struct IssueMutations;

#[Object]
impl IssueMutations {
    /// Puts an issue on a project's board, and records the project if it is new.
    async fn create_issue(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The issue.")] input: CreateIssueInput,
    ) -> Result<IssuePayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        let edit = IssueEdit {
            title: Some(input.title),
            description: input.description,
            status: input.status,
            change: IssueChange {
                priority: input.priority,
                epic: input.epic,
                owner: input.owner,
                add_labels: input.labels.unwrap_or_default(),
                add_criteria: input.criteria.unwrap_or_default(),
                add_steps: input.steps.unwrap_or_default(),
                ..IssueChange::default()
            },
            add_blockers: ids(input.blocked_by),
            remove_blockers: Vec::new(),
        };
        IssuePayload::of(
            app,
            create_issue(&app.core, &caller, &input.project_path, edit).await?,
        )
        .await
    }

    /// Changes an issue.
    async fn edit_issue(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The changes.")] input: EditIssueInput,
    ) -> Result<IssuePayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        let edit = IssueEdit {
            title: input.title,
            description: input.description,
            status: input.status,
            change: IssueChange {
                priority: input.priority,
                epic: input.epic,
                owner: input.owner,
                add_labels: input.add_labels.unwrap_or_default(),
                remove_labels: input.remove_labels.unwrap_or_default(),
                add_criteria: input.add_criteria.unwrap_or_default(),
                add_steps: input.add_steps.unwrap_or_default(),
                check: input.check.unwrap_or_default(),
                uncheck: input.uncheck.unwrap_or_default(),
                remove_items: input.remove_items.unwrap_or_default(),
            },
            add_blockers: ids(input.add_blockers),
            remove_blockers: ids(input.remove_blockers),
        };
        IssuePayload::of(
            app,
            edit_issue(
                &app.core,
                &caller,
                &input.issue_id,
                input.revision.map(Into::into),
                edit,
            )
            .await?,
        )
        .await
    }

    /// Gives an issue the first status that a column shows, unless it is in that column already.
    async fn move_issue(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The issue and the column.")] input: MoveIssueInput,
    ) -> Result<IssuePayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        IssuePayload::of(
            app,
            move_issue(app.log(), &caller, &input.issue_id, input.column).await?,
        )
        .await
    }

    /// Adds a comment.
    async fn comment_on_issue(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The issue and the comment.")] input: CommentOnIssueInput,
    ) -> Result<IssuePayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        IssuePayload::of(
            app,
            comment_on_issue(&app.core, &caller, &input.issue_id, input.body).await?,
        )
        .await
    }

    /// Links an issue to a Flight, in place of any other.
    async fn link_issue(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The issue and the Flight.")] input: LinkIssueInput,
    ) -> Result<IssuePayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        IssuePayload::of(
            app,
            link_issue(app.log(), &caller, &input.issue_id, &input.flight_id).await?,
        )
        .await
    }

    /// Removes an issue's link to its Flight.
    async fn unlink_issue(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The issue.")] input: UnlinkIssueInput,
    ) -> Result<IssuePayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        IssuePayload::of(
            app,
            unlink_issue(app.log(), &caller, &input.issue_id).await?,
        )
        .await
    }

    /// Takes an issue off the board, with its link and its dependencies. Its history remains.
    async fn delete_issue(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The issue.")] input: DeleteIssueInput,
    ) -> Result<IssuePayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        IssuePayload::of(
            app,
            delete_issue(app.log(), &caller, &input.issue_id).await?,
        )
        .await
    }
}
