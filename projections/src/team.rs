//! Roles, calls, deliveries, reminders and the project chat.

use chrono::{DateTime, Utc};
use flightdeck_domain::message::Message;
use flightdeck_domain::team::{Call, CallState, Delivery, Reminder, Role};
use flightdeck_domain::{CallId, IssueId, Position, ProjectId, ReminderId, RoleId, TreeId, boxed};
use sqlx::AnyConnection;

use crate::select::{Select, Statement};
use crate::view::{Cell, NUMBER, TEXT, is_its_own_view};
use crate::{Row, Shared, View, ViewError};

type Rows<V> = Result<Vec<Shared<V>>, ViewError>;

is_its_own_view!(Role, Call, Delivery, Reminder);

fn micros(at: Option<DateTime<Utc>>) -> Cell {
    at.map_or(i64::MAX, |at| at.timestamp_micros()).into()
}

fn text_of(id: Option<&impl AsRef<str>>) -> Cell {
    id.map_or("", AsRef::as_ref).into()
}

impl View for Role {
    const TABLE: &'static str = "view_roles";
    const COLUMNS: &'static [(&'static str, &'static str)] = &[
        ("project", TEXT),
        ("name", TEXT),
        ("removed", NUMBER),
        ("busy_on", TEXT),
    ];
    const INDEXES: &'static [&'static str] =
        &["project, removed, created", "project, name", "busy_on"];

    fn cells(row: &Row<Self>) -> Vec<Cell> {
        let busy_on = text_of(row.has_work().then_some(&row.settings.host));
        vec![
            row.project.as_str().into(),
            row.name.to_lowercase().as_str().into(),
            row.removed.into(),
            busy_on,
        ]
    }
}

/// Those that have not been removed, oldest first.
#[boxed]
pub async fn roles(connection: &mut AnyConnection, project: &ProjectId) -> Rows<Role> {
    let present = "WHERE project = ? AND removed = 0 ORDER BY created";
    Select::rows(connection, |select| {
        select.then(present, [project.as_str().into()])
    })
    .await
}

/// The latest to have that name. It may have been removed.
pub async fn role_named(
    connection: &mut AnyConnection,
    project: &ProjectId,
    name: &str,
) -> Result<Option<Shared<Role>>, ViewError> {
    let cells = [project.as_str().into(), name.to_lowercase().as_str().into()];
    Ok(Select::newest(
        connection,
        |select| select.then("WHERE project = ? AND name = ?", cells),
        None,
        1,
    )
    .await?
    .pop())
}

pub async fn busy_roles(connection: &mut AnyConnection) -> Result<Vec<RoleId>, ViewError> {
    Statement::new("SELECT id FROM view_roles")
        .then("WHERE busy_on > ''", [])
        .ids(connection)
        .await
}

impl View for Call {
    const TABLE: &'static str = "view_calls";
    const COLUMNS: &'static [(&'static str, &'static str)] = &[
        ("project", TEXT),
        ("role_id", TEXT),
        ("root", TEXT),
        ("task", TEXT),
        ("state", TEXT),
        ("is_open", NUMBER),
        ("deadline", NUMBER),
        // The token that asked, while it has news to take.
        ("news_for", TEXT),
    ];
    const INDEXES: &'static [&'static str] = &[
        "project, created",
        "role_id, is_open",
        "root",
        "task, is_open",
        "state",
        "deadline",
        "news_for, project",
    ];

    fn cells(row: &Row<Self>) -> Vec<Cell> {
        let request = &row.request;
        vec![
            request.project.as_str().into(),
            request.role.as_str().into(),
            request.chain.root.as_str().into(),
            text_of(request.task.as_ref()),
            <&str>::from(row.state).into(),
            row.is_open().into(),
            micros(row.deadline(row.created.at)),
            text_of(
                row.news()
                    .filter(|_| request.parent.is_none())
                    .map(|_| &request.asker),
            ),
        ]
    }
}

/// Which calls to list.
#[derive(Default)]
pub struct CallFilter {
    pub project: Option<ProjectId>,
    pub role: Option<RoleId>,
    pub task: Option<IssueId>,
    pub only_open: bool,
}

impl CallFilter {
    /// Newest first.
    #[boxed]
    pub async fn page(
        &self,
        connection: &mut AnyConnection,
        before: Option<Position>,
        limit: usize,
    ) -> Rows<Call> {
        let narrow = |select: Statement| {
            select
                .then("WHERE is_open >= ?", [self.only_open.into()])
                .then_equals([
                    ("project", self.project.as_ref().map(AsRef::as_ref)),
                    ("role_id", self.role.as_ref().map(AsRef::as_ref)),
                    ("task", self.task.as_ref().map(AsRef::as_ref)),
                ])
        };
        Select::newest(connection, narrow, before, limit).await
    }
}

/// How many calls have followed from `root`.
#[boxed]
pub async fn calls_under(
    connection: &mut AnyConnection,
    root: &CallId,
) -> Result<usize, ViewError> {
    let under = Statement::new("SELECT COUNT(*) FROM view_calls")
        .then("WHERE root = ? AND id <> root", [root.as_str().into()]);
    Ok(under.count(connection).await? as usize)
}

/// Those that wait for answers, and those whose time is up.
pub async fn calls_to_look_at(
    connection: &mut AnyConnection,
    now: DateTime<Utc>,
) -> Result<Vec<CallId>, ViewError> {
    Statement::new("SELECT id FROM view_calls")
        .then("WHERE state = ?", [<&str>::from(CallState::Waiting).into()])
        .then(
            "UNION SELECT id FROM view_calls WHERE deadline <= ?",
            [micros(Some(now))],
        )
        .ids(connection)
        .await
}

/// Oldest first.
#[boxed]
pub async fn calls_with_news(
    connection: &mut AnyConnection,
    project: &ProjectId,
    asker: &str,
    limit: usize,
) -> Rows<Call> {
    let cells = [asker.into(), project.as_str().into(), (limit as i64).into()];
    Select::rows(connection, |select| {
        select.then(
            "WHERE news_for = ? AND project = ? ORDER BY created LIMIT ?",
            cells,
        )
    })
    .await
}

impl View for Delivery {
    const TABLE: &'static str = "view_deliveries";
    const COLUMNS: &'static [(&'static str, &'static str)] =
        &[("project", TEXT), ("role_id", TEXT), ("tree", TEXT)];
    const INDEXES: &'static [&'static str] = &["project, created", "role_id, created", "tree"];

    fn cells(row: &Row<Self>) -> Vec<Cell> {
        let details = &row.details;
        vec![
            details.project.as_str().into(),
            text_of(details.role.as_ref()),
            details.result.tree.as_str().into(),
        ]
    }
}

/// Newest first.
#[boxed]
pub async fn deliveries(
    connection: &mut AnyConnection,
    (project, role, tree): (&ProjectId, Option<&RoleId>, Option<&TreeId>),
    before: Option<Position>,
    limit: usize,
) -> Rows<Delivery> {
    let given = [
        ("role_id", role.map(AsRef::as_ref)),
        ("tree", tree.map(AsRef::as_ref)),
    ];
    let narrow = |select: Statement| {
        select
            .then("WHERE project = ?", [project.as_str().into()])
            .then_equals(given)
    };
    Select::newest(connection, narrow, before, limit).await
}

impl View for Reminder {
    const TABLE: &'static str = "view_reminders";
    const COLUMNS: &'static [(&'static str, &'static str)] =
        &[("project", TEXT), ("is_over", NUMBER), ("due", NUMBER)];
    const INDEXES: &'static [&'static str] = &["project, is_over", "due"];

    fn cells(row: &Row<Self>) -> Vec<Cell> {
        vec![
            row.terms.project.as_str().into(),
            row.is_over.into(),
            micros(row.next_at),
        ]
    }
}

/// Those that are not over, the next to fire first.
#[boxed]
pub async fn reminders(connection: &mut AnyConnection, project: &ProjectId) -> Rows<Reminder> {
    let present = "WHERE project = ? AND is_over = 0 ORDER BY due, created";
    Select::rows(connection, |select| {
        select.then(present, [project.as_str().into()])
    })
    .await
}

pub async fn due_reminders(
    connection: &mut AnyConnection,
    now: DateTime<Utc>,
) -> Result<Vec<ReminderId>, ViewError> {
    Statement::new("SELECT id FROM view_reminders")
        .then("WHERE due <= ?", [micros(Some(now))])
        .ids(connection)
        .await
}

/// Newest first. Each of `words` must be in a message's text, its author's name or the name of an attachment.
#[boxed]
pub async fn chat(
    connection: &mut AnyConnection,
    (project, words): (&ProjectId, &str),
    before: Option<Position>,
    limit: usize,
) -> Rows<Message> {
    let narrow = |select: Statement| {
        select
            .then("WHERE chat = ?", [project.as_str().into()])
            .then_finds(words)
    };
    Select::newest(connection, narrow, before, limit).await
}

/// The answers since then that a post may go on from, newest first.
pub async fn answers_since(
    connection: &mut AnyConnection,
    project: &ProjectId,
    since: DateTime<Utc>,
) -> Rows<Message> {
    let cells = [project.as_str().into(), micros(Some(since))];
    let narrow = |select: Statement| {
        select.then("WHERE chat = ? AND invites_reply = 1 AND posted > ?", cells)
    };
    Select::newest(connection, narrow, None, 20).await
}
