//! `task`: edits, assigns and launches the tasks of a plan.

use serde::Serialize;
use serde_json::json;

use super::launch::Launched;
use super::{OneFlight, Waiting, plan};
use crate::arguments::{Globals, text_or_stdin};
use crate::failure::Outcome;
use crate::reply::Permissions;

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

#[derive(clap::Args, Serialize)]
#[serde(rename_all = "camelCase")]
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
    r#type: Option<Kind>,
    /// The part that its agent plays
    #[arg(long, ignore_case = true)]
    role: Option<Role>,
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

#[derive(Clone, Copy, clap::ValueEnum, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Kind {
    Implementation,
    Testing,
    Review,
    Validation,
    Research,
    Refactor,
    Documentation,
}

#[derive(Clone, Copy, clap::ValueEnum, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Role {
    Builder,
    Scout,
    Reviewer,
    Coordinator,
}

impl Task {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let flight = match self {
            Self::Set { target, mut change } => {
                change.description = change.description.map(text_or_stdin).transpose()?;
                let mut input = json!(change);
                input["environment"] = client.environment();
                client.change_flight("setTask", &target.flight, input).await?
            }
            Self::Assign { target, keys, agent } => {
                let input = json!({ "keys": keys, "agent": agent, "environment": client.environment() });
                client.change_flight("assignTasks", &target.flight, input).await?
            }
            Self::Close(OneTask { target, key }) => {
                client.change_flight("setTask", &target.flight, json!({ "key": key, "closed": true })).await?
            }
            Self::Reopen(OneTask { target, key }) => {
                client.change_flight("setTask", &target.flight, json!({ "key": key, "closed": false })).await?
            }
            Self::Remove(OneTask { target, key }) => {
                client.change_flight("removeTask", &target.flight, json!({ "key": key })).await?
            }
            Self::Launch { target, keys, permissions, waiting } => {
                let input = json!({ "flightId": client.flight(&target.flight).await?.id, "keys": keys, "permissions": permissions });
                return Launched::by(&client, "launchTasks", input)
                    .await?
                    .see_through(globals, &client, &waiting)
                    .await;
            }
        };
        plan::report(globals, &client, flight).await
    }
}
