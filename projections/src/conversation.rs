//! Conversations, found by what they are doing: the queue and the concurrency cap are read from here.

use flightdeck_domain::conversation::{Conversation, Home, Purpose, Quota, Workplace};
use flightdeck_domain::flight::Priority;
use flightdeck_domain::worktree::Worktree;
use flightdeck_domain::{ConversationId, FlightId, HostId, Position, boxed};
use sqlx::AnyConnection;

use crate::select::{Select, Statement, document};
use crate::view::{Cell, NUMBER, TEXT, is_its_own_view};
use crate::{Row, Shared, View, ViewError};

is_its_own_view!(Conversation);

impl View for Conversation {
    const TABLE: &'static str = "view_conversations";
    const COLUMNS: &'static [(&'static str, &'static str)] = &[
        ("flight", TEXT),
        ("host", TEXT),
        ("activity", TEXT),
        ("has_run", NUMBER),
        ("updated", NUMBER),
        ("is_own", NUMBER),
        ("worktree", TEXT),
        // The agent's name once it has reported a quota, and empty before.
        ("quota_of", TEXT),
        ("memory_due", NUMBER),
    ];
    const INDEXES: &'static [&'static str] = &[
        "activity, host",
        "has_run, host",
        "is_own, created",
        "quota_of, updated",
        "memory_due",
    ];

    fn cells(row: &Row<Self>) -> Vec<Cell> {
        let activity = match (row.is_running(), row.requests.prompts.is_empty()) {
            (true, true) => "running",
            (true, false) => "asking",
            _ if row.wants_slot() => "waiting",
            _ if row.rate_limits.recourse_due => "limited",
            _ => "idle",
        };
        let host = row.terms.host.as_str();
        let updated = row.updated.position.0;
        vec![
            row.flight_cell(),
            host.into(),
            activity.into(),
            row.run.is_some().into(),
            updated.into(),
            (row.terms.attempt().is_none() && row.terms.purpose != Some(Purpose::Study)).into(),
            row.terms.worktree().map_or("", AsRef::as_ref).into(),
            row.quota.map_or("", |_| &row.terms.agent.name).into(),
            row.wants_remembering().into(),
        ]
    }
}

/// How many turns hold a slot on `host`.
#[boxed]
pub async fn running_turns(
    connection: &mut AnyConnection,
    host: &HostId,
) -> Result<usize, ViewError> {
    let sql = "FROM view_conversations WHERE activity IN ('running', 'asking') AND host = ?";
    Ok(Statement::new("SELECT COUNT(*)")
        .then(sql, [host.as_str().into()])
        .count(connection)
        .await? as usize)
}

#[boxed]
pub async fn waiting_turns(
    connection: &mut AnyConnection,
    host: &HostId,
) -> Result<usize, ViewError> {
    let sql = "FROM view_conversations WHERE activity = 'waiting' AND host = ?";
    Ok(Statement::new("SELECT COUNT(*)")
        .then(sql, [host.as_str().into()])
        .count(connection)
        .await? as usize)
}

/// The queue of `host`: higher Flight priority first, then the longest wait.
pub async fn waiting(
    connection: &mut AnyConnection,
    host: &HostId,
) -> Result<Vec<ConversationId>, ViewError> {
    Statement::new(
        "SELECT c.id FROM view_conversations c LEFT JOIN view_flights f ON f.id = c.flight",
    )
    .then(
        "WHERE c.activity = 'waiting' AND c.host = ?",
        [host.as_str().into()],
    )
    .then(
        "ORDER BY COALESCE(f.priority, ?) DESC, c.updated",
        [(Priority::default() as i64).into()],
    )
    .ids(connection)
    .await
}

/// The conversations that have a process, or need one.
#[boxed]
pub async fn attended(connection: &mut AnyConnection) -> Result<Vec<ConversationId>, ViewError> {
    let sql = "SELECT id FROM view_conversations WHERE has_run = 1 UNION SELECT id FROM view_conversations WHERE activity = 'running'";
    Statement::new(sql).ids(connection).await
}

/// The hosts of those.
pub async fn busy_hosts(connection: &mut AnyConnection) -> Result<Vec<HostId>, ViewError> {
    let sql = "SELECT host FROM view_conversations WHERE has_run = 1 UNION SELECT host FROM view_conversations WHERE activity = 'running'";
    Statement::new(sql).ids(connection).await
}

pub async fn hosts_with_queues(connection: &mut AnyConnection) -> Result<Vec<HostId>, ViewError> {
    Statement::new("SELECT DISTINCT host FROM view_conversations WHERE activity = 'waiting'")
        .ids(connection)
        .await
}

/// A conversation and its worktree, as of one moment.
#[derive(Clone, Debug)]
pub struct ConversationRows {
    pub conversation: Shared<Conversation>,
    pub worktree: Option<Shared<Worktree>>,
}

impl ConversationRows {
    /// Where the agent works. `None` while its worktree has no folder.
    pub fn folder(&self) -> Option<&str> {
        match &self.conversation.terms.home {
            Home::Own {
                workplace: Workplace::Folder(folder),
                ..
            } => Some(folder),
            _ => self.worktree.as_ref()?.path(),
        }
    }

    pub async fn by_id(
        connection: &mut AnyConnection,
        id: &ConversationId,
    ) -> Result<Option<Self>, ViewError> {
        Ok(Self::select(connection, |select| {
            select.then("c.id = ?", [id.as_str().into()])
        })
        .await?
        .pop())
    }

    /// Those that are on their own, newest first, among those created before `before`.
    pub async fn own(
        connection: &mut AnyConnection,
        flight: Option<&FlightId>,
        before: Option<Position>,
        limit: usize,
    ) -> Result<Vec<Self>, ViewError> {
        let condition = |mut select: Statement| {
            select = select.then(
                "c.is_own = 1 AND c.created < ?",
                [before.map_or(i64::MAX, |before| before.0).into()],
            );
            if let Some(flight) = flight {
                select = select.then("AND c.flight = ?", [flight.as_str().into()]);
            }
            select.then("ORDER BY c.created DESC LIMIT ?", [(limit as i64).into()])
        };
        Self::select(connection, condition).await
    }

    async fn select(
        connection: &mut AnyConnection,
        condition: impl FnOnce(Statement) -> Statement,
    ) -> Result<Vec<Self>, ViewError> {
        let select = "SELECT c.doc, COALESCE(w.doc, 'null') FROM view_conversations c \
                      LEFT JOIN view_worktrees w ON w.id = c.worktree WHERE";
        let rows = condition(Statement::new(select)).fetch(connection).await?;
        rows.iter()
            .map(|row| {
                Ok(Self {
                    conversation: document(row, 0)?,
                    worktree: document(row, 1)?,
                })
            })
            .collect()
    }
}

/// The conversations whose agents wait for an answer, oldest first.
pub async fn asking(
    connection: &mut AnyConnection,
) -> Result<Vec<Shared<Conversation>>, ViewError> {
    Select::rows(connection, |select| {
        select.then("WHERE activity = 'asking' ORDER BY created", [])
    })
    .await
}

/// The quota that was last reported in any conversation with this agent.
pub async fn latest_quota(
    connection: &mut AnyConnection,
    agent: &str,
    host: &HostId,
) -> Result<Option<Quota>, ViewError> {
    let latest = |select: Statement| {
        select.then(
            "WHERE quota_of = ? AND host = ? ORDER BY updated DESC LIMIT 1",
            [agent.into(), host.as_str().into()],
        )
    };
    Ok(Select::<Conversation>::rows(connection, latest)
        .await?
        .pop()
        .and_then(|row| row.quota))
}
