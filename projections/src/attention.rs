//! What each conversation, Flight and message needs a person for. An index finds the few that need one among all that there ever were.

use chrono::{DateTime, Utc};
use flightdeck_domain::attention::{Concern, Deferral};
use flightdeck_domain::conversation::{Conversation, Home};
use flightdeck_domain::flight::FlightEvent;
use flightdeck_domain::log::{Envelope, Recorded};
use flightdeck_domain::message::Message;
use flightdeck_domain::mirror::Mirror;
use flightdeck_domain::pull::PullRequest;
use flightdeck_domain::worktree::Worktree;
use flightdeck_domain::{
    AttentionId, ConversationId, Event, FlightId, Id, MirrorId, Position, ShortId, boxed,
};
use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;

use crate::attempt::AttemptView;
use crate::conversation::ConversationRows;
use crate::flight::FlightView;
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

/// It is kept under the id of what it is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Concerns {
    /// Its short id. An attempt's conversation goes by the attempt's.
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
    /// The summary and the next step, unless a conversation is there to tell them.
    pub told: Option<(String, String)>,
}

impl Item {
    pub fn stream(&self) -> AttentionId {
        AttentionId::compose(&self.id.to_ascii_lowercase())
    }

    pub fn is_acknowledged(&self) -> bool {
        self.deferral
            .as_ref()
            .is_some_and(|deferral| deferral.until.is_none())
    }
}

impl View for Concerns {
    const TABLE: &'static str = "view_concerns";
    const COLUMNS: &'static [(&'static str, &'static str)] =
        &[("state", TEXT), ("updated", NUMBER)];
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
pub(crate) async fn fold(
    scope: &mut Scope<'_>,
    Recorded { envelope, event }: &Recorded,
) -> Result<(), ViewError> {
    let stream = &envelope.stream;
    let conversation = match event {
        Event::Conversation(_) => Some(stream.as_str().into()),
        Event::Worktree(_) => scope
            .get::<Worktree>(stream)
            .await?
            .and_then(|row| row.plan.owner.conversation().cloned()),
        Event::Attempt(_) => scope
            .get::<AttemptView>(stream)
            .await?
            .map(|row| row.attempt.launch.conversation.clone()),
        Event::Deferral(event) => return defer(scope, envelope, event.clone().into()).await,
        Event::Mirror(_) => return take_stock_of_mirror(scope, envelope).await,
        Event::PullRequest(_) => return take_stock_of_pull_request(scope, envelope).await,
        Event::Flight(FlightEvent::Deleted {}) => {
            take_stock_of_mirror(scope, envelope).await?;
            None
        }
        Event::Message(_) => return take_stock_of_message(scope, envelope).await,
        _ => None,
    };
    if let Some(id) = conversation {
        take_stock(scope, envelope, &id).await?;
    }
    take_stock_of_flight(scope, envelope).await
}

async fn take_stock_of_message(
    scope: &mut Scope<'_>,
    envelope: &Envelope,
) -> Result<(), ViewError> {
    let Some(row) = scope.get::<Message>(&envelope.stream).await? else {
        return Ok(());
    };
    let concerns = Concern::of_message(&row).map(|(concern, told)| (concern, Some(told)));
    keep(
        scope,
        envelope,
        &row.id,
        &row.posting.short_id,
        concerns.into_iter().collect(),
    )
    .await
}

async fn take_stock_of_mirror(scope: &mut Scope<'_>, envelope: &Envelope) -> Result<(), ViewError> {
    let Some(id) = &envelope.flight else {
        return Ok(());
    };
    let mirror = scope.get::<Mirror>(MirrorId::of(id).as_str()).await?;
    let Some((row, flight)) = mirror.zip(scope.get::<FlightView>(id.as_str()).await?) else {
        return Ok(());
    };
    let concerns = Concern::of_mirror(&row)
        .into_iter()
        .filter(|_| !flight.flight().deleted);
    let concerns = concerns
        .map(|(concern, told)| (concern, Some(told)))
        .collect();
    keep(
        scope,
        envelope,
        &row.id,
        &flight.flight().details.short_id,
        concerns,
    )
    .await
}

async fn take_stock_of_pull_request(
    scope: &mut Scope<'_>,
    envelope: &Envelope,
) -> Result<(), ViewError> {
    let Some(row) = scope.get::<PullRequest>(&envelope.stream).await? else {
        return Ok(());
    };
    let Some(flight) = scope.get::<FlightView>(row.request.flight.as_str()).await? else {
        return Ok(());
    };
    let attempt = flight
        .attempts
        .iter()
        .find(|attempt| Some(&attempt.id) == row.request.attempt.as_ref());
    let subject = attempt.map_or(&flight.flight().details.short_id, |attempt| {
        &attempt.short_id
    });
    let concerns = Concern::of_pull_request(&row)
        .into_iter()
        .map(|(concern, told)| (concern, Some(told)))
        .collect();
    keep(scope, envelope, &row.id, subject, concerns).await
}

/// Only a Flight that is supervised or cooperative has concerns of its own.
async fn take_stock_of_flight(scope: &mut Scope<'_>, envelope: &Envelope) -> Result<(), ViewError> {
    let Some(id) = &envelope.flight else {
        return Ok(());
    };
    let matters = |row: &Shared<FlightView>| {
        let flight = row.flight();
        row.updated.position == envelope.position
            && (flight.supervision.mandate.is_some() || flight.integration.is_some())
    };
    let Some(row) = scope.get::<FlightView>(id.as_str()).await?.filter(matters) else {
        return Ok(());
    };
    let integration = match &row.flight().integration {
        Some(worktree) => scope.get::<Worktree>(worktree.as_str()).await?,
        None => None,
    };
    let concerns = Concern::of_flight(&row.board(), integration.as_ref().map(|row| &row.view));
    let concerns = concerns
        .into_iter()
        .map(|(concern, told)| (concern, Some(told)))
        .collect();
    keep(
        scope,
        envelope,
        &row.id,
        &row.flight().details.short_id,
        concerns,
    )
    .await
}

async fn defer(
    scope: &mut Scope<'_>,
    envelope: &Envelope,
    deferral: Deferral,
) -> Result<(), ViewError> {
    if let Some(row) = scope.get::<Concerns>(&deferral.about).await? {
        scope.change(row, |row| {
            if let Some(item) = row
                .view
                .items
                .iter_mut()
                .find(|item| item.stream().as_str() == envelope.stream)
            {
                item.deferral = Some(deferral);
                row.updated = envelope.into();
            }
        });
    }
    Ok(())
}

async fn take_stock(
    scope: &mut Scope<'_>,
    envelope: &Envelope,
    id: &ConversationId,
) -> Result<(), ViewError> {
    let Some(conversation) = scope.get::<Conversation>(id.as_str()).await? else {
        return Ok(());
    };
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
    let attempt = attempt.as_ref().map(|row| &row.attempt);
    let worktree = worktree.as_ref().map(|row| &row.view);

    let concerns = Concern::all_of(&conversation, attempt, worktree)
        .into_iter()
        .map(|concern| (concern, None));
    keep(scope, envelope, id.as_str(), &subject, concerns.collect()).await
}

async fn keep(
    scope: &mut Scope<'_>,
    envelope: &Envelope,
    id: &str,
    subject: &ShortId,
    concerns: Vec<(Concern, Option<(String, String)>)>,
) -> Result<(), ViewError> {
    let before = scope.get::<Concerns>(id).await?;
    let known = before.as_ref().map_or(&[][..], |row| &row.items);
    let position = envelope.position;
    // One event can give rise to items of a conversation and of its Flight.
    let first = format!(
        "N-{position}{}",
        if id.starts_with(FlightId::PREFIX) {
            "F"
        } else {
            ""
        }
    );
    let mut arisen = 0;
    let item = |(concern, told): (Concern, _)| {
        known
            .iter()
            .find(|item| item.concern == concern && item.told == told)
            .cloned()
            .unwrap_or_else(|| {
                arisen += 1;
                let id = if arisen == 1 {
                    first.clone()
                } else {
                    format!("{first}-{arisen}")
                };
                Item {
                    id,
                    concern,
                    position,
                    since: envelope.at,
                    deferral: None,
                    told,
                }
            })
    };
    let items: Vec<_> = concerns.into_iter().map(item).collect();
    match before {
        None => scope.put(Row::new(
            id.to_string(),
            envelope,
            Concerns {
                subject: subject.clone(),
                items,
            },
        )),
        Some(row) if row.items != items => {
            scope.change(row, |row| {
                (row.view.items, row.updated) = (items, envelope.into())
            });
        }
        Some(_) => {}
    }
    Ok(())
}

/// Whatever has an item that has not been acknowledged, and if asked the latest of the others.
/// One statement reads the concerns and what they are about, so they agree.
#[boxed]
pub async fn waiting(
    connection: &mut AnyConnection,
    acknowledged_too: bool,
) -> Result<Vec<(Shared<Concerns>, Option<ConversationRows>)>, ViewError> {
    let select = "SELECT n.doc, COALESCE(c.doc, 'null'), COALESCE(w.doc, 'null') FROM view_concerns n \
                  LEFT JOIN view_conversations c ON c.id = n.id LEFT JOIN view_worktrees w ON w.id = c.worktree WHERE";
    let mut rows = Statement::new(select)
        .then("n.state = 'waiting'", [])
        .fetch(connection)
        .await?;
    if acknowledged_too {
        let latest = "n.state = 'acknowledged' ORDER BY n.updated DESC LIMIT ?";
        rows.extend(
            Statement::new(select)
                .then(latest, [LATEST_ACKNOWLEDGED.into()])
                .fetch(connection)
                .await?,
        );
    }
    let read = |row| {
        let (conversation, worktree): (Option<_>, _) = (document(row, 1)?, document(row, 2)?);
        Ok((
            document(row, 0)?,
            conversation.map(|conversation| ConversationRows {
                conversation,
                worktree,
            }),
        ))
    };
    rows.iter().map(read).collect()
}
