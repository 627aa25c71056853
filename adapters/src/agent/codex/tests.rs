//! The orders of frames that a real Codex gives too seldom to test with it.

use flightdeck_domain::FailureCategory;
use flightdeck_domain::agent::DriverChoice;
use serde_json::{Value, json};

use crate::agent::Observation::*;
use crate::agent::tests::Exchange;
use crate::agent::{Asked, Input, Observation};

/// In the middle of the turn `one`.
fn working() -> Exchange {
    let mut codex = Exchange::with(&DriverChoice::Codex {
        program: "codex".into(),
    });
    codex
        .hear(json!({"id": "thread/resume 2", "result": {"thread": {"id": "main"}, "model": "m"}}));
    codex.send(Input::Message { text: "go" });
    codex.hear(placed("one"));
    codex
}

fn placed(turn: &str) -> Value {
    json!({"id": "turn/start 3", "result": {"turn": {"id": turn}}})
}

fn completed(thread: &str, turn: &str) -> Value {
    json!({"method": "turn/completed", "params": {"threadId": thread, "turn": {"id": turn, "status": "completed"}}})
}

/// Sends the one frame that the driver asked for.
fn obey(codex: &mut Exchange, seen: &[Observation]) -> Value {
    let Some(Send(frame)) = seen.last() else {
        panic!("{seen:?}")
    };
    codex.send(Input::Frame(frame)).remove(0)
}

#[test]
fn a_steer_that_comes_too_late_is_worked_on_before_the_turn_ends() {
    let mut codex = working();
    codex.send(Input::Steer { text: "more" });
    for frame in [
        completed("main", "one"),
        placed("two"),
        completed("sub-agent", "other"),
    ] {
        assert_eq!(codex.hear(frame), []);
    }
    let seen = codex.hear(completed("main", "two"));
    let cleaning = obey(&mut codex, &seen);
    assert_eq!(
        codex.hear(json!({"id": cleaning["id"], "result": {}})),
        [TurnEnded(Ok(()))]
    );
}

#[test]
fn an_interrupt_reaches_a_turn_that_had_not_yet_started() {
    let mut codex = working();
    codex.hear(completed("main", "one"));
    codex.send(Input::Steer { text: "more" });
    assert!(codex.send(Input::Interrupt).is_empty());
    let seen = codex.hear(json!({"method": "turn/started", "params": {"turn": {"id": "two"}}}));
    assert_eq!(obey(&mut codex, &seen)["params"]["turnId"], "two");
}

#[test]
fn an_edit_shows_its_patch_and_may_be_answered_before_codex_asks() {
    let mut codex = working();
    let moved = json!({"path": "a", "kind": {"type": "update", "move_path": "/b"}, "diff": "@@ -1 +1 @@\n-x\n+y\n"});
    let item = json!({"type": "fileChange", "id": "e", "changes": [moved]});
    let seen = codex.hear(json!({"method": "item/started", "params": {"item": item}}));
    let [ToolCalled { .. }, Requested(request)] = &seen[..] else {
        panic!("{seen:?}")
    };
    let patch = "--- a\n+++ /b\n@@ -1 +1 @@\n-x\n+y\n".into();
    assert_eq!(
        request.asked,
        Asked::Edit {
            patch,
            paths: vec!["a".into(), "/b".into()]
        }
    );
    assert!(
        codex
            .send(Input::Allow {
                request: &request.request,
                input: ""
            })
            .is_empty()
    );
    let seen = codex.hear(
        json!({"method": "item/fileChange/requestApproval", "id": 0, "params": {"itemId": "e"}}),
    );
    assert_eq!(
        obey(&mut codex, &seen),
        json!({"id": 0, "result": {"decision": "accept"}})
    );
}

#[test]
fn only_the_main_threads_text_is_shown_as_it_comes() {
    let piece = |thread, text| json!({"method": "item/agentMessage/delta", "params": {"threadId": thread, "delta": text}});
    assert_eq!(
        working().unfinished(&[
            piece("main", "a"),
            piece("sub-agent", "x"),
            piece("main", "b")
        ]),
        "ab"
    );
}

#[test]
fn an_unknown_request_is_refused_rather_than_left_waiting() {
    let mut codex = working();
    let seen = codex.hear(json!({"method": "novel/request", "id": 7}));
    let reply = obey(&mut codex, &seen);
    assert!(reply["id"] == 7 && reply["error"]["code"] == -32601);
}

#[test]
fn only_the_growth_of_the_total_is_counted() {
    let mut codex = working();
    let reports = [
        ("earlier", 500),
        ("one", 500),
        ("one", 530),
        ("one", 0),
        ("one", 20),
    ];
    let seen = reports.into_iter().flat_map(|(turn, total)| {
        let usage = json!({"total": {"inputTokens": total}, "last": {"inputTokens": 99}});
        let params = json!({"threadId": "main", "turnId": turn, "tokenUsage": usage});
        codex.hear(json!({"method": "thread/tokenUsage/updated", "params": params}))
    });
    let used = seen.filter_map(|seen| {
        if let Used { usage, .. } = seen {
            Some(usage.input_tokens())
        } else {
            None
        }
    });
    assert_eq!(Vec::from_iter(used), [30, 20]);
}

#[test]
fn the_fuller_window_is_the_quota() {
    let limits = json!({"primary": {"usedPercent": 5, "resetsAt": 60}, "secondary": {"usedPercent": 80, "resetsAt": 9}});
    let seen = working()
        .hear(json!({"method": "account/rateLimits/updated", "params": {"rateLimits": limits}}));
    let [Quota(quota)] = &seen[..] else {
        panic!("{seen:?}")
    };
    assert_eq!(
        (quota.used_percent, quota.resets_at.unwrap().timestamp()),
        (Some(80), 9)
    );
}

#[test]
fn only_a_retry_that_cannot_help_ends_the_turn() {
    use FailureCategory::*;
    let status = |status: u16| json!({"responseStreamDisconnected": {"httpStatusCode": status}});
    for (code, message, expected) in [
        (status(401), "", Err(Auth)),
        (status(402), "", Err(Billing)),
        (json!("usageLimitExceeded"), "Quota exceeded.", Err(Billing)),
        (
            json!("usageLimitExceeded"),
            "You've hit your usage limit.",
            Ok(Some(RateLimit)),
        ),
        (status(503), "unauthorized", Ok(Some(ServerError))),
        (json!("other"), "", Ok(None)),
    ] {
        let params =
            json!({"willRetry": true, "error": {"codexErrorInfo": code, "message": message}});
        let outcome = match &working().hear(json!({"method": "error", "params": params}))[..] {
            [Retrying { category, .. }] => Ok(*category),
            [TurnEnded(Err(failure))] => Err(failure.category),
            other => panic!("{other:?}"),
        };
        assert_eq!(outcome, expected, "{code} {message}");
    }
}

#[test]
fn its_plan_is_shown_as_a_checklist() {
    let plan =
        json!([{"step": "Read", "status": "completed"}, {"step": "Write", "status": "inProgress"}]);
    let seen = working()
        .hear(json!({"method": "turn/plan/updated", "params": {"threadId": "main", "plan": plan}}));
    assert_eq!(seen, [Notice("its plan:\n[x] Read\n[>] Write".into())]);
}
