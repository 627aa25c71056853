//! Conversations, found by what they are doing: the queue and the concurrency cap are read from here.

use flightdeck_domain::conversation::Conversation;
use flightdeck_domain::{ConversationId, HostId};
use sqlx::AnyConnection;

use crate::select::Statement;
use crate::view::{Cell, NUMBER, TEXT, is_its_own_view};
use crate::{Row, View, ViewError};

is_its_own_view!(Conversation);

impl View for Conversation {
    const TABLE: &'static str = "view_conversations";
    const COLUMNS: &'static [(&'static str, &'static str)] =
        &[("flight", TEXT), ("host", TEXT), ("activity", TEXT), ("has_run", NUMBER), ("updated", NUMBER)];
    const INDEXES: &'static [&'static str] = &["activity, host", "has_run, host"];

    fn cells(row: &Row<Self>) -> Vec<Cell> {
        let activity = match (row.is_running(), row.prompts.is_empty()) {
            (true, true) => "running",
            (true, false) => "asking",
            _ if row.wants_slot() => "waiting",
            _ => "idle",
        };
        let (host, updated) = (row.terms.host.as_str(), row.updated.position.0);
        vec![row.flight_cell(), host.into(), activity.into(), row.run.is_some().into(), updated.into()]
    }
}

/// How many turns hold a slot on `host`.
pub async fn running_turns(connection: &mut AnyConnection, host: &HostId) -> Result<usize, ViewError> {
    let sql = "FROM view_conversations WHERE activity IN ('running', 'asking') AND host = ?";
    Ok(Statement::new("SELECT COUNT(*)").then(sql, [host.as_str().into()]).count(connection).await? as usize)
}

/// The queue of `host`: higher Flight priority first, then the longest wait.
pub async fn waiting(connection: &mut AnyConnection, host: &HostId) -> Result<Vec<ConversationId>, ViewError> {
    Statement::new("SELECT c.id FROM view_conversations c JOIN view_flights f ON f.id = c.flight")
        .then("WHERE c.activity = 'waiting' AND c.host = ?", [host.as_str().into()])
        .then("ORDER BY f.priority DESC, c.updated", [])
        .ids(connection)
        .await
}

/// The conversations on `host` that have a process, or need one.
pub async fn attended(connection: &mut AnyConnection, host: &HostId) -> Result<Vec<ConversationId>, ViewError> {
    let host = || [host.as_str().into()];
    Statement::new("SELECT id FROM view_conversations")
        .then("WHERE has_run = 1 AND host = ?", host())
        .then("UNION SELECT id FROM view_conversations WHERE activity = 'running' AND host = ?", host())
        .ids(connection)
        .await
}
