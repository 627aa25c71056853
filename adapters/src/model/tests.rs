use flightdeck_domain::FailureCategory::*;
use reqwest::header::HeaderMap;
use serde_json::json;

use super::*;

#[test]
fn an_error_is_sorted_by_its_status_and_its_code() {
    for (status, error, category) in [
        (
            Some(429),
            json!({"code": "insufficient_quota", "message": "check your plan"}),
            Billing,
        ),
        (
            Some(429),
            json!({"code": "rate_limit_exceeded", "message": "see /account/billing"}),
            RateLimit,
        ),
        (
            Some(400),
            json!({"message": "Your credit balance is too low"}),
            Billing,
        ),
        (
            Some(400),
            json!({"type": "exceed_context_size_error", "message": "too big"}),
            ContextOverflow,
        ),
        (Some(404), json!({"message": "no such model"}), Unknown),
        (None, json!({"type": "overloaded_error"}), RateLimit),
        (None, json!({"code": 402}), Billing),
        (None, json!("it broke"), ServerError),
    ] {
        let error = ModelError::reported(status, &json!({"error": error}).to_string());
        assert_eq!(error.category, category, "{error:?}");
        assert_eq!(
            error.wait(0).is_some(),
            matches!(category, RateLimit | ServerError),
            "{error:?}"
        );
    }
}

#[test]
fn retry_after_is_seconds_or_a_date() {
    let read = |value: &str| {
        crate::http::retry_after(&HeaderMap::from_iter([(
            reqwest::header::RETRY_AFTER,
            value.parse().unwrap(),
        )]))
    };
    let values = ["2", "-1", "Wed, 21 Oct 2015 07:28:00 GMT", "NaN", "soon"];
    assert_eq!(
        values.map(|value| read(value).map(|wait| wait.as_secs())),
        [Some(2), Some(0), Some(0), None, None]
    );
}

#[test]
fn a_key_is_not_shown_piece_by_piece() {
    let key = Secret::new(Some("sk-0123456789".into()));
    assert_eq!(key.hide_in_unfinished("It is sk-01234"), "It is ");
    assert_eq!(
        key.hide_in_unfinished("It is sk-0123456789."),
        "It is [key]."
    );
}

#[test]
fn chat_calls_are_told_apart_by_index_or_else_by_id() {
    let mut frames = chat::Frames::default();
    let mut reply = Reply::default();
    for piece in [
        json!({"index": 0, "id": "a", "function": {"name": "one", "arguments": "{"}}),
        json!({"index": 1, "id": "b", "function": {"name": "two", "arguments": "{}"}}),
        json!({"index": 0, "function": {"arguments": "}"}}),
        json!({"index": 0, "id": "c", "function": {"name": "three", "arguments": "{}"}}),
    ] {
        frames
            .take(
                &json!({"choices": [{"delta": {"tool_calls": [piece]}}]}),
                &mut reply,
            )
            .unwrap();
    }
    let calls: Vec<_> = reply
        .calls
        .iter()
        .map(|call| format!("{} {}{}", call.id, call.tool, call.arguments))
        .collect();
    assert_eq!(calls, ["a one{}", "b two{}", "c three{}"]);
}

#[test]
fn signed_thinking_from_a_gateway_is_joined() {
    let mut frames = chat::Frames::default();
    let mut reply = Reply::default();
    for piece in [
        json!({"index": 0, "text": "Hm"}),
        json!({"index": 0, "text": "m", "signature": "s"}),
    ] {
        let choice = json!({"delta": {"reasoning_details": [piece]}, "finish_reason": "stop"});
        frames
            .take(&json!({"choices": [choice]}), &mut reply)
            .unwrap();
    }
    assert_eq!(
        reply.thinking,
        [json!({"reasoning_details": [{"index": 0, "text": "Hmm", "signature": "s"}]})]
    );
}

#[test]
fn alternatives_at_the_top_of_a_schema_are_merged() {
    let by = |kind: &str, name: &str| json!({"properties": {"by": {"const": kind}, name: {"type": "string"}}, "required": [name]});
    let flat = ToolSpec::flat(
        json!({"oneOf": [by("id", "id"), {"$ref": "#/$defs/named"}], "$defs": {"named": by("name", "name")}}),
    );
    assert_eq!(
        (&flat["type"], &flat["oneOf"], &flat["required"]),
        (&json!("object"), &Value::Null, &Value::Null)
    );
    assert_eq!(
        flat["properties"]["by"],
        json!({"anyOf": [{"const": "id"}, {"const": "name"}]})
    );
    assert_eq!(flat["properties"]["name"], flat["properties"]["id"]);
}
