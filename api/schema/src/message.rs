//! The coordination inbox.

use async_graphql::{Context, Enum, ID, InputObject, Object, SimpleObject};
use flightdeck_core::text::whole_text;
use flightdeck_domain::message;
use flightdeck_domain::message::{MessageKind, MessageState, Posting};
use flightdeck_domain::plan::TaskRole;
use flightdeck_projections::Shared;
use flightdeck_team::message::Address;

use crate::page::connection;
use crate::scalar::{Time, int};
use crate::text::{Problem, plain};
use crate::{Result, app};

pub struct Message(pub Shared<message::Message>);

impl Message {
    fn posting(&self) -> &Posting {
        &self.0.posting
    }
}

/// A note in a Flight's inbox, from one sender to one recipient.
#[Object]
impl Message {
    /// The full id.
    async fn id(&self) -> ID {
        self.0.id()
    }

    /// Such as `M-7K2Q`.
    async fn short_id(&self) -> &str {
        self.posting().short_id.as_str()
    }

    /// Its Flight.
    async fn flight_id(&self) -> Option<ID> {
        self.0.flight.as_ref().map(ID::from)
    }

    /// What it is.
    async fn kind(&self) -> MessageKind {
        self.posting().kind
    }

    /// How far it has come.
    async fn state(&self) -> MessageState {
        self.0.state()
    }

    /// The name of the sender's token. An agent's is `agent:` and its short id.
    async fn sender(&self) -> &str {
        &self.posting().sender.name
    }

    /// Set when an agent sent it.
    async fn sender_conversation_id(&self) -> Option<ID> {
        self.posting().sender.conversation.as_ref().map(ID::from)
    }

    /// Whom it is for.
    async fn recipient(&self) -> Recipient {
        let (kind, id) = match &self.posting().recipient {
            message::Recipient::Flight => (RecipientKind::Flight, None),
            message::Recipient::User => (RecipientKind::User, None),
            message::Recipient::Task(key) => (RecipientKind::Task, Some(key.into())),
            message::Recipient::Attempt(id) => (RecipientKind::Attempt, Some(id.into())),
            message::Recipient::Conversation(id) => (RecipientKind::Conversation, Some(id.into())),
        };
        Recipient {
            kind,
            id,
            role: self.posting().role,
        }
    }

    /// What it says.
    async fn body(&self, context: &Context<'_>) -> Result<String> {
        Ok(whole_text(&app(context).core.texts, &self.posting().body).await?)
    }

    /// What it points to.
    async fn artifacts(&self) -> Vec<Artifact> {
        let artifact = |it: &message::Artifact| Artifact {
            label: plain(&it.label),
            uri: it.uri.as_ref().map(plain),
            mime_type: it.mime_type.as_ref().map(plain),
        };
        self.posting().artifacts.iter().map(artifact).collect()
    }

    /// The message that it answers.
    async fn reply_to_id(&self) -> Option<ID> {
        self.posting().reply_to.as_ref().map(ID::from)
    }

    /// How many agents' messages in a row have led to it.
    async fn hop_count(&self) -> i32 {
        int(self.posting().hops)
    }

    /// The turns that it joined or started.
    async fn receipts(&self) -> Vec<Receipt> {
        self.0
            .receipts()
            .iter()
            .map(|it| Receipt {
                conversation_id: (&it.conversation).into(),
                turn: int(it.turn),
            })
            .collect()
    }

    /// Why its delivery failed.
    async fn problem(&self) -> Option<Problem> {
        Some(Problem::about(
            self.0.delivery.as_ref()?.as_ref().err()?,
            &self.posting().short_id,
        ))
    }

    /// One for each party that has taken note of it, or replied.
    async fn acknowledgements(&self) -> Vec<Acknowledgement> {
        let each = |it: &message::Acknowledgement| Acknowledgement {
            by: it.by.clone(),
            at: Time(it.at),
            note: it.note.as_ref().map(plain),
        };
        self.0.acknowledgements.iter().map(each).collect()
    }

    /// When it was posted.
    async fn created_at(&self) -> Time {
        Time(self.0.created.at)
    }
}

connection!(MessageConnection, MessageEdge, Message);

/// Whom a message is for.
#[derive(SimpleObject)]
struct Recipient {
    /// Never `ROLE`: a message to a role is stored as one to each of its tasks.
    kind: RecipientKind,
    /// A task's key, or the id of an attempt or a conversation.
    id: Option<ID>,
    /// The role through which a task was addressed.
    role: Option<TaskRole>,
}

/// Whom to send a message to.
#[derive(InputObject)]
pub struct RecipientInput {
    /// What sort of recipient.
    kind: RecipientKind,
    /// For all but `FLIGHT` and `USER`: a role's name, a task's key, or the id of an attempt or a conversation.
    id: Option<ID>,
}

impl RecipientInput {
    pub fn address(self) -> Result<Address> {
        Ok(match (self.kind, self.id.map(|id| id.0)) {
            (RecipientKind::Flight, None) => Address::Flight,
            (RecipientKind::User, None) => Address::User,
            (RecipientKind::Role, Some(role)) => Address::Role(role),
            (RecipientKind::Task, Some(key)) => Address::Task(key),
            (RecipientKind::Attempt | RecipientKind::Conversation, Some(id)) => Address::Agent(id),
            _ => {
                let hint = "give one for every kind but `FLIGHT` and `USER`.";
                return Err(flightdeck_domain::Problem::invalid(
                    "a recipient's id is missing, or is not wanted",
                    hint,
                )
                .into());
            }
        })
    }
}

/// Something that a message points to.
#[derive(SimpleObject, InputObject)]
#[graphql(input_name = "ArtifactInput")]
pub struct Artifact {
    /// What it is.
    pub label: String,
    /// Where it is: a path or a URL.
    pub uri: Option<String>,
    /// Its media type.
    pub mime_type: Option<String>,
}

/// A turn that got a message.
#[derive(SimpleObject)]
struct Receipt {
    /// The conversation.
    conversation_id: ID,
    /// The turn's number.
    turn: i32,
}

/// One party's note that it has seen a message.
#[derive(SimpleObject)]
struct Acknowledgement {
    /// The name of its token.
    by: String,
    /// When.
    at: Time,
    /// What it added.
    note: Option<String>,
}

/// The sorts of recipient.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
enum RecipientKind {
    /// Every attempt that is live at that moment, and whoever reads the inbox.
    Flight,
    /// Only whoever reads the inbox.
    User,
    /// Every task with a role.
    Role,
    /// A task's attempt, once it has one.
    Task,
    /// One attempt.
    Attempt,
    /// A conversation that is linked to the Flight, such as its planner.
    Conversation,
}
