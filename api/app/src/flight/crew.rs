//! The checks that come before any agent is started: who will work, how they must behave, and from which commit.

use std::path::Path;

use flightdeck_adapters::git::{Files, LaunchPoint};
use flightdeck_adapters::host::Environment;
use flightdeck_domain::agent::AgentChoice;
use flightdeck_domain::conversation::{Conduct, Home, Permissions, Terms};
use flightdeck_domain::mcp::McpGrant;
use flightdeck_domain::project::Folder;
use flightdeck_domain::worktree::{Plan, Recipe};
use flightdeck_domain::{AttemptId, ConversationId, FlightId, HostId, Problem, ProjectId, Text};
use serde::Serialize;

use crate::project::path_text;
use crate::{App, Result};

const MOST_AGENTS: usize = 500;

/// Who is to try, from where, and how freely.
#[derive(Serialize)]
pub struct Crew {
    pub agents: Vec<String>,
    /// `None` is the branch that is checked out.
    pub base_branch: Option<String>,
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
    pub conduct: Conduct,
    pub mcp: Vec<McpGrant>,
}

impl Seat {
    pub fn terms(self, home: Home, project: ProjectId, host: HostId) -> Terms {
        Terms { home, project, host, agent: self.agent, conduct: self.conduct, mcp: self.mcp, lineage: None }
    }
}

pub(crate) struct Muster {
    pub seats: Vec<Seat>,
    pub warnings: Vec<String>,
}

/// The commit that worktrees start from, and its recipe.
pub(crate) struct Base {
    pub point: LaunchPoint,
    recipe: Recipe,
}

impl Base {
    pub fn plan(
        &self,
        project: &ProjectId,
        host: &HostId,
        conversation: &ConversationId,
        attempt: Option<&AttemptId>,
    ) -> Result<Plan> {
        let plan = Plan {
            conversation: conversation.clone(),
            attempt: attempt.cloned(),
            project: project.clone(),
            host: host.clone(),
            source: path_text(self.point.checkout.clone())?,
            branch: String::new(),
            base_branch: self.point.branch.clone(),
            base: self.point.commit.clone(),
            recipe: self.recipe.clone(),
        };
        Ok(Plan { branch: format!("pkt/{}", plan.owner()), ..plan })
    }

    pub fn warnings(&self) -> Vec<String> {
        let (point, mut warnings) = (&self.point, Vec::new());
        if !point.uncommitted.is_empty() {
            let files = Files(point.uncommitted.iter().map(Into::into).collect());
            warnings.push(format!("{} has uncommitted changes, which attempts will not see: {files}", point.branch));
        }
        if point.uncommitted.iter().any(|path| path == Recipe::FILE) {
            warnings
                .push(format!("{} is read from the base commit, so commit it for its changes to apply", Recipe::FILE));
        }
        warnings
    }
}

impl App {
    pub(crate) async fn muster(&self, project: &Folder, crew: &Crew, flight: Option<&FlightId>) -> Result<Muster> {
        if !(1..=MOST_AGENTS).contains(&crew.agents.len()) {
            let message = format!("a launch takes 1 to {MOST_AGENTS} agents, not {}", crew.agents.len());
            return Err(Problem::invalid(message, "name each one, as in `--agent claude`."));
        }
        let profile = self.choose_profile(crew.profile.as_deref()).await?;
        let conduct = profile.conduct(crew.permissions);
        let mut seats = Vec::<Seat>::new();
        for spec in &crew.agents {
            let agent = self.choose_agent(&profile.pin(spec), &project.host, &crew.environment).await?;
            conduct.check(&agent)?;
            seats.push(Seat { agent, conduct: conduct.clone(), mcp: Vec::new() });
        }
        let warnings =
            self.cost_warnings(seats.iter().map(|seat| seat.agent.clone()).collect(), flight.cloned()).await?;
        let mut muster = Muster { seats, warnings };
        self.grant_mcp(project, &crew.environment, &mut muster).await?;
        Ok(muster)
    }

    /// `from` is the folder whose branch is the base, unless the crew names another.
    pub(crate) async fn base(&self, project: &Folder, from: &Path, crew: &Crew) -> Result<Base> {
        let repo = self.repo_at(&project.host, Path::new(&project.path), &crew.environment)?;
        let point = repo.launch_point(from, crew.base_branch.as_deref()).await?;
        let recipe = match repo.read_file(&point.commit, Recipe::FILE).await? {
            Some(bytes) => Recipe::parse(&bytes).map_err(|problem| commit_the_fix(problem, &point))?,
            None => Recipe::default(),
        };
        Ok(Base { point, recipe })
    }
}

fn commit_the_fix(problem: Problem, point: &LaunchPoint) -> Problem {
    let hint = format!("{} Then commit it: it is read from the tip of {}.", problem.hint.inline(), point.branch);
    Problem { hint: Text::short(hint), ..problem }
}
