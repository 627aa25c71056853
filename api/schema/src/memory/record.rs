//! Track records.

use async_graphql::SimpleObject;
use flightdeck_domain::memory::record;

use crate::scalar::{Usd, int};

/// How one agent and model has done in a project. Open and cancelled attempts count only in `attempts`.
#[derive(SimpleObject)]
pub struct TrackRecord {
    /// Its name. That of a `cmd:` agent includes its line.
    agent: String,
    /// The one that was chosen, or else the one that it reported using most.
    model: Option<String>,
    /// All that it has made.
    attempts: i32,
    /// Those that were accepted or rejected, or failed.
    decided: i32,
    /// Those that were accepted.
    accepted: i32,
    /// `accepted` over `decided`. Null when none is decided.
    accepted_share: Option<f64>,
    /// Those that landed.
    landed: i32,
    /// The cost of `pricedAttempts` over `pricedLandings`. Null when that is 0.
    cost_per_landed_usd: Option<Usd>,
    /// The decided attempts that have a cost.
    priced_attempts: i32,
    /// Those of them that landed.
    priced_landings: i32,
    /// From an attempt's start to the end of its last turn.
    median_seconds: Option<i32>,
    /// The decided attempts that have a time.
    timed_attempts: i32,
}

impl From<record::TrackRecord> for TrackRecord {
    fn from(record: record::TrackRecord) -> Self {
        Self {
            attempts: int(record.attempts),
            decided: int(record.decided),
            accepted: int(record.accepted),
            accepted_share: record.accepted_share(),
            landed: int(record.landed),
            cost_per_landed_usd: record.cost_per_landed().map(Usd),
            priced_attempts: int(record.priced.0),
            priced_landings: int(record.priced.1),
            median_seconds: record.median_seconds().map(int),
            timed_attempts: int(record.seconds.len()),
            agent: record.agent,
            model: record.model,
        }
    }
}
