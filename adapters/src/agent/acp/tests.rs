//! The driver, fed with frames of the shapes that OpenCode and Gemini CLI send.

use flightdeck_domain::agent::AcpDialect::{self, Gemini, OpenCode, Plain};
use flightdeck_domain::{FailureCategory, MicroUsd, Usage};
use serde_json::{Value, json};

use super::Acp;
use crate::agent::Observation::{self, *};
use crate::agent::{Asked, Driver, DriverState, Input, Start};
use crate::host::Environment;
use crate::mcp::{McpServer, McpTransport};

/// Plays the server's part: it keeps what is unconsumed, and sends what the driver wants sent.
struct Line {
    driver: Acp,
    state: DriverState,
    unread: Vec<u8>,
    inputs: u64,
    sent: Vec<Value>,
}

impl Line {
    fn initialized(
        dialect: AcpDialect,
        start: Start,
        capabilities: Value,
    ) -> (Self, Vec<Observation>) {
        let driver = Acp { dialect, start };
        let opening = driver.opening().remove(0);
        let mut line = Self {
            driver,
            state: Value::Null,
            unread: Vec::new(),
            inputs: 0,
            sent: Vec::new(),
        };
        line.send(Input::Frame(&opening));
        let seen = line
            .respond(json!({"protocolVersion": 1, "agentCapabilities": capabilities, "novel": 1}));
        (line, seen)
    }

    fn in_turn(dialect: AcpDialect) -> Self {
        let (mut line, _) = Self::initialized(dialect, Start::default(), json!({}));
        assert_eq!(
            line.respond(json!({"sessionId": "s"})),
            [SessionOpened {
                session: "s".into()
            }]
        );
        assert!(line.driver.is_ready(&line.state));
        line.send(Input::Message { text: "Go" });
        line
    }

    fn send(&mut self, input: Input<'_>) {
        self.inputs += 1;
        let bytes = self
            .driver
            .encode(&mut self.state, self.inputs, &input)
            .bytes;
        self.sent.extend(
            String::from_utf8(bytes)
                .unwrap()
                .lines()
                .map(|line| line.parse::<Value>().unwrap()),
        );
    }

    fn last_sent(&self) -> &Value {
        self.sent.last().unwrap()
    }

    fn hear(&mut self, frame: Value) -> Vec<Observation> {
        self.unread.extend(format!("{frame}\n").bytes());
        let mut reading = self.driver.read(&mut self.state, &self.unread, false);
        self.unread.drain(..reading.consumed);
        reading.observations.retain(|observation| {
            let Send(frame) = observation else {
                return true;
            };
            self.send(Input::Frame(frame));
            false
        });
        reading.observations
    }

    fn last_request(&self) -> Value {
        self.sent
            .iter()
            .rfind(|frame| frame["method"].is_string() && frame["id"].is_u64())
            .unwrap()["id"]
            .clone()
    }

    fn respond(&mut self, result: Value) -> Vec<Observation> {
        self.hear(json!({"id": self.last_request(), "result": result}))
    }

    fn fail(&mut self, error: Value) -> Vec<Observation> {
        self.hear(json!({"id": self.last_request(), "error": error}))
    }

    fn update(&mut self, kind: &str, mut update: Value) -> Vec<Observation> {
        update["sessionUpdate"] = kind.into();
        self.hear(
            json!({"method": "session/update", "params": {"sessionId": "s", "update": update}}),
        )
    }

    fn chunk(&mut self, message: &str, text: &str) -> Vec<Observation> {
        self.update(
            "agent_message_chunk",
            json!({"messageId": message, "content": {"type": "text", "text": text}}),
        )
    }

    fn costs(&mut self, amount: f64) {
        self.update(
            "usage_update",
            json!({"used": 0, "size": 9, "cost": {"amount": amount, "currency": "USD"}}),
        );
    }

    fn ask(&mut self, id: u64, call: Value) -> Vec<Observation> {
        let kinds = ["allow_always", "reject_once", "allow_once"];
        let options =
            kinds.map(|kind| json!({"optionId": format!("to {kind}"), "name": "", "kind": kind}));
        let params = json!({"sessionId": "s", "toolCall": call, "options": options});
        self.hear(json!({"id": id, "method": "session/request_permission", "params": params}))
    }
}

fn resuming() -> Start {
    Start {
        session: Some("s".into()),
        ..Start::default()
    }
}

fn category(seen: &[Observation]) -> FailureCategory {
    match seen.last() {
        Some(TurnEnded(Err(failure))) => failure.category,
        other => panic!("{other:?}"),
    }
}

fn used(
    model: &str,
    [uncached_input_tokens, cache_read_tokens, output_tokens]: [u64; 3],
    cost: Option<u64>,
) -> Observation {
    let cost = cost.map(MicroUsd);
    let usage = Usage {
        uncached_input_tokens,
        cache_read_tokens,
        cache_write_tokens: 0,
        output_tokens,
        cost,
    };
    Used {
        model: model.into(),
        usage,
    }
}

#[test]
fn chunks_join_into_messages_across_unknown_frames_and_the_state_holds_no_text() {
    let mut line = Line::in_turn(OpenCode);
    let mut seen = line.chunk("1", "Good ");
    seen.extend(line.update("novel", json!({})));
    seen.extend(line.hear(json!({"method": "_vendor/novel"})));
    seen.extend(line.chunk("1", "morning"));
    assert_eq!(
        line.driver
            .read(&mut line.state.clone(), &line.unread, false)
            .unfinished,
        "Good morning"
    );
    assert!(seen.is_empty() && !line.state.to_string().contains("Good"));
    assert_eq!(line.chunk("2", "Bye"), [Said("Good morning".into())]);
    assert_eq!(
        line.respond(json!({"stopReason": "novel"})),
        [Said("Bye".into()), TurnEnded(Ok(()))]
    );
}

#[test]
fn a_request_that_is_not_served_is_refused_even_if_its_id_is_one_of_ours() {
    let mut line = Line::in_turn(Plain);
    let id = line.last_request();
    assert_eq!(
        line.hear(json!({"id": id, "method": "fs/write_text_file", "params": {}})),
        []
    );
    assert_eq!(
        (&line.last_sent()["id"], &line.last_sent()["error"]["code"]),
        (&id, &json!(-32601))
    );
}

#[test]
fn a_session_is_loaded_without_its_history_or_else_said_to_be_lost_or_new() {
    let (mut line, _) = Line::initialized(Plain, resuming(), json!({"loadSession": true}));
    assert_eq!(line.last_sent()["method"], "session/load");
    assert_eq!(
        [line.chunk("1", "Long ago"), line.respond(Value::Null)].concat(),
        []
    );
    assert!(line.driver.is_ready(&line.state));

    for (code, is_lost) in [(-32603, true), (-32000, false)] {
        let (mut line, _) = Line::initialized(Plain, resuming(), json!({"loadSession": true}));
        assert_eq!(
            line.fail(json!({"code": code, "message": "No"}))
                .contains(&SessionLost),
            is_lost
        );
    }

    let (line, seen) = Line::initialized(Plain, resuming(), json!({}));
    assert!(matches!(seen[..], [Notice(_)]) && line.last_sent()["method"] == "session/new");
}

#[test]
fn an_http_server_goes_only_to_an_agent_that_takes_one() {
    let transport = McpTransport::Http {
        url: "http://127.0.0.1:1".into(),
        headers: vec![("a".into(), "hush".into())],
    };
    let start = Start {
        mcp: vec![McpServer {
            name: "docs".into(),
            transport,
        }],
        ..Start::default()
    };
    let (line, seen) = Line::initialized(Plain, start.clone(), json!({}));
    assert!(
        matches!(seen[..], [Notice(_)]) && line.last_sent()["params"]["mcpServers"] == json!([])
    );
    let (line, _) = Line::initialized(Plain, start, json!({"mcpCapabilities": {"http": true}}));
    assert_eq!(
        line.last_sent()["params"]["mcpServers"][0]["headers"],
        json!([{"name": "a", "value": "hush"}])
    );
    assert!(!line.state.to_string().contains("hush"));
}

#[test]
fn a_call_is_recorded_once_with_its_arguments_and_a_moot_request_is_withdrawn() {
    let mut line = Line::in_turn(OpenCode);
    assert_eq!(
        line.update(
            "tool_call",
            json!({"toolCallId": "c", "title": "bash", "kind": "execute"})
        ),
        []
    );
    let running = json!({"toolCallId": "c", "status": "in_progress", "title": "ls", "rawInput": {"command": "ls"}});
    let seen = line.update("tool_call_update", running.clone());
    assert!(
        matches!(&seen[..], [ToolCalled { tool, summary, .. }] if tool == "bash" && summary == "ls")
    );
    let seen = line.ask(
        0,
        json!({"toolCallId": "c", "kind": "other", "title": "/etc"}),
    );
    assert!(matches!(&seen[..], [Requested(request)] if request.tool == "bash:access"));
    assert_eq!(line.update("tool_call_update", running), []);

    let over = json!({"toolCallId": "c", "status": "failed", "rawOutput": "No"});
    let returned = ToolReturned {
        call: "c".into(),
        output: "No".into(),
        failed: true,
    };
    assert_eq!(
        line.update("tool_call_update", over.clone()),
        [
            RequestWithdrawn {
                request: "0".into()
            },
            returned
        ]
    );
    assert_eq!(line.update("tool_call_update", over), []);
}

#[test]
fn an_edit_names_every_path_and_is_allowed_only_once() {
    let mut line = Line::in_turn(Plain);
    let diff = json!({"type": "diff", "path": "/a", "oldText": "old\n", "newText": "new\n"});
    let input = json!({"files": [{"filePath": "/a", "movePath": "/b"}]});
    let seen = line.ask(
        7,
        json!({"toolCallId": "c", "kind": "edit", "content": [diff], "rawInput": input}),
    );
    let [ToolCalled { .. }, Requested(request)] = &seen[..] else {
        panic!("{seen:?}")
    };
    let Asked::Edit { patch, paths } = &request.asked else {
        panic!("{request:?}")
    };
    assert!(
        patch.ends_with("-old\n+new\n") && *paths == ["/a", "/b"].map(std::path::PathBuf::from)
    );
    line.send(Input::Allow {
        request: &request.request,
        input: "",
    });
    assert_eq!(
        line.last_sent()["result"]["outcome"]["optionId"],
        "to allow_once"
    );
}

#[test]
fn an_interrupt_cancels_open_requests_and_those_that_cross_it() {
    let mut line = Line::in_turn(Gemini);
    line.ask(0, json!({"toolCallId": "c"}));
    line.send(Input::Interrupt);
    assert_eq!(line.ask(1, json!({"toolCallId": "d"})), []);
    let [cancel, first, second] = line.sent.last_chunk().unwrap();
    assert_eq!(cancel["method"], "session/cancel");
    assert!(
        [first, second]
            .iter()
            .all(|answer| answer["result"]["outcome"]["outcome"] == "cancelled")
    );
    assert!(matches!(
        line.respond(json!({"stopReason": "cancelled"}))[..],
        [Notice(_), TurnEnded(Ok(()))]
    ));

    line.driver.start.instructions = Some("Rhyme.".into());
    line.send(Input::Message { text: "Go on" });
    assert!(
        line.last_sent().to_string().contains("Rhyme."),
        "Gemini CLI may have forgotten them"
    );
}

#[test]
fn a_steered_turn_of_a_resumed_session_ends_once_with_only_its_own_cost() {
    let (mut line, _) = Line::initialized(
        OpenCode,
        resuming(),
        json!({"sessionCapabilities": {"resume": {}}}),
    );
    line.respond(json!({}));
    assert!(!line.driver.is_ready(&line.state));
    line.costs(1.0);
    line.respond(json!({"stopReason": "end_turn"}));
    line.send(Input::Message { text: "Go" });
    let first = line.last_request();
    line.send(Input::Steer { text: "Faster" });
    line.costs(1.25);
    let result = json!({"usage": {"inputTokens": 9, "cachedReadTokens": 4, "outputTokens": 2, "totalTokens": 15}});
    assert_eq!(line.hear(json!({"id": first, "result": result})), []);
    assert_eq!(
        line.respond(result),
        [used("unknown", [9, 4, 2], Some(250_000)), TurnEnded(Ok(()))]
    );
}

#[test]
fn a_cost_of_nothing_is_unknown() {
    let mut line = Line::in_turn(OpenCode);
    line.costs(0.0);
    assert_eq!(
        line.respond(json!({"usage": {"inputTokens": 9}}))[0],
        used("unknown", [9, 0, 0], None)
    );
}

#[test]
fn geminis_tokens_are_split_by_model_and_its_thinking_is_output() {
    let share = |model, input, output| json!({"model": model, "token_count": {"input_tokens": input, "output_tokens": output}});
    let seen = Line::in_turn(Gemini).respond(json!({
        "usage": {"inputTokens": 110, "cachedReadTokens": 40, "outputTokens": 11, "thoughtTokens": 5},
        "_meta": {"quota": {"model_usage": [share("pro", 100, 10), share("flash", 10, 1)]}},
    }));
    assert_eq!(
        seen,
        [
            used("pro", [60, 40, 15], None),
            used("flash", [10, 0, 1], None),
            TurnEnded(Ok(()))
        ]
    );
}

#[test]
fn calls_that_gemini_books_to_an_alias_are_those_of_the_model_that_it_picked() {
    let share = |model, input, output| json!({"model": model, "token_count": {"input_tokens": input, "output_tokens": output}});
    let seen = Line::in_turn(Gemini).respond(json!({
        "usage": {"inputTokens": 110, "outputTokens": 11},
        "_meta": {"quota": {"model_usage": [share("gemini-3-flash", 10, 1), share("auto", 100, 10)]}},
    }));
    let all = used("gemini-3-flash", [110, 0, 11], None);
    assert_eq!(seen, [all, TurnEnded(Ok(()))]);
}

#[test]
fn a_failure_is_sorted_by_its_code_before_its_text() {
    for (error, expected) in [
        (
            json!({"code": 401, "message": "timed out"}),
            FailureCategory::Auth,
        ),
        (
            json!({"code": -32000, "message": "timed out"}),
            FailureCategory::Auth,
        ),
        (
            json!({"code": 429, "message": "See billing"}),
            FailureCategory::Billing,
        ),
        (
            json!({"code": 429, "message": "See billing, or retry in 5s"}),
            FailureCategory::RateLimit,
        ),
        (
            json!({"code": -32603, "data": {"errorName": "ContextOverflowError"}}),
            FailureCategory::ContextOverflow,
        ),
        (
            json!({"code": -32603, "message": "Error", "data": {"details": "timed out"}}),
            FailureCategory::Timeout,
        ),
        (json!("nonsense"), FailureCategory::Unknown),
    ] {
        assert_eq!(
            category(&Line::in_turn(Plain).fail(error.clone())),
            expected,
            "{error}"
        );
    }
}

#[test]
fn only_summaries_with_no_work_between_them_are_an_overflow() {
    let mut line = Line::in_turn(OpenCode);
    let say = |line: &mut Line, messages: &[&str]| {
        Vec::from_iter(messages.iter().flat_map(|id| line.chunk(id, "So")))
    };
    say(&mut line, &["1", "1", "2", "3", "3"]);
    line.update("tool_call", json!({"toolCallId": "c", "title": "read"}));
    assert_eq!(
        say(&mut line, &["4", "5", "6"]),
        [Said("So".into()), Said("So".into())]
    );
    assert_eq!(
        category(&say(&mut line, &["7"])),
        FailureCategory::ContextOverflow
    );
}

#[test]
fn opencodes_settings_add_to_the_users_and_its_api_gets_a_fresh_password() {
    let start = |config: &str| Start {
        environment: Environment::default().with("OPENCODE_CONFIG_CONTENT", config),
        ..Start::default()
    };
    let driver = Acp {
        dialect: OpenCode,
        start: start(r#"{"share": "disabled", "agent": {"mine": {}}}"#),
    };
    let [first, second] = [(); 2].map(|()| driver.invocation().variables);
    let config: Value = first
        .get("OPENCODE_CONFIG_CONTENT")
        .unwrap()
        .parse()
        .unwrap();
    assert!(config["share"] == "disabled" && config["agent"]["mine"].is_object());
    assert_eq!(
        config["agent"]["flightdeck"]["permission"]["bash"],
        json!({"*": "ask"})
    );
    assert_ne!(
        first.get("OPENCODE_SERVER_PASSWORD"),
        second.get("OPENCODE_SERVER_PASSWORD")
    );

    let (_, seen) = Line::initialized(OpenCode, start("{oops"), json!({}));
    assert!(
        matches!(&seen[..], [TurnEnded(Err(it))] if it.problem.to_string().contains("not a JSON object"))
    );
}

#[test]
fn its_plan_is_shown_as_a_checklist() {
    let entries = json!([{"content": "Read", "priority": "high", "status": "pending"}]);
    let seen = Line::in_turn(Plain).update("plan", json!({"entries": entries}));
    assert_eq!(seen, [Notice("its plan:\n[ ] Read".into())]);
}
