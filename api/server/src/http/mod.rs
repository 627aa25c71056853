//! The HTTP server: its routes, the checks in front of them, and how it stops.

mod accept;
mod allowance;
mod bearer;
mod body;
mod dashboard;
mod endpoint;
mod execution;
mod files;
mod graphiql;
mod guard;
mod links;
mod mcp;
mod nesting;
mod operation;
mod refusal;
mod site;
mod socket;
mod sse;
mod webhook;
mod websocket;

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use flightdeck_app::App;
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, Problem};
use flightdeck_kernel::metrics::metrics_text;
use flightdeck_schema::error::bad_request;
use futures::future::BoxFuture;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use self::allowance::Accounts;
pub use self::allowance::Allowance;
use self::refusal::Refusal;
use self::site::Sites;
pub use self::site::check_allowed_host;
use crate::graphql;
use crate::graphql::FlightdeckSchema;

/// The most that a request's body, or a WebSocket message, may hold.
const BODY_LIMIT_MIB: usize = 8;
const BODY_LIMIT: usize = BODY_LIMIT_MIB * 1024 * 1024;
/// How often a quiet stream shows proxies that it is alive.
const KEEP_ALIVE: Duration = Duration::from_secs(12);
/// How long queries and mutations that are under way may delay a shutdown.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);
const HEALTH_DEADLINE: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Names under which a proxy offers this server, and sites whose pages may call it: `[SCHEME://]NAME[:PORT]`.
    pub allowed_hosts: Vec<String>,
    pub dashboard: dashboard::Files,
    pub allowance: Allowance,
}

/// What every handler shares.
struct Server {
    app: App,
    schema: FlightdeckSchema,
    shutdown: CancellationToken,
    /// Work that outlives its HTTP request: operations and WebSockets.
    tasks: TaskTracker,
    deliveries: Semaphore,
    accounts: Accounts,
}

/// Serves until `shutdown`. Open subscriptions are then cut, not completed, so that their clients reconnect.
pub fn serve(
    app: App,
    listener: TcpListener,
    options: Options,
    shutdown: CancellationToken,
) -> BoxFuture<'static, io::Result<()>> {
    // Boxed here, or the calling crate would compile the whole server again.
    Box::pin(serve_until_stopped(app, listener, options, shutdown))
}

async fn serve_until_stopped(
    app: App,
    listener: TcpListener,
    options: Options,
    shutdown: CancellationToken,
) -> io::Result<()> {
    let sites = Sites::new(listener.local_addr()?.ip(), &options.allowed_hosts)?;
    // At the trace level tungstenite logs whole messages, with their tokens and variables.
    log::set_max_level(log::max_level().min(log::LevelFilter::Debug));

    let tasks = TaskTracker::new();
    let server = Server {
        schema: graphql::schema(app.clone()),
        app,
        shutdown: shutdown.clone(),
        tasks: tasks.clone(),
        deliveries: Semaphore::new(webhook::AT_ONCE),
        accounts: Accounts::new(options.allowance),
    };
    let drained = async {
        axum::serve(
            socket::Listener(listener),
            router(server, sites, options.dashboard),
        )
        .with_graceful_shutdown(shutdown.clone().cancelled_owned())
        .await?;
        tasks.close();
        tasks.wait().await;
        Ok(())
    };
    let out_of_time = async {
        shutdown.cancelled().await;
        tokio::time::sleep(SHUTDOWN_GRACE).await;
    };
    tokio::select! {
        outcome = drained => outcome,
        () = out_of_time => Ok(()),
    }
}

fn router(server: Server, sites: Sites, dashboard: dashboard::Files) -> Router {
    Router::new()
        .route("/graphql", get(endpoint::answer).post(endpoint::answer))
        .route("/files/{holder}/{*name}", get(files::serve))
        .route("/healthz", get(health))
        .route("/mcp", post(mcp::answer))
        .route("/metrics", get(metrics))
        .route("/peer", get(links::peer))
        .route("/worker", get(links::worker))
        .route("/webhooks/{name}", post(webhook::receive))
        .merge(graphiql::routes())
        .merge(dashboard::routes(dashboard))
        .method_not_allowed_fallback(wrong_method)
        .fallback(no_such_route)
        .layer(from_fn_with_state(Arc::new(sites), guard::admit))
        .layer(from_fn(observe))
        .with_state(Arc::new(server))
}

/// Runs a request in a span. That holds the path alone, because a query string may hold variables.
async fn observe(request: Request, next: Next) -> Response {
    let span =
        tracing::info_span!("request", method = %request.method(), path = request.uri().path());
    let started = Instant::now();
    let mut response = next.run(request).instrument(span.clone()).await;
    tracing::debug!(parent: span, status = response.status().as_u16(), elapsed = ?started.elapsed(), "answered");
    response
        .headers_mut()
        .entry(header::CACHE_CONTROL)
        .or_insert(HeaderValue::from_static("no-store"));
    response.headers_mut().insert(
        header::X_CONTENT_TYPE_OPTIONS,
        HeaderValue::from_static("nosniff"),
    );
    response
}

async fn health(State(server): State<Arc<Server>>) -> Result<Json<Value>, Refusal> {
    match timeout(HEALTH_DEADLINE, server.app.log().head()).await {
        Ok(Ok(_)) => Ok(Json(json!({ "status": "ok" }))),
        Ok(Err(problem)) => Err(Refusal::store_unavailable(problem)),
        Err(elapsed) => Err(Refusal::store_unavailable(elapsed)),
    }
}

async fn metrics(
    State(server): State<Arc<Server>>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let caller = bearer::Bearer::authenticate(&server.app, bearer::token_in(&headers)).await?;
    caller
        .actor
        .grant
        .require(Scope::Read)
        .map_err(|problem| Refusal::new(StatusCode::FORBIDDEN, problem))?;
    let text = metrics_text(server.app.log())
        .await
        .map_err(|problem| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, problem))?;
    Ok((
        [(
            header::CONTENT_TYPE,
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
        )],
        text,
    )
        .into_response())
}

async fn wrong_method(method: Method) -> Refusal {
    let problem = bad_request(
        format!("this route does not take {method}"),
        "use a method that the Allow header lists.",
    );
    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, problem)
}

async fn no_such_route() -> Refusal {
    let hint = "send GraphQL to /graphql, or run `flightdeck open` for the dashboard.";
    Refusal::new(
        StatusCode::NOT_FOUND,
        Problem::new(Code::NotFound, "nothing is served at this path", hint),
    )
}
