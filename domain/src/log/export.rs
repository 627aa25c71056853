//! The lines of an export. `docs/verifying.md` gives the format to outsiders.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Checkpoint, LogError, Record, Stored};
use crate::Position;

/// `record` comes first, so that a reader finds its bytes without writing them anew.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EventLine {
    record: Box<RawValue>,
    /// The hash before it. On the first line that is the log's id.
    pub previous: String,
    hash: String,
    content: Box<RawValue>,
    /// The whole of each long text, by its SHA-256.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, String>,
}

/// The line that ends an export, by which a cut one is known.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LastLine {
    pub count: Position,
    pub hash: String,
    pub checkpoint: Checkpoint,
}

/// One line of an export.
pub enum ExportLine {
    Event(EventLine),
    Last(Box<LastLine>),
}

impl ExportLine {
    pub fn read(line: &str) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Sort {
            count: Option<serde::de::IgnoredAny>,
        }
        Ok(match serde_json::from_str::<Sort>(line)?.count {
            Some(_) => Self::Last(serde_json::from_str(line)?),
            None => Self::Event(serde_json::from_str(line)?),
        })
    }
}

impl EventLine {
    pub fn new(
        stored: Stored,
        previous: String,
        files: BTreeMap<String, String>,
    ) -> Result<Self, LogError> {
        let raw = |json| RawValue::from_string(json).map_err(LogError::malformed(stored.position));
        Ok(Self {
            record: raw(stored.record)?,
            previous,
            hash: stored.hash,
            content: raw(stored.content)?,
            files,
        })
    }

    pub fn stored(&self) -> serde_json::Result<Stored> {
        let position = serde_json::from_str::<Record>(self.record.get())?
            .envelope
            .position;
        Ok(Stored {
            position,
            record: self.record.get().into(),
            content: self.content.get().into(),
            hash: self.hash.clone(),
        })
    }
}
