//! The one way from a role's work to the base: a person makes a delivery the attempt of a new Flight, which is then
//! checked, reviewed, accepted and landed as any other.

use flightdeck_adapters::host::Environment;
use flightdeck_core::Core;
use flightdeck_core::flight::{
    FlightLaunch, Forking, LaunchChecks, LaunchOptions, Launched, Source, launch_seeded,
    previous_launch,
};
use flightdeck_core::project::folder_of;
use flightdeck_core::text::whole_text;
use flightdeck_domain::team::Role;
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Problem, boxed};
use flightdeck_kernel::log::Done;
use flightdeck_kernel::{Caller, Result};
use serde::Serialize;

use crate::deliveries::delivery_row;

/// How a delivery is to become an attempt.
#[derive(Serialize)]
pub struct Adoption {
    /// For any later turn. `None` is that of the role which delivered it.
    pub agent: Option<String>,
    pub title: Option<String>,
    /// `None` is the one that it builds on.
    pub base_branch: Option<String>,
    #[serde(rename = "oversight")] // It is part of stored digests of requests.
    pub launch_checks: LaunchChecks,
    #[serde(skip)]
    pub environment: Environment,
}

/// No agent is run for it.
#[boxed]
pub async fn adopt_delivery(
    core: &Core,
    caller: &Caller,
    typed: &str,
    input: Adoption,
) -> Result<Done<Launched>> {
    let origin = caller.origin(Scope::Operate, "adoptDelivery", &(typed, &input))?;
    if let Some(done) = previous_launch(&core.log, &origin).await? {
        return Ok(done);
    }
    let row = delivery_row(&core.log, &caller.actor, typed).await?;
    let details = &row.details;
    let mut agent = input.agent;
    let mut environment = input.environment;
    if let Some(role) = &details.role {
        agent = agent.or(Some(
            whole_text(
                &core.texts,
                &core.log.row::<Role>(role).await?.settings.agent,
            )
            .await?,
        ));
        environment = core
            .environment_store
            .get(role.as_str())
            .await?
            .under(&environment);
    }
    let missing = || {
        Problem::invalid(
            "no role made that delivery",
            "name the agent that is to mend it if need be, with `--agent`.",
        )
    };
    let launch_options = LaunchOptions {
        agents: vec![agent.ok_or_else(missing)?],
        base_branch: input.base_branch.or(Some(details.base_branch.clone())),
        environment,
        ..LaunchOptions::default()
    };
    let summary = whole_text(&core.texts, &details.summary).await?;
    let prompt = format!(
        "{summary}\n\nDelivered by {} as {}, commit {}.",
        details.author, details.short_id, details.result.commit
    );
    let recap = core
        .texts
        .keep(format!(
            "The files hold work that was done in another session:\n\n{prompt}"
        ))
        .await?;
    let forking = Forking {
        source: Source::Delivery(row.id(), details.short_id.clone()),
        seed: details.result.clone(),
        recap,
    };
    let project_path = folder_of(&core.log, &details.repository).await?.path;
    let launch = FlightLaunch {
        prompt,
        project_path,
        title: input.title,
        priority: None,
        launch_options,
        launch_checks: input.launch_checks,
    };
    launch_seeded(core, origin, launch, (None, Some(forking)))
        .await
        .map_err(|problem| problem.prevents("adopt", &details.short_id))
}
