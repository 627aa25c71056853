//! Reads a transcript. It holds one page of entries, or one part of a long one, at a time.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::client::{Client, Subscription};
use crate::failure::Outcome;
use crate::reply::TextPart;
use crate::terminal::TerminalSafe;

const ENTRY: &str = "position at actor kind tool reference input failed part(limit: 65536) { text nextOffset }";

#[derive(Serialize, Deserialize)]
pub struct Entry {
    position: String,
    at: DateTime<Utc>,
    pub actor: TerminalSafe,
    pub kind: String,
    pub tool: Option<TerminalSafe>,
    pub reference: Option<String>,
    input: Option<String>,
    pub failed: bool,
    #[serde(skip_serializing)]
    part: TextPart,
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
        Self { client, conversation: conversation.to_owned(), after }
    }

    pub async fn catch_up(&mut self, sink: &mut impl Sink) -> Outcome {
        let query = format!(
            "query($id: ID!, $first: Int, $after: String) {{ conversation(id: $id) {{
                transcript(first: $first, after: $after) {{ nodes {{ {ENTRY} }} pageInfo {{ ...Paging }} }}
            }} }}"
        );
        let mut pages =
            self.client.pages(&query, json!({ "id": self.conversation, "after": self.after }), "/transcript");
        while let Some(entries) = pages.next().await? {
            for entry in entries {
                self.pass_on(entry, sink).await?;
            }
        }
        Ok(())
    }

    /// The entries from here on, each to be passed on.
    pub fn entries(&self) -> Subscription<'a, Entry> {
        let subscription = format!(
            "subscription($id: ID!, $after: Position) {{
                transcript(conversationId: $id, after: $after) {{ {ENTRY} }}
            }}"
        );
        let start = json!({ "id": self.conversation, "after": self.after });
        self.client.subscribe(&subscription, start, |last: &Entry, from| from["after"] = json!(last.position))
    }

    pub async fn pass_on(&mut self, entry: Entry, sink: &mut impl Sink) -> Outcome {
        const QUERY: &str = "query($id: ID!, $at: Position!, $offset: BigInt, $limit: Int) { conversation(id: $id) {
            entry(position: $at) { part(offset: $offset, limit: $limit) { text nextOffset } }
        } }";
        // Catching up may have overtaken the subscription.
        let number = |position: &String| position.parse::<u64>().ok();
        if number(&entry.position) <= self.after.as_ref().and_then(number) {
            return Ok(());
        }
        sink.begin(&entry)?;
        let Entry { position, mut part, .. } = entry;
        sink.add(&part.text)?;
        while let Some(offset) = part.next_offset {
            let at = json!({ "id": self.conversation, "at": position, "offset": offset, "limit": TextPart::LARGEST });
            part = TextPart::at(self.client.query(QUERY, at).await?, "/entry/part")?;
            sink.add(&part.text)?;
        }
        self.after = Some(position);
        sink.end()
    }
}
