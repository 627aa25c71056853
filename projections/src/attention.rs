//! What each conversation needs a person for. An index finds the few that need one among all that there ever were.

use chrono::{DateTime, Utc};
use flightdeck_domain::attention::{Concern, Deferral};
use flightdeck_domain::conversation::{Conversation, Home};
use flightdeck_domain::log::{Envelope, Recorded};
use flightdeck_domain::worktree::Worktree;
use flightdeck_domain::{AttentionId, ConversationId, Event, Id, Position, ShortId};
use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;

use crate::attempt::AttemptView;
use crate::conversation::ConversationRows;
use crate::select::{Statement, document};
use crate::view::{Cell, NUMBER, TEXT, is_its_own_view};
use crate::views::Scope;
use crate::{Row, Shared, View, ViewError};

/// Acknowledged items pile up for ever, so only those of this many conversations are given.
const LATEST_ACKNOWLEDGED: i64 = 100;

is_its_own_view!(Deferral);

impl View for Deferral {
    const TABLE: &'static str = "view_deferrals";
}

/// It is kept under the conversation's id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Concerns {
    /// The short id of the attempt, or of the conversation on its own.
    pub subject: ShortId,
    pub items: Vec<Item>,
}

/// One occurrence of a concern. If the concern goes away and comes back, that is another item.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    /// Such as `N-412`, after the event that gave rise to it, so a rebuild gives the same.
    pub id: String,
    pub concern: Concern,
    pub position: Position,
    pub since: DateTime<Utc>,
    pub deferral: Option<Deferral>,
}

impl Item {
    pub fn stream(&self) -> AttentionId {
        AttentionId::compose(&self.id.to_ascii_lowercase())
    }

    pub fn is_acknowledged(&self) -> bool {
        self.deferral.as_ref().is_some_and(|deferral| deferral.until.is_none())
    }
}

impl View for Concerns {
    const TABLE: &'static str = "view_concerns";
    const COLUMNS: &'static [(&'static str, &'static str)] = &[("state", TEXT), ("updated", NUMBER)];
    const INDEXES: &'static [&'static str] = &["state, updated"];

    fn cells(row: &Row<Self>) -> Vec<Cell> {
        let state = match &row.items[..] {
            [] => "none",
            items if items.iter().all(Item::is_acknowledged) => "acknowledged",
            _ => "waiting",
        };
        vec![state.into(), row.updated.position.0.into()]
    }
}

/// It reads the rows of the work, so it comes after their own folds.
pub(crate) async fn fold(scope: &mut Scope<'_>, Recorded { envelope, event }: &Recorded) -> Result<(), ViewError> {
    let stream = &envelope.stream;
    let conversation = match event {
        Event::Conversation(_) => Some(stream.as_str().into()),
        Event::Worktree(_) => scope.get::<Worktree>(stream).await?.map(|row| row.plan.conversation.clone()),
        Event::Attempt(_) => scope.get::<AttemptView>(stream).await?.map(|row| row.attempt.launch.conversation.clone()),
        Event::Deferral(event) => return defer(scope, envelope, event.clone().into()).await,
        _ => None,
    };
    match conversation {
        Some(id) => take_stock(scope, envelope, &id).await,
        None => Ok(()),
    }
}

async fn defer(scope: &mut Scope<'_>, envelope: &Envelope, deferral: Deferral) -> Result<(), ViewError> {
    if let Some(row) = scope.get::<Concerns>(deferral.conversation.as_str()).await? {
        scope.change(row, |row| {
            if let Some(item) = row.view.items.iter_mut().find(|item| item.stream().as_str() == envelope.stream) {
                (item.deferral, row.updated) = (Some(deferral), envelope.into());
            }
        });
    }
    Ok(())
}

async fn take_stock(scope: &mut Scope<'_>, envelope: &Envelope, id: &ConversationId) -> Result<(), ViewError> {
    let Some(conversation) = scope.get::<Conversation>(id.as_str()).await? else { return Ok(()) };
    let (attempt, subject) = match &conversation.terms.home {
        Home::Own { short_id, .. } => (None, short_id.clone()),
        Home::Attempt { attempt, .. } => match scope.get::<AttemptView>(attempt.as_str()).await? {
            Some(row) => (Some(row.clone()), row.attempt.launch.short_id.clone()),
            None => return Ok(()),
        },
    };
    let worktree = match conversation.terms.worktree() {
        Some(worktree) => scope.get::<Worktree>(worktree.as_str()).await?,
        None => None,
    };
    let (attempt, worktree) = (attempt.as_ref().map(|row| &row.attempt), worktree.as_ref().map(|row| &row.view));

    let before = scope.get::<Concerns>(id.as_str()).await?;
    let (known, position) = (before.as_ref().map_or(&[][..], |row| &row.items), envelope.position);
    let mut arisen = 0;
    let item = |concern: Concern| {
        known.iter().find(|item| item.concern == concern).cloned().unwrap_or_else(|| {
            arisen += 1;
            let id = if arisen == 1 { format!("N-{position}") } else { format!("N-{position}-{arisen}") };
            Item { id, concern, position, since: envelope.at, deferral: None }
        })
    };
    let items: Vec<_> = Concern::all_of(&conversation, attempt, worktree).into_iter().map(item).collect();
    match before {
        None => scope.put(Row::new(id.to_string(), envelope, Concerns { subject, items })),
        Some(row) if row.items != items => {
            scope.change(row, |row| (row.view.items, row.updated) = (items, envelope.into()));
        }
        Some(_) => {}
    }
    Ok(())
}

/// The conversations with an item that has not been acknowledged, and if asked the latest of the others.
/// One statement reads the concerns and what they are about, so they agree.
pub async fn waiting(
    connection: &mut AnyConnection,
    acknowledged_too: bool,
) -> Result<Vec<(Shared<Concerns>, ConversationRows)>, ViewError> {
    let select = "SELECT n.doc, c.doc, COALESCE(w.doc, 'null') FROM view_concerns n \
                  JOIN view_conversations c ON c.id = n.id LEFT JOIN view_worktrees w ON w.id = c.worktree WHERE";
    let mut rows = Statement::new(select).then("n.state = 'waiting'", []).fetch(connection).await?;
    if acknowledged_too {
        let latest = "n.state = 'acknowledged' ORDER BY n.updated DESC LIMIT ?";
        rows.extend(Statement::new(select).then(latest, [LATEST_ACKNOWLEDGED.into()]).fetch(connection).await?);
    }
    let read = |row| {
        Ok((document(row, 0)?, ConversationRows { conversation: document(row, 1)?, worktree: document(row, 2)? }))
    };
    rows.iter().map(read).collect()
}
