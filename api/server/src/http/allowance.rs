//! What one token may ask of this server, so that a client in a loop cannot crowd out the others.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use flightdeck_domain::{Code, Problem};
use flightdeck_kernel::Actor;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A token that has been quiet may spend this many seconds' worth at once.
const BURST_SECONDS: NonZeroU32 = NonZeroU32::new(10).unwrap();
/// Each run of an agent has a token of its own, so those that have gone quiet are forgotten.
const REMEMBERED: usize = 10_000;

#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    pub requests_per_second: NonZeroU32,
    pub subscriptions: usize,
}

impl Default for Allowance {
    fn default() -> Self {
        Self {
            requests_per_second: const { NonZeroU32::new(20_000).unwrap() },
            subscriptions: 5000,
        }
    }
}

pub(super) struct Accounts {
    allowance: Allowance,
    requests: DefaultKeyedRateLimiter<String>,
    /// Each is kept alive by its permits.
    subscriptions: Mutex<HashMap<String, Weak<Semaphore>>>,
}

impl Accounts {
    pub fn new(allowance: Allowance) -> Self {
        let rate = allowance.requests_per_second;
        let requests = RateLimiter::keyed(
            Quota::per_second(rate).allow_burst(rate.saturating_mul(BURST_SECONDS)),
        );
        Self {
            allowance,
            requests,
            subscriptions: Mutex::default(),
        }
    }

    pub fn charge(&self, actor: &Actor) -> Result<(), Problem> {
        if self.requests.len() > REMEMBERED {
            self.requests.retain_recent();
        }
        self.requests.check_key(&actor.name).map_err(|_| {
            let message = format!(
                "this token sends more than {} requests a second",
                self.allowance.requests_per_second
            );
            Problem::new(
                Code::RateLimited,
                message,
                "slow down, or raise the `max_requests_per_second` setting.",
            )
        })
    }

    /// A place for one subscription, until it is dropped.
    pub fn seat(&self, actor: &Actor) -> Result<OwnedSemaphorePermit, Problem> {
        let mut all = self
            .subscriptions
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let seats = all
            .get(&actor.name)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| {
                let seats = Arc::new(Semaphore::new(self.allowance.subscriptions));
                all.retain(|_, seats| seats.strong_count() > 0);
                all.insert(actor.name.clone(), Arc::downgrade(&seats));
                seats
            });
        seats.try_acquire_owned().map_err(|_| {
            let message = format!(
                "this token has {} subscriptions open",
                self.allowance.subscriptions
            );
            Problem::new(
                Code::RateLimited,
                message,
                "end some, or raise the `max_subscriptions` setting.",
            )
        })
    }
}
