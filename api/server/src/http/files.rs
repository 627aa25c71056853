//! `/files/HOLDER/NAME`: an artifact of a delivery or an attachment of a message, whole or one range of it.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use flightdeck_domain::{Code, Problem};
use flightdeck_team::stored_file;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::Server;
use super::bearer::Bearer;
use super::refusal::Refusal;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

fn refusal(problem: Problem) -> Refusal {
    let status = match problem.code {
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::Forbidden => StatusCode::FORBIDDEN,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    };
    Refusal::new(status, problem)
}

/// It is always a download, since an agent wrote it and a browser must not run it.
pub(super) async fn serve(
    State(server): State<Arc<Server>>,
    Path((holder, name)): Path<(String, String)>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let Bearer { actor, .. } = Bearer::of_request(&server.app, &headers).await?;
    let (repo, file) = stored_file(&server.app.core, &actor, &holder, &name)
        .await
        .map_err(refusal)?;
    let tag = format!("\"{}\"", file.blob);
    // A range that cannot be read, several at once, or one of another version, is answered with the whole.
    let asked = headers.get(header::RANGE).filter(|_| {
        headers
            .get(header::IF_RANGE)
            .is_none_or(|known| *known == tag)
    });
    let asked =
        asked.and_then(|range| http_range_header::parse_range_header(range.to_str().ok()?).ok());
    let range = match asked
        .filter(|asked| asked.ranges.len() == 1)
        .map(|asked| asked.validate(file.bytes))
    {
        Some(Ok(mut ranges)) if ranges.iter().all(|range| *range.start() < file.bytes) => {
            ranges.pop()
        }
        Some(_) => {
            let size = [(header::CONTENT_RANGE, format!("bytes */{}", file.bytes))];
            return Ok((StatusCode::RANGE_NOT_SATISFIABLE, size).into_response());
        }
        None => None,
    };
    let (skip, length) = range.as_ref().map_or((0, file.bytes), |range| {
        (*range.start(), range.end() - range.start() + 1)
    });
    let content = repo
        .read_stored(&file, skip, length as usize)
        .await
        .map_err(|error| refusal(error.into()))?;
    let saved_as = utf8_percent_encode(name.rsplit('/').next().unwrap_or_default(), ESCAPED);
    let about = [
        (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
        (
            header::CONTENT_DISPOSITION,
            format!("attachment; filename*=UTF-8''{saved_as}"),
        ),
        (header::ACCEPT_RANGES, "bytes".to_owned()),
        (header::ETAG, tag),
    ];
    let part = range.map(|range| {
        [(
            header::CONTENT_RANGE,
            format!("bytes {skip}-{}/{}", range.end(), file.bytes),
        )]
    });
    Ok((
        if part.is_some() {
            StatusCode::PARTIAL_CONTENT
        } else {
            StatusCode::OK
        },
        about,
        part,
        content,
    )
        .into_response())
}
