//! The hosts, and how this server reaches each.

mod absence;
mod browse;
mod install;
mod placing;
mod route;
mod ssh;
mod strays;
mod worker;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};

use flightdeck_adapters::host::{Host as Machine, HostError, machine_name, platform};
use flightdeck_adapters::remote::{FencedTry, Link, RemoteHost};
use flightdeck_adapters::ssh::SshHost;
use flightdeck_domain::host::{Facts, Host, HostCommand, HostKind, LOCAL};
use flightdeck_domain::sync::{SourceSync, SyncCommand};
use flightdeck_domain::token::{Scope, Token, TokenCommand};
use flightdeck_domain::workspace::{Terminal, TerminalCommand};
use flightdeck_domain::{Code, HostId, Position, Problem, boxed};
use flightdeck_kernel::id::not_found;
use flightdeck_kernel::log::{Done, Log, UnitOfWork};
use flightdeck_kernel::mutex::lock;
use flightdeck_kernel::{Caller, Origin, Result};
use flightdeck_projections::{Shared, catalogue, conversation, workspace, worktree};
use futures::FutureExt;
use futures::future::try_join_all;

pub(crate) use self::absence::Absences;
pub use self::browse::{Opened, list_files, open_file};
pub use self::install::{InstallWorkerInput, install_worker};
pub(crate) use self::placing::Placement;
pub use self::placing::{deal_hosts, locate_project, placement_on};
use self::route::Route;
pub(crate) use self::route::peer;
pub use self::route::{is_peer, link_patience, serve_peer};
pub use self::ssh::{NewSshHost, destination_of, offered_key, pin_host, set_ssh_host};
pub(crate) use self::strays::StrayRuns;
pub use self::worker::{attend_worker, enrol_worker, worker_of};
use crate::project::path_text;
use crate::worktree::surroundings_of;
use crate::{Core, Parts};

const MOST_HOSTS: usize = 10_000;
/// How long a question to a host may hold up an answer to a person.
const GLANCE: Duration = Duration::from_secs(4);

/// This server's own machine, and its links to the others.
pub struct Hosts {
    here: HostId,
    pub machine: Arc<dyn Machine>,
    pub core: OnceLock<Weak<Parts>>,
    /// The workers that are attached to this server.
    workers: Mutex<HashMap<HostId, Arc<Link>>>,
    /// The other servers that it has dialled.
    peers: Mutex<HashMap<HostId, Arc<Link>>>,
    ssh: Mutex<HashMap<HostId, Arc<SshHost>>>,
    absent_since: Mutex<HashMap<HostId, Instant>>,
    /// One for each replica, so that it is made once and sent each commit once.
    shipping: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
}

impl Hosts {
    pub fn new(here: HostId, machine: Arc<dyn Machine>) -> Self {
        let (way_back, workers, peers, ssh, absent_since, shipping) = Default::default();
        Self {
            here,
            machine,
            core: way_back,
            workers,
            peers,
            ssh,
            absent_since,
            shipping,
        }
    }

    /// The machine that this server runs on.
    pub fn here(&self) -> &HostId {
        &self.here
    }

    /// Whether it can be reached shows with each call.
    pub fn get(&self, id: &HostId) -> Arc<dyn Machine> {
        if *id == self.here {
            return self.machine.clone();
        }
        Arc::new(RemoteHost(Route {
            core: self.core.get().cloned().unwrap_or_default(),
            host: id.clone(),
        }))
    }

    pub async fn turn_to_ship(&self, replica: &str) -> tokio::sync::OwnedMutexGuard<()> {
        let turn = lock(&self.shipping)
            .entry(replica.into())
            .or_default()
            .clone();
        turn.lock_owned().await
    }

    /// As far as is known of one that has work to do.
    pub fn is_absent(&self, host: &HostId) -> bool {
        lock(&self.absent_since).contains_key(host)
    }

    pub fn hang_up(&self) {
        lock(&self.workers)
            .values()
            .chain(lock(&self.peers).values())
            .for_each(|link| link.closed.cancel());
    }
}

/// How many turns a host has.
pub struct HostLoad {
    pub running_turns: usize,
    pub waiting_turns: usize,
}

async fn host_called(unit: &mut UnitOfWork, name: &str) -> Result<Option<Shared<Host>>> {
    let all =
        catalogue::page::<Host>(unit.connection().await?, Position::START, MOST_HOSTS).await?;
    Ok(all
        .into_iter()
        .rfind(|host| !host.removed && host.name.eq_ignore_ascii_case(name)))
}

async fn record_host_removal(unit: &mut UnitOfWork, id: HostId, force: bool) -> Result<HostId> {
    let Host { name, token, .. } = unit.need::<Host>(&id).await?;
    let worktrees = worktree::in_use(unit.connection().await?)
        .await?
        .iter()
        .filter(|it| it.plan.host == id)
        .count();
    let mut terminals = workspace::present::<Terminal>(unit.connection().await?).await?;
    terminals.retain(|it| it.terms.folder.host == id && !it.has_ended);
    let mut syncs = workspace::present::<SourceSync>(unit.connection().await?).await?;
    syncs.retain(|it| it.terms.away.host == id);
    if !force && worktrees + terminals.len() + syncs.len() > 0 {
        let message = format!(
            "{name} still has worktrees: {worktrees}, terminals: {}, syncs: {}",
            terminals.len(),
            syncs.len()
        );
        let hint = "close those first. `--force` ends what runs, and leaves the worktrees there, with their snapshots here.";
        return Err(Problem::new(Code::IllegalTransition, message, hint));
    }
    for terminal in terminals {
        unit.change::<Terminal>(&terminal.id(), TerminalCommand::Stop)
            .await?;
    }
    for sync in syncs {
        unit.change::<SourceSync>(&sync.id(), SyncCommand::Remove)
            .await?;
    }
    if let Some(token) = token {
        unit.change::<Token>(&token, TokenCommand::Revoke).await?;
    }
    unit.change::<Host>(&id, HostCommand::Remove)
        .await
        .map(|()| id)
}

/// The one with that name, which is registered as `fresh` if there is none.
async fn host_of_kind(
    unit: &mut UnitOfWork,
    name: String,
    kind: HostKind,
    fresh: HostId,
) -> Result<HostId> {
    match host_called(unit, &name).await? {
        Some(host) if host.kind == kind => Ok(host.id()),
        Some(_) => Err(Problem::new(
            Code::AlreadyExists,
            format!("another kind of host is named {name}"),
            "choose another name.",
        )),
        None => unit
            .open::<Host>(&fresh, None, (name, kind, None))
            .await
            .map(|()| fresh),
    }
}

pub async fn register_this_host(core: &Core) -> Result<()> {
    let id = core.hosts.here().clone();
    let capacity = core.settings.limits.max_running_turns as u32;
    let facts = Facts {
        folder: path_text(core.data.guests())?,
        capacity,
        platform: platform(),
        roots: Vec::new(),
    };
    let register = core.log.submit(Origin::system(), move |unit| {
        async move {
            match unit.state::<Host>(&id).await? {
                Some(_) => unit.change::<Host>(&id, HostCommand::Describe(facts)).await,
                None => {
                    unit.open::<Host>(&id, None, (machine_name(), HostKind::Server, Some(facts)))
                        .await
                }
            }
        }
        .boxed()
    });
    register.await.map(drop)
}

/// Those that have not been removed, oldest first.
#[boxed]
pub async fn list_hosts(log: &Log) -> Result<Vec<Shared<Host>>> {
    let mut hosts =
        catalogue::page::<Host>(&mut *log.read().await?, Position::START, MOST_HOSTS).await?;
    hosts.retain(|host| !host.removed);
    Ok(hosts)
}

#[boxed]
pub async fn host_load(log: &Log, host: &HostId) -> Result<HostLoad> {
    let connection = &mut *log.read().await?;
    Ok(HostLoad {
        running_turns: conversation::running_turns(connection, host).await?,
        waiting_turns: conversation::waiting_turns(connection, host).await?,
    })
}

/// Why it does not answer, if it does not.
#[boxed]
pub async fn trouble_with(hosts: &Hosts, host: &Shared<Host>) -> Option<Problem> {
    if host.id == hosts.here().as_str() {
        return None;
    }
    let machine = hosts.get(&host.id());
    let answer = FencedTry::aside(tokio::time::timeout(GLANCE, machine.runs().list())).await;
    answer
        .unwrap_or_else(|_| Err(HostError::unreachable(&host.name, "it does not answer")))
        .err()
        .map(Into::into)
}

/// Why programs there have no guard, if it is known that they have none.
pub async fn why_unguarded(core: &Core, host: &HostId) -> Option<String> {
    glance(surroundings_of(core, host)).await?.guard().err()
}

/// The answer to a question to a host, if that comes while a person can wait.
pub(crate) async fn glance<T>(question: impl Future<Output = Result<T>>) -> Option<T> {
    FencedTry::aside(tokio::time::timeout(GLANCE, question))
        .await
        .ok()?
        .ok()
}

/// Finds a host by its name or id. Of several with one name, this server's own is meant.
#[boxed]
pub async fn host_row(core: &Core, typed: &str) -> Result<Shared<Host>> {
    let hosts = list_hosts(&core.log).await?;
    let here = core.hosts.here().as_str();
    let is_meant = |host: &&Shared<Host>| {
        host.id == typed
            || host.name.eq_ignore_ascii_case(typed)
            || (typed == LOCAL && host.id == here)
    };
    hosts
        .iter()
        .filter(is_meant)
        .max_by_key(|host| host.id == here)
        .cloned()
        .ok_or_else(|| {
            let names: Vec<_> = hosts.iter().map(|host| host.name.as_str()).collect();
            not_found(
                "host",
                typed,
                &format!("use `{LOCAL}`, or one of: {}.", names.join(", ")),
            )
        })
}

/// What runs there is ended if it can be reached, and a worker's token is revoked. Its files stay where they are.
#[boxed]
pub async fn remove_host(
    core: &Core,
    caller: &Caller,
    typed: &str,
    force: bool,
) -> Result<Done<HostId>> {
    let origin = caller.origin(Scope::Admin, "removeHost", &(typed, force))?;
    let row = host_row(core, typed).await?;
    if row.id == core.hosts.here().as_str() {
        return Err(Problem::new(
            Code::IllegalTransition,
            "that is this server's own machine",
            "remove another.",
        ));
    }
    if force && trouble_with(&core.hosts, &row).await.is_none() {
        let machine = core.hosts.get(&row.id());
        try_join_all(
            machine
                .runs()
                .list()
                .await?
                .iter()
                .map(|run| machine.runs().stop(run)),
        )
        .await?;
    }
    let done = core
        .log
        .submit(origin, move |it| {
            async move { record_host_removal(it, row.id(), force).await }.boxed()
        })
        .await?;
    lock(&core.hosts.ssh).remove(&done.reply);
    core.environment_store.forget(done.reply.as_str()).await?;
    Ok(done)
}
