//! Rivals examine each other, and what was run comes before what was read.

use super::*;
use crate::hosts::{Kind, Machine, on_every_host};

on_every_host!(a_rivals_test_exposes_half_a_fix_and_is_handed_to_its_agent);

async fn a_rivals_test_exposes_half_a_fix_and_is_handed_to_its_agent(kind: Kind) {
    let deck = project(&[WORDS]).await;
    let machine = Machine::add_with(
        &deck,
        kind,
        "far",
        &[(
            "python3",
            &std::fs::canonicalize("/usr/bin/python3").unwrap(),
        )],
    )
    .await;
    let half = format!(
        "if grep test_runs; then\n{}else\n{}fi",
        writes(&[("text.py", FIX)]),
        solution(PART, &[WORDS, ENDS])
    );
    let scripts = [
        half,
        "echo >>README.md".into(),
        solution(FIX, &[WORDS, RUNS]),
    ];
    let race = Race::of(
        &deck,
        scripts,
        &[&CHECK[..], &["--host", &machine.name]].concat(),
    )
    .await;
    assert_eq!(race.order(), [2, 0, 1]);
    let column = |index| json!(each(&race.standing(index)["testCells"], "/outcome"));
    assert_eq!(
        [2, 0, 1].map(column),
        [
            ["PASSED", "PASSED"],
            ["FAILED", "PASSED"],
            ["FAILED", "FAILED"]
        ]
        .map(|it| json!(it))
    );
    let table = deck.cli(&["compare", &race.flight]).await.exits(0).stdout;
    assert_mentions(
        &table,
        &[&format!(
            "pass    FAIL    FAIL    {}  test_text.Slug.test_runs",
            race.ids[2]
        )],
    );
    assert_mentions(
        &deck.cli(&["show", &race.ids[0]]).await.stdout,
        &["ranked 2 of 3", "fails 1 test of 1 rival"],
    );

    ok(&deck, &["fix", &race.ids[0]]).await;
    assert_mentions(
        &deck.stdout(&race.ids[0]).await,
        &["+    def test_runs(self):"],
    );
    let ranking = ok(&deck, &["compare", &race.flight]).await["ranking"].take();
    assert_eq!(each(&ranking, "/attempt/failedRivalTests"), [0, 0, 2]);
}

#[tokio::test]
async fn a_test_that_needs_its_authors_new_name_says_nothing_of_a_rival() {
    let deck = project(&[WORDS]).await;
    let own_test = format!(
        "{}    def test_tidy(self):\n        self.assertEqual(text.tidy(' a'), 'a')\n",
        tests(&[WORDS, ENDS])
    );
    let helper = writes(&[
        ("text.py", &format!("{FIX}def tidy(s): return s.strip()\n")),
        ("test_text.py", &own_test),
    ]);
    let race = Race::of(&deck, [helper, writes(&[("text.py", FIX)])], &CHECK).await;
    assert_eq!(
        each(&race.standing(1)["testCells"], "/outcome"),
        ["PASSED", "NOT_APPLICABLE"]
    );
    assert_eq!(race.standing(1)["attempt"]["failedRivalTests"], 0);
}

#[tokio::test]
async fn one_wrong_test_does_not_sink_a_majority() {
    let deck = project(&[WORDS]).await;
    let wrong = solution(
        "def slug(s):\n    return s.lower().replace('  ', '_').replace(' ', '-')\n",
        &[WORDS, ("runs", "a  b", "a_b")],
    );
    let second = format!("{FIX}\nLIMIT = 80\n");
    let race = Race::of(
        &deck,
        [
            wrong,
            solution(FIX, &[WORDS, RUNS]),
            solution(&second, &[WORDS, ENDS]),
        ],
        &CHECK,
    )
    .await;
    assert_eq!(race.order()[2], 0);
}

#[tokio::test]
async fn with_nothing_to_run_the_change_most_like_its_rivals_is_first_and_a_tie_is_called_one() {
    let deck = project(&[WORDS]).await;
    let fix = |code: &str| writes(&[("text.py", code)]);
    let scripts = [
        "echo 'x = 1' >>text.py".into(),
        fix(&FIX.replace("split()", "split(None)")),
        fix(FIX),
        "echo >>README.md".into(),
    ];
    let race = Race::of(&deck, scripts, &[]).await;
    assert_eq!(
        (&race.order()[2..], &race.ranking[1]["basis"]),
        (&[0, 3][..], &json!("READ"))
    );

    let tie = Race::of(&deck, [fix(FIX), fix(FIX)], &CHECK).await;
    assert_eq!(tie.ranking[0]["basis"], "NOTHING");
    assert_mentions(
        &deck.cli(&["compare", &tie.flight]).await.stdout,
        &["It is a tie: nothing that was run or read"],
    );
}

#[tokio::test]
async fn a_new_test_that_the_base_passes_counts_against_a_rival_that_breaks_it() {
    let deck = project(&[WORDS]).await;
    let greedy = solution(&PART.replace("strip()", "strip(' _')"), &[WORDS, ENDS]);
    let race = Race::of(
        &deck,
        [greedy, solution(FIX, &[WORDS, ENDS, ("kept", "_a", "_a")])],
        &CHECK,
    )
    .await;
    assert_eq!(
        (
            race.order(),
            &race.standing(0)["attempt"]["failedRivalTests"]
        ),
        (vec![1, 0], &json!(1))
    );
    assert_eq!(
        race.standing(0)["testCells"][1]["name"],
        "test_text.Slug.test_kept"
    );
}
