//! `mirror`: a Flight's tasks as issues on a forge.

use std::time::Duration;

use flightdeck_domain::Code;
use serde::Deserialize;
use serde_json::json;

use super::OneFlight;
use crate::arguments::Globals;
use crate::client::Client;
use crate::failure::{Failure, Outcome, Refusal};
use crate::{reply, view};

/// A round that finds nothing is no event, so its end cannot be subscribed to.
pub(super) const WHILE_SYNCING: Duration = Duration::from_millis(200);

#[derive(clap::Subcommand)]
pub enum Mirror {
    /// Keep each task the same as an issue on a forge, and wait for the first round
    Start {
        #[command(flatten)]
        target: OneFlight,
        /// The connection. Default: the one that it had before, or that `origin` leads to
        #[arg(long, value_name = "NAME")]
        forge: Option<String>,
        /// Return at once
        #[arg(long, short)]
        detach: bool,
    },
    /// Show its issues, its conflicts and its problems
    Show(OneFlight),
    /// Sync now. Exits 1 if the forge cannot be used, or an issue has a problem
    Sync(OneFlight),
    /// Take conflicts off its list
    Ack {
        #[command(flatten)]
        target: OneFlight,
        /// Default: all
        #[arg(value_name = "NUMBER")]
        numbers: Vec<u32>,
    },
    /// Give a new issue to each task whose own was deleted or transferred
    Recreate(OneFlight),
    /// Send and fetch nothing more. The issues stay
    Stop(OneFlight),
}

impl Mirror {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let (target, change, syncs) = match self {
            Self::Start { target, forge, detach } => {
                (target, Some(("startMirror", json!({ "forge": forge }))), !detach)
            }
            Self::Show(target) => (target, None, false),
            Self::Sync(target) => (target, None, true),
            Self::Ack { target, numbers } => {
                (target, Some(("acknowledgeConflicts", json!({ "numbers": numbers }))), false)
            }
            Self::Recreate(target) => (target, Some(("recreateMirroredIssues", json!({}))), true),
            Self::Stop(target) => (target, Some(("stopMirror", json!({}))), false),
        };
        for (mutation, input) in change.into_iter().chain(syncs.then(|| ("syncMirror", json!({})))) {
            client.change_flight(mutation, &target.flight, input).await?;
        }
        let flight = client.flight(&target.flight).await?.short_id;
        let mut mirror = read(&client, &flight).await?;
        while syncs && mirror.syncing {
            tokio::time::sleep(WHILE_SYNCING).await;
            mirror = read(&client, &flight).await?;
        }
        globals.report(&mirror, || view::forge::mirror(&flight, &mirror))?;
        if syncs && matches!(&*mirror.state, "FAILING" | "DEGRADED") { Err(Failure::Reported) } else { Ok(()) }
    }
}

async fn read(client: &Client, flight: &str) -> Result<reply::Mirror, Refusal> {
    #[derive(Deserialize)]
    struct Found {
        mirror: Option<reply::Mirror>,
    }
    let query = "query($id: ID!) { flight(id: $id) { mirror { ...MirrorParts } } }";
    let found: Option<Found> = client.query(query, json!({ "id": flight })).await?;
    let hint = format!("run `flightdeck mirror start {flight}`.");
    found
        .and_then(|found| found.mirror)
        .ok_or_else(|| Refusal::new(Code::NotFound, format!("{flight} has no mirror"), hint))
}
