//! Why a call to a model failed, and whether to try it again.

use std::time::Duration;

use flightdeck_domain::Backoff;
use flightdeck_domain::{Failure, FailureCategory, headline};
use serde_json::Value;

use super::Secret;
use crate::http;

const RETRIES: u32 = 4;
const FIRST_WAIT: Duration = Duration::from_millis(500);
/// A longer wait is not spent holding a slot. The turn fails, and the agent's rule for rate limits takes over.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const LONGEST_BODY: usize = 64 * 1024;

#[derive(Debug)]
pub struct ModelError {
    pub category: FailureCategory,
    pub message: String,
    /// How long the endpoint asked to be left alone.
    pub retry_after: Option<Duration>,
    transient: bool,
    /// The endpoint no longer takes the thinking that was sent back to it.
    pub is_about_thinking: bool,
    pub(super) may_lack_model: bool,
}

impl ModelError {
    fn new(category: FailureCategory, message: String, transient: bool) -> Self {
        Self {
            category,
            message,
            retry_after: None,
            transient,
            is_about_thinking: false,
            may_lack_model: false,
        }
    }

    pub(super) fn fatal(message: impl Into<String>) -> Self {
        Self::new(FailureCategory::Unknown, message.into(), false)
    }

    pub(super) fn broken(how: &str) -> Self {
        Self::new(
            FailureCategory::ServerError,
            format!("the model's reply {how}"),
            true,
        )
    }

    pub(super) fn stalled(after: Duration) -> Self {
        Self::new(
            FailureCategory::Timeout,
            format!("the model made no progress for {} seconds", after.as_secs()),
            false,
        )
    }

    pub(super) fn unreachable(error: reqwest::Error) -> Self {
        if error.is_builder() {
            return Self::fatal(format!(
                "the endpoint's URL or key cannot be used: {}",
                http::cause(error)
            ));
        }
        let category = if error.is_timeout() {
            FailureCategory::Timeout
        } else {
            FailureCategory::ServerError
        };
        Self::new(
            category,
            format!("the connection to the model failed: {}", http::cause(error)),
            true,
        )
    }

    pub(super) async fn refused(response: reqwest::Response) -> Self {
        let status = response.status().as_u16();
        let retry_after = http::retry_after(response.headers());
        let body = http::opening_of(response, LONGEST_BODY)
            .await
            .unwrap_or_default();
        Self {
            retry_after,
            ..Self::reported(Some(status), &String::from_utf8_lossy(&body))
        }
    }

    /// An error in the endpoint's own words. One that comes in mid-stream has no `status`.
    pub(super) fn reported(status: Option<u16>, body: &str) -> Self {
        use FailureCategory::*;
        let parsed: Value = serde_json::from_str(body).unwrap_or_default();
        let error = &parsed["error"];
        let minimax = &parsed["base_resp"];
        let said = [
            &error["message"],
            error,
            &parsed["message"],
            &minimax["status_msg"],
        ]
        .into_iter()
        .find_map(Value::as_str);
        // OpenRouter's own message says only that its provider failed.
        let said = Vec::from_iter(
            [said.or(Some(body)), error["metadata"]["raw"].as_str()]
                .into_iter()
                .flatten(),
        )
        .join(": ");
        let codes = format!("{} {} {}", error["type"], error["code"], error["details"]);
        let code = match minimax["status_code"].as_u64() {
            Some(1002) => Some(429),
            Some(1004 | 2049) => Some(401),
            Some(1008) => Some(402),
            _ => status.or_else(|| error["code"].as_u64()?.try_into().ok()),
        };
        let category = match (
            code.and_then(FailureCategory::from_status),
            FailureCategory::from_text(body),
        ) {
            _ if codes.contains("exceed_context_size")
                || codes.contains("context_length_exceeded") =>
            {
                ContextOverflow
            }
            _ if codes.contains("spend_limit") => Billing,
            // OpenAI sends a 429 for an empty account too, but it also links to its billing page from plain limits.
            (Some(RateLimit), Billing) if !codes.contains("rate_limit") => Billing,
            (Some(category), _) => category,
            (None, Unknown) if code.is_none() => ServerError,
            (None, category) => category,
        };
        let message = match status {
            Some(status) => format!("the model's endpoint answered {status}: {said}"),
            None => format!("the model's endpoint reported: {said}"),
        };
        let mentions = |words: &[&str]| words.iter().any(|word| body.contains(word));
        Self {
            is_about_thinking: code == Some(400)
                && (mentions(&["encrypted_content", "encrypted content"])
                    || mentions(&["thinking"]) && mentions(&["signature", "block"])),
            may_lack_model: code == Some(404)
                || mentions(&["model_not_found", "not a valid model", "unknown model"]),
            ..Self::new(
                category,
                message,
                matches!(category, RateLimit | ServerError | Timeout),
            )
        }
    }

    /// The message is shortened only now, since half a key would not be recognised.
    pub(super) fn without(self, key: &Secret) -> Self {
        Self {
            message: headline(&key.hide_in(&self.message).replace('\n', " "), 1000),
            ..self
        }
    }

    /// How long to wait before the next try, when `retries` have been made. `None` means give up.
    pub fn wait(&self, retries: u32) -> Option<Duration> {
        if !self.transient || retries >= RETRIES {
            return None;
        }
        // The spread keeps the attempts of one Flight from coming back together.
        let backoff = || {
            Backoff {
                first: FIRST_WAIT,
                longest: Duration::MAX,
            }
            .after(retries)
            .mul_f64(rand::random_range(0.75..1.0))
        };
        Some(self.retry_after.unwrap_or_else(backoff)).filter(|wait| *wait <= LONGEST_WAIT)
    }
}

impl From<ModelError> for Failure {
    fn from(error: ModelError) -> Self {
        Self::of_agent(error.category, error.message)
    }
}
