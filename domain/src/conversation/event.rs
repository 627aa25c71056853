//! What happens in a conversation.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

use super::{Answer, ConversationConfig, Cursor, Prompt, RunConfig, RunSettings};
use crate::memory::brief::Brief;
use crate::{Failure, PromptId, RunId, Text, TokenId, Usage, headline};

/// The text that starts a turn. Turns count from 1, in the order in which they were queued.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub turn: u32,
    pub text: Text,
}

/// The tokens and the cost of one model's calls, and where the figures come from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UsageReport {
    pub model: String,
    pub usage: Usage,
    pub price: crate::cost::Price,
    #[serde(default)]
    pub basis: Basis,
}

impl UsageReport {
    pub fn is_estimate(&self) -> bool {
        self.basis == Basis::Estimate || matches!(self.price, crate::cost::Price::Dearest(_))
    }
}

/// What a report's figures rest on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Basis {
    #[default]
    Reported,
    /// One call of an agent that gives its own figures only later. Its next report then holds just the rest.
    Advance,
    /// A call that reported nothing. It has a cost, and no tokens.
    Estimate,
}

/// In tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContextFill {
    pub used: u64,
    pub size: Option<u64>,
}

/// How much of a subscription's allowance is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Quota {
    pub used_percent: Option<u8>,
    pub resets_at: Option<DateTime<Utc>>,
}

/// Something that the agent, or its program, produced. All drivers share this shape.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Output {
    Message {
        text: Text,
    },
    /// A piece of a reply. Pieces join with nothing between them.
    Stdout {
        text: Text,
    },
    Stderr {
        text: Text,
    },
    Thought {
        text: Text,
    },
    ToolCall {
        call: String,
        tool: String,
        summary: Text,
        input: Text,
    },
    ToolResult {
        call: String,
        text: Text,
        failed: bool,
    },
    Notice {
        text: Text,
    },
}

impl Output {
    /// One line of it, for the kinds that show progress.
    pub(super) fn gist(&self) -> Option<Text> {
        let line = match self {
            Self::Stdout { text } => text.inline().trim_end().lines().last().unwrap_or_default(),
            Self::Message { text } | Self::Notice { text } => text.inline(),
            Self::ToolCall { tool, summary, .. } => &format!("{tool} {}", summary.inline()),
            Self::Stderr { .. } | Self::Thought { .. } | Self::ToolResult { .. } => return None,
        };
        Some(Text::short(headline(line, 200)))
    }
}

/// How a turn ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Outcome {
    Completed,
    Failed(Failure),
    /// The agent's process vanished without an exit, as in a reboot.
    Interrupted,
    /// Flightdeck was told to end it.
    Stopped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum ConversationEvent {
    /// A conversation with an agent was opened.
    Opened(Box<ConversationConfig>),
    /// This is what its agent is told of earlier work.
    Briefed(Brief),
    /// Its memory covers it up to this turn.
    Remembered { turn: u32 },
    /// Its model or its permissions were changed, for the turns that start from now on.
    SettingsChanged(RunSettings),
    /// A role's conversation goes on with this agent, conduct and folder.
    Reseated(Box<RunConfig>),
    /// A message waits for its turn.
    MessageQueued(Message),
    /// The oldest waiting message got a slot on its host.
    TurnStarted { turn: u32 },
    /// The agent's program is to be started, under this run and with this token.
    RunStarted { run: RunId, token: TokenId },
    /// The turn's message is to be written to the run.
    TurnHandedOver { turn: u32 },
    /// A message joined the running turn.
    Steered { text: Text },
    /// The agent is to be told to end its turn.
    InterruptRequested {},
    /// The driver has something of its own to send, such as a step of a handshake.
    FrameQueued {
        #[serde(with = "crate::text::json_as_text")]
        frame: serde_json::Value,
    },
    /// The run's output has been turned into events up to here.
    OutputRead(Cursor),
    /// The agent wrote something, called a tool or got a tool's result.
    OutputRecorded(Output),
    /// The built-in loop kept a model's thinking in the endpoint's own form, which must be sent back unchanged.
    ThinkingKept { block: Text },
    /// The endpoint no longer took the thinking that was kept, so none of it is sent again.
    ThinkingDropped {},
    /// The built-in loop replaced all that its model remembers with a summary. The transcript stays whole.
    HistoryCompacted { summary: Text },
    /// The agent is to remember only `recap`, as after a rewind to this turn, or in a fork. Its session is dropped.
    Rewound { turn: u32, recap: Text },
    /// The agent has shown no sign of work for a long time. Nothing is done about it.
    SilenceNoticed {},
    /// The agent named its own session, which a later run can take up. Null means that the session is gone.
    SessionChanged { session: Option<String> },
    /// The agent asked to use a tool, put questions, or tried to reach a new host from its sandbox.
    PermissionRequested(Prompt),
    /// The request was answered, by a person, by a rule or by the conversation's own permissions.
    PermissionAnswered {
        prompt: PromptId,
        answer: Answer,
        reason: Option<Text>,
    },
    /// Each of the questions got a reply.
    QuestionsAnswered {
        prompt: PromptId,
        replies: Vec<Text>,
    },
    /// The request no longer needs an answer.
    PermissionWithdrawn { prompt: PromptId },
    /// The agent reported what it used of one model since its last report.
    UsageReported(UsageReport),
    /// A model call gave no token counts, so the totals are too low. Only the first such call is recorded.
    UsageMissed {},
    /// The agent reported how full its context window is.
    ContextMeasured(ContextFill),
    /// The agent reported how much of its account's limit is used.
    QuotaReported(Quota),
    /// The turn is over, and its slot is free.
    TurnEnded { turn: u32, outcome: Outcome },
    /// The waiting messages were taken out of the queue. After a failure they are `kept`, to go before the next one.
    QueueCleared { kept: bool },
    /// Nothing more will be done about the rate limit that failed the last turn.
    RecourseEnded {},
    /// The run's process tree is to be ended.
    RunStopRequested { run: RunId },
    /// None of the run's processes is left, and all of its output has been read.
    RunEnded { run: RunId },
}
