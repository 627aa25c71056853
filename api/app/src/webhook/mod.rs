//! Registers and steers outbound webhooks.

mod dispatch;

use flightdeck_adapters::webhook::{Sender, SigningKey};
use flightdeck_domain::token::Scope;
use flightdeck_domain::webhook::{self, Delivery, Endpoint, Webhook, WebhookCommand};
use flightdeck_domain::{Code, Credential, Position, Problem, Text, WebhookId, check_name};
use flightdeck_projections::{Shared, catalogue};
use futures::FutureExt;
use serde::Serialize;

pub(crate) use self::dispatch::Dispatch;
use crate::id::{self, not_found};
use crate::log::{Done, EventFilter};
use crate::{App, Caller, Result};

const MOST_WEBHOOKS: usize = 100;

#[derive(Serialize)]
pub struct NewWebhook {
    pub name: String,
    pub url: String,
    pub secret: String,
    pub types: Vec<String>,
    pub flight: Option<String>,
    /// `None` is now.
    pub after: Option<Position>,
}

fn named<'a>(all: &'a [Shared<Webhook>], name: &str) -> Option<&'a Shared<Webhook>> {
    all.iter().find(|row| row.endpoint.name.eq_ignore_ascii_case(name) || row.id == name)
}

impl App {
    /// The endpoint need not be up.
    pub async fn register_webhook(&self, caller: &Caller, new: NewWebhook) -> Result<Done<WebhookId>> {
        let origin = caller.origin(Scope::Admin, "registerWebhook", &new)?;
        let NewWebhook { name, url, secret, types, flight, after } = new;
        check_name("webhook", &name)?;
        let secret = secret.parse()?;
        webhook::check_types(&types)?;
        Sender::to(&url)?;
        self.signing_key(&secret).await?;
        let flight = self.narrow_to_flight(EventFilter::default(), flight.as_deref()).await?.flight;
        let (host, after) = (self.this_host().clone(), self.log.check_position(after, None).await?);
        let id = id::fresh::<WebhookId>();
        let confided = self.log.known.confide(Default::default(), flightdeck_domain::secret::secrets_in_address(&url));
        self.note_secrets_of(&confided);
        self.environment_store.add(id.as_str(), &self.log.known.confide_from(confided, [&*url])).await?;
        let endpoint = Endpoint { name, url: Text::short(url), secret, types, flight, host, after };
        let register = self.log.submit(origin, move |decision| {
            async move {
                let all = catalogue::webhooks(decision.connection().await?).await?;
                if named(&all, &endpoint.name).is_some() {
                    let message = format!("there is a webhook named `{}`", endpoint.name);
                    return Err(Problem::new(Code::AlreadyExists, message, "choose another name, or remove that one."));
                }
                if all.len() >= MOST_WEBHOOKS {
                    return Err(Problem::invalid(
                        format!("there are {MOST_WEBHOOKS} webhooks already"),
                        "remove one first.",
                    ));
                }
                decision.open::<Webhook>(&id, None, endpoint).await.map(|()| id)
            }
            .boxed()
        });
        register.await
    }

    pub async fn steer_webhook(
        &self,
        caller: &Caller,
        name: String,
        command: WebhookCommand,
    ) -> Result<Done<WebhookId>> {
        let origin = caller.origin(Scope::Admin, "steerWebhook", &(&name, command))?;
        if let WebhookCommand::Redeliver { after } = command {
            self.log.check_position(Some(after), None).await?;
        }
        let steer = self.log.submit(origin, move |decision| {
            async move {
                let all = catalogue::webhooks(decision.connection().await?).await?;
                let id = named(&all, &name)
                    .ok_or_else(|| not_found("webhook", &name, "`flightdeck webhook list` shows them."))?
                    .id();
                decision.change::<Webhook>(&id, command).await.map(|()| id)
            }
            .boxed()
        });
        steer.await
    }

    pub async fn webhooks(&self) -> Result<Vec<Shared<Webhook>>> {
        Ok(catalogue::webhooks(&mut *self.log.read().await?).await?)
    }

    pub async fn webhook(&self, name: &str) -> Result<Option<Shared<Webhook>>> {
        Ok(named(&self.webhooks().await?, name).cloned())
    }

    /// Newest first, among those whose number is below `before`.
    pub async fn deliveries(&self, id: &WebhookId, before: Option<i64>, limit: usize) -> Result<Vec<Delivery>> {
        Ok(self.log.store().deliveries(id, before.unwrap_or(i64::MAX), limit).await?)
    }

    pub(crate) async fn signing_key(&self, secret: &Credential) -> Result<SigningKey> {
        SigningKey::of(secret, self.hosts.get(self.this_host()).environment(), &self.log.known).await
    }
}
