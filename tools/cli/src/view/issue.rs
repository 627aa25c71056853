//! An issue as a page, and many as a board.

use clap::ValueEnum;

use super::{listed, local_time, sections, state};
use crate::reply::enums::IssueStatus;
use crate::reply::{Issue, IssueChange, IssueColumn, IssueComment, IssueItem};
use crate::terminal::{Table, TerminalSafe, indented, paint};

pub fn board(issues: &[Issue]) -> String {
    let mut table = Table::new([
        "COLUMN", "ISSUE", "PRIORITY", "FLIGHT", "OWNER", "LABELS", "TITLE",
    ]);
    for column in IssueColumn::value_variants() {
        for issue in issues.iter().filter(|issue| issue.column == *column) {
            let waits = if issue
                .blocked_by
                .iter()
                .any(|it| it.status != IssueStatus::Done)
            {
                "(blocked) "
            } else {
                ""
            };
            table.row([
                column.to_string(),
                issue.ticket.clone(),
                issue.priority.to_string(),
                issue
                    .flight
                    .as_ref()
                    .map_or("-", |flight| &flight.short_id)
                    .to_owned(),
                issue
                    .owner
                    .as_ref()
                    .map_or("-".into(), TerminalSafe::on_one_line),
                if issue.labels.is_empty() {
                    "-".into()
                } else {
                    listed(&issue.labels)
                },
                format!("{waits}{}", issue.title.headline(200)),
            ]);
        }
    }
    table.fitted()
}

/// Each is a ticket and its status.
pub fn linked<'a>(issues: impl Iterator<Item = (&'a String, &'a IssueStatus)>) -> String {
    Vec::from_iter(issues.map(|(ticket, status)| format!("{ticket} ({})", state(status))))
        .join(", ")
}

fn checklist(name: &str, items: &[IssueItem]) -> String {
    let line = |it: &IssueItem| {
        format!(
            "\n  [{}] {}. {}",
            if it.checked { 'x' } else { ' ' },
            it.number,
            it.text.on_one_line()
        )
    };
    if items.is_empty() {
        String::new()
    } else {
        paint::strong(name) + &items.iter().map(line).collect::<String>()
    }
}

pub fn page(issue: &Issue) -> String {
    let name = |name: &Option<TerminalSafe>| {
        name.as_ref()
            .map(TerminalSafe::on_one_line)
            .unwrap_or_default()
    };
    let facts = [
        ("priority", issue.priority.to_string()),
        ("labels", listed(&issue.labels)),
        ("epic", name(&issue.epic)),
        ("owner", name(&issue.owner)),
        (
            "Flight",
            issue
                .flight
                .as_ref()
                .map(|flight| flight.short_id.clone())
                .unwrap_or_default(),
        ),
        (
            "conversation",
            issue.conversation_id.clone().unwrap_or_default(),
        ),
        (
            "from",
            issue
                .source
                .as_ref()
                .map(|source| source.url.on_one_line())
                .unwrap_or_default(),
        ),
        (
            "blocked by",
            linked(issue.blocked_by.iter().map(|it| (&it.ticket, &it.status))),
        ),
        (
            "blocks",
            linked(issue.blocks.iter().map(|it| (&it.ticket, &it.status))),
        ),
    ];
    let facts = facts
        .iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| format!("\n{} {value}", paint::faint(format!("{name}:"))));
    let status = state(if issue.deleted {
        "DELETED"
    } else {
        issue.status.as_ref()
    });
    sections([
        format!(
            "{}  {status}  {}{}",
            paint::strong(&issue.ticket),
            issue.title.headline(200),
            facts.collect::<String>()
        ),
        issue.description.to_string().trim().to_owned(),
        checklist("Acceptance criteria", &issue.criteria),
        checklist("Steps", &issue.steps),
    ])
}

pub fn comment(it: &IssueComment) -> String {
    format!(
        "{}  {}\n{}",
        paint::strong(it.author.on_one_line()),
        paint::faint(local_time(it.at)),
        indented(it.body.to_string().trim_end())
    )
}

pub fn history(changes: &[IssueChange]) -> String {
    let mut table = Table::without_header();
    for it in changes {
        table.row([
            paint::faint(local_time(it.at)),
            it.actor.on_one_line(),
            it.summary.on_one_line(),
        ]);
    }
    table.fitted()
}
