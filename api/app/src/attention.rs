//! Lists all that waits for a person, and puts an item aside.

use std::time::Duration;

use chrono::{DateTime, SubsecRound, Utc};
use flightdeck_domain::attention::{ConcernKind, Deferral};
use flightdeck_domain::conversation::Prompt;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::token::Scope;
use flightdeck_domain::{ConversationId, FlightId, Problem, ShortId};
use flightdeck_projections::attention::{self, Concerns, Item};
use flightdeck_projections::conversation::ConversationRows;
use futures::{FutureExt, Stream, stream};

use crate::id::not_found;
use crate::log::{Done, UnitOfWork};
use crate::{App, Caller, Result};

/// A timer stands still while the machine sleeps, and a snooze does not.
const LONGEST_NAP: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ItemState {
    Open,
    Snoozed,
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
            Some(rows) => self.item.concern.explain(&rows.conversation, rows.worktree.as_ref().map(|row| &row.view)),
            None => self.item.told.clone().unwrap_or_default(),
        };
        (summary, next_step.replace("<id>", self.subject.as_str()))
    }

    fn goes_by(&self, typed: &str) -> bool {
        let request = self.request().map(|prompt| prompt.short_id.as_str());
        [&self.item.id, self.subject.as_str()].into_iter().chain(request).any(|name| name.eq_ignore_ascii_case(typed))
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

impl App {
    /// Requests come first, since an agent stands still for each. Then the oldest.
    async fn items(&self, acknowledged_too: bool) -> Result<Vec<Waiting>> {
        let (found, now) = (attention::waiting(&mut *self.log.read().await?, acknowledged_too).await?, Utc::now());
        let mut items = Vec::new();
        for (concerns, rows) in found {
            items.extend(concerns.items.iter().map(|item| Waiting {
                item: item.clone(),
                subject: concerns.subject.clone(),
                about: concerns.id.clone(),
                flight: concerns.flight.clone(),
                rows: rows.clone(),
                snoozed_until: item.deferral.as_ref().and_then(|deferral| deferral.until).filter(|until| *until > now),
            }));
        }
        items.sort_by_key(|Waiting { item, .. }| (item.concern.prompt.is_none(), item.position, item.id.clone()));
        // One that was acknowledged between the two reads is in both.
        items.dedup_by(|a, b| a.item.id == b.item.id);
        Ok(items)
    }

    /// With `all`, also what is snoozed or was lately acknowledged.
    pub async fn attention(&self, all: bool) -> Result<Vec<Waiting>> {
        Ok(shown(self.items(all).await?, all))
    }

    /// The list now, and then whenever it differs from the one last given.
    pub fn follow_attention(&self, all: bool) -> impl Stream<Item = Result<Vec<Waiting>>> + use<> {
        stream::try_unfold((self.clone(), self.log.watch(), None), move |(app, mut watch, last)| async move {
            loop {
                let items = app.items(all).await?;
                let waking = items.iter().filter_map(|waiting| waiting.snoozed_until).min();
                let items = shown(items, all);
                let gist: Vec<_> = items.iter().map(|it| (it.item.clone(), it.state(), it.explain())).collect();
                if last.as_ref() != Some(&gist) {
                    return Ok(Some((items, (app, watch, Some(gist)))));
                }
                let nap = waking.map(|at| (at - Utc::now()).to_std().unwrap_or_default().min(LONGEST_NAP));
                tokio::select! {
                    () = watch.until(may_change_items) => {}
                    () = tokio::time::sleep(nap.unwrap_or_default()), if nap.is_some() => {}
                }
            }
        })
    }

    /// `typed` names an item, its request, or an attempt or a conversation that has just one item.
    pub async fn attention_item(&self, typed: &str) -> Result<Option<Waiting>> {
        let mut named = self.items(true).await?;
        named.retain(|waiting| waiting.goes_by(typed.trim()));
        if let [first, _, ..] = &named[..] {
            let ids: Vec<_> = named.iter().map(|waiting| waiting.item.id.as_str()).collect();
            let message = format!("{} has {} items", first.subject, ids.len());
            return Err(Problem::invalid(message, format!("name one of them: {}.", ids.join(", "))));
        }
        Ok(named.pop())
    }

    /// Snoozes an item, or with no `until` acknowledges it. The reply is the item's id.
    pub async fn defer(&self, caller: &Caller, typed: &str, until: Option<DateTime<Utc>>) -> Result<Done<String>> {
        let origin = caller.origin(Scope::Operate, "deferAttention", &(typed, until))?;
        if let Some(done) = self.log.recall(&origin).await? {
            return Ok(done);
        }
        if let Some(until) = until.filter(|until| *until <= Utc::now()) {
            return Err(Problem::invalid(format!("{until} has passed"), "give a time in the future."));
        }
        let gone = || not_found("waiting item", typed, "`flightdeck attention --all` lists them.");
        let Waiting { item, about, .. } = self.attention_item(typed).await?.ok_or_else(gone)?;
        let deferral = Deferral { about, until: until.map(|at| at.trunc_subsecs(6)) };
        let record = self.log.submit(origin, move |decision| {
            async move { decision.defer(&item, deferral).await.map(|()| item.id) }.boxed()
        });
        record.await
    }
}

impl UnitOfWork {
    async fn defer(&mut self, item: &Item, deferral: Deferral) -> Result<()> {
        match self.state::<Deferral>(&item.stream()).await? {
            Some(_) => self.change::<Deferral>(&item.stream(), deferral).await,
            None => self.open::<Deferral>(&item.stream(), None, deferral).await,
        }
    }

    /// For a conversation that is put away: how its work ended no longer waits for anybody.
    pub(crate) async fn acknowledge_ending(&mut self, conversation: &ConversationId) -> Result<()> {
        let Some(concerns) = self.view::<Concerns>(conversation.as_str()).await? else { return Ok(()) };
        for item in &concerns.items {
            if matches!(item.concern.kind, ConcernKind::Failed | ConcernKind::Interrupted | ConcernKind::LandingFailed)
            {
                self.defer(item, Deferral { about: conversation.to_string(), until: None }).await?;
            }
        }
        Ok(())
    }
}
