//! Calls to a model's API, for the built-in loop. Each protocol is a module that writes a request and reads frames.

mod anthropic;
mod catalogue;
mod chat;
mod error;
#[cfg(test)]
mod mangled;
mod message;
mod responses;
mod secret;
#[cfg(test)]
mod tests;

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use eventsource_stream::{EventStreamError, Eventsource};
use flightdeck_domain::Usage;
use flightdeck_domain::agent::Protocol;
use futures::{StreamExt, TryStreamExt};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

pub use self::error::ModelError;
pub use self::message::{
    BYTES_PER_TOKEN, Message, Reply, Request, ToolCall, ToolSpec, UnfinishedUsage,
};
pub use self::secret::{Secret, Secrets};
use crate::http;

/// Bounds memory when an endpoint never stops. Each token comes in a frame of a few hundred bytes.
const LONGEST_STREAM: usize = 64 * 1024 * 1024;

/// A model that has said that it thinks may be silent this many times longer.
const PATIENCE_WITH_THINKING: u32 = 6;

/// One model at one endpoint.
pub struct Model {
    pub name: String,
    pub key: Secret,
    pub effort: Option<flightdeck_domain::conversation::Effort>,
    /// In tokens, when it is known.
    pub window: Option<u64>,
    /// Providers that share a protocol still differ.
    provider: String,
    /// What the last call has cost, unless it ended well or was refused.
    unfinished_usage: Mutex<Option<UnfinishedUsage>>,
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

    /// Whether the model is in the middle of a thought, which it may keep to itself.
    fn is_thinking(&self) -> bool {
        false
    }

    /// Whether the endpoint has said that the reply ended. Without that, the stream was cut.
    fn is_whole(&self) -> bool;
}

impl Model {
    pub fn new(
        (provider, name): (String, String),
        protocol: Protocol,
        base_url: &str,
        key: Secret,
        patience: Duration,
    ) -> Result<Self, ModelError> {
        // Some local servers close a connection after a stream without saying so, which would fail the next call.
        let client = http::builder(base_url).pool_max_idle_per_host(0).build();
        let http = client.map_err(|error| {
            ModelError::fatal(format!("cannot set up HTTP: {}", http::cause(error)))
        })?;
        let base_url = base_url.to_owned();
        let unfinished_usage = Mutex::default();
        Ok(Self {
            name,
            key,
            effort: None,
            window: None,
            provider,
            unfinished_usage,
            protocol,
            base_url,
            patience,
            http,
        })
    }

    /// What a call that failed halfway, or was dropped, has cost. It is given once.
    pub fn take_outlay(&self) -> Option<UnfinishedUsage> {
        self.note(None)
    }

    fn note(&self, unfinished_usage: Option<UnfinishedUsage>) -> Option<UnfinishedUsage> {
        std::mem::replace(
            &mut self
                .unfinished_usage
                .lock()
                .unwrap_or_else(PoisonError::into_inner),
            unfinished_usage,
        )
    }

    /// One try. `show` is given all of the reply's text each time it grows. The key is in nothing that comes out.
    pub async fn ask(
        &self,
        request: &Request<'_>,
        show: &(dyn Fn(String) + Sync),
    ) -> Result<Reply, ModelError> {
        match self.stream(request, show).await {
            Ok(reply) => Ok(reply.without(&self.key)),
            Err(error) => Err(self.explain(error).await.without(&self.key)),
        }
    }

    async fn stream(
        &self,
        request: &Request<'_>,
        show: &(dyn Fn(String) + Sync),
    ) -> Result<Reply, ModelError> {
        let (post, mut decoder) = self.post(request)?;
        let mut progressed = Instant::now();
        let mut patience = self.patience;
        let stalled = |_| ModelError::stalled(self.patience);
        let asked = Usage {
            uncached_input_tokens: request.estimate(),
            ..Usage::default()
        };
        self.note(Some(Reply::default().unfinished_usage(asked)));
        let response = timeout_at(progressed + patience, post.send())
            .await
            .map_err(stalled)?;
        let response = response.map_err(|error| {
            if error.is_connect() || error.is_builder() {
                self.note(None);
            }
            ModelError::unreachable(error)
        })?;
        // MiniMax sends its refusals as plain JSON under a 200.
        let is_json = response
            .headers()
            .get("content-type")
            .is_some_and(|it| it.as_bytes().starts_with(b"application/json"));
        if !response.status().is_success() || is_json {
            self.note(None);
            return Err(
                timeout_at(progressed + patience, ModelError::refused(response))
                    .await
                    .map_err(stalled)?,
            );
        }

        let mut received = 0;
        let bytes = response
            .bytes_stream()
            .map_err(ModelError::unreachable)
            .map(move |chunk| {
                received += chunk.as_ref().map_or(0, |chunk| chunk.len());
                if received > LONGEST_STREAM {
                    Err(ModelError::fatal("the model's reply is over 64 MiB"))
                } else {
                    chunk
                }
            });
        let mut events = std::pin::pin!(bytes.eventsource());
        let mut reply = Reply::default();
        while let Some(event) = timeout_at(progressed + patience, events.next())
            .await
            .map_err(|_| ModelError::stalled(patience))?
        {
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
            let frame: Value = serde_json::from_str(&data)
                .map_err(|_| ModelError::broken("has a malformed frame"))?;
            if !frame["error"].is_null()
                || frame["base_resp"]["status_code"]
                    .as_u64()
                    .is_some_and(|code| code != 0)
            {
                return Err(ModelError::reported(None, &data));
            }
            let size = reply.size();
            let said = reply.text.len();
            let was_thinking = decoder.is_thinking();
            let taken = decoder.take(&frame, &mut reply);
            self.note(Some(reply.unfinished_usage(asked)));
            taken?;
            // Pings are no progress, or an endpoint could hold a turn for ever.
            if reply.size() > size || (was_thinking && !decoder.is_thinking()) {
                progressed = Instant::now();
            }
            patience = self.patience
                * if decoder.is_thinking() {
                    PATIENCE_WITH_THINKING
                } else {
                    1
                };
            if reply.text.len() > said {
                show(self.key.hide_in_unfinished(&reply.text));
            }
            if frame["type"] == anthropic::LAST_FRAME
                || responses::LAST_FRAMES.contains(&text(&frame["type"]))
            {
                break;
            }
        }
        if !decoder.is_whole() {
            return Err(ModelError::broken("was cut short"));
        }
        self.note(None);
        reply.guess = reply.unfinished_usage(asked).guess;
        Ok(reply)
    }

    fn post(
        &self,
        request: &Request<'_>,
    ) -> Result<(reqwest::RequestBuilder, Box<dyn Decoder>), ModelError> {
        let (path, body, decoder): (_, _, Box<dyn Decoder>) = match self.protocol {
            Protocol::AnthropicMessages => (
                "/messages",
                anthropic::body(&self.name, self.effort, request),
                Box::new(anthropic::Frames::default()),
            ),
            _ if self.provider == "openai" && responses::serves(&self.name) => (
                "/responses",
                responses::body(&self.name, self.effort, request),
                Box::new(responses::Frames::default()),
            ),
            Protocol::ChatCompletions => (
                "/chat/completions",
                chat::body(self, request),
                Box::new(chat::Frames::default()),
            ),
        };
        Ok((self.call(reqwest::Method::POST, path)?.json(&body), decoder))
    }

    /// A request to the endpoint, with its key.
    fn call(
        &self,
        method: reqwest::Method,
        path: &str,
    ) -> Result<reqwest::RequestBuilder, ModelError> {
        let mut url = reqwest::Url::parse(&self.base_url).map_err(|error| {
            ModelError::fatal(format!("the endpoint's base URL is not valid: {error}"))
        })?;
        let is_anthropic = self.protocol == Protocol::AnthropicMessages;
        let key = self.key.expose().into_iter();
        url.set_path(&format!(
            "{}{}{path}",
            url.path().trim_end_matches('/'),
            if is_anthropic { "/v1" } else { "" }
        ));
        let call = self.http.request(method, url);
        Ok(match is_anthropic {
            true => key.fold(
                call.header("anthropic-version", anthropic::VERSION),
                |it, key| it.header("x-api-key", key),
            ),
            false => key.fold(call, |it, key| it.bearer_auth(key)),
        })
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
