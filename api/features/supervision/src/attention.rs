//! Lists all that waits for a person, and puts an item aside.

use std::time::Duration;

use chrono::{DateTime, SubsecRound, Utc};
use flightdeck_core::conversation::record_deferral;
use flightdeck_domain::attention::Deferral;
use flightdeck_domain::conversation::Prompt;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::token::Scope;
use flightdeck_domain::{FlightId, Problem, ShortId, boxed};
use flightdeck_kernel::id::not_found;
use flightdeck_kernel::log::{Done, Log};
use flightdeck_kernel::{Caller, Result, clock};
use flightdeck_projections::attention;
use flightdeck_projections::attention::Item;
use flightdeck_projections::conversation::ConversationRows;
use futures::{FutureExt, Stream, stream};

/// A timer stands still while the machine sleeps, and a snooze does not.
const LONGEST_NAP: Duration = Duration::from_secs(60);

/// Whether an item has been put aside.
#[derive(Clone, Copy, PartialEq, Eq, async_graphql::Enum)]
#[graphql(name = "AttentionState")]
pub enum ItemState {
    /// It has not, or its snooze is over.
    Open,
    /// Until `snoozedUntil`.
    Snoozed,
    /// For good.
    Acknowledged,
}

/// An item, with what it is about.
#[derive(Clone)]
pub struct Waiting {
    pub item: Item,
    pub subject: ShortId,
    /// The id of the conversation, the Flight or the message.
    pub about: String,
    pub flight: Option<FlightId>,
    /// Set when it is about a conversation.
    pub rows: Option<ConversationRows>,
    /// Set while a snooze lasts.
    pub snoozed_until: Option<DateTime<Utc>>,
}

impl Waiting {
    pub fn state(&self) -> ItemState {
        match self.snoozed_until {
            Some(_) => ItemState::Snoozed,
            None if self.item.is_acknowledged() => ItemState::Acknowledged,
            None => ItemState::Open,
        }
    }

    pub fn request(&self) -> Option<&Prompt> {
        self.item.concern.request(&self.rows.as_ref()?.conversation)
    }

    /// One line on it, and the next step.
    pub fn explain(&self) -> (String, String) {
        let (summary, next_step) = match &self.rows {
            Some(rows) => self.item.concern.explain(
                &rows.conversation,
                rows.worktree.as_ref().map(|row| &row.view),
            ),
            None => self.item.told.clone().unwrap_or_default(),
        };
        (summary, next_step.replace("<id>", self.subject.as_str()))
    }

    fn goes_by(&self, typed: &str) -> bool {
        let request = self.request().map(|prompt| prompt.short_id.as_str());
        [&self.item.id, self.subject.as_str()]
            .into_iter()
            .chain(request)
            .any(|name| name.eq_ignore_ascii_case(typed))
    }
}

/// A working agent's output is most of the log, and changes no item.
fn may_change_items(envelope: &Envelope) -> bool {
    !envelope.is_output()
}

fn shown(mut items: Vec<Waiting>, all: bool) -> Vec<Waiting> {
    items.retain(|waiting| all || waiting.state() == ItemState::Open);
    items
}

/// Requests come first, since an agent stands still for each. Then the oldest.
async fn waiting_items(log: &Log, acknowledged_too: bool) -> Result<Vec<Waiting>> {
    let found = attention::waiting(&mut *log.read().await?, acknowledged_too).await?;
    let now = clock::now();
    let mut items = Vec::new();
    for (concerns, rows) in found {
        items.extend(concerns.items.iter().map(|item| {
            Waiting {
                item: item.clone(),
                subject: concerns.subject.clone(),
                about: concerns.id.clone(),
                flight: concerns.flight.clone(),
                rows: rows.clone(),
                snoozed_until: item
                    .deferral
                    .as_ref()
                    .and_then(|deferral| deferral.until)
                    .filter(|until| *until > now),
            }
        }));
    }
    items.sort_by_key(|Waiting { item, .. }| {
        (
            item.concern.prompt.is_none(),
            item.position,
            item.id.clone(),
        )
    });
    // One that was acknowledged between the two reads is in both.
    items.dedup_by(|a, b| a.item.id == b.item.id);
    Ok(items)
}

/// With `all`, also what is snoozed or was lately acknowledged.
pub async fn attention(log: &Log, all: bool) -> Result<Vec<Waiting>> {
    Ok(shown(waiting_items(log, all).await?, all))
}

/// The list now, and then whenever it differs from the one last given.
pub fn follow_attention(log: &Log, all: bool) -> impl Stream<Item = Result<Vec<Waiting>>> + use<> {
    stream::try_unfold(
        (log.clone(), log.watch(), None),
        move |(log, mut watch, last)| async move {
            loop {
                let items = waiting_items(&log, all).await?;
                let waking = items
                    .iter()
                    .filter_map(|waiting| waiting.snoozed_until)
                    .min();
                let items = shown(items, all);
                let gist: Vec<_> = items
                    .iter()
                    .map(|it| (it.item.clone(), it.state(), it.explain()))
                    .collect();
                if last.as_ref() != Some(&gist) {
                    return Ok(Some((items, (log, watch, Some(gist)))));
                }
                let nap = waking.map(|at| {
                    (at - clock::now())
                        .to_std()
                        .unwrap_or_default()
                        .min(LONGEST_NAP)
                });
                tokio::select! {
                    () = watch.until(may_change_items) => {}
                    () = tokio::time::sleep(nap.unwrap_or_default()), if nap.is_some() => {}
                }
            }
        },
    )
}

/// `typed` names an item, its request, or an attempt or a conversation that has just one item.
#[boxed]
pub async fn attention_item(log: &Log, typed: &str) -> Result<Option<Waiting>> {
    let mut named = waiting_items(log, true).await?;
    named.retain(|waiting| waiting.goes_by(typed.trim()));
    if let [first, _, ..] = &named[..] {
        let ids: Vec<_> = named
            .iter()
            .map(|waiting| waiting.item.id.as_str())
            .collect();
        let message = format!("{} has {} items", first.subject, ids.len());
        return Err(Problem::invalid(
            message,
            format!("name one of them: {}.", ids.join(", ")),
        ));
    }
    Ok(named.pop())
}

/// Snoozes an item, or with no `until` acknowledges it. The reply is the item's id.
#[boxed]
pub async fn defer_attention(
    log: &Log,
    caller: &Caller,
    typed: &str,
    until: Option<DateTime<Utc>>,
) -> Result<Done<String>> {
    let origin = caller.origin(Scope::Operate, "deferAttention", &(typed, until))?;
    if let Some(done) = log.previous_reply(&origin).await? {
        return Ok(done);
    }
    if let Some(until) = until.filter(|until| *until <= clock::now()) {
        return Err(Problem::invalid(
            format!("{until} has passed"),
            "give a time in the future.",
        ));
    }
    let gone = || {
        not_found(
            "waiting item",
            typed,
            "`flightdeck attention --all` lists them.",
        )
    };
    let Waiting { item, about, .. } = attention_item(log, typed).await?.ok_or_else(gone)?;
    let deferral = Deferral {
        about,
        until: until.map(|at| at.trunc_subsecs(6)),
    };
    let record = log.submit(origin, move |unit| {
        async move {
            record_deferral(unit, &item, deferral)
                .await
                .map(|()| item.id)
        }
        .boxed()
    });
    record.await
}
