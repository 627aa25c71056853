//! A judge is asked only when runs do not decide.

use flightdeck_scripted_model::{ScriptedModel, Step};

use super::*;

fn judgement(fields: Value) -> String {
    format!("```flightdeck-judgement\n{fields}\n```")
}

/// A judge that keeps its brief, and puts last the result whose diff has `word`.
fn dislikes(word: &str) -> String {
    let reply = judgement(
        json!({ "order": ["%s", "%s"], "specialCased": ["%s"], "reason": "One only knows the test" }),
    );
    format!(
        "cmd:cat >$SANDBOX/brief; bad=$(awk '/^## Result/ {{ name = $3 }} /^[+].*{word}/ {{ print name; exit }}' $SANDBOX/brief)
        printf '{reply}' $(echo AB | tr -d $bad) $bad $bad"
    )
}

#[tokio::test]
async fn the_judge_reads_unnamed_diffs_and_its_order_decides() {
    let deck = project(&[WORDS, ENDS]).await;
    let scripts = [
        writes(&[("text.py", FIX)]),
        writes(&[("text.py", &format!("{PART}# with a longer diff\n\n"))]),
    ];
    let race = Race::of(
        &deck,
        scripts,
        &[&CHECK[..], &["--judge", &dislikes("split")]].concat(),
    )
    .await;
    assert_eq!(
        (race.order(), &race.standing(0)["judgement"]["specialCased"]),
        (vec![1, 0], &json!(true))
    );
    assert_mentions(
        text(&race.standing(0)["attempt"]["standing"]),
        &["ranked 2 of 2", "special-cases the tests"],
    );
    let brief = std::fs::read_to_string(deck.path("brief")).unwrap();
    assert_mentions(
        &brief,
        &[
            "Mend the slugs",
            "fixes 1 test",
            "## Result A",
            "## Result B",
            "special-casing",
        ],
    );
    assert!(
        !brief.contains("cmd:") && race.ids.iter().all(|id| !brief.contains(id)),
        "{brief}"
    );
    shown_when(&deck, &race.flight, |it| it["settled"] == true).await;
    ok(&deck, &["log", "rebuild", "--check"]).await;
}

#[tokio::test]
async fn no_judge_is_asked_when_runs_decide_and_one_that_fails_holds_nothing_up() {
    let deck = project(&[WORDS, ENDS]).await;
    let flags = [
        &CHECK[..],
        &["--judge", "cmd:touch $SANDBOX/asked; echo Both are nice"],
    ]
    .concat();
    Race::of(
        &deck,
        [writes(&[("text.py", FIX)]), "echo >>README.md".into()],
        &flags,
    )
    .await;
    assert!(!deck.path("asked").exists());

    let race = Race::of(
        &deck,
        [FIX, PART].map(|code| writes(&[("text.py", code)])),
        &flags,
    )
    .await;
    assert_mentions(
        text(&race.ranking[0]["judgement"]["reason"]),
        &["gave no judgement"],
    );
    ok(&deck, &["accept", &race.ids[0]]).await;
    refused(
        &deck,
        "UNKNOWN_AGENT",
        &["run", "Go", "--agent=cmd:true", "--judge", "nobody"],
    )
    .await;
}

#[tokio::test]
async fn the_judges_test_is_run_and_outweighs_its_order_and_its_cost_counts() {
    // Of the two orders, one puts the partial fix first, whichever letter that has.
    for order in [["A", "B"], ["B", "A"]] {
        let test = json!({ "path": "test_more.py", "content": tests(&[RUNS]) });
        let reply =
            judgement(json!({ "order": order, "reason": "Runs of spaces tell", "test": test }));
        let model = ScriptedModel::start([Step::text(reply)]).await.unwrap();
        let deck = Deck::new()
            .with("ANTHROPIC_BASE_URL", model.url())
            .with("ANTHROPIC_API_KEY", "dummy")
            .started()
            .await;
        deck.repo.commit("text.py", BUG);
        deck.repo.commit("test_text.py", &tests(&[WORDS, ENDS]));
        let flags = [&CHECK[..], &["--judge", "anthropic:claude-sonnet-4-6"]].concat();
        let race = Race::of(
            &deck,
            [PART, FIX].map(|code| writes(&[("text.py", code)])),
            &flags,
        )
        .await;
        assert_eq!(
            (race.order(), each(&race.ranking, "/judgement/passedTest")),
            (vec![1, 0], vec![&json!(true), &json!(false)])
        );
        let cost = ok(&deck, &["show", &race.flight]).await["costUsd"].take();
        assert!(text(&cost).parse::<f64>().unwrap() > 0.0, "{cost}");
    }
}
