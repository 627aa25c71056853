//! Relay paging. A cursor is the position, or the index, of its node.

use async_graphql::SimpleObject;
use flightdeck_adapters::store::EventFilter;
use flightdeck_domain::{Position, Problem};

use crate::Result;

const DEFAULT_SIZE: i32 = 50;
const LARGEST_SIZE: i32 = 100;

/// The page that a caller asked for.
pub struct Page {
    size: usize,
    pub after: Option<i64>,
    /// Set for a page that is counted back from this cursor.
    before: Option<i64>,
}

/// A size and a cursor.
type Asked = (Option<i32>, Option<String>);

fn read((size, cursor): Asked, [sized, from, source]: [&str; 3]) -> Result<(usize, Option<i64>)> {
    let size = size.unwrap_or(DEFAULT_SIZE);
    if !(0..=LARGEST_SIZE).contains(&size) {
        let hint = format!("ask for fewer, and pass `pageInfo.{source}` as `{from}` for the rest.");
        return Err(Problem::invalid(
            format!("`{sized}` is {size}, and a page holds 0 to {LARGEST_SIZE}"),
            hint,
        )
        .into());
    }
    let malformed = || {
        Problem::invalid(
            format!("`{from}` is not a cursor"),
            "pass one that this list gave out.",
        )
    };
    let cursor = cursor.map(|cursor| {
        cursor
            .parse()
            .ok()
            .filter(|cursor| *cursor >= 0)
            .ok_or_else(malformed)
    });
    Ok((size as usize, cursor.transpose()?))
}

impl Page {
    pub fn new(first: Option<i32>, after: Option<String>) -> Result<Self> {
        let (size, after) = read((first, after), ["first", "after", "endCursor"])?;
        Ok(Self {
            size,
            after,
            before: None,
        })
    }

    /// For a list of events, which can be read from its end too.
    pub fn either_way(forwards: Asked, backwards: Asked) -> Result<Self> {
        match (forwards, backwards) {
            ((first, after), (None, None)) => Self::new(first, after),
            ((None, None), backwards) => {
                let (size, before) = read(backwards, ["last", "before", "startCursor"])?;
                Ok(Self {
                    size,
                    after: None,
                    before: before.or(Some(i64::MAX)),
                })
            }
            _ => Err(Problem::invalid(
                "a page goes one way",
                "give `first` and `after`, or `last` and `before`.",
            )
            .into()),
        }
    }

    /// One more than the page holds, which tells whether there is another.
    pub fn limit(&self) -> usize {
        self.size + 1
    }

    pub fn position(&self) -> Position {
        Position(self.after.unwrap_or_default())
    }

    /// The events beyond the cursor, and none past `through`.
    pub fn window(&self, through: Option<Position>) -> EventFilter {
        let through = through
            .into_iter()
            .chain(self.before.map(|before| Position(before - 1)))
            .min();
        EventFilter {
            after: self.position(),
            through,
            newest_first: self.before.is_some(),
            ..EventFilter::default()
        }
    }

    /// `found` are up to [`Self::limit`] nodes, each with its cursor, in the direction of the page.
    pub fn fill<T>(&self, found: impl IntoIterator<Item = (i64, T)>) -> Filled<T> {
        let mut found = found
            .into_iter()
            .map(|(cursor, node)| (cursor.to_string(), node));
        let mut items: Vec<_> = found.by_ref().take(self.size).collect();
        let has_more = found.next().is_some();
        let is_backwards = self.before.is_some();
        if is_backwards {
            items.reverse();
        }
        let cursor = |item: Option<&(String, T)>| item.map(|(cursor, _)| cursor.clone());
        let info = PageInfo {
            has_next_page: has_more && !is_backwards,
            has_previous_page: has_more && is_backwards,
            start_cursor: cursor(items.first()),
            end_cursor: cursor(items.last()),
        };
        Filled { items, info }
    }
}

pub struct Filled<T> {
    pub items: Vec<(String, T)>,
    pub info: PageInfo,
}

/// Where a page lies in its list.
#[derive(SimpleObject)]
pub struct PageInfo {
    /// Whether more follows. It is false for a page that was asked for with `last` or `before`.
    has_next_page: bool,
    /// Whether more precedes a page that was asked for with `last` or `before`. It is false for any other.
    has_previous_page: bool,
    /// The cursor of the page's first item.
    start_cursor: Option<String>,
    /// The cursor of the page's last item. Pass it as `after` for the next page.
    end_cursor: Option<String>,
}

/// Declares a connection and its edge. A connection may carry a second value, for the further fields given.
macro_rules! connection {
    ($name:ident, $edge:ident, $node:ty $(, $extra:ty, { $($field:tt)* })?) => {
        pub struct $name(pub $crate::page::Filled<$node> $(, pub $extra)?);

        /// One page of a list. It holds 50 items unless `first` asks for another number, up to 100.
        #[async_graphql::Object]
        impl $name {
            /// The items, each with its cursor.
            async fn edges(&self) -> Vec<$edge<'_>> {
                self.0.items.iter().map(|(cursor, node)| $edge { cursor, node }).collect()
            }

            /// The items alone.
            async fn nodes(&self) -> Vec<&$node> {
                self.0.items.iter().map(|(_, node)| node).collect()
            }

            /// Whether more follows, and from where.
            async fn page_info(&self) -> &$crate::page::PageInfo {
                &self.0.info
            }

            $($($field)*)?
        }

        /// An item of a list, and its place there.
        #[derive(async_graphql::SimpleObject)]
        pub struct $edge<'a> {
            /// Pass it as `after` for the items that follow this one.
            cursor: &'a str,
            /// The item.
            node: &'a $node,
        }
    };
}
pub(crate) use connection;
