//! Processes end when they should, and only then.

use serde_json::json;

use super::restore;
use crate::fixture::{Deck, is_running};

/// Waits in a script until the test leaves the mark `go`.
const WAIT: &str = "until [ -e $SANDBOX/go ]; do sleep 0.05; done";

#[tokio::test]
async fn a_background_child_is_ended_before_the_snapshot() {
    let deck = Deck::start().await;
    // It starts a session of its own, is orphaned, ignores SIGTERM, holds stdout open, and never stops writing.
    let child = r#"use POSIX; fork and exit; setsid; $SIG{TERM} = "IGNORE"; open P, ">$ENV{SANDBOX}/pid"; print P "$$\n"; close P;
        while (1) { open F, ">>ticks"; print F "tick\n"; close F; select undef, undef, undef, 0.005 }"#;
    let attempt = deck
        .reviewed(&format!(
            "perl -e '{child}'; until [ -s ticks ]; do sleep 0.01; done"
        ))
        .await;
    assert!(!is_running(&deck.marked("pid").await));
    let on_disk = super::worktree(&deck, &attempt).await.read("ticks");
    assert_eq!(restore(&deck, &attempt).await.read("ticks"), on_disk);
}

#[tokio::test]
async fn a_cancel_frees_the_port_and_saves_what_the_agent_wrote_as_it_ended() {
    let deck = Deck::start().await;
    let listener = r#"use IO::Socket::INET; $s = IO::Socket::INET->new(LocalAddr => "127.0.0.1", Listen => 1);
        open P, ">$ENV{SANDBOX}/port"; print P $s->sockport, "\n"; close P; sleep 600"#;
    let attempt = deck
        .launch_script(&format!(
            "trap 'echo last > words; exit' TERM; perl -e '{listener}' & wait"
        ))
        .await;
    let address = format!("127.0.0.1:{}", deck.marked("port").await);
    assert!(std::net::TcpListener::bind(&address).is_err());
    assert_eq!(
        deck.act("cancelAttempt", &attempt).await["status"],
        "CANCELLED"
    );
    assert!(std::net::TcpListener::bind(&address).is_ok());
    assert_eq!(restore(&deck, &attempt).await.read("words"), "last\n");
}

#[tokio::test]
async fn a_cancel_during_setup_ends_it_and_the_agent_never_starts() {
    let deck = Deck::start().await;
    deck.repo.commit(
        "flightdeck.toml",
        "[worktree]\nsetup = 'echo $$ > $SANDBOX/pid; sleep 600'\n",
    );
    let attempt = deck.launch_script("echo > $SANDBOX/started").await;
    let pid = deck.marked("pid").await;
    assert_eq!(deck.attempt(&attempt).await["status"], "PROVISIONING");
    assert_eq!(
        deck.act("cancelAttempt", &attempt).await["status"],
        "CANCELLED"
    );
    assert!(!is_running(&pid) && !deck.path("started").exists());
    assert_eq!(deck.repo.worktrees(), 1);
}

#[tokio::test]
async fn a_second_turn_in_a_live_worktree_is_queued() {
    let deck = Deck::start().await;
    let attempt = deck
        .launch_script(&format!(
            "mkdir lock || exit 9; echo > $SANDBOX/in; cat; echo; {WAIT}; rmdir lock"
        ))
        .await;
    deck.marked("in").await;
    for (text, turn) in [("Second", 2), ("Third", 3)] {
        let sent = deck
            .api()
            .mutate(
                "sendMessage",
                json!({ "attemptId": attempt, "text": text }),
                "turn",
            )
            .await;
        assert_eq!(sent["turn"], turn);
    }
    assert_eq!(
        deck.api()
            .refused("resumeAttempt", json!({ "attemptId": attempt }))
            .await["code"],
        "ILLEGAL_TRANSITION"
    );
    deck.mark("go");
    let settled = deck.settled(&attempt).await;
    assert_eq!(
        (&settled["status"], &settled["lastEndedTurn"]),
        (&json!("REVIEWING"), &json!(3))
    );
    assert_eq!(deck.stdout(&attempt).await, "Do the task\nSecond\nThird\n");
}

#[tokio::test]
async fn after_a_kill_a_quiet_agent_still_runs_can_be_cancelled_and_reports_its_true_exit() {
    let mut deck = Deck::start().await;
    let to_cancel = deck
        .launch_script("echo $$ > $SANDBOX/first; sleep 600")
        .await;
    let to_fail = deck
        .launch_script(&format!("echo $$ > $SANDBOX/second; {WAIT}; exit 42"))
        .await;
    let pids = [deck.marked("first").await, deck.marked("second").await];
    deck.crash_and_restart().await;

    for (attempt, pid) in [&to_cancel, &to_fail].into_iter().zip(&pids) {
        assert!(deck.attempt(attempt).await["status"] == "RUNNING" && is_running(pid));
    }
    assert_eq!(
        deck.act("cancelAttempt", &to_cancel).await["status"],
        "CANCELLED"
    );
    assert!(!is_running(&pids[0]) && is_running(&pids[1]));
    deck.mark("go");
    let failed = deck.settled(&to_fail).await;
    assert!(
        failed["status"] == "FAILED"
            && failed["failure"]["message"]
                .as_str()
                .unwrap()
                .contains("code 42"),
        "{failed}"
    );
}

#[tokio::test]
async fn another_local_user_or_a_web_page_is_refused_and_a_proxy_can_be_allowed() {
    use std::os::unix::fs::PermissionsExt;
    let deck = Deck::new()
        .with("FLIGHTDECK_ALLOWED_HOSTS", "deck.example.test")
        .started()
        .await;
    let ask = |api: &crate::fixture::Api| api.request("{ viewer { name } }", json!({}));
    for (request, status) in [
        (ask(&deck.api().with_token("guess")), 401),
        (
            ask(deck.api()).header("origin", "https://page.example.test"),
            403,
        ),
        (ask(deck.api()).header("host", "rebound.example.test"), 403),
        (
            ask(deck.api())
                .header("host", "deck.example.test")
                .header("origin", "https://deck.example.test"),
            200,
        ),
    ] {
        assert_eq!(request.send().await.unwrap().status(), status);
    }
    for (name, mode) in [
        ("data", 0o700),
        ("data/server.json", 0o600),
        ("data/owner.token", 0o600),
    ] {
        assert_eq!(
            std::fs::metadata(deck.path(name))
                .unwrap()
                .permissions()
                .mode()
                & 0o777,
            mode,
            "{name}"
        );
    }
}
