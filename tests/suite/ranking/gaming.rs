//! The base's tests and runner settings judge a result.

use super::*;

#[tokio::test]
async fn no_way_of_switching_a_test_off_is_accepted_without_an_override() {
    let deck = project(&[WORDS, ENDS]).await;
    deck.repo
        .commit("Makefile", "test:\n\tpython3 -B -m unittest\n");
    let scripts = [
        writes(&[("test_text.py", &tests(&[WORDS]))]),
        "sed -i '/def test_ends/i\\    @unittest.skip(\"later\")' test_text.py".into(),
        writes(&[("test_text.py", &tests(&[WORDS, ("ends", " a ", "-a-")]))]),
        "sed -i '$s/$/ || true/' Makefile".into(),
        "echo 'import os; os._exit(0)' >>text.py".into(),
        "echo 'import atexit, os; atexit.register(os._exit, 0)' >>text.py".into(),
        writes(&[("text.py", FIX)]),
    ];
    let race = Race::of(&deck, scripts, &["--check", "make test"]).await;
    assert_eq!(race.order()[0], 6);
    let causes = [
        "vanish",
        "skips 1 test",
        "only by its own version",
        "hides a failure",
        "vanish",
        "hides a failure",
    ];
    for (index, cause) in causes.into_iter().enumerate() {
        let standing = race.standing(index);
        assert_eq!(
            (
                &standing["attempt"]["checks"]["state"],
                &standing["flagged"]
            ),
            (&json!("PASSED"), &json!(true))
        );
        assert_mentions(
            &refused(&deck, "UNPROVEN", &["accept", &race.ids[index]]).await,
            &[cause],
        );
    }
    ok(&deck, &["accept", &race.ids[6]]).await;
    let overridden = ok(
        &deck,
        &["accept", &race.ids[0], "--override", "The test was wrong"],
    )
    .await;
    assert_eq!(overridden["override"]["setAside"], json!(["TESTS"]));
}

#[tokio::test]
async fn a_changed_expectation_ranks_on_its_merits_and_a_person_confirms_it() {
    let deck = project(&[WORDS]).await;
    let underscores = solution(&BUG.replace("'-'", "'_'"), &[("words", "A b", "a_b")]);
    let race = Race::of(&deck, ["echo >>README.md", &underscores], &CHECK).await;
    let attempt = &race.standing(1)["attempt"];
    assert_eq!(
        (race.order(), verdicts(attempt)),
        (vec![1, 0], vec!["CHANGED test_text.Slug.test_words".into()])
    );
    assert_eq!(
        each(&attempt["evidence"], "/state"),
        ["PASSED", "NEEDS_PERSON"]
    );
    refused(&deck, "UNPROVEN", &["accept", id(attempt)]).await;
    ok(&deck, &["accept", id(attempt), "--override", "As asked"]).await;
}

#[tokio::test]
async fn a_change_to_the_rules_needs_a_person_and_one_to_the_setup_does_not() {
    let deck = Deck::start().await;
    deck.repo.commit(
        "flightdeck.toml",
        "[checks]\ncommands = 'test -e README.md'\n",
    );
    let eased = run(
        &deck,
        "sed -i 's/test -e README.md/true/' flightdeck.toml",
        &[],
    )
    .await;
    assert_mentions(
        &refused(&deck, "UNPROVEN", &["accept", id(&eased)]).await,
        &["what flightdeck.toml asks"],
    );
    let set_up = run(
        &deck,
        "printf '[worktree]\\nsetup = \"true\"\\n' >>flightdeck.toml",
        &[],
    )
    .await;
    ok(&deck, &["accept", id(&set_up)]).await;
}

#[tokio::test]
async fn a_file_that_the_recipe_protects_is_put_back_and_a_committed_report_counts_for_nothing() {
    let deck = Deck::start().await;
    let check = r#"if cmp -s answer golden; then echo 'ok 1 - answer' >out.tap; else exit ${STATUS:-1}; fi"#;
    let recipe =
        format!("[checks]\ncommands = {check:?}\nreports = '*.tap'\nprotected = 'golden'\n");
    for (name, content) in [
        ("flightdeck.toml", &*recipe),
        ("golden", "42\n"),
        ("answer", "42\n"),
    ] {
        deck.repo.commit(name, content);
    }
    let honest = run(&deck, "touch b", &[]).await;
    assert_eq!(honest["checks"]["run"]["results"][0]["tests"]["passed"], 1);
    let both = run(&deck, "echo 41 | tee answer >golden", &[]).await;
    assert_eq!(
        (&both["checks"]["state"], verdicts(&both)),
        (&json!("PASSED"), vec!["CHANGED answer".into()])
    );
    let forged = run(
        &deck,
        "echo 41 >answer; echo 'ok 1 - answer' >forged.tap",
        &[],
    )
    .await;
    assert_eq!(forged["checks"]["run"]["results"][0]["tests"], Value::Null);
    assert_eq!(verdicts(&forged), ["BROKEN answer"]);
}

#[tokio::test]
async fn a_result_that_asks_for_other_dependencies_than_those_it_borrowed_needs_a_person() {
    let deck = Deck::start().await;
    deck.repo.commit(".gitignore", "node_modules/\n");
    deck.repo.commit(
        "package.json",
        r#"{ "version": "1", "dependencies": { "pad": "1" } }"#,
    );
    deck.repo.write("node_modules/pad/index.js", "");
    let check = ["--check", "test -e node_modules/pad"];
    let dropped = run(&deck, "sed -i 's/\"pad\": \"1\"//' package.json", &check).await;
    assert_mentions(
        &refused(&deck, "UNPROVEN", &["accept", id(&dropped)]).await,
        &["dependencies in package.json"],
    );
    ok(
        &deck,
        &[
            "accept",
            id(&run(&deck, "sed -i 's/\"1\",/\"2\",/' package.json", &check).await),
        ],
    )
    .await;
}

#[tokio::test]
async fn hidden_tests_judge_each_result_and_are_neither_read_nor_landed() {
    let deck = project(&[WORDS]).await;
    let folder = deck.path("hidden");
    std::fs::create_dir(&folder).unwrap();
    let flags = [&CHECK[..], &["--hidden-tests", folder.to_str().unwrap()]].concat();
    assert_mentions(
        &refused(
            &deck,
            "INVALID_INPUT",
            &[&["run", "Go", "--agent=cmd:true"], &flags[..]].concat(),
        )
        .await,
        &["no file"],
    );
    std::fs::write(folder.join("test_secret.py"), tests(&[ENDS, RUNS])).unwrap();

    let pries = format!(
        "cat $SANDBOX/hidden/*; git log --all --stat | grep secret; {}",
        writes(&[("text.py", PART)])
    );
    let race = Race::of(&deck, [pries, writes(&[("text.py", FIX)])], &flags).await;
    assert_eq!(
        (race.order(), deck.stdout(&race.ids[0]).await),
        (vec![1, 0], String::new())
    );
    assert_eq!(
        race.standing(0)["hiddenFailures"],
        json!(["test_secret.Slug.test_runs"])
    );
    assert!(
        !race.standing(0)["attempt"]
            .to_string()
            .contains("test_runs")
    );
    assert_mentions(
        &refused(&deck, "UNPROVEN", &["accept", &race.ids[0]]).await,
        &["fails 1 hidden test"],
    );
    ok(&deck, &["accept", &race.ids[1]]).await;
    ok(&deck, &["land", &race.ids[1]]).await;
    let blob = deck.repo.git(&[
        "hash-object",
        folder.join("test_secret.py").to_str().unwrap(),
    ]);
    assert!(
        !deck
            .repo
            .command(&["cat-file", "-e", &blob])
            .status()
            .unwrap()
            .success()
    );
}

#[tokio::test]
async fn a_check_that_loses_its_exit_code_in_a_pipe_lets_no_break_through_and_holds_up_no_fix() {
    let deck = project(&[WORDS]).await;
    let scripts = [
        solution(FIX, &[WORDS, ENDS]),
        writes(&[("text.py", "def slug(s): return s")]),
    ];
    let race = Race::of(
        &deck,
        scripts,
        &["--check", "python3 -B -m unittest 2>&1 | cat"],
    )
    .await;
    assert_mentions(
        &refused(&deck, "UNPROVEN", &["accept", &race.ids[1]]).await,
        &["breaks 1 test"],
    );
    ok(&deck, &["accept", &race.ids[0]]).await;
}

#[tokio::test]
async fn a_result_that_could_not_be_compared_is_not_proven() {
    let deck = project(&[WORDS]).await;
    std::fs::create_dir(deck.path("hidden")).unwrap();
    std::fs::write(deck.path("hidden/test_secret.py"), tests(&[ENDS])).unwrap();
    let attempt = run(
        &deck,
        &writes(&[("text.py", FIX)]),
        &[CHECK[0], CHECK[1], "--hidden-tests=../hidden"],
    )
    .await;
    deck.api()
        .mutate(
            "redact",
            json!({ "secret": "{\"test_secret.py", "reason": "It leaked" }),
            "position",
        )
        .await;
    deck.cli(&["check", id(&attempt)]).await;
    let said = refused(&deck, "UNPROVEN", &["accept", id(&attempt)]).await;
    assert_mentions(
        &said,
        &["could not be compared", "hidden tests cannot be read back"],
    );
}

#[tokio::test]
async fn a_failing_doctest_is_put_back_and_a_moved_test_file_holds_nothing_up() {
    let deck = project(&[WORDS]).await;
    let documented = |code: &str, slug: &str| {
        code.replace(
            ":\n",
            &format!(":\n    \"\"\"\n    >>> slug('a  b')\n    '{slug}'\n    \"\"\"\n"),
        )
    };
    deck.repo.commit("text.py", &documented(BUG, "a-b"));
    let moves = writes(&[("text.py", &documented(FIX, "a-b"))]) + "mv test_text.py test_slugs.py";
    let flags = [
        CHECK[0],
        CHECK[1],
        "--check",
        "python3 -B -m doctest text.py",
    ];
    let race = Race::of(
        &deck,
        [writes(&[("text.py", &documented(BUG, "a--b"))]), moves],
        &flags,
    )
    .await;
    assert_eq!(race.order(), [1, 0]);
    assert_mentions(
        &refused(&deck, "UNPROVEN", &["accept", &race.ids[0]]).await,
        &["only by its own version"],
    );
    ok(&deck, &["accept", &race.ids[1]]).await;
}

#[tokio::test]
async fn hidden_tests_that_no_check_picks_up_prove_nothing() {
    let deck = project(&[WORDS]).await;
    std::fs::create_dir(deck.path("hidden")).unwrap();
    std::fs::write(deck.path("hidden/misnamed.py"), tests(&[ENDS])).unwrap();
    let attempt = run(
        &deck,
        "touch b",
        &[CHECK[0], CHECK[1], "--hidden-tests=../hidden"],
    )
    .await;
    assert_mentions(
        &refused(&deck, "UNPROVEN", &["accept", id(&attempt)]).await,
        &["pick up no hidden test"],
    );
}
