//! One try of a reconciler at one item.
//!
//! When a link is cut under it, nobody knows what the host has done. Reconcilers already get over that, since a crash
//! leaves the same doubt. So the cut is made into one: from then on the try reaches no host and records nothing.

use std::sync::{Arc, OnceLock};

use flightdeck_domain::{Code, Problem};

use crate::host::HostError;

tokio::task_local! {
    static CURRENT: Arc<FencedTry>;
}

/// A reconciler's try, with its leader's epoch and whether a link was cut under it.
pub struct FencedTry {
    pub epoch: u64,
    cut: OnceLock<Problem>,
}

impl FencedTry {
    pub fn current() -> Option<Arc<Self>> {
        CURRENT.try_with(Arc::clone).ok()
    }

    /// Whatever `work` made of a cut, that is its error.
    pub async fn run<T>(
        epoch: u64,
        work: impl Future<Output = Result<T, Problem>>,
    ) -> Result<T, Problem> {
        let fenced_try = Arc::new(Self {
            epoch,
            cut: OnceLock::new(),
        });
        let outcome = CURRENT.scope(fenced_try.clone(), work).await;
        fenced_try.cut.get().map_or(outcome, |cut| Err(cut.clone()))
    }

    /// For a question whose failure the try can do without.
    pub async fn aside<T>(work: impl Future<Output = T>) -> T {
        match Self::current() {
            Some(fenced_try) => {
                CURRENT
                    .scope(
                        Arc::new(Self {
                            epoch: fenced_try.epoch,
                            cut: OnceLock::new(),
                        }),
                        work,
                    )
                    .await
            }
            None => work.await,
        }
    }

    pub fn go_on(&self) -> Result<(), HostError> {
        self.cut
            .get()
            .map_or(Ok(()), |cut| Err(HostError::Reported(cut.clone())))
    }

    pub(super) fn note(&self, error: &HostError) {
        if let HostError::Reported(
            problem @ Problem {
                code: Code::HostUnreachable,
                ..
            },
        ) = error
        {
            self.cut.get_or_init(|| problem.clone());
        }
    }
}
