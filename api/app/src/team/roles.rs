//! Adds, changes and removes roles, and the repositories that they can work in.

use std::path::Path;

use flightdeck_adapters::host::Environment;
use flightdeck_domain::conversation::{Effort, Permissions};
use flightdeck_domain::project::{Project, ProjectCommand};
use flightdeck_domain::team::{
    NewRole, Reminder, ReminderCommand, Role, RoleCommand, RoleKind, RoleSettings, Template, check_role_name, same_name,
};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{CallId, Code, Problem, ProjectId, RoleId, Text, check_name};
use flightdeck_projections::team::{self, CallFilter};
use futures::FutureExt;
use serde::Serialize;

use super::Team;
use crate::caller::Origin;
use crate::flight::LaunchOptions;
use crate::id::{self, not_found};
use crate::log::{Done, UnitOfWork};
use crate::{App, Caller, Result};

/// More than a role's queue and the calls that it can wait in.
const MOST_OPEN: usize = 10_000;

/// What is left out stays as it is, and `Some(None)` takes a setting away.
#[derive(Default, Serialize)]
pub struct RoleChange {
    pub agent: Option<String>,
    pub host: Option<String>,
    pub effort: Option<Option<Effort>>,
    pub profile: Option<Option<String>>,
    pub permissions: Option<Option<Permissions>>,
    pub template: Option<Option<Template>>,
    pub responsibility: Option<Option<String>>,
    pub instructions: Option<Option<String>>,
    pub repository: Option<Option<String>>,
    pub base_branch: Option<Option<String>>,
    pub shared: Option<bool>,
    #[serde(skip)]
    pub environment: Environment,
}

impl App {
    /// The team's project, which is registered if its folder is new.
    pub(super) async fn register(&self, origin: &Origin, team: &Team) -> Result<ProjectId> {
        if let Some(project) = &team.project {
            return Ok(project.clone());
        }
        self.base(&team.folder, Path::new(&team.folder.path), &LaunchOptions::default()).await?;
        let folder = team.folder.clone();
        Ok(self.log.submit(origin.preliminary(), move |decision| decision.project_at(folder).boxed()).await?.reply)
    }

    /// Settings that a turn could start with now, and the warnings that a launch with them would give.
    pub(super) async fn settle(
        &self,
        (project, name): (&ProjectId, &str),
        before: Option<&RoleSettings>,
        change: RoleChange,
    ) -> Result<(RoleSettings, Vec<String>)> {
        let home = self.folder_of(project).await?.host;
        let mut it = before.cloned().unwrap_or_else(|| RoleSettings {
            agent: Text::default(),
            host: home.clone(),
            effort: None,
            profile: None,
            permissions: None,
            template: None,
            responsibility: None,
            instructions: None,
            repository: project.clone(),
            base_branch: None,
            shared: false,
        });
        if let Some(agent) = change.agent {
            it.agent = self.texts.keep(agent).await?;
        }
        if let Some(host) = change.host {
            let wish = [self.whole_text(&it.agent).await?];
            it.host = self.deal_hosts(Some(&host), &home, (&wish, &change.environment)).await?.pop().unwrap_or(home);
        }
        if let Some(typed) = change.responsibility {
            it.responsibility = typed.as_deref().map(RoleSettings::read_responsibility).transpose()?;
        }
        if let Some(typed) = change.instructions {
            it.instructions = self.optional_message("text of the instructions", typed).await?;
        }
        if let Some(name) = change.repository {
            it.repository = self.repository_named(project, name.as_deref()).await?;
        }
        (it.effort, it.template) = (change.effort.unwrap_or(it.effort), change.template.unwrap_or(it.template));
        (it.permissions, it.shared) =
            (change.permissions.unwrap_or(it.permissions), change.shared.unwrap_or(it.shared));
        (it.profile, it.base_branch) =
            (change.profile.unwrap_or(it.profile), change.base_branch.unwrap_or(it.base_branch));
        if it.shared && it.host != self.folder_of(&it.repository).await?.host {
            return Err(Problem::invalid(
                "the checkout is not on that host",
                "let it have a worktree, or leave the host out.",
            ));
        }
        let mut warnings = self.seat_for((project, name), &it, &change.environment).await?.1.warnings;
        if !it.shared {
            warnings.extend(self.base_for(&it, &change.environment).await?.warnings().await);
        }
        Ok((it, warnings))
    }

    /// With no name, it is the project's own.
    pub(super) async fn repository_named(&self, project: &ProjectId, name: Option<&str>) -> Result<ProjectId> {
        let Some(name) = name else { return Ok(project.clone()) };
        let found = self.log.row::<Project>(project).await?.repositories.get(name).cloned();
        found.ok_or_else(|| not_found("repository", name, "`flightdeck team repository add NAME DIR` adds one."))
    }

    pub async fn add_role(
        &self,
        caller: &Caller,
        project: &str,
        name: &str,
        change: RoleChange,
    ) -> Result<(Done<RoleId>, Vec<String>)> {
        let origin = caller.origin(Scope::Operate, "addRole", &(project, name, &change))?;
        if let Some(done) = self.log.recall(&origin).await? {
            return Ok((done, Vec::new()));
        }
        let (name, team) = (check_role_name(name)?, self.team(&caller.actor, Some(project)).await?);
        let (id, project) = (id::fresh::<RoleId>(), self.register(&origin, &team).await?);
        let environment = change.environment.clone();
        let (settings, warnings) = self.settle((&project, &name), None, change).await?;
        self.environment_store.add(id.as_str(), &environment).await?;
        let appointment = NewRole { project, name, kind: RoleKind::Member, settings };
        let add = self.log.submit(origin, move |decision| {
            async move { decision.appoint(&id, appointment).await.map(|()| id) }.boxed()
        });
        Ok((add.await?, warnings))
    }

    /// It applies to the calls in its queue too. A running turn keeps what it has.
    pub async fn change_role(
        &self,
        caller: &Caller,
        (project, name): (&str, &str),
        mut change: RoleChange,
    ) -> Result<(Done<RoleId>, Vec<String>)> {
        let origin = caller.origin(Scope::Operate, "changeRole", &(project, name, &change))?;
        if let Some(done) = self.log.recall(&origin).await? {
            return Ok((done, Vec::new()));
        }
        let role = self.role_row(&self.team(&caller.actor, Some(project)).await?, name).await?;
        let environment = change.environment.clone();
        change.environment = self.environment_store.get(&role.id).await?.under(&environment);
        let (settings, warnings) = self.settle((&role.project, &role.name), Some(&role.settings), change).await?;
        self.environment_store.add(&role.id, &environment).await?;
        self.sign_ins.forget(&role.id);
        let change = self.log.submit(origin, move |decision| {
            async move {
                let id = role.id();
                if decision.need::<Role>(&id).await?.settings != role.settings {
                    return Err(Problem::new(
                        Code::Overtaken,
                        "it has been changed meanwhile",
                        "make your change again.",
                    ));
                }
                if settings.template != role.settings.template {
                    decision.require_no_rival(&role.project, &settings).await?;
                }
                decision.change::<Role>(&id, RoleCommand::Change(Box::new(settings))).await.map(|()| id)
            }
            .boxed()
        });
        Ok((change.await.map_err(|problem| problem.prevents("change", name))?, warnings))
    }

    async fn command_role(
        &self,
        caller: &Caller,
        origin: Origin,
        (project, name): (&str, &str),
        command: RoleCommand,
    ) -> Result<Done<RoleId>> {
        let id: RoleId = self.role_row(&self.team(&caller.actor, Some(project)).await?, name).await?.id();
        let change = self.log.submit(origin, move |decision| {
            async move { decision.change::<Role>(&id, command).await.map(|()| id) }.boxed()
        });
        change.await.map_err(|problem| problem.prevents("change", name))
    }

    pub async fn enable_role(&self, caller: &Caller, role: (&str, &str), enabled: bool) -> Result<Done<RoleId>> {
        let origin = caller.origin(Scope::Operate, "enableRole", &(role, enabled))?;
        self.command_role(caller, origin, role, RoleCommand::Enable(enabled)).await
    }

    /// Its next call starts from the tip of the base. Its work stays in a delivery.
    pub async fn reset_role(&self, caller: &Caller, role: (&str, &str)) -> Result<Done<RoleId>> {
        let origin = caller.origin(Scope::Operate, "resetRole", &role)?;
        self.command_role(caller, origin, role, RoleCommand::Reset(true)).await
    }

    /// Moves these calls to the front of its queue.
    pub async fn reorder_queue(&self, caller: &Caller, role: (&str, &str), first: &[String]) -> Result<Done<RoleId>> {
        let origin = caller.origin(Scope::Operate, "reorderQueue", &(role, first))?;
        let mut calls = Vec::<CallId>::new();
        for typed in first {
            calls.push(self.call_row(&caller.actor, typed).await?.id());
        }
        self.command_role(caller, origin, role, RoleCommand::Reorder(calls)).await
    }

    /// It is refused while the role has open calls, unless those are to be cancelled.
    pub async fn remove_role(
        &self,
        caller: &Caller,
        (project, name): (&str, &str),
        cancels: bool,
    ) -> Result<Done<RoleId>> {
        let origin = caller.origin(Scope::Operate, "removeRole", &(project, name, cancels))?;
        let id: RoleId = self.role_row(&self.team(&caller.actor, Some(project)).await?, name).await?.id();
        let remove = self
            .log
            .submit(origin, move |decision| async move { decision.dismiss(&id, cancels).await.map(|()| id) }.boxed());
        remove.await.map_err(|problem| problem.prevents("remove", name))
    }

    /// Lets the project's roles work in the repository at `path`. With none, the name is taken away.
    pub async fn set_repository(
        &self,
        caller: &Caller,
        project: &str,
        name: String,
        path: Option<&str>,
    ) -> Result<Done<ProjectId>> {
        let origin = caller.origin(Scope::Operate, "setRepository", &(project, &name, path))?;
        check_name("repository", &name)?;
        let id = self.register(&origin, &self.team(&caller.actor, Some(project)).await?).await?;
        let other = match path {
            Some(path) => Some(self.register(&origin, &self.team(&caller.actor, Some(path)).await?).await?),
            None => self.repository_named(&id, Some(&name)).await.map(|_| None)?,
        };
        if other.as_ref() == Some(&id) {
            return Err(Problem::invalid(
                "that is the project's own repository",
                "a role works there unless it is told otherwise.",
            ));
        }
        let set = self.log.submit(origin, move |decision| {
            async move {
                let before = decision
                    .need::<Project>(&id)
                    .await?
                    .repositories
                    .remove(&name)
                    .filter(|it| Some(it) != other.as_ref());
                let roles = team::roles(decision.connection().await?, &id).await?;
                if let Some(role) = roles.iter().find(|role| Some(&role.settings.repository) == before.as_ref()) {
                    let message = format!("`{}` works in the repository `{name}`", role.name);
                    return Err(Problem::new(Code::IllegalTransition, message, "move or remove that role first."));
                }
                decision.change::<Project>(&id, ProjectCommand::SetRepository(name, other)).await.map(|()| id)
            }
            .boxed()
        });
        set.await
    }
}

impl UnitOfWork {
    pub(super) async fn appoint(&mut self, id: &RoleId, appointment: NewRole) -> Result<()> {
        let roles = team::roles(self.connection().await?, &appointment.project).await?;
        let names = Vec::from_iter(
            roles.iter().map(|role| &role.view).chain(self.touched::<Role>()).map(|role| role.name.clone()),
        );
        if let Some(name) = names.iter().find(|name| same_name(name, &appointment.name)) {
            let hint = format!("choose another name, or change that one with `flightdeck role set {name}`.");
            return Err(Problem::new(Code::AlreadyExists, format!("the project has a role `{name}` already"), hint));
        }
        if names.len() >= Role::MOST_IN_A_PROJECT {
            let message = format!("a project has at most {} roles and peers", Role::MOST_IN_A_PROJECT);
            return Err(Problem::invalid(message, "remove or stop some."));
        }
        self.require_no_rival(&appointment.project, &appointment.settings).await?;
        self.open::<Role>(id, None, appointment).await
    }

    async fn require_no_rival(&mut self, project: &ProjectId, settings: &RoleSettings) -> Result<()> {
        let roles = team::roles(self.connection().await?, project).await?;
        match roles.iter().find(|role| role.is_manager() && settings.template == Some(Template::Manager)) {
            Some(manager) => Err(Problem::new(
                Code::AlreadyExists,
                format!("`{}` is the project's manager already", manager.name),
                "a project has one. Change or remove that role first.",
            )),
            None => Ok(()),
        }
    }

    /// Its reminders go with it. The reconciler then ends its process, and keeps its work.
    pub(super) async fn dismiss(&mut self, id: &RoleId, cancels: bool) -> Result<()> {
        let open = CallFilter { role: Some(id.clone()), only_open: true, ..CallFilter::default() };
        for call in open.page(self.connection().await?, None, MOST_OPEN).await? {
            if !cancels {
                let hint = "wait for it, or have its calls cancelled with `--cancel`.";
                return Err(Problem::new(
                    Code::IllegalTransition,
                    format!("{} is still open", call.request.short_id),
                    hint,
                ));
            }
            self.cancel_call(&call.id()).await?;
        }
        let project = self.need::<Role>(id).await?.project;
        for reminder in team::reminders(self.connection().await?, &project).await? {
            if reminder.terms.role.as_ref() == Some(id) {
                self.change::<Reminder>(&reminder.id(), ReminderCommand::Remove).await?;
            }
        }
        self.change::<Role>(id, RoleCommand::Remove).await
    }
}
