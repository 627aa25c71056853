//! What the server measures of itself, in the OpenMetrics format that Prometheus reads.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use flightdeck_domain::{Position, boxed};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::log::Log;
use crate::{Result, internal};

type ByReconciler<M> = Family<[(&'static str, &'static str); 1], M>;

/// The counters and gauges of one server.
pub struct Metrics {
    pub append_seconds: Histogram,
    pub failed_batches: Counter,
    /// The events that a rebuild has yet to fold. Otherwise the views commit with their events.
    pub projection_lag: Gauge,
    pub pending: ByReconciler<Gauge>,
    pub retries: ByReconciler<Counter>,
    cursors: Mutex<Vec<Weak<AtomicI64>>>,
}

impl Default for Metrics {
    fn default() -> Self {
        let (failed_batches, projection_lag, pending, retries, cursors) = Default::default();
        let append_seconds = Histogram::new(exponential_buckets(0.00025, 2.0, 16));
        Self {
            append_seconds,
            failed_batches,
            projection_lag,
            pending,
            retries,
            cursors,
        }
    }
}

impl Metrics {
    /// For a follower of the log to say how far it has come. It counts for as long as it is held.
    pub fn cursor(&self, at: Position) -> Arc<AtomicI64> {
        let cursor = Arc::new(AtomicI64::new(at.0));
        let mut all = self.cursors.lock().unwrap_or_else(PoisonError::into_inner);
        if all.len() == all.capacity() {
            all.retain(|cursor| cursor.strong_count() > 0);
        }
        all.push(Arc::downgrade(&cursor));
        cursor
    }

    fn positions(&self) -> Vec<i64> {
        let all = self.cursors.lock().unwrap_or_else(PoisonError::into_inner);
        all.iter()
            .filter_map(Weak::upgrade)
            .map(|cursor| cursor.load(Ordering::Relaxed))
            .collect()
    }
}

#[boxed]
pub async fn metrics_text(log: &Log) -> Result<String> {
    let metrics = &log.metrics;
    let head = log.check_position(None, None).await?.0;
    let cursors = metrics.positions();
    let mut registry = Registry::with_prefix("flightdeck");
    let lag = cursors
        .iter()
        .min()
        .map_or(0, |slowest| (head - slowest).max(0));
    for (name, help, value) in [
        ("log_position", "The head of the log", head),
        (
            "subscribers",
            "The subscriptions and webhooks that follow the log's events",
            cursors.len() as i64,
        ),
        (
            "subscriber_lag_events",
            "How far the slowest of those is behind the head",
            lag,
        ),
        (
            "projection_lag_events",
            "How many events a rebuild has yet to fold",
            metrics.projection_lag.get(),
        ),
    ] {
        let gauge = Gauge::<i64>::default();
        gauge.set(value);
        registry.register(name, help, gauge);
    }
    registry.register(
        "append_seconds",
        "From a command's arrival at the writer to its answer",
        metrics.append_seconds.clone(),
    );
    registry.register(
        "failed_batches",
        "The batches of commands that the database did not take",
        metrics.failed_batches.clone(),
    );
    registry.register(
        "pending_intents",
        "What each reconciler has under way",
        metrics.pending.clone(),
    );
    registry.register(
        "reconcile_retries",
        "How often each could not record an outcome",
        metrics.retries.clone(),
    );
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry)
        .map_err(internal)
        .map(|()| text)
}
