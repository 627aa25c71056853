//! Checks, reviews and comments, put into words.

use super::{listed, state, words};
use crate::reply::enums::{CheckState, EvidenceKind, EvidenceState};
use crate::reply::{Attempt, CheckResult, CheckRun, Comment, Review};
use crate::terminal::{Table, TerminalSafe, indented, paint, with_hint};

const SHOWN_TESTS: usize = 20;

pub fn check(result: &CheckResult) -> String {
    let mark = if result.passed() {
        paint::good("ok  ")
    } else {
        paint::bad("FAIL")
    };
    let tests = result.tests.iter().flat_map(|it| {
        [
            (it.passed, "passed"),
            (it.failed, "failed"),
            (it.skipped, "skipped"),
        ]
    });
    let tests = String::from_iter(
        tests
            .filter(|(count, _)| *count > 0)
            .map(|(count, how)| format!("{count} {how}, ")),
    );
    let took = format!("{tests}{:.1}s", result.milliseconds as f64 / 1000.0);
    format!(
        "{mark}  {}  {}",
        result.summary.on_one_line(),
        paint::faint(took)
    )
}

/// The tests whose outcome differs from the base's, a line each.
pub fn examination(attempt: &Attempt) -> String {
    let Some(examination) = &attempt.examination else {
        return String::new();
    };
    let mut table = Table::without_header();
    for test in examination.tests.iter().take(SHOWN_TESTS) {
        table.row([state(&test.verdict), test.name.headline(160)]);
    }
    let tests = (!examination.tests.is_empty())
        .then(|| format!("Against the base:\n{}", indented(table.whole())));
    let more =
        (examination.tests.len() > SHOWN_TESTS).then(|| indented("and more, which `--json` lists"));
    let unread = examination.by_exit_code.iter().map(|check| {
        paint::faint(format!(
            "`{}` names no tests on the base, so it is judged by its exit code. `[checks] reports` can name \
            its JUnit or TAP files, which must be whole.",
            check.headline(80)
        ))
    });
    Vec::from_iter(tests.into_iter().chain(more).chain(unread)).join("\n")
}

/// The line that follows a result everywhere. It is left out where there is neither evidence nor a rival.
pub fn standing(attempt: &Attempt) -> Option<String> {
    let has_news = attempt.rank.is_some() || !attempt.evidence.is_empty();
    attempt
        .standing
        .as_ref()
        .filter(|_| has_news && attempt.has_result())
        .map(TerminalSafe::on_one_line)
}

/// What the stage of a run had besides the tree, or lacked. `None` when there is nothing to tell.
pub fn stage(run: &CheckRun) -> Option<String> {
    let stage = run.stage.as_ref()?;
    let borrowed =
        (!stage.borrowed.is_empty()).then(|| format!("borrowed your {}", listed(&stage.borrowed)));
    let unguarded = stage
        .unguarded_because
        .as_ref()
        .map(|why| format!("ran without the guard, since {}", why.on_one_line()));
    borrowed
        .into_iter()
        .chain(unguarded)
        .reduce(|first, second| format!("{first}, and {second}"))
}

/// The state of its checks and its review, and of any other evidence that stands in its way.
pub fn in_brief(attempt: &Attempt) -> String {
    let told = attempt.evidence.iter().filter_map(|item| {
        let value = match (&item.kind, &item.state) {
            (EvidenceKind::Checks, EvidenceState::Running) if attempt.waits_for.is_some() => {
                state("WAITING")
            }
            (EvidenceKind::Secrets, _) | (EvidenceKind::Checks, EvidenceState::Flaky) => {
                state(&item.state)
            }
            (EvidenceKind::Checks, _) => state(&attempt.checks.state),
            (EvidenceKind::Review, _) => state(&attempt.review.state),
            _ => item.remedy.as_ref().map(|_| state(&item.state))?,
        };
        let shows_own_state = !matches!(item.kind, EvidenceKind::Checks | EvidenceKind::Review);
        let colon = if shows_own_state && item.state == EvidenceState::NeedsPerson {
            ":"
        } else {
            ""
        };
        Some(format!("{}{colon} {value}", words(&item.kind)))
    });
    let unchecked =
        (attempt.checks.state == CheckState::Unchecked).then(|| state(CheckState::Unchecked));
    Vec::from_iter(unchecked.into_iter().chain(told)).join(", ")
}

pub fn review(review: &Review) -> String {
    let mut lines = Vec::from_iter(
        review
            .override_reason
            .as_ref()
            .map(|it| format!("Overridden: {}", it.on_one_line())),
    );
    for reviewer in &review.reviewers {
        lines.push(format!(
            "{}  {}",
            state(&reviewer.state),
            reviewer.agent.headline(60)
        ));
        lines.extend(
            reviewer
                .problem
                .as_ref()
                .map(|problem| indented(with_hint(problem))),
        );
        lines.extend(
            reviewer
                .report
                .as_ref()
                .map(|report| indented(&report.summary)),
        );
        for finding in reviewer.report.iter().flat_map(|report| &report.findings) {
            let line = finding
                .line
                .map(|line| format!(":{line}"))
                .unwrap_or_default();
            let place = finding
                .file_path
                .as_ref()
                .map(|path| format!("{}{line}  ", path.on_one_line()))
                .unwrap_or_default();
            let heading = format!(
                "{}  {place}{}",
                state(&finding.severity),
                finding.title.on_one_line()
            );
            lines.push(indented(format!(
                "{heading}\n{}",
                indented(&finding.details)
            )));
        }
    }
    lines.join("\n")
}

pub fn comment(comment: &Comment) -> String {
    let side = if comment.in_base {
        " (in the base)"
    } else {
        ""
    };
    let place = format!(
        "{}  {}:{}{side}",
        comment.number,
        comment.path.on_one_line(),
        comment.line
    );
    format!(
        "{}\n{}\n{}",
        paint::strong(place),
        indented(paint::faint(format!("> {}", comment.quote))),
        indented(&comment.text)
    )
}

/// What stands between an attempt and its base, a line each.
pub fn obstacles(attempt: &Attempt) -> String {
    let id = &attempt.short_id;
    let is_failed = attempt.checks.state == CheckState::Failed && attempt.worktree_path.is_some();
    let failures = attempt
        .checks
        .run
        .iter()
        .filter(|_| is_failed)
        .flat_map(|run| &run.results)
        .filter(|it| !it.passed());
    let failures =
        failures.map(|it| format!("{id} {} {}", paint::bad("check:"), it.summary.on_one_line()));
    let collisions = attempt.collisions.iter().map(|it| {
        let (how, files) = if it.conflicts.is_empty() {
            ("overlaps", &it.files)
        } else {
            ("will conflict", &it.conflicts)
        };
        format!(
            "{id} {} with {} in {}",
            paint::waiting(how),
            it.short_id,
            listed(files)
        )
    });
    let waits = attempt.waits_for.iter().map(|what| {
        format!(
            "{id} {} {}",
            paint::waiting("waits for"),
            what.on_one_line()
        )
    });
    let ignored = super::attempt::ignored(attempt.snapshot.as_ref())
        .into_iter()
        .map(|line| format!("{id}: {line}"));
    waits
        .chain(failures)
        .chain(collisions)
        .chain(ignored)
        .collect::<Vec<_>>()
        .join("\n")
}
