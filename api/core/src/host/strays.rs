//! Discards the runs that a crash left behind after their outcome had been recorded.

use std::collections::HashSet;
use std::time::Duration;

use flightdeck_domain::HostId;
use flightdeck_domain::conversation::Conversation;
use flightdeck_domain::host::Host;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::workspace::Terminal;
use flightdeck_kernel::Result;
use flightdeck_kernel::reconcile::Reconciler;
use flightdeck_projections::{conversation, workspace, worktree};

use super::{list_hosts, trouble_with};
use crate::Core;
use crate::conversation::is_command_of;
use crate::worktree::owns_run;

/// The reconciler that removes the runs which nothing names.
pub(crate) struct StrayRuns;

impl Reconciler for StrayRuns {
    const NAME: &'static str = "stray runs";
    const EVERY: Duration = Duration::from_secs(60);
    type Context = Core;
    type Item = HostId;

    fn wakes_on(_: &Envelope) -> bool {
        false
    }

    async fn pending(core: &Core) -> Result<Vec<HostId>> {
        Ok(list_hosts(&core.log)
            .await?
            .iter()
            .map(|host| host.id())
            .collect())
    }

    async fn reconcile(core: &Core, host: &HostId) -> Result<()> {
        match trouble_with(&core.hosts, &core.log.row::<Host>(host).await?).await {
            Some(_) => Ok(()),
            None => discard_strays(core, host).await,
        }
    }
}

/// The runs are listed first. An intent is recorded before its run starts, so a run that is in the list and that
/// no intent names afterwards is over for good.
pub(super) async fn discard_strays(core: &Core, host: &HostId) -> Result<()> {
    let machine = core.hosts.get(host);
    let mut runs = machine.runs().list().await?;
    if runs.is_empty() {
        return Ok(());
    }
    let attended = conversation::attended(&mut *core.log.read().await?).await?;
    let conversations = core.log.views::<Conversation>(&attended).await?;
    let agents: HashSet<_> = conversations
        .iter()
        .filter_map(|row| Some(&row.run.as_ref()?.id))
        .collect();
    let mut busy = worktree::in_use(&mut *core.log.read().await?).await?;
    busy.retain(|worktree| worktree.has_work());
    let terminals = workspace::present::<Terminal>(&mut *core.log.read().await?).await?;
    runs.retain(|run| !agents.contains(run) && !busy.iter().any(|row| owns_run(row, run)));
    runs.retain(|run| !agents.iter().any(|agent| is_command_of(agent, run)));
    runs.retain(|run| !terminals.iter().any(|terminal| terminal.id == run.as_str()));
    let trials = flightdeck_projections::trial::under_way(&mut *core.log.read().await?).await?;
    runs.retain(|run| {
        !trials
            .iter()
            .any(|trial| run.as_str().starts_with(&trial.id))
    });
    for run in runs {
        machine.runs().discard(&run).await?;
    }
    Ok(())
}
