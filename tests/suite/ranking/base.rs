//! The base is checked too, once, and each test of a result is told against it.

use super::*;

#[tokio::test]
async fn each_test_is_told_against_the_base_and_a_fix_that_leaves_another_failure_is_still_first() {
    let deck = project(&[WORDS, ENDS, ("accents", "é", "e")]).await;
    let all = [
        WORDS,
        ENDS,
        ("accents", "é", "e"),
        RUNS,
        ("plain", "a", "a"),
    ];
    let scripts = [
        "echo >>README.md".into(),
        solution(FIX, &all),
        writes(&[("text.py", "def slug(s): return 'a'")]),
    ];
    let race = Race::of(&deck, scripts, &CHECK).await;
    assert_eq!(race.order(), [1, 0, 2]);
    assert_eq!(
        verdicts(&race.standing(1)["attempt"]),
        [
            "FIXED test_text.Slug.test_ends",
            "TELLING test_text.Slug.test_runs",
            "FAILING_ALREADY test_text.Slug.test_accents",
            "NEW test_text.Slug.test_plain"
        ]
    );
    assert_eq!(
        verdicts(&race.standing(2)["attempt"])[0],
        "BROKEN test_text.Slug.test_words"
    );
    let shown = deck
        .cli(&["check", &race.ids[1], "--last"])
        .await
        .exits(1)
        .stdout;
    assert_mentions(
        &shown,
        &["4 passed, 1 failed", "Against the base:", "fixed"],
    );
    let query = "query($id: ID!) { attempt(id: $id) { checks { run { results { tests { results(outcome: FAILED) { name } } } } } } }";
    let failed = deck.api().query(query, json!({ "id": race.ids[1] })).await;
    assert_eq!(
        failed["attempt"]["checks"]["run"]["results"][0]["tests"]["results"],
        json!([{ "name": "test_text.Slug.test_accents" }])
    );
}

#[tokio::test]
async fn a_race_of_three_costs_four_runs_and_sixteen_when_each_brings_a_test() {
    let deck = project(&[WORDS]).await;
    let counted = ["--check", "echo >>$SANDBOX/runs; python3 -B -m unittest"];
    let runs = || std::fs::read_to_string(deck.path("runs")).unwrap().len();
    let codes = [1, 2, 3].map(|number| format!("{FIX}x = {number}\n"));
    Race::of(
        &deck,
        codes.each_ref().map(|code| writes(&[("text.py", code)])),
        &counted,
    )
    .await;
    assert_eq!(runs(), 4);

    // The base has had its run.
    let cases = [ENDS, RUNS, ("tabs", "a\tb", "a-b")];
    Race::of(
        &deck,
        [0, 1, 2].map(|index| solution(&codes[index], &[WORDS, cases[index]])),
        &counted,
    )
    .await;
    assert_eq!(runs(), 4 + 15);
    ok(&deck, &["log", "rebuild", "--check"]).await;
}

#[tokio::test]
async fn a_mistyped_check_is_reported_while_the_agent_works_and_can_be_replaced() {
    let deck = project(&[WORDS, ENDS]).await;
    let script = format!(
        "{}until [ -e $SANDBOX/go ]; do sleep 0.05; done",
        writes(&[("text.py", FIX)])
    );
    let attempt = run(
        &deck,
        &script,
        &["--check", "pyhton3 -m unittest", "--detach"],
    )
    .await;
    let warned = shown_when(&deck, id(&attempt), |it| it["warning"].is_object()).await;
    assert_eq!(warned["status"], "RUNNING");
    assert_mentions(
        &warned["warning"].to_string(),
        &["cannot run on the base", "pyhton3: not found", "--replace"],
    );
    assert_mentions(
        &ok(&deck, &["attention"]).await.to_string(),
        &["CHECK_CANNOT_RUN"],
    );

    refused(
        &deck,
        "NOT_FOUND",
        &["check", id(&attempt), "--replace", "pytest", CHECK[1]],
    )
    .await;
    let flight = ok(
        &deck,
        &[
            "check",
            id(&attempt),
            "--replace",
            "pyhton3 -m unittest",
            CHECK[1],
        ],
    )
    .await;
    assert_eq!(flight["checks"], json!([CHECK[1]]));
    deck.mark("go");
    let done = shown_when(&deck, id(&attempt), |it| it["settled"] == true).await;
    assert_eq!(
        (&done["warning"], verdicts(&done)),
        (&Value::Null, vec!["FIXED test_text.Slug.test_ends".into()])
    );

    let again = ok(
        &deck,
        &["check", id(&flight), "--replace", CHECK[1], "false"],
    )
    .await;
    assert_eq!(again["attempts"][0]["checks"]["state"], "FAILED");
}

#[tokio::test]
async fn a_check_with_only_an_exit_code_is_compared_as_one_test_and_says_so() {
    let deck = Deck::start().await;
    deck.repo.commit("verify.sh", "grep -qx 42 answer\n");
    let scripts = ["echo true >verify.sh", "echo 41 >answer", "echo 42 >answer"];
    let race = Race::of(&deck, scripts, &["--check", "sh verify.sh"]).await;
    assert_eq!(race.order(), [2, 1, 0]);
    assert_eq!(
        verdicts(&race.standing(2)["attempt"]),
        ["FIXED sh verify.sh"]
    );
    assert_mentions(
        text(&race.standing(2)["attempt"]["standing"]),
        &["ranked 1 of 3", "by exit codes alone"],
    );
    assert_mentions(
        &refused(&deck, "UNPROVEN", &["accept", &race.ids[0]]).await,
        &["only by its own version"],
    );
}

#[tokio::test]
async fn a_pass_after_a_failure_on_one_tree_is_called_flaky_wherever_the_result_is_told_of() {
    let deck = Deck::start().await;
    let attempt = run(&deck, "touch b", &["--check", "test -e $SANDBOX/lucky"]).await;
    deck.mark("lucky");
    let id = id(&attempt);
    for args in [
        &["check", id][..],
        &["show", id],
        &["attention"],
        &["accept", id],
    ] {
        assert_mentions(&deck.cli(args).await.exits(0).stdout, &["flaky"]);
    }
    ok(&deck, &["land", id]).await;
    assert_mentions(
        &deck.cli(&["why", "HEAD"]).await.exits(0).stdout,
        &["flaky"],
    );
}

#[tokio::test]
async fn a_comparison_that_a_crash_cuts_short_is_finished_and_leaves_no_stage() {
    let mut deck = project(&[WORDS]).await;
    let check = "if grep -q replace text.py && grep -q ends test_text.py; then echo held >$SANDBOX/held; \
        until [ -e $SANDBOX/go ]; do sleep 0.05; done; fi; python3 -B -m unittest";
    let attempt = run(
        &deck,
        &solution(FIX, &[WORDS, ENDS]),
        &["--check", check, "--detach"],
    )
    .await;
    deck.marked("held").await;
    deck.crash_and_restart().await;
    deck.mark("go");
    let done = shown_when(&deck, id(&attempt), |it| it["settled"] == true).await;
    assert_eq!(verdicts(&done), ["TELLING test_text.Slug.test_ends"]);
    ok(&deck, &["accept", id(&attempt)]).await;
    let is_folder = |entry: &std::fs::DirEntry| entry.path().is_dir();
    let folders = || {
        std::fs::read_dir(deck.path("data/worktrees"))
            .unwrap()
            .flatten()
            .filter(is_folder)
            .count()
    };
    until("every stage is gone", async || folders() == 0).await;
}
