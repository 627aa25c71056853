//! An attempt's life, through the API.

use serde_json::{Value, json};

use crate::fixture::{Deck, Repository};

pub(crate) async fn flight(deck: &Deck, attempt: &str, selection: &str) -> Value {
    let query = format!("query($id: ID!) {{ attempt(id: $id) {{ flight {{ {selection} }} }} }}");
    deck.api().query(&query, json!({ "id": attempt })).await["attempt"]["flight"].take()
}

pub(crate) fn column(rows: &Value, field: &str) -> Value {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| row[field].clone())
        .collect()
}

#[tokio::test]
async fn landing_the_winner_can_close_the_others_and_the_timeline_tells_of_it() {
    let deck = Deck::start().await;
    let attempts = deck
        .launch(
            "Fix it",
            &[
                "cmd:echo win > file",
                "cmd:echo lose > file",
                "cmd:sleep 600",
                "cmd:exit 1",
            ],
        )
        .await;
    for index in [0, 1, 3] {
        deck.settled(&attempts[index]).await;
    }
    let winner = deck.act("acceptAttempt", &attempts[0]).await;
    let statuses = async || {
        column(
            &flight(&deck, &attempts[0], "attempts { status }").await["attempts"],
            "status",
        )
    };

    deck.repo.write("README.md", "dirty\n");
    deck.act_with("landAttempt", &attempts[0], json!({ "rejectOthers": true }))
        .await;
    assert_eq!(
        statuses().await[1],
        "REVIEWING",
        "a landing that failed closes nothing"
    );

    deck.repo.git(&["restore", "README.md"]);
    deck.act_with(
        "landAttempt",
        winner["shortId"].as_str().unwrap(),
        json!({ "rejectOthers": true }),
    )
    .await;
    assert_eq!(
        statuses().await,
        json!(["COMPLETED", "FAILED", "CANCELLED", "FAILED"])
    );
    for other in &attempts[1..] {
        let closed = deck.settled(other).await;
        assert_eq!(
            (&closed["worktreePath"], &closed["failureCategory"]),
            (&Value::Null, &Value::Null)
        );
    }

    let mut done = flight(
        &deck,
        &attempts[0],
        "status group costUsd attemptsWithUnknownCost timeline(first: 100) { nodes { kind attemptId actor } }",
    )
    .await;
    let mut timeline = done["timeline"]["nodes"].take();
    assert_eq!(
        (&done["status"], &done["group"]),
        (&json!("DONE"), &json!("RECENT"))
    );
    assert_eq!(
        (
            &done["costUsd"],
            &done["attemptsWithUnknownCost"],
            &winner["costUsd"]
        ),
        (&json!("0.000000"), &json!(4), &Value::Null)
    );
    timeline
        .as_array_mut()
        .unwrap()
        .retain(|entry| entry["attemptId"] == winner["id"]);
    let kinds = [
        "LAUNCHED",
        "MESSAGE",
        "TURN_STARTED",
        "TURN_ENDED",
        "ACCEPTED",
        "WORKTREE_REMOVED",
        "PROBLEM",
        "LANDED",
    ];
    assert_eq!(column(&timeline, "kind"), json!(kinds));
    assert_eq!(
        (&timeline[4]["actor"], &timeline[5]["actor"]),
        (&json!("owner"), &json!("flightdeck"))
    );
}

#[tokio::test]
async fn a_failed_turn_has_a_category_keeps_its_work_and_can_be_resumed() {
    let deck = Deck::start().await;
    for (script, category) in [
        ("./no-such-agent", "NOT_INSTALLED"),
        ("echo Invalid API key >&2; exit 1", "AUTH"),
        ("kill -9 $$", "UNKNOWN"),
    ] {
        let failed = deck.settled(&deck.launch_script(script).await).await;
        assert_eq!(
            (&failed["status"], &failed["failureCategory"]),
            (&json!("FAILED"), &json!(category)),
            "{script}"
        );
        assert!(
            failed["failure"]["hint"]
                .as_str()
                .unwrap()
                .contains(failed["shortId"].as_str().unwrap())
        );
    }

    let attempt = deck
        .launch_script("cat; echo try >> tries; test -n \"$FIXED\"")
        .await;
    assert_eq!(deck.settled(&attempt).await["snapshot"]["files"], 1);
    let resumed = deck
        .act_with(
            "resumeAttempt",
            &attempt,
            json!({ "environment": [{ "name": "FIXED", "value": "1" }] }),
        )
        .await;
    assert_eq!(
        (&resumed["status"], &resumed["failureCategory"]),
        (&json!("REVIEWING"), &Value::Null)
    );
    assert_eq!(
        Repository::at(resumed["worktreePath"].as_str().unwrap()).read("tries"),
        "try\ntry\n"
    );
    assert_eq!(deck.stdout(&attempt).await, "Do the taskDo the task");
}

#[tokio::test]
async fn messages_that_a_failed_setup_kept_from_the_agent_are_delivered_before_the_next() {
    let deck = Deck::start().await;
    let setup = "until [ -e $SANDBOX/go ]; do sleep 0.05; done; test -e $SANDBOX/fixed";
    deck.repo.commit(
        "flightdeck.toml",
        &format!("[worktree]\nsetup = '{setup}'\n"),
    );
    let attempt = deck.launch_script("cat; echo").await;
    deck.api()
        .mutate(
            "sendMessage",
            json!({ "attemptId": attempt, "text": "And this" }),
            "turn",
        )
        .await;
    deck.mark("go");
    assert_eq!(deck.settled(&attempt).await["status"], "FAILED");

    deck.mark("fixed");
    deck.act_with(
        "resumeAttempt",
        &attempt,
        json!({ "text": "Setup is fixed" }),
    )
    .await;
    assert_eq!(
        deck.stdout(&attempt).await,
        "Do the task\nAnd this\nSetup is fixed\n"
    );
}

#[tokio::test]
async fn an_accepted_or_rejected_attempt_goes_back_to_review_without_another_turn() {
    let deck = Deck::start().await;
    let attempt = deck.reviewed("echo once >> file").await;
    for verdict in ["acceptAttempt", "rejectAttempt"] {
        deck.act(verdict, &attempt).await;
        let resumed = deck.act("resumeAttempt", &attempt).await;
        assert_eq!(
            (&resumed["status"], &resumed["lastEndedTurn"]),
            (&json!("REVIEWING"), &json!(1))
        );
        assert_eq!(
            Repository::at(resumed["worktreePath"].as_str().unwrap()).read("file"),
            "once\n"
        );
    }
    assert_eq!(
        deck.api()
            .refused("landAttempt", json!({ "attemptId": attempt }))
            .await["code"],
        "ILLEGAL_TRANSITION"
    );
}

#[tokio::test]
async fn a_failed_attempt_is_reassigned_with_its_own_prompt_and_base() {
    let deck = Deck::start().await;
    let first = deck.reviewed("true").await;
    deck.repo.git(&["branch", "release"]);
    let flight_id = deck.attempt(&first).await["flightId"].take();
    let add = json!({ "flightId": flight_id, "agents": ["cmd:exit 1"], "prompt": "Its own prompt", "baseBranch": "release" });
    let failed = deck
        .api()
        .mutate("launchAttempts", add, "attempts { id }")
        .await["attempts"][0]["id"]
        .take();
    deck.settled(failed.as_str().unwrap()).await;

    let reassign = json!({ "attemptId": failed, "agent": "cmd:cat" });
    let fresh = deck
        .api()
        .mutate(
            "reassignAttempt",
            reassign,
            "attempts { id replacesId baseBranch }",
        )
        .await["attempts"][0]
        .take();
    assert_eq!(
        (&fresh["replacesId"], &fresh["baseBranch"]),
        (&failed, &json!("release"))
    );
    deck.settled(fresh["id"].as_str().unwrap()).await;
    assert_eq!(
        deck.stdout(fresh["id"].as_str().unwrap()).await,
        "Its own prompt"
    );
    let flight = flight(
        &deck,
        &first,
        "attempts { status } timeline(first: 100) { nodes { kind } }",
    )
    .await;
    assert_eq!(
        column(&flight["attempts"], "status"),
        json!(["REVIEWING", "FAILED", "REVIEWING"])
    );
    assert!(
        column(&flight["timeline"]["nodes"], "kind")
            .as_array()
            .unwrap()
            .contains(&json!("HANDOFF"))
    );
}

#[tokio::test]
async fn the_queue_serves_higher_priority_first_and_a_queued_attempt_can_be_cancelled() {
    let deck = Deck::new()
        .with("FLIGHTDECK_MAX_RUNNING_TURNS", "1")
        .started()
        .await;
    deck.launch_script("until [ -e $SANDBOX/go ]; do sleep 0.05; done")
        .await;
    let mut queued = Vec::new();
    for name in ["first", "second", "urgent", "cancelled"] {
        queued.push(
            deck.launch_script(&format!("echo {name} >> $SANDBOX/order"))
                .await,
        );
    }
    let urgent =
        json!({ "flightId": deck.attempt(&queued[2]).await["flightId"], "priority": "CRITICAL" });
    deck.api().mutate("editFlight", urgent, "position").await;
    deck.act("cancelAttempt", &queued[3]).await;
    assert_eq!(
        flight(&deck, &queued[3], "status").await["status"],
        "PAUSED"
    );

    deck.mark("go");
    deck.settled(&queued[1]).await;
    assert_eq!(deck.marked("order").await, "urgent\nfirst\nsecond");
}

#[tokio::test]
async fn bad_input_is_refused_with_a_code_and_a_next_step_and_changes_nothing() {
    let deck = Deck::start().await;
    let reviewing = deck.reviewed("true").await;
    let running = deck.launch_script("echo > $SANDBOX/up; sleep 600").await;
    deck.marked("up").await;
    let launch = |changes: Value| {
        let mut input =
            json!({ "prompt": "Go", "agents": ["cmd:true"], "projectPath": deck.repo.path });
        input
            .as_object_mut()
            .unwrap()
            .extend(changes.as_object().unwrap().clone());
        ("launchFlight", input)
    };
    let cases = [
        (
            launch(json!({ "prompt": " \n" })),
            "INVALID_INPUT",
            "prompt is empty",
        ),
        (launch(json!({ "agents": [] })), "INVALID_INPUT", "--agent"),
        (
            launch(json!({ "agents": ["cmd:true", "cluade"] })),
            "UNKNOWN_AGENT",
            "did you mean `claude`?",
        ),
        (
            launch(json!({ "agents": ["cmd:true", "claude"] })),
            "NOT_INSTALLED",
            "npm install",
        ),
        (
            launch(json!({ "baseBranch": "nope" })),
            "UNKNOWN_BRANCH",
            "nope",
        ),
        (launch(json!({ "host": "mars" })), "NOT_FOUND", "`local`"),
        (
            launch(json!({ "projectPath": "~/repo" })),
            "INVALID_INPUT",
            "absolute",
        ),
        (
            ("acceptAttempt", json!({ "attemptId": "A-NONE" })),
            "NOT_FOUND",
            "A-NONE",
        ),
        (
            ("editFlight", json!({ "flightId": reviewing })),
            "NOT_FOUND",
            "flightdeck list",
        ),
        (
            (
                "answerPermission",
                json!({ "id": "P-NONE", "answer": "ALLOW" }),
            ),
            "NOT_FOUND",
            "P-NONE",
        ),
        (
            ("acceptAttempt", json!({ "attemptId": running })),
            "ILLEGAL_TRANSITION",
            "still running",
        ),
        (
            ("landAttempt", json!({ "attemptId": reviewing })),
            "ILLEGAL_TRANSITION",
            "flightdeck accept A-",
        ),
        (
            (
                "reassignAttempt",
                json!({ "attemptId": reviewing, "agent": "cmd:true" }),
            ),
            "ILLEGAL_TRANSITION",
            "in review",
        ),
        (
            ("sendMessage", json!({ "attemptId": reviewing, "text": "" })),
            "INVALID_INPUT",
            "message is empty",
        ),
        (
            (
                "restoreAttempt",
                json!({ "attemptId": reviewing, "path": deck.repo.path }),
            ),
            "ALREADY_EXISTS",
            "not empty",
        ),
        (
            (
                "restoreAttempt",
                json!({ "attemptId": running, "path": deck.path("out") }),
            ),
            "NO_SNAPSHOT",
            "no snapshot",
        ),
        (
            ("removeWorktree", json!({ "attemptId": reviewing })),
            "ILLEGAL_TRANSITION",
            "still open",
        ),
    ];
    let asked = async || {
        deck.api()
            .events()
            .await
            .iter()
            .filter(|event| event["actor"] == "owner")
            .count()
    };
    let before = (asked().await, deck.repo.branches());
    for ((mutation, input), code, said) in cases {
        let refusal = deck.api().refused(mutation, input).await;
        assert!(
            refusal["code"] == code && refusal.to_string().contains(said),
            "{mutation}: {refusal}"
        );
        assert!(
            refusal["hint"]
                .as_str()
                .is_some_and(|hint| !hint.is_empty() && !hint.contains("<id>")),
            "{refusal}"
        );
    }
    assert_eq!((asked().await, deck.repo.branches()), before);
}

#[tokio::test]
async fn a_launch_that_is_repeated_with_its_key_runs_once() {
    let deck = Deck::start().await;
    let input = json!({ "prompt": "Go", "agents": ["cmd:true"], "projectPath": deck.repo.path, "idempotencyKey": "k" });
    let launch = || {
        deck.api().mutate(
            "launchFlight",
            input.clone(),
            "position flight { id } attempts { id }",
        )
    };
    let (first, second) = tokio::join!(launch(), launch());
    let attempt = first["attempts"][0]["id"].as_str().unwrap();
    deck.settled(attempt).await;
    let accept = || {
        deck.api().mutate(
            "acceptAttempt",
            json!({ "attemptId": attempt, "idempotencyKey": "k" }),
            "position",
        )
    };
    assert_eq!(accept().await, accept().await);

    deck.repo.git(&["switch", "-q", "--detach"]);
    assert_eq!(
        [second, launch().await],
        [first.clone(), first],
        "even once the launch would be refused"
    );
}

#[tokio::test]
async fn a_command_that_falls_silent_times_out_with_its_work_saved_and_one_that_talks_does_not() {
    let deck = Deck::new()
        .with("FLIGHTDECK_STALL_TIMEOUT_SECONDS", "1")
        .started()
        .await;
    let talks = "cmd:for n in 1 2 3 4; do echo $n >&2; sleep 2; done";
    let ids = deck
        .launch("Go", &["cmd:echo half > work; sleep 600", talks])
        .await;
    let silent = deck.settled(&ids[0]).await;
    assert_eq!(
        (&silent["failureCategory"], &silent["snapshot"]["files"]),
        (&json!("TIMEOUT"), &json!(1))
    );
    assert_eq!(deck.settled(&ids[1]).await["status"], "REVIEWING");
}
