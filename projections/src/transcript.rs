//! A conversation's transcript. Each entry is one of its events, so none can be missing or repeated.

use chrono::{DateTime, Utc};
use flightdeck_domain::conversation::{Answer, ConversationEvent, Outcome, Output};
use flightdeck_domain::log::Recorded;
use flightdeck_domain::{Event, Position, Text};

/// The types of the events that give an entry.
pub const EVENT_TYPES: [&str; 7] = [
    "conversation.message_queued",
    "conversation.steered",
    "conversation.questions_answered",
    "conversation.output_recorded",
    "conversation.permission_requested",
    "conversation.permission_answered",
    "conversation.turn_ended",
];

/// What an entry of a transcript is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, async_graphql::Enum)]
#[graphql(name = "TranscriptEntryKind")]
pub enum EntryKind {
    /// A message for the agent, at the moment it was queued.
    UserMessage,
    /// A whole message from the agent.
    AgentMessage,
    /// A piece of a `cmd:` agent's reply. Pieces join with nothing between them.
    Stdout,
    /// A piece of what the agent's program wrote to stderr.
    Stderr,
    /// The agent's reasoning.
    Thought,
    /// The agent called a tool. `text` is the command or the path.
    ToolCall,
    /// What a tool returned.
    ToolResult,
    /// The agent asked to use a tool.
    PermissionRequest,
    /// The answer to such a request.
    PermissionAnswer,
    /// A remark from the driver, such as a retry.
    Notice,
    /// A turn ended, and how.
    TurnEnd,
}

/// One item of a conversation's transcript.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub position: Position,
    pub at: DateTime<Utc>,
    pub actor: String,
    pub kind: EntryKind,
    pub text: Text,
    pub tool: Option<String>,
    /// Pairs a tool's call with its result, and a request with its answer. At a turn's end, it is the turn's number.
    pub reference: Option<String>,
    pub input: Option<Text>,
    pub failed: bool,
}

impl Entry {
    pub fn of(Recorded { envelope, event }: Recorded) -> Option<Self> {
        use EntryKind::*;
        let Event::Conversation(event) = event else {
            return None;
        };
        let position = envelope.position;
        let at = envelope.at;
        let actor = envelope.actor;
        let plain = |kind, text| Self {
            position,
            at,
            actor,
            kind,
            text,
            tool: None,
            reference: None,
            input: None,
            failed: false,
        };
        Some(match event {
            ConversationEvent::MessageQueued(message) => plain(UserMessage, message.text),
            ConversationEvent::Steered { text } => plain(UserMessage, text),
            ConversationEvent::QuestionsAnswered { prompt, replies } => {
                let replies: Vec<_> = replies.iter().map(Text::inline).collect();
                Self {
                    reference: Some(prompt.to_string()),
                    ..plain(PermissionAnswer, Text::short(replies.join("\n")))
                }
            }
            ConversationEvent::OutputRecorded(output) => match output {
                Output::Message { text } => plain(AgentMessage, text),
                Output::Stdout { text } => plain(Stdout, text),
                Output::Stderr { text } => plain(Stderr, text),
                Output::Thought { text } => plain(Thought, text),
                Output::Notice { text } => plain(Notice, text),
                Output::ToolCall {
                    call,
                    tool,
                    summary,
                    input,
                } => Self {
                    tool: Some(tool),
                    reference: Some(call),
                    input: Some(input),
                    ..plain(ToolCall, summary)
                },
                Output::ToolResult { call, text, failed } => Self {
                    reference: Some(call),
                    failed,
                    ..plain(ToolResult, text)
                },
            },
            ConversationEvent::PermissionRequested(prompt) => Self {
                tool: Some(prompt.tool),
                reference: Some(prompt.id.to_string()),
                input: Some(prompt.input),
                ..plain(PermissionRequest, prompt.summary)
            },
            ConversationEvent::PermissionAnswered {
                prompt,
                answer,
                reason,
            } => Self {
                reference: Some(prompt.to_string()),
                failed: answer == Answer::Deny,
                ..plain(
                    PermissionAnswer,
                    Text::short(describe_answer(answer, reason.as_ref())),
                )
            },
            ConversationEvent::TurnEnded { turn, outcome } => Self {
                reference: Some(turn.to_string()),
                failed: outcome != Outcome::Completed,
                ..plain(TurnEnd, Text::short(describe_end(turn, &outcome)))
            },
            _ => return None,
        })
    }
}

pub(crate) fn describe_answer(answer: Answer, reason: Option<&Text>) -> String {
    let word = match answer {
        Answer::Allow => "allowed",
        Answer::Always => "allowed from now on",
        Answer::Deny => "denied",
    };
    reason.map_or(word.to_owned(), |reason| {
        format!("{word}: {}", reason.inline())
    })
}

pub(crate) fn describe_end(turn: u32, outcome: &Outcome) -> String {
    match outcome {
        Outcome::Completed => format!("turn {turn} ended"),
        Outcome::Failed(failure) => format!("turn {turn} failed: {}", failure.problem),
        Outcome::Interrupted => format!("turn {turn} was interrupted"),
        Outcome::Stopped => format!("turn {turn} was stopped"),
    }
}

#[cfg(test)]
mod tests {
    use flightdeck_domain::Event;

    #[test]
    fn the_transcript_and_the_timeline_ask_for_types_that_exist() {
        let known: Vec<_> = Event::types().into_iter().map(|known| known.name).collect();
        for name in super::EVENT_TYPES
            .iter()
            .chain(crate::timeline::EVENT_TYPES)
        {
            assert!(known.contains(&name.to_string()), "{name}");
        }
    }
}
