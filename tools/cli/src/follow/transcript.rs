//! Reads a transcript. It holds one page of entries, or one part of a long one, at a time.

use chrono::{DateTime, Utc};
use cynic::QueryFragment;
use serde::Serialize;

use crate::client::{BigInt, Client, Id, Position, Subscription, paged_query, query, subscription};
use crate::failure::Outcome;
use crate::reply::TextPart;
use crate::reply::enums::TranscriptEntryKind;
use crate::schema;
use crate::terminal::TerminalSafe;

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "TranscriptEntry")]
pub struct Entry {
    position: String,
    at: DateTime<Utc>,
    pub actor: TerminalSafe,
    pub kind: TranscriptEntryKind,
    pub tool: Option<TerminalSafe>,
    pub reference: Option<String>,
    input: Option<String>,
    pub failed: bool,
    #[arguments(limit: 65536)]
    #[serde(skip_serializing)]
    part: TextPart,
}

paged_query! {
    TranscriptQuery { id: Id } =>
    conversation(id: $id) on "Conversation" {
        transcript(first: $first, after: $after) on "TranscriptConnection" { nodes: Vec<Entry> }
    }
}
query! {
    PartQuery { id: Id, at: Position, offset: Option<BigInt>, limit: Option<u32> } =>
    conversation(id: $id) on "Conversation" {
        entry(position: $at) on "TranscriptEntry" { part(offset: $offset, limit: $limit): TextPart }
    }
}
subscription! {
    TranscriptSubscription { id: Id, after: Option<Position> } =>
    transcript(conversationId: $id, after: $after): Entry
}

/// Where entries go.
pub trait Sink {
    fn begin(&mut self, entry: &Entry) -> Outcome;
    fn add(&mut self, text: &TerminalSafe) -> Outcome;
    fn end(&mut self) -> Outcome;
}

pub struct Transcript<'a> {
    client: &'a Client,
    conversation: String,
    /// The position of the last entry that was passed on.
    after: Option<String>,
}

impl<'a> Transcript<'a> {
    pub fn new(client: &'a Client, conversation: &str, after: Option<String>) -> Self {
        Self {
            client,
            conversation: conversation.to_owned(),
            after,
        }
    }

    pub async fn catch_up(&mut self, sink: &mut impl Sink) -> Outcome {
        let query = TranscriptQuery {
            id: Id::from(&self.conversation),
            first: None,
            after: self.after.clone(),
        };
        let mut pages = self.client.pages(query);
        while let Some(entries) = pages.next().await? {
            for entry in entries {
                self.pass_on(entry, sink).await?;
            }
        }
        Ok(())
    }

    /// The entries from here on, each to be passed on.
    pub fn entries(&self) -> Subscription<'a, Entry> {
        let start = TranscriptSubscription {
            id: Id::from(&self.conversation),
            after: self.after.clone().map(Position),
        };
        self.client.subscribe(start, |last, from| {
            from.after = Some(Position(last.position.clone()))
        })
    }

    pub async fn pass_on(&mut self, entry: Entry, sink: &mut impl Sink) -> Outcome {
        // Catching up may have overtaken the subscription.
        let number = |position: &String| position.parse::<u64>().ok();
        if number(&entry.position) <= self.after.as_ref().and_then(number) {
            return Ok(());
        }
        sink.begin(&entry)?;
        let Entry {
            position, mut part, ..
        } = entry;
        sink.add(&part.text)?;
        while let Some(offset) = part.next_offset {
            let query = PartQuery {
                id: Id::from(&self.conversation),
                at: Position(position.clone()),
                offset: Some(BigInt(offset)),
                limit: Some(TextPart::LARGEST),
            };
            part = self.client.query(query).await?;
            sink.add(&part.text)?;
        }
        self.after = Some(position);
        sink.end()
    }
}
