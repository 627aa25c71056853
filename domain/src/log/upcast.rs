//! Event versions. A stored event is never rewritten; it is brought up to date each time it is read.

use serde_json::Value;

use super::{Envelope, LogError};

/// Rewrites the fields of one event type, texts included, from one version to the next.
pub(crate) type Upcaster = (&'static str, fn(&mut Value));

/// In order: a type's first entry leads from version 1 to 2, its second from 2 to 3, and so on.
pub(crate) struct Upcasters(pub(super) &'static [Upcaster]);

impl Upcasters {
    /// To change an event's shape, append an entry here. That alone raises the version that is written.
    pub const CURRENT: Self = Self(&[]);

    pub fn version_of(&self, type_name: &str) -> u32 {
        1 + self.steps(type_name).count() as u32
    }

    pub(super) fn bring_up_to_date(
        &self,
        envelope: &Envelope,
        fields: &mut Value,
    ) -> Result<(), LogError> {
        let type_name = &envelope.type_name;
        let version = envelope.type_version;
        if version > self.version_of(type_name) {
            return Err(LogError::TooNew {
                position: envelope.position,
                type_name: type_name.clone(),
                version,
            });
        }
        self.steps(type_name)
            .skip(version.saturating_sub(1) as usize)
            .for_each(|step| step(fields));
        Ok(())
    }

    fn steps(&self, type_name: &str) -> impl Iterator<Item = fn(&mut Value)> {
        self.0
            .iter()
            .filter(move |(name, _)| *name == type_name)
            .map(|(_, step)| *step)
    }
}
