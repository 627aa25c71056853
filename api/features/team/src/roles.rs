//! Adds, changes and removes roles, and the repositories that they can work in.

use std::path::Path;

use flightdeck_adapters::host::Environment;
use flightdeck_core::Core;
use flightdeck_core::flight::{LaunchOptions, resolve_base};
use flightdeck_core::host::deal_hosts;
use flightdeck_core::project::{folder_of, project_at};
use flightdeck_core::text::{keep_optional_message, whole_text};
use flightdeck_domain::conversation::{Effort, Permissions};
use flightdeck_domain::project::{Project, ProjectCommand};
use flightdeck_domain::team::{
    NewRole, Reminder, ReminderCommand, Role, RoleCommand, RoleKind, RoleSettings, Template,
    check_role_name, same_name,
};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{CallId, Code, Problem, ProjectId, RoleId, Text, boxed, check_name};
use flightdeck_kernel::id::not_found;
use flightdeck_kernel::log::{Done, Log, UnitOfWork};
use flightdeck_kernel::{Caller, Origin, Result, id};
use flightdeck_projections::team;
use flightdeck_projections::team::CallFilter;
use futures::FutureExt;
use serde::Serialize;

use crate::calls::{call_row, record_cancellation};
use crate::run_config::{base_for, seat_for};
use crate::{Context, Team, role_row, team_of};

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

/// The team's project, which is registered if its folder is new.
pub(crate) async fn register(core: &Core, origin: &Origin, team: &Team) -> Result<ProjectId> {
    if let Some(project) = &team.project {
        return Ok(project.clone());
    }
    resolve_base(
        &core.hosts,
        &team.folder,
        Path::new(&team.folder.path),
        &LaunchOptions::default(),
    )
    .await?;
    let folder = team.folder.clone();
    Ok(core
        .log
        .submit(origin.preliminary(), move |unit| {
            project_at(unit, folder).boxed()
        })
        .await?
        .reply)
}

/// Settings that a turn could start with now, and the warnings that a launch with them would give.
pub(crate) async fn settle(
    core: &Core,
    (project, name): (&ProjectId, &str),
    before: Option<&RoleSettings>,
    change: RoleChange,
) -> Result<(RoleSettings, Vec<String>)> {
    let home = folder_of(&core.log, project).await?.host;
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
        it.agent = core.texts.keep(agent).await?;
    }
    if let Some(host) = change.host {
        let input = [whole_text(&core.texts, &it.agent).await?];
        it.host = deal_hosts(core, Some(&host), &home, (&input, &change.environment))
            .await?
            .pop()
            .unwrap_or(home);
    }
    if let Some(typed) = change.responsibility {
        it.responsibility = typed
            .as_deref()
            .map(RoleSettings::read_responsibility)
            .transpose()?;
    }
    if let Some(typed) = change.instructions {
        it.instructions =
            keep_optional_message(&core.texts, "text of the instructions", typed).await?;
    }
    if let Some(name) = change.repository {
        it.repository = repository_named(&core.log, project, name.as_deref()).await?;
    }
    it.effort = change.effort.unwrap_or(it.effort);
    it.template = change.template.unwrap_or(it.template);
    it.permissions = change.permissions.unwrap_or(it.permissions);
    it.shared = change.shared.unwrap_or(it.shared);
    it.profile = change.profile.unwrap_or(it.profile);
    it.base_branch = change.base_branch.unwrap_or(it.base_branch);
    if it.shared && it.host != folder_of(&core.log, &it.repository).await?.host {
        return Err(Problem::invalid(
            "the checkout is not on that host",
            "let it have a worktree, or leave the host out.",
        ));
    }
    let mut warnings = seat_for(core, (project, name), &it, &change.environment)
        .await?
        .1
        .warnings;
    if !it.shared {
        warnings.extend(
            base_for(core, &it, &change.environment)
                .await?
                .warnings()
                .await,
        );
    }
    Ok((it, warnings))
}

/// With no name, it is the project's own.
pub(crate) async fn repository_named(
    log: &Log,
    project: &ProjectId,
    name: Option<&str>,
) -> Result<ProjectId> {
    let Some(name) = name else {
        return Ok(project.clone());
    };
    let found = log
        .row::<Project>(project)
        .await?
        .repositories
        .get(name)
        .cloned();
    found.ok_or_else(|| {
        not_found(
            "repository",
            name,
            "`flightdeck team repository add NAME DIR` adds one.",
        )
    })
}

#[boxed]
pub async fn add_role(
    core: &Core,
    caller: &Caller,
    project: &str,
    name: &str,
    change: RoleChange,
) -> Result<(Done<RoleId>, Vec<String>)> {
    let origin = caller.origin(Scope::Operate, "addRole", &(project, name, &change))?;
    if let Some(done) = core.log.previous_reply(&origin).await? {
        return Ok((done, Vec::new()));
    }
    let name = check_role_name(name)?;
    let team = team_of(core, &caller.actor, Some(project)).await?;
    let id = id::fresh::<RoleId>();
    let project = register(core, &origin, &team).await?;
    let environment = change.environment.clone();
    let (settings, warnings) = settle(core, (&project, &name), None, change).await?;
    core.environment_store
        .add(id.as_str(), &environment)
        .await?;
    let appointment = NewRole {
        project,
        name,
        kind: RoleKind::Member,
        settings,
    };
    let add = core.log.submit(origin, move |unit| {
        async move { appoint(unit, &id, appointment).await.map(|()| id) }.boxed()
    });
    Ok((add.await?, warnings))
}

/// It applies to the calls in its queue too. A running turn keeps what it has.
#[boxed]
pub async fn change_role(
    context: &Context,
    caller: &Caller,
    (project, name): (&str, &str),
    mut change: RoleChange,
) -> Result<(Done<RoleId>, Vec<String>)> {
    let origin = caller.origin(Scope::Operate, "changeRole", &(project, name, &change))?;
    if let Some(done) = context.core.log.previous_reply(&origin).await? {
        return Ok((done, Vec::new()));
    }
    let role = role_row(
        &context.core.log,
        &team_of(&context.core, &caller.actor, Some(project)).await?,
        name,
    )
    .await?;
    let environment = change.environment.clone();
    change.environment = context
        .core
        .environment_store
        .get(&role.id)
        .await?
        .under(&environment);
    let (settings, warnings) = settle(
        &context.core,
        (&role.project, &role.name),
        Some(&role.settings),
        change,
    )
    .await?;
    context
        .core
        .environment_store
        .add(&role.id, &environment)
        .await?;
    context.sign_ins.forget(&role.id);
    let change = context.core.log.submit(origin, move |unit| {
        async move {
            let id = role.id();
            if unit.need::<Role>(&id).await?.settings != role.settings {
                return Err(Problem::new(
                    Code::Overtaken,
                    "it has been changed meanwhile",
                    "make your change again.",
                ));
            }
            if settings.template != role.settings.template {
                require_no_rival(unit, &role.project, &settings).await?;
            }
            unit.change::<Role>(&id, RoleCommand::Change(Box::new(settings)))
                .await
                .map(|()| id)
        }
        .boxed()
    });
    Ok((
        change
            .await
            .map_err(|problem| problem.prevents("change", name))?,
        warnings,
    ))
}

async fn command_role(
    core: &Core,
    caller: &Caller,
    origin: Origin,
    (project, name): (&str, &str),
    command: RoleCommand,
) -> Result<Done<RoleId>> {
    let id: RoleId = role_row(
        &core.log,
        &team_of(core, &caller.actor, Some(project)).await?,
        name,
    )
    .await?
    .id();
    let change = core.log.submit(origin, move |unit| {
        async move { unit.change::<Role>(&id, command).await.map(|()| id) }.boxed()
    });
    change
        .await
        .map_err(|problem| problem.prevents("change", name))
}

pub async fn enable_role(
    core: &Core,
    caller: &Caller,
    role: (&str, &str),
    enabled: bool,
) -> Result<Done<RoleId>> {
    let origin = caller.origin(Scope::Operate, "enableRole", &(role, enabled))?;
    command_role(core, caller, origin, role, RoleCommand::Enable(enabled)).await
}

/// Its next call starts from the tip of the base. Its work stays in a delivery.
pub async fn reset_role(core: &Core, caller: &Caller, role: (&str, &str)) -> Result<Done<RoleId>> {
    let origin = caller.origin(Scope::Operate, "resetRole", &role)?;
    command_role(core, caller, origin, role, RoleCommand::Reset(true)).await
}

/// Moves these calls to the front of its queue.
#[boxed]
pub async fn reorder_queue(
    core: &Core,
    caller: &Caller,
    role: (&str, &str),
    first: &[String],
) -> Result<Done<RoleId>> {
    let origin = caller.origin(Scope::Operate, "reorderQueue", &(role, first))?;
    let mut calls = Vec::<CallId>::new();
    for typed in first {
        calls.push(call_row(&core.log, &caller.actor, typed).await?.id());
    }
    command_role(core, caller, origin, role, RoleCommand::Reorder(calls)).await
}

/// It is refused while the role has open calls, unless those are to be cancelled.
#[boxed]
pub async fn remove_role(
    core: &Core,
    caller: &Caller,
    (project, name): (&str, &str),
    cancels: bool,
) -> Result<Done<RoleId>> {
    let origin = caller.origin(Scope::Operate, "removeRole", &(project, name, cancels))?;
    let id: RoleId = role_row(
        &core.log,
        &team_of(core, &caller.actor, Some(project)).await?,
        name,
    )
    .await?
    .id();
    let remove = core.log.submit(origin, move |unit| {
        async move { dismiss(unit, &id, cancels).await.map(|()| id) }.boxed()
    });
    remove
        .await
        .map_err(|problem| problem.prevents("remove", name))
}

/// Lets the project's roles work in the repository at `path`. With none, the name is taken away.
#[boxed]
pub async fn set_repository(
    core: &Core,
    caller: &Caller,
    project: &str,
    name: String,
    path: Option<&str>,
) -> Result<Done<ProjectId>> {
    let origin = caller.origin(Scope::Operate, "setRepository", &(project, &name, path))?;
    check_name("repository", &name)?;
    let id = register(
        core,
        &origin,
        &team_of(core, &caller.actor, Some(project)).await?,
    )
    .await?;
    let other = match path {
        Some(path) => Some(
            register(
                core,
                &origin,
                &team_of(core, &caller.actor, Some(path)).await?,
            )
            .await?,
        ),
        None => repository_named(&core.log, &id, Some(&name))
            .await
            .map(|_| None)?,
    };
    if other.as_ref() == Some(&id) {
        return Err(Problem::invalid(
            "that is the project's own repository",
            "a role works there unless it is told otherwise.",
        ));
    }
    let set = core.log.submit(origin, move |unit| {
        async move {
            let before = unit
                .need::<Project>(&id)
                .await?
                .repositories
                .remove(&name)
                .filter(|it| Some(it) != other.as_ref());
            let roles = team::roles(unit.connection().await?, &id).await?;
            if let Some(role) = roles
                .iter()
                .find(|role| Some(&role.settings.repository) == before.as_ref())
            {
                let message = format!("`{}` works in the repository `{name}`", role.name);
                return Err(Problem::new(
                    Code::IllegalTransition,
                    message,
                    "move or remove that role first.",
                ));
            }
            unit.change::<Project>(&id, ProjectCommand::SetRepository(name, other))
                .await
                .map(|()| id)
        }
        .boxed()
    });
    set.await
}

pub(crate) async fn appoint(
    unit: &mut UnitOfWork,
    id: &RoleId,
    appointment: NewRole,
) -> Result<()> {
    let roles = team::roles(unit.connection().await?, &appointment.project).await?;
    let names = Vec::from_iter(
        roles
            .iter()
            .map(|role| &role.view)
            .chain(unit.touched::<Role>())
            .map(|role| role.name.clone()),
    );
    if let Some(name) = names.iter().find(|name| same_name(name, &appointment.name)) {
        let hint =
            format!("choose another name, or change that one with `flightdeck role set {name}`.");
        return Err(Problem::new(
            Code::AlreadyExists,
            format!("the project has a role `{name}` already"),
            hint,
        ));
    }
    if names.len() >= Role::MOST_IN_A_PROJECT {
        let message = format!(
            "a project has at most {} roles and peers",
            Role::MOST_IN_A_PROJECT
        );
        return Err(Problem::invalid(message, "remove or stop some."));
    }
    require_no_rival(unit, &appointment.project, &appointment.settings).await?;
    unit.open::<Role>(id, None, appointment).await
}

async fn require_no_rival(
    unit: &mut UnitOfWork,
    project: &ProjectId,
    settings: &RoleSettings,
) -> Result<()> {
    let roles = team::roles(unit.connection().await?, project).await?;
    match roles
        .iter()
        .find(|role| role.is_manager() && settings.template == Some(Template::Manager))
    {
        Some(manager) => Err(Problem::new(
            Code::AlreadyExists,
            format!("`{}` is the project's manager already", manager.name),
            "a project has one. Change or remove that role first.",
        )),
        None => Ok(()),
    }
}

/// Its reminders go with it. The reconciler then ends its process, and keeps its work.
pub(crate) async fn dismiss(unit: &mut UnitOfWork, id: &RoleId, cancels: bool) -> Result<()> {
    let open = CallFilter {
        role: Some(id.clone()),
        only_open: true,
        ..CallFilter::default()
    };
    for call in open.page(unit.connection().await?, None, MOST_OPEN).await? {
        if !cancels {
            let hint = "wait for it, or have its calls cancelled with `--cancel`.";
            return Err(Problem::new(
                Code::IllegalTransition,
                format!("{} is still open", call.request.short_id),
                hint,
            ));
        }
        record_cancellation(unit, &call.id()).await?;
    }
    let project = unit.need::<Role>(id).await?.project;
    for reminder in team::reminders(unit.connection().await?, &project).await? {
        if reminder.terms.role.as_ref() == Some(id) {
            unit.change::<Reminder>(&reminder.id(), ReminderCommand::Remove)
                .await?;
        }
    }
    unit.change::<Role>(id, RoleCommand::Remove).await
}
