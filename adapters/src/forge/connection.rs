//! What all work on one connection shares: its HTTP client, its rate limit, and the replies that have an ETag.

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use chrono::{DateTime, Utc};
use flightdeck_domain::forge::Address;
use lru::LruCache;
use reqwest::Url;
use tokio::time::Instant;

use super::Result;
use super::error::unreachable;
use super::limits::Limits;
use super::reply::Reply;
use crate::http;

const TIMEOUT: Duration = Duration::from_secs(30);
const CACHED_REPLIES: NonZeroUsize = NonZeroUsize::new(1024).expect("not zero");
const CACHED_BYTES: usize = 16 << 20;

/// A handle on one forge. Its clones share a rate limit.
#[derive(Clone)]
pub struct ForgeConnection(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub client: reqwest::Client,
    pub limits: Mutex<Limits>,
    pub cache: Mutex<LruCache<Url, Reply>>,
    /// Held through each write. It says when the last one ended.
    pub writing: tokio::sync::Mutex<Option<Instant>>,
    pub naming: tokio::sync::Mutex<()>,
}

pub(super) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl ForgeConnection {
    pub fn to(address: &Address) -> Result<Self> {
        let client = http::builder(&address.url)
            .timeout(TIMEOUT)
            .build()
            .map_err(unreachable)?;
        let (limits, writing, naming) = Default::default();
        Ok(Self(Arc::new(Shared {
            client,
            limits,
            cache: Mutex::new(LruCache::new(CACHED_REPLIES)),
            writing,
            naming,
        })))
    }

    /// Set while a rate limit lasts.
    pub fn quiet_until(&self) -> Option<DateTime<Utc>> {
        locked(&self.0.limits)
            .quiet_until
            .filter(|until| *until > Utc::now())
    }

    pub(super) fn remember(&self, url: Url, reply: &Reply) {
        let mut cache = locked(&self.0.cache);
        cache.put(url, reply.clone());
        while cache
            .iter()
            .map(|(_, reply)| reply.body.len())
            .sum::<usize>()
            > CACHED_BYTES
        {
            cache.pop_lru();
        }
    }
}
