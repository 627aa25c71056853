//! Worktrees: where they go, what runs in them, and the reconcilers that make, save, land and remove them.

mod away;
mod checks;
mod commands;
mod folders;
mod lander;
mod landings;
mod place;
mod presence;
mod recipe;
mod request;
mod rescue;
mod rework;
mod saving;
mod secrets;
mod turn;
mod waiting;

use flightdeck_adapters::git::{NewWorktree, SnapshotRequest};
use flightdeck_domain::conversation::{ConversationCommand, Outcome};
use flightdeck_domain::host::Host;
use flightdeck_domain::worktree::{
    Phase, PortPool, PortRange, Recipe, Site, Worktree, WorktreeCommand, WorktreeError,
};
use flightdeck_domain::{Code, Problem, ProjectId, Snapshot, WorktreeId, boxed};
use flightdeck_kernel::log::{Log, UnitOfWork};
use flightdeck_kernel::reconcile::is_transient;
use flightdeck_kernel::{Origin, Result};
use flightdeck_projections::{Shared, worktree};
use futures::FutureExt;

pub use self::away::{ship_home, ship_out};
pub(crate) use self::checks::Checks;
pub use self::checks::run_all;
pub(crate) use self::commands::owns_run;
pub(crate) use self::folders::Folders;
pub use self::landings::LANDING_SUFFIX;
pub(crate) use self::landings::Landings;
use self::place::home_and_site;
pub use self::place::{StageUse, repo_of, sandboxed_author, site_repo, stage, worktrees_on};
pub(crate) use self::place::{place_in, place_of, surroundings_of};
pub(crate) use self::presence::Presence;
pub(crate) use self::recipe::read_recipe;
pub use self::request::LandingInput;
pub(crate) use self::request::{LandingTerms, prepare_landing, request_landing};
pub use self::rescue::back_up_snapshots;
pub(crate) use self::rescue::{holder_of, saved_checkout};
use self::rescue::{revive, revive_commits};
pub(crate) use self::saving::{TurnSnapshots, save_folder};
pub(crate) use self::secrets::learn_copied_secrets;
pub use self::secrets::masked;
use self::secrets::{added_secrets, commit_to_show};
pub(crate) use self::turn::{before_turn, briefing};
pub use self::waiting::{call_off_landing, waits_for};
use crate::conversation::converse;
use crate::project::path_text;
use crate::{Core, Settings};

fn site_of(worktree: &Worktree) -> Result<&Site> {
    Ok(worktree.site().ok_or(WorktreeError::OutOfStep)?)
}

/// For a step that the work can do without. Only a problem that will pass has it tried again.
pub fn carry_on(result: Result<()>, consequence: &str) -> Result<()> {
    match result {
        Err(problem) if !is_transient(&problem) => tracing::warn!(%problem, "{consequence}"),
        result => result?,
    }
    Ok(())
}

/// Has the folder made and set up, unless it is ready or on its way.
pub(crate) async fn request_checkout(
    unit: &mut UnitOfWork,
    settings: &Settings,
    id: &WorktreeId,
) -> Result<()> {
    let worktree = unit.need::<Worktree>(id).await?;
    let path = match worktree.path() {
        Some(path) => path.to_owned(),
        // The name comes from an id, so no title or prompt can break it.
        None => {
            let host = unit.need::<Host>(&worktree.plan.host).await?;
            path_text(worktrees_on(settings, &host)?.join(worktree.plan.owner.id()))?
        }
    };
    let ports = ports_for(unit, settings, &worktree).await?;
    unit.change::<Worktree>(id, WorktreeCommand::RequestCheckout { path, ports })
        .await
}

/// The ports that the worktree holds, or else the first that are free.
pub(crate) async fn ports_for(
    unit: &mut UnitOfWork,
    settings: &Settings,
    worktree: &Worktree,
) -> Result<PortRange> {
    match worktree.own_ports() {
        Some(held) => Ok(held),
        None => free_ports(unit, settings).await,
    }
}

#[boxed]
pub async fn free_ports(unit: &mut UnitOfWork, settings: &Settings) -> Result<PortRange> {
    let mut taken = worktree::taken_ports(unit.connection().await?).await?;
    taken.extend(
        unit.touched::<Worktree>()
            .flat_map(|it| [it.ports(), it.stage_ports()])
            .flatten(),
    );
    let trials = flightdeck_projections::trial::under_way(unit.connection().await?).await?;
    let trials = trials
        .iter()
        .map(|row| &row.view)
        .chain(unit.touched::<flightdeck_domain::trial::Trial>());
    taken.extend(trials.filter_map(|trial| Some(trial.under_way.as_ref()?.ports)));
    PortPool {
        first: settings.limits.first_port,
        size: settings.limits.ports_per_attempt,
    }
    .allocate(&taken)
}

/// Records a snapshot that was taken outside the reconciler. It is refused if a turn may have begun or ended
/// since `seen` was read, because the files may then be newer than the snapshot, unless the same one has been
/// recorded meanwhile.
pub(crate) async fn record_fresh_snapshot(
    unit: &mut UnitOfWork,
    seen: &Shared<Worktree>,
    snapshot: Snapshot,
) -> Result<()> {
    let now = unit.need::<Worktree>(&seen.id()).await?;
    let is_latest = now.is_ready() && now.snapshot.as_ref() == Some(&snapshot);
    if !is_latest && !unit.is_current::<Worktree>(seen).await? {
        return Err(WorktreeError::OutOfStep.into());
    }
    unit.change::<Worktree>(&seen.id(), WorktreeCommand::RecordSnapshot(Ok(snapshot)))
        .await
}

/// A worktree that has become unusable fails the turn that holds it, which frees its slot and ends its process.
async fn fail_writer_on_fault(unit: &mut UnitOfWork, id: &WorktreeId) -> Result<()> {
    let worktree = unit.need::<Worktree>(id).await?;
    let (Some(fault), Some(writer)) = (
        worktree.fault().cloned(),
        worktree.plan.owner.conversation(),
    ) else {
        return Ok(());
    };
    converse(
        unit,
        writer,
        ConversationCommand::Halt(Outcome::Failed(fault.into())),
    )
    .await
}

/// Makes the folder from the latest snapshot. One that is already whole is adopted as it is. Tells of a
/// `post-checkout` hook that failed.
async fn check_out_files(
    core: &Core,
    worktree: &Shared<Worktree>,
    hooks: bool,
) -> Result<Option<Problem>> {
    let plan = &worktree.plan;
    let new = NewWorktree {
        path: site_of(worktree)?.path.clone().into(),
        branch: plan.branch.clone(),
        base_branch: plan.base_branch.clone(),
        base: plan.base.clone(),
        from: worktree.snapshot.clone(),
        hooks,
    };
    revive(core, worktree).await?;
    let commits = [&plan.base]
        .into_iter()
        .chain(worktree.snapshot.iter().map(|it| &it.commit));
    ship_out(core, worktree, &Vec::from_iter(commits)).await?;
    let (_, site) = home_and_site(
        core,
        worktree,
        &core.environment_store.get(&worktree.id).await?,
    )
    .await?;
    let (complaint, shown) = tokio::join!(
        site.add_worktree(&new),
        show_on_branch(core, worktree, new.from.as_ref())
    );
    shown?;
    let hint = "the worktree was made all the same. If the hook prepares it, mend the hook.";
    Ok(complaint?.map(|said| {
        Problem::new(
            Code::HookFailed,
            format!("the post-checkout hook failed: {said}"),
            hint,
        )
    }))
}

/// Moves the worktree's branch in the user's repository to `result`, or else to the base.
async fn show_on_branch(
    core: &Core,
    worktree: &Shared<Worktree>,
    result: Option<&Snapshot>,
) -> Result<()> {
    let home = repo_of(core, worktree).await?;
    let shown = async {
        let commit = match result {
            Some(result) => commit_to_show(core, worktree, result).await?,
            None => Some(worktree.plan.base.clone()),
        };
        let Some(commit) = commit else { return Ok(()) };
        Ok(home.move_branch(&worktree.plan.branch, &commit).await?)
    };
    carry_on(shown.await, "its branch stays where it was")
}

#[boxed]
pub async fn take_snapshot(core: &Core, worktree: &Shared<Worktree>) -> Result<Snapshot> {
    revive_commits(core, worktree).await?;
    let repo = site_repo(core, worktree).await?;
    let mut snapshot = repo
        .snapshot(&snapshot_request(&core.settings, worktree)?)
        .await?;
    let unresolved = if worktree.has_had_conflicts {
        repo.unresolved(&snapshot).await?
    } else {
        Vec::new()
    };
    if worktree
        .snapshot
        .as_ref()
        .is_none_or(|known| known.commit != snapshot.commit)
    {
        ship_home(core, worktree, &snapshot.commit).await?;
        let callers = core.environment_store.get(&worktree.id).await?;
        snapshot.secrets =
            added_secrets(core, worktree, &callers, &snapshot.base, &snapshot.tree).await?;
        show_on_branch(core, worktree, Some(&snapshot)).await?;
    } else {
        snapshot.secrets = worktree
            .snapshot
            .iter()
            .flat_map(|known| known.secrets.clone())
            .collect();
    }
    let home = repo_of(core, worktree).await?;
    let rules = async |commit| {
        Result::Ok(
            home.read_file(commit, Recipe::FILE)
                .await?
                .unwrap_or_default(),
        )
    };
    let changes_rules = Recipe::rules_differ(
        &rules(&snapshot.base).await?,
        &rules(&snapshot.commit).await?,
    );
    Ok(Snapshot {
        unresolved,
        changes_rules,
        ..snapshot
    })
}

/// Records what a folder at rest holds now, in a command of its own. So an edit by hand voids the evidence even
/// if what was asked for is then refused.
#[boxed]
pub async fn refresh_snapshot(core: &Core, origin: &Origin, seen: &Shared<Worktree>) -> Result<()> {
    if !seen.is_ready() || seen.writer.is_some() {
        return Ok(());
    }
    let (seen, snapshot) = match take_snapshot(core, seen).await {
        // Its last snapshot is at home, and that is the tree which the evidence is about.
        Err(problem) if problem.code == Code::HostUnreachable && seen.plan.away.is_some() => {
            return Ok(());
        }
        taken => (seen.clone(), taken?),
    };
    if seen.snapshot.as_ref() == Some(&snapshot) && seen.warning.is_none() {
        return Ok(());
    }
    let record = core.log.submit(origin.preliminary(), move |unit| {
        async move { record_fresh_snapshot(unit, &seen, snapshot).await }.boxed()
    });
    record.await.map(drop)
}

pub(crate) fn snapshot_request(
    settings: &Settings,
    worktree: &Shared<Worktree>,
) -> Result<SnapshotRequest> {
    let plan = &worktree.plan;
    Ok(SnapshotRequest {
        worktree: worktree.id(),
        path: site_of(worktree)?.path.clone().into(),
        branch: plan.branch.clone(),
        base_branch: plan.base_branch.clone(),
        base: plan.base.clone(),
        size_limit: settings.limits.snapshot_limit_bytes,
        previous: worktree.snapshot.clone(),
    })
}

/// After a project has moved, mends the links of its worktrees, and saves those that could not be closed meanwhile.
pub(crate) async fn relink_worktrees(core: &Core, project: &ProjectId) -> Result<()> {
    let in_use = worktree::in_use(&mut *core.log.read().await?).await?;
    for row in in_use
        .iter()
        .filter(|row| row.plan.project == *project && row.plan.away.is_none())
    {
        let Some(site) = row.site().filter(|_| !row.is_being_prepared()) else {
            continue;
        };
        let repo = site_repo(core, row).await?;
        repo.lend_again(site.path.as_ref()).await?;
        if site.phase == Phase::Kept {
            record_on_worktree(&core.log, row, vec![WorktreeCommand::RequestRemoval]).await?;
        }
    }
    Ok(())
}

/// Records a reconciler's outcome, all of it or none.
#[boxed]
pub async fn record_on_worktree(
    log: &Log,
    seen: &Shared<Worktree>,
    commands: Vec<WorktreeCommand>,
) -> Result<()> {
    let id = seen.id();
    let record = log.submit(Origin::following(seen.updated), move |unit| {
        async move {
            for command in commands {
                unit.change::<Worktree>(&id, command).await?;
            }
            fail_writer_on_fault(unit, &id).await
        }
        .boxed()
    });
    record.await.map(drop)
}
