//! Signs and sends one message, as the Standard Webhooks specification lays down.

use std::time::Duration;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use chrono::{TimeDelta, Utc};
use flightdeck_domain::{Credential, Problem, boxed};
use reqwest::Url;
use ring::hmac;

use crate::host::Environment;
use crate::{credential, http};

const TIMEOUT: Duration = Duration::from_secs(15);
const LONGEST_URL: usize = 2048;

/// The key that an endpoint checks its messages with.
pub struct SigningKey(hmac::Key);

impl SigningKey {
    /// A refusal never quotes the secret.
    #[boxed]
    pub async fn of(
        secret: &Credential,
        environment: &Environment,
        known: &crate::secrets::KnownSecrets,
    ) -> Result<Self, Problem> {
        let text =
            credential::resolve(secret, environment)
                .await
                .map_err(|problem| match secret {
                    Credential::Env(name) => Problem {
                        hint: format!("start the server with {name} set, or use `file:PATH`.")
                            .as_str()
                            .into(),
                        ..problem
                    },
                    Credential::File(_) => problem,
                })?;
        let bytes = text
            .strip_prefix("whsec_")
            .and_then(|encoded| BASE64_STANDARD.decode(encoded).ok());
        let bytes = bytes
            .filter(|bytes| (24..=64).contains(&bytes.len()))
            .ok_or_else(|| {
                let message =
                    format!("`{secret}` does not hold `whsec_` and 24 to 64 bytes in base64");
                Problem::invalid(
                    message,
                    "make one with `echo whsec_$(openssl rand -base64 32)`.",
                )
            })?;
        known.learn(&text);
        Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, &bytes)))
    }

    fn sign(&self, id: &str, timestamp: i64, body: &str) -> String {
        let tag = hmac::sign(&self.0, format!("{id}.{timestamp}.{body}").as_bytes());
        format!("v1,{}", BASE64_STANDARD.encode(tag))
    }
}

/// What came of one try.
pub struct Answer {
    pub status: Option<u16>,
    pub failure: Option<String>,
    pub retry_after: Option<TimeDelta>,
}

impl Answer {
    pub fn none(cause: String) -> Self {
        Self {
            status: None,
            failure: Some(cause),
            retry_after: None,
        }
    }
}

/// A client for one endpoint.
pub struct Sender {
    client: reqwest::Client,
    url: Url,
}

impl Sender {
    /// A refusal never quotes the URL, which may hold a key.
    pub fn to(url: &str) -> Result<Self, Problem> {
        let refuse = |why: &str| {
            Problem::invalid(
                format!("the webhook's URL {why}"),
                "write it as in `https://example.com/hook`.",
            )
        };
        let url = Url::parse(url).map_err(|error| refuse(&format!("cannot be read: {error}")))?;
        if !["http", "https"].contains(&url.scheme()) || url.as_str().len() > LONGEST_URL {
            return Err(refuse("is not `http` or `https`, or is over 2,048 bytes"));
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(refuse(
                "holds a user or a password, which the log would keep",
            ));
        }
        let client = http::builder(url.as_str()).timeout(TIMEOUT).build();
        Ok(Self {
            client: client
                .map_err(|error| refuse(&format!("cannot be used: {}", http::cause(error))))?,
            url,
        })
    }

    /// The answer's body is never read.
    #[boxed]
    pub async fn send(&self, key: &SigningKey, id: &str, body: String) -> Answer {
        let timestamp = Utc::now().timestamp();
        let request = self
            .client
            .post(self.url.clone())
            .header("content-type", "application/json")
            .header("webhook-id", id);
        let request = request
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", key.sign(id, timestamp, &body));
        let response = match request.body(body).send().await {
            Ok(response) => response,
            Err(error) => return Answer::none(http::cause(error)),
        };
        let status = response.status();
        let asked = http::retry_after(response.headers());
        Answer {
            status: Some(status.as_u16()),
            failure: (!status.is_success()).then(|| format!("the endpoint answered {status}")),
            retry_after: asked.and_then(|asked| TimeDelta::from_std(asked).ok()),
        }
    }
}
