//! The log: the one way to change anything, and the way to follow what changed.

mod feed;
mod past;
pub mod rebuild;
mod rows;
mod search;
mod unit_of_work;
mod writer;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use flightdeck_adapters::host::HostError;
use flightdeck_adapters::remote::FencedTry;
use flightdeck_adapters::secrets::KnownSecrets;
use flightdeck_adapters::store;
pub use flightdeck_adapters::store::EventFilter;
use flightdeck_adapters::store::{Connection, DatabaseUrl, Head, Store};
use flightdeck_domain::log::Stored;
use flightdeck_domain::{Code, LogId, Position, Problem, boxed};
use flightdeck_projections::lookup::Reply;
use flightdeck_projections::{Shared, Streamed, View};
use futures::future::BoxFuture;
use futures::{FutureExt, Stream};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::feed::Feed;
pub use self::feed::Watch;
pub use self::past::{AsOf, was_redacted_after};
use self::rows::Rows;
pub use self::search::{Search, search_events};
pub use self::unit_of_work::UnitOfWork;
use self::writer::{Decide, Writer};
use crate::metrics::Metrics;
use crate::step::Steps;
use crate::{Origin, Result, id, internal};

/// How many events are read at a time when many are folded.
pub const PAGE: usize = 1000;

/// The store with its writer and its followers. A clone is another handle to the same log.
#[derive(Clone)]
pub struct Log {
    id: LogId,
    store: Store,
    feed: Feed,
    rows: Rows,
    writer: Writer,
    is_dormant: Arc<AtomicBool>,
    is_read_only: bool,
    /// Held through an activation, a redaction, or the check before a checkpoint is kept.
    pub upkeep: Arc<tokio::sync::Mutex<()>>,
    pub known: KnownSecrets,
    pub metrics: Arc<Metrics>,
}

/// How a server uses its log.
pub struct LogOptions {
    pub is_read_only: bool,
    /// Whether no other server can append to it, so that rows may be cached for readers.
    pub is_only_writer: bool,
    /// How many commands may share one commit.
    pub largest_batch: usize,
}

/// Whether a server acts on its log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, async_graphql::Enum)]
#[graphql(name = "ServerMode")]
pub enum Mode {
    /// It does.
    Active,
    /// Its log was imported or restored. It takes no mutation but `activateLog`.
    Dormant,
    /// It was started with `--read-only`, and takes no mutation.
    ReadOnly,
}

/// The answer to a command, and the position at which all of its events are in the log.
#[derive(Clone, Debug)]
pub struct Done<T> {
    pub reply: T,
    pub position: Position,
}

impl<T> Done<T> {
    pub fn with<U>(self, reply: U) -> Done<U> {
        Done {
            reply,
            position: self.position,
        }
    }
}

/// Replies travel as JSON, so that the writer is compiled once and a repeat can be given the stored one.
fn erase<T, F>(decide: F) -> Decide
where
    T: Serialize + 'static,
    F: for<'a> FnOnce(&'a mut UnitOfWork) -> BoxFuture<'a, Result<T>> + Send + 'static,
{
    Box::new(move |unit| {
        decide(unit)
            .map(|reply| serde_json::to_value(reply?).map_err(internal))
            .boxed()
    })
}

fn decode<T: DeserializeOwned>(answer: Result<Done<Value>>) -> Result<Done<T>> {
    let Done { reply, position } = answer?;
    Ok(Done {
        reply: serde_json::from_value(reply).map_err(internal)?,
        position,
    })
}

impl Log {
    pub async fn open(url: &DatabaseUrl, known: KnownSecrets, options: LogOptions) -> Result<Self> {
        let LogOptions {
            is_read_only,
            is_only_writer,
            largest_batch,
        } = options;
        let store = if is_read_only {
            Store::open_as_it_is(url).await?
        } else {
            Store::open(url, id::fresh()).await?
        };
        let metrics = Arc::<Metrics>::default();
        match is_read_only {
            true => rebuild::refuse_stale(&store).await?,
            false => rebuild::stale(&store, &metrics).await?,
        }
        let head = store.head().await?;
        let feed = Feed::new(head.position, metrics.clone());
        let is_dormant = Arc::new(store.is_dormant().await?.into());
        let rows = Rows::new(is_only_writer && !is_read_only);
        let writer = Writer::spawn(
            store.clone(),
            feed.clone(),
            rows.clone(),
            known.clone(),
            largest_batch,
        );
        Ok(Self {
            id: head.log,
            writer,
            store,
            feed,
            rows,
            is_dormant,
            is_read_only,
            upkeep: Default::default(),
            known,
            metrics,
        })
    }

    pub fn mode(&self) -> Mode {
        match self.is_dormant.load(Ordering::SeqCst) {
            _ if self.is_read_only => Mode::ReadOnly,
            true => Mode::Dormant,
            false => Mode::Active,
        }
    }

    /// For whatever would have an effect, in the log or outside it.
    pub fn require_active(&self) -> Result<()> {
        let (why, hint) = match self.mode() {
            Mode::Active => return Ok(()),
            Mode::ReadOnly => ("the server is read-only", "start it without `--read-only`."),
            Mode::Dormant => (
                "this log is a copy that has not been activated",
                "stop the server of the original, then run `flightdeck log activate`.",
            ),
        };
        Err(Problem::new(Code::ReadOnly, why, hint))
    }

    /// For a dormant log whose activation has been appended.
    pub fn wake(&self) {
        self.is_dormant.store(false, Ordering::SeqCst);
    }

    /// After a redaction, the events in memory are no longer what the log holds.
    pub fn forget_recent(&self) {
        self.feed.forget_recent();
    }

    #[boxed]
    pub async fn close(&self) {
        self.writer.stop().await;
        self.store.close().await;
    }

    pub fn id(&self) -> &LogId {
        &self.id
    }

    #[boxed]
    pub async fn head(&self) -> Result<Head> {
        Ok(self.store.head().await?)
    }

    /// Runs `decide` under the lock on the log, and returns once its events are durable. It appends all of them or
    /// none. `decide` must do no outside I/O, since every other command waits for it.
    pub fn submit<T, F>(
        &self,
        origin: Origin,
        decide: F,
    ) -> impl Future<Output = Result<Done<T>>> + Send
    where
        T: Serialize + DeserializeOwned + 'static,
        F: for<'a> FnOnce(&'a mut UnitOfWork) -> BoxFuture<'a, Result<T>> + Send + 'static,
    {
        self.submit_erased(origin, erase(decide)).map(decode)
    }

    /// Like [`Self::submit`], for work on the log itself, which a dormant log takes too.
    pub fn submit_upkeep<T, F>(
        &self,
        origin: Origin,
        decide: F,
    ) -> impl Future<Output = Result<Done<T>>> + Send
    where
        T: Serialize + DeserializeOwned + 'static,
        F: for<'a> FnOnce(&'a mut UnitOfWork) -> BoxFuture<'a, Result<T>> + Send + 'static,
    {
        self.append(origin, erase(decide)).map(decode)
    }

    fn submit_erased(&self, origin: Origin, decide: Decide) -> BoxFuture<'_, Result<Done<Value>>> {
        Box::pin(async move {
            // Each use case is refused before it gets here. This holds for one that forgets to ask.
            if self.mode() != Mode::Active {
                let hint = "`flightdeck log activate` wakes a copy.";
                return Err(Problem::new(
                    Code::ReadOnly,
                    "nothing is appended to this log",
                    hint,
                ));
            }
            match Steps::current() {
                Some(steps) => self.append_step(steps, origin, decide).await,
                None => self.append(origin, decide).await,
            }
        })
    }

    async fn append_step(
        &self,
        steps: Arc<Steps>,
        origin: Origin,
        decide: Decide,
    ) -> Result<Done<Value>> {
        let before = steps.clone();
        let (name, named) = tokio::sync::oneshot::channel();
        let marked: Decide = Box::new(move |unit| {
            Box::pin(async move {
                let reply = decide(unit).await?;
                if let Some(step) = unit.first_staged() {
                    before.pass(&step, false)?;
                    let _ = name.send(step);
                }
                Ok(reply)
            })
        });
        let done = self.append(origin, marked).await?;
        if let Ok(step) = named.await {
            steps.pass(&step, true)?;
        }
        Ok(done)
    }

    fn append(&self, origin: Origin, decide: Decide) -> BoxFuture<'_, Result<Done<Value>>> {
        Box::pin(async move {
            let began = Instant::now();
            let fenced_try = FencedTry::current();
            fenced_try
                .iter()
                .try_for_each(|fenced_try| fenced_try.go_on())?;
            let fenced: Decide = Box::new(move |unit| match fenced_try {
                Some(fenced_try) if fenced_try.epoch != unit.epoch() => {
                    async { Err(HostError::succeeded().into()) }.boxed()
                }
                _ => decide(unit),
            });
            let answer = self.writer.submit(origin, fenced).await;
            self.metrics
                .append_seconds
                .observe(began.elapsed().as_secs_f64());
            answer
        })
    }

    /// The first answer to this request, if it is a repeat. For use cases that would otherwise act, or refuse,
    /// before they reach the writer.
    #[boxed]
    pub async fn previous_reply<T: DeserializeOwned>(
        &self,
        origin: &Origin,
    ) -> Result<Option<Done<T>>> {
        let Some(request) = &origin.request else {
            return Ok(None);
        };
        let Some(reply) = self.view::<Reply>(&request.key).await? else {
            return Ok(None);
        };
        decode(unit_of_work::repeat(request, &reply)).map(Some)
    }

    /// Lets followers know of what other servers have appended.
    #[boxed]
    pub async fn look_around(&self) {
        self.feed.look_around(&self.store).await;
    }

    /// For what is kept beside the log.
    pub fn store(&self) -> &Store {
        &self.store
    }

    #[boxed]
    pub async fn read(&self) -> Result<Connection> {
        Ok(self.store.read().await?)
    }

    #[boxed]
    pub async fn view<V: View>(&self, id: &str) -> Result<Option<Shared<V>>> {
        match self.rows.get(id) {
            Ok(row) => Ok(Some(row)),
            Err(miss) => Ok(self
                .views(&[id])
                .await?
                .pop()
                .inspect(|row| self.rows.fill(miss, row))),
        }
    }

    pub async fn views<V: View>(&self, ids: &[impl AsRef<str> + Sync]) -> Result<Vec<Shared<V>>> {
        Ok(flightdeck_projections::by_ids(&mut *self.read().await?, ids).await?)
    }

    /// The row of an entity that an event has named, and which therefore exists.
    #[boxed]
    pub async fn row<E: Streamed>(&self, id: &E::Id) -> Result<Shared<E::View>> {
        self.view(id.as_ref())
            .await?
            .ok_or_else(|| internal(format!("{} {id} has no view", E::KIND)))
    }

    #[boxed]
    pub async fn events(&self, filter: &EventFilter, limit: usize) -> Result<Vec<Stored>> {
        Ok(store::read_events(&mut *self.read().await?, filter, limit).await?)
    }

    /// Every event that passes `filter`, in order: first those that are in the log, then each new one.
    pub fn follow(&self, filter: EventFilter) -> impl Stream<Item = Result<Stored>> + Send + use<> {
        self.feed.follow(self.store.clone(), filter)
    }

    /// Take it before reading state, and no change after that reading can be missed.
    pub fn watch(&self) -> Watch {
        self.feed.watch()
    }
}
