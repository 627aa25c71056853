//! Reads a report file: JUnit, the JSON of Jest and Vitest, or TAP. One that cannot be read holds no test.

use flightdeck_domain::examination::{TestOutcome, TestResult};
use flightdeck_domain::saved;
use junit_parser::{TestStatus, TestSuite};
use serde::Deserialize;

pub(super) fn read(content: &[u8]) -> Vec<TestResult> {
    let text =
        saved::decode(content).unwrap_or_else(|_| String::from_utf8_lossy(content).into_owned());
    match text.trim_start().chars().next() {
        Some('<') => {
            let suites = junit_parser::from_reader(text.as_bytes())
                .map(|report| report.suites)
                .unwrap_or_default();
            suites.iter().flat_map(cases_of).collect()
        }
        Some('{') => serde_json::from_str(&text)
            .map(JestReport::tests)
            .unwrap_or_default(),
        _ => super::tap::read(&text),
    }
}

fn cases_of(suite: &TestSuite) -> Vec<TestResult> {
    let cases = suite.cases.iter().map(|case| {
        let (outcome, message) = match &case.status {
            TestStatus::Success => (TestOutcome::Passed, ""),
            TestStatus::Skipped(_) => (TestOutcome::Skipped, ""),
            TestStatus::Failure(failure) => (TestOutcome::Failed, &*failure.message),
            TestStatus::Error(error) => (TestOutcome::Failed, &*error.message),
        };
        TestResult::new(case.name.trim_start_matches("::"), outcome, message)
    });
    cases
        .chain(suite.suites.iter().flat_map(cases_of))
        .collect()
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestReport {
    test_results: Vec<JestFile>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestFile {
    name: String,
    status: String,
    #[serde(default)]
    message: String,
    assertion_results: Vec<JestTest>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestTest {
    full_name: String,
    status: String,
    failure_messages: Option<Vec<String>>,
}

impl JestReport {
    fn tests(mut self) -> Vec<TestResult> {
        self.test_results
            .sort_by(|one, other| one.name.cmp(&other.name));
        let mut tests = Vec::new();
        for file in self.test_results {
            if file.status == "failed" && file.assertion_results.is_empty() {
                tests.push(TestResult::new(
                    &file.name,
                    TestOutcome::Failed,
                    &file.message,
                ));
            }
            for test in file.assertion_results {
                let outcome = match &*test.status {
                    "passed" => TestOutcome::Passed,
                    "failed" => TestOutcome::Failed,
                    _ => TestOutcome::Skipped,
                };
                let message = test.failure_messages.unwrap_or_default().concat();
                tests.push(TestResult::new(
                    format!("{} > {}", file.name, test.full_name.trim()),
                    outcome,
                    &message,
                ));
            }
        }
        tests
    }
}

#[cfg(test)]
mod tests {
    use super::super::in_brief;
    use super::*;

    const JUNIT: &str = r#"<testsuite><testcase classname="a" name="b"/><testcase name="c"><skipped/></testcase>
        <testcase name="d"><failure message="NameError: name 'x' is not defined"/></testcase></testsuite>"#;

    #[test]
    fn junit_reads_the_same_however_it_was_saved_and_half_of_it_reads_as_nothing() {
        let wide: Vec<u8> = format!("\u{feff}{JUNIT}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        for content in [
            JUNIT.as_bytes(),
            format!("\u{feff}\r\n{JUNIT}").as_bytes(),
            &wide,
        ] {
            assert_eq!(
                in_brief(read(content)),
                ["passed a::b", "skipped c", "failed d (x)"]
            );
        }
        assert_eq!(read(&JUNIT.as_bytes()[..60]), []);
    }
}
