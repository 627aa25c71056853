//! The steps of a reconciler's work on one item. A step ends when it is recorded, nearly always by an append.
//!
//! The tests' own build of the program makes steps fail. The one that users install has no way to.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use flightdeck_domain::{Code, Problem};

use crate::Result;

/// The name of the step that is all the work on an item.
pub const WHOLE: &str = "whole";

/// One side of a step.
pub struct Edge<'a> {
    pub reconciler: &'static str,
    pub item: &'a str,
    /// The type of the first event that it appends, a word for what else it records, or [`WHOLE`].
    pub step: &'a str,
    /// Before it, what was done outside is not in the log. After it, that is in the log, and the reconciler is not told.
    pub is_after: bool,
}

static FAILS: OnceLock<fn(&Edge<'_>) -> bool> = OnceLock::new();

/// From now on, a reconciler fails at each edge that `fails` is true of.
pub fn inject(fails: fn(&Edge<'_>) -> bool) {
    FAILS.get_or_init(|| fails);
}

tokio::task_local! {
    static CURRENT: Arc<Steps>;
}

/// Follows the steps of one reconciler's work on one item.
pub struct Steps {
    reconciler: &'static str,
    item: String,
    has_advanced: AtomicBool,
}

impl Steps {
    pub fn of(reconciler: &'static str, item: String) -> Arc<Self> {
        Arc::new(Self {
            reconciler,
            item,
            has_advanced: false.into(),
        })
    }

    /// `None` outside a reconciler.
    pub fn current() -> Option<Arc<Self>> {
        CURRENT.try_with(Arc::clone).ok()
    }

    pub async fn take(self: &Arc<Self>, work: impl Future<Output = Result<()>>) -> Result<()> {
        self.pass(WHOLE, false)?;
        CURRENT.scope(self.clone(), work).await?;
        self.pass(WHOLE, true)
    }

    pub fn pass(&self, step: &str, is_after: bool) -> Result<()> {
        self.has_advanced.fetch_or(is_after, Ordering::Relaxed);
        let edge = Edge {
            reconciler: self.reconciler,
            item: &self.item,
            step,
            is_after,
        };
        match FAILS.get().is_some_and(|fails| fails(&edge)) {
            true => Err(Problem::new(
                Code::ServerUnavailable,
                "a failure was injected",
                "try again.",
            )),
            false => Ok(()),
        }
    }

    /// Whether a step was recorded since this was last asked.
    pub fn has_advanced(&self) -> bool {
        self.has_advanced.swap(false, Ordering::Relaxed)
    }
}
