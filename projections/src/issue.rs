//! Issues, what each blocks, and what a Flight knows of those that are linked to it.

use flightdeck_domain::flight::Priority;
use flightdeck_domain::issue::{
    Card, Issue, IssueColumn, IssueEvent, IssueStatus, LinkedIssue, Mention, Ticket,
};
use flightdeck_domain::log::Envelope;
use flightdeck_domain::{
    ConversationId, FlightId, IssueId, Position, ProjectId, Text, boxed, headline,
};
use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;

use crate::flight::FlightView;
use crate::select::{Select, Statement};
use crate::view::{Cell, NUMBER, TEXT};
use crate::views::Scope;
use crate::{Row, Shared, Streamed, View, ViewError};

/// An issue's row, with what other streams say of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IssueView {
    pub issue: Issue,
    /// The issues that name this one as a blocker.
    pub blocks: Vec<IssueId>,
    /// Whether its Flight has an open pull request.
    pub has_pull_request: bool,
}

impl IssueView {
    pub fn column(&self) -> IssueColumn {
        self.issue.card.status.shown_in(self.has_pull_request)
    }
}

impl From<Issue> for IssueView {
    fn from(issue: Issue) -> Self {
        Self {
            issue,
            blocks: Vec::new(),
            has_pull_request: false,
        }
    }
}

impl Streamed for Issue {
    type View = IssueView;

    fn of(view: &IssueView) -> &Self {
        &view.issue
    }

    fn of_mut(view: &mut IssueView) -> &mut Self {
        &mut view.issue
    }
}

fn lowered(text: &Option<Text>) -> String {
    text.as_ref().map_or("", Text::inline).to_lowercase()
}

impl View for IssueView {
    const TABLE: &'static str = "view_issues";
    const COLUMNS: &'static [(&'static str, &'static str)] = &[
        ("deleted", NUMBER),
        ("ticket", NUMBER),
        ("project", TEXT),
        ("status", TEXT),
        ("board_column", TEXT),
        ("priority", TEXT),
        ("flight", TEXT),
        ("conversation", TEXT),
        ("epic", TEXT),
        ("owner", TEXT),
        // Each between line breaks, which no label holds.
        ("labels", TEXT),
        ("search", TEXT),
        // Its number on the forge that it was imported from, or 0.
        ("imported", NUMBER),
    ];
    const INDEXES: &'static [&'static str] = &[
        "ticket",
        "deleted, created",
        "deleted, project, board_column, created",
        "flight",
        "conversation",
        "project, imported",
    ];

    fn cells(row: &Row<Self>) -> Vec<Cell> {
        let issue = &row.issue;
        let card = &row.issue.card;
        let labels = Vec::from_iter(issue.labels.iter().map(Text::inline)).join("\n");
        let search = [
            &card.ticket.to_string(),
            card.title.inline(),
            card.description.inline(),
            &labels,
            &lowered(&issue.epic),
        ];
        vec![
            issue.deleted.into(),
            i64::from(card.ticket.0).into(),
            card.project.as_str().into(),
            <&str>::from(card.status).into(),
            <&str>::from(row.column()).into(),
            card.priority.to_string().as_str().into(),
            issue.flight().map_or("", FlightId::as_str).into(),
            issue
                .conversation
                .as_ref()
                .map_or("", ConversationId::as_str)
                .into(),
            lowered(&issue.epic).as_str().into(),
            lowered(&issue.owner).as_str().into(),
            format!("\n{labels}\n").to_lowercase().as_str().into(),
            search.join("\n").to_lowercase().as_str().into(),
            card.source
                .as_ref()
                .map_or(0, |source| source.number as i64)
                .into(),
        ]
    }
}

/// It needs no issue's row, so a Flight's own events are enough to replay it.
pub(crate) async fn fold(
    scope: &mut Scope<'_>,
    envelope: &Envelope,
    event: &IssueEvent,
) -> Result<(), ViewError> {
    let id = IssueId::from(envelope.stream.as_str());
    match event {
        IssueEvent::BlockerAdded { issue, .. } | IssueEvent::BlockerRemoved { issue, .. } => {
            let Some(blocker) = scope.get::<IssueView>(issue.as_str()).await? else {
                return Ok(());
            };
            scope.change(blocker, |row| {
                row.view.blocks.retain(|blocked| *blocked != id);
                row.view
                    .blocks
                    .extend(matches!(event, IssueEvent::BlockerAdded { .. }).then_some(id));
            });
        }
        IssueEvent::Linked { .. } | IssueEvent::Moved { .. } | IssueEvent::Unlinked { .. } => {
            let Some(flight) = &envelope.flight else {
                return Ok(());
            };
            let Some(flight) = scope.get::<FlightView>(flight.as_str()).await? else {
                return Ok(());
            };
            scope.change(flight, |row| {
                let issues = &mut row.view.issues;
                match *event {
                    IssueEvent::Linked { ticket, status, .. } => {
                        issues.push(LinkedIssue { id, ticket, status })
                    }
                    IssueEvent::Moved { status } => issues
                        .iter_mut()
                        .filter(|it| it.id == id)
                        .for_each(|it| it.status = status),
                    _ => issues.retain(|it| it.id != id),
                }
                row.updated = envelope.into();
            });
            note_pull_requests(scope, envelope, &envelope.stream.as_str().into()).await?;
        }
        _ => {}
    }
    Ok(())
}

pub(crate) async fn note_pull_requests(
    scope: &mut Scope<'_>,
    envelope: &Envelope,
    id: &IssueId,
) -> Result<(), ViewError> {
    let Some(row) = scope.get::<IssueView>(id.as_str()).await? else {
        return Ok(());
    };
    let flight = match row.issue.flight() {
        Some(flight) => scope.get::<FlightView>(flight.as_str()).await?,
        None => None,
    };
    let has_one = flight.is_some_and(|flight| flight.pulls.iter().any(|pull| pull.is_open));
    if has_one != row.has_pull_request {
        scope.change(row, |row| {
            (row.view.has_pull_request, row.updated) = (has_one, envelope.into())
        });
    }
    Ok(())
}

/// One line of an issue's history.
pub fn summary(event: &IssueEvent) -> String {
    use IssueEvent::*;
    let quote = |text: &Text| headline(text.inline(), 200);
    let set = |what: &str, to: &Option<Text>| {
        to.as_ref().map_or(format!("{what} removed"), |to| {
            format!("{what}: {}", quote(to))
        })
    };
    match event {
        Created(Card {
            source: Some(source),
            ..
        }) => format!("imported from {}", source.url),
        Created(card) => format!("created: {}", quote(&card.title)),
        Edited {
            title: Some(title),
            description: Some(_),
        } => {
            format!("description edited, and retitled: {}", quote(title))
        }
        Edited {
            title: Some(title), ..
        } => format!("retitled: {}", quote(title)),
        Edited { .. } => "description edited".into(),
        Moved { status } => format!("moved to {status}"),
        Prioritised { priority } => format!("priority set to {priority}"),
        Labelled { labels } if labels.is_empty() => "labels removed".into(),
        Labelled { labels } => format!(
            "labels: {}",
            Vec::from_iter(labels.iter().map(Text::inline)).join(", ")
        ),
        EpicSet { epic } => set("epic", epic),
        OwnerSet { owner } => set("owner", owner),
        ItemAdded { number, kind, text } => format!("{kind} {number} added: {}", quote(text)),
        ItemChecked { number, checked } => format!(
            "item {number} {}",
            if *checked { "checked" } else { "unchecked" }
        ),
        ItemRemoved { number } => format!("item {number} removed"),
        BlockerAdded { ticket, .. } => format!("blocked by {ticket}"),
        BlockerRemoved { ticket, .. } => format!("no longer blocked by {ticket}"),
        Commented { body } => format!("commented: {}", quote(body)),
        Linked {
            flight,
            launched: true,
            ..
        } => format!("launched as {flight}"),
        Linked { flight, .. } => format!("linked to {flight}"),
        Unlinked { flight, .. } => format!("unlinked from {flight}"),
        ConversationStarted { conversation } => format!("started as {conversation}"),
        Deleted {} => "deleted".into(),
    }
}

pub async fn next_ticket(connection: &mut AnyConnection) -> Result<Ticket, ViewError> {
    let last = Statement::new("SELECT COALESCE(MAX(ticket), 0) FROM view_issues")
        .count(connection)
        .await?;
    Ok(Ticket(last as u32 + 1))
}

/// It may be deleted.
#[boxed]
pub async fn with_ticket(
    connection: &mut AnyConnection,
    ticket: Ticket,
) -> Result<Option<Shared<IssueView>>, ViewError> {
    Ok(Select::rows(connection, |select| {
        select.then("WHERE ticket = ?", [i64::from(ticket.0).into()])
    })
    .await?
    .pop())
}

/// The project's copies of issues with this number on any forge, oldest first. They may be deleted.
#[boxed]
pub async fn imported(
    connection: &mut AnyConnection,
    project: &ProjectId,
    number: u64,
) -> Result<Vec<Shared<IssueView>>, ViewError> {
    let values = [project.as_str().into(), (number as i64).into()];
    Select::rows(connection, |select| {
        select.then(
            "WHERE project = ? AND imported = ? AND imported > 0 ORDER BY created",
            values,
        )
    })
    .await
}

/// Those that a commit message of this project means.
#[boxed]
pub async fn mentioned(
    connection: &mut AnyConnection,
    project: &ProjectId,
    mention: Mention,
) -> Result<Vec<Shared<IssueView>>, ViewError> {
    let ticket = match mention {
        Mention::Number(number) => return imported(connection, project, number.into()).await,
        Mention::Ticket(ticket) => ticket,
    };
    Ok(Vec::from_iter(
        with_ticket(connection, ticket)
            .await?
            .filter(|row| row.issue.card.project == *project),
    ))
}

/// Which issues to list. The default is all that are not deleted. Names match in any letter case.
#[derive(Clone, Debug, Default)]
pub struct IssueFilter {
    pub project: Option<ProjectId>,
    pub status: Option<IssueStatus>,
    pub column: Option<IssueColumn>,
    pub priority: Option<Priority>,
    pub flight: Option<FlightId>,
    pub conversation: Option<ConversationId>,
    pub epic: Option<String>,
    pub owner: Option<String>,
    /// It has all of them.
    pub labels: Vec<String>,
    pub search: String,
}

impl IssueFilter {
    fn narrow(&self, statement: Statement) -> Statement {
        let [epic, owner] = [&self.epic, &self.owner]
            .map(|name| name.as_ref().map(|name| name.trim().to_lowercase()));
        let priority = self.priority.map(|priority| priority.to_string());
        let equalities = [
            ("project", self.project.as_ref().map(ProjectId::as_str)),
            ("status", self.status.map(<&str>::from)),
            ("board_column", self.column.map(<&str>::from)),
            ("priority", priority.as_deref()),
            ("flight", self.flight.as_ref().map(FlightId::as_str)),
            (
                "conversation",
                self.conversation.as_ref().map(ConversationId::as_str),
            ),
            ("epic", epic.as_deref()),
            ("owner", owner.as_deref()),
        ];
        let statement = statement
            .then("WHERE deleted = 0", [])
            .then_equals(equalities)
            .then_finds(&self.search);
        let labels = self.labels.iter().take(Issue::MOST_LABELS);
        labels.fold(statement, |statement, label| {
            statement.then_holds("labels", &format!("\n{}\n", label.trim()))
        })
    }

    /// Newest first, among those created before `before`.
    #[boxed]
    pub async fn page(
        &self,
        connection: &mut AnyConnection,
        before: Option<Position>,
        limit: usize,
    ) -> Result<Vec<Shared<IssueView>>, ViewError> {
        Select::newest(connection, |select| self.narrow(select), before, limit).await
    }

    pub async fn count(&self, connection: &mut AnyConnection) -> Result<i64, ViewError> {
        self.narrow(Statement::new("SELECT COUNT(*) FROM view_issues"))
            .count(connection)
            .await
    }
}
