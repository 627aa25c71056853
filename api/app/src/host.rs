//! The hosts that this server can reach.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use flightdeck_adapters::host::Host as Machine;
use flightdeck_domain::conversation::Conversation;
use flightdeck_domain::host::{Host, HostKind};
use flightdeck_domain::log::Envelope;
use flightdeck_domain::{Code, HostId, Position, Problem, RunId};
use flightdeck_projections::{Shared, catalogue, conversation, worktree};
use futures::FutureExt;

use crate::caller::Origin;
use crate::id::not_found;
use crate::reconcile::Reconciler;
use crate::{App, Result};

/// What `--host` takes for the server's own machine. Events always name a host by its id.
const THIS_MACHINE: &str = "local";
const MOST_HOSTS: usize = 10_000;

pub(crate) struct Hosts {
    here: HostId,
    machine: Arc<dyn Machine>,
}

impl Hosts {
    pub fn new(here: HostId, machine: Arc<dyn Machine>) -> Self {
        Self { here, machine }
    }

    pub fn get(&self, id: &HostId) -> Result<Arc<dyn Machine>> {
        if *id != self.here {
            let hint = "use the server that runs on that host.";
            return Err(Problem::new(Code::HostFailed, format!("this server cannot reach host {id}"), hint));
        }
        Ok(self.machine.clone())
    }
}

pub struct HostLoad {
    pub running_turns: usize,
    pub waiting_turns: usize,
    /// `None` for a host that another server runs.
    pub max_running_turns: Option<usize>,
}

impl App {
    /// The machine that this server runs on.
    pub fn this_host(&self) -> &HostId {
        &self.hosts.here
    }

    pub(crate) async fn register_this_host(&self) -> Result<()> {
        let id = self.this_host().clone();
        let name = flightdeck_adapters::host::machine_name();
        let register = self.log.submit(Origin::system(), move |decision| {
            async move {
                match decision.state::<Host>(&id).await? {
                    Some(_) => Ok(()),
                    None => decision.open::<Host>(&id, None, Host { name, kind: HostKind::Server }).await,
                }
            }
            .boxed()
        });
        register.await.map(drop)
    }

    pub async fn hosts(&self) -> Result<Vec<Shared<Host>>> {
        Ok(catalogue::page(&mut *self.log.read().await?, Position::START, MOST_HOSTS).await?)
    }

    pub async fn host_load(&self, host: &HostId) -> Result<HostLoad> {
        let connection = &mut *self.log.read().await?;
        Ok(HostLoad {
            running_turns: conversation::running_turns(connection, host).await?,
            waiting_turns: conversation::waiting(connection, host).await?.len(),
            max_running_turns: (host == self.this_host()).then_some(self.settings.limits.max_running_turns),
        })
    }

    /// Finds a host by its name or id. Of several with one name, this server's own is meant.
    pub(crate) async fn host_named(&self, typed: Option<&str>) -> Result<HostId> {
        let Some(typed) = typed.filter(|typed| *typed != THIS_MACHINE) else { return Ok(self.this_host().clone()) };
        let hosts = self.hosts().await?;
        let matches = hosts.iter().filter(|host| host.id == typed || host.name.eq_ignore_ascii_case(typed));
        matches.map(|host| host.id::<HostId>()).max_by_key(|id| id == self.this_host()).ok_or_else(|| {
            let names: Vec<_> = hosts.iter().map(|host| host.name.as_str()).collect();
            not_found("host", typed, &format!("use `{THIS_MACHINE}`, or one of: {}.", names.join(", ")))
        })
    }
}

/// Discards the runs that a crash left behind after their outcome had been recorded.
pub(crate) struct StrayRuns;

impl Reconciler for StrayRuns {
    const NAME: &'static str = "stray runs";
    const EVERY: Duration = Duration::from_secs(60);
    type Item = RunId;

    fn wakes_on(_: &Envelope) -> bool {
        false
    }

    /// The runs are listed first. An intent is recorded before its run starts, so a run that is in the list and that
    /// no intent names afterwards is over for good.
    async fn pending(app: &App) -> Result<Vec<RunId>> {
        let mut runs = app.hosts.machine.runs().list().await?;
        if !runs.is_empty() {
            let attended = conversation::attended(&mut *app.log.read().await?, app.this_host()).await?;
            let conversations = app.log.views::<Conversation>(&attended).await?;
            let agents: HashSet<_> = conversations.iter().filter_map(|row| Some(&row.run.as_ref()?.id)).collect();
            let mut busy = worktree::in_use(&mut *app.log.read().await?, app.this_host()).await?;
            busy.retain(|worktree| worktree.has_work());
            runs.retain(|run| !agents.contains(run) && !busy.iter().any(|row| crate::worktree::owns_run(row, run)));
            runs.retain(|run| !agents.iter().any(|agent| crate::conversation::is_command_of(agent, run)));
        }
        Ok(runs)
    }

    async fn reconcile(app: &App, run: &RunId) -> Result<()> {
        Ok(app.hosts.machine.runs().discard(run).await?)
    }
}
