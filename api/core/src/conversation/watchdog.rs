//! Times how long a turn has gone without progress.

use std::time::{Duration, Instant};

use flightdeck_adapters::agent::Observation;
use flightdeck_domain::FailureCategory;
use flightdeck_domain::conversation::{Conversation, Outcome, Stage};

use super::report::Observed;

/// Fails a turn whose agent has made no progress for the stall timeout. Time in which no server ran does not count.
pub(super) struct TurnWatchdog {
    since: Instant,
    /// The turn, its stage, and whether it waits for a person. The clock restarts when this changes.
    watched: (u32, Option<Stage>, bool),
    /// Why the model calls since the last progress have failed.
    retrying: Option<FailureCategory>,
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
        if conversation.is_of_a_command() && !observed.stderr.is_empty() {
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
        conversation.outcome_of_waiting(self.since.elapsed(), stall_timeout, self.retrying)
    }
}
