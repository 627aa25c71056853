//! Checks a log against its hash chain, one event at a time.

use super::{LogError, Stored, digest};
use crate::{LogId, Position};

pub struct Verifier {
    position: Position,
    hash: String,
}

impl Verifier {
    pub fn new(log: &LogId) -> Self {
        Self { position: Position::START, hash: log.to_string() }
    }

    /// Checks that `stored` is the next event, exactly as it was written.
    pub fn check(&mut self, stored: &Stored) -> Result<(), LogError> {
        let position = self.position.next();
        let altered = |reason: &str| Err(LogError::Altered { position, reason: reason.to_owned() });
        if stored.position != position {
            return altered("it is missing");
        }
        if stored.hash != digest(&[&self.hash, &stored.record]) {
            return altered("its hash does not follow from its record and the event before");
        }
        let (record, content) = stored.parse()?;
        if record.envelope.position != position {
            return altered("its record names another position");
        }
        if !content.is_well_formed() || content.digests() != record.digests {
            return altered("its text does not match the digests in its record");
        }
        (self.position, self.hash) = (position, stored.hash.clone());
        Ok(())
    }

    /// Checks that the events so far end where the log says that it does.
    pub fn finish(self, head: Position, head_hash: &str) -> Result<(), LogError> {
        if self.position != head {
            return Err(LogError::Altered { position: self.position.next(), reason: "it is missing".into() });
        }
        if self.hash != head_hash {
            return Err(LogError::Altered { position: head, reason: "its hash is not the one at the head".into() });
        }
        Ok(())
    }
}
