//! Finds the project that a path belongs to, and moves one.

use std::path::{Path, PathBuf};

use flightdeck_adapters::git;
use flightdeck_adapters::git::Repo;
use flightdeck_adapters::host::Environment;
use flightdeck_domain::project::{Folder, Project, ProjectCommand};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, HostId, Position, Problem, ProjectId, boxed, headline};
use flightdeck_kernel::id::{alias, not_found};
use flightdeck_kernel::log::{Done, Log, UnitOfWork};
use flightdeck_kernel::{Caller, Result, id};
use flightdeck_projections::lookup::{Alias, folder_alias};
use flightdeck_projections::{Shared, catalogue};
use futures::FutureExt;

use crate::Core;
use crate::host::{Hosts, locate_project};
use crate::worktree::relink_worktrees;

const LONGEST_PATH: usize = 4096;

/// A path must be absolute, since the server's own folder means nothing to a caller.
pub fn check_path(what: &str, path: &str) -> Result<()> {
    if path.starts_with('/') && path.len() <= LONGEST_PATH && !path.contains('\0') {
        return Ok(());
    }
    let message = format!(
        "the {what} `{}` is not an absolute path",
        headline(path, 200)
    );
    Err(Problem::invalid(
        message,
        "write it out from `/`, with no `~`.",
    ))
}

pub fn path_text(path: PathBuf) -> Result<String> {
    path.into_os_string().into_string().map_err(|path| {
        Problem::invalid(
            format!("the path {} is not UTF-8", path.display()),
            "rename the folder, then try again.",
        )
    })
}

pub(crate) fn root_on<'a>(project: &'a Project, host: &HostId) -> Result<&'a Path> {
    project.folders.get(host).map(Path::new).ok_or_else(|| {
        let message = format!("project {} has no folder on host {host}", project.name);
        Problem::new(
            Code::NotARepository,
            message,
            "say where it is with `flightdeck project move`.",
        )
    })
}

/// The project at `folder`, which is registered if it is new.
#[boxed]
pub async fn project_at(unit: &mut UnitOfWork, folder: Folder) -> Result<ProjectId> {
    if let Some(id) = occupant_of(unit, &folder).await? {
        return Ok(id);
    }
    let id = id::fresh();
    unit.open::<Project>(&id, None, folder).await.map(|()| id)
}

/// An alias outlives a move, so the project is asked whether it is still there.
async fn occupant_of(unit: &mut UnitOfWork, folder: &Folder) -> Result<Option<ProjectId>> {
    let Some(alias) = unit.view::<Alias>(&folder_alias(folder)).await? else {
        return Ok(None);
    };
    let id = alias.stream.clone().into();
    Ok(unit.need::<Project>(&id).await?.is_at(folder).then_some(id))
}

/// The root of the repository that holds `path`. It starts no process, and a path in none stands for itself.
#[boxed]
pub async fn project_folder(hosts: &Hosts, host: &HostId, path: &str) -> Result<Folder> {
    check_path("project path", path)?;
    let root = git::project_root(&*hosts.get(host), Path::new(path)).await;
    Ok(Folder {
        host: host.clone(),
        path: path_text(root)?,
    })
}

/// `environment` is laid over the host's own.
pub fn repo_at(hosts: &Hosts, host: &HostId, root: &Path, environment: &Environment) -> Repo {
    let host = hosts.get(host);
    let environment = host.environment_for(environment);
    Repo::new(host, root.to_owned(), environment)
}

#[boxed]
pub async fn project_with_path(core: &Core, path: &str) -> Result<Option<Shared<Project>>> {
    project_in(&core.log, &locate_project(core, None, path).await?).await
}

#[boxed]
pub async fn project_in(log: &Log, folder: &Folder) -> Result<Option<Shared<Project>>> {
    let Some(id) = alias::<ProjectId>(log, &folder_alias(folder)).await? else {
        return Ok(None);
    };
    Ok(Some(log.row::<Project>(&id).await?).filter(|project| project.is_at(folder)))
}

#[boxed]
pub async fn projects(log: &Log, after: Position, limit: usize) -> Result<Vec<Shared<Project>>> {
    Ok(catalogue::page(&mut *log.read().await?, after, limit).await?)
}

/// Tells Flightdeck where a project's folder has gone. It moves no files.
#[boxed]
pub async fn move_project(
    core: &Core,
    caller: &Caller,
    project: &str,
    path: &str,
) -> Result<Done<ProjectId>> {
    let origin = caller.origin(Scope::Operate, "moveProject", &(project, path))?;
    if let Some(done) = core.log.previous_reply(&origin).await? {
        return Ok(done);
    }
    let found = core.log.view::<Project>(project).await?;
    let id: ProjectId = found
        .ok_or_else(|| not_found("project", project, "`flightdeck project list` shows them."))?
        .id();
    let folder = project_folder(&core.hosts, core.hosts.here(), path).await?;
    if core
        .hosts
        .get(&folder.host)
        .stat(&Path::new(&folder.path).join(".git"))
        .await?
        .is_none()
    {
        let hint = "move the repository there first, or check the path.";
        return Err(Problem::new(
            Code::NotARepository,
            format!("{} is not a git checkout", folder.path),
            hint,
        ));
    }
    let place = core.log.submit(origin, move |unit| {
        async move {
            if let Some(other) = occupant_of(unit, &folder)
                .await?
                .filter(|other| *other != id)
            {
                let message = format!("{} is the folder of project {other}", folder.path);
                return Err(Problem::new(
                    Code::AlreadyExists,
                    message,
                    "use that project, or another folder.",
                ));
            }
            unit.change::<Project>(&id, ProjectCommand::Place(folder))
                .await
                .map(|()| id)
        }
        .boxed()
    });
    let done = place.await?;
    relink_worktrees(core, &done.reply).await?;
    Ok(done)
}

#[boxed]
pub async fn folder_of(log: &Log, project: &ProjectId) -> Result<Folder> {
    Ok(log.row::<Project>(project).await?.home())
}
