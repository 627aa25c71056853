//! `task`: edits, assigns and launches the tasks of a plan.

use super::launch::Launched;
use super::{OneFlight, Waiting, plan};
use crate::arguments::{Globals, text_or_stdin};
use crate::client::{Mutation, VariableInput, mutations};
use crate::failure::Outcome;
use crate::reply::enums::{TaskRole, TaskType};
use crate::reply::{Flight, Permissions};

#[derive(clap::Subcommand)]
pub enum Task {
    /// Add a task, or change one. What is left out stays as it is
    Set {
        #[command(flatten)]
        target: OneFlight,
        #[command(flatten)]
        change: Box<Change>,
    },
    /// Give tasks to an agent
    Assign {
        #[command(flatten)]
        target: OneFlight,
        /// Default: every task that has no agent yet
        #[arg(value_name = "KEY")]
        keys: Vec<String>,
        /// `NAME`, `NAME:MODEL` or `cmd:SHELL LINE`
        #[arg(long, short)]
        agent: String,
    },
    /// Say that a task needs no work, so that nothing waits for it
    Close(OneTask),
    /// Make a closed or an integrated task ready again
    Reopen(OneTask),
    /// Take a task out of the plan
    Remove(OneTask),
    /// Launch tasks from the integration branch, and follow them
    Launch {
        #[command(flatten)]
        target: OneFlight,
        /// Default: every task that is ready. One that has failed is launched afresh when it is named
        #[arg(value_name = "KEY")]
        keys: Vec<String>,
        /// When the agents must ask
        #[arg(long, value_name = "MODE", ignore_case = true)]
        permissions: Option<Permissions>,
        #[command(flatten)]
        waiting: Waiting,
    },
}

#[derive(clap::Args)]
pub struct OneTask {
    #[command(flatten)]
    target: OneFlight,
    /// The task's key
    key: String,
}

#[derive(clap::Args)]
pub struct Change {
    /// The task's key. A new one adds a task, which needs a title
    key: String,
    /// One line
    #[arg(long, allow_hyphen_values = true)]
    title: Option<String>,
    /// What its agent is told. `-` reads it from stdin
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    description: Option<String>,
    /// Its milestone. Default for a new task: the last
    #[arg(long = "milestone", value_name = "KEY")]
    milestone_key: Option<String>,
    /// What sort of work it is
    #[arg(long, ignore_case = true)]
    r#type: Option<TaskType>,
    /// The part that its agent plays
    #[arg(long, ignore_case = true)]
    role: Option<TaskRole>,
    /// A task that must be integrated first. Give it once for each, or `--after ''` for none
    #[arg(long = "after", value_name = "KEY")]
    depends_on: Option<Vec<String>>,
    /// A file or folder that is its to change. Give it once for each
    #[arg(long = "owns", value_name = "PATH")]
    owned_paths: Option<Vec<String>>,
    /// A label of its issue. Give it once for each, or `--label ''` for none
    #[arg(long = "label", value_name = "NAME")]
    labels: Option<Vec<String>>,
    /// `NAME`, `NAME:MODEL` or `cmd:SHELL LINE`
    #[arg(long, short)]
    agent: Option<String>,
}

mutations! {
    #[derive(Default, cynic::InputObject)]
    set_task(SetTaskInput {
        flight_id: String, key: String, title: Option<String>, description: Option<String>,
        milestone_key: Option<String>, #[cynic(rename = "type")] r#type: Option<TaskType>, role: Option<TaskRole>,
        depends_on: Option<Vec<String>>, owned_paths: Option<Vec<String>>, labels: Option<Vec<String>>,
        agent: Option<String>, closed: Option<bool>, environment: Option<Vec<VariableInput>>,
    }),
    assign_tasks(AssignTasksInput {
        flight_id: String, keys: Vec<String>, agent: String, environment: Option<Vec<VariableInput>>,
    }),
    remove_task(RemoveTaskInput { flight_id: String, key: String }) -> "FlightPayload" { flight: Flight };
    launch_tasks(LaunchTasksInput {
        flight_id: String, keys: Vec<String>, permissions: Option<Permissions>, environment: Option<Vec<VariableInput>>,
    }) -> Launched;
}

impl Task {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let id_of =
            async |target: OneFlight| client.flight(&target.flight).await.map(|flight| flight.id);
        let closed = |flight_id, key, closed| SetTaskInput {
            flight_id,
            key,
            closed: Some(closed),
            ..Default::default()
        };
        let environment = client.environment();
        let mutation: Mutation<_> = match self {
            Self::Set { target, change } => SetTaskInput {
                description: change.description.map(text_or_stdin).transpose()?,
                flight_id: id_of(target).await?,
                key: change.key,
                title: change.title,
                milestone_key: change.milestone_key,
                r#type: change.r#type,
                role: change.role,
                depends_on: change.depends_on,
                owned_paths: change.owned_paths,
                labels: change.labels,
                agent: change.agent,
                closed: None,
                environment,
            }
            .into(),
            Self::Assign {
                target,
                keys,
                agent,
            } => AssignTasksInput {
                flight_id: id_of(target).await?,
                keys,
                agent,
                environment,
            }
            .into(),
            Self::Close(OneTask { target, key }) => closed(id_of(target).await?, key, true).into(),
            Self::Reopen(OneTask { target, key }) => {
                closed(id_of(target).await?, key, false).into()
            }
            Self::Remove(OneTask { target, key }) => RemoveTaskInput {
                flight_id: id_of(target).await?,
                key,
            }
            .into(),
            Self::Launch {
                target,
                keys,
                permissions,
                waiting,
            } => {
                let input = LaunchTasksInput {
                    flight_id: id_of(target).await?,
                    keys,
                    permissions,
                    environment,
                };
                return Launched::by(&client, input.into())
                    .await?
                    .see_through(globals, &client, &waiting)
                    .await;
            }
        };
        plan::report(globals, &client, client.mutate(mutation).await?).await
    }
}
