//! What the real services refuse, whatever the script says.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

/// What `GET /v1/models` lists. Any other name is served too, unless it is retired.
pub(crate) const LISTED: [&str; 4] = [
    "claude-opus-5-5",
    "claude-sonnet-5-5",
    "gpt-6-astra",
    "gpt-6.1-sol",
];
const RETIRED: [&str; 2] = ["claude-sonnet-4-5", "gpt-5"];

/// A status and a message.
pub(crate) type Refusal = (u16, String);

fn items(value: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn refuse_if(is_wrong: bool, message: &str) -> Result<(), Refusal> {
    if is_wrong {
        Err((400, message.into()))
    } else {
        Ok(())
    }
}

fn check_model(body: &Value) -> Result<&str, Refusal> {
    let model = body["model"].as_str().unwrap_or_default();
    if RETIRED.contains(&model) {
        Err((404, format!("model: {model}")))
    } else {
        Ok(model)
    }
}

/// Newer models bind their thinking to what the request began with.
pub(crate) fn binding(body: &Value) -> String {
    let mut hasher = DefaultHasher::new();
    (body["system"].to_string(), body["tools"].to_string()).hash(&mut hasher);
    format!("{:x}", hasher.finish())
}

pub(crate) fn messages(body: &Value) -> Result<(), Refusal> {
    let is_binding = check_model(body)? == "claude-opus-5-5";
    let has_ways = |tool: &Value| {
        ["allOf", "anyOf", "oneOf"]
            .iter()
            .any(|it| !tool["input_schema"][it].is_null())
    };
    refuse_if(
        items(&body["tools"]).any(has_ways),
        "input_schema does not support oneOf, allOf, or anyOf at the top level",
    )?;
    let blocks = items(&body["messages"]).flat_map(|message| items(&message["content"]));
    let mut signatures = blocks.filter_map(|block| block["signature"].as_str());
    let is_stale = is_binding && signatures.any(|signature| !signature.ends_with(&binding(body)));
    refuse_if(
        is_stale,
        "messages.1.content.0: Invalid `signature` in `thinking` block",
    )
}

pub(crate) fn chat(body: &Value) -> Result<(), Refusal> {
    let model = check_model(body)?;
    let version = model
        .strip_prefix("gpt-")
        .and_then(|rest| rest.split('-').next()?.parse::<f32>().ok())
        .unwrap_or(0.0);
    let reasons = version > 5.55 || (version > 5.35 && !body["reasoning_effort"].is_null());
    refuse_if(
        reasons && body["tools"].is_array(),
        "Function tools are not supported for this model here. Use /v1/responses.",
    )?;
    let mut calls = items(&body["messages"])
        .map(|message| &message["tool_calls"][0])
        .filter(|call| call.is_object());
    let is_unsigned =
        model.starts_with("gemini-") && calls.any(|call| call["extra_content"]["google"].is_null());
    refuse_if(is_unsigned, "Function call is missing a thought_signature")
}

pub(crate) fn responses(body: &Value) -> Result<(), Refusal> {
    check_model(body)?;
    let of_type =
        |kind: &'static str| items(&body["input"]).filter(move |item| item["type"] == kind);
    let is_lost = |item: &Value| {
        body["store"] == false && item["encrypted_content"].is_null() && item["id"].is_string()
    };
    refuse_if(
        of_type("reasoning").any(is_lost),
        "Item not found. Items are not persisted when `store` is set to false.",
    )?;
    let is_open = |call: &Value| {
        of_type("function_call_output").all(|output| output["call_id"] != call["call_id"])
    };
    refuse_if(
        of_type("function_call").any(is_open),
        "No tool output found for function call",
    )?;
    refuse_if(
        items(&body["tools"]).any(|tool| tool["type"] == "function" && tool["name"].is_null()),
        "Missing required parameter: 'tools[0].name'.",
    )
}
