//! What is done to the log itself. Its stream has the log's id.

use std::convert::Infallible;

use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

use super::digest;
use crate::{Entity, LogId, Position, Text};

/// Says what one text of an earlier event is now.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RedactionReceipt {
    pub position: Position,
    pub field: String,
    pub digest: String,
}

impl RedactionReceipt {
    /// The bytes that a redaction signs. `previous` is the hash before its event, so the signature fits no other place.
    pub fn statement(previous: &str, all: &[Self]) -> String {
        let lines = all
            .iter()
            .map(|it| digest(&[&it.position.to_string(), &it.field, &it.digest]));
        lines.fold(
            format!("flightdeck-redaction-1\n{previous}"),
            |statement, line| statement + "\n" + &line,
        )
    }
}

/// The stream of what was done to the log itself: redactions and activations.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogAudit {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum LogAuditEvent {
    /// A secret was scrubbed from these texts, which now have these digests. The server signed that.
    Redacted {
        reason: Text,
        fields: Vec<RedactionReceipt>,
        #[serde(default)]
        public_key: String,
        #[serde(default)]
        signature: String,
    },
    /// The log was imported or restored, and from here on this copy is the one that is acted on.
    Activated {},
}

impl Entity for LogAudit {
    const KIND: &'static str = "log";

    type Id = LogId;
    type Opening = LogAuditEvent;
    type Command = LogAuditEvent;
    type Event = LogAuditEvent;
    type Error = Infallible;

    fn opened(event: LogAuditEvent) -> LogAuditEvent {
        event
    }

    fn begin(_: LogAuditEvent) -> Option<Self> {
        Some(Self {})
    }

    fn decide(&self, event: LogAuditEvent) -> Result<Vec<LogAuditEvent>, Infallible> {
        Ok(vec![event])
    }

    fn evolve(&mut self, _: LogAuditEvent) {}
}
