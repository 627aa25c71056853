//! Plans a Flight with a read-only agent, applies a plan, and edits its tasks.

mod brief;
mod cooperation;

use async_graphql::ID;
use flightdeck_adapters::host::Environment;
use flightdeck_domain::conversation::{Conversation, ConversationCommand, Purpose};
use flightdeck_domain::flight::{Flight, FlightCommand, Planner};
use flightdeck_domain::plan::{Proposal, TAG, TaskChange};
use flightdeck_domain::token::Scope;
use flightdeck_domain::worktree::{Owner, Worktree, WorktreeCommand};
use flightdeck_domain::{Code, FlightId, Problem, Text, boxed};
use flightdeck_kernel::log::{Done, Log, UnitOfWork};
use flightdeck_kernel::{Caller, Origin, Result, input};
use flightdeck_projections::Shared;
use flightdeck_projections::flight::FlightView;
use futures::FutureExt;

pub(crate) use self::brief::brief_for_all;
use self::brief::brief_for_planner;
pub(crate) use self::cooperation::prepare_integration;
pub use self::cooperation::{Cooperation, cooperate, land_flight, launch_tasks};
use crate::Core;
use crate::agent::choose_agent;
use crate::conversation::{
    acknowledge_ending, choose_reader, converse, end_conversation, equip_reader, exchanges_of,
    name_of, open_reader, reply_in, request_for_repair, start_if_room,
};
use crate::cost::cost_warnings;
use crate::flight::{LaunchOptions, change_flight, flight_row, flight_view, home_of, resolve_base};
use crate::host::Placement;
use crate::project::folder_of;
use crate::text::{keep_message, keep_optional_message};

const LONGEST_FILE: usize = 2 << 20;

input! {
    /// A Flight to plan.
    pub struct StartPlanningInput {
        /// The Flight.
        #[serde(skip)]
        pub flight_id: ID,
        /// One that can be kept read-only, or `cmd:SHELL LINE`.
        pub agent: String,
        /// Said to it after the objective.
        pub text: Option<String>,
        /// The branch that it reads. The default is the one that is checked out.
        pub base_branch: Option<String>,
        /// Laid over what it had, for the programs that this starts.
        #[serde(skip)]
        pub environment: Environment,
    }
}

/// The Flight, and the planner's turn that is to repair its block, if the plan was not applied for that reason.
pub type Applied = (FlightId, Option<u32>);

/// A Flight has one planner. A second takes the place of the first.
#[boxed]
pub async fn start_planning(
    core: &Core,
    caller: &Caller,
    planning: StartPlanningInput,
) -> Result<(Done<FlightId>, Vec<String>)> {
    let flight = planning.flight_id.as_str();
    let origin = caller.origin(Scope::Operate, "startPlanning", &(flight, &planning))?;
    if let Some(done) = core.log.previous_reply(&origin).await? {
        return Ok((done, Vec::new()));
    }
    let row = flight_row(&core.log, flight).await?;
    let StartPlanningInput {
        agent,
        text,
        base_branch,
        environment,
        ..
    } = planning;
    let details = &row.flight().details;
    let (project, from) = home_of(core, details).await?;
    let mut reader =
        choose_reader(core, &agent, Purpose::Plan, &project.host, &environment).await?;
    let subject = format!("{}\n{}", details.title.inline(), details.objective.inline());
    reader.memory = core
        .features()?
        .recall(&project, &subject, Some(&row.id()))
        .await
        .brief;
    let launch_options = LaunchOptions {
        base_branch,
        environment,
        ..LaunchOptions::default()
    };
    let base = resolve_base(&core.hosts, &project, &from, &launch_options).await?;
    let warnings = [
        cost_warnings(core, vec![reader.agent.clone()], Some(row.id())).await?,
        base.warnings().await,
    ]
    .concat();
    let plan = base.plan(
        &details.project,
        &Placement::at_home(&project.host),
        Owner::Conversation {
            conversation: reader.id.clone(),
        },
    )?;
    let brief = keep_message(
        &core.texts,
        "objective",
        brief_for_planner(&core.texts, row.flight(), text).await?,
    )
    .await?;
    equip_reader(
        &core.environment_store,
        &reader,
        &launch_options.environment,
    )
    .await?;
    let settings = core.settings.clone();
    let title = Text::short(format!("Flight plan — {}", details.title.inline()));
    let started = change_flight(&core.log, origin, "plan", &row, move |unit, row| {
        async move {
            dismiss_planner(unit, row.flight()).await?;
            unit.change::<Flight>(&row.id(), FlightCommand::StartPlanning(reader.id.clone()))
                .await?;
            open_reader(unit, &settings, reader, (&row.id(), plan), title, brief).await
        }
        .boxed()
    });
    Ok((started.await?, warnings))
}

/// Applies the text of a plan file, or else the planner's newest block. A block that cannot be read gets one
/// request for repair.
#[boxed]
pub async fn apply_plan(
    core: &Core,
    caller: &Caller,
    flight: &str,
    file: Option<String>,
    environment: &Environment,
) -> Result<Done<Applied>> {
    let origin = caller.origin(Scope::Operate, "applyPlan", &(flight, &file))?;
    if let Some(done) = core.log.previous_reply(&origin).await? {
        return Ok(done);
    }
    let row = flight_row(&core.log, flight).await?;
    let apply = async {
        match file {
            Some(file) if file.len() > LONGEST_FILE => Err(Problem::invalid(
                "the plan is over 2 MiB",
                "shorten its descriptions.",
            )),
            Some(file) => adopt(core, origin, row.id(), Proposal::in_file(&file)?).await,
            None => apply_newest(core, origin, &row, environment).await,
        }
    };
    apply
        .await
        .map_err(|problem| problem.prevents("apply a plan to", &row.flight().details.short_id))
}

async fn apply_newest(
    core: &Core,
    origin: Origin,
    row: &Shared<FlightView>,
    environment: &Environment,
) -> Result<Done<Applied>> {
    let Some(Planner {
        conversation,
        repair_turn,
    }) = &row.flight().planner
    else {
        let hint = "run `flightdeck plan start <id> --agent NAME`, or give `--file`.";
        return Err(Problem::new(
            Code::IllegalTransition,
            "it has no planner",
            hint,
        ));
    };
    let planner = core.log.row::<Conversation>(conversation).await?;
    let name = name_of(&core.log, &planner).await?;
    let turns = exchanges_of(&core.log, conversation).await?.turns;
    let (Some(first), Some(last), false) = (
        turns.first(),
        turns.last(),
        planner.is_running() || planner.wants_slot(),
    ) else {
        return Err(Problem::new(
            Code::IllegalTransition,
            "its planner is still at work",
            format!("`flightdeck watch {name}` waits for it."),
        ));
    };
    let mut newest = None;
    for exchange in turns.iter().rev() {
        newest = Proposal::in_reply(&reply_in(&core.texts, exchange).await?);
        if newest.is_some() {
            break;
        }
    }
    let why = match newest.unwrap_or_else(|| Err(format!("there is no block tagged `{TAG}`"))) {
        Ok(proposal) => return adopt(core, origin, row.id(), proposal).await,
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
    let text = request_for_repair(
        &core.texts,
        &planner,
        first,
        &reply_in(&core.texts, last).await?,
        &request,
    )
    .await?;
    let settings = core.settings.clone();
    let flight = row.id::<FlightId>();
    let worktree = planner.terms.worktree().cloned();
    core.environment_store
        .add(
            worktree
                .as_ref()
                .map_or(planner.id.as_str(), |id| id.as_str()),
            environment,
        )
        .await?;
    let repair = core.log.submit(origin, move |unit| {
        async move {
            if let Some(worktree) = &worktree {
                unit.change::<Worktree>(worktree, WorktreeCommand::Reopen)
                    .await?;
            }
            converse(unit, &planner.id(), ConversationCommand::Queue(text)).await?;
            let turn = unit.need::<Conversation>(&planner.id()).await?.last_turn;
            unit.change::<Flight>(&flight, FlightCommand::RequestPlanRepair { turn })
                .await?;
            start_if_room(unit, &settings, &[planner.id()]).await?;
            Ok((flight, Some(turn)))
        }
        .boxed()
    });
    repair.await
}

async fn adopt(
    core: &Core,
    origin: Origin,
    id: FlightId,
    Proposal {
        title,
        objective,
        plan,
    }: Proposal,
) -> Result<Done<Applied>> {
    let objective = keep_optional_message(&core.texts, "objective", objective).await?;
    let adopt = core.log.submit(origin, move |unit| {
        async move {
            let row = flight_view(unit, &id).await?;
            unit.change::<Flight>(
                &id,
                FlightCommand::ApplyPlan {
                    plan,
                    attempts: row.attempts.clone(),
                },
            )
            .await?;
            unit.change::<Flight>(&id, FlightCommand::Edit { title, objective })
                .await?;
            dismiss_planner(unit, row.flight()).await?;
            Ok((id, None))
        }
        .boxed()
    });
    adopt.await
}

/// Adds or changes a task. An attempt that is at work on it keeps the brief that it was given.
#[boxed]
pub async fn set_task(
    core: &Core,
    caller: &Caller,
    flight: &str,
    change: TaskChange,
    environment: &Environment,
) -> Result<Done<FlightId>> {
    let origin = caller.origin(Scope::Operate, "setTask", &(flight, &change))?;
    change_tasks(
        core,
        origin,
        flight,
        change.agent.clone(),
        environment,
        |_| vec![change],
    )
    .await
}

/// With no `keys`, it is every task that has no agent yet.
#[boxed]
pub async fn assign_tasks(
    core: &Core,
    caller: &Caller,
    flight: &str,
    keys: Vec<String>,
    agent: String,
    environment: &Environment,
) -> Result<Done<FlightId>> {
    let origin = caller.origin(Scope::Operate, "assignTasks", &(flight, &keys, &agent))?;
    change_tasks(
        core,
        origin,
        flight,
        Some(agent.clone()),
        environment,
        move |unassigned| {
            let keys = if keys.is_empty() { unassigned } else { keys };
            keys.into_iter()
                .map(|key| TaskChange {
                    key,
                    agent: Some(agent.clone()),
                    ..TaskChange::default()
                })
                .collect()
        },
    )
    .await
}

/// `changes` is given the keys of the tasks that have no agent.
async fn change_tasks(
    core: &Core,
    origin: Origin,
    flight: &str,
    agent: Option<String>,
    environment: &Environment,
    changes: impl FnOnce(Vec<String>) -> Vec<TaskChange> + Send + 'static,
) -> Result<Done<FlightId>> {
    let row = flight_row(&core.log, flight).await?;
    if let Some(agent) = agent {
        let home = folder_of(&core.log, &row.flight().details.project)
            .await?
            .host;
        choose_agent(core, &agent, &home, environment).await?;
    }
    change_flight(
        &core.log,
        origin,
        "change a task of",
        &row,
        move |unit, row| {
            async move {
                row.board().require_open()?;
                let tasks = &row.flight().require_plan()?.tasks;
                for change in changes(
                    tasks
                        .iter()
                        .filter(|task| task.agent.is_none())
                        .map(|task| task.key.clone())
                        .collect(),
                ) {
                    unit.change::<Flight>(
                        &row.id(),
                        FlightCommand::ChangeTask {
                            change,
                            attempts: row.attempts.clone(),
                        },
                    )
                    .await?;
                }
                Ok(())
            }
            .boxed()
        },
    )
    .await
}

#[boxed]
pub async fn remove_task(
    log: &Log,
    caller: &Caller,
    flight: &str,
    key: String,
) -> Result<Done<FlightId>> {
    let origin = caller.origin(Scope::Operate, "removeTask", &(flight, &key))?;
    change_flight(
        log,
        origin,
        "remove a task of",
        &flight_row(log, flight).await?,
        move |unit, row| {
            async move {
                unit.change::<Flight>(
                    &row.id(),
                    FlightCommand::RemoveTask {
                        key,
                        attempts: row.attempts.clone(),
                    },
                )
                .await
            }
            .boxed()
        },
    )
    .await
}

/// Ends the planner's process and has its copy removed. A later message takes it up again.
pub(crate) async fn dismiss_planner(unit: &mut UnitOfWork, flight: &Flight) -> Result<()> {
    let Some(Planner { conversation, .. }) = &flight.planner else {
        return Ok(());
    };
    acknowledge_ending(unit, conversation).await?;
    end_conversation(unit, conversation).await
}
