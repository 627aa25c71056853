//! The verbs for conversations, profiles and attention.

use flightdeck_scripted_model::{Hold, Step};
use serde_json::{Value, json};

use super::{HELD, Started, assert_mentions, json, refusal, reviewed, text};
use crate::claude::with_claude;
use crate::conversations::CLAUDE;
use crate::fixture::{Deck, until};

/// Starts a conversation without waiting, and gives its short id.
async fn detached(deck: &Deck, agent: &str, more: &[&str]) -> String {
    text(
        &json(
            deck,
            &[&["chat", "First", "--agent", agent, "--detach"], more].concat(),
        )
        .await["shortId"],
    )
    .to_owned()
}

#[tokio::test]
async fn chat_prints_the_reply_as_it_comes_and_nothing_else_on_stdout() {
    let deck = Deck::new();
    let chat = Started::new(&deck, &["chat", "First", "--agent", HELD]);
    chat.writes("stdout", "before").await;
    deck.mark("go");
    let ran = chat.end().await.exits(0);
    assert_eq!(ran.stdout, "before\nafter\n");

    let id = text(&json(&deck, &["conversation", "list"]).await[0]["shortId"]).to_owned();
    assert_mentions(&ran.stderr, &format!("flightdeck send {id} TEXT"));
    let sent = json(&deck, &["send", &id.to_lowercase(), "Second", "--steer"]).await;
    assert_eq!(
        (&sent["turn"], &sent["reply"], &sent["status"]),
        (&json!(2), &json!("before\nafter\n"), &json!("IDLE"))
    );
    assert_mentions(&deck.cli(&["logs", &id]).await.exits(0).stdout, "Second");
    assert_mentions(
        &deck.cli(&["conversation", "list"]).await.exits(0).stdout,
        "First",
    );
    assert_mentions(&deck.cli(&["show", &id]).await.exits(0).stdout, "2 ended");
    assert_mentions(
        text(&refusal(&deck, &["diff", &id]).await["message"]),
        "has no worktree",
    );
    assert_mentions(
        text(&refusal(&deck, &["accept", &id]).await["hint"]),
        &format!("flightdeck land {id}"),
    );
    assert_mentions(
        text(&refusal(&deck, &["send", "C-ZZZZZ", "x"]).await["hint"]),
        "conversation list",
    );
    assert_eq!(
        refusal(&deck, &["aside", &id, "Why?"]).await["code"],
        "UNSUPPORTED"
    );
    assert_eq!(
        refusal(&deck, &["change", &id, "--permissions", "plan"]).await["code"],
        "UNSUPPORTED"
    );
    assert_eq!(
        json(&deck, &["change", &id, "--permissions", "auto"]).await["permissions"],
        "AUTO"
    );
}

#[tokio::test]
async fn a_conversations_worktree_is_read_discarded_restored_and_landed() {
    let deck = Deck::new();
    let id = detached(&deck, "cmd:cat > heard", &["--worktree"]).await;
    let folder = text(&json(&deck, &["watch", &id]).await["folder"]).to_owned();
    std::fs::write(format!("{folder}/by-hand"), "mine\n").unwrap();
    let diff = deck.cli(&["diff", &id]).await.exits(0).stdout;
    assert!(diff.contains("+First") && diff.contains("+mine"), "{diff}");

    assert_mentions(
        &deck.cli(&["discard", &id]).await.exits(0).stdout,
        "discarded",
    );
    json(
        &deck,
        &["restore", &id, "--to", deck.path("back").to_str().unwrap()],
    )
    .await;
    assert_eq!(
        std::fs::read_to_string(deck.path("back/heard")).unwrap(),
        "First"
    );
    assert_eq!(json(&deck, &["resume", &id]).await["folder"], folder);

    std::fs::write(deck.repo.path.join("heard"), "in the way").unwrap();
    assert_eq!(refusal(&deck, &["land", &id]).await["code"], "BASE_DIRTY");
    std::fs::remove_file(deck.repo.path.join("heard")).unwrap();
    assert_mentions(
        &deck
            .cli(&["land", &id, "-m", "Listen"])
            .await
            .exits(0)
            .stdout,
        &format!("Landed {id}"),
    );
    assert_eq!(
        (
            deck.repo.git(&["log", "-1", "--format=%s"]),
            deck.repo.read("by-hand")
        ),
        ("Listen".into(), "mine\n".into())
    );
}

#[tokio::test]
async fn a_failed_or_interrupted_turn_exits_1_and_resume_asks_it_again() {
    let deck = Deck::new();
    let failed = deck
        .cli(&[
            "--json",
            "chat",
            "Again",
            "--agent",
            r#"cmd:test -e "$SANDBOX/fixed" && cat"#,
        ])
        .await
        .exits(1);
    let id = text(&failed.json()["shortId"]).to_owned();
    assert_mentions(
        text(&failed.json()["error"]["hint"]),
        &format!("flightdeck resume {id}"),
    );
    deck.mark("fixed");
    assert_eq!(deck.cli(&["resume", &id]).await.exits(0).stdout, "Again\n");

    let chat = Started::new(&deck, &["chat", "First", "--agent", HELD]);
    chat.writes("stdout", "before").await;
    let id =
        text(&json(&deck, &["conversation", "list", "-n", "1"]).await[0]["shortId"]).to_owned();
    assert_eq!(
        json(&deck, &["interrupt", &id]).await["status"],
        "INTERRUPTED"
    );
    assert_mentions(&chat.end().await.exits(1).stderr, "was interrupted");
    deck.mark("go");
    assert_eq!(json(&deck, &["resume", &id]).await["status"], "IDLE");
}

#[tokio::test]
async fn send_is_judged_by_its_own_turn_whatever_waits_behind_it() {
    let deck = Deck::new();
    let script = r#"[ "$(cat)" != Fail ] || { echo > "$SANDBOX/started"; until [ -e "$SANDBOX/go" ]; do sleep 0.05; done; exit 1; }"#;
    let attempt = reviewed(&deck, script).await;
    for (ending, cause) in [
        (&["interrupt", &attempt][..], "interrupted"),
        (&[], "error:"),
    ] {
        let send = Started::new(&deck, &["send", &attempt, "Fail"]);
        deck.marked("started").await;
        std::fs::remove_file(deck.path("started")).unwrap();
        json(&deck, &["send", &attempt, "Succeed", "--detach"]).await;
        if ending.is_empty() {
            deck.mark("go")
        } else {
            drop(json(&deck, ending).await)
        }
        assert_mentions(&send.end().await.exits(1).stderr, cause);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn ctrl_c_only_detaches_and_a_steer_joins_the_turn_that_goes_on() {
    let hold = Hold::default();
    let steps = [
        Step::tool("Bash", json!({ "command": "true" })).held_by(&hold),
        Step::text("Turned left"),
    ];
    let (deck, model) = with_claude(Deck::new(), steps).await;
    let chat = Started::new(
        &deck,
        &["chat", "First", "--agent", CLAUDE, "--permissions", "auto"],
    );
    until("the model is asked", async || !model.requests().is_empty()).await;
    let id = text(&json(&deck, &["conversation", "list"]).await[0]["shortId"]).to_owned();
    chat.interrupt();
    assert_mentions(
        &chat.end().await.exits(130).stderr,
        &format!("flightdeck watch {id}"),
    );

    let steer = Started::new(&deck, &["--json", "send", &id, "Go left", "--steer"]);
    until("it is taken", async || {
        deck.cli(&["logs", &id]).await.stdout.contains("Go left")
    })
    .await;
    hold.release();
    let steered = steer.end().await.exits(0).json();
    assert_eq!(
        (&steered["turn"], &steered["reply"]),
        (&json!(1), &json!("Turned left\n"))
    );
    assert!(model.requests()[1].mentions("Go left"));
}

#[tokio::test]
async fn profiles_are_set_shown_used_and_deleted() {
    let deck = Deck::new();
    let set = [
        "profile",
        "set",
        "mine",
        "--from",
        "scout",
        "--tools",
        "grep,bash",
        "--permissions",
        "auto",
    ];
    assert_eq!(json(&deck, &set).await["tools"], json!(["GREP", "BASH"]));
    assert_mentions(
        &deck.cli(&["profile", "show", "mine"]).await.exits(0).stdout,
        "You are scouting",
    );
    assert_mentions(
        &deck
            .cli(&["profile", "set", "mine", "--tools", "laser"])
            .await
            .exits(2)
            .stderr,
        "read_file",
    );
    assert_eq!(
        refusal(
            &deck,
            &["run", "Work", "--agent", "cmd:true", "--profile", "mine"]
        )
        .await["code"],
        "UNSUPPORTED"
    );

    json(
        &deck,
        &[
            "profile",
            "set",
            "mine",
            "--reset",
            "tools",
            "--reset",
            "instructions",
        ],
    )
    .await;
    let chat = json(
        &deck,
        &["chat", "Work", "--agent", "cmd:true", "--profile", "mine"],
    )
    .await;
    assert_eq!(
        (&chat["profile"], &chat["permissions"]),
        (&json!("mine"), &json!("AUTO"))
    );
    json(&deck, &["profile", "delete", "mine"]).await;
    assert_eq!(
        refusal(&deck, &["profile", "show", "mine"]).await["code"],
        "NOT_FOUND"
    );
    assert_eq!(
        deck.cli(&["profile", "list"])
            .await
            .exits(0)
            .stdout
            .matches("(built in)")
            .count(),
        3
    );
}

#[tokio::test]
async fn attention_is_listed_followed_snoozed_and_acknowledged() {
    let deck = Deck::new();
    assert_eq!(json(&deck, &["attention"]).await, json!([]));
    let follow = Started::new(&deck, &["attention", "--follow"]);
    let attempt = reviewed(&deck, "echo > file").await;
    follow
        .writes("stdout", &format!("flightdeck diff {attempt}"))
        .await;

    deck.cli(&["snooze", &attempt, "--for", "soon"])
        .await
        .exits(2);
    let item = json(&deck, &["snooze", &attempt, "--for", "2h"]).await;
    follow.writes("stdout", "no longer listed").await;
    drop(follow);
    assert_mentions(
        &deck.cli(&["attention", "--all"]).await.exits(0).stdout,
        "snoozed until",
    );

    let lines = Started::new(&deck, &["attention", "--all", "--follow", "--json"]);
    assert_eq!(
        json(&deck, &["ack", text(&item["id"])]).await["state"],
        "ACKNOWLEDGED"
    );
    let last = || serde_json::from_str::<Value>(lines.written("stdout").lines().last()?).ok();
    until("it is acknowledged", async || {
        last().is_some_and(|list| list[0]["state"] == "ACKNOWLEDGED")
    })
    .await;
    assert_eq!(deck.cli(&["attention"]).await.exits(0).stdout, "");
}
