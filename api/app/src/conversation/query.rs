//! Reads conversations and their transcripts.

use flightdeck_domain::attempt::Attempt;
use flightdeck_domain::conversation::{Conversation, ConversationEvent, Home, Outcome};
use flightdeck_domain::log::Stored;
use flightdeck_domain::{AttemptId, ConversationId, Event, FlightId, Position, ShortId};
use flightdeck_projections::Shared;
use flightdeck_projections::conversation::{self, ConversationRows};
use flightdeck_projections::transcript::{self, Entry};
use futures::{Stream, StreamExt};

use crate::caller::internal;
use crate::id::not_found;
use crate::log::EventFilter;
use crate::{App, Result};

fn transcript_of(conversation: &ConversationId, window: EventFilter) -> EventFilter {
    EventFilter { stream: Some(conversation.to_string()), types: transcript::EVENT_TYPES.to_vec(), ..window }
}

fn entry(stored: &Stored) -> Result<Entry> {
    Entry::of(stored.read()?).ok_or_else(|| internal(format!("event {} gives no transcript entry", stored.position)))
}

impl App {
    /// `typed` names a conversation, or the attempt that has it.
    pub async fn conversation(&self, typed: &str) -> Result<Option<ConversationRows>> {
        let id = match self.full_id::<ConversationId>(typed).await? {
            Some(id) => id,
            None => {
                let Some(attempt) = self.full_id::<AttemptId>(typed).await? else { return Ok(None) };
                let attempt = self.log.view::<flightdeck_projections::attempt::AttemptView>(attempt.as_str()).await?;
                let Some(attempt) = attempt else { return Ok(None) };
                attempt.attempt.launch.conversation.clone()
            }
        };
        Ok(ConversationRows::by_id(&mut *self.log.read().await?, &id).await?)
    }

    /// A conversation that must exist.
    pub async fn conversation_rows(&self, typed: &str) -> Result<ConversationRows> {
        let hint = "give an attempt's id, or one that `flightdeck conversation list` shows.";
        self.conversation(typed).await?.ok_or_else(|| not_found("conversation", typed, hint))
    }

    /// Those that are on their own, newest first.
    pub async fn conversations(
        &self,
        flight: Option<&FlightId>,
        before: Option<Position>,
        limit: usize,
    ) -> Result<Vec<ConversationRows>> {
        Ok(ConversationRows::own(&mut *self.log.read().await?, flight, before, limit).await?)
    }

    /// Those whose agents wait for an answer.
    pub async fn asking_conversations(&self) -> Result<Vec<Shared<Conversation>>> {
        Ok(conversation::asking(&mut *self.log.read().await?).await?)
    }

    /// The short id by which people know a conversation: its own, or its attempt's.
    pub async fn name_of(&self, conversation: &Conversation) -> Result<ShortId> {
        Ok(match &conversation.terms.home {
            Home::Own { short_id, .. } => short_id.clone(),
            Home::Attempt { attempt, .. } => self.log.row::<Attempt>(attempt).await?.attempt.launch.short_id.clone(),
        })
    }

    /// The conversation now, and then its latest state after each change.
    pub fn follow_conversation(&self, rows: &ConversationRows) -> impl Stream<Item = Result<ConversationRows>> + use<> {
        let (app, id) = (self.clone(), rows.conversation.id.clone());
        let streams = [Some(id.clone()), rows.worktree.as_ref().map(|worktree| worktree.id.clone())];
        self.log.watch().ticks(move |envelope| streams.iter().flatten().any(|it| *it == envelope.stream)).then(
            move |()| {
                let (app, id) = (app.clone(), id.clone());
                async move { app.conversation_rows(&id).await }
            },
        )
    }

    /// `window` says which positions to take it from.
    pub async fn transcript(
        &self,
        conversation: &ConversationId,
        window: EventFilter,
        limit: usize,
    ) -> Result<Vec<Entry>> {
        self.log.events(&transcript_of(conversation, window), limit).await?.iter().map(entry).collect()
    }

    pub fn follow_transcript(
        &self,
        conversation: &ConversationId,
        after: Position,
    ) -> impl Stream<Item = Result<Entry>> + Send + use<> {
        let filter = transcript_of(conversation, EventFilter { after, ..EventFilter::default() });
        self.log.follow(filter).map(|stored| entry(&stored?))
    }

    /// How a turn ended, as far as the log goes or as of `through`.
    pub async fn outcome_of(
        &self,
        id: &ConversationId,
        turn: u32,
        through: Option<Position>,
    ) -> Result<Option<Outcome>> {
        let (stream, types) = (Some(id.to_string()), vec!["conversation.turn_ended"]);
        let ends =
            self.log.events(&EventFilter { stream, types, through, ..EventFilter::default() }, turn as usize).await?;
        for stored in ends.iter().rev() {
            match stored.read()?.event {
                Event::Conversation(ConversationEvent::TurnEnded { turn: ended, outcome }) if ended == turn => {
                    return Ok(Some(outcome));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    pub(crate) async fn first_message(&self, conversation: &ConversationId) -> Result<String> {
        let first = self.transcript(conversation, EventFilter::default(), 1).await?.pop();
        self.whole_text(&first.map(|entry| entry.text).unwrap_or_default()).await
    }
}
