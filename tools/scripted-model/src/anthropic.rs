//! The Anthropic Messages protocol, streamed as server-sent events.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::script::{Reply, Request, Script};

pub(crate) async fn messages(
    State(script): State<Arc<Script>>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    let model = body["model"].as_str().unwrap_or_default().to_owned();
    let key = headers.get("x-api-key").and_then(|key| key.to_str().ok()).map(String::from);
    let tools = body["tools"].as_array().into_iter().flatten();
    let tools = tools.filter_map(|tool| tool["name"].as_str()).map(String::from).collect();
    let (number, step) = script.answer(Request { model: model.clone(), key, tools, body }).await;

    let (block, delta, stop_reason) = match step.reply {
        Reply::Error { status, message } => return error(status, &message),
        Reply::Text(text) => {
            (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": text}), "end_turn")
        }
        Reply::ToolCall { tool, input } => (
            json!({"type": "tool_use", "id": format!("toolu_{number}"), "name": tool, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
    };
    let usage = json!({
        "input_tokens": step.usage.input,
        "cache_read_input_tokens": step.usage.cache_read,
        "cache_creation_input_tokens": step.usage.cache_write,
        "output_tokens": 0,
    });
    let message = json!({
        "id": format!("msg_{number}"), "type": "message", "role": "assistant", "model": model, "content": [], "usage": usage,
    });
    let events = [
        ("message_start", json!({"message": message})),
        ("content_block_start", json!({"index": 0, "content_block": block})),
        ("content_block_delta", json!({"index": 0, "delta": delta})),
        ("content_block_stop", json!({"index": 0})),
        (
            "message_delta",
            json!({"delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": step.usage.output}}),
        ),
        ("message_stop", json!({})),
    ];
    let stream = events.map(|(name, mut event)| {
        event["type"] = name.into();
        format!("event: {name}\ndata: {event}\n\n")
    });
    ([(header::CONTENT_TYPE, "text/event-stream")], stream.concat()).into_response()
}

fn error(status: u16, message: &str) -> Response {
    let kind = match status {
        401 => "authentication_error",
        402 => "billing_error",
        403 => "permission_error",
        429 => "rate_limit_error",
        529 => "overloaded_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    (status, Json(json!({"type": "error", "error": {"type": kind, "message": message}}))).into_response()
}
