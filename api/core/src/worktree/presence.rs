//! Notices a worktree that something else removed. No event tells of that, so it has to look.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use flightdeck_adapters::host::FileKind;
use flightdeck_adapters::remote::FencedTry;
use flightdeck_domain::HostId;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::worktree::WorktreeCommand;
use flightdeck_kernel::Result;
use flightdeck_kernel::reconcile::Reconciler;
use flightdeck_projections::worktree;

use super::record_on_worktree;
use crate::Core;

/// The reconciler that notices a folder which has vanished.
pub(crate) struct Presence;

impl Reconciler for Presence {
    const NAME: &'static str = "presence";
    const EVERY: Duration = Duration::from_secs(2);
    type Context = Core;
    type Item = HostId;

    fn wakes_on(_: &Envelope) -> bool {
        false
    }

    async fn pending(core: &Core) -> Result<Vec<HostId>> {
        let in_use = worktree::in_use(&mut *core.log.read().await?).await?;
        let hosts: HashSet<_> = in_use
            .iter()
            .filter(|row| row.is_ready())
            .map(|row| row.plan.host.clone())
            .collect();
        Ok(hosts.into_iter().collect())
    }

    async fn reconcile(core: &Core, host: &HostId) -> Result<()> {
        let mut rows = worktree::in_use(&mut *core.log.read().await?).await?;
        rows.retain(|row| row.plan.host == *host && row.is_ready());
        let links = Vec::from_iter(
            rows.iter()
                .map(|row| Path::new(row.path().unwrap_or_default()).join(".git")),
        );
        // A host that cannot be asked has not shown that anything is gone.
        let found = FencedTry::aside(core.hosts.get(host).stat_all(&links))
            .await
            .unwrap_or_default();
        for (row, link) in rows.iter().zip(found) {
            let is_current = async || {
                Result::Ok(
                    core.log
                        .row::<flightdeck_domain::worktree::Worktree>(&row.id())
                        .await?
                        .version
                        == row.version,
                )
            };
            if link.is_none_or(|link| link.kind != FileKind::File) && is_current().await? {
                record_on_worktree(&core.log, row, vec![WorktreeCommand::RecordLoss]).await?;
            }
        }
        Ok(())
    }
}
