//! The stored form of an event, and the hash chain over it. `docs/verifying.md` gives the format to outsiders.

mod audit;
mod chain;
mod checkpoint;
mod content;
mod export;
mod scrub;
mod upcast;

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

pub use self::audit::{LogAudit, LogAuditEvent, RedactionReceipt};
pub use self::chain::{Redacted, Verified, Verifier};
pub use self::checkpoint::{Checkpoint, Trust};
use self::content::Content;
pub use self::content::Salt;
pub use self::export::{EventLine, ExportLine, LastLine};
pub use self::scrub::Scrubber;
pub(crate) use self::scrub::forms_of;
pub(crate) use self::upcast::Upcasters;
use crate::{Code, Event, Explain, FlightId, Position, Text};

/// The actor of events that Flightdeck appends by itself. No token may take this name.
pub const SYSTEM_ACTOR: &str = "flightdeck";

/// What every event has besides its data: its place in the log, its time, its actor and its cause.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    pub position: Position,
    pub stream: String,
    /// Counts from 1 in each stream.
    pub stream_version: i64,
    #[serde(rename = "type")]
    pub type_name: String,
    pub type_version: u32,
    /// Never earlier than that of the event before, unless the clock was over a minute ahead then.
    pub at: DateTime<Utc>,
    /// The name of the token that asked for this, or [`SYSTEM_ACTOR`].
    pub actor: String,
    /// The event that this one follows from. The first event of a request has none.
    pub causation: Option<Position>,
    /// The first event of the request that set this chain of events off.
    pub correlation: Position,
    pub flight: Option<FlightId>,
    /// On the last event of a mutation that came with an idempotency key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idempotency: Option<Idempotency>,
}

impl Envelope {
    /// Whether it only tells what an agent wrote, as most events do.
    pub fn is_output(&self) -> bool {
        self.type_name.starts_with("conversation.output_")
    }
}

/// What a command's last event keeps, so that a repeat of the command is known.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Idempotency {
    #[serde(flatten)]
    pub request: RequestDigest,
    /// What the mutation answered with, so that a repeat can answer the same.
    pub reply: Value,
}

/// Recognises a repeated mutation without holding its key or its input.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequestDigest {
    pub key: String,
    pub input: String,
}

impl RequestDigest {
    /// The key salts the input's digest, so that redacted text cannot be guessed from it.
    pub fn new(actor: &str, mutation: &str, key: &str, input: &str) -> Self {
        Self {
            key: digest(&[actor, mutation, key]),
            input: digest(&[key, input]),
        }
    }
}

/// SHA-256, in hexadecimal, of `parts` joined by line feeds.
pub fn digest(parts: &[&str]) -> String {
    let mut hasher = Sha256::new();
    for (index, part) in parts.iter().enumerate() {
        if index > 0 {
            hasher.update(b"\n");
        }
        hasher.update(part);
    }
    hex::encode(hasher.finalize())
}

/// An event, read back and brought up to the current version.
#[derive(Clone, Debug, PartialEq)]
pub struct Recorded {
    pub envelope: Envelope,
    pub event: Event,
}

/// An event as the database holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stored {
    pub position: Position,
    /// The hashed bytes: the envelope, the data, and a digest of each text. Never rewritten.
    pub record: String,
    /// The texts, each with its salt.
    pub content: String,
    pub hash: String,
}

/// An event as it was written, for those who read the log rather than fold it.
#[derive(Clone, Debug)]
pub struct Unfolded {
    pub envelope: Envelope,
    pub data: Value,
    pub content: BTreeMap<String, Text>,
    /// For each text that is no longer as it was written, the latest redaction of it.
    pub redacted_by: BTreeMap<String, Position>,
    pub hash: String,
}

#[derive(Serialize, Deserialize)]
struct Record {
    envelope: Envelope,
    data: Value,
    digests: BTreeMap<String, String>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum LogError {
    #[error("event {position} cannot be read: {reason}")]
    Malformed { position: Position, reason: String },
    #[error(
        "event {position} is version {version} of `{type_name}`, which only a newer Flightdeck can read"
    )]
    TooNew {
        position: Position,
        type_name: String,
        version: u32,
    },
    #[error("the log was altered at event {position}: {reason}")]
    Altered { position: Position, reason: String },
}

impl LogError {
    fn malformed(position: Position) -> impl Fn(serde_json::Error) -> Self {
        move |error| Self::Malformed {
            position,
            reason: error.to_string(),
        }
    }
}

impl Explain for LogError {
    fn code(&self) -> Code {
        Code::LogUnreadable
    }

    fn hint(&self) -> String {
        match self {
            Self::TooNew { .. } => "upgrade Flightdeck.",
            Self::Malformed { .. } => {
                "upgrade Flightdeck if a newer one wrote this log, or else restore a backup."
            }
            Self::Altered { .. } => {
                "trust nothing from that event on, and go back to a copy that verifies."
            }
        }
        .into()
    }
}

impl Recorded {
    /// The version that new events of this type are written in.
    pub fn current_version(type_name: &str) -> u32 {
        Upcasters::CURRENT.version_of(type_name)
    }

    /// The event with every text masked that it holds whole.
    pub fn masked(self, masker: &crate::secret::Masker) -> Result<Self, LogError> {
        let malformed = LogError::malformed(self.envelope.position);
        let mut fields = self.event.fields().map_err(&malformed)?;
        let mut content = Content::split_off(&mut fields, Salt::default);
        content.mask(masker);
        content.put_back(&mut fields).map_err(&malformed)?;
        Ok(Self {
            event: Event::from_fields(&self.envelope.type_name, fields).map_err(&malformed)?,
            ..self
        })
    }

    /// Splits the text off, and chains the rest to `previous`: the hash of the event before, or the log's id.
    pub fn seal(&self, previous: &str, salt: impl FnMut() -> Salt) -> Result<Stored, LogError> {
        let position = self.envelope.position;
        let malformed = LogError::malformed(position);
        let mut data = self.event.fields().map_err(&malformed)?;
        let content = Content::split_off(&mut data, salt);
        let record = Record {
            envelope: self.envelope.clone(),
            data,
            digests: content.digests(),
        };
        let record = serde_json::to_string(&record).map_err(&malformed)?;
        let content = serde_json::to_string(&content).map_err(&malformed)?;
        Ok(Stored {
            position,
            hash: digest(&[previous, &record]),
            record,
            content,
        })
    }
}

impl Stored {
    pub fn read(&self) -> Result<Recorded, LogError> {
        self.read_with(&Upcasters::CURRENT)
    }

    fn read_with(&self, upcasters: &Upcasters) -> Result<Recorded, LogError> {
        let (
            Record {
                envelope,
                data: mut fields,
                ..
            },
            content,
        ) = self.parse()?;
        let malformed = LogError::malformed(self.position);
        content.put_back(&mut fields).map_err(&malformed)?;
        upcasters.bring_up_to_date(&envelope, &mut fields)?;
        Ok(Recorded {
            event: Event::from_fields(&envelope.type_name, fields).map_err(&malformed)?,
            envelope,
        })
    }

    pub fn unfolded(&self) -> Result<Unfolded, LogError> {
        let (Record { envelope, data, .. }, content) = self.parse()?;
        let redacted_by = content.redactions();
        Ok(Unfolded {
            envelope,
            data,
            content: content.into_texts(),
            redacted_by,
            hash: self.hash.clone(),
        })
    }

    /// What a redaction must have said of each text that is not as it was written.
    pub fn receipts_due(&self) -> Result<Vec<RedactionReceipt>, LogError> {
        let (record, content) = self.parse()?;
        let changed = content
            .digests()
            .into_iter()
            .filter(|(field, digest)| record.digests.get(field) != Some(digest));
        Ok(changed
            .map(|(field, digest)| RedactionReceipt {
                position: self.position,
                field,
                digest,
            })
            .collect())
    }

    /// Puts new texts in, each under a new salt. `by` is the position of the event that will vouch for them.
    pub fn redact(
        &mut self,
        texts: Vec<(String, Text)>,
        by: Position,
        mut salt: impl FnMut() -> Salt,
    ) -> Result<Vec<RedactionReceipt>, LogError> {
        let mut content = self.parse()?.1;
        let position = self.position;
        let vouch = |(field, text): (String, Text)| RedactionReceipt {
            position,
            digest: content.replace(&field, text, by, salt()),
            field,
        };
        let receipts = texts.into_iter().map(vouch).collect();
        self.content = serde_json::to_string(&content).map_err(LogError::malformed(position))?;
        Ok(receipts)
    }

    fn parse(&self) -> Result<(Record, Content), LogError> {
        let malformed = LogError::malformed(self.position);
        Ok((
            serde_json::from_str(&self.record).map_err(&malformed)?,
            serde_json::from_str(&self.content).map_err(&malformed)?,
        ))
    }
}

#[cfg(test)]
mod tests;
