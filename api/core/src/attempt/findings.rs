//! Puts the evidence against a result into words for the builder.

use flightdeck_adapters::git::FileChange;
use flightdeck_adapters::texts::Texts;
use flightdeck_domain::boxed;
use flightdeck_domain::check::{CheckResult, CheckState};
use flightdeck_domain::examination::{Protection, RivalOutcome, Role, TestVerdict};
use flightdeck_domain::review::{Finding, ReviewVerdict, Seat};
use flightdeck_domain::worktree::{ProofKind, Remedy, Worktree};
use flightdeck_kernel::Result;

use super::diff::{Diff, diff_of};
use super::query::attempt_rows;
use crate::Core;
use crate::text::text_part;

const QUOTED_OUTPUT: u64 = 8000;

const QUOTED_TESTS: usize = 16 << 10;

/// In a fence that nothing in `text` can close.
pub fn fenced(text: &str) -> String {
    let longest = text
        .split(|c| c != '`')
        .map(str::len)
        .max()
        .unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

fn describe(
    Finding {
        severity,
        title,
        details,
        path,
        line,
    }: &Finding,
) -> String {
    let line = line.map(|line| format!(":{line}")).unwrap_or_default();
    let place = path
        .as_ref()
        .map(|path| format!(" ({}{line})", path.inline()))
        .unwrap_or_default();
    format!(
        "- [{severity}] {}{place}\n  {}",
        title.inline(),
        details.inline()
    )
}

/// The last `bytes` of its output.
#[boxed]
pub async fn end_of_output(texts: &Texts, result: &CheckResult, bytes: u64) -> Result<String> {
    Ok(text_part(
        texts,
        &result.output,
        result.output.bytes().saturating_sub(bytes),
        bytes as usize,
    )
    .await?
    .text)
}

#[boxed]
pub async fn tell_of_check(texts: &Texts, result: &CheckResult, bytes: u64) -> Result<String> {
    let said = format!("The check {}.", result.describe());
    let end = end_of_output(texts, result, bytes).await?;
    Ok(if end.trim().is_empty() {
        said
    } else {
        format!("{said} The end of its output:\n\n{}", fenced(&end))
    })
}

/// `None` when nothing was found on the present tree.
pub(crate) async fn own_findings(texts: &Texts, worktree: &Worktree) -> Result<Option<String>> {
    let mut parts = Vec::from_iter(
        worktree
            .unresolved()
            .iter()
            .map(|path| format!("Conflict markers remain in {path}.")),
    );
    for failure in worktree
        .check_run()
        .filter(|_| worktree.check_state() == CheckState::Failed)
        .iter()
        .flat_map(|it| it.failures())
    {
        parts.push(tell_of_check(texts, failure, QUOTED_OUTPUT).await?);
    }
    // The kinds above and below have more to tell than their one line.
    let is_told_here = |kind| !matches!(kind, ProofKind::Checks | ProofKind::Review);
    let against = worktree
        .proofs()
        .into_iter()
        .filter(|it| it.mark.remedy == Some(Remedy::Fix) && is_told_here(it.mark.kind));
    parts.extend(against.map(|proof| format!("Flightdeck finds that {}.", proof.summary)));
    let checks = &worktree.plan.recipe.checks;
    let notes = worktree
        .examination()
        .into_iter()
        .flat_map(|examination| &examination.notes);
    let harmed = notes
        .filter(|note| note.verdict <= TestVerdict::Broken && !note.test.name.inline().is_empty());
    let harmed = Vec::from_iter(
        harmed.map(|note| format!("- {:?}: {}", note.verdict, note.test.shown(checks))),
    );
    if !harmed.is_empty() && !parts.is_empty() {
        parts.push(format!(
            "These tests of the base must be there, and pass as they were:\n{}",
            harmed.join("\n")
        ));
    }
    let round = worktree
        .evidence
        .round
        .iter()
        .filter(|round| worktree.result().is_some_and(|it| it.tree == round.tree));
    for report in round
        .flat_map(|round| &round.seats)
        .filter_map(Seat::report)
    {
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

/// The rivals' tests that its present tree fails, with their source. `None` when there are none.
pub(crate) async fn rivals_findings(core: &Core, worktree: &Worktree) -> Result<Option<String>> {
    let mut parts = Vec::new();
    for run in worktree.rival_runs().filter(|run| run.objection() > 0) {
        let author = attempt_rows(&core.log, run.author.as_str()).await?.worktree;
        let Some(diff) = diff_of(core, &author)
            .await?
            .filter(|diff| diff.snapshot.tree == run.author_tree)
        else {
            continue;
        };
        let protection = Protection::of(&worktree.plan.recipe);
        let is_test =
            |file: &&FileChange| protection.role(&file.path.to_string_lossy()) == Role::Test;
        let files = Vec::from_iter(diff.files().await?.iter().filter(is_test).cloned());
        let names = run
            .with(RivalOutcome::Failed)
            .map(|test| format!("- {}\n", test.shown(&worktree.plan.recipe.checks)));
        let source = if files.is_empty() {
            String::new()
        } else {
            patch(&diff, &files, QUOTED_TESTS).await?
        };
        parts.push(format!("{}\n{source}", String::from_iter(names)));
    }
    let opening = "Other agents did the same task, and wrote tests that your result fails. Such a test may be wrong. Where \
            it is right by the task, fix the cause and add the test.";
    Ok((!parts.is_empty()).then(|| format!("{opening}\n\n{}", parts.join("\n\n"))))
}

const PATCHES_AT_ONCE: usize = 50;

#[boxed]
pub async fn patch(diff: &Diff, files: &[FileChange], longest: usize) -> Result<String> {
    let mut patch = String::new();
    let mut is_cut = false;
    for files in files.chunks(PATCHES_AT_ONCE) {
        for part in diff.patches(files, longest).await? {
            is_cut |= part.next_offset.is_some() || patch.len() + part.text.len() > longest;
            patch += &part.text[..part
                .text
                .floor_char_boundary(longest.saturating_sub(patch.len()))];
        }
        if is_cut {
            return Ok(format!("{}\n\nThe patch is cut off here.", fenced(&patch)));
        }
    }
    Ok(if files.is_empty() {
        "No file was changed.".into()
    } else {
        fenced(&patch)
    })
}
