//! `logs`: the transcript of an attempt or a conversation.

use super::Either;
use crate::arguments::Globals;
use crate::client::Client;
use crate::failure::Outcome;
use crate::follow::Questions;
use crate::follow::transcript::{Entry, Sink, Transcript};
use crate::reply::enums::TranscriptEntryKind;
use crate::terminal::{self, JsonSpool, TerminalSafe, paint};
use crate::view::words;

#[derive(clap::Args)]
pub struct Logs {
    #[command(flatten)]
    target: Either,
    /// Go on printing until it settles
    #[arg(long, short)]
    follow: bool,
}

impl Logs {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let (client, mut work) = self.target.find(globals).await?;
        let mut transcript = Transcript::new(&client, work.id(), None);
        if globals.json {
            if self.follow {
                work = super::show::watch_work(work, &client, globals).await?;
            }
            let mut spool = JsonSpool::new()?;
            spool.open_list(&work, "transcript")?;
            transcript.catch_up(&mut spool).await?;
            return spool.print();
        }
        let mut page = Page::default();
        transcript.catch_up(&mut page).await?;
        if self.follow && !work.is_settled() {
            follow(&client, work.id(), &mut transcript, &mut page).await?;
        }
        page.end_line()
    }
}

async fn follow(
    client: &Client,
    id: &str,
    transcript: &mut Transcript<'_>,
    page: &mut Page,
) -> Outcome {
    let mut entries = transcript.entries();
    let mut changes = client.follow_conversation(id);
    let mut questions = Questions::printed_only();
    loop {
        tokio::select! {
            entry = entries.next() => transcript.pass_on(entry?, page).await?,
            // The entries' stream may be behind the conversation's.
            changed = changes.next() => match changed? {
                conversation if conversation.settled => return transcript.catch_up(page).await,
                conversation => questions.update(&conversation.permission_requests),
            },
        }
    }
}

impl Sink for JsonSpool {
    fn begin(&mut self, entry: &Entry) -> Outcome {
        self.open_text(entry, "text")
    }

    fn add(&mut self, text: &TerminalSafe) -> Outcome {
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
    kind: Option<TranscriptEntryKind>,
    is_mid_line: bool,
}

impl Page {
    fn is_output(&self) -> bool {
        matches!(
            self.kind,
            Some(TranscriptEntryKind::Stdout | TranscriptEntryKind::Stderr)
        )
    }

    fn end_line(&mut self) -> Outcome {
        if std::mem::take(&mut self.is_mid_line) {
            terminal::print("")
        } else {
            Ok(())
        }
    }
}

impl Sink for Page {
    fn begin(&mut self, entry: &Entry) -> Outcome {
        if self.is_output() && self.kind.as_ref() == Some(&entry.kind) {
            return Ok(());
        }
        self.end_line()?;
        self.kind = Some(entry.kind.clone());
        let tool = entry
            .tool
            .as_ref()
            .map(TerminalSafe::on_one_line)
            .unwrap_or_default();
        let label = match &entry.kind {
            TranscriptEntryKind::UserMessage => {
                paint::strong(format!("[{}]", entry.actor.on_one_line()))
            }
            TranscriptEntryKind::AgentMessage => paint::good("[agent]"),
            TranscriptEntryKind::ToolCall => paint::busy(format!("[{tool}]")),
            TranscriptEntryKind::PermissionRequest => {
                paint::waiting(format!("[asks to use {tool}]"))
            }
            kind => {
                let label = format!("[{}]", words(kind));
                if entry.failed {
                    paint::bad(label)
                } else {
                    paint::faint(label)
                }
            }
        };
        self.is_mid_line = !self.is_output();
        terminal::print_part(&format!(
            "{label}{}",
            if self.is_output() { '\n' } else { ' ' }
        ))
    }

    fn add(&mut self, text: &TerminalSafe) -> Outcome {
        let text = text.without_colours().to_string();
        if !text.is_empty() {
            self.is_mid_line = !text.ends_with('\n');
        }
        terminal::print_part(&text)
    }

    fn end(&mut self) -> Outcome {
        if self.is_output() {
            Ok(())
        } else {
            self.end_line()
        }
    }
}
