//! The `AttentionItem` type.

use async_graphql::{Context, ID, Object};
use flightdeck_domain::attention::ConcernKind as AttentionKind;
use flightdeck_supervision::attention::{ItemState as AttentionState, Waiting};

use crate::Result;
use crate::conversation::Conversation;
use crate::flight::Flight;
use crate::loader::Loaders;
use crate::permission::PermissionRequest;
use crate::scalar::Time;

pub struct AttentionItem(pub Waiting);

impl AttentionItem {
    pub fn list(items: Vec<Waiting>) -> Vec<Self> {
        items.into_iter().map(Self).collect()
    }
}

/// Something that waits for a person. It goes when its cause does, and if the cause comes back, that is a new item.
#[Object]
impl AttentionItem {
    /// Such as `N-412`. It stays the same across restarts and rebuilds.
    async fn id(&self) -> ID {
        (&self.0.item.id).into()
    }

    /// What it is.
    async fn kind(&self) -> AttentionKind {
        self.0.item.concern.kind
    }

    /// Whether it has been put aside.
    async fn state(&self) -> AttentionState {
        self.0.state()
    }

    /// When it comes back. Null unless it is `SNOOZED`.
    async fn snoozed_until(&self) -> Option<Time> {
        self.0.snoozed_until.map(Time)
    }

    /// When it arose.
    async fn since(&self) -> Time {
        Time(self.0.item.since)
    }

    /// The short id of the attempt, the conversation on its own, the Flight or the message that it is about.
    async fn subject(&self) -> &str {
        self.0.subject.as_str()
    }

    /// The conversation, which also names its attempt and project. Null for an item about a Flight or a message.
    async fn conversation(&self) -> Option<Conversation> {
        self.0.rows.clone().map(Into::into)
    }

    /// The Flight that it belongs to, if any.
    async fn flight_id(&self) -> Option<ID> {
        self.0.flight.as_ref().map(ID::from)
    }

    /// That Flight, unless it is deleted.
    async fn flight(&self, context: &Context<'_>) -> Result<Option<Flight>> {
        let Some(id) = &self.0.flight else {
            return Ok(None);
        };
        let row = Loaders::of(context)
            .flights
            .load_one(id.to_string())
            .await?;
        Ok(row.filter(|row| !row.flight().deleted).map(Flight::from))
    }

    /// The request, for `PERMISSION`, `EDIT` and `QUESTIONS`.
    async fn request(&self) -> Option<PermissionRequest> {
        Some(PermissionRequest::new(
            &self.0.rows.as_ref()?.conversation,
            self.0.request()?,
        ))
    }

    /// One line on it.
    async fn summary(&self) -> String {
        self.0.explain().0
    }

    /// What to do about it.
    async fn next_step(&self) -> String {
        self.0.explain().1
    }
}
