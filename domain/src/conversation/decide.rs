//! The rules of a conversation's turns and runs.

use super::ConversationEvent::{self, *};
use super::{
    AgentPolicy, Answer, ContextFill, Conversation, Cursor, Input, Message, Outcome, Output,
    Prompt, Quota, RunConfig, RunSettings, Stage, Turn, UsageReport,
};
use crate::agent::Capability;
use crate::{Code, Explain, Problem, PromptId, RunId, Text, TokenId};

const LONGEST_QUEUE: usize = 100;

pub enum ConversationCommand {
    Queue(Text),
    /// Asks again for whatever was left unfinished, if anything was.
    Repeat,
    /// Joins the running turn if the driver can, and is queued otherwise.
    Steer(Text),
    /// Ends the running turn. The waiting messages and the session remain.
    Interrupt,
    /// Takes effect from the next turn.
    Change(RunSettings),
    /// Only while it has no process.
    Reseat(Box<RunConfig>),
    Answer {
        prompt: PromptId,
        answer: Answer,
        reason: Option<Text>,
    },
    Reply {
        prompt: PromptId,
        replies: Vec<Text>,
    },
    /// Ends the turn and the process from outside, and drops the waiting messages.
    Halt(Outcome),
    /// Like `Halt`, but the waiting messages remain.
    Abort(Outcome),

    Brief(crate::memory::brief::Brief),
    NoteRemembered,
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
    QueueFrame(serde_json::Value),
    Record(Output),
    KeepThinking(Text),
    DropThinking,
    Compact(Text),
    NoteSession(Option<String>),
    NoteContext(ContextFill),
    NoteQuota(Quota),
    RequestPermission(Prompt),
    WithdrawPermission {
        request: String,
    },
    ReportUsage(UsageReport),
    NoteUncounted,
    NoteSilence,
    /// Makes it a conversation whose last turn ended well, and whose agent knows only `recap`.
    Rewind {
        turn: u32,
        recap: Text,
    },
    /// Calls off whatever was to follow a rate limit.
    EndRecourse,
    /// The agent says that its turn is over.
    FinishTurn(Outcome),
    /// Ends a process that is not working on a turn. Its session remains.
    Retire,
    /// The run is over. `outcome` is that of the turn that it was working on, if any.
    EndRun(Outcome),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConversationError {
    #[error("{LONGEST_QUEUE} messages are waiting already")]
    QueueFull,
    #[error("no turn is running")]
    NoTurn,
    #[error("the request has been answered or withdrawn")]
    PromptClosed,
    #[error("it asks for permission, not for a reply")]
    NotAQuestion,
    #[error("it takes one reply for each of its questions, and has {0}")]
    WrongReplies(usize),
    #[error("{0}")]
    Unenforceable(Problem),
    #[error("the conversation has moved on")]
    OutOfStep,
}

impl Explain for ConversationError {
    fn code(&self) -> Code {
        match self {
            Self::NotAQuestion | Self::WrongReplies(_) => Code::InvalidInput,
            Self::Unenforceable(problem) => problem.code,
            Self::OutOfStep => Code::Overtaken,
            _ => Code::IllegalTransition,
        }
    }

    fn hint(&self) -> String {
        match self {
            Self::QueueFull => "wait for the agent to work through them.",
            Self::NoTurn => "`flightdeck send <id> TEXT` starts one.",
            Self::PromptClosed => "`flightdeck attention` lists the requests that are still open.",
            Self::NotAQuestion => "run `flightdeck answer <id> allow`, or `always`, or `deny`.",
            Self::WrongReplies(_) => {
                "run `flightdeck reply <id> TEXT…`, or decline with `flightdeck answer <id> deny`."
            }
            Self::Unenforceable(problem) => problem.hint.inline(),
            Self::OutOfStep => "read it again, then retry.",
        }
        .into()
    }
}

pub(super) type Decided = Result<Vec<ConversationEvent>, ConversationError>;

/// A report that tells nothing new is no event.
fn if_new(is_new: bool, event: ConversationEvent) -> Decided {
    Ok(is_new.then_some(event).into_iter().collect())
}

impl Conversation {
    pub(super) fn handle(&self, command: ConversationCommand) -> Decided {
        use ConversationCommand::*;
        match command {
            Queue(text) => self.enqueue(Some(text)),
            Repeat => self.repeat(),
            Steer(text) if self.can_be_steered() => Ok(vec![Steered { text }]),
            Steer(text) => self.enqueue(Some(text)),
            Interrupt => self.interrupt(),
            Change(settings) => self.change(settings),
            Reseat(seating) if self.terms.seating().as_ref() == Some(&seating) => Ok(vec![]),
            Reseat(_) if self.run.is_some() || self.is_running() => {
                Err(ConversationError::OutOfStep)
            }
            Reseat(seating) => Ok(vec![Reseated(seating)]),
            Answer {
                prompt,
                answer,
                reason,
            } => self.answer(prompt, answer, reason),
            Reply { prompt, replies } => self.reply(prompt, replies),
            Halt(outcome) => Ok(self.halt(outcome)),
            Abort(outcome) => Ok(self.abort(outcome)),
            Brief(brief) => Ok(vec![Briefed(brief)]),
            NoteRemembered => Ok(vec![Remembered {
                turn: self.last_turn,
            }]),
            StartTurn => self.start_turn(),
            StartRun { run, token } => self.start_run(run, token),
            HandOver => self.hand_over(),
            Advance { run, from, to } => self.advance(&run, &from, to),
            QueueFrame(frame) => Ok(vec![FrameQueued { frame }]),
            Record(output) => Ok(vec![OutputRecorded(output)]),
            KeepThinking(block) => Ok(vec![ThinkingKept { block }]),
            DropThinking => Ok(vec![ThinkingDropped {}]),
            Compact(summary) => Ok(vec![HistoryCompacted { summary }]),
            NoteSession(session) => if_new(session != self.session, SessionChanged { session }),
            NoteContext(fill) => if_new(Some(fill) != self.context, ContextMeasured(fill)),
            NoteQuota(quota) => if_new(Some(quota) != self.quota, QuotaReported(quota)),
            RequestPermission(prompt) => Ok(self.request_permission(prompt)),
            WithdrawPermission { request } => Ok(self.withdraw(|open| open.request == request)),
            ReportUsage(report) => Ok(vec![UsageReported(report)]),
            NoteUncounted => if_new(!self.meter.has_uncounted_calls, UsageMissed {}),
            NoteSilence => if_new(self.is_running() && !self.is_silent, SilenceNoticed {}),
            Rewind { .. } if self.is_running() => Err(ConversationError::OutOfStep),
            Rewind { turn, recap } => Ok(self
                .stop_run()
                .into_iter()
                .chain([Rewound { turn, recap }])
                .collect()),
            EndRecourse => if_new(self.rate_limits.recourse_due, RecourseEnded {}),
            FinishTurn(outcome) => Ok(self.finish_turn(outcome)),
            Retire => Ok(self
                .stop_run()
                .filter(|_| !self.agent_has_turn())
                .into_iter()
                .collect()),
            EndRun(outcome) => Ok(self.end_run(outcome)),
        }
    }

    fn enqueue(&self, text: Option<Text>) -> Decided {
        if self.queue.len() >= LONGEST_QUEUE {
            return Err(ConversationError::QueueFull);
        }
        let texts = self.undelivered.iter().cloned().chain(text);
        Ok((self.last_turn + 1..)
            .zip(texts)
            .map(|(turn, text)| MessageQueued(Message { turn, text }))
            .collect())
    }

    /// An agent with a session also remembers how far it came; whether it kept the message itself cannot be known.
    fn repeat(&self) -> Decided {
        match &self.turn {
            Turn::Ended { message, outcome }
                if *outcome != Outcome::Completed && self.undelivered.is_empty() =>
            {
                self.enqueue(Some(message.text.clone()))
            }
            _ => self.enqueue(None),
        }
    }

    fn can_be_steered(&self) -> bool {
        self.stage() == Some(Stage::Working) && self.terms.agent.driver.can(Capability::Steer)
    }

    fn interrupt(&self) -> Decided {
        match self.stage().ok_or(ConversationError::NoTurn)? {
            Stage::Interrupting => Ok(vec![]),
            Stage::Working if self.terms.agent.driver.can(Capability::Interrupt) => {
                Ok(vec![InterruptRequested {}])
            }
            _ => Ok(self.abort(Outcome::Stopped)),
        }
    }

    fn change(&self, settings: RunSettings) -> Decided {
        let conduct = AgentPolicy {
            permissions: settings.permissions,
            ..self.terms.conduct.clone()
        };
        conduct
            .check(&self.terms.agent)
            .map_err(ConversationError::Unenforceable)?;
        if_new(settings != self.settings(), SettingsChanged(settings))
    }

    fn start_turn(&self) -> Decided {
        match self.queue.front() {
            Some(message) if !self.is_running() => Ok(vec![TurnStarted { turn: message.turn }]),
            _ => Err(ConversationError::OutOfStep),
        }
    }

    fn start_run(&self, run: RunId, token: TokenId) -> Decided {
        match (self.stage(), &self.run) {
            (Some(Stage::Waiting), None) => Ok(vec![RunStarted { run, token }]),
            _ => Err(ConversationError::OutOfStep),
        }
    }

    /// A message is handed over once, and never to a process that is on its way out.
    fn hand_over(&self) -> Decided {
        match (&self.turn, &self.run) {
            (
                Turn::Running {
                    message,
                    stage: Stage::Waiting | Stage::Starting,
                },
                Some(run),
            ) if !run.stopping => Ok(vec![TurnHandedOver { turn: message.turn }]),
            _ => Err(ConversationError::OutOfStep),
        }
    }

    fn advance(&self, run: &RunId, from: &Cursor, to: Cursor) -> Decided {
        match &self.run {
            Some(current) if current.id == *run && current.cursor == *from => {
                if_new(to != *from, OutputRead(to))
            }
            _ => Err(ConversationError::OutOfStep),
        }
    }

    fn finish_turn(&self, outcome: Outcome) -> Vec<ConversationEvent> {
        let is_steer = |(_, input): (u64, &Input)| matches!(input, Input::Steer(_));
        match (self.stage(), outcome) {
            (None | Some(Stage::Waiting), _) => vec![],
            (Some(Stage::Interrupting), _) => self.end_turn(Outcome::Stopped),
            // A steer that came just too late is still to be sent, and the turn goes on with it.
            (_, Outcome::Completed)
                if self
                    .run
                    .as_ref()
                    .is_some_and(|run| run.unsent().any(is_steer)) =>
            {
                vec![]
            }
            (_, Outcome::Completed) => self.end_turn(Outcome::Completed),
            // The process is ended too, so that a resumption starts one with the user's corrected login.
            (_, outcome) => self.abort(outcome),
        }
    }

    fn abort(&self, outcome: Outcome) -> Vec<ConversationEvent> {
        self.end_turn(outcome)
            .into_iter()
            .chain(self.stop_run())
            .collect()
    }

    fn halt(&self, outcome: Outcome) -> Vec<ConversationEvent> {
        let cleared = (!self.queue.is_empty()).then_some(QueueCleared {
            kept: outcome != Outcome::Stopped,
        });
        let called_off = self.rate_limits.recourse_due.then_some(RecourseEnded {});
        self.abort(outcome)
            .into_iter()
            .chain(cleared)
            .chain(called_off)
            .collect()
    }

    /// A turn that the run was never meant for is left for the next run.
    fn end_run(&self, outcome: Outcome) -> Vec<ConversationEvent> {
        let Some(run) = &self.run else { return vec![] };
        let turn = match self.stage() {
            None | Some(Stage::Waiting) => vec![],
            Some(Stage::Interrupting) => self.end_turn(Outcome::Stopped),
            Some(_) => self.end_turn(outcome),
        };
        turn.into_iter()
            .chain([RunEnded {
                run: run.id.clone(),
            }])
            .collect()
    }

    fn end_turn(&self, outcome: Outcome) -> Vec<ConversationEvent> {
        let Turn::Running { message, .. } = &self.turn else {
            return vec![];
        };
        self.withdraw(|_| true)
            .into_iter()
            .chain([TurnEnded {
                turn: message.turn,
                outcome,
            }])
            .collect()
    }

    fn stop_run(&self) -> Option<ConversationEvent> {
        self.run
            .as_ref()
            .filter(|run| !run.stopping)
            .map(|run| RunStopRequested {
                run: run.id.clone(),
            })
    }
}
