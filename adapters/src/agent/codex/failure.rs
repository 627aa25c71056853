//! Sorts Codex's errors by their code and HTTP status, and only then by their text.

use flightdeck_domain::Failure;
use flightdeck_domain::FailureCategory::{self, *};
use serde_json::Value;

use crate::agent::Observation;
use crate::agent::fields::text;

/// Codex's own words for what it gives no status for. The second is an HTTP 500 that it is going to retry.
const WORDINGS: [(&str, FailureCategory); 2] = [
    ("Missing environment variable", Auth),
    ("high demand", ServerError),
];

pub(super) fn of(error: &Value) -> Failure {
    Failure::of_agent(category(error), format!("Codex failed: {}", reason(error)))
}

/// Codex retries even when no retry can help. That is the error.
pub(super) fn retry(error: &Value) -> Result<Observation, Failure> {
    match category(error) {
        // A proxy refuses WebSockets so, and Codex then falls back to HTTPS.
        Auth | Billing if status(error) != Some(403) => Err(of(error)),
        category => Ok(Observation::Retrying {
            category: (category != Unknown).then_some(category),
            notice: format!(
                "the model call failed ({}); Codex tries again",
                reason(error)
            ),
        }),
    }
}

/// Whether the model had begun to answer, so that the call is paid for.
pub(super) fn was_cut(error: &Value) -> bool {
    [
        "before response.completed",
        "idle timeout",
        "decoding response body",
    ]
    .iter()
    .any(|words| reason(error).contains(words))
}

fn status(error: &Value) -> Option<u16> {
    error["codexErrorInfo"].as_object()?.values().next()?["httpStatusCode"]
        .as_u64()?
        .try_into()
        .ok()
}

/// While it retries, the message is only a count of the tries.
fn reason(error: &Value) -> &str {
    error["additionalDetails"]
        .as_str()
        .or(error["message"].as_str())
        .unwrap_or("it gave no reason")
}

fn category(error: &Value) -> FailureCategory {
    let code = &error["codexErrorInfo"];
    let reason = reason(error);
    let by_code = match text(code) {
        "unauthorized" => Some(Auth),
        // One code serves a plan's allowance, which resets, and an empty account, which does not.
        "usageLimitExceeded" if reason.contains("usage limit") => Some(RateLimit),
        "usageLimitExceeded" | "sessionBudgetExceeded" => Some(Billing),
        code if code.ends_with("SpendLimitExceeded") => Some(Billing),
        "rateLimitExceeded" | "serverOverloaded" => Some(RateLimit),
        "contextWindowExceeded" => Some(ContextOverflow),
        "internalServerError" => Some(ServerError),
        _ => None,
    };
    let by_status = status(error).and_then(FailureCategory::from_status);
    let by_wording = WORDINGS
        .iter()
        .find(|(wording, _)| reason.contains(wording))
        .map(|(_, category)| *category);
    by_code
        .or(by_status)
        .or(by_wording)
        .unwrap_or_else(|| FailureCategory::from_text(reason))
}
