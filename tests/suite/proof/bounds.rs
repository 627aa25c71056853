//! A policy's bounds on retries, cost, time and agents.

use flightdeck_scripted_model::{ScriptedModel, Step, Usage};

use super::supervision::yolo;
use super::*;
use crate::fixture::is_running;

#[tokio::test]
async fn retries_rounds_and_reviewer_retries_end_in_a_hard_stop() {
    let deck = Deck::start().await;
    write_verdicts(&deck);
    let stop = |flight: &Value| {
        (
            flight["status"].clone(),
            flight["supervision"]["hardStop"]["cause"].clone(),
        )
    };
    let failing = yolo(&deck, 1, "cmd:exit 1", &[]).await;
    assert_eq!(
        (stop(&failing), each(&failing["attempts"], "/id").len()),
        ((json!("PAUSED"), json!("RETRIES")), 3)
    );
    let more = exits(
        &deck,
        1,
        &["supervise", "set", id(&failing), "--max-retries", "3"],
    )
    .await;
    assert_eq!(each(&more["attempts"], "/id").len(), 4);

    let drafting = yolo(
        &deck,
        0,
        "cmd:echo DRAFT >> a",
        &[&REVIEWER[..], &["--max-rounds", "1"]].concat(),
    )
    .await;
    assert_eq!(
        (stop(&drafting).1, &drafting["attempts"][0]["lastEndedTurn"]),
        (json!("ROUNDS"), &json!(2))
    );
    let unheard = yolo(
        &deck,
        0,
        "cmd:touch a",
        &[
            "--reviewer",
            "cmd:echo . >> $SANDBOX/asked; exit 1",
            "--criterion",
            "C",
        ],
    )
    .await;
    assert_eq!(
        (stop(&unheard).1, deck.marked("asked").await),
        (json!("REVIEWER_RETRIES"), ".\n.\n.".into())
    );
    let locked_out = yolo(&deck, 1, "cmd:no-such-program", &[]).await;
    assert_eq!(
        (
            stop(&locked_out).1,
            each(&locked_out["attempts"], "/id").len()
        ),
        (json!("NEEDS_PERSON"), 1)
    );
    assert_mentions(
        &deck.cli(&["attention"]).await.stdout,
        &["its retries (3) are used up", "flightdeck supervise play"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_report_that_reaches_the_bound_on_cost_stops_the_flight_until_that_is_raised() {
    // Each call costs $0.30.
    let usage = Usage {
        input: 100_000,
        ..Usage::default()
    };
    let write =
        |name| Step::tool("write_file", json!({ "path": name, "content": "1" })).using(usage);
    let model = ScriptedModel::start([write("a"), write("b"), Step::text("Done").using(usage)])
        .await
        .unwrap();
    let deck = Deck::new()
        .with("ANTHROPIC_BASE_URL", model.url())
        .with("ANTHROPIC_API_KEY", "dummy")
        .started()
        .await;
    let stopped = yolo(
        &deck,
        1,
        "anthropic:claude-sonnet-4-6",
        &["--max-cost", "0.5"],
    )
    .await;
    assert_eq!(
        (
            &stopped["supervision"]["hardStop"]["cause"],
            &stopped["costUsd"]
        ),
        (&json!("COST"), &json!("0.600000"))
    );
    assert_eq!(
        (
            &stopped["attempts"][0]["status"],
            &stopped["attempts"][0]["snapshot"]["files"]
        ),
        (&json!("INTERRUPTED"), &json!(1))
    );
    refused(
        &deck,
        "POLICY_REFUSED",
        &["supervise", "play", id(&stopped)],
    )
    .await;
    assert_eq!(model.requests().len(), 2);

    let done = ok(
        &deck,
        &["supervise", "set", id(&stopped), "--max-cost", "5"],
    )
    .await;
    assert_eq!(
        (
            &done["status"],
            json!(each(&done["supervision"]["actions"], "/kind"))
        ),
        (&json!("REVIEW"), json!(["CONTINUE"]))
    );
}

#[tokio::test]
async fn the_bound_on_time_ends_an_agent_that_is_still_at_work() {
    let deck = Deck::start().await;
    let stopped = yolo(
        &deck,
        1,
        "cmd:touch half; echo $$ > $SANDBOX/pid; sleep 600",
        &["--max-minutes", "1"],
    )
    .await;
    assert_eq!(
        (
            &stopped["supervision"]["hardStop"]["cause"],
            &stopped["attempts"][0]["snapshot"]["files"]
        ),
        (&json!("TIME"), &json!(1))
    );
    assert!(!is_running(&deck.marked("pid").await));
}

#[tokio::test]
async fn no_more_agents_work_at_once_than_the_policy_allows_reviewers_included() {
    let deck = Deck::start().await;
    write_verdicts(&deck);
    let alone = "mkdir $SANDBOX/busy || touch $SANDBOX/overlap; sleep 0.3; rmdir $SANDBOX/busy";
    let reviewer = format!("cmd:{alone}; cat $SANDBOX/pass");
    let flight = planned(
        &deck,
        &plan(&[("a", &[], alone), ("b", &[], alone), ("c", &[], alone)]),
    )
    .await;
    ok(
        &deck,
        &[
            "cooperate",
            &flight,
            "--reviewer",
            &reviewer,
            "--reviewer",
            &reviewer,
            "--criterion",
            "C",
        ],
    )
    .await;
    assert_eq!(
        ok(&deck, &["supervise", "set", &flight, "--max-agents", "1"]).await["integration"]["state"],
        "READY"
    );
    assert!(!deck.path("overlap").exists());
}

#[tokio::test]
async fn the_time_for_which_the_server_was_down_is_not_counted() {
    let mut deck = Deck::start().await;
    let attempt = run(
        &deck,
        &format!("echo in > $SANDBOX/in; {UNTIL_GO}"),
        &["--supervision", "yolo", "--detach"],
    )
    .await;
    deck.marked("in").await;
    let left = async |deck: &Deck| {
        ok(deck, &["show", text(&attempt["flightId"])]).await["supervision"]["secondsLeft"]
            .as_i64()
            .unwrap()
    };
    let before = left(&deck).await;
    deck.kill();
    // The passing of time is what is tested.
    tokio::time::sleep(std::time::Duration::from_secs(4)).await;
    deck.serve().await;
    assert!(left(&deck).await >= before - 2);
}
