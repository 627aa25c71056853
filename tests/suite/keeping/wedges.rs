//! Every wait says what it waits for and can be called off, and one damaged item harms no other.

use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use chrono::{TimeDelta, Utc};
use flightdeck_scripted_model::{ScriptedModel, Step, Usage};

use super::*;
use crate::fixture::{PROGRAM, is_running, resident_megabytes};

async fn waits_for(deck: &Deck, attempt: &str, what: &str) {
    shown_when(deck, attempt, |it| {
        it["waitsFor"]
            .as_str()
            .is_some_and(|said| said.contains(what))
    })
    .await;
}

#[tokio::test]
async fn a_landing_that_hangs_is_named_by_those_behind_it_and_can_be_called_off() {
    let deck = Deck::start().await;
    let check = format!("if [ -e moved ]; then echo $$ >$SANDBOX/hung; {UNTIL_GO}; fi");
    let slow = run(&deck, "touch b", &["--check", &check]).await;
    let next = run(&deck, "touch c", &[]).await;
    deck.repo.commit("moved", "");
    let land = async |attempt| {
        ok(&deck, &["accept", id(attempt)]).await;
        deck.api()
            .mutate(
                "landAttempt",
                json!({ "attemptId": id(attempt) }),
                "position",
            )
            .await;
    };
    land(&slow).await;
    let pid = deck.marked("hung").await;
    land(&next).await;
    waits_for(
        &deck,
        id(&next),
        &format!("flightdeck cancel {}", id(&slow)),
    )
    .await;

    let called_off = ok(&deck, &["cancel", id(&slow)]).await;
    assert_eq!(
        json!([
            called_off["status"],
            called_off["landing"]["problem"]["code"]
        ]),
        json!(["COMPLETED", "CALLED_OFF"])
    );
    assert_eq!(deck.settled(id(&next)).await["landing"]["state"], "LANDED");
    assert!(!deck.repo.has("b") && !is_running(&pid));
    deck.mark("go");
    ok(&deck, &["land", id(&slow)]).await;
    assert!(deck.repo.has("b"));
}

#[tokio::test]
async fn a_post_merge_hook_that_hangs_is_named_and_can_be_ended_and_the_work_has_landed() {
    let deck = Deck::start().await;
    let attempt = run(&deck, "touch b", &[]).await;
    let attempt = id(&attempt);
    let hook = format!("#!/bin/sh\necho $$ >$SANDBOX/hung; {UNTIL_GO}\n");
    deck.repo.write(".git/hooks/post-merge", &hook);
    let hook = deck.repo.path.join(".git/hooks/post-merge");
    std::fs::set_permissions(hook, PermissionsExt::from_mode(0o755)).unwrap();
    ok(&deck, &["accept", attempt]).await;
    deck.api()
        .mutate("landAttempt", json!({ "attemptId": attempt }), "position")
        .await;
    let pid = deck.marked("hung").await;
    waits_for(&deck, attempt, "`post-merge` hook").await;

    let ended = ok(&deck, &["cancel", attempt]).await;
    assert_eq!(
        json!([ended["landing"]["state"], ended["warning"]["code"]]),
        json!(["LANDED", "HOOK_FAILED"])
    );
    assert!(deck.repo.has("b") && !is_running(&pid));
}

#[tokio::test]
async fn a_check_that_has_no_slot_is_shown_as_waiting() {
    let deck = Deck::new()
        .with("FLIGHTDECK_MAX_RUNNING_CHECKS", "1")
        .started()
        .await;
    run(
        &deck,
        "touch b",
        &[
            "--check",
            &format!("echo >$SANDBOX/hung; {UNTIL_GO}"),
            "--detach",
        ],
    )
    .await;
    deck.marked("hung").await;
    let other = Repository::new(deck.path("other"));
    let attempt = run(
        &deck,
        "touch c",
        &[
            "--repo",
            other.path.to_str().unwrap(),
            "--check",
            "true",
            "--detach",
        ],
    )
    .await;
    shown_when(&deck, id(&attempt), |it| it["checks"]["state"] == "RUNNING").await;
    waits_for(&deck, id(&attempt), "max_running_checks").await;
    assert_mentions(
        &deck.cli(&["show", id(&attempt)]).await.exits(0).stdout,
        &["waits for a slot"],
    );
    deck.mark("go");
    assert_eq!(
        shown_when(&deck, id(&attempt), |it| it["settled"] == true).await["waitsFor"],
        Value::Null
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_clock_that_was_far_ahead_dates_no_later_event_and_fills_no_cap() {
    let paid = || {
        Step::text("Done").using(Usage {
            input: 100_000,
            cache_read: 0,
            cache_write: 0,
            output: 50,
        })
    };
    let model = ScriptedModel::start([paid(), paid()]).await.unwrap();
    let deck = Deck::new()
        .with("ANTHROPIC_BASE_URL", model.url())
        .with("ANTHROPIC_API_KEY", "dummy");
    let clock = deck.path("clock");
    let deck = deck
        .with("FLIGHTDECK_TEST_CLOCK", clock.to_str().unwrap())
        .started()
        .await;
    let launch = ["run", "Go", "--agent", "anthropic:claude-sonnet-4-6"];
    std::fs::write(&clock, (Utc::now() + TimeDelta::days(400)).to_rfc3339()).unwrap();
    ok(&deck, &launch).await;
    std::fs::remove_file(&clock).unwrap();
    ok(&deck, &["cap", "set", "daily", "0.25"]).await;
    ok(&deck, &["cap", "configure", "--reserve", "0.01"]).await;
    let flight = ok(&deck, &[&launch[..], &["--detach"]].concat()).await;

    let query = "query($id: ID!, $at: DateTime) { flight(id: $id, asOf: { time: $at }) { id } }";
    assert_eq!(
        deck.api()
            .query(query, json!({ "id": flight["id"], "at": Utc::now() }))
            .await["flight"]["id"],
        flight["id"]
    );
    ok(&deck, &["log", "verify"]).await;
}

#[tokio::test]
async fn a_lost_text_shows_as_missing_and_harms_nothing_else() {
    let deck = Deck::start().await;
    let flight = ok(
        &deck,
        &[
            "run",
            &"A long objective. ".repeat(2000),
            "--agent",
            "cmd:true",
        ],
    )
    .await;
    deck.shell("find ../data/texts -type f -delete", &[]).await;
    assert_eq!(ok(&deck, &["list"]).await[0]["id"], flight["id"]);
    assert_mentions(
        text(&ok(&deck, &["show", id(&flight)]).await["objective"]),
        &["A long objective", "is missing"],
    );
    assert_mentions(
        &deck.cli(&["log", "verify"]).await.exits(1).stderr,
        &["missing"],
    );
    ok(&deck, &["log", "backup", "../backup"]).await;
    ok(
        &deck,
        &["--data-dir", "../again", "log", "restore", "../backup"],
    )
    .await;
}

#[tokio::test]
async fn huge_requests_are_refused_quickly_and_in_little_memory() {
    let deck = Deck::start().await;
    let before = resident_megabytes(deck.server_pid());
    let query = format!("{{ {} }}", "__typename ".repeat(700_000));
    assert_mentions(
        &deck.api().reply(&query, json!({})).await.to_string(),
        &["more than 100000 tokens"],
    );
    assert!(resident_megabytes(deck.server_pid()) < before + 100);

    let checks = Vec::from_iter((0..50_000).map(|number| format!("true {number}")));
    let input = json!({ "prompt": "Go", "agents": ["cmd:true"], "projectPath": deck.repo.path, "checks": checks });
    let began = Instant::now();
    assert_mentions(
        &deck.api().refused("launchFlight", input).await.to_string(),
        &["over 40 checks"],
    );
    // Comparing each with each took minutes.
    assert!(began.elapsed() < Duration::from_secs(15));
}

#[tokio::test]
async fn an_attempt_starts_while_the_program_is_being_replaced() {
    let mut deck = Deck::new();
    let program = deck.path("flightdeck");
    crate::hosts::install(PROGRAM.as_ref(), &program);
    let mut serve = std::process::Command::new(&program);
    serve.arg("serve").env_clear().envs(&deck.environment);
    deck.serve_as(serve).await;
    std::fs::remove_file(&program).unwrap();
    deck.shell(
        "echo half written >../flightdeck; chmod +x ../flightdeck",
        &[],
    )
    .await;
    assert_eq!(
        run(&deck, "touch b", &["--check", "test -e b"]).await["checks"]["state"],
        "PASSED"
    );
}

#[tokio::test]
async fn a_review_does_not_cover_what_a_commit_hook_changes() {
    let site = Site::local().await;
    site.sh("script .git/hooks/pre-commit 'echo unread >>b; git add b'")
        .await;
    let pass = json!({ "schemaVersion": 1, "verdict": "pass", "summary": "Good", "findings": [], "evidence": [] });
    std::fs::write(
        site.path("pass"),
        format!("```packetbench-review-gate\n{pass}\n```\n"),
    )
    .unwrap();
    let attempt = site
        .run(
            "echo read >b",
            &["--reviewer", "cmd:cat $SANDBOX/pass", "--criterion", "Good"],
        )
        .await;
    assert_mentions(
        &site.refusal_to_land(&attempt, "UNPROVEN").await,
        &["hook", "review", "--override"],
    );
}

#[tokio::test]
async fn a_forges_number_closes_no_ticket() {
    let deck = Deck::start().await;
    let status = ok(&deck, &["issue", "create", "Mine"]).await["status"].take();
    let attempt = run(&deck, "touch b", &[]).await;
    ok(&deck, &["accept", id(&attempt)]).await;
    ok(&deck, &["land", id(&attempt), "-m", "Fixes #1"]).await;
    assert_eq!(
        ok(&deck, &["issue", "show", "PKT-1"]).await["status"],
        status
    );
}

#[tokio::test]
async fn a_price_too_small_to_keep_is_refused() {
    let deck = Deck::start().await;
    let set = async |input| {
        deck.cli(&[
            "price", "set", "openai", "tiny", "--input", input, "--output", "1",
        ])
        .await
    };
    let refusal = set("0.0000001").await;
    assert!(
        refusal.code != 0 && refusal.stderr.contains("six decimals"),
        "{refusal:?}"
    );
    set("0.000001").await.exits(0);
}
