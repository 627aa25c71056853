//! Forgets the callers' environments that nothing can need any more, since they hold keys.

use std::time::Duration;

use flightdeck_domain::attempt::Attempt;
use flightdeck_domain::conversation::Conversation;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::secret::holds_mask;
use flightdeck_domain::supervision::Runtime;
use flightdeck_domain::worktree::{Folder, Owner, Worktree};
use flightdeck_domain::{ConversationId, FlightId, Id, WebhookId, WorktreeId};

use super::landings::LANDING_SUFFIX;
use crate::reconcile::Reconciler;
use crate::{App, Result};

/// An environment is saved before the command that needs it commits, so a young one may have no owner yet.
const GRACE: Duration = Duration::from_secs(120);

pub(crate) struct StrayEnvironments;

impl Reconciler for StrayEnvironments {
    const NAME: &'static str = "stray environments";
    const EVERY: Duration = Duration::from_secs(60);
    type Item = String;

    fn wakes_on(_: &Envelope) -> bool {
        false
    }

    async fn pending(app: &App) -> Result<Vec<String>> {
        Ok(app.environment_store.names().await?)
    }

    async fn reconcile(app: &App, name: &String) -> Result<()> {
        if !is_needed(app, name).await? {
            app.environment_store.forget_if_older(name, GRACE).await?;
        }
        Ok(())
    }
}

async fn is_needed(app: &App, name: &str) -> Result<bool> {
    if name.starts_with(ConversationId::PREFIX) {
        // It can be sent a message at any time. Discarding it forgets its environment.
        return Ok(app.log.view::<Conversation>(name).await?.is_some());
    }
    if name.starts_with(FlightId::PREFIX) {
        // Its policy launches with it. Playing a policy that has ended hands over another.
        let runtime = app.flight(name).await?.map(|row| row.flight().supervision.runtime);
        return Ok(matches!(runtime, Some(Runtime::Running | Runtime::Paused)));
    }
    if name.starts_with(WebhookId::PREFIX) {
        return Ok(app.webhooks().await?.iter().any(|row| row.id == name));
    }
    if !name.starts_with(WorktreeId::PREFIX) {
        return Ok(true);
    }
    let landing = name.strip_suffix(LANDING_SUFFIX);
    let Some(worktree) = app.log.view::<Worktree>(landing.unwrap_or(name)).await? else { return Ok(false) };
    if landing.is_some() {
        return Ok(worktree.pending_landing().is_some());
    }
    if worktree.awaits_landing() && holds_mask(&worktree.plan.recipe.lines()) {
        return Ok(true);
    }
    let is_open = match &worktree.plan.owner {
        Owner::Attempt { attempt, .. } => app.log.row::<Attempt>(attempt).await?.attempt.verdict.is_none(),
        Owner::Conversation { conversation } => {
            let conversation = app.log.row::<Conversation>(conversation).await?;
            conversation.is_running() || conversation.wants_slot() || matches!(worktree.folder, Folder::Unmade(_))
        }
        Owner::Integration { .. } => false,
    };
    // Read again, since a turn that has left the queue meanwhile has a folder by now.
    Ok(is_open || app.log.row::<Worktree>(&worktree.id()).await?.site().is_some())
}
