//! Chooses the host of each agent, and finds the one that a project lives on.

use std::path::Path;

use flightdeck_adapters::host::Environment;
use flightdeck_domain::host::{ANY, Host, LOCAL};
use flightdeck_domain::project::Folder;
use flightdeck_domain::worktree::Away;
use flightdeck_domain::{Code, HostId, Problem, ProjectId, boxed};
use flightdeck_kernel::Result;
use flightdeck_kernel::log::Log;
use futures::future::join_all;

use super::{host_load, host_row, list_hosts, trouble_with};
use crate::Core;
use crate::agent::choose_agent;
use crate::project::{project_folder, project_in};

/// Where a worktree is to be.
#[derive(Clone)]
pub struct Placement {
    pub host: HostId,
    /// The project's home, and Flightdeck's folder on `host`, unless that is its home.
    guest: Option<(HostId, String)>,
}

impl Placement {
    pub fn at_home(host: &HostId) -> Self {
        Self {
            host: host.clone(),
            guest: None,
        }
    }

    pub fn away(&self, project: &ProjectId) -> Option<Away> {
        self.guest.clone().map(|(home, folder)| Away {
            home,
            replica: format!("{folder}/repositories/{project}"),
        })
    }
}

#[boxed]
pub async fn placement_on(log: &Log, host: &HostId, home: &HostId) -> Result<Placement> {
    if host == home {
        return Ok(Placement::at_home(host));
    }
    let folder = log
        .row::<Host>(host)
        .await?
        .require_usable()?
        .folder
        .clone();
    Ok(Placement {
        host: host.clone(),
        guest: Some((home.clone(), folder)),
    })
}

/// A host for each of `agents`. `typed` has names with commas between, which are dealt out in turn.
#[boxed]
pub async fn deal_hosts(
    core: &Core,
    typed: Option<&str>,
    home: &HostId,
    (agents, environment): (&[String], &Environment),
) -> Result<Vec<HostId>> {
    let mut dealt = Vec::new();
    let mut rooms = None;
    for (agent, name) in agents
        .iter()
        .zip(typed.unwrap_or(LOCAL).split(',').map(str::trim).cycle())
    {
        dealt.push(match name {
            LOCAL => home.clone(),
            ANY => {
                let rooms = match &mut rooms {
                    Some(rooms) => rooms,
                    None => rooms.insert(room_on_hosts(core).await?),
                };
                roomiest(core, rooms, agent, environment).await?
            }
            name => host_row(core, name).await?.id(),
        });
    }
    Ok(dealt)
}

/// The hosts that answer, each with its free slots, which a queue makes negative.
async fn room_on_hosts(core: &Core) -> Result<Vec<(HostId, isize)>> {
    let hosts = list_hosts(&core.log).await?;
    let mut rooms = Vec::new();
    for (host, trouble) in hosts
        .iter()
        .zip(join_all(hosts.iter().map(|host| trouble_with(&core.hosts, host))).await)
    {
        if trouble.is_none() && host.require_usable().is_ok() {
            let load = host_load(&core.log, &host.id()).await?;
            rooms.push((
                host.id(),
                host.capacity() as isize - (load.running_turns + load.waiting_turns) as isize,
            ));
        }
    }
    Ok(rooms)
}

async fn roomiest(
    core: &Core,
    rooms: &mut [(HostId, isize)],
    agent: &str,
    environment: &Environment,
) -> Result<HostId> {
    rooms.sort_by_key(|(_, room)| -room);
    let mut refusal = Problem::new(
        Code::HostUnreachable,
        "no host can be reached",
        "see `flightdeck host list`.",
    );
    for (host, room) in rooms {
        match choose_agent(core, agent, host, environment).await {
            Ok(_) => {
                *room -= 1;
                return Ok(host.clone());
            }
            Err(problem) => refusal = problem,
        }
    }
    Err(refusal)
}

/// The project at `path`. One that is known comes first: on the host that is named, then here, then on any other.
/// A new one is on this server's machine if that has the path, and else on the host that is named.
#[boxed]
pub async fn locate_project(core: &Core, host: Option<&str>, path: &str) -> Result<Folder> {
    let here = project_folder(&core.hosts, core.hosts.here(), path).await?;
    let named = match host.filter(|name| ![ANY, LOCAL].contains(name) && !name.contains(',')) {
        Some(name) => Some(host_row(core, name).await?.id()),
        None => None,
    };
    let on = |host| Folder {
        host,
        path: here.path.clone(),
    };
    for folder in named.iter().chain([core.hosts.here()]).cloned().map(on) {
        if project_in(&core.log, &folder).await?.is_some() {
            return Ok(folder);
        }
    }
    for folder in list_hosts(&core.log)
        .await?
        .iter()
        .map(|host| on(host.id()))
        .filter(|folder| *folder != here)
    {
        if project_in(&core.log, &folder).await?.is_some() {
            return Ok(folder);
        }
    }
    if let Some(host) = named
        && matches!(core.hosts.machine.stat(Path::new(path)).await, Ok(None))
        && core
            .hosts
            .get(&host)
            .canonicalize(Path::new(path))
            .await?
            .is_some()
    {
        return project_folder(&core.hosts, &host, path).await;
    }
    Ok(here)
}
