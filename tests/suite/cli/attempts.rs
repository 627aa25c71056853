//! The verbs on attempts. Each returns only once its effect is complete.

use std::fs;

use serde_json::Value;

use super::{HELD, assert_mentions, json, refusal, reviewed, text};
use crate::fixture::{Deck, is_running};

#[tokio::test]
async fn the_winner_is_accepted_and_landed_and_the_others_are_closed() {
    let deck = Deck::new();
    let flight = json(
        &deck,
        &[
            "run",
            "Race",
            "--agent",
            "cmd:echo a > won",
            "--agent",
            "cmd:echo b > lost",
        ],
    )
    .await;
    let winner = text(&flight["attempts"][0]["shortId"]);
    assert_eq!(
        refusal(&deck, &["land", winner]).await["code"],
        "ILLEGAL_TRANSITION"
    );
    assert_eq!(
        refusal(&deck, &["accept", winner, "--tree", &"0".repeat(40)]).await["code"],
        "TREE_CHANGED"
    );

    let accepted = json(&deck, &["accept", winner]).await;
    assert_eq!(
        (text(&accepted["status"]), &accepted["worktreePath"]),
        ("COMPLETED", &Value::Null)
    );
    let landed = json(
        &deck,
        &["land", winner, "-m", "The winner", "--reject-others"],
    )
    .await;
    assert_eq!(landed["landing"]["commit"], deck.repo.head());
    assert_eq!(deck.repo.git(&["log", "-1", "--format=%s"]), "The winner");
    assert_eq!(
        (
            deck.repo.has("won"),
            deck.repo.has("lost"),
            deck.repo.worktrees()
        ),
        (true, false, 1)
    );
}

#[tokio::test]
async fn a_landing_that_fails_exits_1_with_its_cause() {
    let deck = Deck::new();
    let attempt = reviewed(&deck, "echo theirs > README.md").await;
    json(&deck, &["accept", &attempt]).await;
    deck.repo.write("README.md", "mine\n");
    insta::assert_snapshot!(deck.cli(&["land", &attempt]).await.exits(1).stderr.replace(&attempt, "A-7K2Q"), @r"
    error: cannot land A-7K2Q: trunk has uncommitted changes in README.md
    hint: commit or stash them, then run `flightdeck land A-7K2Q`. Nothing was changed.
    ");
    deck.repo.commit("README.md", "mine\n");
    assert_eq!(
        refusal(&deck, &["land", &attempt]).await["code"],
        "MERGE_CONFLICT"
    );
    assert_eq!(
        json(&deck, &["resume", &attempt]).await["status"],
        "REVIEWING"
    );
}

#[tokio::test]
async fn a_turn_that_fails_exits_1_and_can_be_resumed_or_reassigned() {
    let deck = Deck::new();
    let attempt = reviewed(
        &deck,
        r#"read -r told; echo "$told" >> told; [ "$told" != fail ]"#,
    )
    .await;
    let sent = json(&deck, &["send", &attempt, "-more"]).await;
    assert_eq!(
        (text(&sent["status"]), &sent["snapshot"]["additions"]),
        ("REVIEWING", &2.into())
    );

    let failed = deck
        .cli(&["send", &attempt, "fail", "--json"])
        .await
        .exits(1)
        .json();
    assert_eq!(
        (text(&failed["status"]), text(&failed["error"]["code"])),
        ("FAILED", "AGENT_FAILED")
    );
    assert_eq!(
        refusal(&deck, &["resume", &attempt]).await["code"],
        "AGENT_FAILED"
    );
    let replacement = json(&deck, &["reassign", &attempt, "--agent", "cmd:true"]).await;
    assert_eq!(
        (text(&replacement["status"]), &replacement["replacesId"]),
        ("REVIEWING", &failed["id"])
    );
    assert_eq!(
        json(&deck, &["resume", &attempt, "succeed"]).await["status"],
        "REVIEWING"
    );
}

#[tokio::test]
async fn cancel_returns_once_the_agent_and_its_worktree_are_gone() {
    let deck = Deck::new();
    let flight = json(&deck, &["run", "Wait", "--agent", HELD, "--detach"]).await;
    let agent = deck.marked("started").await;
    assert_eq!(
        json(&deck, &["cancel", text(&flight["attempts"][0]["id"])]).await["status"],
        "CANCELLED"
    );
    assert_eq!((is_running(&agent), deck.repo.worktrees()), (false, 1));
}

#[tokio::test]
async fn a_failed_teardown_is_a_warning_on_stderr() {
    let deck = Deck::new();
    deck.repo
        .commit("flightdeck.toml", "[worktree]\nteardown = 'exit 7'");
    let attempt = reviewed(&deck, "true").await;
    let rejected = deck
        .cli(&["reject", &attempt, "--reason", "Not it", "--json"])
        .await
        .exits(0);
    assert_mentions(&rejected.stderr, &format!("warning: {attempt}"));
    assert_eq!(rejected.json()["rejectionReason"], "Not it");
}

#[tokio::test]
async fn clean_removes_a_worktree_that_was_kept_once_its_work_can_be_saved() {
    let deck = Deck::new().with("FLIGHTDECK_SNAPSHOT_LIMIT_MB", "1");
    let attempt = reviewed(&deck, "true").await;
    let large = format!(
        "{}/large",
        text(&json(&deck, &["show", &attempt]).await["worktreePath"])
    );
    fs::write(&large, vec![b'x'; 2 << 20]).unwrap();
    assert_eq!(
        json(&deck, &["reject", &attempt]).await["warning"]["code"],
        "SNAPSHOT_TOO_LARGE"
    );
    assert_eq!(
        refusal(&deck, &["clean", &attempt]).await["code"],
        "SNAPSHOT_TOO_LARGE"
    );
    fs::remove_file(large).unwrap();
    assert_eq!(
        json(&deck, &["clean", &attempt]).await["worktreePath"],
        Value::Null
    );
}

#[tokio::test]
async fn an_agent_reads_its_own_attempt_with_the_command_line_and_nothing_else() {
    let deck = Deck::new().with("PROGRAM", crate::fixture::PROGRAM);
    let script = r#""$PROGRAM" show "$FLIGHTDECK_ATTEMPT_ID" && "$PROGRAM" logs "$FLIGHTDECK_ATTEMPT_ID" && ! "$PROGRAM" list"#;
    let attempt = reviewed(&deck, script).await;
    let logs = deck.cli(&["logs", &attempt]).await.exits(0).stdout;
    assert_mentions(&logs, &format!("{attempt}  running"));
    assert_mentions(&logs, "is good only for its own conversation");
}
