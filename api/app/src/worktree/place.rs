//! Where a worktree and its stages lie, the repositories that they borrow from, and what their programs are given.

use std::path::{Path, PathBuf};

use flightdeck_adapters::git::{Repo, View};
use flightdeck_adapters::guard::Sandbox;
use flightdeck_adapters::host::{Environment, Surroundings};
use flightdeck_adapters::place::{Place, Situation};
use flightdeck_adapters::stage::Stage;
use flightdeck_domain::conversation::Conversation;
use flightdeck_domain::host::{Host, HostKind};
use flightdeck_domain::project::Project;
use flightdeck_domain::worktree::{PortRange, Recipe, Worktree};
use flightdeck_domain::{HostId, TrialId};
use flightdeck_projections::{Shared, worktree};

use super::away::at_home;
use super::site_of;
use crate::project::root_on;
use crate::{App, Result, Settings};

/// How much of a trial's id tells its stage from the others of one worktree.
const TRIAL_SUFFIX: usize = 12;

/// The folder that holds a host's worktrees and stages.
pub(crate) fn worktrees_on(settings: &Settings, host: &Host) -> Result<PathBuf> {
    let own = Path::new(&host.require_usable()?.folder);
    Ok(match host.kind {
        // A server's own folder for guests is in its data folder.
        HostKind::Server => settings.worktrees_dir.clone().unwrap_or_else(|| own.with_file_name("worktrees")),
        _ => own.join("worktrees"),
    })
}

/// What a stage is made for.
#[derive(Clone, Copy)]
pub(crate) enum StageUse<'a> {
    Checks,
    /// The commit of a landing, with the user's hooks.
    Commit,
    /// The checks on the tree that would land.
    LandingChecks,
    Trial(&'a TrialId),
}

impl App {
    /// The one that has its snapshots and its base.
    pub(crate) async fn repo_of(&self, worktree: &Shared<Worktree>) -> Result<Repo> {
        let project = self.log.row::<Project>(&worktree.plan.project).await?;
        let home = worktree.plan.home();
        Ok(self.repo_at(home, root_on(&project, home)?, &self.environment_store.get(&worktree.id).await?))
    }

    /// The one that its folder borrows from. Git may start an agent's filters there, so it gets no forge's token.
    pub(crate) async fn site_repo(&self, worktree: &Shared<Worktree>) -> Result<Repo> {
        let callers =
            self.hosts.get(&worktree.plan.host).environment_for(&self.environment_store.get(&worktree.id).await?);
        let repo = self.lender(worktree, &callers).await?;
        Ok(repo.with_environment(self.without_forge_secrets(&callers).await?))
    }

    /// The user's repository and the one that the folder borrows from, for making a folder as `callers` would.
    pub(super) async fn home_and_site(
        &self,
        worktree: &Shared<Worktree>,
        callers: &Environment,
    ) -> Result<(Repo, Repo)> {
        let site = self.lender(worktree, callers).await?;
        match worktree.plan.away {
            Some(_) => Ok((self.lender(&at_home(worktree), callers).await?, site)),
            None => Ok((site.clone(), site)),
        }
    }

    /// Its conversation, if that has run in the sandbox. What it wrote must then not run outside one before it lands.
    pub(crate) async fn sandboxed_author(&self, worktree: &Worktree) -> Result<Option<Shared<Conversation>>> {
        let Some(id) = worktree.plan.owner.conversation() else { return Ok(None) };
        Ok(self.log.view::<Conversation>(id.as_str()).await?.filter(|row| row.was_sandboxed))
    }

    async fn lender(&self, worktree: &Worktree, callers: &Environment) -> Result<Repo> {
        let host = &worktree.plan.host;
        let (source, mut surroundings) = tokio::try_join!(self.source_of(worktree), self.surroundings(host))?;
        surroundings.private.extend(worktree.plan.hidden.iter().map(|tests| PathBuf::from(&tests.folder)));
        surroundings.is_sandboxed = self.sandboxed_author(worktree).await?.is_some();
        if host != self.this_host() {
            let checkout = worktree.plan.away.as_ref().map(|_| Path::new(&worktree.plan.source));
            surroundings = surroundings.beside_server(&self.settings.data_dir, checkout);
        }
        Ok(self.repo_at(host, &self.root_of(worktree).await?, callers).launched_from(source).within(surroundings))
    }

    pub(crate) async fn surroundings(&self, host: &HostId) -> Result<Surroundings> {
        let surroundings = self.hosts.get(host).surroundings().await?;
        Ok(if self.settings.guard { surroundings } else { surroundings.without_guard() })
    }

    async fn root_of(&self, worktree: &Worktree) -> Result<PathBuf> {
        match &worktree.plan.away {
            Some(away) => Ok(away.replica.clone().into()),
            None => Ok(root_on(&*self.log.row::<Project>(&worktree.plan.project).await?, &worktree.plan.host)?.into()),
        }
    }

    /// The checkout that the worktree was launched from, or the project's root if that has gone.
    async fn source_of(&self, worktree: &Worktree) -> Result<PathBuf> {
        let source = PathBuf::from(&worktree.plan.source);
        if worktree.plan.away.is_none()
            && self.hosts.get(&worktree.plan.host).stat(&source.join(".git")).await?.is_some()
        {
            return Ok(source);
        }
        self.root_of(worktree).await
    }

    pub(crate) async fn place_of(&self, worktree: &Shared<Worktree>) -> Result<Place> {
        let site = site_of(worktree)?;
        let path = Path::new(&site.path);
        let callers = self.environment_store.get(&worktree.id).await?;
        let environment = self.variables(worktree, path, site.ports, &callers).await?;
        Ok(Place::of_workdir(&self.lender(worktree, &callers).await?, path, environment, View::Working).await?)
    }

    /// The same for its setup and its teardown, which run an agent's files unless it starts from the user's.
    pub(super) async fn place_for_recipe(&self, worktree: &Shared<Worktree>) -> Result<Place> {
        let place = self.place_of(worktree).await?;
        let Some(author) = self.sandboxed_author(worktree).await? else { return Ok(place) };
        let has_begun = author.last_ended_turn() > 0 || author.run.is_some();
        if !has_begun && worktree.plan.seed.is_none() && !self.is_task(worktree).await? {
            return Ok(place);
        }
        let sandbox = Sandbox { hosts: self.hosts_for(&author).await?, ..Sandbox::default() };
        sandbox.around(place, &[]).ok_or_else(|| crate::conversation::no_sandbox("its host has no guard"))
    }

    /// The place of a conversation that has no worktree of its own. It may write in its folder, wherever that is.
    pub(crate) async fn place_in(&self, host: &HostId, folder: &Path, environment: Environment) -> Result<Place> {
        let in_use = worktree::in_use(&mut *self.log.read().await?).await?;
        let holds_it = |row: &&Shared<Worktree>| row.path().is_some_and(|path| folder.starts_with(path));
        if let Some(row) = in_use.iter().filter(|row| row.plan.host == *host).find(holds_it) {
            let top = Path::new(&site_of(row)?.path);
            let repo = self.lender(row, &environment).await?;
            return Ok(Place {
                path: folder.into(),
                ..Place::of_workdir(&repo, top, environment, View::Working).await?
            });
        }
        Ok(Place::of_folder(&self.surroundings(host).await?, folder, environment))
    }

    async fn variables(
        &self,
        worktree: &Worktree,
        path: &Path,
        ports: PortRange,
        callers: &Environment,
    ) -> Result<Environment> {
        let plan = &worktree.plan;
        let situation = Situation {
            path,
            source: &self.source_of(worktree).await?,
            base_branch: &plan.base_branch,
            owner: plan.owner.id(),
            ports,
            checks: &plan.recipe.reworded(|line| callers.reveal(line)).checks,
        };
        Ok(situation.added_to(self.hosts.get(&plan.host).environment_for(callers)))
    }

    /// It may or may not have been made.
    pub(crate) async fn stage(
        &self,
        worktree: &Shared<Worktree>,
        purpose: StageUse<'_>,
        recipe: Recipe,
        ports: PortRange,
        callers: &Environment,
    ) -> Result<Stage> {
        let (owner, id) = (worktree.plan.owner.id(), &worktree.id);
        let (suffix, name) = match purpose {
            StageUse::Checks => ("stage", format!("{id}-Stage{}", worktree.evidence.check_runs)),
            StageUse::Commit => ("landing", format!("{id}-Commit{}", worktree.builds)),
            StageUse::LandingChecks => ("landing", format!("{id}-Landing{}", worktree.builds)),
            StageUse::Trial(trial) => (&trial.as_str()[..TRIAL_SUFFIX], trial.to_string()),
        };
        // Whoever takes a trial over must find the stage that was left.
        let folder = if let StageUse::Trial(trial) = purpose { trial.to_string() } else { format!("{owner}.{suffix}") };
        let host = self.log.row::<Host>(&worktree.plan.host).await?;
        let path = worktrees_on(&self.settings, &host)?.join(folder);
        let mut environment = self.variables(worktree, &path, ports, callers).await?;
        // Setup may name a database after this id, and the stage's teardown must not drop the agent's.
        if worktree.site().is_some() && !(recipe.setup.is_empty() && recipe.teardown.is_empty()) {
            environment = environment.with("FLIGHTDECK_ATTEMPT_ID", format!("{owner}_{suffix}"));
        }
        let (home, site) = self.home_and_site(worktree, callers).await?;
        let environment = self.without_forge_secrets(&environment).await?;
        let recipe = recipe.reworded(|line| callers.reveal(line));
        let sandbox = match self.sandboxed_author(worktree).await? {
            // A commit needs the user's signing key.
            Some(author) if !matches!(purpose, StageUse::Commit) => {
                Some(Sandbox { hosts: self.hosts_for(&author).await?, ..Sandbox::default() })
            }
            _ => None,
        };
        Ok(Stage { home, site, path, recipe, environment, name, sandbox })
    }
}
