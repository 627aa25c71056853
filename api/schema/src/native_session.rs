//! The `NativeSession` type.

use async_graphql::Object;
use flightdeck_core::agent::AgentSession;

use crate::scalar::Time;

pub struct NativeSession(pub AgentSession);

/// A session that an agent's own CLI keeps.
#[Object]
impl NativeSession {
    /// What `startConversation` takes to go on with it.
    async fn session_id(&self) -> &str {
        &self.0.session.id
    }

    /// The name of the agent whose login it belongs to.
    async fn agent(&self) -> &str {
        &self.0.agent
    }

    /// The opening of its first message.
    async fn title(&self) -> &str {
        &self.0.session.title
    }

    /// When it began.
    async fn started_at(&self) -> Time {
        Time(self.0.session.started_at)
    }
}
