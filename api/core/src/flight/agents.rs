//! The checks that come before any agent is started: who will work, how they must behave, and from which commit.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use flightdeck_adapters::git;
use flightdeck_adapters::git::{Files, LaunchPoint};
use flightdeck_adapters::host::Environment;
use flightdeck_domain::agent::AgentChoice;
use flightdeck_domain::conversation::{AgentPolicy, ConversationConfig, Home, Permissions};
use flightdeck_domain::flight::FlightDetails;
use flightdeck_domain::host::Host;
use flightdeck_domain::mcp::McpGrant;
use flightdeck_domain::project::{Folder, Project};
use flightdeck_domain::worktree::{Owner, Recipe, WorktreePlan};
use flightdeck_domain::{FlightId, Problem, ProjectId, Text, boxed, check};
use flightdeck_kernel::Result;
use futures::future::BoxFuture;
use serde::Serialize;

use crate::Core;
use crate::agent::choose_agent;
use crate::conversation::require_sandbox;
use crate::cost::cost_warnings;
use crate::host::{Hosts, Placement, deal_hosts, glance, placement_on};
use crate::mcp::grant_mcp;
use crate::profile::choose_profile;
use crate::project::{path_text, project_folder, repo_at};
use crate::worktree::{read_recipe, surroundings_of};

const MOST_AGENTS: usize = 500;

/// Who is to try, from where, and how freely.
#[derive(Default, Serialize)]
pub struct LaunchOptions {
    pub agents: Vec<String>,
    /// `None` is the branch that is checked out.
    pub base_branch: Option<String>,
    /// Names with commas between, which are dealt to the agents in turn. `None` is the project's home.
    pub host: Option<String>,
    pub profile: Option<String>,
    /// `None` leaves it to the profile.
    pub permissions: Option<Permissions>,
    /// Not part of what makes a request a repeat: it differs from one shell to the next.
    #[serde(skip)]
    pub environment: Environment,
}

/// One agent that has passed every check.
pub struct ResolvedAgent {
    pub agent: AgentChoice,
    pub conduct: AgentPolicy,
    pub mcp: Vec<McpGrant>,
    pub placement: Placement,
}

impl ResolvedAgent {
    pub fn terms(self, home: Home, project: ProjectId) -> ConversationConfig {
        ConversationConfig {
            home,
            project,
            host: self.placement.host,
            agent: self.agent,
            conduct: self.conduct,
            mcp: self.mcp,
            lineage: None,
            purpose: None,
        }
    }
}

/// The agents of one launch, once each has passed every check.
pub struct ResolvedAgents {
    pub seats: Vec<ResolvedAgent>,
    pub warnings: Vec<String>,
    /// Whether their profile lets them have a brief.
    pub has_memory: bool,
}

/// The commit that worktrees start from, and its recipe.
pub struct Base {
    repo: git::Repo,
    pub point: LaunchPoint,
    pub recipe: Recipe,
}

impl Base {
    pub fn plan(
        &self,
        project: &ProjectId,
        placement: &Placement,
        owner: Owner,
    ) -> Result<WorktreePlan> {
        Ok(WorktreePlan {
            branch: owner.branch(),
            owner,
            project: project.clone(),
            host: placement.host.clone(),
            away: placement.away(project),
            source: path_text(self.point.checkout.clone())?,
            base_branch: self.point.branch.clone(),
            base: self.point.commit.clone(),
            recipe: self.recipe.clone(),
            gate: None,
            seed: None,
            hidden: None,
        })
    }

    /// It reads the whole checkout, so a launch waits for this only once its attempts are under way.
    pub fn warnings(&self) -> BoxFuture<'static, Vec<String>> {
        let repo = self.repo.clone();
        let point = self.point.clone();
        Box::pin(async move {
            let uncommitted = match repo.uncommitted(&point).await {
                Ok(paths) if paths.is_empty() => return Vec::new(),
                Ok(paths) => paths,
                Err(error) => {
                    return vec![format!(
                        "cannot tell whether {} has uncommitted changes: {error}",
                        point.branch
                    )];
                }
            };
            let files = Files(uncommitted.iter().map(Into::into).collect());
            let mut warnings = vec![format!(
                "{} has uncommitted changes, which attempts will not see: {files}",
                point.branch
            )];
            if uncommitted.iter().any(|path| path == Recipe::FILE) {
                warnings.push(format!(
                    "{} is read from the base commit, so commit it for its changes to apply",
                    Recipe::FILE
                ));
            }
            warnings
        })
    }
}

#[boxed]
pub async fn resolve_agents(
    core: &Core,
    project: &Folder,
    launch_options: &LaunchOptions,
    flight: Option<&FlightId>,
) -> Result<ResolvedAgents> {
    if !(1..=MOST_AGENTS).contains(&launch_options.agents.len()) {
        let message = format!(
            "a launch takes 1 to {MOST_AGENTS} agents, not {}",
            launch_options.agents.len()
        );
        return Err(Problem::invalid(
            message,
            "name each one, as in `--agent claude`.",
        ));
    }
    let profile = choose_profile(&core.log, launch_options.profile.as_deref()).await?;
    let conduct = profile.conduct(launch_options.permissions);
    let mut seats = Vec::<ResolvedAgent>::new();
    let specs = Vec::from_iter(
        launch_options
            .agents
            .iter()
            .map(|spec| profile.pin(spec).to_string()),
    );
    let hosts = deal_hosts(
        core,
        launch_options.host.as_deref(),
        &project.host,
        (&specs, &launch_options.environment),
    )
    .await?;
    for (spec, host) in specs.iter().zip(hosts) {
        let placement = placement_on(&core.log, &host, &project.host).await?;
        let agent = choose_agent(core, spec, &host, &launch_options.environment).await?;
        conduct.check(&agent)?;
        if conduct.permissions == Permissions::Sandbox {
            require_sandbox(core, project, &host).await?;
        }
        seats.push(ResolvedAgent {
            agent,
            conduct: conduct.clone(),
            mcp: Vec::new(),
            placement,
        });
    }
    let mut warnings = cost_warnings(
        core,
        seats.iter().map(|seat| seat.agent.clone()).collect(),
        flight.cloned(),
    )
    .await?;
    warnings.extend(guard_warnings(core, project, &seats).await?);
    let mut resolved = ResolvedAgents {
        seats,
        warnings,
        has_memory: profile.memory,
    };
    grant_mcp(core, project, &launch_options.environment, &mut resolved).await?;
    Ok(resolved)
}

/// A Flight's project, and the folder whose branch is its base.
#[boxed]
pub async fn home_of(core: &Core, details: &FlightDetails) -> Result<(Folder, PathBuf)> {
    let Folder { host, path } = core.log.row::<Project>(&details.project).await?.home();
    let root = PathBuf::from(path);
    // The folder that the Flight was made in may have gone since, or the project may have moved.
    let from = match core
        .hosts
        .get(&host)
        .stat(Path::new(&details.folder))
        .await?
    {
        Some(_)
            if Path::new(
                &project_folder(&core.hosts, &host, &details.folder)
                    .await?
                    .path,
            ) == root =>
        {
            details.folder.clone().into()
        }
        _ => root.clone(),
    };
    Ok((
        Folder {
            host,
            path: path_text(root)?,
        },
        from,
    ))
}

/// `from` is the folder whose branch is the base, unless the options name another.
pub async fn resolve_base(
    hosts: &Hosts,
    project: &Folder,
    from: &Path,
    launch_options: &LaunchOptions,
) -> Result<Base> {
    base_with(hosts, project, from, launch_options, None).await
}

/// With a `recipe`, the base's own is not read: an agent may have written it.
pub(crate) async fn base_with(
    hosts: &Hosts,
    project: &Folder,
    from: &Path,
    launch_options: &LaunchOptions,
    recipe: Option<Recipe>,
) -> Result<Base> {
    let repo = repo_at(
        hosts,
        &project.host,
        Path::new(&project.path),
        &launch_options.environment,
    );
    let point = repo
        .launch_point(from, launch_options.base_branch.as_deref())
        .await?;
    if let Some(recipe) = recipe {
        return Ok(Base {
            point,
            recipe,
            repo,
        });
    }
    Ok(Base {
        recipe: read_recipe(&repo, &point.commit, &point.branch).await?,
        point,
        repo,
    })
}

/// Each of `lines` as it is run from the top, if it was given in `folder`. A folder outside the project is none.
#[boxed]
pub async fn checks_given_in(
    hosts: &Hosts,
    project: &Folder,
    folder: &Path,
    lines: &[String],
) -> Result<Vec<Text>> {
    let host = hosts.get(&project.host);
    let mut inside = None;
    if !lines.is_empty() && git::project_root(&*host, folder).await == Path::new(&project.path) {
        inside = git::folder_in_checkout(&*host, folder).await?;
    }
    check::commands(lines, &path_text(inside.unwrap_or_default())?)
}

/// One for each host on which agents would have no guard.
async fn guard_warnings(
    core: &Core,
    project: &Folder,
    seats: &[ResolvedAgent],
) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for host in BTreeSet::from_iter(seats.iter().map(|seat| &seat.placement.host)) {
        // One that is away now is waited for, and its evidence says the same.
        let Some(surroundings) = glance(surroundings_of(core, host)).await else {
            continue;
        };
        let guard = match *host == project.host {
            true => repo_at(
                &core.hosts,
                host,
                project.path.as_ref(),
                &Environment::default(),
            )
            .within(surroundings)
            .guard(),
            false => surroundings.guard(),
        };
        if let Err(why) = guard {
            let name = &core.log.row::<Host>(host).await?.name;
            warnings.push(format!(
                "agents on {name} run without the guard, since {why}"
            ));
        }
    }
    Ok(warnings)
}
