//! `/worker` and `/peer`: the WebSockets that workers and other servers dial.

use std::sync::Arc;

use axum::extract::State;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use flightdeck_adapters::remote::{LARGEST_MESSAGE, Wire};
use flightdeck_core::host::{attend_worker, is_peer, link_patience, serve_peer, worker_of};
use flightdeck_domain::{Code, Problem};
use futures::{SinkExt, StreamExt, future};

use super::bearer::Bearer;
use super::refusal::Refusal;
use super::{Server, bearer};

fn accept<F>(
    server: Arc<Server>,
    upgrade: WebSocketUpgrade,
    attend: impl FnOnce(Wire) -> F + Send + 'static,
) -> Response
where
    F: Future<Output = ()> + Send,
{
    upgrade
        .max_message_size(LARGEST_MESSAGE)
        .max_frame_size(LARGEST_MESSAGE)
        .on_upgrade(async move |socket: WebSocket| {
            let (sink, stream) = socket.split();
            let sink =
                sink.with(|bytes: Vec<u8>| future::ok::<_, axum::Error>(Message::binary(bytes)));
            let stream = stream.scan((), |(), message| {
                future::ready(message.ok().map(|it| it.into_data().into()))
            });
            server
                .shutdown
                .run_until_cancelled(attend(Wire::over(
                    sink,
                    stream,
                    link_patience(&server.app.core.settings),
                )))
                .await;
        })
}

pub(super) async fn worker(
    State(server): State<Arc<Server>>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Refusal> {
    let app = server.app.clone();
    let token = bearer::token_in(&headers);
    let Bearer { actor, .. } = Bearer::authenticate(&app, token).await?;
    let id = worker_of(app.log(), &actor)
        .map_err(|problem| Refusal::new(StatusCode::FORBIDDEN, problem))?;
    let token = token.unwrap_or_default().to_owned();
    Ok(accept(server, upgrade, async move |wire| {
        attend_worker(&app.core, id, &token, wire).await
    }))
}

pub(super) async fn peer(
    State(server): State<Arc<Server>>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Refusal> {
    let app = server.app.clone();
    if !bearer::token_in(&headers).is_some_and(|secret| is_peer(&app.core, secret)) {
        let hint = "give every server the same `shared_dir`.";
        return Err(Refusal::new(
            StatusCode::UNAUTHORIZED,
            Problem::new(
                Code::Unauthenticated,
                "that is no server of this deployment",
                hint,
            ),
        ));
    }
    Ok(accept(server, upgrade, async move |wire| {
        serve_peer(&app.core, wire).await
    }))
}
