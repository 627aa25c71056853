//! Plans a Flight with a read-only agent, applies a plan, and edits its tasks.

mod brief;
mod cooperation;

use flightdeck_adapters::host::Environment;
use flightdeck_domain::conversation::{Conversation, ConversationCommand, Purpose};
use flightdeck_domain::flight::{Flight, FlightCommand, Planner};
use flightdeck_domain::plan::{Proposal, TAG, TaskChange};
use flightdeck_domain::token::Scope;
use flightdeck_domain::worktree::{Owner, Worktree, WorktreeCommand};
use flightdeck_domain::{Code, FlightId, Problem, Text};
use flightdeck_projections::Shared;
use flightdeck_projections::flight::FlightView;
use futures::FutureExt;
use serde::Serialize;

pub use self::cooperation::Cooperation;
use crate::caller::Origin;
use crate::flight::LaunchOptions;
use crate::log::{Done, UnitOfWork};
use crate::{App, Caller, Result};

const LONGEST_FILE: usize = 2 << 20;

#[derive(Serialize)]
pub struct Planning {
    pub agent: String,
    /// Said to the planner after the objective.
    pub text: Option<String>,
    pub base_branch: Option<String>,
    #[serde(skip)]
    pub environment: Environment,
}

/// The Flight, and the planner's turn that is to repair its block, if the plan was not applied for that reason.
pub type Applied = (FlightId, Option<u32>);

impl App {
    /// A Flight has one planner. A second takes the place of the first.
    pub async fn start_planning(
        &self,
        caller: &Caller,
        flight: &str,
        planning: Planning,
    ) -> Result<(Done<FlightId>, Vec<String>)> {
        let origin = caller.origin(Scope::Operate, "startPlanning", &(flight, &planning))?;
        if let Some(done) = self.log.recall(&origin).await? {
            return Ok((done, Vec::new()));
        }
        let (row, Planning { agent, text, base_branch, environment }) = (self.flight_row(flight).await?, planning);
        let charter = &row.flight().charter;
        let (project, from) = self.home_of(charter).await?;
        let mut reader = self.choose_reader(&agent, Purpose::Plan, &project.host, &environment).await?;
        let subject = format!("{}\n{}", charter.title.inline(), charter.objective.inline());
        reader.memory = self.recall(&project, &subject, Some(&row.id())).await.brief;
        let crew = LaunchOptions { base_branch, environment, ..LaunchOptions::default() };
        let base = self.base(&project, &from, &crew).await?;
        let warnings =
            [self.cost_warnings(vec![reader.agent.clone()], Some(row.id())).await?, base.warnings().await].concat();
        let plan = base.plan(
            &charter.project,
            &crate::host::Placement::at_home(&project.host),
            Owner::Conversation { conversation: reader.id.clone() },
        )?;
        let brief = self.message("objective", self.brief_for_planner(row.flight(), text).await?).await?;
        self.equip_reader(&reader, &crew.environment).await?;
        let (app, title) = (self.clone(), Text::short(format!("Flight plan — {}", charter.title.inline())));
        let started = self.change_flight(origin, "plan", &row, move |decision, row| {
            async move {
                decision.dismiss_planner(row.flight()).await?;
                decision.change::<Flight>(&row.id(), FlightCommand::StartPlanning(reader.id.clone())).await?;
                decision.open_reader(&app.settings, reader, (&row.id(), plan), title, brief).await
            }
            .boxed()
        });
        Ok((started.await?, warnings))
    }

    /// Applies the text of a plan file, or else the planner's newest block. A block that cannot be read gets one
    /// request for repair.
    pub async fn apply_plan(
        &self,
        caller: &Caller,
        flight: &str,
        file: Option<String>,
        environment: &Environment,
    ) -> Result<Done<Applied>> {
        let origin = caller.origin(Scope::Operate, "applyPlan", &(flight, &file))?;
        if let Some(done) = self.log.recall(&origin).await? {
            return Ok(done);
        }
        let row = self.flight_row(flight).await?;
        let apply = async {
            match file {
                Some(file) if file.len() > LONGEST_FILE => {
                    Err(Problem::invalid("the plan is over 2 MiB", "shorten its descriptions."))
                }
                Some(file) => self.adopt(origin, row.id(), Proposal::in_file(&file)?).await,
                None => self.apply_newest(origin, &row, environment).await,
            }
        };
        apply.await.map_err(|problem| problem.prevents("apply a plan to", &row.flight().charter.short_id))
    }

    async fn apply_newest(
        &self,
        origin: Origin,
        row: &Shared<FlightView>,
        environment: &Environment,
    ) -> Result<Done<Applied>> {
        let Some(Planner { conversation, repair_turn }) = &row.flight().planner else {
            let hint = "run `flightdeck plan start <id> --agent NAME`, or give `--file`.";
            return Err(Problem::new(Code::IllegalTransition, "it has no planner", hint));
        };
        let planner = self.log.row::<Conversation>(conversation).await?;
        let (name, turns) = (self.name_of(&planner).await?, self.exchanges(conversation).await?.turns);
        let (Some(first), Some(last), false) =
            (turns.first(), turns.last(), planner.is_running() || planner.wants_slot())
        else {
            return Err(Problem::new(
                Code::IllegalTransition,
                "its planner is still at work",
                format!("`flightdeck watch {name}` waits for it."),
            ));
        };
        let mut newest = None;
        for exchange in turns.iter().rev() {
            newest = Proposal::in_reply(&self.reply_in(exchange).await?);
            if newest.is_some() {
                break;
            }
        }
        let why = match newest.unwrap_or_else(|| Err(format!("there is no block tagged `{TAG}`"))) {
            Ok(proposal) => return self.adopt(origin, row.id(), proposal).await,
            Err(why) => why,
        };
        if *repair_turn == Some(planner.last_turn) {
            let message = format!("the plan cannot be read, even after a request for repair: {why}");
            let hint = format!(
                "tell the planner more with `flightdeck send {name} TEXT`, or give `--file`. The Flight's plan is as it was."
            );
            return Err(Problem::new(Code::InvalidPlan, message, hint));
        }
        let request = format!("Your plan cannot be read: {why}.\n\n{}", brief::FORMAT);
        let text = self.request_for_repair(&planner, first, &self.reply_in(last).await?, &request).await?;
        let (app, flight, worktree) = (self.clone(), row.id::<FlightId>(), planner.terms.worktree().cloned());
        self.environment_store
            .add(worktree.as_ref().map_or(planner.id.as_str(), |id| id.as_str()), environment)
            .await?;
        let repair = self.log.submit(origin, move |decision| {
            async move {
                if let Some(worktree) = &worktree {
                    decision.change::<Worktree>(worktree, WorktreeCommand::Reopen).await?;
                }
                decision.converse(&planner.id(), ConversationCommand::Queue(text)).await?;
                let turn = decision.need::<Conversation>(&planner.id()).await?.last_turn;
                decision.change::<Flight>(&flight, FlightCommand::RequestPlanRepair { turn }).await?;
                decision.start_if_room(&app.settings, &[planner.id()]).await?;
                Ok((flight, Some(turn)))
            }
            .boxed()
        });
        repair.await
    }

    async fn adopt(
        &self,
        origin: Origin,
        id: FlightId,
        Proposal { title, objective, plan }: Proposal,
    ) -> Result<Done<Applied>> {
        let objective = self.optional_message("objective", objective).await?;
        let adopt = self.log.submit(origin, move |decision| {
            async move {
                let row = decision.flight_view(&id).await?;
                decision
                    .change::<Flight>(&id, FlightCommand::ApplyPlan { plan, attempts: row.attempts.clone() })
                    .await?;
                decision.change::<Flight>(&id, FlightCommand::Edit { title, objective }).await?;
                decision.dismiss_planner(row.flight()).await?;
                Ok((id, None))
            }
            .boxed()
        });
        adopt.await
    }

    /// Adds or changes a task. An attempt that is at work on it keeps the brief that it was given.
    pub async fn set_task(
        &self,
        caller: &Caller,
        flight: &str,
        change: TaskChange,
        environment: &Environment,
    ) -> Result<Done<FlightId>> {
        let origin = caller.origin(Scope::Operate, "setTask", &(flight, &change))?;
        self.change_tasks(origin, flight, change.agent.clone(), environment, |_| vec![change]).await
    }

    /// With no `keys`, it is every task that has no agent yet.
    pub async fn assign_tasks(
        &self,
        caller: &Caller,
        flight: &str,
        keys: Vec<String>,
        agent: String,
        environment: &Environment,
    ) -> Result<Done<FlightId>> {
        let origin = caller.origin(Scope::Operate, "assignTasks", &(flight, &keys, &agent))?;
        self.change_tasks(origin, flight, Some(agent.clone()), environment, move |unassigned| {
            let keys = if keys.is_empty() { unassigned } else { keys };
            keys.into_iter()
                .map(|key| TaskChange { key, agent: Some(agent.clone()), ..TaskChange::default() })
                .collect()
        })
        .await
    }

    /// `changes` is given the keys of the tasks that have no agent.
    async fn change_tasks(
        &self,
        origin: Origin,
        flight: &str,
        agent: Option<String>,
        environment: &Environment,
        changes: impl FnOnce(Vec<String>) -> Vec<TaskChange> + Send + 'static,
    ) -> Result<Done<FlightId>> {
        let row = self.flight_row(flight).await?;
        if let Some(agent) = agent {
            let home = self.folder_of(&row.flight().charter.project).await?.host;
            self.choose_agent(&agent, &home, environment).await?;
        }
        self.change_flight(origin, "change a task of", &row, move |decision, row| {
            async move {
                row.board().require_open()?;
                let tasks = &row.flight().require_plan()?.tasks;
                for change in
                    changes(tasks.iter().filter(|task| task.agent.is_none()).map(|task| task.key.clone()).collect())
                {
                    decision
                        .change::<Flight>(
                            &row.id(),
                            FlightCommand::ChangeTask { change, attempts: row.attempts.clone() },
                        )
                        .await?;
                }
                Ok(())
            }
            .boxed()
        })
        .await
    }

    pub async fn remove_task(&self, caller: &Caller, flight: &str, key: String) -> Result<Done<FlightId>> {
        let origin = caller.origin(Scope::Operate, "removeTask", &(flight, &key))?;
        self.change_flight(origin, "remove a task of", &self.flight_row(flight).await?, move |decision, row| {
            async move {
                decision
                    .change::<Flight>(&row.id(), FlightCommand::RemoveTask { key, attempts: row.attempts.clone() })
                    .await
            }
            .boxed()
        })
        .await
    }
}

impl UnitOfWork {
    /// Ends the planner's process and has its copy removed. A later message takes it up again.
    pub(crate) async fn dismiss_planner(&mut self, flight: &Flight) -> Result<()> {
        let Some(Planner { conversation, .. }) = &flight.planner else { return Ok(()) };
        self.acknowledge_ending(conversation).await?;
        self.wind_up(conversation).await
    }
}
