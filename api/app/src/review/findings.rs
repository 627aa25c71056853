//! Puts failed checks and reviewers' findings into words for the builder.

use flightdeck_domain::check::{CheckResult, CheckState};
use flightdeck_domain::review::{Finding, ReviewVerdict, Seat};
use flightdeck_domain::worktree::Worktree;

use crate::{App, Result};

const QUOTED_OUTPUT: u64 = 8000;

/// In a fence that nothing in `text` can close.
pub(super) fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

fn describe(Finding { severity, title, details, path, line }: &Finding) -> String {
    let line = line.map(|line| format!(":{line}")).unwrap_or_default();
    let place = path.as_ref().map(|path| format!(" ({}{line})", path.inline())).unwrap_or_default();
    format!("- [{severity}] {}{place}\n  {}", title.inline(), details.inline())
}

impl App {
    /// The last `bytes` of its output.
    pub async fn end_of_output(&self, result: &CheckResult, bytes: u64) -> Result<String> {
        Ok(self.text_part(&result.output, result.output.bytes().saturating_sub(bytes), bytes as usize).await?.text)
    }

    pub(super) async fn tell_of_check(&self, result: &CheckResult, bytes: u64) -> Result<String> {
        let (said, end) = (format!("The check {}.", result.describe()), self.end_of_output(result, bytes).await?);
        Ok(if end.trim().is_empty() { said } else { format!("{said} The end of its output:\n\n{}", fenced(&end)) })
    }

    /// `None` when nothing was found on the present tree.
    pub(crate) async fn findings(&self, worktree: &Worktree) -> Result<Option<String>> {
        let mut parts =
            Vec::from_iter(worktree.unresolved().iter().map(|path| format!("Conflict markers remain in {path}.")));
        for failure in worktree
            .check_run()
            .filter(|_| worktree.check_state() == CheckState::Failed)
            .iter()
            .flat_map(|it| it.failures())
        {
            parts.push(self.tell_of_check(failure, QUOTED_OUTPUT).await?);
        }
        let round =
            worktree.evidence.round.iter().filter(|round| worktree.result().is_some_and(|it| it.tree == round.tree));
        for report in round.flat_map(|round| &round.seats).filter_map(Seat::report) {
            if report.effective_verdict() != ReviewVerdict::Pass || !report.findings.is_empty() {
                parts.push(format!(
                    "A reviewer's verdict is {}: {}",
                    report.effective_verdict(),
                    report.summary.inline()
                ));
                parts.extend(report.findings.iter().map(describe));
            }
        }
        let opening = "Your work is not accepted yet. Fix the causes of what follows. Do not weaken or remove a test to get past it.";
        Ok((!parts.is_empty()).then(|| format!("{opening}\n\n{}", parts.join("\n\n"))))
    }
}
