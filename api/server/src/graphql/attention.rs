//! The `AttentionItem` type.

use async_graphql::{Context, Enum, ID, Object};
use flightdeck_app::attention::Waiting;

use super::Result;
use super::conversation::Conversation;
use super::flight::Flight;
use super::loader::Loaders;
use super::permission::PermissionRequest;
use super::scalar::Time;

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
        self.0.item.concern.kind.into()
    }

    /// Whether it has been put aside.
    async fn state(&self) -> AttentionState {
        self.0.state().into()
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
        let Some(id) = &self.0.flight else { return Ok(None) };
        let row = Loaders::of(context).flights.load_one(id.to_string()).await?;
        Ok(row.filter(|row| !row.flight().deleted).map(Flight::from))
    }

    /// The request, for `PERMISSION`, `EDIT` and `QUESTIONS`.
    async fn request(&self) -> Option<PermissionRequest> {
        Some(PermissionRequest::new(&self.0.rows.as_ref()?.conversation, self.0.request()?))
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

/// Why something waits for a person.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "flightdeck_domain::attention::ConcernKind")]
enum AttentionKind {
    /// An agent asks to run a command or use another tool.
    Permission,
    /// An agent asks to change files.
    Edit,
    /// An agent has questions.
    Questions,
    /// An attempt waits to be accepted or rejected.
    Review,
    /// An attempt or a conversation failed.
    Failed,
    /// An attempt was interrupted, or a conversation's process vanished.
    Interrupted,
    /// A landing failed.
    LandingFailed,
    /// A worktree was not removed, because it could not be saved.
    WorktreeKept,
    /// The user's checkout or branches changed during a turn that had no guard.
    CheckoutChanged,
    /// A check cannot run on the base of an attempt that is at work.
    CheckCannotRun,
    /// An agent has shown no sign of work for a long time.
    Silent,
    /// A Flight's policy came to a hard stop, or was paused by a restart.
    Supervision,
    /// Every task of a cooperative Flight is integrated.
    ReadyToLand,
    /// An agent posted a blocker, or a question for a person.
    Message,
    /// A mirror has a conflict, has lost an issue, or is refused by its forge.
    Mirror,
    /// A pull request has comments that wait, or cannot be pushed or opened.
    PullRequest,
}

/// Whether an item has been put aside.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "flightdeck_app::attention::ItemState")]
enum AttentionState {
    /// It has not, or its snooze is over.
    Open,
    /// Until `snoozedUntil`.
    Snoozed,
    /// For good.
    Acknowledged,
}
