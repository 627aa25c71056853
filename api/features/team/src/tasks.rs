//! Task records, which are issues: how roles keep them, and their return to their owners.

use flightdeck_core::Core;
use flightdeck_core::issue::{
    IssueEdit, change_issue, check_edit, find_issue, record_issue, record_issue_edit,
};
use flightdeck_core::text::keep_optional_message;
use flightdeck_domain::issue::{Issue, IssueChange, IssueCommand, IssueStatus};
use flightdeck_domain::message::MessageKind;
use flightdeck_domain::team::{
    Call, CallCommand, CallKind, Chain, Role, TaskInput, is_left_hanging, wording,
};
use flightdeck_domain::{CallId, IssueId, Problem, ProjectId, RoleId, Text, boxed};
use flightdeck_kernel::id::not_found;
use flightdeck_kernel::log::{Done, Log, UnitOfWork};
use flightdeck_kernel::{Caller, Result};
use flightdeck_projections::team;
use flightdeck_projections::team::CallFilter;
use futures::FutureExt;

use crate::calls::{CallRequest, request_call};
use crate::chat::{announce, notice};
use crate::roles::register;
use crate::{role_row, team_of};

pub(crate) async fn task_named(
    log: &Log,
    project: &ProjectId,
    typed: Option<&str>,
) -> Result<Option<IssueId>> {
    let Some(typed) = typed else { return Ok(None) };
    let row = find_issue(log, typed)
        .await?
        .filter(|row| row.issue.card.project == *project && !row.issue.deleted);
    Ok(Some(
        row.ok_or_else(|| {
            not_found(
                "task",
                typed,
                "`flightdeck team task list` shows this project's.",
            )
        })?
        .id(),
    ))
}

/// Changes a task, or with none makes one. A role's new task is its own, and is that of the call which it works on.
#[boxed]
pub async fn record_task(
    core: &Core,
    caller: &Caller,
    project: Option<&str>,
    task: Option<&str>,
    input: TaskInput,
) -> Result<Done<IssueId>> {
    let origin = caller.origin_or_agent("recordTask", &(project, task, &input))?;
    let team = team_of(core, &caller.actor, project).await?;
    let call = team.current_call()?;
    let project = register(core, &origin, &team).await?;
    let task = task_named(&core.log, &project, task).await?;
    let owner = match &input.owner {
        Some(name) => Some(role_row(&core.log, &team, name).await?.name.clone()),
        None => team
            .own
            .as_ref()
            .filter(|_| task.is_none())
            .map(|role| role.name.clone()),
    };
    let change = IssueChange {
        owner,
        add_steps: input.add_steps.clone(),
        check: input.check.clone(),
        ..IssueChange::default()
    };
    let status = input.status.or(task.is_none().then_some(IssueStatus::Todo));
    let edit = IssueEdit {
        title: input.title.clone(),
        description: input.description.clone(),
        status,
        change,
        ..IssueEdit::default()
    };
    let edit = check_edit(core, edit).await?;
    let comment = keep_optional_message(&core.texts, "comment", input.comment.clone()).await?;
    let record = core.log.submit(origin, move |unit| {
        async move {
            let id = match task {
                Some(id) => {
                    if let Some(role) = team.own.filter(|_| input.needs_say()) {
                        role.require_say_over(&unit.need::<Issue>(&id).await?)?;
                    }
                    record_issue_edit(unit, &id, edit).await.map(|()| id)?
                }
                None => {
                    let id = record_issue(unit, project, edit).await?;
                    if let Some(call) = &call {
                        unit.change::<Call>(call, CallCommand::TakeTask(id.clone()))
                            .await?;
                    }
                    id
                }
            };
            if let Some(comment) = comment {
                change_issue(unit, &id, IssueCommand::Comment(comment)).await?;
            }
            input
                .check_outcome(&unit.need::<Issue>(&id).await?)
                .map(|()| id)
        }
        .boxed()
    });
    record.await
}

/// A transfer gives the task to its role. Any other call gives it only one that is nobody's.
pub(crate) async fn assign_task(
    unit: &mut UnitOfWork,
    id: &IssueId,
    role: &RoleId,
    call_request: &CallRequest,
) -> Result<()> {
    let task = unit.need::<Issue>(id).await?;
    let is_transfer = call_request.kind == CallKind::Transfer;
    if task.deleted || !(is_transfer || (task.owner.is_none() && call_request.task.is_some())) {
        return Ok(());
    }
    if let Some(parent) = &call_request.parent {
        let giver = unit.need::<Call>(parent).await?.request.role;
        unit.need::<Role>(&giver)
            .await?
            .require_say_over(&task)
            .map_err(|it: Problem| it.prevents("transfer", "the task"))?;
    }
    let change = IssueChange {
        owner: Some(unit.need::<Role>(role).await?.name),
        ..IssueChange::default()
    };
    change_issue(unit, id, IssueCommand::Change(Box::new(change))).await?;
    change_issue(unit, id, IssueCommand::Move(IssueStatus::InProgress)).await
}

/// After the last call about a task has ended. If its return leaves it hanging too, a person is told.
pub(crate) async fn return_task(unit: &mut UnitOfWork, ended: &CallId) -> Result<()> {
    let call = unit.need::<Call>(ended).await?;
    let (Some(id), project) = (&call.request.task, &call.request.project) else {
        return Ok(());
    };
    let task = unit.need::<Issue>(id).await?;
    let open = CallFilter {
        task: Some(id.clone()),
        only_open: true,
        ..CallFilter::default()
    };
    let others = open.page(unit.connection().await?, None, 2).await?;
    if !is_left_hanging(&task) || others.iter().any(|other| other.id != ended.as_str()) {
        return Ok(());
    }
    let name = task.owner.as_ref().map_or("", Text::inline);
    let Some(owner) = team::role_named(unit.connection().await?, project, name).await? else {
        return Ok(());
    };
    let made = team::calls_under(unit.connection().await?, &call.request.chain.root).await?;
    let now = unit.need::<Role>(&owner.id()).await?;
    let can_return =
        now.has_room() && Chain::onward(&call, CallKind::Return, &owner.id(), made).is_ok();
    if call.request.kind == CallKind::Return || !can_return {
        let body = Text::short(format!(
            "{} is still open, and {} has not said what comes next.",
            task.card.ticket, owner.name
        ));
        return announce(unit, notice(project, MessageKind::Blocker, body))
            .await
            .map(drop);
    }
    let posting = notice(
        project,
        MessageKind::Instruction,
        Text::short(wording::task_returns(&task)),
    );
    let call_request = CallRequest {
        follows: Some(ended.clone()),
        ..CallRequest::of(CallKind::Return, vec![owner.id()])
    };
    request_call(unit, posting, call_request).await.map(drop)
}
