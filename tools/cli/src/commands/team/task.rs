//! `team task`: issues, as far as a role's token may work with them.

use serde_json::json;

use super::listed;
use crate::arguments::{Globals, text_or_stdin};
use crate::client::Client;
use crate::commands::printing::{here, report, report_list};
use crate::failure::Outcome;
use crate::reply::team::TASK;
use crate::view::team as view;

#[derive(clap::Subcommand)]
pub enum Task {
    /// List them, newest first. `flightdeck issue show` gives the history of one
    List {
        /// Only those of this role
        #[arg(long, value_name = "ROLE")]
        owner: Option<String>,
        /// How many to list
        #[arg(long, short = 'n', default_value_t = 50)]
        limit: usize,
    },
    /// Make one. A role's is its own, and comes back to it once if it is left open
    Create {
        /// One line
        #[arg(allow_hyphen_values = true)]
        title: String,
        #[command(flatten)]
        change: Change,
    },
    /// Change one
    Update {
        /// Such as PKT-007
        ticket: String,
        #[command(flatten)]
        change: Change,
    },
}

#[derive(clap::Args)]
pub struct Change {
    /// What is wanted. `-` reads it from stdin
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    description: Option<String>,
    /// The role that closes it or passes it on
    #[arg(long, value_name = "ROLE")]
    owner: Option<String>,
    /// `done` needs every step to be checked
    #[arg(long, ignore_case = true, value_parser = ["todo", "in-progress", "blocked", "in-review", "done"])]
    status: Option<String>,
    /// A step to add. Give it once for each
    #[arg(long = "step", value_name = "TEXT", allow_hyphen_values = true)]
    steps: Vec<String>,
    /// The number of a step to tick off. Give it once for each
    #[arg(long, value_name = "NUMBER")]
    check: Vec<u32>,
    /// For its history
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    comment: Option<String>,
}

impl Task {
    pub(super) async fn run(self, globals: &Globals, client: &Client) -> Outcome {
        let (ticket, title, change) = match self {
            Self::List { owner, limit } => {
                let tasks =
                    listed((globals, client), ("tasks", TASK), &[("owner", "String", json!(owner))], limit).await?;
                return report_list(globals, tasks, view::tasks, "No tasks.");
            }
            Self::Create { title, change } => (None, Some(title), change),
            Self::Update { ticket, change } => (Some(ticket), None, change),
        };
        let input = json!({
            "project": here(globals)?, "taskId": ticket, "title": title, "owner": change.owner, "comment": change.comment,
            "description": change.description.map(text_or_stdin).transpose()?, "addSteps": change.steps, "check": change.check,
            "status": change.status.map(|status| status.to_uppercase().replace('-', "_")),
        });
        let task = client.mutate_for("recordTask", input, &format!("task {{ {TASK} }}")).await?;
        report(globals, &task, |task| view::tasks(std::slice::from_ref(task)))
    }
}
