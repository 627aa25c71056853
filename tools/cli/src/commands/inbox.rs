//! `inbox`: a Flight's coordination messages. An agent's own token is enough for its own Flight.

use cynic::{InputObject, QueryFragment};
use serde::Serialize;
use serde_json::json;

use crate::arguments::{Globals, text_or_stdin};
use crate::client::{Client, Id, Timestamp, mutations, paged_query};
use crate::failure::{Failure, Outcome, Refusal};
use crate::reply::enums::{MessageKind, MessageState, RecipientKind, TaskRole};
use crate::terminal::{self, TerminalSafe, indented, paint};
use crate::{schema, view};

#[derive(clap::Subcommand)]
pub enum Inbox {
    /// Show a Flight's messages, oldest first
    List {
        /// A Flight's id. An agent leaves it out
        flight: Option<String>,
        /// Also those that were archived
        #[arg(long)]
        all: bool,
    },
    /// Post a message. It joins the turn of each agent that it is for
    Post {
        #[command(flatten)]
        content: Content,
        /// The Flight. An agent leaves it out
        #[arg(long)]
        flight: Option<String>,
        /// `flight`, `user`, `role:ROLE`, `task:KEY`, or the id of an attempt or a conversation. Give it once for each. Default: `flight`
        #[arg(long, value_name = "RECIPIENT", value_parser = recipient)]
        to: Vec<RecipientInput>,
    },
    /// Answer a message, which acknowledges it
    Reply {
        #[command(flatten)]
        target: OneMessage,
        #[command(flatten)]
        content: Content,
    },
    /// Note that you have seen a message
    Ack {
        #[command(flatten)]
        target: OneMessage,
        /// Something to add
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        note: Option<String>,
    },
    /// Put a message away. If it was still queued, it is never delivered
    Archive(OneMessage),
    /// Queue a message again after its delivery failed
    Retry(OneMessage),
}

#[derive(clap::Args)]
pub struct OneMessage {
    /// A message's id, such as M-7K2Q
    message: String,
}

#[derive(clap::Args)]
pub struct Content {
    /// What it says. `-` reads it from stdin
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// What it is. Default: an instruction, or for a reply an answer
    #[arg(long, ignore_case = true)]
    kind: Option<MessageKind>,
    /// Something that it points to. Give it once for each
    #[arg(long = "artifact", value_name = "LABEL[=URI]")]
    artifacts: Vec<String>,
    /// A message with the same key within five minutes is the first one again
    #[arg(long, value_name = "KEY")]
    dedupe_key: Option<String>,
}

#[derive(Clone, InputObject)]
pub struct RecipientInput {
    kind: RecipientKind,
    id: Option<String>,
}

#[derive(InputObject)]
struct ArtifactInput {
    label: String,
    uri: Option<String>,
}

fn recipient(typed: &str) -> Result<RecipientInput, &'static str> {
    let (kind, id) = flightdeck_domain::message::typed_recipient(typed)?;
    Ok(RecipientInput {
        kind: kind.into(),
        id: id.map(Into::into),
    })
}

#[derive(Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
struct Message {
    id: String,
    short_id: String,
    flight_id: Option<String>,
    kind: MessageKind,
    state: MessageState,
    sender: TerminalSafe,
    recipient: Recipient,
    body: TerminalSafe,
    artifacts: Vec<Artifact>,
    reply_to_id: Option<String>,
    hop_count: u32,
    receipts: Vec<Receipt>,
    problem: Option<Refusal>,
    acknowledgements: Vec<Acknowledgement>,
    created_at: Timestamp,
}

#[derive(Serialize, QueryFragment)]
struct Recipient {
    kind: RecipientKind,
    id: Option<TerminalSafe>,
    role: Option<TaskRole>,
}

#[derive(Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
struct Artifact {
    label: TerminalSafe,
    uri: Option<TerminalSafe>,
    mime_type: Option<TerminalSafe>,
}

#[derive(Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
struct Receipt {
    conversation_id: String,
    turn: u32,
}

#[derive(Serialize, QueryFragment)]
struct Acknowledgement {
    by: TerminalSafe,
    at: Timestamp,
    note: Option<TerminalSafe>,
}

paged_query! {
    InboxQuery { flight: Option<Id> } =>
    inbox(flightId: $flight, first: $first, after: $after) on "MessageConnection" { nodes: Vec<Message> }
}
mutations! {
    #[derive(Default, cynic::InputObject)]
    post_message(PostMessageInput {
        flight_id: Option<String>, to: Option<Vec<RecipientInput>>, reply_to_id: Option<String>, body: String,
        kind: Option<MessageKind>, artifacts: Vec<ArtifactInput>, dedupe_key: Option<String>,
    }) -> "PostMessagePayload" { messages: Vec<Message> };
    acknowledge_message(AcknowledgeMessageInput { message_id: String, note: Option<String> }),
    archive_message(ArchiveMessageInput { message_id: String }),
    retry_message(RetryMessageInput { message_id: String }) -> "InboxPayload" { message: Message };
}

impl Message {
    fn in_words(&self) -> String {
        let id = self
            .recipient
            .id
            .as_ref()
            .map(|id| format!(":{}", id.on_one_line()))
            .unwrap_or_default();
        let route = format!(
            "{} from {} to {}{id}",
            view::lowercase(&self.kind),
            self.sender,
            view::lowercase(&self.recipient.kind)
        );
        let reach = if self.state == MessageState::Delivered
            && self.recipient.kind != RecipientKind::User
        {
            format!(" to {}", terminal::counted(self.receipts.len(), "agent"))
        } else {
            String::new()
        };
        let when = paint::faint(view::local_time(self.created_at.0));
        let head = format!(
            "{}  {route}  {}{reach}  {when}",
            paint::strong(&self.short_id),
            view::state(&self.state)
        );
        let artifacts = self.artifacts.iter().map(|it| {
            format!(
                "+ {} {}",
                it.label.on_one_line(),
                it.uri.clone().unwrap_or_default().on_one_line()
            )
        });
        let rest = [self.body.to_string()]
            .into_iter()
            .chain(artifacts)
            .chain(self.problem.as_ref().map(terminal::with_hint));
        format!("{head}\n{}", indented(rest.collect::<Vec<_>>().join("\n")))
    }
}

impl Content {
    /// `address` says whom it is for.
    async fn post(self, client: &Client, address: PostMessageInput) -> Outcome<Vec<Message>> {
        let artifact = |typed: String| match typed.split_once('=') {
            Some((label, uri)) => ArtifactInput {
                label: label.into(),
                uri: Some(uri.into()),
            },
            None => ArtifactInput {
                label: typed,
                uri: None,
            },
        };
        let input = PostMessageInput {
            body: text_or_stdin(self.text)?,
            kind: self.kind,
            artifacts: self.artifacts.into_iter().map(artifact).collect(),
            dedupe_key: self.dedupe_key,
            ..address
        };
        Ok(client.mutate(input).await?)
    }
}

impl Inbox {
    /// A message that is posted or retried, and cannot be delivered, is a failure.
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let is_sending = matches!(
            self,
            Self::Post { .. } | Self::Reply { .. } | Self::Retry(_)
        );
        let is_of_one = matches!(self, Self::Ack { .. } | Self::Archive(_) | Self::Retry(_));
        let messages = match self {
            Self::List { flight, all } => {
                let query = InboxQuery {
                    flight: flight.map(Id::from),
                    ..Default::default()
                };
                let messages = client.pages(query).all().await?;
                messages
                    .into_iter()
                    .filter(|message| all || message.state != MessageState::Archived)
                    .collect()
            }
            Self::Post {
                content,
                flight,
                to,
            } => {
                let address = PostMessageInput {
                    flight_id: flight,
                    to: Some(to),
                    ..Default::default()
                };
                content.post(&client, address).await?
            }
            Self::Reply { target, content } => {
                let address = PostMessageInput {
                    reply_to_id: Some(target.message),
                    ..Default::default()
                };
                content.post(&client, address).await?
            }
            Self::Ack { target, note } => {
                vec![
                    client
                        .mutate(AcknowledgeMessageInput {
                            message_id: target.message,
                            note,
                        })
                        .await?,
                ]
            }
            Self::Archive(target) => vec![
                client
                    .mutate(ArchiveMessageInput {
                        message_id: target.message,
                    })
                    .await?,
            ],
            Self::Retry(target) => vec![
                client
                    .mutate(RetryMessageInput {
                        message_id: target.message,
                    })
                    .await?,
            ],
        };
        let printed = if is_of_one {
            json!(messages.first())
        } else {
            json!(messages)
        };
        if messages.is_empty() && !globals.json {
            terminal::note("No messages.");
        }
        if is_sending
            && messages.iter().any(|it| {
                it.recipient.kind == RecipientKind::Flight
                    && it.state == MessageState::Delivered
                    && it.receipts.is_empty()
            })
        {
            terminal::warn(
                "no other agent is at work, so none was told. `--to ATTEMPT` reaches one that is at rest.",
            );
        }
        globals.report(&printed, || {
            view::sections(messages.iter().map(Message::in_words))
        })?;
        if is_sending
            && messages
                .iter()
                .any(|message| message.state == MessageState::Failed)
        {
            Err(Failure::Reported)
        } else {
            Ok(())
        }
    }
}
