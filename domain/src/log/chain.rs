//! Checks a log against its hash chain and its checkpoints, one event at a time.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Checkpoint, Envelope, LogAuditEvent, LogError, RedactionReceipt, Stored, Trust, digest,
};
use crate::{Event, LogId, Position, Text};

/// Checks a log's hash chain, its checkpoints and its redactions, an event at a time.
pub struct Verifier {
    trust: Trust,
    position: Position,
    hash: String,
    /// The texts that say they were redacted, by the event that must vouch for them.
    unvouched: BTreeMap<Position, BTreeSet<RedactionReceipt>>,
    /// The hashes that are still to be met, each with the time at which it was signed.
    expected: BTreeMap<Position, Vec<(String, String)>>,
    /// The latest position at which a checkpoint held.
    vouched: Position,
    verified: Verified,
}

/// What was found in a log that is whole.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verified {
    pub checkpoints: usize,
    pub redactions: Vec<Redacted>,
}

/// A redaction whose signature held. The chain cannot say what its texts were before, so each is told to the reader.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Redacted {
    pub envelope: Envelope,
    pub reason: Text,
    /// The events whose texts it changed, in order.
    pub events: Vec<Position>,
    pub public_key: String,
}

fn altered(position: Position, reason: impl Into<String>) -> LogError {
    LogError::Altered {
        position,
        reason: reason.into(),
    }
}

impl Verifier {
    pub fn new(log: &LogId, trust: Trust) -> Self {
        let (position, unvouched, expected, vouched, verified) = Default::default();
        Self {
            trust,
            position,
            hash: log.to_string(),
            unvouched,
            expected,
            vouched,
            verified,
        }
    }

    /// For the events after a checkpoint alone. They follow from it only if nothing up to it was recomputed.
    pub fn after(checkpoint: &Checkpoint, trust: Trust) -> Self {
        let position = checkpoint.position();
        let hash = checkpoint.hash.clone();
        Self {
            position,
            hash,
            vouched: position,
            ..Self::new(&checkpoint.log_id, trust)
        }
    }

    /// Its signature has been checked, and its position is still to come.
    pub fn expect(&mut self, checkpoint: &Checkpoint) {
        self.expected
            .entry(checkpoint.position())
            .or_default()
            .push((checkpoint.hash.clone(), checkpoint.at.clone()));
    }

    /// The hash that the next event must follow from.
    pub fn hash(&self) -> &str {
        &self.hash
    }

    /// Checks that `stored` is the next event, exactly as it was written or as a later event says that it now is.
    pub fn check(&mut self, stored: &Stored) -> Result<(), LogError> {
        let position = self.position.next();
        if stored.position != position {
            return Err(altered(
                position,
                format!("event {} stands in its place", stored.position),
            ));
        }
        if stored.hash != digest(&[&self.hash, &stored.record]) {
            return Err(altered(
                position,
                "its hash does not follow from its record and the event before",
            ));
        }
        let (record, content) = stored.parse()?;
        if record.envelope.position != position {
            return Err(altered(position, "its record names another position"));
        }
        let (digests, mismatch) = (content.digests(), || {
            altered(
                position,
                "its text does not match the digests in its record",
            )
        });
        if !content.is_well_formed() || !digests.keys().eq(record.digests.keys()) {
            return Err(mismatch());
        }
        for (field, digest) in digests
            .into_iter()
            .filter(|(field, digest)| record.digests[field] != *digest)
        {
            let by = content
                .redacted_by(&field)
                .filter(|by| *by > position)
                .ok_or_else(mismatch)?;
            self.unvouched
                .entry(by)
                .or_default()
                .insert(RedactionReceipt {
                    position,
                    field,
                    digest,
                });
        }
        let mut due = self.unvouched.remove(&position).unwrap_or_default();
        if record.envelope.type_name == "log.redacted"
            && let Event::LogAudit(LogAuditEvent::Redacted {
                reason,
                fields,
                public_key,
                signature,
            }) = stored.read()?.event
        {
            if let Some(fault) = self.trust.fault(
                &RedactionReceipt::statement(&self.hash, &fields),
                &public_key,
                &signature,
            ) {
                let first = due.first().map_or(position, |text| text.position);
                return Err(altered(
                    first,
                    format!("the redaction at event {position} {fault}"),
                ));
            }
            fields.iter().for_each(|receipt| _ = due.remove(receipt));
            let events = Vec::from_iter(BTreeSet::from_iter(
                fields.iter().map(|receipt| receipt.position),
            ));
            self.verified.redactions.push(Redacted {
                envelope: record.envelope,
                reason,
                events,
                public_key,
            });
        }
        due.first().map_or(Ok(()), Self::unvouched)?;
        self.position = position;
        self.hash = stored.hash.clone();
        self.meet_checkpoints()
    }

    fn unvouched(text: &RedactionReceipt) -> Result<(), LogError> {
        Err(altered(
            text.position,
            format!(
                "its `{}` was changed, and no redaction vouches for that",
                text.field
            ),
        ))
    }

    /// A chain that was recomputed is whole in itself, so all that can be said is between which checkpoints it changed.
    fn meet_checkpoints(&mut self) -> Result<(), LogError> {
        let position = self.position;
        let Some(signed) = self.expected.remove(&position) else {
            return Ok(());
        };
        if let Some((_, at)) = signed.iter().find(|(hash, _)| *hash != self.hash) {
            let reason = format!(
                "it, or one after it up to event {position}, is not as it was signed at {at}. The chain was recomputed"
            );
            return Err(altered(self.vouched.next(), reason));
        }
        self.vouched = position;
        self.verified.checkpoints += signed.len();
        Ok(())
    }

    /// Checks that the events so far end where the log says that it does, and that nothing which was promised is left.
    pub fn finish(mut self, head: Position, head_hash: &str) -> Result<Verified, LogError> {
        if self.position != head {
            return Err(altered(
                self.position.min(head).next(),
                format!(
                    "the log says that it ends at {head}, and it ends at {}",
                    self.position
                ),
            ));
        }
        if self.hash != head_hash {
            return Err(altered(head, "its hash is not the one at the head"));
        }
        self.expected.remove(&Position::START);
        match self.expected.last_key_value() {
            Some((signed, _)) => Err(altered(
                head.next(),
                format!("it is missing, though a checkpoint was signed at event {signed}"),
            )),
            // Last, since a cut that takes a redaction with it leaves its texts unvouched.
            None => self
                .unvouched
                .values()
                .flatten()
                .min()
                .map_or(Ok(()), Self::unvouched)
                .map(|()| self.verified),
        }
    }
}
