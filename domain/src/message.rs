//! Messages: notes in a Flight's coordination inbox or a project's chat, each with one sender, one recipient and a delivery state.

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

use crate::log::digest;
use crate::plan::TaskRole;
use crate::team::{Author, ChatPart};
use crate::text::bounded;
use crate::{AttemptId, Code, ConversationId, Entity, Explain, MessageId, Problem, ShortId, Text};

/// A repeat within this time is the first message again.
pub const DEDUPE_WINDOW: TimeDelta = TimeDelta::minutes(5);
pub const RATE_WINDOW: TimeDelta = TimeDelta::seconds(60);
const MOST_IN_RATE_WINDOW: usize = 60;
const MOST_RECIPIENTS: usize = 50;
const MOST_ARTIFACTS: usize = 8;
const MOST_HOPS: u32 = 8;
const LONGEST_BODY: usize = 16_384;

/// What a message is.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, async_graphql::Enum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "lowercase")]
pub enum MessageKind {
    /// Something to do.
    Instruction,
    /// One from an agent to `USER` or `FLIGHT` is listed for attention.
    Question,
    /// A reply.
    Answer,
    /// The sender cannot go on. One from an agent is listed for attention.
    Blocker,
    /// Something that was found out.
    Finding,
    /// Work that is passed on.
    Handoff,
    /// A pointer to a result.
    Artifact,
}

/// Who wrote a message, with their conversation if it was an agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sender {
    /// The name of its token.
    pub name: String,
    /// Set for an agent.
    pub conversation: Option<ConversationId>,
}

/// A message to a role is stored as one to each of its tasks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "id", rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Recipient {
    /// Every agent that is at work in it, and whoever reads the inbox.
    Flight,
    /// Only whoever reads the inbox.
    User,
    Task(String),
    Attempt(AttemptId),
    Conversation(ConversationId),
}

/// A link that goes with a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Artifact {
    pub label: Text,
    pub uri: Option<Text>,
    pub mime_type: Option<Text>,
}

impl Artifact {
    pub fn new(label: &str, uri: Option<&str>, mime_type: Option<&str>) -> Result<Self, Problem> {
        let refuse = |why| {
            Problem::invalid(
                format!("a part of an artifact {why}"),
                "give each 1 to 2,000 characters.",
            )
        };
        let read = |text| bounded(text, 2000).map_err(refuse);
        Ok(Self {
            label: read(label)?,
            uri: uri.map(read).transpose()?,
            mime_type: mime_type.map(read).transpose()?,
        })
    }
}

/// A message as it was sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Posting {
    pub short_id: ShortId,
    pub kind: MessageKind,
    pub sender: Sender,
    pub recipient: Recipient,
    /// The role through which its task was addressed.
    pub role: Option<TaskRole>,
    pub body: Text,
    pub artifacts: Vec<Artifact>,
    pub reply_to: Option<MessageId>,
    /// How many agents' messages in a row have led to it.
    pub hops: u32,
    /// A digest of the sender, the recipient and the sender's own key for it, if it gave one.
    pub dedupe: String,
    pub has_key: bool,
    /// Set for one in a project's chat. Its calls are what brings it to roles.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chat: Option<ChatPart>,
}

impl Posting {
    pub fn in_chat(
        chat: ChatPart,
        sender: Sender,
        kind: MessageKind,
        body: Text,
        quote: Option<MessageId>,
    ) -> Self {
        Self {
            short_id: "".into(),
            kind,
            sender,
            recipient: Recipient::User,
            role: None,
            body,
            artifacts: Vec::new(),
            reply_to: quote,
            hops: 0,
            dedupe: String::new(),
            has_key: false,
            chat: Some(chat),
        }
    }

    pub fn check(body: &str, artifacts: usize) -> Result<(), Problem> {
        if !(1..=LONGEST_BODY).contains(&body.trim().chars().count()) {
            let hint = "write a long text to a file, and name that.";
            return Err(Problem::invalid(
                format!("a message has 1 to {LONGEST_BODY} characters"),
                hint,
            ));
        }
        if artifacts > MOST_ARTIFACTS {
            return Err(Problem::invalid(
                format!("a message has at most {MOST_ARTIFACTS} artifacts"),
                "split it.",
            ));
        }
        Ok(())
    }

    /// The body is left out: a digest of it would stay in the log after a redaction.
    pub fn dedupe_of(sender: &Sender, recipient: &Recipient, key: Option<&str>) -> String {
        digest(&[&serde_json::json!([sender.name, recipient, key]).to_string()])
    }

    /// Whether this repeats a message that was posted within [`DEDUPE_WINDOW`].
    pub fn repeats(&self, earlier: &Message) -> bool {
        let first = &earlier.posting;
        let says_the_same =
            (self.kind, &self.body, &self.artifacts) == (first.kind, &first.body, &first.artifacts);
        !earlier.archived && self.dedupe == first.dedupe && (self.has_key || says_the_same)
    }
}

/// Refuses `new` messages of one sender, who has stored `recent` ones within [`RATE_WINDOW`].
pub fn admit(new: usize, recent: usize, hops: u32) -> Result<(), Problem> {
    if new > MOST_RECIPIENTS {
        return Err(Problem::invalid(
            format!("a message has at most {MOST_RECIPIENTS} recipients"),
            "send it to `flight`.",
        ));
    }
    if hops > MOST_HOPS {
        let message = format!("agents have answered each other {MOST_HOPS} times in a row");
        return Err(Problem::new(
            Code::RateLimited,
            message,
            "settle it with a person: post to `user`.",
        ));
    }
    if recent + new > MOST_IN_RATE_WINDOW {
        let message =
            format!("one sender may post {MOST_IN_RATE_WINDOW} messages a minute to a Flight");
        return Err(Problem::new(
            Code::RateLimited,
            message,
            "wait a minute, or put several points in one message.",
        ));
    }
    Ok(())
}

/// The turn of a conversation that a message joined or started.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub conversation: ConversationId,
    pub turn: u32,
}

/// Who has taken note of a message, and when.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Acknowledgement {
    pub by: String,
    pub at: chrono::DateTime<chrono::Utc>,
    pub note: Option<Text>,
}

/// One note in a Flight's inbox or a project's chat, and what has become of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub posting: Posting,
    /// `None` while it is queued.
    pub delivery: Option<Result<Vec<Receipt>, Problem>>,
    pub acknowledgements: Vec<Acknowledgement>,
    pub archived: bool,
}

/// How far a message has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, async_graphql::Enum)]
pub enum MessageState {
    /// Its recipient is not at work yet.
    Queued,
    /// It has joined a turn or started one, or is only for people to read.
    Delivered,
    /// Somebody has taken note of it.
    Acknowledged,
    /// Its recipient cannot be reached. It can be retried.
    Failed,
    /// It was put away.
    Archived,
}

impl Message {
    pub fn state(&self) -> MessageState {
        match &self.delivery {
            _ if self.archived => MessageState::Archived,
            _ if !self.acknowledgements.is_empty() => MessageState::Acknowledged,
            None => MessageState::Queued,
            Some(Ok(_)) => MessageState::Delivered,
            Some(Err(_)) => MessageState::Failed,
        }
    }

    pub fn receipts(&self) -> &[Receipt] {
        self.delivery
            .as_ref()
            .and_then(|delivery| delivery.as_deref().ok())
            .unwrap_or_default()
    }

    /// Whether an agent asks for something that a person has not answered yet.
    pub fn awaits_person(&self) -> bool {
        let Posting {
            kind,
            sender,
            recipient,
            chat,
            ..
        } = &self.posting;
        let asks = *kind == MessageKind::Blocker
            || (*kind == MessageKind::Question
                && matches!(recipient, Recipient::Flight | Recipient::User));
        asks && (sender.conversation.is_some()
            || chat
                .as_ref()
                .is_some_and(|chat| chat.author == Author::Platform))
            && !matches!(
                self.state(),
                MessageState::Acknowledged | MessageState::Archived
            )
    }
}

pub enum MessageCommand {
    RecordDelivery(Result<Vec<Receipt>, Problem>),
    Retry,
    Acknowledge(Acknowledgement),
    Archive,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum MessageEvent {
    /// A message was put in a Flight's inbox, or a project's chat.
    Posted(Box<Posting>),
    /// It joined or started these turns. One for people alone has none.
    Delivered { receipts: Vec<Receipt> },
    /// Its recipient can no longer be reached.
    DeliveryFailed { problem: Problem },
    /// It is queued again.
    Retried {},
    /// Somebody has taken note of it.
    Acknowledged(Acknowledgement),
    /// It was put away. If it was still queued, it is never delivered.
    Archived {},
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum MessageError {
    #[error("its delivery has not failed")]
    NotFailed,
    #[error("it is no longer queued")]
    NotQueued,
}

impl Explain for MessageError {
    fn code(&self) -> Code {
        Code::IllegalTransition
    }

    fn hint(&self) -> String {
        "`flightdeck inbox list FLIGHT` shows where each message stands.".into()
    }
}

impl Entity for Message {
    const KIND: &'static str = "message";

    type Id = MessageId;
    type Opening = Posting;
    type Command = MessageCommand;
    type Event = MessageEvent;
    type Error = MessageError;

    fn opened(posting: Posting) -> MessageEvent {
        MessageEvent::Posted(Box::new(posting))
    }

    fn begin(event: MessageEvent) -> Option<Self> {
        let MessageEvent::Posted(posting) = event else {
            return None;
        };
        let delivery = posting.chat.as_ref().map(|_| Ok(Vec::new()));
        Some(Self {
            posting: *posting,
            delivery,
            acknowledgements: Vec::new(),
            archived: false,
        })
    }

    fn decide(&self, command: MessageCommand) -> Result<Vec<MessageEvent>, MessageError> {
        use {MessageCommand::*, MessageEvent::*};
        Ok(match command {
            RecordDelivery(_) if self.state() != MessageState::Queued => {
                return Err(MessageError::NotQueued);
            }
            RecordDelivery(Ok(receipts)) => vec![Delivered { receipts }],
            RecordDelivery(Err(problem)) => vec![DeliveryFailed { problem }],
            Retry if self.state() != MessageState::Failed => return Err(MessageError::NotFailed),
            Retry => vec![Retried {}],
            Acknowledge(new) if self.acknowledgements.iter().any(|known| known.by == new.by) => {
                vec![]
            }
            Acknowledge(new) => vec![Acknowledged(new)],
            Archive if self.archived => vec![],
            Archive => vec![Archived {}],
        })
    }

    fn evolve(&mut self, event: MessageEvent) {
        match event {
            MessageEvent::Posted(_) => {}
            MessageEvent::Delivered { receipts } => self.delivery = Some(Ok(receipts)),
            MessageEvent::DeliveryFailed { problem } => self.delivery = Some(Err(problem)),
            MessageEvent::Retried {} => self.delivery = None,
            MessageEvent::Acknowledged(acknowledgement) => {
                self.acknowledgements.push(acknowledgement)
            }
            MessageEvent::Archived {} => self.archived = true,
        }
    }
}

/// Reads a recipient as it is typed, into the API's name for its kind and its id.
pub fn typed_recipient(typed: &str) -> Result<(String, Option<&str>), &'static str> {
    let (kind, id) = typed
        .split_once(':')
        .map_or((typed, None), |(kind, id)| (kind, Some(id)));
    match (kind.to_ascii_uppercase().as_str(), id) {
        (kind @ ("FLIGHT" | "USER"), None)
        | (kind @ ("ROLE" | "TASK" | "ATTEMPT" | "CONVERSATION"), Some(_)) => Ok((kind.into(), id)),
        (_, None) => Ok(("ATTEMPT".into(), Some(typed))),
        _ => Err("write `flight`, `user`, `role:ROLE`, `task:KEY`, or an id"),
    }
}
