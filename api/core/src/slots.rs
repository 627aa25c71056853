//! The slots for stages on which checks run. Projects share them fairly.

use std::sync::Mutex;

use flightdeck_domain::ProjectId;
use flightdeck_domain::worktree::Worktree;
use flightdeck_kernel::mutex::lock;
use flightdeck_projections::Shared;
use tokio::sync::Notify;

/// The queue for running checks.
pub struct Slots {
    size: usize,
    /// The oldest first.
    claims: Mutex<Vec<Claim>>,
    changed: Notify,
}

struct Claim {
    ticket: u64,
    project: ProjectId,
    worktree: String,
    is_held: bool,
}

/// A place in the queue, and then a slot, until it is dropped.
pub struct Slot<'a> {
    slots: &'a Slots,
    ticket: u64,
}

impl Slots {
    pub fn new(size: usize) -> Self {
        Self {
            size: size.max(1),
            claims: Mutex::default(),
            changed: Notify::new(),
        }
    }

    pub async fn acquire(&self, row: &Shared<Worktree>) -> Slot<'_> {
        self.acquire_for(row.plan.project.clone(), row.id.clone())
            .await
    }

    async fn acquire_for(&self, project: ProjectId, worktree: String) -> Slot<'_> {
        let slot = Slot {
            slots: self,
            ticket: rand::random(),
        };
        lock(&self.claims).push(Claim {
            ticket: slot.ticket,
            project,
            worktree,
            is_held: false,
        });
        loop {
            let changed = self.changed.notified();
            if self.take(slot.ticket) {
                self.changed.notify_waiters();
                return slot;
            }
            changed.await;
        }
    }

    /// A free slot goes to the oldest claim of the project that holds the fewest.
    fn take(&self, ticket: u64) -> bool {
        let mut claims = lock(&self.claims);
        let held = Vec::from_iter(
            claims
                .iter()
                .filter(|it| it.is_held)
                .map(|it| it.project.clone()),
        );
        let waiting = claims
            .iter_mut()
            .filter(|it| !it.is_held && held.len() < self.size);
        let next = waiting.min_by_key(|claim| {
            held.iter()
                .filter(|project| **project == claim.project)
                .count()
        });
        next.filter(|claim| claim.ticket == ticket)
            .map(|claim| claim.is_held = true)
            .is_some()
    }

    /// Whether something waits for a slot on the worktree's account, and nothing runs.
    pub fn is_waiting(&self, worktree: &str) -> bool {
        let claims = lock(&self.claims);
        let mut own = claims
            .iter()
            .filter(|claim| claim.worktree == worktree)
            .peekable();
        own.peek().is_some() && own.all(|claim| !claim.is_held)
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        lock(&self.slots.claims).retain(|claim| claim.ticket != self.ticket);
        self.slots.changed.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_free_slot_goes_to_the_project_that_holds_fewest() {
        let slots = Slots::new(2);
        let ask = |project: &str, worktree: &str| {
            Box::pin(slots.acquire_for(project.into(), worktree.into()))
        };
        let mut held = vec![ask("busy", "1").await, ask("busy", "2").await];
        let mut earlier = ask("busy", "3");
        let mut later = ask("other", "4");
        assert!((&mut earlier).now_or_never().is_none() && (&mut later).now_or_never().is_none());
        assert!(slots.is_waiting("4") && !slots.is_waiting("1"));
        held.pop();
        assert!((&mut earlier).now_or_never().is_none() && later.now_or_never().is_some());
    }
}
