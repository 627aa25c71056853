//! Memories and patterns, and the work that is due to be remembered.

use flightdeck_domain::conversation::ConversationEvent;
use flightdeck_domain::log::Recorded;
use flightdeck_domain::memory::curator::Curator;
use flightdeck_domain::memory::note::Notebook;
use flightdeck_domain::memory::{Memory, MemoryEvent, MemoryKind, MemoryScope, Pattern, Source};
use flightdeck_domain::{Event, Position, ProjectId, boxed};
use sqlx::AnyConnection;

use crate::flight::FlightView;
use crate::select::{Select, Statement};
use crate::view::{Cell, NUMBER, TEXT, is_its_own_view};
use crate::views::Scope;
use crate::{Row, Shared, View, ViewError};

/// A scope may hold more, but only this many, the most trusted, are compared with a prompt or with a new one.
const MOST_PATTERNS: i64 = 500;

is_its_own_view!(Memory, Pattern, Curator, Notebook);

impl View for Curator {
    const TABLE: &'static str = "view_curator";
}

impl View for Notebook {
    const TABLE: &'static str = "view_notebooks";
}

fn scope_cells(scope: &MemoryScope) -> [Cell; 2] {
    [
        scope.key().as_str().into(),
        scope.project().map_or("", ProjectId::as_str).into(),
    ]
}

impl View for Memory {
    const TABLE: &'static str = "view_memories";
    const COLUMNS: &'static [(&'static str, &'static str)] = &[
        ("scope", TEXT),
        ("project", TEXT),
        ("kind", TEXT),
        ("hidden", NUMBER),
        // Each is the position of its last event while that holds, and else 0.
        ("unsummarised", NUMBER),
        ("summarised", NUMBER),
    ];
    const INDEXES: &'static [&'static str] = &[
        "project, created",
        "created",
        "unsummarised",
        "scope, summarised",
    ];

    fn cells(row: &Row<Self>) -> Vec<Cell> {
        let position_if =
            |holds: bool| Cell::Number(if holds { row.updated.position.0 } else { 0 });
        let [scope, project] = scope_cells(&row.entry.scope);
        let kind = <&str>::from(row.kind()).into();
        let is_summarised = row.summary.is_some() && !row.forgotten;
        vec![
            scope,
            project,
            kind,
            row.forgotten.into(),
            position_if(row.wants_summary()),
            position_if(is_summarised),
        ]
    }
}

impl View for Pattern {
    const TABLE: &'static str = "view_patterns";
    const COLUMNS: &'static [(&'static str, &'static str)] = &[
        ("scope", TEXT),
        ("project", TEXT),
        ("hidden", NUMBER),
        ("trust", NUMBER),
    ];
    const INDEXES: &'static [&'static str] = &["project, created", "scope, hidden, trust"];

    fn cells(row: &Row<Self>) -> Vec<Cell> {
        let [scope, project] = scope_cells(&row.learning.scope);
        let trust = i64::from(row.learning.confidence) + if row.pinned { 100 } else { 0 };
        vec![scope, project, row.retired.into(), trust.into()]
    }
}

/// Tells a Flight how far it is remembered, and what its agents were told. Neither counts as a change to it.
pub(crate) async fn fold(
    scope: &mut Scope<'_>,
    Recorded { envelope, event }: &Recorded,
) -> Result<(), ViewError> {
    let (milepost, lines) = match event {
        Event::Memory(MemoryEvent::Recorded(entry) | MemoryEvent::Revised(entry)) => {
            match entry.source {
                Source::Flight { milepost, .. } => (Some(milepost), &[][..]),
                _ => return Ok(()),
            }
        }
        Event::Conversation(ConversationEvent::Briefed(brief)) => (None, &brief.lines[..]),
        _ => return Ok(()),
    };
    let Some(flight) = &envelope.flight else {
        return Ok(());
    };
    if let Some(row) = scope.get::<FlightView>(flight.as_str()).await? {
        scope.change(row, |row| {
            row.view.remembered = milepost.or(row.remembered);
            row.view
                .memory_hits
                .extend(lines.iter().map(|line| line.id.clone()));
        });
    }
    Ok(())
}

/// The ids of the Flights and conversations that have come further than their memories.
pub async fn unremembered(
    connection: &mut AnyConnection,
    limit: usize,
) -> Result<Vec<String>, ViewError> {
    Statement::new("SELECT id FROM view_flights WHERE memory_due = 1 UNION ALL")
        .then(
            "SELECT id FROM view_conversations WHERE memory_due = 1 LIMIT ?",
            [(limit as i64).into()],
        )
        .ids(connection)
        .await
}

/// Whose memory to read. A project's includes that of its SSH hosts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reach {
    Everything,
    EveryProject,
    /// `None` among them is global memory.
    Only(Vec<Option<ProjectId>>),
}

impl Reach {
    /// `is_shown` leaves out what is forgotten or retired.
    fn narrow(&self, select: Statement, is_shown: bool) -> Statement {
        let select = select.then(
            if is_shown {
                "WHERE hidden = 0"
            } else {
                "WHERE 1 = 1"
            },
            [],
        );
        match self {
            Self::Everything => select,
            Self::EveryProject => select.then("AND project <> ''", []),
            Self::Only(projects) => {
                let projects = Vec::from_iter(
                    projects
                        .iter()
                        .map(|it| it.as_ref().map_or("", ProjectId::as_str)),
                );
                select.then("AND", []).then_among("project", &projects)
            }
        }
    }

    pub fn covers(&self, project: Option<&ProjectId>) -> bool {
        match self {
            Self::Everything => true,
            Self::EveryProject => project.is_some(),
            Self::Only(projects) => projects.iter().any(|it| it.as_ref() == project),
        }
    }

    /// Newest first.
    #[boxed]
    pub async fn memories(
        &self,
        connection: &mut AnyConnection,
        kind: Option<MemoryKind>,
        before: Option<Position>,
        limit: usize,
    ) -> Result<Vec<Shared<Memory>>, ViewError> {
        let narrow = |select| {
            self.narrow(select, true)
                .then_equals([("kind", kind.map(<&str>::from))])
        };
        Select::newest(connection, narrow, before, limit).await
    }

    /// Newest first.
    #[boxed]
    pub async fn patterns(
        &self,
        connection: &mut AnyConnection,
        retired_too: bool,
        before: Option<Position>,
        limit: usize,
    ) -> Result<Vec<Shared<Pattern>>, ViewError> {
        Select::newest(
            connection,
            |select| self.narrow(select, !retired_too),
            before,
            limit,
        )
        .await
    }
}

/// Those of exactly one scope: the pinned, then the confident, then the new. The retired come last, if at all.
#[boxed]
pub async fn patterns_in(
    connection: &mut AnyConnection,
    scope: &MemoryScope,
    retired_too: bool,
) -> Result<Vec<Shared<Pattern>>, ViewError> {
    let rest = "WHERE scope = ? AND hidden <= ? ORDER BY hidden, trust DESC, created DESC LIMIT ?";
    let values = [
        scope.key().as_str().into(),
        retired_too.into(),
        MOST_PATTERNS.into(),
    ];
    Select::rows(connection, |select| select.then(rest, values)).await
}

/// The oldest that wants a summary, of those that were recorded after `after`.
pub async fn next_to_summarise(
    connection: &mut AnyConnection,
    after: Position,
) -> Result<Option<Shared<Memory>>, ViewError> {
    let rest = "WHERE unsummarised > ? ORDER BY unsummarised LIMIT 1";
    Ok(
        Select::rows(connection, |select| select.then(rest, [after.0.into()]))
            .await?
            .pop(),
    )
}

/// Newest first.
pub async fn last_summarised(
    connection: &mut AnyConnection,
    scope: &MemoryScope,
    limit: usize,
) -> Result<Vec<Shared<Memory>>, ViewError> {
    let rest = "WHERE scope = ? AND summarised > 0 ORDER BY summarised DESC LIMIT ?";
    Select::rows(connection, |select| {
        select.then(rest, [scope.key().as_str().into(), (limit as i64).into()])
    })
    .await
}
