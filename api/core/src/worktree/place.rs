//! Where a worktree and its stages lie, the repositories that they borrow from, and what their programs are given.

use std::path::{Path, PathBuf};

use flightdeck_adapters::git::{Repo, View};
use flightdeck_adapters::guard::Sandbox;
use flightdeck_adapters::host::{Environment, Surroundings};
use flightdeck_adapters::place::{Place, PlaceFacts};
use flightdeck_adapters::stage::Stage;
use flightdeck_domain::conversation::Conversation;
use flightdeck_domain::host::{Host, HostKind};
use flightdeck_domain::project::Project;
use flightdeck_domain::worktree::{PortRange, Recipe, Worktree};
use flightdeck_domain::{HostId, TrialId, boxed};
use flightdeck_kernel::Result;
use flightdeck_kernel::log::Log;
use flightdeck_projections::{Shared, worktree};

use super::away::at_home;
use super::recipe::is_task;
use super::site_of;
use crate::conversation::no_sandbox;
use crate::project::{repo_at, root_on};
use crate::rule::hosts_for;
use crate::{Core, Settings};

/// How much of a trial's id tells its stage from the others of one worktree.
const TRIAL_SUFFIX: usize = 12;

/// The folder that holds a host's worktrees and stages.
pub fn worktrees_on(settings: &Settings, host: &Host) -> Result<PathBuf> {
    let own = Path::new(&host.require_usable()?.folder);
    Ok(match host.kind {
        // A server's own folder for guests is in its data folder.
        HostKind::Server => settings
            .worktrees_dir
            .clone()
            .unwrap_or_else(|| own.with_file_name("worktrees")),
        _ => own.join("worktrees"),
    })
}

/// What a stage is made for.
#[derive(Clone, Copy)]
pub enum StageUse<'a> {
    Checks,
    /// The commit of a landing, with the user's hooks.
    Commit,
    /// The checks on the tree that would land.
    LandingChecks,
    Trial(&'a TrialId),
}

/// The one that has its snapshots and its base.
#[boxed]
pub async fn repo_of(core: &Core, worktree: &Shared<Worktree>) -> Result<Repo> {
    let project = core.log.row::<Project>(&worktree.plan.project).await?;
    let home = worktree.plan.home();
    Ok(repo_at(
        &core.hosts,
        home,
        root_on(&project, home)?,
        &core.environment_store.get(&worktree.id).await?,
    ))
}

/// The one that its folder borrows from. Git may start an agent's filters there, so it gets no forge's token.
#[boxed]
pub async fn site_repo(core: &Core, worktree: &Shared<Worktree>) -> Result<Repo> {
    let callers = core
        .hosts
        .get(&worktree.plan.host)
        .environment_for(&core.environment_store.get(&worktree.id).await?);
    let repo = lender(core, worktree, &callers).await?;
    Ok(repo.with_environment(core.features()?.without_forge_secrets(&callers).await?))
}

/// The user's repository and the one that the folder borrows from, for making a folder as `callers` would.
pub(super) async fn home_and_site(
    core: &Core,
    worktree: &Shared<Worktree>,
    callers: &Environment,
) -> Result<(Repo, Repo)> {
    let site = lender(core, worktree, callers).await?;
    match worktree.plan.away {
        Some(_) => Ok((lender(core, &at_home(worktree), callers).await?, site)),
        None => Ok((site.clone(), site)),
    }
}

/// Its conversation, if that has run in the sandbox. What it wrote must then not run outside one before it lands.
#[boxed]
pub async fn sandboxed_author(
    log: &Log,
    worktree: &Worktree,
) -> Result<Option<Shared<Conversation>>> {
    let Some(id) = worktree.plan.owner.conversation() else {
        return Ok(None);
    };
    Ok(log
        .view::<Conversation>(id.as_str())
        .await?
        .filter(|row| row.was_sandboxed))
}

async fn lender(core: &Core, worktree: &Worktree, callers: &Environment) -> Result<Repo> {
    let host = &worktree.plan.host;
    let (source, mut surroundings) =
        tokio::try_join!(source_of(core, worktree), surroundings_of(core, host))?;
    surroundings.private.extend(
        worktree
            .plan
            .hidden
            .iter()
            .map(|tests| PathBuf::from(&tests.folder)),
    );
    surroundings.is_sandboxed = sandboxed_author(&core.log, worktree).await?.is_some();
    if host != core.hosts.here() {
        let checkout = worktree
            .plan
            .away
            .as_ref()
            .map(|_| Path::new(&worktree.plan.source));
        surroundings = surroundings.beside_server(&core.settings.data_dir, checkout);
    }
    Ok(repo_at(
        &core.hosts,
        host,
        &root_of(&core.log, worktree).await?,
        callers,
    )
    .launched_from(source)
    .within(surroundings))
}

pub(crate) async fn surroundings_of(core: &Core, host: &HostId) -> Result<Surroundings> {
    let surroundings = core.hosts.get(host).surroundings().await?;
    Ok(if core.settings.guard {
        surroundings
    } else {
        surroundings.without_guard()
    })
}

async fn root_of(log: &Log, worktree: &Worktree) -> Result<PathBuf> {
    match &worktree.plan.away {
        Some(away) => Ok(away.replica.clone().into()),
        None => Ok(root_on(
            &*log.row::<Project>(&worktree.plan.project).await?,
            &worktree.plan.host,
        )?
        .into()),
    }
}

/// The checkout that the worktree was launched from, or the project's root if that has gone.
async fn source_of(core: &Core, worktree: &Worktree) -> Result<PathBuf> {
    let source = PathBuf::from(&worktree.plan.source);
    if worktree.plan.away.is_none()
        && core
            .hosts
            .get(&worktree.plan.host)
            .stat(&source.join(".git"))
            .await?
            .is_some()
    {
        return Ok(source);
    }
    root_of(&core.log, worktree).await
}

pub(crate) async fn place_of(core: &Core, worktree: &Shared<Worktree>) -> Result<Place> {
    let site = site_of(worktree)?;
    let path = Path::new(&site.path);
    let callers = core.environment_store.get(&worktree.id).await?;
    let environment = variables(core, worktree, path, site.ports, &callers).await?;
    Ok(Place::of_workdir(
        &lender(core, worktree, &callers).await?,
        path,
        environment,
        View::Working,
    )
    .await?)
}

/// The same for its setup and its teardown, which run an agent's files unless it starts from the user's.
pub(super) async fn place_for_recipe(core: &Core, worktree: &Shared<Worktree>) -> Result<Place> {
    let place = place_of(core, worktree).await?;
    let Some(author) = sandboxed_author(&core.log, worktree).await? else {
        return Ok(place);
    };
    let has_begun = author.last_ended_turn() > 0 || author.run.is_some();
    if !has_begun && worktree.plan.seed.is_none() && !is_task(&core.log, worktree).await? {
        return Ok(place);
    }
    let sandbox = Sandbox {
        hosts: hosts_for(&core.log, &author).await?,
        ..Sandbox::default()
    };
    sandbox
        .around(place, &[])
        .ok_or_else(|| no_sandbox("its host has no guard"))
}

/// The place of a conversation that has no worktree of its own. It may write in its folder, wherever that is.
pub(crate) async fn place_in(
    core: &Core,
    host: &HostId,
    folder: &Path,
    environment: Environment,
) -> Result<Place> {
    let in_use = worktree::in_use(&mut *core.log.read().await?).await?;
    let holds_it =
        |row: &&Shared<Worktree>| row.path().is_some_and(|path| folder.starts_with(path));
    if let Some(row) = in_use
        .iter()
        .filter(|row| row.plan.host == *host)
        .find(holds_it)
    {
        let top = Path::new(&site_of(row)?.path);
        let repo = lender(core, row, &environment).await?;
        return Ok(Place {
            path: folder.into(),
            ..Place::of_workdir(&repo, top, environment, View::Working).await?
        });
    }
    Ok(Place::of_folder(
        &surroundings_of(core, host).await?,
        folder,
        environment,
    ))
}

async fn variables(
    core: &Core,
    worktree: &Worktree,
    path: &Path,
    ports: PortRange,
    callers: &Environment,
) -> Result<Environment> {
    let plan = &worktree.plan;
    let place_facts = PlaceFacts {
        path,
        source: &source_of(core, worktree).await?,
        base_branch: &plan.base_branch,
        owner: plan.owner.id(),
        ports,
        checks: &plan.recipe.reworded(|line| callers.reveal(line)).checks,
    };
    Ok(place_facts.added_to(core.hosts.get(&plan.host).environment_for(callers)))
}

/// It may or may not have been made.
pub async fn stage(
    core: &Core,
    worktree: &Shared<Worktree>,
    purpose: StageUse<'_>,
    recipe: Recipe,
    ports: PortRange,
    callers: &Environment,
) -> Result<Stage> {
    let owner = worktree.plan.owner.id();
    let id = &worktree.id;
    let (suffix, name) = match purpose {
        StageUse::Checks => (
            "stage",
            format!("{id}-Stage{}", worktree.evidence.check_runs),
        ),
        StageUse::Commit => ("landing", format!("{id}-Commit{}", worktree.builds)),
        StageUse::LandingChecks => ("landing", format!("{id}-Landing{}", worktree.builds)),
        StageUse::Trial(trial) => (&trial.as_str()[..TRIAL_SUFFIX], trial.to_string()),
    };
    // Whoever takes a trial over must find the stage that was left.
    let folder = if let StageUse::Trial(trial) = purpose {
        trial.to_string()
    } else {
        format!("{owner}.{suffix}")
    };
    let host = core.log.row::<Host>(&worktree.plan.host).await?;
    let path = worktrees_on(&core.settings, &host)?.join(folder);
    let mut environment = variables(core, worktree, &path, ports, callers).await?;
    // Setup may name a database after this id, and the stage's teardown must not drop the agent's.
    if worktree.site().is_some() && !(recipe.setup.is_empty() && recipe.teardown.is_empty()) {
        environment = environment.with("FLIGHTDECK_ATTEMPT_ID", format!("{owner}_{suffix}"));
    }
    let (home, site) = home_and_site(core, worktree, callers).await?;
    let environment = core.features()?.without_forge_secrets(&environment).await?;
    let recipe = recipe.reworded(|line| callers.reveal(line));
    let sandbox = match sandboxed_author(&core.log, worktree).await? {
        // A commit needs the user's signing key.
        Some(author) if !matches!(purpose, StageUse::Commit) => Some(Sandbox {
            hosts: hosts_for(&core.log, &author).await?,
            ..Sandbox::default()
        }),
        _ => None,
    };
    Ok(Stage {
        home,
        site,
        path,
        recipe,
        environment,
        name,
        sandbox,
    })
}
