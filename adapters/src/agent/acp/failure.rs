//! Sorts an agent's errors: by code where it gives one, and otherwise by text.

use agent_client_protocol_schema::v1::ErrorCode;
use flightdeck_domain::{Failure, FailureCategory, headline};
use serde::Deserialize;
use serde_json::Value;

use crate::agent::Observation;

const QUOTED: usize = 2000;

/// `error` is a JSON-RPC error.
pub(super) fn of_error(what_happened: &str, error: &Value) -> Failure {
    let data = &error["data"];
    let message = error["message"].as_str().unwrap_or("it gave no reason");
    // Gemini CLI passes on the body of the endpoint's reply.
    let body = serde_json::from_str::<Value>(message).unwrap_or_default();
    let message = body["error"]["message"].as_str().unwrap_or(message);
    let details = data
        .as_str()
        .or(data["details"].as_str())
        .or(data["message"].as_str());
    let text = details.map_or_else(
        || message.to_owned(),
        |details| format!("{message}: {details}"),
    );
    let text = &text[..text.floor_char_boundary(QUOTED)];

    let needs_login =
        ErrorCode::deserialize(&error["code"]).is_ok_and(|code| code == ErrorCode::AuthRequired);
    let category = match data["errorName"].as_str() {
        Some("ContextOverflowError") => FailureCategory::ContextOverflow,
        Some("ProviderAuthError") => FailureCategory::Auth,
        _ if needs_login => FailureCategory::Auth,
        _ => sort(&error["code"], text),
    };
    Failure::of_agent(category, format!("{what_happened}: {text}"))
}

/// Gemini CLI tells of a retry in a thought: `[Retry 1/10] {"error":{"code":429,..}}. Retrying in 5s...`.
pub(super) fn retry_in(thought: &str) -> Option<Observation> {
    let (count, cause) = thought.strip_prefix("[Retry ")?.split_once("] ")?;
    let body = serde_json::Deserializer::from_str(cause)
        .into_iter::<Value>()
        .next()
        .and_then(Result::ok);
    let error = body.as_ref().map_or(&Value::Null, |body| &body["error"]);
    let cause = error["message"].as_str().unwrap_or(cause);
    let category =
        Some(sort(&error["code"], cause)).filter(|category| *category != FailureCategory::Unknown);
    let notice = format!(
        "the model call failed ({}); retry {}",
        headline(cause, 200),
        count.replace('/', " of ")
    );
    Some(Observation::Retrying { category, notice })
}

/// Gemini CLI puts the HTTP status where JSON-RPC has its own codes, which are negative.
fn sort(code: &Value, text: &str) -> FailureCategory {
    let by_status = code
        .as_u64()
        .and_then(|code| FailureCategory::from_status(u16::try_from(code).ok()?));
    match (by_status, FailureCategory::from_text(text)) {
        // Google sends a 429 that speaks of billing both for an empty account and for a limit that will reset.
        (Some(FailureCategory::RateLimit), FailureCategory::Billing)
            if !text.contains("retry in") =>
        {
            FailureCategory::Billing
        }
        (by_status, by_text) => by_status.unwrap_or(by_text),
    }
}
