//! The entries of a transcript, and the deltas of the one that is being written.

use async_graphql::{Context, Object, SimpleObject};
use flightdeck_core::text::text_part;
use flightdeck_projections::transcript::{Entry, EntryKind as TranscriptEntryKind};

use crate::page::connection;
use crate::scalar::{BigInt, Position, Time};
use crate::text::{FIRST_PART, TextPart, span};
use crate::{Result, app};

pub struct TranscriptEntry(pub Entry);

/// One step of a conversation. Every agent's transcript has this shape.
#[Object]
impl TranscriptEntry {
    /// The event that it comes from.
    async fn position(&self) -> Position {
        Position(self.0.position)
    }

    /// When it was recorded.
    async fn at(&self) -> Time {
        Time(self.0.at)
    }

    /// The name of the token that caused it, or `flightdeck` for what was read from the agent.
    async fn actor(&self) -> &str {
        &self.0.actor
    }

    /// What it is.
    async fn kind(&self) -> TranscriptEntryKind {
        self.0.kind
    }

    /// Its text, or the first 64 KiB of a longer one.
    async fn text(&self, context: &Context<'_>) -> Result<String> {
        Ok(
            text_part(&app(context).core.texts, &self.0.text, 0, FIRST_PART)
                .await?
                .text,
        )
    }

    /// The length of its whole text.
    async fn bytes(&self) -> BigInt {
        BigInt(self.0.text.bytes())
    }

    /// Any part of its text.
    async fn part(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The byte to start at. The default is 0.")] offset: Option<BigInt>,
        #[graphql(desc = "How many bytes to give: 64 KiB by default, and 1 MiB at most.")]
        limit: Option<i32>,
    ) -> Result<TextPart> {
        let (offset, limit) = span(offset, limit)?;
        Ok(
            text_part(&app(context).core.texts, &self.0.text, offset, limit)
                .await?
                .into(),
        )
    }

    /// The tool, for a call or a permission request.
    async fn tool(&self) -> Option<&str> {
        self.0.tool.as_deref()
    }

    /// Pairs a tool's call with its result, and a request with its answer. At a turn's end, it is the turn's number.
    async fn reference(&self) -> Option<&str> {
        self.0.reference.as_deref()
    }

    /// The tool's arguments as JSON, cut at 64 KiB. `Event.text` gives all of them.
    async fn input(&self, context: &Context<'_>) -> Result<Option<String>> {
        let Some(input) = &self.0.input else {
            return Ok(None);
        };
        Ok(Some(
            text_part(&app(context).core.texts, input, 0, FIRST_PART)
                .await?
                .text,
        ))
    }

    /// Whether the tool failed, the request was denied, or the turn did not end well.
    async fn failed(&self) -> bool {
        self.0.failed
    }
}

connection!(TranscriptConnection, TranscriptEdge, TranscriptEntry);

/// More of the message that an agent is writing. It is not in the log; the whole message is, once it is finished.
#[derive(SimpleObject)]
pub struct Delta {
    /// Whether `text` replaces what came before. With an empty `text`, the message is over.
    pub restart: bool,
    /// What to add.
    pub text: String,
}
