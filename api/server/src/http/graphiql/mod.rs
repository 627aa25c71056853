//! GraphiQL, the editor for the API. Its page is the same for everyone, and holds no token.

use axum::Router;
use axum::http::header;
use axum::response::{Html, Redirect};
use axum::routing::get;

const POLICY: &str = "default-src 'self'; script-src 'self' https://unpkg.com; style-src 'unsafe-inline' https://unpkg.com; \
                      font-src data:; img-src data:; base-uri 'none'; frame-ancestors 'none'";

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let page = (
        [(header::CONTENT_SECURITY_POLICY, POLICY)],
        Html(include_str!("page.html")),
    );
    let script = (
        [(header::CONTENT_TYPE, "text/javascript; charset=utf-8")],
        include_str!("start.js"),
    );
    Router::new()
        .route("/graphiql", get(page))
        .route("/graphiql/start.js", get(script))
}

/// Relative, so that a proxy may serve Flightdeck under a path.
pub(super) fn redirect() -> Redirect {
    Redirect::temporary("graphiql")
}
