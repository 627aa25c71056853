//! Projects: a stable id for a repository, wherever its folder is on each host.

use std::collections::BTreeMap;
use std::convert::Infallible;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

use crate::mcp::{McpGrant, McpTrust};
use crate::{Entity, HostId, ProjectId};

/// A repository's stable identity, with its folder on each host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Project {
    pub name: String,
    /// The root of the main checkout on each host.
    pub folders: BTreeMap<HostId, String>,
    /// The one of those on which its branches are read, and its results land. It is the latest to have been set.
    pub home: HostId,
    /// Which of the repository's own MCP servers may run.
    #[serde(default)]
    pub mcp: McpTrust,
    /// The further repositories that its roles can work in, by name. Each is a project too.
    pub repositories: BTreeMap<String, ProjectId>,
}

/// A path on one host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Folder {
    pub host: HostId,
    pub path: String,
}

pub enum ProjectCommand {
    Place(Folder),
    TrustMcp(McpGrant),
    UntrustMcp(String),
    /// With `None`, the name is taken away.
    SetRepository(String, Option<ProjectId>),
    Prune {
        before: DateTime<Utc>,
        unlanded: bool,
        refs: u64,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum ProjectEvent {
    /// A folder was used for the first time.
    Registered { name: String, folder: Folder },
    /// The project's folder on a host is now at this path.
    Placed(Folder),
    /// One of the repository's MCP servers may run, for as long as its definition has this digest.
    McpTrusted(McpGrant),
    /// One of the repository's MCP servers may no longer run.
    McpUntrusted { name: String },
    /// Its roles can work in the repository of that project under this name, or with null no longer can.
    RepositorySet {
        name: String,
        project: Option<ProjectId>,
    },
    /// This many refs are let go, of worktrees that had not changed since then: landed ones, or others too.
    Pruned {
        before: DateTime<Utc>,
        unlanded: bool,
        refs: u64,
    },
}

impl Project {
    pub fn home(&self) -> Folder {
        Folder {
            host: self.home.clone(),
            path: self.folders.get(&self.home).cloned().unwrap_or_default(),
        }
    }

    pub fn is_at(&self, folder: &Folder) -> bool {
        self.folders.get(&folder.host) == Some(&folder.path)
    }
}

impl Entity for Project {
    const KIND: &'static str = "project";
    type Id = ProjectId;
    type Opening = Folder;
    type Command = ProjectCommand;
    type Event = ProjectEvent;
    type Error = Infallible;

    fn opened(folder: Folder) -> ProjectEvent {
        let name = folder
            .path
            .rsplit('/')
            .find(|part| !part.is_empty())
            .unwrap_or("/")
            .to_owned();
        ProjectEvent::Registered { name, folder }
    }

    fn begin(event: ProjectEvent) -> Option<Self> {
        let ProjectEvent::Registered { name, folder } = event else {
            return None;
        };
        Some(Self {
            name,
            home: folder.host.clone(),
            folders: BTreeMap::from([(folder.host, folder.path)]),
            mcp: McpTrust::default(),
            repositories: BTreeMap::new(),
        })
    }

    fn decide(&self, command: ProjectCommand) -> Result<Vec<ProjectEvent>, Infallible> {
        Ok(match command {
            ProjectCommand::Place(folder) if self.home() != folder => {
                vec![ProjectEvent::Placed(folder)]
            }
            ProjectCommand::TrustMcp(grant) if !self.mcp.covers(&grant) => {
                vec![ProjectEvent::McpTrusted(grant)]
            }
            ProjectCommand::UntrustMcp(name) if self.mcp.knows(&name) => {
                vec![ProjectEvent::McpUntrusted { name }]
            }
            ProjectCommand::SetRepository(name, project)
                if self.repositories.get(&name) != project.as_ref() =>
            {
                vec![ProjectEvent::RepositorySet { name, project }]
            }
            ProjectCommand::Prune {
                before,
                unlanded,
                refs,
            } => vec![ProjectEvent::Pruned {
                before,
                unlanded,
                refs,
            }],
            _ => vec![],
        })
    }

    fn evolve(&mut self, event: ProjectEvent) {
        match event {
            ProjectEvent::Registered { .. } | ProjectEvent::Pruned { .. } => {}
            ProjectEvent::Placed(folder) => {
                self.home = folder.host.clone();
                self.folders.insert(folder.host, folder.path);
            }
            ProjectEvent::McpTrusted(grant) => self.mcp.give(grant),
            ProjectEvent::McpUntrusted { name } => self.mcp.withdraw(&name),
            ProjectEvent::RepositorySet {
                name,
                project: Some(project),
            } => _ = self.repositories.insert(name, project),
            ProjectEvent::RepositorySet {
                name,
                project: None,
            } => _ = self.repositories.remove(&name),
        }
    }
}
