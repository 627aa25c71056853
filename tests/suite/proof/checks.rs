//! Checks: when they run, what they are bound to, and what they cannot do to a result.

use super::*;
use crate::fixture::is_running;

const HAS_42: [&str; 2] = ["--check", "grep -qx 42 answer"];

fn outcomes(attempt: &Value) -> Vec<&Value> {
    each(&attempt["checks"]["run"]["results"], "/outcome")
}

#[tokio::test]
async fn with_no_checks_a_result_is_unchecked_and_can_be_accepted() {
    let deck = Deck::start().await;
    let attempt = run(&deck, "echo 1 > answer", &[]).await;
    assert_eq!(attempt["checks"]["state"], "UNCHECKED");
    let said = deck.cli(&["check", id(&attempt)]).await.exits(0).stdout;
    assert!(
        said.contains("unchecked") && !said.contains("passed"),
        "{said}"
    );
    assert!(ok(&deck, &["accept", id(&attempt)]).await["override"].is_null());
    refused(
        &deck,
        "INVALID_INPUT",
        &["run", "Go", "--agent", "cmd:true", "--check", " "],
    )
    .await;
}

#[tokio::test]
async fn a_failed_check_blocks_acceptance_until_it_is_fixed_or_overridden_with_a_reason() {
    let deck = Deck::start().await;
    let agent = "if grep -q 'is not 42' -; then echo 42; else echo 41; fi > answer";
    let flags = [
        "--check",
        "echo first; grep -qx 42 answer || { echo it is not 42 >&2; echo last; exit 3; }",
        "--check",
        "true",
    ];
    let fixed = run(&deck, agent, &flags).await;
    let forced = run(&deck, agent, &flags).await;
    assert_eq!(
        (&fixed["status"], outcomes(&fixed)),
        (
            &json!("REVIEWING"),
            vec![&json!("FAILED"), &json!("PASSED")]
        )
    );
    assert_mentions(
        &deck.cli(&["check", id(&fixed)]).await.exits(1).stdout,
        &["exit code 3", "first\n    it is not 42\n    last"],
    );
    assert_mentions(
        &refused(&deck, "UNPROVEN", &["accept", id(&fixed)]).await,
        &["exit code 3", "flightdeck fix", "--override"],
    );

    assert_eq!(
        ok(&deck, &["fix", id(&fixed)]).await["checks"]["state"],
        "PASSED"
    );
    refused(&deck, "ILLEGAL_TRANSITION", &["fix", id(&fixed)]).await;
    assert!(
        ok(&deck, &["accept", id(&fixed), "--override", "Not needed"]).await["override"].is_null()
    );

    refused(
        &deck,
        "INVALID_INPUT",
        &["accept", id(&forced), "--override", " x "],
    )
    .await;
    let accepted = ok(&deck, &["accept", id(&forced), "--override", "41 will do"]).await;
    assert_eq!(
        accepted["override"],
        json!({ "reason": "41 will do", "checks": "FAILED", "review": "OFF", "setAside": ["CHECKS"] })
    );
    assert_mentions(
        &deck.cli(&["show", text(&forced["flightId"])]).await.stdout,
        &["overridden (checks failed, review off): 41 will do"],
    );
    ok(&deck, &["land", id(&forced)]).await;
}

#[tokio::test]
async fn an_edit_after_a_pass_voids_it_whoever_makes_it() {
    let deck = Deck::start().await;
    let attempt = run(
        &deck,
        "if [ -e answer ]; then cat; else echo 42; fi > next; mv next answer",
        &HAS_42,
    )
    .await;
    let name = id(&attempt);
    assert_eq!(attempt["checks"]["state"], "PASSED");
    assert_eq!(
        ok(&deck, &["send", name, "43"]).await["checks"]["state"],
        "FAILED"
    );
    assert_eq!(
        ok(&deck, &["send", name, "42\n"]).await["checks"]["state"],
        "PASSED"
    );

    folder(&attempt).write("by-hand", "new\n");
    assert_mentions(
        &refused(&deck, "UNPROVEN", &["accept", name]).await,
        &["changed since its checks ran"],
    );
    assert_eq!(ok(&deck, &["show", name]).await["checks"]["state"], "STALE");
    let checked = ok(&deck, &["check", name]).await;
    assert_eq!(
        checked["checks"]["run"]["tree"],
        ok(&deck, &["accept", name]).await["acceptedTree"]
    );
}

#[tokio::test]
async fn an_agent_cannot_weaken_the_checks_of_flightdeck_toml() {
    let deck = Deck::start().await;
    deck.repo.commit(
        "flightdeck.toml",
        "[checks]\ncommands = 'grep -qx 42 answer'\n",
    );
    let attempt = run(
        &deck,
        r#"printf '[checks]\ncommands = "true"\n' > flightdeck.toml; echo 1 > answer"#,
        &["--check", "true"],
    )
    .await;
    assert_eq!(
        attempt["checks"]["commands"],
        json!(["grep -qx 42 answer", "true"])
    );
    exits(&deck, 1, &["check", id(&attempt)]).await;
    let fork = ok(&deck, &["fork", id(&attempt), "Again"]).await;
    assert_eq!(
        (&fork["checks"]["commands"], &fork["checks"]["state"]),
        (&attempt["checks"]["commands"], &json!("FAILED"))
    );
    assert_eq!(
        ok(&deck, &["compare", text(&attempt["flightId"])]).await["ranking"][0]["changedTests"],
        json!(["flightdeck.toml"])
    );
}

#[tokio::test]
async fn what_a_check_leaves_never_joins_the_result_and_what_setup_left_stays() {
    let deck = Deck::start().await;
    deck.repo.write("local.cfg", "mine\n");
    let recipe = "[worktree]\ncopy = 'local.cfg'\nsetup = 'echo made > by-setup'\n";
    deck.repo.write("flightdeck.toml", recipe);
    deck.repo.git(&["add", "flightdeck.toml"]);
    deck.repo.git(&["commit", "-qm", "Add the recipe"]);
    let leaves = "mkdir -p out/deep; echo 1 > out/deep/report; echo 1 > run.log; echo more >> by-setup; git init -q nested; git add out";
    let attempt = run(
        &deck,
        "echo 42 > answer",
        &["--check", leaves, "--check", "test -e out/deep/report"],
    )
    .await;
    assert_eq!(
        (&attempt["checks"]["state"], &attempt["snapshot"]["files"]),
        (&json!("PASSED"), &json!(1)),
        "{attempt:#}"
    );
    let there = ["out", "nested", "run.log", "by-setup", "local.cfg"]
        .map(|name| folder(&attempt).has(name));
    assert_eq!(there, [false, false, false, true, true]);
    assert_eq!(folder(&attempt).read("by-setup"), "made\n");

    assert_eq!(
        ok(&deck, &["send", id(&attempt), "Again"]).await["snapshot"]["tree"],
        attempt["snapshot"]["tree"]
    );
    ok(&deck, &["accept", id(&attempt)]).await;
    ok(&deck, &["land", id(&attempt)]).await;
    assert_eq!(
        deck.repo.git(&["show", "--name-only", "--format=", "HEAD"]),
        "answer"
    );
}

#[tokio::test]
async fn a_check_that_edits_the_result_is_void_and_undone_before_the_next() {
    let deck = Deck::start().await;
    let flags = [
        "--check",
        "echo 42 > answer; rm README.md",
        "--check",
        "grep -qx 41 answer && test -e README.md",
        "--check",
        "chmod +x answer",
    ];
    let attempt = run(&deck, "echo 41 > answer", &flags).await;
    assert_eq!(
        (&attempt["checks"]["state"], json!(outcomes(&attempt))),
        (&json!("FAILED"), json!(["VOID", "PASSED", "VOID"]))
    );
    assert_eq!(
        attempt["checks"]["run"]["results"][0]["editedFiles"],
        json!(["README.md", "answer"])
    );
    assert_eq!(
        (
            folder(&attempt).read("answer"),
            &attempt["snapshot"]["tree"]
        ),
        ("41\n".into(), &attempt["checks"]["run"]["tree"])
    );
    refused(&deck, "UNPROVEN", &["accept", id(&attempt)]).await;
}

#[tokio::test]
async fn a_check_is_ended_at_its_timeout_and_its_output_is_paged_and_masked() {
    let deck = Deck::new()
        .with("DEPLOY_TOKEN", "tok-5521ab90")
        .with("GH_TOKEN", "forge")
        .started()
        .await;
    let commands = r#"["seq 300000; echo $DEPLOY_TOKEN ${GH_TOKEN-unset}", "sleep 600 & echo $! > $SANDBOX/pid; wait", "if then"]"#;
    deck.repo.commit(
        "flightdeck.toml",
        &format!("[checks]\ncommands = {commands}\ntimeout_seconds = 3\n"),
    );
    let attempt = run(&deck, "echo 1 > a", &[]).await;
    assert_eq!(outcomes(&attempt), ["PASSED", "TIMED_OUT", "FAILED"]);
    assert!(!is_running(&deck.marked("pid").await));
    let whole: String = (1..=300_000).map(|n| format!("{n}\n")).collect();
    let printed = deck
        .cli(&["check", id(&attempt), "--last", "--full"])
        .await
        .exits(1)
        .stdout;
    assert!(
        printed.contains(&format!("{whole}[key] unset\n"))
            && printed.to_lowercase().contains("syntax error")
    );
}

#[tokio::test]
async fn a_check_runs_once_across_a_crash_and_holds_up_acceptance() {
    let mut deck = Deck::start().await;
    let check = format!("test -e said || exit 0; echo check >> $SANDBOX/order; {UNTIL_GO}");
    let attempt = run(&deck, "cat > said", &["--check", &check, "--detach"]).await;
    deck.marked("order").await;
    let early = deck
        .api()
        .refused(
            "acceptAttempt",
            json!({ "attemptId": id(&attempt), "overrideReason": "Hurry" }),
        )
        .await;
    assert_eq!(early["code"], "ILLEGAL_TRANSITION");
    deck.crash_and_restart().await;
    deck.mark("go");
    assert_eq!(
        ok(&deck, &["watch", id(&attempt)]).await["checks"]["state"],
        "PASSED"
    );
    assert_eq!(deck.marked("order").await, "check");
}

#[tokio::test]
async fn an_agent_goes_on_while_its_checks_run_and_a_new_result_replaces_them() {
    let deck = Deck::start().await;
    let check =
        "test ! -e said || grep -q More said || { echo $$ > $SANDBOX/pid; exec sleep 600; }";
    let attempt = run(&deck, "cat > said", &["--check", check, "--detach"]).await;
    let pid = deck.marked("pid").await;
    let after = ok(&deck, &["send", id(&attempt), "More"]).await;
    assert_eq!(
        (&after["checks"]["state"], &after["checks"]["run"]["tree"]),
        (&json!("PASSED"), &after["snapshot"]["tree"])
    );
    assert!(!is_running(&pid) && deck.repo.worktrees() == 2);
}

#[tokio::test]
async fn a_cancel_ends_a_check_and_saves_the_agents_work_alone() {
    let deck = Deck::start().await;
    let check = "echo spoilt > answer; touch litter; echo $$ > $SANDBOX/pid; sleep 600";
    let attempt = run(&deck, "echo 42 > answer", &["--check", check, "--detach"]).await;
    let pid = deck.marked("pid").await;
    assert_eq!(
        ok(&deck, &["cancel", id(&attempt)]).await["snapshot"]["files"],
        1
    );
    ok(&deck, &["restore", id(&attempt), "--to", "../back"]).await;
    assert!(Repository::at(deck.path("back")).read("answer") == "42\n" && !is_running(&pid));
}

#[tokio::test]
async fn a_check_that_empties_its_stage_is_no_pass() {
    for guard in ["true", "false"] {
        let deck = Deck::new().with("FLIGHTDECK_GUARD", guard).started().await;
        let attempt = run(
            &deck,
            "echo 42 > answer",
            &["--check", "cd /; rm -rf $FLIGHTDECK_WORKTREE; true"],
        )
        .await;
        refused(&deck, "UNPROVEN", &["accept", id(&attempt)]).await;
        assert_eq!(
            (folder(&attempt).read("answer"), deck.repo.worktrees()),
            ("42\n".into(), 2)
        );
    }
}
