//! Asks for a landing, whether of an attempt, a conversation or an integration branch.

use flightdeck_adapters::host::Environment;
use flightdeck_domain::review::override_reason;
use flightdeck_domain::worktree::{LandingRequest, Worktree, WorktreeCommand};
use flightdeck_domain::{Problem, Text, WorktreeId};
use flightdeck_projections::Shared;
use serde::Serialize;

use super::landings::landing_environment;
use crate::log::UnitOfWork;
use crate::{App, Result, Settings};

#[derive(Default, Serialize)]
pub struct LandingInput {
    /// `None` is the title of what lands.
    pub message: Option<String>,
    pub reject_others: bool,
    /// Why it is to land even if checks fail on the merged tree.
    pub override_reason: Option<String>,
    /// For the setup commands, the checks, the hooks and signing.
    #[serde(skip)]
    pub environment: Environment,
}

/// A wish that has been checked.
pub(crate) struct LandingTerms {
    message: Option<Text>,
    reject_others: bool,
    override_reason: Option<Text>,
    pub integrates: bool,
}

impl App {
    /// It keeps the caller's environment for the landing.
    pub(crate) async fn prepare_landing(
        &self,
        worktree: &Shared<Worktree>,
        wish: &LandingInput,
    ) -> Result<LandingTerms> {
        if wish.message.as_ref().is_some_and(|message| message.contains('\0')) {
            return Err(Problem::invalid("the commit message holds a NUL byte", "git cannot store one; take it out."));
        }
        let message = self.optional_message("commit message", wish.message.clone()).await?;
        let override_reason = wish.override_reason.as_deref().map(override_reason).transpose()?;
        self.environment_store.add(&landing_environment(worktree), &wish.environment).await?;
        Ok(LandingTerms { message, reject_others: wish.reject_others, override_reason, integrates: false })
    }
}

impl UnitOfWork {
    pub(crate) async fn request_landing(
        &mut self,
        settings: &Settings,
        id: &WorktreeId,
        terms: LandingTerms,
        title: Text,
    ) -> Result<()> {
        let (LandingTerms { message, reject_others, override_reason, integrates }, worktree) =
            (terms, self.need::<Worktree>(id).await?);
        let message = match message {
            Some(message) => message,
            None if integrates => title,
            None => self.message_for(id, title).await?,
        };
        // A conversation keeps its folder, with its ports, until it has landed.
        let ports = match worktree.site().is_some() && !worktree.is_being_removed() {
            true => self.free_ports(settings).await?,
            false => self.ports_for(settings, &worktree).await?,
        };
        let request =
            LandingRequest { message, ports, reject_others: reject_others || integrates, override_reason, integrates };
        self.change::<Worktree>(id, WorktreeCommand::RequestLanding(request)).await
    }
}
