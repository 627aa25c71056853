//! Forgets the callers' environments that nothing can need any more, since they hold keys.

use std::time::Duration;

use flightdeck_core::Core;
use flightdeck_core::flight::find_flight;
use flightdeck_core::worktree::LANDING_SUFFIX;
use flightdeck_domain::attempt::Attempt;
use flightdeck_domain::conversation::Conversation;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::secret::holds_mask;
use flightdeck_domain::supervision::Runtime;
use flightdeck_domain::worktree::{FolderState, Owner, Worktree};
use flightdeck_domain::{ConversationId, FlightId, Id, WebhookId, WorktreeId};
use flightdeck_kernel::Result;
use flightdeck_kernel::reconcile::Reconciler;

/// An environment is saved before the command that needs it commits, so a young one may have no owner yet.
const GRACE: Duration = Duration::from_secs(120);

/// The reconciler that forgets the environments which nothing needs.
pub(crate) struct StrayEnvironments;

impl Reconciler for StrayEnvironments {
    const NAME: &'static str = "stray environments";
    const EVERY: Duration = Duration::from_secs(60);
    type Context = Core;
    type Item = String;

    fn wakes_on(_: &Envelope) -> bool {
        false
    }

    async fn pending(core: &Core) -> Result<Vec<String>> {
        Ok(core.environment_store.names().await?)
    }

    async fn reconcile(core: &Core, name: &String) -> Result<()> {
        if !is_needed(core, name).await? {
            core.environment_store.forget_if_older(name, GRACE).await?;
        }
        Ok(())
    }
}

async fn is_needed(core: &Core, name: &str) -> Result<bool> {
    if name.starts_with(ConversationId::PREFIX) {
        // It can be sent a message at any time. Discarding it forgets its environment.
        return Ok(core.log.view::<Conversation>(name).await?.is_some());
    }
    if name.starts_with(FlightId::PREFIX) {
        // Its policy launches with it. Playing a policy that has ended hands over another.
        let runtime = find_flight(&core.log, name)
            .await?
            .map(|row| row.flight().supervision.runtime);
        return Ok(matches!(runtime, Some(Runtime::Running | Runtime::Paused)));
    }
    if name.starts_with(WebhookId::PREFIX) {
        return Ok(
            flightdeck_projections::catalogue::webhooks(&mut *core.log.read().await?)
                .await?
                .iter()
                .any(|row| row.id == name),
        );
    }
    if !name.starts_with(WorktreeId::PREFIX) {
        return Ok(true);
    }
    let landing = name.strip_suffix(LANDING_SUFFIX);
    let Some(worktree) = core.log.view::<Worktree>(landing.unwrap_or(name)).await? else {
        return Ok(false);
    };
    if landing.is_some() {
        return Ok(worktree.pending_landing().is_some());
    }
    if worktree.awaits_landing() && holds_mask(&worktree.plan.recipe.lines()) {
        return Ok(true);
    }
    let is_open = match &worktree.plan.owner {
        Owner::Attempt { attempt, .. } => core
            .log
            .row::<Attempt>(attempt)
            .await?
            .attempt
            .verdict
            .is_none(),
        Owner::Conversation { conversation } => {
            let conversation = core.log.row::<Conversation>(conversation).await?;
            conversation.is_running()
                || conversation.wants_slot()
                || matches!(worktree.folder, FolderState::Unmade(_))
        }
        Owner::Integration { .. } => false,
    };
    // Read again, since a turn that has left the queue meanwhile has a folder by now.
    Ok(is_open
        || core
            .log
            .row::<Worktree>(&worktree.id())
            .await?
            .site()
            .is_some())
}
