//! Reads conversations and their transcripts.

use flightdeck_adapters::store::EventFilter;
use flightdeck_domain::attempt::Attempt;
use flightdeck_domain::conversation::{Conversation, ConversationEvent, Home, Outcome};
use flightdeck_domain::log::Stored;
use flightdeck_domain::{AttemptId, ConversationId, Event, FlightId, Position, ShortId, boxed};
use flightdeck_kernel::id::{full_id, not_found};
use flightdeck_kernel::log::Log;
use flightdeck_kernel::{Result, internal};
use flightdeck_projections::conversation::ConversationRows;
use flightdeck_projections::transcript::Entry;
use flightdeck_projections::{Shared, conversation, transcript};
use futures::{Stream, StreamExt};

use crate::Core;
use crate::text::whole_text;

fn transcript_of(conversation: &ConversationId, window: EventFilter) -> EventFilter {
    EventFilter {
        stream: Some(conversation.to_string()),
        types: transcript::EVENT_TYPES.to_vec(),
        ..window
    }
}

fn entry(stored: &Stored) -> Result<Entry> {
    Entry::of(stored.read()?).ok_or_else(|| {
        internal(format!(
            "event {} gives no transcript entry",
            stored.position
        ))
    })
}

/// `typed` names a conversation, or the attempt that has it.
#[boxed]
pub async fn find_conversation(log: &Log, typed: &str) -> Result<Option<ConversationRows>> {
    let id = match full_id::<ConversationId>(log, typed).await? {
        Some(id) => id,
        None => {
            let Some(attempt) = full_id::<AttemptId>(log, typed).await? else {
                return Ok(None);
            };
            let attempt = log
                .view::<flightdeck_projections::attempt::AttemptView>(attempt.as_str())
                .await?;
            let Some(attempt) = attempt else {
                return Ok(None);
            };
            attempt.attempt.launch.conversation.clone()
        }
    };
    Ok(ConversationRows::by_id(&mut *log.read().await?, &id).await?)
}

/// A conversation that must exist.
#[boxed]
pub async fn conversation_rows(log: &Log, typed: &str) -> Result<ConversationRows> {
    let hint = "give an attempt's id, or one that `flightdeck conversation list` shows.";
    find_conversation(log, typed)
        .await?
        .ok_or_else(|| not_found("conversation", typed, hint))
}

/// Those that are on their own, newest first.
#[boxed]
pub async fn conversations(
    log: &Log,
    flight: Option<&FlightId>,
    before: Option<Position>,
    limit: usize,
) -> Result<Vec<ConversationRows>> {
    Ok(ConversationRows::own(&mut *log.read().await?, flight, before, limit).await?)
}

/// Those whose agents wait for an answer.
#[boxed]
pub async fn asking_conversations(log: &Log) -> Result<Vec<Shared<Conversation>>> {
    Ok(conversation::asking(&mut *log.read().await?).await?)
}

/// The short id by which people know a conversation: its own, or its attempt's.
#[boxed]
pub async fn name_of(log: &Log, conversation: &Conversation) -> Result<ShortId> {
    Ok(match &conversation.terms.home {
        Home::Own { short_id, .. } => short_id.clone(),
        Home::Attempt { attempt, .. } => log
            .row::<Attempt>(attempt)
            .await?
            .attempt
            .launch
            .short_id
            .clone(),
    })
}

/// The conversation now, and then its latest state after each change.
pub fn follow_conversation(
    log: &Log,
    rows: &ConversationRows,
) -> impl Stream<Item = Result<ConversationRows>> + use<> {
    let log = log.clone();
    let id = rows.conversation.id.clone();
    let streams = [
        Some(id.clone()),
        rows.worktree.as_ref().map(|worktree| worktree.id.clone()),
    ];
    log.watch()
        .ticks(move |envelope| streams.iter().flatten().any(|it| *it == envelope.stream))
        .then(move |()| {
            let log = log.clone();
            let id = id.clone();
            async move { conversation_rows(&log, &id).await }
        })
}

/// `window` says which positions to take it from.
#[boxed]
pub async fn transcript(
    log: &Log,
    conversation: &ConversationId,
    window: EventFilter,
    limit: usize,
) -> Result<Vec<Entry>> {
    log.events(&transcript_of(conversation, window), limit)
        .await?
        .iter()
        .map(entry)
        .collect()
}

pub fn follow_transcript(
    log: &Log,
    conversation: &ConversationId,
    after: Position,
) -> impl Stream<Item = Result<Entry>> + Send + use<> {
    let filter = transcript_of(
        conversation,
        EventFilter {
            after,
            ..EventFilter::default()
        },
    );
    log.follow(filter).map(|stored| entry(&stored?))
}

/// How a turn ended, as far as the log goes or as of `through`.
#[boxed]
pub async fn outcome_of(
    log: &Log,
    id: &ConversationId,
    turn: u32,
    through: Option<Position>,
) -> Result<Option<Outcome>> {
    let stream = Some(id.to_string());
    let types = vec!["conversation.turn_ended"];
    let ends = log
        .events(
            &EventFilter {
                stream,
                types,
                through,
                ..EventFilter::default()
            },
            turn as usize,
        )
        .await?;
    for stored in ends.iter().rev() {
        match stored.read()?.event {
            Event::Conversation(ConversationEvent::TurnEnded {
                turn: ended,
                outcome,
            }) if ended == turn => {
                return Ok(Some(outcome));
            }
            _ => {}
        }
    }
    Ok(None)
}

pub(crate) async fn first_message(core: &Core, conversation: &ConversationId) -> Result<String> {
    let first = transcript(&core.log, conversation, EventFilter::default(), 1)
        .await?
        .pop();
    whole_text(
        &core.texts,
        &first.map(|entry| entry.text).unwrap_or_default(),
    )
    .await
}
