//! Mutations that launch attempts.

use async_graphql::{Context, ID, Object};
use flightdeck_adapters::host::Environment;
use flightdeck_app::App;
use flightdeck_core::attempt::attempts_of;
use flightdeck_core::flight::{
    FlightLaunch, GateInput, LaunchChecks, LaunchOptions, Launched, flight_row, launch_attempts,
    launch_flight, reassign_attempt,
};
use flightdeck_core::issue::launch_issue;
use flightdeck_domain::conversation::Permissions;
use flightdeck_domain::flight::Priority;
use flightdeck_kernel::log::Done;
use flightdeck_schema::attempt::Attempt;
use flightdeck_schema::flight::Flight;
use flightdeck_schema::scalar::Position;
use flightdeck_schema::supervision::SupervisionInput;
use flightdeck_schema::{Result, app};

use crate::{caller, input, payload};

pub(crate) fn gate_input(
    reviewers: Option<Vec<String>>,
    criteria: Option<Vec<String>>,
) -> GateInput {
    GateInput {
        reviewers: reviewers.unwrap_or_default(),
        criteria: criteria.unwrap_or_default(),
    }
}

/// Declares the input of a launch, and how its options are read from it.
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
                environment: Environment,
            }
        }

        impl $name {
            fn take_checks(&mut self) -> LaunchChecks {
                LaunchChecks {
                    checks: self.checks.take().unwrap_or_default(),
                    check_folder: self.check_folder.take(),
                    hidden_tests: self.hidden_tests.take(),
                    judge: self.judge.take(),
                    gate: gate_input(self.reviewers.take(), self.criteria.take()),
                    supervision: self.supervision.take().map(Into::into),
                    publish: self.publish,
                    forge: self.forge.take(),
                }
            }

            fn take_options(&mut self) -> LaunchOptions {
                LaunchOptions {
                    agents: std::mem::take(&mut self.agents),
                    base_branch: self.base_branch.take(),
                    host: self.host.take(),
                    profile: self.profile.take(),
                    permissions: self.permissions.map(Into::into),
                    environment: std::mem::take(&mut self.environment),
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
        environment: Environment,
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

impl LaunchPayload {
    pub(crate) async fn of(app: &App, Done { reply, position }: Done<Launched>) -> Result<Self> {
        let all = attempts_of(app.log(), std::slice::from_ref(&reply.flight)).await?;
        Ok(Self {
            flight: flight_row(app.log(), reply.flight.as_str()).await?.into(),
            attempts: all
                .into_iter()
                .filter(|rows| reply.attempts.contains(&rows.id()))
                .map(Attempt::from)
                .collect(),
            warnings: reply.warnings,
            position: Position(position),
        })
    }
}

#[derive(Default)]
pub struct LaunchMutations;

#[Object]
impl LaunchMutations {
    /// Records a Flight and launches its attempts. A refusal leaves no Flight, branch or worktree behind.
    async fn launch_flight(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The Flight and its agents.")] mut input: LaunchFlightInput,
    ) -> Result<LaunchPayload> {
        let app = app(context);
        let launch_options = input.take_options();
        let launch_checks = input.take_checks();
        let LaunchFlightInput {
            prompt,
            project_path,
            title,
            priority,
            idempotency_key,
            ..
        } = input;
        let launch = FlightLaunch {
            prompt,
            project_path,
            title,
            priority,
            launch_options,
            launch_checks,
        };
        LaunchPayload::of(
            app,
            launch_flight(&app.core, &caller(context, idempotency_key)?, launch).await?,
        )
        .await
    }

    /// Launches a draft, or adds attempts to a Flight that has some.
    async fn launch_attempts(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The Flight and the agents.")] mut input: LaunchAttemptsInput,
    ) -> Result<LaunchPayload> {
        let app = app(context);
        let launch_options = (input.take_options(), input.take_checks());
        let caller = caller(context, input.idempotency_key)?;
        LaunchPayload::of(
            app,
            launch_attempts(
                &app.core,
                &caller,
                &input.flight_id,
                input.prompt,
                launch_options,
            )
            .await?,
        )
        .await
    }

    /// Launches a Flight from an issue, links the two, and moves the issue to `IN_PROGRESS`. A landing that is given no
    /// message says that it fixes the issue, and so closes it.
    async fn launch_issue(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The issue and the agents.")] mut input: LaunchIssueInput,
    ) -> Result<LaunchPayload> {
        let app = app(context);
        let launch_options = (input.take_options(), input.take_checks());
        let caller = caller(context, input.idempotency_key)?;
        LaunchPayload::of(
            app,
            launch_issue(
                &app.core,
                &caller,
                &input.issue_id,
                input.note,
                launch_options,
            )
            .await?,
        )
        .await
    }

    /// Launches a fresh attempt with a stuck one's prompt, base branch and permissions. The old one stays on record.
    async fn reassign_attempt(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The attempt and its new agent.")] input: ReassignAttemptInput,
    ) -> Result<LaunchPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        let launched = reassign_attempt(
            &app.core,
            &caller,
            &input.attempt_id,
            (input.agent, input.host),
            input.environment,
        )
        .await?;
        LaunchPayload::of(app, launched).await
    }
}
