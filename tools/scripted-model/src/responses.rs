//! The OpenAI Responses protocol, streamed as server-sent events.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::Response;
use serde_json::{Value, json};

use crate::anthropic::frame;
use crate::script::{Reply, Request, Script, Usage};
use crate::strictness;

/// What every reply says of a subscription's allowance: a quarter is used, until the year 2100.
const ALLOWANCE: [(&str, &str); 3] = [
    ("x-codex-primary-used-percent", "25"),
    ("x-codex-primary-window-minutes", "300"),
    ("x-codex-primary-reset-at", "4102444800"),
];

pub(crate) async fn create(
    State(script): State<Arc<Script>>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    let model = body["model"].as_str().unwrap_or_default().to_owned();
    let key = headers
        .get(header::AUTHORIZATION)
        .and_then(|key| key.to_str().ok()?.strip_prefix("Bearer "));
    let key = key.map(String::from);
    let tools = tool_names(&body);
    let plain = Vec::from_iter(
        body["tools"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|tool| tool["name"].clone()),
    );
    let encrypts = body["include"]
        .as_array()
        .is_some_and(|all| all.contains(&"reasoning.encrypted_content".into()));
    let verdict = strictness::responses(&body);
    let offered = tools.clone();
    let (number, step) = script
        .answer(
            Request {
                model,
                key,
                tools,
                body,
            },
            verdict,
        )
        .await;

    let id = format!("resp_{number}");
    let done = |item: Value| frame("response.output_item.done", json!({"item": item}));
    let mut content = vec![frame("response.created", json!({"response": {"id": id}}))];
    if let Some(thought) = &step.thinking {
        let summary = json!([{"type": "summary_text", "text": thought}]);
        let encrypted = encrypts.then(|| format!("encrypted_{number}"));
        content.push(done(json!({"type": "reasoning", "id": format!("rs_{number}"), "summary": summary, "encrypted_content": encrypted})));
    }
    match &step.reply {
        Reply::Error { status, message } => return step.refusal(*status, error(message)),
        Reply::Text(text) => {
            let id = format!("msg_{number}");
            let message = |content: Value| json!({"type": "message", "role": "assistant", "id": id, "content": content});
            content.push(frame(
                "response.output_item.added",
                json!({"item": message(json!([]))}),
            ));
            content.push(frame(
                "response.output_text.delta",
                json!({"item_id": id, "delta": text}),
            ));
            content.push(done(message(
                json!([{"type": "output_text", "text": text}]),
            )));
        }
        Reply::ToolCall { .. } => {}
    }
    for (index, (tool, arguments)) in step.calls().into_iter().enumerate() {
        let has = |name: &str| offered.iter().any(|it| it == name);
        // Codex's own models reach most tools only from a script.
        if has("functions__exec") && !has(tool) {
            let script = format!("text(await tools.{tool}({arguments}))");
            content.push(done(json!({"type": "custom_tool_call", "call_id": format!("call_{number}_{index}"), "name": "exec", "input": script})));
            continue;
        }
        let in_namespace = tool
            .rsplit_once("__")
            .filter(|_| !plain.iter().any(|it| it == tool));
        let (namespace, name) =
            in_namespace.map_or((None, tool), |(space, name)| (Some(space), name));
        content.push(done(json!({
            "type": "function_call", "call_id": format!("call_{number}_{index}"),
            "namespace": namespace, "name": name, "arguments": arguments,
        })));
    }
    let ending = frame(
        "response.completed",
        json!({"response": {"id": id, "usage": usage(step.usage)}}),
    );
    let mut response = step.stream(content, vec![ending]);
    for (name, value) in ALLOWANCE {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

/// A tool in a namespace is `NAMESPACE__TOOL`, here and in a script.
fn tool_names(holder: &Value) -> Vec<String> {
    let names = |tool: &Value| {
        let name = tool["name"]
            .as_str()
            .or(tool["type"].as_str())
            .unwrap_or_default();
        let inner = tool_names(tool);
        if inner.is_empty() {
            vec![name.into()]
        } else {
            inner.iter().map(|tool| format!("{name}__{tool}")).collect()
        }
    };
    // Newer models are offered their tools in an item of the input.
    let in_input = holder["input"]
        .as_array()
        .into_iter()
        .flatten()
        .flat_map(tool_names);
    holder["tools"]
        .as_array()
        .into_iter()
        .flatten()
        .flat_map(names)
        .chain(in_input)
        .collect()
}

fn usage(usage: Usage) -> Value {
    let input = usage.input + usage.cache_read + usage.cache_write;
    json!({
        "input_tokens": input,
        "input_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
        "output_tokens": usage.output,
        "total_tokens": input + usage.output,
    })
}

/// Clients go by the code, so a message that names one gets it.
fn error(message: &str) -> Value {
    let codes = [
        "context_length_exceeded",
        "insufficient_quota",
        "usage_limit_reached",
    ];
    let code = codes.into_iter().find(|code| message.contains(code));
    json!({"error": {"message": message, "type": code, "code": code}})
}
