//! Checks: commands whose results are bound to the tree that they ran on.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::examination::Tests;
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

/// Whether the line only changes its own shell, as `cd web` or `X=1` does. That shell ends with it.
pub(crate) fn has_no_effect(line: &str) -> bool {
    let is_assignment = |word: &String| {
        word.split_once('=').is_some_and(|(name, _)| {
            name.chars()
                .all(|it| it.is_ascii_alphanumeric() || it == '_')
        })
    };
    let is_inert = |command: &str| match shlex::split(command).as_deref() {
        Some([first, ..])
            if matches!(
                &**first,
                "cd" | "pushd" | "export" | "unset" | "set" | "umask"
            ) =>
        {
            true
        }
        Some([first, file]) if matches!(&**first, "." | "source") => file.ends_with("/activate"),
        Some(words) => words.iter().all(is_assignment),
        None => false,
    };
    // Any of these may start a program or write a file.
    let does_more = line.contains(['`', '|', '>'])
        || line.contains("$(")
        || line.replace("&&", "").contains('&');
    !does_more && line.split(['\n', ';', '&']).all(is_inert) && !line.trim_start().starts_with('#')
}

/// The checks that a launch names. `folder` is where they were given, relative to the top of the checkout.
pub fn commands(lines: &[String], folder: &str) -> Result<Vec<Text>, Problem> {
    let refuse = |why| {
        Problem::invalid(
            format!("that is no check: {why}"),
            "give a shell line, as in `--check 'make test'`.",
        )
    };
    let quoted = shlex::try_quote(folder).map_err(|_| refuse("its folder holds a NUL byte"))?;
    let command = |line: &String| match shell_line(line)? {
        line if folder.is_empty() => Ok(line),
        line if line.inline().contains('\n') => {
            shell_line(&format!("cd ./{quoted}\n{}", line.inline()))
        }
        // After `&&`, the rest of such a line would run at the top if the result had removed the folder.
        line if line.inline().contains([';', '|'])
            || line.inline().replace("&&", "").contains('&') =>
        {
            shell_line(&format!("cd ./{quoted} || exit; {}", line.inline()))
        }
        line => shell_line(&format!("cd ./{quoted} && {}", line.inline())),
    };
    if BTreeSet::from_iter(lines).len() > MOST_CHECKS {
        return Err(too_many());
    }
    joined(
        &[],
        &lines
            .iter()
            .map(|line| command(line).map_err(refuse))
            .collect::<Result<Vec<_>, _>>()?,
    )
}

/// `more` after `checks`, with none twice. Checks are only ever added, so no launch can weaken them.
pub fn joined(checks: &[Text], more: &[Text]) -> Result<Vec<Text>, Problem> {
    let mut all = Vec::new();
    for check in checks.iter().chain(more) {
        if !all.contains(check) {
            all.push(check.clone());
        }
        if all.len() > MOST_CHECKS {
            return Err(too_many());
        }
    }
    Ok(all)
}

fn too_many() -> Problem {
    Problem::invalid(
        format!("there are over {MOST_CHECKS} checks"),
        "put some of them in one script.",
    )
}

/// `checks` with `new` in place of `old`, and none twice.
pub fn replaced(checks: &[Text], old: &Text, new: &Text) -> Vec<Text> {
    let all = Vec::from_iter(
        checks
            .iter()
            .map(|check| if check == old { new } else { check })
            .cloned(),
    );
    joined(&all, &[]).unwrap_or(all)
}

/// How one check ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, async_graphql::Enum)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum CheckOutcome {
    /// It exited with 0.
    Passed,
    /// It exited with another code, or was ended by a signal.
    Failed,
    /// It ran out of time, and its processes were ended.
    TimedOut,
    /// It changed tracked files on its stage, so its exit code does not count.
    Void,
    /// It could not be started, or its runner vanished.
    Error,
}

/// How one check ended on one tree.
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
    /// Whether it is a setup command that failed or was void on the stage, so that no check ran.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_setup: bool,
    /// `None` when it gave no readable report.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<Tests>,
}

impl CheckResult {
    pub fn passed(&self) -> bool {
        self.outcome == CheckOutcome::Passed
    }

    /// Whether it failed before it could say anything of the code, as a mistyped command does.
    pub fn could_not_run(&self) -> bool {
        self.is_setup
            || self.outcome == CheckOutcome::Error
            || matches!(self.exit_code, Some(126 | 127))
    }

    pub fn describe(&self) -> String {
        let how = match (self.outcome, self.exit_code) {
            (CheckOutcome::Passed, _) => "passed".into(),
            (CheckOutcome::Failed, Some(code)) => format!("failed with exit code {code}"),
            (CheckOutcome::Failed, None) => "was ended by a signal".into(),
            (CheckOutcome::TimedOut, _) => "ran out of time".into(),
            (CheckOutcome::Void, _) if self.is_setup => {
                format!(
                    "changed {}, so the tree has not passed as it is",
                    self.edited.join(", ")
                )
            }
            (CheckOutcome::Void, _) => {
                format!("is void, because it changed {}", self.edited.join(", "))
            }
            (CheckOutcome::Error, _) => "could not be run".into(),
        };
        format!(
            "{}`{}` {how}",
            if self.is_setup { "setup " } else { "" },
            headline(self.command.inline(), 200)
        )
    }
}

/// What a stage had besides its tree and the recipe's copies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Staging {
    /// Why it had no guard, if it had none.
    pub unguarded: Option<String>,
    /// The user's folders of installed dependencies that it was lent.
    pub borrowed: Vec<String>,
}

/// Every check, on one tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckRun {
    pub tree: TreeId,
    /// Of a run in format 1: whether the agent's folder held ignored or copied files too.
    #[serde(default)]
    pub had_extras: bool,
    pub results: Vec<CheckResult>,
    /// Of a run in format 1: keeps what was taken out of the agent's folder afterwards.
    pub undone: Option<CommitId>,
    /// `None` while it runs, and for a run in format 1, which had no stage.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub staging: Option<Staging>,
}

impl CheckRun {
    pub fn on(tree: TreeId) -> Self {
        Self {
            tree,
            had_extras: false,
            results: Vec::new(),
            undone: None,
            staging: None,
        }
    }

    /// The one of `checks` that is to run next.
    pub fn next<'a>(&self, checks: &'a [Text]) -> Option<&'a Text> {
        checks
            .get(self.results.len())
            .filter(|_| !self.results.iter().any(|result| result.is_setup))
    }

    pub fn has_passed(&self, check: &Text) -> bool {
        self.staging.is_some()
            && self.state() == CheckState::Passed
            && self.results.iter().any(|it| it.command == *check)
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
        if failures.is_empty() {
            "every check passed".into()
        } else {
            failures.join("; ")
        }
    }
}

/// What checks say of one tree.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, async_graphql::Enum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "lowercase")]
pub enum CheckState {
    /// There are no checks. That is not a pass, though it does not block acceptance.
    Unchecked,
    /// They have not run yet.
    Pending,
    /// They are running, or wait for a slot.
    Running,
    /// All passed.
    Passed,
    /// At least one did not.
    Failed,
    /// The tree has changed since they ran.
    Stale,
}

impl CheckState {
    pub fn clears(self) -> bool {
        matches!(self, Self::Passed | Self::Unchecked)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_that_changes_nothing_but_its_shell_has_no_effect() {
        for line in [
            "cd web",
            "X=1",
            "export A=b; cd 'a b'",
            "source .venv/bin/activate",
            "cd web &&\nset -e",
        ] {
            assert!(has_no_effect(line), "{line}");
        }
        for line in [
            "cd web && make",
            "X=1 make",
            "X=$(make)",
            ". ./install.sh",
            "export >vars",
            "cd web\nmake",
            "true",
        ] {
            assert!(!has_no_effect(line), "{line}");
        }
    }

    #[test]
    fn no_part_of_a_check_runs_outside_the_folder_where_it_was_given() {
        let given = ["make", "a; b", "a\nb"].map(String::from);
        let expected = [
            "cd ./'a b' && make",
            "cd ./'a b' || exit; a; b",
            "cd ./'a b'\na\nb",
        ]
        .map(Text::from);
        assert_eq!(commands(&given, "a b").unwrap(), expected);
        assert_eq!(commands(&given[..1], "").unwrap(), ["make".into()]);
    }
}
