//! Mutations that make, launch, edit and delete Flights.

use async_graphql::{Context, ID, Object};
use flightdeck_app::App;
use flightdeck_app::flight::{FlightEdit, FlightLaunch, LaunchChecks, LaunchOptions, Launched, NewFlight};
use flightdeck_app::log::Done;
use flightdeck_app::review::GateInput;
use flightdeck_domain::FlightId;

use super::{caller, input, payload};
use crate::graphql::attempt::Attempt;
use crate::graphql::catalogue::{VariableInput, environment};
use crate::graphql::enums::{Permissions, Priority};
use crate::graphql::flight::Flight;
use crate::graphql::scalar::Position;
use crate::graphql::supervision::SupervisionInput;
use crate::graphql::{Result, app};

input! {
    /// A Flight to record.
    struct CreateFlightInput {
        /// Up to 1,000 characters.
        title: String,
        /// What is to be done, in up to 1 MiB.
        objective: String,
        /// An absolute path in the repository, on the server's machine.
        project_path: String,
        /// The default is `MEDIUM`.
        priority: Option<Priority>,
    }
}

pub(super) fn gate_wish(reviewers: Option<Vec<String>>, criteria: Option<Vec<String>>) -> GateInput {
    GateInput { reviewers: reviewers.unwrap_or_default(), criteria: criteria.unwrap_or_default() }
}

/// Declares the input of a launch, and how its crew is read from it.
macro_rules! launch_input {
    ($(#[$doc:meta])* struct $name:ident { $($fields:tt)* }) => {
        input! {
            $(#[$doc])*
            struct $name {
                $($fields)*
                /// One attempt for each: `NAME`, `NAME:MODEL` or `cmd:SHELL LINE`. The same may be given twice.
                agents: Vec<String>,
                /// The branch to start from and land on. The default is the one that is checked out.
                base_branch: Option<String>,
                /// A host's name or id. The default, `local`, is the server's machine.
                host: Option<String>,
                /// How the agents behave. The default profile asks before commands.
                profile: Option<String>,
                /// The default is the profile's.
                permissions: Option<Permissions>,
                /// Shell lines that each result must pass, besides those of `flightdeck.toml`. The Flight keeps them.
                checks: Option<Vec<String>>,
                /// The absolute path of the folder in the checkout that `checks` are to run in. The default is a new
                /// Flight's `projectPath`, and else the top.
                check_folder: Option<String>,
                /// The absolute path of a folder of tests, laid out as the repository is, that no agent is to read. They
                /// are copied now, and laid over each result's stage. The Flight keeps them.
                hidden_tests: Option<String>,
                /// An agent that decides between the best results when runs do not, at a cost. The Flight keeps it.
                judge: Option<String>,
                /// Agents that must each pass a result before it can be accepted. The Flight keeps them.
                reviewers: Option<Vec<String>>,
                /// What the reviewers hold a result to: 1 to 40.
                criteria: Option<Vec<String>>,
                /// The default is to leave it as it is, which for a new Flight is `ASSISTED`.
                supervision: Option<SupervisionInput>,
                /// Whether each result gets a draft pull request. The Flight keeps this. The default is to leave it as
                /// it is, which for a new Flight is as its connection says.
                publish: Option<bool>,
                /// The connection to publish through. The default is the one that the project's `origin` leads to.
                forge: Option<String>,
                /// Laid over the server's own, for these attempts' agents and commands.
                environment: Option<Vec<VariableInput>>,
            }
        }

        impl $name {
            fn take_oversight(&mut self) -> LaunchChecks {
                LaunchChecks {
                    checks: self.checks.take().unwrap_or_default(),
                    check_folder: self.check_folder.take(),
                    hidden_tests: self.hidden_tests.take(),
                    judge: self.judge.take(),
                    gate: gate_wish(self.reviewers.take(), self.criteria.take()),
                    supervision: self.supervision.take().map(Into::into),
                    publish: self.publish,
                    forge: self.forge.take(),
                }
            }

            fn take_crew(&mut self, context: &Context<'_>) -> LaunchOptions {
                LaunchOptions {
                    agents: std::mem::take(&mut self.agents),
                    base_branch: self.base_branch.take(),
                    host: self.host.take(),
                    profile: self.profile.take(),
                    permissions: self.permissions.map(Into::into),
                    environment: environment(context, self.environment.take()),
                }
            }
        }
    };
}

launch_input! {
    /// A Flight to record and launch.
    struct LaunchFlightInput {
        /// What the agents are told, in up to 1 MiB. It becomes the objective.
        prompt: String,
        /// An absolute path in the repository, on the host.
        project_path: String,
        /// The default is the start of the prompt.
        title: Option<String>,
        /// The default is `MEDIUM`.
        priority: Option<Priority>,
    }
}

launch_input! {
    /// Attempts to add to a Flight.
    struct LaunchAttemptsInput {
        /// The Flight.
        flight_id: ID,
        /// What the agents are told. The default is the Flight's objective.
        prompt: Option<String>,
    }
}

launch_input! {
    /// An issue to launch a Flight from.
    struct LaunchIssueInput {
        /// Its id or its ticket.
        issue_id: ID,
        /// Something to tell the agents besides the issue.
        note: Option<String>,
    }
}

input! {
    /// An attempt to hand to another agent.
    struct ReassignAttemptInput {
        /// One that failed, was interrupted, rejected or cancelled.
        attempt_id: ID,
        /// `NAME`, `NAME:MODEL` or `cmd:SHELL LINE`.
        agent: String,
        /// The default is the original's, or if that was removed the project's.
        host: Option<String>,
        /// Laid over what the old attempt had.
        environment: Option<Vec<VariableInput>>,
    }
}

input! {
    /// Changes to a Flight. What is left out stays as it is.
    struct EditFlightInput {
        /// The Flight.
        flight_id: ID,
        /// A new title.
        title: Option<String>,
        /// A new objective, for attempts that are launched later.
        objective: Option<String>,
        /// A new priority.
        priority: Option<Priority>,
    }
}

input! {
    /// A check to put in the place of another.
    struct ReplaceCheckInput {
        /// The Flight.
        flight_id: ID,
        /// One of its `checks`.
        old: String,
        /// A shell line.
        new: String,
        /// As for a launch.
        check_folder: Option<String>,
    }
}

input! {
    /// A landing to call off.
    struct CallOffLandingInput {
        /// An attempt, a conversation or a cooperative Flight.
        subject_id: ID,
    }
}

payload! {
    /// A landing that was called off.
    struct CallOffLandingPayload {
        /// As it was given.
        subject_id: ID,
    }
}

input! {
    /// A Flight to delete.
    struct DeleteFlightInput {
        /// The Flight.
        flight_id: ID,
    }
}

payload! {
    /// A Flight after a change.
    struct FlightPayload {
        /// The Flight.
        flight: Flight,
    }
}

payload! {
    /// A Flight after a change that will lead to paid work.
    struct WarnedFlightPayload {
        /// The Flight.
        flight: Flight,
        /// What the caller should know.
        warnings: Vec<String>,
    }
}

impl WarnedFlightPayload {
    pub(super) async fn of(app: &App, (done, warnings): (Done<FlightId>, Vec<String>)) -> Result<Self> {
        let FlightPayload { flight, position } = FlightPayload::of(app, done).await?;
        Ok(Self { flight, warnings, position })
    }
}

payload! {
    /// A launch.
    struct LaunchPayload {
        /// The Flight.
        flight: Flight,
        /// The attempts that this launch made, in the order of its agents.
        attempts: Vec<Attempt>,
        /// What the caller should know, such as uncommitted changes that the attempts will not see.
        warnings: Vec<String>,
    }
}

payload! {
    /// A deletion.
    struct DeleteFlightPayload {
        /// The Flight that was deleted.
        flight_id: ID,
        /// Its attempts. Each is settled once its worktree has been saved and removed.
        attempts: Vec<Attempt>,
    }
}

impl FlightPayload {
    pub(super) async fn of(app: &App, done: Done<FlightId>) -> Result<Self> {
        Ok(Self { flight: app.flight_row(done.reply.as_str()).await?.into(), position: Position(done.position) })
    }
}

impl LaunchPayload {
    pub(super) async fn of(app: &App, Done { reply, position }: Done<Launched>) -> Result<Self> {
        let all = app.attempts_of(std::slice::from_ref(&reply.flight)).await?;
        Ok(Self {
            flight: app.flight_row(reply.flight.as_str()).await?.into(),
            attempts: all.into_iter().filter(|rows| reply.attempts.contains(&rows.id())).map(Attempt::from).collect(),
            warnings: reply.warnings,
            position: Position(position),
        })
    }
}

#[derive(Default)]
pub struct FlightMutations;

#[Object]
impl FlightMutations {
    /// Records a Flight, and its project if new. Nothing is launched, and the repository is not checked yet.
    async fn create_flight(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The Flight.")] input: CreateFlightInput,
    ) -> Result<FlightPayload> {
        let CreateFlightInput { title, objective, project_path, priority, idempotency_key } = input;
        let (app, new) =
            (app(context), NewFlight { title, objective, project_path, priority: priority.map(Into::into) });
        FlightPayload::of(app, app.create_flight(&caller(context, idempotency_key)?, new).await?).await
    }

    /// Records a Flight and launches its attempts. A refusal leaves no Flight, branch or worktree behind.
    async fn launch_flight(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The Flight and its agents.")] mut input: LaunchFlightInput,
    ) -> Result<LaunchPayload> {
        let (app, crew, oversight) = (app(context), input.take_crew(context), input.take_oversight());
        let LaunchFlightInput { prompt, project_path, title, priority, idempotency_key, .. } = input;
        let launch = FlightLaunch { prompt, project_path, title, priority: priority.map(Into::into), crew, oversight };
        LaunchPayload::of(app, app.launch_flight(&caller(context, idempotency_key)?, launch).await?).await
    }

    /// Launches a draft, or adds attempts to a Flight that has some.
    async fn launch_attempts(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The Flight and the agents.")] mut input: LaunchAttemptsInput,
    ) -> Result<LaunchPayload> {
        let (app, crew, caller) =
            (app(context), (input.take_crew(context), input.take_oversight()), caller(context, input.idempotency_key)?);
        LaunchPayload::of(app, app.launch_attempts(&caller, &input.flight_id, input.prompt, crew).await?).await
    }

    /// Launches a Flight from an issue, links the two, and moves the issue to `IN_PROGRESS`. A landing that is given no
    /// message says that it fixes the issue, and so closes it.
    async fn launch_issue(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The issue and the agents.")] mut input: LaunchIssueInput,
    ) -> Result<LaunchPayload> {
        let (app, crew, caller) =
            (app(context), (input.take_crew(context), input.take_oversight()), caller(context, input.idempotency_key)?);
        LaunchPayload::of(app, app.launch_issue(&caller, &input.issue_id, input.note, crew).await?).await
    }

    /// Launches a fresh attempt with a stuck one's prompt, base branch and permissions. The old one stays on record.
    async fn reassign_attempt(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The attempt and its new agent.")] input: ReassignAttemptInput,
    ) -> Result<LaunchPayload> {
        let (app, caller) = (app(context), caller(context, input.idempotency_key)?);
        let launched = app
            .reassign(&caller, &input.attempt_id, (input.agent, input.host), environment(context, input.environment))
            .await?;
        LaunchPayload::of(app, launched).await
    }

    /// Changes a Flight's title, objective or priority.
    async fn edit_flight(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The changes.")] input: EditFlightInput,
    ) -> Result<FlightPayload> {
        let EditFlightInput { flight_id, title, objective, priority, idempotency_key } = input;
        let edit = FlightEdit { flight: flight_id.0, title, objective, priority: priority.map(Into::into) };
        FlightPayload::of(app(context), app(context).edit_flight(&caller(context, idempotency_key)?, edit).await?).await
    }

    /// Calls off a landing whose commit has not been built yet. The landing then fails, with `CALLED_OFF`.
    async fn call_off_landing(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "What is being landed.")] input: CallOffLandingInput,
    ) -> Result<CallOffLandingPayload> {
        let done = app(context).call_off_landing(&caller(context, input.idempotency_key)?, &input.subject_id).await?;
        Ok(CallOffLandingPayload { subject_id: input.subject_id, position: Position(done.position) })
    }

    /// Replaces a check that a launch gave, for the Flight and its open attempts. Results are checked again.
    async fn replace_check(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The two checks.")] input: ReplaceCheckInput,
    ) -> Result<FlightPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        let replaced = app.replace_check(&caller, &input.flight_id, [input.old, input.new], input.check_folder).await?;
        FlightPayload::of(app, replaced).await
    }

    /// Cancels a Flight's open attempts, has their worktrees saved and removed, and hides it. Its events and
    /// snapshots remain. `Flight.deletionPreview` tells the consequences beforehand.
    async fn delete_flight(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The Flight.")] input: DeleteFlightInput,
    ) -> Result<DeleteFlightPayload> {
        let app = app(context);
        let Done { reply, position } =
            app.delete_flight(&caller(context, input.idempotency_key)?, &input.flight_id).await?;
        let attempts = app.attempts_of(std::slice::from_ref(&reply)).await?.into_iter().map(Attempt::from).collect();
        Ok(DeleteFlightPayload { flight_id: reply.into(), attempts, position: Position(position) })
    }
}
