//! One GraphQL request over HTTP, and what its reply means.

use std::error::Error;

use flightdeck_adapters::runner::RunMark;
use flightdeck_core::RUN_HEADER;
use flightdeck_domain::{Code, Problem};
use reqwest::header::{HeaderMap, HeaderName};
use reqwest::{Response, StatusCode, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::failure::Refusal;

#[derive(Clone)]
pub struct Endpoint {
    /// The server's own URL, with no slash at its end.
    pub url: String,
    token: String,
    http: reqwest::Client,
}

impl Endpoint {
    /// `is_local` keeps a proxy from being handed the token of a server on this machine.
    pub fn new(url: &str, token: &str, is_local: bool) -> Result<Self, Problem> {
        let mut builder = flightdeck_adapters::http::builder(url);
        if is_local {
            builder = builder.no_proxy();
        }
        if let Some(Ok(mark)) = RunMark::own().map(|mark| mark.to_string().parse()) {
            builder = builder.default_headers(HeaderMap::from_iter([(
                HeaderName::from_static(RUN_HEADER),
                mark,
            )]));
        }
        let http = builder.build().map_err(|error| {
            let hint = "install the system's CA certificates, and check the proxy variables.";
            Problem::new(
                Code::ServerUnavailable,
                format!("cannot set up HTTP: {}", root_cause(&error)),
                hint,
            )
        })?;
        Ok(Self {
            url: url.to_owned(),
            token: token.to_owned(),
            http,
        })
    }

    pub async fn post(&self, body: &Value, accept: &str) -> Result<Response, Refusal> {
        let request = self
            .http
            .post(format!("{}/graphql", self.url))
            .bearer_auth(&self.token);
        request
            .header(reqwest::header::ACCEPT, accept)
            .json(body)
            .send()
            .await
            .map_err(|error| self.lost(&error))
    }

    /// The value of the one field that `body` asks for.
    pub async fn request(&self, body: &Value) -> Result<Value, Refusal> {
        self.read(
            self.post(body, "application/graphql-response+json, application/json")
                .await?,
        )
        .await
    }

    pub async fn read<T: DeserializeOwned>(&self, response: Response) -> Result<T, Refusal> {
        let status = response.status();
        let bytes = response.bytes().await.map_err(|error| self.lost(&error))?;
        match serde_json::from_slice::<Reply>(&bytes) {
            Ok(reply) if reply.data.is_some() || !reply.errors.is_empty() => reply.into_field(),
            _ => Err(self.not_graphql(status)),
        }
    }

    /// A refusal in front of the endpoint, such as that of a token, has the form of GraphQL's errors.
    pub async fn mcp(&self, request: &Value, headers: &[(&str, &str)]) -> Result<Value, Refusal> {
        let post = self
            .http
            .post(format!("{}/mcp", self.url))
            .bearer_auth(&self.token)
            .json(request);
        let post = headers
            .iter()
            .fold(post, |post, (name, value)| post.header(*name, *value));
        let response = post
            .header(
                reqwest::header::ACCEPT,
                "application/json, text/event-stream",
            )
            .send()
            .await;
        let response = response.map_err(|error| self.lost(&error))?;
        let status = response.status();
        let bytes = response.bytes().await.map_err(|error| self.lost(&error))?;
        match (
            serde_json::from_slice::<Value>(&bytes),
            serde_json::from_slice::<Reply>(&bytes),
        ) {
            (Ok(reply), _) if reply["jsonrpc"].is_string() => Ok(reply),
            (_, Ok(reply)) if !reply.errors.is_empty() => reply.into_field(),
            _ if matches!(status.as_u16(), 400 | 415 | 422) => {
                let cause = flightdeck_domain::headline(&String::from_utf8_lossy(&bytes), 200);
                Err(Refusal::new(
                    Code::BadRequest,
                    cause,
                    "send a request of the Model Context Protocol.",
                ))
            }
            _ => Err(self.not_graphql(status)),
        }
    }

    pub async fn fetch(&self, path: &str) -> Result<Vec<u8>, Refusal> {
        let response = self
            .http
            .get(format!("{}/{}", self.url, path.trim_start_matches('/')))
            .bearer_auth(&self.token)
            .send()
            .await;
        match response.map_err(|error| self.lost(&error))? {
            found if found.status().is_success() => Ok(found
                .bytes()
                .await
                .map_err(|error| self.lost(&error))?
                .into()),
            refused => self.read(refused).await,
        }
    }

    pub fn lost(&self, error: &dyn Error) -> Refusal {
        let message = format!(
            "cannot reach the server at {}: {}",
            self.url,
            root_cause(error)
        );
        Refusal::new(
            Code::ServerUnavailable,
            message,
            "check that it is running. `flightdeck doctor` tells more.",
        )
    }

    fn not_graphql(&self, status: StatusCode) -> Refusal {
        let (code, hint) = match status {
            StatusCode::UNAUTHORIZED => (Code::Unauthenticated, "check FLIGHTDECK_TOKEN."),
            StatusCode::FORBIDDEN => (
                Code::Forbidden,
                "add the name in the URL to the server's `allowed_hosts`.",
            ),
            StatusCode::PAYLOAD_TOO_LARGE => {
                (Code::InvalidInput, "send less text, or put it in a file.")
            }
            _ if status.is_server_error() => {
                (Code::ServerUnavailable, "check that the server is running.")
            }
            _ => (
                Code::BadRequest,
                "check that FLIGHTDECK_URL is the address of a Flightdeck server.",
            ),
        };
        Refusal::new(
            code,
            format!("{} answered with {status}, and not with GraphQL", self.url),
            hint,
        )
    }
}

fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host
            .parse::<std::net::IpAddr>()
            .is_ok_and(|address| address.is_loopback())
}

#[derive(Deserialize)]
pub struct Reply {
    data: Option<serde_json::Map<String, Value>>,
    #[serde(default)]
    errors: Vec<ReplyError>,
}

#[derive(Deserialize)]
struct ReplyError {
    message: String,
    #[serde(default)]
    extensions: Extensions,
}

#[derive(Default, Deserialize)]
struct Extensions {
    code: Option<String>,
    cause: Option<String>,
    hint: Option<String>,
}

const MISMATCH: &str = "the server may be of another version. `flightdeck doctor` tells.";

impl Reply {
    pub fn into_field<T: DeserializeOwned>(self) -> Result<T, Refusal> {
        if let Some(ReplyError {
            message,
            extensions,
        }) = self.errors.into_iter().next()
        {
            return Err(Refusal {
                code: extensions
                    .code
                    .unwrap_or_else(|| Code::BadRequest.to_string()),
                message: extensions.cause.unwrap_or(message).as_str().into(),
                hint: extensions.hint.as_deref().unwrap_or(MISMATCH).into(),
            });
        }
        super::typed(
            self.data
                .unwrap_or_default()
                .into_values()
                .next()
                .unwrap_or_default(),
        )
    }
}

pub fn unreadable(error: serde_json::Error) -> Refusal {
    Refusal::new(
        Code::Internal,
        format!("cannot read the server's reply: {error}"),
        MISMATCH,
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_loopback_counts_as_this_machine() {
        let is_local = |host| super::is_loopback(&format!("http://{host}:4790").parse().unwrap());
        assert_eq!(
            ["127.0.0.1", "127.8.0.1", "[::1]", "LocalHost"].map(is_local),
            [true; 4]
        );
        assert_eq!(
            [
                "192.0.2.1",
                "localhost.example.com",
                "127.0.0.1.example.com"
            ]
            .map(is_local),
            [false; 3]
        );
    }
}
