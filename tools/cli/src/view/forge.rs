//! Forge connections, mirrors and pull requests, in words.

use chrono::{DateTime, Utc};

use super::{listed, local_time, lowercase, next_steps, sections, state};
use crate::failure::Refusal;
use crate::reply::enums::{MirrorSide, PullRequestReview, PullRequestState};
use crate::reply::{Forge, ForgeDelivery, Mirror, PullBrief, PullRequest, Trigger};
use crate::terminal::{Table, TerminalSafe, indented, paint, with_hint};

fn line(text: &Option<TerminalSafe>) -> String {
    text.as_ref().map_or("-".into(), TerminalSafe::on_one_line)
}

fn numbered(number: Option<u64>) -> String {
    number.map_or("-".into(), |number| format!("#{number}"))
}

fn trouble(problem: Option<&Refusal>) -> String {
    problem
        .map(|problem| format!("{} {}", paint::bad("problem:"), with_hint(problem)))
        .unwrap_or_default()
}

fn checked(at: Option<DateTime<Utc>>) -> String {
    at.map(|at| paint::faint(format!("  checked {}", local_time(at))))
        .unwrap_or_default()
}

pub fn list(forges: &[Forge]) -> String {
    let mut table = Table::new(["FORGE", "KIND", "REPOSITORY", "URL", "DOES"]);
    for it in forges {
        let does = [
            it.removed.then(|| "removed".to_owned()),
            it.rate_limited_until
                .map(|until| paint::waiting(format!("rate limited until {}", local_time(until)))),
            it.webhook_secret
                .as_ref()
                .map(|_| format!("/webhooks/{}", it.name)),
            it.publishes.then(|| "publishes".to_owned()),
            (!it.relay_from.is_empty()).then(|| format!("relays from {}", listed(&it.relay_from))),
            it.rule
                .as_ref()
                .map(|rule| format!("launches on `{}`", rule.label.on_one_line())),
        ];
        let does = Vec::from_iter(does.into_iter().flatten()).join("; ");
        table.row([
            paint::strong(&it.name),
            lowercase(&it.kind),
            it.repository.on_one_line(),
            it.url.on_one_line(),
            does,
        ]);
    }
    table.whole()
}

pub fn page(forge: &Forge, triggers: &[Trigger]) -> String {
    let secrets = format!(
        "token: {}\nwebhook secret: {}",
        forge.token.on_one_line(),
        line(&forge.webhook_secret)
    );
    let rule = forge.rule.iter().map(|rule| {
        let label = rule.label.on_one_line();
        let path = rule.project_path.on_one_line();
        let what = format!(
            "`{label}` from {} launches {} in {path}",
            listed(&rule.users),
            listed(&rule.agents)
        );
        sections([
            what + &checked(rule.checked_at),
            trouble(rule.problem.as_ref()),
        ])
    });
    let mut table = Table::new(["WHEN", "ISSUE", "USER", "OUTCOME"]);
    for it in triggers {
        let outcome = it.flight_id.clone().or(it
            .problem
            .as_ref()
            .map(|problem| paint::bad(problem.message.on_one_line())));
        table.row([
            local_time(it.at),
            numbered(Some(it.number)),
            it.user.on_one_line(),
            outcome.unwrap_or("launching".into()),
        ]);
    }
    let launches = if triggers.is_empty() {
        String::new()
    } else {
        table.whole()
    };
    sections(
        [list(std::slice::from_ref(forge)), secrets]
            .into_iter()
            .chain(rule)
            .chain([launches]),
    )
}

pub fn deliveries(deliveries: &[ForgeDelivery]) -> String {
    let mut table = Table::new(["WHEN", "EVENT", "ACTION", "ABOUT", "SENDER", "OUTCOME"]);
    for it in deliveries {
        let outcome = it.ignored.as_ref().map_or(paint::good("accepted"), |why| {
            paint::faint(format!("ignored: {why}"))
        });
        table.row([
            local_time(it.at),
            it.event.on_one_line(),
            line(&it.action),
            numbered(it.number),
            line(&it.sender),
            outcome,
        ]);
    }
    table.fitted()
}

pub fn mirror(flight: &str, mirror: &Mirror) -> String {
    let repository = mirror.repository.on_one_line();
    let milestone = line(&mirror.milestone);
    let head = format!(
        "{}  {}  {repository}, milestone {milestone}{}",
        paint::strong(flight),
        state(&mirror.state),
        checked(mirror.checked_at)
    );
    let mut table = Table::new(["TASK", "ISSUE", "STATE", "MIRROR", "LABELS", "TITLE"]);
    for it in &mirror.issues {
        let open = it
            .closed
            .map_or("-", |closed| if closed { "closed" } else { "open" });
        table.row([
            line(&it.task_key),
            numbered(it.number),
            open.into(),
            state(&it.state),
            listed(&it.labels),
            line(&it.title),
        ]);
    }
    let conflicts = mirror.conflicts.iter().map(|it| {
        let side = |name: &str, side: MirrorSide, value: &TerminalSafe| {
            let verdict = if it.winner == side {
                paint::good("won ")
            } else {
                paint::bad("lost")
            };
            format!("\n  {verdict} {name} {}", value.on_one_line())
        };
        let place = it
            .issue_number
            .map(|number| format!(" of #{number}"))
            .unwrap_or_default();
        let head = format!(
            "{} the {}{place}",
            paint::waiting(format!("conflict {}:", it.number)),
            lowercase(&it.field)
        );
        head + &side("here: ", MirrorSide::Local, &it.local_value)
            + &side("forge:", MirrorSide::Host, &it.host_value)
    });
    let problems = mirror
        .problem
        .iter()
        .chain(mirror.issues.iter().filter_map(|it| it.problem.as_ref()));
    let steps = (!mirror.conflicts.is_empty()).then(|| {
        (
            format!("mirror ack {flight}"),
            "take the conflicts off this list",
        )
    });
    let rest = problems
        .map(|it| trouble(Some(it)))
        .chain(conflicts)
        .chain([next_steps(Vec::from_iter(steps))]);
    sections([head, table.fitted()].into_iter().chain(rest))
}

pub fn pull_line(it: &PullBrief) -> String {
    let standing = [
        Some(state(if it.draft && it.state == PullRequestState::Open {
            "DRAFT"
        } else {
            it.state.as_ref()
        })),
        (it.review != PullRequestReview::None).then(|| state(&it.review)),
        it.ci.as_ref().map(|ci| format!("CI {}", state(ci))),
    ];
    let standing = Vec::from_iter(standing.into_iter().flatten()).join(", ");
    let url = it.url.as_ref().map(TerminalSafe::on_one_line);
    let line = format!(
        "{} pull request {}  {standing}  {}",
        it.subject,
        numbered(it.number),
        url.unwrap_or_default()
    );
    sections([line.trim_end().to_owned(), trouble(it.problem.as_ref())])
}

pub fn pull(it: &PullRequest) -> String {
    let pushed = it
        .pushed_commit
        .as_ref()
        .map(|commit| format!(" at {commit:.12}"))
        .unwrap_or_default();
    let mut facts = vec![format!(
        "{}{pushed}, for {}{}",
        it.branch.on_one_line(),
        it.base_branch.on_one_line(),
        checked(it.checked_at)
    )];
    facts.extend(it.merge_commit.as_ref().map(|commit| {
        format!(
            "merged by {} as {}",
            line(&it.merged_by),
            commit.on_one_line()
        )
    }));
    let theirs = it
        .head_commit
        .as_ref()
        .map(TerminalSafe::on_one_line)
        .filter(|head| Some(head) != it.pushed_commit.as_ref());
    facts.extend(theirs.map(|head| {
        format!("the forge has it at {head:.12}. A merge of that does not count as a landing")
    }));
    facts.extend(
        (!it.followed && it.merge_commit.is_none()).then(|| "no longer followed".to_owned()),
    );
    facts.extend(
        it.checks
            .iter()
            .map(|check| format!("  {}  {}", state(&check.state), check.name.on_one_line())),
    );
    let comments = it.comments.iter().map(|it| {
        let place = it
            .path
            .as_ref()
            .map(|path| format!("  {}:{}", path.on_one_line(), it.line.unwrap_or_default()));
        format!(
            "{}  {}{}\n{}",
            paint::strong(it.author.on_one_line()),
            paint::faint(&it.id),
            place.unwrap_or_default(),
            indented(&it.body)
        )
    });
    let can_send = it.followed && !it.comments.is_empty() && it.brief.subject.starts_with('A');
    let send = can_send.then(|| {
        (
            format!("pr send {}", it.brief.subject),
            "hand these comments to the agent",
        )
    });
    let ack = (!it.comments.is_empty())
        .then(|| (format!("pr ack {}", it.brief.subject), "mark them as read"));
    let steps = send.into_iter().chain(ack);
    sections(
        [pull_line(&it.brief), facts.join("\n")]
            .into_iter()
            .chain(comments)
            .chain([next_steps(Vec::from_iter(steps))]),
    )
}
