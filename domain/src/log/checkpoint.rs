//! A signed statement of where a log stood. Whoever holds one can tell if the chain was later recomputed or cut.

use chrono::{DateTime, SecondsFormat, Utc};
use serde::{Deserialize, Serialize};

use crate::{LogId, Position};

/// A server's signature on the log's hash at one position.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Checkpoint {
    pub log_id: LogId,
    /// In decimal, as the API writes positions.
    pub position: String,
    pub hash: String,
    /// Kept as it was signed.
    pub at: String,
    /// Ed25519, in hexadecimal, as is the signature.
    pub public_key: String,
    pub signature: String,
}

impl Checkpoint {
    pub fn unsigned(log_id: LogId, position: Position, hash: String, at: DateTime<Utc>) -> Self {
        let position = position.to_string();
        let at = at.to_rfc3339_opts(SecondsFormat::Secs, true);
        Self {
            log_id,
            position,
            hash,
            at,
            public_key: String::new(),
            signature: String::new(),
        }
    }

    /// The bytes that are signed.
    pub fn statement(&self) -> String {
        [
            "flightdeck-checkpoint-1",
            self.log_id.as_str(),
            &self.position,
            &self.hash,
            &self.at,
        ]
        .join("\n")
    }

    /// One that cannot be read lies past the end of any log.
    pub fn position(&self) -> Position {
        Position(self.position.parse().unwrap_or(i64::MAX))
    }
}

/// Whose signatures count, on checkpoints and on redactions.
pub struct Trust {
    /// Separated by commas, since a log that was imported has had more than one. With `None`, any key will do.
    pub keys: Option<String>,
    /// Whether a statement, a public key and a signature belong together.
    pub holds: fn(&str, &str, &str) -> bool,
}

impl Trust {
    /// What is wrong with a signature, as the end of a sentence about the thing that bears it.
    pub fn fault(&self, statement: &str, key: &str, signature: &str) -> Option<String> {
        if !(self.holds)(statement, key, signature) {
            return Some("is not as it was signed".into());
        }
        let is_known = self
            .keys
            .as_ref()?
            .split(',')
            .any(|known| known.trim().eq_ignore_ascii_case(key));
        (!is_known).then(|| format!("was signed by another key, {key}"))
    }
}
