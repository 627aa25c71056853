//! Issues, and the board.

use std::sync::Arc;

use async_graphql::{Context, ID, InputObject, Object, SimpleObject};
use flightdeck_adapters::store::EventFilter;
use flightdeck_app::App;
use flightdeck_core::flight::{flight_at, narrow_to_flight};
use flightdeck_core::issue::{count_issues, issue_history};
use flightdeck_core::text::whole_text;
use flightdeck_domain::flight::Priority;
use flightdeck_domain::issue::{Card, IssueColumn, IssueEvent, IssueStatus, ItemKind};
use flightdeck_domain::{IssueId, issue};
use flightdeck_projections::issue::IssueView;
use flightdeck_projections::{Shared, Views, issue as view};

use crate::flight::Flight;
use crate::loader::Loaders;
use crate::page::{Page, connection};
use crate::scalar::{Position, Time, int};
use crate::text::{plain, plain_list};
use crate::{Result, app};

/// The board as of one position.
pub struct PastBoard {
    pub position: flightdeck_domain::Position,
    pub views: Views,
}

/// With no board, it is the present.
pub struct Issue(pub Shared<IssueView>, Option<Arc<PastBoard>>);

impl From<Shared<IssueView>> for Issue {
    fn from(row: Shared<IssueView>) -> Self {
        Self(row, None)
    }
}

impl Issue {
    fn card(&self) -> &Card {
        &self.0.issue.card
    }

    fn items(&self, kind: ItemKind) -> Vec<IssueItem> {
        let item = |it: &issue::Item| IssueItem {
            number: int(it.number),
            text: plain(&it.text),
            checked: it.checked,
        };
        self.0.issue.items_of(kind).map(item).collect()
    }

    pub async fn load(context: &Context<'_>, ids: &[IssueId]) -> Result<Vec<Self>> {
        let mut found = Loaders::of(context)
            .issues
            .load_many(ids.iter().map(IssueId::to_string))
            .await?;
        Ok(ids
            .iter()
            .filter_map(|id| found.remove(id.as_str()))
            .map(Self::from)
            .collect())
    }

    pub fn on(board: &Arc<PastBoard>, id: &str) -> Option<Self> {
        Some(Self(board.views.folded(id)?, Some(board.clone())))
    }

    async fn others(&self, context: &Context<'_>, ids: &[IssueId]) -> Result<Vec<Self>> {
        match &self.1 {
            Some(board) => Ok(ids
                .iter()
                .filter_map(|id| Self::on(board, id.as_str()))
                .collect()),
            None => Self::load(context, ids).await,
        }
    }
}

/// A card on a project's board.
#[Object]
impl Issue {
    /// The full id.
    async fn id(&self) -> ID {
        self.0.id()
    }

    /// Such as `PKT-007`. It is never given out twice, and works wherever the id does, as do `#7` and `7`.
    async fn ticket(&self) -> String {
        self.card().ticket.to_string()
    }

    /// Its project.
    async fn project_id(&self) -> ID {
        (&self.card().project).into()
    }

    /// One line.
    async fn title(&self) -> &str {
        self.card().title.inline()
    }

    /// What it is about.
    async fn description(&self, context: &Context<'_>) -> Result<String> {
        Ok(whole_text(&app(context).core.texts, &self.card().description).await?)
    }

    /// Where it stands.
    async fn status(&self) -> IssueStatus {
        self.card().status
    }

    /// Where the board shows it. While its Flight has an open pull request that is `IN_REVIEW`, unless it is done.
    async fn column(&self) -> IssueColumn {
        self.0.column()
    }

    /// How urgent it is.
    async fn priority(&self) -> Priority {
        self.card().priority
    }

    /// In the order in which they were added.
    async fn labels(&self) -> Vec<String> {
        plain_list(&self.0.issue.labels)
    }

    /// The name of the larger piece of work that it belongs to.
    async fn epic(&self) -> Option<String> {
        self.0.issue.epic.as_ref().map(plain)
    }

    /// The name of whoever answers for it.
    async fn owner(&self) -> Option<String> {
        self.0.issue.owner.as_ref().map(plain)
    }

    /// What must hold when it is done.
    async fn criteria(&self) -> Vec<IssueItem> {
        self.items(ItemKind::Criterion)
    }

    /// How to get there.
    async fn steps(&self) -> Vec<IssueItem> {
        self.items(ItemKind::Step)
    }

    /// The issues that it waits for, done or not.
    async fn blocked_by(&self, context: &Context<'_>) -> Result<Vec<Issue>> {
        self.others(context, &self.0.issue.blocked_by).await
    }

    /// The issues that wait for it.
    async fn blocks(&self, context: &Context<'_>) -> Result<Vec<Issue>> {
        self.others(context, &self.0.blocks).await
    }

    /// The Flight that it is linked to.
    async fn flight(&self, context: &Context<'_>) -> Result<Option<Flight>> {
        let Some(id) = self.0.issue.flight() else {
            return Ok(None);
        };
        if let Some(board) = &self.1 {
            return Ok(flight_at(app(context).log(), id, board.position)
                .await?
                .map(|past| Arc::new(past).into()));
        }
        Ok(Loaders::of(context)
            .flights
            .load_one(id.to_string())
            .await?
            .map(Flight::from))
    }

    /// The issue on a forge that it was imported from.
    async fn source(&self) -> Option<IssueSource> {
        let source = self.card().source.as_ref()?;
        Some(IssueSource {
            repository: source.repository().into(),
            number: int(source.number),
            url: source.url.clone(),
        })
    }

    /// The latest conversation that was started from it.
    async fn conversation_id(&self) -> Option<ID> {
        self.0.issue.conversation.as_ref().map(ID::from)
    }

    /// How many comments it has.
    async fn comment_count(&self) -> i32 {
        int(self.0.issue.comments)
    }

    /// Oldest first.
    async fn comments(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "How many to give.")] first: Option<i32>,
        #[graphql(desc = "The cursor to go on from.")] after: Option<String>,
    ) -> Result<IssueCommentConnection> {
        let app = app(context);
        let page = Page::new(first, after)?;
        let mut comments = Vec::new();
        let window = EventFilter {
            types: vec!["issue.commented"],
            ..page.window(Some(self.0.updated.position))
        };
        for (envelope, event) in
            issue_history(app.log(), &self.0.id(), window, page.limit()).await?
        {
            if let IssueEvent::Commented { body } = event {
                let position = envelope.position;
                let body = whole_text(&app.core.texts, &body).await?;
                comments.push((
                    position.0,
                    IssueComment {
                        position: Position(position),
                        at: Time(envelope.at),
                        author: envelope.actor,
                        body,
                    },
                ));
            }
        }
        Ok(IssueCommentConnection(page.fill(comments)))
    }

    /// Every change, oldest first.
    async fn history(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "How many to give.")] first: Option<i32>,
        #[graphql(desc = "The cursor to go on from.")] after: Option<String>,
    ) -> Result<IssueChangeConnection> {
        let page = Page::new(first, after)?;
        let history = issue_history(
            app(context).log(),
            &self.0.id(),
            page.window(Some(self.0.updated.position)),
            page.limit(),
        )
        .await?;
        Ok(IssueChangeConnection(page.fill(history.into_iter().map(
            |(it, event)| {
                let position = Position(it.position);
                let summary = view::summary(&event);
                (
                    it.position.0,
                    IssueChange {
                        position,
                        at: Time(it.at),
                        actor: it.actor,
                        event_type: it.type_name,
                        summary,
                    },
                )
            },
        ))))
    }

    /// Whether it was taken off the board. It is then in no list, and cannot be changed.
    async fn deleted(&self) -> bool {
        self.0.issue.deleted
    }

    /// The number of changes so far. Pass it to `editIssue` to be sure of overwriting nobody.
    async fn revision(&self) -> i32 {
        int(self.0.version)
    }

    /// When it was created.
    async fn created_at(&self) -> Time {
        Time(self.0.created.at)
    }

    /// When it last changed.
    async fn updated_at(&self) -> Time {
        Time(self.0.updated.at)
    }

    /// The position of that change.
    async fn position(&self) -> Position {
        Position(self.0.updated.position)
    }
}

connection!(IssueConnection, IssueEdge, Issue, view::IssueFilter, {
    /// How many issues match, on all pages.
    async fn total_count(&self, context: &Context<'_>) -> Result<i32> {
        Ok(int(count_issues(app(context).log(), &self.1).await?))
    }
});

/// Which issues to give. Names match in any letter case.
#[derive(Default, InputObject)]
pub struct IssueFilter {
    /// Only those of this project.
    project_id: Option<ID>,
    /// Only those with this status.
    status: Option<IssueStatus>,
    /// Only those in this column.
    column: Option<IssueColumn>,
    /// Only those with this priority.
    priority: Option<Priority>,
    /// Only those that are linked to this Flight.
    flight_id: Option<ID>,
    /// Only those of this epic. An empty one gives those with none.
    epic: Option<String>,
    /// Only those of this owner. An empty one gives those with none.
    owner: Option<String>,
    /// Only those with all of these labels.
    labels: Option<Vec<String>>,
    /// Words that must all occur in the ticket, the title, the description, a label or the epic.
    search: Option<String>,
}

impl IssueFilter {
    pub async fn resolve(self, app: &App) -> Result<view::IssueFilter> {
        Ok(view::IssueFilter {
            project: self.project_id.map(|id| id.0.into()),
            status: self.status,
            column: self.column,
            priority: self.priority,
            flight: narrow_to_flight(
                app.log(),
                EventFilter::default(),
                self.flight_id.as_deref().map(String::as_str),
            )
            .await?
            .flight,
            conversation: None,
            epic: self.epic,
            owner: self.owner,
            labels: self.labels.unwrap_or_default(),
            search: self.search.unwrap_or_default(),
        })
    }
}

/// An acceptance criterion or a step.
#[derive(SimpleObject)]
struct IssueItem {
    /// It names this item among the issue's criteria and steps, for good.
    number: i32,
    /// What it says.
    text: String,
    /// Whether it is ticked off.
    checked: bool,
}

/// A remark on an issue.
#[derive(SimpleObject)]
pub struct IssueComment {
    /// Its event.
    position: Position,
    /// When it was made.
    at: Time,
    /// The name of the token that made it, or `flightdeck`.
    author: String,
    /// What it says.
    body: String,
}

connection!(IssueCommentConnection, IssueCommentEdge, IssueComment);

/// One change to an issue.
#[derive(SimpleObject)]
pub struct IssueChange {
    /// Its event, which holds the values.
    position: Position,
    /// When.
    at: Time,
    /// The name of the token that caused it, or `flightdeck`.
    actor: String,
    /// Such as `issue.moved`.
    event_type: String,
    /// One line for people to read. Its wording may change.
    summary: String,
}

connection!(IssueChangeConnection, IssueChangeEdge, IssueChange);

/// An issue, as the Flight that it is linked to knows it.
#[derive(SimpleObject)]
pub struct LinkedIssue {
    /// Its full id.
    id: ID,
    /// Such as `PKT-007`.
    ticket: String,
    /// Where it stands.
    status: IssueStatus,
}

impl From<&issue::LinkedIssue> for LinkedIssue {
    fn from(it: &issue::LinkedIssue) -> Self {
        Self {
            id: (&it.id).into(),
            ticket: it.ticket.to_string(),
            status: it.status,
        }
    }
}

/// The original of an imported issue.
#[derive(SimpleObject)]
struct IssueSource {
    /// `owner/name`, in lower case.
    repository: String,
    /// Its number there.
    number: i32,
    /// Its page.
    url: String,
}

/// The size of one column of the board.
#[derive(SimpleObject)]
pub struct IssueColumnCount {
    /// The column.
    pub column: IssueColumn,
    /// How many issues it holds.
    pub count: i32,
}
