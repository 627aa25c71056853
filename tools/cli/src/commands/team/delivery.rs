//! `delivery`: the fixed commits that roles hand on, and their files.

use std::path::PathBuf;

use flightdeck_domain::{Code, Problem};
use serde_json::json;

use crate::arguments::{Globals, api_path, text_or_stdin};
use crate::client::{Client, Id, VariableInput, mutations, paged_query, query};
use crate::commands::Waiting;
use crate::commands::launch::Launched;
use crate::commands::printing::{found, here, report, report_list};
use crate::commands::review::Gate;
use crate::failure::{Outcome, cannot};
use crate::reply::team::{self, File};
use crate::terminal;
use crate::view::team as view;

#[derive(clap::Subcommand)]
pub enum Delivery {
    /// List the project's deliveries, newest first
    List {
        /// How many to list
        #[arg(long, short = 'n', default_value_t = 50)]
        limit: usize,
    },
    /// Show a delivery, and its artifacts
    Show(OneDelivery),
    /// Fix a role's work, or a commit, so that it can be handed off
    Make {
        /// What it is. `-` reads it from stdin
        #[arg(allow_hyphen_values = true)]
        summary: String,
        /// Whose work it is. A role leaves it out
        #[arg(long)]
        role: Option<String>,
        /// Default: all that the role's worktree holds, or else HEAD
        #[arg(long)]
        commit: Option<String>,
        /// A file that goes with it, from the top of the folder that the work is in. Give it once for each
        #[arg(long = "artifact", value_name = "PATH")]
        artifacts: Vec<String>,
    },
    /// Save one of its artifacts
    Download(Download),
    /// Make it the attempt of a new Flight, and run its checks. Then `accept` and `land` that
    Adopt {
        #[command(flatten)]
        target: OneDelivery,
        /// The Flight's title, and the message of its landing. Default: the summary's first line
        #[arg(long, allow_hyphen_values = true)]
        title: Option<String>,
        /// The branch to land it on. Default: the one that it builds on
        #[arg(long, value_name = "BRANCH")]
        base: Option<String>,
        /// For any later turn. Default: that of its role
        #[arg(long, short)]
        agent: Option<String>,
        /// A shell line that it must pass, besides those of flightdeck.toml. Give it once for each
        #[arg(long = "check", value_name = "CMD")]
        checks: Vec<String>,
        #[command(flatten)]
        waiting: Waiting,
        #[command(flatten)]
        gate: Gate,
    },
}

#[derive(clap::Args)]
pub struct OneDelivery {
    /// A delivery's id, such as D-7K2Q
    delivery: String,
}

#[derive(clap::Args)]
pub struct Download {
    /// A delivery, such as D-7K2Q, or a message, such as M-7K2Q
    id: String,
    /// The file's name there
    name: String,
    /// A new file to write, or `-` for stdout. Default: its name, in this folder
    #[arg(long, value_name = "FILE")]
    to: Option<PathBuf>,
}

paged_query! {
    DeliveriesQuery { project: String } =>
    team(project: $project) on "Team" {
        deliveries(first: $first, after: $after) on "DeliveryConnection" { nodes: Vec<team::Delivery> }
    }
}
query!(DeliveryQuery { id: Id } => delivery(id: $id): Option<team::Delivery>);
query!(ArtifactsQuery { id: Id } => delivery(id: $id) on "Delivery" { artifacts: Option<Vec<File>> });
query!(AttachmentsQuery { id: Id } => chat_message(id: $id) on "ChatMessage" { attachments: Option<Vec<File>> });
mutations! {
    #[derive(cynic::InputObject)]
    deliver(DeliverInput {
        project: String, summary: String, role: Option<String>, commit: Option<String>, artifacts: Vec<String>,
    }) -> "DeliveryPayload" { delivery: team::Delivery };
    adopt_delivery(AdoptDeliveryInput {
        delivery_id: String, title: Option<String>, base_branch: Option<String>, agent: Option<String>,
        checks: Vec<String>, check_folder: String, reviewers: Vec<String>, criteria: Vec<String>,
        environment: Option<Vec<VariableInput>>,
    }) -> Launched;
}

impl Delivery {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        match self {
            Self::List { limit } => {
                let query = DeliveriesQuery {
                    project: here(globals)?,
                    ..Default::default()
                };
                let all = client.pages(query).up_to(limit).await?;
                report_list(
                    globals,
                    all,
                    view::deliveries,
                    "No deliveries. A role's turn that changes files makes one.",
                )
            }
            Self::Show(OneDelivery { delivery }) => {
                let shown = client
                    .query(DeliveryQuery {
                        id: Id::from(&delivery),
                    })
                    .await?;
                report(
                    globals,
                    &found(shown, "delivery", &delivery, "delivery list")?,
                    view::delivery,
                )
            }
            Self::Make {
                summary,
                role,
                commit,
                artifacts,
            } => {
                let input = DeliverInput {
                    project: here(globals)?,
                    summary: text_or_stdin(summary)?,
                    role,
                    commit,
                    artifacts,
                };
                report(globals, &client.mutate(input).await?, view::delivery)
            }
            Self::Download(download) => download.run(globals, &client).await,
            Self::Adopt {
                target,
                title,
                base,
                agent,
                checks,
                waiting,
                gate,
            } => {
                let input = AdoptDeliveryInput {
                    delivery_id: target.delivery,
                    title,
                    base_branch: base,
                    agent,
                    checks,
                    check_folder: api_path(&globals.repo())?,
                    reviewers: gate.reviewers,
                    criteria: gate.criteria,
                    environment: client.environment(),
                };
                Launched::by(&client, input.into())
                    .await?
                    .see_through(globals, &client, &waiting)
                    .await
            }
        }
    }
}

impl Download {
    pub(super) async fn run(self, globals: &Globals, client: &Client) -> Outcome {
        let is_message = self.id.to_lowercase().starts_with("m-") || self.id.starts_with("msg_");
        let id = Id::from(&self.id);
        let files = match is_message {
            true => found(
                client.query(AttachmentsQuery { id }).await?,
                "message",
                &self.id,
                "team chat",
            )?,
            false => found(
                client.query(ArtifactsQuery { id }).await?,
                "delivery",
                &self.id,
                "team chat",
            )?,
        };
        let Some(file) = files.iter().find(|file| file.name.raw() == self.name) else {
            let names = Vec::from_iter(files.iter().map(|file| file.name.on_one_line())).join(", ");
            let hint = if files.is_empty() {
                "it has no files.".to_owned()
            } else {
                format!("it has: {names}.")
            };
            return Err(Problem::new(
                Code::NotFound,
                format!("{} has no file `{}`", self.id, self.name),
                hint,
            )
            .into());
        };
        let content = client.fetch(&file.path).await?;
        let to = self
            .to
            .unwrap_or(self.name.rsplit('/').next().unwrap_or_default().into());
        if to.as_os_str() == "-" {
            return terminal::print_content(&content);
        }
        let written = std::fs::File::create_new(&to)
            .and_then(|mut new| std::io::Write::write_all(&mut new, &content));
        written.map_err(cannot(format!("write {}", to.display())))?;
        globals.report(&json!({ "path": to, "bytes": content.len() }), || {
            format!("Saved {}.", to.display())
        })
    }
}
