//! Reads the Test Anything Protocol, with the subtests of node:test and the headings of tape.

use flightdeck_domain::examination::{TestOutcome, TestResult, missing_name};

/// The outcome and the description on a line such as `not ok 3 - adds # SKIP why`.
fn point(line: &str) -> Option<(TestOutcome, String)> {
    let (has_passed, rest) = line
        .strip_prefix("not ok")
        .map_or((true, line.strip_prefix("ok")), |it| (false, Some(it)));
    let rest = rest
        .filter(|rest| rest.is_empty() || rest.starts_with(' '))?
        .replace("\\#", "\0");
    let (description, directive) = rest.split_once(" #").unwrap_or((&rest, ""));
    let outcome = match directive.trim().to_lowercase() {
        directive if directive.starts_with("skip") || directive.starts_with("todo") => {
            TestOutcome::Skipped
        }
        _ if has_passed => TestOutcome::Passed,
        _ => TestOutcome::Failed,
    };
    let number = description
        .split_whitespace()
        .next()
        .filter(|word| word.parse::<u32>().is_ok())
        .unwrap_or_default();
    let name = description.trim()[number.len()..]
        .trim_start()
        .trim_start_matches("- ");
    Some((
        outcome,
        if name.is_empty() {
            number.into()
        } else {
            name.replace('\0', "#")
        },
    ))
}

pub(super) fn read(text: &str) -> Vec<TestResult> {
    // tape's points are assertions, and its tests are the comments above them.
    let is_tape = (text.contains("TAP version 13\n# ") || text.contains("\n# pass  "))
        && !text.contains("# Subtest");
    let mut tests = Vec::<TestResult>::new();
    // The subtests that are open: the indent and the name of each, and how many tests came before it.
    let mut open = Vec::<(usize, &str, usize)>::new();
    let mut heading = None;
    // The indent of the block of diagnostics that is open.
    let mut diagnostics = None;
    for line in text.lines() {
        let content = line.trim();
        let indent = line.len() - line.trim_start().len();
        let found = point(content).filter(|_| diagnostics.is_none());
        match (
            found,
            content
                .strip_prefix("# Subtest: ")
                .filter(|_| diagnostics.is_none()),
        ) {
            (_, Some(name)) => open.push((indent, name, tests.len())),
            (Some((outcome, name)), _) if is_tape => {
                let name = heading.unwrap_or(&*name);
                match tests.last_mut().filter(|last| last.name == name) {
                    Some(last) if outcome == TestOutcome::Failed => last.outcome = outcome,
                    Some(_) => {}
                    None => tests.push(TestResult::new(name, outcome, "")),
                }
            }
            (Some((outcome, name)), _) => {
                let inner = open
                    .iter()
                    .rfind(|(at, ..)| *at == indent)
                    .map_or(&[][..], |(.., first)| &tests[*first..]);
                open.retain(|(at, ..)| *at < indent);
                // A suite is no test, unless it fails by itself.
                if inner.is_empty()
                    || (outcome == TestOutcome::Failed
                        && inner.iter().all(|it| it.outcome != outcome))
                {
                    let path =
                        Vec::from_iter(open.iter().map(|(_, name, _)| *name).chain([&*name]));
                    tests.push(TestResult::new(path.join(" > "), outcome, ""));
                }
            }
            (None, None) => {
                match content {
                    "---" if diagnostics.is_none() && indent > 0 => diagnostics = Some(indent),
                    "..." if diagnostics == Some(indent) => diagnostics = None,
                    _ => heading = line.strip_prefix("# ").or(heading),
                }
                if let Some(last) = tests
                    .last_mut()
                    .filter(|it| it.outcome == TestOutcome::Failed && it.missing.is_none())
                    && (diagnostics.is_some() || content.starts_with('#'))
                {
                    last.missing = missing_name(content);
                }
            }
        }
    }
    tests
}

#[cfg(test)]
mod tests {
    use flightdeck_mangling::{mangled, seeded};
    use proptest::prelude::*;

    use super::super::in_brief;
    use super::*;

    const NESTED: &str = "TAP version 13\n# Subtest: sums\n    # Subtest: adds\n    not ok 1 - adds\n      ---\n      \
        error: 'add is not a function'\n      ok 7 - quoted\n      ...\n    # Subtest: issue \\# 1\n    ok 2 - issue \\# 1 # SKIP\n    1..2\n\
        not ok 1 - sums\nok 2\nokay\n1..2\n";
    const TAPE: &str = "TAP version 13\n# adds\nok 1 equal\nnot ok 2 equal\n# parses\nok 3 equal\n\n1..3\n# tests 3\n# pass  2\n";

    #[test]
    fn a_test_is_named_with_its_suites_or_by_its_heading() {
        assert_eq!(
            in_brief(read(NESTED)),
            [
                "failed sums > adds (add)",
                "skipped sums > issue # 1",
                "passed 2"
            ]
        );
        assert_eq!(in_brief(read(TAPE)), ["failed adds", "passed parses"]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn mangled_tap_gives_no_more_tests_than_it_has_lines(text in mangled(&[NESTED, TAPE])) {
            prop_assert!(read(&text).len() <= text.lines().count());
        }
    }
}
