//! Walks a connection a page at a time.

use std::marker::PhantomData;

use cynic::QueryFragment;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Client, Operation, Request, typed};
use crate::failure::Refusal;
use crate::reply::memory::Warning;
use crate::schema;

/// The most that the server gives at once.
pub const PAGE: u32 = 100;

/// One reply to a `paged_query`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    nodes: Vec<T>,
    page_info: PageInfo,
    #[serde(default)]
    warnings: Vec<Warning>,
}

#[derive(QueryFragment)]
pub struct PageInfo {
    pub has_next_page: bool,
    pub end_cursor: Option<String>,
}

/// A connection whose nodes are `T`, as far as it has been read.
pub struct Pages<'a, T> {
    client: &'a Client,
    request: Request,
    is_done: bool,
    /// Those of the last page. Only the connections that read notes have any.
    pub warnings: Vec<Warning>,
    nodes: PhantomData<T>,
}

impl Client {
    pub fn pages<T>(&self, query: impl Operation<schema::Query, Reply = Page<T>>) -> Pages<'_, T> {
        Pages {
            client: self,
            request: query.request(),
            is_done: false,
            warnings: Vec::new(),
            nodes: PhantomData,
        }
    }
}

impl<T: DeserializeOwned> Pages<'_, T> {
    /// There are no pages when the connection's owner is null.
    pub async fn next(&mut self) -> Result<Option<Vec<T>>, Refusal> {
        self.next_of(usize::MAX).await
    }

    /// The next page, with no more than `most` nodes.
    async fn next_of(&mut self, most: usize) -> Result<Option<Vec<T>>, Refusal> {
        if self.is_done {
            return Ok(None);
        }
        self.request.body["variables"]["first"] = most.min(PAGE as usize).into();
        let Some(page) = typed::<Option<Page<T>>>(self.client.send(&self.request).await?)? else {
            return Ok(None);
        };
        self.is_done = !page.page_info.has_next_page;
        self.request.body["variables"]["after"] = page.page_info.end_cursor.into();
        self.warnings = page.warnings;
        Ok(Some(page.nodes))
    }

    pub async fn up_to(&mut self, limit: usize) -> Result<Vec<T>, Refusal> {
        let mut nodes = Vec::new();
        while nodes.len() < limit
            && let Some(page) = self.next_of(limit - nodes.len()).await?
        {
            nodes.extend(page);
        }
        Ok(nodes)
    }

    pub async fn all(mut self) -> Result<Vec<T>, Refusal> {
        self.up_to(usize::MAX).await
    }
}
