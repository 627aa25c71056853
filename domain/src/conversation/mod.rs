//! Conversations: a durable exchange with one agent, one turn at a time.

mod config;
mod decide;
mod event;
mod meter;
mod permission;
mod policy;
mod prompting;
mod rate_limit;
mod requests;
mod run;
mod stall;
mod status;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

pub use self::config::{ConversationConfig, Home, Lineage, Purpose, RunConfig, Workplace};
pub use self::decide::{ConversationCommand, ConversationError};
pub use self::event::{
    Basis, ContextFill, ConversationEvent, Message, Outcome, Output, Quota, UsageReport,
};
pub use self::meter::Meter;
pub use self::permission::{Answer, Prompt, Question, Subject};
pub use self::policy::{AgentPolicy, Effort, Permissions, Tool};
pub use self::rate_limit::RateLimits;
pub use self::requests::Requests;
pub use self::run::{Cursor, Input, Run, RunSettings};
pub use self::status::ConversationState;
use crate::agent::{Capability, DriverChoice};
use crate::{ConversationId, Entity, Problem, Text, Usage};

const LONGEST_MESSAGE: usize = 1024 * 1024;

/// Checks text that is meant for an agent. `what` names it in the refusal.
pub fn check_message(what: &str, text: &str) -> Result<(), Problem> {
    if text.trim().is_empty() {
        return Err(Problem::invalid(
            format!("the {what} is empty"),
            "say what the agent should do.",
        ));
    }
    if text.len() > LONGEST_MESSAGE {
        let hint = "commit the long part as a file, and point the agent to it.";
        return Err(Problem::invalid(format!("the {what} is over 1 MiB"), hint));
    }
    Ok(())
}

/// An agent's report of its progress. It is marked as that, so that it cannot pass for a notice of Flightdeck's.
pub fn progress(text: &str) -> Result<Text, Problem> {
    let refuse = |why| {
        Problem::invalid(
            format!("the report {why}"),
            "say in one line how the work goes.",
        )
    };
    Ok(Text::short(format!(
        "Progress: {}",
        crate::headline(
            crate::text::bounded(text, 500).map_err(refuse)?.inline(),
            500
        )
    )))
}

/// A durable exchange with one agent: its queue of messages, its latest turn, and the process that serves it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub terms: ConversationConfig,
    pub queue: VecDeque<Message>,
    /// Messages that a failure kept from ever reaching the agent. They go before whatever is sent next.
    undelivered: Vec<Text>,
    /// The number of the last message that was queued.
    pub last_turn: u32,
    pub turn: Turn,
    pub run: Option<Run>,
    pub session: Option<String>,
    /// What a new session must be told first.
    recap: Option<Text>,
    /// Whether the running turn was found silent, and has been so since.
    pub is_silent: bool,
    /// Whether it has ever run in the sandbox, so that what it wrote must not run outside.
    pub was_sandboxed: bool,
    pub requests: Requests,
    pub meter: Meter,
    pub rate_limits: RateLimits,
    pub context: Option<ContextFill>,
    pub quota: Option<Quota>,
    /// How many tool calls of this turn have not returned.
    pub open_tools: u32,
    /// One line on what the agent last did in this turn.
    pub activity: Option<Text>,
    /// The brief itself is read from its event, which keeps it out of every later write of this state.
    pub is_briefed: bool,
    remembered_turn: u32,
}

/// The latest turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Turn {
    None,
    /// It holds a slot.
    Running {
        message: Message,
        stage: Stage,
    },
    Ended {
        message: Message,
        outcome: Outcome,
    },
}

/// How far a running turn has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// No process has been told of the turn, or started for it.
    Waiting,
    /// A process was started for it, and is not yet ready for its message.
    Starting,
    Working,
    Interrupting,
}

impl Conversation {
    pub fn usage(&self) -> Usage {
        self.meter.usage_by_model.values().copied().sum()
    }

    /// Whether the true counts may be higher than [`Self::usage`].
    pub fn tokens_are_partial(&self) -> bool {
        self.meter.has_uncounted_calls || !self.terms.agent.driver.can(Capability::ExactTokens)
    }

    pub fn cost_is_estimate(&self) -> bool {
        self.meter.has_estimates || self.terms.agent.subscription
    }

    /// All that a person can answer.
    pub fn requests(&self) -> impl Iterator<Item = &Prompt> {
        self.requests
            .prompts
            .iter()
            .chain(&self.requests.wanted_hosts)
    }

    pub fn is_running(&self) -> bool {
        matches!(self.turn, Turn::Running { .. })
    }

    pub fn stage(&self) -> Option<Stage> {
        if let Turn::Running { stage, .. } = self.turn {
            Some(stage)
        } else {
            None
        }
    }

    /// Whether the present process answers for the running turn.
    pub fn agent_has_turn(&self) -> bool {
        self.stage().is_some_and(|stage| stage != Stage::Waiting)
    }

    pub fn settings(&self) -> RunSettings {
        RunSettings {
            model: self.terms.agent.model.clone(),
            permissions: self.terms.conduct.permissions,
        }
    }

    /// What the present process is held to. A change of permissions waits for the next turn.
    pub fn conduct_of_run(&self) -> AgentPolicy {
        let permissions = self
            .run
            .as_ref()
            .map_or(self.terms.conduct.permissions, |run| {
                run.settings.permissions
            });
        AgentPolicy {
            permissions,
            ..self.terms.conduct.clone()
        }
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

    /// Whether it is a person's own, has gone on since it was last remembered, and has come to rest.
    pub fn wants_remembering(&self) -> bool {
        let terms = &self.terms;
        let is_own = terms.attempt().is_none()
            && matches!(terms.purpose, None | Some(Purpose::Role))
            && !matches!(terms.lineage, Some(Lineage::Aside { .. }));
        let is_at_rest = self.run.is_none()
            && !self.is_running()
            && self.queue.is_empty()
            && !self.rate_limits.recourse_due;
        is_own && is_at_rest && self.last_turn > self.remembered_turn
    }

    /// A command remembers nothing between turns, and the built-in loop reads its history from the log.
    fn keeps_own_memory(&self) -> bool {
        !matches!(
            self.terms.agent.driver,
            DriverChoice::Command { .. } | DriverChoice::Api(_)
        )
    }

    fn reach(&mut self, next: Stage) {
        if let Turn::Running { stage, .. } = &mut self.turn {
            *stage = next;
        }
    }

    fn send(&mut self, input: Input) {
        if let Some(run) = &mut self.run {
            run.enqueue(input);
        }
    }
}

impl Entity for Conversation {
    const KIND: &'static str = "conversation";
    type Id = ConversationId;
    type Opening = ConversationConfig;
    type Command = ConversationCommand;
    type Event = ConversationEvent;
    type Error = ConversationError;

    fn opened(terms: ConversationConfig) -> ConversationEvent {
        ConversationEvent::Opened(Box::new(terms))
    }

    fn begin(event: ConversationEvent) -> Option<Self> {
        let ConversationEvent::Opened(terms) = event else {
            return None;
        };
        Some(Self {
            session: terms
                .lineage
                .clone()
                .map(|(Lineage::Native { session } | Lineage::Aside { session, .. })| session),
            was_sandboxed: terms.conduct.permissions == Permissions::Sandbox,
            terms: *terms,
            queue: VecDeque::new(),
            undelivered: Vec::new(),
            last_turn: 0,
            turn: Turn::None,
            run: None,
            requests: Requests::default(),
            meter: Meter::default(),
            recap: None,
            is_silent: false,
            rate_limits: RateLimits::default(),
            context: None,
            quota: None,
            open_tools: 0,
            activity: None,
            is_briefed: false,
            remembered_turn: 0,
        })
    }

    fn decide(
        &self,
        command: ConversationCommand,
    ) -> Result<Vec<ConversationEvent>, ConversationError> {
        self.handle(command)
    }

    fn evolve(&mut self, event: ConversationEvent) {
        use ConversationEvent::*;
        // A role's failed call has been answered as that, so its text must not run later.
        let keeps = self.terms.purpose != Some(Purpose::Role);
        self.is_silent &= !matches!(
            event,
            OutputRecorded(_) | PermissionRequested(_) | TurnEnded { .. }
        );
        match event {
            SilenceNoticed {} => self.is_silent = true,
            Briefed(_) => self.is_briefed = true,
            Remembered { turn } => self.remembered_turn = turn,
            Rewound { recap, .. } => {
                self.session = None;
                self.recap = Some(recap);
                self.context = None;
                self.activity = None;
                (self.undelivered, self.rate_limits) = Default::default();
                if let Turn::Ended { outcome, .. } = &mut self.turn {
                    *outcome = Outcome::Completed;
                }
            }
            Opened(_) | ThinkingKept { .. } | ThinkingDropped {} | HistoryCompacted { .. } => {}
            SettingsChanged(RunSettings { model, permissions }) => {
                self.terms.agent.model = model;
                self.terms.conduct.permissions = permissions;
            }
            Reseated(seating) => self.terms.reseat(*seating),
            OutputRecorded(output) => {
                self.activity = output.gist().or(self.activity.take());
                match output {
                    Output::ToolCall { .. } => self.open_tools += 1,
                    Output::ToolResult { .. } => {
                        self.open_tools = self.open_tools.saturating_sub(1)
                    }
                    _ => {}
                }
            }
            MessageQueued(message) => {
                self.undelivered.clear();
                self.last_turn = message.turn;
                self.rate_limits.recourse_due = false;
                self.queue.push_back(message);
            }
            TurnStarted { .. } => {
                if let Some(message) = self.queue.pop_front() {
                    self.turn = Turn::Running {
                        message,
                        stage: Stage::Waiting,
                    };
                    self.activity = None;
                    self.open_tools = 0;
                    self.meter.advanced = Usage::default();
                }
            }
            RunStarted { run, token } => {
                self.run = Some(Run::new(run, token, self.settings(), self.session.clone()));
                self.was_sandboxed |= self.terms.conduct.permissions == Permissions::Sandbox;
                self.reach(Stage::Starting);
            }
            TurnHandedOver { .. } => {
                if let Turn::Running { message, .. } = &self.turn {
                    let text = message.text.clone();
                    let input = match self.recap.take().filter(|_| self.keeps_own_memory()) {
                        Some(recap) => Input::Recapped { recap, text },
                        None => Input::Message(text),
                    };
                    self.send(input);
                    self.reach(Stage::Working);
                }
            }
            Steered { text } => self.send(Input::Steer(text)),
            InterruptRequested {} => {
                self.send(Input::Interrupt);
                self.reach(Stage::Interrupting);
            }
            FrameQueued { frame } => self.send(Input::Frame(frame)),
            ContextMeasured(fill) => self.context = Some(fill),
            QuotaReported(quota) => self.quota = Some(quota),
            OutputRead(cursor) => {
                if let Some(run) = &mut self.run {
                    run.advance(cursor);
                }
            }
            SessionChanged { session } => self.session = session,
            PermissionRequested(prompt) => self.requests.add(prompt),
            PermissionAnswered {
                prompt,
                answer,
                reason,
            } => {
                let Some(prompt) = self.requests.answer(&prompt, answer) else {
                    return;
                };
                self.send(Input::Answer {
                    prompt: Box::new(prompt),
                    answer,
                    reason,
                });
            }
            QuestionsAnswered { prompt, replies } => {
                if let Some(prompt) = self.requests.take(&prompt) {
                    self.send(Input::Replies {
                        prompt: Box::new(prompt),
                        replies,
                    });
                }
            }
            PermissionWithdrawn { prompt } => drop(self.requests.take(&prompt)),
            UsageReported(report) => self.meter.add(report),
            TurnEnded { outcome, .. } => {
                self.rate_limits = self.rate_limits_after(&outcome);
                if let Turn::Running { message, stage } = &self.turn {
                    if matches!(stage, Stage::Waiting | Stage::Starting)
                        && outcome != Outcome::Stopped
                        && keeps
                    {
                        self.undelivered.push(message.text.clone());
                    }
                    self.turn = Turn::Ended {
                        message: message.clone(),
                        outcome,
                    };
                }
            }
            QueueCleared { kept } => {
                self.undelivered.extend(
                    self.queue
                        .drain(..)
                        .filter(|_| kept && keeps)
                        .map(|message| message.text),
                );
            }
            UsageMissed {} => self.meter.has_uncounted_calls = true,
            RecourseEnded {} => self.rate_limits.recourse_due = false,
            RunStopRequested { .. } => self.run.iter_mut().for_each(|run| run.stopping = true),
            RunEnded { .. } => self.run = None,
        }
    }
}

#[cfg(test)]
pub(crate) mod samples;
#[cfg(test)]
mod tests;
