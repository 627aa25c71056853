//! The one writer. It takes whatever commands are waiting, decides them in order, and commits them together, so that
//! they share one sync of the disk. Nobody hears of an event, or of a refusal, before that commit.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use flightdeck_adapters::secrets::KnownSecrets;
use flightdeck_adapters::store::{Head, Store};
use flightdeck_domain::{Code, Problem};
use flightdeck_projections::Views;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::Done;
use super::feed::Feed;
use super::rows::Rows;
use super::unit_of_work::UnitOfWork;
use crate::{Origin, Result, internal};

const LONGEST_QUEUE: usize = 1024;
/// How often an idle writer looks for events that another server appended.
const LOOK_AROUND: Duration = Duration::from_secs(1);

pub(super) type Decide =
    Box<dyn for<'a> FnOnce(&'a mut UnitOfWork) -> BoxFuture<'a, Result<Value>> + Send>;
type Answer = Result<Done<Value>>;

struct Job {
    origin: Origin,
    decide: Decide,
}

/// The handle by which commands reach the one task that appends.
#[derive(Clone)]
pub(super) struct Writer {
    jobs: mpsc::Sender<(Job, oneshot::Sender<Answer>)>,
    stopping: CancellationToken,
}

impl Writer {
    pub fn spawn(
        store: Store,
        feed: Feed,
        rows: Rows,
        known: KnownSecrets,
        largest_batch: usize,
    ) -> Self {
        let (jobs, queue) = mpsc::channel(LONGEST_QUEUE);
        let stopping = CancellationToken::new();
        tokio::spawn(
            Batcher {
                store,
                feed,
                rows,
                known,
                largest_batch,
                cache: None,
            }
            .run(queue, stopping.clone()),
        );
        Self { jobs, stopping }
    }

    pub async fn submit(&self, origin: Origin, decide: Decide) -> Answer {
        let stopped = || {
            Problem::new(
                Code::ServerUnavailable,
                "the server is stopping",
                "start it, then try again.",
            )
        };
        let (answer, answered) = oneshot::channel();
        self.jobs
            .send((Job { origin, decide }, answer))
            .await
            .map_err(|_| stopped())?;
        answered.await.map_err(|_| stopped())?
    }

    /// Lets the batch under way finish.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.jobs.closed().await;
    }
}

struct Batcher {
    store: Store,
    feed: Feed,
    rows: Rows,
    known: KnownSecrets,
    largest_batch: usize,
    /// The views in memory, and the head that they are true for. A failed batch leaves none.
    cache: Option<(Views, Head)>,
}

impl Batcher {
    async fn run(
        mut self,
        mut queue: mpsc::Receiver<(Job, oneshot::Sender<Answer>)>,
        stopping: CancellationToken,
    ) {
        loop {
            let mut waiting = Vec::new();
            tokio::select! {
                biased;
                () = stopping.cancelled() => return,
                count = queue.recv_many(&mut waiting, self.largest_batch) => if count == 0 { return },
                () = tokio::time::sleep(LOOK_AROUND) => {
                    let known = self.feed.head();
                    self.feed.look_around(&self.store).await;
                    if self.feed.head() != known {
                        self.rows.forget();
                    }
                    continue;
                }
            }
            let (jobs, callers): (Vec<_>, Vec<_>) = waiting.into_iter().unzip();
            let written = AssertUnwindSafe(self.write(jobs)).catch_unwind().await;
            let answers = written
                .unwrap_or_else(|_| Err(internal("a command panicked")))
                .unwrap_or_else(|problem| {
                    tracing::error!(%problem, commands = callers.len(), "a batch failed");
                    self.feed.metrics.failed_batches.inc();
                    vec![Err(problem); callers.len()]
                });
            for (caller, answer) in callers.into_iter().zip(answers) {
                // A caller that has hung up has its command carried out all the same.
                let _ = caller.send(answer);
            }
        }
    }

    async fn write(&mut self, jobs: Vec<Job>) -> Result<Vec<Answer>> {
        let cache = self.cache.take();
        let transaction = self.store.begin().await?;
        let views = match cache {
            Some((views, head)) if head == *transaction.head() => views,
            _ => {
                self.rows.forget();
                Views::default()
            }
        };
        let mut unit = UnitOfWork::new(transaction, views, self.known.now());
        let mut answers = Vec::with_capacity(jobs.len());
        for job in jobs {
            answers.push(Self::decide(&mut unit, job).await?);
        }
        let (views, head, appended) = unit.commit(&self.rows).await?;
        self.feed.publish(head.position, appended);
        self.cache = Some((views, head));
        Ok(answers)
    }

    /// The inner error is this command's refusal. The outer one ends the batch.
    async fn decide(unit: &mut UnitOfWork, Job { origin, decide }: Job) -> Result<Answer> {
        let decided = match unit.begin(&origin).await {
            Ok(Some(first_answer)) => return Ok(Ok(first_answer)),
            Ok(None) => {
                async {
                    if let Some(precondition) = &origin.precondition {
                        precondition(unit).await?;
                    }
                    decide(unit).await
                }
                .await
            }
            Err(problem) => Err(problem),
        };
        match decided {
            Ok(reply) => unit.keep(origin, reply).await.map(Ok),
            // After a failed statement PostgreSQL takes no other, and half a rebuild must not be committed.
            Err(problem)
                if matches!(problem.code, Code::StoreUnavailable | Code::LogUnreadable) =>
            {
                Err(problem)
            }
            Err(refusal) => Ok(Err(refusal)),
        }
    }
}
