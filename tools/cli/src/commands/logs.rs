//! `logs`: an attempt's transcript. It holds one page of entries, or one part of a long one, at a time.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Target;
use crate::arguments::Globals;
use crate::client::Client;
use crate::failure::Outcome;
use crate::follow::Questions;
use crate::reply::{Attempt, TextPart};
use crate::terminal::{self, Inert, JsonSpool, paint};

const ENTRY: &str = "position at actor kind tool reference input failed part(limit: 65536) { text nextOffset }";

#[derive(clap::Args)]
pub struct Logs {
    #[command(flatten)]
    target: Target,
    /// Go on printing until the attempt settles
    #[arg(long, short)]
    follow: bool,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    position: String,
    at: DateTime<Utc>,
    actor: Inert,
    kind: String,
    tool: Option<Inert>,
    reference: Option<String>,
    input: Option<String>,
    failed: bool,
    #[serde(skip_serializing)]
    part: TextPart,
}

impl Logs {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let (client, mut attempt) = self.target.find(globals).await?;
        let mut transcript = Transcript::of(&client, &attempt).await?;
        if globals.json {
            if self.follow {
                attempt = globals.follower(&client).watch(attempt, |attempt| attempt.settled).await?;
            }
            return transcript.print_json(&attempt).await;
        }
        let mut page = Page::default();
        transcript.catch_up(&mut page).await?;
        if self.follow && !attempt.settled {
            transcript.follow(&attempt, &mut page).await?;
        }
        page.end_line()
    }
}

/// Where entries go.
trait Sink {
    fn begin(&mut self, entry: &Entry) -> Outcome;
    fn add(&mut self, text: &Inert) -> Outcome;
    fn end(&mut self) -> Outcome;
}

struct Transcript<'a> {
    client: &'a Client,
    conversation: String,
    /// The position of the last entry that was passed on.
    after: Option<String>,
}

impl<'a> Transcript<'a> {
    async fn of(client: &'a Client, attempt: &Attempt) -> Outcome<Self> {
        #[derive(Deserialize)]
        struct Found {
            conversation: Named,
        }
        #[derive(Deserialize)]
        struct Named {
            id: String,
        }
        let query = "query($id: ID!) { attempt(id: $id) { conversation { id } } }";
        let found: Found = client.query(query, json!({ "id": attempt.id })).await?;
        Ok(Self { client, conversation: found.conversation.id, after: None })
    }

    async fn print_json(&mut self, attempt: &Attempt) -> Outcome {
        let mut spool = JsonSpool::new()?;
        spool.open_list(attempt, "transcript")?;
        self.catch_up(&mut spool).await?;
        spool.print()
    }

    async fn catch_up(&mut self, sink: &mut impl Sink) -> Outcome {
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

    async fn follow(&mut self, attempt: &Attempt, sink: &mut impl Sink) -> Outcome {
        let subscription = format!(
            "subscription($id: ID!, $after: Position) {{
                transcript(conversationId: $id, after: $after) {{ {ENTRY} }}
            }}"
        );
        let start = json!({ "id": self.conversation, "after": self.after });
        let mut entries =
            self.client.subscribe(&subscription, start, |last: &Entry, from| from["after"] = json!(last.position));
        let (mut changes, mut questions) = (self.client.follow_attempt(&attempt.id), Questions::printed_only());
        loop {
            tokio::select! {
                entry = entries.next() => self.pass_on(entry?, sink).await?,
                // The entries' stream may be behind the attempt's.
                changed = changes.next() => match changed? {
                    attempt if attempt.settled => return self.catch_up(sink).await,
                    attempt => questions.update(&[attempt]),
                },
            }
        }
    }

    async fn pass_on(&mut self, entry: Entry, sink: &mut impl Sink) -> Outcome {
        const QUERY: &str = "query($id: ID!, $at: Position!, $offset: BigInt, $limit: Int) { conversation(id: $id) {
            entry(position: $at) { part(offset: $offset, limit: $limit) { text nextOffset } }
        } }";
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

impl Sink for JsonSpool {
    fn begin(&mut self, entry: &Entry) -> Outcome {
        self.open_text(entry, "text")
    }

    fn add(&mut self, text: &Inert) -> Outcome {
        self.text(text.raw())
    }

    fn end(&mut self) -> Outcome {
        self.close()
    }
}

/// The transcript as a person reads it: a label for each entry, and a program's output as it was written.
#[derive(Default)]
struct Page {
    /// The kind of the last entry.
    kind: String,
    is_mid_line: bool,
}

impl Page {
    fn is_output(&self) -> bool {
        matches!(&*self.kind, "STDOUT" | "STDERR")
    }

    fn end_line(&mut self) -> Outcome {
        if std::mem::take(&mut self.is_mid_line) { terminal::print("") } else { Ok(()) }
    }
}

impl Sink for Page {
    fn begin(&mut self, entry: &Entry) -> Outcome {
        if self.is_output() && self.kind == entry.kind {
            return Ok(());
        }
        self.end_line()?;
        self.kind.clone_from(&entry.kind);
        let tool = entry.tool.as_ref().map(Inert::on_one_line).unwrap_or_default();
        let label = match &*entry.kind {
            "USER_MESSAGE" => paint::strong(format!("[{}]", entry.actor.on_one_line())),
            "AGENT_MESSAGE" => paint::good("[agent]"),
            "TOOL_CALL" => paint::busy(format!("[{tool}]")),
            "PERMISSION_REQUEST" => paint::waiting(format!("[asks to use {tool}]")),
            kind => {
                let label = format!("[{}]", kind.to_lowercase().replace('_', " "));
                if entry.failed { paint::bad(label) } else { paint::faint(label) }
            }
        };
        self.is_mid_line = !self.is_output();
        terminal::print_part(&format!("{label}{}", if self.is_output() { '\n' } else { ' ' }))
    }

    fn add(&mut self, text: &Inert) -> Outcome {
        let text = text.without_colours().to_string();
        if !text.is_empty() {
            self.is_mid_line = !text.ends_with('\n');
        }
        terminal::print_part(&text)
    }

    fn end(&mut self) -> Outcome {
        if self.is_output() { Ok(()) } else { self.end_line() }
    }
}
