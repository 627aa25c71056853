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
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::time::{Duration, Instant};

use flightdeck_adapters::host::{Host as Machine, HostError, machine_name, platform};
use flightdeck_adapters::remote::{FencedTry, Link, RemoteHost};
use flightdeck_adapters::ssh::SshHost;
use flightdeck_domain::host::{Facts, Host, HostCommand, HostKind, LOCAL};
use flightdeck_domain::sync::{SourceSync, SyncCommand};
use flightdeck_domain::token::{Scope, Token, TokenCommand};
use flightdeck_domain::workspace::{Terminal, TerminalCommand};
use flightdeck_domain::{Code, HostId, Position, Problem};
use flightdeck_projections::{Shared, catalogue, conversation, workspace, worktree};
use futures::FutureExt;
use futures::future::try_join_all;

pub(crate) use self::absence::Absences;
pub use self::browse::{Listed, Opened};
pub use self::install::Installation;
pub(crate) use self::placing::Placement;
use self::route::Route;
pub use self::ssh::{NewSshHost, fingerprint};
pub(crate) use self::strays::StrayRuns;
use crate::app::Parts;
use crate::caller::Origin;
use crate::id::not_found;
use crate::log::{Done, UnitOfWork};
use crate::project::path_text;
use crate::{App, Caller, Result};

const MOST_HOSTS: usize = 10_000;
/// How long a question to a host may hold up an answer to a person.
const GLANCE: Duration = Duration::from_secs(4);

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct Hosts {
    here: HostId,
    pub machine: Arc<dyn Machine>,
    pub app: OnceLock<Weak<Parts>>,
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
        let (app, workers, peers, ssh, absent_since, shipping) = Default::default();
        Self { here, machine, app, workers, peers, ssh, absent_since, shipping }
    }

    /// Whether it can be reached shows with each call.
    pub fn get(&self, id: &HostId) -> Arc<dyn Machine> {
        if *id == self.here {
            return self.machine.clone();
        }
        Arc::new(RemoteHost(Route { app: self.app.get().cloned().unwrap_or_default(), host: id.clone() }))
    }

    pub async fn turn_to_ship(&self, replica: &str) -> tokio::sync::OwnedMutexGuard<()> {
        let turn = lock(&self.shipping).entry(replica.into()).or_default().clone();
        turn.lock_owned().await
    }

    /// As far as is known of one that has work to do.
    pub fn is_absent(&self, host: &HostId) -> bool {
        lock(&self.absent_since).contains_key(host)
    }

    pub fn hang_up(&self) {
        lock(&self.workers).values().chain(lock(&self.peers).values()).for_each(|link| link.closed.cancel());
    }
}

pub struct HostLoad {
    pub running_turns: usize,
    pub waiting_turns: usize,
}

impl UnitOfWork {
    async fn host_called(&mut self, name: &str) -> Result<Option<Shared<Host>>> {
        let all = catalogue::page::<Host>(self.connection().await?, Position::START, MOST_HOSTS).await?;
        Ok(all.into_iter().rfind(|host| !host.removed && host.name.eq_ignore_ascii_case(name)))
    }

    async fn remove_host(&mut self, id: HostId, force: bool) -> Result<HostId> {
        let Host { name, token, .. } = self.need::<Host>(&id).await?;
        let worktrees =
            worktree::in_use(self.connection().await?).await?.iter().filter(|it| it.plan.host == id).count();
        let mut terminals = workspace::present::<Terminal>(self.connection().await?).await?;
        terminals.retain(|it| it.terms.folder.host == id && !it.has_ended);
        let mut syncs = workspace::present::<SourceSync>(self.connection().await?).await?;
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
            self.change::<Terminal>(&terminal.id(), TerminalCommand::Stop).await?;
        }
        for sync in syncs {
            self.change::<SourceSync>(&sync.id(), SyncCommand::Remove).await?;
        }
        if let Some(token) = token {
            self.change::<Token>(&token, TokenCommand::Revoke).await?;
        }
        self.change::<Host>(&id, HostCommand::Remove).await.map(|()| id)
    }

    /// The one with that name, which is registered as `fresh` if there is none.
    async fn host_of_kind(&mut self, name: String, kind: HostKind, fresh: HostId) -> Result<HostId> {
        match self.host_called(&name).await? {
            Some(host) if host.kind == kind => Ok(host.id()),
            Some(_) => Err(Problem::new(
                Code::AlreadyExists,
                format!("another kind of host is named {name}"),
                "choose another name.",
            )),
            None => self.open::<Host>(&fresh, None, (name, kind, None)).await.map(|()| fresh),
        }
    }
}

impl App {
    /// The machine that this server runs on.
    pub fn this_host(&self) -> &HostId {
        &self.hosts.here
    }

    pub(crate) async fn register_this_host(&self) -> Result<()> {
        let (id, capacity) = (self.this_host().clone(), self.settings.limits.max_running_turns as u32);
        let facts = Facts { folder: path_text(self.data.guests())?, capacity, platform: platform(), roots: Vec::new() };
        let register = self.log.submit(Origin::system(), move |decision| {
            async move {
                match decision.state::<Host>(&id).await? {
                    Some(_) => decision.change::<Host>(&id, HostCommand::Describe(facts)).await,
                    None => decision.open::<Host>(&id, None, (machine_name(), HostKind::Server, Some(facts))).await,
                }
            }
            .boxed()
        });
        register.await.map(drop)
    }

    /// Those that have not been removed, oldest first.
    pub async fn hosts(&self) -> Result<Vec<Shared<Host>>> {
        let mut hosts = catalogue::page::<Host>(&mut *self.log.read().await?, Position::START, MOST_HOSTS).await?;
        hosts.retain(|host| !host.removed);
        Ok(hosts)
    }

    pub async fn host_load(&self, host: &HostId) -> Result<HostLoad> {
        let connection = &mut *self.log.read().await?;
        Ok(HostLoad {
            running_turns: conversation::running_turns(connection, host).await?,
            waiting_turns: conversation::waiting(connection, host).await?.len(),
        })
    }

    /// Why it does not answer, if it does not.
    pub async fn trouble_with(&self, host: &Shared<Host>) -> Option<Problem> {
        if host.id == self.this_host().as_str() {
            return None;
        }
        let machine = self.hosts.get(&host.id());
        let answer = FencedTry::aside(tokio::time::timeout(GLANCE, machine.runs().list())).await;
        answer.unwrap_or_else(|_| Err(HostError::unreachable(&host.name, "it does not answer"))).err().map(Into::into)
    }

    /// Why programs there have no guard, if it is known that they have none.
    pub async fn why_unguarded(&self, host: &HostId) -> Option<String> {
        self.glance(self.surroundings(host)).await?.guard().err()
    }

    /// The answer to a question to a host, if that comes while a person can wait.
    pub(crate) async fn glance<T>(&self, question: impl Future<Output = Result<T>>) -> Option<T> {
        FencedTry::aside(tokio::time::timeout(GLANCE, question)).await.ok()?.ok()
    }

    /// Finds a host by its name or id. Of several with one name, this server's own is meant.
    pub async fn host_row(&self, typed: &str) -> Result<Shared<Host>> {
        let (hosts, here) = (self.hosts().await?, self.this_host().as_str());
        let is_meant = |host: &&Shared<Host>| {
            host.id == typed || host.name.eq_ignore_ascii_case(typed) || (typed == LOCAL && host.id == here)
        };
        hosts.iter().filter(is_meant).max_by_key(|host| host.id == here).cloned().ok_or_else(|| {
            let names: Vec<_> = hosts.iter().map(|host| host.name.as_str()).collect();
            not_found("host", typed, &format!("use `{LOCAL}`, or one of: {}.", names.join(", ")))
        })
    }

    /// What runs there is ended if it can be reached, and a worker's token is revoked. Its files stay where they are.
    pub async fn remove_host(&self, caller: &Caller, typed: &str, force: bool) -> Result<Done<HostId>> {
        let (origin, row) = (caller.origin(Scope::Admin, "removeHost", &(typed, force))?, self.host_row(typed).await?);
        if row.id == self.this_host().as_str() {
            return Err(Problem::new(Code::IllegalTransition, "that is this server's own machine", "remove another."));
        }
        if force && self.trouble_with(&row).await.is_none() {
            let machine = self.hosts.get(&row.id());
            try_join_all(machine.runs().list().await?.iter().map(|run| machine.runs().stop(run))).await?;
        }
        let done =
            self.log.submit(origin, move |it| async move { it.remove_host(row.id(), force).await }.boxed()).await?;
        lock(&self.hosts.ssh).remove(&done.reply);
        self.environment_store.forget(done.reply.as_str()).await?;
        Ok(done)
    }
}
