//! Calls to a model's API, for the built-in loop. Each protocol is a module that writes a request and reads frames.

mod anthropic;
mod chat;
mod error;
#[cfg(test)]
mod mangled;
mod message;
mod secret;
#[cfg(test)]
mod tests;

use std::time::Duration;

use eventsource_stream::{EventStreamError, Eventsource};
use flightdeck_domain::agent::Protocol;
use futures::{StreamExt, TryStreamExt};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

pub use self::error::ModelError;
pub use self::message::{Call, Message, Reply, Request, ToolSpec};
pub use self::secret::{Secret, Secrets};
use crate::http;

/// Bounds memory when an endpoint never stops. Each token comes in a frame of a few hundred bytes.
const LONGEST_STREAM: usize = 64 * 1024 * 1024;

/// One model at one endpoint.
pub struct Model {
    pub name: String,
    pub key: Secret,
    pub effort: Option<flightdeck_domain::conversation::Effort>,
    protocol: Protocol,
    base_url: String,
    /// How long the endpoint may go without adding to its reply.
    patience: Duration,
    http: reqwest::Client,
}

/// Builds a reply from the frames of one protocol.
trait Decoder: Send {
    fn take(&mut self, frame: &Value, reply: &mut Reply) -> Result<(), ModelError>;

    /// The stream said `[DONE]`.
    fn close(&mut self, _reply: &mut Reply) {}

    /// Whether the endpoint has said that the reply ended. Without that, the stream was cut.
    fn is_whole(&self) -> bool;
}

impl Model {
    pub fn new(
        name: String,
        protocol: Protocol,
        base_url: &str,
        key: Secret,
        patience: Duration,
    ) -> Result<Self, ModelError> {
        // Some local servers close a connection after a stream without saying so, which would fail the next call.
        let client = http::builder(base_url).pool_max_idle_per_host(0).build();
        let http = client.map_err(|error| ModelError::fatal(format!("cannot set up HTTP: {}", http::cause(error))))?;
        Ok(Self { name, key, effort: None, protocol, base_url: base_url.to_owned(), patience, http })
    }

    /// In tokens, if the price table knows it. The first call loads that table, so this blocks.
    pub fn context_window(provider: &str, model: &str) -> Option<u64> {
        let (table, nothing) = (genai_prices::Calculator::bundled(), genai_prices::Usage::default());
        let request = || genai_prices::PriceRequest::new(model, &nothing);
        let found =
            table.calculate(&request().with_provider_id(provider)).or_else(|_| table.calculate(&request())).ok()?;
        let provider = table.providers().find(|provider| provider.id() == found.provider_id)?;
        provider.models().find(|model| model.id() == found.model_id)?.context_window()
    }

    /// One try. `show` is given all of the reply's text each time it grows. The key is in nothing that comes out.
    pub async fn ask(&self, request: &Request<'_>, show: &(dyn Fn(String) + Sync)) -> Result<Reply, ModelError> {
        match self.stream(request, show).await {
            Ok(reply) => Ok(reply.without(&self.key)),
            Err(error) => Err(error.without(&self.key)),
        }
    }

    async fn stream(&self, request: &Request<'_>, show: &(dyn Fn(String) + Sync)) -> Result<Reply, ModelError> {
        let (post, mut decoder) = self.post(request)?;
        let mut deadline = Instant::now() + self.patience;
        let stalled = |_| ModelError::stalled(self.patience);
        let response = timeout_at(deadline, post.send()).await.map_err(stalled)?.map_err(ModelError::unreachable)?;
        if !response.status().is_success() {
            return Err(timeout_at(deadline, ModelError::refused(response)).await.map_err(stalled)?);
        }

        let mut received = 0;
        let bytes = response.bytes_stream().map_err(ModelError::unreachable).map(move |chunk| {
            received += chunk.as_ref().map_or(0, |chunk| chunk.len());
            if received > LONGEST_STREAM { Err(ModelError::fatal("the model's reply is over 64 MiB")) } else { chunk }
        });
        let (mut events, mut reply) = (std::pin::pin!(bytes.eventsource()), Reply::default());
        while let Some(event) = timeout_at(deadline, events.next()).await.map_err(stalled)? {
            let data = match event {
                Ok(event) => event.data,
                Err(_) if decoder.is_whole() => break,
                Err(EventStreamError::Transport(error)) => return Err(error),
                Err(_) => return Err(ModelError::broken("is not an event stream")),
            };
            match data.trim() {
                "[DONE]" => {
                    decoder.close(&mut reply);
                    break;
                }
                "" => continue,
                _ => {}
            }
            let frame: Value = serde_json::from_str(&data).map_err(|_| ModelError::broken("has a malformed frame"))?;
            if !frame["error"].is_null() {
                return Err(ModelError::reported(None, &data));
            }
            let (size, said) = (reply.size(), reply.text.len());
            decoder.take(&frame, &mut reply)?;
            // Pings are no progress, or an endpoint could hold a turn for ever.
            if reply.size() > size {
                deadline = Instant::now() + self.patience;
            }
            if reply.text.len() > said {
                show(self.key.hide_in_unfinished(&reply.text));
            }
            if frame["type"] == anthropic::LAST_FRAME {
                break;
            }
        }
        if decoder.is_whole() { Ok(reply) } else { Err(ModelError::broken("was cut short")) }
    }

    fn post(&self, request: &Request<'_>) -> Result<(reqwest::RequestBuilder, Box<dyn Decoder>), ModelError> {
        let to = |path: &str| {
            let mut url = reqwest::Url::parse(&self.base_url)
                .map_err(|error| ModelError::fatal(format!("the endpoint's base URL is not valid: {error}")))?;
            url.set_path(&format!("{}{path}", url.path().trim_end_matches('/')));
            Ok(self.http.post(url))
        };
        let key = self.key.expose();
        Ok(match self.protocol {
            Protocol::AnthropicMessages => {
                let post = to("/v1/messages")?.header("anthropic-version", anthropic::VERSION);
                let post = key.into_iter().fold(post, |post, key| post.header("x-api-key", key));
                (post.json(&anthropic::body(&self.name, self.effort, request)), Box::new(anthropic::Frames::default()))
            }
            Protocol::ChatCompletions => {
                let post = key.into_iter().fold(to("/chat/completions")?, |post, key| post.bearer_auth(key));
                (post.json(&chat::body(&self.name, self.effort, request)), Box::new(chat::Frames::default()))
            }
        })
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
