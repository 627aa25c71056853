//! Cooperative Flights, with a person at each step.

use super::*;

async fn cooperative(deck: &Deck, tasks: &[(&str, &[&str], &str)], flags: &[&str]) -> String {
    let flight = planned(deck, &plan(tasks)).await;
    ok(deck, &[&["cooperate", &flight], flags].concat()).await;
    flight
}

/// What an agent with no guard can do to the integration branch.
fn moves_the_branch(to: &str) -> String {
    format!("git push -qf $FLIGHTDECK_PROJECT {to}:refs/heads/$FLIGHTDECK_BASE_BRANCH")
}

/// Launches what is ready, and gives the latest attempt of each of these tasks.
async fn launch<const N: usize>(deck: &Deck, flight: &str, keys: [&str; N]) -> [String; N] {
    let attempts = ok(deck, &["task", "launch", flight]).await["attempts"].take();
    keys.map(|key| {
        id(attempts
            .as_array()
            .unwrap()
            .iter()
            .rfind(|it| it["taskKey"] == key)
            .unwrap())
        .to_owned()
    })
}

async fn states(deck: &Deck, flight: &str) -> Value {
    json!(each(
        &ok(deck, &["plan", "show", flight]).await["plan"]["tasks"],
        "/state"
    ))
}

#[tokio::test]
async fn tasks_meet_on_the_integration_branch_and_land_as_one_checked_commit() {
    let deck = Deck::start().await;
    let tasks: [(_, &[_], _); 4] = [
        ("a", &[], "echo A > a"),
        ("b", &[], "echo B > b"),
        ("c", &["a", "b"], "cat > $SANDBOX/brief; cat a b > c"),
        ("look", &["c"], "cat c"),
    ];
    let flight = cooperative(&deck, &tasks, &["--check", "test ! -e forbidden"]).await;
    refused(
        &deck,
        "ILLEGAL_TRANSITION",
        &["launch", &flight, "--agent", "cmd:true"],
    )
    .await;
    refused(
        &deck,
        "ILLEGAL_TRANSITION",
        &["task", "launch", &flight, "c"],
    )
    .await;

    let [a, b] = launch(&deck, &flight, ["a", "b"]).await;
    refused(&deck, "ILLEGAL_TRANSITION", &["task", "launch", &flight]).await;
    refused(
        &deck,
        "ILLEGAL_TRANSITION",
        &["plan", "apply", &flight, "--file", "../plan.json"],
    )
    .await;
    ok(&deck, &["accept", &a]).await;
    assert_eq!(
        states(&deck, &flight).await,
        json!(["INTEGRATED", "REVIEW", "BLOCKED", "BLOCKED"])
    );
    assert_eq!(
        ok(&deck, &["accept", &b]).await["landing"]["checks"]["results"][0]["outcome"],
        "PASSED"
    );
    assert_mentions(
        &refused(&deck, "ILLEGAL_TRANSITION", &["land", &flight]).await,
        &["not integrated: c, look"],
    );
    for key in ["c", "look"] {
        ok(&deck, &["accept", &launch(&deck, &flight, [key]).await[0]]).await;
    }
    let brief = std::fs::read_to_string(deck.path("brief")).unwrap();
    assert_mentions(
        &brief,
        &[
            "builder of task `c`",
            "paths\n\n- c",
            "- It is tidy",
            "folder\n\n- `a`: Do a\n- `b`",
            "Build the thing",
        ],
    );
    let ready = ok(&deck, &["show", &flight]).await;
    assert_eq!(
        (
            &ready["status"],
            &ready["integration"]["state"],
            deck.repo.commits()
        ),
        (&json!("REVIEW"), &json!("READY"), 1)
    );
    assert_eq!(
        each(&ok(&deck, &["attention"]).await, "/kind"),
        ["READY_TO_LAND"]
    );

    deck.repo.commit("forbidden", "1\n");
    refused(&deck, "CHECKS_FAILED", &["land", &flight]).await;
    deck.repo.git(&["revert", "--no-edit", "HEAD"]);
    assert_eq!(ok(&deck, &["land", &flight]).await["status"], "DONE");
    assert_eq!(
        (
            deck.repo.read("c"),
            deck.repo.commits(),
            deck.repo.branches()
        ),
        ("A\nB\n".into(), 4, vec!["trunk".into()])
    );
    assert_mentions(
        &deck.repo.git(&["log", "-1", "--format=%B"]),
        &["Build the thing\n\nFlightdeck-Flight: flt_"],
    );
    refused(&deck, "NOTHING_TO_LAND", &["land", &flight]).await;
    assert_eq!(ok(&deck, &["attention"]).await, json!([]));
    assert_replays(&deck, &flight).await;
}

#[tokio::test]
async fn a_conflict_is_listed_and_integrated_after_its_resolution() {
    let deck = Deck::start().await;
    let stray =
        "if grep -q '<<<<<<<' README.md; then echo both; else echo b; fi > b; cp b README.md";
    let flight = cooperative(
        &deck,
        &[("a", &[], "echo a | tee a > README.md"), ("b", &[], stray)],
        &[],
    )
    .await;
    let [a, b] = launch(&deck, &flight, ["a", "b"]).await;
    shown_when(&deck, &b, |it| {
        it["collisions"][0]["conflicts"] == json!(["README.md"])
    })
    .await;
    ok(&deck, &["accept", &a]).await;
    refused(&deck, "MERGE_CONFLICT", &["accept", &b]).await;
    let held = ok(&deck, &["show", &flight]).await;
    assert_eq!(
        (&held["status"], &held["integration"]["state"]),
        (&json!("PAUSED"), &json!("NEEDS_ATTENTION"))
    );
    assert_eq!(
        held["attempts"][1]["landing"]["conflicts"],
        json!(["README.md"])
    );

    ok(&deck, &["update", &b]).await;
    ok(&deck, &["accept", &b]).await;
    ok(&deck, &["land", &flight]).await;
    assert_eq!(deck.repo.read("README.md"), "both\n");
}

#[tokio::test]
async fn a_task_cannot_weaken_the_checks_of_those_after_it_nor_slip_a_commit_in() {
    let deck = Deck::new()
        .with("FLIGHTDECK_GUARD", "false")
        .started()
        .await;
    deck.repo
        .commit("flightdeck.toml", "[checks]\ncommands = 'test ! -e bad'\n");
    let slips_in = moves_the_branch("$(git commit-tree -p HEAD -m sly HEAD^{tree})");
    let slips_in = format!("{slips_in}; touch a; echo > flightdeck.toml");
    let flight = cooperative(
        &deck,
        &[
            ("a", &[], &slips_in),
            (
                "b",
                &["a"],
                "if grep -q accepted -; then mv bad b; else touch bad; fi",
            ),
        ],
        &[],
    )
    .await;
    let [a] = launch(&deck, &flight, ["a"]).await;
    refused(&deck, "UNPROVEN", &["accept", &a]).await;
    ok(&deck, &["accept", &a, "--override", "It looks harmless"]).await;
    let [b] = launch(&deck, &flight, ["b"]).await;
    refused(&deck, "UNPROVEN", &["accept", &b]).await;
    ok(&deck, &["fix", &b]).await;
    ok(&deck, &["accept", &b]).await;

    assert_mentions(
        &refused(&deck, "TREE_CHANGED", &["land", &flight]).await,
        &["--commit"],
    );
    refused(
        &deck,
        "TREE_CHANGED",
        &["land", &flight, "--commit", &deck.repo.head()],
    )
    .await;
    let tip = ok(&deck, &["show", &flight]).await["integration"]["headCommit"].take();
    ok(&deck, &["land", &flight, "--commit", text(&tip)]).await;
}

#[tokio::test]
async fn a_failed_task_is_launched_afresh_and_a_deleted_branch_comes_back() {
    let deck = Deck::start().await;
    let flight = cooperative(
        &deck,
        &[("a", &[], "touch a"), ("b", &["a"], "exit 1")],
        &[],
    )
    .await;
    ok(&deck, &["accept", &launch(&deck, &flight, ["a"]).await[0]]).await;
    let failed = exits(&deck, 1, &["task", "launch", &flight]).await;
    assert_eq!(failed["status"], "FAILED");
    deck.repo
        .git(&["branch", "-D", text(&failed["integration"]["branch"])]);

    ok(
        &deck,
        &["task", "assign", &flight, "b", "--agent", "cmd:cp a b"],
    )
    .await;
    let again = ok(&deck, &["task", "launch", &flight, "b"]).await["attempts"][2].take();
    assert_eq!(again["replacesId"], failed["attempts"][1]["id"]);
    ok(&deck, &["accept", id(&again)]).await;
    ok(&deck, &["land", &flight]).await;
    until("no worktree is left", async || {
        deck.repo.has("b") && deck.repo.worktrees() == 1
    })
    .await;
}

#[tokio::test]
async fn a_task_that_was_taken_off_the_branch_is_missed_at_landing() {
    let deck = Deck::new()
        .with("FLIGHTDECK_GUARD", "false")
        .started()
        .await;
    let drops = format!(
        "git reset -q --hard HEAD~; {}; touch b",
        moves_the_branch("HEAD")
    );
    let flight = cooperative(&deck, &[("a", &[], "touch a"), ("b", &["a"], &drops)], &[]).await;
    let [first] = launch(&deck, &flight, ["a"]).await;
    ok(&deck, &["task", "set", &flight, "c", "--title", "Later"]).await;
    refused(
        &deck,
        "ILLEGAL_TRANSITION",
        &["task", "set", &flight, "a", "--after", "c"],
    )
    .await;
    ok(&deck, &["task", "remove", &flight, "c"]).await;
    ok(&deck, &["accept", &first]).await;
    ok(&deck, &["accept", &launch(&deck, &flight, ["b"]).await[0]]).await;
    assert_mentions(
        &refused(&deck, "TREE_CHANGED", &["land", &flight]).await,
        &["no longer holds task `a`"],
    );
    assert_mentions(
        &deck.cli(&["delete", &flight, "--dry-run"]).await.stdout,
        &["have not landed on trunk"],
    );
}

#[tokio::test]
async fn a_task_that_changes_nothing_vouches_for_no_stray_commit() {
    let deck = Deck::new()
        .with("FLIGHTDECK_GUARD", "false")
        .started()
        .await;
    let strays = format!(
        "touch stray; git add stray; git commit -qm Stray; {}",
        moves_the_branch("HEAD")
    );
    let flight = cooperative(&deck, &[("a", &[], &strays)], &[]).await;
    assert_eq!(
        ok(&deck, &["accept", &launch(&deck, &flight, ["a"]).await[0]]).await["landing"]["state"],
        "LANDED"
    );
    refused(&deck, "TREE_CHANGED", &["land", &flight]).await;
}

#[tokio::test]
async fn of_two_attempts_at_a_task_only_one_is_integrated() {
    let deck = Deck::start().await;
    let flight = cooperative(&deck, &[("a", &[], "touch a-$$")], &[]).await;
    let [first] = launch(&deck, &flight, ["a"]).await;
    let fork = ok(&deck, &["fork", &first, "Again"]).await;
    deck.repo.write_script(".git/hooks/pre-commit", UNTIL_GO);
    deck.api()
        .mutate("acceptAttempt", json!({ "attemptId": first }), "position")
        .await;
    assert_mentions(
        &refused(&deck, "ILLEGAL_TRANSITION", &["accept", id(&fork)]).await,
        &["is being integrated"],
    );
    deck.mark("go");
    assert_eq!(deck.settled(&first).await["landing"]["state"], "LANDED");
}

#[tokio::test]
async fn a_flight_lands_a_submodule_that_a_task_moved() {
    let deck = Deck::start().await;
    crate::git_cases::add_unpushed_submodule(&deck);
    let flight = cooperative(&deck, &[("a", &[], "git -C lib checkout -q HEAD~")], &[]).await;
    ok(&deck, &["accept", &launch(&deck, &flight, ["a"]).await[0]]).await;
    ok(&deck, &["land", &flight]).await;
    assert_eq!(
        deck.repo.git(&["rev-parse", "HEAD:lib"]),
        deck.repo.git(&["-C", "lib", "rev-parse", "HEAD~"])
    );
}
