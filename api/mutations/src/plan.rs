//! Mutations that plan a Flight, and carry a plan out cooperatively.

use async_graphql::{Context, Object};
use flightdeck_adapters::host::Environment;
use flightdeck_core::flight::flight_row;
use flightdeck_core::plan::{
    Cooperation, StartPlanningInput, apply_plan, assign_tasks, cooperate, land_flight,
    launch_tasks, remove_task, set_task, start_planning,
};
use flightdeck_core::worktree::LandingInput;
use flightdeck_domain::conversation::Permissions;
use flightdeck_domain::plan::{TaskChange, TaskKind as TaskType, TaskRole};
use flightdeck_schema::flight::Flight;
use flightdeck_schema::scalar::{Position, int};
use flightdeck_schema::{Result, app};

use crate::flight::{FlightPayload, WarnedFlightPayload};
use crate::launch::{LaunchPayload, gate_input};
use crate::{caller, inputs_on, payload};

inputs_on! {
    flight_id: "The Flight.";

    /// A plan to apply.
    struct ApplyPlanInput {
        /// The text of a plan file: JSON, or Markdown with a block. The default is the planner's newest block.
        text: Option<String>,
        /// Laid over what it had, for the programs that this starts.
        environment: Environment,
    }
    /// A task to add or change. What is left out stays as it is.
    struct SetTaskInput {
        /// A new key adds a task, which needs a title.
        key: String,
        /// For a new task, the default is the last milestone.
        milestone_key: Option<String>,
        /// One line.
        title: Option<String>,
        /// What its agent is told.
        description: Option<String>,
        /// What sort of work it is.
        r#type: Option<TaskType>,
        /// The part that its agent plays.
        role: Option<TaskRole>,
        /// The keys of the tasks that must be integrated first.
        depends_on: Option<Vec<String>>,
        /// The files and folders that are its to change.
        owned_paths: Option<Vec<String>>,
        /// In the form that a launch takes.
        agent: Option<String>,
        /// All of its labels, each of up to 50 characters.
        labels: Option<Vec<String>>,
        /// True says that it needs no work. False makes it ready again, even if it was integrated.
        closed: Option<bool>,
        /// Laid over the server's own, to find the agent.
        environment: Environment,
    }
    /// Tasks to give to one agent.
    struct AssignTasksInput {
        /// The default is every task that has no agent yet.
        keys: Option<Vec<String>>,
        /// In the form that a launch takes.
        agent: String,
        /// Laid over the server's own, to find the agent.
        environment: Environment,
    }
    /// A task to take out.
    struct RemoveTaskInput {
        /// No task may depend on it, and it may have no attempt that is open or integrated.
        key: String,
    }
    /// A Flight to make cooperative.
    struct EnableCooperationInput {
        /// The branch that it starts from and lands on. The default is the one that is checked out.
        base_branch: Option<String>,
        /// Shell lines that each task and the whole must pass, besides those of `flightdeck.toml`.
        checks: Option<Vec<String>>,
        /// The absolute path of the folder in the checkout that `checks` are to run in. The default is the top.
        check_folder: Option<String>,
        /// The agents that must each pass a result. They replace those before.
        reviewers: Option<Vec<String>>,
        /// What they hold it to. These replace those before.
        criteria: Option<Vec<String>>,
        /// Laid over what it had, for the programs that this starts.
        environment: Environment,
    }
    /// Tasks to launch.
    struct LaunchTasksInput {
        /// The default is every task that is ready. One that has failed is launched afresh when it is named.
        keys: Option<Vec<String>>,
        /// The default is that of the Flight's policy, or else `ASK`.
        permissions: Option<Permissions>,
        /// Laid over what it had, for the programs that this starts.
        environment: Environment,
    }
    /// A cooperative Flight to land.
    struct LandFlightInput {
        /// The commit message. The default is its title. A `Flightdeck-Flight` trailer is added.
        message: Option<String>,
        /// The tip of the integration branch. It is needed if anything but a task has committed to that.
        expected_commit: Option<String>,
        /// Why it is to land even if checks fail on the tree that would land, in 3 to 2,000 characters.
        override_reason: Option<String>,
        /// Laid over what it had, for the programs that this starts.
        environment: Environment,
    }
}

payload! {
    /// A plan that was applied, or that its planner is asked to repair.
    struct ApplyPlanPayload {
        /// The Flight.
        flight: Flight,
        /// Set when the block could not be read, and nothing was applied. Apply again once the planner has ended this turn.
        repair_turn: Option<i32>,
    }
}

#[derive(Default)]
pub struct PlanMutations;

#[Object]
impl PlanMutations {
    /// Starts a read-only conversation that works out a plan. It is `Flight.plannerId`, and replaces any before it.
    async fn start_planning(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The Flight and the planner.")] input: StartPlanningInput,
    ) -> Result<WarnedFlightPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key.clone())?;
        WarnedFlightPayload::of(app, start_planning(&app.core, &caller, input).await?).await
    }

    /// Gives a Flight milestones and tasks, in place of any that it had. A plan that is refused leaves the old one.
    async fn apply_plan(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The Flight and the plan.")] input: ApplyPlanInput,
    ) -> Result<ApplyPlanPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        let done = apply_plan(
            &app.core,
            &caller,
            &input.flight_id,
            input.text,
            &input.environment,
        )
        .await?;
        let flight = flight_row(app.log(), done.reply.0.as_str()).await?.into();
        Ok(ApplyPlanPayload {
            flight,
            repair_turn: done.reply.1.map(int),
            position: Position(done.position),
        })
    }

    /// Adds or changes a task. An attempt that is at work on it keeps the brief that it was given.
    async fn set_task(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The task.")] input: SetTaskInput,
    ) -> Result<FlightPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        let change = TaskChange {
            labels: input.labels,
            closed: input.closed,
            key: input.key,
            milestone: input.milestone_key,
            title: input.title,
            description: input.description,
            kind: input.r#type.map(|it| it.to_string()),
            role: input.role.map(|it| it.to_string()),
            depends_on: input.depends_on,
            owned_paths: input.owned_paths,
            agent: input.agent,
        };
        FlightPayload::of(
            app,
            set_task(
                &app.core,
                &caller,
                &input.flight_id,
                change,
                &input.environment,
            )
            .await?,
        )
        .await
    }

    /// Gives tasks to an agent.
    async fn assign_tasks(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The tasks and the agent.")] input: AssignTasksInput,
    ) -> Result<FlightPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        let keys = input.keys.unwrap_or_default();
        let environment = input.environment;
        FlightPayload::of(
            app,
            assign_tasks(
                &app.core,
                &caller,
                &input.flight_id,
                keys,
                input.agent,
                &environment,
            )
            .await?,
        )
        .await
    }

    /// Takes a task out of the plan.
    async fn remove_task(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The task.")] input: RemoveTaskInput,
    ) -> Result<FlightPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        FlightPayload::of(
            app,
            remove_task(app.log(), &caller, &input.flight_id, input.key).await?,
        )
        .await
    }

    /// Makes a Flight that has a plan and no attempts cooperative, with an integration branch. For one that is already,
    /// it adds checks and changes the gate.
    async fn enable_cooperation(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The Flight and its standards.")] input: EnableCooperationInput,
    ) -> Result<WarnedFlightPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        let asked = Cooperation {
            base_branch: input.base_branch,
            checks: input.checks.unwrap_or_default(),
            check_folder: input.check_folder,
            gate: gate_input(input.reviewers, input.criteria),
            environment: input.environment,
        };
        WarnedFlightPayload::of(
            app,
            cooperate(&app.core, &caller, &input.flight_id, asked).await?,
        )
        .await
    }

    /// Launches an attempt for each task, from the tip of the integration branch.
    async fn launch_tasks(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The tasks.")] input: LaunchTasksInput,
    ) -> Result<LaunchPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        let which = (input.keys.unwrap_or_default(), input.permissions);
        LaunchPayload::of(
            app,
            launch_tasks(
                &app.core,
                &caller,
                &input.flight_id,
                which,
                &input.environment,
            )
            .await?,
        )
        .await
    }

    /// Asks for the integration branch to be checked and become one commit on the base. `Integration.landing` tells how
    /// that went.
    async fn land_flight(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The Flight.")] input: LandFlightInput,
    ) -> Result<FlightPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        let asked = LandingInput {
            message: input.message,
            override_reason: input.override_reason,
            environment: input.environment,
            ..LandingInput::default()
        };
        FlightPayload::of(
            app,
            land_flight(
                &app.core,
                &caller,
                &input.flight_id,
                input.expected_commit,
                asked,
            )
            .await?,
        )
        .await
    }
}
