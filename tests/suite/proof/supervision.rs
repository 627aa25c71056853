//! Policies at work, their bounds, and escalations.

use super::*;
use crate::fixture::{Database, is_running, on_both_databases};

on_both_databases!(a_graph_with_a_failure_a_review_round_and_a_conflict_runs_across_a_crash);

const YOLO: [&str; 2] = ["--supervision", "yolo"];

/// How often the policy did this, by the log.
async fn actions(deck: &Deck, kind: &str) -> usize {
    let events = deck.api().events().await;
    events
        .iter()
        .filter(|it| it["type"] == "flight.action_taken" && it["data"]["action"]["kind"] == kind)
        .count()
}

pub(super) async fn yolo(deck: &Deck, code: i32, agent: &str, flags: &[&str]) -> Value {
    exits(
        deck,
        code,
        &[&["run", "Go", "--agent", agent], &YOLO[..], flags].concat(),
    )
    .await
}

async fn a_graph_with_a_failure_a_review_round_and_a_conflict_runs_across_a_crash(
    database: Database,
) {
    let mut deck = Deck::new().on(&database).started().await;
    write_verdicts(&deck);
    // `c` and `d` both stray into README.md, and each waits until the other has started from the same commit.
    let strays = |own: &str, other: &str| {
        format!(
            "touch {own} $SANDBOX/{own}; until [ -e $SANDBOX/{other} ]; do sleep 0.05; done
            if grep -q '<<<<<<<' README.md; then echo both; else echo {own}; fi > next; mv next README.md"
        )
    };
    let (c, d, e) = (
        strays("c", "d"),
        strays("d", "c"),
        format!("echo $$ >> $SANDBOX/e; {UNTIL_GO}; cat a b > e"),
    );
    let tasks: [(_, &[_], &str); 6] = [
        ("a", &[], "mkdir $SANDBOX/tried && exit 1; echo A > a"),
        (
            "b",
            &[],
            "if grep -q 'Still a draft' -; then echo B; else echo DRAFT; fi > b",
        ),
        ("c", &["a"], &c),
        ("d", &["a"], &d),
        ("e", &["b", "c", "d"], &e),
        ("f", &["e"], "cat e README.md > f"),
    ];
    let flight = planned(&deck, &plan(&tasks)).await;
    ok(
        &deck,
        &[
            &[
                "cooperate",
                &flight,
                "--check",
                "! grep -q '<<<<<<<' README.md",
            ],
            &REVIEWER[..],
        ]
        .concat(),
    )
    .await;
    ok(&deck, &["supervise", "set", &flight, "--detach"]).await;

    deck.marked("e").await;
    deck.crash_and_restart().await;
    let paused = ok(&deck, &["supervise", "show", &flight]).await["supervision"].take();
    assert_eq!(
        (&paused["state"], &paused["pausedByRestart"]),
        (&json!("PAUSED"), &json!(true))
    );
    deck.mark("go");
    let held = ok(&deck, &["watch", &flight]).await;
    assert_eq!(
        (
            &held["status"],
            &held["attempts"][5]["status"],
            &held["attempts"][6]
        ),
        (&json!("PAUSED"), &json!("REVIEWING"), &Value::Null)
    );
    assert!(each(&ok(&deck, &["attention"]).await, "/kind").contains(&&json!("SUPERVISION")));

    let done = ok(&deck, &["supervise", "play", &flight]).await;
    assert_eq!(
        (&done["supervision"]["state"], &done["integration"]["state"]),
        (&json!("COMPLETED"), &json!("READY"))
    );
    assert_eq!(
        done["integration"]["checks"]["results"][0]["outcome"],
        "PASSED"
    );
    for (kind, count) in [
        ("LAUNCH_READY_TASK", 6),
        ("RECOVER_ATTEMPT", 1),
        ("REVIEW_REMEDIATION", 1),
        ("RESOLVE_CONFLICT", 1),
        ("ACCEPT_REVIEW_PASS", 7),
    ] {
        assert_eq!(actions(&deck, kind).await, count, "{kind}");
    }
    assert_eq!(
        (deck.repo.commits(), deck.marked("e").await.lines().count()),
        (1, 1),
        "it must not land, or pay twice"
    );
    assert_replays(&deck, &flight).await;
    ok(&deck, &["land", &flight]).await;
    assert_eq!(deck.repo.read("f"), "A\nB\nboth\n");
}

#[tokio::test]
async fn a_pass_is_accepted_and_never_landed() {
    let deck = Deck::start().await;
    write_verdicts(&deck);
    let flight = yolo(
        &deck,
        0,
        "cmd:if grep -q 'not accepted' -; then echo 42; else echo 41; fi > a",
        &[&REVIEWER[..], &["--check", "grep -q 42 a"]].concat(),
    )
    .await;
    assert_eq!(
        each(&flight["supervision"]["actions"], "/kind"),
        ["REVIEW_REMEDIATION", "ACCEPT_REVIEW_PASS"]
    );
    assert_mentions(
        text(&flight["supervision"]["actions"][0]["reason"]),
        &["failed its checks"],
    );
    assert_eq!(
        (
            &flight["status"],
            &flight["attempts"][0]["landing"],
            deck.repo.commits()
        ),
        (&json!("DONE"), &Value::Null, 1)
    );

    let ungated = yolo(&deck, 0, "cmd:touch a", &["--check", "true"]).await;
    assert_eq!(
        (&ungated["supervision"]["state"], &ungated["status"]),
        (&json!("COMPLETED"), &json!("REVIEW"))
    );
}

#[tokio::test]
async fn a_pause_lets_agents_finish_and_a_stop_ends_them_until_it_is_played() {
    let deck = Deck::start().await;
    write_verdicts(&deck);
    let agent = format!("cmd:echo $$ > $SANDBOX/pid; {UNTIL_GO}; touch a");
    let flight = yolo(&deck, 0, &agent, &[&REVIEWER[..], &["--detach"]].concat()).await;
    let pid = deck.marked("pid").await;
    ok(&deck, &["supervise", "pause", id(&flight)]).await;
    assert!(is_running(&pid));
    let stopped = ok(&deck, &["supervise", "stop", id(&flight)]).await;
    assert!(
        stopped["supervision"]["state"] == "STOPPED"
            && stopped["attempts"][0]["status"] == "INTERRUPTED"
            && !is_running(&pid)
    );
    deck.mark("go");
    assert_eq!(
        ok(&deck, &["supervise", "play", id(&flight)]).await["status"],
        "DONE"
    );
}

#[tokio::test]
async fn an_action_that_is_refused_is_a_hard_stop() {
    let deck = Deck::new()
        .with("FLIGHTDECK_GUARD", "false")
        .started()
        .await;
    let flight = yolo(
        &deck,
        1,
        "cmd:git -C $FLIGHTDECK_PROJECT branch -m trunk gone; exit 1",
        &[],
    )
    .await;
    assert_eq!(
        (
            &flight["supervision"]["hardStop"]["cause"],
            &flight["supervision"]["actions"][0]["failed"]
        ),
        (&json!("ACTION_FAILED"), &json!(true))
    );
    assert_mentions(
        text(&flight["supervision"]["hardStop"]["reason"]),
        &["no local branch named `trunk`"],
    );
}

#[tokio::test]
async fn a_policy_that_cannot_hold_is_refused_before_anything_starts_and_the_default_is_copied() {
    let deck = Deck::start().await;
    let launch = ["run", "Go", "--agent", "cmd:true"];
    for (flags, code, named) in [
        (&["--max-cost", "5"][..], "INVALID_INPUT", "only YOLO"),
        (
            &["--supervision", "yolo", "--max-agents", "17"],
            "INVALID_INPUT",
            "1 to 16",
        ),
        (
            &[
                "--supervision",
                "yolo",
                "--recovery",
                "on",
                "--max-retries",
                "0",
            ],
            "INVALID_INPUT",
            "needs retries",
        ),
        (
            &["--supervision", "yolo", "--allow-root", "/nowhere"],
            "POLICY_REFUSED",
            "allowed roots",
        ),
        (
            &["--supervision", "yolo", "--task-graph", "on"],
            "POLICY_REFUSED",
            "cooperative Flight",
        ),
        (
            &[
                "--supervision",
                "yolo",
                "--max-agents",
                "1",
                "--agent",
                "cmd:true",
            ],
            "POLICY_REFUSED",
            "2 agents",
        ),
    ] {
        assert_mentions(
            &refused(&deck, code, &[&launch[..], flags].concat()).await,
            &[named],
        );
    }
    assert_eq!(ok(&deck, &["list"]).await, json!([]));
    let ungated = planned(&deck, &plan(&[("a", &[], "true")])).await;
    ok(&deck, &["cooperate", &ungated]).await;
    assert_mentions(
        &refused(&deck, "POLICY_REFUSED", &["supervise", "set", &ungated]).await,
        &["Reviewer Gate"],
    );
    refused(
        &deck,
        "ILLEGAL_TRANSITION",
        &["supervise", "play", &ungated],
    )
    .await;

    let by_default = [&launch[..], &["--supervision", "default"]].concat();
    assert!(ok(&deck, &by_default).await["supervision"]["policy"].is_null());
    refused(
        &deck,
        "INVALID_INPUT",
        &["supervise", "default", "--autonomous", "on"],
    )
    .await;
    let default = [
        "supervise",
        "default",
        "--autonomous",
        "on",
        "--allow-root",
        "..",
        "--allow-host",
        "local",
        "--unattended-tools",
        "on",
    ];
    let policy = ok(&deck, &default).await["policy"].take();
    let flight = ok(&deck, &by_default).await;
    ok(&deck, &["supervise", "default", "--max-cost", "1"]).await;
    assert_eq!(
        ok(&deck, &["show", id(&flight)]).await["supervision"]["policy"],
        policy
    );
    let query = "query($id: ID!) { conversation(id: $id) { permissions } }";
    assert_eq!(
        deck.api()
            .query(query, json!({ "id": flight["attempts"][0]["id"] }))
            .await["conversation"]["permissions"],
        "AUTO"
    );
}

#[tokio::test]
async fn a_stuck_flight_and_a_silent_agent_are_each_escalated_once() {
    let deck = Deck::new()
        .with("FLIGHTDECK_SILENCE_SECONDS", "1")
        .with("OPENAI_API_KEY", "dummy")
        .started()
        .await;
    let stuck = exits(&deck, 1, &["run", "Go", "--agent", "cmd:exit 1"]).await;
    assert_eq!(
        shown_when(&deck, id(&stuck), |it| it["stuck"].is_object()).await["stuck"]["suggestedAgent"],
        "openai"
    );

    let silent = run(&deck, UNTIL_GO, &["--detach"]).await;
    let is_listed =
        async || each(&ok(&deck, &["attention"]).await, "/kind").contains(&&json!("SILENT"));
    until("it is listed", is_listed).await;
    deck.mark("go");
    assert!(
        ok(&deck, &["watch", id(&silent)]).await["status"] == "REVIEWING" && !is_listed().await
    );
    for flight in [&stuck["id"], &silent["flightId"]] {
        let timeline = ok(&deck, &["show", text(flight)]).await["timeline"].take();
        assert_eq!(
            each(&timeline, "/kind")
                .iter()
                .filter(|kind| **kind == "ESCALATION")
                .count(),
            1
        );
    }
}

#[tokio::test]
async fn a_result_that_changes_nothing_wins_no_race() {
    let deck = Deck::start().await;
    write_verdicts(&deck);
    let late = "cmd:if [ -e a ]; then echo final; else echo DRAFT; fi > b; mv b a";
    let race = [
        &["run", "Go", "--supervision", "yolo", "--agent", "cmd:true"],
        &REVIEWER[..],
    ]
    .concat();
    let flight = ok(&deck, &[&race[..], &["--agent", late]].concat()).await;
    assert_eq!(
        each(&flight["attempts"], "/status"),
        ["REVIEWING", "COMPLETED"]
    );
    assert_eq!(
        ok(&deck, &race).await["supervision"]["hardStop"]["cause"],
        "NEEDS_PERSON"
    );
}

#[tokio::test]
async fn a_stop_in_the_midst_of_an_update_starts_no_agent() {
    let deck = Deck::start().await;
    let setup = format!("test ! -e $SANDBOX/hold || {{ echo in > $SANDBOX/held; {UNTIL_GO}; }}");
    deck.repo.commit(
        "flightdeck.toml",
        &format!("[worktree]\nsetup = '{setup}'\n"),
    );
    let attempt = run(
        &deck,
        "echo turn >> $SANDBOX/turns; echo mine > README.md",
        &["--supervision", "yolo"],
    )
    .await;
    let name = id(&attempt);
    let flight = text(&attempt["flightId"]);
    ok(&deck, &["accept", name]).await;
    deck.repo.commit("README.md", "theirs\n");
    deck.mark("hold");
    ok(&deck, &["update", name, "--detach"]).await;
    deck.marked("held").await;
    deck.api()
        .mutate("playSupervision", json!({ "flightId": flight }), "position")
        .await;
    deck.api()
        .mutate("stopSupervision", json!({ "flightId": flight }), "position")
        .await;
    deck.mark("go");
    assert_eq!(
        (
            &deck.settled(name).await["status"],
            &*deck.marked("turns").await
        ),
        (&json!("REVIEWING"), "turn")
    );
    let played = ok(&deck, &["supervise", "play", flight]).await;
    assert_eq!(
        (
            &played["attempts"][0]["status"],
            &played["supervision"]["actions"][0]["kind"]
        ),
        (&json!("REVIEWING"), &json!("RESOLVE_CONFLICT"))
    );
}
