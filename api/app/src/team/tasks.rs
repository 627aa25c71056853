//! Task records, which are issues: how roles keep them, and their return to their owners.

use flightdeck_domain::issue::{Issue, IssueChange, IssueCommand, IssueStatus};
use flightdeck_domain::message::MessageKind;
use flightdeck_domain::team::{Call, CallCommand, CallKind, Chain, Role, TaskInput, is_left_hanging, wording};
use flightdeck_domain::{CallId, IssueId, Problem, ProjectId, RoleId, Text};
use flightdeck_projections::team::{self, CallFilter};
use futures::FutureExt;

use super::calls::CallRequest;
use super::chat::notice;
use crate::id::not_found;
use crate::issue::IssueEdit;
use crate::log::{Done, UnitOfWork};
use crate::{App, Caller, Result};

impl App {
    pub(super) async fn task_named(&self, project: &ProjectId, typed: Option<&str>) -> Result<Option<IssueId>> {
        let Some(typed) = typed else { return Ok(None) };
        let row = self.issue(typed).await?.filter(|row| row.issue.card.project == *project && !row.issue.deleted);
        Ok(Some(row.ok_or_else(|| not_found("task", typed, "`flightdeck team task list` shows this project's."))?.id()))
    }

    /// Changes a task, or with none makes one. A role's new task is its own, and is that of the call which it works on.
    pub async fn record_task(
        &self,
        caller: &Caller,
        project: Option<&str>,
        task: Option<&str>,
        wish: TaskInput,
    ) -> Result<Done<IssueId>> {
        let origin = caller.origin_or_agent("recordTask", &(project, task, &wish))?;
        let team = self.team(&caller.actor, project).await?;
        let (call, project) = (team.current_call()?, self.register(&origin, &team).await?);
        let task = self.task_named(&project, task).await?;
        let owner = match &wish.owner {
            Some(name) => Some(self.role_row(&team, name).await?.name.clone()),
            None => team.own.as_ref().filter(|_| task.is_none()).map(|role| role.name.clone()),
        };
        let change = IssueChange {
            owner,
            add_steps: wish.add_steps.clone(),
            check: wish.check.clone(),
            ..IssueChange::default()
        };
        let status = wish.status.or(task.is_none().then_some(IssueStatus::Todo));
        let edit = IssueEdit {
            title: wish.title.clone(),
            description: wish.description.clone(),
            status,
            change,
            ..IssueEdit::default()
        };
        let (edit, comment) =
            (self.check_edit(edit).await?, self.optional_message("comment", wish.comment.clone()).await?);
        let record = self.log.submit(origin, move |decision| {
            async move {
                let id = match task {
                    Some(id) => {
                        if let Some(role) = team.own.filter(|_| wish.needs_say()) {
                            role.require_say_over(&decision.need::<Issue>(&id).await?)?;
                        }
                        decision.edit_issue(&id, edit).await.map(|()| id)?
                    }
                    None => {
                        let id = decision.create_issue(project, edit).await?;
                        if let Some(call) = &call {
                            decision.change::<Call>(call, CallCommand::TakeTask(id.clone())).await?;
                        }
                        id
                    }
                };
                if let Some(comment) = comment {
                    decision.change_issue(&id, IssueCommand::Comment(comment)).await?;
                }
                wish.check_outcome(&decision.need::<Issue>(&id).await?).map(|()| id)
            }
            .boxed()
        });
        record.await
    }
}

impl UnitOfWork {
    /// A transfer gives the task to its role. Any other call gives it only one that is nobody's.
    pub(super) async fn assign_task(&mut self, id: &IssueId, role: &RoleId, summons: &CallRequest) -> Result<()> {
        let task = self.need::<Issue>(id).await?;
        let is_transfer = summons.kind == CallKind::Transfer;
        if task.deleted || !(is_transfer || (task.owner.is_none() && summons.task.is_some())) {
            return Ok(());
        }
        if let Some(parent) = &summons.parent {
            let giver = self.need::<Call>(parent).await?.request.role;
            self.need::<Role>(&giver)
                .await?
                .require_say_over(&task)
                .map_err(|it: Problem| it.prevents("transfer", "the task"))?;
        }
        let change = IssueChange { owner: Some(self.need::<Role>(role).await?.name), ..IssueChange::default() };
        self.change_issue(id, IssueCommand::Change(Box::new(change))).await?;
        self.change_issue(id, IssueCommand::Move(IssueStatus::InProgress)).await
    }

    /// After the last call about a task has ended. If its return leaves it hanging too, a person is told.
    pub(super) async fn return_task(&mut self, ended: &CallId) -> Result<()> {
        let call = self.need::<Call>(ended).await?;
        let (Some(id), project) = (&call.request.task, &call.request.project) else { return Ok(()) };
        let task = self.need::<Issue>(id).await?;
        let open = CallFilter { task: Some(id.clone()), only_open: true, ..CallFilter::default() };
        let others = open.page(self.connection().await?, None, 2).await?;
        if !is_left_hanging(&task) || others.iter().any(|other| other.id != ended.as_str()) {
            return Ok(());
        }
        let name = task.owner.as_ref().map_or("", Text::inline);
        let Some(owner) = team::role_named(self.connection().await?, project, name).await? else { return Ok(()) };
        let (made, now) = (
            team::calls_under(self.connection().await?, &call.request.chain.root).await?,
            self.need::<Role>(&owner.id()).await?,
        );
        let can_return = now.has_room() && Chain::onward(&call, CallKind::Return, &owner.id(), made).is_ok();
        if call.request.kind == CallKind::Return || !can_return {
            let body = Text::short(format!(
                "{} is still open, and {} has not said what comes next.",
                task.card.ticket, owner.name
            ));
            return self.announce(notice(project, MessageKind::Blocker, body)).await.map(drop);
        }
        let posting = notice(project, MessageKind::Instruction, Text::short(wording::task_returns(&task)));
        let summons =
            CallRequest { follows: Some(ended.clone()), ..CallRequest::of(CallKind::Return, vec![owner.id()]) };
        self.summon(posting, summons).await.map(drop)
    }
}
