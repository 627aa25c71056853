//! The drivers, fed with bytes as a server feeds them.

use flightdeck_domain::FailureCategory::{self, *};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::Observation::*;
use super::*;

fn claude() -> Box<dyn Driver> {
    driver(
        &DriverChoice::ClaudeCode {
            program: "claude".into(),
        },
        Start::default(),
    )
    .unwrap()
}

fn command() -> Box<dyn Driver> {
    driver(
        &DriverChoice::Command { line: "cat".into() },
        Start::default(),
    )
    .unwrap()
}

/// A driver and its state, for tests in which what is sent bears on what is read.
pub(super) struct Exchange {
    driver: Box<dyn Driver>,
    state: DriverState,
    inputs: u64,
}

impl Exchange {
    pub fn with(choice: &DriverChoice) -> Self {
        Self {
            driver: driver(choice, Start::default()).unwrap(),
            state: DriverState::Null,
            inputs: 0,
        }
    }

    /// The frames that the process is sent.
    pub fn send(&mut self, input: Input<'_>) -> Vec<Value> {
        self.inputs += 1;
        let bytes = self
            .driver
            .encode(&mut self.state, self.inputs, &input)
            .bytes;
        String::from_utf8(bytes)
            .unwrap()
            .lines()
            .map(|line| line.parse().unwrap())
            .collect()
    }

    /// The message that is being written, after `frames`.
    pub fn unfinished(&mut self, frames: &[Value]) -> String {
        let stdout = String::from_iter(frames.iter().map(|frame| format!("{frame}\n")));
        self.driver
            .read(&mut self.state, stdout.as_bytes(), false)
            .unfinished
    }

    pub fn hear(&mut self, frame: Value) -> Vec<Observation> {
        self.driver
            .read(&mut self.state, format!("{frame}\n").as_bytes(), false)
            .observations
    }
}

/// Reads `stdout` as it grows to each of `cuts` and then to its end. The state goes through text, as in the log.
pub(super) fn observe(driver: &dyn Driver, stdout: &[u8], cuts: &[usize]) -> Vec<Observation> {
    let mut state = DriverState::Null;
    let mut offset = 0;
    let mut seen = Vec::new();
    for (end, at_end) in cuts
        .iter()
        .map(|cut| (*cut, false))
        .chain([(stdout.len(), true)])
    {
        loop {
            let reading = driver.read(&mut state, &stdout[offset..end], at_end);
            state = state.to_string().parse().unwrap();
            assert!(
                reading
                    .observations
                    .iter()
                    .rev()
                    .skip(1)
                    .all(|earlier| !matches!(earlier, TurnEnded(_)))
            );
            seen.extend(reading.observations);
            offset += reading.consumed;
            if reading.consumed == 0 {
                assert!(end - offset < LONGEST_FRAME);
                break;
            }
        }
    }
    assert_eq!(offset, stdout.len());
    seen
}

fn observe_frames(frames: &[Value]) -> Vec<Observation> {
    observe(
        &*claude(),
        frames
            .iter()
            .map(|frame| format!("{frame}\n"))
            .collect::<String>()
            .as_bytes(),
        &[],
    )
}

fn said(text: &str) -> Value {
    json!({"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}})
}

fn retry(status: Value, code: &str) -> Value {
    json!({"type": "system", "subtype": "api_retry", "attempt": 1, "max_retries": 10, "error_status": status, "error": code})
}

fn failure_in(frames: &[Value]) -> FailureCategory {
    match &observe_frames(frames)[..] {
        [TurnEnded(Err(failure))] => failure.category,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_failure_is_sorted_by_status_and_code_before_its_text() {
    for (status, code, category) in [
        (json!(401), "unknown", Auth),
        (json!(402), "unknown", Billing),
        (json!(400), "billing_error", Billing),
        (json!(429), "billing_error", Billing),
        (json!(null), "server_error", ServerError),
        (json!(400), "unknown", Timeout),
    ] {
        let mut error = said("timed out");
        error["error"] = code.into();
        let result = json!({
            "type": "result", "subtype": "success", "is_error": true, "api_error_status": status, "result": "timed out",
        });
        assert_eq!(failure_in(&[error, result]), category, "{status} {code}");
    }
}

#[test]
fn only_a_retry_that_cannot_help_ends_the_turn() {
    assert_eq!(
        failure_in(&[retry(json!(401), "authentication_failed")]),
        Auth
    );
    assert_eq!(failure_in(&[retry(json!(429), "billing_error")]), Billing);
    let notice = "the model call failed (HTTP 429, rate_limit); retry 1 of 10".into();
    assert_eq!(
        observe_frames(&[retry(json!(429), "rate_limit")]),
        [Retrying {
            category: Some(RateLimit),
            notice
        }]
    );
}

#[test]
fn a_request_that_we_cannot_answer_is_refused_and_the_turn_goes_on() {
    let request = json!({"type": "control_request", "request_id": "r", "request": {"subtype": "elicitation"}});
    let [Notice(_), Send(reply)] = &observe_frames(&[request])[..] else {
        panic!()
    };
    assert!(reply["response"]["subtype"] == "error" && reply["response"]["request_id"] == "r");
}

#[test]
fn a_turn_ends_only_when_its_late_steer_has_been_worked_on_or_cancelled() {
    let result = json!({"type": "result", "subtype": "success"});
    let becomes = |uuid: &Value, state| json!({"type": "command_lifecycle", "command_uuid": uuid, "state": state});
    for fate in ["started", "cancelled"] {
        let mut claude = Exchange::with(&DriverChoice::ClaudeCode {
            program: "claude".into(),
        });
        let first = claude.send(Input::Message { text: "go" })[0]["uuid"].clone();
        claude.hear(becomes(&first, "started"));
        let steer = claude.send(Input::Steer { text: "more" })[0]["uuid"].clone();
        assert_eq!(
            [
                claude.hear(result.clone()),
                claude.hear(becomes(&first, "completed"))
            ]
            .concat(),
            []
        );
        let mut seen = claude.hear(becomes(&steer, fate));
        if fate == "started" {
            assert_eq!(seen, []);
            seen = claude.hear(result.clone());
        }
        assert_eq!(seen, [TurnEnded(Ok(()))]);
    }
}

#[test]
fn text_is_shown_as_it_comes_and_recorded_once() {
    let event = |text| json!({"type": "stream_event", "event": {"type": "content_block_delta", "delta": {"text": text}}});
    let reading = claude().read(
        &mut Value::Null,
        format!("{}\n{}\n", event("a"), event("b")).as_bytes(),
        false,
    );
    assert_eq!(
        reading,
        Reading {
            unfinished: "ab".into(),
            ..Reading::default()
        }
    );
    assert_eq!(
        observe_frames(&[event("a"), event("b"), said("ab")]),
        [Said("ab".into())]
    );
}

#[test]
fn a_call_whose_stored_input_was_redacted_can_still_be_allowed() {
    let mut claude = Exchange::with(&DriverChoice::ClaudeCode {
        program: "claude".into(),
    });
    let sent = claude.send(Input::Allow {
        request: "r",
        input: "[redacted]",
    });
    assert_eq!(
        sent[0]["response"]["response"],
        json!({"behavior": "allow", "updatedInput": {}})
    );
}

#[test]
fn a_refused_subscription_is_a_full_quota_with_its_reset_time() {
    let frame = json!({"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 60}});
    let [Quota(quota)] = &observe_frames(&[frame])[..] else {
        panic!()
    };
    assert_eq!(
        (quota.used_percent, quota.resets_at.unwrap().timestamp()),
        (Some(100), 60)
    );
}

#[test]
fn unknown_frames_and_the_speech_of_sub_agents_are_passed_over() {
    let mut aside = said("found it");
    aside["parent_tool_use_id"] = "call".into();
    let withdrawal = json!({"type": "control_cancel_request", "request_id": "r"});
    let seen = observe_frames(&[
        json!({"type": "novel"}),
        json!({"type": 7}),
        aside,
        withdrawal,
    ]);
    assert_eq!(
        seen,
        [RequestWithdrawn {
            request: "r".into()
        }]
    );
}

#[test]
fn a_malformed_or_over_long_frame_is_skipped_with_one_notice() {
    let stdout = format!(
        "{{oops\n{}\n{}\n",
        "x".repeat(2 * LONGEST_FRAME + 5),
        said("after")
    );
    for cuts in [
        &[][..],
        &[
            100,
            LONGEST_FRAME + 6,
            LONGEST_FRAME + 7,
            2 * LONGEST_FRAME + 11,
        ],
    ] {
        let seen = observe(&*claude(), stdout.as_bytes(), cuts);
        assert!(
            matches!(&seen[..], [Notice(a), Notice(b), Said(_)] if a.contains("{oops") && b.contains("16 MiB"))
        );
    }
}

#[test]
fn half_an_emoji_does_not_lose_its_frame() {
    let frame = said("TEXT")
        .to_string()
        .replace("TEXT", r"\ud83d\ude80 \\ud83d \ud83d");
    assert_eq!(
        observe(&*claude(), frame.as_bytes(), &[]),
        [Said("🚀 \\ud83d \u{FFFD}".into())]
    );
}

fn claude_output() -> impl Strategy<Value = Vec<u8>> {
    let frame = prop_oneof![
        any::<String>().prop_map(|text| said(&text)),
        "[ab]".prop_map(|session| json!({"type": "system", "subtype": "init", "session_id": session})),
        Just(json!({"type": "stream_event", "event": {"type": "content_block_delta", "delta": {"text": "a"}}})),
        Just(json!({"type": "assistant", "error": "billing_error"})),
        Just(retry(json!(500), "server_error")),
        (any::<bool>(), 0..9).prop_map(|(failed, total)| json!({
            "type": "result", "subtype": "success", "is_error": failed, "modelUsage": {"m": {"outputTokens": total}},
        })),
    ];
    let piece = prop_oneof![
        4 => frame.prop_map(|frame| format!("{frame}\n").into_bytes()),
        1 => any::<Vec<u8>>(),
        1 => r"(\\|\\u|d83d|dc00|界|\n)*".prop_map(String::into_bytes),
    ];
    prop::collection::vec(piece, 0..12).prop_map(|pieces| pieces.concat())
}

fn broken_text() -> impl Strategy<Value = Vec<u8>> {
    let piece = prop_oneof![
        any::<char>().prop_map(|c| c.to_string().into_bytes()),
        any::<u8>().prop_map(|b| vec![b])
    ];
    prop::collection::vec(piece, 0..24).prop_map(|pieces| pieces.concat())
}

fn with_cuts(
    output: impl Strategy<Value = Vec<u8>>,
) -> impl Strategy<Value = (Vec<u8>, Vec<usize>)> {
    output.prop_flat_map(|bytes| {
        let cuts = prop::collection::btree_set(0..=bytes.len(), 0..=bytes.len().min(40));
        (Just(bytes), cuts.prop_map(Vec::from_iter))
    })
}

proptest! {
    #![proptest_config(flightdeck_mangling::seeded())]

    #[test]
    fn claude_is_read_the_same_however_its_output_is_split((stdout, cuts) in with_cuts(claude_output())) {
        prop_assert_eq!(observe(&*claude(), &stdout, &cuts), observe(&*claude(), &stdout, &[]));
    }

    #[test]
    fn a_reply_is_read_the_same_however_it_is_split((stdout, cuts) in with_cuts(broken_text())) {
        let pieces = observe(&*command(), &stdout, &cuts).into_iter().map(|observation| match observation {
            Wrote(piece) => piece,
            other => panic!("{other:?}"),
        });
        prop_assert_eq!(pieces.collect::<String>(), String::from_utf8_lossy(&stdout));
    }
}

#[test]
fn thinking_is_progress_and_a_change_of_model_is_told() {
    let program = String::new();
    let claude = [
        r#"{"type":"stream_event","event":{"type":"content_block_delta","delta":{"type":"input_json_delta","partial_json":"{"}}}"#,
        r#"{"type":"system","subtype":"thinking_tokens"}"#,
        r#"{"type":"system","subtype":"model_refusal_fallback","original_model":"large","fallback_model":"small"}"#,
    ];
    let codex = [
        r#"{"method":"item/reasoning/summaryTextDelta","params":{"delta":"Hm"}}"#,
        r#"{"method":"item/started","params":{"item":{"type":"reasoning"}}}"#,
        r#"{"method":"model/rerouted","params":{"fromModel":"large","toModel":"small"}}"#,
    ];
    for (choice, frames) in [
        (
            DriverChoice::ClaudeCode {
                program: program.clone(),
            },
            claude,
        ),
        (DriverChoice::Codex { program }, codex),
    ] {
        let driver = super::driver(&choice, Start::default()).unwrap();
        let [first, second, third] =
            frames.map(|frame| driver.read(&mut DriverState::Null, frame.as_bytes(), true));
        assert_eq!(
            [first.pulse, second.pulse, third.pulse],
            [Some(0), Some(0), None]
        );
        assert_eq!(
            third.observations,
            [Observation::Notice(
                "its provider has small answer in place of large".into()
            )]
        );
    }
}
