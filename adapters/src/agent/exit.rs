//! Turns the exit of an agent's process into the failure of its turn.

use flightdeck_domain::{Failure, FailureCategory};

use crate::runner::{Exit, OVERFLOWED};

const QUOTED_LINES: usize = 10;
const QUOTED_BYTES: usize = 2000;

pub(super) fn failure(agent: &str, exit: &Exit, stderr: &str) -> Failure {
    let stderr = last_lines(stderr);
    let (category, what) = match exit {
        Exit::Code(0) => (None, "exited before its turn ended".to_owned()),
        Exit::Code(code) => (
            FailureCategory::from_exit_code(*code),
            format!("exited with code {code}"),
        ),
        Exit::Signal(signal) => (
            Some(FailureCategory::Unknown),
            format!("was killed by signal {signal}"),
        ),
        Exit::Stopped => (Some(FailureCategory::Unknown), "was stopped".to_owned()),
        Exit::TimedOut => (Some(FailureCategory::Timeout), "ran out of time".to_owned()),
        Exit::Overflowed => (Some(FailureCategory::Unknown), OVERFLOWED.to_owned()),
        Exit::NotStarted { reason, missing } => {
            let category = if *missing {
                FailureCategory::NotInstalled
            } else {
                FailureCategory::Unknown
            };
            (Some(category), format!("could not be started: {reason}"))
        }
    };
    let message = if stderr.is_empty() {
        format!("{agent} {what}")
    } else {
        format!("{agent} {what}: {stderr}")
    };
    Failure::of_agent(
        category.unwrap_or_else(|| FailureCategory::from_last_words(stderr)),
        message,
    )
}

fn last_lines(text: &str) -> &str {
    let text = text.trim_end();
    let text = &text[text.ceil_char_boundary(text.len().saturating_sub(QUOTED_BYTES))..];
    text.rmatch_indices('\n')
        .nth(QUOTED_LINES - 1)
        .map_or(text, |(at, _)| &text[at..])
        .trim_start()
}

#[cfg(test)]
mod tests {
    use flightdeck_domain::FailureCategory::*;

    use super::*;

    #[test]
    fn the_exit_settles_the_category_before_the_text_does() {
        let not_started = |missing| Exit::NotStarted {
            reason: "no".into(),
            missing,
        };
        for (exit, category) in [
            (Exit::Code(127), NotInstalled),
            (Exit::Code(126), NotInstalled),
            (Exit::Code(1), RateLimit),
            (Exit::Signal(9), Unknown),
            (Exit::TimedOut, Timeout),
            (not_started(true), NotInstalled),
            (not_started(false), Unknown),
        ] {
            assert_eq!(
                failure("it", &exit, "rate limit reached").category,
                category,
                "{exit:?}"
            );
        }
    }

    #[test]
    fn the_message_quotes_the_code_and_the_end_of_stderr() {
        let message = |stderr: &str| failure("it", &Exit::Code(3), stderr).problem.to_string();
        let numbers: String = (1..=12).map(|number| format!("{number}\n")).collect();
        assert_eq!(
            message(&numbers),
            "it exited with code 3: 3\n4\n5\n6\n7\n8\n9\n10\n11\n12"
        );
        assert_eq!(message(" \n"), "it exited with code 3");
        assert_eq!(
            message(&"界".repeat(5000)),
            format!("it exited with code 3: {}", "界".repeat(666))
        );
    }
}
