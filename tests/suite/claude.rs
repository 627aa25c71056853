//! The real, pinned Claude Code CLI through the whole server. Only the model is scripted.

use flightdeck_scripted_model::{Hold, ScriptedModel, Step, Usage};
use serde_json::{Value, json};

use crate::component;
use crate::fixture::{Deck, until};

/// Its list price for a million tokens is $3 in, $0.30 read from the cache, $3.75 written to it, and $15 out.
const AGENT: &str = "claude:claude-sonnet-4-6";
/// $0.00585 at that price.
const CALL: Usage = Usage {
    input: 1000,
    cache_read: 2000,
    cache_write: 400,
    output: 50,
};

/// A server whose `claude` is the pinned CLI, talking to a model that follows `steps`.
pub async fn with_claude(
    mut deck: Deck,
    steps: impl IntoIterator<Item = Step>,
) -> (Deck, ScriptedModel) {
    let program = component::claude();
    let model = ScriptedModel::start(steps).await.unwrap();
    let safe = component::claude_environment(model.url(), &deck.path("home"));
    deck.environment.extend(safe);
    deck.serve().await;
    deck.api()
        .mutate(
            "configureAgent",
            json!({ "name": "claude", "program": program }),
            "position",
        )
        .await;
    (deck, model)
}

pub fn bash(command: &str) -> Step {
    Step::tool("Bash", json!({ "command": command }))
}

async fn request(deck: &Deck, attempt: &str) -> Value {
    deck.attempt_when(attempt, |it| it["permissionRequests"][0].is_object())
        .await["permissionRequests"][0]
        .take()
}

async fn answer(deck: &Deck, request: &Value, answer: &str, reason: Option<&str>) {
    deck.api()
        .mutate(
            "answerPermission",
            json!({ "id": request["shortId"], "answer": answer, "reason": reason }),
            "position",
        )
        .await;
}

/// Each entry's kind, with the text of those that someone said.
async fn story(deck: &Deck, attempt: &str) -> Vec<String> {
    let tell = |entry: &Value| match entry["kind"].as_str().unwrap() {
        "USER_MESSAGE" | "AGENT_MESSAGE" => entry["text"].as_str().unwrap().to_owned(),
        kind => kind.to_owned(),
    };
    deck.transcript(attempt)
        .await
        .iter()
        .filter(|entry| entry["kind"] != "STDERR")
        .map(tell)
        .collect()
}

pub async fn count(deck: &Deck, event_type: &str) -> usize {
    deck.api()
        .events()
        .await
        .iter()
        .filter(|event| event["type"] == event_type)
        .count()
}

#[tokio::test(flavor = "multi_thread")]
async fn claude_races_a_command_and_its_result_lands_as_one_commit_at_the_reported_cost() {
    let (deck, model) = with_claude(Deck::new(), []).await;
    let api = deck.api();
    let from_the_start = "subscription { events(after: 0) { position type streamId flightId at actor causation correlation data content } }";
    let mut subscriber = api.subscribe(from_the_start, json!({})).await;

    // The edit names the worktree, which is not known until the launch.
    let hold = Hold::default();
    model.extend([bash("git commit -q --allow-empty -m Mine")
        .using(CALL)
        .held_by(&hold)]);
    let attempts = deck
        .launch("Write the answer", &[AGENT, "cmd:echo 41 > answer.txt"])
        .await;
    let running = deck
        .attempt_when(&attempts[0], |attempt| attempt["status"] == "RUNNING")
        .await;
    let file = format!("{}/answer.txt", running["worktreePath"].as_str().unwrap());
    model.extend([
        Step::tool("Write", json!({ "file_path": file, "content": "42\n" })).using(CALL),
        Step::text("Done").using(CALL),
    ]);
    hold.release();

    let asked = request(&deck, &attempts[0]).await;
    assert_eq!(
        (&asked["tool"], &asked["summary"]),
        (
            &json!("Bash"),
            &json!("git commit -q --allow-empty -m Mine")
        )
    );
    let waiting = api
        .query(
            "{ flights { nodes { group } } permissionRequests { id } }",
            json!({}),
        )
        .await;
    assert_eq!(
        (
            &waiting["flights"]["nodes"][0]["group"],
            &waiting["permissionRequests"][0]["id"]
        ),
        (&json!("ATTENTION"), &asked["id"])
    );
    answer(&deck, &asked, "ALLOW", None).await;

    let claude = deck.settled(&attempts[0]).await;
    deck.settled(&attempts[1]).await;
    let steps = [
        "Write the answer",
        "NOTICE",
        "TOOL_CALL",
        "PERMISSION_REQUEST",
        "PERMISSION_ANSWER",
        "TOOL_RESULT",
        "TOOL_CALL",
        "TOOL_RESULT",
        "Done",
        "TURN_END",
    ];
    assert_eq!(story(&deck, &attempts[0]).await, steps);
    let reported = model.reported();
    assert_eq!(
        claude["inputTokens"],
        (reported.input + reported.cache_read + reported.cache_write).to_string()
    );
    assert_eq!(claude["outputTokens"], reported.output.to_string());
    assert_eq!(
        (&claude["inputTokens"], &claude["costUsd"]),
        (&json!("10200"), &json!("0.017550"))
    );

    let base = deck.repo.head();
    deck.act("acceptAttempt", &attempts[0]).await;
    deck.act_with("landAttempt", &attempts[0], json!({ "rejectOthers": true }))
        .await;
    deck.settled(&attempts[1]).await;
    assert_eq!(
        deck.repo.git(&["log", "-1", "--format=%P %s"]),
        format!("{base} Write the answer")
    );
    assert_eq!(
        (deck.repo.commits(), deck.repo.read("answer.txt")),
        (2, "42\n".into())
    );
    let flight = api
        .query(
            "{ flights { nodes { status costUsd inputTokens attemptsWithUnknownCost } } }",
            json!({}),
        )
        .await;
    let rollup = json!({ "status": "DONE", "costUsd": "0.017550", "inputTokens": "10200", "attemptsWithUnknownCost": 1 });
    assert_eq!(flight["flights"]["nodes"][0], rollup);
    for event in api.events().await {
        assert_eq!(subscriber.next().await, event);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_denial_is_told_to_the_agent_and_always_stops_the_asking() {
    let steps = [
        bash("touch denied"),
        bash("touch first"),
        bash("touch second"),
        Step::text("Done"),
    ];
    let (deck, model) = with_claude(Deck::new(), steps).await;
    let attempt = deck.launch("Go", &[AGENT]).await.remove(0);
    let denied = request(&deck, &attempt).await;
    answer(&deck, &denied, "DENY", Some("not on a Friday")).await;
    let again = json!({ "id": denied["id"], "answer": "ALLOW" });
    assert_eq!(
        deck.api().refused("answerPermission", again).await["code"],
        "ILLEGAL_TRANSITION"
    );
    answer(&deck, &request(&deck, &attempt).await, "ALWAYS", None).await;

    let folder = crate::fixture::Repository::at(
        deck.settled(&attempt).await["worktreePath"]
            .as_str()
            .unwrap(),
    );
    assert_eq!(
        ["denied", "first", "second"].map(|name| folder.has(name)),
        [false, true, true]
    );
    assert!(model.requests()[1].mentions("not on a Friday"));
}

#[tokio::test(flavor = "multi_thread")]
async fn kills_in_mid_run_at_an_open_prompt_and_after_a_send_leave_no_gap_and_no_repeat() {
    let hold = Hold::default();
    let steps = [
        bash("echo ran >> $SANDBOX/ran").held_by(&hold),
        Step::text("First"),
        Step::text("Second"),
    ];
    let (mut deck, model) = with_claude(Deck::new(), steps).await;
    let attempt = deck.launch("One", &[AGENT]).await.remove(0);

    model.wait_for_requests(1).await;
    deck.kill();
    hold.release();
    deck.serve().await;

    let asked = request(&deck, &attempt).await;
    deck.crash_and_restart().await;
    assert_eq!(request(&deck, &attempt).await, asked);
    answer(&deck, &asked, "ALLOW", None).await;
    deck.crash_and_restart().await;
    deck.settled(&attempt).await;

    deck.api()
        .mutate(
            "sendMessage",
            json!({ "attemptId": attempt, "text": "Two" }),
            "turn",
        )
        .await;
    deck.crash_and_restart().await;
    let finished = deck.settled(&attempt).await;

    let steps = [
        "One",
        "NOTICE",
        "TOOL_CALL",
        "PERMISSION_REQUEST",
        "PERMISSION_ANSWER",
        "TOOL_RESULT",
        "First",
        "TURN_END",
        "Two",
        "Second",
        "TURN_END",
    ];
    assert_eq!(story(&deck, &attempt).await, steps);
    assert_eq!(
        (&finished["status"], &finished["outputTokens"]),
        (&json!("REVIEWING"), &json!("30"))
    );
    assert_eq!(
        (model.requests().len(), deck.marked("ran").await),
        (3, "ran".into())
    );
    assert_eq!(
        count(&deck, "conversation.run_started").await,
        1,
        "one process served it all"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_idle_process_ends_and_the_next_turn_takes_up_its_session() {
    let deck = Deck::new().with("FLIGHTDECK_IDLE_TIMEOUT_SECONDS", "1");
    let (deck, model) = with_claude(deck, [Step::text("Noted"), Step::text("An albatross")]).await;
    let attempt = deck
        .launch("Remember the albatross", &[AGENT])
        .await
        .remove(0);
    until("the process has ended", async || {
        count(&deck, "conversation.run_ended").await == 1
    })
    .await;
    assert_eq!(deck.attempt(&attempt).await["status"], "REVIEWING");

    let second = deck
        .act_with("sendMessage", &attempt, json!({ "text": "Which bird?" }))
        .await;
    assert_eq!(
        (&second["status"], &second["outputTokens"]),
        (&json!("REVIEWING"), &json!("20"))
    );
    assert!(model.requests()[1].mentions("Remember the albatross"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_key_fails_the_attempt_and_a_resume_brings_a_new_one() {
    let steps = [
        Step::error(401, "invalid x-api-key"),
        bash("touch made"),
        Step::text("Done"),
    ];
    let (deck, model) = with_claude(Deck::new(), steps).await;
    let launch = json!({ "prompt": "Go", "agents": [AGENT], "projectPath": deck.repo.path, "permissions": "AUTO" });
    let attempt = deck
        .api()
        .mutate("launchFlight", launch, "attempts { id }")
        .await["attempts"][0]["id"]
        .take();
    let attempt = attempt.as_str().unwrap();
    assert_eq!(deck.settled(attempt).await["failureCategory"], "AUTH");

    let key = json!({ "environment": [{ "name": "ANTHROPIC_API_KEY", "value": "second-dummy" }] });
    assert_eq!(
        deck.act_with("resumeAttempt", attempt, key).await["status"],
        "REVIEWING"
    );
    assert_eq!(
        model.requests().last().unwrap().key.as_deref(),
        Some("second-dummy")
    );
    assert_eq!(count(&deck, "conversation.permission_requested").await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancel_withdraws_an_open_request_and_ends_the_process() {
    let (deck, _model) = with_claude(Deck::new(), [bash("touch never")]).await;
    let attempt = deck.launch("Go", &[AGENT]).await.remove(0);
    request(&deck, &attempt).await;
    let cancelled = deck.act("cancelAttempt", &attempt).await;
    assert_eq!(
        (
            &cancelled["permissionRequests"],
            &cancelled["snapshot"]["files"]
        ),
        (&json!([]), &json!(0))
    );
    assert_eq!(count(&deck, "conversation.run_ended").await, 1);
}
