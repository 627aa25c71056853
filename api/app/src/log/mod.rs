//! The log: the one way to change anything, and the way to follow what changed.

pub mod archive;
mod backup;
mod decision;
mod export;
mod feed;
mod past;
mod rebuild;
mod redact;
mod rows;
mod search;
mod verify;
mod writer;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use flightdeck_adapters::host::HostError;
use flightdeck_adapters::remote::FencedTry;
use flightdeck_adapters::secrets::KnownSecrets;
pub use flightdeck_adapters::store::EventFilter;
use flightdeck_adapters::store::{self, Connection, DatabaseUrl, Head, Store};
use flightdeck_domain::log::Stored;
use flightdeck_domain::{Code, LogId, Position, Problem};
use flightdeck_projections::lookup::Reply;
use flightdeck_projections::{Shared, Streamed, View};
use futures::future::BoxFuture;
use futures::{FutureExt, Stream};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use self::decision::UnitOfWork;
pub use self::export::ExportPage;
use self::feed::Feed;
pub(crate) use self::feed::Watch;
pub use self::past::AsOf;
pub use self::rebuild::Rebuilt;
pub use self::redact::Redaction;
use self::rows::Rows;
pub use self::search::Search;
pub(crate) use self::verify::Checkpoints;
pub use self::verify::{Evidence, Verification};
use self::writer::Writer;
use crate::caller::{Origin, internal};
use crate::metrics::Metrics;
use crate::step::Steps;
use crate::{Result, Settings, id};

/// How many events are read at a time when many are folded.
const PAGE: usize = 1000;

pub struct Log {
    id: LogId,
    store: Store,
    feed: Feed,
    rows: Rows,
    writer: Writer,
    is_dormant: AtomicBool,
    is_read_only: bool,
    /// Held through an activation, a redaction, or the check before a checkpoint is kept.
    upkeep: tokio::sync::Mutex<()>,
    pub(crate) known: KnownSecrets,
    pub(crate) metrics: Arc<Metrics>,
}

/// The answer to a command, and the position at which all of its events are in the log.
#[derive(Clone, Debug)]
pub struct Done<T> {
    pub reply: T,
    pub position: Position,
}

impl<T> Done<T> {
    pub(crate) fn with<U>(self, reply: U) -> Done<U> {
        Done { reply, position: self.position }
    }
}

impl Done<serde_json::Value> {
    fn decode<T: DeserializeOwned>(self) -> Result<Done<T>> {
        Ok(Done { reply: serde_json::from_value(self.reply).map_err(internal)?, position: self.position })
    }
}

impl Log {
    pub(crate) async fn open(url: &DatabaseUrl, known: KnownSecrets, settings: &Settings) -> Result<Self> {
        let is_read_only = settings.read_only;
        let store = if is_read_only { Store::open_as_it_is(url).await? } else { Store::open(url, id::fresh()).await? };
        let metrics = Arc::<Metrics>::default();
        match is_read_only {
            true => rebuild::refuse_stale(&store).await?,
            false => rebuild::stale(&store, &metrics).await?,
        }
        let head = store.head().await?;
        let feed = Feed::new(head.position, metrics.clone());
        let is_dormant = store.is_dormant().await?.into();
        let rows = Rows::new(settings.database_url.is_none() && !is_read_only);
        let writer =
            Writer::spawn(store.clone(), feed.clone(), rows.clone(), known.clone(), settings.limits.largest_batch);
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

    pub(crate) fn is_dormant(&self) -> bool {
        self.is_dormant.load(Ordering::SeqCst)
    }

    pub(crate) async fn close(&self) {
        self.writer.stop().await;
        self.store.close().await;
    }

    pub fn id(&self) -> &LogId {
        &self.id
    }

    pub async fn head(&self) -> Result<Head> {
        Ok(self.store.head().await?)
    }

    /// Runs `decide` under the lock on the log, and returns once its events are durable. It appends all of them or
    /// none. `decide` must do no outside I/O, since every other command waits for it.
    pub(crate) async fn submit<T, F>(&self, origin: Origin, decide: F) -> Result<Done<T>>
    where
        T: Serialize + DeserializeOwned + 'static,
        F: for<'a> FnOnce(&'a mut UnitOfWork) -> BoxFuture<'a, Result<T>> + Send + 'static,
    {
        // Each use case is refused before it gets here. This holds for one that forgets to ask.
        if self.is_read_only || self.is_dormant() {
            return Err(Problem::new(
                Code::ReadOnly,
                "nothing is appended to this log",
                "`flightdeck log activate` wakes a copy.",
            ));
        }
        match Steps::current() {
            Some(steps) => self.append_step(steps, origin, decide).await,
            None => self.append(origin, decide).await,
        }
    }

    async fn append_step<T, F>(&self, steps: Arc<Steps>, origin: Origin, decide: F) -> Result<Done<T>>
    where
        T: Serialize + DeserializeOwned + 'static,
        F: for<'a> FnOnce(&'a mut UnitOfWork) -> BoxFuture<'a, Result<T>> + Send + 'static,
    {
        let (before, (name, named)) = (steps.clone(), tokio::sync::oneshot::channel());
        let done = self.append(origin, move |decision| {
            async move {
                let reply = serde_json::to_value(decide(decision).await?).map_err(internal)?;
                if let Some(step) = decision.first_staged() {
                    before.pass(&step, false)?;
                    let _ = name.send(step);
                }
                Ok(reply)
            }
            .boxed()
        });
        let done = done.await?;
        if let Ok(step) = named.await {
            steps.pass(&step, true)?;
        }
        done.decode()
    }

    async fn append<T, F>(&self, origin: Origin, decide: F) -> Result<Done<T>>
    where
        T: Serialize + DeserializeOwned + 'static,
        F: for<'a> FnOnce(&'a mut UnitOfWork) -> BoxFuture<'a, Result<T>> + Send + 'static,
    {
        let began = Instant::now();
        let encoded = |reply: Result<T>| serde_json::to_value(reply?).map_err(internal);
        let fenced_try = FencedTry::current();
        fenced_try.iter().try_for_each(|fenced_try| fenced_try.go_on())?;
        let fenced: writer::Decide = Box::new(move |decision| match fenced_try {
            Some(fenced_try) if fenced_try.epoch != decision.epoch() => {
                async { Err(HostError::succeeded().into()) }.boxed()
            }
            _ => decide(decision).map(encoded).boxed(),
        });
        let answer = self.writer.submit(origin, fenced).await;
        self.metrics.append_seconds.observe(began.elapsed().as_secs_f64());
        answer?.decode()
    }

    /// The first answer to this request, if it is a repeat. For use cases that would otherwise act, or refuse,
    /// before they reach the writer.
    pub(crate) async fn recall<T: DeserializeOwned>(&self, origin: &Origin) -> Result<Option<Done<T>>> {
        let Some(request) = &origin.request else { return Ok(None) };
        let Some(reply) = self.view::<Reply>(&request.key).await? else { return Ok(None) };
        decision::repeat(request, &reply)?.decode().map(Some)
    }

    /// Lets followers know of what other servers have appended.
    pub(crate) async fn look_around(&self) {
        self.feed.look_around(&self.store).await;
    }

    /// For what is kept beside the log.
    pub(crate) fn store(&self) -> &Store {
        &self.store
    }

    pub(crate) async fn read(&self) -> Result<Connection> {
        Ok(self.store.read().await?)
    }

    pub async fn view<V: View>(&self, id: &str) -> Result<Option<Shared<V>>> {
        match self.rows.get(id) {
            Ok(row) => Ok(Some(row)),
            Err(miss) => Ok(self.views(&[id]).await?.pop().inspect(|row| self.rows.fill(miss, row))),
        }
    }

    pub async fn views<V: View>(&self, ids: &[impl AsRef<str> + Sync]) -> Result<Vec<Shared<V>>> {
        Ok(flightdeck_projections::by_ids(&mut *self.read().await?, ids).await?)
    }

    /// The row of an entity that an event has named, and which therefore exists.
    pub async fn row<E: Streamed>(&self, id: &E::Id) -> Result<Shared<E::View>> {
        self.view(id.as_ref()).await?.ok_or_else(|| internal(format!("{} {id} has no view", E::KIND)))
    }

    pub async fn events(&self, filter: &EventFilter, limit: usize) -> Result<Vec<Stored>> {
        Ok(store::read_events(&mut *self.read().await?, filter, limit).await?)
    }

    /// Every event that passes `filter`, in order: first those that are in the log, then each new one.
    pub fn follow(&self, filter: EventFilter) -> impl Stream<Item = Result<Stored>> + Send + use<> {
        self.feed.follow(self.store.clone(), filter)
    }

    /// Take it before reading state, and no change after that reading can be missed.
    pub(crate) fn watch(&self) -> Watch {
        self.feed.watch()
    }
}
