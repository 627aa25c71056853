//! Finds the project that a path belongs to, and moves one.

use std::path::{Path, PathBuf};

use flightdeck_adapters::git::{self, Repo};
use flightdeck_adapters::host::Environment;
use flightdeck_domain::project::{Folder, Project, ProjectCommand};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, HostId, Position, Problem, ProjectId, headline};
use flightdeck_projections::lookup::{Alias, folder_alias};
use flightdeck_projections::{Shared, catalogue};
use futures::FutureExt;

use crate::id::{self, not_found};
use crate::log::{Done, UnitOfWork};
use crate::{App, Caller, Result};

const LONGEST_PATH: usize = 4096;

/// A path must be absolute, since the server's own folder means nothing to a caller.
pub(crate) fn check_path(what: &str, path: &str) -> Result<()> {
    if path.starts_with('/') && path.len() <= LONGEST_PATH && !path.contains('\0') {
        return Ok(());
    }
    let message = format!("the {what} `{}` is not an absolute path", headline(path, 200));
    Err(Problem::invalid(message, "write it out from `/`, with no `~`."))
}

pub(crate) fn path_text(path: PathBuf) -> Result<String> {
    path.into_os_string().into_string().map_err(|path| {
        Problem::invalid(format!("the path {} is not UTF-8", path.display()), "rename the folder, then try again.")
    })
}

pub(crate) fn root_on<'a>(project: &'a Project, host: &HostId) -> Result<&'a Path> {
    project.folders.get(host).map(Path::new).ok_or_else(|| {
        let message = format!("project {} has no folder on host {host}", project.name);
        Problem::new(Code::NotARepository, message, "say where it is with `flightdeck project move`.")
    })
}

impl UnitOfWork {
    /// The project at `folder`, which is registered if it is new.
    pub(crate) async fn project_at(&mut self, folder: Folder) -> Result<ProjectId> {
        if let Some(id) = self.occupant_of(&folder).await? {
            return Ok(id);
        }
        let id = id::fresh();
        self.open::<Project>(&id, None, folder).await.map(|()| id)
    }

    /// An alias outlives a move, so the project is asked whether it is still there.
    async fn occupant_of(&mut self, folder: &Folder) -> Result<Option<ProjectId>> {
        let Some(alias) = self.view::<Alias>(&folder_alias(folder)).await? else { return Ok(None) };
        let id = alias.stream.clone().into();
        Ok(self.need::<Project>(&id).await?.is_at(folder).then_some(id))
    }
}

impl App {
    /// The root of the repository that holds `path`. It starts no process, and a path in none stands for itself.
    pub(crate) async fn project_folder(&self, host: &HostId, path: &str) -> Result<Folder> {
        check_path("project path", path)?;
        let root = git::project_root(&*self.hosts.get(host), Path::new(path)).await;
        Ok(Folder { host: host.clone(), path: path_text(root)? })
    }

    /// `environment` is laid over the host's own.
    pub(crate) fn repo_at(&self, host: &HostId, root: &Path, environment: &Environment) -> Repo {
        let host = self.hosts.get(host);
        let environment = host.environment_for(environment);
        Repo::new(host, root.to_owned(), environment)
    }

    pub async fn project_with_path(&self, path: &str) -> Result<Option<Shared<Project>>> {
        self.project_in(&self.locate_project(None, path).await?).await
    }

    pub(crate) async fn project_in(&self, folder: &Folder) -> Result<Option<Shared<Project>>> {
        let Some(id) = self.alias::<ProjectId>(&folder_alias(folder)).await? else { return Ok(None) };
        Ok(Some(self.log.row::<Project>(&id).await?).filter(|project| project.is_at(folder)))
    }

    pub async fn projects(&self, after: Position, limit: usize) -> Result<Vec<Shared<Project>>> {
        Ok(catalogue::page(&mut *self.log.read().await?, after, limit).await?)
    }

    /// Tells Flightdeck where a project's folder has gone. It moves no files.
    pub async fn move_project(&self, caller: &Caller, project: &str, path: &str) -> Result<Done<ProjectId>> {
        let origin = caller.origin(Scope::Operate, "moveProject", &(project, path))?;
        if let Some(done) = self.log.recall(&origin).await? {
            return Ok(done);
        }
        let found = self.log.view::<Project>(project).await?;
        let id: ProjectId =
            found.ok_or_else(|| not_found("project", project, "`flightdeck project list` shows them."))?.id();
        let folder = self.project_folder(self.this_host(), path).await?;
        if self.hosts.get(&folder.host).stat(&Path::new(&folder.path).join(".git")).await?.is_none() {
            let hint = "move the repository there first, or check the path.";
            return Err(Problem::new(Code::NotARepository, format!("{} is not a git checkout", folder.path), hint));
        }
        let place = self.log.submit(origin, move |decision| {
            async move {
                if let Some(other) = decision.occupant_of(&folder).await?.filter(|other| *other != id) {
                    let message = format!("{} is the folder of project {other}", folder.path);
                    return Err(Problem::new(Code::AlreadyExists, message, "use that project, or another folder."));
                }
                decision.change::<Project>(&id, ProjectCommand::Place(folder)).await.map(|()| id)
            }
            .boxed()
        });
        let done = place.await?;
        self.relink_worktrees(&done.reply).await?;
        Ok(done)
    }
}
