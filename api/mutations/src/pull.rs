//! Mutations on draft pull requests.

use async_graphql::{Context, ID, Object};
use flightdeck_app::App;
use flightdeck_core::flight::flight_row;
use flightdeck_domain::{PullId, pull};
use flightdeck_integrations::pull::{
    dismiss_remarks, open_pull_request, send_remarks, set_publishing, sync_pull_request,
};
use flightdeck_kernel::log::Done;
use flightdeck_schema::pull::PullRequest;
use flightdeck_schema::scalar::Position;
use flightdeck_schema::{Result, app};

use crate::attempt::TurnPayload;
use crate::flight::FlightPayload;
use crate::{caller, input, inputs_on, payload};

inputs_on! {
    subject_id: "An attempt, or a cooperative Flight.";

    /// A result to publish.
    struct OpenPullRequestInput {
        /// A connection's name or id. The default is the one that the project's `origin` leads to.
        forge: Option<String>,
        /// Why its present tree is to be pushed although it adds a secret.
        override_reason: Option<String>,
    }
    /// A pull request to sync now.
    struct SyncPullRequestInput {}
    /// Comments that need no answer.
    struct DismissPullRequestCommentsInput {
        /// The default is all that wait.
        ids: Option<Vec<String>>,
    }
    /// Comments to hand to the agent.
    struct SendPullRequestCommentsInput {
        /// The default is all that wait, whoever made them. One message takes 50.
        ids: Option<Vec<String>>,
    }
}

input! {
    /// Whether a Flight publishes by itself.
    struct SetPublishingInput {
        /// The Flight.
        flight_id: ID,
        /// Whether each result gets a draft pull request, those that it has already among them.
        publish: bool,
        /// A connection's name or id. The default is the one that the project's `origin` leads to.
        forge: Option<String>,
    }
}

payload! {
    /// A pull request after a change.
    struct PullRequestPayload {
        /// The pull request.
        pull_request: PullRequest,
    }
}

impl PullRequestPayload {
    async fn of(app: &App, done: Done<PullId>) -> Result<Self> {
        let row = app.log().row::<pull::PullRequest>(&done.reply).await?;
        let flight = flight_row(app.log(), row.request.flight.as_str()).await?;
        Ok(Self {
            pull_request: PullRequest::of(row, &flight, false),
            position: Position(done.position),
        })
    }
}

#[derive(Default)]
pub struct PullMutations;

#[Object]
impl PullMutations {
    /// Has a result pushed and opened as a draft, which happens afterwards. One that exists is kept, or else reopened.
    async fn open_pull_request(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The result.")] input: OpenPullRequestInput,
    ) -> Result<PullRequestPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        PullRequestPayload::of(
            app,
            open_pull_request(
                &app.core,
                &caller,
                &input.subject_id,
                input.forge,
                input.override_reason,
            )
            .await?,
        )
        .await
    }

    /// Has a round begin now. It returns when that has ended, or after 20 seconds with `syncing` still true.
    async fn sync_pull_request(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The result.")] input: SyncPullRequestInput,
    ) -> Result<PullRequestPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        PullRequestPayload::of(
            app,
            sync_pull_request(&app.integrations, &caller, &input.subject_id).await?,
        )
        .await
    }

    /// Gives an attempt's agent the comments on its pull request, as one turn. What it changes is then pushed.
    async fn send_pull_request_comments(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The attempt and the comments.")] input: SendPullRequestCommentsInput,
    ) -> Result<TurnPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        TurnPayload::of(
            app,
            send_remarks(
                &app.core,
                &caller,
                &input.subject_id,
                input.ids.unwrap_or_default(),
            )
            .await?,
        )
        .await
    }

    /// Takes comments off the list of those that wait, without a word to the agent.
    async fn dismiss_pull_request_comments(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The result and the comments.")] input: DismissPullRequestCommentsInput,
    ) -> Result<PullRequestPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        PullRequestPayload::of(
            app,
            dismiss_remarks(
                app.log(),
                &caller,
                &input.subject_id,
                input.ids.unwrap_or_default(),
            )
            .await?,
        )
        .await
    }

    /// Turns draft pull requests after each attempt on or off. Those that exist go on being followed.
    async fn set_publishing(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The Flight and the switch.")] input: SetPublishingInput,
    ) -> Result<FlightPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        FlightPayload::of(
            app,
            set_publishing(
                &app.core,
                &caller,
                &input.flight_id,
                input.publish,
                input.forge,
            )
            .await?,
        )
        .await
    }
}
