//! What lands is what was proven, also when the base has moved or a hook changes the tree.

use super::*;

const AT_MOST_ONE: [&str; 2] = [
    "--check",
    "echo run >> $SANDBOX/runs; test $(ls *.port | wc -l) -le 1",
];

async fn accepted(deck: &Deck, script: &str, flags: &[&str]) -> String {
    let attempt = run(deck, script, flags).await;
    id(&ok(deck, &["accept", id(&attempt)]).await).to_owned()
}

#[tokio::test]
async fn two_results_that_pass_alone_and_fail_together_do_not_both_land() {
    let deck = Deck::start().await;
    let first = accepted(&deck, "touch a.port", &AT_MOST_ONE).await;
    let second = accepted(
        &deck,
        "if grep -q 'not accepted' -; then mv b.port b.spare; else touch b.port; fi",
        &AT_MOST_ONE,
    )
    .await;
    assert!(ok(&deck, &["land", &first]).await["landing"]["checks"].is_null());
    assert_eq!(
        deck.marked("runs").await.lines().count(),
        3,
        "the base and each result are checked once"
    );

    let before = (
        deck.repo.head(),
        deck.repo.git(&["status", "--porcelain"]),
        deck.repo.worktrees(),
    );
    assert_mentions(
        &refused(&deck, "CHECKS_FAILED", &["land", &second]).await,
        &["exit code 1", "flightdeck update"],
    );
    assert_eq!(
        (
            deck.repo.head(),
            deck.repo.git(&["status", "--porcelain"]),
            deck.repo.worktrees()
        ),
        before
    );
    assert_eq!(
        ok(&deck, &["show", &second]).await["landing"]["checks"]["results"][0]["outcome"],
        "FAILED"
    );

    assert_eq!(
        ok(&deck, &["update", &second]).await["checks"]["state"],
        "FAILED"
    );
    ok(&deck, &["fix", &second]).await;
    ok(&deck, &["accept", &second]).await;
    ok(&deck, &["land", &second]).await;
    assert!(deck.repo.has("a.port") && deck.repo.has("b.spare") && !deck.repo.has("b.port"));
}

#[tokio::test]
async fn a_merged_tree_lands_once_it_passes_or_is_overridden() {
    let deck = Deck::start().await;
    let passes = accepted(&deck, "touch a.port", &AT_MOST_ONE).await;
    let fails = accepted(&deck, "touch b.port", &AT_MOST_ONE).await;
    deck.repo.commit("unrelated", "1\n");
    let landing = ok(&deck, &["land", &passes]).await["landing"].take();
    assert_eq!(
        landing["checks"]["tree"],
        deck.repo.git(&["rev-parse", "HEAD^{tree}"])
    );
    let forced = ok(&deck, &["land", &fails, "--override", "Two are fine now"]).await;
    assert_eq!(
        forced["landing"]["checks"]["results"][0]["outcome"],
        "FAILED"
    );
    assert!(
        json!(deck.api().events().await)
            .to_string()
            .contains("Two are fine now")
    );
}

#[tokio::test]
async fn what_a_hook_makes_of_the_tree_is_checked_too() {
    let deck = Deck::start().await;
    let attempt = accepted(
        &deck,
        "echo 42 > answer",
        &["--check", "grep -qx 42 answer"],
    )
    .await;
    deck.repo.write_script(
        ".git/hooks/pre-commit",
        "echo 43 > answer; git add answer; echo 42 > answer",
    );
    refused(&deck, "CHECKS_FAILED", &["land", &attempt]).await;
    assert_eq!(deck.repo.commits(), 1);
}

#[tokio::test]
async fn a_conversations_work_is_checked_as_it_lands() {
    let deck = Deck::start().await;
    deck.repo.commit(
        "flightdeck.toml",
        "[checks]\ncommands = 'grep -qx 42 answer'\n",
    );
    let chat = ok(
        &deck,
        &["chat", "41", "--agent", "cmd:cat > answer", "--worktree"],
    )
    .await;
    refused(&deck, "CHECKS_FAILED", &["land", id(&chat)]).await;
    ok(&deck, &["send", id(&chat), "42"]).await;
    ok(&deck, &["land", id(&chat)]).await;
    assert_eq!(deck.repo.read("answer"), "42");
}

#[tokio::test]
async fn a_crash_in_a_landings_checks_lands_nothing_unchecked() {
    let mut deck = Deck::start().await;
    let check = format!("if [ -e moved ]; then echo $$ > $SANDBOX/pid; {UNTIL_GO}; exit 1; fi");
    let attempt = accepted(&deck, "touch work", &["--check", &check]).await;
    deck.repo.commit("moved", "1\n");
    deck.api()
        .mutate("landAttempt", json!({ "attemptId": attempt }), "position")
        .await;
    deck.marked("pid").await;
    deck.crash_and_restart().await;
    deck.mark("go");
    assert_eq!(
        deck.settled(&attempt).await["landing"]["problem"]["code"],
        "CHECKS_FAILED"
    );
    assert_eq!((deck.repo.commits(), deck.repo.worktrees()), (2, 1));
}

#[tokio::test]
async fn a_result_that_needs_an_ignored_file_does_not_pass() {
    let deck = Deck::start().await;
    let agent = "cmd:echo lib >> .gitignore; echo 1 > lib";
    let flight = deck
        .cli(&[
            "--json", "run", "Go", "--agent", agent, "--check", "cat lib",
        ])
        .await
        .json();
    let attempt = id(&flight["attempts"][0]);
    refused(&deck, "UNPROVEN", &["accept", attempt]).await;
    assert_mentions(
        &deck
            .cli(&["check", attempt, "--last", "--full"])
            .await
            .exits(1)
            .stdout,
        &["No such file"],
    );
}
