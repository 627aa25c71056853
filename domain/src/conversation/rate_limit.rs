//! What follows a turn that failed at a rate limit.

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::{Conversation, Outcome};
use crate::FailureCategory;
use crate::agent::OnRateLimit;

/// The pause before each resumption in a row, in seconds, when the agent names no time. There are no more than these.
const PAUSES: [i64; 6] = [5, 30, 120, 300, 900, 1800];

/// The rate limits that a conversation has met in a row, and whether something is to follow the
/// last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RateLimits {
    in_a_row: usize,
    /// Whether a resumption or a handover is still to come.
    pub recourse_due: bool,
}

impl Conversation {
    pub(super) fn rate_limits_after(&self, outcome: &Outcome) -> RateLimits {
        if !matches!(outcome, Outcome::Failed(failure) if failure.category == FailureCategory::RateLimit)
        {
            return RateLimits::default();
        }
        let in_a_row = self.rate_limits.in_a_row + 1;
        let has_recourse = match self.terms.agent.on_rate_limit {
            OnRateLimit::Fail => false,
            OnRateLimit::Wait => in_a_row <= PAUSES.len(),
            OnRateLimit::Fallback { .. } => self.terms.attempt().is_some(),
        };
        RateLimits {
            in_a_row,
            recourse_due: has_recourse && self.queue.is_empty(),
        }
    }

    /// When the failed turn will be asked again. `since` is the time of the conversation's last event.
    pub fn resumes_at(&self, since: DateTime<Utc>) -> Option<DateTime<Utc>> {
        if !self.rate_limits.recourse_due || self.terms.agent.on_rate_limit != OnRateLimit::Wait {
            return None;
        }
        // A quota with room left is not what failed the turn, and its reset may be days away.
        let spent = self
            .quota
            .filter(|quota| quota.used_percent.is_none_or(|used| used >= 100));
        let pause = TimeDelta::seconds(*PAUSES.get(self.rate_limits.in_a_row.checked_sub(1)?)?);
        Some(
            spent
                .and_then(|quota| quota.resets_at)
                .filter(|reset| *reset > since)
                .unwrap_or(since + pause),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conversation::{ConversationEvent, Message, Quota, samples};
    use crate::stream::testing::after;
    use crate::{Entity, Failure};

    #[test]
    fn waits_grow_and_run_out_and_a_spent_quota_names_its_own() {
        let mut talk: Conversation = after(samples::queued());
        talk.terms.agent.on_rate_limit = OnRateLimit::Wait;
        let wait = |talk: &Conversation| {
            talk.resumes_at(DateTime::UNIX_EPOCH)
                .map(|at| at.timestamp())
        };
        let mut waits = Vec::new();
        for turn in 1..=7 {
            let used_percent = Some(if turn == 2 { 100 } else { 40 });
            talk.quota = Some(Quota {
                used_percent,
                resets_at: DateTime::from_timestamp(7777, 0),
            });
            talk.evolve(ConversationEvent::TurnStarted { turn });
            let outcome = Outcome::Failed(Failure::of_agent(FailureCategory::RateLimit, "429"));
            talk.evolve(ConversationEvent::TurnEnded { turn, outcome });
            waits.push(wait(&talk));
            talk.evolve(ConversationEvent::MessageQueued(Message {
                turn: turn + 1,
                text: "Again".into(),
            }));
            assert_eq!(wait(&talk), None);
        }
        assert_eq!(
            waits,
            [
                Some(5),
                Some(7777),
                Some(120),
                Some(300),
                Some(900),
                Some(1800),
                None
            ]
        );
    }
}
