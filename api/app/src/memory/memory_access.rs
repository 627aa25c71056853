//! Whose memory a caller means, and may see. An agent sees its own project's and the global, and a reviewer none.

use flightdeck_domain::conversation::{Conversation, Purpose};
use flightdeck_domain::memory::MemoryScope;
use flightdeck_domain::project::{Folder, Project};
use flightdeck_domain::token::{Grant, Scope};
use flightdeck_domain::{Code, Problem, ProjectId};
use flightdeck_projections::Shared;
use flightdeck_projections::memory::Reach;
use serde::Serialize;

use crate::id::{self, not_found};
use crate::{Actor, App, Result};

#[derive(Clone, Default, Serialize)]
pub struct Whose {
    /// Its id, or a folder in it. With none it is every project, or an agent's own.
    pub project: Option<String>,
    /// `true` is only global memory, and `false` none of it.
    pub global: Option<bool>,
}

/// One project. A folder may have notes before anything has made it a project.
#[derive(Clone)]
pub struct Site {
    pub project: Option<ProjectId>,
    pub folder: Folder,
}

pub struct MemoryAccess {
    pub reach: Reach,
    /// Set when it is one project's.
    pub(super) site: Option<Site>,
    pub(super) is_an_agents: bool,
}

impl MemoryAccess {
    pub(super) fn shows(&self, scope: &MemoryScope, is_hidden: bool) -> bool {
        self.reach.covers(scope.project()) && !(is_hidden && self.is_an_agents)
    }
}

impl App {
    /// The conversation of an agent's token, and `None` for any other.
    pub async fn conversation_of(&self, actor: &Actor) -> Result<Option<Shared<Conversation>>> {
        match &actor.grant {
            Grant::Conversation(id) => self.log.row::<Conversation>(id).await.map(Some),
            grant => grant.require(Scope::Read).map(|()| None),
        }
    }

    /// An agent has only its own, and does not learn whether another exists.
    pub async fn site(&self, actor: &Actor, typed: Option<&str>) -> Result<Site> {
        let Some(own) = self.conversation_of(actor).await? else {
            let hint = "give a project's id, or the absolute path of a folder in it.";
            return self.site_named(typed.ok_or_else(|| Problem::invalid("no project is named", hint))?).await;
        };
        // On another host its folder is in no project that the server could find.
        let folder = self.conversation_rows(&own.id).await?.folder().map(std::path::PathBuf::from);
        let is_in_its_folder =
            |typed: &&str| folder.as_ref().is_some_and(|it| std::path::Path::new(typed).starts_with(it));
        let named = match typed.filter(|typed| !is_in_its_folder(typed)) {
            Some(typed) => self.site_named(typed).await.ok().and_then(|site| site.project),
            None => Some(own.terms.project.clone()),
        };
        if named.as_ref() != Some(&own.terms.project) {
            let hint = "an agent's token is good only for its own project. Leave the project out.";
            return Err(Problem::new(Code::Forbidden, "that is not this agent's project", hint));
        }
        Ok(Site { project: named, folder: self.log.row::<Project>(&own.terms.project).await?.home() })
    }

    async fn site_named(&self, typed: &str) -> Result<Site> {
        let Some(id) = id::full::<ProjectId>(typed) else {
            let folder = self.locate_project(None, typed).await?;
            let project = self.project_in(&folder).await?.map(|row| row.id());
            if project.is_none() {
                self.require_folder(&folder.host, typed).await?;
            }
            return Ok(Site { project, folder });
        };
        let row = self.log.view::<Project>(id.as_str()).await?;
        let row = row.ok_or_else(|| not_found("project", typed, "`flightdeck project list` shows them."))?;
        Ok(Site { project: Some(id), folder: row.home() })
    }

    pub async fn memory_access(&self, actor: &Actor, Whose { project, global }: &Whose) -> Result<MemoryAccess> {
        let own = self.conversation_of(actor).await?;
        if own.as_ref().is_some_and(|own| matches!(own.terms.purpose, Some(Purpose::Review | Purpose::Study))) {
            let hint = "judge the work by what you were given.";
            return Err(Problem::new(Code::Forbidden, "a reviewer has no memory, so that it stays independent", hint));
        }
        let site = match (project.is_some() || own.is_some()) && *global != Some(true) {
            true => Some(self.site(actor, project.as_deref()).await?),
            false => None,
        };
        let reach = match (&site, global) {
            (None, None) => Reach::Everything,
            (None, Some(false)) => Reach::EveryProject,
            _ => {
                let project = site.iter().filter_map(|site| site.project.clone()).map(Some);
                Reach::Only(project.chain((*global != Some(false)).then_some(None)).collect())
            }
        };
        Ok(MemoryAccess { reach, site, is_an_agents: own.is_some() })
    }
}
