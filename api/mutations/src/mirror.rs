//! Mutations on a Flight's mirror. Each gives the Flight, whose `mirror` says how it stands.

use async_graphql::{Context, ID, Object};
use flightdeck_integrations::mirror::{MirrorControl, control_mirror, start_mirror, sync_mirror};
use flightdeck_schema::{Result, app};

use crate::flight::FlightPayload;
use crate::{caller, inputs_on};

inputs_on! {
    flight_id: "The Flight.";

    /// A Flight to mirror.
    struct StartMirrorInput {
        /// A connection's name or id. The default is the one that it had before, or else the one that its `origin` leads to.
        forge: Option<String>,
    }
    /// A mirror to sync now.
    struct SyncMirrorInput {}
    /// A mirror to stop.
    struct StopMirrorInput {}
    /// Conflicts that have been seen.
    struct AcknowledgeConflictsInput {
        /// The default is all.
        numbers: Option<Vec<u32>>,
    }
    /// A mirror that has lost issues.
    struct RecreateMirroredIssuesInput {}
}

async fn control(
    context: &Context<'_>,
    flight: ID,
    key: Option<String>,
    control: MirrorControl,
) -> Result<FlightPayload> {
    FlightPayload::of(
        app(context),
        control_mirror(app(context).log(), &caller(context, key)?, &flight, control).await?,
    )
    .await
}

#[derive(Default)]
pub struct MirrorMutations;

#[Object]
impl MirrorMutations {
    /// Has each task kept the same as an issue on a forge. The issues are made afterwards, or adopted by their markers.
    async fn start_mirror(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The Flight and the forge.")] input: StartMirrorInput,
    ) -> Result<FlightPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        FlightPayload::of(
            app,
            start_mirror(&app.core, &caller, &input.flight_id, input.forge).await?,
        )
        .await
    }

    /// Has a round begin now. It returns when that has ended, or after 20 seconds with `syncing` still true.
    async fn sync_mirror(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The Flight.")] input: SyncMirrorInput,
    ) -> Result<FlightPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        FlightPayload::of(
            app,
            sync_mirror(&app.integrations, &caller, &input.flight_id).await?,
        )
        .await
    }

    /// Sends and fetches nothing more. The issues stay, and a later start merges what has changed meanwhile.
    async fn stop_mirror(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The Flight.")] input: StopMirrorInput,
    ) -> Result<FlightPayload> {
        control(
            context,
            input.flight_id,
            input.idempotency_key,
            MirrorControl::Stop,
        )
        .await
    }

    /// Takes conflicts off the mirror's list. The log keeps both of their values.
    async fn acknowledge_conflicts(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The conflicts.")] input: AcknowledgeConflictsInput,
    ) -> Result<FlightPayload> {
        control(
            context,
            input.flight_id,
            input.idempotency_key,
            MirrorControl::Acknowledge(input.numbers.unwrap_or_default()),
        )
        .await
    }

    /// Gives a new issue to each task whose own was deleted or transferred.
    async fn recreate_mirrored_issues(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The Flight.")] input: RecreateMirroredIssuesInput,
    ) -> Result<FlightPayload> {
        control(
            context,
            input.flight_id,
            input.idempotency_key,
            MirrorControl::Recreate,
        )
        .await
    }
}
