//! Keeps a leader that has been succeeded away from a machine.

use tokio::sync::{RwLock, watch};

use crate::host::HostError;

/// The newest epoch that a machine has seen, by which it refuses older leaders.
#[derive(Default)]
pub struct Fence {
    /// The highest that it has heard of.
    epoch: watch::Sender<u64>,
    /// Held for reading by each reconciler's order, and for writing while those of an earlier leader are ended.
    floor: RwLock<()>,
}

impl Fence {
    pub fn epoch(&self) -> u64 {
        *self.epoch.borrow()
    }

    /// If `epoch` is new, the requests under way are dropped, and no other passes until `settle` has ended what they left.
    pub async fn advance_to(&self, epoch: u64, settle: impl Future<Output = ()>) {
        if self
            .epoch
            .send_if_modified(|known| std::mem::replace(known, epoch.max(*known)) < epoch)
        {
            let _alone = self.floor.write().await;
            settle.await;
        }
    }

    /// Work with no epoch is a person's, and always passes.
    pub async fn pass<T>(
        &self,
        epoch: Option<u64>,
        settle: impl Future<Output = ()>,
        work: impl Future<Output = Result<T, HostError>>,
    ) -> Result<T, HostError> {
        let Some(epoch) = epoch else {
            return work.await;
        };
        self.advance_to(epoch, settle).await;
        let _floor = self.floor.read().await;
        let mut latest = self.epoch.subscribe();
        tokio::select! {
            biased;
            _ = latest.wait_for(|latest| *latest > epoch) => Err(HostError::succeeded()),
            answer = work => answer,
        }
    }
}
