//! Space that can be reclaimed.

use async_graphql::{Context, Object};
use flightdeck_app::garbage;
use flightdeck_app::garbage::{GarbageKind, Sweep, find_garbage};

use crate::host::Host;
use crate::scalar::{BigInt, Time};
use crate::text::Problem;
use crate::{Result, actor, app};

pub fn sweep(before: Option<Time>, unlanded: Option<bool>) -> Sweep {
    Sweep {
        before: before.map(|time| time.0),
        unlanded: unlanded.unwrap_or_default(),
    }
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
        Ok(
            find_garbage(&app(context).core, actor(context)?, sweep(before, unlanded))
                .await?
                .into_iter()
                .map(Garbage)
                .collect(),
        )
    }
}

pub struct Garbage(pub garbage::Garbage);

/// Something that takes space, and that nothing needs to go on.
#[Object]
impl Garbage {
    /// What it is.
    async fn kind(&self) -> GarbageKind {
        self.0.kind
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
