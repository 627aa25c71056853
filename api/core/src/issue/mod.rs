//! Creates, edits, links and deletes issues.

mod query;
mod work;

use flightdeck_domain::flight::Flight;
use flightdeck_domain::issue::{
    Blockers, Card, Issue, IssueChange, IssueColumn, IssueCommand, IssueStatus, Link,
};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, FlightId, IssueId, Problem, ProjectId, Text, boxed, flight};
use flightdeck_kernel::log::{Done, Log, UnitOfWork};
use flightdeck_kernel::{Caller, Origin, Result, id, internal};
use flightdeck_projections::issue::IssueView;
use flightdeck_projections::{Shared, issue};
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Serialize;

pub use self::query::{
    board_at, count_issues, find_issue, follow_issues, issue_history, issue_row, issues,
};
pub use self::work::{close_fixed, launch_issue, message_for, start_issue_conversation};
pub(crate) use self::work::{link_conversation, link_launch};
use crate::Core;
use crate::flight::flight_row;
use crate::host::locate_project;
use crate::project::project_at;
use crate::text::{keep_message, text_or_blank};

/// What is left out stays as it is.
#[derive(Default, Serialize)]
pub struct IssueEdit {
    pub title: Option<String>,
    pub description: Option<String>,
    pub status: Option<IssueStatus>,
    pub change: IssueChange,
    pub add_blockers: Vec<String>,
    pub remove_blockers: Vec<String>,
}

/// An edit whose texts are kept, and whose ids are found.
pub struct Checked {
    title: Option<Text>,
    description: Option<Text>,
    status: Option<IssueStatus>,
    change: IssueChange,
    add_blockers: Vec<IssueId>,
    remove_blockers: Vec<IssueId>,
}

#[boxed]
pub async fn check_edit(core: &Core, edit: IssueEdit) -> Result<Checked> {
    let IssueEdit {
        title,
        description,
        status,
        change,
        add_blockers,
        remove_blockers,
    } = edit;
    let description = match description {
        Some(description) => Some(text_or_blank(&core.texts, "description", description).await?),
        None => None,
    };
    let add_blockers = issue_ids(&core.log, &add_blockers).await?;
    let remove_blockers = issue_ids(&core.log, &remove_blockers).await?;
    Ok(Checked {
        title: title.as_deref().map(flight::title).transpose()?,
        description,
        status,
        change,
        add_blockers,
        remove_blockers,
    })
}

async fn issue_ids(log: &Log, typed: &[String]) -> Result<Vec<IssueId>> {
    let mut ids = Vec::new();
    for typed in typed {
        ids.push(issue_row(log, typed).await?.id());
    }
    Ok(ids)
}

/// Decides against an issue as it stands under the writer's lock, and names it in a refusal.
async fn decide_on_issue<F>(
    log: &Log,
    origin: Origin,
    verb: &str,
    typed: &str,
    decide: F,
) -> Result<Done<IssueId>>
where
    F: for<'a> FnOnce(&'a mut UnitOfWork, Shared<IssueView>) -> BoxFuture<'a, Result<()>>
        + Send
        + 'static,
{
    let row = issue_row(log, typed).await?;
    let id: IssueId = row.id();
    let submitted = log.submit(origin, move |unit| {
        async move {
            let row = unit
                .view(id.as_str())
                .await?
                .ok_or_else(|| internal(format!("{id} has no view")))?;
            decide(unit, row).await.map(|()| id)
        }
        .boxed()
    });
    submitted
        .await
        .map_err(|problem| problem.prevents(verb, row.issue.card.ticket))
}

#[boxed]
pub async fn create_issue(
    core: &Core,
    caller: &Caller,
    project_path: &str,
    edit: IssueEdit,
) -> Result<Done<IssueId>> {
    let origin = caller.origin(Scope::Operate, "createIssue", &(project_path, &edit))?;
    let folder = locate_project(core, None, project_path).await?;
    let edit = check_edit(core, edit).await?;
    let create = core.log.submit(origin, move |unit| {
        async move {
            let project = project_at(unit, folder).await?;
            record_issue(unit, project, edit).await
        }
        .boxed()
    });
    create.await
}

/// With a `revision`, it is refused if the issue has changed since.
#[boxed]
pub async fn edit_issue(
    core: &Core,
    caller: &Caller,
    typed: &str,
    revision: Option<i64>,
    edit: IssueEdit,
) -> Result<Done<IssueId>> {
    let origin = caller.origin(Scope::Operate, "editIssue", &(typed, revision, &edit))?;
    let edit = check_edit(core, edit).await?;
    decide_on_issue(&core.log, origin, "edit", typed, move |unit, row| {
        async move {
            if let Some(seen) = revision.filter(|seen| *seen != row.version) {
                let message = format!("it is at revision {}, not {seen}", row.version);
                return Err(Problem::new(
                    Code::Overtaken,
                    message,
                    "read it again, then repeat the edit. Nothing was changed.",
                ));
            }
            record_issue_edit(unit, &row.id(), edit).await
        }
        .boxed()
    })
    .await
}

pub async fn move_issue(
    log: &Log,
    caller: &Caller,
    typed: &str,
    column: IssueColumn,
) -> Result<Done<IssueId>> {
    let origin = caller.origin(Scope::Operate, "moveIssue", &(typed, <&str>::from(column)))?;
    decide_on_issue(log, origin, "move", typed, move |unit, row| {
        async move {
            change_issue(
                unit,
                &row.id(),
                IssueCommand::Move(row.issue.card.status.dropped_on(column)),
            )
            .await
        }
        .boxed()
    })
    .await
}

#[boxed]
pub async fn comment_on_issue(
    core: &Core,
    caller: &Caller,
    typed: &str,
    body: String,
) -> Result<Done<IssueId>> {
    let origin = caller.origin(Scope::Operate, "commentOnIssue", &(typed, &body))?;
    let body = keep_message(&core.texts, "comment", body).await?;
    decide_on_issue(&core.log, origin, "comment on", typed, move |unit, row| {
        async move { change_issue(unit, &row.id(), IssueCommand::Comment(body)).await }.boxed()
    })
    .await
}

/// It takes the place of any other link.
#[boxed]
pub async fn link_issue(
    log: &Log,
    caller: &Caller,
    typed: &str,
    flight: &str,
) -> Result<Done<IssueId>> {
    let origin = caller.origin(Scope::Operate, "linkIssue", &(typed, flight))?;
    let flight: FlightId = flight_row(log, flight).await?.id();
    decide_on_issue(log, origin, "link", typed, move |unit, row| {
        async move {
            let target = unit.need::<Flight>(&flight).await?;
            target
                .ensure_present()
                .map_err(|deleted| Problem::from(deleted).about(&target.details.short_id))?;
            if target.details.project != row.issue.card.project {
                return Err(elsewhere(&target.details.short_id));
            }
            if row.issue.flight() != Some(&flight) {
                change_issue(unit, &row.id(), IssueCommand::Unlink).await?;
            }
            change_issue(
                unit,
                &row.id(),
                IssueCommand::Link(Link {
                    flight,
                    launched: false,
                }),
            )
            .await
        }
        .boxed()
    })
    .await
}

pub async fn unlink_issue(log: &Log, caller: &Caller, typed: &str) -> Result<Done<IssueId>> {
    let origin = caller.origin(Scope::Operate, "unlinkIssue", &typed)?;
    decide_on_issue(log, origin, "unlink", typed, |unit, row| {
        async move { change_issue(unit, &row.id(), IssueCommand::Unlink).await }.boxed()
    })
    .await
}

/// Its link and its dependencies, either way, go with it.
pub async fn delete_issue(log: &Log, caller: &Caller, typed: &str) -> Result<Done<IssueId>> {
    let origin = caller.origin(Scope::Operate, "deleteIssue", &typed)?;
    decide_on_issue(log, origin, "delete", typed, |unit, row| {
        async move {
            let id = row.id();
            for blocked in &row.blocks {
                unblock(unit, blocked, &id).await?;
            }
            for blocker in &row.issue.blocked_by {
                unblock(unit, &id, blocker).await?;
            }
            change_issue(unit, &id, IssueCommand::Unlink).await?;
            change_issue(unit, &id, IssueCommand::Delete).await
        }
        .boxed()
    })
    .await
}

fn elsewhere(other: &impl std::fmt::Display) -> Problem {
    Problem::invalid(
        format!("{other} belongs to another project"),
        "name one of the issue's own project.",
    )
}

/// The one way to change an issue, so that its events are also its Flight's.
#[boxed]
pub async fn change_issue(
    unit: &mut UnitOfWork,
    id: &IssueId,
    command: IssueCommand,
) -> Result<()> {
    let flight = match &command {
        IssueCommand::Link(link) => Some(link.flight.clone()),
        _ => unit.need::<Issue>(id).await?.flight().cloned(),
    };
    unit.change_within::<Issue>(id, flight, command).await
}

#[boxed]
pub async fn record_issue(
    unit: &mut UnitOfWork,
    project: ProjectId,
    edit: Checked,
) -> Result<IssueId> {
    let id = id::fresh();
    let ticket = issue::next_ticket(unit.connection().await?).await?;
    let card = Card {
        ticket,
        project,
        title: edit.title.clone().map_or_else(|| flight::title(""), Ok)?,
        description: edit.description.clone().unwrap_or_default(),
        status: edit.status.unwrap_or_default(),
        priority: edit.change.priority.unwrap_or_default(),
        source: None,
    };
    unit.open::<Issue>(&id, None, card).await?;
    record_issue_edit(unit, &id, edit).await.map(|()| id)
}

#[boxed]
pub async fn record_issue_edit(unit: &mut UnitOfWork, id: &IssueId, edit: Checked) -> Result<()> {
    let Checked {
        title,
        description,
        status,
        change,
        add_blockers,
        remove_blockers,
    } = edit;
    change_issue(unit, id, IssueCommand::Edit { title, description }).await?;
    change_issue(unit, id, IssueCommand::Change(Box::new(change))).await?;
    if let Some(status) = status {
        change_issue(unit, id, IssueCommand::Move(status)).await?;
    }
    for blocker in &remove_blockers {
        unblock(unit, id, blocker).await?;
    }
    for blocker in add_blockers {
        block(unit, id, blocker).await?;
    }
    Ok(())
}

async fn unblock(unit: &mut UnitOfWork, id: &IssueId, blocker: &IssueId) -> Result<()> {
    let ticket = unit.need::<Issue>(blocker).await?.card.ticket;
    change_issue(
        unit,
        id,
        IssueCommand::RemoveBlocker(blocker.clone(), ticket),
    )
    .await
}

async fn block(unit: &mut UnitOfWork, id: &IssueId, blocker: IssueId) -> Result<()> {
    let own = unit.need::<Issue>(id).await?;
    let other = unit.need::<Issue>(&blocker).await?;
    let ticket = other.card.ticket;
    if other.deleted {
        return Err(Problem::new(
            Code::NotFound,
            format!("{ticket} is deleted"),
            "leave it out.",
        ));
    }
    if other.card.project != own.card.project {
        return Err(elsewhere(&ticket));
    }
    let mut search = Blockers::of((id, &own), blocker.clone());
    while let Some(next) = search.wanted().cloned() {
        search.visit(unit.need(&next).await?)?;
    }
    change_issue(unit, id, IssueCommand::AddBlocker(blocker, ticket)).await
}
