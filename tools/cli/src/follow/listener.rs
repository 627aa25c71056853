//! Prints a conversation's reply as it is written, and passes the agent's questions on.

use std::io::IsTerminal;

use cynic::QueryFragment;

use super::speech::Speech;
use super::transcript::{Entry, Sink, Transcript};
use super::{Follower, Questions, interrupts};
use crate::client::{Id, subscription};
use crate::failure::Outcome;
use crate::reply::Conversation;
use crate::reply::enums::TranscriptEntryKind;
use crate::schema;
use crate::terminal::{self, TerminalSafe, paint};

#[derive(QueryFragment)]
struct Delta {
    restart: bool,
    text: String,
}

subscription!(DeltaSubscription { id: Id } => deltas(conversationId: $id): Delta);

/// The agent's words go to stdout, and what it does to stderr.
#[derive(Default)]
struct Reply {
    /// With `--json`, the words are kept for the result.
    kept: Option<String>,
    /// The number of the last turn to show.
    turn: Option<String>,
    is_over: bool,
    is_mid_line: bool,
    speech: Speech,
    /// The kind, the tool and the text so far of the entry that is being read.
    entry: (Option<TranscriptEntryKind>, String, String),
}

impl Reply {
    fn say(&mut self, words: &str) -> Outcome {
        if words.is_empty() || self.is_over {
            return Ok(());
        }
        self.is_mid_line = !words.ends_with('\n');
        match &mut self.kept {
            Some(kept) => kept.push_str(words),
            None => terminal::print_part(&TerminalSafe::from(words).without_colours().to_string())?,
        }
        Ok(())
    }

    fn end_line(&mut self) -> Outcome {
        if self.is_mid_line {
            self.say("\n")
        } else {
            Ok(())
        }
    }
}

impl Sink for Reply {
    fn begin(&mut self, entry: &Entry) -> Outcome {
        if entry.kind == TranscriptEntryKind::TurnEnd {
            self.end_line()?;
            self.speech = Speech::default();
            self.is_over |= self.turn.is_some() && entry.reference == self.turn;
        }
        let tool = entry
            .tool
            .as_ref()
            .map(TerminalSafe::on_one_line)
            .unwrap_or_default();
        self.entry = (Some(entry.kind.clone()), tool, String::new());
        Ok(())
    }

    fn add(&mut self, text: &TerminalSafe) -> Outcome {
        self.entry.2.push_str(text.raw());
        Ok(())
    }

    fn end(&mut self) -> Outcome {
        let (kind, tool, text) = std::mem::take(&mut self.entry);
        let terminal_safe = TerminalSafe::from(&*text).without_colours();
        match kind {
            _ if self.is_over => {}
            Some(TranscriptEntryKind::Stdout) => self.say(&text)?,
            Some(TranscriptEntryKind::AgentMessage) => {
                let rest = self.speech.whole(text);
                self.say(&rest)?;
                self.end_line()?;
            }
            Some(TranscriptEntryKind::Stderr) => terminal::note_part(&paint::faint(terminal_safe)),
            Some(TranscriptEntryKind::ToolCall) => terminal::note(paint::faint(format!(
                "[{tool}] {}",
                terminal_safe.headline(200)
            ))),
            Some(TranscriptEntryKind::Notice) => {
                terminal::note(paint::faint(terminal_safe.headline(200)))
            }
            _ => {}
        }
        Ok(())
    }
}

impl Follower<'_> {
    /// Shows what comes after the position `after`, until `turn` has ended, or with none until all is settled.
    /// With `--json` it prints no words, and gives them instead.
    pub async fn listen(
        &self,
        mut conversation: Conversation,
        after: String,
        turn: Option<u32>,
    ) -> Outcome<(Conversation, Option<String>)> {
        let mut interrupts = interrupts()?;
        let mut transcript = Transcript::new(self.client, &conversation.id, Some(after));
        let mut entries = transcript.entries();
        let mut changes = self.client.follow_conversation(&conversation.id);
        let mut deltas = self.client.subscribe(
            DeltaSubscription {
                id: Id::from(&conversation.id),
            },
            |_, _| (),
        );
        // A draft can be abandoned and cannot be taken back, so a pipe gets each message only once it is whole.
        let shows_drafts = !self.json && std::io::stdout().is_terminal();
        let kept = self.json.then(String::new);
        let last = turn.map(|turn| turn.to_string());
        let mut reply = Reply {
            kept,
            turn: last,
            ..Reply::default()
        };
        let mut questions = Questions::default();

        while !turn.map_or(conversation.settled, |turn| {
            conversation.has_finished_turn(turn)
        }) {
            if !questions.is_asking() && questions.has_news(&conversation.permission_requests) {
                transcript.catch_up(&mut reply).await?;
                reply.end_line()?;
            }
            questions.update(&conversation.permission_requests);
            let is_free = !questions.is_asking();
            tokio::select! {
                changed = changes.next() => conversation = changed?,
                entry = entries.next(), if is_free => transcript.pass_on(entry?, &mut reply).await?,
                delta = deltas.next(), if is_free && shows_drafts => {
                    let Delta { restart, text } = delta?;
                    let words = reply.speech.piece(restart, &text);
                    reply.say(&words)?;
                }
                (request, response) = questions.answer() => self.respond(&request, response).await,
                _ = interrupts.recv() => {
                    drop(questions);
                    return self.detach(&conversation.short_id, &conversation);
                }
            }
        }
        drop(questions);
        // The entries' stream may be behind the conversation's.
        transcript.catch_up(&mut reply).await?;
        reply.end_line()?;
        Ok((conversation, reply.kept))
    }
}
