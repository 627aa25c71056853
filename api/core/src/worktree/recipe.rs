//! Reads a commit's recipe, and works out the one that applies once a worktree's base has moved.

use flightdeck_adapters::git::Repo;
use flightdeck_domain::flight::Flight;
use flightdeck_domain::worktree::{Recipe, Worktree};
use flightdeck_domain::{CommitId, Problem, Text, check};
use flightdeck_kernel::Result;
use flightdeck_kernel::log::Log;
use flightdeck_projections::Shared;

use super::place::repo_of;
use crate::Core;

/// `commit` is the tip of `branch`.
pub(crate) async fn read_recipe(repo: &Repo, commit: &CommitId, branch: &str) -> Result<Recipe> {
    let read = match repo.read_file(commit, Recipe::FILE).await? {
        Some(bytes) => Recipe::parse(&bytes),
        None => Recipe::refuse_misnamed(repo.top_names(commit).await?).map(|()| Recipe::default()),
    };
    read.map_err(|problem| {
        let hint = format!(
            "{} Then commit it: it is read from the tip of {branch}.",
            problem.hint.inline()
        );
        Problem {
            hint: Text::short(hint),
            ..problem
        }
    })
}

/// The base's recipe at `tip`, unless the file is as it was at the launch.
async fn newer_recipe(
    core: &Core,
    row: &Shared<Worktree>,
    tip: &CommitId,
) -> Result<Option<Recipe>> {
    if *tip == row.plan.base || is_task(&core.log, row).await? {
        return Ok(None);
    }
    let repo = repo_of(core, row).await?;
    let (then, now) = tokio::try_join!(
        repo.read_file(&row.plan.base, Recipe::FILE),
        repo.read_file(tip, Recipe::FILE)
    )?;
    if then == now {
        Ok(None)
    } else {
        read_recipe(&repo, tip, &row.plan.base_branch)
            .await
            .map(Some)
    }
}

/// A task's base is an integration branch, whose recipe an agent may have written.
pub(super) async fn is_task(log: &Log, row: &Shared<Worktree>) -> Result<bool> {
    let Some(flight) = row
        .flight
        .as_ref()
        .filter(|_| row.plan.owner.attempt().is_some())
    else {
        return Ok(false);
    };
    let Some(integration) = log
        .row::<Flight>(flight)
        .await?
        .flight()
        .integration
        .clone()
    else {
        return Ok(false);
    };
    Ok(log.row::<Worktree>(&integration).await?.plan.branch == row.plan.base_branch)
}

/// For a landing onto `tip`: the base's present recipe, with every check that the worktree has too.
pub(super) async fn recipe_to_land(
    core: &Core,
    row: &Shared<Worktree>,
    tip: &CommitId,
) -> Result<Recipe> {
    let Some(newer) = newer_recipe(core, row, tip).await? else {
        return Ok(row.plan.recipe.clone());
    };
    Ok(Recipe {
        checks: check::joined(&newer.checks, &row.plan.recipe.checks)?,
        ..newer
    })
}

/// For an update to `tip`: the base's present recipe, with the checks that the launch added.
pub(super) async fn updated_recipe(
    core: &Core,
    row: &Shared<Worktree>,
    tip: &CommitId,
) -> Result<Recipe> {
    let Some(newer) = newer_recipe(core, row, tip).await? else {
        return Ok(row.plan.recipe.clone());
    };
    core.environment_store
        .confide(&row.id, &[&newer.lines()])
        .await?;
    let masked = |line: &str| core.log.known.mask(line.to_owned());
    let newer = newer.reworded(masked);
    let mut added = row.plan.recipe.checks.clone();
    let repo = repo_of(core, row).await?;
    for earlier in [&row.plan.base]
        .into_iter()
        .chain(row.snapshot.iter().map(|it| &it.base))
    {
        let file = repo
            .read_file(earlier, Recipe::FILE)
            .await?
            .unwrap_or_default();
        let given = Recipe::parse(&file)
            .unwrap_or_default()
            .reworded(masked)
            .checks;
        added.retain(|check| !given.contains(check));
    }
    Ok(Recipe {
        checks: check::joined(&newer.checks, &added)?,
        ..newer
    })
}
