//! Attempts, read together with their conversations and worktrees.

use chrono::{DateTime, Utc};
use flightdeck_domain::attempt::{Attempt, AttemptStatus, AttemptSummary, Launch, Progress};
use flightdeck_domain::conversation::Conversation;
use flightdeck_domain::worktree::Worktree;
use flightdeck_domain::{AttemptId, FlightId, ProjectId, boxed};
use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;

use crate::conversation::ConversationRows;
use crate::select::{Statement, document};
use crate::view::{Cell, TEXT};
use crate::{Row, Shared, Streamed, View, ViewError, Views};

/// An attempt's row, with the time for which its agent worked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AttemptView {
    pub attempt: Attempt,
    pub span: Span,
}

/// When the agent worked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    /// When it first left the queue.
    pub started: Option<DateTime<Utc>>,
    /// When it last stopped. `None` while it is live.
    pub ended: Option<DateTime<Utc>>,
}

impl Span {
    pub(crate) fn after(self, status: AttemptStatus, now: DateTime<Utc>) -> Self {
        match status {
            AttemptStatus::Queued => Self {
                ended: None,
                ..self
            },
            _ if status.is_live() => Self {
                started: self.started.or(Some(now)),
                ended: None,
            },
            _ => Self {
                ended: self.ended.or(Some(now)),
                ..self
            },
        }
    }
}

impl From<Attempt> for AttemptView {
    fn from(attempt: Attempt) -> Self {
        Self {
            attempt,
            span: Span::default(),
        }
    }
}

impl Streamed for Attempt {
    type View = AttemptView;

    fn of(view: &AttemptView) -> &Self {
        &view.attempt
    }

    fn of_mut(view: &mut AttemptView) -> &mut Self {
        &mut view.attempt
    }
}

impl View for AttemptView {
    const TABLE: &'static str = "view_attempts";
    const COLUMNS: &'static [(&'static str, &'static str)] =
        &[("flight", TEXT), ("conversation", TEXT), ("worktree", TEXT)];
    const INDEXES: &'static [&'static str] = &["flight", "worktree"];

    fn cells(row: &Row<Self>) -> Vec<Cell> {
        let launch = &row.attempt.launch;
        vec![
            row.flight_cell(),
            launch.conversation.as_str().into(),
            launch.worktree.as_str().into(),
        ]
    }
}

/// An attempt's three streams, as of one moment.
#[derive(Clone, Debug)]
pub struct AttemptRows {
    pub attempt: Shared<AttemptView>,
    pub conversation: Shared<Conversation>,
    pub worktree: Shared<Worktree>,
}

impl AttemptRows {
    pub fn id(&self) -> AttemptId {
        self.attempt.id()
    }

    pub fn launch(&self) -> &Launch {
        &self.attempt.attempt.launch
    }

    pub fn conversation_rows(&self) -> ConversationRows {
        ConversationRows {
            conversation: self.conversation.clone(),
            worktree: Some(self.worktree.clone()),
        }
    }

    pub fn progress(&self) -> Progress {
        Progress::of(&self.attempt.attempt, &self.conversation, &self.worktree)
    }

    pub fn summary(&self) -> AttemptSummary {
        AttemptSummary::of(
            self.id(),
            &self.attempt.attempt,
            &self.conversation,
            &self.worktree,
        )
    }

    pub fn folded(views: &Views, id: &AttemptId) -> Option<Self> {
        let attempt = views.folded::<AttemptView>(id.as_str())?;
        let conversation = views.folded(attempt.attempt.launch.conversation.as_str())?;
        let worktree = views.folded(attempt.attempt.launch.worktree.as_str())?;
        Some(Self {
            attempt,
            conversation,
            worktree,
        })
    }

    #[boxed]
    pub async fn by_ids(
        connection: &mut AnyConnection,
        ids: &[AttemptId],
    ) -> Result<Vec<Self>, ViewError> {
        Self::select(connection, |select| select.then_among("a.id", ids)).await
    }

    #[boxed]
    pub async fn of_flights(
        connection: &mut AnyConnection,
        flights: &[FlightId],
    ) -> Result<Vec<Self>, ViewError> {
        Self::select(connection, |select| select.then_among("a.flight", flights)).await
    }

    /// Those of a project that have a folder.
    pub async fn sited(
        connection: &mut AnyConnection,
        project: &ProjectId,
    ) -> Result<Vec<Self>, ViewError> {
        let values = [project.as_str().into()];
        Self::select(connection, |select| {
            select.then("w.first_port > 0 AND w.project = ?", values)
        })
        .await
    }

    #[boxed]
    pub async fn latest_in(
        connection: &mut AnyConnection,
        project: &ProjectId,
        limit: usize,
    ) -> Result<Vec<Self>, ViewError> {
        let latest = "w.id IN (SELECT id FROM view_worktrees WHERE project = ? AND id IN (SELECT worktree FROM view_attempts) \
                      ORDER BY created DESC LIMIT ?)";
        Self::select(connection, |select| {
            select.then(latest, [project.as_str().into(), (limit as i64).into()])
        })
        .await
    }

    /// In launch order. One statement reads all three rows, so they agree.
    async fn select(
        connection: &mut AnyConnection,
        condition: impl FnOnce(Statement) -> Statement,
    ) -> Result<Vec<Self>, ViewError> {
        let select = Statement::new(
            "SELECT a.doc, c.doc, w.doc FROM view_attempts a \
             JOIN view_conversations c ON c.id = a.conversation JOIN view_worktrees w ON w.id = a.worktree WHERE",
        );
        let rows = condition(select)
            .then("ORDER BY a.created", [])
            .fetch(connection)
            .await?;
        let read = |row| {
            Ok(Self {
                attempt: document(row, 0)?,
                conversation: document(row, 1)?,
                worktree: document(row, 2)?,
            })
        };
        rows.iter().map(read).collect()
    }
}
