//! `pr`: draft pull requests.

use cynic::QueryFragment;
use flightdeck_domain::Code;

use super::mirror::WHILE_SYNCING;
use super::supervise::Switch;
use super::turn::Queued;
use super::{OneFlight, Target, Waiting, turn};
use crate::arguments::Globals;
use crate::client::{Client, Id, mutations, query};
use crate::failure::{Failure, Outcome, Refusal};
use crate::reply::{Flight, PullRequest};
use crate::{schema, view};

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

#[derive(QueryFragment)]
#[cynic(graphql_type = "Attempt")]
struct OfAttempt {
    short_id: String,
    pull_request: Option<PullRequest>,
}

#[derive(QueryFragment)]
#[cynic(graphql_type = "Flight")]
struct OfFlight {
    short_id: String,
    pull_request: Option<PullRequest>,
}

query!(AttemptQuery { id: Id } => attempt(id: $id): Option<OfAttempt>);
query!(FlightQuery { id: Id } => flight(id: $id): Option<OfFlight>);
mutations! {
    #[derive(cynic::InputObject)]
    open_pull_request(OpenPullRequestInput {
        subject_id: String, forge: Option<String>, override_reason: Option<String>,
    }),
    dismiss_pull_request_comments(DismissPullRequestCommentsInput { subject_id: String, ids: Vec<String> }),
    sync_pull_request(SyncPullRequestInput { subject_id: String }) -> "PullRequestPayload" { position: String };
    send_pull_request_comments(SendPullRequestCommentsInput { subject_id: String, ids: Vec<String> }) -> Queued;
    set_publishing(SetPublishingInput { flight_id: String, publish: bool, forge: Option<String> })
        -> "FlightPayload" { flight: Flight };
}

impl Pr {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let (Subject { id }, syncs) = match self {
            Self::Send {
                target,
                ids,
                waiting,
            } => {
                let input = SendPullRequestCommentsInput {
                    subject_id: client.attempt(&target.attempt).await?.id,
                    ids,
                };
                return turn::queue(globals, &client, input.into(), &waiting).await;
            }
            Self::Auto {
                target,
                switch,
                forge,
            } => {
                let flight_id = client.flight(&target.flight).await?.id;
                let flight = client
                    .mutate(SetPublishingInput {
                        flight_id,
                        publish: switch == Switch::On,
                        forge,
                    })
                    .await?;
                let does = if flight.publishes_to.is_some() {
                    "now gets"
                } else {
                    "no longer gets"
                };
                return globals.report(&flight, || {
                    format!(
                        "Each result of {} {does} a draft pull request.",
                        flight.short_id
                    )
                });
            }
            Self::Open {
                subject,
                forge,
                override_reason,
                detach,
            } => {
                client
                    .mutate(OpenPullRequestInput {
                        subject_id: subject.id.clone(),
                        forge,
                        override_reason,
                    })
                    .await?;
                (subject, !detach)
            }
            Self::Ack { subject, ids } => {
                client
                    .mutate(DismissPullRequestCommentsInput {
                        subject_id: subject.id.clone(),
                        ids,
                    })
                    .await?;
                (subject, false)
            }
            Self::Show(subject) => (subject, false),
            Self::Sync(subject) => (subject, true),
        };
        if syncs {
            client
                .mutate(SyncPullRequestInput {
                    subject_id: id.clone(),
                })
                .await?;
        }
        let mut pull = read(&client, &id).await?;
        while syncs && pull.syncing {
            tokio::time::sleep(WHILE_SYNCING).await;
            pull = read(&client, &id).await?;
        }
        globals.report(&pull, || view::forge::pull(&pull))?;
        if syncs && pull.brief.problem.is_some() {
            Err(Failure::Reported)
        } else {
            Ok(())
        }
    }
}

async fn read(client: &Client, typed: &str) -> Result<PullRequest, Refusal> {
    let found = match client.query(AttemptQuery { id: typed.into() }).await? {
        Some(attempt) => Some((attempt.short_id, attempt.pull_request)),
        None => client
            .query(FlightQuery { id: typed.into() })
            .await?
            .map(|it| (it.short_id, it.pull_request)),
    };
    let Some((short_id, pull_request)) = found else {
        let message = format!("there is no attempt or Flight `{typed}`");
        return Err(Refusal::new(
            Code::NotFound,
            message,
            "`flightdeck list` shows the Flights.",
        ));
    };
    let hint = format!("`flightdeck pr open {short_id}` makes one. Each attempt has its own.");
    pull_request.ok_or_else(|| {
        Refusal::new(
            Code::NotFound,
            format!("{short_id} has no pull request"),
            hint,
        )
    })
}
