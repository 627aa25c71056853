//! Makes ids, and finds what a typed one names.

use flightdeck_domain::{Id, Problem, ShortId, Shortened, boxed};
use flightdeck_projections::lookup::Alias;

use crate::Result;
use crate::log::Log;

/// A ULID, so that ids made close in time lie close in an index. Its end is random, and gives the short id.
pub fn fresh<I: Id>() -> I {
    I::compose(&ulid::Ulid::new().to_string().to_ascii_lowercase())
}

/// `typed` as a full id, if it has the form of one.
pub fn full<I: Id>(typed: &str) -> Option<I> {
    let typed = typed.trim().to_ascii_lowercase();
    let unique = typed.strip_prefix(I::PREFIX)?.strip_prefix('_')?;
    unique
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric())
        .then(|| typed.clone().into())
}

pub fn not_found(kind: &str, typed: &str, hint: &str) -> Problem {
    Problem::not_found(kind, typed, hint)
}

/// The full id for a full or a short one. Whether anything has a full id is left to the caller to find.
#[boxed]
pub async fn full_id<I: Shortened>(log: &Log, typed: &str) -> Result<Option<I>> {
    match full(typed) {
        Some(id) => Ok(Some(id)),
        None => alias(log, ShortId::typed::<I>(typed).as_str()).await,
    }
}

#[boxed]
pub async fn alias<I: Id>(log: &Log, name: &str) -> Result<Option<I>> {
    Ok(log
        .view::<Alias>(name)
        .await?
        .map(|alias| alias.stream.clone().into()))
}
