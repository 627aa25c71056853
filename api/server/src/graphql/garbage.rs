//! Space that can be reclaimed.

use async_graphql::{Context, Enum, Object};
use flightdeck_app::garbage::{self, Sweep};

use super::host::Host;
use super::scalar::{BigInt, Time};
use super::text::Problem;
use super::{Result, actor, app};

pub fn sweep(before: Option<Time>, unlanded: Option<bool>) -> Sweep {
    Sweep { before: before.map(|time| time.0), unlanded: unlanded.unwrap_or_default() }
}

#[derive(Default)]
pub struct GarbageQueries;

#[Object]
impl GarbageQueries {
    /// What `collectGarbage` would take. It takes the `ADMIN` scope.
    async fn garbage(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "As for `collectGarbage`.")] before: Option<Time>,
        #[graphql(desc = "As for `collectGarbage`.")] unlanded: Option<bool>,
    ) -> Result<Vec<Garbage>> {
        Ok(app(context).garbage(actor(context)?, sweep(before, unlanded)).await?.into_iter().map(Garbage).collect())
    }
}

pub struct Garbage(pub garbage::Garbage);

/// Something that takes space, and that nothing needs to go on.
#[Object]
impl Garbage {
    /// What it is.
    async fn kind(&self) -> GarbageKind {
        self.0.kind.into()
    }

    /// The machine that has it.
    async fn host(&self, context: &Context<'_>) -> Result<Host> {
        Host::of(context, &self.0.host).await
    }

    /// A folder, or a terminal's id. It is empty if the whole host could not be looked at.
    async fn place(&self) -> &str {
        &self.0.place
    }

    /// Its size.
    async fn bytes(&self) -> BigInt {
        BigInt(self.0.bytes)
    }

    /// Why it could not be measured or taken.
    async fn problem(&self) -> Option<Problem> {
        self.0.problem.clone().map(Into::into)
    }
}

/// What can be reclaimed.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "garbage::GarbageKind")]
enum GarbageKind {
    /// Refs in a project's repository. Git frees their space when it next prunes.
    Snapshots,
    /// The transcript of one that has ended.
    Terminal,
    /// A project's copy on another host, which is made again if it is needed.
    Replica,
    /// The earlier versions that a removed sync had seen.
    SyncStore,
}
