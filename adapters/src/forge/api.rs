//! Requests to one repository: paging, ETags, redirects, retries and pacing.
//!
//! A POST is repeated only when the forge has said that it did nothing. Otherwise whoever sent it must look first.

use std::time::Duration;

use chrono::Utc;
use flightdeck_domain::forge::Address;
use flightdeck_domain::{boxed, headline};
use reqwest::header::{ETAG, IF_NONE_MATCH, LOCATION};
use reqwest::{Method, StatusCode, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::Instant;

use super::connection::{ForgeConnection, locked};
use super::error::{unreachable, unreadable};
use super::reply::Reply;
use super::{Dialect, ForgeError, Query, Result};

const RETRIES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(800)];
/// Redirects and short rate limits, together.
const MOST_DETOURS: usize = 6;
/// A longer wait is an error, so that it shows.
const SHORT_WAIT: Duration = Duration::from_secs(3);
const WRITE_GAP: Duration = Duration::from_secs(1);
const LARGEST_REPLY: usize = 64 << 20;
const MOST_PAGES: usize = 1000;

pub(super) struct Api {
    pub address: Address,
    pub dialect: &'static dyn Dialect,
    pub token: String,
    line: ForgeConnection,
}

impl Api {
    pub fn new(
        address: Address,
        dialect: &'static dyn Dialect,
        token: String,
        line: ForgeConnection,
    ) -> Self {
        Self {
            address,
            dialect,
            token,
            line,
        }
    }

    /// Hold it from looking for a label or a milestone until it is made. Gitea would make a twin.
    pub async fn naming(&self) -> tokio::sync::MutexGuard<'_, ()> {
        self.line.0.naming.lock().await
    }

    pub fn owner(&self) -> &str {
        self.address
            .repository
            .split('/')
            .next()
            .unwrap_or_default()
    }

    /// `path` is under the repository, unless it starts with `~`, which is the API's root.
    fn url(&self, path: &str) -> Result<Url> {
        let Address {
            url, repository, ..
        } = &self.address;
        let whole = path
            .strip_prefix('~')
            .map_or(format!("{url}/repos/{repository}{path}"), |path| {
                format!("{url}{path}")
            });
        Url::parse(&whole).map_err(unreadable)
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        Ok(self.get_following(path).await?.0)
    }

    /// Also says whether it has moved.
    #[boxed]
    pub async fn get_following<T: DeserializeOwned>(&self, path: &str) -> Result<(T, bool)> {
        let url = self.url(path)?;
        let reply = self.request(Method::GET, url.clone(), None).await?;
        Ok((reply.json()?, reply.url != url))
    }

    pub async fn list<T: DeserializeOwned>(&self, path: &str, query: Query) -> Result<Vec<T>> {
        self.list_while((path, ""), query, |_| true).await
    }

    /// The list lies at the JSON `pointer` of each page. It stops after a page whose last item fails `goes_on`.
    pub async fn list_while<T: DeserializeOwned>(
        &self,
        (path, pointer): (&str, &str),
        query: Query,
        goes_on: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>> {
        let mut url = self.url(path)?;
        let mut items = Vec::new();
        url.query_pairs_mut()
            .extend_pairs(query)
            .extend_pairs(self.dialect.first_page());
        for pages in 1..=MOST_PAGES {
            let reply = self.request(Method::GET, url, None).await?;
            let list = reply
                .json::<Value>()?
                .pointer_mut(pointer)
                .map(Value::take)
                .unwrap_or_default();
            // Gitea writes an empty list as null.
            let page = serde_json::from_value::<Option<Vec<T>>>(list)
                .map_err(unreadable)?
                .unwrap_or_default();
            let wants_more = page.last().is_some_and(&goes_on);
            items.extend(page);
            match reply.next_page(pages, items.len()).filter(|_| wants_more) {
                Some(next) => url = next,
                None => return Ok(items),
            }
        }
        Err(unreadable(format!("{path} has over {MOST_PAGES} pages")))
    }

    #[boxed]
    pub async fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Value,
    ) -> Result<T> {
        let mut last = self.line.0.writing.lock().await;
        if let Some(last) = last.filter(|_| locked(&self.line.0.limits).are_on) {
            tokio::time::sleep_until(last + WRITE_GAP).await;
        }
        let reply = self.request(method, self.url(path)?, Some(&body)).await;
        *last = Some(Instant::now());
        reply?.json()
    }

    async fn request(&self, method: Method, mut url: Url, body: Option<&Value>) -> Result<Reply> {
        for _ in 0..MOST_DETOURS {
            match self
                .line
                .quiet_until()
                .and_then(|until| (until - Utc::now()).to_std().ok())
            {
                Some(wait) if wait > SHORT_WAIT => return Err(ForgeError::Limited),
                Some(wait) => tokio::time::sleep(wait).await,
                None => {}
            }
            let reply = self.persist(&method, &url, body).await?;
            let said = if reply.status.is_success() {
                String::new()
            } else {
                reply.message().replace(&self.token, "[token]")
            };
            if locked(&self.line.0.limits).note(reply.status, &reply.headers, &said, Utc::now()) {
                continue;
            }
            let told = format!("{} ({})", headline(&said, 300), reply.status.as_u16());
            return Err(match reply.status.as_u16() {
                200..=299 => return Ok(reply),
                // The method and the body are kept: Gitea answers 301 to a write on a repository that was renamed.
                301 | 302 | 307 | 308 => {
                    match reply.header(LOCATION).and_then(|to| url.join(to).ok()) {
                        Some(to) if to.origin() == url.origin() => {
                            url = to;
                            continue;
                        }
                        _ => unreadable(
                            "it redirects to another site, which must not be given the token",
                        ),
                    }
                }
                401 => ForgeError::BadToken(told),
                403 | 423 => match reply
                    .headers
                    .get("x-accepted-github-permissions")
                    .and_then(|it| it.to_str().ok())
                {
                    Some(needed) => {
                        ForgeError::Forbidden(format!("{told}. It takes {}", headline(needed, 200)))
                    }
                    None => ForgeError::Forbidden(told),
                },
                404 | 410 => ForgeError::Missing(format!("{method} {}: {told}", url.path())),
                408 | 500.. => ForgeError::Unreachable(told),
                _ => ForgeError::Refused(told),
            });
        }
        Err(if self.line.quiet_until().is_some() {
            ForgeError::Limited
        } else {
            unreadable("it keeps redirecting")
        })
    }

    async fn persist(&self, method: &Method, url: &Url, body: Option<&Value>) -> Result<Reply> {
        for pause in RETRIES.into_iter().filter(|_| method != Method::POST) {
            match self.once(method, url, body).await {
                Ok(reply) if !reply.status.is_server_error() => return Ok(reply),
                _ => tokio::time::sleep(pause).await,
            }
        }
        self.once(method, url, body).await
    }

    async fn once(&self, method: &Method, url: &Url, body: Option<&Value>) -> Result<Reply> {
        let cached = locked(&self.line.0.cache)
            .get(url)
            .filter(|_| method == Method::GET)
            .cloned();
        let mut request = self.line.0.client.request(method.clone(), url.clone());
        for (name, value) in self.dialect.headers(&self.token) {
            request = request.header(name, value);
        }
        if let Some(tag) = cached.as_ref().and_then(|cached| cached.headers.get(ETAG)) {
            request = request.header(IF_NONE_MATCH, tag);
        }
        if let Some(body) = body {
            request = request.json(body);
        }
        let mut response = request
            .send()
            .await
            .map_err(|error| match error.is_builder() {
                true => ForgeError::BadToken(
                    "it holds a line break, or something else that no header can".into(),
                ),
                false => unreachable(error),
            })?;
        let status = response.status();
        let headers = response.headers().clone();
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            bytes.extend(chunk);
            if bytes.len() > LARGEST_REPLY {
                return Err(unreadable("it is over 64 MiB"));
            }
        }
        let reply = Reply {
            url: url.clone(),
            status,
            headers,
            body: bytes.into(),
        };
        if let Some(cached) = cached.filter(|_| status == StatusCode::NOT_MODIFIED) {
            return Ok(cached.refreshed_by(reply));
        }
        if method == Method::GET
            && status.is_success()
            && reply.headers.contains_key(ETAG)
            && !self.may_grow(&reply)
        {
            self.line.remember(url.clone(), &reply);
        }
        Ok(reply)
    }

    /// A last page that is full keeps its ETag when another page comes after it, so a 304 would hide that one.
    fn may_grow(&self, reply: &Reply) -> bool {
        let size = self
            .dialect
            .first_page()
            .first()
            .and_then(|(_, size)| size.parse().ok());
        let items = || {
            reply
                .json::<Vec<serde::de::IgnoredAny>>()
                .ok()
                .map(|items| items.len())
        };
        reply.next_page(1, usize::MAX).is_none() && items() == size
    }
}
