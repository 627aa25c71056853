//! `/graphql`: GraphQL over HTTP, and the way in to SSE and WebSockets.

use std::sync::Arc;

use async_graphql::parser::types::OperationType;
use axum::Json;
use axum::body::Body;
use axum::extract::{FromRequestParts, Query, Request, State, WebSocketUpgrade};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use flightdeck_schema::error::{bad_request, fault};
use futures::StreamExt;

use super::accept::Format;
use super::bearer::Bearer;
use super::execution::{Reply, Update, Updates};
use super::operation::Parameters;
use super::refusal::Refusal;
use super::{BODY_LIMIT, Server, accept, body, execution, graphiql, sse, websocket};

pub(super) async fn answer(
    State(server): State<Arc<Server>>,
    request: Request,
) -> Result<Response, Refusal> {
    let (mut head, body) = request.into_parts();
    if head
        .headers
        .get(header::UPGRADE)
        .is_some_and(|wanted| wanted.as_bytes().eq_ignore_ascii_case(b"websocket"))
    {
        let upgrade = WebSocketUpgrade::from_request_parts(&mut head, &())
            .await
            .map_err(|rejection| {
                Refusal::new(
                    rejection.status(),
                    bad_request(rejection.body_text(), "connect with a WebSocket client."),
                )
            })?;
        return Ok(websocket::accept(server, upgrade, &head.headers));
    }
    if head.method == Method::GET
        && head.uri.query().is_none()
        && accept::wants_a_page(&head.headers)
    {
        return Ok(graphiql::redirect().into_response());
    }

    let caller = Bearer::of_request(&server.app, &head.headers).await?;
    let formats = accept::formats(&head.headers);
    let &best = formats.first().ok_or_else(unacceptable)?;
    let (format, updates) = match parameters(&head, body).await?.into_operation() {
        Err(error) => (best, execution::only(Reply::from(*error))),
        Ok(operation) => match operation.kind {
            OperationType::Mutation if head.method != Method::POST => {
                return Ok(mutation_needs_post());
            }
            OperationType::Subscription if !formats.contains(&Format::EventStream) => {
                (best, needs_a_stream())
            }
            OperationType::Subscription => (
                Format::EventStream,
                execution::start(&server, caller, operation),
            ),
            _ => (best, execution::start(&server, caller, operation)),
        },
    };
    Ok(if format == Format::EventStream {
        sse::respond(updates)
    } else {
        respond_once(format, updates).await
    })
}

async fn parameters(head: &Parts, body: Body) -> Result<Parameters, Refusal> {
    let parameters = if head.method == Method::POST {
        if !accept::body_is_json(&head.headers) {
            let problem = bad_request(
                "the body is not marked as JSON in UTF-8",
                "send `Content-Type: application/json`.",
            );
            return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, problem));
        }
        let hint =
            "send less. Long text can go in a file of the repository, for the prompt to name.";
        Parameters::from_body(&body::read(body, BODY_LIMIT, hint).await?)
    } else {
        Query::try_from_uri(&head.uri)
            .map_err(|_| {
                bad_request(
                    "the query string cannot be read",
                    "percent-encode each parameter.",
                )
            })
            .and_then(|Query(pairs)| Parameters::from_query_string(pairs))
    };
    parameters.map_err(Refusal::malformed)
}

async fn respond_once(format: Format, mut updates: Updates) -> Response {
    let Some(Update::Next(reply)) = updates.next().await else {
        return Refusal::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            fault("the operation gave no result"),
        )
        .into_response();
    };
    let refused = reply.data.is_none() && format == Format::GraphqlResponse;
    let status = if refused {
        StatusCode::BAD_REQUEST
    } else {
        StatusCode::OK
    };
    (
        status,
        [(header::CONTENT_TYPE, format.content_type())],
        Json(reply),
    )
        .into_response()
}

fn unacceptable() -> Refusal {
    let hint = "accept application/graphql-response+json, application/json or text/event-stream.";
    Refusal::new(
        StatusCode::NOT_ACCEPTABLE,
        bad_request("the Accept header names no type that is served", hint),
    )
}

fn mutation_needs_post() -> Response {
    let problem = bad_request("a mutation cannot be sent with GET", "send it with POST.");
    (
        [(header::ALLOW, "POST")],
        Refusal::new(StatusCode::METHOD_NOT_ALLOWED, problem),
    )
        .into_response()
}

fn needs_a_stream() -> Updates {
    let hint = "send `Accept: text/event-stream`, or connect a WebSocket that speaks graphql-transport-ws.";
    execution::only(Reply::refused(bad_request(
        "a subscription does not fit in one JSON response",
        hint,
    )))
}
