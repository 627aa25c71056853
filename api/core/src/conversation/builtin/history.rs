//! What the model remembers, folded from the conversation's events. Nothing else feeds it.

use std::collections::{HashMap, HashSet};

use flightdeck_adapters::model::{Message, ToolCall};
use flightdeck_adapters::store::EventFilter;
use flightdeck_adapters::texts::Texts;
use flightdeck_domain::conversation::{
    Answer, Conversation, ConversationEvent, Input, Lineage, Output,
};
use flightdeck_domain::{ConversationId, Entity, Event, Position, Text};
use flightdeck_kernel::Result;
use flightdeck_kernel::log::was_redacted_after;
use serde_json::Value;

use crate::Core;
use crate::text::whole_text;

const PAGE: usize = 500;
pub(super) const ABANDONED: &str =
    "The turn was stopped before this call returned. It may have done part of its work.";

/// A call that has no result yet.
pub(super) struct OpenCall {
    pub call: ToolCall,
    /// Where it is in the log. That names its request for permission and its run, since a model's ids may repeat.
    pub position: Position,
}

/// The messages that the built-in loop sends to its model.
pub(super) struct History {
    /// It reveals the secrets in what the user said, and in the thinking that the model has signed.
    pub callers: flightdeck_adapters::host::Environment,
    pub messages: Vec<Message>,
    pub open: Vec<OpenCall>,
    /// What a person decided, and why, by request.
    pub answers: HashMap<String, (Answer, Option<Text>)>,
    pub call_ids: HashSet<String>,
    /// What the user has said in this turn.
    pub asked: Vec<String>,
    /// How many replies there have been since the user last spoke.
    pub rounds: u32,
    id: ConversationId,
    /// It tells which inputs a move of the cursor takes.
    state: Option<Conversation>,
    read: Position,
}

impl History {
    pub fn of(id: ConversationId) -> Self {
        Self {
            messages: Vec::new(),
            open: Vec::new(),
            callers: Default::default(),
            answers: HashMap::new(),
            call_ids: HashSet::new(),
            asked: Vec::new(),
            rounds: 0,
            id,
            state: None,
            read: Position::START,
        }
    }

    pub async fn catch_up(&mut self, core: &Core, through: Position) -> Result<()> {
        // What was read before a redaction still holds its secret, and would go to the model again.
        if self.read > Position::START && was_redacted_after(&core.log, self.read).await? {
            *self = Self {
                callers: self.callers.clone(),
                ..Self::of(self.id.clone())
            };
        }
        while self.read < through {
            let stream = Some(self.id.to_string());
            let after = self.read;
            let filter = EventFilter {
                stream,
                after,
                through: Some(through),
                ..EventFilter::default()
            };
            let page = core.log.events(&filter, PAGE).await?;
            for stored in &page {
                if let Event::Conversation(event) = stored.read()?.event {
                    self.fold(core, stored.position, event).await?;
                }
            }
            self.read = page.get(PAGE - 1).map_or(through, |last| last.position);
        }
        Ok(())
    }

    async fn fold(
        &mut self,
        core: &Core,
        position: Position,
        event: ConversationEvent,
    ) -> Result<()> {
        use ConversationEvent::*;
        match &event {
            Opened(terms) => {
                if let Some(Lineage::Aside { of, .. }) = &terms.lineage {
                    let mut original = Self {
                        callers: self.callers.clone(),
                        ..Self::of(of.clone())
                    };
                    Box::pin(original.catch_up(core, position)).await?;
                    *self = Self {
                        id: self.id.clone(),
                        ..original
                    };
                    // Thinking is bound to the system prompt and the tools, and a side question has others.
                    self.drop_thinking();
                }
                self.state = Conversation::begin(event);
                return Ok(());
            }
            OutputRead(cursor) => self.hear(&core.texts, cursor.inputs_sent).await?,
            RunEnded { .. } => self.hear(&core.texts, u64::MAX).await?,
            OutputRecorded(Output::Message { text }) => {
                let text = whole_text(&core.texts, text).await?;
                self.add_to_reply(None, &text, None);
            }
            // One that was redacted is no longer JSON.
            ThinkingKept { block } => self.add_to_reply(
                serde_json::from_str(&self.callers.reveal(&whole_text(&core.texts, block).await?))
                    .ok(),
                "",
                None,
            ),
            OutputRecorded(Output::ToolCall {
                call, tool, input, ..
            }) => {
                let call = ToolCall {
                    id: call.clone(),
                    tool: tool.clone(),
                    arguments: whole_text(&core.texts, input).await?,
                };
                self.call_ids.insert(call.id.clone());
                self.open.push(OpenCall {
                    call: call.clone(),
                    position,
                });
                self.add_to_reply(None, "", Some(call));
            }
            OutputRecorded(Output::ToolResult { call, text, failed }) => {
                self.open.retain(|open| open.call.id != *call);
                let output = whole_text(&core.texts, text).await?;
                self.messages.push(Message::ToolResult {
                    call: call.clone(),
                    output,
                    failed: *failed,
                });
            }
            PermissionAnswered {
                prompt,
                answer,
                reason,
            } => {
                let mut prompts = self.state.iter().flat_map(|state| &state.requests.prompts);
                if let Some(prompt) = prompts.find(|open| open.id == *prompt) {
                    self.answers
                        .insert(prompt.request.clone(), (*answer, reason.clone()));
                }
            }
            HistoryCompacted { summary } | Rewound { recap: summary, .. } => {
                self.messages = vec![Message::User(whole_text(&core.texts, summary).await?)]
            }
            ThinkingDropped {} => self.drop_thinking(),
            TurnStarted { .. } => self.asked.clear(),
            _ => {}
        }
        if let Some(state) = &mut self.state {
            state.evolve(event);
        }
        Ok(())
    }

    /// Adds what the user said in the inputs up to number `through`.
    async fn hear(&mut self, texts: &Texts, through: u64) -> Result<()> {
        let inputs = self
            .state
            .iter()
            .flat_map(|state| &state.run)
            .flat_map(|run| run.unsent());
        let said = inputs.filter_map(|(number, input)| match input {
            Input::Message(text) | Input::Steer(text) if number <= through => Some(text.clone()),
            _ => None,
        });
        for text in said.collect::<Vec<_>>() {
            // Endpoints refuse a history in which a call has no result.
            let abandon = |open: OpenCall| Message::ToolResult {
                call: open.call.id,
                output: ABANDONED.into(),
                failed: true,
            };
            self.messages.extend(self.open.drain(..).map(abandon));
            let text = self.callers.reveal(&whole_text(texts, &text).await?);
            self.messages.push(Message::User(text.clone()));
            self.asked.push(text);
            self.rounds = 0;
        }
        Ok(())
    }

    /// The parts of a reply are committed together, and the user or a tool speaks between any two replies.
    fn add_to_reply(&mut self, block: Option<Value>, said: &str, call: Option<ToolCall>) {
        if let Some(Message::Assistant {
            thinking,
            text,
            calls,
        }) = self.messages.last_mut()
        {
            thinking.extend(block);
            text.push_str(said);
            calls.extend(call);
        } else {
            let thinking = Vec::from_iter(block);
            let calls = Vec::from_iter(call);
            self.messages.push(Message::Assistant {
                thinking,
                text: said.into(),
                calls,
            });
            self.rounds += 1;
        }
    }

    pub fn has_thinking(&self) -> bool {
        self.messages
            .iter()
            .any(|it| matches!(it, Message::Assistant { thinking, .. } if !thinking.is_empty()))
    }

    fn drop_thinking(&mut self) {
        for message in &mut self.messages {
            if let Message::Assistant { thinking, .. } = message {
                thinking.clear();
            }
        }
    }

    /// How many of the latest replies, in a row, had only calls whose arguments were not JSON.
    pub fn broken_replies(&self) -> usize {
        let is_broken = |message: &&Message| match message {
            Message::Assistant { calls, .. } => calls.iter().all(|call| call.input().is_err()),
            _ => false,
        };
        let spoken = self
            .messages
            .iter()
            .rev()
            .filter(|message| !matches!(message, Message::ToolResult { .. }));
        spoken.take_while(is_broken).count()
    }
}
