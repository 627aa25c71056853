//! The root of all subscriptions. Each is a cursor over the log, which pulls only as fast as its reader does.

use async_graphql::{Context, ID};
use flightdeck_app::log::EventFilter;
use flightdeck_projections::conversation::ConversationRows;
use futures::{Stream, StreamExt};

use super::attempt::Attempt;
use super::attention::AttentionItem;
use super::conversation::Conversation;
use super::event::Event;
use super::flight::Flight;
use super::issue::Issue;
use super::scalar::{BigInt, Position};
use super::team::{Call, ChatMessage};
use super::transcript::{Delta, TranscriptEntry};
use super::workspace::TerminalOutput;
use super::{Result, actor, app, reader, require_sight};

pub struct Subscription;

/// Follows the log. Those that give events or entries miss none and repeat none. Those that give a state skip to the
/// latest when their reader is slow.
#[async_graphql::Subscription]
impl Subscription {
    /// Every event after `after`, in order, then live. Without `after`: from now.
    /// A position past the head, the id of another log, or the hash of another event, is an error.
    async fn events(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The last position that the reader has. 0 gives the whole log.")] after: Option<Position>,
        #[graphql(desc = "Only this Flight's events. It may be deleted.")] flight_id: Option<ID>,
        #[graphql(desc = "The `server.logId` that `after` came from.")] log_id: Option<ID>,
        #[graphql(desc = "The `hash` of the event at `after`. It catches a log that went back to an older backup.")]
        hash: Option<String>,
    ) -> Result<impl Stream<Item = Result<Event>> + use<>> {
        let app = reader(context)?;
        let after = app.log().check_position(after.map(|after| after.0), log_id.as_deref().map(String::as_str)).await?;
        if let Some(hash) = hash {
            app.log().check_hash(after, &hash).await?;
        }
        let filter = EventFilter { after, ..EventFilter::default() };
        let filter = app.narrow_to_flight(filter, flight_id.as_deref().map(String::as_str)).await?;
        Ok(app.log().follow(filter).map(|stored| stored?.try_into()))
    }

    /// What a terminal shows, and then live. It waits for a host that is away, and completes once the terminal has ended.
    async fn terminal_output(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The terminal.")] id: ID,
        #[graphql(desc = "The last `nextOffset` that the reader has. The default is 256 KiB before the end.")]
        offset: Option<BigInt>,
    ) -> Result<impl Stream<Item = Result<TerminalOutput>> + use<>> {
        let app = reader(context)?;
        Ok(app
            .follow_terminal(super::actor(context)?.clone(), app.terminal_row(&id).await?, offset.map(|it| it.0))
            .map(|shown| Ok(TerminalOutput(shown?))))
    }

    /// The Flight now, then after each change. Completes when it is deleted.
    async fn flight(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The Flight.")] id: ID,
    ) -> Result<impl Stream<Item = Result<Flight>> + use<>> {
        let app = reader(context)?.clone();
        Ok(app.follow_flight(&id).await?.then(move |row| {
            let app = app.clone();
            async move { Flight::with_attempts(&app, row?).await }
        }))
    }

    /// The attempt now, then after each change. It goes on after its Flight is deleted.
    async fn attempt(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The attempt.")] id: ID,
    ) -> Result<impl Stream<Item = Result<Attempt>> + use<>> {
        let rows = app(context).attempt_rows(&id).await;
        require_sight(context, rows.as_ref().ok().map(|rows| rows.conversation.id.as_str()))?;
        Ok(app(context).follow_attempt(&rows?).map(|rows| Ok(rows?.into())))
    }

    /// The conversation now, then after each change.
    async fn conversation(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The conversation, or the attempt that has it.")] id: ID,
    ) -> Result<impl Stream<Item = Result<Conversation>> + use<>> {
        Ok(app(context).follow_conversation(&visible(context, &id).await?).map(|rows| Ok(rows?.into())))
    }

    /// All that waits for a person, now and whenever that changes, also because a snooze has ended.
    async fn attention(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Also what is snoozed, or was lately acknowledged.")] all: Option<bool>,
    ) -> Result<impl Stream<Item = Result<Vec<AttentionItem>>> + use<>> {
        Ok(reader(context)?.follow_attention(all.unwrap_or_default()).map(|items| Ok(AttentionItem::list(items?))))
    }

    /// Each issue that is created, changed or deleted, as it is by then. Read `server.position`, then `issues`, and pass
    /// that position to keep a board current.
    async fn issues(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Only those of this project.")] project_id: Option<ID>,
        #[graphql(desc = "The last position that the reader has. Without it: from now.")] after: Option<Position>,
    ) -> Result<impl Stream<Item = Result<Issue>> + use<>> {
        let app = reader(context)?;
        let after = app.log().check_position(after.map(|after| after.0), None).await?;
        Ok(app.follow_issues(project_id.map(|id| id.0.into()), after).map(|row| Ok(Issue::from(row?))))
    }

    /// A conversation's transcript, and then each new entry.
    async fn transcript(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The conversation, or the attempt that has it.")] conversation_id: ID,
        #[graphql(desc = "The position of the last entry that the reader has. Without it: from the start.")]
        after: Option<Position>,
    ) -> Result<impl Stream<Item = Result<TranscriptEntry>> + use<>> {
        let (app, id) = (app(context), visible(context, &conversation_id).await?.conversation.id());
        let after = app.log().check_position(Some(after.map(|after| after.0).unwrap_or_default()), None).await?;
        Ok(app.follow_transcript(&id, after).map(|entry| Ok(TranscriptEntry(entry?))))
    }

    /// Each message of a project's chat after `after`, and then each new one.
    async fn chat(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The project's id, or a folder in it.")] project: Option<String>,
        #[graphql(desc = "The position of the last message that the reader has. Without it: from now.")] after: Option<
            Position,
        >,
    ) -> Result<impl Stream<Item = Result<ChatMessage>> + use<>> {
        let app = reader(context)?;
        let after = app.log().check_position(after.map(|after| after.0), None).await?;
        let none =
            || flightdeck_domain::Problem::invalid("that folder has no team yet", "run `flightdeck role add` there.");
        let project = app.team(actor(context)?, project.as_deref()).await?.project.ok_or_else(none)?;
        Ok(app.follow_chat(project, after).map(|row| Ok(ChatMessage(row?))))
    }

    /// The call now, then after each change.
    async fn call(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The call.")] id: ID,
    ) -> Result<impl Stream<Item = Result<Call>> + use<>> {
        let id = app(context).call_row(actor(context)?, &id).await?.id();
        Ok(app(context).follow_call(id).map(|row| Ok(Call(row?))))
    }

    /// The message that the agent is writing, as it grows.
    async fn deltas(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The conversation, or the attempt that has it.")] conversation_id: ID,
    ) -> Result<impl Stream<Item = Delta> + use<>> {
        let id = visible(context, &conversation_id).await?.conversation.id();
        Ok(app(context).follow_deltas(&id).map(|delta| Delta { restart: delta.restart, text: delta.text }))
    }
}

async fn visible(context: &Context<'_>, typed: &str) -> Result<ConversationRows> {
    let rows = app(context).conversation_rows(typed).await;
    require_sight(context, rows.as_ref().ok().map(|rows| rows.conversation.id.as_str()))?;
    Ok(rows?)
}
