//! The driver, fed with frames of the documented shapes.

use flightdeck_domain::agent::DriverChoice;
use flightdeck_domain::conversation::AgentPolicy;

use super::Observation::*;
use flightdeck_domain::conversation::Permissions;

use super::*;
use crate::agent::tests::Exchange;

fn exchange() -> Exchange {
    Exchange::with(&DriverChoice::Antigravity {
        program: "agy".into(),
    })
}

fn step(kind: &str, state: &str, mut step: Value) -> Value {
    step["step_type"] = kind.into();
    step["state"] = state.into();
    step["step_index"] = 2.into();
    json!({"event": "step_update", "step_update": step})
}

#[test]
fn permissions_are_skipped_only_under_auto_and_otherwise_the_transcript_says_what_happens() {
    for (permissions, skips) in [(Permissions::Auto, true), (Permissions::Ask, false)] {
        let conduct = AgentPolicy {
            permissions,
            ..AgentPolicy::default()
        };
        let driver = Antigravity {
            start: Start {
                conduct,
                ..Start::default()
            },
        };
        assert_eq!(
            driver
                .invocation()
                .args
                .iter()
                .any(|arg| arg.contains("skip-permissions")),
            skips
        );
        let seen = driver
            .read(
                &mut Value::Null,
                br#"{"event":"init","conversation_id":"c"}"#,
                true,
            )
            .observations;
        assert_eq!(
            seen[0],
            SessionOpened {
                session: "c".into()
            }
        );
        assert_eq!(seen.contains(&Notice(CANNOT_ASK.into())), !skips);
    }
}

#[test]
fn instructions_lead_only_the_first_message() {
    let driver = Antigravity {
        start: Start {
            instructions: Some("Rhyme.".into()),
            ..Start::default()
        },
    };
    let mut state = Value::Null;
    let [first, second] = [1, 2].map(|number| {
        driver
            .encode(&mut state, number, &Input::Message { text: "Go" })
            .bytes
    });
    assert!(String::from_utf8(first).unwrap().contains("Rhyme."));
    let second: Value = serde_json::from_slice(&second).unwrap();
    assert_eq!(
        second,
        json!({"event": "user", "message": {"content": "Go"}})
    );
}

#[test]
fn a_reply_and_its_tokens_count_once_though_the_result_repeats_them() {
    let usage = json!({"input_tokens": 9, "cache_read_tokens": 4, "output_tokens": 2});
    let first = format!(
        "{}\n",
        step("agent_response", "ACTIVE", json!({"text_delta": "Hel"}))
    );
    let last = step(
        "agent_response",
        "DONE",
        json!({"text_delta": "lo", "usage": usage}),
    );
    let result = json!({"event": "result", "result": {"status": "SUCCESS", "response": "Hello", "usage": usage}});
    let driver = Antigravity {
        start: Start::default(),
    };
    let mut state = Value::Null;
    let reading = driver.read(&mut state, first.as_bytes(), false);
    assert_eq!((reading.consumed, &*reading.unfinished), (0, "Hel"));

    let seen = driver
        .read(
            &mut state,
            format!("{first}{last}\n{result}\n").as_bytes(),
            false,
        )
        .observations;
    let usage = Usage {
        uncached_input_tokens: 9,
        cache_read_tokens: 4,
        output_tokens: 2,
        ..Usage::default()
    };
    let (used, fill) = (
        Used {
            model: "unknown".into(),
            usage,
        },
        Context(ContextFill {
            used: 13,
            size: None,
        }),
    );
    assert_eq!(seen, [Said("Hello".into()), used, fill, TurnEnded(Ok(()))]);
    assert_eq!(
        exchange().hear(result),
        [Said("Hello".into()), TurnEnded(Ok(()))]
    );
}

#[test]
fn a_refused_command_is_one_call_and_a_failed_result() {
    let mut exchange = exchange();
    let mut call =
        json!({"tool_name": "run_command", "tool_info": {"parameters": {"CommandLine": "ls"}}});
    let seen = exchange.hear(step("tool", "ACTIVE", call.clone()));
    assert!(
        matches!(&seen[..], [ToolCalled { tool, summary, .. }] if tool == "run_command" && summary == "ls")
    );
    call["tool_info"]["error"] = json!({"message": "denied"});
    let returned = ToolReturned {
        call: "step-2".into(),
        output: "denied".into(),
        failed: true,
    };
    assert_eq!(exchange.hear(step("tool", "ERROR", call)), [returned]);
}

#[test]
fn a_failure_is_sorted_by_its_text_and_unknown_frames_are_passed_over() {
    let mut exchange = exchange();
    assert_eq!(
        [
            exchange.hear(json!({"event": "novel"})),
            exchange.hear(step("novel", "DONE", json!({})))
        ]
        .concat(),
        []
    );
    let seen = exchange
        .hear(json!({"event": "result", "result": {"status": "ERROR", "error": "Not logged in"}}));
    assert!(
        matches!(&seen[..], [TurnEnded(Err(failure))] if failure.category == FailureCategory::Auth)
    );
}
