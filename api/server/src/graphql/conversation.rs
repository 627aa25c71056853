//! Conversations, their transcripts and their permission requests.

use async_graphql::{Context, ID, Object, SimpleObject};
use flightdeck_app::log::EventFilter;
use flightdeck_domain::conversation::{self, Prompt};
use flightdeck_domain::{AttemptId, ShortId};
use flightdeck_projections::Shared;
use flightdeck_projections::attempt::AttemptRows;
use flightdeck_projections::transcript::Entry;

use super::enums::{Permissions, TranscriptEntryKind};
use super::page::{Page, connection};
use super::scalar::{BigInt, Position, Time, Usd, int};
use super::text::{FIRST_PART, TextPart, span};
use super::{Result, app};

pub struct Conversation {
    pub row: Shared<conversation::Conversation>,
    /// The position that it answers for. `None` is the present.
    pub through: Option<flightdeck_domain::Position>,
}

impl From<Shared<conversation::Conversation>> for Conversation {
    fn from(row: Shared<conversation::Conversation>) -> Self {
        Self { row, through: None }
    }
}

/// A durable exchange with one agent.
#[Object]
impl Conversation {
    /// The id.
    async fn id(&self) -> ID {
        self.row.id()
    }

    /// The agent, in the form that a launch takes.
    async fn agent(&self) -> String {
        self.row.terms.agent.label()
    }

    /// The model that was asked for. Null leaves it to the agent.
    async fn model(&self) -> Option<&str> {
        self.row.terms.agent.model.as_deref()
    }

    /// When the agent must ask.
    async fn permissions(&self) -> Permissions {
        self.row.terms.permissions.into()
    }

    /// How many messages wait for their turn.
    async fn waiting_messages(&self) -> i32 {
        int(self.row.queue.len())
    }

    /// What the agent has reported using, for each model.
    async fn usage(&self) -> Vec<ModelUsage> {
        let usage = self.row.usage_by_model.iter().map(|(model, usage)| ModelUsage {
            model: model.clone(),
            input_tokens: BigInt(usage.input_tokens()),
            cache_read_tokens: BigInt(usage.cache_read_tokens),
            cache_write_tokens: BigInt(usage.cache_write_tokens),
            output_tokens: BigInt(usage.output_tokens),
            cost_usd: usage.cost.map(Usd),
        });
        usage.collect()
    }

    /// What was said and done, oldest first. An entry's cursor is its position.
    async fn transcript(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "How many to give.")] first: Option<i32>,
        #[graphql(desc = "The cursor to go on from.")] after: Option<String>,
    ) -> Result<TranscriptConnection> {
        let page = Page::new(first, after)?;
        let entries = app(context).transcript(&self.row.id(), page.window(self.through), page.limit()).await?;
        Ok(TranscriptConnection(page.fill(entries.into_iter().map(|entry| (entry.position.0, TranscriptEntry(entry))))))
    }

    /// One entry of the transcript, to read on in a long one.
    async fn entry(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The entry's position.")] position: Position,
    ) -> Result<Option<TranscriptEntry>> {
        let through = self.through.map_or(position.0, |through| through.min(position.0));
        let window = EventFilter { through: Some(through), ..EventFilter::at(position.0) };
        Ok(app(context).transcript(&self.row.id(), window, 1).await?.pop().map(TranscriptEntry))
    }
}

/// What a conversation has used of one model.
#[derive(SimpleObject)]
struct ModelUsage {
    /// As the agent names it.
    model: String,
    /// All input, cached or not.
    input_tokens: BigInt,
    /// The part of the input that was read from the provider's cache.
    cache_read_tokens: BigInt,
    /// The part of the input that was written to it.
    cache_write_tokens: BigInt,
    /// All output.
    output_tokens: BigInt,
    /// The agent's own figure. Null when it gave none.
    cost_usd: Option<Usd>,
}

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
        self.0.kind.into()
    }

    /// Its text, or the first 64 KiB of a longer one.
    async fn text(&self, context: &Context<'_>) -> Result<String> {
        Ok(app(context).text_part(&self.0.text, 0, FIRST_PART).await?.text)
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
        #[graphql(desc = "How many bytes to give: 64 KiB by default, and 1 MiB at most.")] limit: Option<i32>,
    ) -> Result<TextPart> {
        let (offset, limit) = span(offset, limit)?;
        Ok(app(context).text_part(&self.0.text, offset, limit).await?.into())
    }

    /// The tool, for a call or a permission request.
    async fn tool(&self) -> Option<&str> {
        self.0.tool.as_deref()
    }

    /// Pairs a tool's call with its result, and a request with its answer.
    async fn reference(&self) -> Option<&str> {
        self.0.reference.as_deref()
    }

    /// The tool's arguments as JSON, cut at 64 KiB. `Event.text` gives all of them.
    async fn input(&self, context: &Context<'_>) -> Result<Option<String>> {
        let Some(input) = &self.0.input else { return Ok(None) };
        Ok(Some(app(context).text_part(input, 0, FIRST_PART).await?.text))
    }

    /// Whether the tool failed, the request was denied, or the turn did not end well.
    async fn failed(&self) -> bool {
        self.0.failed
    }
}

connection!(TranscriptConnection, TranscriptEdge, TranscriptEntry);

pub struct PermissionRequest {
    prompt: Prompt,
    attempt: (AttemptId, ShortId),
}

impl PermissionRequest {
    pub fn all_of(rows: &AttemptRows) -> impl Iterator<Item = Self> {
        let attempt = (rows.id(), rows.launch().short_id.clone());
        rows.conversation.prompts.iter().map(move |prompt| Self { prompt: prompt.clone(), attempt: attempt.clone() })
    }
}

/// An agent's request to use a tool. The agent waits until it is answered, also across a restart of the server.
#[Object]
impl PermissionRequest {
    /// The full id.
    async fn id(&self) -> ID {
        (&self.prompt.id).into()
    }

    /// Such as `P-7K2Q`.
    async fn short_id(&self) -> &str {
        self.prompt.short_id.as_str()
    }

    /// The attempt whose agent asks.
    async fn attempt_id(&self) -> ID {
        (&self.attempt.0).into()
    }

    /// That attempt's short id.
    async fn attempt_short_id(&self) -> &str {
        self.attempt.1.as_str()
    }

    /// As the agent names it.
    async fn tool(&self) -> &str {
        &self.prompt.tool
    }

    /// The command or the path, in full.
    async fn summary(&self, context: &Context<'_>) -> Result<String> {
        Ok(app(context).whole_text(&self.prompt.summary).await?)
    }

    /// The tool's arguments as JSON, in full.
    async fn input(&self, context: &Context<'_>) -> Result<String> {
        Ok(app(context).whole_text(&self.prompt.input).await?)
    }
}
