//! Whose memory a caller means, and may see. An agent sees its own project's and the global, and a reviewer none.

use flightdeck_core::Core;
use flightdeck_core::project_access::{ProjectFolder, find_site, own_conversation};
use flightdeck_domain::conversation::Purpose;
use flightdeck_domain::memory::MemoryScope;
use flightdeck_domain::{Code, Problem, boxed};
use flightdeck_kernel::{Actor, Result};
use flightdeck_projections::memory::Reach;
use serde::Serialize;

/// Whose memory to read. With neither field it is all, or for an agent its own project's and the global.
#[derive(Clone, Default, Serialize, async_graphql::InputObject)]
pub struct MemoryFilter {
    /// A project's id, or the absolute path of a folder in it.
    pub project: Option<String>,
    /// True is only global memory, and false is none of it.
    pub global: Option<bool>,
}

/// The memory that one caller may read.
pub struct MemoryAccess {
    pub reach: Reach,
    /// Set when it is one project's.
    pub(crate) site: Option<ProjectFolder>,
    pub(crate) is_an_agents: bool,
}

impl MemoryAccess {
    pub(crate) fn shows(&self, scope: &MemoryScope, is_hidden: bool) -> bool {
        self.reach.covers(scope.project()) && !(is_hidden && self.is_an_agents)
    }
}

#[boxed]
pub async fn memory_access_of(
    core: &Core,
    actor: &Actor,
    MemoryFilter { project, global }: &MemoryFilter,
) -> Result<MemoryAccess> {
    let own = own_conversation(&core.log, actor).await?;
    if own
        .as_ref()
        .is_some_and(|own| matches!(own.terms.purpose, Some(Purpose::Review | Purpose::Study)))
    {
        let hint = "judge the work by what you were given.";
        return Err(Problem::new(
            Code::Forbidden,
            "a reviewer has no memory, so that it stays independent",
            hint,
        ));
    }
    let site = match (project.is_some() || own.is_some()) && *global != Some(true) {
        true => Some(find_site(core, actor, project.as_deref()).await?),
        false => None,
    };
    let reach = match (&site, global) {
        (None, None) => Reach::Everything,
        (None, Some(false)) => Reach::EveryProject,
        _ => {
            let project = site
                .iter()
                .filter_map(|site| site.project.clone())
                .map(Some);
            Reach::Only(
                project
                    .chain((*global != Some(false)).then_some(None))
                    .collect(),
            )
        }
    };
    Ok(MemoryAccess {
        reach,
        site,
        is_an_agents: own.is_some(),
    })
}
