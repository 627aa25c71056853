//! Runs reconcilers. Each item is worked on by one task of its own, so one that is slow or keeps failing holds up no
//! other.

use std::collections::HashMap;
use std::fmt::Debug;
use std::hash::Hash;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use flightdeck_adapters::remote::FencedTry;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::{Backoff, Code};
use futures::FutureExt;
use tokio::task::JoinSet;
use tokio::time::MissedTickBehavior;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use crate::log::Log;
use crate::step::Steps;
use crate::{Result, internal};

const BETWEEN_TRIES: Backoff = Backoff {
    first: Duration::from_millis(20),
    longest: Duration::from_secs(30),
};
const HOST_PAUSE: Duration = Duration::from_millis(500);

/// Brings intents to their outcomes. It takes no input, and is safe to run at any time, any number of times.
pub trait Reconciler: 'static {
    const NAME: &'static str;
    /// How often it looks even if nothing wakes it.
    const EVERY: Duration = Duration::from_secs(5);
    /// All that it works with.
    type Context: Clone + Send + Sync + 'static;
    type Item: Clone + Debug + Eq + Hash + Send + Sync + 'static;

    /// Whether an event may have given it work.
    fn wakes_on(event: &Envelope) -> bool;

    fn pending(context: &Self::Context) -> impl Future<Output = Result<Vec<Self::Item>>> + Send;

    /// What goes wrong outside is an outcome, and is recorded. An error means that recording failed, and is retried.
    fn reconcile(
        context: &Self::Context,
        item: &Self::Item,
    ) -> impl Future<Output = Result<()>> + Send;
}

/// Those of one term as the leader.
pub struct Reconcilers {
    log: Log,
    epoch: u64,
    stopping: CancellationToken,
    tasks: TaskTracker,
}

impl Reconcilers {
    pub fn of(log: Log, epoch: u64) -> Self {
        Self {
            log,
            epoch,
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
        }
    }

    pub fn spawn<R: Reconciler>(&self, context: &R::Context, _: R) {
        self.tasks.spawn(run::<R>(
            self.log.clone(),
            context.clone(),
            self.epoch,
            self.stopping.clone(),
        ));
    }

    /// Drops the work under way, wherever it is. To a reconciler that is a crash like any other.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }
}

async fn run<R: Reconciler>(
    log: Log,
    context: R::Context,
    epoch: u64,
    stopping: CancellationToken,
) {
    let mut watch = log.watch();
    let mut timer = tokio::time::interval(R::EVERY);
    timer.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut tasks = JoinSet::new();
    // For each item under way, whether it was found pending again meanwhile.
    let mut under_way = HashMap::<R::Item, bool>::new();
    loop {
        log.metrics
            .pending
            .get_or_create(&[("reconciler", R::NAME)])
            .set(under_way.len() as i64);
        tokio::select! {
            () = stopping.cancelled() => return tasks.shutdown().await,
            () = watch.until(R::wakes_on) => {}
            _ = timer.tick() => {}
            Some(Ok(item)) = tasks.join_next() => if under_way.remove(&item) != Some(true) { continue },
        }
        let pending = R::pending(&context).await.unwrap_or_else(|problem| {
            tracing::warn!(reconciler = R::NAME, %problem, "cannot look for work");
            Vec::new()
        });
        for item in pending {
            under_way
                .entry(item.clone())
                .and_modify(|again| *again = true)
                .or_insert_with(|| {
                    let span = tracing::info_span!("reconcile", reconciler = R::NAME, ?item);
                    tasks.spawn(
                        see_through::<R>(log.clone(), context.clone(), epoch, item)
                            .instrument(span),
                    );
                    false
                });
        }
    }
}

async fn see_through<R: Reconciler>(
    log: Log,
    context: R::Context,
    epoch: u64,
    item: R::Item,
) -> R::Item {
    let steps = Steps::of(R::NAME, format!("{item:?}"));
    let mut failures = 0;
    loop {
        let reconciled = AssertUnwindSafe(FencedTry::run(
            epoch,
            steps.take(R::reconcile(&context, &item).boxed()),
        ))
        .catch_unwind()
        .await;
        // An item that lasts for days must not be slowed by failures that it has long got over.
        if steps.has_advanced() {
            failures = 0;
        }
        let mut pause = BETWEEN_TRIES.after(failures);
        match reconciled.unwrap_or_else(|_| Err(internal("a reconciler panicked"))) {
            Ok(()) => return item,
            // A command came between the reading and the report, as a cancel does.
            Err(problem) if matches!(problem.code, Code::Overtaken | Code::IllegalTransition) => {
                tracing::debug!(%problem, "overtaken")
            }
            // The host's own state tells of this, and the work is to go on as soon as it is back.
            Err(problem) if problem.code == Code::HostUnreachable => {
                tracing::debug!(%problem, "waits for its host");
                pause = pause.min(HOST_PAUSE);
            }
            Err(problem) => tracing::warn!(%problem, ?pause, "failed, and will try again"),
        }
        log.metrics
            .retries
            .get_or_create(&[("reconciler", R::NAME)])
            .inc();
        tokio::time::sleep(pause).await;
        // A wait for a host does not lengthen the next pause.
        if pause == BETWEEN_TRIES.after(failures) {
            failures = failures.saturating_add(1);
        }
    }
}

/// Whether a problem says nothing about the work, so that it is tried again and never recorded as an outcome.
pub fn is_transient(problem: &flightdeck_domain::Problem) -> bool {
    matches!(
        problem.code,
        Code::StoreUnavailable | Code::ServerUnavailable | Code::HostUnreachable | Code::Overtaken
    )
}
