//! The `AttentionItem` type.

use async_graphql::{Enum, ID, Object};
use flightdeck_app::attention::Waiting;

use super::conversation::Conversation;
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

    /// The short id of the attempt, or of the conversation on its own, that it is about.
    async fn subject(&self) -> &str {
        self.0.subject.as_str()
    }

    /// The conversation, which also names its attempt, Flight and project.
    async fn conversation(&self) -> Conversation {
        self.0.rows.clone().into()
    }

    /// The request, for `PERMISSION`, `EDIT` and `QUESTIONS`.
    async fn request(&self) -> Option<PermissionRequest> {
        Some(PermissionRequest::new(&self.0.rows.conversation, self.0.request()?))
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
