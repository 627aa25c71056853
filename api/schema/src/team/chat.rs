//! The messages of a project's chat.

use async_graphql::{Context, Enum, ID, Object, SimpleObject};
use flightdeck_core::text::whole_text;
use flightdeck_domain::message::Message;
use flightdeck_domain::team;
use flightdeck_domain::team::{Author, ChatPart};
use flightdeck_projections::Shared;
use flightdeck_team::chat_message;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Call, Delivery};
use crate::page::connection;
use crate::scalar::{BigInt, Position, Time};
use crate::{Result, actor, app};

pub struct ChatMessage(pub Shared<Message>);

impl ChatMessage {
    pub async fn find(context: &Context<'_>, id: &str) -> Result<Option<Self>> {
        Ok(chat_message(app(context).log(), actor(context)?, id)
            .await?
            .map(Self))
    }

    fn chat(&self) -> Option<&ChatPart> {
        self.0.posting.chat.as_ref()
    }
}

/// A message of a project's chat.
#[Object]
impl ChatMessage {
    /// The full id.
    async fn id(&self) -> ID {
        self.0.id()
    }

    /// Such as `M-7K2Q`.
    async fn short_id(&self) -> &str {
        self.0.posting.short_id.as_str()
    }

    /// Its project.
    async fn project_id(&self) -> ID {
        self.chat()
            .map(|chat| ID::from(&chat.project))
            .unwrap_or_default()
    }

    /// The name of a role or a token, or `flightdeck`.
    async fn author(&self) -> &str {
        &self.0.posting.sender.name
    }

    /// Which of those it is.
    async fn author_kind(&self) -> AuthorKind {
        match self.chat().map(|chat| &chat.author) {
            Some(Author::Role(_)) => AuthorKind::Role,
            Some(Author::Platform) => AuthorKind::Platform,
            Some(Author::User) | None => AuthorKind::User,
        }
    }

    /// All of it.
    async fn text(&self, context: &Context<'_>) -> Result<String> {
        Ok(whole_text(&app(context).core.texts, &self.0.posting.body).await?)
    }

    /// The message that it quotes or answers.
    async fn quote(&self, context: &Context<'_>) -> Result<Option<ChatMessage>> {
        let Some(id) = &self.0.posting.reply_to else {
            return Ok(None);
        };
        Self::find(context, id.as_str()).await
    }

    /// The files that came with it.
    async fn attachments(&self) -> Vec<StoredFile> {
        StoredFile::all(
            &self.0.id,
            self.chat().map_or(&[], |chat| &chat.attachments),
        )
    }

    /// The one that it hands off, or that its role made for this answer.
    async fn delivery(&self, context: &Context<'_>) -> Result<Option<Delivery>> {
        Delivery::find(context, self.chat().and_then(|chat| chat.delivery.as_ref())).await
    }

    /// Those that it made, one for each role.
    async fn calls(&self, context: &Context<'_>) -> Result<Vec<Call>> {
        Call::all(context, self.chat().map_or(&[], |chat| &chat.calls)).await
    }

    /// The call whose answer or failure it is.
    async fn answers(&self, context: &Context<'_>) -> Result<Option<Call>> {
        Ok(Call::all(
            context,
            self.chat().map_or(&[], |chat| chat.answers.as_slice()),
        )
        .await?
        .pop())
    }

    /// Whether it is a blocker or a proposal that no person has answered.
    async fn needs_person(&self) -> bool {
        self.0.awaits_person()
    }

    /// That of its posting.
    async fn position(&self) -> Position {
        Position(self.0.created.position)
    }

    /// When it was posted.
    async fn created_at(&self) -> Time {
        Time(self.0.created.at)
    }
}

connection!(ChatMessageConnection, ChatMessageEdge, ChatMessage);

/// Who wrote a message of the chat.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
enum AuthorKind {
    /// The holder of a token.
    User,
    /// A role.
    Role,
    /// Flightdeck itself: a reminder, a task's return or an escalation.
    Platform,
}

/// An attachment or an artifact.
#[derive(SimpleObject)]
pub struct StoredFile {
    /// A relative path.
    name: String,
    /// Its size.
    bytes: BigInt,
    /// The git object that holds it.
    blob: String,
    /// Where a GET with the token fetches it, from the server's root. It takes `Range`.
    path: String,
}

impl StoredFile {
    pub fn all(holder: &str, files: &[team::StoredFile]) -> Vec<Self> {
        let of = |file: &team::StoredFile| Self {
            path: file_path(holder, &file.name),
            name: file.name.clone(),
            bytes: BigInt(file.bytes),
            blob: file.blob.clone(),
        };
        files.iter().map(of).collect()
    }
}

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

/// Where the server gives the file out.
fn file_path(holder: &str, name: &str) -> String {
    format!("/files/{holder}/{}", utf8_percent_encode(name, ESCAPED))
}
