//! Reads the tests that a runner has printed: cargo test, nextest, go test, node:test, or any that speaks TAP.

use std::collections::HashSet;

use flightdeck_domain::examination::TestOutcome::{Failed, Passed, Skipped};
use flightdeck_domain::examination::TestResult;
use serde::Deserialize;

pub(super) fn read(printed: &str) -> Vec<TestResult> {
    let is_plan = |line: &str| {
        line.strip_prefix("1..")
            .is_some_and(|count| count.trim_end().parse::<u32>().is_ok())
    };
    let is_tap = printed
        .lines()
        .any(|line| line.starts_with("TAP version ") || is_plan(line));
    let tap = if is_tap {
        super::tap::read(printed)
    } else {
        Vec::new()
    };
    [
        cargo(printed),
        nextest(printed),
        go(printed),
        node(printed),
        tap,
    ]
    .concat()
}

fn cargo(printed: &str) -> Vec<TestResult> {
    let mut tests = Vec::new();
    let mut program = "";
    // Where the present program's tests begin.
    let mut first = None;
    let mut is_listing_failures = false;
    for line in printed.lines() {
        if let Some(target) = line
            .trim_start()
            .strip_prefix("Running ")
            .filter(|rest| rest.ends_with(')'))
        {
            let file = target
                .trim_end_matches(')')
                .rsplit('/')
                .next()
                .unwrap_or_default();
            program = file.rsplit_once('-').map_or(file, |(name, _hash)| name);
        } else if let Some(name) = line.trim_start().strip_prefix("Doc-tests ") {
            program = name;
        } else if line.starts_with("running ")
            && (line.ends_with(" tests") || line.ends_with(" test"))
        {
            first = Some(tests.len());
            is_listing_failures = false;
        } else if line.starts_with("test result: ") {
            first = None;
        } else if let Some(first) = first {
            // With `--nocapture`, what a test prints comes in place of its outcome. The list at the end tells.
            if let Some((name, outcome)) = line
                .strip_prefix("test ")
                .and_then(|rest| rest.split_once(" ... "))
            {
                let outcome = if outcome.starts_with("ignored") {
                    Skipped
                } else if outcome == "FAILED" {
                    Failed
                } else {
                    Passed
                };
                tests.push(TestResult::new(cargo_name(program, name), outcome, ""));
            } else if is_listing_failures && line.starts_with("    ") {
                let name = cargo_name(program, line.trim());
                let mut namesakes =
                    Vec::from_iter(tests[first..].iter_mut().filter(|test| test.name == name));
                if let [only] = &mut namesakes[..] {
                    only.outcome = Failed;
                }
            }
            is_listing_failures |= line == "failures:";
        }
    }
    // They are printed as they end, and namesakes are numbered in their order.
    tests.sort_by(|one, other| one.name.cmp(&other.name));
    tests
}

/// A doctest is named for its line, which any edit above it moves.
fn cargo_name(program: &str, name: &str) -> String {
    let name = name
        .split(" (line ")
        .next()
        .unwrap_or(name)
        .trim_end_matches(" - should panic");
    format!("{program} {name}")
}

fn nextest(printed: &str) -> Vec<TestResult> {
    let mut seen = HashSet::new();
    let test = |line: &str| {
        let (status, rest) = line.trim_start().split_once(" [")?;
        let outcome = match status.rsplit(' ').next()? {
            "PASS" | "LEAK" => Passed,
            "SKIP" => Skipped,
            "FAIL" | "TIMEOUT" | "SIGABRT" | "SIGSEGV" => Failed,
            _ => return None,
        };
        let name = rest.split_once("] ")?.1;
        let name = name
            .strip_prefix('(')
            .and_then(|counted| Some(counted.split_once(") ")?.1))
            .unwrap_or(name);
        Some(TestResult::new(name, outcome, ""))
    };
    let lines = printed
        .find("Nextest run ID")
        .or(printed.find("    Starting "))
        .map_or("", |start| &printed[start..])
        .lines();
    // A test that was tried again is listed again, and a failure once more at the end.
    Vec::from_iter(lines.filter_map(test))
        .into_iter()
        .rev()
        .filter(|test| seen.insert(test.name.clone()))
        .collect()
}

fn go(printed: &str) -> Vec<TestResult> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Event {
        action: String,
        package: String,
        test: String,
    }
    let outcome = |word: &str| {
        [("pass", Passed), ("fail", Failed), ("skip", Skipped)]
            .into_iter()
            .find(|it| word.eq_ignore_ascii_case(it.0))
    };
    let mut tests = Vec::new();
    // A package is named after its tests.
    let mut unnamed = Vec::new();
    for line in printed.lines() {
        if let Some((status, rest)) = line
            .split_once("--- ")
            .and_then(|(_, rest)| rest.split_once(": "))
            && let (Some((_, outcome)), Some((name, _time))) =
                (outcome(status), rest.rsplit_once(" ("))
            && !line.starts_with('{')
        {
            unnamed.push((name, outcome));
        } else if let Some(package) = line.strip_prefix("ok  \t").or(line.strip_prefix("FAIL\t")) {
            let package = package.split_whitespace().next().unwrap_or_default();
            tests.extend(
                unnamed.drain(..).map(|(name, outcome)| {
                    TestResult::new(format!("{package} {name}"), outcome, "")
                }),
            );
        } else if let Some(Ok(Event {
            action,
            package,
            test,
        })) = line.starts_with('{').then(|| serde_json::from_str(line))
        {
            tests.extend(
                outcome(&action)
                    .map(|(_, outcome)| TestResult::new(format!("{package} {test}"), outcome, "")),
            );
        }
    }
    tests
}

/// The `spec` reporter, which node:test has used in a pipe since Node.js 23.
fn node(printed: &str) -> Vec<TestResult> {
    let Some((report, _)) = printed.rsplit_once("\nℹ tests ") else {
        return Vec::new();
    };
    let mut tests = Vec::new();
    let mut suites = Vec::<(usize, &str)>::new();
    for line in report.lines() {
        let indent = line.len() - line.trim_start().len();
        let Some((mark, rest)) = line
            .trim()
            .split_once(' ')
            .filter(|(mark, _)| ["▶", "✔", "✖", "﹣", "⚠"].contains(mark))
        else {
            continue;
        };
        let (name, after) = rest
            .rsplit_once(" (")
            .filter(|(_, after)| after.contains("ms)"))
            .unwrap_or((rest, ""));
        let closes_a_suite = suites.contains(&(indent, name));
        suites.retain(|(at, _)| *at < indent);
        let outcome = match mark {
            _ if closes_a_suite => continue,
            "▶" => {
                suites.push((indent, name));
                continue;
            }
            _ if after.contains(" # ") => Skipped,
            "✔" => Passed,
            "✖" => Failed,
            _ => Skipped,
        };
        let path = Vec::from_iter(suites.iter().map(|(_, name)| *name).chain([name]));
        tests.push(TestResult::new(path.join(" > "), outcome, ""));
    }
    tests
}

#[cfg(test)]
mod tests {
    use flightdeck_mangling::{mangled, seeded};
    use proptest::prelude::*;

    use super::super::in_brief;
    use super::*;

    const CARGO: &str = "     Running unittests src/lib.rs (target/debug/deps/app-0a1b)\n\nrunning 3 tests\ntest a ... said\nFAILED\n\
        test b - should panic ... ok\ntest c ... ignored, slow\n\nfailures:\n    a\n\ntest result: FAILED.\n   Doc-tests app\n\
        running 1 test\ntest src/lib.rs - sum (line 4) ... ok\ntest result: ok.\ntest stray ... ok\n";
    const GO: &str = "--- FAIL: TestA (0.00s)\n    --- SKIP: TestA/b (0.00s)\nFAIL\texample.test/app\t0.1s\n\
        {\"Action\":\"pass\",\"Package\":\"p\",\"Test\":\"TestC\"}\n";
    const NODE: &str = "▶ sums\n  ✔ adds (1.2ms)\n  ﹣ later (0.1ms) # SKIP\n✔ sums (2ms)\n✖ fails (1ms)\nℹ tests 3\n✖ fails (1ms)\n";

    #[test]
    fn each_runners_lines_are_read_and_no_others() {
        assert_eq!(
            in_brief(read(CARGO)),
            [
                "failed app a",
                "passed app b",
                "skipped app c",
                "passed app src/lib.rs - sum"
            ]
        );
        assert_eq!(
            in_brief(read(GO)),
            [
                "failed example.test/app TestA",
                "skipped example.test/app TestA/b",
                "passed p TestC"
            ]
        );
        assert_eq!(
            in_brief(read(NODE)),
            ["passed sums > adds", "skipped sums > later", "failed fails"]
        );
        assert_eq!(
            read("ok 1 file written\nPASS [done] it\n✔ built (3ms)\n"),
            []
        );
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn mangled_output_gives_no_name_of_several_lines(text in mangled(&[CARGO, GO, NODE])) {
            prop_assert!(read(&text).iter().all(|test| !test.name.contains(['\n', '\t'])));
        }
    }
}
