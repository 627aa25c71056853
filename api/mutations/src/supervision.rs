//! Mutations that set, play, pause and stop a policy.

use async_graphql::{Context, Object};
use flightdeck_adapters::host::Environment;
use flightdeck_core::flight::read_supervision_default;
use flightdeck_schema::scalar::Position;
use flightdeck_schema::supervision::{PolicyInput, SupervisionDefault, SupervisionInput};
use flightdeck_schema::{Result, app};
use flightdeck_supervision::{Control, control_supervision, set_supervision_default, supervise};

use crate::flight::{FlightPayload, WarnedFlightPayload};
use crate::{caller, input, inputs_on, payload};

inputs_on! {
    flight_id: "The Flight.";

    /// A Flight to supervise.
    struct SuperviseFlightInput {
        /// How.
        supervision: SupervisionInput,
        /// Laid over what it had, for the programs that this starts.
        environment: Environment,
    }
    /// A policy to play.
    struct PlaySupervisionInput {
        /// Laid over what it had, for the programs that this starts.
        environment: Environment,
    }
    /// A policy to pause.
    struct PauseSupervisionInput {}
    /// A policy to stop.
    struct StopSupervisionInput {}
}

input! {
    /// Changes to the default. What is left out stays as it is.
    struct SetSupervisionDefaultInput {
        /// Whether `SETTINGS_DEFAULT` copies the policy. It then needs an allowed root and an allowed host.
        autonomous: Option<bool>,
        /// Changes to the policy.
        policy: Option<PolicyInput>,
    }
}

payload! {
    /// The default after a change.
    struct SupervisionDefaultPayload {
        /// The default.
        supervision_default: SupervisionDefault,
    }
}

#[derive(Default)]
pub struct SupervisionMutations;

#[Object]
impl SupervisionMutations {
    /// Sets how far a Flight runs by itself, and plays its policy. What has been used of each bound still counts.
    async fn supervise_flight(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The Flight and the mode.")] input: SuperviseFlightInput,
    ) -> Result<WarnedFlightPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        let asked = input.supervision.into();
        let environment = input.environment;
        WarnedFlightPayload::of(
            app,
            supervise(&app.core, &caller, &input.flight_id, asked, &environment).await?,
        )
        .await
    }

    /// Lets a policy go on after a pause, a stop or a restart. It is refused while the bound on cost or time is used up.
    async fn play_supervision(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The Flight.")] input: PlaySupervisionInput,
    ) -> Result<FlightPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        FlightPayload::of(
            app,
            control_supervision(
                &app.core,
                &caller,
                &input.flight_id,
                Control::Play,
                &input.environment,
            )
            .await?,
        )
        .await
    }

    /// Keeps a policy from starting anything. Agents that are at work go on.
    async fn pause_supervision(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The Flight.")] input: PauseSupervisionInput,
    ) -> Result<FlightPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        FlightPayload::of(
            app,
            control_supervision(
                &app.core,
                &caller,
                &input.flight_id,
                Control::Pause,
                &Environment::default(),
            )
            .await?,
        )
        .await
    }

    /// Ends a policy's work, and every turn and review in its Flight. Their work is saved.
    async fn stop_supervision(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The Flight.")] input: StopSupervisionInput,
    ) -> Result<FlightPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        FlightPayload::of(
            app,
            control_supervision(
                &app.core,
                &caller,
                &input.flight_id,
                Control::Stop,
                &Environment::default(),
            )
            .await?,
        )
        .await
    }

    /// Changes the default. It needs the `ADMIN` scope.
    async fn set_supervision_default(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The changes.")] input: SetSupervisionDefaultInput,
    ) -> Result<SupervisionDefaultPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        let done = set_supervision_default(
            &app.core,
            &caller,
            input.autonomous,
            input.policy.unwrap_or_default().into(),
        )
        .await?;
        Ok(SupervisionDefaultPayload {
            supervision_default: read_supervision_default(app.log()).await?.into(),
            position: Position(done.position),
        })
    }
}
