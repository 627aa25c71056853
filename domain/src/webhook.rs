//! Outbound webhooks: which events go to an endpoint, where it stands in the log, and when to try again.

use std::convert::Infallible;

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

use crate::{
    Backoff, Credential, Entity, Event, FlightId, HostId, Position, Problem, Text, WebhookId,
};

const BETWEEN_TRIES: Backoff = Backoff {
    first: Duration::from_secs(1),
    longest: Duration::from_hours(1),
};
const MOST_PATTERNS: usize = 200;
/// By this status an endpoint says that it wants no more.
const GONE: u16 = 410;

/// Where a webhook posts, and which events.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Endpoint {
    pub name: String,
    pub url: Text,
    pub secret: Credential,
    /// Each is a type, or a kind with `.*`. With none, every event is sent.
    pub types: Vec<String>,
    pub flight: Option<FlightId>,
    /// The one whose server sends, and looks the secret up.
    pub host: HostId,
    /// The position that sending starts after.
    pub after: Position,
}

pub fn check_types(patterns: &[String]) -> Result<(), Problem> {
    if patterns.len() > MOST_PATTERNS {
        return Err(Problem::invalid(
            format!("a webhook has at most {MOST_PATTERNS} patterns"),
            "use some like `flight.*`.",
        ));
    }
    Event::check_patterns(patterns)
}

/// An endpoint, and whether it is being sent events.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Webhook {
    pub endpoint: Endpoint,
    /// How often it has been sent back in the log.
    pub round: u32,
    /// How often it has been resumed. That ends a wait.
    pub resumptions: u32,
    pub paused: bool,
    pub removed: bool,
}

/// One try at sending one event. These are kept outside the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WebhookTry {
    pub number: i64,
    pub round: u32,
    pub resumptions: u32,
    pub position: Position,
    pub event_type: String,
    pub at: DateTime<Utc>,
    pub milliseconds: u64,
    pub status: Option<u16>,
    pub failure: Option<DeliveryFailure>,
}

/// The failures in a row at one endpoint, and when it is tried next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeliveryFailure {
    pub cause: String,
    /// How many tries in a row have failed.
    pub count: u32,
    pub retry_at: DateTime<Utc>,
}

impl DeliveryFailure {
    /// The pause doubles from a second. An endpoint may ask for a longer one.
    pub fn after(
        before: Option<&Self>,
        cause: String,
        asked: Option<TimeDelta>,
        now: DateTime<Utc>,
    ) -> Self {
        let count = before.map_or(1, |before| before.count.saturating_add(1));
        let asked = asked
            .and_then(|asked| asked.to_std().ok())
            .unwrap_or_default();
        let pause = BETWEEN_TRIES.after(count - 1).max(asked);
        Self {
            cause,
            count,
            retry_at: now + pause.min(BETWEEN_TRIES.longest),
        }
    }
}

impl WebhookTry {
    pub fn is_gone(&self) -> bool {
        self.status == Some(GONE)
    }
}

impl Webhook {
    pub fn is_sending(&self) -> bool {
        !self.paused && !self.removed
    }

    /// Empty means any, also those of a later version.
    pub fn type_names(&self) -> Vec<&'static str> {
        Event::types_matching(&self.endpoint.types)
    }

    /// Everything up to here has been delivered, or is not wanted. `last` is its latest delivery.
    pub fn cursor(&self, last: Option<&WebhookTry>) -> Position {
        match last.filter(|last| last.round == self.round) {
            Some(last) => Position(last.position.0 - i64::from(last.failure.is_some())),
            None => self.endpoint.after,
        }
    }

    /// The failure that it is waiting out.
    pub fn setback<'a>(&self, last: Option<&'a WebhookTry>) -> Option<&'a DeliveryFailure> {
        last.filter(|last| (last.round, last.resumptions) == (self.round, self.resumptions))?
            .failure
            .as_ref()
    }
}

#[derive(Clone, Copy, Serialize)]
pub enum WebhookCommand {
    Pause,
    Resume,
    Redeliver { after: Position },
    Remove,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum WebhookEvent {
    /// Events are to be sent to an endpoint.
    Registered(Endpoint),
    /// Nothing is sent for now: an admin said so, or the endpoint answered 410.
    Paused {},
    /// Sending goes on from where it was, at once.
    Resumed {},
    /// Sending starts again after this position.
    RedeliveryRequested { after: Position },
    /// Nothing more is sent.
    Removed {},
}

impl Entity for Webhook {
    const KIND: &'static str = "webhook";

    type Id = WebhookId;
    type Opening = Endpoint;
    type Command = WebhookCommand;
    type Event = WebhookEvent;
    type Error = Infallible;

    fn opened(endpoint: Endpoint) -> WebhookEvent {
        WebhookEvent::Registered(endpoint)
    }

    fn begin(event: WebhookEvent) -> Option<Self> {
        let WebhookEvent::Registered(endpoint) = event else {
            return None;
        };
        Some(Self {
            endpoint,
            round: 0,
            resumptions: 0,
            paused: false,
            removed: false,
        })
    }

    fn decide(&self, command: WebhookCommand) -> Result<Vec<WebhookEvent>, Infallible> {
        Ok(match command {
            _ if self.removed => vec![],
            WebhookCommand::Pause if self.paused => vec![],
            WebhookCommand::Pause => vec![WebhookEvent::Paused {}],
            WebhookCommand::Resume => vec![WebhookEvent::Resumed {}],
            WebhookCommand::Redeliver { after } => {
                vec![WebhookEvent::RedeliveryRequested { after }]
            }
            WebhookCommand::Remove => vec![WebhookEvent::Removed {}],
        })
    }

    fn evolve(&mut self, event: WebhookEvent) {
        match event {
            WebhookEvent::Registered(_) => {}
            WebhookEvent::Paused {} => self.paused = true,
            WebhookEvent::Resumed {} => {
                (self.paused, self.resumptions) = (false, self.resumptions + 1)
            }
            WebhookEvent::RedeliveryRequested { after } => {
                (self.endpoint.after, self.round) = (after, self.round + 1)
            }
            WebhookEvent::Removed {} => self.removed = true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_doubles_up_to_an_hour_unless_more_is_asked_for() {
        let now = DateTime::UNIX_EPOCH;
        let next = |before: Option<&DeliveryFailure>| {
            DeliveryFailure::after(before, String::new(), None, now)
        };
        let failures = std::iter::successors(Some(next(None)), |before| Some(next(Some(before))));
        let pauses = Vec::from_iter(
            failures
                .take(100)
                .map(|failure| failure.retry_at.timestamp()),
        );
        assert_eq!((&pauses[..4], pauses[99]), (&[1, 2, 4, 8][..], 3600));
        let asked = |seconds| {
            DeliveryFailure::after(None, String::new(), Some(TimeDelta::seconds(seconds)), now)
        };
        assert_eq!(
            [0, 90, 1 << 40].map(|seconds| asked(seconds).retry_at.timestamp()),
            [1, 90, 3600]
        );
    }
}
