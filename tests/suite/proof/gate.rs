//! The Reviewer Gate, with scripts for reviewers. `conformance` has it with every real agent.

use super::*;

async fn deck() -> Deck {
    let deck = Deck::start().await;
    write_verdicts(&deck);
    deck
}

async fn reviewed_by(deck: &Deck, reviewers: &[&str]) -> Value {
    let mut flags = vec!["--criterion", "It is right"];
    flags.extend(
        reviewers
            .iter()
            .flat_map(|reviewer| ["--reviewer", reviewer]),
    );
    run(deck, "echo work > a", &flags).await
}

#[tokio::test]
async fn findings_go_back_to_the_builder_and_a_pass_holds_only_for_its_tree() {
    let deck = deck().await;
    let attempt = run(
        &deck,
        "if grep -q 'Still a draft (a:1)' -; then echo final; else echo DRAFT; fi > a",
        &REVIEWER,
    )
    .await;
    let name = id(&attempt);
    assert_eq!(
        attempt["review"]["reviewers"][0]["report"]["findings"][0]["title"],
        "Still a draft"
    );
    assert_mentions(
        &refused(&deck, "UNPROVEN", &["accept", name]).await,
        &["asks for changes"],
    );
    assert_mentions(
        text(&ok(&deck, &["attention"]).await[0]["summary"]),
        &["asks for changes"],
    );
    assert_eq!(ok(&deck, &["fix", name]).await["review"]["state"], "PASSED");

    folder(&attempt).write("a", "by hand\n");
    assert_mentions(
        &refused(&deck, "UNPROVEN", &["accept", name]).await,
        &["an earlier tree"],
    );
    ok(&deck, &["review", name]).await;
    ok(&deck, &["accept", name]).await;
    deck.repo.commit("unrelated", "1\n");
    assert_eq!(
        ok(&deck, &["land", name]).await["review"]["state"],
        "PASSED"
    );
    until("the reviewers' copies are gone", async || {
        deck.repo.worktrees() == 1 && deck.repo.branches() == ["trunk"]
    })
    .await;
}

#[tokio::test]
async fn a_reviewer_is_told_the_evidence_and_cannot_touch_the_result() {
    let deck = deck().await;
    deck.repo.commit("test_a.sh", "one\ntwo\n");
    let reviewer = r#"cmd:cat > $SANDBOX/brief; cp a $SANDBOX/saw; echo spoilt > a
        "$FLIGHTDECK_PROGRAM" --json inbox post hello > $SANDBOX/posted; cat $SANDBOX/pass"#;
    let flags = [
        "--reviewer",
        reviewer,
        "--criterion",
        "It sings",
        "--check",
        "echo all is well",
    ];
    let attempt = run(&deck, "echo '```' > a; echo one > test_a.sh", &flags).await;
    let brief = deck.marked("saw").await + &std::fs::read_to_string(deck.path("brief")).unwrap();
    assert_mentions(
        &brief,
        &[
            "Do the task",
            "- It sings",
            "`echo all is well` passed",
            "````\ndiff --git a/a",
            "touches\n\n- test_a.sh",
        ],
    );
    assert!(brief.starts_with("```") && folder(&attempt).read("a") == "```\n");
    assert_mentions(&deck.marked("posted").await, &["FORBIDDEN"]);
    refused(
        &deck,
        "ILLEGAL_TRANSITION",
        &[
            "land",
            text(&attempt["review"]["reviewers"][0]["conversationId"]),
        ],
    )
    .await;
    ok(&deck, &["accept", id(&attempt)]).await;
}

#[tokio::test]
async fn all_reviewers_must_pass_and_a_retry_asks_only_those_who_did_not() {
    let deck = deck().await;
    let steady = "cmd:echo >> $SANDBOX/asked; cat $SANDBOX/pass";
    let attempt = reviewed_by(
        &deck,
        &[steady, "cmd:test -e $SANDBOX/go && cat $SANDBOX/pass"],
    )
    .await;
    assert_eq!(
        (
            &attempt["review"]["state"],
            json!(each(&attempt["review"]["reviewers"], "/state"))
        ),
        (&json!("ERROR"), json!(["PASSED", "ERROR"]))
    );
    refused(&deck, "UNPROVEN", &["accept", id(&attempt)]).await;
    deck.mark("go");
    assert_eq!(
        ok(&deck, &["review", id(&attempt)]).await["review"]["state"],
        "PASSED"
    );
    assert_eq!(
        ok(&deck, &["review", id(&attempt), "--override", "No need"]).await["review"]["state"],
        "PASSED"
    );
    assert_eq!(std::fs::read_to_string(deck.path("asked")).unwrap(), "\n");
}

#[tokio::test]
async fn verdicts_are_read_as_models_write_them_and_a_pass_with_an_error_is_no_pass() {
    let deck = deck().await;
    let loose = "Sure!\r\n```PacketBench-Review-Gate\r\n{\"schemaVersion\": 1, \"verdict\": \"pass\",\r\n\"summary\": \"See ```a``` too\",\
        \"findings\": [{\"severity\": \"SEVERITY\", \"title\": \"T\", \"details\": \"D\",},], \"evidence\": [],}\r\n```\r\nBye.";
    for (severity, state) in [("warning", "PASSED"), ("error", "CHANGES_REQUESTED")] {
        std::fs::write(deck.path("loose"), loose.replace("SEVERITY", severity)).unwrap();
        let review = reviewed_by(&deck, &["cmd:cat $SANDBOX/loose"]).await["review"].take();
        assert_eq!(
            (
                &review["state"],
                &review["reviewers"][0]["report"]["summary"]
            ),
            (&json!(state), &json!("See ```a``` too"))
        );
    }
}

#[tokio::test]
async fn an_unreadable_verdict_gets_one_request_for_repair_and_never_passes() {
    let deck = deck().await;
    let mends = "cmd:if grep -q 'cannot be read: there is no block' -; then cat $SANDBOX/pass; else echo LGTM, pass; fi";
    assert_eq!(
        reviewed_by(&deck, &[mends]).await["review"]["state"],
        "PASSED"
    );

    let attempt = reviewed_by(&deck, &["cmd:echo turn >> $SANDBOX/turns; cat"]).await;
    assert_eq!(
        attempt["review"]["reviewers"][0]["problem"]["code"],
        "UNREADABLE_VERDICT"
    );
    assert_eq!(deck.marked("turns").await, "turn\nturn");
    refused(&deck, "UNPROVEN", &["accept", id(&attempt)]).await;
    let overridden = ok(
        &deck,
        &["review", id(&attempt), "--override", "I read it myself"],
    )
    .await;
    assert_eq!(overridden["review"]["overrideReason"], "I read it myself");
    ok(&deck, &["accept", id(&attempt)]).await;
}

#[tokio::test]
async fn a_gate_is_checked_at_launch_and_can_be_added_later() {
    let deck = deck().await;
    let launch = ["run", "Go", "--agent", "cmd:true"];
    assert_mentions(
        &refused(
            &deck,
            "INVALID_INPUT",
            &[&launch[..], &REVIEWER[..2]].concat(),
        )
        .await,
        &["needs a criterion"],
    );
    refused(
        &deck,
        "UNKNOWN_AGENT",
        &[&launch[..], &["--reviewer", "nobody", "--criterion", "C"]].concat(),
    )
    .await;
    ok(
        &deck,
        &[
            "agent",
            "set",
            "loose",
            "--kind",
            "acp",
            "--program",
            "true",
        ],
    )
    .await;
    refused(
        &deck,
        "UNSUPPORTED",
        &[&launch[..], &["--reviewer", "loose", "--criterion", "C"]].concat(),
    )
    .await;
    assert_eq!(ok(&deck, &["list"]).await, json!([]));

    let attempt = run(&deck, "echo DRAFT > a", &[]).await;
    refused(&deck, "ILLEGAL_TRANSITION", &["review", id(&attempt)]).await;
    exits(
        &deck,
        1,
        &[&["review", id(&attempt)], &REVIEWER[..]].concat(),
    )
    .await;
    refused(&deck, "UNPROVEN", &["accept", id(&attempt)]).await;
}

#[tokio::test]
async fn a_review_survives_a_crash_and_is_called_off_by_a_new_turn() {
    let mut deck = deck().await;
    let reviewer = format!("cmd:echo $$ >> $SANDBOX/pids; {UNTIL_GO}; cat $SANDBOX/pass");
    let attempt = run(
        &deck,
        "cat > a",
        &["--reviewer", &reviewer, "--criterion", "C", "--detach"],
    )
    .await;
    let first = deck.marked("pids").await;
    ok(&deck, &["send", id(&attempt), "Other work", "--detach"]).await;
    until("a second has taken over", async || {
        !crate::fixture::is_running(&first) && deck.marked("pids").await != first
    })
    .await;
    deck.crash_and_restart().await;
    deck.mark("go");
    let done = ok(&deck, &["watch", id(&attempt)]).await;
    assert_eq!(
        (&done["review"]["state"], &done["review"]["tree"]),
        (&json!("PASSED"), &done["snapshot"]["tree"])
    );
    assert_eq!(deck.marked("pids").await.lines().count(), 2);
}
