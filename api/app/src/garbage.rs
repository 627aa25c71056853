//! Finds the space that can be reclaimed, and reclaims it. The log and its texts are never touched.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use chrono::{DateTime, TimeDelta, Utc};
use flightdeck_adapters::host::{Environment, Exec};
use flightdeck_core::Core;
use flightdeck_core::host::list_hosts;
use flightdeck_core::project::repo_at;
use flightdeck_core::worktree::worktrees_on;
use flightdeck_domain::host::Host;
use flightdeck_domain::project::{Project, ProjectCommand};
use flightdeck_domain::team::Role;
use flightdeck_domain::token::Scope;
use flightdeck_domain::workspace::{Terminal, TerminalCommand};
use flightdeck_domain::worktree::Worktree;
use flightdeck_domain::{HostId, Id, Position, Problem, ProjectId, RoleId, WorktreeId, boxed};
use flightdeck_kernel::log::Done;
use flightdeck_kernel::{Actor, Caller, Origin, Result, clock};
use flightdeck_projections::{Shared, catalogue, worktree};
use flightdeck_workspace::sync::sync_row;
use flightdeck_workspace::{terminals, workspaces};
use futures::FutureExt;
use serde::{Deserialize, Serialize};

const USUAL_AGE: TimeDelta = TimeDelta::days(30);
const PAGE: usize = 500;

/// What may be collected.
#[derive(Clone, Copy, Serialize)]
pub struct Sweep {
    /// Only what has not changed since then.
    pub before: Option<DateTime<Utc>>,
    /// Whether work that never landed may go too.
    pub unlanded: bool,
}

/// What can be reclaimed.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, async_graphql::Enum)]
pub enum GarbageKind {
    /// Refs in a project's repository. Git frees their space when it next prunes.
    Snapshots,
    /// The transcript of one that has ended.
    Terminal,
    /// A project's copy on another host, which is made again if it is needed.
    Replica,
    /// The earlier versions that a removed sync had seen.
    SyncStore,
}

/// One thing that can be removed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Garbage {
    pub kind: GarbageKind,
    pub host: HostId,
    pub place: String,
    pub bytes: u64,
    pub problem: Option<Problem>,
}

/// What the worktrees say about one project.
#[derive(Default)]
struct Claims {
    /// The worktrees that are over, each with the commits that it keeps all the same.
    over: HashMap<WorktreeId, Vec<String>>,
    /// What forks start from.
    seeds: HashSet<String>,
}

struct Sweeper<'a> {
    core: &'a Core,
    before: DateTime<Utc>,
    unlanded: bool,
    /// With none, it only looks.
    origin: Option<Origin>,
    found: Vec<Garbage>,
}

pub async fn find_garbage(core: &Core, actor: &Actor, sweep: Sweep) -> Result<Vec<Garbage>> {
    actor.grant.require(Scope::Admin)?;
    core.log.require_active()?;
    run_sweep(core, sweep, None).await
}

#[boxed]
pub async fn collect_garbage(
    core: &Core,
    caller: &Caller,
    sweep: Sweep,
) -> Result<Done<Vec<Garbage>>> {
    let origin = caller.origin(Scope::Admin, "collectGarbage", &sweep)?;
    if let Some(done) = core.log.previous_reply(&origin).await? {
        return Ok(done);
    }
    let found = run_sweep(core, sweep, Some(origin.preliminary())).await?;
    core.log
        .submit(origin, move |_| async move { Ok(found) }.boxed())
        .await
}

async fn run_sweep(
    core: &Core,
    Sweep { before, unlanded }: Sweep,
    origin: Option<Origin>,
) -> Result<Vec<Garbage>> {
    let before = before.unwrap_or_else(|| clock::now() - USUAL_AGE);
    let mut sweeper = Sweeper {
        core,
        before,
        unlanded,
        origin,
        found: Vec::new(),
    };
    let (projects, replicas) = sweeper.claims().await?;
    for (project, claims) in projects
        .iter()
        .filter(|(_, claims)| !claims.over.is_empty())
    {
        sweeper
            .snapshots(&core.log.row::<Project>(project).await?, claims)
            .await;
    }
    let in_panes = workspaces(&core.log).await?;
    let in_panes = HashSet::<_>::from_iter(
        in_panes
            .iter()
            .flat_map(|it| &it.panes)
            .filter_map(|it| it.terminal.clone()),
    );
    for terminal in terminals(&core.log).await? {
        if terminal.has_ended && terminal.updated.at <= before && !in_panes.contains(&terminal.id())
        {
            sweeper.terminal(&terminal).await;
        }
    }
    for host in list_hosts(&core.log)
        .await?
        .iter()
        .filter(|host| host.require_usable().is_ok())
    {
        if let Err(problem) = sweeper.folders(host, &replicas).await {
            sweeper.note(GarbageKind::Replica, host.id(), String::new(), Err(problem));
        }
    }
    Ok(sweeper.found)
}

impl Sweeper<'_> {
    fn note(&mut self, kind: GarbageKind, host: HostId, place: String, bytes: Result<u64>) {
        self.found.push(Garbage {
            kind,
            host,
            place,
            bytes: bytes.clone().unwrap_or_default(),
            problem: bytes.err(),
        });
    }

    /// Also gives the replicas that have been used lately.
    async fn claims(&self) -> Result<(BTreeMap<ProjectId, Claims>, HashSet<PathBuf>)> {
        let mut projects = BTreeMap::<_, Claims>::new();
        let mut replicas = HashSet::new();
        let mut after = Position::START;
        while let rows =
            catalogue::page::<Worktree>(&mut *self.core.log.read().await?, after, PAGE).await?
            && let Some(last) = rows.last()
        {
            after = last.created.position;
            for row in &rows {
                let id = row.id::<WorktreeId>();
                let claims = projects.entry(row.plan.project.clone()).or_default();
                match row
                    .commits_to_spare(self.unlanded)
                    .filter(|_| row.updated.at <= self.before)
                {
                    Some(spared) if !self.is_a_roles(&id).await? => {
                        _ = claims.over.insert(id, spared)
                    }
                    _ => claims
                        .seeds
                        .extend(row.plan.seed.iter().map(|seed| seed.commit.to_string())),
                }
                replicas.extend(
                    row.plan
                        .away
                        .iter()
                        .filter(|_| row.updated.at > self.before)
                        .map(|it| PathBuf::from(&it.replica)),
                );
            }
        }
        Ok((projects, replicas))
    }

    /// A role goes on from its snapshot for as long as it exists.
    async fn is_a_roles(&self, worktree: &WorktreeId) -> Result<bool> {
        Ok(self
            .core
            .log
            .view::<Role>(RoleId::of(worktree).as_str())
            .await?
            .is_some_and(|role| !role.removed))
    }

    async fn snapshots(&mut self, project: &Shared<Project>, claims: &Claims) {
        let home = project.home();
        let repo = repo_at(
            &self.core.hosts,
            &home.host,
            Path::new(&home.path),
            &Environment::default(),
        );
        let is_surplus = |owner: &str, commit: &str| {
            let spared = claims.over.get(&WorktreeId::of(&WorktreeId::from(owner)));
            spared.is_some_and(|spared| !spared.iter().any(|it| it == commit))
                && !claims.seeds.contains(commit)
        };
        let prune = async {
            let surplus = repo.surplus(is_surplus).await?;
            if let Some(origin) = self.origin.clone().filter(|_| !surplus.refs.is_empty()) {
                let id = project.id();
                let refs = surplus.refs.len() as u64;
                let command = ProjectCommand::Prune {
                    before: self.before,
                    unlanded: self.unlanded,
                    refs,
                };
                self.core
                    .log
                    .submit(origin, move |it| {
                        async move { it.change::<Project>(&id, command).await }.boxed()
                    })
                    .await?;
                repo.let_go(&surplus).await?;
            }
            Ok((!surplus.refs.is_empty()).then_some(surplus.bytes))
        };
        if let Some(bytes) = prune.await.transpose() {
            self.note(GarbageKind::Snapshots, home.host, home.path, bytes);
        }
    }

    async fn terminal(&mut self, row: &Shared<Terminal>) {
        let machine = self.core.hosts.get(&row.terms.carrier);
        let run = row.id.as_str().into();
        let remove = async {
            let bytes = machine.runs().status(&run).await?.stdout_bytes;
            if let Some((origin, id)) = self.origin.clone().zip(Some(row.id())) {
                let command = TerminalCommand::Remove;
                self.core
                    .log
                    .submit(origin, move |it| {
                        async move { it.change::<Terminal>(&id, command).await }.boxed()
                    })
                    .await?;
                machine.runs().discard(&run).await?;
            }
            Ok(bytes)
        };
        let bytes = remove.await;
        self.note(
            GarbageKind::Terminal,
            row.terms.carrier.clone(),
            row.terms.short_id.to_string(),
            bytes,
        );
    }

    async fn folders(&mut self, host: &Shared<Host>, lately_used: &HashSet<PathBuf>) -> Result<()> {
        let machine = self.core.hosts.get(&host.id());
        let own = Path::new(&host.require_usable()?.folder);
        for name in machine.list(&own.join("repositories")).await? {
            let replica = own.join("repositories").join(name);
            let _turn = self
                .core
                .hosts
                .turn_to_ship(&replica.to_string_lossy())
                .await;
            let open = worktree::in_use(&mut *self.core.log.read().await?).await?;
            let is_open = open
                .iter()
                .flat_map(|row| &row.plan.away)
                .any(|away| Path::new(&away.replica) == replica);
            // A folder that could not be saved is left there, and still borrows the replica's objects.
            let worktrees = worktrees_on(&self.core.settings, host)?;
            let repo = repo_at(
                &self.core.hosts,
                &host.id(),
                &replica,
                &Environment::default(),
            );
            if !is_open
                && !lately_used.contains(&replica)
                && !repo.has_borrower_in(&worktrees).await?
            {
                self.folder(GarbageKind::Replica, host.id(), &replica).await;
            }
        }
        // A store may hold the only copy of the side that lost a conflict.
        for name in if self.unlanded {
            machine.list(&own.join("syncs")).await?
        } else {
            Vec::new()
        } {
            if sync_row(&self.core.log, &name.to_string_lossy())
                .await
                .is_ok_and(|it| it.removed && it.updated.at <= self.before)
            {
                self.folder(
                    GarbageKind::SyncStore,
                    host.id(),
                    &own.join("syncs").join(name),
                )
                .await;
            }
        }
        Ok(())
    }

    async fn folder(&mut self, kind: GarbageKind, host: HostId, path: &Path) {
        let machine = self.core.hosts.get(&host);
        let remove = async {
            let usage = Exec {
                args: vec!["-sk".into(), ".".into()],
                ..Exec::new("du", path, machine.environment().clone())
            };
            let said = String::from_utf8_lossy(&machine.exec(usage).await?.stdout).into_owned();
            if self.origin.is_some() {
                // Half of a replica must not pass for one.
                let aside = path.with_extension("discarded");
                if aside != path {
                    machine.remove(&aside).await?;
                    machine.rename(path, &aside).await?;
                }
                machine.remove(&aside).await?;
            }
            Ok(said
                .split_whitespace()
                .next()
                .and_then(|it| it.parse::<u64>().ok())
                .unwrap_or_default()
                * 1024)
        };
        let bytes = remove.await;
        self.note(kind, host, path.to_string_lossy().into(), bytes);
    }
}
