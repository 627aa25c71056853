//! This server among the others on its database. Each serves the whole API, and one leads: only its reconcilers act.
//!
//! The lease is a server's heartbeat. Each of the others times it on its own clock, so no two clocks are compared. A new
//! leader has a higher epoch, and both the log and every host refuse what a reconciler of a lower one asks.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::time::{Duration, Instant};

use chrono::Utc;
use flightdeck_adapters::remote::Fence;
use flightdeck_adapters::store::{Leadership, Node as Row};
use flightdeck_domain::log::digest;
use flightdeck_domain::{Code, HostId, Problem};
use tokio_util::sync::CancellationToken;

use crate::host::lock;
use crate::reconcile::Reconcilers;
use crate::{App, Result};

/// How often the log's head is read while another server may be appending to it.
const LOOK_AROUND: Duration = Duration::from_millis(40);
const BEATS_IN_A_LEASE: u32 = 5;

#[derive(Default)]
pub(crate) struct Node {
    pub fence: Fence,
    /// Set while this server leads.
    term: tokio::sync::Mutex<Option<Reconcilers>>,
    /// Set while another does.
    pub other_leader: Mutex<Option<HostId>>,
    /// The log's last position when this server began to lead.
    pub leads_after: AtomicI64,
    has_company: AtomicBool,
    leaving: CancellationToken,
}

/// When each server's beat was last seen to change.
type Pulses = HashMap<HostId, (i64, Instant)>;

impl App {
    pub(crate) fn peer_url(&self) -> String {
        self.settings.peer_url.clone().unwrap_or_else(|| self.settings.url.clone())
    }

    fn row_now(&self) -> Row {
        let (host, key) = (self.this_host().clone(), digest(&["shared folder", &self.keys.peer_secret()]));
        Row { host, url: self.peer_url(), key, beat: Utc::now().timestamp_millis() }
    }

    fn can_have_company(&self) -> bool {
        self.settings.database_url.as_ref().is_some_and(|url| !url.is_sqlite())
    }

    /// One that did not share the others' folder could read none of their long texts.
    pub(crate) async fn refuse_strange_company(&self) -> Result<()> {
        let (own, lease) = (self.row_now(), self.settings.limits.lease.as_millis() as i64);
        let is_strange = |other: &Row| other.host != own.host && other.key != own.key && own.beat - other.beat < lease;
        match self.log.store().nodes().await?.into_iter().find(is_strange) {
            None => Ok(()),
            Some(other) => Err(Problem::new(
                Code::InvalidConfig,
                format!("the server at {} uses this database with another shared folder", other.url),
                "give every server the same `shared_dir`.",
            )),
        }
    }

    /// Leads at once if nobody else does.
    pub(crate) async fn join(&self) -> Result<()> {
        let (store, mut pulses) = (self.log.store(), Pulses::new());
        let seen = store.leadership().await?;
        if !self.can_have_company() {
            return self.seize(seen, true).await;
        }
        store.beat(&self.row_now()).await?;
        if seen.leader == *self.this_host() || store.nodes().await?.iter().all(|node| node.host != seen.leader) {
            self.seize(seen, true).await?;
        }
        self.keep_watch(&mut pulses).await?;
        let app = self.clone();
        tokio::spawn(self.node.leaving.clone().run_until_cancelled_owned(async move {
            let watch = async {
                loop {
                    tokio::time::sleep(app.settings.limits.lease / BEATS_IN_A_LEASE).await;
                    if let Err(problem) = app.keep_watch(&mut pulses).await {
                        tracing::warn!(%problem, "cannot see the other servers");
                        // They may have been as unable to beat.
                        pulses.clear();
                    }
                }
            };
            let follow = async {
                loop {
                    let has_company = app.node.has_company.load(Ordering::Relaxed);
                    tokio::time::sleep(LOOK_AROUND * if has_company { 1 } else { 10 }).await;
                    if has_company {
                        app.log.look_around().await;
                    }
                }
            };
            tokio::join!(watch, follow)
        }));
        Ok(())
    }

    async fn keep_watch(&self, pulses: &mut Pulses) -> Result<()> {
        let (store, began) = (self.log.store(), Instant::now());
        store.beat(&self.row_now()).await?;
        let (seen, nodes) = (store.leadership().await?, store.nodes().await?);
        let mut alive = Vec::new();
        // After a wait for the database, the others have had no more time to beat than this one.
        if began.elapsed() > self.settings.limits.lease / 2 {
            pulses.clear();
        }
        for node in nodes.into_iter().filter(|node| node.host != *self.this_host()) {
            let pulse = pulses.entry(node.host.clone()).or_insert((node.beat, began));
            if pulse.0 != node.beat {
                *pulse = (node.beat, began);
            }
            match began - pulse.1 > self.settings.limits.lease {
                true => store.remove_node(&node).await?,
                false => alive.push(node.host),
            }
        }
        self.node.has_company.store(!alive.is_empty(), Ordering::Relaxed);
        self.node.fence.advance_to(seen.epoch, self.step_down()).await;
        *lock(&self.node.other_leader) = Some(seen.leader.clone()).filter(|leader| alive.contains(leader));
        if alive.contains(&seen.leader) || self.is_leading().await { Ok(()) } else { self.seize(seen, false).await }
    }

    pub async fn leader(&self) -> Result<HostId> {
        Ok(self.log.store().leadership().await?.leader)
    }

    async fn is_leading(&self) -> bool {
        self.node.term.lock().await.is_some()
    }

    async fn seize(&self, seen: Leadership, is_starting: bool) -> Result<()> {
        // By the clock, so that it also rises past what a host remembers of the log that this one was restored from.
        let epoch = (seen.epoch + 1).max(Utc::now().timestamp_millis() as u64);
        if !self.log.store().succeed(&seen, &Leadership { leader: self.this_host().clone(), epoch }).await? {
            return Ok(());
        }
        self.node.fence.advance_to(epoch, self.step_down()).await;
        if is_starting {
            self.pause_after_restart().await?;
        }
        self.node.leads_after.store(self.log.head().await?.position.0, Ordering::Relaxed);
        let mut term = self.node.term.lock().await;
        if self.node.fence.epoch() == epoch && !self.node.leaving.is_cancelled() {
            *term = Some(self.start_reconcilers(epoch));
            *lock(&self.node.other_leader) = None;
            if self.can_have_company() {
                tracing::info!(epoch, "leading");
            }
        }
        Ok(())
    }

    /// Also ends the commands that an earlier leader had running on this machine.
    pub(crate) async fn step_down(&self) {
        let mut term = self.node.term.lock().await;
        if let Some(reconcilers) = term.take() {
            reconcilers.stop().await;
            tracing::warn!("another server leads now");
        }
        self.hosts.machine.outwait_dropped().await;
    }

    /// True if it was leading. Another server takes over at its next beat.
    pub(crate) async fn leave(&self) -> bool {
        self.node.leaving.cancel();
        let term = self.node.term.lock().await.take();
        if let Some(reconcilers) = &term {
            reconcilers.stop().await;
        }
        self.hosts.hang_up();
        if self.can_have_company() && self.require_active().is_ok() {
            let own = Row { beat: i64::MAX, ..self.row_now() };
            let _ = tokio::time::timeout(Duration::from_secs(2), self.log.store().remove_node(&own)).await;
        }
        term.is_some()
    }
}
