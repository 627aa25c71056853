//! Why a turn failed, sorted into the categories that decide what to do next.

use serde::{Deserialize, Serialize};

use crate::{Code, Problem};

/// Why an attempt failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, async_graphql::Enum)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum FailureCategory {
    /// The agent is not signed in, or its key was refused.
    Auth,
    /// The account has no credit or quota left.
    Billing,
    /// The provider is limiting requests.
    RateLimit,
    /// The conversation no longer fits the model.
    ContextOverflow,
    /// The provider did not answer in time.
    Timeout,
    /// The provider failed.
    ServerError,
    /// A program could not be found or run.
    NotInstalled,
    /// Anything else.
    Unknown,
}

/// Phrases rather than single words or bare numbers: a failing test that mentions "login" or line 429 is no clue.
const PHRASES: [(FailureCategory, &[&str]); 6] = [
    (
        FailureCategory::Billing,
        &[
            "credit balance",
            "credits are depleted",
            "insufficient credit",
            "insufficient_quota",
            "quota exceeded",
            "payment required",
            "billing",
            "insufficient balance",
            "spend limit",
            "spend_limit",
            "api usage limits",
        ],
    ),
    (
        FailureCategory::Auth,
        &[
            "unauthorized",
            "authentication",
            "api key",
            "api-key",
            "not authenticated",
            "not logged in",
            "run /login",
        ],
    ),
    (
        FailureCategory::RateLimit,
        &[
            "rate limit",
            "rate_limit",
            "too many requests",
            "overloaded",
            "usage limit",
            "session limit",
            "weekly limit",
            "hit your limit",
        ],
    ),
    (
        FailureCategory::ContextOverflow,
        &[
            "prompt is too long",
            "context length",
            "context window",
            "context limit",
            "context_length_exceeded",
            "input token count",
        ],
    ),
    (
        FailureCategory::Timeout,
        &[
            "timed out",
            "timeout",
            "deadline exceeded",
            "econnreset",
            "socket hang up",
        ],
    ),
    (
        FailureCategory::ServerError,
        &[
            "internal server error",
            "service unavailable",
            "bad gateway",
        ],
    ),
];

/// What test runners print, and an agent's own error does not.
const OF_TESTS: [&str; 16] = [
    "FAIL",
    "PASS",
    "Assertion",
    "assert",
    "not ok ",
    "panicked at",
    "test result:",
    " failed,",
    " failed in ",
    " failing",
    "test failed",
    "tests failed",
    "Test failed",
    "Tests:",
    "✕",
    "✖",
];

/// How providers and CLIs say that a model is unknown to them, or retired.
const NO_SUCH_MODEL: [&str; 5] = [
    "no such model",
    "model_not_found",
    "issue with the selected model",
    "does not exist or you do not have access",
    "model is not supported",
];

impl FailureCategory {
    /// What an HTTP status from a model endpoint settles. A 400 settles nothing: it is sent for many causes.
    pub fn from_status(status: u16) -> Option<Self> {
        match status {
            401 | 403 => Some(Self::Auth),
            402 => Some(Self::Billing),
            408 | 504 => Some(Self::Timeout),
            413 => Some(Self::ContextOverflow),
            429 | 529 => Some(Self::RateLimit),
            500..=599 => Some(Self::ServerError),
            _ => None,
        }
    }

    /// What a shell's exit code settles: 126 and 127 mean that it could not run the program.
    pub fn from_exit_code(code: i32) -> Option<Self> {
        matches!(code, 126 | 127).then_some(Self::NotInstalled)
    }

    /// The last resort, for when there is no status or error code to go by.
    pub fn from_text(text: &str) -> Self {
        let text = text.to_lowercase();
        let found = PHRASES
            .iter()
            .find(|(_, phrases)| phrases.iter().any(|phrase| text.contains(phrase)));
        found.map_or(Self::Unknown, |(category, _)| *category)
    }

    /// For the end of what a program printed before it failed, which may be mostly the output of the tests that it ran.
    /// Only what follows that counts, and there only errors and the last line, without the paths that they name.
    pub fn from_last_words(printed: &str) -> Self {
        let is_from_tests =
            |line: &str| line.starts_with("E  ") || OF_TESTS.iter().any(|mark| line.contains(mark));
        let own = printed
            .trim_end()
            .lines()
            .rev()
            .take_while(|line| !is_from_tests(line))
            .enumerate();
        let errors = own.filter(|(back, line)| *back == 0 || line.to_lowercase().contains("error"));
        let is_name = |word: &&str| {
            word.contains("::") || word.contains("test_") || word.contains('/') && *word != "/login"
        };
        let prose = |line: &str| {
            Vec::from_iter(line.split_whitespace().filter(|word| !is_name(word))).join(" ")
        };
        errors
            .map(|(_, line)| Self::from_text(&prose(line)))
            .find(|it| *it != Self::Unknown)
            .unwrap_or(Self::Unknown)
    }

    fn hint(self) -> &'static str {
        match self {
            Self::Auth => {
                "sign in to the agent or export a valid key, then run `flightdeck resume <id>`."
            }
            Self::Billing => {
                "add credit, then run `flightdeck resume <id>`, or give the task to another agent."
            }
            Self::RateLimit => "wait for the limit to reset, then run `flightdeck resume <id>`.",
            Self::ContextOverflow => {
                "split the task, or start afresh with a model that has a larger context window."
            }
            Self::Timeout | Self::ServerError => "run `flightdeck resume <id>` to try again.",
            Self::NotInstalled => {
                "install the program, then run `flightdeck resume <id>`. If it is a file of the repository, commit it and launch again."
            }
            Self::Unknown => {
                "read `flightdeck logs <id>`, then run `flightdeck resume <id>` to try again."
            }
        }
    }
}

/// Why an attempt cannot go on by itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub category: FailureCategory,
    pub problem: Problem,
}

impl Failure {
    /// A failure that the agent reported, or that its exit showed.
    pub fn of_agent(category: FailureCategory, message: impl Into<String>) -> Self {
        let message = message.into();
        let hint = match NO_SUCH_MODEL.iter().any(|words| message.contains(words)) {
            true => {
                "name another with `flightdeck change <id> --model MODEL`, then run `flightdeck resume <id>`."
            }
            false => category.hint(),
        };
        Self {
            category,
            problem: Problem::new(Code::AgentFailed, message, hint),
        }
    }
}

/// A failure of what surrounds the agent: its worktree, its setup or its host.
impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        let category = match problem.code {
            Code::NotInstalled | Code::LfsMissing => FailureCategory::NotInstalled,
            Code::CredentialMissing => FailureCategory::Auth,
            _ => FailureCategory::Unknown,
        };
        Self { category, problem }
    }
}

#[cfg(test)]
mod tests {
    use super::FailureCategory::{self, *};

    #[test]
    fn text_is_sorted_by_phrase() {
        for (text, category) in [
            ("Invalid API key", Auth),
            (
                "Your credit balance is too low to use this API key",
                Billing,
            ),
            ("429 Too Many Requests", RateLimit),
            ("Prompt is too long", ContextOverflow),
            ("request timed out", Timeout),
            ("502 Bad Gateway", ServerError),
            (
                "test_login failed at line 429: expected 500, file not found",
                Unknown,
            ),
        ] {
            assert_eq!(FailureCategory::from_text(text), category, "{text}");
        }
    }

    #[test]
    fn what_the_tests_printed_is_no_clue_to_the_agents_failure() {
        for (printed, category) in [
            ("You've hit your weekly limit · resets Monday\n", RateLimit),
            (
                "Error: 401 Unauthorized\n    at call (/opt/agent/main.js:3:9)",
                Auth,
            ),
            (
                "FAILED tests/test_a.py::test_b - Timeout\n1 failed in 3s\nError: 429 Too Many Requests",
                RateLimit,
            ),
            (
                "E   HTTPError: 429 Too Many Requests\n1 failed in 0.2s\nI give up",
                Unknown,
            ),
            (
                "--- FAIL: TestLogin\n    login_test.go:9: error: unauthorized\nFAIL",
                Unknown,
            ),
            ("not ok 3 - the request timed out", Unknown),
            (
                "adding a rate limit\nerror: cannot write src/billing/timeout.rs",
                Unknown,
            ),
        ] {
            assert_eq!(
                FailureCategory::from_last_words(printed),
                category,
                "{printed}"
            );
        }
    }

    #[test]
    fn a_status_settles_the_category_unless_it_is_ambiguous() {
        let categories = [401, 402, 429, 503, 504, 400].map(FailureCategory::from_status);
        assert_eq!(
            categories,
            [
                Some(Auth),
                Some(Billing),
                Some(RateLimit),
                Some(ServerError),
                Some(Timeout),
                None
            ]
        );
    }
}
