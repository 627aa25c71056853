//! Brings each worktree's folder to the state that was asked for: made and set up, saved, reworked or removed.

use std::path::Path;

use flightdeck_adapters::place;
use flightdeck_domain::conversation::Conversation;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::worktree::{Phase, Worktree, WorktreeCommand::*};
use flightdeck_domain::{Code, Problem, WorktreeId};
use flightdeck_projections::{Shared, worktree};
use futures::{FutureExt, TryFutureExt};

use super::commands::{Chored, RecipeCommand};
use super::{carry_on, site_of};
use crate::log::Watch;
use crate::reconcile::{Reconciler, is_transient};
use crate::{App, Result};

const PREPARING: [RecipeCommand; 2] = [RecipeCommand::Teardown, RecipeCommand::Setup];

pub(crate) struct Folders;

impl Reconciler for Folders {
    const NAME: &'static str = "worktree";
    type Item = WorktreeId;

    fn wakes_on(event: &Envelope) -> bool {
        let name = event.type_name.strip_prefix("worktree.").unwrap_or_default();
        matches!(name, "checkout_requested" | "released" | "rework_requested" | "removal_requested")
    }

    async fn pending(app: &App) -> Result<Vec<WorktreeId>> {
        Ok(worktree::with_folder_work(&mut *app.log.read().await?).await?)
    }

    async fn reconcile(app: &App, id: &WorktreeId) -> Result<()> {
        loop {
            let watch = app.log.watch();
            let row = app.log.row::<Worktree>(id).await?;
            match row.phase() {
                Some(Phase::CheckingOut) => make(app, &row, watch).await?,
                Some(Phase::SettingUp) => set_up(app, &row, watch).await?,
                Some(Phase::Unsaved) => save(app, &row).await?,
                Some(Phase::Ready) if row.duty.is_some() => rework(app, &row).boxed().await?,
                Some(Phase::Closing | Phase::Abandoned) => close(app, &row, watch).await?,
                Some(Phase::Clearing) => remove(app, &row).await?,
                _ => return Ok(()),
            }
        }
    }
}

async fn exists(app: &App, row: &Shared<Worktree>) -> Result<bool> {
    Ok(app.site_repo(row).await?.worktree_exists(site_of(row)?.path.as_ref()).await)
}

async fn holds_files(app: &App, row: &Shared<Worktree>) -> Result<bool> {
    Ok(!app.hosts.get(&row.plan.host).list(site_of(row)?.path.as_ref()).await?.is_empty())
}

/// Gives the folder the recipe's files as they are now, the ignored parts of the hooks, and what it borrows.
async fn furnish(app: &App, row: &Shared<Worktree>) -> Result<()> {
    let path = Path::new(&site_of(row)?.path);
    let callers = app.environment_store.get(&row.id).await?;
    let (home, site) = app.home_and_site(row, &callers).await?;
    let mut patterns = row.plan.recipe.copy.clone();
    patterns.extend(home.hook_files().await?);
    home.copy_files(&site, path, &patterns).await?;
    if !row.plan.recipe.copy.is_empty() {
        app.learn_provided_secrets(row).await?;
    }
    Ok(place::lend(&site, path, &callers, &row.plan.recipe.setup).await.map(drop)?)
}

async fn end_preparing(app: &App, row: &Shared<Worktree>) -> Result<()> {
    Ok(app.site_repo(row).await?.end_preparing(site_of(row)?.path.as_ref()).await?)
}

async fn until_cancelled(row: &Shared<Worktree>, watch: &mut Watch) {
    let id = row.id.clone();
    watch.until(move |event| event.stream == id && event.type_name == "worktree.removal_requested").await;
}

/// It is seen through, even after a cancel.
async fn rework(app: &App, row: &Shared<Worktree>) -> Result<()> {
    match app.rework(row).await {
        Err(problem) if !is_transient(&problem) => app.record(row, vec![RecordDutyFailure(problem)]).await,
        done => done,
    }
}

async fn make(app: &App, row: &Shared<Worktree>, mut watch: Watch) -> Result<()> {
    let repo = app.site_repo(row).await?;
    let check_out = async {
        if repo.is_replaced(site_of(row)?.path.as_ref()).await? {
            app.record(row, vec![RecordSnapshot(Ok(app.take_snapshot(row).await?))]).await?;
        }
        app.check_out(row, true).await
    };
    let checked_out = tokio::select! {
        checked_out = check_out => Some(checked_out),
        () = until_cancelled(row, &mut watch) => None,
    };
    let Some(checked_out) = checked_out else {
        app.hosts.get(&row.plan.host).outwait_dropped().await;
        return Ok(());
    };
    // Copying is seen through, since it could not be stopped from writing into a folder that is being removed.
    let filled = async {
        if let Some(problem) = checked_out? {
            app.record(row, vec![RecordHookFailure(problem)]).await?;
        }
        repo.begin_preparing(&app.snapshot_request(row)?).await?;
        furnish(app, row).await
    };
    let prepared = |result| RecordPreparation { result, output: None };
    let commands = match filled.await {
        Ok(()) if row.plan.recipe.setup.is_empty() => vec![RecordCheckout, prepared(end_preparing(app, row).await)],
        Ok(()) => vec![RecordCheckout],
        // A folder that is there, or a setup that is yet to be torn down, must stay on the books.
        Err(problem) if row.setups > 0 || holds_files(app, row).await? => {
            vec![RecordCheckout, prepared(Err::<(), _>(problem).and(end_preparing(app, row).await))]
        }
        Err(problem) => vec![prepared(Err(problem))],
    };
    app.record(row, commands).await
}

async fn set_up(app: &App, row: &Shared<Worktree>, mut watch: Watch) -> Result<()> {
    let stream = [row.id.as_str()];
    let chores = async {
        // The earlier setup may have failed before it made what teardown removes.
        if row.setups > 1
            && let Err(problem) = app.run_chore(row, RecipeCommand::Teardown).await?.result
        {
            tracing::info!(%problem, "setting up again all the same");
        }
        app.run_chore(row, RecipeCommand::Setup).await
    };
    let Chored { result, output } = tokio::select! {
        chored = chores => chored?,
        // It may have been cancelled. If not, the next round finds the same runs and goes on waiting.
        () = watch.until_change_in(&stream) => return Ok(()),
    };
    let result = result.and(end_preparing(app, row).await);
    app.record(row, vec![RecordPreparation { result, output }]).await?;
    app.discard_chores(row, &PREPARING).await
}

async fn save(app: &App, row: &Shared<Worktree>) -> Result<()> {
    app.after_turn(row).await?;
    let taken = app.take_snapshot(row).await;
    app.hold_if_out_of_room(row, taken.as_ref().err()).await?;
    // With only its `.git` file gone, a folder can still be saved, though no agent can go on in it.
    let commands = match exists(app, row).await? {
        true => vec![RecordSnapshot(taken)],
        false => taken.map(|snapshot| RecordSnapshot(Ok(snapshot))).into_iter().chain([RecordLoss]).collect(),
    };
    app.record(row, commands).await
}

/// Nothing is removed until every process in the folder has ended and a snapshot has been taken after that.
async fn close(app: &App, row: &Shared<Worktree>, mut watch: Watch) -> Result<()> {
    if let Some(writer) = row.plan.owner.conversation()
        && app.log.row::<Conversation>(writer).await?.run.is_some()
    {
        watch.until_change_in(&[writer.as_str()]).await;
        return Ok(());
    }
    // The teardown of its stages needs the caller's environment, which goes with the folder.
    let trials = flightdeck_projections::trial::under_way(&mut *app.log.read().await?).await?;
    let trials =
        trials.iter().filter(|trial| trial.under_way.as_ref().is_some_and(|it| it.worktree.as_str() == row.id));
    let busy = Vec::from_iter(trials.map(|trial| trial.id.as_str()).chain(row.evidence.stage.map(|_| row.id.as_str())));
    if !busy.is_empty() {
        watch.until_change_in(&busy).await;
        return Ok(());
    }
    app.discard_chores(row, &PREPARING).await?;
    app.after_turn(row).await?;

    let path = Path::new(&site_of(row)?.path);
    // Half a checkout would be saved as if most of its files had been deleted.
    if row.phase() == Some(&Phase::Abandoned) && app.site_repo(row).await?.is_half_made(path).await? {
        return app.record(row, vec![ClearForRemoval]).await;
    }
    let taken = async {
        // What a setup that was cut short has written is no more the agent's work than what a whole one has.
        end_preparing(app, row).await?;
        app.take_snapshot(row).await
    };
    let taken = taken.await;
    app.hold_if_out_of_room(row, taken.as_ref().err()).await?;
    let commands = match taken {
        Ok(snapshot) => vec![RecordSnapshot(Ok(snapshot)), ClearForRemoval],
        Err(_) if !holds_files(app, row).await? => vec![ClearForRemoval],
        Err(problem) if problem.code != Code::WorktreeLost => vec![RecordSnapshot(Err(problem))],
        Err(_) => {
            let message = format!("{} is no longer a git worktree, so its files cannot be saved", path.display());
            let hint = "it is kept. Take what you need, delete the folder, then run `flightdeck clean <id>`.";
            vec![RecordSnapshot(Err(Problem::new(Code::WorktreeLost, message, hint)))]
        }
    };
    app.record(row, commands).await
}

/// The work is safe by now, so a failure here is reported and holds nothing up.
async fn remove(app: &App, row: &Shared<Worktree>) -> Result<()> {
    let path = Path::new(&site_of(row)?.path);
    let Chored { result, output } = tear_down(app, row).await?;
    if output.is_some() {
        carry_on(save_late_files(app, row).await, "what was written during its teardown is not kept")?;
    }
    let removed = app.site_repo(row).await?.remove_worktree(path).await;
    if !row.awaits_landing() {
        let dropped = app.repo_of(row).await?.drop_branch(&row.plan.branch).await;
        carry_on(dropped.map_err(Into::into), "its branch stays")?;
    }
    let mut problem = removed.map_err(Problem::from).err();
    if problem.is_none() && holds_files(app, row).await? {
        let message = format!("{} was left behind, since Flightdeck has no record of it as a worktree", path.display());
        problem = Some(Problem::new(Code::WorktreeLost, message, "take what you need, then delete the folder."));
    }
    let problem = problem.or(result.err());
    // Its checks may have to run again when it lands.
    app.environment_store
        .forget_all_but(&row.id, &if row.awaits_landing() { row.plan.recipe.lines() } else { String::new() })
        .await?;
    app.record(row, vec![RecordRemoval { problem, output }]).await?;
    app.discard_chores(row, &[RecipeCommand::Teardown]).await
}

async fn save_late_files(app: &App, row: &Shared<Worktree>) -> Result<()> {
    let Some(snapshot) = app.site_repo(row).await?.snapshot_late_files(&app.snapshot_request(row)?).await? else {
        return Ok(());
    };
    app.ship_home(row, &snapshot.commit).await?;
    app.record(row, vec![RecordSnapshot(Ok(snapshot))]).await
}

async fn tear_down(app: &App, row: &Shared<Worktree>) -> Result<Chored> {
    if row.setups == 0 || row.plan.recipe.teardown.is_empty() {
        return Ok(Chored { result: Ok(()), output: None });
    }
    let mut remade = Ok(());
    // The commands expect the repository's own scripts around them, even if someone deleted the folder.
    if !exists(app, row).await? || app.site_repo(row).await?.is_half_made(site_of(row)?.path.as_ref()).await? {
        remade = app.check_out(row, false).and_then(|_| furnish(app, row)).await;
    }
    let Chored { result, output } = app.run_chore(row, RecipeCommand::Teardown).await?;
    Ok(Chored { result: remade.and(result), output })
}
