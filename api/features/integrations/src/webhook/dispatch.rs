//! Sends each webhook its events, one at a time and in order.
//!
//! A try is kept only after its answer. So a crash may repeat an event, and cannot skip one.

use std::time::Instant;

use flightdeck_adapters::store::EventFilter;
use flightdeck_adapters::webhook::{Answer, Sender};
use flightdeck_core::Core;
use flightdeck_domain::log::{Envelope, Unfolded};
use flightdeck_domain::webhook::{DeliveryFailure, Webhook, WebhookCommand, WebhookTry};
use flightdeck_domain::{LogId, WebhookId};
use flightdeck_kernel::reconcile::Reconciler;
use flightdeck_kernel::step::Steps;
use flightdeck_kernel::{Origin, Result, clock};
use flightdeck_projections::Shared;
use futures::{FutureExt, TryStreamExt};
use serde_json::{Map, Value, json};

use super::{deliveries, list_webhooks, signing_key};

/// The reconciler that posts each event to each endpoint.
pub(crate) struct Dispatch;

impl Reconciler for Dispatch {
    const NAME: &'static str = "webhooks";

    type Context = Core;
    type Item = WebhookId;

    fn wakes_on(event: &Envelope) -> bool {
        event.type_name.starts_with("webhook.")
    }

    async fn pending(core: &Core) -> Result<Vec<WebhookId>> {
        let all = list_webhooks(&core.log).await?;
        Ok(all
            .iter()
            .filter(|row| row.is_sending())
            .map(|row| row.id())
            .collect())
    }

    async fn reconcile(core: &Core, id: &WebhookId) -> Result<()> {
        loop {
            let mut watch = core.log.watch();
            let row = core.log.row::<Webhook>(id).await?;
            if !row.is_sending() {
                return Ok(());
            }
            // A watch may return early, and that must not cut a request short.
            let is_steered = async {
                while core.log.row::<Webhook>(id).await?.version == row.version {
                    watch.until_change_in(&[id.as_str()]).await;
                }
                Result::Ok(())
            };
            tokio::select! {
                steered = is_steered => steered?,
                sent = send_all(core, &row) => sent?,
            }
        }
    }
}

/// It returns only when the endpoint wants no more.
async fn send_all(core: &Core, row: &Shared<Webhook>) -> Result<()> {
    let id = row.id::<WebhookId>();
    let sender = Sender::to(
        &core
            .environment_store
            .get(&row.id)
            .await?
            .reveal(row.endpoint.url.inline()),
    )?;
    let mut last = deliveries(&core.log, &id, None, 1).await?.pop();
    let after = row.cursor(last.as_ref());
    let flight = row.endpoint.flight.clone();
    let filter = EventFilter {
        after,
        flight,
        types: row.type_names(),
        ..EventFilter::default()
    };
    let mut events = std::pin::pin!(core.log.follow(filter));
    while let Some(stored) = events.try_next().await? {
        let event = stored.unfolded()?;
        loop {
            let setback = row.setback(last.as_ref());
            // It follows from the last try, so that a crash after that does not lose the pause.
            if setback.is_some() && last.as_ref().is_some_and(WebhookTry::is_gone) {
                let pause = core
                    .log
                    .submit(Origin::following(row.updated), move |unit| {
                        async move { unit.change::<Webhook>(&id, WebhookCommand::Pause).await }
                            .boxed()
                    });
                return pause.await.map(drop);
            }
            if let Some(setback) = setback {
                tokio::time::sleep(
                    (setback.retry_at - clock::now())
                        .to_std()
                        .unwrap_or_default(),
                )
                .await;
            }
            let at = clock::now();
            let began = Instant::now();
            let Answer {
                status,
                failure,
                retry_after,
            } = send(core, row, &sender, &event).await;
            let delivery = WebhookTry {
                number: last.as_ref().map_or(1, |last| last.number + 1),
                round: row.round,
                resumptions: row.resumptions,
                position: event.envelope.position,
                event_type: event.envelope.type_name.clone(),
                at,
                milliseconds: began.elapsed().as_millis() as u64,
                status,
                failure: failure
                    .map(|cause| DeliveryFailure::after(setback, cause, retry_after, clock::now())),
            };
            let pass = |is_after| {
                Steps::current().map_or(Ok(()), |steps| steps.pass("delivery", is_after))
            };
            pass(false)?;
            core.log.store().keep_delivery(&id, &delivery).await?;
            pass(true)?;

            if last.insert(delivery).failure.is_none() {
                break;
            }
        }
    }
    Ok(())
}

/// The secret is looked up each time, so that it can be replaced in its file.
async fn send(core: &Core, webhook: &Webhook, sender: &Sender, event: &Unfolded) -> Answer {
    let log = core.log.id();
    // A log that went back to an older backup gives its positions out again, and those events are no repeats.
    let id = format!("{log}_{}_{:.16}", event.envelope.position, event.hash);
    match signing_key(core, &webhook.endpoint.secret).await {
        Ok(key) => sender.send(&key, &id, body(log, event).to_string()).await,
        Err(problem) => Answer::none(problem.to_string()),
    }
}

/// Its `data` has the names and the forms of GraphQL's `Event`.
fn body(
    log: &LogId,
    Unfolded {
        envelope,
        data,
        content,
        hash,
        ..
    }: &Unfolded,
) -> Value {
    let texts: Map<_, _> = content
        .iter()
        .map(|(field, text)| (field.clone(), text.inline().into()))
        .collect();
    let files: Map<_, _> = content
        .iter()
        .filter_map(|(field, text)| Some((field.clone(), json!(text.file()?))))
        .collect();
    json!({
        "type": envelope.type_name,
        "timestamp": envelope.at,
        "data": {
            "logId": log,
            "position": envelope.position.to_string(),
            "typeVersion": envelope.type_version,
            "streamId": envelope.stream,
            "streamVersion": envelope.stream_version.to_string(),
            "flightId": envelope.flight,
            "actor": envelope.actor,
            "causation": envelope.causation.map(|position| position.to_string()),
            "correlation": envelope.correlation.to_string(),
            "hash": hash,
            "data": data,
            "content": texts,
            "files": files,
        },
    })
}
