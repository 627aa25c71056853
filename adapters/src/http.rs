//! The one place where HTTP clients are set up.

use std::error::Error;
use std::time::Duration;

use chrono::{DateTime, Utc};
use flightdeck_domain::boxed;
use reqwest::header::HeaderMap;
use reqwest::{ClientBuilder, Url};

const YEAR_SECONDS: f64 = 365.0 * 86_400.0;

/// A client for requests to `url`. It follows no redirect, since that could carry a key to another server.
pub fn builder(url: &str) -> ClientBuilder {
    // It fails only when a provider is installed already.
    #[allow(
        deprecated,
        reason = "the other provider needs more than a C compiler to build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("flightdeck/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(10));
    // A proxy cannot reach this machine's loopback, and must not be handed the keys that are meant for it.
    if Url::parse(url)
        .is_ok_and(|url| matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")))
    {
        builder = builder.no_proxy();
    }
    if url.starts_with("http:") {
        // Otherwise the system's certificates are loaded, which is slow, and fails where there are none.
        builder = builder.tls_certs_only([]);
    }
    builder
}

/// A reply's body, up to the piece that takes it past `limit`.
#[boxed]
pub async fn opening_of(mut response: reqwest::Response, limit: usize) -> reqwest::Result<Vec<u8>> {
    let mut body = Vec::new();
    while body.len() <= limit
        && let Some(piece) = response.chunk().await?
    {
        body.extend(piece);
    }
    Ok(body)
}

/// The innermost cause, which says the most. It never quotes the URL, which may hold a key.
pub fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

/// How long a reply asks its sender to wait.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let number = |name: &str| header(name)?.parse::<f64>().ok();
    let date = || {
        Some(
            (DateTime::parse_from_rfc2822(header("retry-after")?)
                .ok()?
                .to_utc()
                - Utc::now())
            .as_seconds_f64(),
        )
    };
    let seconds = number("retry-after-ms")
        .map(|ms| ms / 1000.0)
        .or_else(|| number("retry-after"))
        .or_else(date)?;
    Duration::try_from_secs_f64(seconds.clamp(0.0, YEAR_SECONDS)).ok()
}
