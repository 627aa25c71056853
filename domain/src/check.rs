//! Checks: commands whose results are bound to the tree that they ran on.

use serde::{Deserialize, Serialize};

use crate::{CommitId, Problem, Text, TreeId, headline};

const MOST_CHECKS: usize = 40;

/// A shell line as it is kept. The error says what is wrong with it.
pub(crate) fn shell_line(line: &str) -> Result<Text, &'static str> {
    match line.trim() {
        "" => Err("the command is empty"),
        line if line.len() > Text::INLINE_LIMIT || line.contains('\0') => {
            Err("the command is over 16 KiB or holds a NUL byte; put it in a script")
        }
        // A shell would take the carriage returns of a file saved on Windows as part of each line.
        line => Ok(Text::short(line.replace("\r\n", "\n"))),
    }
}

/// The checks that a launch names.
pub fn commands(lines: &[String]) -> Result<Vec<Text>, Problem> {
    let refuse =
        |why| Problem::invalid(format!("that is no check: {why}"), "give a shell line, as in `--check 'make test'`.");
    lines.iter().map(|line| shell_line(line).map_err(refuse)).collect()
}

/// `more` after `checks`, with none twice. Checks are only ever added, so no launch can weaken them.
pub fn joined(checks: &[Text], more: &[Text]) -> Result<Vec<Text>, Problem> {
    let mut all = Vec::new();
    for check in checks.iter().chain(more) {
        if !all.contains(check) {
            all.push(check.clone());
        }
    }
    if all.len() > MOST_CHECKS {
        return Err(Problem::invalid(
            format!("there are over {MOST_CHECKS} checks"),
            "put some of them in one script.",
        ));
    }
    Ok(all)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum CheckOutcome {
    Passed,
    Failed,
    TimedOut,
    /// It changed the tree that it was to judge, so its exit code says nothing about that tree.
    Void,
    /// It could not be started, or was ended from outside.
    Error,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckResult {
    pub command: Text,
    pub outcome: CheckOutcome,
    pub exit_code: Option<i32>,
    pub milliseconds: u64,
    /// Stdout and stderr, in the order in which they were written.
    pub output: Text,
    /// The first of the tracked files that a void check changed.
    pub edited: Vec<String>,
}

impl CheckResult {
    pub fn passed(&self) -> bool {
        self.outcome == CheckOutcome::Passed
    }

    pub fn describe(&self) -> String {
        let how = match (self.outcome, self.exit_code) {
            (CheckOutcome::Passed, _) => "passed".into(),
            (CheckOutcome::Failed, Some(code)) => format!("failed with exit code {code}"),
            (CheckOutcome::Failed, None) => "was ended by a signal".into(),
            (CheckOutcome::TimedOut, _) => "ran out of time".into(),
            (CheckOutcome::Void, _) => format!("is void, because it changed {}", self.edited.join(", ")),
            (CheckOutcome::Error, _) => "could not be run".into(),
        };
        format!("`{}` {how}", headline(self.command.inline(), 200))
    }
}

/// Every check, on one tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckRun {
    pub tree: TreeId,
    /// Whether the folder held ignored or copied files too, on which a pass may depend.
    #[serde(default)]
    pub had_extras: bool,
    pub results: Vec<CheckResult>,
    /// Keeps what was taken out of the folder afterwards, since a person may have written it meanwhile.
    pub undone: Option<CommitId>,
}

impl CheckRun {
    pub fn on(tree: TreeId) -> Self {
        Self { tree, had_extras: false, results: Vec::new(), undone: None }
    }

    pub fn failures(&self) -> impl Iterator<Item = &CheckResult> {
        self.results.iter().filter(|result| !result.passed())
    }

    pub fn state(&self) -> CheckState {
        match self.failures().next() {
            Some(_) => CheckState::Failed,
            None if self.results.is_empty() => CheckState::Unchecked,
            None => CheckState::Passed,
        }
    }

    pub fn describe(&self) -> String {
        let failures: Vec<_> = self.failures().map(CheckResult::describe).collect();
        if failures.is_empty() { "every check passed".into() } else { failures.join("; ") }
    }
}

/// What the checks say of the tree that a worktree holds now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "lowercase")]
pub enum CheckState {
    /// There are no checks. That is not a pass, though it does not block.
    Unchecked,
    /// They have not run yet.
    Pending,
    Running,
    Passed,
    Failed,
    /// They ran on another tree.
    Stale,
}

impl CheckState {
    pub fn clears(self) -> bool {
        matches!(self, Self::Passed | Self::Unchecked)
    }
}
