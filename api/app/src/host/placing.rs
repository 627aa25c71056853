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
pub(crate) struct Berth {
    pub host: HostId,
    /// The project's home, and Flightdeck's folder on `host`, unless that is its home.
    guest: Option<(HostId, String)>,
}

impl Berth {
    pub fn at_home(host: &HostId) -> Self {
        Self { host: host.clone(), guest: None }
    }

    pub fn away(&self, project: &ProjectId) -> Option<Away> {
        self.guest.clone().map(|(home, folder)| Away { home, replica: format!("{folder}/repositories/{project}") })
    }
}

impl App {
    pub(crate) async fn berth(&self, host: &HostId, home: &HostId) -> Result<Berth> {
        if host == home {
            return Ok(Berth::at_home(host));
        }
        let folder = self.log.row::<Host>(host).await?.require_usable()?.folder.clone();
        Ok(Berth { host: host.clone(), guest: Some((home.clone(), folder)) })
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

    /// The project at `path`. That is on this server's machine if it has the path. Otherwise it is a known project's
    /// folder, or is on the host that is named.
    pub(crate) async fn locate_project(&self, host: Option<&str>, path: &str) -> Result<Folder> {
        let here = self.project_folder(self.this_host(), path).await?;
        if !matches!(self.hosts.machine.stat(Path::new(path)).await, Ok(None)) {
            return Ok(here);
        }
        if let Some(name) = host.filter(|name| ![ANY, LOCAL].contains(name) && !name.contains(',')) {
            let there = self.project_folder(&self.host_row(name).await?.id(), path).await?;
            if self.hosts.get(&there.host).canonicalize(Path::new(path)).await?.is_some() {
                return Ok(there);
            }
        }
        for host in self.hosts().await? {
            let folder = Folder { host: host.id(), path: here.path.clone() };
            if self.project_in(&folder).await?.is_some() {
                return Ok(folder);
            }
        }
        Ok(here)
    }
}
