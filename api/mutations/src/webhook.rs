//! Mutations on outbound webhooks. Each needs the `ADMIN` scope.

use async_graphql::{Context, ID, Object};
use flightdeck_app::App;
use flightdeck_domain::webhook::WebhookCommand;
use flightdeck_domain::{WebhookId, webhook};
use flightdeck_integrations::webhook::{NewWebhook, register_webhook, steer_webhook};
use flightdeck_kernel::log::Done;
use flightdeck_schema::scalar::Position;
use flightdeck_schema::webhook::Webhook;
use flightdeck_schema::{Result, app};

use crate::{caller, input, inputs_on, payload};

input! {
    /// An endpoint to send events to.
    struct RegisterWebhookInput {
        /// 1 to 64 ASCII letters, digits, `-`, `_` or `.`.
        name: String,
        /// Where to post them. It is kept in the log.
        url: String,
        /// `env:NAME` or `file:PATH` on the server, which holds `whsec_` and 24 to 64 bytes in base64.
        secret: String,
        /// Types such as `worktree.landed`, or kinds such as `issue.*`. The default is all.
        types: Option<Vec<String>>,
        /// Only this Flight's events.
        flight_id: Option<ID>,
        /// The position to start after. The default is now, and 0 sends the whole log.
        after: Option<Position>,
    }
}

inputs_on! {
    webhook: "Its name or its id.";

    /// A webhook to pause.
    struct PauseWebhookInput {}
    /// A webhook to resume.
    struct ResumeWebhookInput {}
    /// A webhook to send back, or on, in the log.
    struct RedeliverWebhookInput {
        /// The position to start after.
        after: Position,
    }
    /// A webhook to remove.
    struct RemoveWebhookInput {}
}

payload! {
    /// A webhook after a change.
    struct WebhookPayload {
        /// The webhook.
        webhook: Webhook,
    }
}

impl WebhookPayload {
    async fn of(app: &App, done: Done<WebhookId>) -> Result<Self> {
        Ok(Self {
            webhook: Webhook(app.log().row::<webhook::Webhook>(&done.reply).await?),
            position: Position(done.position),
        })
    }
}

async fn steer(
    context: &Context<'_>,
    webhook: ID,
    key: Option<String>,
    command: WebhookCommand,
) -> Result<WebhookPayload> {
    WebhookPayload::of(
        app(context),
        steer_webhook(
            app(context).log(),
            &caller(context, key)?,
            webhook.0,
            command,
        )
        .await?,
    )
    .await
}

#[derive(Default)]
pub struct WebhookMutations;

#[Object]
impl WebhookMutations {
    /// Has events sent to an endpoint, which need not be up yet. Like all that follow, it needs the `ADMIN` scope.
    async fn register_webhook(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The endpoint.")] input: RegisterWebhookInput,
    ) -> Result<WebhookPayload> {
        let RegisterWebhookInput {
            name,
            url,
            secret,
            types,
            flight_id,
            after,
            idempotency_key,
        } = input;
        let flight = flight_id.map(|id| id.0);
        let after = after.map(|after| after.0);
        let new = NewWebhook {
            name,
            url,
            secret,
            types: types.unwrap_or_default(),
            flight,
            after,
        };
        WebhookPayload::of(
            app(context),
            register_webhook(&app(context).core, &caller(context, idempotency_key)?, new).await?,
        )
        .await
    }

    /// Sends a webhook nothing for now. It misses nothing.
    async fn pause_webhook(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The webhook.")] input: PauseWebhookInput,
    ) -> Result<WebhookPayload> {
        steer(
            context,
            input.webhook,
            input.idempotency_key,
            WebhookCommand::Pause,
        )
        .await
    }

    /// Goes on from where a webhook was. One that is failing is tried at once.
    async fn resume_webhook(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The webhook.")] input: ResumeWebhookInput,
    ) -> Result<WebhookPayload> {
        steer(
            context,
            input.webhook,
            input.idempotency_key,
            WebhookCommand::Resume,
        )
        .await
    }

    /// Sends a webhook everything after a position. A later one than its own skips what it cannot take.
    async fn redeliver_webhook(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The webhook and the position.")] input: RedeliverWebhookInput,
    ) -> Result<WebhookPayload> {
        steer(
            context,
            input.webhook,
            input.idempotency_key,
            WebhookCommand::Redeliver {
                after: input.after.0,
            },
        )
        .await
    }

    /// Sends a webhook nothing more, and frees its name.
    async fn remove_webhook(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The webhook.")] input: RemoveWebhookInput,
    ) -> Result<WebhookPayload> {
        steer(
            context,
            input.webhook,
            input.idempotency_key,
            WebhookCommand::Remove,
        )
        .await
    }
}
