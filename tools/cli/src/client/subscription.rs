//! Subscriptions over graphql-sse, taken up again whenever the connection ends.

use std::io;

use eventsource_stream::Eventsource;
use futures::stream::{self, LocalBoxStream, StreamExt};
use reqwest::header::CONTENT_TYPE;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::http::{Reply, unreadable};
use super::{Client, Operation, Outage, Request, typed};
use crate::failure::Refusal;
use crate::schema;

const EVENT_STREAM: &str = "text/event-stream";

/// It has no end but a refusal. Dropping a call of `next` loses nothing.
pub struct Subscription<'a, T>(LocalBoxStream<'a, Result<T, Refusal>>);

impl<T> Subscription<'_, T> {
    pub async fn next(&mut self) -> Result<T, Refusal> {
        match self.0.next().await {
            Some(item) => item,
            None => std::future::pending().await,
        }
    }
}

struct Subscriber<'a, T> {
    client: &'a Client,
    request: Request,
    /// Gives the request that starts after an item.
    resume: Box<dyn FnMut(&T) -> Request + 'a>,
    open: Option<LocalBoxStream<'static, Result<String, Refusal>>>,
}

impl Client {
    /// `resume` changes the variables after each item, so that a new connection starts after that item.
    pub fn subscribe<'a, S: Operation<schema::Subscription> + 'a>(
        &'a self,
        mut subscription: S,
        resume: fn(&S::Reply, &mut S),
    ) -> Subscription<'a, S::Reply> {
        let request = subscription.request();
        let resume = Box::new(move |item: &S::Reply| {
            resume(item, &mut subscription);
            subscription.request()
        });
        let subscriber = Subscriber {
            client: self,
            request,
            resume,
            open: None,
        };
        let items = stream::unfold(subscriber, |mut subscriber| async {
            Some((subscriber.next().await, subscriber))
        });
        Subscription(items.boxed_local())
    }
}

impl<T: DeserializeOwned> Subscriber<'_, T> {
    async fn next(&mut self) -> Result<T, Refusal> {
        let mut outage = Outage::default();
        loop {
            match self
                .read(&mut outage)
                .await
                .and_then(|field| typed(self.request.wanted(field)))
            {
                Ok(item) => {
                    self.request = (self.resume)(&item);
                    return Ok(item);
                }
                Err(refusal) => {
                    self.open = None;
                    self.client.recover_from(refusal, &mut outage).await?;
                }
            }
        }
    }

    /// A stream that completes counts as lost too. If its subject is gone, subscribing again is refused.
    async fn read(&mut self, outage: &mut Outage) -> Result<Value, Refusal> {
        let endpoint = self.client.endpoint();
        let events = match &mut self.open {
            Some(events) => events,
            closed => {
                let response = endpoint.post(&self.request.body, EVENT_STREAM).await?;
                let kind = response.headers().get(CONTENT_TYPE);
                if !kind.is_some_and(|kind| kind.as_bytes().starts_with(EVENT_STREAM.as_bytes())) {
                    return endpoint.read(response).await;
                }
                *outage = Outage::default();
                let endpoint = endpoint.clone();
                let events = response
                    .bytes_stream()
                    .eventsource()
                    .filter_map(move |event| {
                        std::future::ready(match event {
                            Ok(event) => (event.event == "next").then_some(Ok(event.data)),
                            Err(error) => Some(Err(endpoint.lost(&error))),
                        })
                    });
                closed.insert(events.boxed_local())
            }
        };
        let data = events
            .next()
            .await
            .ok_or_else(|| endpoint.lost(&io::Error::other("it closed the stream")))??;
        serde_json::from_str::<Reply>(&data)
            .map_err(unreadable)?
            .into_field()
    }
}
