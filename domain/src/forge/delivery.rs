//! What a forge's webhook told us. It is only a hint to look, so it is kept outside the log.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

/// One call of a forge's webhook. These are kept beside the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InboundDelivery {
    pub id: String,
    pub at: DateTime<Utc>,
    pub event: String,
    pub action: Option<String>,
    pub repository: Option<String>,
    /// Of the issue or the pull request.
    pub number: Option<u64>,
    pub sender: Option<String>,
    /// Why nothing follows from it.
    pub ignored: Option<String>,
}

/// What is worth a look after a delivery.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// An issue or a pull request. The two share their numbers.
    Numbered(u64),
    /// A label or a milestone.
    Grouping,
    /// A commit's statuses or checks.
    Checks,
}

impl InboundDelivery {
    /// The error says why there is none.
    pub fn topic(&self, repository: &str) -> Result<Topic, &'static str> {
        let topic = match (&*self.event, self.number) {
            ("ping", _) => return Err("it is a ping"),
            ("label" | "milestone", _) => Topic::Grouping,
            ("status" | "check_run" | "check_suite", _) => Topic::Checks,
            (event, Some(number))
                if event.starts_with("issue") || event.starts_with("pull_request") =>
            {
                Topic::Numbered(number)
            }
            _ => return Err("no use is made of this event"),
        };
        let is_ours = self
            .repository
            .as_ref()
            .is_some_and(|named| named.eq_ignore_ascii_case(repository));
        if is_ours {
            Ok(topic)
        } else {
            Err("it is about another repository")
        }
    }
}
