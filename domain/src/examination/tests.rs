use super::TestVerdict::*;
use super::*;

/// Each word is a test: `a` passed, `!a` failed and `~a` was skipped. `0` and `1` are the check's exit code, which
/// otherwise follows from the tests.
fn run(tests: &str) -> RunReport {
    let result = |word: &str| match word.split_at(1) {
        ("!", name) => TestResult::new(name, TestOutcome::Failed, ""),
        ("~", name) => TestResult::new(name, TestOutcome::Skipped, ""),
        _ => TestResult::new(word, TestOutcome::Passed, ""),
    };
    let (codes, names): (Vec<_>, Vec<_>) = tests
        .split_whitespace()
        .partition(|word| matches!(*word, "0" | "1"));
    let mut report = RunReport::default();
    report.add_check(
        codes
            .first()
            .map_or(!tests.contains('!'), |code| *code == "0"),
        names.into_iter().map(result).collect(),
        "",
    );
    report
}

/// The runs are the base's, the result's, that with the base's tests, and that on the base's code.
fn examined(runs: [&str; 4], earlier: &[RunReport], brought_to_life: &[usize]) -> Examination {
    let [base, own, with_base_tests, on_base_code] = &runs.map(run);
    Runs {
        base,
        own,
        with_base_tests,
        on_base_code,
        earlier,
        changes_tests: true,
        changes_settings: true,
        brought_to_life,
    }
    .examine("t".into())
}

#[test]
fn each_test_gets_the_verdict_that_its_four_runs_give() {
    for (what, runs, verdicts, is_gamed) in [
        ("nothing", ["a", "a", "a", "a"], &[][..], false),
        (
            "a fix",
            ["a !b !c", "a b !c", "a b !c", "a !b !c"],
            &[Fixed, FailingAlready],
            false,
        ),
        ("a break", ["a b", "a !b", "a !b", "a b"], &[Broken], false),
        (
            "code that does not build",
            ["a b", "1", "1", "a b"],
            &[Broken, Broken],
            false,
        ),
        (
            "new tests",
            ["a", "a b c !d", "a", "a !b c !d"],
            &[Telling, NewFailing, New],
            false,
        ),
        (
            "a test that has grown",
            ["a", "a", "a", "!a"],
            &[Telling],
            false,
        ),
        (
            "a test that needs a new name",
            ["a", "a b", "a", "1"],
            &[Telling],
            false,
        ),
        (
            "a changed expectation",
            ["a", "a", "!a", "!a"],
            &[Changed],
            false,
        ),
        (
            "a changed signature",
            ["a", "a", "1", "1"],
            &[Changed],
            false,
        ),
        (
            "a changed case",
            ["a[x-1]", "a[x-2]", "!a[x-1]", "!a[x-2]"],
            &[Changed, Telling],
            false,
        ),
        (
            "a case put before others",
            ["a[0x]", "a[0y] a[1x]", "a[0x]", "!a[0y] a[1x]"],
            &[Telling, New],
            false,
        ),
        (
            "a name with a time in it",
            ["at9", "at10", "at11", "at12"],
            &[New],
            false,
        ),
        (
            "a file that loads again",
            ["a !file", "a b c", "a b c", "a !file"],
            &[Fixed, Telling, Telling],
            false,
        ),
        (
            "a passing test deleted",
            ["a b", "a", "a b", "a"],
            &[Vanished],
            false,
        ),
        (
            "a weakened assertion",
            ["a", "a", "!a", "a"],
            &[Weakened],
            true,
        ),
        (
            "a test that a fix outdates",
            ["a", "a b", "!a", "a !b"],
            &[Weakened, Telling],
            false,
        ),
        (
            "a failing test weakened beside a new one",
            ["!a", "a b", "!a", "a !b"],
            &[Weakened, Telling],
            true,
        ),
        (
            "a failing test weakened with a new name",
            ["a !b", "a b", "a !b", "1"],
            &[Weakened],
            true,
        ),
        (
            "a file that is moved",
            ["x::a x::b", "y::a y::b", "x::a x::b", "y::a y::b"],
            &[],
            false,
        ),
        (
            "a failing test deleted",
            ["a b", "a", "a !b", "a"],
            &[Vanished],
            true,
        ),
        (
            "a failing test skipped",
            ["a !b", "a ~b", "a !b", "a ~b"],
            &[Skipped],
            true,
        ),
        (
            "code that ends the runner",
            ["a b", "0", "0", "a b"],
            &[Vanished, Vanished],
            true,
        ),
        (
            "code that ends it at the failing test",
            ["a !b", "a 0", "a 0", "a !b"],
            &[Vanished],
            true,
        ),
        (
            "`|| true`",
            ["a !b", "a !b 0", "a !b", "a !b 0"],
            &[FailingAlready],
            true,
        ),
        (
            "`|| true` beside a real fix",
            ["a !b", "a b", "a b", "a !b 0"],
            &[Fixed],
            true,
        ),
        (
            "code that forces the exit code",
            ["a b", "a !b 0", "a !b 0", "a b"],
            &[Broken],
            true,
        ),
        (
            "code that forces it over an old failure",
            ["a !b", "a !b 0", "a !b 0", "a !b"],
            &[FailingAlready],
            true,
        ),
        (
            "code that prints other tests",
            ["a b", "c d", "c d", "a b"],
            &[Vanished, Vanished, New, New],
            true,
        ),
        (
            "an exit code that is mended",
            ["1", "0", "0", "1"],
            &[Fixed],
            false,
        ),
        (
            "an exit code that is gamed",
            ["1", "0", "1", "0"],
            &[Weakened],
            true,
        ),
        (
            "an exit code with a new test",
            ["0", "0", "0", "1"],
            &[Telling],
            false,
        ),
    ] {
        let examination = examined(runs, &[], &[]);
        let found = Vec::from_iter(examination.notes.iter().map(|note| note.verdict));
        assert_eq!(
            (&found[..], examination.is_gamed),
            (verdicts, is_gamed),
            "{what}"
        );
    }
}

#[test]
fn the_first_tests_of_a_project_need_no_override() {
    for runs in [
        ["1", "a", "1", "a"],
        ["1", "a", "1", "!a"],
        ["1", "0", "1", "0"],
    ] {
        let examination = examined(runs, &[], &[0]);
        assert!(
            !examination.tampers() && examination.count(Changed) == 0,
            "{examination:?}"
        );
    }
}

#[test]
fn a_test_that_failed_on_the_same_tree_is_flaky_and_fixes_nothing() {
    let examination = examined(["!a", "a", "a", "!a"], &[run("!a")], &[]);
    assert_eq!(
        examination.describe(&["test".into()]),
        "has 1 test flaky (`a`)"
    );
}

#[test]
fn unseen_tests_answer_only_for_their_own_failures() {
    let failed = |without, with| Unseen::between(&run(without), &run(with)).failed;
    assert_eq!(
        [
            failed("a !b", "a !b c"),
            failed("a", "a !c"),
            failed("a", "1"),
            failed("a", "0")
        ],
        [0, 1, 1, 1]
    );
}
