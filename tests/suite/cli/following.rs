//! A command that is waiting, while things happen to it and to the server.

use super::{HELD, Started, assert_mentions, json, kill_server, server_pid, text};
use crate::fixture::{Deck, is_running, until};

async fn held_run(deck: &Deck) -> Started<'_> {
    let run = Started::new(deck, &["run", "Wait", "--agent", HELD, "--json"]);
    deck.marked("started").await;
    run.writes("stderr", "running").await;
    run
}

#[tokio::test]
async fn ctrl_c_only_detaches_and_says_how_to_come_back() {
    let deck = Deck::new();
    let run = held_run(&deck).await;
    run.interrupt();
    let detached = run.end().await.exits(130);
    let flight = text(&detached.json()["shortId"]).to_owned();
    assert_mentions(&detached.stderr, &format!("`flightdeck watch {flight}`"));

    deck.mark("go");
    assert_eq!(json(&deck, &["watch", &flight]).await["status"], "REVIEW");
}

#[tokio::test]
async fn a_follower_starts_a_killed_server_again_and_sees_the_end() {
    let deck = Deck::new();
    let run = held_run(&deck).await;
    let killed = server_pid(&deck);
    kill_server(&deck).await;
    deck.mark("go");
    assert_eq!(run.end().await.exits(0).json()["status"], "REVIEW");
    assert_ne!(server_pid(&deck), killed);
}

#[tokio::test]
async fn a_follower_leaves_a_stopped_server_stopped() {
    let deck = Deck::new();
    let run = held_run(&deck).await;
    json(&deck, &["stop"]).await;
    assert_eq!(
        run.end().await.exits(1).json()["error"]["message"],
        "the server was stopped"
    );
    assert_eq!(deck.server_json(), None);
    assert!(is_running(&deck.marked("started").await));
}

#[tokio::test]
async fn a_follower_is_told_when_its_flight_is_deleted() {
    let deck = Deck::new();
    let run = held_run(&deck).await;
    let flight = text(&json(&deck, &["list"]).await[0]["shortId"]).to_owned();
    json(&deck, &["delete", &flight, "--yes"]).await;
    assert_eq!(
        run.end().await.exits(1).json()["error"]["message"],
        format!("{flight} has been deleted")
    );
}

#[tokio::test]
async fn followed_logs_have_no_gap_and_no_repeat_across_a_restart() {
    let deck = Deck::new();
    let flight = json(&deck, &["run", "Wait", "--agent", HELD, "--detach"]).await;
    let logs = Started::new(
        &deck,
        &["logs", text(&flight["attempts"][0]["id"]), "--follow"],
    );
    logs.writes("stdout", "before").await;
    let killed = deck.server_json().unwrap()["pid"].take();
    kill_server(&deck).await;
    until("another server", async || {
        deck.server_json().is_some_and(|it| it["pid"] != killed)
    })
    .await;
    deck.mark("go");
    insta::assert_snapshot!(logs.end().await.exits(0).stdout, @r"
    [owner] Wait
    [stdout]
    before
    after
    [turn end] turn 1 ended
    ");
}
