//! Reads a Flight's hidden tests, and replaces one of its checks.

use std::path::Path;

use flightdeck_adapters::host::Environment;
use flightdeck_adapters::{git, hidden};
use flightdeck_domain::examination::HiddenTests;
use flightdeck_domain::flight::{Flight, FlightCommand};
use flightdeck_domain::project::Folder;
use flightdeck_domain::token::Scope;
use flightdeck_domain::worktree::{ExaminationCommand, Recipe, Worktree, WorktreeCommand};
use flightdeck_domain::{Code, FlightId, Problem, Text, boxed};
use flightdeck_kernel::log::Done;
use flightdeck_kernel::{Caller, Result};
use futures::FutureExt;

use super::agents::{checks_given_in, home_of};
use super::query::flight_row;
use crate::Core;
use crate::attempt::attempts_of;
use crate::project::{check_path, path_text, repo_at};
use crate::worktree::repo_of;

/// They are copied now, so the folder may change or go.
pub(super) async fn read_hidden_tests(
    core: &Core,
    project: &Folder,
    typed: &str,
) -> Result<HiddenTests> {
    check_path("folder of hidden tests", typed)?;
    let host = core.hosts.get(&project.host);
    let refuse = |why: &str| {
        Problem::invalid(
            format!("the hidden tests in {typed} {why}"),
            "put them in a folder of their own, outside git.",
        )
    };
    let folder = host
        .canonicalize(Path::new(typed))
        .await?
        .ok_or_else(|| refuse("do not exist"))?;
    let home = host.environment().get("HOME").map(Path::new);
    if [Path::new(&project.path), Path::new("/tmp")]
        .into_iter()
        .chain(home)
        .any(|it| it.starts_with(&folder))
    {
        return Err(refuse("cannot be hidden, since agents need that folder"));
    }
    if git::project_root(&*host, &folder).await == Path::new(&project.path)
        && repo_at(
            &core.hosts,
            &project.host,
            project.path.as_ref(),
            &Environment::default(),
        )
        .tracks_any_in(&folder)
        .await?
    {
        return Err(refuse("are in the repository, which every agent can read"));
    }
    let files = core
        .texts
        .keep(hidden::pack(&*host, &folder).await?)
        .await?;
    Ok(HiddenTests {
        folder: path_text(folder)?,
        files,
    })
}

/// For the Flight and each of its open attempts. Only a check that a launch gave can be replaced.
#[boxed]
pub async fn replace_check(
    core: &Core,
    caller: &Caller,
    flight: &str,
    [old, new]: [String; 2],
    folder: Option<String>,
) -> Result<Done<FlightId>> {
    let origin = caller.origin(
        Scope::Operate,
        "replaceCheck",
        &(flight, &old, &new, &folder),
    )?;
    if let Some(done) = core.log.previous_reply(&origin).await? {
        return Ok(done);
    }
    let row = flight_row(&core.log, flight).await?;
    let (project, from) = home_of(core, &row.flight().details).await?;
    let given = checks_given_in(
        &core.hosts,
        &project,
        &folder.map_or(from, Into::into),
        &[old.clone(), new],
    )
    .await?;
    let known = &row.flight().standards.checks;
    let spellings =
        [given[0].inline(), old.trim()].map(|line| core.log.known.mask(line.to_owned()));
    let Some(old) = known
        .iter()
        .find(|check| spellings.iter().any(|line| line == check.inline()))
        .cloned()
    else {
        let listed =
            Vec::from_iter(known.iter().map(|check| format!("`{}`", check.inline()))).join(", ");
        let message = format!(
            "the Flight was given no such check. It has: {}",
            if known.is_empty() { "none" } else { &listed }
        );
        let hint = "for one in flightdeck.toml, commit the change and run `flightdeck update` on each attempt.";
        return Err(Problem::new(Code::NotFound, message, hint));
    };
    let new: Text = given[1].clone();
    let mut worktrees = Vec::new();
    for rows in attempts_of(&core.log, &[row.id()])
        .await?
        .iter()
        .filter(|rows| rows.attempt.attempt.verdict.is_none())
    {
        // The repository's own checks stay, even if the launch gave the same one again.
        let file = repo_of(core, &rows.worktree)
            .await?
            .read_file(&rows.worktree.plan.base, Recipe::FILE)
            .await?;
        if !Recipe::parse(&file.unwrap_or_default())
            .is_ok_and(|recipe| recipe.checks.contains(&old))
        {
            core.environment_store
                .confide(&rows.worktree.id, &[new.inline()])
                .await?;
            worktrees.push(rows.worktree.id());
        }
    }
    worktrees.extend(row.flight().integration.clone());
    let id = row.id();
    let replace = core.log.submit(origin, move |unit| {
        async move {
            for worktree in worktrees {
                let command = ExaminationCommand::ReplaceCheck {
                    old: old.clone(),
                    new: new.clone(),
                };
                unit.change::<Worktree>(&worktree, WorktreeCommand::Examination(command))
                    .await?;
            }
            unit.change::<Flight>(&id, FlightCommand::ReplaceCheck { old, new })
                .await
                .map(|()| id)
        }
        .boxed()
    });
    replace.await
}
