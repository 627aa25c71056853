//! The root of all subscriptions. Each is a cursor over the log, which pulls only as fast as its reader does.

use async_graphql::{Context, ID};
use flightdeck_adapters::store::EventFilter;
use flightdeck_core::attempt::{attempt_rows, follow_attempt};
use flightdeck_core::conversation::{
    conversation_rows, follow_conversation, follow_deltas, follow_transcript,
};
use flightdeck_core::flight::{follow_flight, narrow_to_flight};
use flightdeck_core::issue::follow_issues;
use flightdeck_projections::conversation::ConversationRows;
use flightdeck_supervision::attention::follow_attention;
use flightdeck_team::{call_row, follow_call, follow_chat, team_of};
use flightdeck_workspace::{follow_terminal, terminal_row};
use futures::{Stream, StreamExt};

use crate::attempt::Attempt;
use crate::attention::AttentionItem;
use crate::conversation::Conversation;
use crate::event::Event;
use crate::flight::Flight;
use crate::issue::Issue;
use crate::scalar::{BigInt, Position};
use crate::team::{Call, ChatMessage};
use crate::transcript::{Delta, TranscriptEntry};
use crate::workspace::TerminalOutput;
use crate::{Result, actor, app, reader, require_sight};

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
        #[graphql(desc = "The last position that the reader has. 0 gives the whole log.")]
        after: Option<Position>,
        #[graphql(desc = "Only this Flight's events. It may be deleted.")] flight_id: Option<ID>,
        #[graphql(desc = "The `server.logId` that `after` came from.")] log_id: Option<ID>,
        #[graphql(
            desc = "The `hash` of the event at `after`. It catches a log that went back to an older backup."
        )]
        hash: Option<String>,
    ) -> Result<impl Stream<Item = Result<Event>> + use<>> {
        let app = reader(context)?;
        let after = app
            .log()
            .check_position(
                after.map(|after| after.0),
                log_id.as_deref().map(String::as_str),
            )
            .await?;
        if let Some(hash) = hash {
            app.log().check_hash(after, &hash).await?;
        }
        let filter = EventFilter {
            after,
            ..EventFilter::default()
        };
        let filter =
            narrow_to_flight(app.log(), filter, flight_id.as_deref().map(String::as_str)).await?;
        Ok(app.log().follow(filter).map(|stored| stored?.try_into()))
    }

    /// What a terminal shows, and then live. It waits for a host that is away, and completes once the terminal has ended.
    async fn terminal_output(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The terminal.")] id: ID,
        #[graphql(
            desc = "The last `nextOffset` that the reader has. The default is 256 KiB before the end."
        )]
        offset: Option<BigInt>,
    ) -> Result<impl Stream<Item = Result<TerminalOutput>> + use<>> {
        let app = reader(context)?;
        Ok(follow_terminal(
            &app.workspace,
            crate::actor(context)?.clone(),
            terminal_row(app.log(), &id).await?,
            offset.map(|it| it.0),
        )
        .map(|shown| Ok(TerminalOutput(shown?))))
    }

    /// The Flight now, then after each change. Completes when it is deleted.
    async fn flight(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The Flight.")] id: ID,
    ) -> Result<impl Stream<Item = Result<Flight>> + use<>> {
        let app = reader(context)?.clone();
        Ok(follow_flight(app.log(), &id).await?.then(move |row| {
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
        let rows = attempt_rows(app(context).log(), &id).await;
        require_sight(
            context,
            rows.as_ref().ok().map(|rows| rows.conversation.id.as_str()),
        )?;
        Ok(follow_attempt(app(context).log(), &rows?).map(|rows| Ok(rows?.into())))
    }

    /// The conversation now, then after each change.
    async fn conversation(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The conversation, or the attempt that has it.")] id: ID,
    ) -> Result<impl Stream<Item = Result<Conversation>> + use<>> {
        Ok(
            follow_conversation(app(context).log(), &visible(context, &id).await?)
                .map(|rows| Ok(rows?.into())),
        )
    }

    /// All that waits for a person, now and whenever that changes, also because a snooze has ended.
    async fn attention(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Also what is snoozed, or was lately acknowledged.")] all: Option<bool>,
    ) -> Result<impl Stream<Item = Result<Vec<AttentionItem>>> + use<>> {
        Ok(
            follow_attention(reader(context)?.log(), all.unwrap_or_default())
                .map(|items| Ok(AttentionItem::list(items?))),
        )
    }

    /// Each issue that is created, changed or deleted, as it is by then. Read `server.position`, then `issues`, and pass
    /// that position to keep a board current.
    async fn issues(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Only those of this project.")] project_id: Option<ID>,
        #[graphql(desc = "The last position that the reader has. Without it: from now.")]
        after: Option<Position>,
    ) -> Result<impl Stream<Item = Result<Issue>> + use<>> {
        let app = reader(context)?;
        let after = app
            .log()
            .check_position(after.map(|after| after.0), None)
            .await?;
        Ok(
            follow_issues(app.log(), project_id.map(|id| id.0.into()), after)
                .map(|row| Ok(Issue::from(row?))),
        )
    }

    /// A conversation's transcript, and then each new entry.
    async fn transcript(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The conversation, or the attempt that has it.")] conversation_id: ID,
        #[graphql(
            desc = "The position of the last entry that the reader has. Without it: from the start."
        )]
        after: Option<Position>,
    ) -> Result<impl Stream<Item = Result<TranscriptEntry>> + use<>> {
        let app = app(context);
        let id = visible(context, &conversation_id).await?.conversation.id();
        let after = app
            .log()
            .check_position(Some(after.map(|after| after.0).unwrap_or_default()), None)
            .await?;
        Ok(follow_transcript(app.log(), &id, after).map(|entry| Ok(TranscriptEntry(entry?))))
    }

    /// Each message of a project's chat after `after`, and then each new one.
    async fn chat(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The project's id, or a folder in it.")] project: Option<String>,
        #[graphql(
            desc = "The position of the last message that the reader has. Without it: from now."
        )]
        after: Option<Position>,
    ) -> Result<impl Stream<Item = Result<ChatMessage>> + use<>> {
        let app = reader(context)?;
        let after = app
            .log()
            .check_position(after.map(|after| after.0), None)
            .await?;
        let none = || {
            flightdeck_domain::Problem::invalid(
                "that folder has no team yet",
                "run `flightdeck role add` there.",
            )
        };
        let project = team_of(&app.core, actor(context)?, project.as_deref())
            .await?
            .project
            .ok_or_else(none)?;
        Ok(follow_chat(app.log(), project, after).map(|row| Ok(ChatMessage(row?))))
    }

    /// The call now, then after each change.
    async fn call(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The call.")] id: ID,
    ) -> Result<impl Stream<Item = Result<Call>> + use<>> {
        let id = call_row(app(context).log(), actor(context)?, &id)
            .await?
            .id();
        Ok(follow_call(app(context).log(), id).map(|row| Ok(Call(row?))))
    }

    /// The message that the agent is writing, as it grows.
    async fn deltas(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The conversation, or the attempt that has it.")] conversation_id: ID,
    ) -> Result<impl Stream<Item = Delta> + use<>> {
        let id = visible(context, &conversation_id).await?.conversation.id();
        Ok(follow_deltas(&app(context).core, &id).map(|delta| Delta {
            restart: delta.restart,
            text: delta.text,
        }))
    }
}

async fn visible(context: &Context<'_>, typed: &str) -> Result<ConversationRows> {
    let rows = conversation_rows(app(context).log(), typed).await;
    require_sight(
        context,
        rows.as_ref().ok().map(|rows| rows.conversation.id.as_str()),
    )?;
    Ok(rows?)
}
