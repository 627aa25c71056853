//! How often to ask a run how it stands.

use std::time::Duration;

use flightdeck_domain::boxed;

/// Paces a loop that polls: quick while things happen, and ever slower while they do not.
pub struct Pace(Duration);

impl Pace {
    const QUICKEST: Duration = Duration::from_millis(5);
    const SLOWEST: Duration = Duration::from_millis(200);

    #[boxed]
    pub async fn rest(&mut self) {
        tokio::time::sleep(self.0).await;
        self.0 = self.0.mul_f32(1.25).min(Self::SLOWEST);
    }
}

impl Default for Pace {
    fn default() -> Self {
        Self(Self::QUICKEST)
    }
}
