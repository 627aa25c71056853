//! Reads a request's body, up to a limit.

use axum::body::Body;
use axum::http::StatusCode;
use flightdeck_schema::error::bad_request;
use futures::StreamExt;

use super::refusal::Refusal;

/// A body that is too large is still read on for a while, and dropped. A sender who is cut off while it writes never
/// sees the answer.
pub(super) async fn read(body: Body, limit: usize, hint: &str) -> Result<Vec<u8>, Refusal> {
    let mut chunks = body.into_data_stream();
    let mut bytes = Vec::new();
    let mut size = 0;
    while size <= 2 * limit
        && let Some(chunk) = chunks.next().await
    {
        let chunk = chunk.map_err(|error| {
            Refusal::malformed(bad_request(
                format!("the body cannot be read: {error}"),
                "send the request again.",
            ))
        })?;
        size += chunk.len();
        if size <= limit {
            bytes.extend_from_slice(&chunk);
        }
    }
    let too_large = || bad_request(format!("the body is larger than {} MiB", limit >> 20), hint);
    if size <= limit {
        Ok(bytes)
    } else {
        Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, too_large()))
    }
}
