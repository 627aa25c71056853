//! Mutations that make, edit and delete Flights.

use async_graphql::{Context, ID, Object};
use flightdeck_app::App;
use flightdeck_core::attempt::attempts_of;
use flightdeck_core::flight::{
    CreateFlightInput, EditFlightInput, create_flight, delete_flight, edit_flight, flight_row,
    replace_check,
};
use flightdeck_core::worktree::call_off_landing;
use flightdeck_domain::FlightId;
use flightdeck_kernel::log::Done;
use flightdeck_schema::attempt::Attempt;
use flightdeck_schema::flight::Flight;
use flightdeck_schema::scalar::Position;
use flightdeck_schema::{Result, app};

use crate::{caller, input, payload};

input! {
    /// A check to put in the place of another.
    struct ReplaceCheckInput {
        /// The Flight.
        flight_id: ID,
        /// One of its `checks`.
        old: String,
        /// A shell line.
        new: String,
        /// As for a launch.
        check_folder: Option<String>,
    }
}

input! {
    /// A landing to call off.
    struct CallOffLandingInput {
        /// An attempt, a conversation or a cooperative Flight.
        subject_id: ID,
    }
}

payload! {
    /// A landing that was called off.
    struct CallOffLandingPayload {
        /// As it was given.
        subject_id: ID,
    }
}

input! {
    /// A Flight to delete.
    struct DeleteFlightInput {
        /// The Flight.
        flight_id: ID,
    }
}

payload! {
    /// A Flight after a change.
    struct FlightPayload {
        /// The Flight.
        flight: Flight,
    }
}

payload! {
    /// A Flight after a change that will lead to paid work.
    struct WarnedFlightPayload {
        /// The Flight.
        flight: Flight,
        /// What the caller should know.
        warnings: Vec<String>,
    }
}

impl WarnedFlightPayload {
    pub(crate) async fn of(
        app: &App,
        (done, warnings): (Done<FlightId>, Vec<String>),
    ) -> Result<Self> {
        let FlightPayload { flight, position } = FlightPayload::of(app, done).await?;
        Ok(Self {
            flight,
            warnings,
            position,
        })
    }
}

payload! {
    /// A deletion.
    struct DeleteFlightPayload {
        /// The Flight that was deleted.
        flight_id: ID,
        /// Its attempts. Each is settled once its worktree has been saved and removed.
        attempts: Vec<Attempt>,
    }
}

impl FlightPayload {
    pub(crate) async fn of(app: &App, done: Done<FlightId>) -> Result<Self> {
        Ok(Self {
            flight: flight_row(app.log(), done.reply.as_str()).await?.into(),
            position: Position(done.position),
        })
    }
}

#[derive(Default)]
pub struct FlightMutations;

#[Object]
impl FlightMutations {
    /// Records a Flight, and its project if new. Nothing is launched, and the repository is not checked yet.
    async fn create_flight(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The Flight.")] input: CreateFlightInput,
    ) -> Result<FlightPayload> {
        let app = app(context);
        FlightPayload::of(
            app,
            create_flight(
                &app.core,
                &caller(context, input.idempotency_key.clone())?,
                input,
            )
            .await?,
        )
        .await
    }

    /// Changes a Flight's title, objective or priority.
    async fn edit_flight(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The changes.")] input: EditFlightInput,
    ) -> Result<FlightPayload> {
        FlightPayload::of(
            app(context),
            edit_flight(
                &app(context).core,
                &caller(context, input.idempotency_key.clone())?,
                input,
            )
            .await?,
        )
        .await
    }

    /// Calls off a landing, which then fails with `CALLED_OFF`. If the branch has moved already, only its `post-merge` hook is ended.
    async fn call_off_landing(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "What is being landed.")] input: CallOffLandingInput,
    ) -> Result<CallOffLandingPayload> {
        let done = call_off_landing(
            app(context).log(),
            &caller(context, input.idempotency_key)?,
            &input.subject_id,
        )
        .await?;
        Ok(CallOffLandingPayload {
            subject_id: input.subject_id,
            position: Position(done.position),
        })
    }

    /// Replaces a check that a launch gave, for the Flight and its open attempts. Results are checked again.
    async fn replace_check(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The two checks.")] input: ReplaceCheckInput,
    ) -> Result<FlightPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        let replaced = replace_check(
            &app.core,
            &caller,
            &input.flight_id,
            [input.old, input.new],
            input.check_folder,
        )
        .await?;
        FlightPayload::of(app, replaced).await
    }

    /// Cancels a Flight's open attempts, has their worktrees saved and removed, and hides it. Its events and
    /// snapshots remain. `Flight.deletionPreview` tells the consequences beforehand.
    async fn delete_flight(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The Flight.")] input: DeleteFlightInput,
    ) -> Result<DeleteFlightPayload> {
        let app = app(context);
        let Done { reply, position } = delete_flight(
            app.log(),
            &caller(context, input.idempotency_key)?,
            &input.flight_id,
        )
        .await?;
        let attempts = attempts_of(app.log(), std::slice::from_ref(&reply))
            .await?
            .into_iter()
            .map(Attempt::from)
            .collect();
        Ok(DeleteFlightPayload {
            flight_id: reply.into(),
            attempts,
            position: Position(position),
        })
    }
}
