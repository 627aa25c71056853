//! A team, in words.

use super::{dollars, line_counts, local_time, lowercase, sections, state};
use crate::reply::enums::{AuthorKind, Availability, CallNews};
use crate::reply::team::{
    Call, CallBrief, Delivery, File, Fixed, Message, ProposedRole, Reminder, Role, Task, Update,
};
use crate::terminal::{Table, TerminalSafe, counted, indented, paint, with_hint};

fn or_dash(text: Option<String>) -> String {
    text.unwrap_or_else(|| paint::faint("-"))
}

pub fn roles(roles: &[Role]) -> String {
    let mut table = Table::new(["ROLE", "IS", "STATE", "QUEUE", "QUOTA", "COST", "AGENT"]);
    for role in roles {
        let effort = role
            .effort
            .as_ref()
            .map(|effort| format!(" ({} effort)", lowercase(effort)))
            .unwrap_or_default();
        table.row([
            paint::strong(&role.name),
            role.template
                .as_ref()
                .map_or_else(|| lowercase(&role.kind), lowercase)
                .replace('_', "-"),
            state(&role.availability.state),
            role.queue.len().to_string(),
            or_dash(
                role.quota
                    .as_ref()
                    .and_then(|quota| quota.used_percent)
                    .map(|used| format!("{used}% used")),
            ),
            or_dash(role.cost_usd.as_deref().map(dollars)),
            role.agent.on_one_line() + &effort,
        ]);
    }
    table.fitted()
}

pub fn role(role: &Role) -> String {
    if role.availability.state == Availability::Removed {
        return format!(
            "{} is off the team. `flightdeck delivery list` has any work of its own.",
            role.name
        );
    }
    let place = format!(
        "It works in {} of {}.",
        if role.shared {
            "the checkout"
        } else {
            "its own worktree"
        },
        role.repository
            .as_ref()
            .map_or("the project's repository".into(), |name| format!(
                "the repository {name}"
            ))
    );
    let queue = Vec::from_iter(role.current_call.iter().chain(&role.queue));
    sections([
        roles(std::slice::from_ref(role)),
        format!("{}\n{place}", role.responsibility)
            .trim()
            .to_owned(),
        role.availability
            .problem
            .as_ref()
            .map(with_hint)
            .unwrap_or_default(),
        if queue.is_empty() {
            String::new()
        } else {
            calls_of(&queue)
        },
    ])
}

/// An agent's line is shown whole, since to confirm it is to have it run.
pub fn proposal(roles: &[ProposedRole]) -> String {
    let each = roles.iter().map(|it| {
        let purpose = it
            .responsibility
            .as_ref()
            .map(TerminalSafe::on_one_line)
            .or(it.template.as_ref().map(lowercase));
        format!(
            "{}  {}\n{}",
            paint::strong(&it.name),
            purpose.unwrap_or_default(),
            indented(&it.agent)
        )
    });
    format!(
        "The manager proposes:\n{}",
        indented(Vec::from_iter(each).join("\n"))
    )
}

fn calls_of(calls: &[&CallBrief]) -> String {
    let mut table = Table::new(["CALL", "KIND", "STATE", "FROM", "TO", "TEXT"]);
    for it in calls {
        let from = it.asker.on_one_line();
        let to = it.role.name.on_one_line();
        table.row([
            paint::strong(&it.short_id),
            lowercase(&it.kind),
            state(&it.state),
            from,
            to,
            it.message.text.headline(200),
        ]);
    }
    table.fitted()
}

pub fn calls(calls: &[Call]) -> String {
    calls_of(&Vec::from_iter(calls.iter().map(|call| &call.brief)))
}

pub fn fixed(delivery: &Fixed) -> String {
    format!(
        "delivery {} of commit {:.12}",
        delivery.short_id, delivery.commit
    )
}

/// What has come of it so far.
fn outcome(call: &Call) -> String {
    let answer = call
        .problem
        .as_ref()
        .map(with_hint)
        .or(call.answer.as_ref().map(|answer| answer.text.to_string()));
    let lines = [
        call.blocked_by
            .as_ref()
            .map(|why| format!("{} {why}", paint::waiting("Blocked:"))),
        call.overdue
            .then(|| paint::waiting("It has outlasted its timeout.")),
        answer,
        call.answer
            .as_ref()
            .and_then(|answer| answer.delivery.as_ref())
            .map(|it| format!("+ {}", fixed(it))),
    ];
    Vec::from_iter(lines.into_iter().flatten()).join("\n")
}

pub fn call(call: &Call) -> String {
    let handed = call
        .delivery
        .as_ref()
        .map(|it| format!("\n+ {}", fixed(it)))
        .unwrap_or_default();
    let all = Vec::from_iter([&call.brief].into_iter().chain(&call.calls));
    sections([
        calls_of(&all),
        indented(format!("{}{handed}", call.brief.message.text)),
        outcome(call),
    ])
}

pub fn updates(updates: &[Update]) -> String {
    sections(updates.iter().map(|Update { news, call }| {
        let word = if *news == CallNews::Ended {
            state(&call.brief.state)
        } else {
            state(news)
        };
        format!(
            "{}  {}  {word}\n{}",
            paint::strong(&call.brief.role.name),
            call.brief.short_id,
            indented(outcome(call))
        )
    }))
}

fn file(file: &File) -> String {
    format!("+ {} ({} bytes)", file.name.on_one_line(), file.bytes)
}

pub fn message(it: &Message) -> String {
    let author = if it.author_kind == AuthorKind::Platform {
        paint::faint("[Flightdeck]")
    } else {
        paint::strong(&it.author)
    };
    let head = [
        Some(it.short_id.clone()),
        Some(author),
        it.quote
            .as_ref()
            .map(|quote| format!("on {}", quote.short_id)),
        it.needs_person.then(|| paint::waiting("needs you")),
        Some(paint::faint(local_time(it.created_at.0))),
    ];
    let calls = it.calls.iter().map(|call| {
        format!(
            "→ {} {} {}",
            call.role.name,
            call.short_id,
            state(&call.state)
        )
    });
    let rest = it
        .attachments
        .iter()
        .map(file)
        .chain(it.delivery.iter().map(|it| format!("+ {}", fixed(it))))
        .chain(calls);
    let body = Vec::from_iter([it.text.to_string()].into_iter().chain(rest)).join("\n");
    format!(
        "{}\n{}",
        Vec::from_iter(head.into_iter().flatten()).join("  "),
        indented(body)
    )
}

pub fn chat(messages: &[Message]) -> String {
    sections(messages.iter().map(message))
}

pub fn deliveries(deliveries: &[Delivery]) -> String {
    let mut table = Table::new([
        "DELIVERY",
        "BY",
        "COMMIT",
        "CHANGES",
        "ARTIFACTS",
        "SUMMARY",
    ]);
    for it in deliveries {
        table.row([
            paint::strong(&it.short_id),
            it.author.on_one_line(),
            format!("{:.12}", it.commit),
            format!(
                "{} {}",
                counted(it.files, "file"),
                line_counts(it.additions, it.deletions)
            ),
            it.artifacts.len().to_string(),
            it.summary.headline(200),
        ]);
    }
    table.fitted()
}

pub fn delivery(it: &Delivery) -> String {
    let next = format!(
        "`git diff {:.12} {:.12}` shows it, and `flightdeck delivery adopt {}` has it checked for a landing.",
        it.base, it.commit, it.short_id
    );
    sections([
        deliveries(std::slice::from_ref(it)),
        Vec::from_iter(it.artifacts.iter().map(file)).join("\n"),
        next,
    ])
}

pub fn reminders(reminders: &[Reminder]) -> String {
    let mut table = Table::new(["REMINDER", "WHEN", "NEXT", "FOR", "TEXT"]);
    for it in reminders {
        let when = match (
            it.schedule.every_minutes,
            &it.schedule.time,
            &it.schedule.zone,
        ) {
            (Some(minutes), ..) => format!("every {}", counted(minutes, "minute")),
            (_, Some(time), Some(zone)) => {
                format!(
                    "{} {time} {zone}",
                    it.schedule
                        .weekday
                        .as_ref()
                        .map_or("daily".into(), lowercase)
                )
            }
            _ => "once".into(),
        };
        let next = it.next_at.map_or_else(
            || paint::faint(if it.over { "never" } else { "paused" }),
            |at| local_time(at.0),
        );
        table.row([
            paint::strong(&it.short_id),
            when,
            next,
            or_dash(it.role.as_ref().map(|role| role.name.on_one_line())),
            it.text.headline(200),
        ]);
    }
    table.fitted()
}

pub fn tasks(tasks: &[Task]) -> String {
    let mut table = Table::new(["TASK", "STATUS", "OWNER", "STEPS", "TITLE"]);
    for it in tasks {
        let steps = format!(
            "{}/{}",
            it.steps.iter().filter(|step| step.checked).count(),
            it.steps.len()
        );
        table.row([
            paint::strong(&it.ticket),
            state(&it.status),
            or_dash(it.owner.as_ref().map(TerminalSafe::on_one_line)),
            steps,
            it.title.on_one_line(),
        ]);
    }
    table.fitted()
}
