//! Registers and steers outbound webhooks.

mod dispatch;

use flightdeck_adapters::store::EventFilter;
use flightdeck_adapters::webhook::{Sender, SigningKey};
use flightdeck_core::Core;
use flightdeck_core::flight::narrow_to_flight;
use flightdeck_domain::token::Scope;
use flightdeck_domain::webhook::{Endpoint, Webhook, WebhookCommand, WebhookTry};
use flightdeck_domain::{
    Code, Credential, Position, Problem, Text, WebhookId, boxed, check_name, webhook,
};
use flightdeck_kernel::id::not_found;
use flightdeck_kernel::log::{Done, Log};
use flightdeck_kernel::{Caller, Result, id};
use flightdeck_projections::{Shared, catalogue};
use futures::FutureExt;
use serde::Serialize;

pub(crate) use self::dispatch::Dispatch;

const MOST_WEBHOOKS: usize = 100;

/// An endpoint to register.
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
    all.iter()
        .find(|row| row.endpoint.name.eq_ignore_ascii_case(name) || row.id == name)
}

/// The endpoint need not be up.
#[boxed]
pub async fn register_webhook(
    core: &Core,
    caller: &Caller,
    new: NewWebhook,
) -> Result<Done<WebhookId>> {
    let origin = caller.origin(Scope::Admin, "registerWebhook", &new)?;
    let NewWebhook {
        name,
        url,
        secret,
        types,
        flight,
        after,
    } = new;
    check_name("webhook", &name)?;
    let secret = secret.parse()?;
    webhook::check_types(&types)?;
    Sender::to(&url)?;
    signing_key(core, &secret).await?;
    let flight = narrow_to_flight(&core.log, EventFilter::default(), flight.as_deref())
        .await?
        .flight;
    let host = core.hosts.here().clone();
    let after = core.log.check_position(after, None).await?;
    let id = id::fresh::<WebhookId>();
    let confided = core.log.known.confide(
        Default::default(),
        flightdeck_domain::secret::secrets_in_address(&url),
    );
    core.log.known.learn_from(&confided);
    core.environment_store
        .add(id.as_str(), &core.log.known.confide_from(confided, [&*url]))
        .await?;
    let endpoint = Endpoint {
        name,
        url: Text::short(url),
        secret,
        types,
        flight,
        host,
        after,
    };
    let register = core.log.submit(origin, move |unit| {
        async move {
            let all = catalogue::webhooks(unit.connection().await?).await?;
            if named(&all, &endpoint.name).is_some() {
                let message = format!("there is a webhook named `{}`", endpoint.name);
                return Err(Problem::new(
                    Code::AlreadyExists,
                    message,
                    "choose another name, or remove that one.",
                ));
            }
            if all.len() >= MOST_WEBHOOKS {
                return Err(Problem::invalid(
                    format!("there are {MOST_WEBHOOKS} webhooks already"),
                    "remove one first.",
                ));
            }
            unit.open::<Webhook>(&id, None, endpoint).await.map(|()| id)
        }
        .boxed()
    });
    register.await
}

#[boxed]
pub async fn steer_webhook(
    log: &Log,
    caller: &Caller,
    name: String,
    command: WebhookCommand,
) -> Result<Done<WebhookId>> {
    let origin = caller.origin(Scope::Admin, "steerWebhook", &(&name, command))?;
    if let WebhookCommand::Redeliver { after } = command {
        log.check_position(Some(after), None).await?;
    }
    let steer = log.submit(origin, move |unit| {
        async move {
            let all = catalogue::webhooks(unit.connection().await?).await?;
            let id = named(&all, &name)
                .ok_or_else(|| {
                    not_found("webhook", &name, "`flightdeck webhook list` shows them.")
                })?
                .id();
            unit.change::<Webhook>(&id, command).await.map(|()| id)
        }
        .boxed()
    });
    steer.await
}

#[boxed]
pub async fn list_webhooks(log: &Log) -> Result<Vec<Shared<Webhook>>> {
    Ok(catalogue::webhooks(&mut *log.read().await?).await?)
}

pub async fn webhook(log: &Log, name: &str) -> Result<Option<Shared<Webhook>>> {
    Ok(named(&list_webhooks(log).await?, name).cloned())
}

/// Newest first, among those whose number is below `before`.
#[boxed]
pub async fn deliveries(
    log: &Log,
    id: &WebhookId,
    before: Option<i64>,
    limit: usize,
) -> Result<Vec<WebhookTry>> {
    Ok(log
        .store()
        .deliveries(id, before.unwrap_or(i64::MAX), limit)
        .await?)
}

pub(crate) async fn signing_key(core: &Core, secret: &Credential) -> Result<SigningKey> {
    SigningKey::of(
        secret,
        core.hosts.get(core.hosts.here()).environment(),
        &core.log.known,
    )
    .await
}
