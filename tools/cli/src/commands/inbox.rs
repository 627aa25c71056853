//! `inbox`: a Flight's coordination messages. An agent's own token is enough for its own Flight.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::arguments::{Globals, text_or_stdin};
use crate::client::Client;
use crate::failure::{Failure, Outcome, Refusal};
use crate::terminal::{self, TerminalSafe, indented, paint};
use crate::view;

const FIELDS: &str = "id shortId flightId kind state sender recipient { kind id role } body artifacts { label uri mimeType }
    replyToId hopCount receipts { conversationId turn } problem { ...ProblemParts } acknowledgements { by at note } createdAt";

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
        to: Vec<Value>,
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
    kind: Option<Kind>,
    /// Something that it points to. Give it once for each
    #[arg(long = "artifact", value_name = "LABEL[=URI]")]
    artifacts: Vec<String>,
    /// A message with the same key within five minutes is the first one again
    #[arg(long, value_name = "KEY")]
    dedupe_key: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Kind {
    Instruction,
    Question,
    Answer,
    Blocker,
    Finding,
    Handoff,
    Artifact,
}

fn recipient(typed: &str) -> Result<Value, &'static str> {
    flightdeck_domain::message::typed_recipient(typed).map(|(kind, id)| json!({ "kind": kind, "id": id }))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message {
    short_id: String,
    kind: String,
    state: String,
    sender: TerminalSafe,
    recipient: Recipient,
    body: TerminalSafe,
    artifacts: Vec<Artifact>,
    receipts: Vec<Value>,
    problem: Option<Refusal>,
    created_at: DateTime<Utc>,
}

#[derive(Deserialize)]
struct Recipient {
    kind: String,
    id: Option<TerminalSafe>,
}

#[derive(Deserialize)]
struct Artifact {
    label: TerminalSafe,
    uri: Option<TerminalSafe>,
}

impl Message {
    fn in_words(&self) -> String {
        let id = self.recipient.id.as_ref().map(|id| format!(":{}", id.on_one_line())).unwrap_or_default();
        let route =
            format!("{} from {} to {}{id}", self.kind.to_lowercase(), self.sender, self.recipient.kind.to_lowercase());
        let reach = if self.state == "DELIVERED" && self.recipient.kind != "USER" {
            format!(" to {}", terminal::counted(self.receipts.len(), "agent"))
        } else {
            String::new()
        };
        let when = paint::faint(view::local_time(self.created_at));
        let head = format!("{}  {route}  {}{reach}  {when}", paint::strong(&self.short_id), view::state(&self.state));
        let artifacts = self
            .artifacts
            .iter()
            .map(|it| format!("+ {} {}", it.label.on_one_line(), it.uri.clone().unwrap_or_default().on_one_line()));
        let rest =
            [self.body.to_string()].into_iter().chain(artifacts).chain(self.problem.as_ref().map(terminal::with_hint));
        format!("{head}\n{}", indented(rest.collect::<Vec<_>>().join("\n")))
    }
}

impl Content {
    async fn post(self, client: &Client, mut input: Value) -> Outcome<Value> {
        let artifact = |typed: &String| {
            typed
                .split_once('=')
                .map_or(json!({ "label": typed }), |(label, uri)| json!({ "label": label, "uri": uri }))
        };
        (input["body"], input["kind"]) = (json!(text_or_stdin(self.text)?), json!(self.kind));
        (input["artifacts"], input["dedupeKey"]) =
            (self.artifacts.iter().map(artifact).collect(), json!(self.dedupe_key));
        Ok(client.mutate_for("postMessage", input, &format!("messages {{ {FIELDS} }}")).await?)
    }
}

impl OneMessage {
    async fn change(self, client: &Client, mutation: &str, mut input: Value) -> Outcome<Value> {
        input["messageId"] = json!(self.message);
        Ok(client.mutate_for(mutation, input, &format!("message {{ {FIELDS} }}")).await?)
    }
}

impl Inbox {
    /// A message that is posted or retried, and cannot be delivered, is a failure.
    pub async fn run(self, globals: &Globals) -> Outcome {
        let (client, is_sending) =
            (globals.connect().await?, matches!(self, Self::Post { .. } | Self::Reply { .. } | Self::Retry(_)));
        let printed = match self {
            Self::List { flight, all } => {
                let query = format!(
                    "query($flight: ID, $first: Int, $after: String) {{ inbox(flightId: $flight, first: $first, after: $after) {{
                        nodes {{ {FIELDS} }} pageInfo {{ ...Paging }}
                    }} }}"
                );
                let messages: Vec<Value> = client.pages(&query, json!({ "flight": flight }), "").all().await?;
                messages.into_iter().filter(|message| all || message["state"] != "ARCHIVED").collect()
            }
            Self::Post { content, flight, to } => {
                content.post(&client, json!({ "flightId": flight, "to": to })).await?
            }
            Self::Reply { target, content } => content.post(&client, json!({ "replyToId": target.message })).await?,
            Self::Ack { target, note } => target.change(&client, "acknowledgeMessage", json!({ "note": note })).await?,
            Self::Archive(target) => target.change(&client, "archiveMessage", json!({})).await?,
            Self::Retry(target) => target.change(&client, "retryMessage", json!({})).await?,
        };
        let each = printed.as_array().map_or(std::slice::from_ref(&printed), Vec::as_slice);
        let messages =
            each.iter().map(Message::deserialize).collect::<Result<Vec<_>, _>>().map_err(crate::client::unreadable)?;
        if messages.is_empty() && !globals.json {
            terminal::note("No messages.");
        }
        if is_sending
            && messages
                .iter()
                .any(|it| it.recipient.kind == "FLIGHT" && it.state == "DELIVERED" && it.receipts.is_empty())
        {
            terminal::warn("no other agent is at work, so none was told. `--to ATTEMPT` reaches one that is at rest.");
        }
        globals.report(&printed, || view::sections(messages.iter().map(Message::in_words)))?;
        if is_sending && messages.iter().any(|message| message.state == "FAILED") {
            Err(Failure::Reported)
        } else {
            Ok(())
        }
    }
}
