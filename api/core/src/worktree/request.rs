//! Asks for a landing, whether of an attempt, a conversation or an integration branch.

use flightdeck_adapters::host::Environment;
use flightdeck_domain::review::override_reason;
use flightdeck_domain::worktree::{LandingRequest, Worktree, WorktreeCommand};
use flightdeck_domain::{Problem, Text, WorktreeId};
use flightdeck_kernel::Result;
use flightdeck_kernel::log::UnitOfWork;
use flightdeck_projections::Shared;
use serde::Serialize;

use super::landings::landing_environment;
use super::{free_ports, ports_for};
use crate::issue::message_for;
use crate::text::keep_optional_message;
use crate::{Core, Settings};

/// What a caller says of a landing.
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

/// A [`LandingInput`] that has been checked.
pub(crate) struct LandingTerms {
    message: Option<Text>,
    reject_others: bool,
    override_reason: Option<Text>,
    pub integrates: bool,
}

/// It keeps the caller's environment for the landing.
pub(crate) async fn prepare_landing(
    core: &Core,
    worktree: &Shared<Worktree>,
    input: &LandingInput,
) -> Result<LandingTerms> {
    if input
        .message
        .as_ref()
        .is_some_and(|message| message.contains('\0'))
    {
        return Err(Problem::invalid(
            "the commit message holds a NUL byte",
            "git cannot store one; take it out.",
        ));
    }
    let message =
        keep_optional_message(&core.texts, "commit message", input.message.clone()).await?;
    let override_reason = input
        .override_reason
        .as_deref()
        .map(override_reason)
        .transpose()?;
    core.environment_store
        .add(&landing_environment(worktree), &input.environment)
        .await?;
    Ok(LandingTerms {
        message,
        reject_others: input.reject_others,
        override_reason,
        integrates: false,
    })
}

pub(crate) async fn request_landing(
    unit: &mut UnitOfWork,
    settings: &Settings,
    id: &WorktreeId,
    terms: LandingTerms,
    title: Text,
) -> Result<()> {
    let LandingTerms {
        message,
        reject_others,
        override_reason,
        integrates,
    } = terms;
    let worktree = unit.need::<Worktree>(id).await?;
    let message = match message {
        Some(message) => message,
        None if integrates => title,
        None => message_for(unit, id, title).await?,
    };
    // A conversation keeps its folder, with its ports, until it has landed.
    let ports = match worktree.site().is_some() && !worktree.is_being_removed() {
        true => free_ports(unit, settings).await?,
        false => ports_for(unit, settings, &worktree).await?,
    };
    let request = LandingRequest {
        message,
        ports,
        reject_others: reject_others || integrates,
        override_reason,
        integrates,
    };
    unit.change::<Worktree>(id, WorktreeCommand::RequestLanding(request))
        .await
}
