//! Following the log. Every follower is a cursor that pulls, so catching up and being live are one path, and a slow
//! reader holds up nobody. The newest events are kept in memory only to spare the database.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use flightdeck_adapters::store::{self, EventFilter, Store};
use flightdeck_domain::log::{Envelope, Stored};
use flightdeck_domain::{FlightId, Position};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use tokio::sync::watch;

use crate::Result;
use crate::metrics::Metrics;

const RECENT_BYTES: usize = 1024 * 1024;
/// Bounds what one follower holds at a time.
const PAGE: usize = 64;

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

#[derive(Clone)]
pub(super) struct Feed {
    recent: Arc<watch::Sender<Recent>>,
    pub metrics: Arc<Metrics>,
}

impl Feed {
    pub fn new(head: Position, metrics: Arc<Metrics>) -> Self {
        Self { recent: Arc::new(watch::Sender::new(Recent { head, events: VecDeque::new(), bytes: 0 })), metrics }
    }

    /// `events` are committed, and end at `head`. Any before them that were never published here are read from the
    /// database by whoever needs them.
    pub fn publish(&self, head: Position, events: Vec<Appended>) {
        self.recent.send_if_modified(|recent| {
            if head <= recent.head {
                return false;
            }
            if head.0 - recent.head.0 != events.len() as i64 {
                (recent.events, recent.bytes) = (VecDeque::new(), 0);
            }
            recent.head = head;
            recent.bytes += events.iter().map(Appended::bytes).sum::<usize>();
            recent.events.extend(events);
            while recent.bytes > RECENT_BYTES {
                recent.bytes -= recent.events.pop_front().map_or(recent.bytes, |oldest| oldest.bytes());
            }
            true
        });
    }

    pub async fn look_around(&self, store: &Store) {
        if let Ok(head) = store.head().await {
            self.publish(head.position, Vec::new());
        }
    }

    /// After a redaction, the copies here are no longer what the log holds.
    pub fn forget_recent(&self) {
        self.recent.send_modify(|recent| (recent.events, recent.bytes) = (VecDeque::new(), 0));
    }

    pub fn head(&self) -> Position {
        self.recent.borrow().head
    }

    pub fn watch(&self) -> Watch {
        Watch { seen: self.head(), feed: self.clone() }
    }

    pub fn follow(&self, store: Store, filter: EventFilter) -> impl Stream<Item = Result<Stored>> + Send + use<> {
        let cursor = self.metrics.cursor(filter.after);
        let pages =
            stream::try_unfold((self.clone(), store, filter, cursor), |(feed, store, filter, cursor)| async move {
                cursor.store(filter.after.0, Ordering::Relaxed);
                let (page, after) = feed.next_page(&store, &filter).await?;
                Result::Ok(Some((
                    stream::iter(page.into_iter().map(Ok)),
                    (feed, store, EventFilter { after, ..filter }, cursor),
                )))
            });
        pages.try_flatten()
    }

    /// The next events that pass `filter`, and how far the log was searched for them.
    async fn next_page(&self, store: &Store, filter: &EventFilter) -> Result<(Vec<Stored>, Position)> {
        self.passes(filter.after).await;
        let (head, page) = {
            let recent = self.recent.borrow();
            let events = recent.after(filter.after).map(|events| events.filter(|event| filter.passes(&event.envelope)));
            (recent.head, events.map(|events| events.take(PAGE).map(|event| event.stored.clone()).collect::<Vec<_>>()))
        };
        let page = match page {
            Some(page) => page,
            None => {
                let filter = EventFilter { through: Some(head), ..filter.clone() };
                store::read_events(&mut *store.read().await?, &filter, PAGE).await?
            }
        };
        let searched = page.get(PAGE - 1).map_or(head, |last| last.position);
        Ok((page, searched))
    }

    async fn passes(&self, position: Position) {
        // This cannot fail, since `self` keeps the sender alive.
        let _ = self.recent.subscribe().wait_for(|recent| recent.head > position).await;
    }
}

/// Tells when state that was read may have changed.
pub(crate) struct Watch {
    feed: Feed,
    seen: Position,
}

impl Watch {
    /// Returns once an event that `matters` has been appended since the last call. It may also return early, when it
    /// has fallen too far behind to tell. Dropping the future loses nothing.
    pub async fn until(&mut self, matters: impl Fn(&Envelope) -> bool) {
        loop {
            self.feed.passes(self.seen).await;
            let recent = self.feed.recent.borrow();
            let found = recent.after(self.seen).is_none_or(|mut events| events.any(|event| matters(&event.envelope)));
            self.seen = recent.head;
            if found {
                return;
            }
        }
    }

    /// Ticks at once, and then after each event that `matters`. Those that come while nobody asks for the next tick
    /// are told by one.
    pub fn ticks<F: Fn(&Envelope) -> bool>(self, matters: F) -> impl Stream<Item = ()> + use<F> {
        stream::once(async {}).chain(stream::unfold((self, matters), |(mut watch, matters)| async move {
            watch.until(&matters).await;
            Some(((), (watch, matters)))
        }))
    }

    /// A working agent's output is most of a Flight's events, and changes nothing that is waited for here.
    pub async fn until_change_of(&mut self, flight: Option<&FlightId>) {
        self.until(|it| it.flight.as_ref() == flight && !it.type_name.starts_with("conversation.output_")).await;
    }

    pub async fn until_change_in(&mut self, streams: &[&str]) {
        self.until(|envelope| streams.contains(&envelope.stream.as_str())).await;
    }
}
