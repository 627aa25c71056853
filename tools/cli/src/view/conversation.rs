//! A conversation as a word, a row, and a page.

use chrono::Utc;

use super::attempt::{changes_in, concerns_of, cost};
use super::{Step, duration, next_steps, sections};
use crate::reply::{Conversation, ConversationStatus, LandingState};
use crate::terminal::{Table, TerminalSafe, paint};

fn state(it: &Conversation) -> String {
    match (it.status, it.landing_state()) {
        (_, Some(LandingState::Landed)) => paint::good("landed"),
        (_, Some(LandingState::Pending)) => paint::busy("landing"),
        _ if !it.permission_requests.is_empty() => paint::waiting("asking"),
        (ConversationStatus::Idle | ConversationStatus::Interrupted, None)
            if it.folder.is_none() && it.settled =>
        {
            paint::faint("discarded")
        }
        (status @ ConversationStatus::Idle, _) => paint::good(status),
        (status @ (ConversationStatus::Provisioning | ConversationStatus::Running), _) => {
            paint::busy(status)
        }
        (status @ ConversationStatus::Interrupted, _) => paint::waiting(status),
        (status @ ConversationStatus::Failed, _) => paint::bad(status),
        (status @ ConversationStatus::Queued, _) => paint::faint(status),
    }
}

fn title(it: &Conversation) -> String {
    let title = it
        .title
        .as_ref()
        .map(TerminalSafe::on_one_line)
        .unwrap_or_default();
    if it.aside_of_id.is_some() {
        format!("{} {title}", paint::faint("aside:"))
    } else {
        title
    }
}

pub fn table(conversations: &[Conversation]) -> String {
    let mut table = Table::new([
        "CONVERSATION",
        "STATUS",
        "CHANGES",
        "COST",
        "IDLE",
        "AGENT",
        "TITLE",
    ]);
    for it in conversations {
        table.row([
            paint::strong(&it.short_id),
            state(it),
            changes_in(it.snapshot.as_ref()),
            cost(it.cost_usd.as_deref()),
            duration(Utc::now() - it.updated_at),
            it.agent.headline(30),
            title(it),
        ]);
    }
    table.fitted()
}

fn steps(it: &Conversation) -> Vec<Step> {
    let step = |verb: &str, rest: &str, effect| (format!("{verb} {}{rest}", it.short_id), effect);
    let mut steps = match it.status {
        _ if it.landing_state() == Some(LandingState::Landed) => return vec![],
        _ if !it.settled => return vec![step("watch", "", "follow it")],
        _ if it.role.is_some() => {
            return Vec::from_iter(
                it.role
                    .iter()
                    .map(|role| (format!("ask {} TEXT", role.name), "give its role more work")),
            );
        }
        ConversationStatus::Failed | ConversationStatus::Interrupted => {
            vec![step("resume", "", "try again")]
        }
        _ => vec![step("send", " TEXT", "go on")],
    };
    if it
        .snapshot
        .as_ref()
        .is_some_and(|snapshot| snapshot.files > 0)
    {
        steps.extend([
            step("diff", "", "see what it changed"),
            step("land", "", "commit it to its base branch"),
        ]);
        steps.push(match it.folder {
            Some(_) => step("discard", "", "remove its worktree"),
            None => step("restore", " --to DIR", "bring its work back"),
        });
    }
    steps
}

/// How it stands after a command has acted on it.
pub fn summary(it: &Conversation) -> String {
    let changes = it
        .snapshot
        .as_ref()
        .map(|snapshot| format!("  {}", changes_in(Some(snapshot))))
        .unwrap_or_default();
    sections([
        format!("{}  {}{changes}", paint::strong(&it.short_id), state(it)),
        next_steps(steps(it)),
    ])
}

pub fn page(it: &Conversation) -> String {
    let line = |text: &Option<TerminalSafe>| text.as_ref().map(TerminalSafe::on_one_line);
    let context = it
        .context_window
        .as_ref()
        .map(|window| match &window.size_tokens {
            Some(size) => format!("{} of {size} tokens", window.used_tokens),
            None => format!("{} tokens", window.used_tokens),
        });
    let partial = if it.tokens_are_partial {
        ", as far as the agent reports"
    } else {
        ""
    };
    let mut table = Table::without_header();
    for (label, value) in [
        ("Agent", Some(it.agent.headline(200))),
        ("Profile", line(&it.profile)),
        ("Permissions", Some(it.permissions.to_string())),
        ("Session", line(&it.session_id)),
        (
            if it.has_worktree() {
                "Worktree"
            } else {
                "Folder"
            },
            line(&it.folder),
        ),
        ("Base", line(&it.base_branch)),
        (
            "Changes",
            it.snapshot
                .as_ref()
                .map(|snapshot| changes_in(Some(snapshot))),
        ),
        (
            "Landed as",
            it.landing
                .as_ref()
                .and_then(|landing| landing.commit.clone()),
        ),
        (
            "Turns",
            Some(format!(
                "{} ended, {} waiting",
                it.last_ended_turn, it.waiting_messages
            )),
        ),
        ("Context", context),
        (
            "Tokens",
            Some(format!(
                "{} in, {} out{partial}",
                it.input_tokens, it.output_tokens
            )),
        ),
        ("Cost", Some(cost(it.cost_usd.as_deref()))),
        (
            "Last",
            it.activity.as_ref().map(|activity| activity.headline(200)),
        ),
    ] {
        if let Some(value) = value {
            table.row([paint::faint(label), value]);
        }
    }
    sections([
        format!(
            "{}  {}  {}\n{}",
            paint::strong(&it.short_id),
            state(it),
            title(it),
            table.whole()
        ),
        concerns_of(
            &it.short_id,
            it.failure.as_ref(),
            it.landing.as_ref(),
            &it.permission_requests,
        ),
        next_steps(steps(it)),
    ])
}
