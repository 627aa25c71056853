//! What a memory is filed under.

use serde::{Deserialize, Serialize};

use crate::{HostId, ProjectId};

/// Whose a memory is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "SCREAMING_SNAKE_CASE")]
pub enum MemoryScope {
    Global,
    Project {
        project: ProjectId,
    },
    /// What holds on a remote machine need not hold on any other, so it is kept apart.
    Ssh {
        project: ProjectId,
        host: HostId,
    },
}

impl MemoryScope {
    /// Every write and every brief takes its scope from here.
    pub fn of(project: Option<ProjectId>, ssh_host: Option<HostId>) -> Self {
        match (project, ssh_host) {
            (None, _) => Self::Global,
            (Some(project), None) => Self::Project { project },
            (Some(project), Some(host)) => Self::Ssh { project, host },
        }
    }

    pub fn project(&self) -> Option<&ProjectId> {
        match self {
            Self::Global => None,
            Self::Project { project } | Self::Ssh { project, .. } => Some(project),
        }
    }

    pub fn key(&self) -> String {
        match self {
            Self::Global => "global".into(),
            Self::Project { project } => project.to_string(),
            Self::Ssh { project, host } => format!("ssh:{host}:{project}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_project_has_a_scope_of_its_own_on_each_ssh_host() {
        let key = |project: Option<&str>, host: Option<&str>| {
            MemoryScope::of(project.map(Into::into), host.map(Into::into)).key()
        };
        let keys = [
            key(None, Some("hst_1")),
            key(Some("prj_1"), None),
            key(Some("prj_1"), Some("hst_1")),
        ];
        assert_eq!(keys, ["global", "prj_1", "ssh:hst_1:prj_1"]);
    }
}
