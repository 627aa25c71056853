//! Puts a conversation's programs in the sandbox, where its host allows one.

use flightdeck_adapters::agent::{Start, footprint};
use flightdeck_adapters::guard::sandbox_refusal;
use flightdeck_adapters::host::Environment;
use flightdeck_domain::project::Folder;
use flightdeck_domain::{Code, HostId, Problem};
use flightdeck_kernel::Result;

use super::run_session::RunSession;
use crate::Core;
use crate::project::repo_at;
use crate::rule::hosts_for;
use crate::worktree::surroundings_of;

pub(crate) fn no_sandbox(why: &str) -> Problem {
    let hint = "choose `--permissions ask`, or a host on which `flightdeck doctor` finds that the guard works.";
    Problem::new(
        Code::Unsupported,
        format!("there can be no sandbox, since {why}"),
        hint,
    )
}

pub(crate) async fn require_sandbox(core: &Core, project: &Folder, host: &HostId) -> Result<()> {
    let surroundings = surroundings_of(core, host).await?;
    let guard = match *host == project.host {
        true => repo_at(
            &core.hosts,
            host,
            project.path.as_ref(),
            &Environment::default(),
        )
        .within(surroundings)
        .guard(),
        false => surroundings.guard(),
    };
    let refusal = sandbox_refusal(
        &*core.hosts.get(host),
        guard.map_err(|why| no_sandbox(&why))?,
    )
    .await?;
    refusal.map_or(Ok(()), |why| Err(no_sandbox(&why)))
}

impl RunSession<'_> {
    /// It keeps the variables that were set for this agent, since the user has meant those for it.
    pub(super) async fn sandboxed(&self, start: Start) -> Result<Start> {
        let agent = &self.row.terms.agent;
        let (mut sandbox, mut keys) = footprint(&*self.host, &agent.driver, &start).await?;
        sandbox
            .hosts
            .extend(hosts_for(&self.core.log, &self.row).await?);
        keys.extend(agent.variables.keys().cloned());
        let place = sandbox.around(start.place(start.environment.clone()), &keys);
        let place = place.ok_or_else(|| no_sandbox("its host has no guard"))?;
        Ok(Start {
            environment: place.environment,
            guard: place.guard,
            ..start
        })
    }
}
