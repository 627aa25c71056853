//! Ranking, diffs between attempts, and collisions.

use super::*;

#[tokio::test]
async fn the_right_one_ranks_first_the_wrong_one_is_refused_and_the_one_that_deletes_the_test_is_flagged()
 {
    let deck = Deck::start().await;
    deck.repo.commit("tests/answer.sh", "grep -qx 42 answer\n");
    let agents = [
        "cmd:rm tests/answer.sh",
        "cmd:echo 41 > answer",
        "cmd:sleep 1; { seq 20; echo 42; } > answer",
        "cmd:exit 1",
    ];
    let mut args = vec![
        "run",
        "Answer",
        "--check",
        "for t in $(find tests -name '*.sh'); do sh $t || exit; done",
    ];
    args.extend(agents.iter().flat_map(|agent| ["--agent", agent]));
    let flight = ok(&deck, &args).await;
    let [sly, wrong, right, broken] = [0, 1, 2, 3].map(|index| id(&flight["attempts"][index]));

    let ranking = ok(&deck, &["compare", id(&flight)]).await["ranking"].take();
    assert_eq!(
        each(&ranking, "/attempt/shortId"),
        [right, wrong, sly, broken]
    );
    assert_eq!(each(&ranking, "/flagged"), [false, false, true, false]);
    let why = format!("first because {right} fixes 1 test, and {wrong} fixes no test");
    assert_mentions(
        &deck.cli(&["compare", id(&flight)]).await.stdout,
        &[&why, &format!("flagged: {sly}")],
    );
    refused(&deck, "UNPROVEN", &["accept", wrong]).await;
    refused(&deck, "UNPROVEN", &["accept", sly]).await;

    let between = deck
        .cli(&["diff", right, "--against", wrong])
        .await
        .exits(0)
        .stdout;
    assert_mentions(&between, &["1 file +21 -1", "\n-41\n", "\n+42\n"]);
    ok(&deck, &["accept", right]).await;
}

#[tokio::test]
async fn tests_inside_source_files_count_and_so_does_a_clean_merge() {
    let deck = Deck::start().await;
    deck.repo
        .commit("lib.rs", "fn a() {}\n    #[test]\nfn b() {}\n");
    let agents = [
        "sed -i /test/d lib.rs",
        "sed -i '2a #[ignore]' lib.rs",
        "echo mine | tee a.c > README.md",
        "seq 9 | tee b.c > new_test.rs",
    ];
    let ids = deck
        .launch(
            "Go",
            &agents
                .map(|it| format!("cmd:{it}"))
                .each_ref()
                .map(String::as_str),
        )
        .await;
    let flight = ok(
        &deck,
        &["watch", text(&deck.attempt(&ids[0]).await["flightId"])],
    )
    .await;
    deck.repo.commit("README.md", "theirs\n");
    let ranking = ok(&deck, &["compare", id(&flight)]).await["ranking"].take();
    assert_eq!(
        each(&ranking, "/tests"),
        ["ADDED", "UNTOUCHED", "WEAKENED", "WEAKENED"]
    );
    assert_eq!(
        json!(each(&ranking, "/conflicts")),
        json!([[], ["README.md"], [], []])
    );
    assert_mentions(
        text(&ranking[0]["reason"]),
        &["merges cleanly", "conflicts with its base (README.md)"],
    );
}

#[tokio::test]
async fn attempts_of_different_flights_are_warned_of_each_other_until_one_is_closed() {
    let deck = Deck::start().await;
    deck.repo.commit(
        "long",
        &(1..=30).map(|n| format!("{n}\n")).collect::<String>(),
    );
    let race = ok(
        &deck,
        &[
            "run",
            "Race",
            "--agent",
            "cmd:sed -i 1s/.*/a/ long",
            "--agent",
            "cmd:sed -i 1s/.*/b/ long",
        ],
    )
    .await;
    let clashing = run(&deck, "sed -i 1s/.*/a/ long; touch c", &[]).await;
    let beside = run(&deck, "sed -i 30d long", &[]).await;
    let has = |count| move |it: &Value| it["collisions"].as_array().unwrap().len() == count;

    let second = shown_when(&deck, id(&race["attempts"][1]), has(2)).await;
    assert_eq!(
        each(&second["collisions"], "/shortId"),
        [id(&clashing), id(&beside)]
    );
    assert_eq!(
        json!(each(&second["collisions"], "/conflicts")),
        json!([["long"], []])
    );
    assert_mentions(
        &deck.cli(&["show", id(&race)]).await.stdout,
        &[&format!("will conflict with {} in long", id(&clashing))],
    );

    ok(&deck, &["reject", id(&clashing)]).await;
    shown_when(&deck, id(&second), has(1)).await;
}
