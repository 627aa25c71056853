//! Memories, patterns, notes and briefs.

use flightdeck_domain::memory::note::FOLDER;

use super::{listed, local_time, lowercase, sections, state};
use crate::client::Timestamp;
use crate::reply::memory::{Brief, Hit, Line, Link, Memory, Note, Pattern, Recall, Settings};
use crate::terminal::{self, Table, TerminalSafe, indented, paint};

fn day(Timestamp(at): Timestamp) -> String {
    paint::faint(at.with_timezone(&chrono::Local).date_naive())
}

/// A name and a value a line, for those that have one.
fn facts<const N: usize>(facts: [(&str, String); N]) -> String {
    let mut table = Table::without_header();
    for (name, value) in facts.into_iter().filter(|(_, value)| !value.is_empty()) {
        table.row([paint::faint(name), value]);
    }
    table.whole()
}

pub fn hits(hits: &[Hit]) -> String {
    sections(hits.iter().map(|hit| {
        let title = hit.title.on_one_line();
        let excerpt = hit.excerpt.on_one_line();
        let source = format!(
            "{}  {}  {}",
            paint::strong(hit.name.on_one_line()),
            lowercase(&hit.kind),
            hit.at.map(day).unwrap_or_default()
        );
        let lines = [
            (!excerpt.starts_with(title.trim_end_matches('…'))).then_some(title),
            Some(excerpt),
        ];
        let lines = Vec::from_iter(lines.into_iter().flatten().filter(|line| !line.is_empty()));
        format!("{}\n{}", source.trim_end(), indented(lines.join("\n")))
    }))
}

pub fn memories(memories: &[Memory]) -> String {
    let mut table = Table::new([
        "MEMORY", "KIND", "FROM", "OUTCOME", "LESSONS", "DAY", "TITLE",
    ]);
    for it in memories {
        table.row([
            paint::strong(&it.short_id),
            lowercase(&it.kind),
            it.origin.on_one_line(),
            it.outcome.as_ref().map_or_else(|| paint::faint("-"), state),
            it.lessons.len().to_string(),
            day(it.created_at),
            it.title.on_one_line(),
        ]);
    }
    table.fitted()
}

pub fn memory(it: &Memory) -> String {
    let about = facts([
        (
            "From",
            format!("{} ({})", it.origin.on_one_line(), lowercase(&it.kind)),
        ),
        (
            "Outcome",
            it.outcome.as_ref().map(state).unwrap_or_default(),
        ),
        ("Recorded", local_time(it.created_at.0)),
        ("Tags", listed(&it.tags)),
        (
            "State",
            if it.forgotten {
                paint::waiting("forgotten")
            } else {
                String::new()
            },
        ),
    ]);
    let lessons = Vec::from_iter(
        it.lessons
            .iter()
            .map(|lesson| format!("- {}", lesson.on_one_line())),
    )
    .join("\n");
    let titled = |title: &str, text: String| {
        if text.is_empty() {
            text
        } else {
            format!("{}\n{}", paint::strong(title), indented(text))
        }
    };
    sections([
        format!(
            "{}  {}\n{about}",
            paint::strong(&it.short_id),
            it.title.on_one_line()
        ),
        if it.body == it.title {
            String::new()
        } else {
            it.body.to_string()
        },
        titled(
            "Summary",
            it.summary
                .as_ref()
                .map(|summary| summary.text.to_string())
                .unwrap_or_default(),
        ),
        titled("Lessons", lessons),
    ])
}

pub fn patterns(patterns: &[Pattern]) -> String {
    let mut table = Table::new([
        "PATTERN",
        "CATEGORY",
        "CONFIDENCE",
        "TIMES",
        "STATE",
        "TEXT",
    ]);
    for it in patterns {
        let standing = match (it.retired, it.pinned) {
            (true, _) => paint::faint("retired"),
            (_, true) => paint::good("pinned"),
            _ if it.doubted => paint::faint("not told"),
            _ => paint::faint("-"),
        };
        let confidence = format!("{:.0}%", it.confidence * 100.0);
        let times = it.times.to_string();
        table.row([
            paint::strong(&it.short_id),
            lowercase(&it.category),
            confidence,
            times,
            standing,
            it.text.on_one_line(),
        ]);
    }
    table.whole()
}

pub fn notes(notes: &[Note]) -> String {
    let mut table = Table::new(["FILE", "LINKS", "BACKLINKS", "TITLE", "TAGS"]);
    for it in notes {
        let title = it.title.on_one_line()
            + &if it.archived {
                paint::faint(" (archived)")
            } else {
                String::new()
            };
        let broken = if it.broken_links.is_empty() {
            String::new()
        } else {
            paint::waiting(format!(" +{} broken", it.broken_links.len()))
        };
        table.row([
            it.path.on_one_line(),
            format!("{}{broken}", it.links.len()),
            it.backlinks.len().to_string(),
            title,
            listed(&it.tags),
        ]);
    }
    table.fitted()
}

pub fn note(it: &Note, body: &TerminalSafe) -> String {
    let titles =
        |links: &[Link]| listed(&Vec::from_iter(links.iter().map(|link| link.title.clone())));
    let about = facts([
        ("File", format!("{FOLDER}/{}", it.path.on_one_line())),
        ("Revision", it.revision.clone()),
        ("Tags", listed(&it.tags)),
        (
            "State",
            if it.archived {
                paint::waiting("archived")
            } else {
                String::new()
            },
        ),
        ("Links to", titles(&it.links)),
        ("Linked from", titles(&it.backlinks)),
        ("Broken links", listed(&it.broken_links)),
    ]);
    sections([
        format!("{}\n{about}", paint::strong(it.title.on_one_line())),
        body.to_string(),
    ])
}

pub fn lines(lines: &[Line]) -> String {
    let mut table = Table::new(["KIND", "FROM", "TEXT"]);
    for line in lines {
        table.row([
            lowercase(&line.kind),
            paint::strong(line.origin.on_one_line()),
            line.text.on_one_line(),
        ]);
    }
    table.whole()
}

pub fn brief(brief: Option<&Brief>) -> String {
    let Some(brief) = brief else {
        return paint::faint("No brief: nothing in memory bears on it, or briefs are off.");
    };
    let cut = brief
        .truncated
        .then(|| paint::faint("More was left out, to keep to the budget."));
    sections([brief.text.to_string()].into_iter().chain(cut))
}

pub fn recall(recall: &Recall) -> String {
    let hint = recall.familiar.iter().map(|it| {
        format!(
            "{} {} ({})",
            paint::waiting("This looks familiar:"),
            it.line.text,
            it.line.origin
        )
    });
    sections(hint.chain([brief(recall.brief.as_ref())]))
}

pub fn settings(it: &Settings) -> String {
    let work = match (&it.agent, it.retries_at) {
        (None, _) => String::new(),
        (_, Some(at)) if it.has_work => paint::waiting(format!("goes on at {}", local_time(at.0))),
        _ if it.has_work => paint::busy("at work"),
        _ => "up to date".into(),
    };
    let about = facts([
        (
            "Agent",
            it.agent.as_ref().map_or_else(
                || "none, so there are no summaries and no distilled patterns".into(),
                TerminalSafe::on_one_line,
            ),
        ),
        ("Studies", work),
        (
            "Briefs",
            if it.inject {
                format!("on, up to {} characters", it.budget)
            } else {
                "off".into()
            },
        ),
        (
            "Distils after",
            format!("{} new summaries", it.distil_after),
        ),
        ("Organises at", format!("{} UTC", it.organise_at)),
    ]);
    sections(
        [about].into_iter().chain(
            it.problem
                .iter()
                .map(|problem| format!("The last study failed: {}", terminal::with_hint(problem))),
        ),
    )
}
