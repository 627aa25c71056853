//! The ways in which attempts start: in a new Flight, in one that exists, in place of another, or as a fork.

use std::path::Path;

use async_graphql::ID;
use flightdeck_adapters::host::Environment;
use flightdeck_adapters::texts::Texts;
use flightdeck_domain::agent::DriverChoice;
use flightdeck_domain::attempt::Fork;
use flightdeck_domain::flight::{FlightError, Priority};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{AttemptId, FlightId, IssueId, Problem, boxed, flight};
use flightdeck_kernel::log::Done;
use flightdeck_kernel::{Caller, Origin, Result, id, input};
use flightdeck_projections::attempt::AttemptRows;
use serde::Serialize;

use super::Draft;
use super::agents::LaunchOptions;
use super::launch_record::{previous_launch, record_launch};
use super::launch_request::{
    Assignment, Forking, LaunchChecks, LaunchRequest, Source, Target, launch_on, validate_launch,
};
use super::query::flight_row;
use crate::Core;
use crate::attempt::{attempt_rows, snapshot_of_turn};
use crate::conversation::{exchanges_of, first_message, write_recap};
use crate::host::locate_project;
use crate::plan::brief_for_all;
use crate::text::{keep_message, title_from, whole_text};
use crate::worktree::learn_copied_secrets;

/// A Flight to record and launch.
#[derive(Serialize)]
pub struct FlightLaunch {
    pub prompt: String,
    pub project_path: String,
    pub title: Option<String>,
    pub priority: Option<Priority>,
    #[serde(rename = "crew")] // It is part of stored digests of requests.
    pub launch_options: LaunchOptions,
    #[serde(rename = "oversight")] // It is part of stored digests of requests.
    pub launch_checks: LaunchChecks,
}

input! {
    /// An attempt to fork.
    pub struct ForkAttemptInput {
        /// The attempt.
        #[serde(skip)]
        pub attempt_id: ID,
        /// The turn to start from the end of. 0 is the start, and the default is the last that has ended.
        pub turn: Option<u32>,
        /// What the new agent is told. The default is the message that followed that turn.
        pub text: Option<String>,
        /// The default is the original's.
        pub agent: Option<String>,
        /// The default is the original's, or if that was removed the project's.
        pub host: Option<String>,
        /// Laid over what it had, for the programs that this starts.
        #[serde(skip)]
        pub environment: Environment,
    }
}

/// What a launch has made.
pub struct Launched {
    pub flight: FlightId,
    pub attempts: Vec<AttemptId>,
    /// A repeat has none.
    pub warnings: Vec<String>,
}

#[boxed]
pub async fn launch_flight(
    core: &Core,
    caller: &Caller,
    launch: FlightLaunch,
) -> Result<Done<Launched>> {
    let origin = caller.origin(Scope::Operate, "launchFlight", &launch)?;
    if let Some(done) = previous_launch(&core.log, &origin).await? {
        return Ok(done);
    }
    launch_new(core, origin, launch, None).await
}

pub(crate) async fn launch_new(
    core: &Core,
    origin: Origin,
    launch: FlightLaunch,
    issue: Option<IssueId>,
) -> Result<Done<Launched>> {
    launch_seeded(core, origin, launch, (issue, None)).await
}

#[boxed]
pub async fn launch_seeded(
    core: &Core,
    origin: Origin,
    launch: FlightLaunch,
    (issue, fork): (Option<IssueId>, Option<Forking>),
) -> Result<Done<Launched>> {
    let FlightLaunch {
        prompt,
        project_path,
        title,
        priority,
        launch_options,
        launch_checks,
    } = launch;
    let project = locate_project(core, launch_options.host.as_deref(), &project_path).await?;
    learn_copied_secrets(core, &project).await;
    let title = title
        .as_deref()
        .map_or_else(|| Ok(title_from(&core.log, &prompt)), flight::title)?;
    let objective = keep_message(&core.texts, "prompt", prompt.clone()).await?;
    let request = LaunchRequest {
        launch_checks,
        fork,
        ..LaunchRequest::alike(launch_options, prompt)
    };
    let validated =
        validate_launch(core, (&project, Path::new(&project_path)), request, None).await?;
    let folder = validated.checkout()?;
    let priority = priority.unwrap_or_default();
    let draft = Draft {
        id: id::fresh(),
        project,
        folder,
        title,
        objective,
        priority,
        issue,
    };
    record_launch(core, origin, Target::New(draft), validated).await
}

/// Launches a draft, or adds attempts to a Flight. With no `prompt`, they get its objective and any plan.
#[boxed]
pub async fn launch_attempts(
    core: &Core,
    caller: &Caller,
    flight: &str,
    prompt: Option<String>,
    (launch_options, launch_checks): (LaunchOptions, LaunchChecks),
) -> Result<Done<Launched>> {
    let origin = caller.origin(
        Scope::Operate,
        "launchAttempts",
        &(flight, &prompt, &launch_options, &launch_checks),
    )?;
    if let Some(done) = previous_launch(&core.log, &origin).await? {
        return Ok(done);
    }
    let row = flight_row(&core.log, flight).await?;
    if row.flight().integration.is_some() {
        return Err(Problem::from(FlightError::Cooperative)
            .prevents("launch", &row.flight().details.short_id));
    }
    let prompt = match prompt {
        Some(prompt) => prompt,
        None => brief_for_all(&core.texts, row.flight()).await?,
    };
    launch_on(
        core,
        origin,
        &row.id(),
        LaunchRequest {
            launch_checks,
            ..LaunchRequest::alike(launch_options, prompt)
        },
    )
    .await
}

/// Gives a stuck attempt's prompt, base and permissions to another agent, which starts afresh.
#[boxed]
pub async fn reassign_attempt(
    core: &Core,
    caller: &Caller,
    attempt: &str,
    successor: (String, Option<String>),
    environment: Environment,
) -> Result<Done<Launched>> {
    take_over(core, caller, attempt, successor, environment, false).await
}

pub(crate) async fn take_over(
    core: &Core,
    caller: &Caller,
    attempt: &str,
    (agent, host): (String, Option<String>),
    environment: Environment,
    follows_rate_limit: bool,
) -> Result<Done<Launched>> {
    let origin = caller.origin(Scope::Operate, "reassignAttempt", &(attempt, &agent, &host))?;
    if let Some(done) = previous_launch(&core.log, &origin).await? {
        return Ok(done);
    }
    let old = attempt_rows(&core.log, attempt).await?;
    let launch = async {
        let prompt = first_message(core, &old.launch().conversation).await?;
        let mut request = LaunchRequest {
            follows_rate_limit,
            ..request_like(core, &old, (agent, host), prompt, &environment).await?
        };
        request
            .assignments
            .iter_mut()
            .for_each(|assignment| assignment.replaces = Some(old.id()));
        if let Some(fork) = &old.launch().forked_from {
            request.fork = Some(
                forking(
                    core,
                    &attempt_rows(&core.log, fork.attempt.as_str()).await?,
                    fork.turn,
                )
                .await?,
            );
        }
        launch_on(core, origin, &old.launch().flight, request).await
    };
    launch
        .await
        .map_err(|problem| problem.prevents("reassign", &old.launch().short_id))
}

/// Starts a new attempt from the files of one of another's turns. Its agent is told what led up to them.
#[boxed]
pub async fn fork_attempt(
    core: &Core,
    caller: &Caller,
    input: ForkAttemptInput,
) -> Result<Done<Launched>> {
    let attempt = input.attempt_id.as_str();
    let origin = caller.origin(Scope::Operate, "forkAttempt", &(attempt, &input))?;
    if let Some(done) = previous_launch(&core.log, &origin).await? {
        return Ok(done);
    }
    let old = attempt_rows(&core.log, attempt).await?;
    let launch = async {
        let turn = input.turn.unwrap_or(old.conversation.last_ended_turn());
        let fork = Some(forking(core, &old, turn).await?);
        let prompt = match input.text {
            Some(text) => text,
            None => message_after(core, &old, turn).await?,
        };
        let agent = match input.agent {
            Some(agent) => agent,
            None => spec_of(&core.texts, &old).await?,
        };
        let request = LaunchRequest {
            fork,
            ..request_like(core, &old, (agent, input.host), prompt, &input.environment).await?
        };
        launch_on(core, origin, &old.launch().flight, request).await
    };
    launch
        .await
        .map_err(|problem| problem.prevents("fork", &old.launch().short_id))
}

/// Its agent, in the form that a launch takes.
pub async fn spec_of(texts: &Texts, rows: &AttemptRows) -> Result<String> {
    let agent = &rows.conversation.terms.agent;
    Ok(match &agent.driver {
        DriverChoice::Command { line } => {
            format!("{}:{}", agent.name, whole_text(texts, line).await?)
        }
        _ => agent.label(),
    })
}

async fn request_like(
    core: &Core,
    old: &AttemptRows,
    (agent, host): (String, Option<String>),
    prompt: String,
    environment: &Environment,
) -> Result<LaunchRequest> {
    let plan = &old.worktree.plan;
    let launch = old.launch();
    let conduct = &old.conversation.terms.conduct;
    let is_removed = core
        .log
        .row::<flightdeck_domain::host::Host>(&plan.host)
        .await?
        .removed;
    let launch_options = LaunchOptions {
        agents: vec![agent],
        base_branch: Some(plan.base_branch.clone()),
        host: host.or_else(|| (!is_removed).then(|| plan.host.to_string())),
        profile: conduct.profile.clone(),
        permissions: Some(conduct.permissions),
        environment: core
            .environment_store
            .get(launch.worktree.as_str())
            .await?
            .under(environment),
    };
    let assignments = vec![Assignment {
        prompt,
        task: launch.task.clone(),
        replaces: None,
    }];
    Ok(LaunchRequest {
        assignments,
        gate: old.worktree.evidence.gate.clone(),
        ..LaunchRequest::alike(launch_options, String::new())
    })
}

async fn forking(core: &Core, of: &AttemptRows, turn: u32) -> Result<Forking> {
    Ok(Forking {
        source: Source::Attempt(Fork {
            attempt: of.id(),
            turn,
        }),
        seed: snapshot_of_turn(core, &of.worktree, turn).await?,
        recap: write_recap(
            &core.texts,
            &exchanges_of(&core.log, &of.launch().conversation).await?,
            turn,
        )
        .await?,
    })
}

async fn message_after(core: &Core, of: &AttemptRows, turn: u32) -> Result<String> {
    let exchanges = exchanges_of(&core.log, &of.launch().conversation).await?;
    match exchanges
        .turns
        .iter()
        .find(|exchange| exchange.follows == turn)
        .and_then(|next| next.asked.first())
    {
        Some(text) => whole_text(&core.texts, text).await,
        None => Err(Problem::invalid(
            format!("no message followed turn {turn}"),
            "say what the fork should do: `flightdeck fork <id> TEXT`.",
        )),
    }
}
