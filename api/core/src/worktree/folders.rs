//! Brings each worktree's folder to the state that was asked for: made and set up, saved, reworked or removed.

use std::path::Path;

use flightdeck_adapters::place;
use flightdeck_domain::conversation::Conversation;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::worktree::WorktreeCommand::*;
use flightdeck_domain::worktree::{Phase, Worktree};
use flightdeck_domain::{Code, Problem, WorktreeId};
use flightdeck_kernel::Result;
use flightdeck_kernel::log::Watch;
use flightdeck_kernel::reconcile::{Reconciler, is_transient};
use flightdeck_projections::{Shared, worktree};
use futures::{FutureExt, TryFutureExt};

use super::away::ship_home;
use super::commands::{RecipeCommand, RecipeOutcome, discard_chores, run_chore};
use super::place::{home_and_site, repo_of, site_repo};
use super::rework::carry_out_rework;
use super::secrets::learn_provided_secrets;
use super::turn::after_turn;
use super::waiting::hold_if_out_of_room;
use super::{
    carry_on, check_out_files, record_on_worktree, site_of, snapshot_request, take_snapshot,
};
use crate::Core;
use crate::host::Hosts;

const PREPARING: [RecipeCommand; 2] = [RecipeCommand::Teardown, RecipeCommand::Setup];

/// The reconciler that makes, saves, reworks and removes worktrees' folders.
pub(crate) struct Folders;

impl Reconciler for Folders {
    const NAME: &'static str = "worktree";
    type Context = Core;
    type Item = WorktreeId;

    fn wakes_on(event: &Envelope) -> bool {
        let name = event
            .type_name
            .strip_prefix("worktree.")
            .unwrap_or_default();
        matches!(
            name,
            "checkout_requested" | "released" | "rework_requested" | "removal_requested"
        )
    }

    async fn pending(core: &Core) -> Result<Vec<WorktreeId>> {
        Ok(worktree::with_folder_work(&mut *core.log.read().await?).await?)
    }

    async fn reconcile(core: &Core, id: &WorktreeId) -> Result<()> {
        loop {
            let watch = core.log.watch();
            let row = core.log.row::<Worktree>(id).await?;
            match row.phase() {
                Some(Phase::CheckingOut) => make(core, &row, watch).await?,
                Some(Phase::SettingUp) => set_up(core, &row, watch).await?,
                Some(Phase::Unsaved) => save(core, &row).await?,
                Some(Phase::Ready) if row.job.is_some() => rework(core, &row).boxed().await?,
                Some(Phase::Closing | Phase::Abandoned) => close(core, &row, watch).await?,
                Some(Phase::Clearing) => remove(core, &row).await?,
                _ => return Ok(()),
            }
        }
    }
}

async fn exists(core: &Core, row: &Shared<Worktree>) -> Result<bool> {
    Ok(site_repo(core, row)
        .await?
        .worktree_exists(site_of(row)?.path.as_ref())
        .await)
}

async fn holds_files(hosts: &Hosts, row: &Shared<Worktree>) -> Result<bool> {
    Ok(!hosts
        .get(&row.plan.host)
        .list(site_of(row)?.path.as_ref())
        .await?
        .is_empty())
}

/// Gives the folder the recipe's files as they are now, the ignored parts of the hooks, and what it borrows.
async fn furnish(core: &Core, row: &Shared<Worktree>) -> Result<()> {
    let path = Path::new(&site_of(row)?.path);
    let callers = core.environment_store.get(&row.id).await?;
    let (home, site) = home_and_site(core, row, &callers).await?;
    let mut patterns = row.plan.recipe.copy.clone();
    patterns.extend(home.hook_files().await?);
    home.copy_files(&site, path, &patterns).await?;
    if !row.plan.recipe.copy.is_empty() {
        learn_provided_secrets(core, row).await?;
    }
    Ok(place::lend(&site, path, &callers, &row.plan.recipe.setup)
        .await
        .map(drop)?)
}

async fn end_preparing(core: &Core, row: &Shared<Worktree>) -> Result<()> {
    Ok(site_repo(core, row)
        .await?
        .end_preparing(site_of(row)?.path.as_ref())
        .await?)
}

async fn until_cancelled(row: &Shared<Worktree>, watch: &mut Watch) {
    let id = row.id.clone();
    watch
        .until(move |event| event.stream == id && event.type_name == "worktree.removal_requested")
        .await;
}

/// It is seen through, even after a cancel.
async fn rework(core: &Core, row: &Shared<Worktree>) -> Result<()> {
    match carry_out_rework(core, row).await {
        Err(problem) if !is_transient(&problem) => {
            record_on_worktree(&core.log, row, vec![RecordDutyFailure(problem)]).await
        }
        done => done,
    }
}

async fn make(core: &Core, row: &Shared<Worktree>, mut watch: Watch) -> Result<()> {
    let repo = site_repo(core, row).await?;
    let check_out = async {
        if repo.is_replaced(site_of(row)?.path.as_ref()).await? {
            record_on_worktree(
                &core.log,
                row,
                vec![RecordSnapshot(Ok(take_snapshot(core, row).await?))],
            )
            .await?;
        }
        check_out_files(core, row, true).await
    };
    let checked_out = tokio::select! {
        checked_out = check_out => Some(checked_out),
        () = until_cancelled(row, &mut watch) => None,
    };
    let Some(checked_out) = checked_out else {
        core.hosts.get(&row.plan.host).outwait_dropped().await;
        return Ok(());
    };
    // Copying is seen through, since it could not be stopped from writing into a folder that is being removed.
    let filled = async {
        if let Some(problem) = checked_out? {
            record_on_worktree(&core.log, row, vec![RecordHookFailure(problem)]).await?;
        }
        repo.begin_preparing(&snapshot_request(&core.settings, row)?)
            .await?;
        furnish(core, row).await
    };
    let prepared = |result| RecordPreparation {
        result,
        output: None,
    };
    let commands = match filled.await {
        Ok(()) if row.plan.recipe.setup.is_empty() => {
            vec![RecordCheckout, prepared(end_preparing(core, row).await)]
        }
        Ok(()) => vec![RecordCheckout],
        // A folder that is there, or a setup that is yet to be torn down, must stay on the books.
        Err(problem) if row.setups > 0 || holds_files(&core.hosts, row).await? => {
            vec![
                RecordCheckout,
                prepared(Err::<(), _>(problem).and(end_preparing(core, row).await)),
            ]
        }
        Err(problem) => vec![prepared(Err(problem))],
    };
    record_on_worktree(&core.log, row, commands).await
}

async fn set_up(core: &Core, row: &Shared<Worktree>, mut watch: Watch) -> Result<()> {
    let stream = [row.id.as_str()];
    let chores = async {
        // The earlier setup may have failed before it made what teardown removes.
        if row.setups > 1
            && let Err(problem) = run_chore(core, row, RecipeCommand::Teardown).await?.result
        {
            tracing::info!(%problem, "setting up again all the same");
        }
        run_chore(core, row, RecipeCommand::Setup).await
    };
    let RecipeOutcome { result, output } = tokio::select! {
        recipe_outcome = chores => recipe_outcome?,
        // It may have been cancelled. If not, the next round finds the same runs and goes on waiting.
        () = watch.until_change_in(&stream) => return Ok(()),
    };
    let result = result.and(end_preparing(core, row).await);
    record_on_worktree(&core.log, row, vec![RecordPreparation { result, output }]).await?;
    discard_chores(&core.hosts, row, &PREPARING).await
}

async fn save(core: &Core, row: &Shared<Worktree>) -> Result<()> {
    after_turn(core, row).await?;
    let taken = take_snapshot(core, row).await;
    hold_if_out_of_room(core, row, taken.as_ref().err()).await?;
    // With only its `.git` file gone, a folder can still be saved, though no agent can go on in it.
    let commands = match exists(core, row).await? {
        true => vec![RecordSnapshot(taken)],
        false => taken
            .map(|snapshot| RecordSnapshot(Ok(snapshot)))
            .into_iter()
            .chain([RecordLoss])
            .collect(),
    };
    record_on_worktree(&core.log, row, commands).await
}

/// Nothing is removed until every process in the folder has ended and a snapshot has been taken after that.
async fn close(core: &Core, row: &Shared<Worktree>, mut watch: Watch) -> Result<()> {
    if let Some(writer) = row.plan.owner.conversation()
        && core.log.row::<Conversation>(writer).await?.run.is_some()
    {
        watch.until_change_in(&[writer.as_str()]).await;
        return Ok(());
    }
    // The teardown of its stages needs the caller's environment, which goes with the folder.
    let trials = flightdeck_projections::trial::under_way(&mut *core.log.read().await?).await?;
    let trials = trials.iter().filter(|trial| {
        trial
            .under_way
            .as_ref()
            .is_some_and(|it| it.worktree.as_str() == row.id)
    });
    let busy = Vec::from_iter(
        trials
            .map(|trial| trial.id.as_str())
            .chain(row.evidence.stage.map(|_| row.id.as_str())),
    );
    if !busy.is_empty() {
        watch.until_change_in(&busy).await;
        return Ok(());
    }
    discard_chores(&core.hosts, row, &PREPARING).await?;
    after_turn(core, row).await?;

    let path = Path::new(&site_of(row)?.path);
    // Half a checkout would be saved as if most of its files had been deleted.
    if row.phase() == Some(&Phase::Abandoned)
        && site_repo(core, row).await?.is_half_made(path).await?
    {
        return record_on_worktree(&core.log, row, vec![ClearForRemoval]).await;
    }
    let taken = async {
        // What a setup that was cut short has written is no more the agent's work than what a whole one has.
        end_preparing(core, row).await?;
        take_snapshot(core, row).await
    };
    let taken = taken.await;
    hold_if_out_of_room(core, row, taken.as_ref().err()).await?;
    let commands = match taken {
        Ok(snapshot) => vec![RecordSnapshot(Ok(snapshot)), ClearForRemoval],
        Err(_) if !holds_files(&core.hosts, row).await? => vec![ClearForRemoval],
        Err(problem) if problem.code != Code::WorktreeLost => vec![RecordSnapshot(Err(problem))],
        Err(_) => {
            let message = format!(
                "{} is no longer a git worktree, so its files cannot be saved",
                path.display()
            );
            let hint = "it is kept. Take what you need, delete the folder, then run `flightdeck clean <id>`.";
            vec![RecordSnapshot(Err(Problem::new(
                Code::WorktreeLost,
                message,
                hint,
            )))]
        }
    };
    record_on_worktree(&core.log, row, commands).await
}

/// The work is safe by now, so a failure here is reported and holds nothing up.
async fn remove(core: &Core, row: &Shared<Worktree>) -> Result<()> {
    let path = Path::new(&site_of(row)?.path);
    let RecipeOutcome { result, output } = tear_down(core, row).await?;
    if output.is_some() {
        carry_on(
            save_late_files(core, row).await,
            "what was written during its teardown is not kept",
        )?;
    }
    let removed = site_repo(core, row).await?.remove_worktree(path).await;
    if !row.awaits_landing() {
        let dropped = repo_of(core, row)
            .await?
            .drop_branch(&row.plan.branch)
            .await;
        carry_on(dropped.map_err(Into::into), "its branch stays")?;
    }
    let mut problem = removed.map_err(Problem::from).err();
    if problem.is_none() && holds_files(&core.hosts, row).await? {
        let message = format!(
            "{} was left behind, since Flightdeck has no record of it as a worktree",
            path.display()
        );
        problem = Some(Problem::new(
            Code::WorktreeLost,
            message,
            "take what you need, then delete the folder.",
        ));
    }
    let problem = problem.or(result.err());
    // Its checks may have to run again when it lands.
    core.environment_store
        .forget_all_but(
            &row.id,
            &if row.awaits_landing() {
                row.plan.recipe.lines()
            } else {
                String::new()
            },
        )
        .await?;
    record_on_worktree(&core.log, row, vec![RecordRemoval { problem, output }]).await?;
    discard_chores(&core.hosts, row, &[RecipeCommand::Teardown]).await
}

async fn save_late_files(core: &Core, row: &Shared<Worktree>) -> Result<()> {
    let Some(snapshot) = site_repo(core, row)
        .await?
        .snapshot_late_files(&snapshot_request(&core.settings, row)?)
        .await?
    else {
        return Ok(());
    };
    ship_home(core, row, &snapshot.commit).await?;
    record_on_worktree(&core.log, row, vec![RecordSnapshot(Ok(snapshot))]).await
}

async fn tear_down(core: &Core, row: &Shared<Worktree>) -> Result<RecipeOutcome> {
    if row.setups == 0 || row.plan.recipe.teardown.is_empty() {
        return Ok(RecipeOutcome {
            result: Ok(()),
            output: None,
        });
    }
    let mut remade = Ok(());
    // The commands expect the repository's own scripts around them, even if someone deleted the folder.
    if !exists(core, row).await?
        || site_repo(core, row)
            .await?
            .is_half_made(site_of(row)?.path.as_ref())
            .await?
    {
        remade = check_out_files(core, row, false)
            .and_then(|_| furnish(core, row))
            .await;
    }
    let RecipeOutcome { result, output } = run_chore(core, row, RecipeCommand::Teardown).await?;
    Ok(RecipeOutcome {
        result: remade.and(result),
        output,
    })
}
