//! Where compatible endpoints depart from OpenAI. Each stand-in gives what its provider's documents show.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use futures::{StreamExt, stream};

use super::*;

/// Sets `agent` up for an endpoint that gives `replies` in turn, and gives the requests that it gets.
async fn endpoint(deck: &Deck, agent: &str, replies: Vec<(u16, Value)>) -> Arc<Mutex<Vec<Value>>> {
    let asked = Arc::<Mutex<Vec<Value>>>::default();
    let record = asked.clone();
    let answer = async move |Json(body): Json<Value>| {
        let mut record = record.lock().unwrap();
        record.push(body);
        match &replies[record.len() - 1] {
            (_, Value::Array(frames)) => {
                String::from_iter(frames.iter().map(|it| format!("data: {it}\n\n"))).into_response()
            }
            (status, body) => (
                axum::http::StatusCode::from_u16(*status).unwrap(),
                Json(body.clone()),
            )
                .into_response(),
        }
    };
    let loaded = json!({ "models": [{ "name": "qwen3:latest", "context_length": 4096 }] });
    let routes = Router::new()
        .route("/v1/chat/completions", post(answer.clone()))
        .route("/v1/v1/messages", post(answer));
    let routes = routes
        .route("/api/generate", post(async || "{}"))
        .route("/api/ps", get(async move || Json(loaded)));
    listen(deck, agent, routes).await;
    asked
}

async fn listen(deck: &Deck, agent: &str, routes: Router) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes).into_future());
    ok(
        deck,
        &[
            "agent",
            "set",
            agent,
            "--base-url",
            &url,
            "--key",
            "env:KEY",
        ],
    )
    .await;
}

async fn deck() -> Deck {
    Deck::new()
        .with("KEY", KEY)
        .with("FLIGHTDECK_STALL_TIMEOUT_SECONDS", "3")
        .started()
        .await
}

fn chat(delta: Value, reason: &str, usage: Value) -> (u16, Value) {
    (
        200,
        json!([{ "choices": [{ "delta": delta, "finish_reason": reason }], "usage": usage }]),
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn openrouter_gets_a_limit_and_its_providers_cost_and_errors_count() {
    let deck = deck().await;
    let usage = json!({ "prompt_tokens": 9, "cost": 0.0, "is_byok": true, "cost_details": { "upstream_inference_cost": 3.3 } });
    let error = json!({ "error": { "message": "Provider returned error", "metadata": { "raw": "tools.3 is malformed" } } });
    let asked = endpoint(
        &deck,
        "openrouter",
        vec![
            chat(json!({ "content": "Done" }), "stop", usage),
            (400, error),
        ],
    )
    .await;
    assert_eq!(
        tried(&deck, "openrouter:some/model").await["costUsd"],
        "3.300000"
    );
    assert_eq!(asked.lock().unwrap()[0]["max_tokens"], 32_000);
    assert_mentions(
        &tried(&deck, "openrouter:some/model").await["failure"].to_string(),
        &["tools.3 is malformed"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn minimax_keeps_its_thinking_apart_and_its_refusal_under_a_200_is_quoted() {
    let deck = deck().await;
    let delta = json!({ "content": "Done", "reasoning_details": [{ "type": "reasoning.text", "text": "Hmm" }] });
    let refusal =
        json!({ "base_resp": { "status_code": 1008, "status_msg": "insufficient balance" } });
    let asked = endpoint(
        &deck,
        "minimax",
        vec![
            chat(delta, "stop", json!({ "prompt_tokens": 9 })),
            (200, refusal),
        ],
    )
    .await;
    let entries = deck
        .transcript(text(&tried(&deck, "minimax").await["id"]))
        .await;
    assert!(
        entries
            .iter()
            .any(|it| it["kind"] == "THOUGHT" && it["text"] == "Hmm")
    );
    assert_eq!(asked.lock().unwrap()[0]["reasoning_split"], true);
    let failed = tried(&deck, "minimax").await;
    assert!(
        failed["failureCategory"] == "BILLING"
            && failed["failure"]
                .to_string()
                .contains("insufficient balance")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn ollamas_small_context_is_found_and_named() {
    let deck = deck().await;
    let asked = endpoint(
        &deck,
        "ollama",
        vec![chat(
            json!({ "content": "Done" }),
            "stop",
            json!({ "prompt_tokens": 9 }),
        )],
    )
    .await;
    assert_mentions(
        &told(&deck, &tried(&deck, "ollama:qwen3").await).await,
        &["only 4096 tokens", "OLLAMA_CONTEXT_LENGTH"],
    );
    assert!(
        !asked.lock().unwrap()[0]["tools"]
            .to_string()
            .contains("mcp__flightdeck")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn gemini_gets_the_signature_of_each_call_back() {
    let (deck, model) = serve([look(), look(), say("Done")]).await;
    ok(
        &deck,
        &[
            "agent",
            "set",
            "google",
            "--kind",
            "custom",
            "--base-url",
            &format!("{}/v1", model.url()),
        ],
    )
    .await;
    assert_eq!(
        tried(&deck, "google:gemini-3-pro").await["status"],
        "REVIEWING"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_limit_on_spending_is_billing_and_a_reply_that_ran_out_of_room_is_no_success() {
    let deck = deck().await;
    let own_limit = json!({ "error": { "type": "invalid_request_error", "message": "You have reached your specified API usage limits." } });
    let tiers = json!({ "error": { "type": "rate_limit_error", "message": "No more", "details": { "error_code": "enforced_spend_limit_reached" } } });
    let cut = json!([{ "type": "message_delta", "delta": { "stop_reason": "max_tokens" }, "usage": { "output_tokens": 9 } }]);
    let asked = endpoint(
        &deck,
        "anthropic",
        vec![(400, own_limit), (429, tiers), (200, cut)],
    )
    .await;
    for category in ["BILLING", "BILLING", "UNKNOWN"] {
        assert_eq!(
            tried(&deck, "anthropic:opus").await["failureCategory"],
            category
        );
    }
    assert_eq!(
        each(&json!(*asked.lock().unwrap()), "/max_tokens"),
        [128_000; 3]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_model_may_think_in_silence_for_longer_than_it_may_stall() {
    let deck = deck().await;
    let reply = async || {
        let frames = [
            (
                0,
                json!({ "type": "content_block_start", "content_block": { "type": "thinking" } }),
            ),
            (5, json!({ "type": "content_block_stop" })),
            (
                0,
                json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" } }),
            ),
        ];
        axum::body::Body::from_stream(stream::iter(frames).then(async |(seconds, frame)| {
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            std::io::Result::Ok(format!("data: {frame}\n\n"))
        }))
    };
    listen(
        &deck,
        "anthropic",
        Router::new().route("/v1/v1/messages", post(reply)),
    )
    .await;
    assert_eq!(tried(&deck, "anthropic").await["status"], "REVIEWING");
}
