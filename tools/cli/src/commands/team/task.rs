//! `team task`: issues, as far as a role's token may work with them.

use crate::arguments::{Globals, text_or_stdin};
use crate::client::{Client, mutations, paged_query};
use crate::commands::printing::{here, report, report_list};
use crate::failure::Outcome;
use crate::reply::enums::IssueStatus;
use crate::reply::team;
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

paged_query! {
    TasksQuery { project: String, owner: Option<String> } =>
    team(project: $project) on "Team" {
        tasks(first: $first, after: $after, owner: $owner) on "TaskRecordConnection" { nodes: Vec<team::Task> }
    }
}
mutations! {
    #[derive(cynic::InputObject)]
    record_task(RecordTaskInput {
        project: String, task_id: Option<String>, title: Option<String>, owner: Option<String>, comment: Option<String>,
        description: Option<String>, add_steps: Vec<String>, check: Vec<u32>, status: Option<IssueStatus>,
    }) -> "TaskRecordPayload" { task: team::Task };
}

impl Task {
    pub(super) async fn run(self, globals: &Globals, client: &Client) -> Outcome {
        let (ticket, title, change) = match self {
            Self::List { owner, limit } => {
                let query = TasksQuery {
                    project: here(globals)?,
                    owner,
                    ..Default::default()
                };
                let tasks = client.pages(query).up_to(limit).await?;
                return report_list(globals, tasks, view::tasks, "No tasks.");
            }
            Self::Create { title, change } => (None, Some(title), change),
            Self::Update { ticket, change } => (Some(ticket), None, change),
        };
        let input = RecordTaskInput {
            project: here(globals)?,
            task_id: ticket,
            title,
            owner: change.owner,
            comment: change.comment,
            description: change.description.map(text_or_stdin).transpose()?,
            add_steps: change.steps,
            check: change.check,
            status: change
                .status
                .map(|status| status.to_uppercase().replace('-', "_").into()),
        };
        let task = client.mutate(input).await?;
        report(globals, &task, |task| {
            view::tasks(std::slice::from_ref(task))
        })
    }
}
