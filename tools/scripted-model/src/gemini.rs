//! The Gemini protocol: `streamGenerateContent` as server-sent events, and `generateContent` for side calls.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::script::{Reply, Request, Script};

/// `call` is the model and the method, with a colon between them.
pub(crate) async fn generate(
    State(script): State<Arc<Script>>,
    Path(call): Path<String>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    let (model, method) = call.rsplit_once(':').unwrap_or((&call, ""));
    let key = headers
        .get("x-goog-api-key")
        .and_then(|key| key.to_str().ok())
        .map(String::from);
    let groups = body["tools"].as_array().into_iter().flatten();
    let tools = groups
        .filter_map(|group| group["functionDeclarations"].as_array())
        .flatten();
    let tools = tools
        .filter_map(|tool| tool["name"].as_str())
        .map(String::from)
        .collect();
    let (_, step) = script
        .answer(
            Request {
                model: model.into(),
                key,
                tools,
                body,
            },
            Ok(()),
        )
        .await;

    let mut parts = Vec::from_iter(
        step.thinking
            .iter()
            .map(|thought| json!({"text": thought, "thought": true})),
    );
    match &step.reply {
        Reply::Error { status, message } => return step.refusal(*status, error(*status, message)),
        Reply::Text(text) => parts.push(json!({"text": text})),
        Reply::ToolCall { .. } => {}
    }
    for (tool, arguments) in step.calls() {
        // Arguments are an object here, so broken ones can only be missing.
        let arguments = serde_json::from_str(&arguments).unwrap_or_else(|_| json!({}));
        parts.push(json!({"functionCall": {"name": tool, "args": arguments}}));
    }

    // Here the prompt's count includes what was cached.
    let prompt = step.usage.input + step.usage.cache_read + step.usage.cache_write;
    let usage = json!({
        "promptTokenCount": prompt,
        "cachedContentTokenCount": step.usage.cache_read,
        "candidatesTokenCount": step.usage.output,
        "totalTokenCount": prompt + step.usage.output,
    });
    let last = |parts: Value| {
        let candidate =
            json!({"content": {"role": "model", "parts": parts}, "finishReason": "STOP"});
        json!({"candidates": [candidate], "usageMetadata": usage})
    };
    if method != "streamGenerateContent" {
        return Json(last(parts.into())).into_response();
    }
    let frame = |chunk: Value| format!("data: {chunk}\n\n");
    let piece =
        |part| frame(json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]}));
    step.stream(
        parts.into_iter().map(piece).collect(),
        vec![frame(last(json!([{"text": ""}])))],
    )
}

fn error(status: u16, message: &str) -> Value {
    let name = match status {
        401 => "UNAUTHENTICATED",
        403 => "PERMISSION_DENIED",
        429 => "RESOURCE_EXHAUSTED",
        500.. => "INTERNAL",
        _ => "INVALID_ARGUMENT",
    };
    json!({"error": {"code": status, "message": message, "status": name}})
}
