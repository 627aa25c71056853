//! Has a server begin to act on its log: at its start, or when a copy is woken.

use flightdeck_core::Core;
use flightdeck_core::host::register_this_host;
use flightdeck_core::node::{join, refuse_strange_company};
use flightdeck_core::token::register_owner;
use flightdeck_domain::log::LogAuditEvent;
use flightdeck_domain::token::Scope;
use flightdeck_domain::webhook::{Webhook, WebhookCommand};
use flightdeck_domain::{Position, boxed};
use flightdeck_integrations::forge::learn_secrets;
use flightdeck_kernel::log::Mode;
use flightdeck_kernel::{Caller, Result};
use flightdeck_projections::catalogue;
use futures::FutureExt;

/// Has an imported log acted on from now on. For one that is, it does nothing.
#[boxed]
pub async fn activate(core: &Core, caller: &Caller) -> Result<Position> {
    let origin = caller.origin(Scope::Admin, "activateLog", &())?;
    let _alone = core.log.upkeep.lock().await;
    if core.log.mode() == Mode::Dormant {
        let wake = core.log.submit_upkeep(origin, |unit| {
            async move {
                let tables = unit.tables().await?;
                let after = tables.head().position;
                let lacks_deliveries = tables.wake().await?;
                unit.record_log_audit(LogAuditEvent::Activated {}).await?;
                // The original has sent its own events, and without its tries the copy would send them all again.
                if lacks_deliveries {
                    for row in catalogue::webhooks(unit.connection().await?).await? {
                        unit.change::<Webhook>(&row.id(), WebhookCommand::Redeliver { after })
                            .await?;
                    }
                }
                Ok(())
            }
            .boxed()
        });
        wake.await?;
        core.log.wake();
        take_charge(core).await?;
    }
    core.log.require_active()?;
    Ok(core.log.head().await?.position)
}

/// Begins to act on the log.
pub(crate) async fn take_charge(core: &Core) -> Result<()> {
    refuse_strange_company(core).await?;
    register_this_host(core).await?;
    register_owner(core).await?;
    learn_secrets(core).await?;
    join(core).await
}
