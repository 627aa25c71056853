//! The Anthropic Messages protocol, streamed as server-sent events.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use serde_json::{Value, json};

use crate::script::{Reply, Request, Script};
use crate::strictness;

pub(crate) async fn messages(
    State(script): State<Arc<Script>>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    let model = body["model"].as_str().unwrap_or_default().to_owned();
    let key = headers
        .get("x-api-key")
        .and_then(|key| key.to_str().ok())
        .map(String::from);
    let tools = body["tools"].as_array().into_iter().flatten();
    let tools = tools
        .filter_map(|tool| tool["name"].as_str())
        .map(String::from)
        .collect();
    let verdict = strictness::messages(&body);
    let binding = strictness::binding(&body);
    let is_hidden = body["thinking"]["type"] == "adaptive"
        && body["thinking"]["display"] != "summarized"
        && model == "claude-opus-5-5";
    let (number, step) = script
        .answer(
            Request {
                model: model.clone(),
                key,
                tools,
                body,
            },
            verdict,
        )
        .await;

    let mut blocks = Vec::new();
    if let Some(thought) = &step.thinking {
        let deltas = vec![
            json!({"type": "thinking_delta", "thinking": if is_hidden { "" } else { thought }}),
            json!({"type": "signature_delta", "signature": format!("signature_{number}_{binding}")}),
        ];
        blocks.push((
            json!({"type": "thinking", "thinking": "", "signature": ""}),
            deltas,
        ));
    }
    match &step.reply {
        Reply::Error { status, message } => return step.refusal(*status, error(*status, message)),
        Reply::Text(text) => {
            blocks.push((
                json!({"type": "text", "text": ""}),
                vec![json!({"type": "text_delta", "text": text})],
            ));
        }
        Reply::ToolCall { .. } => {}
    }
    let calls = step.calls();
    let stop_reason = if calls.is_empty() {
        "end_turn"
    } else {
        "tool_use"
    };
    for (index, (tool, arguments)) in calls.into_iter().enumerate() {
        let id = if index == 0 {
            format!("toolu_{number}")
        } else {
            format!("toolu_{number}_{index}")
        };
        let delta = json!({"type": "input_json_delta", "partial_json": arguments});
        blocks.push((
            json!({"type": "tool_use", "id": id, "name": tool, "input": {}}),
            vec![delta],
        ));
    }
    let usage = json!({
        "input_tokens": step.usage.input,
        "cache_read_input_tokens": step.usage.cache_read,
        "cache_creation_input_tokens": step.usage.cache_write,
        "output_tokens": 0,
    });
    let message = json!({
        "id": format!("msg_{number}"), "type": "message", "role": "assistant", "model": model, "content": [], "usage": usage,
    });
    let mut content = vec![frame("message_start", json!({"message": message}))];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        content.push(frame(
            "content_block_start",
            json!({"index": index, "content_block": block}),
        ));
        content.extend(deltas.iter().map(|delta| {
            frame(
                "content_block_delta",
                json!({"index": index, "delta": delta}),
            )
        }));
        content.push(frame("content_block_stop", json!({"index": index})));
    }
    let end = json!({"delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": step.usage.output}});
    step.stream(
        content,
        vec![
            frame("message_delta", end),
            frame("message_stop", json!({})),
        ],
    )
}

pub(crate) fn frame(name: &str, mut event: Value) -> String {
    event["type"] = name.into();
    format!("event: {name}\ndata: {event}\n\n")
}

fn error(status: u16, message: &str) -> Value {
    let kind = match status {
        401 => "authentication_error",
        402 => "billing_error",
        403 => "permission_error",
        404 => "not_found_error",
        429 => "rate_limit_error",
        529 => "overloaded_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    json!({"type": "error", "error": {"type": kind, "message": message}})
}
