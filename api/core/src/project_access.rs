//! Which project a caller means, and may see. An agent sees only its own.

use flightdeck_domain::conversation::Conversation;
use flightdeck_domain::project::{Folder, Project};
use flightdeck_domain::token::{Grant, Scope};
use flightdeck_domain::{Code, Problem, ProjectId, boxed};
use flightdeck_kernel::id::not_found;
use flightdeck_kernel::log::Log;
use flightdeck_kernel::{Actor, Result, id};
use flightdeck_projections::Shared;

use crate::Core;
use crate::conversation::{conversation_rows, require_folder};
use crate::host::locate_project;
use crate::project::project_in;

/// One project. A folder may have notes before anything has made it a project.
#[derive(Clone)]
pub struct ProjectFolder {
    pub project: Option<ProjectId>,
    pub folder: Folder,
}

/// The conversation of an agent's token, and `None` for any other.
#[boxed]
pub async fn own_conversation(log: &Log, actor: &Actor) -> Result<Option<Shared<Conversation>>> {
    match &actor.grant {
        Grant::Conversation(id) => log.row::<Conversation>(id).await.map(Some),
        grant => grant.require(Scope::Read).map(|()| None),
    }
}

/// An agent has only its own, and does not learn whether another exists.
#[boxed]
pub async fn find_site(core: &Core, actor: &Actor, typed: Option<&str>) -> Result<ProjectFolder> {
    let Some(own) = own_conversation(&core.log, actor).await? else {
        let hint = "give a project's id, or the absolute path of a folder in it.";
        return site_named(
            core,
            typed.ok_or_else(|| Problem::invalid("no project is named", hint))?,
        )
        .await;
    };
    // On another host its folder is in no project that the server could find.
    let folder = conversation_rows(&core.log, &own.id)
        .await?
        .folder()
        .map(std::path::PathBuf::from);
    let is_in_its_folder = |typed: &&str| {
        folder
            .as_ref()
            .is_some_and(|it| std::path::Path::new(typed).starts_with(it))
    };
    let named = match typed.filter(|typed| !is_in_its_folder(typed)) {
        Some(typed) => site_named(core, typed)
            .await
            .ok()
            .and_then(|site| site.project),
        None => Some(own.terms.project.clone()),
    };
    if named.as_ref() != Some(&own.terms.project) {
        let hint = "an agent's token is good only for its own project. Leave the project out.";
        return Err(Problem::new(
            Code::Forbidden,
            "that is not this agent's project",
            hint,
        ));
    }
    Ok(ProjectFolder {
        project: named,
        folder: core.log.row::<Project>(&own.terms.project).await?.home(),
    })
}

async fn site_named(core: &Core, typed: &str) -> Result<ProjectFolder> {
    let Some(id) = id::full::<ProjectId>(typed) else {
        let folder = locate_project(core, None, typed).await?;
        let project = project_in(&core.log, &folder).await?.map(|row| row.id());
        if project.is_none() {
            require_folder(&core.hosts, &folder.host, typed).await?;
        }
        return Ok(ProjectFolder { project, folder });
    };
    let row = core.log.view::<Project>(id.as_str()).await?;
    let row =
        row.ok_or_else(|| not_found("project", typed, "`flightdeck project list` shows them."))?;
    Ok(ProjectFolder {
        project: Some(id),
        folder: row.home(),
    })
}
