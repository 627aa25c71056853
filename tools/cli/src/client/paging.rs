//! Walks a connection a page at a time.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Client, http};
use crate::failure::Refusal;

/// The most that the server gives at once.
const PAGE: usize = 100;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<T> {
    nodes: Vec<T>,
    page_info: PageInfo,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

/// A query that takes `$first` and `$after`, and selects `nodes` and `pageInfo { ...Paging }` of a connection.
pub struct Pages<'a> {
    client: &'a Client,
    query: &'a str,
    variables: Value,
    /// Where the connection lies in the query's one field, as a JSON pointer.
    pointer: &'a str,
    is_done: bool,
    /// What the last reply held around the connection's nodes.
    pub around: Value,
}

impl Client {
    pub fn pages<'a>(&'a self, query: &'a str, mut variables: Value, pointer: &'a str) -> Pages<'a> {
        variables["first"] = json!(PAGE);
        Pages { client: self, query, variables, pointer, is_done: false, around: Value::Null }
    }
}

impl Pages<'_> {
    /// There are no pages when the connection's owner is null.
    pub async fn next<T: DeserializeOwned>(&mut self) -> Result<Option<Vec<T>>, Refusal> {
        if self.is_done {
            return Ok(None);
        }
        self.around = self.client.query(self.query, self.variables.clone()).await?;
        let Some(connection) = self.around.pointer_mut(self.pointer) else { return Ok(None) };
        let page = json!({ "nodes": connection.get_mut("nodes").map(Value::take), "pageInfo": connection["pageInfo"] });
        let page: Page<T> = serde_json::from_value(page).map_err(http::unreadable)?;
        self.is_done = !page.page_info.has_next_page;
        self.variables["after"] = json!(page.page_info.end_cursor);
        Ok(Some(page.nodes))
    }

    /// The next page, with no more than `most` nodes.
    pub async fn next_of<T: DeserializeOwned>(&mut self, most: usize) -> Result<Option<Vec<T>>, Refusal> {
        self.variables["first"] = json!(PAGE.min(most));
        self.next().await
    }

    pub async fn up_to<T: DeserializeOwned>(mut self, limit: usize) -> Result<Vec<T>, Refusal> {
        let mut nodes = Vec::new();
        while nodes.len() < limit
            && let Some(page) = self.next_of(limit - nodes.len()).await?
        {
            nodes.extend(page);
        }
        Ok(nodes)
    }

    pub async fn all<T: DeserializeOwned>(self) -> Result<Vec<T>, Refusal> {
        self.up_to(usize::MAX).await
    }
}
