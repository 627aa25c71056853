//! The deadlines of a turn. An agent that hangs, or retries for ever, must not hold its slot for ever.

use std::time::{Duration, Instant};

use flightdeck_adapters::agent::Observation;
use flightdeck_domain::agent::DriverChoice;
use flightdeck_domain::conversation::{Conversation, Outcome, Stage};
use flightdeck_domain::{Failure, FailureCategory};

use super::report::Observed;

/// How long an agent has to obey an interrupt before its process is ended.
const INTERRUPT_GRACE: Duration = Duration::from_secs(10);
/// A tool, such as a test suite, and a `cmd:` agent may be silent this many times longer than a model.
const PATIENCE_WITH_TOOLS: u32 = 6;

/// Fails a turn whose agent has made no progress for the stall timeout. Time in which no server ran does not count.
pub(super) struct TurnWatchdog {
    since: Instant,
    /// The turn, its stage, and whether it waits for a person. The clock restarts when this changes.
    watched: (u32, Option<Stage>, bool),
    /// Why the model calls since the last progress have failed.
    retrying: Option<FailureCategory>,
}

fn is_command(conversation: &Conversation) -> bool {
    matches!(
        conversation.terms.agent.driver,
        DriverChoice::Command { .. }
    )
}

impl TurnWatchdog {
    pub fn new() -> Self {
        Self {
            since: Instant::now(),
            watched: (0, None, false),
            retrying: None,
        }
    }

    pub fn note_progress(&mut self) {
        if self.watched.1 != Some(Stage::Interrupting) {
            self.since = Instant::now();
            self.retrying = None;
        }
    }

    pub fn note(&mut self, observed: &Observed, conversation: &Conversation) {
        use Observation::*;
        // An agent's CLI may log to stderr while it hangs. A command has no other way to show that it is at work.
        if is_command(conversation) && !observed.stderr.is_empty() {
            self.note_progress();
        }
        for observation in &observed.stdout {
            match observation {
                Retrying { category, .. } => self.retrying = category.or(self.retrying),
                Said(_)
                | Wrote(_)
                | Thought(_)
                | ToolCalled { .. }
                | ToolReturned { .. }
                | Requested(_) => self.note_progress(),
                _ => {}
            }
        }
    }

    /// How the turn must end, if it has run out of time.
    pub fn overdue(
        &mut self,
        conversation: &Conversation,
        stall_timeout: Duration,
    ) -> Option<Outcome> {
        let watched = (
            conversation.last_ended_turn(),
            conversation.stage(),
            !conversation.requests.prompts.is_empty(),
        );
        if std::mem::replace(&mut self.watched, watched) != watched {
            self.since = Instant::now();
        }
        let waited = self.since.elapsed();
        let runs_a_tool = conversation.open_tools > 0 || is_command(conversation);
        let allowed = stall_timeout * if runs_a_tool { PATIENCE_WITH_TOOLS } else { 1 };
        match watched {
            (_, Some(Stage::Interrupting), _) => {
                (waited >= INTERRUPT_GRACE).then_some(Outcome::Stopped)
            }
            (_, Some(_), false) if waited >= allowed => {
                let doing = if self.retrying.is_some() {
                    "only retried its model"
                } else {
                    "made no progress"
                };
                let message = format!("the agent {doing} for {} seconds", allowed.as_secs());
                Some(Outcome::Failed(Failure::of_agent(
                    self.retrying.unwrap_or(FailureCategory::Timeout),
                    message,
                )))
            }
            _ => None,
        }
    }
}
