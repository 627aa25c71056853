//! What a conversation's agent was told from memory.

use flightdeck_adapters::store::EventFilter;
use flightdeck_domain::conversation::{Conversation, ConversationEvent};
use flightdeck_domain::memory::brief::{Brief, LaunchHint};
use flightdeck_domain::{Event, boxed};
use flightdeck_kernel::Result;
use flightdeck_kernel::log::Log;
use flightdeck_projections::Shared;
use futures::TryStreamExt;

/// What memory has to say about a prompt.
#[derive(Default)]
pub struct Recalled {
    pub brief: Option<Brief>,
    pub familiar: Option<LaunchHint>,
}

/// What a conversation's agent was told.
#[boxed]
pub async fn brief_of(log: &Log, row: &Shared<Conversation>) -> Result<Option<Brief>> {
    if !row.is_briefed {
        return Ok(None);
    }
    Ok(briefs_in(
        log,
        EventFilter {
            stream: Some(row.id.clone()),
            ..EventFilter::default()
        },
    )
    .await?
    .pop())
}

#[boxed]
pub async fn briefs_in(log: &Log, filter: EventFilter) -> Result<Vec<Brief>> {
    let filter = EventFilter {
        types: vec!["conversation.briefed"],
        ..filter
    };
    let mut briefs = Vec::new();
    for stored in log.pages(filter).try_concat().await? {
        if let Event::Conversation(ConversationEvent::Briefed(brief)) = stored.read()?.event {
            briefs.push(brief);
        }
    }
    Ok(briefs)
}
