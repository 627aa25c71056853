//! An attempt as a word, a row, and a page.

use chrono::Utc;

use super::{Step, dollars, duration, evidence, line_counts, next_steps, permission, sections};
use crate::failure::Refusal;
use crate::reply::enums::{AttemptAction, CheckState, EvidenceKind, Remedy};
use crate::reply::{Attempt, AttemptStatus, Landing, LandingState, PermissionRequest, Snapshot};
use crate::terminal::{Table, TerminalSafe, counted, paint, with_hint};

const NAMED_FILES: usize = 20;

/// The status, or a more telling word where one status covers several situations.
pub fn state(attempt: &Attempt) -> String {
    match (attempt.status, attempt.landing_state()) {
        (_, Some(LandingState::Landed)) => paint::good("landed"),
        (_, Some(LandingState::Pending)) => paint::busy("landing"),
        _ if !attempt.permission_requests.is_empty() => paint::waiting("asking"),
        _ if attempt.is_being_proven() && attempt.waits_for.is_some() => paint::waiting("waiting"),
        _ if attempt.is_being_proven() && attempt.checks.state == CheckState::Running => {
            paint::busy("checking")
        }
        _ if attempt.rejected => paint::faint("rejected"),
        (AttemptStatus::Completed, _) => paint::good("accepted"),
        (status @ AttemptStatus::Reviewing, _) => paint::good(status),
        (status @ (AttemptStatus::Provisioning | AttemptStatus::Running), _) => paint::busy(status),
        (status @ AttemptStatus::Interrupted, _) => paint::waiting(status),
        (status @ AttemptStatus::Failed, _) => paint::bad(status),
        (status @ (AttemptStatus::Queued | AttemptStatus::Cancelled), _) => paint::faint(status),
    }
}

pub fn changes(attempt: &Attempt) -> String {
    changes_in(attempt.snapshot.as_ref())
}

pub fn changes_in(snapshot: Option<&Snapshot>) -> String {
    match snapshot {
        Some(it) if it.files > 0 => {
            format!(
                "{} {}",
                counted(it.files, "file"),
                line_counts(it.additions, it.deletions)
            )
        }
        Some(_) => "no changes".into(),
        None => "-".into(),
    }
}

/// What the agent wrote that git ignores, a line for what is kept and one for what is not.
pub fn ignored(snapshot: Option<&Snapshot>) -> Vec<String> {
    let lists = snapshot.into_iter().flat_map(|it| {
        [
            ("Ignored by git, so kept but not in the result", &it.ignored),
            ("Ignored by git, and too large to keep", &it.too_large),
        ]
    });
    let line = |(what, names): (&str, &Vec<TerminalSafe>)| {
        let more = if names.len() > NAMED_FILES {
            format!(" and {} more", names.len() - NAMED_FILES)
        } else {
            String::new()
        };
        format!(
            "{what}: {}{more}",
            super::listed(&names[..names.len().min(NAMED_FILES)])
        )
    };
    lists
        .filter(|(_, names)| !names.is_empty())
        .map(line)
        .collect()
}

pub fn time_taken(attempt: &Attempt) -> String {
    let end = attempt.ended_at.unwrap_or_else(Utc::now);
    attempt
        .started_at
        .map_or("-".into(), |start| duration(end - start))
}

pub fn cost(usd: Option<&str>) -> String {
    usd.map_or_else(|| paint::faint("unknown"), dollars)
}

pub fn table(attempts: &[Attempt]) -> String {
    let mut table = Table::new([
        "ATTEMPT", "STATUS", "CHANGES", "EVIDENCE", "TIME", "COST", "AGENT",
    ]);
    for it in attempts {
        table.row([
            paint::strong(&it.short_id),
            state(it),
            changes(it),
            if it.snapshot.is_some() {
                evidence::in_brief(it)
            } else {
                "-".into()
            },
            time_taken(it),
            cost(it.cost_usd.as_deref()),
            it.task_key
                .as_ref()
                .map(|key| format!("[{}] ", key.headline(40)))
                .unwrap_or_default()
                + &it.agent.headline(60),
        ]);
    }
    if attempts.is_empty() {
        String::new()
    } else {
        table.fitted()
    }
}

/// What went wrong for it, or waits for an answer.
pub fn concerns(attempt: &Attempt) -> String {
    let problems = concerns_of(
        &attempt.short_id,
        attempt.failure.as_ref(),
        attempt.landing.as_ref(),
        &attempt.permission_requests,
    );
    sections(
        [problems, evidence::obstacles(attempt)]
            .into_iter()
            .chain(attempt.pull_request.iter().map(super::forge::pull_line)),
    )
}

pub(super) fn concerns_of(
    id: &str,
    failure: Option<&Refusal>,
    landing: Option<&Landing>,
    requests: &[PermissionRequest],
) -> String {
    let landing = landing.and_then(|landing| landing.problem.as_ref());
    let problems = [("failed:", failure), ("did not land:", landing)].into_iter();
    let problems = problems
        .filter_map(|(what, it)| Some(format!("{id} {} {}", paint::bad(what), with_hint(it?))));
    sections(problems.chain(requests.iter().map(permission::with_command)))
}

/// What to do next, of all that the server allows.
pub fn steps(attempt: &Attempt) -> Vec<Step> {
    let is_allowed = |(line, _): &Step| {
        let verb = line.split(' ').next().unwrap_or_default();
        match AttemptAction::from(verb.to_uppercase()) {
            // It is no action, or only reads the last outcome of one.
            AttemptAction::Unlisted(_) => true,
            _ if line.contains(" --last") => true,
            action => attempt.allowed_actions.contains(&action),
        }
    };
    advice(attempt).into_iter().filter(is_allowed).collect()
}

fn advice(attempt: &Attempt) -> Vec<Step> {
    let step =
        |verb: &str, rest: &str, effect| (format!("{verb} {}{rest}", attempt.short_id), effect);
    match attempt.status {
        AttemptStatus::Reviewing if attempt.is_being_proven() => {
            vec![step("watch", "", "wait for its evidence")]
        }
        AttemptStatus::Reviewing if attempt.unproven.is_some() => {
            let obstacle = attempt
                .obstacle()
                .and_then(|item| Some((item.remedy.as_ref()?, &item.kind)));
            let (verb, effect) = match obstacle {
                Some((Remedy::Fix, EvidenceKind::Review)) => ("review --last", "read the findings"),
                Some((Remedy::Fix, _)) => ("check --last", "read what failed"),
                Some((Remedy::ResolveConflicts, _)) => {
                    ("fix", "have the agent remove the conflict markers")
                }
                Some((Remedy::Review, _)) => ("review", "ask for a verdict"),
                Some((Remedy::Confirm, _)) => {
                    return vec![
                        step("diff", "", "see what it changed"),
                        step("accept", " --override REASON", "confirm it"),
                    ];
                }
                _ => ("check", "check what it holds now"),
            };
            let fix = verb
                .ends_with("--last")
                .then(|| step("fix", "", "hand that to the agent"));
            [step(verb, "", effect)]
                .into_iter()
                .chain(fix)
                .chain([step("diff", "", "see what it changed")])
                .collect()
        }
        AttemptStatus::Reviewing => vec![
            step("diff", "", "see what it changed"),
            match attempt.failed_rival_tests {
                0 => step("send", " TEXT", "ask for more"),
                _ => step("fix", "", "hand it the rivals' tests that it fails"),
            },
            step("accept", "", "take it as it is"),
        ],
        AttemptStatus::Completed if attempt.landing_state() == Some(LandingState::Landed) => vec![],
        AttemptStatus::Completed if attempt.landing.as_ref().is_some_and(Landing::needs_update) => {
            vec![step(
                "update",
                "",
                "bring its base in, and let the agent resolve it",
            )]
        }
        AttemptStatus::Completed => vec![step("land", "", "commit it to its base branch")],
        AttemptStatus::Failed if attempt.rejected => vec![],
        AttemptStatus::Failed | AttemptStatus::Interrupted => vec![
            step("logs", "", "see what happened"),
            step("resume", "", "try again in the same worktree"),
            step(
                "reassign",
                " --agent NAME",
                "start afresh with another agent",
            ),
        ],
        AttemptStatus::Cancelled => vec![],
        AttemptStatus::Queued | AttemptStatus::Provisioning | AttemptStatus::Running => {
            vec![
                step("watch", "", "follow it"),
                step("logs", " --follow", "read along"),
            ]
        }
    }
}

/// How it stands after a command has acted on it.
pub fn summary(attempt: &Attempt) -> String {
    let said = attempt
        .activity
        .as_ref()
        .filter(|_| attempt.status == AttemptStatus::Reviewing);
    let said = said
        .map(|activity| format!("\n{}", paint::faint(activity.headline(200))))
        .unwrap_or_default();
    let proof = if attempt.has_result() {
        format!("  {}", evidence::in_brief(attempt))
    } else {
        String::new()
    };
    let line = format!(
        "{}  {}  {}{proof}{said}",
        paint::strong(&attempt.short_id),
        state(attempt),
        changes(attempt)
    );
    let standing = evidence::standing(attempt)
        .map(|line| format!("\n{line}"))
        .unwrap_or_default();
    sections([
        line + &standing,
        evidence::obstacles(attempt),
        next_steps(steps(attempt)),
    ])
}

pub fn page(attempt: &Attempt) -> String {
    let landed = attempt
        .landing
        .as_ref()
        .and_then(|landing| landing.commit.clone());
    let mut table = Table::without_header();
    for (label, value) in [
        ("Agent", Some(attempt.agent.headline(200))),
        ("Model", attempt.model.as_ref().map(ToString::to_string)),
        (
            "Base",
            Some(format!(
                "{} at {:.12}",
                attempt.base_branch, attempt.base_commit
            )),
        ),
        ("Branch", Some(attempt.branch.to_string())),
        (
            "Worktree",
            attempt
                .worktree_path
                .as_ref()
                .map(|path| path.on_one_line()),
        ),
        (
            "Ports",
            attempt
                .ports
                .as_ref()
                .map(|ports| format!("{}-{}", ports.first, ports.last)),
        ),
        ("Changes", Some(changes(attempt))),
        (
            "Tree",
            attempt
                .accepted_tree
                .clone()
                .or_else(|| Some(attempt.snapshot.as_ref()?.tree.clone())),
        ),
        ("Evidence", Some(evidence::in_brief(attempt))),
        ("Standing", evidence::standing(attempt)),
        (
            "Stage",
            attempt.checks.run.as_ref().and_then(evidence::stage),
        ),
        (
            "Undone",
            attempt
                .checks
                .run
                .as_ref()
                .and_then(|run| run.undone_commit.as_ref())
                .map(|commit| {
                    format!("what was written during its checks is in commit {commit:.12}")
                }),
        ),
        (
            "Override",
            attempt
                .r#override
                .as_ref()
                .map(|it| it.reason.headline(200)),
        ),
        (
            "Task",
            attempt.task_key.as_ref().map(|key| key.on_one_line()),
        ),
        (
            "Comments",
            (!attempt.comments.is_empty())
                .then(|| format!("{} not sent yet", attempt.comments.len())),
        ),
        ("Landed as", landed),
        ("Time", Some(time_taken(attempt))),
        (
            "Tokens",
            Some(format!(
                "{} in, {} out",
                attempt.input_tokens, attempt.output_tokens
            )),
        ),
        ("Cost", Some(cost(attempt.cost_usd.as_deref()))),
        (
            "Estimate",
            attempt.cost_is_estimate.then(|| {
                "a subscription pays, a model has no price, or a call reported nothing".into()
            }),
        ),
        (
            "Unpriced",
            (attempt.unpriced_tokens != "0").then(|| format!("{} tokens", attempt.unpriced_tokens)),
        ),
        ("Resumes", attempt.resumes_at.map(super::local_time)),
        (
            "Last",
            attempt
                .activity
                .as_ref()
                .map(|activity| activity.headline(200)),
        ),
        (
            "Rejected",
            attempt
                .rejection_reason
                .as_ref()
                .map(|reason| reason.headline(200)),
        ),
    ] {
        if let Some(value) = value {
            table.row([paint::faint(label), value]);
        }
    }
    let heading = format!(
        "{}  {}\n{}",
        paint::strong(&attempt.short_id),
        state(attempt),
        table.whole()
    );
    sections([
        heading,
        evidence::examination(attempt),
        evidence::review(&attempt.review),
        concerns(attempt),
        next_steps(steps(attempt)),
    ])
}
