//! This server among the others on its database. Each serves the whole API, and one leads: only its reconcilers act.
//!
//! The lease is a server's heartbeat. Each of the others times it on its own clock, so no two clocks are compared. A new
//! leader has a higher epoch, and both the log and every host refuse what a reconciler of a lower one asks.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::time::{Duration, Instant};

use flightdeck_adapters::remote::Fence;
use flightdeck_adapters::store::{Leadership, Node as Row};
use flightdeck_domain::log::digest;
use flightdeck_domain::{Code, HostId, Problem, boxed};
use flightdeck_kernel::log::Log;
use flightdeck_kernel::mutex::lock;
use flightdeck_kernel::reconcile::Reconcilers;
use flightdeck_kernel::{Result, clock};
use tokio_util::sync::CancellationToken;

use crate::flight::pause_after_restart;
use crate::{Core, Settings};

/// How often the log's head is read while another server may be appending to it.
const LOOK_AROUND: Duration = Duration::from_millis(40);
const BEATS_IN_A_LEASE: u32 = 5;

/// This server's part in the election of a leader.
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

pub(crate) fn peer_url(settings: &Settings) -> String {
    settings
        .peer_url
        .clone()
        .unwrap_or_else(|| settings.url.clone())
}

fn row_now(core: &Core) -> Row {
    let host = core.hosts.here().clone();
    let key = digest(&["shared folder", &core.keys.peer_secret()]);
    Row {
        host,
        url: peer_url(&core.settings),
        key,
        beat: clock::now().timestamp_millis(),
    }
}

fn can_have_company(settings: &Settings) -> bool {
    settings
        .database_url
        .as_ref()
        .is_some_and(|url| !url.is_sqlite())
}

/// One that did not share the others' folder could read none of their long texts.
#[boxed]
pub async fn refuse_strange_company(core: &Core) -> Result<()> {
    let own = row_now(core);
    let lease = core.settings.limits.lease.as_millis() as i64;
    let is_strange = |other: &Row| {
        other.host != own.host && other.key != own.key && own.beat - other.beat < lease
    };
    match core.log.store().nodes().await?.into_iter().find(is_strange) {
        None => Ok(()),
        Some(other) => Err(Problem::new(
            Code::InvalidConfig,
            format!(
                "the server at {} uses this database with another shared folder",
                other.url
            ),
            "give every server the same `shared_dir`.",
        )),
    }
}

/// Leads at once if nobody else does.
#[boxed]
pub async fn join(core: &Core) -> Result<()> {
    let store = core.log.store();
    let mut pulses = Pulses::new();
    let seen = store.leadership().await?;
    if !can_have_company(&core.settings) {
        return seize(core, seen, true).await;
    }
    store.beat(&row_now(core)).await?;
    if seen.leader == *core.hosts.here()
        || store
            .nodes()
            .await?
            .iter()
            .all(|node| node.host != seen.leader)
    {
        seize(core, seen, true).await?;
    }
    keep_watch(core, &mut pulses).await?;
    let core = core.clone();
    tokio::spawn(
        core.node
            .leaving
            .clone()
            .run_until_cancelled_owned(async move {
                let watch = async {
                    loop {
                        tokio::time::sleep(core.settings.limits.lease / BEATS_IN_A_LEASE).await;
                        if let Err(problem) = keep_watch(&core, &mut pulses).await {
                            tracing::warn!(%problem, "cannot see the other servers");
                            // They may have been as unable to beat.
                            pulses.clear();
                        }
                    }
                };
                let follow = async {
                    loop {
                        let has_company = core.node.has_company.load(Ordering::Relaxed);
                        tokio::time::sleep(LOOK_AROUND * if has_company { 1 } else { 10 }).await;
                        if has_company {
                            core.log.look_around().await;
                        }
                    }
                };
                tokio::join!(watch, follow)
            }),
    );
    Ok(())
}

async fn keep_watch(core: &Core, pulses: &mut Pulses) -> Result<()> {
    let store = core.log.store();
    let began = Instant::now();
    store.beat(&row_now(core)).await?;
    let seen = store.leadership().await?;
    let nodes = store.nodes().await?;
    let mut alive = Vec::new();
    // After a wait for the database, the others have had no more time to beat than this one.
    if began.elapsed() > core.settings.limits.lease / 2 {
        pulses.clear();
    }
    for node in nodes
        .into_iter()
        .filter(|node| node.host != *core.hosts.here())
    {
        let pulse = pulses
            .entry(node.host.clone())
            .or_insert((node.beat, began));
        if pulse.0 != node.beat {
            *pulse = (node.beat, began);
        }
        match began - pulse.1 > core.settings.limits.lease {
            true => store.remove_node(&node).await?,
            false => alive.push(node.host),
        }
    }
    core.node
        .has_company
        .store(!alive.is_empty(), Ordering::Relaxed);
    core.node
        .fence
        .advance_to(seen.epoch, step_down(core))
        .await;
    *lock(&core.node.other_leader) =
        Some(seen.leader.clone()).filter(|leader| alive.contains(leader));
    if alive.contains(&seen.leader) || is_leading(core).await {
        Ok(())
    } else {
        seize(core, seen, false).await
    }
}

pub async fn leader(log: &Log) -> Result<HostId> {
    Ok(log.store().leadership().await?.leader)
}

async fn is_leading(core: &Core) -> bool {
    core.node.term.lock().await.is_some()
}

async fn seize(core: &Core, seen: Leadership, is_starting: bool) -> Result<()> {
    // By the clock, so that it also rises past what a host remembers of the log that this one was restored from.
    let epoch = (seen.epoch + 1).max(clock::now().timestamp_millis() as u64);
    if !core
        .log
        .store()
        .succeed(
            &seen,
            &Leadership {
                leader: core.hosts.here().clone(),
                epoch,
            },
        )
        .await?
    {
        return Ok(());
    }
    core.node.fence.advance_to(epoch, step_down(core)).await;
    if is_starting {
        pause_after_restart(&core.log).await?;
    }
    core.node
        .leads_after
        .store(core.log.head().await?.position.0, Ordering::Relaxed);
    let mut term = core.node.term.lock().await;
    if core.node.fence.epoch() == epoch && !core.node.leaving.is_cancelled() {
        *term = Some(core.features()?.start_reconcilers(epoch));
        *lock(&core.node.other_leader) = None;
        if can_have_company(&core.settings) {
            tracing::info!(epoch, "leading");
        }
    }
    Ok(())
}

/// Also ends the commands that an earlier leader had running on this machine.
pub(crate) async fn step_down(core: &Core) {
    let mut term = core.node.term.lock().await;
    if let Some(reconcilers) = term.take() {
        reconcilers.stop().await;
        tracing::warn!("another server leads now");
    }
    core.hosts.machine.outwait_dropped().await;
}

/// True if it was leading. Another server takes over at its next beat.
#[boxed]
pub async fn leave(core: &Core) -> bool {
    core.node.leaving.cancel();
    let term = core.node.term.lock().await.take();
    if let Some(reconcilers) = &term {
        reconcilers.stop().await;
    }
    core.hosts.hang_up();
    if can_have_company(&core.settings) && core.log.require_active().is_ok() {
        let own = Row {
            beat: i64::MAX,
            ..row_now(core)
        };
        let _ =
            tokio::time::timeout(Duration::from_secs(2), core.log.store().remove_node(&own)).await;
    }
    term.is_some()
}
