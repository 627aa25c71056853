//! One answer of a forge.

use std::sync::Arc;

use reqwest::header::{HeaderMap, LINK};
use reqwest::{StatusCode, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Result;
use super::error::unreadable;

#[derive(Clone)]
pub(super) struct Reply {
    /// After any redirects.
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Arc<[u8]>,
}

impl Reply {
    pub fn header(&self, name: impl reqwest::header::AsHeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(unreadable)
    }

    pub fn message(&self) -> String {
        let body: Value = self.json().unwrap_or_default();
        let details = body["errors"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|error| {
                let coded = || {
                    Some(format!(
                        "{} is {}",
                        error["field"].as_str()?,
                        error["code"].as_str()?
                    ))
                };
                error["message"]
                    .as_str()
                    .or(error.as_str())
                    .map(str::to_owned)
                    .or_else(coded)
            });
        let message = body["message"]
            .as_str()
            .or(self.status.canonical_reason())
            .unwrap_or_default();
        Vec::from_iter([message.to_owned()].into_iter().chain(details)).join(": ")
    }

    /// Some of Gitea's lists have only a count. Its links are to its public address, which need not be the one in use.
    pub fn next_page(&self, pages: usize, items: usize) -> Option<Url> {
        let link = self
            .header(LINK)
            .into_iter()
            .flat_map(|links| links.split('<'))
            .find_map(|link| {
                let (url, relation) = link.split_once('>')?;
                self.url
                    .join(url)
                    .ok()
                    .filter(|_| relation.contains("rel=\"next\""))
            });
        let mut next = self.url.clone();
        match link {
            Some(link) if link.origin() == next.origin() => return Some(link),
            Some(link) => next.set_query(link.query()),
            None if self.header("x-total-count")?.parse::<usize>().ok()? > items => {
                let others = self.url.query_pairs().filter(|(name, _)| name != "page");
                next.query_pairs_mut()
                    .clear()
                    .extend_pairs(others)
                    .append_pair("page", &(pages + 1).to_string());
            }
            None => return None,
        }
        Some(next)
    }

    /// What a 304 says of the rate limit is new, and the rest is as it was.
    pub fn refreshed_by(self, mut fresh: Self) -> Self {
        if let Some(link) = self
            .headers
            .get(LINK)
            .filter(|_| !fresh.headers.contains_key(LINK))
        {
            fresh.headers.insert(LINK, link.clone());
        }
        Self {
            headers: fresh.headers,
            ..self
        }
    }
}

#[cfg(test)]
mod mangled {
    use flightdeck_mangling::{mangled, seeded};
    use proptest::prelude::*;

    use super::*;

    const LINKS: &[&str] = &[
        r#"<https://b.test/x?page=1>; rel="prev", <https://b.test/x?page=2>; rel="next""#,
        r#"</y?a>; rel="next""#,
    ];

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_next_page_is_never_on_another_site(link in mangled(LINKS)) {
            let (url, body) = (Url::parse("https://a.test/x").unwrap(), Arc::default());
            let headers = HeaderMap::from_iter(link.parse().ok().map(|link| (LINK, link)));
            let reply = Reply { url, status: StatusCode::OK, headers, body };
            prop_assert!(reply.next_page(1, 1).is_none_or(|next| next.origin() == reply.url.origin()));
        }
    }
}
