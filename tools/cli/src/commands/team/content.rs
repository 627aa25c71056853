//! What is said to a team: a post to its chat, or a call to some of its roles.

use std::path::PathBuf;

use base64::Engine;
use cynic::{InputObject, QueryFragment};

use crate::arguments::{Globals, text_or_stdin};
use crate::client::{Client, Mutation, missing, mutations};
use crate::commands::printing::here;
use crate::failure::{Outcome, cannot};
use crate::reply::team::{Call, Message};
use crate::schema;
use crate::terminal::{self, TerminalSafe};

#[derive(clap::Args)]
pub struct Content {
    /// What it says. `-` reads it from stdin
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// A file that goes with it. Give it once for each
    #[arg(long = "attach", value_name = "FILE")]
    attachments: Vec<PathBuf>,
    /// The issue that it is about
    #[arg(long, value_name = "TICKET")]
    task: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum, cynic::Enum)]
#[cynic(graphql_type = "CallKind", non_exhaustive)]
pub enum Kind {
    /// For a piece of work
    Direct,
    /// For an opinion, so an empty answer is a failure
    Consult,
    /// For work on one fixed commit
    Handoff,
    /// The task is the other role's from now on, and no answer comes back
    Transfer,
    /// The kinds that only the server gives.
    #[cynic(fallback)]
    #[value(skip)]
    Unlisted,
}

/// In base64 they must fit in one request.
const MOST_ATTACHED: u64 = 5 << 20;

#[derive(InputObject)]
struct AttachmentInput {
    name: String,
    base64: String,
}

#[derive(QueryFragment)]
pub(super) struct MessagePosted {
    message: Message,
    warnings: Vec<TerminalSafe>,
}

#[derive(QueryFragment)]
pub(super) struct CallsPayload {
    calls: Vec<Call>,
    warnings: Vec<TerminalSafe>,
}

mutations! {
    #[derive(cynic::InputObject)]
    post_to_chat(PostToChatInput {
        project: String, text: String, attachments: Vec<AttachmentInput>, task_id: Option<String>, to: Vec<String>,
        quote_id: Option<String>, blocker: bool,
    }) -> MessagePosted;
    call_roles(CallRolesInput {
        project: String, text: String, attachments: Vec<AttachmentInput>, task_id: Option<String>, roles: Vec<String>,
        kind: Option<Kind>, delivery_id: Option<String>, timeout_seconds: Option<u32>,
    }) -> CallsPayload;
}

impl Content {
    pub(super) fn post(
        self,
        globals: &Globals,
        to: Vec<String>,
        quote_id: Option<String>,
        blocker: bool,
    ) -> Outcome<Mutation<MessagePosted>> {
        let attachments = self.read_attachments()?;
        let project = here(globals)?;
        let text = text_or_stdin(self.text)?;
        Ok(PostToChatInput {
            project,
            text,
            attachments,
            task_id: self.task,
            to,
            quote_id,
            blocker,
        }
        .into())
    }

    pub(super) fn call(
        self,
        globals: &Globals,
        roles: Vec<String>,
        kind: Option<Kind>,
        delivery_id: Option<String>,
        timeout_seconds: Option<u32>,
    ) -> Outcome<Mutation<CallsPayload>> {
        let attachments = self.read_attachments()?;
        let project = here(globals)?;
        let text = text_or_stdin(self.text)?;
        let task_id = self.task;
        Ok(CallRolesInput {
            project,
            text,
            attachments,
            task_id,
            roles,
            kind,
            delivery_id,
            timeout_seconds,
        }
        .into())
    }

    fn read_attachments(&self) -> Outcome<Vec<AttachmentInput>> {
        let mut attachments = Vec::new();
        let mut room = MOST_ATTACHED;
        for path in &self.attachments {
            let unreadable = || cannot(format!("read {}", path.display()));
            room = room
                .checked_sub(path.metadata().map_err(unreadable())?.len())
                .ok_or_else(|| {
                    flightdeck_domain::Problem::invalid(
                        "the attachments are over 5 MiB together",
                        "say where the file lies instead.",
                    )
                })?;
            let content =
                base64::prelude::BASE64_STANDARD.encode(std::fs::read(path).map_err(unreadable())?);
            let name = path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into();
            attachments.push(AttachmentInput {
                name,
                base64: content,
            });
        }
        Ok(attachments)
    }
}

/// Runs a mutation that posts a message, and shows its warnings.
pub(super) async fn post(client: &Client, mutation: Mutation<MessagePosted>) -> Outcome<Message> {
    let MessagePosted { message, warnings } = client.mutate(mutation).await?;
    warnings.iter().for_each(terminal::warn);
    Ok(message)
}

/// Runs a mutation that makes calls, and shows its warnings.
pub(super) async fn call_roles(
    client: &Client,
    mutation: Mutation<CallsPayload>,
) -> Outcome<Vec<Call>> {
    let CallsPayload { calls, warnings } = client.mutate(mutation).await?;
    warnings.iter().for_each(terminal::warn);
    Ok(calls)
}

/// The call of a mutation that makes one.
pub(super) fn one_call(mut calls: Vec<Call>) -> Outcome<Call> {
    Ok(calls.pop().ok_or_else(|| missing("calls"))?)
}
