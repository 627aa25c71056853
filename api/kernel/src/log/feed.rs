//! Following the log. Every follower is a cursor that pulls, so catching up and being live are one path, and a slow
//! reader holds up nobody. The newest events are kept in memory only to spare the database.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use flightdeck_adapters::store;
use flightdeck_adapters::store::{EventFilter, Store};
use flightdeck_domain::log::{Envelope, Stored};
use flightdeck_domain::{FlightId, Position, boxed};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use tokio::sync::{oneshot, watch};

use crate::Result;
use crate::metrics::Metrics;
use crate::mutex::lock;

const RECENT_BYTES: usize = 1024 * 1024;
/// Bounds what one follower holds at a time.
const PAGE: usize = 64;

/// An event that has just been sealed.
pub(super) struct Appended {
    pub envelope: Envelope,
    pub stored: Stored,
}

impl Appended {
    fn bytes(&self) -> usize {
        self.stored.record.len() + self.stored.content.len()
    }
}

/// The head, and an unbroken run of events that ends at it.
struct Recent {
    head: Position,
    events: VecDeque<Appended>,
    bytes: usize,
}

impl Recent {
    /// `None` when some of them are no longer here.
    fn after(&self, position: Position) -> Option<impl Iterator<Item = &Appended>> {
        let wanted = (self.head.0 - position.0).max(0) as usize;
        Some(self.events.range(self.events.len().checked_sub(wanted)?..))
    }
}

type Matters = Arc<dyn Fn(&Envelope) -> bool + Send + Sync>;

/// The publisher asks whether an event matters, since waking each waiter to ask would cost every commit far more.
struct Waiter {
    matters: Matters,
    wake: oneshot::Sender<()>,
}

/// Tells followers of new events, and keeps the newest in memory.
#[derive(Clone)]
pub(super) struct Feed {
    recent: Arc<watch::Sender<Recent>>,
    /// Locked before `recent`.
    waiters: Arc<Mutex<Vec<Waiter>>>,
    pub metrics: Arc<Metrics>,
}

impl Feed {
    pub fn new(head: Position, metrics: Arc<Metrics>) -> Self {
        let recent = Arc::new(watch::Sender::new(Recent {
            head,
            events: VecDeque::new(),
            bytes: 0,
        }));
        Self {
            recent,
            waiters: Arc::default(),
            metrics,
        }
    }

    /// `events` are committed, and end at `head`. Any before them that were never published here are read from the
    /// database by whoever needs them.
    pub fn publish(&self, head: Position, events: Vec<Appended>) {
        let mut waiters = lock(&self.waiters);
        let mut woken = Vec::new();
        self.recent.send_if_modified(|recent| {
            if head <= recent.head {
                return false;
            }
            let has_gap = head.0 - recent.head.0 != events.len() as i64;
            if has_gap {
                recent.events = VecDeque::new();
                recent.bytes = 0;
            }
            woken.extend(waiters.extract_if(.., |it| {
                has_gap || events.iter().any(|new| (it.matters)(&new.envelope))
            }));
            recent.head = head;
            recent.bytes += events.iter().map(Appended::bytes).sum::<usize>();
            recent.events.extend(events);
            while recent.bytes > RECENT_BYTES {
                recent.bytes -= recent
                    .events
                    .pop_front()
                    .map_or(recent.bytes, |oldest| oldest.bytes());
            }
            true
        });
        woken
            .into_iter()
            .for_each(|waiter| _ = waiter.wake.send(()));
    }

    #[boxed]
    pub async fn look_around(&self, store: &Store) {
        if let Ok(head) = store.head().await {
            self.publish(head.position, Vec::new());
        }
    }

    /// After a redaction, the copies here are no longer what the log holds.
    pub fn forget_recent(&self) {
        self.recent
            .send_modify(|recent| (recent.events, recent.bytes) = (VecDeque::new(), 0));
    }

    pub fn head(&self) -> Position {
        self.recent.borrow().head
    }

    pub fn watch(&self) -> Watch {
        Watch {
            seen: self.head(),
            feed: self.clone(),
        }
    }

    pub fn follow(
        &self,
        store: Store,
        filter: EventFilter,
    ) -> impl Stream<Item = Result<Stored>> + Send + use<> {
        let cursor = self.metrics.cursor(filter.after);
        let pages = stream::try_unfold(
            (self.clone(), store, filter, cursor),
            |(feed, store, filter, cursor)| async move {
                cursor.store(filter.after.0, Ordering::Relaxed);
                let (page, after) = feed.next_page(&store, &filter).await?;
                Result::Ok(Some((
                    stream::iter(page.into_iter().map(Ok)),
                    (feed, store, EventFilter { after, ..filter }, cursor),
                )))
            },
        );
        pages.try_flatten()
    }

    /// The next events that pass `filter`, and how far the log was searched for them.
    async fn next_page(
        &self,
        store: &Store,
        filter: &EventFilter,
    ) -> Result<(Vec<Stored>, Position)> {
        self.passes(filter.after).await;
        let (head, page) = {
            let recent = self.recent.borrow();
            let events = recent
                .after(filter.after)
                .map(|events| events.filter(|event| filter.passes(&event.envelope)));
            (
                recent.head,
                events.map(|events| {
                    events
                        .take(PAGE)
                        .map(|event| event.stored.clone())
                        .collect::<Vec<_>>()
                }),
            )
        };
        let page = match page {
            Some(page) => page,
            None => {
                let filter = EventFilter {
                    through: Some(head),
                    ..filter.clone()
                };
                store::read_events(&mut *store.read().await?, &filter, PAGE).await?
            }
        };
        let searched = page.get(PAGE - 1).map_or(head, |last| last.position);
        Ok((page, searched))
    }

    async fn passes(&self, position: Position) {
        // This cannot fail, since `self` keeps the sender alive.
        let _ = self
            .recent
            .subscribe()
            .wait_for(|recent| recent.head > position)
            .await;
    }
}

/// Tells when state that was read may have changed.
pub struct Watch {
    feed: Feed,
    seen: Position,
}

impl Watch {
    /// Returns once an event that `matters` has been appended since the last call. It may also return early, when it
    /// has fallen too far behind to tell. Dropping the future loses nothing.
    pub async fn until(&mut self, matters: impl Fn(&Envelope) -> bool + Send + Sync + 'static) {
        self.wait(Arc::new(matters)).await;
    }

    async fn wait(&mut self, matters: Matters) {
        if let Some(woken) = self.enlist(matters) {
            let _ = woken.await;
            self.seen = self.feed.head();
        }
    }

    /// `None` when there is no need to wait.
    fn enlist(&mut self, matters: Matters) -> Option<oneshot::Receiver<()>> {
        let mut waiters = lock(&self.feed.waiters);
        let recent = self.feed.recent.borrow();
        let seen = std::mem::replace(&mut self.seen, recent.head);
        if recent.after(seen)?.any(|event| matters(&event.envelope)) {
            return None;
        }
        if waiters.len() == waiters.capacity() {
            waiters.retain(|waiter| !waiter.wake.is_closed());
        }
        let (wake, woken) = oneshot::channel();
        waiters.push(Waiter { matters, wake });
        Some(woken)
    }

    /// Ticks at once, and then after each event that `matters`. Those that come while nobody asks for the next tick
    /// are told by one.
    pub fn ticks<F: Fn(&Envelope) -> bool + Send + Sync + 'static>(
        self,
        matters: F,
    ) -> impl Stream<Item = ()> + use<F> {
        let matters: Matters = Arc::new(matters);
        stream::once(async {}).chain(stream::unfold(
            (self, matters),
            |(mut watch, matters)| async move {
                watch.wait(matters.clone()).await;
                Some(((), (watch, matters)))
            },
        ))
    }

    /// A working agent's output is most of a Flight's events, and changes nothing that is waited for here.
    #[boxed]
    pub async fn until_change_of(&mut self, flight: Option<&FlightId>) {
        let flight = flight.cloned();
        self.until(move |event| event.flight == flight && !event.is_output())
            .await;
    }

    #[boxed]
    pub async fn until_change_in(&mut self, streams: &[&str]) {
        let streams = Vec::from_iter(streams.iter().map(ToString::to_string));
        self.until(move |event| streams.contains(&event.stream))
            .await;
    }
}
