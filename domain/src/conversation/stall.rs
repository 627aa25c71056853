//! How long a turn may go without progress. An agent that hangs, or retries for ever, must not hold its slot for ever.

use std::time::Duration;

use super::{Conversation, Outcome, Stage};
use crate::agent::DriverChoice;
use crate::{Failure, FailureCategory};

/// How long an agent has to obey an interrupt before its process is ended.
const INTERRUPT_GRACE: Duration = Duration::from_secs(10);
/// A tool, such as a test suite, and a `cmd:` agent may be silent this many times longer than a model.
const PATIENCE_WITH_TOOLS: u32 = 6;

impl Conversation {
    pub fn is_of_a_command(&self) -> bool {
        matches!(self.terms.agent.driver, DriverChoice::Command { .. })
    }

    /// How its turn must end, if `waited` is too long. `retrying` is why its model calls have failed in that time.
    pub fn outcome_of_waiting(
        &self,
        waited: Duration,
        stall_timeout: Duration,
        retrying: Option<FailureCategory>,
    ) -> Option<Outcome> {
        if self.stage()? == Stage::Interrupting {
            return (waited >= INTERRUPT_GRACE).then_some(Outcome::Stopped);
        }
        let runs_a_tool = self.open_tools > 0 || self.is_of_a_command();
        let allowed = stall_timeout * if runs_a_tool { PATIENCE_WITH_TOOLS } else { 1 };
        if waited < allowed || !self.requests.prompts.is_empty() {
            return None;
        }
        let (category, doing) = match retrying {
            Some(category) => (category, "only retried its model"),
            None => (FailureCategory::Timeout, "made no progress"),
        };
        let message = format!("the agent {doing} for {} seconds", allowed.as_secs());
        Some(Outcome::Failed(Failure::of_agent(category, message)))
    }
}

#[cfg(test)]
mod tests {
    use super::FailureCategory::{RateLimit, Timeout};
    use super::*;
    use crate::conversation::samples::{ended, running};
    use crate::stream::testing::after;

    /// With a stall timeout of a minute.
    fn failure_after(
        conversation: &Conversation,
        seconds: u64,
        retrying: Option<FailureCategory>,
    ) -> Option<FailureCategory> {
        match conversation.outcome_of_waiting(
            Duration::from_secs(seconds),
            Duration::from_secs(60),
            retrying,
        )? {
            Outcome::Failed(failure) => Some(failure.category),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_silent_turn_times_out_and_one_that_only_retries_fails_as_its_calls_do() {
        let silent = after(running());
        assert_eq!(failure_after(&silent, 59, None), None);
        assert_eq!(failure_after(&silent, 60, None), Some(Timeout));
        assert_eq!(failure_after(&silent, 60, Some(RateLimit)), Some(RateLimit));
        assert_eq!(
            failure_after(&after(ended(Outcome::Completed)), 60, None),
            None
        );
    }

    #[test]
    fn a_tool_may_take_six_times_as_long() {
        let busy = Conversation {
            open_tools: 1,
            ..after(running())
        };
        assert_eq!(failure_after(&busy, 359, None), None);
        assert_eq!(failure_after(&busy, 360, None), Some(Timeout));
    }
}
