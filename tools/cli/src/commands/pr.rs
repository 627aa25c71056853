//! `pr`: draft pull requests.

use flightdeck_domain::Code;
use serde::Deserialize;
use serde_json::{Value, json};

use super::mirror::WHILE_SYNCING;
use super::supervise::Switch;
use super::{OneFlight, Target, Waiting, turn};
use crate::arguments::Globals;
use crate::client::Client;
use crate::failure::{Failure, Outcome, Refusal};
use crate::reply::PullRequest;
use crate::view;

#[derive(clap::Subcommand)]
pub enum Pr {
    /// Push a result, and open a draft pull request with its evidence. One that exists is kept, or else reopened
    Open {
        #[command(flatten)]
        subject: Subject,
        /// The connection. Default: the one that `origin` leads to
        #[arg(long, value_name = "NAME")]
        forge: Option<String>,
        /// Push it although it adds a secret. The reason is recorded
        #[arg(long = "override", value_name = "REASON", allow_hyphen_values = true)]
        override_reason: Option<String>,
        /// Return at once
        #[arg(long, short)]
        detach: bool,
    },
    /// Show its state, its reviews, the forge's checks, and the comments that wait
    Show(Subject),
    /// Sync now. Exits 1 if that fails
    Sync(Subject),
    /// Hand its comments to the agent, and wait for that turn. What changes is pushed
    Send {
        #[command(flatten)]
        target: Target,
        /// Default: all that wait
        #[arg(value_name = "COMMENT")]
        ids: Vec<String>,
        #[command(flatten)]
        waiting: Waiting,
    },
    /// Mark its comments as read, without a word to the agent
    Ack {
        #[command(flatten)]
        subject: Subject,
        /// Default: all that wait
        #[arg(value_name = "COMMENT")]
        ids: Vec<String>,
    },
    /// Say whether each result of a Flight gets one by itself
    Auto {
        #[command(flatten)]
        target: OneFlight,
        /// `on` also publishes the results that it has already
        switch: Switch,
        /// The connection. Default: the one that `origin` leads to
        #[arg(long, value_name = "NAME")]
        forge: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct Subject {
    /// An attempt's id, such as A-7K2Q, or a cooperative Flight's
    id: String,
}

impl Pr {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let (Subject { id }, syncs) = match self {
            Self::Send { target, ids, waiting } => {
                let input = json!({ "subjectId": client.attempt(&target.attempt).await?.id, "ids": ids });
                return turn::queue(globals, &client, "sendPullRequestComments", input, &waiting).await;
            }
            Self::Auto { target, switch, forge } => {
                let input = json!({ "publish": switch == Switch::On, "forge": forge });
                let flight = client.change_flight("setPublishing", &target.flight, input).await?;
                let does = if flight.publishes_to.is_some() { "now gets" } else { "no longer gets" };
                return globals
                    .report(&flight, || format!("Each result of {} {does} a draft pull request.", flight.short_id));
            }
            Self::Open { subject, forge, override_reason, detach } => {
                client
                    .mutate::<Value>(
                        "openPullRequest",
                        json!({ "subjectId": subject.id, "forge": forge, "overrideReason": override_reason }),
                        "position",
                    )
                    .await?;
                (subject, !detach)
            }
            Self::Ack { subject, ids } => {
                let input = json!({ "subjectId": subject.id, "ids": ids });
                client.mutate::<Value>("dismissPullRequestComments", input, "position").await?;
                (subject, false)
            }
            Self::Show(subject) => (subject, false),
            Self::Sync(subject) => (subject, true),
        };
        if syncs {
            client.mutate::<Value>("syncPullRequest", json!({ "subjectId": id }), "position").await?;
        }
        let mut pull = read(&client, &id).await?;
        while syncs && pull.syncing {
            tokio::time::sleep(WHILE_SYNCING).await;
            pull = read(&client, &id).await?;
        }
        globals.report(&pull, || view::forge::pull(&pull))?;
        if syncs && pull.brief.problem.is_some() { Err(Failure::Reported) } else { Ok(()) }
    }
}

async fn read(client: &Client, typed: &str) -> Result<PullRequest, Refusal> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Found {
        short_id: String,
        pull_request: Option<PullRequest>,
    }
    for field in ["attempt", "flight"] {
        let query = format!("query($id: ID!) {{ {field}(id: $id) {{ shortId pullRequest {{ ...PullParts }} }} }}");
        if let Some(Found { short_id, pull_request }) = client.query(&query, json!({ "id": typed })).await? {
            let hint = format!("`flightdeck pr open {short_id}` makes one. Each attempt has its own.");
            return pull_request
                .ok_or_else(|| Refusal::new(Code::NotFound, format!("{short_id} has no pull request"), hint));
        }
    }
    Err(Refusal::new(
        Code::NotFound,
        format!("there is no attempt or Flight `{typed}`"),
        "`flightdeck list` shows the Flights.",
    ))
}
