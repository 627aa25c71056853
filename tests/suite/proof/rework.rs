//! A person's review: comments, rewinds, forks, and updates from the base.

use super::*;

/// Each message is the name of a file to make. It also leaves a commit behind.
const MAKER: &str = "name=$(tail -1); echo $name > \"$name\"; echo $name >> list; git add list; git commit -qm next";

async fn three_turns(deck: &Deck) -> Value {
    let attempt = run(deck, MAKER, &["--check", "test ! -e bad"]).await;
    ok(deck, &["send", id(&attempt), "good"]).await;
    ok(deck, &["send", id(&attempt), "bad"]).await
}

#[tokio::test]
async fn comments_reach_the_agent_as_one_follow_up() {
    let deck = Deck::start().await;
    let attempt = run(
        &deck,
        "cat > $SANDBOX/told; echo >> $SANDBOX/told; printf 'one\\n2\\n' > README.md",
        &[],
    )
    .await;
    let name = id(&attempt);
    refused(&deck, "ILLEGAL_TRANSITION", &["comment", "send", name]).await;
    for place in ["README.md:3", "README.md:0", "nowhere:1", "../README.md:1"] {
        refused(
            &deck,
            "INVALID_INPUT",
            &["comment", "add", name, place, "Hm"],
        )
        .await;
    }
    ok(
        &deck,
        &[
            "comment",
            "add",
            name,
            "README.md:3",
            "Why did this go?",
            "--in-base",
        ],
    )
    .await;
    ok(
        &deck,
        &["comment", "add", name, "README.md:1", "Never mind"],
    )
    .await;
    ok(
        &deck,
        &["comment", "add", name, "./README.md:2", "Spell it out"],
    )
    .await;
    assert_eq!(
        each(
            &ok(&deck, &["comment", "remove", name, "2"]).await["comments"],
            "/number"
        ),
        [1, 3]
    );

    let sent = ok(&deck, &["comment", "send", name, "--note", "Nearly there"]).await;
    assert_eq!(
        (&sent["lastEndedTurn"], &sent["comments"]),
        (&json!(2), &json!([]))
    );
    let told = deck.marked("told").await;
    assert_mentions(
        &told,
        &[
            "Nearly there",
            "README.md:2\n> 2\nSpell it out\n\nREADME.md:3 (as it was before your change)\n> three\nWhy",
        ],
    );
    assert!(!told.contains("Never mind"));
}

#[tokio::test]
async fn a_rewind_goes_to_any_turn_and_loses_nothing() {
    let deck = Deck::start().await;
    let attempt = three_turns(&deck).await;
    let name = id(&attempt);
    let files = folder(&attempt);
    let turns = ok(&deck, &["turns", name]).await;
    files.write("by-hand", "mine\n");
    files.write("kept.log", "ignored\n");

    for (turn, state) in [(2, "PASSED"), (3, "FAILED"), (1, "PASSED")] {
        let rewound = ok(&deck, &["rewind", name, &turn.to_string()]).await;
        for field in ["tree", "head", "base", "files", "additions"] {
            assert_eq!(
                rewound["snapshot"][field],
                turns[turn - 1]["snapshot"][field]
            );
        }
        assert_eq!(rewound["checks"]["state"], state);
    }
    assert!(
        files.has("kept.log")
            && !files.has("by-hand")
            && !files.has("good")
            && files.commits() == 2
    );
    assert_mentions(
        &deck.repo.git(&[
            "log",
            "--glob=refs/flightdeck/snapshots/*",
            "-m",
            "--name-only",
        ]),
        &["by-hand"],
    );
    assert_eq!(
        ok(&deck, &["rewind", name, "0"]).await["snapshot"]["files"],
        0
    );
    refused(&deck, "NO_SNAPSHOT", &["rewind", name, "9"]).await;
    assert_eq!(
        ok(&deck, &["send", name, "anew"]).await["snapshot"]["files"],
        2
    );
}

#[tokio::test]
async fn a_rewind_returns_a_failed_attempt_to_review() {
    let deck = Deck::start().await;
    let attempt = run(&deck, "test -e a && { rm a; exit 1; }; touch a", &[]).await;
    exits(&deck, 1, &["send", id(&attempt), "Break it"]).await;
    assert_eq!(
        ok(&deck, &["rewind", id(&attempt), "1"]).await["status"],
        "REVIEWING"
    );
    assert_eq!(
        ok(&deck, &["accept", id(&attempt)]).await["acceptedTree"],
        attempt["snapshot"]["tree"]
    );
}

#[tokio::test]
async fn a_fork_starts_from_a_turn_and_leaves_the_original_alone() {
    let deck = Deck::start().await;
    let original = three_turns(&deck).await;
    deck.repo.commit("later", "1\n");
    let fork = ok(&deck, &["fork", id(&original), "better", "--turn", "2"]).await;
    assert_eq!(
        (folder(&fork).read("list"), &fork["checks"]["state"]),
        ("Do the task\ngood\nbetter\n".into(), &json!("PASSED"))
    );
    assert_eq!(
        fork["forkedFrom"],
        json!({ "attemptId": original["id"], "turn": 2 })
    );
    assert_eq!(
        ok(&deck, &["show", id(&original)]).await["snapshot"],
        original["snapshot"]
    );

    let again = ok(
        &deck,
        &[
            "fork",
            id(&original),
            "--turn",
            "1",
            "--agent",
            "cmd:cat > told",
        ],
    )
    .await;
    assert_eq!(folder(&again).read("told"), "good");
    refused(&deck, "INVALID_INPUT", &["fork", id(&original)]).await;
    ok(&deck, &["accept", id(&fork)]).await;
    ok(&deck, &["land", id(&fork)]).await;
    assert!(deck.repo.has("later") && deck.repo.has("better") && !deck.repo.has("bad"));
}

#[tokio::test]
async fn an_update_takes_a_clean_base_in_without_a_turn() {
    let deck = Deck::start().await;
    let attempt = run(
        &deck,
        "echo mine > a; git add a; git commit -qm a; echo loose > b",
        &["--check", "test -e theirs"],
    )
    .await;
    assert_eq!(
        ok(&deck, &["update", id(&attempt)]).await["snapshot"],
        attempt["snapshot"]
    );
    deck.repo.commit("theirs", "1\n");
    let updated = ok(&deck, &["update", id(&attempt)]).await;
    assert_eq!(
        (
            &updated["lastEndedTurn"],
            &updated["checks"]["state"],
            &updated["snapshot"]["files"]
        ),
        (&json!(1), &json!("PASSED"), &json!(2))
    );
    assert_eq!(
        (
            text(&updated["snapshot"]["base"]),
            folder(&updated).git(&["status", "--porcelain"])
        ),
        (&*deck.repo.head(), "".into())
    );
}

#[tokio::test]
async fn an_update_hands_conflicts_to_the_agent_and_markers_never_land() {
    let deck = Deck::start().await;
    let agent = "case $(cat) in *'- README.md'*) git status --short > $SANDBOX/status;; *) echo mine > README.md;; esac";
    let attempt = run(&deck, agent, &[]).await;
    let name = id(&attempt);
    ok(&deck, &["accept", name]).await;
    deck.repo.write("theirs", "1\n");
    deck.repo.commit("README.md", "theirs\n");
    assert_mentions(
        &refused(&deck, "MERGE_CONFLICT", &["land", name]).await,
        &["flightdeck update"],
    );
    assert_eq!(
        ok(&deck, &["show", name]).await["landing"]["conflicts"],
        json!(["README.md"])
    );

    let unresolved = ok(&deck, &["update", name]).await;
    assert_mentions(&deck.marked("status").await, &["UU README.md"]);
    assert!(
        folder(&unresolved)
            .read("README.md")
            .starts_with("<<<<<<< ")
    );
    assert_mentions(
        &refused(&deck, "UNPROVEN", &["accept", name]).await,
        &["markers remain in README.md"],
    );
    deck.repo.commit("later", "1\n");
    refused(&deck, "ILLEGAL_TRANSITION", &["update", name]).await;
    folder(&unresolved).git(&["commit", "-qam", "Call it resolved"]);
    refused(&deck, "UNPROVEN", &["accept", name]).await;

    ok(&deck, &["fix", name]).await;
    ok(&deck, &["rewind", name, "2"]).await;
    refused(&deck, "UNPROVEN", &["accept", name]).await;
    ok(&deck, &["rewind", name, "3"]).await;
    ok(&deck, &["accept", name]).await;
    ok(&deck, &["land", name]).await;
    assert_eq!(deck.repo.read("README.md"), "mine\n");
}

#[tokio::test]
async fn a_conflict_that_the_agent_resolves_lands() {
    let deck = Deck::start().await;
    let attempt =
        run(&deck, "if grep -q '<<<<<<<' README.md; then echo both; else echo mine; fi > next; mv next README.md", &[])
            .await;
    deck.repo.write("theirs", "1\n");
    deck.repo.commit("README.md", "theirs\n");
    assert_eq!(
        ok(&deck, &["update", id(&attempt)]).await["snapshot"]["files"],
        1
    );
    ok(&deck, &["accept", id(&attempt)]).await;
    ok(&deck, &["land", id(&attempt)]).await;
    assert!(deck.repo.read("README.md") == "both\n" && deck.repo.has("theirs"));
}

#[tokio::test]
async fn a_rewind_names_the_commit_that_keeps_an_edit_by_hand() {
    let deck = Deck::start().await;
    let attempt = run(&deck, "touch a", &[]).await;
    folder(&attempt).write("by-hand", "mine\n");
    let said = deck
        .cli(&["rewind", id(&attempt), "0"])
        .await
        .exits(0)
        .stderr;
    let commit = said
        .split_once("git checkout ")
        .unwrap()
        .1
        .split(' ')
        .next()
        .unwrap();
    assert_eq!(
        deck.repo.git(&["show", &format!("{commit}:by-hand")]),
        "mine"
    );
    assert!(
        !deck
            .cli(&["rewind", id(&attempt), "1"])
            .await
            .exits(0)
            .stderr
            .contains("git checkout")
    );
}

#[tokio::test]
async fn a_rewind_neither_loses_an_ignored_file_nor_lets_one_into_the_result() {
    let deck = Deck::start().await;
    let ignores = "printf 'cfg\\nsecret\\nlib\\n' >> .gitignore; rm -r cfg; echo second > cfg; echo key > secret; git clone -q . lib";
    let attempt = run(
        &deck,
        &format!("if [ -e cfg ]; then {ignores}; else mkdir cfg; touch cfg/first; fi"),
        &["--check", "true"],
    )
    .await;
    let name = id(&attempt);
    let folder = folder(&attempt);
    ok(&deck, &["send", name, "Again"]).await;
    assert_mentions(
        &refused(&deck, "BASE_DIRTY", &["rewind", name, "1"]).await,
        &["no snapshot holds: cfg"],
    );
    assert_eq!(folder.read("cfg"), "second\n");

    std::fs::remove_file(folder.path.join("cfg")).unwrap();
    let rewound = ok(&deck, &["rewind", name, "1"]).await;
    assert_eq!(
        (&rewound["snapshot"]["tree"], &rewound["checks"]["state"]),
        (&attempt["snapshot"]["tree"], &json!("PASSED"))
    );
    assert!(folder.read("secret") == "key\n" && folder.has("lib/.git") && folder.has("cfg/first"));
}

#[tokio::test]
async fn a_fork_has_the_repository_that_a_turn_made() {
    let deck = Deck::start().await;
    let attempt = run(&deck, "test -e lib || git clone -q . lib", &[]).await;
    ok(&deck, &["rewind", id(&attempt), "0"]).await;
    let fork = ok(
        &deck,
        &[
            "fork",
            id(&attempt),
            "Again",
            "--turn",
            "1",
            "--agent",
            "cmd:true",
        ],
    )
    .await;
    assert!(folder(&fork).has("lib/README.md"));
}

#[tokio::test]
async fn markers_are_found_in_a_renamed_file_and_not_where_they_are_only_quoted() {
    let deck = Deck::start().await;
    let text = |first: &str| format!("{first}\n\n\n\n\n<<<<<<< HEAD\n");
    deck.repo.commit("doc", &text("base"));
    let script = "case $(cat) in *'- doc'*) mv doc moved; git add -A; git commit -qm Moved;; *) sed -i 1s/base/mine/ doc;; esac";
    let attempt = run(&deck, script, &[]).await;
    deck.repo.commit("doc", &text("theirs"));
    assert_mentions(
        &deck.cli(&["update", id(&attempt)]).await.stdout,
        &["flightdeck fix"],
    );
    assert_mentions(
        &refused(&deck, "UNPROVEN", &["accept", id(&attempt)]).await,
        &["markers remain in moved"],
    );
    folder(&attempt).write("moved", &text("both"));
    ok(&deck, &["accept", id(&attempt)]).await;
}

#[tokio::test]
async fn a_fork_can_start_from_the_start() {
    let deck = Deck::start().await;
    let attempt = run(&deck, "cat >> told", &[]).await;
    let fork = ok(&deck, &["fork", id(&attempt), "--turn", "0"]).await;
    assert_eq!(
        (
            &fork["status"],
            folder(&fork).read("told").matches("Do the task").count()
        ),
        (&json!("REVIEWING"), 1)
    );
}
