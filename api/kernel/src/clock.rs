//! The one clock of the server, which dates events and decides what is due. The databases keep microseconds.
//!
//! The tests' own build of the program sets it. The one that users install has no way to.

use std::sync::OnceLock;

use chrono::{DateTime, SubsecRound, Utc};

static SET: OnceLock<fn() -> Option<DateTime<Utc>>> = OnceLock::new();

/// From now on it is whatever time `read` gives, if it gives one.
pub fn inject(read: fn() -> Option<DateTime<Utc>>) {
    SET.get_or_init(|| read);
}

#[expect(clippy::disallowed_methods, reason = "this is the one place")]
pub fn now() -> DateTime<Utc> {
    SET.get()
        .and_then(|read| read())
        .unwrap_or_else(Utc::now)
        .trunc_subsecs(6)
}
