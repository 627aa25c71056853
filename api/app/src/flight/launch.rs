//! The ways in which attempts start: in a new Flight, in one that exists, in place of another, or as a fork.

use std::path::Path;

use flightdeck_adapters::host::Environment;
use flightdeck_domain::agent::DriverChoice;
use flightdeck_domain::attempt::Fork;
use flightdeck_domain::flight::{self, FlightError, Priority};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{AttemptId, FlightId, IssueId, Problem};
use flightdeck_projections::attempt::AttemptRows;
use serde::Serialize;

use super::order::{Assignment, Forking, LaunchChecks, Order, Target};
use super::{Draft, LaunchOptions};
use crate::caller::Origin;
use crate::log::Done;
use crate::{App, Caller, Result, id};

#[derive(Serialize)]
pub struct FlightLaunch {
    pub prompt: String,
    pub project_path: String,
    pub title: Option<String>,
    pub priority: Option<Priority>,
    pub crew: LaunchOptions,
    pub oversight: LaunchChecks,
}

/// What is left out is as in the attempt that is forked.
#[derive(Serialize)]
pub struct ForkInput {
    /// `None` is the last that has ended.
    pub turn: Option<u32>,
    /// `None` is the message that followed that turn.
    pub text: Option<String>,
    pub agent: Option<String>,
    pub host: Option<String>,
    #[serde(skip)]
    pub environment: Environment,
}

pub struct Launched {
    pub flight: FlightId,
    pub attempts: Vec<AttemptId>,
    /// A repeat has none.
    pub warnings: Vec<String>,
}

impl App {
    pub async fn launch_flight(&self, caller: &Caller, launch: FlightLaunch) -> Result<Done<Launched>> {
        let origin = caller.origin(Scope::Operate, "launchFlight", &launch)?;
        if let Some(done) = self.recall_launch(&origin).await? {
            return Ok(done);
        }
        self.launch_new(origin, launch, None).await
    }

    pub(crate) async fn launch_new(
        &self,
        origin: Origin,
        launch: FlightLaunch,
        issue: Option<IssueId>,
    ) -> Result<Done<Launched>> {
        self.launch_from(origin, launch, (issue, None)).await
    }

    pub(crate) async fn launch_from(
        &self,
        origin: Origin,
        launch: FlightLaunch,
        (issue, fork): (Option<IssueId>, Option<Forking>),
    ) -> Result<Done<Launched>> {
        let FlightLaunch { prompt, project_path, title, priority, crew, oversight } = launch;
        let project = self.locate_project(crew.host.as_deref(), &project_path).await?;
        self.learn_copied_secrets(&project).await;
        let title = title.as_deref().map_or_else(|| Ok(self.title_from(&prompt)), flight::title)?;
        let objective = self.message("prompt", prompt.clone()).await?;
        let order = Order { oversight, fork, ..Order::alike(crew, prompt) };
        let cleared = self.clear((&project, Path::new(&project_path)), order, None).await?;
        let (folder, priority) = (cleared.checkout()?, priority.unwrap_or_default());
        let draft = Draft { id: id::fresh(), project, folder, title, objective, priority, issue };
        self.record_launch(origin, Target::New(draft), cleared).await
    }

    /// Launches a draft, or adds attempts to a Flight. With no `prompt`, they get its objective and any plan.
    pub async fn launch_attempts(
        &self,
        caller: &Caller,
        flight: &str,
        prompt: Option<String>,
        (crew, oversight): (LaunchOptions, LaunchChecks),
    ) -> Result<Done<Launched>> {
        let origin = caller.origin(Scope::Operate, "launchAttempts", &(flight, &prompt, &crew, &oversight))?;
        if let Some(done) = self.recall_launch(&origin).await? {
            return Ok(done);
        }
        let row = self.flight_row(flight).await?;
        if row.flight().integration.is_some() {
            return Err(Problem::from(FlightError::Cooperative).prevents("launch", &row.flight().charter.short_id));
        }
        let prompt = match prompt {
            Some(prompt) => prompt,
            None => self.brief_for_all(row.flight()).await?,
        };
        self.launch_on(origin, &row.id(), Order { oversight, ..Order::alike(crew, prompt) }).await
    }

    /// Gives a stuck attempt's prompt, base and permissions to another agent, which starts afresh.
    pub async fn reassign(
        &self,
        caller: &Caller,
        attempt: &str,
        successor: (String, Option<String>),
        environment: Environment,
    ) -> Result<Done<Launched>> {
        self.take_over(caller, attempt, successor, environment, false).await
    }

    pub(crate) async fn take_over(
        &self,
        caller: &Caller,
        attempt: &str,
        (agent, host): (String, Option<String>),
        environment: Environment,
        is_recourse: bool,
    ) -> Result<Done<Launched>> {
        let origin = caller.origin(Scope::Operate, "reassignAttempt", &(attempt, &agent, &host))?;
        if let Some(done) = self.recall_launch(&origin).await? {
            return Ok(done);
        }
        let old = self.attempt_rows(attempt).await?;
        let launch = async {
            let prompt = self.first_message(&old.launch().conversation).await?;
            let mut order = Order { is_recourse, ..self.order_like(&old, (agent, host), prompt, &environment).await? };
            order.assignments.iter_mut().for_each(|assignment| assignment.replaces = Some(old.id()));
            if let Some(fork) = &old.launch().forked_from {
                order.fork = Some(self.forking(&self.attempt_rows(fork.attempt.as_str()).await?, fork.turn).await?);
            }
            self.launch_on(origin, &old.launch().flight, order).await
        };
        launch.await.map_err(|problem| problem.prevents("reassign", &old.launch().short_id))
    }

    /// Starts a new attempt from the files of one of another's turns. Its agent is told what led up to them.
    pub async fn fork(&self, caller: &Caller, attempt: &str, wish: ForkInput) -> Result<Done<Launched>> {
        let origin = caller.origin(Scope::Operate, "forkAttempt", &(attempt, &wish))?;
        if let Some(done) = self.recall_launch(&origin).await? {
            return Ok(done);
        }
        let old = self.attempt_rows(attempt).await?;
        let launch = async {
            let turn = wish.turn.unwrap_or(old.conversation.last_ended_turn());
            let fork = Some(self.forking(&old, turn).await?);
            let prompt = match wish.text {
                Some(text) => text,
                None => self.message_after(&old, turn).await?,
            };
            let agent = match wish.agent {
                Some(agent) => agent,
                None => self.spec_of(&old).await?,
            };
            let order = Order { fork, ..self.order_like(&old, (agent, wish.host), prompt, &wish.environment).await? };
            self.launch_on(origin, &old.launch().flight, order).await
        };
        launch.await.map_err(|problem| problem.prevents("fork", &old.launch().short_id))
    }

    /// Its agent, in the form that a launch takes.
    pub(crate) async fn spec_of(&self, rows: &AttemptRows) -> Result<String> {
        let agent = &rows.conversation.terms.agent;
        Ok(match &agent.driver {
            DriverChoice::Command { line } => format!("{}:{}", agent.name, self.whole_text(line).await?),
            _ => agent.label(),
        })
    }

    async fn order_like(
        &self,
        old: &AttemptRows,
        (agent, host): (String, Option<String>),
        prompt: String,
        environment: &Environment,
    ) -> Result<Order> {
        let (plan, launch, conduct) = (&old.worktree.plan, old.launch(), &old.conversation.terms.conduct);
        let is_removed = self.log.row::<flightdeck_domain::host::Host>(&plan.host).await?.removed;
        let crew = LaunchOptions {
            agents: vec![agent],
            base_branch: Some(plan.base_branch.clone()),
            host: host.or_else(|| (!is_removed).then(|| plan.host.to_string())),
            profile: conduct.profile.clone(),
            permissions: Some(conduct.permissions),
            environment: self.environment_store.get(launch.worktree.as_str()).await?.under(environment),
        };
        let assignments = vec![Assignment { prompt, task: launch.task.clone(), replaces: None }];
        Ok(Order { assignments, gate: old.worktree.evidence.gate.clone(), ..Order::alike(crew, String::new()) })
    }

    async fn forking(&self, of: &AttemptRows, turn: u32) -> Result<Forking> {
        Ok(Forking {
            source: super::Source::Attempt(Fork { attempt: of.id(), turn }),
            seed: self.snapshot_of_turn(&of.worktree, turn).await?,
            recap: self.recap(&self.exchanges(&of.launch().conversation).await?, turn).await?,
        })
    }

    async fn message_after(&self, of: &AttemptRows, turn: u32) -> Result<String> {
        let exchanges = self.exchanges(&of.launch().conversation).await?;
        match exchanges.turns.iter().find(|exchange| exchange.follows == turn).and_then(|next| next.asked.first()) {
            Some(text) => self.whole_text(text).await,
            None => Err(Problem::invalid(
                format!("no message followed turn {turn}"),
                "say what the fork should do: `flightdeck fork <id> TEXT`.",
            )),
        }
    }
}
