//! How long to wait before another try.

use std::time::Duration;

/// A pause that doubles with each failure.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    pub first: Duration,
    pub longest: Duration,
}

impl Backoff {
    /// The pause when `earlier` pauses have gone before it.
    pub fn after(self, earlier: u32) -> Duration {
        self.first
            .saturating_mul(2u32.saturating_pow(earlier))
            .min(self.longest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_doubles_up_to_its_bound_however_many_failures_there_are() {
        let backoff = Backoff {
            first: Duration::from_secs(1),
            longest: Duration::from_secs(60),
        };
        assert_eq!(
            [0, 1, 5, 6, u32::MAX].map(|earlier| backoff.after(earlier).as_secs()),
            [1, 2, 32, 60, 60]
        );
    }
}
