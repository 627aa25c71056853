//! A request that is turned away before any GraphQL runs. It is told in GraphQL's shape, so clients need one parser.

use std::fmt::Display;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use flightdeck_domain::{Code, Problem};

use super::execution::Reply;

#[derive(Debug)]
pub(super) struct Refusal {
    status: StatusCode,
    pub problem: Box<Problem>,
}

impl Refusal {
    pub fn new(status: StatusCode, problem: Problem) -> Self {
        Self {
            status,
            problem: Box::new(problem),
        }
    }

    pub fn malformed(problem: Problem) -> Self {
        Self::new(StatusCode::BAD_REQUEST, problem)
    }

    /// The cause goes to the log alone: it may name the database, and the caller has shown no valid token.
    pub fn store_unavailable(cause: impl Display) -> Self {
        tracing::warn!(%cause, "the database is unavailable");
        let hint =
            "check that the database is running, then try again. The server's log has the cause.";
        let problem = Problem::new(
            Code::StoreUnavailable,
            "the server cannot reach its database",
            hint,
        );
        Self::new(StatusCode::SERVICE_UNAVAILABLE, problem)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(Reply::refused(*self.problem))).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            let challenge = HeaderValue::from_static(r#"Bearer realm="flightdeck""#);
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, challenge);
        }
        response
    }
}
