//! Cooperative Flights: the integration branch, the launch of tasks, and the landing of the whole.
//!
//! A task's attempt has the integration branch as its base. So integrating it is an ordinary landing, with the same
//! checks on the merged tree, the same list of conflicts and the same recovery after a crash.

use flightdeck_adapters::host::Environment;
use flightdeck_domain::attempt::LandingProgress;
use flightdeck_domain::conversation::Permissions;
use flightdeck_domain::flight::{Flight, FlightCommand};
use flightdeck_domain::token::Scope;
use flightdeck_domain::worktree::{Owner, Recipe, Worktree, WorktreeCommand, WorktreeError};
use flightdeck_domain::{Code, FlightId, Problem, Snapshot, boxed, check};
use flightdeck_kernel::log::Done;
use flightdeck_kernel::{Caller, Result, id};
use flightdeck_projections::Shared;
use flightdeck_projections::flight::FlightView;
use futures::FutureExt;
use serde::Serialize;

use super::brief::brief_for_task;
use crate::Core;
use crate::flight::{
    Assignment, GateInput, LaunchOptions, LaunchRequest, Launched, change_flight, changed_gate,
    checks_given_in, flight_row, home_of, launch_on, previous_launch, resolve_base,
};
use crate::host::Placement;
use crate::worktree::{LandingInput, prepare_landing, repo_of, request_landing};

/// The base and the standards of a Flight that is to become cooperative.
#[derive(Serialize)]
pub struct Cooperation {
    /// The branch that the Flight lands on. `None` is the one that is checked out.
    pub base_branch: Option<String>,
    pub checks: Vec<String>,
    /// Where the checks were given. `None` is the Flight's folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check_folder: Option<String>,
    pub gate: GateInput,
    #[serde(skip)]
    pub environment: Environment,
}

/// Makes a Flight cooperative. For one that is, it only adds to the checks and changes the gate.
#[boxed]
pub async fn cooperate(
    core: &Core,
    caller: &Caller,
    flight: &str,
    input: Cooperation,
) -> Result<(Done<FlightId>, Vec<String>)> {
    let origin = caller.origin(Scope::Operate, "enableCooperation", &(flight, &input))?;
    let row = flight_row(&core.log, flight).await?;
    let Cooperation {
        base_branch,
        checks,
        check_folder,
        gate,
        environment,
    } = input;
    let details = &row.flight().details;
    let (project, from) = home_of(core, details).await?;
    let gate = changed_gate(
        core,
        &gate,
        row.flight().standards.gate.as_ref(),
        &project.host,
        &environment,
    )
    .await?;
    let checks = checks_given_in(
        &core.hosts,
        &project,
        &check_folder.map_or(from.clone(), Into::into),
        &checks,
    )
    .await?;
    let launch_options = LaunchOptions {
        base_branch,
        environment,
        ..LaunchOptions::default()
    };
    let base = resolve_base(&core.hosts, &project, &from, &launch_options).await?;
    let mut plan = base.plan(
        &details.project,
        &Placement::at_home(&project.host),
        Owner::Integration { flight: row.id() },
    )?;
    let mut warnings = base.warnings().await;
    if gate.is_some() || !checks.is_empty() {
        let open = row
            .attempts
            .iter()
            .filter(|attempt| !attempt.has_landed() && !attempt.is_given_up());
        warnings.extend(open.map(|it| {
            format!(
                "{} keeps the checks and the gate that it was launched with",
                it.short_id
            )
        }));
    }
    let enabled = change_flight(
        &core.log,
        origin,
        "start cooperation in",
        &row,
        move |unit, row| {
            async move {
                let id = row.id();
                let integration = id::fresh();
                unit.change::<Flight>(
                    &id,
                    FlightCommand::Raise(flightdeck_domain::flight::Standards {
                        checks,
                        gate,
                        ..Default::default()
                    }),
                )
                .await?;
                let checks = unit.need::<Flight>(&id).await?.standards.checks;
                if let Some(integration) = &row.flight().integration {
                    let kept = unit.need::<Worktree>(integration).await?.plan.base_branch;
                    if launch_options
                        .base_branch
                        .is_some_and(|asked| asked != kept)
                    {
                        return Err(Problem::invalid(
                            format!("its base is {kept} already"),
                            "leave `--base` out.",
                        ));
                    }
                    return unit
                        .change::<Worktree>(integration, WorktreeCommand::AddChecks(checks))
                        .await;
                }
                plan.recipe.checks = check::joined(&plan.recipe.checks, &checks)?;
                unit.open::<Worktree>(&integration, Some(&id), plan).await?;
                unit.change::<Flight>(
                    &id,
                    FlightCommand::Cooperate {
                        integration,
                        attempts: row.attempts.clone(),
                    },
                )
                .await
            }
            .boxed()
        },
    );
    let done = enabled.await?;
    prepare_integration(core, &*core.log.row::<Flight>(&done.reply).await?).await?;
    Ok((done, warnings))
}

/// Sees to it that a cooperative Flight's branch is there, and gives the recipe that it had from the user's base.
pub(crate) async fn prepare_integration(core: &Core, view: &FlightView) -> Result<Option<Recipe>> {
    let Some(id) = &view.flight.integration else {
        return Ok(None);
    };
    let row = core.log.row::<Worktree>(id).await?;
    if !matches!(view.delivery, LandingProgress::Landed(_)) {
        repo_of(core, &row)
            .await?
            .ensure_branch(&row.plan.branch, view.integration_head(&row))
            .await?;
    }
    Ok(Some(row.plan.recipe.clone()))
}

/// With no `keys`, it is every task that is ready. A task that has failed is launched afresh when it is named.
#[boxed]
pub async fn launch_tasks(
    core: &Core,
    caller: &Caller,
    flight: &str,
    (keys, permissions): (Vec<String>, Option<Permissions>),
    environment: &Environment,
) -> Result<Done<Launched>> {
    let origin = caller.origin(Scope::Operate, "launchTasks", &(flight, &keys, permissions))?;
    if let Some(done) = previous_launch(&core.log, &origin).await? {
        return Ok(done);
    }
    let row = flight_row(&core.log, flight).await?;
    let launch = async {
        let (plan, integration) = row.flight().require_graph()?;
        plan.require_launchable()?;
        let is_wanted = |key| {
            if keys.is_empty() {
                plan.ready(&row.attempts).any(|task| task.key == key)
            } else {
                keys.contains(&key)
            }
        };
        keys.iter().try_for_each(|key| plan.task(key).map(drop))?;
        let mut agents = Vec::new();
        let mut assignments = Vec::new();
        for task in plan.tasks.iter().filter(|task| is_wanted(task.key.clone())) {
            let replaces = row.board().launchable(&task.key)?.map(|old| old.id.clone());
            let prompt = brief_for_task(&core.texts, row.flight(), plan, task).await?;
            agents.extend(task.agent.as_ref().map(|agent| agent.inline().to_owned()));
            assignments.push(Assignment {
                prompt,
                task: Some(task.key.clone()),
                replaces,
            });
        }
        if assignments.is_empty() {
            let hint = "`flightdeck plan show <id>` shows where each stands. Name one that has failed to launch it afresh.";
            return Err(Problem::new(
                Code::IllegalTransition,
                "no task is ready",
                hint,
            ));
        }
        let integration = &core.log.row::<Worktree>(integration).await?.plan;
        let base_branch = Some(integration.branch.clone());
        let host = Some(integration.host.to_string());
        let environment = core
            .environment_store
            .get(&row.id)
            .await?
            .under(environment);
        let launch_options = LaunchOptions {
            agents,
            base_branch,
            host,
            profile: None,
            permissions,
            environment,
        };
        launch_on(
            core,
            origin,
            &row.id(),
            LaunchRequest {
                assignments,
                ..LaunchRequest::alike(launch_options, String::new())
            },
        )
        .await
    };
    launch
        .await
        .map_err(|problem| problem.prevents("launch tasks of", &row.flight().details.short_id))
}

/// Lands the integration branch as one commit. If anything but a task has committed to it, `commit` must name its tip.
#[boxed]
pub async fn land_flight(
    core: &Core,
    caller: &Caller,
    flight: &str,
    commit: Option<String>,
    mut input: LandingInput,
) -> Result<Done<FlightId>> {
    let origin = caller.origin(Scope::Operate, "landFlight", &(flight, &commit, &input))?;
    if let Some(done) = core.log.previous_reply(&origin).await? {
        return Ok(done);
    }
    let row = flight_row(&core.log, flight).await?;
    let refusal = |problem: Problem| problem.prevents("land", &row.flight().details.short_id);
    let (integration, tip) = integrated(core, &row, commit).await.map_err(refusal)?;
    input.reject_others = true;
    let settings = core.settings.clone();
    let terms = prepare_landing(core, &integration, &input).await?;
    let seen = row.flight().plan.clone();
    change_flight(&core.log, origin, "land", &row, move |unit, row| {
        async move {
            if row.flight().plan != seen {
                return Err(WorktreeError::OutOfStep.into());
            }
            unit.change::<Worktree>(&integration.id(), WorktreeCommand::AcceptIntegration(tip))
                .await?;
            request_landing(
                unit,
                &settings,
                &integration.id(),
                terms,
                row.flight().details.title.clone(),
            )
            .await
        }
        .boxed()
    })
    .await
}

async fn integrated(
    core: &Core,
    row: &Shared<FlightView>,
    commit: Option<String>,
) -> Result<(Shared<Worktree>, Snapshot)> {
    let (Some(plan), Some(integration)) = (&row.flight().plan, &row.flight().integration) else {
        let hint = "land one of its attempts. `flightdeck compare <id>` ranks them.";
        return Err(Problem::new(
            Code::IllegalTransition,
            "it is not cooperative",
            hint,
        ));
    };
    let open = plan
        .tasks
        .iter()
        .filter(|task| !plan.state_of(task, &row.attempts).is_done());
    let open: Vec<_> = open.map(|task| task.key.as_str()).collect();
    if !open.is_empty() {
        let hint = "finish them. To drop one, reject its attempt and run `flightdeck task remove <id> KEY`.";
        return Err(Problem::new(
            Code::IllegalTransition,
            format!("these tasks are not integrated: {}", open.join(", ")),
            hint,
        ));
    }
    let worktree = core.log.row::<Worktree>(integration).await?;
    if let (LandingProgress::Landed(_), Some(landed)) = (&row.delivery, &worktree.accepted) {
        return Ok((worktree.clone(), landed.clone()));
    }
    prepare_integration(core, row).await?;
    let branch = &worktree.plan.branch;
    let repo = repo_of(core, &worktree).await?;
    let (tip, commits) = repo
        .integrated(branch, &worktree.plan.base_branch, &worktree.plan.base)
        .await?;
    let is_as_left =
        *row.integration_head(&worktree) == tip.commit && row.board().foreign(&commits).is_empty();
    let mut dropped = Vec::new();
    for attempt in &row.attempts {
        if let (Some(key), LandingProgress::Landed(commit)) = (&attempt.task, &attempt.delivery)
            && !repo.reaches(&tip.commit, commit).await?
        {
            dropped.push(format!("task `{key}` ({:.12})", commit.as_str()));
        }
    }
    let fault = match dropped.is_empty() {
        true => "is not as its tasks left it or as you named it".into(),
        false => format!("no longer holds {}", dropped.join(", ")),
    };
    match commit.map(|typed| typed.trim().to_lowercase()) {
        None if is_as_left && dropped.is_empty() => Ok((worktree, tip)),
        Some(typed) if typed.len() >= 7 && tip.commit.as_str().starts_with(&typed) => {
            Ok((worktree, tip))
        }
        _ => Err(Problem::new(
            Code::TreeChanged,
            format!("{branch} is at {}, which {fault}", tip.commit),
            format!(
                "read `git log {branch}`. If all of it is wanted, run `flightdeck land <id> --commit {:.12}`.",
                tip.commit.as_str()
            ),
        )),
    }
}
