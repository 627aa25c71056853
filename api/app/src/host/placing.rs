//! Chooses the host of each agent, and finds the one that a project lives on.

use std::path::Path;

use flightdeck_adapters::host::Environment;
use flightdeck_domain::host::{ANY, Host, LOCAL};
use flightdeck_domain::project::Folder;
use flightdeck_domain::worktree::Away;
use flightdeck_domain::{Code, HostId, Problem, ProjectId};
use futures::future::join_all;

use crate::{App, Result};

/// Where a worktree is to be.
#[derive(Clone)]
pub(crate) struct Placement {
    pub host: HostId,
    /// The project's home, and Flightdeck's folder on `host`, unless that is its home.
    guest: Option<(HostId, String)>,
}

impl Placement {
    pub fn at_home(host: &HostId) -> Self {
        Self { host: host.clone(), guest: None }
    }

    pub fn away(&self, project: &ProjectId) -> Option<Away> {
        self.guest.clone().map(|(home, folder)| Away { home, replica: format!("{folder}/repositories/{project}") })
    }
}

impl App {
    pub(crate) async fn placement(&self, host: &HostId, home: &HostId) -> Result<Placement> {
        if host == home {
            return Ok(Placement::at_home(host));
        }
        let folder = self.log.row::<Host>(host).await?.require_usable()?.folder.clone();
        Ok(Placement { host: host.clone(), guest: Some((home.clone(), folder)) })
    }

    /// A host for each of `agents`. `typed` has names with commas between, which are dealt out in turn.
    pub(crate) async fn deal_hosts(
        &self,
        typed: Option<&str>,
        home: &HostId,
        (agents, environment): (&[String], &Environment),
    ) -> Result<Vec<HostId>> {
        let (mut dealt, mut rooms) = (Vec::new(), None);
        for (agent, name) in agents.iter().zip(typed.unwrap_or(LOCAL).split(',').map(str::trim).cycle()) {
            dealt.push(match name {
                LOCAL => home.clone(),
                ANY => {
                    let rooms = match &mut rooms {
                        Some(rooms) => rooms,
                        None => rooms.insert(self.rooms().await?),
                    };
                    self.roomiest(rooms, agent, environment).await?
                }
                name => self.host_row(name).await?.id(),
            });
        }
        Ok(dealt)
    }

    /// The hosts that answer, each with its free slots, which a queue makes negative.
    async fn rooms(&self) -> Result<Vec<(HostId, isize)>> {
        let (hosts, mut rooms) = (self.hosts().await?, Vec::new());
        for (host, trouble) in hosts.iter().zip(join_all(hosts.iter().map(|host| self.trouble_with(host))).await) {
            if trouble.is_none() && host.require_usable().is_ok() {
                let load = self.host_load(&host.id()).await?;
                rooms.push((host.id(), host.capacity() as isize - (load.running_turns + load.waiting_turns) as isize));
            }
        }
        Ok(rooms)
    }

    async fn roomiest(&self, rooms: &mut [(HostId, isize)], agent: &str, environment: &Environment) -> Result<HostId> {
        rooms.sort_by_key(|(_, room)| -room);
        let mut refusal = Problem::new(Code::HostUnreachable, "no host can be reached", "see `flightdeck host list`.");
        for (host, room) in rooms {
            match self.choose_agent(agent, host, environment).await {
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
    pub(crate) async fn locate_project(&self, host: Option<&str>, path: &str) -> Result<Folder> {
        let here = self.project_folder(self.this_host(), path).await?;
        let named = match host.filter(|name| ![ANY, LOCAL].contains(name) && !name.contains(',')) {
            Some(name) => Some(self.host_row(name).await?.id()),
            None => None,
        };
        let on = |host| Folder { host, path: here.path.clone() };
        for folder in named.iter().chain([self.this_host()]).cloned().map(on) {
            if self.project_in(&folder).await?.is_some() {
                return Ok(folder);
            }
        }
        for folder in self.hosts().await?.iter().map(|host| on(host.id())).filter(|folder| *folder != here) {
            if self.project_in(&folder).await?.is_some() {
                return Ok(folder);
            }
        }
        if let Some(host) = named
            && matches!(self.hosts.machine.stat(Path::new(path)).await, Ok(None))
            && self.hosts.get(&host).canonicalize(Path::new(path)).await?.is_some()
        {
            return self.project_folder(&host, path).await;
        }
        Ok(here)
    }
}
