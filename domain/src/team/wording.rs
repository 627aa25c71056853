//! What a role is told: once about the team, and then with each call.

use super::{Call, CallKind, CallUpdate, DeliveryDetails, Role};
use crate::issue::Issue;

/// How many characters the answers that come together share.
const ANSWERS: usize = 12_000;

pub fn introduction(name: &str, template: Option<super::Template>, has_tools: bool) -> String {
    let means = match has_tools {
        true => "Use the `flightdeck` tools to work with the others. `call_role`",
        false => {
            "Run `$FLIGHTDECK_PROGRAM team --help` to see how to work with the others. `team call`"
        }
    };
    let template = template.map(|template| format!("\n\n{}", template.instructions()));
    format!(
        "You are `{}`, one role in a team of agents. Each turn is one call to you, and what you say in it is your \
         answer, which goes to whoever asked.\n\n\
         {means} returns at once: end your turn after it, and \
         you get another with the answers. Never poll for them. Your files are your own, so to show your work to \
         another role, call it with the kind HANDOFF. Merge, push and deploy nothing: a person lands the result.{}",
        name,
        template.unwrap_or_default(),
    )
}

pub fn heading(call: &Call) -> String {
    format!(
        "[Team · {} · {} · from {}]",
        call.request.kind, call.request.short_id, call.request.asker
    )
}

pub fn roster<'a>(others: impl IntoIterator<Item = &'a Role>) -> Option<String> {
    let members = others.into_iter().filter(|role| role.enabled);
    let lines = String::from_iter(
        members.map(|role| format!("\n- {} {}", role.name, role.settings.responsibility())),
    );
    (!lines.is_empty()).then(|| format!("## The other roles\n{lines}"))
}

pub fn task(task: &Issue) -> String {
    let items = task.items.iter().map(|it| {
        format!(
            "\n- [{}] {} {}: {}",
            if it.checked { 'x' } else { ' ' },
            it.kind,
            it.number,
            it.text.inline()
        )
    });
    format!(
        "## Task {}: {}\n\nIts owner is {}, who closes it or passes it on.\n\n{}{}",
        task.card.ticket,
        task.card.title.inline(),
        task.owner.as_ref().map_or("nobody", |owner| owner.inline()),
        task.card.description.inline(),
        String::from_iter(items),
    )
}

pub fn delivery(details: &DeliveryDetails, patch: &str) -> String {
    let files = details
        .artifacts
        .iter()
        .map(|it| format!("\nArtifact {}: `git cat-file blob {}`", it.name, it.blob));
    format!(
        "## Delivery {} from {}\n\nYour folder holds exactly its commit {}, which builds on {}.\n\n{}{}\n\n````diff\n{patch}````",
        details.short_id,
        details.author,
        details.result.commit,
        details.result.base,
        details.summary.inline(),
        String::from_iter(files),
    )
}

pub fn task_returns(task: &Issue) -> String {
    format!(
        "The last turn on {} ended, and it was neither closed nor passed on. Close it, pass it on, or mark it as blocked.",
        task.card.ticket
    )
}

/// One call that its asker is told of.
pub struct Report<'a> {
    pub call: &'a Call,
    pub news: CallUpdate,
    pub role: &'a str,
    pub answer: &'a str,
    pub delivery: Option<&'a DeliveryDetails>,
}

/// Keeps the start, and a shorter end.
fn shortened(text: &str, most: usize) -> String {
    let letters = Vec::from_iter(text.chars());
    let head = most * 65 / 100;
    if letters.len() <= most {
        return text.to_owned();
    }
    let start = String::from_iter(&letters[..head]);
    let end = String::from_iter(&letters[letters.len() - (most - head)..]);
    format!("{start}\n[The middle is left out. `read_call` gives all of it.]\n{end}")
}

/// The turn in which a call goes on. `open` are its calls that have still not ended.
pub fn continuation(call: &Call, asked: &str, reports: &[Report<'_>], open: &[&Call]) -> String {
    let mut parts = vec![
        format!("[Team · answers · {}]", call.request.short_id),
        format!(
            "You were asked by {}: {}",
            call.request.asker,
            crate::headline(asked, 300)
        ),
    ];
    parts.extend(
        call.wait
            .note
            .as_ref()
            .map(|note| format!("You noted: {}", note.inline())),
    );
    for Report {
        call,
        news,
        role,
        answer,
        delivery,
    } in reports
    {
        let what = match (news, call.state, call.started) {
            (CallUpdate::Ended, super::CallState::Succeeded, _) => "answered",
            (CallUpdate::Ended, super::CallState::Failed, _) => "failed at",
            (CallUpdate::Ended, ..) => "was called off from",
            (_, _, Some(_)) => "has outlasted the timeout of",
            (_, _, None) => "has not been able to start on",
        };
        let handed = delivery.map(|it| {
            format!(
                ", with delivery {} of commit {}",
                it.short_id, it.result.commit
            )
        });
        let answer = shortened(answer, ANSWERS / reports.len());
        parts.push(format!(
            "## {role} {what} {}{}\n\n{answer}",
            call.request.short_id,
            handed.unwrap_or_default()
        ));
    }
    if !open.is_empty() {
        let open =
            Vec::from_iter(open.iter().map(|call| call.request.short_id.as_str())).join(", ");
        parts.push(format!(
            "Still open: {open}. End your turn to go on waiting, or use `cancel_call`."
        ));
    }
    parts.join("\n\n")
}

/// Whether the text alone is enough for a program that is no model.
pub fn is_plain(call: &Call) -> bool {
    call.request.parent.is_none()
        && matches!(
            call.request.kind,
            CallKind::Post | CallKind::Direct | CallKind::Consult
        )
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_long_answer_keeps_both_of_its_ends() {
        let short = super::shortened(&format!("{}{}", "界".repeat(500), "z".repeat(500)), 100);
        assert_eq!(
            (short.matches('界').count(), short.matches('z').count()),
            (65, 35)
        );
    }
}
