//! Which events give a text that can be found. One event gives at most one, so its position is the document's number.

use flightdeck_domain::conversation::{Conversation, ConversationEvent, Home, Output, Purpose};
use flightdeck_domain::flight::FlightEvent;
use flightdeck_domain::issue::IssueEvent;
use flightdeck_domain::log::Recorded;
use flightdeck_domain::memory::{Memory, MemoryKind, Pattern, PatternEvent};
use flightdeck_domain::message::MessageEvent;
use flightdeck_domain::{Event, ProjectId, Text};
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;

use crate::attempt::AttemptView;
use crate::flight::FlightView;
use crate::issue::IssueView;
use crate::view::{Cell, NUMBER};
use crate::views::Scope;
use crate::{Row, Shared, View, ViewError};

/// What a search can find. An agent's token finds none of the last three.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::VariantArray,
    async_graphql::Enum,
)]
#[graphql(name = "SearchKind")]
pub enum Kind {
    /// The memory of a Flight or a conversation that has a lesson or a summary.
    Lesson,
    /// One that has neither.
    Memory,
    /// What a person or an agent asked to have remembered.
    Manual,
    /// A remark on Flightdeck's own tools.
    Feedback,
    /// A pattern, a project's or global.
    Pattern,
    /// A project note.
    Note,
    /// A Flight's title and objective.
    Flight,
    /// An issue's title and description, or one comment.
    Issue,
    /// A message to an agent, other than an attempt's first.
    Prompt,
    /// A message from an agent. What a `cmd:` agent prints is not one.
    Reply,
    /// A message in a Flight's inbox.
    Message,
}

impl Kind {
    pub(super) fn bit(self) -> i64 {
        1 << self as i64
    }
}

/// One thing that a search can find.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Document {
    pub kind: Kind,
    /// `None` is global.
    pub project: Option<ProjectId>,
    /// The full id of what it is, or is a part of.
    pub subject: String,
    /// What people know that by.
    pub name: String,
    /// Empty for a text that has none of its own.
    pub title: String,
    pub body: String,
    pub hidden: bool,
}

impl View for Document {
    const TABLE: &'static str = "view_documents";
    const COLUMNS: &'static [(&'static str, &'static str)] = &[("place", NUMBER), ("kind", NUMBER)];
    const INDEXES: &'static [&'static str] = &["created", "place, kind"];

    fn cells(row: &Row<Self>) -> Vec<Cell> {
        vec![
            super::place(row.project.as_ref()).into(),
            Cell::Number(if row.hidden { 0 } else { row.kind.bit() }),
        ]
    }

    fn store_beside<'a>(
        rows: &'a [Shared<Self>],
        connection: &'a mut AnyConnection,
    ) -> BoxFuture<'a, Result<(), ViewError>> {
        super::index::store(rows, connection).boxed()
    }
}

fn document(
    kind: Kind,
    project: Option<&ProjectId>,
    subject: &str,
    name: impl ToString,
    body: &Text,
) -> Document {
    let project = project.cloned();
    let subject = subject.into();
    let name = name.to_string();
    Document {
        kind,
        project,
        subject,
        name,
        title: String::new(),
        body: body.inline().into(),
        hidden: false,
    }
}

fn titled(document: Document, title: &Text, hidden: bool) -> Document {
    Document {
        title: title.inline().into(),
        hidden,
        ..document
    }
}

/// It reads the rows of the work. When it alone is rebuilt those are ahead of it, which does no harm: a document that
/// can change is written again at each event that changes it, and any other reads only what never changes.
pub(crate) async fn fold(scope: &mut Scope<'_>, recorded: &Recorded) -> Result<(), ViewError> {
    let envelope = &recorded.envelope;
    if let Some(document) = once(scope, recorded).await? {
        scope.put(Row::new(envelope.position.to_string(), envelope, document));
    } else if let Some(document) = of_stream(scope, recorded).await? {
        let before = if envelope.stream_version > 1 {
            scope.get::<Document>(&envelope.stream).await?
        } else {
            None
        };
        match before {
            Some(row) => scope.change(row, |row| {
                (row.view, row.updated) = (document, envelope.into())
            }),
            None => scope.put(Row::new(envelope.stream.clone(), envelope, document)),
        }
    }
    Ok(())
}

/// The document of a whole stream, if this event changes it.
async fn of_stream(
    scope: &mut Scope<'_>,
    Recorded { envelope, event }: &Recorded,
) -> Result<Option<Document>, ViewError> {
    let id = &envelope.stream;
    Ok(match event {
        Event::Flight(
            FlightEvent::Created(_) | FlightEvent::Edited { .. } | FlightEvent::Deleted {},
        ) => scope.get::<FlightView>(id).await?.map(|row| {
            let details = &row.flight().details;
            let deleted = row.flight().deleted;
            titled(
                document(
                    Kind::Flight,
                    Some(&details.project),
                    id,
                    &details.short_id,
                    &details.objective,
                ),
                &details.title,
                deleted,
            )
        }),
        Event::Issue(
            IssueEvent::Created(_) | IssueEvent::Edited { .. } | IssueEvent::Deleted {},
        ) => scope.get::<IssueView>(id).await?.map(|row| {
            let card = &row.issue.card;
            titled(
                document(
                    Kind::Issue,
                    Some(&card.project),
                    id,
                    card.ticket,
                    &card.description,
                ),
                &card.title,
                row.issue.deleted,
            )
        }),
        Event::Pattern(
            PatternEvent::Learned(_)
            | PatternEvent::Edited { .. }
            | PatternEvent::Retired { .. }
            | PatternEvent::Restored {},
        ) => scope.get::<Pattern>(id).await?.map(|row| {
            let it = &row.learning;
            Document {
                hidden: row.retired,
                ..document(
                    Kind::Pattern,
                    it.scope.project(),
                    id,
                    &it.short_id,
                    &it.text,
                )
            }
        }),
        Event::Memory(_) => scope.get::<Memory>(id).await?.map(|row| of_memory(&row)),
        _ => None,
    })
}

fn of_memory(row: &Row<Memory>) -> Document {
    let kind = match row.kind() {
        _ if row.summary.is_some() || !row.entry.lessons.is_empty() => Kind::Lesson,
        MemoryKind::Flight | MemoryKind::Conversation => Kind::Memory,
        MemoryKind::Manual => Kind::Manual,
        MemoryKind::Feedback => Kind::Feedback,
    };
    let entry = &row.entry;
    let summary = row.summary.iter().map(|summary| &summary.text);
    let texts = summary
        .chain(row.lessons())
        .chain([&entry.body, &entry.asked])
        .chain(row.tags());
    let body = Vec::from_iter(texts.map(Text::inline)).join("\n");
    titled(
        Document {
            body,
            ..document(
                kind,
                entry.scope.project(),
                &row.id,
                &entry.short_id,
                &entry.body,
            )
        },
        &entry.title,
        row.forgotten,
    )
}

/// The document of one event, which never changes.
async fn once(
    scope: &mut Scope<'_>,
    Recorded { envelope, event }: &Recorded,
) -> Result<Option<Document>, ViewError> {
    let id = &envelope.stream;
    Ok(match (event, &envelope.flight) {
        (Event::Conversation(event), _) => return said(scope, id, event).await,
        (Event::Issue(IssueEvent::Commented { body }), _) => {
            scope.get::<IssueView>(id).await?.map(|row| {
                document(
                    Kind::Issue,
                    Some(&row.issue.card.project),
                    id,
                    row.issue.card.ticket,
                    body,
                )
            })
        }
        (Event::Message(MessageEvent::Posted(posting)), Some(flight)) => {
            let project = scope
                .get::<FlightView>(flight.as_str())
                .await?
                .map(|row| row.flight().details.project.clone());
            project.map(|project| {
                document(
                    Kind::Message,
                    Some(&project),
                    id,
                    &posting.short_id,
                    &posting.body,
                )
            })
        }
        _ => None,
    })
}

async fn said(
    scope: &mut Scope<'_>,
    id: &str,
    event: &ConversationEvent,
) -> Result<Option<Document>, ViewError> {
    let (kind, text, is_first) = match event {
        ConversationEvent::MessageQueued(message) => {
            (Kind::Prompt, &message.text, message.turn == 1)
        }
        ConversationEvent::Steered { text } => (Kind::Prompt, text, false),
        ConversationEvent::OutputRecorded(Output::Message { text }) => (Kind::Reply, text, false),
        _ => return Ok(None),
    };
    let Some(row) = scope.get::<Conversation>(id).await? else {
        return Ok(None);
    };
    let name = match (&row.terms.home, row.terms.purpose) {
        (_, Some(Purpose::Study)) => None,
        // Its Flight has said that already, or Flightdeck wrote it.
        (Home::Attempt { .. }, _) | (_, Some(Purpose::Plan | Purpose::Review)) if is_first => None,
        (Home::Own { short_id, .. }, _) => Some(short_id.clone()),
        (Home::Attempt { attempt, .. }, _) => scope
            .get::<AttemptView>(attempt.as_str())
            .await?
            .map(|row| row.attempt.launch.short_id.clone()),
    };
    Ok(name.map(|name| document(kind, Some(&row.terms.project), id, name, text)))
}
