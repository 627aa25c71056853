//! What shows that the log is whole: checkpoints, verification and exports.

use async_graphql::{ID, InputObject, SimpleObject};
use flightdeck_audit::{ExportPage, Verification};
use flightdeck_domain::log;

use crate::scalar::{Position, Time, int};
use crate::text::{Problem, plain};

/// A signed statement of where the log stood. Keep it elsewhere, and a chain that is later recomputed or cut fails it.
#[derive(SimpleObject, InputObject)]
#[graphql(input_name = "CheckpointInput")]
pub struct Checkpoint {
    /// The log.
    log_id: ID,
    /// Its head.
    position: Position,
    /// The hash at that head.
    hash: String,
    /// When it was signed, exactly as that is written in the statement.
    at: String,
    /// The server's Ed25519 key, in hexadecimal.
    public_key: String,
    /// In hexadecimal. docs/verifying.md says of what.
    signature: String,
}

impl From<log::Checkpoint> for Checkpoint {
    fn from(it: log::Checkpoint) -> Self {
        let position = Position(it.position());
        let log::Checkpoint {
            log_id,
            hash,
            at,
            public_key,
            signature,
            ..
        } = it;
        Self {
            log_id: log_id.into(),
            position,
            hash,
            at,
            public_key,
            signature,
        }
    }
}

impl From<Checkpoint> for log::Checkpoint {
    fn from(
        Checkpoint {
            log_id,
            position,
            hash,
            at,
            public_key,
            signature,
        }: Checkpoint,
    ) -> Self {
        Self {
            log_id: log_id.0.into(),
            position: position.0.to_string(),
            hash,
            at,
            public_key,
            signature,
        }
    }
}

/// The result of checking the whole log against its hash chain and its checkpoints.
#[derive(SimpleObject)]
pub struct LogVerification {
    /// The head of the log when the check began.
    position: Position,
    /// The hash at that head.
    hash: String,
    /// How many checkpoints it was found to match.
    checkpoints: i32,
    /// How many times it has been redacted.
    redactions: i32,
    /// Each of those times, oldest first.
    redacted: Vec<Redacted>,
    /// The key that this server signs with.
    public_key: String,
    /// The first thing that is wrong. Null when the log is whole.
    problem: Option<Problem>,
}

/// A redaction. The log proves who signed for its texts as they are now, and not what they were.
#[derive(SimpleObject)]
struct Redacted {
    /// Its event.
    position: Position,
    /// When.
    at: Time,
    /// The name of the token that asked for it.
    actor: String,
    /// Why.
    reason: String,
    /// The events whose texts it changed.
    events: Vec<Position>,
    /// The key that signed it.
    public_key: String,
}

impl From<log::Redacted> for Redacted {
    fn from(
        log::Redacted {
            envelope,
            reason,
            events,
            public_key,
        }: log::Redacted,
    ) -> Self {
        let position = Position(envelope.position);
        let at = Time(envelope.at);
        let events = events.into_iter().map(Position);
        Self {
            position,
            at,
            actor: envelope.actor,
            reason: plain(&reason),
            events: events.collect(),
            public_key,
        }
    }
}

impl From<Verification> for LogVerification {
    fn from(
        Verification {
            position,
            hash,
            public_key,
            outcome,
        }: Verification,
    ) -> Self {
        let log::Verified {
            checkpoints,
            redactions,
        } = outcome.clone().unwrap_or_default();
        Self {
            position: Position(position),
            hash,
            checkpoints: int(checkpoints),
            redactions: int(redactions.len()),
            redacted: redactions.into_iter().map(Into::into).collect(),
            public_key,
            problem: outcome.err().map(Problem::from),
        }
    }
}

/// A part of an export. The parts, joined, are the file.
#[derive(SimpleObject)]
pub struct LogExport {
    /// JSON Lines.
    lines: String,
    /// Pass it as `after` for the next part. Null when this one is the last line, which is given only if the whole log
    /// verifies.
    next: Option<Position>,
}

impl From<ExportPage> for LogExport {
    fn from(page: ExportPage) -> Self {
        Self {
            lines: page.lines,
            next: page.next.map(Position),
        }
    }
}
