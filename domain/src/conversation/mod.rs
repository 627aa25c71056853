//! Conversations: a durable exchange with one agent, one turn at a time.

mod decide;
mod event;
mod permission;
mod run;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

pub use self::decide::{ConversationCommand, ConversationError};
pub use self::event::{ConversationEvent, Message, Outcome, Output, Owner, Terms};
pub use self::permission::{Answer, Permissions, Prompt};
pub use self::run::{Cursor, Input, Run};
use crate::{ConversationId, Entity, Problem, PromptId, Text, Usage};

const LONGEST_MESSAGE: usize = 1024 * 1024;

/// Checks text that is meant for an agent. `what` names it in the refusal.
pub fn check_message(what: &str, text: &str) -> Result<(), Problem> {
    if text.trim().is_empty() {
        return Err(Problem::invalid(format!("the {what} is empty"), "say what the agent should do."));
    }
    if text.len() > LONGEST_MESSAGE {
        let hint = "commit the long part as a file, and point the agent to it.";
        return Err(Problem::invalid(format!("the {what} is over 1 MiB"), hint));
    }
    Ok(())
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub terms: Terms,
    pub queue: VecDeque<Message>,
    /// The number of the last message that was queued.
    pub last_turn: u32,
    pub turn: Turn,
    pub run: Option<Run>,
    pub session: Option<String>,
    /// The requests that wait for a person.
    pub prompts: Vec<Prompt>,
    always_allowed: BTreeSet<String>,
    pub usage_by_model: BTreeMap<String, Usage>,
    /// One line on what the agent last did in this turn.
    pub activity: Option<Text>,
}

/// The latest turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Turn {
    None,
    /// It holds a slot. Until it is `handed_over`, no process has seen its message.
    Running {
        message: Message,
        handed_over: bool,
    },
    Ended {
        message: Message,
        outcome: Outcome,
    },
}

impl Conversation {
    pub fn usage(&self) -> Usage {
        self.usage_by_model.values().copied().sum()
    }

    pub fn is_running(&self) -> bool {
        matches!(self.turn, Turn::Running { .. })
    }

    pub fn is_stopping(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.stopping)
    }

    /// Whether a message waits for nothing but a slot and its worktree.
    pub fn wants_slot(&self) -> bool {
        !self.is_running() && !self.queue.is_empty()
    }

    /// The number of the last turn that ended, or 0.
    pub fn last_ended_turn(&self) -> u32 {
        match &self.turn {
            Turn::None => 0,
            Turn::Running { message, .. } => message.turn - 1,
            Turn::Ended { message, .. } => message.turn,
        }
    }

    /// The message of a turn that did not end well, which a resumption asks again. An agent with a session also
    /// remembers how far it came; whether it kept the message itself cannot be known.
    pub fn unfinished_message(&self) -> Option<&Text> {
        match &self.turn {
            Turn::Ended { message, outcome } if *outcome != Outcome::Completed => Some(&message.text),
            _ => None,
        }
    }

    fn take_prompt(&mut self, id: &PromptId) -> Option<Prompt> {
        let index = self.prompts.iter().position(|prompt| prompt.id == *id)?;
        Some(self.prompts.remove(index))
    }
}

impl Entity for Conversation {
    const KIND: &'static str = "conversation";
    type Id = ConversationId;
    type Opening = Terms;
    type Command = ConversationCommand;
    type Event = ConversationEvent;
    type Error = ConversationError;

    fn opened(terms: Terms) -> ConversationEvent {
        ConversationEvent::Opened(terms)
    }

    fn begin(event: ConversationEvent) -> Option<Self> {
        let ConversationEvent::Opened(terms) = event else { return None };
        Some(Self {
            terms,
            queue: VecDeque::new(),
            last_turn: 0,
            turn: Turn::None,
            run: None,
            session: None,
            prompts: Vec::new(),
            always_allowed: BTreeSet::new(),
            usage_by_model: BTreeMap::new(),
            activity: None,
        })
    }

    fn decide(&self, command: ConversationCommand) -> Result<Vec<ConversationEvent>, ConversationError> {
        self.handle(command)
    }

    fn evolve(&mut self, event: ConversationEvent) {
        use ConversationEvent::*;
        match event {
            Opened(_) => {}
            OutputRecorded(output) => self.activity = output.gist().or(self.activity.take()),
            MessageQueued(message) => {
                self.last_turn = message.turn;
                self.queue.push_back(message);
            }
            TurnStarted { .. } => {
                if let Some(message) = self.queue.pop_front() {
                    (self.turn, self.activity) = (Turn::Running { message, handed_over: false }, None);
                }
            }
            RunStarted { run, token } => self.run = Some(Run::new(run, token)),
            TurnHandedOver { .. } => {
                if let (Turn::Running { message, handed_over }, Some(run)) = (&mut self.turn, &mut self.run) {
                    *handed_over = true;
                    run.enqueue(Input::Message(message.text.clone()));
                }
            }
            OutputRead(cursor) => {
                if let Some(run) = &mut self.run {
                    run.advance(cursor);
                }
            }
            SessionChanged { session } => self.session = session,
            PermissionRequested(prompt) => self.prompts.push(prompt),
            PermissionAnswered { prompt, answer, reason } => {
                let Some(prompt) = self.take_prompt(&prompt) else { return };
                if answer == Answer::Always {
                    self.always_allowed.insert(prompt.tool.clone());
                }
                if let Some(run) = &mut self.run {
                    run.enqueue(Input::Answer { prompt: Box::new(prompt), answer, reason });
                }
            }
            PermissionWithdrawn { prompt } => drop(self.take_prompt(&prompt)),
            UsageReported { model, usage } => {
                let total = self.usage_by_model.entry(model).or_default();
                *total = *total + usage;
            }
            TurnEnded { outcome, .. } => {
                if let Turn::Running { message, .. } = &self.turn {
                    self.turn = Turn::Ended { message: message.clone(), outcome };
                }
            }
            QueueCleared {} => self.queue.clear(),
            RunStopRequested { .. } => self.run.iter_mut().for_each(|run| run.stopping = true),
            RunEnded { .. } => self.run = None,
        }
    }
}

#[cfg(test)]
pub(crate) mod samples;
#[cfg(test)]
mod tests;
