//! The checks that come before any agent is started: who will work, how they must behave, and from which commit.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use flightdeck_adapters::git::{self, Files, LaunchPoint};
use flightdeck_adapters::host::Environment;
use flightdeck_domain::agent::AgentChoice;
use flightdeck_domain::conversation::{AgentPolicy, ConversationConfig, Home, Permissions};
use flightdeck_domain::flight::FlightDetails;
use flightdeck_domain::host::Host;
use flightdeck_domain::mcp::McpGrant;
use flightdeck_domain::project::{Folder, Project};
use flightdeck_domain::worktree::{Owner, Plan, Recipe};
use flightdeck_domain::{FlightId, Problem, ProjectId, Text, check};
use futures::future::BoxFuture;
use serde::Serialize;

use crate::host::Placement;
use crate::project::path_text;
use crate::worktree::read_recipe;
use crate::{App, Result};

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
pub(crate) struct Seat {
    pub agent: AgentChoice,
    pub conduct: AgentPolicy,
    pub mcp: Vec<McpGrant>,
    pub placement: Placement,
}

impl Seat {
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

pub(crate) struct ResolvedAgents {
    pub seats: Vec<Seat>,
    pub warnings: Vec<String>,
    /// Whether their profile lets them have a brief.
    pub has_memory: bool,
}

/// The commit that worktrees start from, and its recipe.
pub(crate) struct Base {
    repo: git::Repo,
    pub point: LaunchPoint,
    pub recipe: Recipe,
}

impl Base {
    pub fn plan(&self, project: &ProjectId, placement: &Placement, owner: Owner) -> Result<Plan> {
        Ok(Plan {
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
        let (repo, point) = (self.repo.clone(), self.point.clone());
        Box::pin(async move {
            let uncommitted = match repo.uncommitted(&point).await {
                Ok(paths) if paths.is_empty() => return Vec::new(),
                Ok(paths) => paths,
                Err(error) => {
                    return vec![format!("cannot tell whether {} has uncommitted changes: {error}", point.branch)];
                }
            };
            let files = Files(uncommitted.iter().map(Into::into).collect());
            let mut warnings =
                vec![format!("{} has uncommitted changes, which attempts will not see: {files}", point.branch)];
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

impl App {
    pub(crate) async fn resolve_agents(
        &self,
        project: &Folder,
        crew: &LaunchOptions,
        flight: Option<&FlightId>,
    ) -> Result<ResolvedAgents> {
        if !(1..=MOST_AGENTS).contains(&crew.agents.len()) {
            let message = format!("a launch takes 1 to {MOST_AGENTS} agents, not {}", crew.agents.len());
            return Err(Problem::invalid(message, "name each one, as in `--agent claude`."));
        }
        let profile = self.choose_profile(crew.profile.as_deref()).await?;
        let conduct = profile.conduct(crew.permissions);
        let mut seats = Vec::<Seat>::new();
        let specs = Vec::from_iter(crew.agents.iter().map(|spec| profile.pin(spec).to_string()));
        let hosts = self.deal_hosts(crew.host.as_deref(), &project.host, (&specs, &crew.environment)).await?;
        for (spec, host) in specs.iter().zip(hosts) {
            let placement = self.placement(&host, &project.host).await?;
            let agent = self.choose_agent(spec, &host, &crew.environment).await?;
            conduct.check(&agent)?;
            if conduct.permissions == Permissions::Sandbox {
                self.require_sandbox(project, &host).await?;
            }
            seats.push(Seat { agent, conduct: conduct.clone(), mcp: Vec::new(), placement });
        }
        let mut warnings =
            self.cost_warnings(seats.iter().map(|seat| seat.agent.clone()).collect(), flight.cloned()).await?;
        warnings.extend(self.guard_warnings(project, &seats).await?);
        let mut resolved = ResolvedAgents { seats, warnings, has_memory: profile.memory };
        self.grant_mcp(project, &crew.environment, &mut resolved).await?;
        Ok(resolved)
    }

    /// A Flight's project, and the folder whose branch is its base.
    pub(crate) async fn home_of(&self, charter: &FlightDetails) -> Result<(Folder, PathBuf)> {
        let Folder { host, path } = self.log.row::<Project>(&charter.project).await?.home();
        let root = PathBuf::from(path);
        // The folder that the Flight was made in may have gone since, or the project may have moved.
        let from = match self.hosts.get(&host).stat(Path::new(&charter.folder)).await? {
            Some(_) if Path::new(&self.project_folder(&host, &charter.folder).await?.path) == root => {
                charter.folder.clone().into()
            }
            _ => root.clone(),
        };
        Ok((Folder { host, path: path_text(root)? }, from))
    }

    /// `from` is the folder whose branch is the base, unless the crew names another.
    pub(crate) async fn base(&self, project: &Folder, from: &Path, crew: &LaunchOptions) -> Result<Base> {
        self.base_with(project, from, crew, None).await
    }

    /// With a `recipe`, the base's own is not read: an agent may have written it.
    pub(crate) async fn base_with(
        &self,
        project: &Folder,
        from: &Path,
        crew: &LaunchOptions,
        recipe: Option<Recipe>,
    ) -> Result<Base> {
        let repo = self.repo_at(&project.host, Path::new(&project.path), &crew.environment);
        let point = repo.launch_point(from, crew.base_branch.as_deref()).await?;
        if let Some(recipe) = recipe {
            return Ok(Base { point, recipe, repo });
        }
        Ok(Base { recipe: read_recipe(&repo, &point.commit, &point.branch).await?, point, repo })
    }

    /// Each of `lines` as it is run from the top, if it was given in `folder`. A folder outside the project is none.
    pub(crate) async fn checks_given_in(&self, project: &Folder, folder: &Path, lines: &[String]) -> Result<Vec<Text>> {
        let host = self.hosts.get(&project.host);
        let mut inside = None;
        if !lines.is_empty() && git::project_root(&*host, folder).await == Path::new(&project.path) {
            inside = git::folder_in_checkout(&*host, folder).await?;
        }
        check::commands(lines, &path_text(inside.unwrap_or_default())?)
    }

    /// One for each host on which agents would have no guard.
    async fn guard_warnings(&self, project: &Folder, seats: &[Seat]) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for host in BTreeSet::from_iter(seats.iter().map(|seat| &seat.placement.host)) {
            // One that is away now is waited for, and its evidence says the same.
            let Some(surroundings) = self.glance(self.surroundings(host)).await else { continue };
            let guard = match *host == project.host {
                true => self.repo_at(host, project.path.as_ref(), &Environment::default()).within(surroundings).guard(),
                false => surroundings.guard(),
            };
            if let Err(why) = guard {
                let name = &self.log.row::<Host>(host).await?.name;
                warnings.push(format!("agents on {name} run without the guard, since {why}"));
            }
        }
        Ok(warnings)
    }
}
