//! Mutations on source synchronisations.

use async_graphql::{Context, ID, Object};
use flightdeck_domain::sync::Side as SyncSide;
use flightdeck_domain::{SyncId, sync};
use flightdeck_kernel::log::Done;
use flightdeck_schema::scalar::Position;
use flightdeck_schema::sync::SourceSync;
use flightdeck_schema::{Result, app};
use flightdeck_workspace::sync::{StartSyncInput, SyncChange, change_sync, start_sync};

use crate::{caller, inputs_on, payload};

inputs_on! {
    sync_id: "The sync.";

    /// A sync to run now.
    struct RunSyncInput {}

    /// The end of a conflict.
    struct ResolveSyncConflictInput {
        /// The file.
        path: String,
        /// The side whose version both get.
        keep: SyncSide,
    }

    /// A sync to pause or resume.
    struct PauseSyncInput {
        /// Whether it runs only when it is asked to.
        paused: bool,
    }

    /// A sync to end.
    struct RemoveSyncInput {}
}

payload! {
    /// A sync after a change. Follow `settled` for its round.
    struct SyncPayload {
        /// The sync.
        sync: SourceSync,
    }
}

impl SyncPayload {
    async fn of(context: &Context<'_>, done: Done<SyncId>) -> Result<Self> {
        let sync = SourceSync(
            app(context)
                .log()
                .row::<sync::SourceSync>(&done.reply)
                .await?,
        );
        Ok(Self {
            sync,
            position: Position(done.position),
        })
    }
}

async fn change(
    context: &Context<'_>,
    id: &ID,
    key: Option<String>,
    change: SyncChange,
) -> Result<SyncPayload> {
    SyncPayload::of(
        context,
        change_sync(app(context).log(), &caller(context, key)?, id, change).await?,
    )
    .await
}

#[derive(Default)]
pub struct SyncMutations;

#[Object]
impl SyncMutations {
    /// Keeps two folders the same, with a round every ten seconds.
    async fn start_sync(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The sync.")] input: StartSyncInput,
    ) -> Result<SyncPayload> {
        SyncPayload::of(
            context,
            start_sync(
                &app(context).core,
                &caller(context, input.idempotency_key.clone())?,
                input,
            )
            .await?,
        )
        .await
    }

    /// Asks for a round now.
    async fn run_sync(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The sync.")] input: RunSyncInput,
    ) -> Result<SyncPayload> {
        change(
            context,
            &input.sync_id,
            input.idempotency_key,
            SyncChange::Run,
        )
        .await
    }

    /// Has one side's version replace the other's, unless either has changed again.
    async fn resolve_sync_conflict(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The choice.")] input: ResolveSyncConflictInput,
    ) -> Result<SyncPayload> {
        change(
            context,
            &input.sync_id,
            input.idempotency_key,
            SyncChange::Resolve(input.path, input.keep),
        )
        .await
    }

    /// Stops its rounds, or lets them go on.
    async fn pause_sync(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The sync.")] input: PauseSyncInput,
    ) -> Result<SyncPayload> {
        change(
            context,
            &input.sync_id,
            input.idempotency_key,
            SyncChange::Pause(input.paused),
        )
        .await
    }

    /// Ends it. Both folders stay as they are.
    async fn remove_sync(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The sync.")] input: RemoveSyncInput,
    ) -> Result<SyncPayload> {
        change(
            context,
            &input.sync_id,
            input.idempotency_key,
            SyncChange::Remove,
        )
        .await
    }
}
