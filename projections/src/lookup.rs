//! Other names for things, and the replies to mutations that may be repeated.

use flightdeck_domain::Event;
use flightdeck_domain::attempt::AttemptEvent;
use flightdeck_domain::conversation::{ConversationEvent, Home};
use flightdeck_domain::flight::FlightEvent;
use flightdeck_domain::log::{Recorded, digest};
use flightdeck_domain::memory::{MemoryEvent, PatternEvent};
use flightdeck_domain::message::MessageEvent;
use flightdeck_domain::project::{Folder, ProjectEvent};
use flightdeck_domain::sync::SyncEvent;
use flightdeck_domain::team::{CallEvent, DeliveryEvent, ReminderEvent};
use flightdeck_domain::workspace::{TerminalEvent, WorkspaceEvent};
use serde::{Deserialize, Serialize};

use crate::views::Scope;
use crate::{Row, View};

/// Leads from a name to a stream: from a short id, a prompt's id, or a [`folder_alias`].
/// None is ever removed, which keeps short ids unique for ever.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alias {
    pub stream: String,
}

impl View for Alias {
    const TABLE: &'static str = "view_aliases";
}

/// Names the project that was last at `folder`. It is a digest because PostgreSQL cannot index a long path.
pub fn folder_alias(folder: &Folder) -> String {
    digest(&[folder.host.as_str(), &folder.path])
}

/// What a mutation answered, under the digest of its idempotency key. The row's `created` is its position.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub input: String,
    pub reply: serde_json::Value,
}

impl View for Reply {
    const TABLE: &'static str = "view_replies";
}

pub(crate) fn fold(scope: &mut Scope<'_>, Recorded { envelope, event }: &Recorded) {
    let names = match event {
        Event::Flight(FlightEvent::Created(details)) => vec![details.short_id.to_string()],
        Event::Attempt(AttemptEvent::Launched(launch)) => vec![launch.short_id.to_string()],
        Event::Memory(MemoryEvent::Recorded(entry)) => vec![entry.short_id.to_string()],
        Event::Pattern(PatternEvent::Learned(learning)) => vec![learning.short_id.to_string()],
        Event::Call(CallEvent::Made(request)) => vec![request.short_id.to_string()],
        Event::Delivery(DeliveryEvent::Made(details)) => vec![details.short_id.to_string()],
        Event::Workspace(WorkspaceEvent::Created(terms)) => vec![terms.short_id.to_string()],
        Event::Terminal(TerminalEvent::Requested(terms)) => vec![terms.short_id.to_string()],
        Event::SourceSync(SyncEvent::Started(terms)) => vec![terms.short_id.to_string()],
        Event::Reminder(ReminderEvent::Set(terms)) => vec![terms.short_id.to_string()],
        Event::Message(MessageEvent::Posted(posting)) => vec![posting.short_id.to_string()],
        Event::Conversation(ConversationEvent::PermissionRequested(prompt)) => {
            vec![prompt.short_id.to_string(), prompt.id.to_string()]
        }
        Event::Conversation(ConversationEvent::Opened(terms)) => match &terms.home {
            Home::Own { short_id, .. } => vec![short_id.to_string()],
            Home::Attempt { .. } => vec![],
        },
        Event::Project(ProjectEvent::Registered { folder, .. } | ProjectEvent::Placed(folder)) => {
            vec![folder_alias(folder)]
        }
        _ => vec![],
    };
    for name in names {
        scope.put(Row::new(
            name,
            envelope,
            Alias {
                stream: envelope.stream.clone(),
            },
        ));
    }
    if let Some(idempotency) = &envelope.idempotency {
        let reply = Reply {
            input: idempotency.request.input.clone(),
            reply: idempotency.reply.clone(),
        };
        scope.put(Row::new(idempotency.request.key.clone(), envelope, reply));
    }
}
