//! The rules of a conversation.

use super::ConversationEvent::{self, *};
use super::{Answer, Conversation, Cursor, Message, Outcome, Output, Permissions, Prompt, Turn};
use crate::{Code, Explain, PromptId, RunId, Text, TokenId, Usage};

const LONGEST_QUEUE: usize = 100;

pub enum ConversationCommand {
    Queue(Text),
    StartTurn,
    StartRun {
        run: RunId,
        token: TokenId,
    },
    HandOver,
    /// Opens a report of a run's output. It is refused if that output has been reported before.
    Advance {
        run: RunId,
        from: Cursor,
        to: Cursor,
    },
    Record(Output),
    NoteSession(Option<String>),
    RequestPermission(Prompt),
    WithdrawPermission {
        request: String,
    },
    Answer {
        prompt: PromptId,
        answer: Answer,
        reason: Option<Text>,
    },
    ReportUsage {
        model: String,
        usage: Usage,
    },
    /// The agent says that its turn is over.
    FinishTurn(Outcome),
    /// Ends the turn and the process from outside, and drops the waiting messages.
    Halt(Outcome),
    /// Ends a process that has nothing to do. Its session remains.
    Retire,
    /// The run is over. `outcome` is that of the turn that it was working on, if any.
    EndRun(Outcome),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConversationError {
    #[error("{LONGEST_QUEUE} messages are waiting already")]
    QueueFull,
    #[error("the request has been answered or withdrawn")]
    PromptClosed,
    #[error("the conversation has moved on")]
    OutOfStep,
}

impl Explain for ConversationError {
    fn code(&self) -> Code {
        Code::IllegalTransition
    }

    fn hint(&self) -> String {
        match self {
            Self::QueueFull => "wait for the agent to work through them.",
            Self::PromptClosed => "`flightdeck show` lists the requests that are still open.",
            Self::OutOfStep => "read it again, then retry.",
        }
        .into()
    }
}

type Decided = Result<Vec<ConversationEvent>, ConversationError>;

impl Conversation {
    pub(super) fn handle(&self, command: ConversationCommand) -> Decided {
        match command {
            ConversationCommand::Queue(text) => self.enqueue(text),
            ConversationCommand::StartTurn => self.start_turn(),
            ConversationCommand::StartRun { run, token } => self.start_run(run, token),
            ConversationCommand::HandOver => self.hand_over(),
            ConversationCommand::Advance { run, from, to } => self.advance(&run, &from, to),
            ConversationCommand::Record(output) => Ok(vec![OutputRecorded(output)]),
            ConversationCommand::NoteSession(session) if session == self.session => Ok(vec![]),
            ConversationCommand::NoteSession(session) => Ok(vec![SessionChanged { session }]),
            ConversationCommand::RequestPermission(prompt) => Ok(self.request_permission(prompt)),
            ConversationCommand::WithdrawPermission { request } => Ok(self.withdraw(|open| open.request == request)),
            ConversationCommand::Answer { prompt, answer, reason } => self.answer(prompt, answer, reason),
            ConversationCommand::ReportUsage { model, usage } => Ok(vec![UsageReported { model, usage }]),
            ConversationCommand::FinishTurn(outcome) => Ok(self.finish_turn(outcome)),
            ConversationCommand::Halt(outcome) => Ok(self.halt(outcome)),
            ConversationCommand::Retire if self.is_running() => Ok(vec![]),
            ConversationCommand::Retire => Ok(self.stop_run().into_iter().collect()),
            ConversationCommand::EndRun(outcome) => Ok(self.end_run(outcome)),
        }
    }

    fn enqueue(&self, text: Text) -> Decided {
        if self.queue.len() >= LONGEST_QUEUE {
            return Err(ConversationError::QueueFull);
        }
        Ok(vec![MessageQueued(Message { turn: self.last_turn + 1, text })])
    }

    fn start_turn(&self) -> Decided {
        match self.queue.front() {
            Some(message) if !self.is_running() => Ok(vec![TurnStarted { turn: message.turn }]),
            _ => Err(ConversationError::OutOfStep),
        }
    }

    fn start_run(&self, run: RunId, token: TokenId) -> Decided {
        match (&self.turn, &self.run) {
            (Turn::Running { handed_over: false, .. }, None) => Ok(vec![RunStarted { run, token }]),
            _ => Err(ConversationError::OutOfStep),
        }
    }

    /// A message is handed over once, and never to a process that is on its way out.
    fn hand_over(&self) -> Decided {
        match (&self.turn, &self.run) {
            (Turn::Running { message, handed_over: false }, Some(run)) if !run.stopping => {
                Ok(vec![TurnHandedOver { turn: message.turn }])
            }
            _ => Err(ConversationError::OutOfStep),
        }
    }

    fn advance(&self, run: &RunId, from: &Cursor, to: Cursor) -> Decided {
        match &self.run {
            Some(current) if current.id == *run && current.cursor == *from => {
                Ok(if to == *from { vec![] } else { vec![OutputRead(to)] })
            }
            _ => Err(ConversationError::OutOfStep),
        }
    }

    fn request_permission(&self, prompt: Prompt) -> Vec<ConversationEvent> {
        let id = prompt.id.clone();
        let settled = if !self.agent_has_turn() {
            // Nobody is watching for prompts between turns, and the agent would wait for ever.
            let reason = Some("Flightdeck allows no tools between turns.".into());
            Some(PermissionAnswered { prompt: id, answer: Answer::Deny, reason })
        } else if self.terms.permissions == Permissions::Auto || self.always_allowed.contains(&prompt.tool) {
            Some(PermissionAnswered { prompt: id, answer: Answer::Allow, reason: None })
        } else {
            None
        };
        [PermissionRequested(prompt)].into_iter().chain(settled).collect()
    }

    /// "Always" also settles the other open requests for the same tool.
    fn answer(&self, id: PromptId, answer: Answer, reason: Option<Text>) -> Decided {
        let prompt = self.prompts.iter().find(|open| open.id == id).ok_or(ConversationError::PromptClosed)?;
        let alike = self.prompts.iter().filter(|open| answer == Answer::Always && open.tool == prompt.tool);
        let others = alike.filter(|open| open.id != prompt.id);
        let others =
            others.map(|open| PermissionAnswered { prompt: open.id.clone(), answer: Answer::Allow, reason: None });
        Ok([PermissionAnswered { prompt: id, answer, reason }].into_iter().chain(others).collect())
    }

    fn withdraw(&self, which: impl Fn(&Prompt) -> bool) -> Vec<ConversationEvent> {
        let withdrawn = self.prompts.iter().filter(|open| which(open));
        withdrawn.map(|open| PermissionWithdrawn { prompt: open.id.clone() }).collect()
    }

    /// After a failure the process is ended too, so that a resumption starts one with the user's corrected login.
    fn finish_turn(&self, outcome: Outcome) -> Vec<ConversationEvent> {
        if !self.agent_has_turn() {
            return vec![];
        }
        let stop = self.stop_run().filter(|_| outcome != Outcome::Completed);
        self.end_turn(outcome).into_iter().chain(stop).collect()
    }

    fn halt(&self, outcome: Outcome) -> Vec<ConversationEvent> {
        let cleared = (!self.queue.is_empty()).then_some(QueueCleared {});
        self.end_turn(outcome).into_iter().chain(cleared).chain(self.stop_run()).collect()
    }

    /// A turn that the run never saw is left for the next run.
    fn end_run(&self, outcome: Outcome) -> Vec<ConversationEvent> {
        let Some(run) = &self.run else { return vec![] };
        let turn = if self.agent_has_turn() { self.end_turn(outcome) } else { vec![] };
        turn.into_iter().chain([RunEnded { run: run.id.clone() }]).collect()
    }

    fn end_turn(&self, outcome: Outcome) -> Vec<ConversationEvent> {
        let Turn::Running { message, .. } = &self.turn else { return vec![] };
        self.withdraw(|_| true).into_iter().chain([TurnEnded { turn: message.turn, outcome }]).collect()
    }

    fn stop_run(&self) -> Option<ConversationEvent> {
        self.run.as_ref().filter(|run| !run.stopping).map(|run| RunStopRequested { run: run.id.clone() })
    }

    fn agent_has_turn(&self) -> bool {
        matches!(self.turn, Turn::Running { handed_over: true, .. })
    }
}
