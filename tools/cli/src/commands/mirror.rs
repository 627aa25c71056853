//! `mirror`: a Flight's tasks as issues on a forge.

use std::time::Duration;

use flightdeck_domain::Code;

use super::OneFlight;
use crate::arguments::Globals;
use crate::client::{Client, Id, Mutation, mutations, query};
use crate::failure::{Failure, Outcome, Refusal};
use crate::reply::enums::MirrorState;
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

query!(MirrorQuery { id: Id } => flight(id: $id) on "Flight" { mirror: Option<reply::Mirror> });
mutations! {
    #[derive(cynic::InputObject)]
    start_mirror(StartMirrorInput { flight_id: String, forge: Option<String> }),
    sync_mirror(SyncMirrorInput { flight_id: String }),
    acknowledge_conflicts(AcknowledgeConflictsInput { flight_id: String, numbers: Vec<u32> }),
    recreate_mirrored_issues(RecreateMirroredIssuesInput { flight_id: String }),
    stop_mirror(StopMirrorInput { flight_id: String }) -> "FlightPayload" { position: String };
}

impl Mirror {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let (Self::Start { target, .. }
        | Self::Show(target)
        | Self::Sync(target)
        | Self::Ack { target, .. }
        | Self::Recreate(target)
        | Self::Stop(target)) = &self;
        let reply::Flight {
            id,
            short_id: flight,
            ..
        } = client.flight(&target.flight).await?;
        let flight_id = id.clone();
        let (change, syncs): (Option<Mutation<_>>, _) = match self {
            Self::Start { forge, detach, .. } => {
                (Some(StartMirrorInput { flight_id, forge }.into()), !detach)
            }
            Self::Show(_) => (None, false),
            Self::Sync(_) => (None, true),
            Self::Ack { numbers, .. } => (
                Some(AcknowledgeConflictsInput { flight_id, numbers }.into()),
                false,
            ),
            Self::Recreate(_) => (Some(RecreateMirroredIssuesInput { flight_id }.into()), true),
            Self::Stop(_) => (Some(StopMirrorInput { flight_id }.into()), false),
        };
        for mutation in change
            .into_iter()
            .chain(syncs.then(|| SyncMirrorInput { flight_id: id }.into()))
        {
            client.mutate(mutation).await?;
        }
        let mut mirror = read(&client, &flight).await?;
        while syncs && mirror.syncing {
            tokio::time::sleep(WHILE_SYNCING).await;
            mirror = read(&client, &flight).await?;
        }
        globals.report(&mirror, || view::forge::mirror(&flight, &mirror))?;
        if syncs && matches!(mirror.state, MirrorState::Failing | MirrorState::Degraded) {
            Err(Failure::Reported)
        } else {
            Ok(())
        }
    }
}

async fn read(client: &Client, flight: &str) -> Result<reply::Mirror, Refusal> {
    let mirror = client.query(MirrorQuery { id: flight.into() }).await?;
    let hint = format!("run `flightdeck mirror start {flight}`.");
    mirror.ok_or_else(|| Refusal::new(Code::NotFound, format!("{flight} has no mirror"), hint))
}
