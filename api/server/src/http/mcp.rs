//! `/mcp`: MCP over Streamable HTTP, with no sessions. Each request brings its token, and is answered with JSON.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};

use super::bearer::Bearer;
use super::refusal::Refusal;
use super::{BODY_LIMIT, Server};
use crate::mcp::Handler;

pub(super) async fn answer(
    State(server): State<Arc<Server>>,
    request: Request,
) -> Result<Response, Refusal> {
    let Bearer { actor, .. } = Bearer::of_request(&server.app, request.headers()).await?;
    server
        .accounts
        .charge(&actor)
        .map_err(|problem| Refusal::new(StatusCode::TOO_MANY_REQUESTS, problem))?;
    let handler = Handler {
        app: server.app.clone(),
        schema: server.schema.clone(),
        actor,
    };
    // The guard in front of every route has checked Host and Origin, against the server's own list.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .disable_allowed_origins();
    let config = config
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(BODY_LIMIT);
    let service = StreamableHttpService::new(
        move || Ok(handler.clone()),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    Ok(service.handle(request).await.into_response())
}
