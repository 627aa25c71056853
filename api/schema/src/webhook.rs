//! Outbound webhooks, and their deliveries.

use async_graphql::{Context, Enum, ID, Object, SimpleObject};
use flightdeck_domain::webhook;
use flightdeck_integrations::webhook::deliveries;
use flightdeck_projections::Shared;

use crate::page::{Page, connection};
use crate::scalar::{Position, Time, int};
use crate::{Result, app};

pub struct Webhook(pub Shared<webhook::Webhook>);

impl Webhook {
    async fn last(&self, context: &Context<'_>) -> Result<Option<webhook::WebhookTry>> {
        Ok(deliveries(app(context).log(), &self.0.id(), None, 1)
            .await?
            .pop())
    }
}

/// An endpoint that is sent events, in order and at least once.
#[Object]
impl Webhook {
    /// The full id.
    async fn id(&self) -> ID {
        self.0.id()
    }

    /// The name that it was registered with.
    async fn name(&self) -> &str {
        &self.0.endpoint.name
    }

    /// Where events are posted, with any password or token in it masked.
    async fn url(&self) -> String {
        let url = self.0.endpoint.url.inline();
        let secrets = flightdeck_domain::secret::secrets_in_address(url)
            .into_iter()
            .filter(|it| !it.starts_with('['));
        secrets.fold(url.to_owned(), |url, secret| url.replace(secret, "[key]"))
    }

    /// Where its secret is kept: `env:NAME` or `file:PATH`.
    async fn secret(&self) -> String {
        self.0.endpoint.secret.to_string()
    }

    /// The types that it is sent. Empty means all.
    async fn types(&self) -> &[String] {
        &self.0.endpoint.types
    }

    /// Set when it is sent only one Flight's events.
    async fn flight_id(&self) -> Option<ID> {
        self.0.endpoint.flight.as_ref().map(ID::from)
    }

    /// How it is going.
    async fn state(&self, context: &Context<'_>) -> Result<WebhookState> {
        Ok(match self.0.setback(self.last(context).await?.as_ref()) {
            _ if self.0.removed => WebhookState::Removed,
            _ if self.0.paused => WebhookState::Paused,
            Some(_) => WebhookState::Failing,
            None => WebhookState::Active,
        })
    }

    /// It has had every event that it wants up to here.
    async fn position(&self, context: &Context<'_>) -> Result<Position> {
        Ok(Position(self.0.cursor(self.last(context).await?.as_ref())))
    }

    /// Its latest 1,000 tries, newest first.
    async fn deliveries(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "How many to give.")] first: Option<i32>,
        #[graphql(desc = "The cursor to go on from.")] after: Option<String>,
    ) -> Result<WebhookDeliveryConnection> {
        let page = Page::new(first, after)?;
        let found = deliveries(app(context).log(), &self.0.id(), page.after, page.limit()).await?;
        Ok(WebhookDeliveryConnection(
            page.fill(found.into_iter().map(|it| (it.number, it.into()))),
        ))
    }
}

/// How a webhook is going.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
enum WebhookState {
    /// Events are sent as they come.
    Active,
    /// Its latest try failed. That event is tried again, and the later ones wait.
    Failing,
    /// An admin paused it, or its endpoint answered 410.
    Paused,
    /// Nothing more is sent.
    Removed,
}

/// One try at sending one event.
#[derive(SimpleObject)]
pub struct WebhookDelivery {
    /// The event.
    position: Position,
    /// Its type.
    event_type: String,
    /// When the try began.
    at: Time,
    /// How long it took.
    milliseconds: i32,
    /// The HTTP status. Null when there was no answer.
    status: Option<i32>,
    /// Why it failed. Null when it was delivered.
    error: Option<String>,
    /// When the next try was due, if it failed.
    retry_at: Option<Time>,
}

impl From<webhook::WebhookTry> for WebhookDelivery {
    fn from(it: webhook::WebhookTry) -> Self {
        let (error, retry_at) = it
            .failure
            .map(|failure| (failure.cause, Time(failure.retry_at)))
            .unzip();
        let position = Position(it.position);
        let status = it.status.map(Into::into);
        Self {
            position,
            event_type: it.event_type,
            at: Time(it.at),
            milliseconds: int(it.milliseconds),
            status,
            error,
            retry_at,
        }
    }
}

connection!(
    WebhookDeliveryConnection,
    WebhookDeliveryEdge,
    WebhookDelivery
);
