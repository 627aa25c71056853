//! OpenAI's Chat Completions protocol, streamed as server-sent events.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::Response;
use serde_json::{Value, json};

use crate::script::{Reply, Request, Script};
use crate::strictness;

pub(crate) async fn completions(
    State(script): State<Arc<Script>>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    let model = body["model"].as_str().unwrap_or_default().to_owned();
    let bearer = headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok());
    let key = bearer
        .and_then(|value| value.strip_prefix("Bearer "))
        .map(String::from);
    let tools = body["tools"].as_array().into_iter().flatten();
    let tools = tools
        .filter_map(|tool| tool["function"]["name"].as_str())
        .map(String::from)
        .collect();
    let verdict = strictness::chat(&body);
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

    let mut deltas = vec![json!({"role": "assistant", "content": null})];
    deltas.extend(
        step.thinking
            .iter()
            .map(|thought| json!({"reasoning_content": thought})),
    );
    match &step.reply {
        Reply::Error { status, message } => return step.refusal(*status, error(*status, message)),
        Reply::Text(text) => deltas.push(json!({"content": text})),
        Reply::ToolCall { .. } => {}
    }
    let calls = step.calls();
    let reason = if calls.is_empty() {
        "stop"
    } else {
        "tool_calls"
    };
    for (index, (tool, arguments)) in calls.into_iter().enumerate() {
        let id = format!("call_{number}_{index}");
        let function = json!({"name": tool, "arguments": ""});
        let mut call = json!({"index": index, "id": id, "type": "function", "function": function});
        if model.starts_with("gemini-") {
            call["extra_content"] = json!({"google": {"thought_signature": id}});
        }
        deltas.push(json!({"tool_calls": [call]}));
        deltas
            .push(json!({"tool_calls": [{"index": index, "function": {"arguments": arguments}}]}));
    }

    let frame = |choices: Value, usage: Value| {
        let chunk = json!({
            "id": format!("chatcmpl-{number}"), "object": "chat.completion.chunk", "created": 0, "model": model,
            "choices": choices, "usage": usage,
        });
        format!("data: {chunk}\n\n")
    };
    let choice = |delta, reason| {
        frame(
            json!([{"index": 0, "delta": delta, "finish_reason": reason}]),
            Value::Null,
        )
    };
    // Here the prompt's count includes what was cached.
    let prompt = step.usage.input + step.usage.cache_read + step.usage.cache_write;
    let usage = json!({
        "prompt_tokens": prompt,
        "completion_tokens": step.usage.output,
        "total_tokens": prompt + step.usage.output,
        "prompt_tokens_details": {"cached_tokens": step.usage.cache_read, "cache_write_tokens": step.usage.cache_write},
    });
    let content = deltas
        .into_iter()
        .map(|delta| choice(delta, None))
        .collect();
    step.stream(
        content,
        vec![
            choice(json!({}), Some(reason)),
            frame(json!([]), usage),
            "data: [DONE]\n\n".into(),
        ],
    )
}

fn error(status: u16, message: &str) -> Value {
    let (kind, code) = match status {
        401 => ("invalid_request_error", Some("invalid_api_key")),
        _ if status == 402 || message.contains("quota") => {
            ("insufficient_quota", Some("insufficient_quota"))
        }
        429 => ("requests", Some("rate_limit_exceeded")),
        500.. => ("server_error", None),
        _ => ("invalid_request_error", None),
    };
    json!({"error": {"message": message, "type": kind, "param": null, "code": code}})
}
