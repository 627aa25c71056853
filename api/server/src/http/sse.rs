//! The graphql-sse protocol, in its distinct-connections mode: one operation for each response.

use std::io;

use axum::body::Body;
use axum::http::{HeaderName, header};
use axum::response::{IntoResponse, Response};
use futures::{Stream, StreamExt, stream};
use tokio::time::timeout;

use super::KEEP_ALIVE;
use super::accept::Format;
use super::execution::{Update, Updates};

const COMMENT: &str = ":\n\n";
/// A browser's `EventSource` ignores an event without a `data` field, and axum's `Sse` leaves out an empty one.
const COMPLETE: &str = "event: complete\ndata:\n\n";

pub(super) fn respond(updates: Updates) -> Response {
    let headers = [
        (header::CONTENT_TYPE, Format::EventStream.content_type()),
        // Otherwise nginx holds events back until its buffer is full.
        (HeaderName::from_static("x-accel-buffering"), "no"),
    ];
    (headers, Body::from_stream(frames(updates))).into_response()
}

/// An error breaks the connection, which tells a client to come back.
fn frames(updates: Updates) -> impl Stream<Item = io::Result<String>> {
    let events = stream::try_unfold(Some(updates), async |updates| {
        let Some(mut updates) = updates else {
            return Ok(None);
        };
        let frame = match timeout(KEEP_ALIVE, updates.next()).await {
            Err(_quiet) => COMMENT.to_owned(),
            Ok(Some(Update::Next(reply))) => {
                format!("event: next\ndata: {}\n\n", serde_json::to_string(&reply)?)
            }
            Ok(Some(Update::Complete)) => return Ok(Some((COMPLETE.to_owned(), None))),
            Ok(None) => return Err(io::ErrorKind::ConnectionAborted.into()),
        };
        Ok(Some((frame, Some(updates))))
    });
    // Some proxies pass the headers on only with the first bytes of the body.
    stream::iter([Ok(COMMENT.to_owned())]).chain(events)
}
