//! Starts work from an issue, and closes the issues that a landing fixes.

use flightdeck_domain::issue::{
    Issue, IssueCommand, IssueError, IssueEvent, IssueStatus, ItemKind, Link, Mention,
};
use flightdeck_domain::project::Project;
use flightdeck_domain::token::Scope;
use flightdeck_domain::worktree::{Owner, Worktree};
use flightdeck_domain::{
    CommitId, ConversationId, FlightId, IssueId, Problem, Text, WorktreeId, boxed,
};
use flightdeck_kernel::log::{Done, UnitOfWork};
use flightdeck_kernel::{Caller, Result};
use flightdeck_projections::issue::{IssueFilter, IssueView};
use flightdeck_projections::{Shared, issue};

use super::change_issue;
use super::query::issue_row;
use crate::Core;
use crate::conversation::{NewConversation, open_conversation};
use crate::flight::{
    FlightLaunch, LaunchChecks, LaunchOptions, Launched, launch_new, previous_launch,
};
use crate::text::whole_text;

/// The latest so many go into the brief.
const MOST_COMMENTS: usize = 20;
/// A landing names at most so many issues by itself.
const MOST_NAMED: usize = 1000;

/// What an issue gives the work that is started from it.
struct Brief {
    prompt: String,
    project_path: String,
    warnings: Vec<String>,
}

fn refusal<'a>(verb: &'a str, issue: &Issue) -> impl FnOnce(Problem) -> Problem + 'a {
    let ticket = issue.card.ticket;
    move |problem| problem.prevents(verb, ticket)
}

/// Launches a Flight that is linked to the issue. Any reviewers are held to its criteria too.
#[boxed]
pub async fn launch_issue(
    core: &Core,
    caller: &Caller,
    typed: &str,
    note: Option<String>,
    (launch_options, mut launch_checks): (LaunchOptions, LaunchChecks),
) -> Result<Done<Launched>> {
    let origin = caller.origin(
        Scope::Operate,
        "launchIssue",
        &(typed, &note, &launch_options, &launch_checks),
    )?;
    if let Some(done) = previous_launch(&core.log, &origin).await? {
        return Ok(done);
    }
    let row = issue_row(&core.log, typed).await?;
    let launch = async {
        let issue = &row.issue;
        let card = &row.issue.card;
        if issue.link.is_some() {
            return Err(IssueError::Linked.into());
        }
        let Brief {
            prompt,
            project_path,
            warnings,
        } = brief(core, &row, note).await?;
        if !launch_checks.gate.reviewers.is_empty() {
            launch_checks.gate.criteria.extend(
                issue
                    .items_of(ItemKind::Criterion)
                    .map(|item| item.text.inline().to_owned()),
            );
        }
        let title = Some(card.title_for_work());
        let priority = Some(card.priority);
        let launch = FlightLaunch {
            prompt,
            project_path,
            title,
            priority,
            launch_options,
            launch_checks,
        };
        let mut done = launch_new(core, origin, launch, Some(row.id())).await?;
        done.reply.warnings.extend(warnings);
        Ok(done)
    };
    launch.await.map_err(refusal("launch", &row.issue))
}

/// Starts a conversation in a worktree. It belongs to the issue's Flight, if that has one.
#[boxed]
pub async fn start_issue_conversation(
    core: &Core,
    caller: &Caller,
    typed: &str,
    note: Option<String>,
    launch_options: LaunchOptions,
) -> Result<(Done<ConversationId>, Vec<String>)> {
    let origin = caller.origin(
        Scope::Operate,
        "startIssueConversation",
        &(typed, &note, &launch_options),
    )?;
    if let Some(done) = core.log.previous_reply(&origin).await? {
        return Ok((done, Vec::new()));
    }
    let row = issue_row(&core.log, typed).await?;
    let start = async {
        let Brief {
            prompt: text,
            project_path,
            warnings,
        } = brief(core, &row, note).await?;
        let title = Some(row.issue.card.title_for_work());
        let flight = row.issue.flight().map(FlightId::to_string);
        let new = NewConversation {
            text,
            title,
            project_path,
            worktree: true,
            flight,
            session: None,
            launch_options,
        };
        let (done, more) = open_conversation(core, origin, new, Some(row.id())).await?;
        Ok((done, [more, warnings].concat()))
    };
    start.await.map_err(refusal("start", &row.issue))
}

async fn brief(core: &Core, row: &Shared<IssueView>, note: Option<String>) -> Result<Brief> {
    let issue = &row.issue;
    let card = &row.issue.card;
    issue.ensure_present()?;
    let checklist = |kind| {
        let line = |item: &flightdeck_domain::issue::Item| {
            format!(
                "- [{}] {}",
                if item.checked { 'x' } else { ' ' },
                item.text.inline()
            )
        };
        issue
            .items_of(kind)
            .map(line)
            .collect::<Vec<_>>()
            .join("\n")
    };
    let said = core
        .log
        .history(&row.id, &["issue.commented"], None)
        .await?;
    let mut comments = Vec::new();
    for recorded in &said[said.len().saturating_sub(MOST_COMMENTS)..] {
        if let flightdeck_domain::Event::Issue(IssueEvent::Commented { body }) = &recorded.event {
            comments.push(format!("{}: {}", recorded.envelope.actor, body.inline()));
        }
    }
    let parts = [
        ("", format!("{}: {}", card.ticket, card.title.inline())),
        ("", whole_text(&core.texts, &card.description).await?),
        ("## Acceptance criteria\n\n", checklist(ItemKind::Criterion)),
        ("## Steps\n\n", checklist(ItemKind::Step)),
        ("## Comments\n\n", comments.join("\n\n")),
        ("", note.unwrap_or_default()),
    ];
    let parts = parts
        .iter()
        .filter(|(_, text)| !text.trim().is_empty())
        .map(|(head, text)| format!("{head}{}", text.trim()));

    let blockers = core.log.views::<IssueView>(&issue.blocked_by).await?;
    let open = blockers.iter().filter(|row| row.issue.is_open());
    let project = core.log.row::<Project>(&card.project).await?;
    Ok(Brief {
        prompt: Vec::from_iter(parts).join("\n\n"),
        project_path: project.home().path,
        warnings: open
            .map(|row| {
                format!(
                    "{} is blocked by {}, which is not done",
                    card.ticket, row.issue.card.ticket
                )
            })
            .collect(),
    })
}

pub(crate) async fn link_launch(
    unit: &mut UnitOfWork,
    issue: &IssueId,
    flight: FlightId,
) -> Result<()> {
    change_issue(
        unit,
        issue,
        IssueCommand::Link(Link {
            flight,
            launched: true,
        }),
    )
    .await?;
    change_issue(unit, issue, IssueCommand::Move(IssueStatus::InProgress)).await
}

pub(crate) async fn link_conversation(
    unit: &mut UnitOfWork,
    issue: &IssueId,
    conversation: ConversationId,
) -> Result<()> {
    change_issue(unit, issue, IssueCommand::StartConversation(conversation)).await?;
    change_issue(unit, issue, IssueCommand::Move(IssueStatus::InProgress)).await
}

/// The message of a landing that was given none: its title, and the open issues that it was started from.
#[boxed]
pub async fn message_for(unit: &mut UnitOfWork, id: &WorktreeId, title: Text) -> Result<Text> {
    let filter = match unit.need::<Worktree>(id).await?.plan.owner {
        Owner::Conversation { conversation } => IssueFilter {
            conversation: Some(conversation),
            ..IssueFilter::default()
        },
        Owner::Attempt { .. } | Owner::Integration { .. } => {
            let Some(flight) = unit.flight_of_stream::<Worktree>(id).await? else {
                return Ok(title);
            };
            IssueFilter {
                flight: Some(flight),
                ..IssueFilter::default()
            }
        }
    };
    let mut issues = filter
        .page(unit.connection().await?, None, MOST_NAMED)
        .await?;
    let is_source = |issue: &Issue| {
        filter.flight.is_none() || issue.link.as_ref().is_some_and(|link| link.launched)
    };
    issues.retain(|row| row.issue.is_open() && is_source(&row.issue));
    let fixes: String = issues
        .iter()
        .map(|row| row.issue.card.closing_lines())
        .collect();
    Ok(Text::short(title.inline().to_owned() + &fixes))
}

/// An issue of another project, or one that is done or gone, is passed over.
#[boxed]
pub async fn close_fixed(
    unit: &mut UnitOfWork,
    worktree: &Worktree,
    mentions: Vec<Mention>,
    commit: &CommitId,
) -> Result<()> {
    let mut rows = Vec::new();
    for mention in mentions {
        rows.extend(
            issue::mentioned(unit.connection().await?, &worktree.plan.project, mention).await?,
        );
    }
    for row in rows {
        // A message may name one issue in both ways.
        if !unit.need::<Issue>(&row.id()).await?.is_open() {
            continue;
        }
        let note = Text::short(format!(
            "Fixed by {commit} on {}.",
            worktree.plan.base_branch
        ));
        change_issue(unit, &row.id(), IssueCommand::Comment(note)).await?;
        change_issue(unit, &row.id(), IssueCommand::Move(IssueStatus::Done)).await?;
    }
    Ok(())
}
