//! Checks everything that could refuse a launch. Only then is any of it recorded, by one command,
//! so a refusal leaves no Flight, branch or worktree behind.

use std::collections::HashMap;
use std::path::Path;

use flightdeck_adapters::host::Environment;
use flightdeck_domain::agent::DriverChoice;
use flightdeck_domain::attempt::Fork;
use flightdeck_domain::conversation::{Permissions, Purpose};
use flightdeck_domain::flight::{Flight, FlightCommand, Standards};
use flightdeck_domain::memory::brief::Brief;
use flightdeck_domain::project::Folder;
use flightdeck_domain::review::Gate;
use flightdeck_domain::supervision::SupervisionPolicy;
use flightdeck_domain::{
    AttemptId, DeliveryId, FlightId, ForgeId, ShortId, Snapshot, Text, WorktreeId,
};
use flightdeck_kernel::log::Done;
use flightdeck_kernel::{Origin, Result, id};
use flightdeck_projections::flight::FlightView;
use futures::FutureExt;
use serde::Serialize;

use super::Draft;
use super::agents::{
    Base, LaunchOptions, ResolvedAgent, ResolvedAgents, base_with, checks_given_in, home_of,
    resolve_agents,
};
use super::gate::{GateInput, changed_gate};
use super::launch::Launched;
use super::launch_record::record_launch;
use super::policy::{SupervisionChange, supervision_policy};
use super::standards::read_hidden_tests;
use crate::Core;
use crate::conversation::{Recalled, choose_reader, require_sandbox};
use crate::cost::unbounded_costs;
use crate::plan::prepare_integration;
use crate::project::path_text;
use crate::text::keep_message;

/// What a launch adds to its Flight's standards and supervision.
#[derive(Default, Serialize)]
pub struct LaunchChecks {
    pub checks: Vec<String>,
    /// Where the checks were given. `None` is the folder of the launch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check_folder: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hidden_tests: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub judge: Option<String>,
    pub gate: GateInput,
    pub supervision: Option<SupervisionChange>,
    /// Whether results get draft pull requests. `None` leaves that as it is, or for a new Flight to the connection.
    pub publish: Option<bool>,
    /// `None` is the connection that the project's `origin` leads to.
    pub forge: Option<String>,
}

/// What one agent of a launch is to do.
pub(crate) struct Assignment {
    pub prompt: String,
    pub task: Option<String>,
    pub replaces: Option<AttemptId>,
}

/// What an attempt starts from, in place of its base.
#[derive(Clone)]
pub enum Source {
    Attempt(Fork),
    /// It is the attempt's result as it is, so no agent is run.
    Delivery(DeliveryId, ShortId),
}

/// The files and the history that an attempt starts with, in place of its base.
pub struct Forking {
    pub source: Source,
    pub seed: Snapshot,
    pub recap: Text,
}

/// The attempts that are to be launched, before anything is checked.
pub(crate) struct LaunchRequest {
    pub launch_options: LaunchOptions,
    /// One for each agent.
    pub assignments: Vec<Assignment>,
    pub launch_checks: LaunchChecks,
    /// In place of the Flight's, for these attempts alone.
    pub gate: Option<Gate>,
    pub fork: Option<Forking>,
    /// Whether it is what follows a rate limit, which a stop or a person may call off until it is recorded.
    pub follows_rate_limit: bool,
}

impl LaunchRequest {
    /// Every agent gets the same prompt.
    pub fn alike(launch_options: LaunchOptions, prompt: String) -> Self {
        let assignments = launch_options.agents.iter().map(|_| Assignment {
            prompt: prompt.clone(),
            task: None,
            replaces: None,
        });
        Self {
            assignments: assignments.collect(),
            launch_options,
            launch_checks: LaunchChecks::default(),
            gate: None,
            fork: None,
            follows_rate_limit: false,
        }
    }
}

/// The Flight that a launch adds to.
pub(super) enum Target {
    New(Draft),
    Existing(FlightId),
}

/// One attempt that has passed every check, and is yet to be recorded.
pub(super) struct PlannedAttempt {
    pub seat: ResolvedAgent,
    pub worktree: WorktreeId,
    pub prompt: Text,
    pub brief: Option<Brief>,
    pub task: Option<String>,
    pub replaces: Option<AttemptId>,
    pub follows_rate_limit: bool,
}

/// A launch that has passed every check.
pub(super) struct ValidatedLaunch {
    pub project: Folder,
    pub base: Base,
    pub entries: Vec<PlannedAttempt>,
    pub raise: FlightCommand,
    pub mandate: Option<SupervisionPolicy>,
    pub publishing: Option<ForgeId>,
    pub sets_publishing: bool,
    pub gate: Option<Gate>,
    pub fork: Option<Forking>,
    pub environment: Environment,
    pub warnings: Vec<String>,
}

impl ValidatedLaunch {
    pub fn checkout(&self) -> Result<String> {
        path_text(self.base.point.checkout.clone())
    }
}

pub(crate) async fn launch_on(
    core: &Core,
    origin: Origin,
    flight: &FlightId,
    request: LaunchRequest,
) -> Result<Done<Launched>> {
    let row = core.log.row::<Flight>(flight).await?;
    row.flight().ensure_present()?;
    let (project, from) = home_of(core, &row.flight().details).await?;
    let validated = validate_launch(core, (&project, &from), request, Some((flight, &row)))
        .boxed()
        .await?;
    record_launch(core, origin, Target::Existing(flight.clone()), validated).await
}

pub(super) async fn validate_launch(
    core: &Core,
    (project, from): (&Folder, &Path),
    request: LaunchRequest,
    flight: Option<(&FlightId, &FlightView)>,
) -> Result<ValidatedLaunch> {
    let LaunchRequest {
        mut launch_options,
        assignments,
        launch_checks,
        gate,
        fork,
        follows_rate_limit,
    } = request;
    let typed = assignments
        .iter()
        .map(|it| &it.prompt)
        .chain(&launch_checks.checks)
        .chain(&launch_options.agents);
    let confided = core.log.known.confide_from(
        Environment::default(),
        typed.chain(&launch_checks.gate.reviewers).map(|it| &**it),
    );
    core.log.known.learn_from(&confided);
    let (id, view) = flight.unzip();
    let flight = view.map(|view| &view.flight);
    let gate_before = flight.and_then(|flight| flight.standards.gate.as_ref());
    let new_gate = changed_gate(
        core,
        &launch_checks.gate,
        gate_before,
        &project.host,
        &launch_options.environment,
    )
    .await?;
    let given_in = launch_checks.check_folder.as_ref().map_or(from, Path::new);
    let checks = checks_given_in(&core.hosts, project, given_in, &launch_checks.checks).await?;
    let hidden = match &launch_checks.hidden_tests {
        Some(folder) => Some(read_hidden_tests(core, project, folder).await?),
        None => None,
    };
    let judge = launch_checks.judge.as_deref().map(str::trim);
    if let Some(spec) = judge {
        choose_reader(
            core,
            spec,
            Purpose::Review,
            &project.host,
            &launch_options.environment,
        )
        .await?;
    }
    let has_checks = !checks.is_empty() || flight.is_some_and(|it| !it.standards.checks.is_empty());
    let raise = FlightCommand::Raise(Standards {
        checks,
        gate: new_gate,
        hidden,
        judge: judge.map(Into::into),
    });
    let mandate = match &launch_checks.supervision {
        Some(input) => Some(supervision_policy(core, input, flight, project).await?),
        None => None,
    };
    let policy = mandate
        .as_ref()
        .map_or(flight.and_then(|it| it.supervision.policy()), |it| {
            it.policy.as_ref()
        });
    let publishing = match (
        launch_checks.publish,
        &launch_checks.forge,
        flight.and_then(|it| it.publishing.clone()),
    ) {
        (Some(true), None, Some(before)) => Some(before),
        (Some(true), name, _) => Some(core.features()?.forge_for(project, name.as_deref()).await?),
        (None, ..) if flight.is_none() => core.features()?.default_publishing(project).await?,
        _ => None,
    };
    let of_policy = policy
        .filter(|_| launch_options.profile.is_none() && launch_options.permissions.is_none())
        .map(|it| it.permissions());
    launch_options.permissions = launch_options.permissions.or(of_policy);
    let ResolvedAgents {
        mut seats,
        mut warnings,
        has_memory,
    } = resolve_agents(core, project, &launch_options, id).await?;
    // A `cmd:` program has no tools that a policy could allow.
    let has_tools =
        |seat: &&mut ResolvedAgent| !matches!(seat.agent.driver, DriverChoice::Command { .. });
    for seat in seats
        .iter_mut()
        .filter(has_tools)
        .filter(|_| of_policy == Some(Permissions::Auto))
    {
        match require_sandbox(core, project, &seat.placement.host).await {
            Ok(()) => seat.conduct.permissions = Permissions::Sandbox,
            Err(problem) => warnings.push(format!(
                "`{}` runs its tools unasked, and {problem}",
                seat.agent.name
            )),
        }
    }
    if policy.is_some() {
        warnings.extend(
            unbounded_costs(core, seats.iter().map(|seat| seat.agent.clone()).collect()).await?,
        );
    }
    let recipe = match view {
        Some(view) => prepare_integration(core, view).await?,
        None => None,
    };
    let mut base = base_with(&core.hosts, project, from, &launch_options, recipe).await?;
    if launch_checks.hidden_tests.is_some() && !has_checks && base.recipe.checks.is_empty() {
        return Err(flightdeck_domain::Problem::invalid(
            "no check would run the hidden tests",
            "add one with `--check`.",
        ));
    }
    if let Some(forking) = &fork {
        base.point.commit = forking.seed.base.clone();
    }
    let mut entries = Vec::new();
    let mut briefs = HashMap::new();
    for (
        seat,
        Assignment {
            prompt,
            task,
            replaces,
        },
    ) in seats.into_iter().zip(assignments)
    {
        if !briefs.contains_key(&prompt) {
            let Recalled { brief, familiar } = core.features()?.recall(project, &prompt, id).await;
            warnings.extend(
                familiar
                    .filter(|_| briefs.is_empty())
                    .map(|hint| hint.to_string()),
            );
            briefs.insert(prompt.clone(), brief.filter(|_| has_memory));
        }
        entries.push(PlannedAttempt {
            brief: briefs[&prompt].clone(),
            seat,
            worktree: id::fresh(),
            prompt: keep_message(&core.texts, "prompt", prompt).await?,
            task,
            replaces,
            follows_rate_limit,
        });
    }
    let recipe_lines = base.recipe.lines();
    let environment = core.log.known.confide_from(
        launch_options.environment.under(&confided),
        [&*recipe_lines],
    );
    Ok(ValidatedLaunch {
        project: project.clone(),
        base,
        entries,
        raise,
        mandate,
        sets_publishing: publishing.is_some() || launch_checks.publish.is_some(),
        publishing,
        gate,
        fork,
        environment,
        warnings,
    })
}
