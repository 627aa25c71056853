//! `/webhooks/NAME`: deliveries from a forge. Their signature stands in for a token.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use flightdeck_adapters::forge::inbound::LARGEST_BODY;
use flightdeck_domain::{Code, Problem};
use flightdeck_integrations::forge::{Receipt, receive_delivery};
use flightdeck_schema::error::bad_request;
use serde_json::{Value, json};

use super::refusal::Refusal;
use super::{Server, body};

/// Anybody can send a body, which must be held whole before its signature is known. This bounds the memory of that.
pub(super) const AT_ONCE: usize = 8;
/// No forge waits longer for its answer.
const DEADLINE: Duration = Duration::from_secs(30);

fn refusal(problem: Problem) -> Refusal {
    match problem.code {
        Code::Unauthenticated => Refusal::new(StatusCode::UNAUTHORIZED, problem),
        Code::NotFound => Refusal::new(StatusCode::NOT_FOUND, problem),
        Code::ReadOnly => Refusal::new(StatusCode::SERVICE_UNAVAILABLE, problem),
        Code::InvalidInput => Refusal::malformed(problem),
        _ => Refusal::store_unavailable(problem),
    }
}

pub(super) async fn receive(
    State(server): State<Arc<Server>>,
    Path(name): Path<String>,
    request: Request,
) -> Result<Json<Value>, Refusal> {
    let (head, body) = request.into_parts();
    let receive = async {
        let _turn = server.deliveries.acquire().await;
        let body = body::read(body, LARGEST_BODY, "the poll finds whatever it was about.").await?;
        receive_delivery(&server.app.integrations, &name, &head.headers, &body)
            .await
            .map_err(refusal)
    };
    let late = |_| {
        Refusal::new(
            StatusCode::REQUEST_TIMEOUT,
            bad_request("the delivery took too long", "send it again."),
        )
    };
    Ok(Json(
        match tokio::time::timeout(DEADLINE, receive)
            .await
            .map_err(late)??
        {
            Receipt::Accepted => json!({ "status": "accepted" }),
            Receipt::Repeated => json!({ "status": "repeated" }),
            Receipt::Ignored(reason) => json!({ "status": "ignored", "reason": reason }),
        },
    ))
}
