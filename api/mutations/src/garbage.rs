//! Reclaims space.

use async_graphql::{Context, Object};
use flightdeck_app::garbage::collect_garbage;
use flightdeck_schema::garbage::{Garbage, sweep};
use flightdeck_schema::scalar::{Position, Time};
use flightdeck_schema::{Result, app};

use crate::{caller, input, payload};

input! {
    /// What may be taken.
    struct CollectGarbageInput {
        /// Only what has not changed since then. The default is 30 days ago.
        before: Option<Time>,
        /// Also the snapshots of closed work that was neither landed nor accepted, and the stores of removed syncs.
        unlanded: Option<bool>,
    }
}

payload! {
    /// What was reclaimed.
    struct GarbagePayload {
        /// One that has a `problem` is still there.
        garbage: Vec<Garbage>,
    }
}

#[derive(Default)]
pub struct GarbageMutations;

#[Object]
impl GarbageMutations {
    /// Takes what the query `garbage` lists. The log stays whole. It takes the `ADMIN` scope.
    async fn collect_garbage(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "What may be taken.")] input: CollectGarbageInput,
    ) -> Result<GarbagePayload> {
        let caller = caller(context, input.idempotency_key)?;
        let done = collect_garbage(
            &app(context).core,
            &caller,
            sweep(input.before, input.unlanded),
        )
        .await?;
        Ok(GarbagePayload {
            garbage: done.reply.into_iter().map(Garbage).collect(),
            position: Position(done.position),
        })
    }
}
